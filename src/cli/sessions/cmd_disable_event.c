#include "cli/sessions/flags.h"
#include "cli/sessions/xml/mi.h"

/* As LTTng's messages have them. */
static const char *const type_words[] = {
	[SONDE_CTL_TRACEPOINT] = "tracepoint", [SONDE_CTL_PROBE] = "probe",
	[SONDE_CTL_FUNCTION] = "function",     [SONDE_CTL_SYSCALL] = "system call",
	[SONDE_CTL_UPROBE] = "uprobe",
};

struct disabling {
	const char *channel;
	bool has_type;
	enum sonde_ctl_rule_type type;
};

static int read_type(const bool *is_given, struct disabling *disabling)
{
	for (enum sonde_ctl_rule_type type = 0; type < COUNT_OF(type_words); type++) {
		if (!is_given[type])
			continue;
		if (disabling->has_type)
			return complain(
				"give only one of --tracepoint, --syscall, --probe, --function and --uprobe");
		disabling->has_type = true;
		disabling->type = type;
	}
	return 0;
}

/* A NULL name is every rule. */
static int disable_one(struct controller *control, const char *name, void *context)
{
	static const struct outcome outcomes[] = {
		{ SONDE_CTL_NO_DAEMON, STATUS_NO_DAEMON },
		{ SONDE_CTL_NO_SESSION, STATUS_NO_SESSION },
		{ SONDE_CTL_NO_CHANNEL, STATUS_UNKNOWN_CHANNEL },
		{ SONDE_CTL_NO_RULE, STATUS_UNKNOWN_RULE },
		{ SONDE_CTL_NEEDS_CHANNEL, STATUS_NEEDS_CHANNEL },
		{ SONDE_CTL_OK, EXIT_FAILURE },
	};
	const struct disabling *disabling = context;
	const char *channel = disabling->channel;
	enum sonde_ctl_code code =
		disabling->has_type
			? sonde_ctl_disable_event_of_type(control->ctl, control->session, channel, name,
							  disabling->type, &channel)
			: sonde_ctl_disable_event(control->ctl, control->session, channel, name, &channel);
	mi_disabled_event(channel, name, !code);
	OR_EXIT(control_report(control, code, outcomes));
	const char *domain = control_domain_word(control);
	const char *type = disabling->has_type ? type_words[disabling->type] : "any";
	if (name)
		tell("%s %s of type %s disabled in channel %s for session %s", domain, name, type, channel,
		     control->session);
	else
		tell("All %s events of type %s are disabled in channel %s", domain, type, channel);
	return 0;
}

static int run(struct controller *control)
{
	struct disabling disabling = { 0 };
	bool all = false, types[COUNT_OF(type_words)] = { 0 };
	const struct flag flags[] = {
		SESSION_FLAG(control),
		DOMAIN_FLAGS(control),
		AGENT_FLAGS,
		{ "channel", 'c', FLAG_TEXT, .target = &disabling.channel },
		{ "all-events", 'a', FLAG_SWITCH, .target = &all },
		{ "all", 0, FLAG_SWITCH, .target = NULL }, /* of any type */
		{ "tracepoint", 0, FLAG_SWITCH, .target = &types[SONDE_CTL_TRACEPOINT] },
		{ "probe", 0, FLAG_SWITCH, .target = &types[SONDE_CTL_PROBE] },
		{ "function", 0, FLAG_SWITCH, .target = &types[SONDE_CTL_FUNCTION] },
		{ "syscall", 0, FLAG_SWITCH, .target = &types[SONDE_CTL_SYSCALL] },
		{ "uprobe", 0, FLAG_SWITCH, .target = &types[SONDE_CTL_UPROBE] },
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 1));
	OR_EXIT(control_need_domain(control));
	OR_EXIT(read_type(types, &disabling));
	if (all == (control->words[0] != NULL))
		return complain("disable-event needs either a rule's name or --all-events");
	OR_EXIT(control_need_session(control, NULL));
	return all ? disable_one(control, NULL, &disabling)
		   : control_for_each(control, control->words[0], disable_one, &disabling);
}

const struct command disable_event_command = {
	.name = "disable-event",
	.summary = "switch off a rule",
	.help = "Usage: sonde disable-event (-u | -k) (NAME[,NAME...] | --all-events) [OPTION...]\n\n"
		"Disables the rules that were given just this NAME; a glob here is a name like any other.\n\n"
		"  -a, --all-events       every rule of the channel\n"
		"  -c, --channel CHANNEL  instead of channel0\n"
		"  -s, --session SESSION  instead of the current one\n"
		"      --tracepoint, --syscall, --probe, --function, --uprobe\n"
		"                         only rules of this type\n",
	.control = run,
};
