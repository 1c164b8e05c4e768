/* Finds out whether a tail call can be followed: see tail_targets.h. */
#include "runtime/runtime.h"

const struct tail_target *tail_target_find(uint64_t destination)
{
	const struct tail_targets *table =
		at_address(struct tail_targets, load(&runtime.settings.tail_targets));
	for (uint64_t low = 0, high = table ? table->count : 0; low < high;) {
		uint64_t middle = (low + high) / 2;
		if (table->items[middle].destination == destination)
			return &table->items[middle];
		if (table->items[middle].destination < destination)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

static struct tail_questions *questions(void)
{
	return &runtime.settings.tail_questions;
}

/* Adds the destination unless it is there. Returns its index, or TAIL_QUESTION_LIMIT if there is no room. */
static uint32_t add_question(uint64_t destination)
{
	uint32_t index = 0;
	for (; index < TAIL_QUESTION_LIMIT; index++) {
		uint64_t *question = &questions()->destinations[index];
		if (!load(question))
			swap_if(question, 0, destination);
		if (load(question) == destination)
			break;
	}
	return index;
}

static bool may_ask(const struct thread *thread)
{
	/* A vfork child runs its parent's code, which Sonde cannot change until the child has gone. */
	uint32_t owner = load(&runtime.identity.memory_owner);
	return (!owner || owner == thread->own_pid) && request_is_possible(thread);
}

/* The nanoseconds for which a thread may wait now. */
static uint64_t patience(void)
{
	uint64_t longest = (uint64_t)sonde_tail_wait_ms() * 1000000;
	return load(&questions()->was_late) || load(&questions()->waited_ns) >= longest * TAIL_WAITS_IN_ALL
		       ? 0
		       : longest;
}

static void ask_and_wait(const struct thread *thread, uint32_t index, uint64_t began, uint64_t longest)
{
	request_leave(thread, REQUEST_TAIL_CALL, longest);
	uint64_t waited = clock_nanoseconds(began, clock_now());
	add(&questions()->waited_ns, waited > TAIL_LEAST_WAIT_NS ? waited : TAIL_LEAST_WAIT_NS);
	if (index < load(&questions()->answered))
		return;
	store(&questions()->was_late, true);
	store(&questions()->last_request, clock_now());
	request_count_miss(REQUEST_TAIL_CALL);
}

/* True for only one of the threads that find the pause over. */
static bool ends_pause(uint64_t now)
{
	uint64_t last = load(&questions()->last_request);
	uint32_t doublings = load(&questions()->doublings);
	if (clock_nanoseconds(last, now) < TAIL_FIRST_PAUSE_NS << doublings ||
	    !swap_if(&questions()->last_request, last, now))
		return false;
	store(&questions()->doublings, doublings + (doublings < TAIL_PAUSE_DOUBLINGS));
	return true;
}

uint64_t tail_target_ask(const struct thread *thread, uint64_t destination)
{
	/* With no destination the program is about to crash. */
	uint64_t now = destination ? clock_now() : 0;
	if (!now)
		return 0;
	uint32_t index = add_question(destination);
	if (index < load(&questions()->answered))
		return 0;
	bool can_ask = index < TAIL_QUESTION_LIMIT && may_ask(thread);
	uint64_t longest = can_ask ? patience() : 0;
	/* A thread that finds the question open asks too, so that none depends on another. */
	if (longest) {
		ask_and_wait(thread, index, now, longest);
		return now;
	}
	if (ends_pause(now)) {
		request_count_miss(REQUEST_TAIL_CALL);
		if (can_ask)
			request_leave(thread, REQUEST_TAIL_CALL, 0);
	}
	return 0;
}
