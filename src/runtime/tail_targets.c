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

/* The question about the destination, or else the first free one, or else NULL. */
static uint64_t *find_question(uint64_t destination)
{
	uint64_t *questions = runtime.settings.tail_questions.destinations;
	for (uint64_t *question = questions; question < questions + TAIL_QUESTION_LIMIT; question++) {
		uint64_t asked = load(question) & ~TAIL_ANSWERED;
		if (!asked || asked == destination)
			return question;
	}
	return NULL;
}

static bool may_ask(const struct thread *thread)
{
	/* A vfork child runs its parent's code, which Sonde cannot change until the child has gone. */
	uint32_t owner = load(&runtime.identity.memory_owner);
	return (!owner || owner == WRITER_PID(thread->writer)) && request_is_possible(thread) &&
	       load(&runtime.settings.tail_questions.waited_ns) < TAIL_WAIT_LIMIT_NS;
}

uint64_t tail_target_ask(const struct thread *thread, uint64_t destination)
{
	/* The program is about to crash, or to use the kernel's old page of system calls. */
	if (!destination || (destination & TAIL_ANSWERED))
		return 0;
	uint64_t *question;
	bool is_first = false;
	do {
		question = find_question(destination);
		if (question && load(question) == (destination | TAIL_ANSWERED))
			return 0;
		if (!question || !may_ask(thread)) {
			request_count_miss(REQUEST_TAIL_CALL);
			return 0;
		}
		is_first = swap_if(question, 0, destination);
	} while ((load(question) & ~TAIL_ANSWERED) != destination);
	/* A thread that finds the question open asks too, so that none depends on another. */
	uint64_t began = clock_now();
	bool is_answered = request_send(REQUEST_TAIL_CALL, 0, 0);
	if (is_answered)
		swap_if(question, destination, destination | TAIL_ANSWERED);
	if (is_first || !is_answered)
		add(&runtime.settings.tail_questions.waited_ns, clock_nanoseconds(began, clock_now()));
	return began;
}
