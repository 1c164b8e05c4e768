#include "process/doorbell.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "base/quantity.h"

/* A slot is claimed for a moment only. */
#define LONGEST_CLAIM SECOND
#define LARGEST_COUNT ((uint64_t)1 << 40)

static void wake(uint32_t *futex)
{
	syscall(SYS_futex, futex, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

struct mending {
	uint64_t next_look;
	uint32_t states[MAILBOX_SLOTS];
};

/* One program that scribbles on the page, or dies with a slot claimed, must not shut out the others for good.
 */
static void mend(struct control *control, struct mending *mending)
{
	if (monotonic_now() < mending->next_look)
		return;
	mending->next_look = monotonic_now() + LONGEST_CLAIM;
	for (size_t slot = 0; slot < MAILBOX_SLOTS; slot++) {
		uint32_t *word = &control->mailbox.slots[slot].state;
		uint32_t state = __atomic_load_n(word, __ATOMIC_ACQUIRE);
		uint32_t phase = state & MAILBOX_PHASE_MASK;
		if (state == mending->states[slot] && phase != MAILBOX_FREE && phase != MAILBOX_POSTED)
			__sync_bool_compare_and_swap(word, state, (state | MAILBOX_PHASE_MASK) + 1);
		mending->states[slot] = state;
	}
}

/* The doorbell only hastens this look: a program can have set it back. */
static bool has_news(const struct mailbox *mailbox)
{
	bool found = false;
	for (size_t kind = 0; kind < MEETING_KINDS; kind++)
		found |= __atomic_load_n(&mailbox->missed[kind], __ATOMIC_RELAXED) != COUNT_START;
	for (size_t tally = 0; tally < TALLY_COUNT; tally++)
		found |= __atomic_load_n(&mailbox->unbuffered[tally], __ATOMIC_RELAXED) != COUNT_START;
	for (size_t slot = 0; slot < MAILBOX_SLOTS; slot++)
		found |= (__atomic_load_n(&mailbox->slots[slot].state, __ATOMIC_RELAXED) &
			  MAILBOX_PHASE_MASK) == MAILBOX_POSTED;
	return found;
}

static void *listen_and_beat(void *argument)
{
	struct doorbell *doorbell = argument;
	struct control *control = doorbell->control;
	/* However this thread ends, the kernel clears `owner`. The list's own links stay out of shared
	 * memory. */
	static __thread struct robust_list_head head;
	static __thread struct robust_list entry;
	entry.next = &head.list;
	head.list.next = &entry;
	head.futex_offset = (long)((uintptr_t)&control->owner - (uintptr_t)&entry);
	syscall(SYS_set_robust_list, &head, sizeof(head));

	struct mending mending = { 0 };
	const struct timespec period = { 0, HEARTBEAT_MS * MILLISECOND };
	for (uint32_t heard = 0; __atomic_load_n(&doorbell->is_running, __ATOMIC_ACQUIRE);) {
		__atomic_store_n(&control->owner, (uint32_t)gettid(), __ATOMIC_RELEASE);
		__atomic_fetch_add(&control->heartbeat, 1, __ATOMIC_RELEASE);
		mend(control, &mending);
		syscall(SYS_futex, &control->mailbox.doorbell, FUTEX_WAIT, heard, &period, NULL, 0);
		heard = __atomic_load_n(&control->mailbox.doorbell, __ATOMIC_ACQUIRE);
		if (has_news(&control->mailbox))
			eventfd_write(doorbell->rung, 1);
	}
	return NULL;
}

struct error *doorbell_init(struct doorbell *doorbell, const char *identity)
{
	snprintf(doorbell->name, sizeof(doorbell->name), CONTROL_FILE_NAME "-%016" PRIx64,
		 identity ? hash_text(0, identity) : 0);
	TRY(shared_file_create(doorbell->name, sizeof(struct control), CONTROL_PAGE, &doorbell->file));
	doorbell->control = doorbell->file.memory;
	for (size_t kind = 0; kind < MEETING_KINDS; kind++)
		doorbell->control->mailbox.missed[kind] = COUNT_START;
	for (size_t tally = 0; tally < TALLY_COUNT; tally++)
		doorbell->control->mailbox.unbuffered[tally] = COUNT_START;
	doorbell->rung = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (doorbell->rung < 0)
		return error_system("cannot create an event descriptor");
	/* A stale heartbeat that a process remembers from an earlier Sonde must not match this one's. */
	doorbell->control->heartbeat = (uint32_t)monotonic_now();
	doorbell->is_running = true;
	errno = pthread_create(&doorbell->thread, NULL, listen_and_beat, doorbell);
	if (errno) {
		doorbell->is_running = false;
		return error_system("cannot start a thread");
	}
	while (!__atomic_load_n(&doorbell->control->owner, __ATOMIC_ACQUIRE))
		sleep_for(20 * MICROSECOND);
	return NULL;
}

void doorbell_deinit(struct doorbell *doorbell)
{
	if (doorbell->is_running) {
		__atomic_store_n(&doorbell->is_running, false, __ATOMIC_RELEASE);
		__atomic_fetch_add(&doorbell->control->mailbox.doorbell, 1, __ATOMIC_RELEASE);
		wake(&doorbell->control->mailbox.doorbell);
		pthread_join(doorbell->thread, NULL);
	}
	if (doorbell->control)
		scoped_close_at(&doorbell->rung);
	shared_file_deinit(&doorbell->file);
}

bool doorbell_peek(const struct doorbell *doorbell, size_t slot, struct meeting *request)
{
	const struct meeting *posted = &doorbell->control->mailbox.slots[slot];
	uint32_t state = __atomic_load_n(&posted->state, __ATOMIC_ACQUIRE);
	*request = (struct meeting){ state, __atomic_load_n(&posted->kind, __ATOMIC_RELAXED),
				     __atomic_load_n(&posted->pid, __ATOMIC_RELAXED),
				     __atomic_load_n(&posted->tid, __ATOMIC_RELAXED),
				     __atomic_load_n(&posted->token, __ATOMIC_RELAXED) };
	return (state & MAILBOX_PHASE_MASK) == MAILBOX_POSTED;
}

void doorbell_answer(struct doorbell *doorbell, size_t slot, const struct meeting *request)
{
	__atomic_store_n(&doorbell->control->receipts[doorbell->answers++ % RECEIPT_COUNT],
			 meeting_receipt(request, slot), __ATOMIC_RELEASE);
	uint32_t *state = &doorbell->control->mailbox.slots[slot].state;
	if (__sync_bool_compare_and_swap(state, request->state, (request->state | MAILBOX_PHASE_MASK) + 1))
		wake(state);
}

bool doorbell_take_count(uint64_t *word, uint64_t *count)
{
	uint64_t held = __atomic_exchange_n(word, COUNT_START, __ATOMIC_ACQ_REL);
	uint64_t steps = (held - COUNT_START) * COUNT_STEP_INVERSE;
	*count = steps <= LARGEST_COUNT ? steps : 0;
	return steps <= LARGEST_COUNT;
}
