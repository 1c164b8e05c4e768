/* Learns the ids that a recorder in another PID namespace sees: see OUTER IDS in model/registry.h. */
#include "model/outer_ids.h"

#include <pthread.h>

#include "tracepoint/library.h"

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

static void ask(unsigned number, uint32_t own_tid)
{
	int cancellation;
	outer_id_forget(file.header->outer_ids[number], REGISTRY_OUTER_IDS, own_tid);
	if (may_be_sandboxed() || may_be_denied_sockets())
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	folder_announce(REGISTRY_THREAD_BEGAN, own_tid);
	pthread_setcancelstate(cancellation, NULL);
}

static struct event_ids learn(unsigned number, uint32_t outer_pid, struct event_ids own)
{
	bool owns_file = own.pid == file.header->pid && peek(&process.file_state) != FILE_INHERITED;
	if (owns_file && own.tid == own.pid)
		return (struct event_ids){ outer_pid, outer_pid };
	ask(number, own.tid);
	uint32_t tid = told_id(number, own.tid);
	uint32_t pid = owns_file ? outer_pid : tid ? told_id(number, own.pid) : 0;
	return (struct event_ids){ pid ?: REGISTRY_UNSEEN_ID + own.pid, tid ?: REGISTRY_UNSEEN_ID + own.tid };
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
		return (struct event_ids){ outer_pid, REGISTRY_UNSEEN_ID + own.tid };
	store(&is_asking, true);
	known->ids = learn(number, outer_pid, own);
	known->own_pid = own.pid;
	store(&known->generation, generation);
	store(&is_asking, false);
	return known->ids;
}
