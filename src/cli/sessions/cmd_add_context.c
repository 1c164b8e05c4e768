#include <string.h>

#include "base/buffer.h"
#include "cli/sessions/flags.h"
#include "cli/sessions/xml/mi.h"
#include "model/context.h"

static int list_contexts(bool as_json)
{
	scoped(buffer_deinit) struct buffer names = { 0 };
	for (size_t i = 0; context_name_at(i); i++) {
		buffer_format(&names, "%s\"%s\"", i ? "," : "", context_name_at(i));
		mi_context(context_name_at(i));
		if (!as_json)
			tell("%s", context_name_at(i));
	}
	if (as_json)
		printf("{\"contexts\":[%s]}\n", buffer_text(&names));
	return 0;
}

static int add_one(struct controller *control, const char *channel, const char *event, const char *type)
{
	if (control_report(control,
			   sonde_ctl_add_context(control->ctl, control->session, channel, event, type), NULL))
		return STATUS_WARNING;
	mi_context(type);
	if (event)
		tell("%s context %s added to event %s", control_domain_word(control), type, event);
	else if (channel)
		tell("%s context %s added to channel %s", control_domain_word(control), type, channel);
	else
		tell("%s context %s added to all channels", control_domain_word(control), type);
	return 0;
}

static int run(struct controller *control)
{
	scoped_vec text_list types = { 0 };
	const char *channel = NULL, *event = NULL;
	bool lists = false, as_json = false;
	const struct flag flags[] = {
		SESSION_FLAG(control),
		DOMAIN_FLAGS(control),
		AGENT_FLAGS,
		{ "channel", 'c', FLAG_TEXT, .target = &channel },
		{ "event", 'e', FLAG_TEXT, .target = &event },
		{ "type", 't', FLAG_TEXTS, .target = &types },
		{ "list", 0, FLAG_SWITCH, .target = &lists },
		{ "json", 0, FLAG_SWITCH, .target = &as_json },
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 0));
	if (lists)
		return list_contexts(as_json);
	if (as_json)
		return complain("--json goes with --list");
	vec_for_each(type, &types) {
		const struct context *context;
		/* The daemon checks the one name that only the kernel has. */
		if (strcmp(*type, "callstack-kernel") != 0 && complain_of(context_find(*type, &context)))
			return STATUS_FATAL;
	}
	OR_EXIT(control_need_domain(control));
	if (!types.count)
		return complain("add-context needs -t TYPE; --list shows the types");
	OR_EXIT(control_need_session(control, NULL));
	int status = 0;
	vec_for_each(type, &types)
		status |= add_one(control, channel, event, *type);
	return status;
}

const struct command add_context_command = {
	.name = "add-context",
	.summary = "record more with each event, such as the thread's name",
	.help = "Usage: sonde add-context (-u | -k) -t TYPE [-t TYPE...] [-c CHANNEL] [-e NAME] [-s "
		"SESSION]\n"
		"       sonde add-context --list [--json]\n\n"
		"Adds fields to the events of every channel. It can be done while recording.\n\n"
		"  -t, --type TYPE        such as vpid, vtid, procname, ip or backtrace; --list shows all\n"
		"                         with -k: pid, tid, vpid, vtid, procname, cpu_id or backtrace\n"
		"  -c, --channel CHANNEL  only to this channel's events\n"
		"  -e, --event NAME       only to the events of the rules with this name\n"
		"  -s, --session SESSION  instead of the current one\n\n"
		"Example:\n"
		"  sonde add-context -u -t procname -e order\n",
	.control = run,
};
