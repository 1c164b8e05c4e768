#include "cli/request.h"

#include <string.h>
#include <sys/resource.h>

#include "base/nearest.h"
#include "base/quantity.h"
#include "cli/options.h"
#include "cli/source_file.h"
#include "kernel/dump.h"
#include "kernel/events.h"
#include "process/discovery/inspection.h"

#define SOURCE_LIMIT 16384

enum {
	OPTION_PROBE = 256,
	OPTION_FUNCTION,
	OPTION_EVENT,
	OPTION_KERNEL_EVENT,
	OPTION_SYSCALL,
	OPTION_KERNEL_PROBE,
	OPTION_KERNEL_FUNCTION,
	OPTION_UPROBE,
	OPTION_FILTER, /* the last that a file can give */
	OPTION_PROBES_FROM,
	OPTION_DURATION,
	OPTION_MAX_EVENTS,
	OPTION_BUFFER_SIZE,
	OPTION_BLOCKING,
	OPTION_OVERWRITE,
	OPTION_NO_CHILDREN,
	OPTION_STRING_SIZE,
	OPTION_DEBUG_DIR,
	OPTION_FORCE,
	OPTION_FORMAT,
	OPTION_SUMMARY,
	OPTION_BY,
};

static const struct option options[] = {
	{ "probe", required_argument, NULL, OPTION_PROBE },
	{ "function", required_argument, NULL, OPTION_FUNCTION },
	{ "event", required_argument, NULL, OPTION_EVENT },
	{ "kernel-event", required_argument, NULL, OPTION_KERNEL_EVENT },
	{ "syscall", required_argument, NULL, OPTION_SYSCALL },
	{ "kernel-probe", required_argument, NULL, OPTION_KERNEL_PROBE },
	{ "kernel-function", required_argument, NULL, OPTION_KERNEL_FUNCTION },
	{ "uprobe", required_argument, NULL, OPTION_UPROBE },
	{ "all", no_argument, NULL, 'a' },
	{ "filter", required_argument, NULL, OPTION_FILTER },
	{ "probes-from", required_argument, NULL, OPTION_PROBES_FROM },
	{ "pid", required_argument, NULL, 'p' },
	{ "output", required_argument, NULL, 'o' },
	{ "context", required_argument, NULL, 't' },
	{ "duration", required_argument, NULL, OPTION_DURATION },
	{ "max-events", required_argument, NULL, OPTION_MAX_EVENTS },
	{ "buffer-size", required_argument, NULL, OPTION_BUFFER_SIZE },
	{ "blocking", no_argument, NULL, OPTION_BLOCKING },
	{ "overwrite", no_argument, NULL, OPTION_OVERWRITE },
	{ "no-children", no_argument, NULL, OPTION_NO_CHILDREN },
	{ "string-size", required_argument, NULL, OPTION_STRING_SIZE },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "force", no_argument, NULL, OPTION_FORCE },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "summary", no_argument, NULL, OPTION_SUMMARY },
	{ "by", required_argument, NULL, OPTION_BY },
	{ 0 },
};

void request_deinit(struct request *request)
{
	vec_for_each(probe, &request->probes)
		probe_destroy(*probe);
	vec_deinit(&request->probes);
	vec_deinit(&request->sources);
	vec_deinit(&request->contexts);
	vec_deinit(&request->debug_folders);
	vec_deinit(&request->pids);
	vec_deinit(&request->inherited);
}

static struct error *add_source(struct request *request, enum probe_use use, const char *text)
{
	struct probe *probe;
	if (request->sources.count == SOURCE_LIMIT)
		return error_new(ERROR_USAGE, "too many sources; the limit is %d, and a glob counts as one",
				 SOURCE_LIMIT);
	bool is_glob =
		use == PROBE_ON_EVENTS || use == PROBE_ON_KERNEL_EVENTS || use == PROBE_ON_SYSTEM_CALLS;
	TRY(is_glob ? probe_for_events(text, &(struct event_choice){ 0 }, &probe)
		    : probe_parse(text, &probe));
	vec_push(&request->probes, probe);
	vec_push(&request->sources, (struct session_source){ probe, use });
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

static struct error *above_zero(const char *name, struct error *(*parse)(const char *, uint64_t *),
				uint64_t *value)
{
	TRY(error_prefix(parse(optarg, value), "%s", name));
	return *value ? NULL : error_new(ERROR_USAGE, "%s must be more than 0", name);
}

static struct error *set_mode(struct request *request, enum channel_mode mode)
{
	if (request->session.recorder.mode != CHANNEL_DISCARD && request->session.recorder.mode != mode)
		return error_new(ERROR_USAGE, "--blocking and --overwrite contradict each other; give one");
	request->session.recorder.mode = mode;
	return NULL;
}

static struct error *set_string_size(struct request *request)
{
	uint64_t size;
	TRY(above_zero("--string-size", parse_size, &size));
	if (size > EVENT_SIZE_LIMIT - 2)
		return error_new(ERROR_USAGE,
				 "--string-size can be %d at most, since an event takes %d bytes at most",
				 EVENT_SIZE_LIMIT - 2, EVENT_SIZE_LIMIT);
	request->session.probing.resolve.string_size = size;
	return NULL;
}

static void add_contexts(struct request *request)
{
	for (char *rest = optarg, *name; (name = strsep(&rest, ","));)
		vec_push(&request->contexts, name);
}

static struct error *take_source_or_filter(struct request *request, int option, const char *value)
{
	static const enum probe_use uses[] = {
		[0] = PROBE_AT_PLACE,
		[OPTION_FUNCTION - OPTION_PROBE] = PROBE_ON_CALLS,
		[OPTION_EVENT - OPTION_PROBE] = PROBE_ON_EVENTS,
		[OPTION_KERNEL_EVENT - OPTION_PROBE] = PROBE_ON_KERNEL_EVENTS,
		[OPTION_SYSCALL - OPTION_PROBE] = PROBE_ON_SYSTEM_CALLS,
		[OPTION_KERNEL_PROBE - OPTION_PROBE] = PROBE_IN_KERNEL,
		[OPTION_KERNEL_FUNCTION - OPTION_PROBE] = PROBE_ON_KERNEL_CALLS,
		[OPTION_UPROBE - OPTION_PROBE] = PROBE_BY_UPROBE,
	};
	if (option != OPTION_FILTER)
		return add_source(request, uses[option - OPTION_PROBE], value);
	if (!request->probes.count)
		return error_new(ERROR_USAGE, "--filter applies to the source before it; put it "
					      "after a --probe, --function or --event");
	return probe_add_filter(*vec_last(&request->probes), value);
}

static bool is_source_or_filter(int option)
{
	return option >= OPTION_PROBE && option <= OPTION_FILTER;
}

static struct error *take_line(void *context, const char *name, const char *value, const char *origin)
{
	struct request *request = context;
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	const struct option *option = options;
	for (; option->name && strcmp(option->name, name) != 0; option++) {
		if (is_source_or_filter(option->val))
			nearest_offer(&nearest, option->name);
	}
	if (!option->name)
		return nearest_hint(&nearest,
				    error_new(ERROR_USAGE, "unknown kind of source '--%.40s'", name));
	if (!is_source_or_filter(option->val))
		return error_new(ERROR_USAGE, "--%s is not a source; give it on the command line", name);
	TRY(take_source_or_filter(request, option->val, value));
	struct probe *probe = *vec_last(&request->probes);
	if (option->val != OPTION_FILTER)
		probe->origin = arena_strdup(&probe->arena, origin);
	return NULL;
}

static struct error *take_option(struct request *request, int option)
{
	if (is_source_or_filter(option))
		return take_source_or_filter(request, option, optarg);
	switch (option) {
	case OPTION_PROBES_FROM:
		return source_file_read(optarg, take_line, request);
	case 'p':
		return process_find(optarg, &request->pids);
	case OPTION_DURATION:
		return above_zero("--duration", parse_duration, &request->duration);
	case OPTION_MAX_EVENTS:
		return above_zero("--max-events", parse_count, &request->session.recorder.max_events);
	case OPTION_BUFFER_SIZE:
		return above_zero("--buffer-size", parse_size, &request->session.recorder.buffer_size);
	case OPTION_BLOCKING:
		return set_mode(request, CHANNEL_BLOCKING);
	case OPTION_OVERWRITE:
		return set_mode(request, CHANNEL_OVERWRITE);
	case OPTION_STRING_SIZE:
		return set_string_size(request);
	case OPTION_FORMAT:
		request->has_format = true;
		return print_format_parse(optarg, &request->format);
	case OPTION_SUMMARY:
		request->is_summary = true;
		break;
	case OPTION_BY:
		request->grouped_by = optarg;
		break;
	case 'a':
		request->session.all_processes = true;
		break;
	case 'o':
		request->output = optarg;
		break;
	case 't':
		add_contexts(request);
		break;
	case OPTION_DEBUG_DIR:
		vec_push(&request->debug_folders, optarg);
		break;
	case OPTION_NO_CHILDREN:
		request->session.probing.follows_children = false;
		break;
	default:
		request->session.probing.ignores_seccomp = true;
	}
	return NULL;
}

/* Returns the lowest `ulimit -v` of these processes and of Sonde, whose own a command inherits; 0 for
 * none. */
static uint64_t lowest_address_space_limit(const pid_list *pids)
{
	struct rlimit limit;
	rlim_t lowest = getrlimit(RLIMIT_AS, &limit) ? RLIM_INFINITY : limit.rlim_cur;
	vec_for_each(pid, pids) {
		if (!prlimit(*pid, RLIMIT_AS, NULL, &limit))
			lowest = MIN(lowest, limit.rlim_cur);
	}
	return lowest == RLIM_INFINITY ? 0 : lowest;
}

struct error *request_parse(const struct command *command, int argc, char **argv, struct request *request)
{
	struct session_options *session = &request->session;
	const char *interpret = getenv("SONDE_INTERPRET");
	descriptors_note(&request->inherited);
	session->probing.follows_children = true;
	session->probing.interprets = interpret && !strcmp(interpret, "1");
	session->probing.resolve.string_size = DEFAULT_STRING_SIZE;
	for (int option;;) {
		TRY(options_next(command, argc, argv, "+ap:o:t:", options, &option));
		if (option < 0)
			break;
		TRY(take_option(request, option));
	}
	request->command = optind < argc ? argv + optind : NULL;
	session->contexts = request->contexts.items;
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
	if (!request->command && !request->pids.count &&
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
	if (request->has_domain[CTF_DOMAIN_USER])
		session->recorder.address_space = lowest_address_space_limit(&request->pids);
	return NULL;
}
