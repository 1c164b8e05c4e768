#include "cli/sessions/control.h"

#include <string.h>

#include "base/bundle.h"
#include "base/text.h"
#include "cli/sessions/current.h"
#include "ctl/rundir.h"

struct global_options global_options;

void tell(const char *format, ...)
{
	if (global_options.is_quiet || global_options.writes_xml)
		return;
	scoped_free char *line = xformat_arguments(format);
	scoped_free char *shown = text_printable(line, "");
	puts(shown);
}

void tell_json(const char *json)
{
	scoped_free char *valid = text_as_utf8(json);
	puts(valid);
}

int complain(const char *format, ...)
{
	scoped_free char *line = xformat_arguments(format);
	fflush(stdout);
	if (!global_options.is_quiet)
		say("%s", line);
	return EXIT_FAILURE;
}

int complain_of(struct error *error)
{
	scoped_error struct error *owned = error;
	return owned ? complain("%s", owned->message) : 0;
}

struct controller control_begin(const struct command *command)
{
	scoped_free char *program = realpath(bundle_own_program(), NULL);
	scoped_free char *rundir = rundir_path();
	if (global_options.is_verbose)
		complain("the daemon's folder is %s", rundir);
	struct sonde_ctl_options options = {
		.size = sizeof(options),
		.program = program,
		.never_start_daemon = global_options.never_start_daemon,
	};
	return (struct controller){ .command = command, .ctl = sonde_ctl_open(&options) };
}

void control_end(struct controller *control)
{
	sonde_ctl_close(control->ctl);
	free(control->current);
}

int control_need_session(struct controller *control, const char *named)
{
	if (named)
		control->session = named;
	if (!control->session)
		control->session = control->current = current_session();
	if (!control->session)
		return complain("there is no current session; name one, or use 'sonde create' or 'sonde "
				"set-session'");
	return 0;
}

int control_need_domain(const struct controller *control)
{
	if (control->is_user_domain == control->is_kernel_domain)
		return complain("%s needs %s domain: -u for user space, or -k for the kernel",
				control->command->name, control->is_user_domain ? "just one" : "a");
	sonde_ctl_set_domain(control->ctl, control->is_kernel_domain ? SONDE_CTL_KERNEL : SONDE_CTL_USER);
	return 0;
}

const char *control_domain_word(const struct controller *control)
{
	return control->is_kernel_domain ? "kernel" : "ust";
}

int control_report(const struct controller *control, enum sonde_ctl_code code, const struct outcome *outcomes)
{
	if (global_options.is_verbose)
		complain("%s: %s", control->command->name, sonde_ctl_code_name(code));
	for (size_t i = 0; sonde_ctl_warning(control->ctl, i); i++)
		complain("%s", sonde_ctl_warning(control->ctl, i));
	if (!code)
		return 0;
	complain("%s", sonde_ctl_message(control->ctl));
	while (outcomes && outcomes->code && outcomes->code != code)
		outcomes++;
	return outcomes ? outcomes->status : EXIT_FAILURE;
}

int control_list(const struct controller *control, const char *session, struct sonde_ctl_listing **listing)
{
	return control_report(control, sonde_ctl_list(control->ctl, session, listing), NULL);
}

int control_for_each(struct controller *control, const char *list, control_action action, void *context)
{
	if (!list[strspn(list, ",")])
		return complain("'%s' names nothing; see 'sonde %s --help'", list, control->command->name);
	scoped_free char *copy = xstrdup(list);
	char *rest = copy;
	int failure = 0;
	for (const char *item; (item = strsep(&rest, ","));) {
		int status = *item ? action(control, item, context) : 0;
		failure = status ? status : failure;
	}
	return failure;
}

int control_for_sessions(struct controller *control, bool all, control_action action)
{
	if (!all) {
		OR_EXIT(control_need_session(control, control->words[0]));
		return action(control, control->session, NULL);
	}
	if (control->words[0])
		return complain("give --all or a session's name, not both");
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	OR_EXIT(control_list(control, NULL, &listing));
	if (!sonde_ctl_listing_session(listing, 0))
		tell("No session found, nothing to do.");
	int failure = 0;
	const struct sonde_ctl_session *session;
	for (size_t i = 0; (session = sonde_ctl_listing_session(listing, i)); i++) {
		int status = action(control, sonde_ctl_session_name(session), NULL);
		failure = status ? status : failure;
	}
	return failure;
}
