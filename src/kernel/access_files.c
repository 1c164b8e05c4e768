/*
 * The files that Sonde may name. Root's daemon opens them for members of the tracing group, so nothing
 * belongs here that acts beyond one instance: no trigger, no tracer, and no option that the instances share.
 */
#include <string.h>

#include "base/glob.h"
#include "kernel/access_request.h"

#define TOP (1u << TRACEFS_READ)
#define READ (1u << TRACEFS_READ_INSTANCE)
#define WRITE (1u << TRACEFS_WRITE | 1u << TRACEFS_APPEND)
#define OPEN (1u << TRACEFS_OPEN)
#define PATH_LIMIT 256

static const struct {
	const char *pattern;
	unsigned kinds;
} files[] = {
	{ "/proc/kallsyms", TOP },
	{ "/proc/modules", TOP },
	{ "README", TOP },
	{ "available_events", TOP | READ },
	{ "available_filter_functions", TOP },
	{ "dynamic_events", TOP },
	{ "kprobe_profile", TOP },
	{ "events/*/*/format", TOP | READ },
	{ "events/*/*/enable", READ | WRITE },
	{ "events/*/*/filter", READ | WRITE },
	{ "buffer_percent", READ | WRITE },
	{ "buffer_size_kb", READ | WRITE },
	{ "options/event-fork", READ | WRITE },
	{ "options/overwrite", READ | WRITE },
	{ "options/stacktrace", READ | WRITE },
	{ "per_cpu/cpu*/stats", READ | OPEN },
	{ "per_cpu/cpu*/trace_pipe_raw", OPEN },
	{ "set_event_pid", READ | WRITE },
	{ "syscall_user_buf_size", READ | WRITE },
	{ "trace_clock", TOP | READ | WRITE },
	{ "tracing_on", READ | WRITE },
};

static size_t count_slashes(const char *path)
{
	size_t count = 0;
	for (; *path; path++)
		count += *path == '/';
	return count;
}

struct error *tracefs_check_path(enum tracefs_request_kind kind, const char *path)
{
	/* No name may be ".." or empty. With as many slashes as the pattern has, a '*' stays within one name.
	 */
	bool is_plain = strlen(path) < PATH_LIMIT && !strstr(path, "//") && !strstr(path, "/.");
	for (size_t i = 0; is_plain && i < COUNT_OF(files); i++) {
		if (files[i].kinds & 1u << kind && count_slashes(path) == count_slashes(files[i].pattern) &&
		    glob_matches(files[i].pattern, path))
			return NULL;
	}
	return error_new(ERROR_DENIED, "'%.*s' is not among the files of tracefs that Sonde %s", PATH_LIMIT,
			 path, WRITE & 1u << kind ? "writes" : "reads");
}
