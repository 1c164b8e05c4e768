/* list-triggers and remove-trigger. The listing has LTTng's layout, with further lines for what only Sonde
 * has. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/sessions/flags.h"
#include "cli/sessions/loglevel.h"
#include "cli/sessions/xml/mi.h"
#include "ctl/wire.h"

#define for_each_item(item, object, key)                                                                  \
	for (struct json_object *items = json_object_object_get(object, key), *item; items; items = NULL) \
		for (size_t index = 0; ((item) = json_object_array_get_idx(items, index)); index++)

static const char *text_of(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

static uint64_t number_of(struct json_object *object, const char *key)
{
	return json_object_get_uint64(json_object_object_get(object, key));
}

static void append_member(struct buffer *line, struct json_object *object, const char *key, const char *label)
{
	if (text_of(object, key))
		buffer_format(line, ", %s: %s", label, text_of(object, key));
}

static void append_list(struct buffer *line, struct json_object *object, const char *key, const char *label)
{
	for_each_item(item, object, key)
	{
		if (index)
			buffer_append_text(line, ",");
		else
			buffer_format(line, ", %s: ", label);
		buffer_append_text(line, json_object_get_string(item));
	}
}

static void append_type(struct buffer *line, struct json_object *trigger)
{
	const char *domain = text_of(trigger, "domain") ?: "user";
	const char *type = text_of(trigger, "type");
	if (!strcmp(type, "tracepoint"))
		buffer_format(line, "%s tracepoint", domain);
	else if (!strcmp(type, "syscall"))
		buffer_format(line, "kernel:syscall:%s", text_of(trigger, "phase") ?: phase_names[0]);
	else
		buffer_format(line, "%s:%s%s", domain,
			      !strcmp(domain, "kernel") && !strcmp(type, "probe") ? "k" : "", type);
}

static void tell_rule(struct json_object *trigger)
{
	scoped(buffer_deinit) struct buffer line = { 0 };
	const char *name = text_of(trigger, "name");
	append_type(&line, trigger);
	append_member(&line, trigger, "probe", "location");
	append_member(&line, trigger, "filter", "filter");
	if (text_of(trigger, "loglevel"))
		buffer_format(&line, ", log level %s %s",
			      text_of(trigger, "loglevel_only") ? "is" : "at least",
			      loglevel_name(number_of(trigger, "loglevel")));
	append_list(&line, trigger, "exclusions", "exclusions");
	append_list(&line, trigger, "within", "within");
	append_list(&line, trigger, "pids", "pids");
	append_list(&line, trigger, "cgroups", "cgroups");
	tell("    rule: %s (type: %s)", strcmp(name, "*") ? name : text_of(trigger, "probe") ?: name, buffer_text(&line));
	for_each_item(capture, trigger, "captures")
	{
		if (!index)
			tell("    captures:");
		tell("      - %s", json_object_get_string(capture));
	}
}

static void tell_condition(struct json_object *trigger)
{
	static const char *const titles[CONDITION_COUNT] = {
		"event rule matches",	 "buffer usage high",	     "buffer usage low",
		"session consumed size", "session rotation ongoing", "session rotation completed",
	};
	for (size_t i = 0; i < CONDITION_COUNT; i++) {
		if (!strcmp(text_of(trigger, "condition"), condition_names[i]))
			tell("  condition: %s", titles[i]);
	}
	if (!text_of(trigger, "watched"))
		return tell_rule(trigger);
	tell("    session name: %s", text_of(trigger, "watched"));
	if (text_of(trigger, "channel")) {
		tell("    channel name: %s", text_of(trigger, "channel"));
		tell("    domain: ust");
	}
	if (text_of(trigger, "threshold_ppm"))
		tell("    threshold (ratio): %.2f", (double)number_of(trigger, "threshold_ppm") / RATIO_UNIT);
	else if (text_of(trigger, "channel"))
		tell("    threshold (bytes): %s", text_of(trigger, "threshold"));
	else if (text_of(trigger, "threshold"))
		tell("    threshold: %s bytes", text_of(trigger, "threshold"));
}

static void tell_errors(int indent, struct json_object *object)
{
	static const char *const counts[][2] = { { "discarded", "discarded tracer messages" },
						 { "failures", "total execution failures" },
						 { "dropped", "dropped for coming too fast" },
						 { "removed", "older snapshots removed" } };
	const char *problem = text_of(object, "problem");
	bool has_any = problem;
	for (size_t i = 0; i < COUNT_OF(counts); i++)
		has_any |= number_of(object, counts[i][0]) > 0;
	tell("%*serrors:%s", indent, "", has_any ? "" : " none");
	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		if (number_of(object, counts[i][0]))
			tell("%*s  %s: %" PRIu64, indent, "", counts[i][1], number_of(object, counts[i][0]));
	}
	if (problem)
		tell("%*s  latest problem: %s", indent, "", problem);
}

static void tell_action(struct json_object *action)
{
	scoped(buffer_deinit) struct buffer line = { 0 };
	const char *type = text_of(action, "action");
	buffer_append(&line, type, strcspn(type, "-"));
	if (text_of(action, "session"))
		buffer_format(&line, " session `%s`", text_of(action, "session"));
	append_member(&line, action, "path", "path");
	append_member(&line, action, "url", text_of(action, "data_url") ? "control url" : "url");
	append_member(&line, action, "data_url", "data url");
	append_member(&line, action, "name", "name");
	append_member(&line, action, "max_size", "max size");
	if (number_of(action, "once_after"))
		buffer_format(&line, ", rate policy: once after %s occurrences",
			      text_of(action, "once_after"));
	else if (number_of(action, "every") > 1)
		buffer_format(&line, ", rate policy: every %s occurrences", text_of(action, "every"));
	tell("    %s", buffer_text(&line));
	tell_errors(6, action);
}

static void tell_trigger(struct json_object *trigger)
{
	tell("- name: %s", text_of(trigger, "trigger"));
	tell("  owner uid: %u", geteuid());
	tell_condition(trigger);
	tell_errors(4, trigger);
	tell("  actions:");
	for_each_item(action, trigger, "actions") tell_action(action);
	tell("  errors: none");
}

static int list(struct controller *control)
{
	bool as_json = false;
	const struct flag flags[] = { { "json", 0, FLAG_SWITCH, .target = &as_json }, { 0 } };
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	if (flags_parse(control, flags, 0))
		return EXIT_FAILURE;
	OR_EXIT(control_report(control, sonde_ctl_list_triggers(control->ctl, &listing), NULL));
	if (as_json) {
		tell_json(sonde_ctl_listing_json(listing));
		return 0;
	}
	mi_triggers(listing);
	scoped_json struct json_object *all = json_tokener_parse(sonde_ctl_listing_json(listing));
	for_each_item(trigger, all, "triggers") tell_trigger(trigger);
	return 0;
}

static int remove_one(struct controller *control)
{
	const char *owner = NULL;
	const struct flag flags[] = { { "owner-uid", 0, FLAG_TEXT, .target = &owner }, { 0 } };
	if (flags_parse(control, flags, 1))
		return EXIT_FAILURE;
	if (!control->words[0])
		return complain("remove-trigger needs a trigger's name; 'sonde list-triggers' has them");
	OR_EXIT(flag_owner(owner));
	mi_trigger_named(control, control->words[0]);
	OR_EXIT(control_report(control, sonde_ctl_remove_trigger(control->ctl, control->words[0]), NULL));
	tell("Removed trigger `%s`.", control->words[0]);
	return 0;
}

const struct command list_triggers_command = {
	.name = "list-triggers",
	.summary = "show the triggers, and what went wrong with them",
	.help = "Usage: sonde list-triggers [--json]\n\n"
		"Lists the daemon's triggers by name, each with its condition, its actions and their "
		"errors.\n\n"
		"      --json  one JSON object, which also counts hits and executions\n",
	.control = list,
};

const struct command remove_trigger_command = {
	.name = "remove-trigger",
	.summary = "remove a trigger",
	.help = "Usage: sonde remove-trigger NAME\n\n"
		"Removes the trigger, and takes its probe out of every process. Actions that wait are not "
		"done.\n\n"
		"      --owner-uid UID  accepted if it is your own\n",
	.control = remove_one,
};
