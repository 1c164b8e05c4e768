/*
 * What the runtime's files offer each other.
 *
 * This code runs on the traced program's threads, between any two of its instructions, in signal handlers
 * too. So it uses no library, no vector register and little stack, never waits on another hit, and may be
 * abandoned at any point by longjmp() or a kill.
 */
#pragma once

#include <linux/errno.h>
#include <linux/rseq.h>

#include "runtime/atomic.h"
#include "runtime/control.h"
#include "runtime/data.h"
#include "runtime/frame_tables.h"
#include "runtime/hook.h"
#include "runtime/ledger.h"
#include "runtime/machine.h"
#include "runtime/ring.h"
#include "runtime/system.h"

#pragma GCC visibility push(hidden)

extern struct runtime_data runtime;
extern struct ledger ledger;
extern const struct frame_root frame_root;

#define at_address(type, address) ((type *)(uintptr_t)(address))

#define is_forbidden(name) (load(&runtime.settings.forbidden) & SYSTEM_BIT(name))
/* Gives -ENOSYS, and makes no call, where a seccomp filter might punish it. */
#define system_call(name, ...) \
	(is_forbidden(name) ? -ENOSYS : machine_system_call(__NR_##name, (const uint64_t[6]){ __VA_ARGS__ }))

static inline bool is_failure(int64_t result)
{
	return result < 0 && result >= -4095;
}

/* thread.c */
struct thread {
	uint64_t writer; /* 0 if it cannot be learnt; it has the outer pid, once that is known */
	uint32_t own_pid;
	uint32_t outer_tid;	 /* set by outer_ids_learn(), in another PID namespace than Sonde */
	uint64_t thread_pointer; /* 0 if it has none */
	struct rseq *rseq;	 /* NULL unless it is registered, and this thread's own */
};

/* False in a process that is not to be recorded. */
bool thread_identify(struct thread *thread);
void thread_before_clone(uint64_t flags, uint64_t tls, uint64_t parent_tid);
void thread_after_clone(void);
void thread_distrust_all(void);

/* outer_ids.c */
/* Asks Sonde if need be, and completes the thread's writer. False if its ids are still unknown. */
bool outer_ids_learn(struct thread *thread);
/* These two never ask, and give 0 for what is unknown. `writer` is any thread of the same process. */
uint32_t outer_ids_pid(uint32_t own_pid);
uint64_t outer_ids_of(const struct thread *thread, uint64_t writer);
void outer_ids_before_new_namespace(void);
/* Runs in the new thread. */
void outer_ids_after_clone(void);

/* stacks.c */
/* For a hit on a spare stack, as a thread's first always is. Learns its own stack; gives its slot or NULL. */
struct thread_slot *stacks_check_thread(void);
/* The thread's stack for signals; empty if it has none. */
struct stack_range stacks_alternate(void);
/* Only for a thread that has a slot. Unlike the slot's bounds, this includes any stacks that lie inside. */
struct stack_range stacks_own(uint64_t thread_pointer);
/* Whether a local variable is on a spare stack. */
bool stacks_is_spare(const void *local);

/* lazy_mappings.c */
/* mmap(), but never locked. */
int64_t runtime_mmap(uint64_t address, uint64_t size, uint64_t protection, uint64_t flags, int64_t file);
/* Zeroed at first, and after a fork. NULL if it cannot be mapped. */
void *lazy_table(enum lazy_kind kind, size_t size);
/* For REMOTE_MAP_TABLE. */
int64_t lazy_map_inherited(enum lazy_kind kind, size_t size);
/* The first ring of a lane other than 0, of the buffers at that address. NULL if it cannot be mapped. */
uint8_t *lazy_lane(uint64_t channel, struct channel_geometry geometry, uint32_t number);

/* release.c: see enum remote_function. */
int64_t release_unmap(bool with_tables);
int64_t release_widen(uint64_t index, uint64_t size);

/* receivers.c: the two wrappers of enum wrapper, and what LTTng-UST's listener is sent to do. */
const uint64_t *receivers_add_provider(uint64_t provider, uint64_t unused,
				       const uint64_t *(*original)(uint64_t provider));
void receivers_remove_provider(const uint64_t *registration, uint64_t unused,
			       void (*original)(const uint64_t *registration));
void receivers_settle(void);
/* In assembly. It takes a struct receiver, and passes any further arguments on. */
void receiver_gate(void);

/* locking.c */
/* Does what mlockall() would have done without Sonde. False if the program is to make the call, and fail. */
bool locking_lock_all(uint32_t flags);

/* reader.c */
#define READ_AHEAD 128

struct hit {
	struct eval_input input;
	const struct hook *hook; /* whose actions are running: at the end of a call, the one that opened it */
	uint64_t *registers;
	struct thread_slot *slot; /* or NULL */
	/* These two are not set for the actions that follow the process. */
	struct thread thread;
	uint64_t writer; /* the thread that events are written for: another one, if that left a call open */
	uint64_t ahead_address;
	size_t ahead_size;
	bool has_lost_frames; /* it ends a call whose frames have left the stack */
	bool lacks_ids;	      /* an op has asked for an outer id that is not known */
	uint8_t ahead[READ_AHEAD];
	char name[16];
};

void hit_init(struct hit *hit, const struct hook *hook, uint64_t *registers);
/* Reads the process's own memory through the kernel, which survives any address. */
enum value_status read_safely(uint32_t tid, uint64_t address, void *to, size_t size);

/* The numbers of some pages, without `end`. */
struct pages {
	uint64_t first;
	uint64_t end;
};

#define ALL_PAGES ((struct pages){ 0, (uint64_t)1 << (64 - MACHINE_MIN_PAGE_SHIFT) })

static inline struct pages pages_of(uint64_t address, uint64_t size)
{
	uint64_t last = address + size - 1 < address ? UINT64_MAX : address + size - 1;
	return (struct pages){ address >> MACHINE_MIN_PAGE_SHIFT,
			       size ? (last >> MACHINE_MIN_PAGE_SHIFT) + 1 : 0 };
}

static inline bool pages_overlap(struct pages a, struct pages b)
{
	return a.first < b.end && b.first < a.end;
}

/* readable.c. One build of the tests shows that the storm kills a runtime which does not invalidate. */
#ifndef INVALIDATES
#define INVALIDATES true
#endif

/* Within one page: directly if that is known to be safe, else through the kernel. */
enum value_status readable_read(const struct thread *thread, uint64_t address, void *to, size_t size);
/* Returns the value to pass to readable_end_change(). */
uint32_t readable_begin_change(void);
/* During a change. When it returns, nobody reads the pages directly. */
void readable_forget(struct pages pages);
void readable_end_change(uint32_t change);
/* Ends direct reads in this process for good, for these enum fallback_reason bits. */
void readable_disable(uint32_t fallbacks);
/* A signal handler can fork in the middle of a read, which then goes on in a child that has fewer pages. */
void readable_before_fork(void);
/* In the child, where the changes of the parent's other threads will never end. */
void readable_after_fork(void);
/* Before a seccomp filter is installed, which may refuse membarrier() from then on. */
void readable_before_filter(void);

/* thread_slots.c */
/* NULL if other threads have all those that it may use. */
struct thread_slot *thread_slot_take(const struct thread *thread);
/* During a change: waits until no thread that was reading the pages can still fault on them. */
void reading_await(struct pages pages);
void reading_nap(void);

/* mapped_files.c. The last two are for the time of a change. */
bool files_overlap(struct pages pages);
void files_add(struct pages pages, bool is_object);
/* Removes the ranges within the pages, and trims those that overlap at one end. Returns whether any did. */
bool files_remove(struct pages pages);

/* memory_calls.c */
/* For ACTION_MEMORY_CALL. The registers then say whether the call was made, and its result. */
void memory_call_begins(bool is_in_loader, uint64_t *registers);
/* For the runtime's own mmap() of a file, and munmap(). */
int64_t memory_call_own(uint32_t number, const uint64_t *arguments);
#define memory_call(name, ...) \
	(is_forbidden(name) ? -ENOSYS : memory_call_own(__NR_##name, (const uint64_t[6]){ __VA_ARGS__ }))

/* hit.c */
/* `slot` is NULL unless the thread is known to be on its own stack. */
void runtime_dispatch(const struct hook *hook, uint64_t *registers, struct thread_slot *slot);
/* These take parts of hit->hook. */
void hit_run(struct hit *hit, struct hook_array actions);
enum value_status hit_evaluate(struct hit *hit, struct hook_array program, struct eval_output *output);

/* scratch.c */
#define SCRATCH_ON_STACK 64

struct scratch {
	uint8_t *bytes; /* with SCRATCH_HEADROOM before it; NULL if there was no memory */
	uint32_t *taken;
	bool is_mapped;
	_Alignas(uint64_t) uint8_t on_stack[SCRATCH_HEADROOM + SCRATCH_ON_STACK];
};

void scratch_take(struct scratch *scratch, size_t size);
void scratch_give_back(struct scratch *scratch);
/* Maps what a hit may need, while seccomp still allows it. */
void scratch_prepare(void);

/* ring_host.c */
uint64_t clock_now(void);

static inline uint64_t clock_nanoseconds(uint64_t start, uint64_t end)
{
	uint64_t ticks = end > start ? end - start : 0;
	return (uint64_t)((unsigned __int128)ticks * runtime.settings.clock_scale >> 32);
}

/* From now on no hit reads the clock, and each is counted as lost. */
void clock_forbid(void);
void ring_count_loss(const struct hook *hook);
/* Lacks the writer, the payload and its sizes. */
struct ring_entry ring_entry_for(const struct hook *hook, struct event_binding event);

/* calls.c */
void calls_arrive(struct hit *hit, uint64_t residence);
void calls_open(struct hit *hit, const struct hook_call *opening);
void calls_return(struct hit *hit, uint64_t residence);
void calls_jump(struct hit *hit, const struct hook_jump *jump);
/* Drops the call in that slot, if it is open, as a loss. */
void calls_evict(uint32_t slot);
struct call *calls_slot(uint32_t number);
/* Where the number of the next call in that one's chain is kept. */
uint32_t *calls_outer(uint32_t number);
/* The frame of the call that the hit would open. False if that cannot be read. */
bool calls_find_frame(struct hit *hit, const struct hook_call *opening, uint64_t *frame);
/* Opens a call of the parent's in a forked child. False if there is no room. */
bool calls_adopt(const struct inherited_call *inherited, uint64_t writer, uint32_t *number);

/* nests.c */
bool nests_is_within(const struct hit *hit, uint32_t nest);
/* Whether the hook's depth allows the call that it would open. */
bool nests_has_room(struct hit *hit);
/* For a claimed call of a hook that has a nest. */
void nests_enter(const struct hit *hit, uint32_t number);
void nests_leave(const struct hook *opener, uint32_t number);
void nests_answer(struct hit *hit);
void nests_land(struct hit *hit, const struct landing_hint *landing);
/* A child stays inside the scopes that its thread was in, though a fork wipes the tables. */
void nests_before_fork(const struct thread *thread);
void nests_after_fork(bool is_child);

/* tail_targets.c */
/* NULL if Sonde has said nothing of the destination. */
const struct tail_target *tail_target_find(uint64_t destination);
/* Asks Sonde to hook the function there. Returns the time at which the thread began to wait, or 0 if it did
 * not. */
uint64_t tail_target_ask(const struct thread *thread, uint64_t destination);

/* copied_stacks.c */
static inline bool stacks_are_copied(void)
{
	return load(&runtime.settings.copies_stacks);
}

/* For a thread that uses the frame of one of its open calls again. Whether that call may be suspended. */
bool copied_stacks_suspect(void);
void copied_stacks_note_unwound(uint64_t frame, struct caller caller);
/* For an exit whose caller is not that of the call that is open in its frame. */
void copied_stacks_note_stray_exit(const struct call *open, struct caller caller);
/* Makes sure that the call is counted, as it may have begun before stacks were known to be copied. */
void copied_stacks_note_suspended(uint64_t frame, struct caller caller);
/* At each hooked entry and exit, while stacks_are_copied(). A tail call is an exit and then an entry. */
void copied_stacks_enter(uint64_t frame, struct caller caller);
void copied_stacks_leave(uint64_t frame, struct caller caller);
/* For a call that has entered. */
bool copied_stacks_has_twin(uint64_t frame, struct caller caller);

/* carried.c */
/* Fetches what the call carries from entry to exit. NULL if there is no room. */
struct carried *carried_fetch(struct hit *hit, const struct hook_call *call, uint32_t slot);
/* Maps what a hit may need, while seccomp still allows it. */
void carried_prepare(void);

/* mailbox.c */
bool sonde_is_there(void);
uint32_t sonde_heartbeat(void);
/* Tells Sonde how pointers were read, for its closing summary. */
void sonde_note_reads(uint32_t fallbacks, bool are_direct);
/* Counts a hit that had no buffers. */
void sonde_count_loss(uint32_t loss_counter);
/* Under Yama, lets Sonde attach. A child does not inherit that permission from its parent. */
void sonde_let_attach(void);
/* Sleeps a little, or until the futex differs. False, with no sleep, once Sonde is dead or stalled. */
bool sonde_await(struct wait_state *waiting, const uint32_t *futex, uint32_t value, uint32_t microseconds);
uint32_t sonde_tail_wait_ms(void);
bool request_is_possible(const struct thread *thread);
/* Tells Sonde of a thread that had to go on without an answer. */
void request_count_miss(enum request_kind kind);
/* Posts a request that Sonde serves even if the thread has gone on, as it does after `longest_ns`. */
void request_leave(const struct thread *thread, enum request_kind kind, uint64_t longest_ns);
/* Returns whether Sonde answered. */
bool request_send(enum request_kind kind, uint64_t path, int32_t folder);

/* users.c */
/* Makes a call that call_changes_user(). False if the program is to make it, as it would then fail. */
bool users_change(uint32_t number, const uint64_t arguments[6]);
/* In the child, which has the user of just one of its parent's threads. */
void users_after_fork(void);

static inline bool users_lack_buffers(void)
{
	return load(&runtime.settings.users.covers_begun) != load(&runtime.settings.users.covers_replaced);
}

/* While the process has no buffers every switch reads as off, but hits go on to be counted as lost. */
static inline bool event_is_on(const struct hook *hook, struct event_binding event)
{
	return load(&at_address(struct channel_header, hook->channel)->keys[event.id]) == event.key ||
	       users_lack_buffers();
}

/* patched_text.c */
/* Makes an madvise() that would drop patches, on the other pages only. False if the program is to make it. */
bool patched_text_advise(uint64_t start, uint64_t size, uint32_t advice);

/* system_calls.c */
/* May put another call in the place of the program's. */
void system_call_begins(uint64_t *registers);
void system_call_ended(int64_t number, const uint64_t *registers);

/* backtraces.c */
/* For an op that op_walks_stack(), as `ask` does in struct eval_input. */
enum value_status backtraces_answer_op(struct hit *hit, const struct op *op, uint64_t *value);
void backtraces_answer_library(struct hit *hit);

/* unwinders.c. Each gives the index of Sonde's tables for the address, or NULL. The address may be wild. */
const struct frame_index *unwinders_island_at(uint32_t tid, uint64_t address);
const struct frame_index *unwinders_arena_at(uint64_t address);

/* own_frames.c: false, with `code` unchanged, unless the index describes the address. */
struct walk_code;
bool own_frames_find(const struct frame_index *index, uint64_t address, struct walk_code *code);

/* remote_call.c */
int64_t remote_call_run(uint64_t function, uint64_t first, uint64_t second, uint64_t third);

#pragma GCC visibility pop
