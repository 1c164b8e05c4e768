#include "session/kernel/threads.h"

#include <sched.h>

#include "base/text.h"
#include "session/clock.h"

/* A thread that is not followed is read from /proc again at most this often. */
#define READINGS_A_SECOND 4

void kernel_threads_deinit(struct kernel_threads *threads)
{
	arena_deinit(&threads->arena);
	map_deinit(&threads->by_tid);
}

static struct kernel_thread unknown_thread(uint32_t tid)
{
	return (struct kernel_thread){ tid,	   UNKNOWN_ID,	     UNKNOWN_ID,
				       UNKNOWN_ID, .may_nest = true, .named_since = UINT64_MAX };
}

static struct kernel_thread *entry_of(struct kernel_threads *threads, uint32_t tid)
{
	struct kernel_thread *thread = (struct kernel_thread *)map_get(&threads->by_tid, tid);
	if (thread)
		return thread;
	thread = arena_new(&threads->arena, struct kernel_thread);
	*thread = unknown_thread(tid);
	map_put(&threads->by_tid, tid, (uintptr_t)thread);
	return thread;
}

void kernel_thread_rename(struct kernel_thread *thread, const char *name)
{
	snprintf(thread->name, sizeof(thread->name), "%.15s", name);
	thread->named_since = 0;
}

static void read_inner_ids(struct kernel_thread *thread)
{
	thread->vtid = (uint32_t)procfs_status_number((pid_t)thread->tid, "NSpid", -1);
	thread->vpid = (uint32_t)procfs_status_number((pid_t)thread->tid, "NStgid", -1);
}

const char *kernel_thread_name_in(struct procfs_stat *stat)
{
	/* /proc adds a worker's present job, which a rescuer's name has in the kernel too. */
	if (stat->is_kernel_worker && starts_with(stat->name, "kworker/") &&
	    stat->name[strlen("kworker/")] != 'R')
		stat->name[strcspn(stat->name, "-+")] = 0;
	return stat->name;
}

static bool read_thread(uint32_t tid, struct kernel_thread *thread)
{
	struct procfs_stat stat;
	long pid = procfs_status_number((pid_t)tid, "Tgid", 0);
	if (pid <= 0 || !procfs_stat((pid_t)tid, &stat))
		return false;
	*thread = (struct kernel_thread){ tid, (uint32_t)pid, tid, (uint32_t)pid, .may_nest = false };
	thread->may_nest =
		procfs_namespace((pid_t)tid, "pid_for_children") != procfs_namespace(getpid(), "pid");
	if (thread->may_nest)
		read_inner_ids(thread);
	kernel_thread_rename(thread, kernel_thread_name_in(&stat));
	return true;
}

void kernel_threads_follow(struct kernel_threads *threads, uint32_t tid)
{
	struct kernel_thread *thread = entry_of(threads, tid);
	if ((thread->is_followed && thread->losses == threads->losses) || !read_thread(tid, thread))
		return;
	thread->is_followed = true;
	thread->losses = threads->losses;
}

/* A name that has changed unseen is known only from now on. */
static void read_again(struct kernel_threads *threads, struct kernel_thread *thread, bool is_followed)
{
	struct kernel_thread before = *thread;
	uint64_t now = clock_read(threads->clock);
	if (!read_thread(thread->tid, thread))
		thread->named_since = UINT64_MAX;
	else if (before.is_followed && before.pid == thread->pid && !strcmp(before.name, thread->name))
		thread->named_since = MIN(before.named_since, now);
	else
		thread->named_since = is_followed ? now : UINT64_MAX;
	thread->is_followed = is_followed;
	thread->read_at = now;
	thread->losses = threads->losses;
}

struct kernel_thread *kernel_threads_find(struct kernel_threads *threads, uint32_t tid, uint64_t time,
					  bool is_followed)
{
	struct kernel_thread *thread = entry_of(threads, tid);
	if (thread->is_followed && thread->losses == threads->losses)
		return thread;
	if (!tid) {
		*thread = (struct kernel_thread){ .is_followed = true, .losses = threads->losses };
	} else if (thread->is_followed) {
		read_again(threads, thread, true);
	} else if (is_followed || time > thread->read_at + threads->clock.frequency / READINGS_A_SECOND) {
		*thread = unknown_thread(tid);
		read_again(threads, thread, is_followed);
	}
	return thread;
}

void kernel_threads_start(struct kernel_threads *threads, const struct kernel_thread *parent, uint32_t tid,
			  uint64_t clone_flags, const char *name)
{
	uint32_t pid = clone_flags & CLONE_THREAD ? parent->pid : tid;
	struct kernel_thread child = { tid, pid, tid, pid, .is_followed = true, .losses = threads->losses };
	child.may_nest = parent->may_nest || clone_flags & CLONE_NEWPID;
	if (child.may_nest)
		read_inner_ids(&child);
	if (clone_flags & CLONE_THREAD)
		child.vpid = parent->vpid;
	kernel_thread_rename(&child, name);
	*entry_of(threads, tid) = child;
}
