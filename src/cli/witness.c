/*
 * A witness must receive a signal exactly when the command does, however the sender picks its targets. So it
 * is a child of Sonde in the same session and cgroup, and its command line includes the command's, for `pkill
 * -f`. It must also not look like Sonde to `pkill`, `killall` or `pidof`, or a signal meant for Sonde would
 * never be forwarded. So it has another name, and is run through the loader, which gives it another
 * executable.
 *
 * Sonde sends a byte to ask whether all signals have been reported. The witness reports those that are
 * pending, and then answers with an empty report. It exits when Sonde's end of the socket closes.
 */
#include "cli/witness.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/bundle.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/vec.h"

#define NAME "signal-witness"
#define ANSWER_TIMEOUT_MS 2000
#define PROGRAM_AS_OUTPUT "/proc/self/fd/1"

struct report {
	int number; /* 0 in an answer */
	pid_t sender;
};

/* Returns an errno. */
static int spawn(pid_t *pid, char *const *command, bool has_own_group, int socket)
{
	Dl_info loader;
	/* A bundle's launcher starts a loader itself. */
	bool uses_loader = !bundle_is_running() && dladdr((void *)getauxval(AT_BASE), &loader);
	scoped_close int program = open(bundle_own_program(), O_RDONLY | O_CLOEXEC);
	if (program < 0)
		return errno;
	scoped_vec VEC(char *) words = { 0 };
	vec_push(&words, NAME);
	if (uses_loader)
		vec_push(&words, PROGRAM_AS_OUTPUT);
	vec_push(&words, WITNESS_OPTION);
	for (; *command; command++)
		vec_push(&words, *command);
	vec_push(&words, NULL);

	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, program, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawnattr_t attributes;
	sigset_t all;
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes,
				 POSIX_SPAWN_SETSIGMASK | (has_own_group ? POSIX_SPAWN_SETPGROUP : 0));
	/* It gets no other variable: LD_PRELOAD, LD_DEBUG and the like are meant for the command. */
	scoped_free char *libraries =
		getenv("LD_LIBRARY_PATH") ? xformat("LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH")) : NULL;
	int failure = posix_spawn(pid, uses_loader ? loader.dli_fname : bundle_own_program(), &actions,
				  &attributes, words.items, (char *[]){ libraries, NULL });
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return failure;
}

struct error *witness_start(struct witness *witness, char *const *command, bool has_own_group)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_system("cannot make a socket");
	scoped_close int ours = ends[0];
	scoped_close int theirs = ends[1];
	pid_t pid;
	errno = spawn(&pid, command, has_own_group, theirs);
	if (errno)
		return error_system("cannot start a process to watch for signals");
	*witness = (struct witness){ pid, take_descriptor(&ours), 0 };
	return NULL;
}

static void forget(struct witness *witness)
{
	close(witness->socket);
	*witness = (struct witness){ 0 };
}

void witness_stop(struct witness *witness)
{
	if (!witness->pid)
		return;
	/* A dead witness may have been reaped with the orphans, and its pid reused. Kill only a live one. */
	if (!poll(&(struct pollfd){ witness->socket, POLLRDHUP, 0 }, 1, 0) && !kill(witness->pid, SIGKILL))
		TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
	forget(witness);
}

void witness_ask(struct witness *witness)
{
	if (!witness->pid)
		return;
	/* SIGSTOP may have gone to the whole group, and SIGCONT to Sonde alone. */
	siginfo_t stop = { 0 };
	if (!waitid(P_PID, (id_t)witness->pid, &stop, WSTOPPED | WNOHANG) && stop.si_pid)
		kill(witness->pid, SIGCONT);
	witness->unanswered += send(witness->socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

bool witness_next(struct witness *witness, int *number, pid_t *sender)
{
	while (witness->pid) {
		struct pollfd watched = { witness->socket, POLLIN, 0 };
		struct report report;
		if (TEMP_FAILURE_RETRY(poll(&watched, 1, witness->unanswered ? ANSWER_TIMEOUT_MS : 0)) <= 0) {
			witness->unanswered = 0;
			return false;
		}
		if (recv(witness->socket, &report, sizeof(report), MSG_DONTWAIT) != sizeof(report)) {
			forget(witness);
		} else if (!report.number) {
			witness->unanswered -= !!witness->unanswered;
		} else if (report.sender != getpid()) {
			*number = report.number;
			*sender = report.sender;
			return true;
		}
	}
	return false;
}

/* Erases Sonde's path from the command line. The words before `option` lie just before it in memory. */
static void blank_words_before(char *option)
{
	scoped(buffer_deinit) struct buffer line = { 0 };
	if (error_drop(file_read("/proc/self/cmdline", &line)))
		return;
	const uint8_t *found = memmem(line.bytes, line.size, WITNESS_OPTION, sizeof(WITNESS_OPTION));
	if (found)
		memset(option - (found - line.bytes), 0, (size_t)(found - line.bytes));
	if (found && (size_t)(found - line.bytes) >= sizeof(NAME))
		memcpy(option - (found - line.bytes), NAME, sizeof(NAME));
}

static void send_report(struct report report)
{
	send(STDIN_FILENO, &report, sizeof(report), MSG_NOSIGNAL);
}

int witness_main(char *option)
{
	prctl(PR_SET_NAME, NAME);
	blank_words_before(option);
	/* Close the command's descriptors, or the reader of one of its pipes would wait for this process
	 * too. */
	descriptor_list inherited = { 0 };
	descriptors_note(&inherited);
	vec_for_each(descriptor, &inherited)
		close(*descriptor);
	vec_deinit(&inherited);
	sigset_t all;
	sigfillset(&all);
	int signals = signalfd(-1, &all, SFD_NONBLOCK);
	while (signals >= 0) {
		struct pollfd watched[] = { { STDIN_FILENO, POLLIN, 0 }, { signals, POLLIN, 0 } };
		poll(watched, COUNT_OF(watched), -1);
		char question;
		if (watched[0].revents && recv(STDIN_FILENO, &question, 1, 0) != 1)
			return EXIT_SUCCESS;
		for (struct signalfd_siginfo info; read(signals, &info, sizeof(info)) == sizeof(info);)
			send_report((struct report){ (int)info.ssi_signo, (pid_t)info.ssi_pid });
		if (watched[0].revents)
			send_report((struct report){ 0 });
	}
	return EXIT_FAILURE;
}
