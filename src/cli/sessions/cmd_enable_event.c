#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "cli/sessions/flags.h"
#include "cli/sessions/location.h"
#include "cli/sessions/loglevel.h"
#include "cli/sessions/xml/mi.h"
#include "language/events.h"

struct enabling {
	struct sonde_ctl_rule_options rule;
	bool all, is_tracepoint, is_syscall;
	const char *probe, *function, *uprobe, *userspace_probe, *loglevel, *loglevel_only;
	text_list exclusion_texts, scopes;
	const char *fetches; /* what follows the globs, with any 'if' */
	char *located;	     /* a uprobe, as a PROBE */
	struct target_flags targets;
	string_list exclusions;
	struct buffer excluding; /* the exclusions, as they appear in messages */
};

static void enabling_deinit(struct enabling *enabling)
{
	string_list_deinit(&enabling->exclusions);
	vec_deinit(&enabling->exclusion_texts);
	vec_deinit(&enabling->scopes);
	target_flags_deinit(&enabling->targets);
	free(enabling->located);
	buffer_deinit(&enabling->excluding);
}

static int add_exclusion(struct controller *control, const char *name, void *context)
{
	(void)control;
	struct enabling *enabling = context;
	buffer_format(&enabling->excluding, "%s \"%s\"", enabling->exclusions.count ? "," : " excluding",
		      name);
	vec_push(&enabling->exclusions, xstrdup(name));
	return 0;
}

static int read_kind(const struct controller *control, struct enabling *enabling)
{
	struct sonde_ctl_rule_options *rule = &enabling->rule;
	const char *uprobe = enabling->uprobe ?: enabling->userspace_probe;
	if ((enabling->is_syscall || uprobe) && !control->is_kernel_domain) {
		complain(uprobe ? "a uprobe goes with -k; with -u, use --probe=OBJECT@SYMBOL, which needs no "
				  "kernel"
				: "--syscall goes with -k");
		return STATUS_UNSUPPORTED;
	}
	if (enabling->is_tracepoint + enabling->is_syscall + !!enabling->probe + !!enabling->function +
		    !!enabling->uprobe + !!enabling->userspace_probe >
	    1)
		return complain("give only one of --tracepoint, --syscall, --probe, --function, --uprobe and "
				"--userspace-probe");
	if (uprobe)
		OR_EXIT(location_to_probe(uprobe, enabling->userspace_probe, &enabling->located));
	rule->probe = enabling->probe ?: enabling->function ?: enabling->located;
	rule->type = enabling->probe	    ? SONDE_CTL_PROBE
		     : enabling->function   ? SONDE_CTL_FUNCTION
		     : uprobe		    ? SONDE_CTL_UPROBE
		     : enabling->is_syscall ? SONDE_CTL_SYSCALL
					    : SONDE_CTL_TRACEPOINT;
	if (enabling->all && (rule->probe || control->words[0]))
		return complain("--all is every tracepoint; it takes no name and no probe");
	if (!enabling->all && !control->words[0])
		return complain("enable-event needs an event's name%s", rule->probe ? "" : ", or --all");
	return 0;
}

static int read_rule(struct controller *control, struct enabling *enabling)
{
	struct sonde_ctl_rule_options *rule = &enabling->rule;
	OR_EXIT(read_kind(control, enabling));
	if (enabling->loglevel && enabling->loglevel_only)
		return complain("give --loglevel or --loglevel-only, not both");
	const char *level = enabling->loglevel ? enabling->loglevel : enabling->loglevel_only;
	if (level && complain_of(loglevel_parse(level, &rule->loglevel)))
		return STATUS_INVALID;
	if (level && control->is_kernel_domain)
		complain("the kernel's events have no log level, so that option changes nothing");
	else if (level)
		rule->level_match = enabling->loglevel ? SONDE_CTL_LEVEL_AS_SEVERE : SONDE_CTL_LEVEL_ONLY;
	OR_EXIT(flag_targets(control, &enabling->targets));
	rule->pids = enabling->targets.pids.items;
	rule->pid_count = enabling->targets.pids.count;
	rule->cgroups = enabling->targets.folders.items;
	rule->no_children = enabling->targets.has_no_children;
	vec_for_each(text, &enabling->exclusion_texts)
		OR_EXIT(control_for_each(control, *text, add_exclusion, enabling));
	vec_push(&enabling->exclusions, NULL);
	rule->exclusions = (const char *const *)enabling->exclusions.items;
	vec_push(&enabling->scopes, NULL);
	rule->within = enabling->scopes.count > 1 ? enabling->scopes.items : NULL;
	return 0;
}

/* As in LTTng, '*' with no type is the kernel's system calls too. */
static enum sonde_ctl_code ask(const struct controller *control, const struct enabling *enabling,
			       const char **channel)
{
	struct sonde_ctl_rule_options rule = enabling->rule;
	enum sonde_ctl_code code = sonde_ctl_enable_event(control->ctl, control->session, &rule, channel);
	if (!control->is_kernel_domain || rule.type != SONDE_CTL_TRACEPOINT || enabling->is_tracepoint ||
	    strcmp(rule.name, "*") != 0 || (code && code != SONDE_CTL_ALREADY_ENABLED))
		return code;
	if (!code)
		control_report(control, code, NULL);
	rule.type = SONDE_CTL_SYSCALL;
	enum sonde_ctl_code second = sonde_ctl_enable_event(control->ctl, control->session, &rule, channel);
	if (second != SONDE_CTL_ALREADY_ENABLED || code)
		return second;
	*channel = rule.channel ?: "channel0";
	return SONDE_CTL_OK;
}

static int enable_one(struct controller *control, const char *glob, void *context)
{
	static const struct outcome outcomes[] = {
		{ SONDE_CTL_NO_DAEMON, STATUS_NO_DAEMON },
		{ SONDE_CTL_NO_SESSION, STATUS_NO_SESSION },
		{ SONDE_CTL_ALREADY_ENABLED, STATUS_RULE_ENABLED },
		{ SONDE_CTL_NEEDS_CHANNEL, STATUS_NEEDS_CHANNEL },
		{ SONDE_CTL_BAD_FILTER, STATUS_BAD_FILTER },
		{ SONDE_CTL_OK, EXIT_FAILURE },
	};
	struct enabling *enabling = context;
	const char *channel = NULL;
	const char *filter = enabling->rule.filter;
	const char *excluding = buffer_text(&enabling->excluding);
	scoped_free char *name = xformat("%s%s", glob, enabling->fetches);
	enabling->rule.name = name;
	enum sonde_ctl_code code = ask(control, enabling, &channel);
	mi_enabled_event(&enabling->rule, !code);
	OR_EXIT(control_report(control, code,
			       enabling->all && code != SONDE_CTL_BAD_FILTER ? NULL : outcomes));
	const char *domain = control_domain_word(control);
	const char *kind = enabling->is_syscall	     ? "system calls"
			   : enabling->is_tracepoint ? "tracepoints"
						     : "events";
	if (filter && enabling->all)
		tell("Filter '%s' successfully set", filter);
	else if (filter)
		tell("Event %s%s: Filter '%s' successfully set", name, excluding, filter);
	else if (enabling->all)
		tell("All %s %s%s are enabled in channel %s", domain, kind, excluding, channel);
	else
		tell("%s event %s%s created in channel %s", domain, name, excluding, channel);
	return 0;
}

static int run(struct controller *control)
{
	scoped(enabling_deinit) struct enabling enabling = { .rule.size = sizeof(enabling.rule) };
	const struct flag flags[] = {
		SESSION_FLAG(control),
		DOMAIN_FLAGS(control),
		AGENT_FLAGS,
		{ "channel", 'c', FLAG_TEXT, .target = &enabling.rule.channel },
		{ "all", 'a', FLAG_SWITCH, .target = &enabling.all },
		{ "tracepoint", 0, FLAG_SWITCH, .target = &enabling.is_tracepoint },
		{ "syscall", 0, FLAG_SWITCH, .target = &enabling.is_syscall },
		{ "probe", 0, FLAG_TEXT, .target = &enabling.probe },
		{ "function", 0, FLAG_TEXT, .target = &enabling.function },
		{ "filter", 'f', FLAG_TEXT, .target = &enabling.rule.filter },
		{ "exclude", 'x', FLAG_TEXTS, .target = &enabling.exclusion_texts },
		{ "within", 0, FLAG_TEXTS, .target = &enabling.scopes },
		{ "depth", 0, FLAG_COUNT, &enabling.rule.depth, .then = flag_above_zero },
		{ "sample", 0, FLAG_COUNT, &enabling.rule.sample, .then = flag_above_zero },
		{ "rate", 0, FLAG_COUNT, &enabling.rule.rate, .then = flag_above_zero },
		{ "loglevel", 0, FLAG_TEXT, .target = &enabling.loglevel },
		{ "loglevel-only", 0, FLAG_TEXT, .target = &enabling.loglevel_only },
		TARGET_FLAGS(&enabling.targets),
		{ "all-processes", 0, FLAG_SWITCH, .target = &enabling.rule.all_processes },
		{ "uprobe", 0, FLAG_TEXT, .target = &enabling.uprobe },
		{ "userspace-probe", 0, FLAG_TEXT, .target = &enabling.userspace_probe },
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 1));
	OR_EXIT(control_need_domain(control));
	OR_EXIT(read_rule(control, &enabling));
	OR_EXIT(control_need_session(control, NULL));
	const char *text = enabling.all ? "*" : control->words[0];
	scoped_free char *globs =
		xstrndup(text, enabling.rule.probe ? strlen(text) : events_glob_length(text));
	enabling.fetches = text + strlen(globs);
	return control_for_each(control, globs, enable_one, &enabling);
}

const struct command enable_event_command = {
	.name = "enable-event",
	.summary = "add a rule: a probe, a function, tracepoints or system calls",
	.help = "Usage: sonde enable-event (-u | -k) NAME (--probe PROBE | --function PROBE) [OPTION...]\n"
		"       sonde enable-event (-u | -k) (GLOB[,GLOB...] | --all) [OPTION...]\n"
		"       sonde enable-event -u 'GLOB[,GLOB...] [FETCH...] [if EXPR]' [OPTION...]\n"
		"       sonde enable-event -k --syscall (GLOB[,GLOB...] | --all) [OPTION...]\n"
		"       sonde enable-event -k NAME (--uprobe PROBE | --userspace-probe LOCATION) "
		"[OPTION...]\n\n"
		"Adds a rule, or enables the same one again. In an active session it is in force on "
		"return.\n\n"
		"  -u, --userspace             in user space\n"
		"  -k, --kernel                in the kernel, for every process unless --pid or 'track -k'\n"
		"      --probe PROBE           a place in the code, with values, as for 'sonde record'\n"
		"      --function PROBE        entry to and exit from a function: NAME_entry and NAME_exit\n"
		"      --syscall               system calls: syscall_entry_NAME and syscall_exit_NAME\n"
		"      --uprobe PROBE          a place in user code, or PATH:0xOFFSET, through the kernel\n"
		"      --userspace-probe LOC   the same, as [elf:]PATH:SYMBOL or sdt:PATH:PROVIDER:NAME\n"
		"  -s, --session SESSION       instead of the current one\n"
		"  -c, --channel CHANNEL       instead of channel0; it is made if need be\n"
		"  -f, --filter EXPR           record only when EXPR holds\n"
		"      --pid PID[,PID...]      only in these processes and their descendants\n"
		"      --no-children           but not in their descendants\n"
		"      --cgroup PATH           only in the processes of a cgroup, now and later\n"
		"      --unit NAME             the same for a systemd unit\n"
		"      --container ID          the same for a container\n"
		"      --all-processes         in every running process that has the probe's library\n"
		"  -a, --all                   every tracepoint, like '*'; with -k, every system call too\n"
		"  -x, --exclude GLOB[,...]    but not these tracepoints or functions\n"
		"      --within PROBE          only while the thread is inside a call that PROBE accepts\n"
		"      --depth N               only N levels of the function's calls\n"
		"      --sample N              one hit or call in N; the rest are counted as skipped\n"
		"      --rate N                at most N hits or calls a second\n"
		"      --loglevel LEVEL        only tracepoints at least this severe: EMERG ... INFO ... "
		"DEBUG\n"
		"      --loglevel-only LEVEL   only those of just this level\n\n"
		"With -u, a probe reaches what 'sonde run' starts, running processes whose executable is its "
		"OBJECT,\n"
		"and, for a library, the processes that --pid, 'sonde track' or --all-processes names.\n\n"
		"Examples:\n"
		"  sonde enable-event -u order --probe='./shop@shop.c:14 id total' --filter='total > 200'\n"
		"  sonde enable-event -u query --function=libsqlite3.so.0@sqlite3_exec --pid=4242\n"
		"  sonde enable-event -k 'sched_switch,irq_*'\n"
		"  sonde enable-event -k open --uprobe=./a.out@main.c:42\n",
	.control = run,
};
