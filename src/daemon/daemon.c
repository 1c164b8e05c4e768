/* Starts and ends the daemon's process. Its starter waits on a pipe, to hear that it is ready or why not. */
#include "daemon/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "daemon/files.h"
#include "daemon/server.h"
#include "daemon/sessions.h"
#include "daemon/tracing_group.h"
#include "kernel/access_group.h"

#define FILES_CHECK_MS 1000
/* What a detached daemon tells its starter, in place of an error's message. */
#define READY "\n"

/* Returns a descriptor that is readable when the daemon is told to end. */
static int take_signals(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGHUP);
	sigprocmask(SIG_SETMASK, &set, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP }, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

/* Waits until the daemon has to end, and returns why. */
static const char *await_end(const struct daemon_files *files, int signals, int must_end)
{
	while (daemon_files_is_intact(files)) {
		struct pollfd watched[] = { { signals, POLLIN, 0 }, { must_end, POLLIN, 0 } };
		poll(watched, COUNT_OF(watched), FILES_CHECK_MS);
		if (watched[0].revents)
			return "a signal came";
		if (watched[1].revents)
			return "a client asked for it";
	}
	return "its run folder was deleted";
}

/* Only root serves the group. Failing to is an error only if the user named a group. */
static struct error *open_to_group(const char *name, struct tracing_group **group)
{
	if (geteuid())
		return NULL;
	if (name)
		TRY(tracing_group_check_name(name));
	scoped_error struct error *error = tracing_group_open(name ?: TRACING_GROUP, group);
	if (error && !name)
		say("the tracing group is not served: %s", error->message);
	return name ? take(error) : NULL;
}

/* Says READY on `*starter`, and closes it, unless that is -1. */
static void announce(const struct daemon_files *files, int *starter)
{
	say("daemon %d is ready in %s", getpid(), files->path);
	if (*starter >= 0) {
		file_write_all(*starter, READY, strlen(READY));
		close(take_descriptor(starter));
	}
}

static struct error *serve(struct daemon_files *files, const struct daemon_options *options, int *starter)
{
	/* A schedule's thread may still be letting go of its session as the process exits. */
	static struct daemon daemon = { .lock = PTHREAD_MUTEX_INITIALIZER };
	descriptors_raise_limit();
	scoped_close int signals = take_signals();
	daemon.must_end = eventfd(0, EFD_CLOEXEC);
	daemon.resolve = options->resolve;
	scoped(tracing_group_close_at) struct tracing_group *group = NULL;
	TRY(open_to_group(options->group, &group));
	if (signals < 0 || daemon.must_end < 0 || chdir("/"))
		return error_system("cannot set up the daemon");
	struct probing_options engine = { .resolve = options->resolve,
					  .follows_children = true,
					  .identity = files->path };
	TRY(engine_create(&engine, &daemon.engine));
	int listener = -1;
	struct server server = { 0 };
	struct error *error = daemon_files_listen(files, &listener)
				      ?: server_start(&server, &control_service, &daemon, listener);
	if (!error) {
		error = options->prepare ? options->prepare(options->context) : NULL;
		if (!error) {
			announce(files, starter);
			say("daemon %d ends: %s", getpid(), await_end(files, signals, daemon.must_end));
		}
		daemon_files_remove_socket(files);
		server_stop(&server);
		sessions_destroy_all(&daemon, NULL);
	}
	server_deinit(&server);
	engine_destroy(daemon.engine);
	return error;
}

static struct error *leave_surroundings(const struct daemon_files *files, const descriptor_list *inherited)
{
	scoped_close int log = -1;
	TRY(daemon_files_open_log(files, &log));
	descriptors_let_go(inherited);
	if (dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
		return error_system("cannot redirect the daemon's output");
	return NULL;
}

/* The second fork leaves a process that leads no session, and so can never gain a terminal. */
static _Noreturn void serve_detached(struct daemon_files *files, const struct daemon_options *options,
				     const descriptor_list *inherited, int starter)
{
	setsid();
	pid_t child = fork();
	if (child > 0)
		_exit(EXIT_SUCCESS);
	struct error *error = child ? error_system("cannot fork") : leave_surroundings(files, inherited);
	if (!error)
		error = serve(files, options, &starter);
	if (error)
		file_write_all(starter, error->message, strlen(error->message));
	_exit(error_report(error) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static struct error *detach(struct daemon_files *files, const struct daemon_options *options,
			    const descriptor_list *inherited)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return error_system("cannot make a pipe");
	scoped_close int reader = ends[0];
	scoped_close int writer = ends[1];
	pid_t child = fork();
	if (child < 0)
		return error_system("cannot fork");
	if (!child) {
		close(reader);
		serve_detached(files, options, inherited, writer);
	}
	close(take_descriptor(&writer));
	waitpid(child, NULL, 0);
	char said[4096] = "";
	if (TEMP_FAILURE_RETRY(read(reader, said, sizeof(said) - 1)) <= 0)
		return error_new(ERROR_SYSTEM, "the daemon died as it started; see its log in %s",
				 files->path);
	return strcmp(said, READY) ? error_new(ERROR_SYSTEM, "cannot start the daemon: %s", said) : NULL;
}

struct error *daemon_start(const struct daemon_options *options, bool *was_running)
{
	scoped(daemon_files_deinit) struct daemon_files files = DAEMON_FILES_CLOSED;
	scoped_close int connection = -1;
	scoped_vec descriptor_list inherited = { 0 };
	if (!descriptors_note(&inherited) && !options->stays_in_foreground)
		return error_system("cannot list the daemon's descriptors in /proc");
	TRY(daemon_files_open(&files, true));
	TRY(daemon_files_claim(&files, &connection));
	*was_running = connection >= 0;
	if (*was_running)
		return NULL;
	return options->stays_in_foreground ? serve(&files, options, &(int){ -1 })
					    : detach(&files, options, &inherited);
}

static struct error *ask_to_end(int connection)
{
	scoped_json struct json_object *request = json_object_new_object();
	scoped_json struct json_object *reply = NULL;
	put_number(request, "version", PROTOCOL_VERSION);
	put_text(request, "request", protocol_request_names[REQUEST_shutdown]);
	scoped_error struct error *error = wire_send(connection, request);
	if (!error)
		error = wire_receive(connection, PROTOCOL_REPLY_LIMIT, &reply);
	if (error)
		return error->kind == ERROR_GONE ? NULL : take(error);
	struct json_object *refusal = json_object_object_get(reply, "error");
	if (refusal)
		return error_new(ERROR_SYSTEM, "the daemon will not end: %s",
				 json_object_get_string(json_object_object_get(refusal, "message")));
	struct json_object *warnings = json_object_object_get(reply, "warnings");
	for (size_t i = 0; warnings && i < json_object_array_length(warnings); i++)
		say("%s", json_object_get_string(json_object_array_get_idx(warnings, i)));
	return NULL;
}

struct error *daemon_stop(void)
{
	scoped(daemon_files_deinit) struct daemon_files files = DAEMON_FILES_CLOSED;
	scoped_close int connection = -1;
	scoped_error struct error *error = daemon_files_open(&files, false);
	if (error)
		return error->kind == ERROR_NOT_FOUND ? NULL : take(error);
	TRY(daemon_files_claim(&files, &connection));
	if (connection < 0)
		return NULL;
	struct ucred daemon = { 0 };
	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){ sizeof(daemon) });
	scoped_close int process = (int)syscall(SYS_pidfd_open, daemon.pid, 0);
	TRY(ask_to_end(connection));
	/* Without a pidfd, wait for the lock, though the next daemon may be quicker to take it. */
	if (process >= 0)
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ process, POLLIN, 0 }, 1, -1));
	else
		TEMP_FAILURE_RETRY(flock(files.lock, LOCK_EX));
	return NULL;
}
