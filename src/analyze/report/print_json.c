/* A report as one JSON document. docs/reports.md gives the form. Every value is followed by a comma, which
 * the next closing bracket takes back. */

#include "analyze/json.h"
#include "analyze/output.h"
#include "analyze/report/state.h"
#include "base/quantity.h"

struct document {
	const struct report *report;
	const struct ranking *ranking;
	struct buffer *out;
};

/* Writes nothing for a NULL key, which an element of an array has. */
static void put_key(struct buffer *out, const char *key)
{
	if (!key)
		return;
	json_print_text(out, key);
	output_text(out, ":");
}

static void begin(struct buffer *out, const char *key, const char *bracket)
{
	put_key(out, key);
	output_text(out, bracket);
}

static void end(struct buffer *out, const char *bracket)
{
	out->size -= out->bytes[out->size - 1] == ',';
	buffer_format(out, "%s,", bracket);
}

static void put_raw(struct buffer *out, const char *key, const char *json)
{
	put_key(out, key);
	buffer_format(out, "%s,", json);
}

static void put_bool(struct buffer *out, const char *key, bool value)
{
	put_raw(out, key, value ? "true" : "false");
}

static void put_text(struct buffer *out, const char *key, const char *text)
{
	put_key(out, key);
	json_print_text(out, text);
	output_text(out, ",");
}

static void put_count(struct buffer *out, const char *key, uint64_t count)
{
	put_key(out, key);
	output_unsigned(out, count);
	output_text(out, ",");
}

static void put_if_known(struct buffer *out, const char *key, bool is_known, uint64_t count)
{
	if (is_known)
		put_count(out, key, count);
	else
		put_raw(out, key, "null");
}

static void put_value(struct buffer *out, const char *key, const struct ctf_value *value)
{
	put_key(out, key);
	json_print_value(out, value);
	output_text(out, ",");
}

static void put_symbol(struct buffer *out, const char *name)
{
	if (name)
		put_text(out, "symbol", name);
}

static void put_elapsed(const struct document *document, const char *key, int64_t time)
{
	put_key(document->out, key);
	output_signed(document->out, (int64_t)((uint64_t)time - document->report->start));
	output_text(document->out, ",");
}

static void put_time(struct buffer *out, const char *key, int64_t time)
{
	begin(out, key, "\"");
	clock_face_print(&(struct clock_face){ .is_iso = true }, out, time);
	output_text(out, "Z\",");
}

static void put_count_and_rate(const struct document *document, uint64_t count)
{
	put_count(document->out, "count", count);
	if (!document->ranking->span)
		return put_raw(document->out, "per_second", "null");
	buffer_format(document->out, "\"per_second\":%.9g,",
		      (double)count * SECOND / (double)document->ranking->span);
}

static void put_count_note(struct buffer *out, const char *note)
{
	put_bool(out, "count_exact", !note);
	if (note)
		put_text(out, "count_note", note);
}

static void put_field(struct buffer *out, const struct report_field *field)
{
	const struct tally *tally = &field->tally;
	begin(out, NULL, "{");
	put_text(out, "name", field->name);
	put_count(out, "count", tally_total(tally));
	put_count(out, "missing", field->missing);
	put_if_known(out, "distinct", !tally->forgotten, tally->count);
	begin(out, "values", "[");
	struct tally_entry top[TOP_VALUE_COUNT];
	for (size_t i = 0, count = tally_top(tally, top, COUNT_OF(top)); i < count; i++) {
		struct address_space space;
		struct ctf_value value = tally_value(tally, &top[i], &space);
		begin(out, NULL, "{");
		put_value(out, "value", &value);
		put_symbol(out, symbols_name(&space, &value));
		put_count(out, "count", top[i].count);
		put_bool(out, "exact", !top[i].doubt);
		if (top[i].doubt)
			put_count(out, "at_most", top[i].count + top[i].doubt);
		if (top[i].is_cut)
			put_bool(out, "truncated", true);
		end(out, "}");
	}
	end(out, "]");
	end(out, "}");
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
		return put_raw(out, key, "null");
	struct address_space space = ended_call_space(call, part, document->report->symbols);
	scoped(buffer_deinit) struct buffer symbols = { 0 };
	begin(out, key, "{");
	ctf_for_each_part(field, fields) {
		if (fields != call->entry && ended_call_part(call, field) != part)
			continue;
		put_value(out, field->field->name, field);
		json_print_symbols(&symbols, field, &space);
		if (is_cut(field))
			put_text(cut, NULL, field->field->name);
	}
	end(out, "}");
	if (symbols.size) {
		put_key(out, part == PART_ARGUMENT ? "argument_symbols" : "result_symbols");
		buffer_format(out, "{%s},", buffer_text(&symbols) + strlen(","));
	}
}

static void put_slow_call(const struct document *document, const struct ended_call *call)
{
	struct buffer *out = document->out;
	scoped(buffer_deinit) struct buffer cut = { 0 };
	begin(out, NULL, "{");
	put_count(out, "duration_ns", call->duration);
	put_time(out, "time", call->start);
	put_elapsed(document, "elapsed_ns", call->start);
	put_if_known(out, "pid", call->pid != CTF_UNKNOWN, call->pid);
	put_if_known(out, "tid", call->tid != CTF_UNKNOWN, call->tid);
	put_parts(document, call, ended_call_arguments(call, document->report->lost), PART_ARGUMENT, &cut);
	put_parts(document, call, call->exit, PART_RESULT, &cut);
	if (cut.size) {
		buffer_format(out, "\"truncated\":[%s", buffer_text(&cut));
		end(out, "]");
	}
	end(out, "}");
}

static void put_histogram(struct buffer *out, const struct histogram *durations)
{
	struct histogram_bars bars = histogram_bars(durations);
	begin(out, "histogram", "[");
	for (unsigned bar = bars.first; bar < bars.end; bar++) {
		begin(out, NULL, "{");
		put_count(out, "from_ns", histogram_bar_start(bar));
		put_count(out, "below_ns", histogram_bar_start(bar + 1));
		put_count(out, "count", bars.counts[bar]);
		end(out, "}");
	}
	end(out, "]");
}

static void put_timing(const struct document *document, const struct timing *timing)
{
	struct buffer *out = document->out;
	const struct histogram *durations = &timing->durations;
	uint64_t timed = durations->count;
	put_count(out, "calls", timing_calls(timing));
	put_count(out, "untimed", timing->untimed);
	put_count(out, "total_ns", timing->total);
	put_count(out, "self_ns", timing->self);
	put_bool(out, "exact", !report_is_approximate(document->report, timing));
	put_count(out, "sum_ns", timing->sum);
	put_if_known(out, "min_ns", timed, durations->min);
	put_if_known(out, "mean_ns", timed, timing->sum / MAX(timed, 1));
	put_if_known(out, "p50_ns", timed, histogram_percentile(durations, 50));
	put_if_known(out, "p90_ns", timed, histogram_percentile(durations, 90));
	put_if_known(out, "p99_ns", timed, histogram_percentile(durations, 99));
	put_if_known(out, "max_ns", timed, durations->max);
	put_histogram(out, durations);
	begin(out, "slowest", "[");
	for (size_t i = 0; i < timing->slow_count; i++)
		put_slow_call(document, &timing->slowest[i]);
	end(out, "]");
}

static void put_groups(const struct document *document, const struct groups *groups)
{
	struct buffer *out = document->out;
	if (!document->report->grouping.source)
		return;
	scoped_free struct group **sorted = groups_sorted(groups);
	begin(out, "groups", "[");
	for (size_t i = 0; i < groups->all.count; i++) {
		begin(out, NULL, "{");
		put_raw(out, sorted[i]->json ? "value" : "other", sorted[i]->json ? sorted[i]->json : "true");
		put_symbol(out, sorted[i]->symbol);
		if (sorted[i]->bytes) {
			scoped_free char *quoted = xformat("\"%s\"", sorted[i]->bytes);
			put_raw(out, "bytes", quoted);
		}
		if (sorted[i]->is_cut)
			put_raw(out, "truncated", "true");
		if (sorted[i]->timing)
			put_timing(document, sorted[i]->timing);
		else
			put_count_and_rate(document, sorted[i]->count);
		end(out, "}");
	}
	end(out, "]");
}

static void put_event(const struct document *document, const struct report_event *event)
{
	struct buffer *out = document->out;
	begin(out, NULL, "{");
	put_text(out, "name", event->name);
	put_count_and_rate(document, event->count);
	put_count_note(out, event->count_note);
	begin(out, "fields", "[");
	vec_for_each(field, &event->fields.all)
		put_field(out, *field);
	end(out, "]");
	put_groups(document, &event->groups);
	end(out, "}");
}

static void put_function(const struct document *document, const struct report_function *function)
{
	struct buffer *out = document->out;
	begin(out, NULL, "{");
	put_text(out, "name", function->name);
	put_count_note(out, function->count_note);
	put_count(out, "unwound", function->unwound);
	put_count(out, "unfinished", function->unfinished);
	put_timing(document, &function->timing);
	put_groups(document, &function->groups);
	end(out, "}");
}

static void put_loss(const struct document *document, const struct report_loss *loss)
{
	struct buffer *out = document->out;
	begin(out, NULL, "{");
	put_text(out, "host", loss->host);
	put_if_known(out, "cpu", loss->cpu != CTF_UNKNOWN, loss->cpu);
	put_count(out, "count", loss->count);
	put_elapsed(document, "first_elapsed_ns", loss->first);
	put_elapsed(document, "last_elapsed_ns", loss->last);
	end(out, "}");
}

void report_print_json(const struct report *report, struct buffer *out)
{
	scoped(ranking_deinit) struct ranking ranking = report_rank(report);
	struct document document = { report, &ranking, out };
	begin(out, NULL, "{");
	put_count(out, "version", REPORT_FORMAT_VERSION);
	put_time(out, "start", report->start);
	put_elapsed(&document, "first_elapsed_ns",
		    report->first <= report->last ? report->first : report->start);
	put_count(out, "span_ns", ranking.span);
	put_count_and_rate(&document, ranking.event_count);
	put_count(out, "lost", report->lost);
	put_count(out, "damaged", report->damage_count);
	put_count(out, "gaps", report->gap_count);
	put_bool(out, "complete", !report->is_incomplete);
	put_text(out, "by", report->grouping.name);
	begin(out, "events", "[");
	vec_for_each(event, &ranking.events)
		put_event(&document, *event);
	end(out, "]");
	begin(out, "functions", "[");
	vec_for_each(function, &ranking.functions)
		put_function(&document, *function);
	end(out, "]");
	begin(out, "losses", "[");
	vec_for_each(loss, &report->losses)
		put_loss(&document, loss);
	end(out, "]");
	end(out, "}");
	out->bytes[out->size - 1] = '\n';
}
