/* Divides the text into regions of instructions, and gaps that may be data. */
#pragma once

#include "arch/analysis/sweep.h"

/* Sorts the extents, and sets `lacks_frames`. Call it once, before the first scan. */
void regions_prepare(struct code *code);
/* Makes and sweeps the regions: those that the extents describe, and those that their code leads to. */
void regions_find(struct scan *scan);

enum likeness {
	LIKE_DATA,
	LIKE_EITHER, /* so it can neither be patched nor ignored */
	LIKE_CODE,
};

/* For an address in no region: whether an instruction begins there, to go by the bytes before it. */
enum likeness regions_judge_gap(const struct code *code, uint64_t address);
