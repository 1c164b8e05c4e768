/* regenerate, and its older spelling `metadata regenerate`. */
#include <string.h>

#include "cli/sessions/flags.h"
#include "cli/sessions/xml/mi.h"

static int run(struct controller *control)
{
	static const struct outcome outcomes[] = { { SONDE_CTL_NO_DAEMON, STATUS_NO_DAEMON },
						   { SONDE_CTL_NO_SESSION, STATUS_NO_SESSION },
						   { SONDE_CTL_WRONG_STATE, STATUS_NOT_STARTED },
						   { SONDE_CTL_UNSUPPORTED, STATUS_LIVE_SESSION },
						   { SONDE_CTL_OK, EXIT_FAILURE } };
	bool is_older = control->command == &metadata_command, lists_actions = false;
	const struct flag flags[] = { SESSION_FLAG(control),
				      { "list-commands", 0, FLAG_SWITCH, .target = &lists_actions },
				      { 0 } };
	OR_EXIT(flags_parse(control, flags, 1));
	if (lists_actions) {
		puts(is_older ? "regenerate" : "metadata\nstatedump");
		return 0;
	}
	const char *action = control->words[0] ?: "";
	bool is_metadata = !strcmp(action, is_older ? "regenerate" : "metadata");
	if (!is_metadata && (is_older || strcmp(action, "statedump") != 0)) {
		complain("%s needs %s", control->command->name,
			 is_older ? "'regenerate'" : "'metadata' or 'statedump'");
		return *action ? STATUS_UNDEFINED : EXIT_FAILURE;
	}
	OR_EXIT(control_need_session(control, NULL));
	mi_action(action);
	enum sonde_ctl_code code = is_metadata
					   ? sonde_ctl_regenerate_metadata(control->ctl, control->session)
					   : sonde_ctl_regenerate_statedump(control->ctl, control->session);
	OR_EXIT(control_report(control, code, outcomes));
	tell("%s successfully regenerated for session %s", is_metadata ? "Metadata" : "State dump",
	     control->session);
	return 0;
}

const struct command regenerate_command = {
	.name = "regenerate",
	.summary = "write a session's metadata or state dump again",
	.help = "Usage: sonde regenerate (metadata | statedump) [-s SESSION]\n\n"
		"  metadata               writes the metadata files of the current traces anew\n"
		"  statedump              records the kernel's lttng_statedump_* events again, as before a "
		"snapshot\n"
		"  -s, --session SESSION  instead of the current one\n",
	.control = run,
};

const struct command metadata_command = {
	.name = "metadata",
	.summary = "the same as 'regenerate metadata'",
	.help = "Usage: sonde metadata regenerate [-s SESSION]\n\n"
		"LTTng's older spelling of 'sonde regenerate metadata'.\n",
	.control = run,
};
