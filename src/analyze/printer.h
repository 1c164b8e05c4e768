/* Prints the events of a reader to a descriptor, as text or JSON. */
#pragma once

#include "analyze/calls.h"
#include "analyze/json.h"
#include "analyze/live.h"
#include "analyze/text.h"
#include "ctf/reader.h"

struct printer {
	int descriptor;
	enum print_format format;
	int64_t start; /* of the traces */
	uint64_t last; /* unless 0, only so many of the newest events are written, at the one printer_flush()
			*/

	struct buffer out;
	VEC(size_t) starts; /* with `last`: where each event begins in `out` */
	struct calls calls;
	struct text_printer text;
	struct json_printer json;
};

/* Text is coloured on a terminal, unless NO_COLOR is set. */
void printer_init(struct printer *printer, int descriptor, enum print_format format);
void printer_deinit(struct printer *printer);
/* Events must be given in order. One that is not shown still counts for the depth of calls. */
struct error *printer_add(struct printer *printer, const struct ctf_event *event, bool is_shown);
/* Writes what is pending. */
struct error *printer_flush(struct printer *printer);
/* Prints all events up to a time. Damage is reported on stderr; an error is a failed write. */
struct error *printer_print(struct printer *printer, struct ctf_reader *reader, int64_t until);
