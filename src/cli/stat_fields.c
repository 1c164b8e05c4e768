#include "cli/stat_fields.h"

#include "base/nearest.h"
#include "model/context.h"

/* Whether the source's events may have the field. Only what it is resolved against can tell for some. */
static bool may_have(const struct session_source *source, const char *name, struct nearest *nearest)
{
	static const char *const of_exits[] = { "retval", "duration_ns", "end" };
	const struct probe *probe = source->probe;
	if (source->use != PROBE_AT_PLACE && source->use != PROBE_ON_CALLS)
		return true;
	for (size_t i = 0; i < probe->fetch_count; i++) {
		if (!probe->fetches[i].name || !strcmp(probe->fetches[i].name, name))
			return true;
		nearest_offer(nearest, probe->fetches[i].name);
	}
	bool has_exits = source->use == PROBE_ON_CALLS || probe->place.at_return;
	for (size_t i = 0; has_exits && i < COUNT_OF(of_exits); i++)
		nearest_offer(nearest, of_exits[i]);
	return has_exits && texts_include(of_exits, COUNT_OF(of_exits), name);
}

static bool is_fetched(const struct request *request, const char *name)
{
	vec_for_each(probe, &request->probes) {
		for (size_t i = 0; i < (*probe)->fetch_count; i++) {
			if (texts_are_equal((*probe)->fetches[i].name, name))
				return true;
		}
	}
	return false;
}

static struct error *settle(struct request *request, const char *option, const char *text)
{
	static const char *const of_all[] = { "pid", "tid", "cpu", "host", "cpu_id" };
	scoped(arena_deinit) struct arena arena = { 0 };
	struct field_ref ref;
	TRY(field_ref_parse(&ref, option, text, &arena));
	const struct expression *root = expression_root(ref.field);
	bool is_context = root->kind == EXPRESSION_CONTEXT;
	const char *name = is_context ? root->text : expression_field_name(root, &arena);
	if (!name || texts_include(of_all, COUNT_OF(of_all), name) ||
	    string_list_has(&request->contexts, name) || (!is_context && is_fetched(request, name)) ||
	    (request->table.tables.spans.count && !strcmp(name, "duration_ns")))
		return NULL;
	/* A tracepoint may have a field that is named like a context, and then the field is meant. */
	const struct context *context;
	bool names_context = !error_drop(context_find(name, &context));
	if (is_context || (names_context && request->has_domain[CTF_DOMAIN_USER]) || !strcmp(name, "vpid") ||
	    !strcmp(name, "vtid") || !strcmp(name, "procname") || !strcmp(name, "backtrace")) {
		vec_push(&request->contexts, xstrdup(name));
		return NULL;
	}
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	vec_for_each(source, &request->sources) {
		if (may_have(source, name, &nearest))
			return NULL;
	}
	struct error *error = error_new(ERROR_NOT_FOUND, "%s: no source has the field '%s'", option, name);
	if (!strcmp(name, "duration_ns") || !strcmp(name, "retval"))
		return error_hint(error, "use --function in place of --probe");
	return nearest_hint(&nearest, error_hint(error, "name it in a probe, as in --probe 'PLACE %s%s'",
						 strcmp(name, "caller") ? "" : "$", name));
}

struct error *stat_fields_settle(struct request *request)
{
	const struct aggregation *aggregation = &request->table.tables.aggregation;
	for (size_t i = 0; i < aggregation->key_count; i++)
		TRY(settle(request, "--by", aggregation->keys[i]));
	for (size_t i = 0; i < aggregation->measure_count; i++)
		TRY(settle(request, aggregation->measures[i].is_summed ? "--sum" : "--hist",
			   aggregation->measures[i].name));
	request->session.contexts = (const char *const *)request->contexts.items;
	request->session.context_count = request->contexts.count;
	return NULL;
}
