/*
 * Tables as metrics. The text must be valid both as OpenMetrics and in Prometheus's older format, which a
 * node's text-file collector reads. The two name a counter's family differently, so counts are written as
 * summaries, on which they agree. The names of events and fields are labels, so any name will do.
 */
#include <ctype.h>

#include "analyze/output.h"
#include "analyze/stat/formats.h"
#include "base/text.h"

struct series {
	const struct shown_table *shown;
	const struct group *group;
	const char *labels;
};

struct exposition {
	const struct sheet *sheet;
	struct buffer *out;
	struct arena arena;
	const char *key_labels[AGGREGATION_KEY_LIMIT];
	struct map label_counts; /* how many series would have had each set of labels */
	VEC(struct series) series;
};

static void put_label(struct buffer *out, const char *name, const char *value)
{
	scoped_free char *valid = text_as_utf8(value);
	buffer_format(out, "%s=\"", name);
	for (const char *at = valid; *at; at++) {
		output_text(out, strchr("\\\"\n", *at) ? "\\" : "");
		output_bytes(out, *at == '\n' ? "n" : at, 1);
	}
	output_text(out, "\"");
}

static const char *label_for_key(struct exposition *exposition, size_t key)
{
	static const char *const taken[] = { "event", "field", "le", "quantile", "other", "variant" };
	char *label = arena_strdup(&exposition->arena, exposition->sheet->grouping->keys[key].name);
	for (char *at = label; *at; at++)
		*at = isascii(*at) && isalnum(*at) ? *at : '_';
	label += strspn(label, "_");
	while (!isalpha(*label) || texts_include(taken, COUNT_OF(taken), label) ||
	       texts_include(exposition->key_labels, key, label))
		label = arena_format(&exposition->arena, "key_%s", label);
	return label;
}

static void add_series(struct exposition *exposition, const struct shown_table *shown,
		       const struct group *group)
{
	scoped(buffer_deinit) struct buffer labels = { 0 };
	bool is_rest = group == shown->groups.rest;
	put_label(&labels, "event", shown->table->name);
	output_text(&labels, is_rest ? ",other=\"true\"" : "");
	for (size_t i = 0; !is_rest && i < exposition->sheet->grouping->key_count; i++) {
		if (!(shown->table->groups.declared & KEY_BIT(i)))
			continue;
		output_text(&labels, ",");
		put_label(&labels, exposition->key_labels[i],
			  group->keys[i] ? group->keys[i]->plain : "<missing>");
	}
	/* Different keys can have the same text, and a collector refuses a file that repeats a series. */
	uint64_t hash = hash_text(0, buffer_text(&labels));
	size_t earlier = map_get(&exposition->label_counts, hash);
	map_put(&exposition->label_counts, hash, earlier + 1);
	if (earlier)
		buffer_format(&labels, ",variant=\"%zu\"", earlier);
	vec_push(&exposition->series,
		 (struct series){ shown, group, arena_strdup(&exposition->arena, buffer_text(&labels)) });
}

static void put_family(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_counts(const struct exposition *exposition)
{
	struct buffer *out = exposition->out;
	bool is_open = exposition->sheet->counts_open;
	if (is_open)
		put_family(out, "sonde_open", "gauge", "Spans that have not ended.");
	else
		put_family(out, "sonde_hits", "summary", "Events, calls and spans.");
	vec_for_each(series, &exposition->series)
		buffer_format(out, "%s{%s} %ju\n", is_open ? "sonde_open" : "sonde_hits_count",
			      series->labels, (uintmax_t)series->group->count);
}

static void put_totals(struct buffer *out, const char *family, const char *labels,
		       const struct measure *measure)
{
	buffer_format(out, "%s_count{%s} %ju\n%s_sum{%s} ", family, labels, (uintmax_t)measure->count, family,
		      labels);
	format_sum(out, measure);
	output_text(out, "\n");
}

static void put_sum(struct buffer *out, const char *family, const char *labels, const struct measure *measure)
{
	buffer_format(out, "%s{%s} ", family, labels);
	format_sum(out, measure);
	output_text(out, "\n");
}

static void put_buckets(struct buffer *out, const char *family, const char *labels,
			const struct measure *measure)
{
	scoped(distribution_deinit) struct distribution distribution = measure_distribution(measure);
	uint64_t count = 0;
	vec_for_each(bar, &distribution.bars) {
		buffer_format(out, "%s_bucket{%s,le=\"", family, labels);
		format_number(out, bar->below - !measure->has_reals);
		buffer_format(out, "\"} %ju\n", (uintmax_t)(count += bar->count));
	}
	buffer_format(out, "%s_bucket{%s,le=\"+Inf\"} %ju\n", family, labels, (uintmax_t)count);
	put_totals(out, family, labels, measure);
}

struct family {
	const char *name;
	const char *type;
	const char *help;
	bool is_of_histograms;
	void (*put)(struct buffer *out, const char *family, const char *labels,
		    const struct measure *measure);
};

static void put_measures(const struct exposition *exposition, const struct family *family)
{
	const struct grouping *grouping = exposition->sheet->grouping;
	bool has_begun = false;
	for (size_t i = 0; i < grouping->measure_count; i++) {
		const struct measured *measured = &grouping->measures[i];
		if (family->is_of_histograms ? !measured->has_histogram : !measured->is_summed)
			continue;
		if (!has_begun)
			put_family(exposition->out, family->name, family->type, family->help);
		has_begun = true;
		vec_for_each(series, &exposition->series) {
			scoped(buffer_deinit) struct buffer labels = { 0 };
			buffer_format(&labels, "%s,", series->labels);
			put_label(&labels, "field", measured->ref.name);
			if (shown_has_measure(series->shown, i))
				family->put(exposition->out, family->name, buffer_text(&labels),
					    &series->group->measures[i]);
		}
	}
}

static void put_flaws(const struct sheet *sheet, struct buffer *out)
{
	put_family(out, "sonde_lost", "summary", "Hits that are in no table.");
	buffer_format(out, "sonde_lost_count %ju\n", (uintmax_t)sheet->flaws.lost);
	if (sheet->flaws.skipped) {
		put_family(out, "sonde_skipped", "summary", "Hits that --sample or --rate left out.");
		buffer_format(out, "sonde_skipped_count %ju\n", (uintmax_t)sheet->flaws.skipped);
	}
	put_family(out, "sonde_approximate", "gauge", "1 if the counts of the event are approximate.");
	vec_for_each(shown, &sheet->tables) {
		output_text(out, "sonde_approximate{");
		put_label(out, "event", shown->table->name);
		buffer_format(out, "} %d\n",
			      shown->count_note || sheet->flaws.gap_count || sheet->flaws.damage_count);
	}
}

void sheet_print_openmetrics(const struct sheet *sheet, struct buffer *out)
{
	static const struct family sums = { "sonde_field", "summary", "The sum of a field.", false,
					    put_totals };
	static const struct family open_sums = { "sonde_open_field", "gauge",
						 "The sum of a field in open spans.", false, put_sum };
	static const struct family histograms = { "sonde_distribution", "histogram", "The values of a field.",
						  true, put_buckets };
	struct exposition exposition = { .sheet = sheet, .out = out };
	for (size_t i = 0; i < sheet->grouping->key_count; i++)
		exposition.key_labels[i] = label_for_key(&exposition, i);
	vec_for_each(shown, &sheet->tables) {
		vec_for_each(group, &shown->groups.top)
			add_series(&exposition, shown, *group);
		if (shown->groups.rest)
			add_series(&exposition, shown, shown->groups.rest);
	}
	put_counts(&exposition);
	put_measures(&exposition, sheet->counts_open ? &open_sums : &sums);
	put_measures(&exposition, &histograms);
	put_flaws(sheet, out);
	output_text(out, "# EOF\n");
	vec_deinit(&exposition.series);
	map_deinit(&exposition.label_counts);
	arena_deinit(&exposition.arena);
}
