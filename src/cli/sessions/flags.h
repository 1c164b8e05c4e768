/* The flags that session commands share, and the values that they take. */
#pragma once

#include "cli/cgroup_flags.h"
#include "cli/sessions/control.h"

/* The processes that a rule or a channel is for. */
struct target_flags {
	text_list pid_texts;
	cgroup_list cgroups;
	bool has_no_children;
	/* flag_targets() fills these in. */
	pid_list pids;
	text_list folders; /* of the cgroups; it ends with NULL */
};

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
#define TARGET_FLAGS(targets) \
	{ "pid", 0, FLAG_TEXTS, .target = &(targets)->pid_texts }, \
	{ "no-children", 0, FLAG_SWITCH, .target = &(targets)->has_no_children }, \
	CGROUP_FLAGS(&(targets)->cgroups)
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
int flag_targets(struct controller *control, struct target_flags *targets);
void target_flags_deinit(struct target_flags *targets);
/* Refuses an --owner-uid that is not the user's own. */
int flag_owner(const char *text);
/* Sets `folder` for a path or a file:// URL, else `url`. `url` and `data_url` come from NETWORK_FLAGS. */
int flag_output(const char *text, const char **folder, const char **url, const char *data_url);
