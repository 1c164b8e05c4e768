#include "process/state/control_page.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "base/quantity.h"

/* A slot is claimed for a moment only. */
#define LONGEST_CLAIM SECOND
#define CONTROL_FILE_NAME "sonde-control"
#define LARGEST_COUNT ((uint64_t)1 << 40)

static void wake(uint32_t *futex)
{
	syscall(SYS_futex, futex, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

struct slot_history {
	uint64_t next_check;
	uint32_t states[MAILBOX_SLOTS];
};

/* A program that scribbles on the mailbox, or dies with a slot claimed, must not block others for good. */
static void free_stuck_slots(struct control *control, struct slot_history *slot_history)
{
	if (monotonic_now() < slot_history->next_check)
		return;
	slot_history->next_check = monotonic_now() + LONGEST_CLAIM;
	for (size_t slot = 0; slot < MAILBOX_SLOTS; slot++) {
		uint32_t *word = &control->mailbox.slots[slot].state;
		uint32_t state = __atomic_load_n(word, __ATOMIC_ACQUIRE);
		uint32_t phase = state & MAILBOX_PHASE_MASK;
		if (state == slot_history->states[slot] && phase != MAILBOX_FREE && phase != MAILBOX_POSTED)
			__sync_bool_compare_and_swap(word, state, (state | MAILBOX_PHASE_MASK) + 1);
		slot_history->states[slot] = state;
	}
}

/* The whole mailbox is checked at every heartbeat too, since a program can have set `posts` back. */
static bool has_news(const struct mailbox *mailbox)
{
	bool found = false;
	for (size_t kind = 0; kind < REQUEST_KINDS; kind++)
		found |= __atomic_load_n(&mailbox->missed[kind], __ATOMIC_RELAXED) != COUNT_START;
	for (size_t loss_counter = 0; loss_counter < LOSS_COUNTERS; loss_counter++)
		found |= __atomic_load_n(&mailbox->unbuffered[loss_counter], __ATOMIC_RELAXED) != COUNT_START;
	for (size_t slot = 0; slot < MAILBOX_SLOTS; slot++)
		found |= (__atomic_load_n(&mailbox->slots[slot].state, __ATOMIC_RELAXED) &
			  MAILBOX_PHASE_MASK) == MAILBOX_POSTED;
	return found;
}

static void *listen_and_beat(void *argument)
{
	struct control_page *page = argument;
	struct control *control = page->control;
	/* A robust futex list makes the kernel clear `owner` however this thread ends. Its links stay out of
	 * shared memory. */
	static __thread struct robust_list_head head;
	static __thread struct robust_list entry;
	entry.next = &head.list;
	head.list.next = &entry;
	head.futex_offset = (long)((uintptr_t)&control->owner - (uintptr_t)&entry);
	syscall(SYS_set_robust_list, &head, sizeof(head));

	struct slot_history slot_history = { 0 };
	const struct timespec period = { 0, HEARTBEAT_MS * MILLISECOND };
	for (uint32_t heard = 0; __atomic_load_n(&page->is_running, __ATOMIC_ACQUIRE);) {
		__atomic_store_n(&control->owner, (uint32_t)gettid(), __ATOMIC_RELEASE);
		__atomic_fetch_add(&control->heartbeat, 1, __ATOMIC_RELEASE);
		free_stuck_slots(control, &slot_history);
		syscall(SYS_futex, &control->mailbox.posts, FUTEX_WAIT, heard, &period, NULL, 0);
		heard = __atomic_load_n(&control->mailbox.posts, __ATOMIC_ACQUIRE);
		page->serve_at_once(page);
		if (has_news(&control->mailbox))
			eventfd_write(page->wakeup, 1);
	}
	return NULL;
}

struct error *control_page_init(struct control_page *page, const char *identity,
				void (*serve_at_once)(struct control_page *page))
{
	page->serve_at_once = serve_at_once;
	snprintf(page->name, sizeof(page->name), CONTROL_FILE_NAME "-%016" PRIx64,
		 identity ? hash_text(0, identity) : 0);
	TRY(shared_file_create(page->name, sizeof(struct control), MACHINE_MAX_PAGE, &page->file));
	page->control = page->file.memory;
	for (size_t kind = 0; kind < REQUEST_KINDS; kind++)
		page->control->mailbox.missed[kind] = COUNT_START;
	for (size_t loss_counter = 0; loss_counter < LOSS_COUNTERS; loss_counter++)
		page->control->mailbox.unbuffered[loss_counter] = COUNT_START;
	page->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (page->wakeup < 0)
		return error_system("cannot create an event descriptor");
	/* A stale heartbeat that a process remembers from an earlier Sonde must not match this one's. */
	page->control->heartbeat = (uint32_t)monotonic_now();
	page->is_running = true;
	errno = pthread_create(&page->thread, NULL, listen_and_beat, page);
	if (errno) {
		page->is_running = false;
		return error_system("cannot start a thread");
	}
	while (!__atomic_load_n(&page->control->owner, __ATOMIC_ACQUIRE))
		sleep_for(20 * MICROSECOND);
	return NULL;
}

void control_page_deinit(struct control_page *page)
{
	if (page->is_running) {
		__atomic_store_n(&page->is_running, false, __ATOMIC_RELEASE);
		__atomic_fetch_add(&page->control->mailbox.posts, 1, __ATOMIC_RELEASE);
		wake(&page->control->mailbox.posts);
		pthread_join(page->thread, NULL);
	}
	if (page->control)
		scoped_close_at(&page->wakeup);
	shared_file_deinit(&page->file);
}

bool control_page_peek(const struct control_page *page, size_t slot, struct mailbox_request *request)
{
	const struct mailbox_request *posted = &page->control->mailbox.slots[slot];
	uint32_t state = __atomic_load_n(&posted->state, __ATOMIC_ACQUIRE);
	*request = (struct mailbox_request){ state, __atomic_load_n(&posted->kind, __ATOMIC_RELAXED),
					     __atomic_load_n(&posted->pid, __ATOMIC_RELAXED),
					     __atomic_load_n(&posted->tid, __ATOMIC_RELAXED),
					     __atomic_load_n(&posted->token, __ATOMIC_RELAXED) };
	return (state & MAILBOX_PHASE_MASK) == MAILBOX_POSTED;
}

void control_page_answer(struct control_page *page, size_t slot, const struct mailbox_request *request)
{
	__atomic_store_n(&page->control->receipts[page->answers++ % RECEIPT_COUNT],
			 request_receipt(request, slot), __ATOMIC_RELEASE);
	uint32_t *state = &page->control->mailbox.slots[slot].state;
	if (__sync_bool_compare_and_swap(state, request->state, (request->state | MAILBOX_PHASE_MASK) + 1))
		wake(state);
}

bool control_page_take_count(uint64_t *word, uint64_t *count)
{
	uint64_t held = __atomic_exchange_n(word, COUNT_START, __ATOMIC_ACQ_REL);
	uint64_t units = (held - COUNT_START) * COUNT_UNIT_INVERSE;
	*count = units <= LARGEST_COUNT ? units : 0;
	return units <= LARGEST_COUNT;
}

bool control_page_is_mapped(const struct control_page *page, const struct maps *maps)
{
	vec_for_each(mapping, &maps->list) {
		if (mapping->inode == page->file.inode && strstr(mapping->path, CONTROL_FILE_NAME))
			return true;
	}
	return false;
}
