/* Scans a large object's code only around the addresses that are asked about. */
#pragma once

#include "arch/code_map.h"

/*
 * Makes sure that the marks, regions and links in and around the ranges are as safe to go by as those of a
 * whole scan. Returns whether it had to scan, which voids every pointer to a region or a link.
 */
bool code_examine(struct code *code, const struct code_range *ranges, size_t count);
bool code_examine_at(struct code *code, uint64_t address);
/* The same, but false in place of a scan of everything. */
bool code_try_to_examine(struct code *code, const struct code_range *ranges, size_t count);
/* Scans everything, unless that has been done. */
void code_examine_all(struct code *code);

struct scan;

/* For a scan of excerpts: marks where the code outside them may lead into them. */
void excerpts_mark_entrances(struct scan *scan);
void excerpts_destroy(struct excerpts *excerpts);
