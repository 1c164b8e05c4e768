/* From a request to a rule that is known to make sense. */
#include <string.h>
#include <sys/stat.h>

#include "daemon/rule_sense.h"
#include "daemon/rules.h"
#include "language/events.h"
#include "resolve/elf/names.h"
#include "resolve/place.h"

#define RULE_NAME_LIMIT 4096
#define SCOPE_LIMIT 64
#define LEAST_SEVERE_LOGLEVEL 14

static const enum probe_use uses[CTF_DOMAIN_COUNT][RULE_TYPE_COUNT] = {
	[CTF_DOMAIN_USER] = { PROBE_ON_EVENTS, PROBE_AT_PLACE, PROBE_ON_CALLS },
	[CTF_DOMAIN_KERNEL] = { PROBE_ON_KERNEL_EVENTS, PROBE_IN_KERNEL, PROBE_ON_KERNEL_CALLS,
				PROBE_ON_SYSTEM_CALLS, PROBE_BY_UPROBE },
};

void rules_destroy(struct daemon_rule *rule)
{
	probe_destroy(rule->probe);
	probe_destroy(rule->events);
	vec_for_each(scope, &rule->scopes)
		probe_destroy(scope->probe);
	vec_deinit(&rule->scopes);
	string_list_deinit(&rule->contexts);
	string_list_deinit(&rule->exclusions);
	targets_deinit(&rule->targets);
	free(rule->folder);
	free(rule->filter);
	free(rule->name);
	free(rule);
}

/* Lists the processes that were named, and of the others one for each program. */
static void list_programs(const struct targets *targets, pid_list *pids)
{
	scoped(map_deinit) struct map programs = { 0 };
	scoped_vec pid_list members = { 0 };
	vec_for_each(pid, &targets->pids.ids)
		vec_push(pids, (pid_t)*pid);
	if (targets->service)
		process_set_list(targets->service, &members);
	vec_for_each(pid, &members) {
		scoped_free char *program = procfs_program(*pid);
		bool is_named = pids->count && *pid == pids->items[0];
		if (!is_named && !map_get(&programs, hash_text(0, program)))
			vec_push(pids, *pid);
		map_put(&programs, hash_text(0, program), true);
	}
}

/* With no path to its object, a probe is tried in the rule's processes, of which one must have it. */
static struct error *try_in_rule(const struct call *call, const struct daemon_rule *rule,
				 const struct probe *probe, enum probe_use use, bool *is_in_library)
{
	const struct resolve_options *options = &call->daemon->resolve;
	scoped_vec pid_list pids = { 0 };
	if (!probe_use_is_kernel(rule->use) &&
	    !(probe->object && *probe->object == '/' && !access(probe->object, F_OK)))
		list_programs(&rule->targets, &pids);
	if (!pids.count)
		return engine_check_probe(probe, use, options, 0, is_in_library);
	scoped_error struct error *first = NULL;
	vec_for_each(pid, &pids) {
		scoped_error struct error *error =
			engine_check_probe(probe, use, options, *pid, is_in_library);
		if (!error)
			return NULL;
		if (first && first->kind == ERROR_GONE)
			error_destroy(take(first));
		first = first ?: take(error);
	}
	return take(first);
}

static struct error *try_probe(const struct call *call, struct daemon_rule *rule)
{
	return try_in_rule(call, rule, rule->probe ?: rule->events, rule->use, &rule->is_in_library);
}

static struct error *check_tracepoint(struct call *call, struct daemon_rule *rule)
{
	if (call_has(call, "probe"))
		return refuse(INVALID, "a %s rule takes no probe", rule_type_names[rule->type]);
	if (rule->loglevel > LEAST_SEVERE_LOGLEVEL)
		return refuse(INVALID, "a log level is from 0 to %d", LEAST_SEVERE_LOGLEVEL);
	if (rule->exclusions.count && !memchr(rule->name, '*', events_glob_length(rule->name)))
		return refuse(INVALID, "--exclude needs a name with a '*' in it, and '%s' has none",
			      rule->name);
	struct event_choice choice = { (const char *const *)rule->exclusions.items, rule->exclusions.count,
				       rule->has_loglevel, rule->loglevel_only, (int)rule->loglevel };
	TRY(events_parse(rule->name, &choice, &rule->events));
	TRY(sense_of_exclusions(call, rule));
	TRY(sense_of_filter(rule->events->filter));
	TRY(rule->filter ? probe_add_filter(rule->events, rule->filter) : NULL);
	scoped_error struct error *error = NULL;
	if (probe_use_is_kernel(rule->use))
		error = events_refuse_kernel_fetches(rule->events);
	else if (rule->events->fetch_count)
		error = try_probe(call, rule);
	return error && error->kind != ERROR_DENIED ? refuse(BAD_PROBE, "%s", error->message) : take(error);
}

struct error *rules_match_kernel(const struct call *call, const struct daemon_rule *rule)
{
	if (!rule->events || !probe_use_is_kernel(rule->use))
		return NULL;
	scoped_error struct error *error =
		engine_check_probe(rule->events, rule->use, &call->daemon->resolve, 0, &(bool){ false });
	return error && error->kind != ERROR_DENIED ? refuse(BAD_PROBE, "%s", error->message) : take(error);
}

/* Makes a relative path absolute. A bare name stays, unless it is a uprobe's and a file in the folder. */
static struct error *make_absolute(const struct call *call, const struct daemon_rule *rule,
				   struct probe *probe, const char **path)
{
	const char *name = *path;
	const char *folder;
	TRY(call_path(call, "folder", &folder));
	if (!name || *name == '/')
		return NULL;
	bool is_bare = !strchr(name, '/');
	if (!folder)
		return is_bare ? NULL
			       : refuse(INVALID, "'%s' is a relative path, and the request names no folder",
					name);
	while (!strncmp(name, "./", 2))
		name += 2;
	const char *whole = arena_format(&probe->arena, "%s/%s", folder, name);
	struct stat file;
	if (!is_bare || (rule->type == SONDE_CTL_UPROBE && !stat(whole, &file) && S_ISREG(file.st_mode)))
		*path = whole;
	return NULL;
}

static struct error *parse_rule_probe(const struct call *call, struct daemon_rule *rule)
{
	TRY(probe_parse(call_text(call, "probe"), &rule->probe));
	struct probe *probe = rule->probe;
	TRY(sense_of_filter(probe->filter));
	if (rule->filter)
		TRY(probe_add_filter(probe, rule->filter));
	if (strcmp(rule->name, "*") != 0 && !(probe->place.symbol && name_is_glob(probe->place.symbol)))
		probe->name = arena_strdup(&probe->arena, rule->name);
	if (rule->type == SONDE_CTL_UPROBE)
		TRY(make_absolute(call, rule, probe, &probe->place.offset_path));
	scoped_error struct error *error = rule->exclusions.count ? place_check_excludable(probe) : NULL;
	if (error)
		return refuse(UNSUPPORTED, "%s", error->message);
	vec_for_each(glob, &rule->exclusions)
		probe_add_exclusion(probe, *glob);
	return make_absolute(call, rule, probe, &probe->object);
}

static struct error *check_probe(const struct call *call, struct daemon_rule *rule)
{
	if (!call_has(call, "probe"))
		return refuse(INVALID, "a %s rule needs a probe", rule_type_names[rule->type]);
	if (rule->has_loglevel)
		return refuse(UNSUPPORTED, "--loglevel is for tracepoints only: a probe has no level");
	scoped_error struct error *error = parse_rule_probe(call, rule);
	if (!error)
		error = try_probe(call, rule);
	if (error && error->number >= 0 && error->kind != ERROR_DENIED)
		return refuse(BAD_PROBE, "%s", error->message);
	return take(error);
}

static struct error *add_scope(const struct call *call, struct daemon_rule *rule, const char *text)
{
	struct probe *scope;
	TRY(probe_parse_scope(text, &scope));
	vec_push(&rule->scopes, (struct daemon_scope){ .probe = scope });
	TRY(sense_of_filter(scope->filter));
	TRY(make_absolute(call, rule, scope, &scope->object));
	return try_in_rule(call, rule, scope, PROBE_ON_CALLS, &(bool){ false });
}

static struct error *read_choice(const struct call *call, struct daemon_rule *rule)
{
	scoped(string_list_deinit) string_list scopes = { 0 };
	call_texts(call, "within", &scopes);
	if (scopes.count > SCOPE_LIMIT)
		return refuse(INVALID, "a rule can have %d of --within at most; a glob counts as one",
			      SCOPE_LIMIT);
	rule->choice = (struct rule_choice){ .within = scopes.count > 0,
					     .depth = call_number(call, "depth"),
					     .sample = call_number(call, "sample"),
					     .rate = call_number(call, "rate") };
	scoped_error struct error *error =
		engine_check_choice(rule->probe ?: rule->events, rule->use, &rule->choice);
	if (error)
		return error->kind == ERROR_USAGE ? refuse(INVALID, "%s", error->message)
						  : refuse(UNSUPPORTED, "%s", error->message);
	if (rule->choice.depth && rule->use != PROBE_ON_CALLS)
		return refuse(INVALID, "--depth counts the calls of a --function rule, and '%s' is none",
			      rule->name);
	vec_for_each(text, &scopes) {
		error = add_scope(call, rule, *text);
		if (error && error->number >= 0 && error->kind != ERROR_DENIED)
			return refuse(BAD_PROBE, "%s", error->message);
		TRY(take(error));
	}
	return NULL;
}

static struct error *check_rule(struct call *call, struct daemon_rule *rule)
{
	scoped(string_list_deinit) string_list debug_folders = { 0 };
	call_texts(call, "debug_folders", &debug_folders);
	if (debug_folders.count)
		return refuse(UNSUPPORTED, "--debug-dir cannot be given for one rule; start the daemon with "
					   "'sonde daemon --debug-dir DIR'");
	if (probe_use_is_kernel(rule->use) && rule->has_loglevel)
		return refuse(UNSUPPORTED, "the kernel's events have no log level");
	if (probe_use_is_kernel(rule->use) && rule->all_processes)
		return refuse(
			INVALID,
			"--all-processes is for -u only; a rule for the kernel reaches them all anyway");
	if (!*rule->name || strlen(rule->name) > RULE_NAME_LIMIT)
		return refuse(INVALID, "an event's name must be from 1 to %d bytes long", RULE_NAME_LIMIT);
	TRY(targets_check_alive(call, &rule->targets));
	TRY(sense_of_filter_text(rule->filter));
	bool has_glob = rule->type == SONDE_CTL_TRACEPOINT || rule->type == SONDE_CTL_SYSCALL;
	return has_glob ? check_tracepoint(call, rule) : check_probe(call, rule);
}

struct error *rules_read_type(const struct call *call, enum sonde_ctl_rule_type *type)
{
	for (*type = 0; *type < RULE_TYPE_COUNT; (*type)++) {
		if (strcmp(rule_type_names[*type], call_text(call, "type")) != 0)
			continue;
		if (*type > SONDE_CTL_FUNCTION && call->domain != CTF_DOMAIN_KERNEL)
			return refuse(UNSUPPORTED, "a %s rule is for the kernel's domain; use -k",
				      rule_type_names[*type]);
		return NULL;
	}
	return refuse(INVALID, "a rule's type is tracepoint, probe or function, or else syscall or uprobe");
}

struct error *rules_read(struct call *call, struct daemon_rule **made)
{
	scoped(rules_destroy_at) struct daemon_rule *rule = xalloc(1, sizeof(*rule));
	*rule = (struct daemon_rule){
		.name = xstrdup(call_text(call, "name")),
		.filter = xstrdup_or_null(call_text(call, "filter")),
		.folder = xstrdup_or_null(call_text(call, "folder")),
		.has_loglevel = call_has(call, "loglevel"),
		.loglevel = call_number(call, "loglevel"),
		.loglevel_only = call_flag(call, "loglevel_only"),
		.all_processes = call_flag(call, "all_processes"),
	};
	TRY(rules_read_type(call, &rule->type));
	rule->use = uses[call->domain][rule->type];
	call_texts(call, "exclusions", &rule->exclusions);
	TRY(targets_read(call, &rule->targets));
	TRY(check_rule(call, rule));
	TRY(read_choice(call, rule));
	*made = take(rule);
	return NULL;
}
