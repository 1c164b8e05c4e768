/*
 * Sonde does not stay attached, so a process tells it when to come back. Before an exec, in the loader, after
 * a change of user and before a tail call to a new function, a hook posts a request in the mailbox and waits
 * (runtime/mailbox.c). Any traced process can forge a request, so each is checked against the memory of the
 * process that it names. For an exec, Sonde seizes the thread before it answers, and holds it until the new
 * program has its hooks.
 */
#include "process/following/follow.h"

#include <limits.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/quantity.h"
#include "process/hooks/update.h"
#include "process/inject/outer_ids.h"
#include "process/procfs/exec_file.h"
#include "process/procfs/inner_ids.h"
#include "process/state/attributes.h"

/* A thread that waited execs at once. One that had given up waiting may never do so. */
#define EXEC_DEADLINE (10 * SECOND)
#define RETRY_DEADLINE (10 * SECOND)
/* A thread that does not stop keeps the others stopped. Timing a tail call is worth no more than this. */
#define TAIL_CALL_STOP_TIMEOUT (10 * MILLISECOND)
#define STOPS_TO_EXEC 256

static bool read_details(const struct target *target, size_t slot, struct request_details *details)
{
	return target->runtime_base &&
	       target_read(target, TARGET_DATA(target, identity.requests) + slot * sizeof(*details), details,
			   sizeof(*details));
}

struct claim {
	const struct control_page *page;
	size_t slot;
	const struct mailbox_request *request;
	struct target *target; /* the process that was tried last; it is left open */
};

static bool confirms(const struct claim *claim)
{
	struct request_details details;
	return read_details(claim->target, claim->slot, &details) && details.token &&
	       details.token == claim->request->token && details.kind == claim->request->kind &&
	       control_page_is_mapped(claim->page, &claim->target->maps);
}

/* The mailbox can name any thread at all. Sonde touches only one whose own memory confirms the request. */
static bool is_requester(void *context, pid_t tid)
{
	const struct claim *claim = context;
	struct target *target = claim->target;
	/* A process with many threads has long maps, and may post many requests at once. */
	if (target->pid && target->pid == procfs_status_number(tid, "Tgid", 0) && confirms(claim))
		return true;
	target_deinit(target);
	*target = (struct target)TARGET_INIT;
	return !error_drop(target_open(tid, claim->request->kind == REQUEST_IDS, target)) && confirms(claim);
}

static pid_t find_requester(struct claim claim)
{
	return inner_ids_find_thread((pid_t)claim.request->pid, (pid_t)claim.request->tid, is_requester,
				     &claim);
}

void follow_id_requests(struct control_page *page)
{
	scoped(target_deinit) struct target target = TARGET_INIT;
	for (size_t slot = 0; slot < MAILBOX_SLOTS; slot++) {
		struct mailbox_request request;
		if (!control_page_peek(page, slot, &request) || request.kind != REQUEST_IDS)
			continue;
		pid_t tid = find_requester((struct claim){ page, slot, &request, &target });
		if (!tid || error_drop(outer_ids_tell(&target, tid)))
			__atomic_fetch_add(&page->control->mailbox.missed[REQUEST_IDS], COUNT_UNIT,
					   __ATOMIC_RELAXED);
		control_page_answer(page, slot, &request);
		/* This is the thread that keeps up the heartbeat. */
		__atomic_fetch_add(&page->control->heartbeat, 1, __ATOMIC_RELEASE);
	}
}

/* Why a thread that waits was not found. NULL if it has ended, or gone on. */
static struct error *explain_absence(const struct mailbox_request *request)
{
	pid_t tid = (pid_t)request->tid;
	scoped(target_deinit) struct target target = TARGET_INIT;
	struct procfs_stat stat;
	if (procfs_status_number(tid, "Tgid", 0) != request->pid || !procfs_stat(tid, &stat) ||
	    stat.is_kernel_worker)
		return NULL;
	return target_open(tid, true, &target);
}

struct error *follow_exec(struct update *update, struct tracee *thread, bool gives_up)
{
	struct stop stop = { 0 };
	uint64_t deadline = monotonic_now() + EXEC_DEADLINE;
	pid_t tid = thread->tid;
	bool has_run = false;
	for (int stops = 0; !has_run || stop.kind != STOP_CALL_ENDS; stops++) {
		/* Only a command that Sonde itself has started is waited for without end. */
		bool is_bounded = gives_up || update->is_launched;
		TRY(tracee_run_to_stop(thread, stop.signal, is_bounded ? deadline : UINT64_MAX, &stop));
		if (is_bounded && monotonic_now() > deadline && stop.kind == STOP_CALL_BEGINS)
			return error_new(ERROR_NOT_READY, "process %d did not run its program in time",
					 thread->tid);
		int64_t call = thread_system_call(&stop.registers);
		bool has_failed = stop.kind == STOP_CALL_ENDS && (call == SYS_execve || call == SYS_execveat);
		has_run |= stop.kind == STOP_EXEC;
		if (gives_up && !has_run && stop.kind != STOP_SIGNAL &&
		    (has_failed || stops > STOPS_TO_EXEC)) {
			tracee_release(thread);
			return has_failed
				       ? NULL
				       : error_new(ERROR_NOT_READY, "process %d did other work first", tid);
		}
	}
	update->cause = ON_EXEC;
	update->target.held = (struct tracee){ thread->tid, stop.registers };
	update->target.keeps_held = true;
	TRY(target_open(thread->tid, true, &update->target));
	return update_process(update);
}

struct exec_request {
	struct probing *probing;
	size_t slot;
	const struct mailbox_request *request;
	pid_t tid;
};

static void read_name(const struct target *target, uint64_t address, char name[PATH_MAX])
{
	ssize_t got = address <= INT64_MAX ? pread(target->memory, name, PATH_MAX - 1, (off_t)address) : 0;
	name[MAX(got, 0)] = 0;
}

/* The exec takes the ledger away, whose marks may be all that shows where an orphan came from. */
static void remember_services(struct probing *probing, const struct target *target)
{
	struct attributes attributes = { .pid = target->pid, .tid = target->tid };
	vec_for_each(rule, &probing->rules) {
		if (rule->given->selection.services[0])
			selection_takes(&rule->given->selection, &attributes);
	}
}

static struct error *serve_exec(void *context)
{
	const struct exec_request *exec = context;
	struct probing *probing = exec->probing;
	scoped(update_deinit) struct update update = { .probing = probing, .target = TARGET_INIT };
	scoped(target_deinit) struct target before = TARGET_INIT;
	struct tracee thread;
	struct request_details details;
	char name[PATH_MAX];
	TRY(target_open(exec->tid, true, &before));
	if (!read_details(&before, exec->slot, &details))
		return procfs_gone(exec->tid);
	read_name(&before, details.path, name);
	struct exec_file file = { exec->tid, details.folder, name };
	if (exec_file_is_absent(file))
		return NULL;
	if (exec_file_gains_rights(file))
		return error_new(ERROR_DENIED,
				 "%s has rights of its own, which it would lose if it were traced", name);
	if (!TARGET_GET(&before, settings.forbidden, &update.inherited_forbidden))
		return procfs_gone(exec->tid);
	update.is_launched = before.ledger.is_launched;
	remember_services(probing, &before);
	TRY(tracee_stop(exec->tid, SECOND, &thread));
	control_page_answer(&probing->control_page, exec->slot, exec->request);
	return error_prefix(follow_exec(&update, &thread, true), "%s", name);
}

static void report_unknown_objects(struct probing *probing)
{
	vec_for_each(rule, &probing->rules)
		rule->given->report_objects(rule->given, NULL);
}

/* Hits that have no buffers are counted, and untimed calls are marked, so those are no gaps. */
static void tell_of_miss(struct probing *probing, pid_t tid, enum request_kind kind, const char *cause)
{
	if (kind == REQUEST_USER)
		probing_notice(probing,
			       "a process has changed its user, and loses its hits while it has no buffers "
			       "of its own: %s",
			       cause);
	else if (kind == REQUEST_IDS)
		probing_notice(
			probing,
			"a thread in another PID namespace loses its hits while it cannot learn its ids: %s",
			cause);
	else if (kind == REQUEST_TAIL_CALL)
		probing_notice(probing, "some calls that end in a jump have no duration: %s", cause);
	else
		probing_note_gap(probing, tid, "not following %s: %s",
				 kind == REQUEST_EXEC ? "an exec" : "a library", cause);
	if (kind == REQUEST_LOADER)
		report_unknown_objects(probing);
}

static void serve(struct probing *probing, size_t slot, const struct mailbox_request *request)
{
	struct target requester = TARGET_INIT;
	pid_t tid = find_requester((struct claim){ &probing->control_page, slot, request, &requester });
	target_deinit(&requester);
	static const enum update_cause causes[REQUEST_KINDS] = { [REQUEST_LOADER] = ON_LOADER,
								 [REQUEST_EXEC] = ON_EXEC,
								 [REQUEST_USER] = ON_USER_CHANGE,
								 [REQUEST_TAIL_CALL] = ON_TAIL_CALL };
	enum update_cause cause = causes[request->kind];
	bool is_starting = tid && tid == probing->starting && (cause == ON_LOADER || cause == ON_EXEC);
	struct exec_request exec = { probing, slot, request, tid };
	if (tid && request->kind == REQUEST_EXEC && probing->announcing.count)
		map_put(&probing->announcing, (uint64_t)procfs_status_number(tid, "Tgid", 0),
			MAY_EXEC_UNSEEN);
	struct update initial = { .probing = probing, .cause = cause, .is_strict = is_starting };
	scoped_error struct error *error = !tid ? explain_absence(request)
					   : request->kind == REQUEST_EXEC
						   ? ptrace_session_run(serve_exec, &exec)
						   : update_with_retries(&initial, tid, update_process);
	if (!error || error->kind == ERROR_GONE)
		return;
	if (is_starting) {
		/* The launched command is still waiting, so none of its code has run. */
		kill(tid, SIGKILL);
		probing->starting = 0;
		probing->start_error = take(error);
	} else {
		tell_of_miss(probing, tid, request->kind, error->message);
	}
}

uint64_t follow_take_count(struct probing *probing, uint64_t *word)
{
	uint64_t count;
	if (control_page_take_count(word, &count))
		return count;
	probing_note_gap(
		probing, 0,
		"a traced program wrote over Sonde's mailbox, where processes tell of what was not followed");
	report_unknown_objects(probing);
	return 0;
}

static const char *cause_of_miss(enum request_kind kind)
{
	if (kind == REQUEST_TAIL_CALL)
		return "the process did not wait for Sonde to patch their destinations, or has jumped to too "
		       "many";
	return "the process could not wait for Sonde, which was stopped or busy, or its seccomp filter does "
	       "not let it";
}

void follow_requests(struct probing *probing, bool execs_only)
{
	for (enum request_kind kind = 0; kind < REQUEST_KINDS; kind++) {
		if (follow_take_count(probing, &probing->control_page.control->mailbox.missed[kind]))
			tell_of_miss(probing, 0, kind, cause_of_miss(kind));
	}
	for (size_t slot = 0; slot < MAILBOX_SLOTS; slot++) {
		struct mailbox_request request;
		if (!control_page_peek(&probing->control_page, slot, &request) ||
		    request.kind == REQUEST_IDS || (execs_only && request.kind != REQUEST_EXEC))
			continue;
		if (probing->request_timeout_ms && request.kind < REQUEST_KINDS)
			serve(probing, slot, &request);
		control_page_answer(&probing->control_page, slot, &request);
	}
}

struct attempt {
	const struct update *initial;
	pid_t tid;
	uint64_t stop_timeout;
	update_work *work;
};

static struct error *run_attempt(void *context)
{
	const struct attempt *attempt = context;
	scoped(update_deinit) struct update update = *attempt->initial;
	update.target = (struct target)TARGET_INIT;
	update.target.stop_timeout = attempt->stop_timeout;
	TRY(target_open(attempt->tid, true, &update.target));
	return attempt->work(&update);
}

struct error *update_with_retries(const struct update *initial, pid_t tid, update_work *work)
{
	struct attempt attempt = { initial, tid, 2 * MILLISECOND, work };
	for (uint64_t deadline = monotonic_now() + RETRY_DEADLINE;;
	     attempt.stop_timeout += attempt.stop_timeout / 4) {
		struct error *error = ptrace_session_run(run_attempt, &attempt);
		/* One thread that has ended is not the end of the process. */
		struct procfs_stat stat;
		bool lives = error && error->kind == ERROR_GONE && procfs_stat(tid, &stat) &&
			     (!procfs_is_dead(&stat) || procfs_status_number(tid, "Threads", 0) > 1);
		if (!error || (error->kind != ERROR_NOT_READY && !lives) || monotonic_now() > deadline)
			return error;
		if (initial->cause == ON_TAIL_CALL && attempt.stop_timeout > TAIL_CALL_STOP_TIMEOUT)
			return error;
		error_destroy(error);
		/* The thread that would not stop may be the parent of a vfork child that waits for Sonde. */
		follow_requests(initial->probing, true);
		sleep_for(MIN(attempt.stop_timeout / 4, 50 * MILLISECOND));
	}
}
