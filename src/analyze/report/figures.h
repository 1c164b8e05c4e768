/* Counts, sums, keys and histograms, as the text of reports and tables shows them. */
#pragma once

#include "analyze/report/report.h"
#include "base/buffer.h"

/* With commas between the thousands. */
void figure_count(struct buffer *out, unsigned __int128 count);
/* "1 event", "2 events". */
void figure_counted(struct buffer *out, uint64_t count, const char *noun);
/* An integer as a count, a fraction with six digits, and nanoseconds with a unit. */
void figure_number(struct buffer *out, long double number, bool is_duration);
/* "a=1 b=2", of the keys in `declared`. */
void figure_key(struct buffer *out, const struct group *group, const struct grouping *grouping,
		unsigned declared);
/* A row for each bar, indented by two columns. */
void figure_bars(struct buffer *out, const bar_list *bars, bool is_duration, bool has_colour);
/* Appends "3 unwound" to a list that began at `start`, unless the count is 0. */
void figure_remark(struct buffer *out, size_t start, uint64_t count, const char *what);
/* "0 lost", and what else is wrong with the trace. */
void figure_flaws(struct buffer *out, const struct report_flaws *flaws, bool has_colour);
/* A line that says why a count is approximate. */
void figure_count_note(struct buffer *out, const char *name, const char *note);
