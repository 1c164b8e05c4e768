/*
 * Code can be patched only while no thread runs, and a thread that is inside the patched bytes must be moved.
 * This file stops every thread, though they may be starting and ending meanwhile, and finds every address at
 * which one will go on, including those saved in signal frames.
 *
 * A ptrace session of its own holds the threads, and its end releases them all at once. If they were detached
 * one by one, the first would take the processor from Sonde while the rest were still stopped.
 */
#include "process/ptrace/all_stop.h"

#include <linux/kcmp.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/linux.h"
#include "process/ptrace/ledger.h"
#include "process/ptrace/resume.h"
#include "runtime/machine.h"

/* How much is searched of a stack whose end is known, and of one that is a piece of a larger mapping. */
#define WHOLE_STACK_LIMIT ((uint64_t)64 << 20)
#define PIECE_LIMIT ((uint64_t)256 << 10)
/* A signal frame on an alternate stack leads to the stack that it interrupted, and so do stale frames. */
#define STACKS_OF_A_THREAD 64
#define LISTINGS_LIMIT 1000

struct holding {
	struct all_stop stopped;
	struct map seen;
	size_t stopped_count;
	struct error *(*work)(struct all_stop *stopped, void *context);
	void *context;
};

static bool is_kernel_worker(pid_t tid)
{
	struct procfs_stat stat;
	return procfs_stat(tid, &stat) && stat.is_kernel_worker;
}

static size_t count_threads(pid_t pid)
{
	scoped_free char *path = xformat("/proc/%d/task", pid);
	struct stat folder;
	return stat(path, &folder) ? 0 : folder.st_nlink - 2;
}

static struct error *seize_if_new(struct holding *holding, pid_t tid)
{
	if (map_get(&holding->seen, (uint64_t)tid))
		return NULL;
	map_put(&holding->seen, (uint64_t)tid, true);
	struct error *error = tracee_seize(tid);
	if (error && error->kind != ERROR_GONE && !is_kernel_worker(tid))
		return error;
	if (!error_drop(error))
		vec_push(&holding->stopped.threads, (struct tracee){ .tid = tid });
	return NULL;
}

/* Seizing stops nothing, so it comes before any interruption. */
static struct error *interrupt_newcomers(struct holding *holding, const pid_t *tids, size_t count)
{
	size_t first = holding->stopped.threads.count;
	struct error *error = NULL;
	for (size_t i = 0; i < count && !error; i++)
		error = seize_if_new(holding, tids[i]);
	ptrace_session_set_realtime(true);
	for (size_t i = first; i < holding->stopped.threads.count; i++)
		tracee_interrupt(holding->stopped.threads.items[i].tid);
	return error;
}

/*
 * While the first thread is traced, the kernel sends even a signal that the process ignores, and that would
 * cut short the call of an untraced thread. So the first thread is seized last, and thus released first.
 *
 * Even after a failure Sonde waits for each thread's stop, to set its interrupted call to start again.
 */
static struct error *stop_newcomers(struct holding *holding, const pid_list *tids)
{
	struct all_stop *stopped = &holding->stopped;
	size_t first = stopped->threads.count;
	if (!tids->count)
		return procfs_gone(stopped->target->pid);
	struct error *failure = interrupt_newcomers(holding, tids->items + 1, tids->count - 1);
	if (!failure)
		failure = interrupt_newcomers(holding, tids->items, 1);
	for (size_t i = first; i < stopped->threads.count; i++) {
		struct tracee *thread = &stopped->threads.items[i];
		struct error *error = tracee_await_stop(thread, failure ? 0 : stopped->target->stop_timeout);
		if (error) {
			thread->tid = 0;
		} else {
			resume_prepare(stopped->target, thread);
			holding->stopped_count++;
		}
		if (error && error->kind != ERROR_GONE && !failure)
			failure = error;
		else
			error_destroy(error);
	}
	return failure;
}

/*
 * Until it is stopped a thread can start another, and a listing can miss one while others end. So the work is
 * done when the kernel's count agrees: with the stopped threads, or with a listing that shows no newcomer.
 */
static struct error *stop_all(struct holding *holding)
{
	struct target *target = holding->stopped.target;
	scoped_vec pid_list tids = { 0 };
	size_t count = SIZE_MAX;
	for (int listings = 0; listings < LISTINGS_LIMIT; listings++) {
		size_t known = holding->seen.count;
		procfs_threads(target->pid, &tids);
		TRY(stop_newcomers(holding, &tids));
		if (known == holding->seen.count && tids.count == count)
			return target_check_same_program(target);
		count = count_threads(target->pid);
		if (count == holding->stopped_count)
			return target_check_same_program(target);
	}
	return error_new(ERROR_NOT_READY, "process %d is starting threads without pause", target->pid);
}

static struct error *stop_and_work(void *context)
{
	struct holding *holding = context;
	ptrace_session_keep_ticking();
	TRY(stop_all(holding));
	struct all_stop *stopped = &holding->stopped;
	if (target_has_runtime(stopped->target))
		TARGET_GET(stopped->target, lazy_mappings[LAZY_STACKS], &stopped->more_stacks);
	return holding->work(stopped, holding->context);
}

static bool has_vfork_parents(const struct target *target)
{
	uint64_t vfork_parents[VFORK_PARENT_LIMIT] = { 0 };
	uint64_t any = 0;
	if (ledger_is_ours(target) && target->ledger.applied)
		TARGET_GET(target, identity.vfork_parents, &vfork_parents);
	for (size_t i = 0; i < VFORK_PARENT_LIMIT; i++)
		any |= vfork_parents[i];
	return any;
}

/* The code of a vfork child is also its parent's, whose other threads run on. */
static struct error *check_memory_is_own(const struct target *target)
{
	long parent = procfs_status_number(target->tid, "PPid", 0);
	long order = parent > 0 ? syscall(SYS_kcmp, target->tid, parent, KCMP_VM, 0, 0) : 1;
	/* Where the kernel will not say, the runtime knows whether a vfork is under way. */
	if (order < 0 ? !has_vfork_parents(target) : order != 0)
		return NULL;
	return error_new(ERROR_NOT_READY, "process %d runs in the memory of process %ld; name that one",
			 target->pid, parent);
}

struct error *all_stop_run(struct target *target,
			   struct error *(*work)(struct all_stop *stopped, void *context), void *context)
{
	struct holding holding = { .stopped.target = target, .work = work, .context = context };
	struct error *error;
	if (target->keeps_held && target->held.tid) {
		/* The thread has just run a new program, and so is the only one. */
		vec_push(&holding.stopped.threads, target->held);
		target->held.tid = 0;
		error = work(&holding.stopped, context);
		target->held = holding.stopped.threads.items[0];
	} else {
		tracee_release(&target->held);
		ptrace_session_set_realtime(false);
		TRY(check_memory_is_own(target));
		error = ptrace_session_run(stop_and_work, &holding);
	}
	vec_deinit(&holding.stopped.threads);
	map_deinit(&holding.seen);
	return error;
}

pid_t all_stop_any_thread(const struct all_stop *stopped)
{
	pid_t any = 0;
	vec_for_each(thread, &stopped->threads) {
		/* This thread is preferred, since its /proc/TID/mem is open already. */
		if (!any || thread->tid == stopped->target->tid)
			any = thread->tid;
	}
	return any;
}

static uint64_t end_of_stack(struct target *target, uint64_t pointer, uint64_t control_block)
{
	const struct mapping *stack = target_find_mapping(target, pointer);
	if (!stack)
		return pointer;
	/* The C libraries put a thread's control block just above its stack. */
	if (control_block > pointer && control_block < stack->end)
		return MIN(control_block, pointer + WHOLE_STACK_LIMIT);
	return MIN(stack->end, pointer + (strcmp(stack->path, "[stack]") ? PIECE_LIMIT : WHOLE_STACK_LIMIT));
}

struct stacks {
	struct {
		uint64_t start;
		uint64_t end;
	} parts[STACKS_OF_A_THREAD];
	size_t count;
};

/* Adds the part of a stack above `pointer` that is not there yet. */
static void add_stack(struct stacks *stacks, struct target *target, const struct tracee *thread,
		      uint64_t pointer)
{
	uint64_t start = ALIGN_UP(pointer, sizeof(uint64_t));
	for (size_t i = 0; i < stacks->count; i++) {
		if (start >= stacks->parts[i].start && start < stacks->parts[i].end)
			return;
	}
	uint64_t end = end_of_stack(target, start, thread_pointer(&thread->registers));
	for (size_t i = 0; i < stacks->count; i++) {
		if (stacks->parts[i].start > start)
			end = MIN(end, stacks->parts[i].start);
	}
	if (start < end && stacks->count < STACKS_OF_A_THREAD) {
		stacks->parts[stacks->count].start = start;
		stacks->parts[stacks->count++].end = end;
	}
}

/* The stack pointer, or for a thread on a spare stack (runtime/stacks.h), the one that it came from. */
static uint64_t program_stack_pointer(const struct all_stop *stopped, const struct tracee *thread)
{
	const struct target *target = stopped->target;
	uint64_t pointer = thread_stack_pointer(&thread->registers);
	uint64_t start = TARGET_DATA(target, spare_stacks);
	struct lazy_mapping more = stopped->more_stacks;
	if (!target_has_runtime(target))
		return pointer;
	if (pointer - start >= (uint64_t)FIRST_SPARE_STACKS * SPARE_STACK_SIZE) {
		if (!more.address || pointer - more.address >= more.size)
			return pointer;
		start = more.address;
	}
	uint64_t top = start + ((pointer - start) / SPARE_STACK_SIZE + 1) * SPARE_STACK_SIZE;
	target_read(target, top - sizeof(pointer), &pointer, sizeof(pointer));
	return pointer;
}

/* Called with each saved program counter that a thread will return to, and the address where it is saved. */
typedef struct error *saved_pc_visitor(struct target *target, uint64_t address, uint64_t pc, void *context);

static struct error *visit_saved_pcs(struct all_stop *stopped, const struct tracee *thread,
				     saved_pc_visitor *visit, void *context)
{
	struct target *target = stopped->target;
	struct stacks stacks = { .count = 0 };
	add_stack(&stacks, target, thread, program_stack_pointer(stopped, thread));
	for (size_t part = 0; part < stacks.count; part++) {
		uint64_t start = stacks.parts[part].start;
		size_t count = (stacks.parts[part].end - start) / sizeof(uint64_t);
		scoped_free uint64_t *words = xresize(NULL, count, sizeof(*words));
		ssize_t got = pread(target->memory, words, count * sizeof(*words), (off_t)start);
		count = got > 0 ? (size_t)got / sizeof(*words) : 0;
		for (size_t i = 0; i < count; i++) {
			uint64_t other;
			if (!thread_stack_has_pc(words, count, i, &other))
				continue;
			if (other)
				add_stack(&stacks, target, thread, other);
			TRY(visit(target, start + i * sizeof(*words), words[i], context));
		}
	}
	return NULL;
}

static struct error *move_saved_pc(struct target *target, uint64_t address, uint64_t pc, void *moves)
{
	uint64_t moved = map_get(moves, pc);
	return moved ? target_write(target, address, &moved, sizeof(moved)) : NULL;
}

static bool is_sondes_code(const struct target *target, uint64_t pc)
{
	bool is_own = pc - target->runtime_base < target->runtime_size;
	for (uint32_t i = 0; i < target->ledger.arena_count; i++)
		is_own |= pc - target->ledger.arenas[i].address < target->ledger.arenas[i].size;
	return is_own;
}

static struct error *note_saved_pc(struct target *target, uint64_t address, uint64_t pc, void *is_inside)
{
	(void)address;
	*(bool *)is_inside |= is_sondes_code(target, pc);
	return NULL;
}

enum presence all_stop_presence(struct all_stop *stopped)
{
	bool is_inside = false;
	vec_for_each(thread, &stopped->threads) {
		if (!thread->tid)
			continue;
		if (!is_sondes_code(stopped->target, thread_pc(&thread->registers)))
			error_drop(visit_saved_pcs(stopped, thread, note_saved_pc, &is_inside));
		else if (thread_pc(&thread->registers) >= TARGET_RUNTIME(stopped->target, resume) &&
			 thread_pc(&thread->registers) < TARGET_RUNTIME(stopped->target, bootstrap_end))
			return PRESENCE_BLOCKED;
		else
			is_inside = true;
	}
	return is_inside ? PRESENCE_PASSING : PRESENCE_NONE;
}

/* A thread that is about to restart a system call is already past that call's hook. Of the calls that take
 * memory away, only these are ever restarted. */
static bool is_about_to_advise(const struct tracee *thread)
{
	int64_t call = thread_system_call(&thread->registers);
	return thread_result(&thread->registers) == RESTART_ALWAYS &&
	       (call == SYS_madvise || call == SYS_process_madvise);
}

struct error *all_stop_move(struct all_stop *stopped, const struct map *moves)
{
	vec_for_each(thread, &stopped->threads) {
		if (!thread->tid || !moves->count)
			continue;
		if (is_about_to_advise(thread))
			return error_new(ERROR_NOT_READY,
					 "thread %d is starting madvise() over without pause", thread->tid);
		uint64_t moved = map_get(moves, thread_pc(&thread->registers));
		if (moved)
			thread_set_pc(&thread->registers, moved);
		if (moved && !thread_registers_set(thread->tid, &thread->registers))
			return error_system("cannot move thread %d", thread->tid);
		TRY(visit_saved_pcs(stopped, thread, move_saved_pc, (void *)moves));
	}
	return NULL;
}

/* A thread that is about to restart clone() is already past the hook, and would make a child unnoticed. */
static bool is_about_to_clone(const struct tracee *thread)
{
	int64_t call = thread_system_call(&thread->registers);
	return thread_result(&thread->registers) == RESTART_ALWAYS &&
	       (call == MACHINE_SYS_vfork || call == SYS_clone || call == SYS_clone3);
}

/* After a raw fork, the first thread's control block still has its parent's id. */
static bool has_stale_id(const struct target *target, pid_t tid, uint64_t block)
{
	uint32_t kept[2] = { 0 };
	if (tid != target->pid)
		return false;
	target_read(target, block + MACHINE_GLIBC_TID_OFFSET, &kept[0], sizeof(*kept));
	target_read(target, block + MACHINE_MUSL_TID_OFFSET, &kept[1], sizeof(*kept));
	long own = procfs_status_number(tid, "NSpid", -1);
	return kept[0] != own && kept[1] != own;
}

struct error *all_stop_check_threads(struct all_stop *stopped)
{
	struct target *target = stopped->target;
	struct settings settings;
	struct identity identity = { 0 };
	scoped(map_deinit) struct map blocks = { 0 };
	if (!TARGET_GET(target, settings, &settings))
		return procfs_gone(target->pid);
	vec_for_each(thread, &stopped->threads) {
		if (thread->tid && is_about_to_clone(thread))
			return error_new(ERROR_NOT_READY,
					 "process %d is starting threads or children without pause",
					 target->pid);
		/* Kernel workers have no program counter. The runtime itself checks a lone thread. */
		if (!thread->tid || !thread_pc(&thread->registers) || stopped->threads.count == 1)
			continue;
		uint64_t block = thread_pointer(&thread->registers);
		uint64_t self = 0;
		bool kernel_tells = false;
		bool is_own = block && !map_get(&blocks, block) &&
			      target_read(target, block, &self, sizeof(self)) && self == block;
		map_put(&blocks, block, true);
		settings.distrust_threads |= !is_own || has_stale_id(target, thread->tid, block);
		if (is_own && settings.rseq_offset && !tracee_rseq(thread, &kernel_tells) && kernel_tells) {
			/* The thread has yet to register its rseq area, which may hold a stale CPU. */
			int32_t cpu = 0;
			uint64_t address =
				block + (uint64_t)settings.rseq_offset + offsetof(struct rseq, cpu_id);
			if (target_read(target, address, &cpu, sizeof(cpu)) && cpu >= 0)
				TRY(target_write(target, address, &(int32_t){ RSEQ_CPU_ID_UNINITIALIZED },
						 sizeof(cpu)));
		}
	}
	TRY(TARGET_SET(target, settings, &settings));
	/* What the runtime learnt in an earlier recording may have gone stale while it had no hooks. */
	return target_write(target, TARGET_DATA(target, identity), &identity,
			    offsetof(struct identity, scratch_taken));
}
