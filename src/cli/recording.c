#include "cli/recording.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "analyze/object_files.h"
#include "base/quantity.h"
#include "cli/signals.h"
#include "cli/summary.h"

struct recording {
	const struct request *request;
	struct session *session;
	struct signals signals;
	struct launch launch; /* its pid is 0 with -p */
	bool has_status;
	int status;
	VEC(struct pollfd) watched; /* the four below, then the attached processes that still live */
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
	vec_for_each(pid, &request->pids) {
		int descriptor = (int)syscall(SYS_pidfd_open, *pid, 0);
		/* If pidfd_open() is forbidden, poll() ignores the entry, and the user must end the
		 * recording. */
		if (descriptor >= 0 || errno != ESRCH)
			watch(recording, descriptor);
	}
	return session_attach(recording->session, &request->pids);
}

static bool program_has_ended(struct recording *recording)
{
	if (recording->launch.pid) {
		if (!recording->has_status)
			recording->has_status = probing_reap(recording->launch.pid, &recording->status);
		return recording->has_status;
	}
	for (size_t i = recording->watched.count; i-- > WATCH_PROCESSES;) {
		if (recording->watched.items[i].revents) {
			close(recording->watched.items[i].fd);
			recording->watched.items[i] = recording->watched.items[--recording->watched.count];
		}
	}
	return recording->request->pids.count && recording->watched.count == WATCH_PROCESSES;
}

static enum ending await_end(struct recording *recording)
{
	uint64_t deadline = monotonic_now() + recording->request->duration;
	while (!program_has_ended(recording)) {
		uint64_t now = monotonic_now();
		if (recording->request->duration && now >= deadline)
			return ENDED_BY_TIME;
		uint64_t wait = recording->request->duration ? MIN(deadline - now, SECOND) : SECOND;
		struct timespec left = timespec_from_ns(wait);
		struct pollfd *watched = recording->watched.items;
		if (!ppoll(watched, recording->watched.count, &left, NULL) || watched[WATCH_REQUESTS].revents)
			probing_serve(session_probing(recording->session));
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
	while (!program_has_ended(recording)) {
		poll(&recording->watched.items[WATCH_SIGNALS], 1, -1);
		signals_handle(&recording->signals);
	}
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
	if (recording->has_status)
		session_note_status(recording->session, recording->launch.pid, recording->status);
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
	if (command && recording->request->duration && ending != ENDED_WITH_PROGRAM &&
	    !program_has_ended(recording))
		say("the command (pid %d) goes on, untraced", command);
	else if (command)
		await_command(recording);
	signals_finish(&recording->signals, command && !recording->has_status);
	if (!is_whole)
		return EXIT_SONDE_FAILED;
	if (!recording->has_status || ending == ENDED_BY_TIME)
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
