/*
 * The arguments come in sections: each --condition or --action is followed by options of its own, and one
 * name means different things in different sections. So the words are first divided, and each part is then
 * parsed as a command line by itself.
 */
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/sessions/flags.h"
#include "cli/sessions/location.h"
#include "cli/sessions/loglevel.h"
#include "cli/sessions/xml/mi.h"
#include "ctl/wire.h"

struct action {
	struct sonde_ctl_action_options options;
	struct sonde_ctl_snapshot_options snapshot;
};

struct adding {
	struct controller *control;
	char **next; /* the words that are left */
	struct sonde_ctl_trigger_options trigger;
	bool has_condition;
	struct sonde_ctl_rule_options rule;
	struct target_flags targets;
	text_list exclusions, captures, scopes;
	char *located;		      /* a uprobe, as a PROBE */
	VEC(struct action *) actions; /* each begins with its options */
};

static const struct rule_type {
	const char *name;
	bool is_kernel;
	enum sonde_ctl_rule_type type;
	enum sonde_ctl_phase phase;
} rule_types[] = {
	{ "user", false, SONDE_CTL_TRACEPOINT, 0 },
	{ "user:tracepoint", false, SONDE_CTL_TRACEPOINT, 0 },
	{ "user:probe", false, SONDE_CTL_PROBE, 0 },
	{ "user:function", false, SONDE_CTL_FUNCTION, SONDE_CTL_EXIT },
	{ "kernel", true, SONDE_CTL_TRACEPOINT, 0 },
	{ "kernel:tracepoint", true, SONDE_CTL_TRACEPOINT, 0 },
	{ "kernel:kprobe", true, SONDE_CTL_PROBE, 0 },
	{ "kernel:uprobe", true, SONDE_CTL_UPROBE, 0 },
	{ "kernel:function", true, SONDE_CTL_FUNCTION, SONDE_CTL_EXIT },
	{ "kernel:syscall", true, SONDE_CTL_SYSCALL, 0 },
	{ "kernel:syscall:entry+exit", true, SONDE_CTL_SYSCALL, 0 },
	{ "kernel:syscall:entry", true, SONDE_CTL_SYSCALL, SONDE_CTL_ENTRY },
	{ "kernel:syscall:exit", true, SONDE_CTL_SYSCALL, SONDE_CTL_EXIT },
};

static void adding_deinit(struct adding *adding)
{
	vec_for_each(action, &adding->actions)
		free(*action);
	vec_deinit(&adding->actions);
	vec_deinit(&adding->exclusions);
	vec_deinit(&adding->captures);
	vec_deinit(&adding->scopes);
	target_flags_deinit(&adding->targets);
	free(adding->located);
}

/* Returns how many words the option at `words` takes, or 0 if it is none of the flags. */
static size_t option_length(const struct flag *flags, char *const *words)
{
	const char *word = *words;
	bool is_long = skip_prefix(&word, "--");
	size_t length = strcspn(word, "=");
	for (const struct flag *flag = flags; flag->name; flag++) {
		if (is_long ? strlen(flag->name) != length || strncmp(word, flag->name, length) != 0
			    : !flag->letter || word[1] != flag->letter)
			continue;
		bool has_value = is_long ? word[length] : word[2];
		return flag->kind != FLAG_SWITCH && !has_value && words[1] ? 2 : 1;
	}
	return 0;
}

/* Parses so many of the words that are left. `word` gets the one that is no option, if one is allowed. */
static int parse_words(struct adding *adding, const struct flag *flags, size_t count, const char **word)
{
	struct controller part = *adding->control;
	scoped_free char **words = xalloc(count + 2, sizeof(*words));
	words[0] = part.argv[0];
	memcpy(words + 1, adding->next, count * sizeof(*words));
	adding->next += count;
	part.argc = (int)count + 1;
	part.argv = words;
	optind = 0;
	if (flags_parse(&part, flags, !!word))
		return EXIT_FAILURE;
	if (word)
		*word = part.words[0];
	return 0;
}

/* A section ends at the first option that is not its own. */
static int parse_section(struct adding *adding, const struct flag *flags, const char **word)
{
	size_t count = 0;
	for (size_t length = 1; adding->next[count] && length; count += length)
		length = *adding->next[count] == '-' ? option_length(flags, adding->next + count) : 1;
	return parse_words(adding, flags, count, word);
}

static int choose(const char *what, const char *name, const char *const *names, unsigned count,
		  unsigned *choice)
{
	scoped(buffer_deinit) struct buffer known = { 0 };
	for (*choice = 0; *choice < count; ++*choice) {
		if (!strcmp(name, names[*choice]))
			return 0;
		buffer_format(&known, "%s%s", *choice ? ", " : "", names[*choice]);
	}
	return complain("no %s '%s'; there are %s", what, name, buffer_text(&known));
}

static int read_rule_type(struct adding *adding, const text_list *texts, const struct rule_type **found)
{
	const char *names[COUNT_OF(rule_types)];
	unsigned choice;
	if (texts->count != 1)
		return complain(
			"an event rule needs one --type, such as user; see 'sonde add-trigger --help'");
	const char *text = texts->items[0];
	if (starts_with(text, "jul") || starts_with(text, "log4j") || starts_with(text, "python"))
		return complain("Sonde lacks LTTng's --type=%s: " NO_AGENTS, text);
	scoped_free char *whole = xformat(
		"%s%s", starts_with(text, "syscall") || !strcmp(text, "kprobe") ? "kernel:" : "", text);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		names[i] = rule_types[i].name;
	OR_EXIT(choose("type of rule", whole, names, COUNT_OF(names), &choice));
	*found = &rule_types[choice];
	adding->rule.type = (*found)->type;
	adding->trigger.phase = (*found)->phase;
	sonde_ctl_set_domain(adding->control->ctl, (*found)->is_kernel ? SONDE_CTL_KERNEL : SONDE_CTL_USER);
	return 0;
}

/* LEVEL, LEVEL.. or just the dots. */
static int read_level(const char *text, struct sonde_ctl_rule_options *rule)
{
	if (!text || !strcmp(text, ".."))
		return 0;
	bool is_range = texts_are_equal(strchr(text, '.'), "..");
	scoped_free char *name = xstrndup(text, strlen(text) - (is_range ? 2 : 0));
	rule->level_match = is_range ? SONDE_CTL_LEVEL_AS_SEVERE : SONDE_CTL_LEVEL_ONLY;
	return complain_of(loglevel_parse(name, &rule->loglevel));
}

static const char *const *ended_list(text_list *list)
{
	vec_push(list, NULL);
	return list->count > 1 ? list->items : NULL;
}

static int read_event_rule(struct adding *adding)
{
	struct sonde_ctl_rule_options *rule = &adding->rule;
	scoped_vec text_list types = { 0 };
	const char *level = NULL, *event_name = NULL;
	const struct flag flags[] = {
		{ "type", 't', FLAG_TEXTS, .target = &types },
		{ "name", 'n', FLAG_TEXT, .target = &rule->name },
		{ "filter", 'f', FLAG_TEXT, .target = &rule->filter },
		{ "exclude-name", 'x', FLAG_TEXTS, .target = &adding->exclusions },
		{ "log-level", 'l', FLAG_TEXT, .target = &level },
		{ "location", 'L', FLAG_TEXT, .target = &rule->probe },
		{ "event-name", 'E', FLAG_TEXT, .target = &event_name },
		{ "capture", 0, FLAG_TEXTS, .target = &adding->captures },
		{ "within", 0, FLAG_TEXTS, .target = &adding->scopes },
		{ "all-processes", 0, FLAG_SWITCH, .target = &rule->all_processes },
		TARGET_FLAGS(&adding->targets),
		{ 0 },
	};
	const struct rule_type *type = NULL;
	OR_EXIT(parse_section(adding, flags, NULL));
	OR_EXIT(read_rule_type(adding, &types, &type));
	bool has_glob = rule->type == SONDE_CTL_TRACEPOINT || rule->type == SONDE_CTL_SYSCALL;
	if (has_glob ? rule->probe || event_name : !rule->probe || rule->name)
		return complain("a rule of type %s %s", type->name,
				has_glob ? "takes --name, and neither --location nor --event-name"
					 : "needs a --location, and takes no --name");
	if (rule->type == SONDE_CTL_UPROBE) {
		OR_EXIT(location_to_probe(rule->probe, true, &adding->located));
		rule->probe = adding->located;
	}
	OR_EXIT(read_level(level, rule));
	OR_EXIT(flag_targets(adding->control, &adding->targets));
	rule->name = rule->name ?: event_name ?: "*";
	rule->pids = adding->targets.pids.items;
	rule->pid_count = adding->targets.pids.count;
	rule->cgroups = adding->targets.folders.items;
	rule->no_children = adding->targets.has_no_children;
	rule->exclusions = ended_list(&adding->exclusions);
	rule->within = ended_list(&adding->scopes);
	adding->trigger.captures = ended_list(&adding->captures);
	adding->trigger.rule = rule;
	return 0;
}

static int read_session_condition(struct adding *adding)
{
	struct sonde_ctl_trigger_options *trigger = &adding->trigger;
	const char *domain = "user", *size = NULL, *ratio = NULL;
	const struct flag flags[] = {
		{ "session", 's', FLAG_TEXT, .target = &trigger->session },
		{ "channel", 'c', FLAG_TEXT, .target = &trigger->channel },
		{ "domain", 'd', FLAG_TEXT, .target = &domain },
		{ "threshold-size", 0, FLAG_TEXT, .target = &size },
		{ "threshold-ratio", 0, FLAG_TEXT, .target = &ratio },
		{ 0 },
	};
	unsigned choice;
	char *end = NULL;
	OR_EXIT(parse_section(adding, flags, NULL));
	OR_EXIT(choose("domain", domain, (const char *[]){ "user", "kernel" }, 2, &choice));
	sonde_ctl_set_domain(adding->control->ctl, choice ? SONDE_CTL_KERNEL : SONDE_CTL_USER);
	OR_EXIT(flag_size("threshold-size", size, &trigger->threshold_size));
	trigger->threshold_ratio = ratio ? strtod(ratio, &end) : 0;
	if (ratio && (end == ratio || *end))
		return complain("--threshold-ratio: '%s' is no number; write it like 0.75", ratio);
	bool needs_threshold = trigger->condition < SONDE_CTL_ROTATION_STARTS;
	if (!!size + !!ratio != needs_threshold)
		return complain("the condition %s %s", condition_names[trigger->condition],
				needs_threshold ? "needs one threshold" : "takes no threshold");
	return 0;
}

static int read_condition(struct adding *adding, const char *name)
{
	unsigned condition;
	if (adding->has_condition)
		return complain("a trigger has one --condition; add another trigger for the second");
	OR_EXIT(choose("condition", name, condition_names, CONDITION_COUNT, &condition));
	adding->has_condition = true;
	adding->trigger.condition = condition;
	return condition == SONDE_CTL_EVENT_RULE_MATCHES ? read_event_rule(adding)
							 : read_session_condition(adding);
}

static int read_policy(const char *text, struct sonde_ctl_action_options *action)
{
	const char *count = text;
	uint64_t *number = skip_prefix(&count, "every:")	? &action->every
			   : skip_prefix(&count, "once-after:") ? &action->once_after
								: NULL;
	if (!number || error_drop(parse_count(count, number)) || !*number)
		return complain("--rate-policy: '%s' is neither every:COUNT nor once-after:COUNT, with a "
				"COUNT above 0",
				text);
	return 0;
}

static int read_snapshot_output(struct sonde_ctl_snapshot_options *snapshot, const char *url,
				const char *size)
{
	if (snapshot->path && (url || *snapshot->path != '/'))
		return complain(url ? "give --path or --url, not both" : "--path must be absolute");
	OR_EXIT(flag_size("max-size", size, &snapshot->max_size));
	return flag_output(url, &snapshot->path, &snapshot->url, snapshot->data_url);
}

static int read_action(struct adding *adding, const char *name)
{
	unsigned type;
	OR_EXIT(choose("action", name, action_type_names, ACTION_TYPE_COUNT, &type));
	struct action *action = xalloc(1, sizeof(*action));
	*action = (struct action){ { sizeof(action->options), .type = type, .snapshot = &action->snapshot },
				   { .size = sizeof(action->snapshot) } };
	vec_push(&adding->actions, action);
	const char *policy = NULL, *url = NULL, *size = NULL;
	struct flag flags[] = {
		{ "rate-policy", 0, FLAG_TEXT, .target = &policy },
		{ "name", 'n', FLAG_TEXT, .target = &action->snapshot.name },
		{ "max-size", 'm', FLAG_TEXT, .target = &size },
		{ "path", 0, FLAG_TEXT, .target = &action->snapshot.path },
		{ "url", 0, FLAG_TEXT, .target = &url },
		NETWORK_FLAGS(action->snapshot),
		{ 0 },
	};
	if (type != SONDE_CTL_SNAPSHOT_SESSION)
		flags[1] = (struct flag){ 0 };
	OR_EXIT(parse_section(adding, flags, type == SONDE_CTL_NOTIFY ? NULL : &action->options.session));
	if (type != SONDE_CTL_NOTIFY && !action->options.session)
		return complain("the action %s needs a session's name", name);
	OR_EXIT(policy ? read_policy(policy, &action->options) : 0);
	return read_snapshot_output(&action->snapshot, url, size);
}

/* Whether the help has the option, which then belongs to some section. */
static bool is_of_a_section(const char *word)
{
	size_t length = strcspn(word, "=");
	for (const char *at = add_trigger_command.help; length > 2 && (at = strstr(at, "--")); at += 2) {
		if (!strncmp(at, word, length) && strchr(" ,=\n", at[length]))
			return true;
	}
	return false;
}

static int run(struct controller *control)
{
	scoped(adding_deinit) struct adding adding = { control, control->argv + 1,
						       .trigger.size = sizeof(adding.trigger),
						       .rule.size = sizeof(adding.rule) };
	const char *owner = NULL;
	while (*adding.next) {
		const char *condition = NULL, *action = NULL;
		const struct flag flags[] = {
			{ "condition", 0, FLAG_TEXT, .target = &condition },
			{ "action", 0, FLAG_TEXT, .target = &action },
			{ "name", 0, FLAG_TEXT, .target = &adding.trigger.name },
			{ "owner-uid", 0, FLAG_TEXT, .target = &owner },
			{ 0 },
		};
		size_t length = **adding.next == '-' ? option_length(flags, adding.next) : 0;
		if (!length && is_of_a_section(*adding.next))
			return complain("'%s' must follow a --condition or an --action that takes it; see "
					"'sonde add-trigger --help'",
					*adding.next);
		OR_EXIT(parse_words(&adding, flags, length ?: 1, NULL));
		OR_EXIT(condition ? read_condition(&adding, condition)
			: action  ? read_action(&adding, action)
				  : 0);
	}
	if (!adding.has_condition || !adding.actions.count)
		return complain("a trigger needs %s; see 'sonde add-trigger --help'",
				adding.has_condition ? "an --action" : "a --condition");
	OR_EXIT(flag_owner(owner));
	scoped_vec VEC(const struct sonde_ctl_action_options *) actions = { 0 };
	vec_for_each(action, &adding.actions)
		vec_push(&actions, &(*action)->options);
	vec_push(&actions, NULL);
	adding.trigger.actions = actions.items;
	const char *name;
	OR_EXIT(control_report(control, sonde_ctl_add_trigger(control->ctl, &adding.trigger, &name), NULL));
	tell("Added trigger `%s`.", name);
	mi_trigger_named(control, name);
	return 0;
}

const struct command add_trigger_command = {
	.name = "add-trigger",
	.summary = "act on sessions, or notify, when something happens",
	.help = "Usage: sonde add-trigger [--name NAME] --condition CONDITION [OPTION...]\n"
		"                         (--action ACTION [OPTION...])...\n\n"
		"Adds a trigger to the daemon. Each time that its condition is met, its actions follow in "
		"order.\n\n"
		"      --name NAME            before --condition: the trigger's name (default: triggerN)\n"
		"      --owner-uid UID        accepted if it is your own\n"
		"      --condition CONDITION  event-rule-matches, channel-buffer-usage-ge,\n"
		"                             channel-buffer-usage-le, session-consumed-size-ge,\n"
		"                             session-rotation-starts or session-rotation-finishes\n"
		"      --action ACTION        notify, or with a session's name after it, start-session,\n"
		"                             stop-session, rotate-session or snapshot-session\n\n"
		"After event-rule-matches:\n"
		"  -t, --type TYPE            user, user:probe, user:function, kernel, kernel:kprobe,\n"
		"                             kernel:uprobe, kernel:function or syscall[:entry|:exit]\n"
		"  -n, --name GLOB            of tracepoints or system calls, or sonde:killed\n"
		"  -x, --exclude-name GLOB    but not these\n"
		"  -l, --log-level LEVEL[..]  just this level, or with the dots, at least as severe\n"
		"  -L, --location PROBE       of a probe or function, with any values to fetch\n"
		"  -E, --event-name NAME      what its event is called\n"
		"  -f, --filter EXPR          only when EXPR holds\n"
		"      --capture FIELD        put FIELD, FIELD[2] or $ctx.NAME in notifications\n"
		"      --pid PID[,PID...]     only in these processes; --no-children, --cgroup, --unit,\n"
		"                             --container, --all-processes and --within are as for a rule\n\n"
		"After the other conditions:\n"
		"  -s, --session SESSION      the session to watch\n"
		"  -c, --channel CHANNEL      for buffer usage\n"
		"  -d, --domain user          the channel's domain\n"
		"      --threshold-size SIZE  in bytes, or like 100M\n"
		"      --threshold-ratio R    for buffer usage, from 0 to 1\n\n"
		"After an action:\n"
		"      --rate-policy POLICY   every:COUNT or once-after:COUNT (default: every:1)\n"
		"      --path DIR, --url URL  for a snapshot, in place of the session's output; --name,\n"
		"                             --max-size, --ctrl-url and --data-url are as for 'sonde "
		"snapshot'\n\n"
		"Examples:\n"
		"  sonde add-trigger --condition=event-rule-matches --type=user --name='shop:*' \\\n"
		"      --log-level=ERR.. --action=snapshot-session flight\n"
		"  sonde add-trigger --condition=event-rule-matches --type=user:function \\\n"
		"      --location='./shop@checkout if duration_ns > 1s' --action=stop-session web\n",
	.control = run,
};
