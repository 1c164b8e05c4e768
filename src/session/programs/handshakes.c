/*
 * The thread that answers programs as they announce themselves (see model/registry.h). Each waits for its
 * answer, so nothing here may block: sockets never do, work is done in short batches, and each user can have
 * only so many connections. Programs are asked to wait longer only while Sonde is making progress.
 */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/quantity.h"
#include "process/procfs/inner_ids.h"
#include "process/ptrace/tracee.h"
#include "session/programs/state.h"

#define TICK_MS 100
#define IDLE_TICK_MS 1000
#define LONGEST_BATCH (50 * MILLISECOND)
#define OWN_HANDSHAKE_LIMIT 512
/* Patching counts as progress once it has used this much CPU time since programs were last asked to wait. */
#define LEAST_PROGRESS (2 * MILLISECOND)

static void answer(const struct handshake *handshake, char word)
{
	send(handshake->socket, &word, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void handshake_finish(struct handshake *handshake)
{
	if (handshake->socket < 0)
		return;
	answer(handshake, REGISTRY_GO);
	close(take_descriptor(&handshake->socket));
}

static bool is_any_rule_active(const struct programs *programs)
{
	vec_for_each(config, &programs->configs) {
		if (config->is_active)
			return true;
	}
	return false;
}

/* A program sends nothing after its announcement, so a readable socket means that it has hung up. */
static bool has_hung_up(const struct handshake *handshake)
{
	return poll(&(struct pollfd){ handshake->socket, POLLIN, 0 }, 1, 0) > 0;
}

void programs_report_if_missed(struct programs *programs, uid_t user, pid_t pid)
{
	struct procfs_stat stat;
	if (pid == programs->last_missed || !is_any_rule_active(programs) ||
	    (procfs_stat(pid, &stat) && !procfs_is_dead(&stat)))
		return;
	programs->last_missed = pid;
	scoped_free char *message = xformat("process %d started and ended while Sonde did not answer, so its "
					    "tracepoints were not recorded",
					    pid);
	quota_complain(quota_of(&programs->quotas, user), message);
}

static bool is_thread_of(void *pid, pid_t tid)
{
	return procfs_status_number(tid, "Tgid", 0) == *(pid_t *)pid;
}

/* The sender may be a child that writes to its parent's file. */
static void tell_outer_ids(struct linked_program *program, pid_t sender, uint32_t own_tid)
{
	pid_t tid = inner_ids_find_thread(sender, (pid_t)own_tid, is_thread_of, &sender);
	for_each_open_slot(slot, program) {
		if (tid && sender != program->pid)
			slot_tell_outer_id(slot, (uint32_t)procfs_status_number(sender, "NStgid", -1),
					   sender);
		if (tid)
			slot_tell_outer_id(slot, own_tid, tid);
	}
}

static void read_announcement(struct programs *programs, struct handshake *handshake)
{
	struct registry_announcement announcement = { 0 };
	ssize_t size = recv(handshake->socket, &announcement, sizeof(announcement), MSG_DONTWAIT);
	/* If the program left with answers unread, an error comes first, and then its announcement. */
	if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
		return;
	announcement.file[sizeof(announcement.file) - 1] = 0;
	bool is_whole = size >= (ssize_t)offsetof(struct registry_announcement, tid);
	struct linked_program *program =
		is_whole ? programs_open(programs, handshake->user, announcement.file, handshake->pid) : NULL;
	if (announcement.occasion == REGISTRY_THREAD_BEGAN) {
		if (program)
			tell_outer_ids(program, handshake->pid, announcement.tid);
		return handshake_finish(handshake);
	}
	/* A program that has hung up is running already, and has missed its first events. */
	if (program && announcement.occasion != REGISTRY_GREW)
		program->was_running = has_hung_up(handshake);
	if (program)
		program_apply_if_changed(programs, program);
	else if (is_whole && announcement.occasion != REGISTRY_GREW && has_hung_up(handshake))
		programs_report_if_missed(programs, handshake->user, handshake->pid);
	handshake->is_held = program && program->pid == handshake->pid &&
			     announcement.occasion == REGISTRY_STARTED && programs->holds_at_start;
	if (!handshake->is_held) {
		handshake_finish(handshake);
		return;
	}
	handshake->deadline = monotonic_now() + REGISTRY_LONGEST_WAIT_MS * MILLISECOND;
	eventfd_write(programs->has_held, 1);
}

/* Past a user's limit, ends the oldest connection that is not held, or else the newest. */
static void keep_within_limit(struct programs *programs, struct handshake *newest)
{
	struct handshake *leaving = newest;
	size_t count = 0;
	vec_for_each(handshake, &programs->handshakes) {
		if (handshake->socket < 0 || handshake->user != newest->user)
			continue;
		count++;
		leaving = leaving == newest && !handshake->is_held ? handshake : leaving;
	}
	if (count <= (newest->user == geteuid() ? OWN_HANDSHAKE_LIMIT : QUOTA_HANDSHAKES))
		return;
	read_announcement(programs, leaving);
	handshake_finish(leaving);
}

/* Returns false if it has run out of descriptors. */
static bool accept_handshakes(struct programs *programs, const struct listener *listener)
{
	for (uint64_t end = monotonic_now() + LONGEST_BATCH; monotonic_now() < end;) {
		struct ucred peer;
		socklen_t size = sizeof(peer);
		scoped_close int line = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (line < 0)
			return errno == EAGAIN;
		listener_touch(listener);
		if (getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &size))
			continue;
		vec_push(&programs->handshakes,
			 (struct handshake){ take_descriptor(&line), peer.pid, peer.uid,
					     .deadline = monotonic_now() + REGISTRY_WAIT_MS * MILLISECOND });
		keep_within_limit(programs, vec_last(&programs->handshakes));
	}
	return true;
}

static void watch_held(struct programs *programs, struct handshake *held)
{
	held->gave_up = held->gave_up || has_hung_up(held);
	if (held->gave_up && held->pid == programs->patched_pid)
		__atomic_store_n(&programs->patched_gave_up, true, __ATOMIC_RELAXED);
}

/* Returns false if the batch's time ran out before all were served. */
static bool serve_handshakes(struct programs *programs)
{
	uint64_t end = monotonic_now() + LONGEST_BATCH;
	bool has_time = true;
	vec_for_each(handshake, &programs->handshakes) {
		has_time = has_time && monotonic_now() < end;
		if (has_time && handshake->socket >= 0 && !handshake->is_held)
			read_announcement(programs, handshake);
		if (handshake->socket >= 0 && handshake->is_held)
			watch_held(programs, handshake);
		if (has_time && monotonic_now() > handshake->deadline)
			handshake_finish(handshake);
	}
	vec_remove_if(handshake, &programs->handshakes, handshake->socket < 0);
	return has_time;
}

/* This is sent only after progress, so that a recorder that hangs costs a program one short wait. */
static void ask_to_hold_on(struct programs *programs)
{
	vec_for_each(handshake, &programs->handshakes) {
		if (!handshake->gave_up)
			answer(handshake, REGISTRY_HOLD_ON);
	}
}

static bool has_patching_progressed(struct programs *programs)
{
	uint64_t effort = ptrace_sessions_cpu_time();
	if (effort < programs->effort + LEAST_PROGRESS)
		return false;
	programs->effort = effort;
	return true;
}

/* A program that has dropped its rights or is sandboxed cannot announce itself, and others may fail to. */
static void look_for_unannounced(struct programs *programs)
{
	vec_for_each(program, &programs->known)
		program_apply_if_changed(programs, *program);
	if (!is_any_rule_active(programs) || monotonic_now() < programs->next_scan)
		return;
	/* Younger programs may be about to announce themselves, and must not be taken for late. */
	programs_scan(programs, REGISTRY_WAIT_MS * MILLISECOND);
	programs->next_scan = monotonic_now() + SECOND;
}

static void tick(struct programs *programs)
{
	if (has_patching_progressed(programs))
		ask_to_hold_on(programs);
	look_for_unannounced(programs);
	vec_for_each(program, &programs->known) {
		for_each_open_slot(slot, *program)
			slot_beat(slot);
	}
	/* Some systems empty a user's part of /dev/shm at logout. */
	if (programs->reaches_all)
		error_drop(listeners_ensure(&programs->listeners, geteuid()));
	if (programs->reaches_all && !geteuid())
		error_drop(listeners_ensure(&programs->listeners, EVERY_USER));
}

typedef VEC(struct pollfd) watch_list;

/* Returns how long to wait for what it has put in `watched`, or -1 at the end. */
static int take_turn(struct programs *programs, watch_list *watched)
{
	scoped_lock(&programs->lock);
	eventfd_t count;
	eventfd_read(programs->must_wake, &count);
	programs_sweep(programs);
	bool is_behind = false;
	vec_for_each(listener, &programs->listeners) {
		is_behind |= !accept_handshakes(programs, listener);
		programs_answer_files(programs, listener);
	}
	if (!serve_handshakes(programs))
		ask_to_hold_on(programs);
	if (monotonic_now() >= programs->next_tick) {
		programs->next_tick = monotonic_now() + TICK_MS * MILLISECOND;
		tick(programs);
	}
	watched->count = 0;
	vec_push(watched, (struct pollfd){ programs->must_wake, POLLIN, 0 });
	vec_for_each(listener, &programs->listeners) {
		vec_push(watched, (struct pollfd){ is_behind ? -1 : listener->socket, POLLIN, 0 });
		vec_push(watched, (struct pollfd){ listener->inotify, POLLIN, 0 });
	}
	vec_for_each(handshake, &programs->handshakes) {
		if (!handshake->gave_up)
			vec_push(watched, (struct pollfd){ handshake->socket, POLLIN, 0 });
	}
	if (programs->must_end)
		return -1;
	return is_behind ? 1 : programs->known.count || programs->handshakes.count ? TICK_MS : IDLE_TICK_MS;
}

void *programs_serve(void *argument)
{
	scoped_vec watch_list watched = { 0 };
	for (int timeout; (timeout = take_turn(argument, &watched)) >= 0;)
		poll(watched.items, watched.count, timeout);
	return NULL;
}
