/* The flags that session commands share, and the values that they take. */
#pragma once

#include "cli/options.h"
#include "cli/sessions/control.h"

typedef VEC(pid_t) pid_list;

/* clang-format off */
#define NO_AGENTS "it has no agents for Java or Python logging"
#define SESSION_FLAG(control) { "session", 's', FLAG_TEXT, .target = &(control)->session }
#define DOMAIN_FLAGS(control) \
	{ "userspace", 'u', FLAG_SWITCH, .target = &(control)->is_user_domain }, \
	{ "kernel", 'k', FLAG_SWITCH, .target = &(control)->is_kernel_domain }
#define AGENT_FLAGS \
	{ "jul", 'j', FLAG_LACKING, .target = NO_AGENTS }, \
	{ "log4j", 'l', FLAG_LACKING, .target = NO_AGENTS }, \
	{ "python", 'p', FLAG_LACKING, .target = NO_AGENTS }
#define NETWORK_FLAGS(options) \
	{ "ctrl-url", 'C', FLAG_TEXT, .target = &(options).url }, \
	{ "data-url", 'D', FLAG_TEXT, .target = &(options).data_url }
/* clang-format on */

/* Applies the options, and sets `control->words`, up to `most_words` of them. */
int flags_parse(struct controller *control, const struct flag *flags, int most_words);

/* Each of these leaves its result alone if `text` is NULL. */
int flag_count(const char *name, const char *text, uint64_t *count);
int flag_size(const char *name, const char *text, uint64_t *bytes);
/* A bare number is microseconds, as in LTTng. */
int flag_time(const char *name, const char *text, uint64_t *microseconds);
/* Each text is PID[,PID...]. */
int flag_pids(struct controller *control, const text_list *texts, pid_list *pids);
/* Sets `folder` for a path or a file:// URL, else `url`. `url` and `data_url` come from NETWORK_FLAGS. */
int flag_output(const char *text, const char **folder, const char **url, const char *data_url);
