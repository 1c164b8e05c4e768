#include "cli/table_options.h"

#include <string.h>

#include "base/quantity.h"

#define SHORTEST_INTERVAL (10 * MILLISECOND)
#define SPAN_LIMIT 64

static struct error *add_measures(struct table_options *options, const char *text, bool is_summed)
{
	struct aggregation *aggregation = &options->tables.aggregation;
	const char *names[AGGREGATION_MEASURE_LIMIT];
	size_t count = 0;
	TRY(names_parse(text, &options->arena, names, &count, COUNT_OF(names)));
	for (size_t i = 0; i < count; i++) {
		size_t at = 0;
		while (at < aggregation->measure_count &&
		       strcmp(aggregation->measures[at].name, names[i]) != 0)
			at++;
		if (at == AGGREGATION_MEASURE_LIMIT)
			return error_new(ERROR_USAGE,
					 "'%s' is one too many; --sum and --hist take %d fields together",
					 names[i], AGGREGATION_MEASURE_LIMIT);
		aggregation->measure_count = MAX(aggregation->measure_count, at + 1);
		aggregation->measures[at].name = names[i];
		aggregation->measures[at].is_summed |= is_summed;
		aggregation->measures[at].has_histogram |= !is_summed;
	}
	return NULL;
}

static struct error *add_span(struct table_options *options, const char *text)
{
	struct span span;
	if (options->tables.spans.count == SPAN_LIMIT)
		return error_new(ERROR_USAGE, "too many spans; the limit is %d", SPAN_LIMIT);
	TRY(span_parse(text, &options->arena, &span));
	vec_push(&options->tables.spans, span);
	vec_push(&options->span_ends, span.start.event);
	vec_push(&options->span_ends, span.end.event);
	options->tables.aggregation.span_ends = options->span_ends.items;
	options->tables.aggregation.span_end_count = options->span_ends.count;
	return NULL;
}

struct error *table_options_take(const struct flag *flag, const char *value)
{
	struct table_options *options = flag->context;
	struct aggregation *aggregation = &options->tables.aggregation;
	if (!strcmp(flag->name, "span"))
		return add_span(options, value);
	if (!strcmp(flag->name, "by"))
		return error_prefix(names_parse(value, &options->arena, aggregation->keys,
						&aggregation->key_count, AGGREGATION_KEY_LIMIT),
				    "--by");
	if (!strcmp(flag->name, "interval"))
		return aggregation->interval >= SHORTEST_INTERVAL
			       ? NULL
			       : error_new(ERROR_USAGE, "--interval must be at least 10ms");
	if (!strcmp(flag->name, "top")) {
		options->has_top = true;
		return NULL;
	}
	return error_prefix(add_measures(options, value, !strcmp(flag->name, "sum")), "--%s", flag->name);
}

void table_options_deinit(struct table_options *options)
{
	vec_deinit(&options->tables.spans);
	vec_deinit(&options->span_ends);
	arena_deinit(&options->arena);
}

const char *table_options_own(const struct table_options *options)
{
	const struct aggregation *aggregation = &options->tables.aggregation;
	if (aggregation->measure_count)
		return aggregation->measures[0].is_summed ? "--sum" : "--hist";
	return options->tables.spans.count   ? "--span"
	       : options->tables.counts_open ? "--open"
	       : aggregation->interval	     ? "--interval"
					     : NULL;
}

struct error *table_options_refuse(const struct table_options *options)
{
	const char *option = options->has_top ? "--top" : table_options_own(options);
	return option ? error_new(ERROR_USAGE, "%s is for 'sonde stat' and 'sonde report'", option) : NULL;
}

struct error *table_options_apply(const struct table_options *options, const char *path,
				  struct table_writer *writer)
{
	*writer = (struct table_writer){ .top = options->top,
					 .interval = options->tables.aggregation.interval,
					 .descriptor = -1 };
	if (options->tables.counts_open && !options->tables.spans.count)
		return error_new(ERROR_USAGE, "--open counts the spans that have not ended; add a --span");
	if (options->has_top && !options->top)
		return error_new(ERROR_USAGE, "--top must be more than 0; leave out --by to get no groups");
	TRY(table_format_parse(options->format ?: "text", &writer->format));
	TRY(tables_create(&options->tables, &writer->tables));
	return table_writer_open(writer, path);
}

void table_options_release(struct table_writer *writer)
{
	table_writer_close(writer);
	tables_destroy_at(&writer->tables);
}
