/*
 * `sonde run` has the daemon attach to it, and then execs the command, which so keeps its pid, signals and
 * exit status.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "cli/options.h"
#include "cli/sessions/control.h"
#include "process/procfs/exec_file.h"

/* False if Sonde failed, and the command must not run. */
static bool ask_to_be_traced(const char *path)
{
	if (exec_file_gains_rights((struct exec_file){ getpid(), AT_FDCWD, path })) {
		complain("%s runs untraced: it has rights of its own (set-uid, set-gid or capabilities), "
			 "which it "
			 "would lose",
			 path);
		return true;
	}
	scoped_control struct controller control = control_begin(&run_command);
	enum sonde_ctl_code code = sonde_ctl_trace_next_exec(control.ctl);
	if (code != SONDE_CTL_NO_DAEMON)
		return !control_report(&control, code, NULL);
	complain("%s runs untraced: there is no session; see 'sonde create --help'", path);
	return true;
}

static int run(int argc, char **argv)
{
	if (complain_of(options_parse(&run_command, argc, argv, &(struct flag){ 0 })))
		return EXIT_SONDE_FAILED;
	char **command = argv + optind;
	if (!*command) {
		complain("run needs a command, as in 'sonde run -- ./a.out'");
		return EXIT_SONDE_FAILED;
	}
	scoped_free char *path = path_find_program(*command);
	if (path && !access(path, X_OK) && !ask_to_be_traced(path))
		return EXIT_SONDE_FAILED;
	execvp(path ? path : *command, command);
	int number = errno;
	complain("cannot run %s: %s", *command, strerror(number));
	return number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct command run_command = {
	.name = "run",
	.summary = "run a command under the active sessions",
	.help = "Usage: sonde run -- COMMAND [ARGUMENT...]\n\n"
		"The command and its descendants are traced from their first instruction. It takes Sonde's "
		"place,\n"
		"so it keeps the process id, streams, signals and exit status. With no active session, or if "
		"it is\n"
		"set-uid, it runs all the same, after a notice.\n\n"
		"The exit status is 125 if Sonde fails, 126 if the command cannot run, and 127 if there is "
		"none.\n",
	.run = run,
	.takes_command = true,
};
