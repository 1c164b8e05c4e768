/* A session with a schedule has a thread for it, so that its disk holds up no other session. */
#include "daemon/rotation.h"

#include <errno.h>

#include "base/quantity.h"
#include "daemon/chunks.h"
#include "daemon/session_table.h"

#define SIZE_CHECK_PERIOD (50 * MILLISECOND)
#define LONGEST_PERIOD (SECOND * 86400 * 365 * 100)
#define PAUSE_AFTER_FAILURE (10 * SECOND)

static struct error *check_rotatable(const struct daemon_session *session)
{
	if (!session->output)
		return refuse(UNSUPPORTED,
			      "session '%s' writes no trace as it records, so it cannot be rotated",
			      session->name);
	if (session->live_timer)
		return refuse(UNSUPPORTED,
			      "session '%s' is live, so it cannot be rotated; create it without --live",
			      session->name);
	return NULL;
}

struct error *handle_rotate(struct call *call)
{
	struct daemon_session *session = call->session;
	TRY(check_rotatable(session));
	if (!session->was_started)
		return refuse(WRONG_STATE, "session '%s' has nothing to rotate until it has been started",
			      session->name);
	if (!session->has_chunk)
		return refuse(WRONG_STATE, "session '%s' has been rotated already since it was stopped",
			      session->name);
	scoped_free char *archive = NULL;
	TRY(chunk_archive(session, call, &archive));
	put_text(call->result, "archive", archive);
	return NULL;
}

static uint64_t period_of(const struct rotation *rotation)
{
	return MAX(MIN(rotation->timer, LONGEST_PERIOD / MICROSECOND) * MICROSECOND, SHORTEST_ROTATION);
}

void rotation_restart_timer(struct daemon_session *session)
{
	session->rotation.due = monotonic_now() + period_of(&session->rotation);
	pthread_cond_broadcast(&session->rotation.changed);
}

/* Returns when to look again. */
static uint64_t rotate_if_due(struct daemon_session *session)
{
	struct rotation *rotation = &session->rotation;
	if (!session->is_active || !session->has_chunk)
		return monotonic_now() + LONGEST_PERIOD;
	bool is_time = rotation->timer && monotonic_now() >= rotation->due;
	if (is_time || (rotation->size && chunk_size(session) >= rotation->size)) {
		scoped_free char *archive = NULL;
		if (error_report(error_prefix(chunk_archive(session, NULL, &archive),
					      "cannot rotate session '%s'", session->name)))
			return monotonic_now() + PAUSE_AFTER_FAILURE;
	}
	uint64_t now = monotonic_now();
	if (is_time)
		rotation->due = MAX(rotation->due + period_of(rotation), now + SHORTEST_ROTATION);
	return MIN(rotation->timer ? rotation->due : UINT64_MAX,
		   rotation->size ? now + SIZE_CHECK_PERIOD : UINT64_MAX);
}

static void *schedule_main(void *argument)
{
	scoped_session struct daemon_session *session = argument;
	struct rotation *rotation = &session->rotation;
	scoped_lock(&session->change_lock);
	while (!session->is_gone && (rotation->timer || rotation->size)) {
		uint64_t next = rotate_if_due(session);
		struct timespec deadline = timespec_from_ns(next);
		pthread_cond_clockwait(&rotation->changed, &session->change_lock, CLOCK_MONOTONIC, &deadline);
	}
	rotation->has_thread = false;
	return NULL;
}

static struct error *start_thread(struct daemon_session *session)
{
	pthread_t thread;
	if (session->rotation.has_thread)
		return NULL;
	errno = pthread_create(&thread, NULL, schedule_main, session);
	if (errno)
		return error_system("cannot start a thread");
	/* The thread needs `change_lock` before it can release this reference, and the caller has that. */
	session->references++;
	pthread_detach(thread);
	session->rotation.has_thread = true;
	return NULL;
}

static struct error *check_schedule(const struct call *call, const char *member, uint64_t current)
{
	if (call_has(call, member) && !call_number(call, member))
		return refuse(INVALID, "a rotation's --%s must be more than 0", member);
	if (call_has(call, member) && current)
		return refuse(EXISTS, "session '%s' has a --%s schedule already; disable it first",
			      call->session->name, member);
	return NULL;
}

struct error *handle_enable_rotation(struct call *call)
{
	struct daemon_session *session = call->session;
	struct rotation *rotation = &session->rotation;
	uint64_t timer = call_number(call, "timer");
	uint64_t size = call_number(call, "size");
	TRY(check_rotatable(session));
	TRY(check_schedule(call, "timer", rotation->timer));
	TRY(check_schedule(call, "size", rotation->size));
	if (!timer && !size)
		return refuse(INVALID, "give --timer or --size");
	TRY(start_thread(session));
	if (size)
		PUBLISH(session, rotation->size = size);
	if (timer) {
		PUBLISH(session, rotation->timer = timer);
		rotation_restart_timer(session);
	}
	pthread_cond_broadcast(&rotation->changed);
	return NULL;
}

struct error *handle_disable_rotation(struct call *call)
{
	struct daemon_session *session = call->session;
	struct rotation *rotation = &session->rotation;
	bool ends_timer = call_flag(call, "timer");
	bool ends_size = call_flag(call, "size");
	if (!ends_timer && !ends_size)
		return refuse(INVALID, "give --timer or --size");
	bool lacks_timer = ends_timer && !rotation->timer;
	if (lacks_timer || (ends_size && !rotation->size))
		return refuse(WRONG_STATE, "session '%s' has no --%s schedule", session->name,
			      lacks_timer ? "timer" : "size");
	if (ends_timer)
		PUBLISH(session, rotation->timer = 0);
	if (ends_size)
		PUBLISH(session, rotation->size = 0);
	pthread_cond_broadcast(&rotation->changed);
	return NULL;
}
