#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"
#include "cli/sessions/flags.h"
#include "cli/sessions/xml/mi.h"
#include "ctl/wire.h"

struct snapshot {
	struct controller *control;
	struct sonde_ctl_snapshot_options options;
	const char *argument; /* or NULL */
	bool as_json;
};

static void tell_output(const char *indent, const struct sonde_ctl_output *output, const char *path,
			uint64_t max_size)
{
	scoped_free char *limit =
		max_size ? xformat(" (max size: %" PRIu64 " bytes)", max_size) : xstrdup("");
	tell("%s[%" PRIu64 "] %s: %s%s", indent, sonde_ctl_output_id(output), sonde_ctl_output_name(output),
	     path, limit);
}

static int read_place(struct snapshot *snapshot)
{
	struct sonde_ctl_snapshot_options *options = &snapshot->options;
	OR_EXIT(flag_output(snapshot->argument, &options->path, &options->url, options->data_url));
	snapshot->argument = snapshot->argument ? snapshot->argument : options->url;
	return 0;
}

static int add_output(struct snapshot *snapshot)
{
	const struct controller *control = snapshot->control;
	OR_EXIT(read_place(snapshot));
	if (!snapshot->argument)
		return complain("add-output needs a folder, or a relay's URL");
	const struct sonde_ctl_output *added = NULL;
	OR_EXIT(control_report(
		control,
		sonde_ctl_snapshot_add_output(control->ctl, control->session, &snapshot->options, &added),
		NULL));
	tell("Snapshot output successfully added for session %s", control->session);
	tell_output("  ", added, snapshot->argument, snapshot->options.max_size);
	mi_snapshot("add-output", control->session, sonde_ctl_output_id(added), sonde_ctl_output_name(added),
		    snapshot->argument, snapshot->options.max_size);
	return 0;
}

static int delete_output(struct snapshot *snapshot)
{
	const struct controller *control = snapshot->control;
	if (!snapshot->argument)
		return complain(
			"del-output needs an output's id or name; 'sonde snapshot list-output' shows them");
	uint64_t id;
	const char *name = error_drop(parse_count(snapshot->argument, &id)) ? snapshot->argument : NULL;
	OR_EXIT(control_report(
		control, sonde_ctl_snapshot_del_output(control->ctl, control->session, name, id), NULL));
	tell("Snapshot output %s%s successfully deleted for session %s", name ? "" : "id ",
	     snapshot->argument, control->session);
	mi_snapshot("del-output", control->session, name ? 0 : id, name, NULL, 0);
	return 0;
}

static void tell_outputs_json(const struct sonde_ctl_listing *listing)
{
	scoped_json struct json_object *all = json_tokener_parse(sonde_ctl_listing_json(listing));
	struct json_object *outputs = NULL;
	json_pointer_get(all, "/sessions/0/snapshot_outputs", &outputs);
	scoped_free char *json =
		xformat("{\"snapshot_outputs\":%s}",
			json_object_to_json_string_ext(outputs, JSON_C_TO_STRING_NOSLASHESCAPE));
	tell_json(json);
}

static int list_outputs(struct snapshot *snapshot)
{
	const struct controller *control = snapshot->control;
	if (snapshot->argument)
		return complain("list-output takes no argument; name the session with -s");
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	OR_EXIT(control_list(control, control->session, &listing));
	const struct sonde_ctl_session *session = sonde_ctl_listing_session(listing, 0);
	if (sonde_ctl_session_output(session))
		return complain("session %s takes no snapshots; make one with 'sonde create --snapshot'",
				control->session);
	if (snapshot->as_json) {
		tell_outputs_json(listing);
		return 0;
	}
	mi_snapshot_outputs(session);
	tell("Snapshot output list for session %s", control->session);
	const struct sonde_ctl_output *output;
	for (size_t i = 0; (output = sonde_ctl_session_snapshot_output(session, i)); i++)
		tell_output("    ", output, sonde_ctl_output_path(output), sonde_ctl_output_max_size(output));
	if (!sonde_ctl_session_snapshot_output(session, 0))
		tell("    None");
	return 0;
}

static int record(struct snapshot *snapshot)
{
	const struct controller *control = snapshot->control;
	OR_EXIT(read_place(snapshot));
	const char *written = NULL;
	OR_EXIT(control_report(
		control,
		sonde_ctl_snapshot_record(control->ctl, control->session, &snapshot->options, &written),
		NULL));
	tell("Snapshot recorded successfully for session %s", control->session);
	if (snapshot->argument)
		tell("Snapshot written at: %s", snapshot->argument);
	mi_snapshot("record-output", control->session, 0, snapshot->options.name, written,
		    snapshot->options.max_size);
	complain("the snapshot is in %s", written);
	return 0;
}

static const struct action {
	const char *name;
	int (*run)(struct snapshot *snapshot);
} actions[] = {
	{ "add-output", add_output },
	{ "del-output", delete_output },
	{ "list-output", list_outputs },
	{ "record", record },
};

static int run(struct controller *control)
{
	struct snapshot snapshot = { .control = control, .options.size = sizeof(snapshot.options) };
	const char *max_size = NULL;
	bool lists_actions = false;
	const struct flag flags[] = {
		SESSION_FLAG(control),
		{ "name", 'n', FLAG_TEXT, .target = &snapshot.options.name },
		{ "max-size", 'm', FLAG_TEXT, .target = &max_size },
		{ "json", 0, FLAG_SWITCH, .target = &snapshot.as_json },
		{ "list-commands", 0, FLAG_SWITCH, .target = &lists_actions },
		NETWORK_FLAGS(snapshot.options),
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 2));
	OR_EXIT(flag_size("max-size", max_size, &snapshot.options.max_size));
	const char *name = control->words[0];
	for (const struct action *action = actions; action < actions + COUNT_OF(actions); action++) {
		if (lists_actions) {
			puts(action->name);
		} else if (name && !strcmp(name, action->name)) {
			if (snapshot.as_json && action->run != list_outputs)
				return complain("--json goes with list-output");
			snapshot.argument = control->words[1];
			OR_EXIT(control_need_session(control, NULL));
			return action->run(&snapshot);
		}
	}
	if (lists_actions)
		return 0;
	complain("snapshot needs one of record, add-output, del-output and list-output");
	return name ? STATUS_UNDEFINED : EXIT_FAILURE;
}

const struct command snapshot_command = {
	.name = "snapshot",
	.summary = "save the newest events of a flight recorder",
	.help = "Usage: sonde snapshot record [DIR | URL] [OPTION...]\n"
		"       sonde snapshot add-output (DIR | URL) [OPTION...]\n"
		"       sonde snapshot del-output (ID | NAME)\n"
		"       sonde snapshot list-output [--json]\n\n"
		"Writes what the buffers of a session from 'sonde create --snapshot' hold to a new folder in "
		"DIR,\n"
		"or in the session's output. Recording goes on. To change the output, delete it and add "
		"another.\n\n"
		"  -s, --session SESSION  instead of the current one\n"
		"  -n, --name NAME        what the new folder's name begins with\n"
		"  -m, --max-size SIZE    write only the newest events that fit\n"
		"  -C, --ctrl-url URL     with -D, --data-url: an lttng-relayd, as for 'sonde create'\n",
	.control = run,
};
