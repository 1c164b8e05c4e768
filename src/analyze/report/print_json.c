/* A report as one JSON document. docs/reports.md gives the form. */
#include "analyze/json.h"
#include "analyze/output.h"
#include "analyze/report/document.h"
#include "analyze/report/state.h"
#include "base/quantity.h"

struct document {
	const struct report *report;
	const struct ranking *ranking;
	struct buffer *out;
	bool is_brief;
};

static void put_if_known(struct buffer *out, const char *key, bool is_known, uint64_t count)
{
	if (is_known)
		document_count(out, key, count);
	else
		document_raw(out, key, "null");
}

static void put_value(struct buffer *out, const char *key, const struct ctf_value *value,
		      const struct address_space *space)
{
	document_begin(out, key, "");
	json_print_value(out, value, space);
	output_text(out, ",");
}

static void put_symbol(struct buffer *out, const char *name)
{
	if (name)
		document_text(out, "symbol", name);
}

static void put_elapsed(const struct document *document, const char *key, int64_t time)
{
	document_begin(document->out, key, "");
	output_signed(document->out, (int64_t)((uint64_t)time - document->report->start));
	output_text(document->out, ",");
}

static void put_count_and_rate(const struct document *document, uint64_t count)
{
	document_count(document->out, "count", count);
	if (!document->ranking->span)
		return document_raw(document->out, "per_second", "null");
	buffer_format(document->out, "\"per_second\":%.9g,",
		      (double)count * SECOND / (double)document->ranking->span);
}

static void put_field(struct buffer *out, const struct report_field *field)
{
	const struct tally *tally = &field->tally;
	document_begin(out, NULL, "{");
	document_text(out, "name", field->name);
	document_count(out, "count", tally_total(tally));
	document_count(out, "missing", field->missing);
	put_if_known(out, "distinct", !tally->forgotten, tally->count);
	document_begin(out, "values", "[");
	struct tally_entry top[TOP_VALUE_COUNT];
	for (size_t i = 0, count = tally_top(tally, top, COUNT_OF(top)); i < count; i++) {
		struct address_space space;
		struct ctf_value value = tally_value(tally, &top[i], &space);
		document_begin(out, NULL, "{");
		put_value(out, "value", &value, &space);
		put_symbol(out, symbols_name(&space, &value));
		document_count(out, "count", top[i].count);
		document_bool(out, "exact", !top[i].doubt);
		if (top[i].doubt)
			document_count(out, "at_most", top[i].count + top[i].doubt);
		if (top[i].is_cut)
			document_bool(out, "truncated", true);
		document_end(out, "}");
	}
	document_end(out, "]");
	document_end(out, "}");
}

static bool is_cut(const struct ctf_value *value)
{
	for (const struct ctf_value *part = value; part < value + value->span; part++) {
		if (part->field->kind == CTF_OPTIONAL && part->number && part->span > 1)
			return true;
	}
	return false;
}

static void put_parts(const struct document *document, const struct ended_call *call,
		      const struct ctf_value *fields, enum call_part part, struct buffer *cut)
{
	struct buffer *out = document->out;
	const char *key = part == PART_ARGUMENT ? "arguments" : "results";
	if (!fields)
		return document_raw(out, key, "null");
	struct address_space space = ended_call_space(call, part, document->report->symbols);
	scoped(buffer_deinit) struct buffer symbols = { 0 };
	document_begin(out, key, "{");
	ctf_for_each_part(field, fields) {
		if (fields != call->entry && ended_call_part(call, field) != part)
			continue;
		put_value(out, field->field->name, field, &space);
		json_print_symbols(&symbols, field, &space);
		if (is_cut(field))
			document_text(cut, NULL, field->field->name);
	}
	document_end(out, "}");
	if (symbols.size) {
		document_begin(out, part == PART_ARGUMENT ? "argument_symbols" : "result_symbols", "");
		buffer_format(out, "{%s},", buffer_text(&symbols) + strlen(","));
	}
}

static void put_slow_call(const struct document *document, const struct ended_call *call)
{
	struct buffer *out = document->out;
	scoped(buffer_deinit) struct buffer cut = { 0 };
	document_begin(out, NULL, "{");
	document_count(out, "duration_ns", call->duration);
	document_time(out, "time", call->start);
	put_elapsed(document, "elapsed_ns", call->start);
	put_if_known(out, "pid", call->pid != CTF_UNKNOWN, call->pid);
	put_if_known(out, "tid", call->tid != CTF_UNKNOWN, call->tid);
	put_parts(document, call, ended_call_arguments(call, document->report->flaws.lost), PART_ARGUMENT,
		  &cut);
	put_parts(document, call, call->exit, PART_RESULT, &cut);
	if (cut.size) {
		buffer_format(out, "\"truncated\":[%s", buffer_text(&cut));
		document_end(out, "]");
	}
	document_end(out, "}");
}

static void put_histogram(struct buffer *out, const struct histogram *durations)
{
	scoped_vec bar_list bars = histogram_bars(durations);
	document_begin(out, "histogram", "[");
	vec_for_each(bar, &bars) {
		document_begin(out, NULL, "{");
		document_count(out, "from_ns", (uint64_t)bar->from);
		document_count(out, "below_ns", (uint64_t)MIN(bar->below, (long double)UINT64_MAX));
		document_count(out, "count", bar->count);
		document_end(out, "}");
	}
	document_end(out, "]");
}

static void put_timing(const struct document *document, const struct timing *timing, bool has_details)
{
	struct buffer *out = document->out;
	const struct histogram *durations = &timing->durations;
	uint64_t timed = durations->count;
	document_count(out, "calls", timing_calls(timing));
	document_count(out, "untimed", timing->untimed);
	document_count(out, "total_ns", timing->total);
	document_count(out, "self_ns", timing->self);
	document_bool(out, "exact", !report_is_approximate(document->report, timing));
	document_count(out, "sum_ns", timing->sum);
	put_if_known(out, "min_ns", timed, durations->min);
	put_if_known(out, "mean_ns", timed, timing->sum / MAX(timed, 1));
	put_if_known(out, "p50_ns", timed, histogram_percentile(durations, 50));
	put_if_known(out, "p90_ns", timed, histogram_percentile(durations, 90));
	put_if_known(out, "p99_ns", timed, histogram_percentile(durations, 99));
	put_if_known(out, "max_ns", timed, durations->max);
	if (!has_details)
		return;
	put_histogram(out, durations);
	document_begin(out, "slowest", "[");
	for (size_t i = 0; i < timing->slow_count; i++)
		put_slow_call(document, &timing->slowest[i]);
	document_end(out, "]");
}

static void put_totals(const struct document *document, const struct group *group)
{
	if (group->timing)
		put_timing(document, group->timing, !document->is_brief);
	else
		put_count_and_rate(document, group->count);
}

static void put_only_key(struct buffer *out, const struct key *key)
{
	document_raw(out, "value", key->json);
	put_symbol(out, key->symbol);
	if (key->bytes)
		document_text(out, "bytes", key->bytes);
	if (key->is_cut)
		document_bool(out, "truncated", true);
}

static void put_groups(const struct document *document, const struct groups *groups,
		       const struct group_store *store)
{
	struct buffer *out = document->out;
	if (!store->grouping->key_count)
		return;
	scoped(ranked_groups_deinit) struct ranked_groups ranked = groups_rank(groups, store, SIZE_MAX);
	document_begin(out, "groups", "[");
	vec_for_each(group, &ranked.top) {
		document_begin(out, NULL, "{");
		if (store->grouping->key_count == 1)
			put_only_key(out, (*group)->keys[0]);
		else
			document_key(out, *group, store->grouping, groups->declared);
		if (group_is_partial(groups, *group))
			document_bool(out, "partial", true);
		put_totals(document, *group);
		document_end(out, "}");
	}
	if (ranked.rest) {
		document_begin(out, NULL, "{");
		document_bool(out, "other", true);
		put_totals(document, ranked.rest);
		document_end(out, "}");
	}
	document_end(out, "]");
}

static void put_event(const struct document *document, const struct report_event *event)
{
	struct buffer *out = document->out;
	document_begin(out, NULL, "{");
	document_text(out, "name", event->name);
	put_count_and_rate(document, event->count);
	document_count_note(out, event->count_note);
	document_begin(out, "fields", "[");
	vec_for_each(field, &event->fields.all)
		put_field(out, *field);
	document_end(out, "]");
	put_groups(document, &event->groups, &document->report->event_store);
	document_end(out, "}");
}

static void put_function(const struct document *document, const struct report_function *function)
{
	struct buffer *out = document->out;
	document_begin(out, NULL, "{");
	document_text(out, "name", function->name);
	document_count_note(out, function->count_note);
	document_count(out, "unwound", function->unwound);
	document_count(out, "unfinished", function->unfinished);
	put_timing(document, &function->timing, true);
	put_groups(document, &function->groups, &document->report->function_store);
	document_end(out, "}");
}

static void put_loss(const struct document *document, const struct report_loss *loss)
{
	struct buffer *out = document->out;
	document_begin(out, NULL, "{");
	document_text(out, "host", loss->host);
	put_if_known(out, "cpu", loss->cpu != CTF_UNKNOWN, loss->cpu);
	document_count(out, "count", loss->count);
	put_elapsed(document, "first_elapsed_ns", loss->first);
	put_elapsed(document, "last_elapsed_ns", loss->last);
	document_end(out, "}");
}

static void put_keys(struct buffer *out, const struct grouping *grouping)
{
	scoped(buffer_deinit) struct buffer names = { 0 };
	for (size_t i = 0; i < grouping->key_count; i++)
		buffer_format(&names, "%s%s", i ? "," : "", grouping->keys[i].name);
	document_text(out, "by", names.size ? buffer_text(&names) : NULL);
}

void report_print_json(const struct report *report, bool is_brief, struct buffer *out)
{
	scoped(ranking_deinit) struct ranking ranking = report_rank(report);
	struct document document = { report, &ranking, out, is_brief };
	document_begin(out, NULL, "{");
	document_count(out, "version", REPORT_FORMAT_VERSION);
	document_time(out, "start", report->start);
	put_elapsed(&document, "first_elapsed_ns",
		    report->first <= report->last ? report->first : report->start);
	document_count(out, "span_ns", ranking.span);
	put_count_and_rate(&document, ranking.event_count);
	document_flaws(out, &report->flaws);
	put_keys(out, &report->grouping);
	document_begin(out, "events", "[");
	vec_for_each(event, &ranking.events)
		put_event(&document, *event);
	document_end(out, "]");
	document_begin(out, "functions", "[");
	vec_for_each(function, &ranking.functions)
		put_function(&document, *function);
	document_end(out, "]");
	document_begin(out, "losses", "[");
	vec_for_each(loss, &report->losses)
		put_loss(&document, loss);
	document_end(out, "]");
	document_finish(out);
}
