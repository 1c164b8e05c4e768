/* A session command's options, as a table, and the values that they take. */
#pragma once

#include "cli/sessions/control.h"

typedef VEC(const char *) text_list;
typedef VEC(pid_t) pid_list;

enum flag_kind {
	FLAG_SWITCH,	    /* sets a bool */
	FLAG_TEXT,	    /* sets a const char * */
	FLAG_OPTIONAL_TEXT, /* the same, to "" if no value follows */
	FLAG_JOINED_TEXT,   /* the same, where a value must be joined to it with '=' */
	FLAG_TEXTS,	    /* adds to a text_list */
	FLAG_LACKING,	    /* LTTng has it, and Sonde refuses it; the target says why */
};

/* A table ends with `{ 0 }`. */
struct flag {
	const char *name;
	char letter; /* or 0 */
	enum flag_kind kind;
	void *target; /* NULL if the option is accepted and changes nothing */
};

/* clang-format off */
#define NO_AGENTS "it has no agents for Java or Python logging"
#define SESSION_FLAG(control) { "session", 's', FLAG_TEXT, &(control).session }
#define DOMAIN_FLAGS(control) \
	{ "userspace", 'u', FLAG_SWITCH, &(control).is_user_domain }, \
	{ "kernel", 'k', FLAG_SWITCH, &(control).is_kernel_domain }
#define AGENT_FLAGS \
	{ "jul", 'j', FLAG_LACKING, NO_AGENTS }, { "log4j", 'l', FLAG_LACKING, NO_AGENTS }, \
	{ "python", 'p', FLAG_LACKING, NO_AGENTS }
#define NETWORK_FLAGS(options) { "ctrl-url", 'C', FLAG_TEXT, &(options).url }, { "data-url", 'D', FLAG_TEXT, &(options).data_url }
/* clang-format on */

/* Sets the flags' targets, and `control->words`, up to `most_words` of them. --help and --list-options
 * exit. */
int flags_parse(struct controller *control, int argc, char **argv, const struct flag *flags, int most_words);

/* Each of these leaves its result alone if `text` is NULL. */
int flag_count(const char *name, const char *text, uint64_t *count);
int flag_size(const char *name, const char *text, uint64_t *bytes);
/* A bare number is microseconds, as in LTTng. */
int flag_time(const char *name, const char *text, uint64_t *microseconds);
/* Each text is PID[,PID...]. */
int flag_pids(struct controller *control, const text_list *texts, pid_list *pids);
/* Sets `folder` for a path or a file:// URL, else `url`. `url` and `data_url` come from NETWORK_FLAGS. */
int flag_output(const char *text, const char **folder, const char **url, const char *data_url);
