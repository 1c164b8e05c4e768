/* Turns the entries and exits of calls into slices on the tracks of their threads. */
#pragma once

#include "analyze/export/tracks.h"
#include "analyze/report/functions.h"
#include "analyze/symbols.h"

/* Start with `tracks` and `symbols` set, and the rest zeroed. */
struct slices {
	struct tracks *tracks;
	struct symbols *symbols;
	VEC(struct track *) threads; /* that have had calls */
	struct buffer annotations;
	uint64_t losses;
};

void slices_deinit(struct slices *slices);
void slices_add(struct slices *slices, struct track *thread, const struct call_role *role,
		const struct ctf_event *event, bool is_selected);
/* Writes the entries of one thread that no exit has followed. With `may_be_open`, as slices with no end. */
void slices_finish(struct slices *slices, struct track *thread, bool may_be_open);
