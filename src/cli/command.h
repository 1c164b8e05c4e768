/* A command of the `sonde` program. Each has a file, cmd_NAME.c, and a row in the table in main.c. */
#pragma once

#include <stdbool.h>

struct controller;

struct command {
	const char *name;
	const char *summary;
	const char *help; /* usage, options and examples */
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
	int (*control)(struct controller *control); /* a session's command has this in place of `run` */
	bool takes_command; /* its options end at the first other word, where a command to trace begins */
};

extern const struct command doctor_command;
extern const struct command probe_command;
extern const struct command view_command;
extern const struct command report_command;
extern const struct command export_command;
extern const struct command record_command;
extern const struct command trace_command;
extern const struct command stat_command;
extern const struct command daemon_command;

/* The exit statuses when the command to trace cannot be started, as in the shell. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
