/* start, stop and clear. */
#include "cli/sessions/flags.h"
#include "cli/sessions/xml/mi.h"

static const struct outcome outcomes[] = {
	{ SONDE_CTL_NO_DAEMON, STATUS_NO_DAEMON },
	{ SONDE_CTL_NO_SESSION, STATUS_NO_SESSION },
	{ SONDE_CTL_NO_CHANNEL, STATUS_NO_CHANNELS },
	{ SONDE_CTL_ALREADY_STARTED, STATUS_ALREADY_STARTED },
	{ SONDE_CTL_ALREADY_STOPPED, STATUS_ALREADY_STOPPED },
	{ SONDE_CTL_OK, EXIT_FAILURE },
};

static int start(struct controller *control)
{
	OR_EXIT(flags_parse(control, (const struct flag[]){ { 0 } }, 1));
	OR_EXIT(control_need_session(control, control->words[0]));
	OR_EXIT(control_report(control, sonde_ctl_start(control->ctl, control->session), outcomes));
	tell("Tracing started for session %s", control->session);
	mi_session_named(control, control->session);
	return 0;
}

static int stop(struct controller *control)
{
	const struct flag flags[] = { { "no-wait", 'n', FLAG_SWITCH, .target = NULL }, { 0 } };
	OR_EXIT(flags_parse(control, flags, 1));
	OR_EXIT(control_need_session(control, control->words[0]));
	OR_EXIT(control_report(control, sonde_ctl_stop(control->ctl, control->session, NULL), outcomes));
	tell("Tracing stopped for session %s", control->session);
	mi_session_named(control, control->session);
	return 0;
}

static int clear_one(struct controller *control, const char *name, void *context)
{
	(void)context;
	enum sonde_ctl_code code = sonde_ctl_clear(control->ctl, name);
	OR_EXIT(control_report(control, code, code == SONDE_CTL_NO_SESSION ? outcomes : NULL));
	tell("Session \"%s\" cleared", name);
	mi_session_named(control, name);
	return 0;
}

static int clear(struct controller *control)
{
	bool all = false;
	const struct flag flags[] = { { "all", 'a', FLAG_SWITCH, .target = &all }, { 0 } };
	OR_EXIT(flags_parse(control, flags, 1));
	return control_for_sessions(control, all, clear_one);
}

const struct command start_command = {
	.name = "start",
	.summary = "begin recording",
	.help = "Usage: sonde start [SESSION]\n\n"
		"Makes the session, by default the current one, active. On return its probes are in place.\n",
	.control = start,
};

const struct command stop_command = {
	.name = "stop",
	.summary = "pause recording, and complete the trace",
	.help = "Usage: sonde stop [SESSION]\n\n"
		"Makes the session, by default the current one, inactive, and returns when its trace is "
		"complete.\n"
		"Names lost events, rules that matched nothing, and processes that were reached late.\n\n"
		"  -n, --no-wait  accepted; the trace is complete on return all the same\n",
	.control = stop,
};

const struct command clear_command = {
	.name = "clear",
	.summary = "throw away what a session has recorded",
	.help = "Usage: sonde clear [SESSION | --all]\n\n"
		"Empties the buffers and the trace of the session, by default the current one. Archives and\n"
		"snapshots stay, and an active session goes on recording.\n\n"
		"  -a, --all  every session\n",
	.control = clear,
};
