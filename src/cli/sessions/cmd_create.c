/* create, destroy and set-session. */
#include <inttypes.h>

#include "cli/sessions/current.h"
#include "cli/sessions/flags.h"
#include "cli/sessions/xml/mi.h"

#define USUAL_LIVE_TIMER 1000000
#define USUAL_LIVE_RELAY "net://127.0.0.1"

static void tell_created(const struct sonde_ctl_session *session)
{
	const char *name = sonde_ctl_session_name(session);
	uint64_t live_timer = sonde_ctl_session_live_timer(session);
	if (!sonde_ctl_session_is_snapshot(session)) {
		tell("%s %s created.", live_timer ? "Live session" : "Session", name);
		if (sonde_ctl_session_output(session))
			tell("Traces will be output to %s", sonde_ctl_session_output(session));
		if (live_timer)
			tell("Live timer interval set to %" PRIu64 " us", live_timer);
		return;
	}
	const char *path = sonde_ctl_output_path(sonde_ctl_session_snapshot_output(session, 0));
	tell("Snapshot session %s created.", name);
	if (path)
		tell("Default snapshot output set to %s", path);
}

static int read_live(const char *text, struct sonde_ctl_session_options *options)
{
	options->live_timer = USUAL_LIVE_TIMER;
	OR_EXIT(flag_time("live", *text ? text : NULL, &options->live_timer));
	if (!options->url && !options->output && !options->no_output && !options->is_snapshot)
		options->url = USUAL_LIVE_RELAY;
	return options->live_timer ? 0 : complain("--live must be more than 0 microseconds");
}

static int create(struct controller *control)
{
	struct sonde_ctl_session_options options = { .size = sizeof(options) };
	const char *output = NULL;
	const char *live = NULL;
	const struct flag flags[] = {
		{ "output", 'o', FLAG_TEXT, .target = &output },
		{ "set-url", 'U', FLAG_TEXT, .target = &output },
		{ "no-output", 0, FLAG_SWITCH, .target = &options.no_output },
		{ "snapshot", 0, FLAG_SWITCH, .target = &options.is_snapshot },
		{ "trace-format", 0, FLAG_TEXT, .target = &options.trace_format },
		{ "live", 0, FLAG_JOINED_TEXT, .target = &live },
		{ "shm-path", 0, FLAG_LACKING, .target = "its buffers are in no file system" },
		{ "no-consumer", 0, FLAG_LACKING, .target = "use --no-output" },
		NETWORK_FLAGS(options),
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 1));
	OR_EXIT(flag_output(options.no_output ? NULL : output, &options.output, &options.url,
			    options.data_url));
	if (live)
		OR_EXIT(read_live(live, &options));
	options.name = control->words[0];
	const struct sonde_ctl_session *session = NULL;
	OR_EXIT(control_report(control, sonde_ctl_create(control->ctl, &options, &session), NULL));
	tell_created(session);
	mi_created(session);
	return complain_of(error_hint(current_session_set(sonde_ctl_session_name(session)),
				      "the session is not the current one, so name it in each command"));
}

static int destroy_one(struct controller *control, const char *name, void *context)
{
	(void)context;
	static const struct outcome outcomes[] = { { SONDE_CTL_NO_SESSION, STATUS_NO_SESSION },
						   { SONDE_CTL_OK, EXIT_FAILURE } };
	const struct sonde_ctl_session *session = NULL;
	const char *archive = NULL;
	OR_EXIT(control_report(control, sonde_ctl_destroy(control->ctl, name, &session, &archive), outcomes));
	if (archive)
		tell("Trace chunk archive for session %s is now readable at %s", name, archive);
	tell("Session %s destroyed", name);
	mi_session(session);
	complain_of(current_session_destroyed(session));
	return 0;
}

static int destroy(struct controller *control)
{
	bool all = false;
	const struct flag flags[] = { { "all", 'a', FLAG_SWITCH, .target = &all },
				      { "no-wait", 'n', FLAG_SWITCH, .target = NULL },
				      { 0 } };
	OR_EXIT(flags_parse(control, flags, 1));
	return control_for_sessions(control, all, destroy_one);
}

static int set_session(struct controller *control)
{
	OR_EXIT(flags_parse(control, (const struct flag[]){ { 0 } }, 1));
	const char *name = control->words[0];
	if (!name)
		return complain("set-session needs a session's name; 'sonde list' shows them");
	OR_EXIT(control_list(control, name, NULL));
	OR_EXIT(complain_of(current_session_set(name)));
	tell("Session set to %s", name);
	mi_session_named(control, name);
	return 0;
}

const struct command create_command = {
	.name = "create",
	.summary = "make a session, and make it the current one",
	.help = "Usage: sonde create [SESSION] [-o DIR | -U URL | --no-output] [--snapshot | "
		"--live[=USEC]]\n\n"
		"Makes an inactive session, named auto-DATE-TIME by default, and starts the daemon if need "
		"be.\n\n"
		"  -o, --output DIR          instead of $SONDE_HOME/sonde-traces/SESSION-DATE-TIME\n"
		"  -U, --set-url URL         file://DIR, or an lttng-relayd: net://HOST[:CTRL[:DATA]][/DIR]\n"
		"  -C, --ctrl-url URL        with -D, --data-url: the relay's ports, as tcp://HOST[:PORT]\n"
		"      --live[=USEC]         let viewers follow it through the relay, within 1 s by default\n"
		"      --trace-format FORMAT ctf-1.8, the default, or ctf-2; a relay gets only the first\n"
		"      --no-output           write no trace\n"
		"      --snapshot            keep the newest events in memory, for 'sonde snapshot "
		"record'\n\n"
		"Example:\n"
		"  sonde create\n"
		"  sonde enable-event -u started --probe=./a.out@main\n"
		"  sonde start; sonde run -- ./a.out; sonde destroy; sonde view\n",
	.control = create,
};

const struct command destroy_command = {
	.name = "destroy",
	.summary = "stop and forget a session; its trace stays",
	.help = "Usage: sonde destroy [SESSION | --all]\n\n"
		"Stops the session, by default the current one, and returns when its trace is complete.\n\n"
		"  -a, --all      every session\n"
		"  -n, --no-wait  accepted; the trace is complete on return all the same\n",
	.control = destroy,
};

const struct command set_session_command = {
	.name = "set-session",
	.summary = "choose the current session",
	.help = "Usage: sonde set-session SESSION\n\n"
		"Makes SESSION the one that commands act on when they name none.\n",
	.control = set_session,
};
