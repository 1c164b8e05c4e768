#include "cli/recording.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "analyze/object_files.h"
#include "base/quantity.h"
#include "cli/signals.h"
#include "cli/summary.h"

/* Each takes a descriptor. When they have ended, the targets are listed again. */
#define ORPHANS_WATCHED 64
/* The last processes of a pipeline or a script often end a moment after it, which is not worth a word. */
#define ORPHANS_GRACE (300 * MILLISECOND)

struct recording {
	const struct request *request;
	struct session *session;
	struct signals signals;
	struct launch launch; /* its pid is 0 with -p */
	bool has_status;
	int status;
	VEC(struct pollfd) watched; /* the four below, then some targets that still live */
	uint64_t orphaned_at;	    /* when all that the user named had ended, or 0 */
	bool has_told_of_orphans;
};

enum {
	WATCH_SIGNALS,
	WATCH_REQUESTS,
	WATCH_SESSION,
	WATCH_DEATHS,
	WATCH_PROCESSES
};

enum ending {
	ENDED_WITH_PROGRAM,
	ENDED_BY_TIME,
	ENDED_BY_SIGNAL,
	ENDED_BY_ITSELF,
};

static void watch(struct recording *recording, int descriptor)
{
	vec_push(&recording->watched, (struct pollfd){ descriptor, POLLIN, 0 });
}

static void watch_process(struct recording *recording, pid_t pid)
{
	int descriptor = (int)syscall(SYS_pidfd_open, pid, 0);
	/* If pidfd_open() is forbidden, poll() ignores the entry, and the user must end the recording. */
	if (descriptor >= 0 || errno != ESRCH)
		watch(recording, descriptor);
}

static struct error *begin(struct recording *recording)
{
	const struct request *request = recording->request;
	struct probing *probing = session_probing(recording->session);
	watch(recording, recording->signals.descriptor);
	watch(recording, probing_descriptor(probing));
	watch(recording, session_descriptor(recording->session));
	watch(recording, session_death_descriptor(recording->session));
	if (request->command) {
		recording->launch = (struct launch){ request->command, signals_restore, signals_note_command,
						     .context = &recording->signals };
		TRY(signals_expect_command(&recording->signals, request->command));
		TRY(session_launch(recording->session, &recording->launch));
		descriptors_let_go(&request->inherited);
		descriptors_raise_limit();
		return NULL;
	}
	descriptors_raise_limit();
	vec_for_each(pid, &request->pids)
		watch_process(recording, *pid);
	return session_attach(recording->session, &request->pids);
}

static bool command_has_ended(struct recording *recording)
{
	/* This goes on after the command's end, since it collects the orphans too. */
	int status;
	if (probing_reap(recording->launch.pid, &status) && !recording->has_status) {
		recording->has_status = true;
		recording->status = status;
	}
	return recording->has_status;
}

static bool watches_any_process(struct recording *recording)
{
	for (size_t i = recording->watched.count; i-- > WATCH_PROCESSES;) {
		if (recording->watched.items[i].revents) {
			close(recording->watched.items[i].fd);
			recording->watched.items[i] = recording->watched.items[--recording->watched.count];
		}
	}
	return recording->watched.count > WATCH_PROCESSES;
}

/* Returns false if there are none. A listing misses a process that forks and ends while it is made. */
static bool watch_orphans(struct recording *recording)
{
	scoped_vec pid_list pids = { 0 };
	for (int empty = 0; empty < 2 && !watches_any_process(recording); empty += !pids.count) {
		session_list_targets(recording->session, &pids);
		for (size_t i = 0; i < MIN(pids.count, ORPHANS_WATCHED); i++)
			watch_process(recording, pids.items[i]);
		/* Nothing would tell of their end. */
		vec_remove_if(each, &recording->watched,
			      each >= recording->watched.items + WATCH_PROCESSES && each->fd < 0);
		if (pids.count && !watches_any_process(recording) && procfs_living_thread(pids.items[0]))
			return false;
	}
	return watches_any_process(recording);
}

static void tell_of_orphans(struct recording *recording)
{
	scoped_vec pid_list pids = { 0 };
	recording->has_told_of_orphans = true;
	session_list_targets(recording->session, &pids);
	scoped_free char *names = summary_name_processes(&pids);
	if (pids.count)
		say("%s has ended; its descendants are recorded until they end, or until Ctrl-C: %s",
		    recording->launch.pid ? "the command" : "what -p named", names);
}

/* A cgroup has no end, since its service may be started again. */
static bool targets_have_ended(struct recording *recording)
{
	const struct request *request = recording->request;
	if (request->command ? !command_has_ended(recording) : !request->pids.count)
		return false;
	if (request->command && !recording->orphaned_at) {
		session_note_status(recording->session, recording->launch.pid, recording->status);
		signals_finish(&recording->signals, false);
	}
	if (watches_any_process(recording))
		return false;
	recording->orphaned_at = recording->orphaned_at ?: monotonic_now();
	/* Whoever has interrupted the command wants the recording to end too. */
	return !request->session.probing.follows_children || recording->signals.was_interrupted ||
	       !watch_orphans(recording);
}

static enum ending await_end(struct recording *recording)
{
	uint64_t duration = recording->request->duration;
	uint64_t deadline = duration ? monotonic_now() + duration : UINT64_MAX;
	for (uint64_t next_service = monotonic_now() + SECOND; !targets_have_ended(recording);) {
		uint64_t next_survey = session_survey(recording->session);
		uint64_t now = monotonic_now();
		if (now >= deadline)
			return ENDED_BY_TIME;
		uint64_t telling = recording->orphaned_at && !recording->has_told_of_orphans
					   ? recording->orphaned_at + ORPHANS_GRACE
					   : UINT64_MAX;
		if (now >= telling)
			tell_of_orphans(recording);
		uint64_t due = MIN(MIN(deadline, next_service), MIN(next_survey, telling));
		struct timespec left = timespec_from_ns(due - MIN(due, now));
		struct pollfd *watched = recording->watched.items;
		ppoll(watched, recording->watched.count, &left, NULL);
		if (watched[WATCH_REQUESTS].revents || monotonic_now() >= next_service) {
			probing_serve(session_probing(recording->session));
			next_service = monotonic_now() + SECOND;
		}
		session_note_deaths(recording->session);
		if (signals_handle(&recording->signals))
			return ENDED_BY_SIGNAL;
		if (watched[WATCH_SESSION].revents)
			return ENDED_BY_ITSELF;
	}
	return ENDED_WITH_PROGRAM;
}

static void await_command(struct recording *recording)
{
	while (!command_has_ended(recording)) {
		poll(&recording->watched.items[WATCH_SIGNALS], 1, -1);
		signals_handle(&recording->signals);
	}
}

static void name_those_left(const struct recording *recording)
{
	scoped_vec pid_list pids = { 0 };
	process_set_list(recording->request->session.targets, &pids);
	scoped_free char *names = summary_name_processes(&pids);
	if (pids.count)
		say("the command has left processes that go on, untraced: %s", names);
}

static int fail_to_begin(struct recording *recording, const struct recording_output *output,
			 struct error *error)
{
	int number = recording->launch.exec_error;
	error_report(error);
	signals_finish(&recording->signals, false);
	session_destroy_at(&recording->session);
	/* Go backwards, since the first sink may have created the folder that holds both. */
	for (int domain = CTF_DOMAIN_COUNT; domain-- > 0;) {
		struct ctf_sink *sink = output->sinks[domain];
		if (sink && output->discard)
			output->discard(sink);
		else if (sink)
			error_drop(sink->close(sink));
	}
	return !number ? EXIT_SONDE_FAILED : number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Returns whether the trace is whole. A closed pipe is no failure: a reader like `head` has had enough. */
static bool finish(struct recording *recording, const struct recording_output *output)
{
	scoped_error struct error *first = session_stop(recording->session);
	for (int domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		struct ctf_sink *sink = output->sinks[domain];
		scoped_error struct error *closing = sink ? sink->close(sink) : NULL;
		first = first ? first : take(closing);
	}
	bool reader_left = first && first->number == EPIPE;
	if (first && !reader_left)
		summary_print_failure(recording->session, first, output->folder);
	else if (!first)
		summary_print(recording->request, recording->session, output->folder);
	session_destroy(take(recording->session));
	return !first || reader_left;
}

static int conclude(struct recording *recording, enum ending ending, bool is_whole)
{
	pid_t command = recording->launch.pid;
	bool was_cut_short = ending == ENDED_BY_TIME && !recording->has_status;
	if (command && recording->request->duration && ending != ENDED_WITH_PROGRAM &&
	    !command_has_ended(recording))
		say("the command (pid %d) goes on, untraced", command);
	else if (command)
		await_command(recording);
	signals_finish(&recording->signals, command && !recording->has_status);
	if (recording->has_status)
		name_those_left(recording);
	if (!is_whole)
		return EXIT_SONDE_FAILED;
	if (!recording->has_status || was_cut_short)
		return EXIT_SUCCESS;
	return WIFSIGNALED(recording->status) ? signals_die_by(WTERMSIG(recording->status))
					      : WEXITSTATUS(recording->status);
}

void recording_output_live(struct recording_output *output, const struct request *request,
			   struct ctf_sink *first)
{
	object_files_search_also(request->debug_folders.items, request->debug_folders.count);
	struct ctf_sink *last = NULL;
	for (int domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		if (request->has_domain[domain])
			output->sinks[domain] = last = last ? live_printer_join(last) : first;
	}
}

int recording_run(const struct request *request, const struct recording_output *output)
{
	struct recording recording = { .request = request };
	struct error *error = signals_take_over(&recording.signals);
	if (!error)
		error = session_create(&request->session, request->sources.items, request->sources.count,
				       output->sinks, &recording.session);
	if (!error)
		error = begin(&recording);
	int status;
	if (error) {
		status = fail_to_begin(&recording, output, error);
	} else {
		summary_announce(request, recording.session);
		enum ending ending = await_end(&recording);
		status = conclude(&recording, ending, finish(&recording, output));
	}
	vec_deinit(&recording.watched);
	return status;
}
