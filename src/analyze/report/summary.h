/* A report of a trace that is being recorded: refreshed in place on a terminal, and printed whole at the end.
 */
#pragma once

#include "analyze/live.h"
#include "model/aggregation.h"

struct summary_options {
	int descriptor;
	enum print_format format;
	const struct aggregation *aggregation;
	bool is_shared; /* the traced command may print to the same terminal */
};

/* live_printer_join() gives the sinks of further traces. */
struct error *live_summary_create(const struct summary_options *options, struct ctf_sink **sink);
/* In place of close(), for a recording that never began. */
void live_summary_discard(struct ctf_sink *sink);
