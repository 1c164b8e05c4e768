/*
 * What the session commands share. A function that returns an int prints any error, and gives an exit status.
 */
#pragma once

#include <sonde/ctl.h>

#include "base/error.h"
#include "base/vec.h"
#include "cli/sessions/commands.h"

/* LTTng's exit statuses beside 0 and 1. From 19 up they are its library's error numbers, which some commands
 * pass on. */
enum lttng_status {
	STATUS_UNDEFINED = 2,
	STATUS_FATAL = 3,
	STATUS_WARNING = 4,
	STATUS_UNSUPPORTED = 5,
	STATUS_NO_DAEMON = 19,
	STATUS_NO_SESSION = 23,
	STATUS_RULE_ENABLED = 55,
	STATUS_UNKNOWN_CHANNEL = 59,
	STATUS_NO_CHANNELS = 72,
	STATUS_UNKNOWN_RULE = 76,
	STATUS_ALREADY_STARTED = 80,
	STATUS_ALREADY_STOPPED = 81,
	STATUS_NEEDS_CHANNEL = 83,
	STATUS_FILE_EXISTS = 85,
	STATUS_INVALID = 97,
	STATUS_BAD_FILTER = 106,
	STATUS_NOT_STARTED = 118,
	STATUS_LIVE_SESSION = 119,
	STATUS_UNKNOWN_MI = 165,
};

/* Maps a code of libsonde-ctl to an exit status. A list ends with `{ SONDE_CTL_OK, STATUS }`, the default. */
struct outcome {
	enum sonde_ctl_code code;
	int status;
};

#define OR_EXIT(call)                       \
	do {                                \
		int exit_status = (call);   \
		if (exit_status)            \
			return exit_status; \
	} while (0)

/* One run of a command. */
struct controller {
	const struct command *command;
	int argc;
	char **argv;
	struct sonde_ctl *ctl;
	const char *session; /* as named, or after control_need_session() the current one */
	char *current;
	bool is_user_domain;
	bool is_kernel_domain;
	char **words; /* the arguments that are not options; ends with NULL */
};

struct controller control_begin(const struct command *command);
void control_end(struct controller *control);
#define scoped_control scoped(control_end)

DEFINE_SCOPED(struct sonde_ctl_listing, sonde_ctl_listing_free)
#define scoped_listing scoped(sonde_ctl_listing_free_at)

/* Takes `named` if it is not NULL, else the session of -s, else the current one. */
int control_need_session(struct controller *control, const char *named);
/* Checks that exactly one of -u and -k was given, and sets that domain on the handle. */
int control_need_domain(const struct controller *control);
/* "ust" or "kernel", as in LTTng's messages. */
const char *control_domain_word(const struct controller *control);
/* Prints the last request's warnings and error. If `outcomes` is NULL, any failure gives the status 1. */
int control_report(const struct controller *control, enum sonde_ctl_code code,
		   const struct outcome *outcomes);
/* Lists the session, or all for NULL. */
int control_list(const struct controller *control, const char *session, struct sonde_ctl_listing **listing);

typedef int (*control_action)(struct controller *control, const char *item, void *context);
/* Acts on every item of a comma-separated list, and gives the status of the last that failed. */
int control_for_each(struct controller *control, const char *list, control_action action, void *context);
/* Acts on every session if `all`, else on the one in the arguments, else on the current one. */
int control_for_sessions(struct controller *control, bool all, control_action action);

/* A line on stdout, unless -q or --mi was given. Control characters are escaped. */
void tell(const char *format, ...) PRINTF_LIKE(1);
/* A line on stderr, unless -q was given. Returns 1. */
int complain(const char *format, ...) PRINTF_LIKE(1);
/* Prints an error in that way, and frees it. Returns 0 for NULL. */
int complain_of(struct error *error);
/* A line of JSON on stdout, with U+FFFD for bytes that are not UTF-8. */
void tell_json(const char *json);
