#include "process/procfs/maps.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "process/procfs/procfs.h"

/* Below this, a null pointer with an offset must still fault. */
#define LOWEST_ADDRESS ((uint64_t)0x40000)
#define ROOM_FOR_THE_STACK ((uint64_t)256 << 20)
#define ROOM_FOR_THE_HEAP ((uint64_t)256 << 20)

static bool parse_line(char *line, struct mapping *mapping)
{
	static const char deleted[] = " (deleted)";
	char *at;
	*mapping = (struct mapping){ .start = strtoull(line, &at, 16) };
	if (*at != '-')
		return false;
	mapping->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	mapping->is_readable = at[1] == 'r';
	mapping->is_writable = at[2] == 'w';
	mapping->is_executable = at[3] == 'x';
	mapping->offset = strtoull(at + 5, &at, 16);
	unsigned long major_number = strtoul(at, &at, 16);
	if (*at != ':')
		return false;
	mapping->device = makedev(major_number, strtoul(at + 1, &at, 16));
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	size_t length = strlen(at);
	mapping->is_deleted = length > strlen(deleted) && !strcmp(at + length - strlen(deleted), deleted);
	if (mapping->is_deleted)
		at[length - strlen(deleted)] = 0;
	mapping->path = at;
	return true;
}

struct error *maps_read(pid_t tid, struct maps *maps)
{
	scoped_free char *path = xformat("/proc/%d/maps", tid);
	maps->text.size = maps->list.count = 0;
	TRY(file_read(path, &maps->text));
	char *rest = buffer_text(&maps->text);
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct mapping mapping;
		/* A process that maps while this is read can make a range appear twice. */
		if (parse_line(line, &mapping) &&
		    (!maps->list.count || mapping.end > vec_last(&maps->list)->end))
			vec_push(&maps->list, mapping);
	}
	return maps->list.count ? NULL : procfs_gone(tid);
}

void maps_deinit(struct maps *maps)
{
	buffer_deinit(&maps->text);
	vec_deinit(&maps->list);
}

static int compare_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct mapping *mapping = item;
	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
	if (!maps->list.count)
		return NULL;
	return bsearch(&address, maps->list.items, maps->list.count, sizeof(struct mapping), compare_address);
}

uint64_t maps_find_room(const struct maps *maps, uint64_t size, uint64_t low, uint64_t near, uint64_t high)
{
	uint64_t below = 0;
	uint64_t above = 0;
	uint64_t gap_start = LOWEST_ADDRESS;
	bool follows_heap = false;
	vec_for_each(next, &maps->list) {
		bool is_stack = !strcmp(next->path, "[stack]");
		uint64_t start = MAX(gap_start + (follows_heap ? ROOM_FOR_THE_HEAP : 0),
				     ALIGN_UP(low, machine_page_size()));
		uint64_t end = MIN(next->start - (is_stack ? MIN(ROOM_FOR_THE_STACK, next->start) : 0),
				   ALIGN_DOWN(high, machine_page_size()));
		if (start < end && end - start >= size) {
			if (end <= near)
				below = end - size;
			else
				above = is_stack ? start : end - size;
		}
		if (is_stack)
			break;
		gap_start = MAX(next->end, LOWEST_ADDRESS);
		follows_heap = !strcmp(next->path, "[heap]");
	}
	return below ? below : above;
}

bool maps_has_code(const struct maps *maps, uint64_t address)
{
	const struct mapping *mapping = maps_find(maps, address);
	return mapping && mapping->is_executable;
}
