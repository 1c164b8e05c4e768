/*
 * A rotation must lose no event, and may fail halfway. A sink keeps writing when its folder is renamed, so
 * the open traces are moved aside, new ones are made in their place, and only then is each recorder switched.
 * Until then it can be undone. The archive gets its name last, so whoever watches for it finds it complete.
 */
#include "session/archive.h"

#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/quantity.h"

const char *const domain_folders[CTF_DOMAIN_COUNT] = { "ust", "kernel" };

static char *spell_time(time_t time, const char *format)
{
	char text[64] = "";
	struct tm parts;
	if (localtime_r(&time, &parts))
		strftime(text, sizeof(text), format, &parts);
	return xstrdup(text);
}

char *name_with_time(const char *name, time_t time)
{
	scoped_free char *stamp = spell_time(time, "%Y%m%d-%H%M%S");
	return xformat("%s-%s", name, stamp);
}

static void remove_empty_domains(const char *folder)
{
	for (size_t i = 0; i < CTF_DOMAIN_COUNT; i++) {
		scoped_free char *path = xformat("%s/%s", folder, domain_folders[i]);
		rmdir(path);
	}
}

/* Moves the traces into `aside`, or back. One that the user has deleted is passed over. */
static struct error *move_traces(const struct chunk *chunk, const char *aside, bool moves_back)
{
	for (const struct open_trace *trace = chunk->traces; trace < chunk->traces + chunk->trace_count;
	     trace++) {
		scoped_free char *domain = xformat("%s/%s", aside, domain_folders[trace->domain]);
		scoped_free char *moved =
			trace->name ? xformat("%s/%s", domain, trace->name) : xstrdup(domain);
		if (!moves_back)
			TRY(file_make_folders(trace->name ? domain : aside));
		if ((moves_back ? rename(moved, trace->folder) : rename(trace->folder, moved)) &&
		    errno != ENOENT)
			return error_system("cannot move %s", trace->folder);
	}
	return NULL;
}

static struct error *name_archive(const struct chunk *chunk, const char *staging, time_t end, char **archive)
{
	static const char format[] = "%Y%m%dT%H%M%S%z";
	scoped_free char *from = spell_time(chunk->begin, format);
	scoped_free char *to = spell_time(end, format);
	for (;;) {
		scoped_free char *path = xformat("%s/" ARCHIVES_FOLDER "/%s-%s-%" PRIu64, chunk->output, from,
						 to, (*chunk->next_id)++);
		if (!rename(staging, path)) {
			*archive = take(path);
			return NULL;
		}
		if (errno != EEXIST && errno != ENOTEMPTY)
			return error_system("cannot move the finished chunk %s to %s", staging, path);
	}
}

struct error *archive_chunk(const struct chunk *chunk, char **archive)
{
	scoped_free char *archives = xformat("%s/" ARCHIVES_FOLDER, chunk->output);
	scoped_free char *staging = xformat("%s/.rotating-%" PRIu64, chunk->output, monotonic_now());
	TRY(file_make_folders(archives));
	struct error *error = move_traces(chunk, staging, false) ?: chunk->end(chunk->context);
	if (error) {
		error_report(move_traces(chunk, staging, true));
		remove_empty_domains(staging);
		rmdir(staging);
		return error;
	}
	remove_empty_domains(chunk->output);
	return name_archive(chunk, staging, time(NULL), archive);
}

struct error *archive_snapshot(struct recorder *recorder, const char *folder, enum ctf_version version,
			       uint64_t max_size, const struct hit *cause)
{
	struct ctf_sink *sink;
	TRY(ctf_folder_create(folder, &sink));
	ctf_folder_choose_version(sink, version);
	struct error *error = recorder_snapshot(recorder, sink, max_size, cause);
	scoped_error struct error *closing = sink->close(sink);
	return error ? error : take(closing);
}
