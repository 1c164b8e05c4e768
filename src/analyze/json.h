/* An event as one line of JSON. docs/viewing.md gives the form. */
#pragma once

#include "analyze/class_table.h"
#include "analyze/clock_face.h"
#include "analyze/symbols.h"

/* Start with `{ .clock.is_iso = true }`. */
struct json_printer {
	struct clock_face clock;
	struct class_table classes;
	struct symbols symbols;
	const struct ctf_event *event; /* that is being printed */
	struct address_space space;    /* of that event */
	bool is_incomplete;	       /* one of its values was missing or cut */
	bool has_symbols;
};

void json_printer_deinit(struct json_printer *printer);
void json_print(struct json_printer *printer, struct buffer *out, const struct ctf_event *event,
		int64_t start);
/* The frames of a backtrace get the names that they have in `space`. */
void json_print_value(struct buffer *out, const struct ctf_value *value, const struct address_space *space);
/* Appends `,"PATH":"NAME"` for each address in a member of a struct that has a name in `space`. */
void json_print_symbols(struct buffer *out, const struct ctf_value *member,
			const struct address_space *space);
/* Prints a string in quotes, or null for NULL. */
void json_print_text(struct buffer *out, const char *text);
