/* Finds the daemon, or starts one. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/vec.h"
#include "ctl/client.h"
#include "ctl/rundir.h"

#define RUNDIR_SETTING "SONDE_RUNDIR="
#define SAYING "sonde: "

static struct error *no_daemon(void)
{
	return error_new(ERROR_NOT_FOUND, "no session daemon is running; 'sonde create' starts one");
}

struct error *connect_to_daemon(const char *rundir, int *connection, pid_t *daemon)
{
	scoped_close int folder = -1;
	struct error *error = rundir_open(rundir, false, &folder);
	if (error)
		return error->kind == ERROR_NOT_FOUND && error_drop(error) ? no_daemon() : error;
	struct sockaddr_un address;
	TRY(rundir_socket_address(rundir, folder, &address));
	scoped_close int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (line < 0)
		return error_system("cannot make a socket");
	if (TEMP_FAILURE_RETRY(connect(line, (struct sockaddr *)&address, sizeof(address))))
		return errno == ENOENT || errno == ECONNREFUSED
			       ? no_daemon()
			       : error_system("cannot connect to the daemon in %s", rundir);
	struct ucred peer;
	socklen_t size = sizeof(peer);
	if (getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return error_system("cannot tell whose daemon is in %s", rundir);
	if (peer.uid != geteuid())
		return error_new(ERROR_DENIED,
				 "the daemon in %s is user %u's; set SONDE_RUNDIR to a folder of your own",
				 rundir, peer.uid);
	*daemon = peer.pid;
	*connection = take_descriptor(&line);
	return NULL;
}

static const char *usual_program(void)
{
#ifdef SONDE_INSTALLED_PROGRAM
	if (!access(SONDE_INSTALLED_PROGRAM, X_OK))
		return SONDE_INSTALLED_PROGRAM;
#endif
	return "sonde";
}

/* The child has none of the caller's standard streams or signal settings. Returns an errno. */
static int spawn(const char *program, char *const *environment, int complaints, pid_t *child)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawnattr_t attributes;
	sigset_t signals;
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	scoped_free char *group = geteuid() ? NULL : client_tracing_group();
	char *arguments[] = { (char *)program, "daemon", group ? "--group" : NULL, group, NULL };
	int number = posix_spawnp(child, program, &actions, &attributes, arguments, environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return number;
}

static struct error *failure_to_start(const char *program, int complaints)
{
	char said[1024] = "";
	if (pread(complaints, said, sizeof(said) - 1, 0) <= 0)
		return error_new(ERROR_SYSTEM, "'%s daemon' failed without a word", program);
	const char *why = said + (strncmp(said, SAYING, strlen(SAYING)) ? 0 : strlen(SAYING));
	return error_new(ERROR_SYSTEM, "the daemon did not start: %.*s", (int)strcspn(why, "\n"), why);
}

struct error *start_daemon(const char *rundir, const char *program)
{
	program = program ? program : usual_program();
	scoped_free char *setting = xformat(RUNDIR_SETTING "%s", rundir);
	scoped_vec VEC(char *) environment = { 0 };
	/* Traced programs hash these variables' text to find the daemon, so keep it if it will do. */
	scoped_free char *usual = rundir_path();
	bool is_usual = !strcmp(usual, rundir) && !getauxval(AT_SECURE);
	for (char **entry = environ; entry && *entry; entry++) {
		if (is_usual || strncmp(*entry, RUNDIR_SETTING, strlen(RUNDIR_SETTING)) != 0)
			vec_push(&environment, *entry);
	}
	if (!is_usual)
		vec_push(&environment, setting);
	vec_push(&environment, NULL);
	scoped_close int complaints = memfd_create("sonde-daemon-start", MFD_CLOEXEC);
	pid_t child = 0;
	if (complaints < 0 || (errno = spawn(program, environment.items, complaints, &child)))
		return error_system("cannot run %s to start the daemon", program);
	/* Where the caller reaps children itself the status is lost, and connecting will tell. */
	int status = 0;
	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return status ? failure_to_start(program, complaints) : NULL;
}
