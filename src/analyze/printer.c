#include "analyze/printer.h"

#include "analyze/output.h"

#define FLUSH_SIZE (64 << 10)

struct error *print_format_parse(const char *name, enum print_format *format)
{
	if (strcmp(name, "text") != 0 && strcmp(name, "json") != 0)
		return error_new(ERROR_USAGE, "unknown format '%s'; use text or json", name);
	*format = strcmp(name, "json") ? PRINT_TEXT : PRINT_JSON;
	return NULL;
}

void printer_init(struct printer *printer, int descriptor, enum print_format format)
{
	*printer = (struct printer){
		.descriptor = descriptor,
		.format = format,
		.text.has_colour = output_wants_colour(descriptor),
		.json.clock.is_iso = true,
	};
}

void printer_deinit(struct printer *printer)
{
	buffer_deinit(&printer->out);
	vec_deinit(&printer->starts);
	calls_deinit(&printer->calls);
	text_printer_deinit(&printer->text);
	json_printer_deinit(&printer->json);
}

/* A loss does not count as an event, and stays if it comes after the first of those that do. */
static void keep_last(struct printer *printer)
{
	if (printer->starts.count <= printer->last)
		return;
	size_t dropped = printer->starts.items[printer->starts.count - printer->last];
	printer->out.size -= dropped;
	memmove(printer->out.bytes, printer->out.bytes + dropped, printer->out.size);
	vec_remove_if(start, &printer->starts, *start < dropped);
	vec_for_each(start, &printer->starts)
		*start -= dropped;
}

struct error *printer_flush(struct printer *printer)
{
	keep_last(printer);
	return output_write(&printer->out, printer->descriptor) ? NULL
								: error_system("cannot print the events");
}

struct error *printer_add(struct printer *printer, const struct ctf_event *event, bool is_shown)
{
	size_t depth = printer->format == PRINT_TEXT ? calls_follow(&printer->calls, event) : 0;
	if (!is_shown)
		return NULL;
	if (printer->last && event->class)
		vec_push(&printer->starts, printer->out.size);
	if (printer->format == PRINT_TEXT)
		text_print(&printer->text, &printer->out, event, depth);
	else
		json_print(&printer->json, &printer->out, event, printer->start);
	if (printer->out.size < FLUSH_SIZE)
		return NULL;
	if (!printer->last)
		return printer_flush(printer);
	if (printer->starts.count / 2 >= printer->last)
		keep_last(printer);
	return NULL;
}

struct error *printer_print(struct printer *printer, struct ctf_reader *reader, int64_t until)
{
	for (;;) {
		const struct ctf_event *event;
		if (error_report(ctf_reader_next(reader, until, &event)))
			continue;
		if (!event)
			return printer_flush(printer);
		TRY(printer_add(printer, event, true));
	}
}
