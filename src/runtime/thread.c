/*
 * Tells a hit its process and thread ids, and its rseq area, without a system call where that is safe.
 *
 * The C library keeps the thread id in each thread's control block. That copy is trusted once the kernel has
 * confirmed it in this process, and while every thread has a control block of its own. A vfork child does
 * not: it sees its parent's id and rseq area. So while one runs, the hooks on clone() lower `identity.gate`,
 * which keeps generated code from recording, and every hit asks the kernel.
 */
#include <linux/futex.h>
#include <linux/sched.h>

#include "runtime/runtime.h"

static uint64_t read_thread_pointer(void)
{
	uint64_t pointer = 0;
	if (runtime.settings.can_read_thread_pointer)
		return machine_thread_pointer();
	MACHINE_ASK_THREAD_POINTER(system_call, (uintptr_t)&pointer);
	return pointer;
}

/* Whether the word at an address, which may be wild, is `tid`. A futex requeue of no waiters only compares,
 * and few seccomp filters forbid it. */
static bool word_is(uint64_t address, uint32_t tid, bool is_readable)
{
	uint32_t word = 0;
	int64_t result = system_call(futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, tid);
	if (!result || result == -EAGAIN || result == -EFAULT || result == -EINVAL)
		return !result;
	if (is_readable)
		return *at_address(uint32_t, address) == tid;
	return read_safely(tid, address, &word, sizeof(word)) == VALUE_OK && word == tid;
}

static bool keeps_id_at(uint64_t thread_pointer, uint32_t offset, uint32_t tid)
{
	bool is_known = offset == load(&runtime.settings.tid_offset);
	if (!word_is(thread_pointer + offset, tid, is_known && !runtime.settings.distrust_threads))
		return false;
	if (!is_known)
		store(&runtime.settings.tid_offset, offset);
	return true;
}

static bool owns_control_block(uint64_t thread_pointer, uint32_t tid)
{
	uint32_t offset = load(&runtime.settings.tid_offset);
	if (!thread_pointer)
		return false;
	if (offset)
		return keeps_id_at(thread_pointer, offset, tid);
	return keeps_id_at(thread_pointer, MACHINE_GLIBC_TID_OFFSET, tid) ||
	       keeps_id_at(thread_pointer, MACHINE_MUSL_TID_OFFSET, tid);
}

static struct rseq *rseq_of(uint64_t thread_pointer)
{
	int64_t offset = load(&runtime.settings.rseq_offset);
	return offset ? at_address(struct rseq, thread_pointer + (uint64_t)offset) : NULL;
}

static bool is_wanted(uint32_t pid)
{
	return !runtime.settings.only_pid || runtime.settings.only_pid == pid;
}

static bool ids_are_trusted(void)
{
	return load(&runtime.identity.gate) >= 0 && !load(&runtime.settings.distrust_threads);
}

static bool ask_kernel(struct thread *thread)
{
	int64_t tid = system_call(gettid, 0);
	int64_t pid = system_call(getpid, 0);
	thread->thread_pointer = read_thread_pointer();
	if (tid <= 0 || pid <= 0) {
		/* This is a fork's only thread, since making another would have come here first. */
		if (!ids_are_trusted() || !thread->thread_pointer ||
		    runtime.settings.forks_seen != FORK_SETS_ID)
			return true;
		pid = tid = *at_address(uint32_t, thread->thread_pointer + runtime.settings.tid_offset);
	}
	thread->own_pid = (uint32_t)pid;
	thread->writer = WRITER(outer_ids_pid((uint32_t)pid) ?: (uint32_t)pid, (uint32_t)tid);
	if (owns_control_block(thread->thread_pointer, (uint32_t)tid)) {
		thread->rseq = rseq_of(thread->thread_pointer);
		if (ids_are_trusted())
			store(&runtime.identity.pid, (uint32_t)pid);
	}
	return is_wanted((uint32_t)pid);
}

bool thread_identify(struct thread *thread)
{
	*thread = (struct thread){ 0 };
	uint32_t pid = load(&runtime.identity.pid);
	if (!pid || !ids_are_trusted())
		return ask_kernel(thread);
	thread->thread_pointer = machine_own_thread_pointer();
	if (!is_wanted(pid))
		return false;
	uint32_t outer_pid = outer_ids_pid(pid);
	thread->own_pid = pid;
	thread->writer = WRITER(outer_pid ?: pid,
				*at_address(uint32_t, thread->thread_pointer + runtime.settings.tid_offset));
	thread->rseq = rseq_of(thread->thread_pointer);
	if (outer_pid && thread->rseq && runtime.settings.tid_offset == MACHINE_GLIBC_TID_OFFSET &&
	    !load(&runtime.identity.gate))
		swap_if(&runtime.identity.gate, 0, (int64_t)WRITER(outer_pid, 0));
	return true;
}

void thread_distrust_all(void)
{
	if (!__atomic_exchange_n(&runtime.settings.distrust_threads, true, __ATOMIC_SEQ_CST))
		add(&runtime.identity.gate, -GATE_CLOSED_ONCE);
}

/* A vfork child has its parent's thread pointer, and may make a child of its own. */
static uint64_t vfork_parent_key(void)
{
	uint64_t thread_pointer = read_thread_pointer();
	return thread_pointer ? thread_pointer ^ (uint64_t)system_call(gettid, 0) << 42 : 0;
}

static void note_vfork_parent(void)
{
	uint64_t parent = vfork_parent_key();
	for (size_t i = 0; parent && i < VFORK_PARENT_LIMIT; i++) {
		if (swap_if(&runtime.identity.vfork_parents[i], 0, parent)) {
			add(&runtime.identity.gate, -GATE_CLOSED_ONCE);
			return;
		}
	}
	thread_distrust_all();
}

void thread_before_clone(uint64_t flags, uint64_t tls, uint64_t parent_tid)
{
	struct thread thread;
	thread_identify(&thread);
	uint32_t tid_offset = load(&runtime.settings.tid_offset);
	/* After a raw fork the control block has the parent's id, which a new thread's would not reveal. */
	bool has_stale_id = !load(&runtime.identity.pid) && ids_are_trusted();
	if (flags & CLONE_NEWPID)
		outer_ids_before_new_namespace();
	if ((flags & CLONE_VM) && !(flags & CLONE_THREAD))
		swap_if(&runtime.identity.memory_owner, 0, thread.own_pid);
	if (!(flags & CLONE_VM)) {
		readable_before_fork();
		nests_before_fork(&thread);
		if (load(&runtime.identity.pid))
			__atomic_fetch_or(&runtime.settings.forks_seen,
					  flags & CLONE_CHILD_SETTID ? FORK_SETS_ID : FORK_LEAVES_ID_STALE,
					  __ATOMIC_SEQ_CST);
	} else if ((flags & CLONE_VFORK) && !(flags & CLONE_SETTLS)) {
		note_vfork_parent();
	} else if (!(flags & CLONE_SETTLS) || !(flags & CLONE_THREAD) || !tid_offset || has_stale_id ||
		   parent_tid != tls + tid_offset) {
		thread_distrust_all();
	} else if (rseq_of(tls)) {
		/* glibc leaves a stale CPU here until the new thread has registered its area. */
		if ((int32_t)rseq_of(tls)->cpu_id >= 0)
			rseq_of(tls)->cpu_id = (uint32_t)RSEQ_CPU_ID_UNINITIALIZED;
	}
}

void thread_after_clone(void)
{
	if (load(&runtime.identity.gate) >= 0)
		return;
	uint64_t parent = vfork_parent_key();
	for (size_t i = 0; parent && i < VFORK_PARENT_LIMIT; i++) {
		if (load(&runtime.identity.vfork_parents[i]) == parent &&
		    swap_if(&runtime.identity.vfork_parents[i], parent, 0)) {
			add(&runtime.identity.gate, GATE_CLOSED_ONCE);
			return;
		}
	}
}
