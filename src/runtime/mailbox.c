/* Posts requests to Sonde and waits for the answers (control.h). Sonde may be stopped or killed at any
 * moment, so every wait is bounded, and ends early if Sonde's heartbeat stands still. */
#include <linux/futex.h>
#include <linux/prctl.h>
#include <linux/time_types.h>

#include "runtime/runtime.h"

#define STALLED_AFTER_US 1000000
#define REQUEST_NAP_US 5000
#define LONGEST_NAP_US 200000
#define LEAST_SLEEP_US 20

static struct control *control(void)
{
	return at_address(struct control, load(&runtime.settings.control));
}

static struct mailbox *mailbox(void)
{
	return &control()->mailbox;
}

bool sonde_is_there(void)
{
	return control() && (load(&control()->owner) & FUTEX_TID_MASK);
}

void sonde_note_reads(uint32_t fallbacks, bool are_direct)
{
	if (fallbacks & ~load(&mailbox()->fallbacks))
		__atomic_fetch_or(&mailbox()->fallbacks, fallbacks, __ATOMIC_RELAXED);
	if (are_direct && !load(&mailbox()->has_read_directly))
		store(&mailbox()->has_read_directly, true);
}

void sonde_count_loss(uint32_t loss_counter)
{
	add(&mailbox()->unbuffered[loss_counter], COUNT_UNIT);
}

void sonde_let_attach(void)
{
	if (runtime.settings.ptracer && sonde_is_there())
		system_call(prctl, PR_SET_PTRACER, runtime.settings.ptracer);
}

uint32_t sonde_tail_wait_ms(void)
{
	return load(&control()->tail_wait_ms);
}

uint32_t sonde_heartbeat(void)
{
	return load(&control()->heartbeat);
}

static bool sonde_is_running(void)
{
	return sonde_is_there() && load(&runtime.identity.stale_beat) != load(&control()->heartbeat) + 1;
}

bool sonde_await(struct wait_state *waiting, const uint32_t *futex, uint32_t value, uint32_t microseconds)
{
	if (!sonde_is_running())
		return false;
	uint32_t beat = load(&control()->heartbeat);
	if (beat != waiting->beat) {
		waiting->beat = beat;
		waiting->quiet_us = 0;
	} else if (waiting->quiet_us >= STALLED_AFTER_US) {
		store(&runtime.identity.stale_beat, beat + 1);
		return false;
	}
	struct __kernel_timespec span = { 0, (long long)microseconds * 1000 };
	uint64_t began = clock_now();
	int64_t result = system_call(futex, (uintptr_t)futex, FUTEX_WAIT, value, (uintptr_t)&span);
	/* A frequent signal cuts every sleep short. One counts a little even where there is no clock. */
	uint64_t passed = clock_nanoseconds(began, clock_now()) / 1000 + LEAST_SLEEP_US;
	uint32_t slept = result == -ETIMEDOUT || passed > microseconds ? microseconds : (uint32_t)passed;
	waiting->quiet_us += slept;
	waiting->waited_us += slept;
	return !result || result == -ETIMEDOUT || result == -EAGAIN || result == -EINTR;
}

static struct mailbox_request *claim_slot(void)
{
	for (size_t i = 0; i < MAILBOX_SLOTS; i++) {
		struct mailbox_request *slot = &mailbox()->slots[i];
		uint32_t state = load(&slot->state);
		if ((state & MAILBOX_PHASE_MASK) == MAILBOX_FREE &&
		    swap_if(&slot->state, state, state + MAILBOX_CLAIMED))
			return slot;
	}
	return NULL;
}

static bool wait_a_little(struct wait_state *waiting, const uint32_t *futex, uint32_t value)
{
	return waiting->waited_us / 1000 < load(&control()->request_timeout_ms) &&
	       sonde_await(waiting, futex, value, REQUEST_NAP_US);
}

/*
 * Thousands of threads may wait for a slot. If they all woke often, Sonde would get no time to free one. A
 * thread that had a slot, and whose request was written over, tries again soon.
 */
static bool wait_to_retry(struct wait_state *waiting, bool had_slot)
{
	const uint32_t never_changes = 0;
	uint64_t nap = REQUEST_NAP_US + (had_slot ? 0 : waiting->waited_us);
	return waiting->waited_us / 1000 < load(&control()->request_timeout_ms) &&
	       sonde_await(waiting, &never_changes, 0, nap < LONGEST_NAP_US ? (uint32_t)nap : LONGEST_NAP_US);
}

static bool has_receipt(uint64_t receipt)
{
	for (size_t i = 0; i < RECEIPT_COUNT; i++) {
		if (load(&control()->receipts[i]) == receipt)
			return true;
	}
	return false;
}

static struct mailbox_request request_of(const struct thread *thread, enum request_kind kind)
{
	return (struct mailbox_request){ .kind = kind,
					 .pid = WRITER_PID(thread->writer),
					 .tid = WRITER_TID(thread->writer) };
}

/* Gives the request its token. Returns the state that the slot has until Sonde frees it. */
static uint32_t post(struct mailbox_request *slot, struct mailbox_request *request,
		     struct request_details details)
{
	request->token = details.token = (clock_now() ^ WRITER(request->pid, request->tid) << 20) +
					 add(&runtime.identity.request_count, 1) * COUNT_UNIT;
	details.kind = request->kind;
	request->state = (load(&slot->state) & ~MAILBOX_PHASE_MASK) + MAILBOX_CLAIMED;
	uint32_t posted = request->state - MAILBOX_CLAIMED + MAILBOX_POSTED;
	runtime.identity.requests[slot - mailbox()->slots] = details;
	*slot = *request;
	store(&slot->state, posted);
	add(&mailbox()->posts, 1);
	system_call(futex, (uintptr_t)&mailbox()->posts, FUTEX_WAKE, 1);
	return posted;
}

/* Returns whether Sonde answered. Only a receipt proves that, since any process can free the slot. */
static bool post_and_wait(struct mailbox_request *slot, struct mailbox_request request,
			  struct request_details details, struct wait_state *waiting)
{
	size_t index = (size_t)(slot - mailbox()->slots);
	uint32_t posted = post(slot, &request, details);
	while (load(&slot->state) == posted && wait_a_little(waiting, &slot->state, posted))
		continue;
	swap_if(&runtime.identity.requests[index].token, request.token, 0);
	return has_receipt(request_receipt(&request, index));
}

static bool post_until_answered(struct mailbox_request request, struct request_details details)
{
	struct wait_state waiting = { 0 };
	sonde_let_attach();
	for (;;) {
		struct mailbox_request *slot = claim_slot();
		if (slot && post_and_wait(slot, request, details, &waiting))
			return true;
		if (!wait_to_retry(&waiting, slot != NULL))
			return false;
	}
}

bool request_is_possible(const struct thread *thread)
{
	return sonde_is_running() && thread->writer && !is_forbidden(futex);
}

void request_count_miss(enum request_kind kind)
{
	/* The timeout is 0 while Sonde is leaving, and a request that it misses then is no gap. */
	if (load(&control()->request_timeout_ms))
		add(&mailbox()->missed[kind], COUNT_UNIT);
}

void request_leave(const struct thread *thread, enum request_kind kind, uint64_t longest_ns)
{
	struct mailbox_request request = request_of(thread, kind);
	struct wait_state waiting = { 0 };
	uint64_t began = clock_now();
	sonde_let_attach();
	struct mailbox_request *slot = claim_slot();
	if (!slot)
		return;
	uint32_t posted = post(slot, &request, (struct request_details){ 0 });
	/* Sleeps alone would add up to too little on a busy machine, so this goes by the clock too. */
	while (load(&slot->state) == posted && clock_nanoseconds(began, clock_now()) < longest_ns &&
	       wait_a_little(&waiting, &slot->state, posted))
		continue;
}

bool request_send(enum request_kind kind, uint64_t path, int32_t folder)
{
	struct thread thread;
	if (!sonde_is_there() || !thread_identify(&thread))
		return false;
	if (request_is_possible(&thread) &&
	    post_until_answered(request_of(&thread, kind),
				(struct request_details){ .path = path, .folder = folder }))
		return true;
	if (kind == REQUEST_LOADER)
		store(&runtime.settings.has_loaded_unseen, true);
	request_count_miss(kind);
	return false;
}
