#include "analyze/stat/writer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "analyze/output.h"
#include "analyze/stat/formats.h"
#include "base/file.h"
#include "base/quantity.h"

/* Time that leaps by more than this was set, or Sonde was stopped. No tables are made up for the leap. */
#define LONGEST_PAUSE (10 * SECOND)

static const struct format {
	const char *name;
	void (*print)(const struct sheet *sheet,
		      struct buffer *out); /* NULL for text, which may have colour */
	bool is_whole; /* one file holds one writing, with the totals from the very start */
} formats[] = {
	[TABLE_TEXT] = { "text", NULL, false },
	[TABLE_JSON] = { "json", sheet_print_json, false },
	[TABLE_FOLDED] = { "folded", sheet_print_folded, false },
	[TABLE_PPROF] = { "pprof", sheet_print_pprof, true },
	[TABLE_OPENMETRICS] = { "openmetrics", sheet_print_openmetrics, true },
};

struct error *table_format_parse(const char *name, enum table_format *format)
{
	for (*format = 0; *format < COUNT_OF(formats); ++*format) {
		if (!strcmp(name, formats[*format].name))
			return NULL;
	}
	return error_new(ERROR_USAGE, "unknown format '%s'; use text, json, folded, pprof or openmetrics",
			 name);
}

static struct error *open_file(struct table_writer *writer, const char *path)
{
	struct stat status;
	if (!formats[writer->format].is_whole || (!lstat(path, &status) && !S_ISREG(status.st_mode)))
		return file_open_private(path, true, &writer->descriptor);
	writer->replaced = path;
	return file_check_replaceable(path);
}

struct error *table_writer_open(struct table_writer *writer, const char *path)
{
	writer->descriptor = path ? -1 : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (!path && writer->descriptor < 0)
		return error_hint(error_system("cannot write to standard output"), "name a file with -o");
	if (path)
		TRY(error_hint(error_prefix(open_file(writer, path), "cannot write to %s", path),
			       "name another file with -o"));
	if (writer->format == TABLE_PPROF && !writer->replaced &&
	    (writer->interval || isatty(writer->descriptor)))
		return error_new(ERROR_USAGE, "a profile is one compressed file; name it with -o");
	return NULL;
}

void table_writer_close(struct table_writer *writer)
{
	if (writer->descriptor >= 0)
		close(writer->descriptor);
	writer->descriptor = -1;
}

static int64_t after(int64_t time, uint64_t duration)
{
	int64_t later;
	return __builtin_add_overflow(time, duration, &later) ? INT64_MAX : later;
}

void table_writer_begin(struct table_writer *writer, int64_t time)
{
	if (writer->has_begun)
		return;
	writer->has_begun = true;
	writer->from = time;
	writer->next = writer->interval ? after(time, writer->interval) : INT64_MAX;
}

void table_writer_print(const struct table_writer *writer, int64_t time, struct buffer *out)
{
	const struct format *format = &formats[writer->format];
	size_t top = writer->top ?: format->print ? SIZE_MAX : REPORT_DEFAULT_TOP;
	scoped(sheet_deinit) struct sheet sheet =
		tables_sheet(writer->tables, top, writer->from, MAX(time, writer->from));
	sheet.is_interval = writer->interval;
	if (format->print)
		format->print(&sheet, out);
	else
		sheet_print_text(&sheet, output_wants_colour(writer->descriptor), out);
}

static struct error *write_tables(struct table_writer *writer, int64_t time)
{
	scoped(buffer_deinit) struct buffer out = { 0 };
	table_writer_print(writer, time, &out);
	if (writer->replaced)
		return error_prefix(file_replace(writer->replaced, &out), "cannot write to %s",
				    writer->replaced);
	return output_write(&out, writer->descriptor) ? NULL : error_system("cannot print the tables");
}

struct error *table_writer_advance(struct table_writer *writer, int64_t time)
{
	while (time >= writer->next && writer->next != INT64_MAX) {
		TRY(write_tables(writer, writer->next));
		uint64_t late = (uint64_t)time - writer->next;
		bool skips = writer->skips_empty || late > LONGEST_PAUSE;
		int64_t begun = after(writer->next, skips ? late - late % writer->interval : 0);
		writer->next = after(begun, writer->interval);
		if (!formats[writer->format].is_whole) {
			tables_clear(writer->tables);
			writer->from = begun;
		}
	}
	return NULL;
}

struct error *table_writer_finish(struct table_writer *writer, int64_t time)
{
	return write_tables(writer, MIN(time, writer->next));
}
