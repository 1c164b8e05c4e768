/* Applies a filter to recorded events: its names are their fields and contexts. */
#pragma once

#include "analyze/class_table.h"
#include "analyze/field_path.h"
#include "analyze/symbols.h"

/* Start with the tree. */
struct event_filter {
	const struct expression *tree;
	struct class_table compiled;
	struct symbols symbols;
};

void event_filter_deinit(struct event_filter *filter);

/* Refuses a filter with a condition that suits no event of the traces, and warns of a doubtful one. */
struct error *filter_check(const struct expression *filter, const struct ctf_reader *reader);
/* Reaching a value that the event lacks, or that is missing in it, makes the filter false. */
bool filter_accepts(struct event_filter *filter, const struct ctf_event *event);
