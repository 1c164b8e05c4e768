/*
 * The tables of `sonde stat` and of `sonde report --format`: one for each event, function and span, made in
 * one pass over the events. docs/stat.md says what they mean.
 */
#pragma once

#include "analyze/report/report.h"
#include "analyze/stat/table.h"
#include "language/span.h"

struct tables_options {
	struct aggregation aggregation;
	VEC(struct span) spans;
	bool counts_open;
	bool takes_rows;  /* the recorder aggregates: see rows.h */
	bool is_filtered; /* a call's entry may not be selected although its exit is */
};

struct shown_table {
	const struct stat_table *table;
	const char *count_note;
	struct ranked_groups groups;
	struct ranked_groups all; /* has no top; its rest is the total, unless there was no hit */
};

/* What there is to print, the largest table first. */
struct sheet {
	VEC(struct shown_table) tables;
	const struct grouping *grouping;
	const struct group_store *store;
	struct report_flaws flaws; /* `lost` counts from the last clearing */
	bool counts_open;
	int64_t from; /* the time that it covers, in nanoseconds since 1970 */
	int64_t until;
	bool is_interval;
};

struct tables;

/* The options must outlast the tables, and so must the reader of the events. */
struct error *tables_create(const struct tables_options *options, struct tables **created);
void tables_destroy(struct tables *tables);
DEFINE_SCOPED(struct tables, tables_destroy)

/* The report that follows the calls. It is told of flaws and of marked counts as any other is. */
struct report *tables_report(struct tables *tables);
/* Refuses a field, or the end of a span, that the traces lack. */
struct error *tables_check(const struct tables *tables, const struct ctf_reader *reader);
/* Give it all events and losses in order. A call counts if its entry or its exit is selected. */
void tables_add(struct tables *tables, const struct ctf_event *event, bool is_selected);

/* Shows up to `top` groups of each table. The sheet is valid until the tables next change. */
struct sheet tables_sheet(struct tables *tables, size_t top, int64_t from, int64_t until);
void sheet_deinit(struct sheet *sheet);
/* Begins to count from 0. Open calls and spans stay open. */
void tables_clear(struct tables *tables);

static inline uint64_t shown_count(const struct shown_table *shown)
{
	return shown->all.rest ? shown->all.rest->count : 0;
}
