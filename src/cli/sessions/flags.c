#include "cli/sessions/flags.h"

#include <limits.h>
#include <string.h>

#include "base/quantity.h"

#define FILE_SCHEME "file://"

int flags_parse(struct controller *control, const struct flag *flags, int most_words)
{
	scoped_error struct error *error =
		options_parse(control->command, control->argc, control->argv, flags);
	if (error) {
		complain("%s", error->message);
		return error->kind == ERROR_UNSUPPORTED ? EXIT_FAILURE : STATUS_UNDEFINED;
	}
	for (const struct flag *flag = flags; global_options.writes_xml && flag->name; flag++) {
		if (!strcmp(flag->name, "json") && *(bool *)flag->target)
			return complain("give --mi or --json, not both");
	}
	control->words = control->argv + optind;
	if (control->argc - optind > most_words)
		return complain("'%s' is one argument too many; see 'sonde %s --help'",
				control->words[most_words], control->command->name);
	return 0;
}

int flag_count(const char *name, const char *text, uint64_t *count)
{
	return text ? complain_of(error_prefix(parse_count(text, count), "--%s", name)) : 0;
}

int flag_size(const char *name, const char *text, uint64_t *bytes)
{
	if (!text)
		return 0;
	/* LTTng takes hexadecimal sizes too. */
	char *unit = (char *)text;
	scoped_free char *decimal = NULL;
	if (!strncasecmp(text, "0x", 2)) {
		unsigned long long number = strtoull(text, &unit, 16);
		decimal = xformat("%llu%s", number, unit);
	}
	return complain_of(error_prefix(parse_size(decimal ? decimal : text, bytes), "--%s", name));
}

int flag_time(const char *name, const char *text, uint64_t *microseconds)
{
	if (!text)
		return 0;
	bool is_bare = *text && !text[strspn(text, "0123456789.")];
	scoped_free char *with_unit = xformat("%s%s", text, is_bare ? "us" : "");
	uint64_t nanoseconds = 0;
	OR_EXIT(complain_of(error_prefix(parse_duration(with_unit, &nanoseconds), "--%s", name)));
	*microseconds = ALIGN_UP(nanoseconds, MICROSECOND) / MICROSECOND;
	return 0;
}

static int add_pid(struct controller *control, const char *text, void *pids)
{
	(void)control;
	uint64_t pid;
	if (error_drop(parse_count(text, &pid)) || !pid || pid > INT_MAX)
		return complain("--pid: '%s' is not a process id", text);
	vec_push((pid_list *)pids, (pid_t)pid);
	return 0;
}

int flag_targets(struct controller *control, struct target_flags *targets)
{
	vec_for_each(text, &targets->pid_texts)
		OR_EXIT(control_for_each(control, *text, add_pid, &targets->pids));
	vec_for_each(cgroup, &targets->cgroups)
		vec_push(&targets->folders, cgroup->folder);
	vec_push(&targets->folders, NULL);
	return 0;
}

void target_flags_deinit(struct target_flags *targets)
{
	vec_deinit(&targets->pid_texts);
	cgroup_list_deinit(&targets->cgroups);
	vec_deinit(&targets->pids);
	vec_deinit(&targets->folders);
}

int flag_owner(const char *text)
{
	uint64_t owner = geteuid();
	OR_EXIT(flag_count("owner-uid", text, &owner));
	if (owner != geteuid())
		return complain("Sonde lacks LTTng's --owner-uid for another user: each has a daemon of "
				"their own, so run this as user %s",
				text);
	return 0;
}

int flag_output(const char *text, const char **folder, const char **url, const char *data_url)
{
	if (!*url != !data_url)
		return complain("--ctrl-url and --data-url go together; give both");
	if (!text)
		return 0;
	if (*url)
		return complain("give '%s', or --ctrl-url and --data-url, not both", text);
	*folder = text;
	if (!strncmp(text, FILE_SCHEME "/", strlen(FILE_SCHEME "/")))
		*folder += strlen(FILE_SCHEME);
	else if (!strncmp(text, FILE_SCHEME, strlen(FILE_SCHEME)))
		return complain("'%s' needs an absolute path, as in file:///tmp/trace", text);
	else if (!strncmp(text + strcspn(text, ":/"), "://", 3))
		*url = take(*folder);
	return *text ? 0 : complain("the output's path is empty");
}
