/*
 * A raw record has only a thread's id, and by the time that it is drained the thread may have gone. This
 * table knows the rest: from /proc for threads that were there, and from the kernel's events for later
 * changes.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "ctf/format.h"
#include "model/clock.h"
#include "model/context.h"
#include "process/procfs/procfs.h"

#define UNKNOWN_ID CTF_UNKNOWN_PROCESS

struct kernel_thread {
	uint32_t tid;
	uint32_t pid;
	uint32_t vtid; /* as its own PID namespace has them */
	uint32_t vpid;
	bool may_nest; /* the threads that it starts may be in another PID namespace than Sonde */
	char name[CONTEXT_NAME_SIZE];
	uint64_t named_since; /* for earlier events the name is not known */
	bool is_followed;     /* Sonde sees its events; else the id may pass to another thread unnoticed */
	uint64_t read_at;
	uint32_t losses; /* the table's `losses` when this was last known to be right */
	/* The sampler that has judged the entry of its system call, or NULL; and how. */
	const struct sampler *call_sampler;
	bool is_call_taken;
};

struct kernel_threads {
	struct trace_clock clock;
	struct arena arena;
	struct map by_tid;
	uint32_t losses; /* raised when events were lost, which may have told of threads */
};

void kernel_threads_deinit(struct kernel_threads *threads);
/* Reads the thread from /proc. Its events must be on already, so that no later change is missed. */
void kernel_threads_follow(struct kernel_threads *threads, uint32_t tid);
/* Never returns NULL. Pass `is_followed` if the pid filter lets this thread's own events through. */
struct kernel_thread *kernel_threads_find(struct kernel_threads *threads, uint32_t tid, uint64_t time,
					  bool is_followed);
void kernel_threads_start(struct kernel_threads *threads, const struct kernel_thread *parent, uint32_t tid,
			  uint64_t clone_flags, const char *name);
/* Returns the name as the kernel's events have it, but for its length. This changes `stat`. */
const char *kernel_thread_name_in(struct procfs_stat *stat);
void kernel_thread_rename(struct kernel_thread *thread, const char *name);
