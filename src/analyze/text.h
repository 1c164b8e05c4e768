/* An event as a line for people, with its backtrace below. docs/viewing.md gives the form. */
#pragma once

#include "analyze/class_table.h"
#include "analyze/clock_face.h"
#include "analyze/symbols.h"
#include "ctf/reader.h"

/* A zeroed one is ready, and has no colour. */
struct text_printer {
	bool has_colour;
	size_t host_width; /* 0 for no such column */
	struct clock_face clock;
	struct symbols symbols;
	struct address_space space; /* of the event that is being printed */
	bool is_of_one_line;
	struct buffer below; /* the lines that follow the event's own */
	struct class_table classes;
	/* Columns widen as events need, so that a live view and a later one agree. */
	size_t thread_width;
	size_t name_width;
	/* The columns of the host and the thread, as last printed. */
	const struct ctf_trace *trace;
	int64_t pid;
	int64_t tid;
	struct buffer thread;
};

void text_printer_deinit(struct text_printer *printer);
/* Adds a column for the host, if the traces are of more than one. */
void text_printer_tell_hosts(struct text_printer *printer, const struct ctf_reader *reader);
void text_print(struct text_printer *printer, struct buffer *out, const struct ctf_event *event,
		size_t depth);
/* With no colour. Addresses get the names that they have in `space`. */
void text_print_value(struct buffer *out, const struct ctf_value *value, const struct address_space *space);
