/* The options of `stat` and `report` that say what the tables hold, and how they are written. */
#pragma once

#include "analyze/stat/writer.h"
#include "cli/options.h"

#define TABLE_OPTIONS_HELP                                                                            \
	"      --by FIELD,...      group by up to four fields, contexts, or pid, tid, cpu and host\n" \
	"      --sum FIELD         add up a field; groups are ranked by the first sum\n"              \
	"      --hist FIELD        its minimum, maximum, percentiles and histogram\n"                 \
	"      --span SPAN         NAME=START[KEY]..END[KEY]: the time from one event to another\n"   \
	"                          with the same key or, without keys, in the same thread\n"          \
	"      --open              count only the spans that have not ended\n"                        \
	"      --top N             show N groups of each event (in text: 10)\n"                       \
	"      --interval TIME     write the tables of every 100ms, 1s or 5m\n"                       \
	"      --format FORMAT     text, json, folded, pprof or openmetrics\n"

/* A zeroed one has no option. */
struct table_options {
	struct tables_options tables;
	uint64_t top;
	bool has_top;
	const char *format; /* or NULL */
	VEC(const char *) span_ends;
	struct arena arena;
};

struct error *table_options_take(const struct flag *flag, const char *value);

/* Rows for a command's flags. */
#define TABLE_FLAGS(options)                                                                           \
	{ "by", 0, FLAG_TEXT, .then = table_options_take, options },                                   \
		{ "sum", 0, FLAG_TEXT, .then = table_options_take, options },                          \
		{ "hist", 0, FLAG_TEXT, .then = table_options_take, options },                         \
		{ "span", 0, FLAG_TEXT, .then = table_options_take, options },                         \
		{ "open", 0, FLAG_SWITCH, .target = &(options)->tables.counts_open },                  \
		{ "top", 0, FLAG_COUNT, &(options)->top, table_options_take, options, NULL },          \
		{ "interval",	      0,       FLAG_DURATION, &(options)->tables.aggregation.interval, \
		  table_options_take, options, NULL },                                                 \
	{                                                                                              \
		"format", 0, FLAG_TEXT, .target = &(options)->format                                   \
	}

void table_options_deinit(struct table_options *options);
/* The first option given that only tables take, such as "--sum"; or NULL. --by, --top and --format are not.
 */
const char *table_options_own(const struct table_options *options);
/* For a command without tables: refuses those options, and --top. */
struct error *table_options_refuse(const struct table_options *options);
/* Makes the tables and their writer, which writes to `path` or, if that is NULL, to the standard output. */
struct error *table_options_apply(const struct table_options *options, const char *path,
				  struct table_writer *writer);
/* Releases what table_options_apply() made, whatever it returned. */
void table_options_release(struct table_writer *writer);
