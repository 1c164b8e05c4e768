/*
 * Gives a hit the ids that Sonde sees (model/outer_ids.h). Sonde fills the table in for the threads that it
 * finds. A later thread asks at its first hit, and waits, since it might end before Sonde could look it up.
 *
 * A writer has the outer pid, which keeps two containers apart in one ring. It keeps the thread's own id,
 * which generated code gets from the C library at no cost. The outer tid is needed only for a long header.
 */
#include "model/outer_ids.h"

#include "runtime/runtime.h"

/* A process with many threads copies Sonde's answers to a larger table, before they push each other out. */
#define MORE_OUTER_IDS (1U << 16)
#define REQUESTS_BEFORE_MORE (OUTER_ID_COUNT / 4)
/* An answer can be pushed out before its thread has woken to read it. */
#define ATTEMPTS 8
/* If Sonde cannot tell a thread, as in an undumpable process, each of its hits would wait for all those. */
#define BEATS_BEFORE_RETRY (1000 / HEARTBEAT_MS)

static uint64_t *more_ids(void)
{
	return at_address(uint64_t, load(&runtime.lazy_mappings[LAZY_OUTER_IDS].address));
}

static uint32_t outer_id(uint32_t own)
{
	uint64_t entry = outer_id_find(runtime.outer_ids, OUTER_ID_COUNT, own);
	if (!entry && more_ids())
		entry = outer_id_find(more_ids(), MORE_OUTER_IDS, own);
	return (uint32_t)(entry >> 32);
}

static void keep_answer(uint32_t own)
{
	uint64_t entry = outer_id_find(runtime.outer_ids, OUTER_ID_COUNT, own);
	uint64_t *more = entry && load(&runtime.identity.request_count) > REQUESTS_BEFORE_MORE
				 ? lazy_table(LAZY_OUTER_IDS, MORE_OUTER_IDS * sizeof(entry))
				 : NULL;
	if (more)
		store(&more[outer_id_place(own, 0, MORE_OUTER_IDS)], entry);
}

static bool shares_namespace(uint32_t own_pid)
{
	return load(&runtime.settings.shares_pid_namespace) ||
	       load(&runtime.identity.nesting.sharing_pid) == own_pid;
}

uint32_t outer_ids_pid(uint32_t own_pid)
{
	if (shares_namespace(own_pid))
		return own_pid;
	if (!load(&runtime.identity.nesting.is_nested))
		store(&runtime.identity.nesting.is_nested, true);
	return outer_id(own_pid);
}

uint64_t outer_ids_of(const struct thread *thread, uint64_t writer)
{
	if (!writer || shares_namespace(thread->own_pid))
		return writer;
	/* A call that was opened before Sonde had told the pid has the process's own. */
	if (WRITER_PID(writer) == thread->own_pid && outer_id(thread->own_pid) != thread->own_pid)
		return 0;
	uint32_t tid = writer == thread->writer ? thread->outer_tid : outer_id(WRITER_TID(writer));
	return tid ? WRITER(WRITER_PID(writer), tid) : 0;
}

static bool look_up(struct thread *thread)
{
	uint32_t pid = outer_id(thread->own_pid);
	if (!pid)
		return false;
	thread->writer = WRITER(pid, WRITER_TID(thread->writer));
	thread->outer_tid = outer_id(WRITER_TID(thread->writer));
	return thread->outer_tid;
}

static bool ask(const struct thread *thread)
{
	if (!request_send(REQUEST_IDS, 0, 0))
		return false;
	keep_answer(thread->own_pid);
	keep_answer(WRITER_TID(thread->writer));
	return outer_id(thread->own_pid);
}

static bool has_just_asked_in_vain(void)
{
	uint32_t vain_beat = load(&runtime.identity.nesting.vain_beat);
	return vain_beat && sonde_heartbeat() + 1 - vain_beat < BEATS_BEFORE_RETRY;
}

bool outer_ids_learn(struct thread *thread)
{
	if (!thread->writer || shares_namespace(thread->own_pid) || look_up(thread))
		return true;
	if (!sonde_is_there() || has_just_asked_in_vain())
		return false;
	for (int attempts = 0; attempts < ATTEMPTS && ask(thread); attempts++) {
		if (look_up(thread))
			return true;
	}
	/* A Sonde that is stopped makes nobody wait twice, and is asked again as soon as it runs. */
	if (request_is_possible(thread))
		store(&runtime.identity.nesting.vain_beat, sonde_heartbeat() + 1);
	return false;
}

void outer_ids_before_new_namespace(void)
{
	struct thread thread;
	thread_identify(&thread);
	if (!load(&runtime.settings.shares_pid_namespace))
		return;
	store(&runtime.identity.nesting.sharing_pid, thread.own_pid);
	store(&runtime.settings.shares_pid_namespace, false);
}

void outer_ids_after_clone(void)
{
	int64_t tid = load(&runtime.settings.shares_pid_namespace) ? 0 : system_call(gettid, 0);
	if (tid <= 0)
		return;
	outer_id_forget(runtime.outer_ids, OUTER_ID_COUNT, (uint32_t)tid);
	if (more_ids())
		outer_id_forget(more_ids(), MORE_OUTER_IDS, (uint32_t)tid);
	add(&runtime.identity.nesting.serial, WRITER_SERIAL(1));
}
