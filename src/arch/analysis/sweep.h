/* Decodes a run of instructions from first to last (a linear sweep), and marks where each can lead. */
#pragma once

#include "arch/analysis/code_map.h"

/* What the sweeps of one scan leave for its later passes. */
struct scan {
	struct code *code;
	address_list seeds; /* places outside every region that are known to be code */
	address_list indirect_jumps;
	edge_list labels;	 /* from an instruction to the address in the text that it takes */
	edge_list offset_tables; /* from an instruction to what may be a table of offsets from its start */
	edge_list word_tables;	 /* the same, for a table of addresses */
	address_list certain_tables; /* the starts of the jump tables that are beyond doubt */
};

void sweep_region(struct scan *scan, struct region *region);
/* For bytes that may or may not be code. They are never patched, but what they would jump to is respected. */
void sweep_unknown(struct code *code, uint64_t start, uint64_t end);
/* Marks an address as one where control certainly arrives, so that it is decoded if it is not yet. */
void sweep_add_target(struct scan *scan, uint64_t address);
