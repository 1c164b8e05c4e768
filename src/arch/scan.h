/* The steps that fill in a `struct code`. */
#pragma once

#include "arch/code_map.h"

/* What decoding the regions leaves for the later steps. */
struct scan {
	struct code *code;
	address_list seeds; /* places outside every region that are known to be code */
	address_list indirect_jumps;
	link_list labels;	     /* from an instruction to the address in the text that it takes */
	link_list offset_tables;     /* from an instruction to what may be a table of distances from itself */
	link_list word_tables;	     /* the same, for a table of addresses */
	address_list certain_tables; /* the starts of the jump tables that are beyond doubt */
};

/* Once, before the first scan. */
void scan_prepare(struct code *code);
/* Forgets the last scan, and takes every step for these ranges of the text. */
void code_scan(struct code *code, const range_list *ranges);

/* Marks a region's instructions and where they lead. */
void scan_region(struct scan *scan, struct region *region);
/* Marks an address as one where control certainly arrives, so that it is decoded if it is not yet. */
void scan_add_target(struct scan *scan, uint64_t address);

/* Makes and scans the regions: those described, and those that their code leads to. */
void scan_find_regions(struct scan *scan);
/* Marks where indirect jumps lead, and makes their regions opaque where that is unknown. */
void scan_indirect_jumps(struct scan *scan);

enum likeness {
	LIKE_DATA,
	LIKE_EITHER, /* so it can neither be patched nor ignored */
	LIKE_CODE,
};

/* For an address in no region: whether an instruction begins there, to go by the bytes before it. */
enum likeness scan_judge_gap(const struct code *code, uint64_t address);
