#include "session/retention.h"

#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns the size of all that the folder has, or had. */
static uint64_t walk(const char *path, bool removes)
{
	uint64_t size = 0;
	FTS *tree = fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_D || entry->fts_info == FTS_NS)
			continue;
		size += (uint64_t)MAX(entry->fts_statp->st_size, entry->fts_statp->st_blocks * S_BLKSIZE);
		if (removes)
			(entry->fts_info == FTS_DP ? rmdir : unlink)(entry->fts_path);
	}
	if (tree)
		fts_close(tree);
	return size;
}

void remove_trace_folder(const char *path)
{
	walk(path, true);
}

void retention_deinit(struct retention *retention)
{
	vec_for_each(trace, &retention->traces)
		free(trace->path);
	vec_deinit(&retention->traces);
}

uint64_t retention_add(struct retention *retention, const char *path, uint64_t events)
{
	if (!retention->size_limit && !retention->count_limit)
		return 0;
	uint64_t size = walk(path, false);
	vec_push(&retention->traces, (struct retained_trace){ xstrdup(path), size, events });
	retention->size += size;
	return size;
}

static bool has_room(const struct retention *retention, uint64_t room)
{
	return (!retention->size_limit || retention->size + room <= retention->size_limit) &&
	       (!retention->count_limit || retention->traces.count + (room > 0) <= retention->count_limit);
}

bool retention_make_room(struct retention *retention, uint64_t room)
{
	while (!has_room(retention, room) && retention->traces.count > (size_t)retention->keeps_first + 1) {
		struct retained_trace *oldest = retention->traces.items + retention->keeps_first;
		remove_trace_folder(oldest->path);
		free(oldest->path);
		retention->size -= oldest->size;
		retention->removed++;
		retention->removed_events += oldest->events;
		vec_remove_if(trace, &retention->traces, trace == oldest);
	}
	return has_room(retention, room);
}
