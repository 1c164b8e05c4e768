#include "cli/request.h"

#include <string.h>
#include <sys/resource.h>

#include "base/nearest.h"
#include "base/quantity.h"
#include "cli/cgroup_flags.h"
#include "cli/source_file.h"
#include "kernel/dump.h"
#include "kernel/events.h"
#include "language/events.h"
#include "process/discovery/inspection.h"
#include "resolve/place.h"

#define SOURCE_LIMIT 16384

void request_deinit(struct request *request)
{
	vec_for_each(probe, &request->probes)
		probe_destroy(*probe);
	vec_deinit(&request->probes);
	vec_for_each(scope, &request->scopes)
		probe_destroy(*scope);
	vec_deinit(&request->scopes);
	vec_deinit(&request->sources);
	trigger_list_deinit(&request->triggers);
	string_list_deinit(&request->contexts);
	vec_deinit(&request->debug_folders);
	vec_deinit(&request->pids);
	cgroup_list_deinit(&request->cgroups);
	process_set_destroy(request->session.targets);
	vec_deinit(&request->inherited);
	table_options_deinit(&request->table);
}

static struct error *add_source(struct request *request, enum probe_use use, const char *text)
{
	struct probe *probe;
	if (request->sources.count == SOURCE_LIMIT)
		return error_new(ERROR_USAGE, "too many sources; the limit is %d, and a glob counts as one",
				 SOURCE_LIMIT);
	bool is_glob =
		use == PROBE_ON_EVENTS || use == PROBE_ON_KERNEL_EVENTS || use == PROBE_ON_SYSTEM_CALLS;
	TRY(is_glob ? events_parse(text, &(struct event_choice){ 0 }, &probe) : probe_parse(text, &probe));
	vec_push(&request->probes, probe);
	if (is_glob && use != PROBE_ON_EVENTS)
		TRY(events_refuse_kernel_fetches(probe));
	vec_push(&request->sources, (struct session_source){ probe, .use = use });
	request->has_domain[session_source_domain(vec_last(&request->sources))] = true;
	return NULL;
}

static bool has_kernel_event(const struct request *request, const char *name)
{
	vec_for_each(source, &request->sources) {
		if (source->use == PROBE_ON_KERNEL_EVENTS && kernel_events_name(source->probe, name))
			return true;
	}
	return false;
}

struct error *request_add_dump(struct request *request)
{
	if (request->session.recorder.max_events || !has_kernel_event(request, "sched_switch") ||
	    has_kernel_event(request, kernel_dump_name(KERNEL_DUMP_THREAD)))
		return NULL;
	return add_source(request, PROBE_ON_KERNEL_EVENTS, "lttng_statedump_*");
}

static struct error *take_source(const struct flag *flag, const char *value)
{
	return add_source(flag->context, *(const enum probe_use *)flag->detail, value);
}

static struct error *check_has_source(const struct flag *flag)
{
	if (((const struct request *)flag->context)->probes.count)
		return NULL;
	return error_new(
		ERROR_USAGE,
		"--%s applies to the source before it; put it after a --probe, --function or --event",
		flag->name);
}

static struct error *take_filter(const struct flag *flag, const char *value)
{
	struct request *request = flag->context;
	TRY(check_has_source(flag));
	return probe_add_filter(*vec_last(&request->probes), value);
}

static struct error *take_exclusion(const struct flag *flag, const char *value)
{
	struct request *request = flag->context;
	TRY(check_has_source(flag));
	struct probe *probe = *vec_last(&request->probes);
	TRY(place_check_excludable(probe));
	/* It may be a list, as for a session. The commas of a C++ name are inside its brackets. */
	int depth = 0;
	for (const char *start = value, *at = value;; at++) {
		depth += (*at == '<' || *at == '(') - (depth && (*at == '>' || *at == ')'));
		if (*at && (*at != ',' || depth))
			continue;
		if (at == start)
			return error_new(ERROR_USAGE,
					 "--exclude takes GLOB[,GLOB...], and '%s' has an empty one", value);
		scoped_free char *glob = xstrndup(start, (size_t)(at - start));
		probe_add_exclusion(probe, glob);
		if (!*at)
			return NULL;
		start = at + 1;
	}
}

/* --sample or --rate. */
static struct error *take_sampling(const struct flag *flag, const char *value)
{
	struct request *request = flag->context;
	TRY(check_has_source(flag));
	struct session_source *source = vec_last(&request->sources);
	uint64_t *number = strcmp(flag->name, "rate") ? &source->sample : &source->rate;
	if (*number)
		return error_new(ERROR_USAGE, "--%s is given twice for '%s'; give it once, after each source",
				 flag->name, source->probe->text);
	TRY(error_prefix(parse_count(value, number), "--%s", flag->name));
	return *number ? NULL : error_new(ERROR_USAGE, "--%s must be more than 0", flag->name);
}

static struct error *take_scope(const struct flag *flag, const char *value)
{
	struct request *request = flag->context;
	struct probe *scope;
	TRY(probe_parse_scope(value, &scope));
	vec_push(&request->scopes, scope);
	return NULL;
}

static bool is_source_or_filter(const struct flag *flag)
{
	return flag->then == take_source || flag->then == take_filter || flag->then == take_exclusion ||
	       flag->then == take_sampling;
}

/* A line of --probes-from is applied through the same table as the command line. */
static struct error *take_line(void *flags, const char *name, const char *value, const char *origin)
{
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	const struct flag *flag = flags;
	for (; flag->name && strcmp(flag->name, name) != 0; flag++) {
		if (is_source_or_filter(flag))
			nearest_offer(&nearest, flag->name);
	}
	if (!flag->name)
		return nearest_hint(&nearest,
				    error_new(ERROR_USAGE, "unknown kind of source '--%.40s'", name));
	if (!is_source_or_filter(flag))
		return error_new(ERROR_USAGE, "--%s is not a source; give it on the command line", name);
	TRY(flag->then(flag, value));
	struct probe *probe = *vec_last(&((struct request *)flag->context)->probes);
	if (flag->then == take_source)
		probe->origin = arena_strdup(&probe->arena, origin);
	return NULL;
}

static struct error *take_file(const struct flag *flag, const char *path)
{
	return source_file_read(path, take_line, flag->context);
}

static struct error *take_version(const struct flag *flag, const char *value)
{
	if (flag->detail != &record_command)
		return error_new(ERROR_USAGE, "--trace-format is for 'sonde record', which writes a trace");
	return ctf_version_parse(value, &((struct request *)flag->context)->version);
}

static struct error *take_pids(const struct flag *flag, const char *value)
{
	struct buffer *all = flag->context;
	buffer_format(all, "%s%s", all->size ? "," : "", value);
	return *value ? NULL : process_find(value, &(pid_list){ 0 });
}

static struct error *take_contexts(const struct flag *flag, const char *value)
{
	scoped_free char *names = xstrdup(value);
	for (char *rest = names; rest;)
		vec_push((string_list *)flag->context, xstrdup(strsep(&rest, ",")));
	return NULL;
}

#define SOURCE(use) FLAG_TEXT, .then = take_source, request, (&(enum probe_use){ use })

static struct error *parse_options(const struct command *command, int argc, char **argv,
				   struct request *request)
{
	struct session_options *session = &request->session;
	scoped(buffer_deinit) struct buffer pids = { 0 };
	uint64_t string_size = DEFAULT_STRING_SIZE;
	bool blocks = false, overwrites = false, has_no_children = false;
	struct flag flags[] = {
		{ "probe", 0, SOURCE(PROBE_AT_PLACE) },
		{ "function", 0, SOURCE(PROBE_ON_CALLS) },
		{ "event", 0, SOURCE(PROBE_ON_EVENTS) },
		{ "kernel-event", 0, SOURCE(PROBE_ON_KERNEL_EVENTS) },
		{ "syscall", 0, SOURCE(PROBE_ON_SYSTEM_CALLS) },
		{ "kernel-probe", 0, SOURCE(PROBE_IN_KERNEL) },
		{ "kernel-function", 0, SOURCE(PROBE_ON_KERNEL_CALLS) },
		{ "uprobe", 0, SOURCE(PROBE_BY_UPROBE) },
		{ "all", 'a', FLAG_SWITCH, .target = &session->all_processes },
		{ "filter", 0, FLAG_TEXT, .then = take_filter, request },
		{ "exclude", 0, FLAG_TEXT, .then = take_exclusion, request },
		{ "sample", 0, FLAG_TEXT, .then = take_sampling, request },
		{ "rate", 0, FLAG_TEXT, .then = take_sampling, request },
		{ "within", 0, FLAG_TEXT, .then = take_scope, request },
		{ "depth", 0, FLAG_COUNT, &session->depth, .then = flag_above_zero },
		{ "probes-from", 0, FLAG_TEXT, .then = take_file, flags },
		{ "pid", 'p', FLAG_TEXT, .then = take_pids, &pids },
		CGROUP_FLAGS(&request->cgroups),
		{ "output", 'o', FLAG_TEXT, .target = &request->output },
		{ "context", 't', FLAG_TEXT, .then = take_contexts, &request->contexts },
		{ "duration", 0, FLAG_DURATION, &request->duration, .then = flag_above_zero },
		{ "max-events", 0, FLAG_COUNT, &session->recorder.max_events, .then = flag_above_zero },
		{ "buffer-size", 0, FLAG_SIZE, &session->recorder.buffer_size, .then = flag_above_zero },
		{ "blocking", 0, FLAG_SWITCH, .target = &blocks },
		{ "overwrite", 0, FLAG_SWITCH, .target = &overwrites },
		{ "no-children", 0, FLAG_SWITCH, .target = &has_no_children },
		{ "string-size", 0, FLAG_SIZE, &string_size, .then = flag_above_zero },
		{ "debug-dir", 0, FLAG_TEXTS, .target = &request->debug_folders },
		{ "force", 0, FLAG_SWITCH, .target = &session->probing.ignores_seccomp },
		{ "trace-format", 0, FLAG_TEXT, .then = take_version, request, command },
		{ "summary", 0, FLAG_SWITCH, .target = &request->is_summary },
		UNATTENDED_FLAGS(&session->unattended, &request->triggers),
		TABLE_FLAGS(&request->table),
		{ 0 },
	};
	TRY(options_parse(command, argc, argv, flags));
	if (pids.size)
		TRY(process_find(buffer_text(&pids), &request->pids));
	if (blocks && overwrites)
		return error_new(ERROR_USAGE, "--blocking and --overwrite contradict each other; give one");
	if (string_size > EVENT_SIZE_LIMIT - 2)
		return error_new(ERROR_USAGE,
				 "--string-size can be %d at most, since an event takes %d bytes at most",
				 EVENT_SIZE_LIMIT - 2, EVENT_SIZE_LIMIT);
	session->recorder.mode = blocks ? CHANNEL_BLOCKING : overwrites ? CHANNEL_OVERWRITE : CHANNEL_DISCARD;
	session->probing.follows_children = !has_no_children;
	session->probing.resolve.string_size = string_size;
	return unattended_options_finish(command, &request->triggers, session);
}

/* Returns the lowest `ulimit -v` of these processes and of Sonde, whose own a command inherits; 0 for
 * none. */
static uint64_t lowest_address_space_limit(struct process_set *targets)
{
	scoped_vec pid_list pids = { 0 };
	process_set_list(targets, &pids);
	struct rlimit limit;
	rlim_t lowest = getrlimit(RLIMIT_AS, &limit) ? RLIM_INFINITY : limit.rlim_cur;
	vec_for_each(pid, &pids) {
		if (!prlimit(*pid, RLIMIT_AS, NULL, &limit))
			lowest = MIN(lowest, limit.rlim_cur);
	}
	return lowest == RLIM_INFINITY ? 0 : lowest;
}

static struct error *choose_targets(struct request *request)
{
	struct session_options *session = &request->session;
	bool follows_children = session->probing.follows_children;
	if (request->cgroups.count && (request->command || request->pids.count || !follows_children))
		return error_new(
			ERROR_USAGE,
			"--cgroup, --unit and --container take whole cgroups, so they do not go with %s",
			request->command      ? "a command"
			: request->pids.count ? "-p"
					      : "--no-children");
	session->targets = request->cgroups.count ? process_set_of_cgroups(&request->cgroups)
						  : process_set_of_trees(&request->pids, follows_children);
	return NULL;
}

struct error *request_parse(const struct command *command, int argc, char **argv, struct request *request)
{
	struct session_options *session = &request->session;
	const char *interpret = getenv("SONDE_INTERPRET");
	descriptors_note(&request->inherited);
	session->probing.interprets = interpret && !strcmp(interpret, "1");
	TRY(parse_options(command, argc, argv, request));
	request->command = optind < argc ? argv + optind : NULL;
	session->contexts = (const char *const *)request->contexts.items;
	session->scopes = (const struct probe *const *)request->scopes.items;
	session->scope_count = request->scopes.count;
	session->context_count = request->contexts.count;
	session->probing.resolve.debug_folders = request->debug_folders.items;
	session->probing.resolve.debug_folder_count = request->debug_folders.count;
	if (!request->sources.count)
		return error_new(ERROR_USAGE,
				 "nothing to record; give a --probe, a --function or an --event (see 'sonde "
				 "%s --help')",
				 command->name);
	if (session->all_processes && !request->has_domain[CTF_DOMAIN_KERNEL])
		return error_new(ERROR_USAGE,
				 "-a is for the kernel's events; give a --kernel-event or a --syscall, "
				 "or use --uprobe for a place in every process");
	if (!request->command && !request->pids.count && !request->cgroups.count &&
	    (!session->all_processes || request->has_domain[CTF_DOMAIN_USER]))
		return error_new(ERROR_USAGE, "no program to trace; give -p PID, or -- COMMAND at the end%s",
				 request->has_domain[CTF_DOMAIN_USER] ? "" : ", or -a for every process");
	if (request->command && request->pids.count)
		return error_new(ERROR_USAGE,
				 "both -p and a command ('%s') were given; give one, and put a probe with "
				 "spaces in quotes",
				 request->command[0]);
	if (session->recorder.mode == CHANNEL_OVERWRITE && session->recorder.max_events)
		return error_new(ERROR_USAGE,
				 "--max-events keeps the first events and --overwrite the last; give one");
	TRY(choose_targets(request));
	if (request->has_domain[CTF_DOMAIN_USER])
		session->recorder.address_space = lowest_address_space_limit(session->targets);
	return NULL;
}
