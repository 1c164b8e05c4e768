/* Learns the ids that a recorder in another PID namespace sees: see OUTER IDS in model/registry.h. */
#include "model/outer_ids.h"

#include <pthread.h>

#include "tracepoint/library.h"

/* When many threads ask at once, an answer can be pushed out before its thread has woken to read it. */
#define ATTEMPTS 16

/* What this thread has learnt from the recorder of one slot. It holds in one generation of one process. */
struct learnt_ids {
	uint32_t generation;
	uint32_t own_pid;
	struct event_ids ids;
};

static per_thread struct learnt_ids learnt[REGISTRY_SLOTS];
static per_thread bool is_asking;

static uint32_t told_id(unsigned number, uint32_t own)
{
	uint32_t outer =
		(uint32_t)(outer_id_find(file.header->outer_ids[number], REGISTRY_OUTER_IDS, own) >> 32);
	return outer < REGISTRY_UNSEEN_ID ? outer : 0;
}

/* Returns whether any recorder answered. */
static bool ask(uint32_t own_tid)
{
	int cancellation;
	if (may_be_sandboxed() || may_be_denied_sockets())
		return false;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	bool was_answered = folder_announce(REGISTRY_THREAD_BEGAN, own_tid);
	pthread_setcancelstate(cancellation, NULL);
	return was_answered;
}

/* If not, the process is a child that writes to its parent's file. */
static bool owns_file(uint32_t own_pid)
{
	return own_pid == file.header->pid && peek(&process.file_state) != FILE_INHERITED;
}

static struct event_ids with_stand_ins(struct event_ids told, struct event_ids own)
{
	return (struct event_ids){ told.pid ?: REGISTRY_UNSEEN_ID + own.pid,
				   told.tid ?: REGISTRY_UNSEEN_ID + own.tid };
}

static struct event_ids learn(unsigned number, uint32_t outer_pid, struct event_ids own)
{
	struct event_ids told = { owns_file(own.pid) ? outer_pid : 0, 0 };
	if (told.pid && own.tid == own.pid)
		return (struct event_ids){ outer_pid, outer_pid };
	outer_id_forget(file.header->outer_ids[number], REGISTRY_OUTER_IDS, own.tid);
	for (int attempts = 0; attempts < ATTEMPTS && !(told.pid && told.tid) && ask(own.tid); attempts++) {
		uint32_t tid = told_id(number, own.tid);
		/* Until the recorder has answered for this thread, the pid's entry may be an earlier child's.
		 */
		if (tid)
			told = (struct event_ids){ told.pid ?: told_id(number, own.pid), tid };
	}
	return with_stand_ins(told, own);
}

void outer_ids_after_fork(void)
{
	__builtin_memset(learnt, 0, sizeof(learnt));
}

struct event_ids outer_ids_for(unsigned number)
{
	const struct registry_slot *slot = &file.header->slots[number];
	uint64_t writer = thread_writer();
	struct event_ids own = { WRITER_PID(writer), WRITER_TID(writer) };
	uint32_t generation = load(&slot->generation);
	uint32_t outer_pid = peek(&slot->outer_pid);
	struct learnt_ids *known = &learnt[number];
	if (!outer_pid)
		return own;
	if (known->generation == generation && known->own_pid == own.pid)
		return known->ids;
	/* A signal handler has fired while its thread asks. */
	if (is_asking)
		return with_stand_ins((struct event_ids){ owns_file(own.pid) ? outer_pid : 0, 0 }, own);
	store(&is_asking, true);
	known->ids = learn(number, outer_pid, own);
	known->own_pid = own.pid;
	store(&known->generation, generation);
	store(&is_asking, false);
	return known->ids;
}
