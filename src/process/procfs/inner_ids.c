/*
 * Only /proc/TID/status gives a thread's own id, so the way back is a search, and a thread waits for it. That
 * thread is usually new, and the kernel gives ids out in order. So the latest ids are tried first. When many
 * threads start at once, one search passes those that will ask next, and so leaves a hint for each.
 */
#include "process/procfs/inner_ids.h"

#include <string.h>

#include "base/file.h"
#include "base/map.h"

#define LATEST_TRIED 16
#define HINT_COUNT 65536

struct search {
	pid_t pid;
	pid_t own_tid;
	bool (*accepts)(void *context, pid_t tid);
	void *context;
};

/* A hint is only a guess, which is tried like any other. */
static _Atomic pid_t *hint_for(const struct search *search, long own_tid)
{
	static _Atomic pid_t hints[HINT_COUNT];
	return &hints[(hash_number(0, (uint64_t)search->pid) + (uint64_t)own_tid) % HINT_COUNT];
}

static bool is_wanted(const struct search *search, pid_t tid)
{
	return procfs_status_number(tid, "NSpid", -1) == search->own_tid &&
	       search->accepts(search->context, tid);
}

static pid_t find_among_latest(const struct search *search)
{
	scoped_free char *load = file_first_line("/proc/loadavg");
	const char *last_word = load ? strrchr(load, ' ') : NULL;
	pid_t latest = last_word ? (pid_t)strtol(last_word, NULL, 10) : 0;
	for (pid_t tid = latest; tid > MAX(latest - LATEST_TRIED, 0); tid--) {
		if (is_wanted(search, tid))
			return tid;
	}
	return 0;
}

static pid_t find_in_process(const struct search *search, pid_t pid)
{
	scoped_vec pid_list tids = { 0 };
	procfs_threads(pid, &tids);
	for (size_t i = tids.count; i-- > 0;) {
		long own_tid = procfs_status_number(tids.items[i], "NSpid", -1);
		*hint_for(search, own_tid) = tids.items[i];
		if (own_tid == search->own_tid && search->accepts(search->context, tids.items[i]))
			return tids.items[i];
	}
	return 0;
}

pid_t inner_ids_find_thread(pid_t pid, pid_t own_tid, bool (*accepts)(void *context, pid_t tid),
			    void *context)
{
	struct search search = { pid, own_tid, accepts, context };
	scoped_vec pid_list pids = { 0 };
	pid_t hint = *hint_for(&search, own_tid);
	if (is_wanted(&search, own_tid))
		return own_tid;
	if (hint && is_wanted(&search, hint))
		return hint;
	pid_t found = find_among_latest(&search) ?: find_in_process(&search, pid);
	if (!found)
		procfs_processes(&pids);
	for (size_t i = pids.count; !found && i-- > 0;) {
		if (procfs_status_number(pids.items[i], "NStgid", -1) == pid)
			found = find_in_process(&search, pids.items[i]);
	}
	return found;
}
