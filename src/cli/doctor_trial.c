/* The self-test runs `sonde trace` as a user would, so a policy that kills Sonde does not kill the doctor. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/bundle.h"
#include "base/file.h"
#include "cli/doctor.h"

#define CALLS 6
#define TRACE                                                                                        \
	"sonde", "trace", "--format", "json", "--buffer-size", "1M", "--duration", "60s", "--probe", \
		"point=libc.so.6@ffs n=$arg1:s32", "--function",                                     \
		"call=libc.so.6@ffs n=$arg1:s32 $retval:s32"

/* The probed function is in libc, so it is found even if Sonde is stripped. Nothing else here calls it. */
static void make_calls(int first, int end)
{
	int (*volatile find_first_set)(int) = ffs;
	for (int i = first; i < end; i++)
		find_first_set(1 << i);
}

int doctor_subject(void)
{
	char byte = '\n';
	if (write(STDOUT_FILENO, &byte, 1) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
		return EXIT_FAILURE;
	make_calls(0, CALLS / 2);
	pid_t child = fork();
	if (child)
		return waitpid(child, NULL, 0) == child ? EXIT_SUCCESS : EXIT_FAILURE;
	make_calls(CALLS / 2, CALLS);
	_exit(EXIT_SUCCESS);
}

/* A run of Sonde's own program. Its stdout and stderr both lead to `output`. */
struct child {
	pid_t pid;
	int input;
	int output;
	struct buffer said;
};

#define CHILD_INIT                        \
	{                                 \
		.input = -1, .output = -1 \
	}

static struct error *child_start(struct child *child, char *const *arguments)
{
	int input[2];
	int output[2];
	if (pipe2(input, O_CLOEXEC))
		return error_system("cannot make a pipe");
	scoped_close int its_input = input[0];
	child->input = input[1];
	if (pipe2(output, O_CLOEXEC))
		return error_system("cannot make a pipe");
	scoped_close int its_output = output[1];
	child->output = output[0];
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, its_input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, its_output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, its_output, STDERR_FILENO);
	/* An ignored SIGCHLD would hide the child's status. */
	signal(SIGCHLD, SIG_DFL);
	int number = posix_spawn(&child->pid, bundle_own_program(), &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	errno = number;
	return number ? error_system("cannot run %s", bundle_own_program()) : NULL;
}

/* Reads the child's output until it contains `words`, or to its end if `words` is NULL. */
static void child_listen(struct child *child, const char *words)
{
	char byte;
	while (!(words && strstr(buffer_text(&child->said), words)) && read(child->output, &byte, 1) == 1)
		buffer_append(&child->said, &byte, 1);
}

static void child_end_input(struct child *child)
{
	scoped_close_at(&child->input);
	child->input = -1;
}

static void child_deinit(struct child *child)
{
	child_end_input(child);
	scoped_close_at(&child->output);
	if (child->pid)
		waitpid(child->pid, NULL, 0);
	buffer_deinit(&child->said);
}

static size_t count_of(const char *text, const char *words)
{
	size_t count = 0;
	for (; (text = strstr(text, words)); text++)
		count++;
	return count;
}

static bool has_right_events(const char *said)
{
	for (int i = 0; i < CALLS; i++) {
		scoped_free char *entered = xformat("\"fields\":{\"n\":%d}", 1 << i);
		scoped_free char *returned = xformat("\"retval\":%d,", i + 1);
		if (count_of(said, entered) != 2 || count_of(said, returned) != 1)
			return false;
	}
	return true;
}

static struct error *judge(struct child *tracer)
{
	int status = 0;
	child_listen(tracer, NULL);
	waitpid(tracer->pid, &status, 0);
	tracer->pid = 0;
	const char *said = buffer_text(&tracer->said);
	const char *message = strstr(said, "sonde: ");
	if (WIFSIGNALED(status))
		return error_new(ERROR_SYSTEM, "the recording was killed by a signal (%s); %s",
				 strsignal(WTERMSIG(status)),
				 WTERMSIG(status) == SIGSYS
					 ? "allow ptrace and memfd_create in the seccomp profile"
					 : "see what 'dmesg' says about it");
	if (status && message)
		return error_new(ERROR_SYSTEM, "%.*s", (int)strcspn(message + strlen("sonde: "), "\n"),
				 message + strlen("sonde: "));
	if (status || !has_right_events(said))
		return error_new(ERROR_SYSTEM,
				 "the events were not as expected; report this, with the lines above");
	return NULL;
}

static struct error *launch(void)
{
	scoped(child_deinit) struct child tracer = CHILD_INIT;
	char *self = (char *)bundle_own_program();
	TRY(child_start(&tracer, (char *[]){ TRACE, "--", self, "doctor", "--subject", NULL }));
	child_end_input(&tracer);
	return judge(&tracer);
}

static struct error *attach(void)
{
	scoped(child_deinit) struct child tracer = CHILD_INIT;
	scoped(child_deinit) struct child subject = CHILD_INIT;
	TRY(child_start(&subject, (char *[]){ "sonde", "doctor", "--subject", NULL }));
	child_listen(&subject, "\n");
	scoped_free char *pid = xformat("%d", subject.pid);
	TRY(child_start(&tracer, (char *[]){ TRACE, "-p", pid, NULL }));
	child_listen(&tracer, "sonde: tracing ");
	child_end_input(&subject);
	return judge(&tracer);
}

static struct finding conclude(struct error *taken, enum health otherwise, const char *subject)
{
	scoped_error struct error *error = taken;
	if (error)
		return finding_of(otherwise, error);
	return finding_ok("%d events from %s and its child", 3 * CALLS, subject);
}

struct finding doctor_try_launching(void)
{
	return conclude(launch(), HEALTH_BROKEN, "a command");
}

struct finding doctor_try_attaching(void)
{
	return conclude(attach(), HEALTH_LIMITED, "a running process");
}
