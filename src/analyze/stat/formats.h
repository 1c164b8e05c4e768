/* The forms in which tables are written. Each function appends, and docs/stat.md describes each form. */
#pragma once

#include "analyze/stat/tables.h"

void sheet_print_text(const struct sheet *sheet, bool has_colour, struct buffer *out);
void sheet_print_json(const struct sheet *sheet, struct buffer *out);
void sheet_print_folded(const struct sheet *sheet, struct buffer *out);
void sheet_print_pprof(const struct sheet *sheet, struct buffer *out);
void sheet_print_openmetrics(const struct sheet *sheet, struct buffer *out);

/* With all the digits of an integer, and no commas. */
void format_number(struct buffer *out, long double number);
void format_sum(struct buffer *out, const struct measure *measure);

/* Whether the events of the table have the measure's field. */
static inline bool shown_has_measure(const struct shown_table *shown, size_t measure)
{
	return shown->table->groups.declared & MEASURE_BIT(measure);
}

static inline bool shown_has_keys(const struct shown_table *shown)
{
	return shown->table->groups.declared & ALL_KEY_BITS;
}
