#include "analyze/selection.h"

#include <string.h>

#include "base/glob.h"
#include "base/nearest.h"
#include "base/quantity.h"

void selection_deinit(struct selection *selection)
{
	vec_deinit(&selection->globs);
	vec_deinit(&selection->hosts);
	vec_deinit(&selection->pids);
	vec_for_each(filter, &selection->filters)
		event_filter_deinit(filter);
	vec_deinit(&selection->filters);
	class_table_deinit(&selection->classes);
}

struct error *selection_add_pids(struct selection *selection, const char *text)
{
	scoped_free char *copy = xstrdup(text);
	for (char *rest = copy; rest;) {
		uint64_t pid;
		if (error_drop(parse_count(strsep(&rest, ","), &pid)) || pid > UINT32_MAX)
			return error_new(ERROR_USAGE, "'%s' is not a process id, or a list such as 4242,4243",
					 text);
		vec_push(&selection->pids, (int64_t)pid);
	}
	return NULL;
}

struct error *selection_add_filter(struct selection *selection, const char *text)
{
	struct arena *arena = &selection->classes.arena;
	const struct expression *filter;
	TRY(filter_parse(arena_strdup(arena, text), arena, &filter));
	vec_push(&selection->filters, (struct event_filter){ .tree = filter });
	return NULL;
}

static struct error *check_glob(const char *glob, const struct ctf_reader *reader)
{
	scoped(nearest_deinit) struct nearest nearest = { .wanted = glob };
	ctf_for_each_trace(trace, reader) {
		vec_for_each(class, &trace->metadata.events) {
			if (glob_matches(glob, (*class)->name))
				return NULL;
			nearest_offer(&nearest, (*class)->name);
		}
	}
	if (glob_matches(glob, CTF_LOSS_NAME))
		return NULL;
	return nearest_hint(&nearest, error_new(ERROR_NOT_FOUND, "no event in the trace matches '%s'", glob));
}

static bool is_of_host(const char *glob, const struct ctf_trace *trace)
{
	return trace->metadata.hostname && glob_matches(glob, trace->metadata.hostname);
}

static struct error *check_host(const char *glob, const struct ctf_reader *reader)
{
	scoped(nearest_deinit) struct nearest nearest = { .wanted = glob };
	ctf_for_each_trace(trace, reader) {
		if (is_of_host(glob, trace))
			return NULL;
		if (trace->metadata.hostname)
			nearest_offer(&nearest, trace->metadata.hostname);
	}
	return nearest_hint(&nearest, error_new(ERROR_NOT_FOUND, "no host in the trace matches '%s'", glob));
}

bool selection_has_host(const struct selection *selection, const struct ctf_trace *trace)
{
	bool is_wanted = !selection->hosts.count;
	vec_for_each(glob, &selection->hosts)
		is_wanted |= is_of_host(*glob, trace);
	return is_wanted;
}

struct error *selection_check(const struct selection *selection, const struct ctf_reader *reader)
{
	vec_for_each(filter, &selection->filters)
		TRY(error_prefix(filter_check(filter->tree, reader), "--filter"));
	vec_for_each(glob, &selection->globs)
		error_report(check_glob(*glob, reader));
	vec_for_each(glob, &selection->hosts)
		error_report(check_host(*glob, reader));
	return NULL;
}

bool selection_has_name(const struct selection *selection, const char *name)
{
	bool is_wanted = !selection->globs.count;
	vec_for_each(glob, &selection->globs)
		is_wanted |= glob_matches(*glob, name);
	return is_wanted;
}

static bool has_name(struct selection *selection, const struct ctf_event *event)
{
	bool *is_wanted = class_table_get(&selection->classes, event);
	if (!is_wanted) {
		is_wanted = class_table_add(&selection->classes, event, sizeof(*is_wanted));
		*is_wanted = selection_has_name(selection, event->class->name);
	}
	return *is_wanted;
}

bool selection_test_source(struct selection *selection, const struct ctf_event *event)
{
	bool has_pid = !selection->pids.count;
	vec_for_each(pid, &selection->pids)
		has_pid |= *pid == event->pid;
	return has_pid && (!selection->globs.count || has_name(selection, event));
}

bool selection_test_filters(struct selection *selection, const struct ctf_event *event)
{
	vec_for_each(filter, &selection->filters) {
		if (!filter_accepts(filter, event))
			return false;
	}
	return true;
}
