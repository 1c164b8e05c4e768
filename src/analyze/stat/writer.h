/* Writes tables in their format: at the end, or after each interval. */
#pragma once

#include "analyze/stat/tables.h"

enum table_format {
	TABLE_TEXT,
	TABLE_JSON,
	TABLE_FOLDED,
	TABLE_PPROF,
	TABLE_OPENMETRICS,
};

struct error *table_format_parse(const char *name, enum table_format *format);

/* Set the members down to `skips_empty`, and zero the rest. */
struct table_writer {
	struct tables *tables;
	enum table_format format;
	size_t top;	   /* 0 for the format's own default */
	uint64_t interval; /* or 0 */
	bool skips_empty;  /* an interval with no event is not written */

	int descriptor;
	const char *replaced; /* a file that each writing replaces, in place of the descriptor; or NULL */
	bool has_begun;
	int64_t from; /* when the tables were last empty */
	int64_t next; /* when the interval ends; INT64_MAX if there is none */
};

/* `path` is NULL for the standard output. Call table_writer_close() whatever it returns. */
struct error *table_writer_open(struct table_writer *writer, const char *path);
void table_writer_close(struct table_writer *writer);

/* Times are in nanoseconds since 1970. Only the first call of this counts. */
void table_writer_begin(struct table_writer *writer, int64_t time);
/* Writes each interval that has ended by `time`. Call it before an event of that time is added. */
struct error *table_writer_advance(struct table_writer *writer, int64_t time);
/* Appends the tables as they are now. */
void table_writer_print(const struct table_writer *writer, int64_t time, struct buffer *out);
struct error *table_writer_finish(struct table_writer *writer, int64_t time);
