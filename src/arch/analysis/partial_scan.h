/* Scans a large object's code only around the addresses that are asked about. */
#pragma once

#include "arch/analysis/code_map.h"

/*
 * Makes the marks, regions and edges in and around the ranges as reliable as those of a whole scan. Returns
 * whether it had to scan, which invalidates every pointer to a region or an edge.
 */
bool code_examine(struct code *code, const struct code_range *ranges, size_t count);
bool code_examine_at(struct code *code, uint64_t address);
/* The same, but where that would take a scan of everything, it does none and returns false. */
bool code_try_to_examine(struct code *code, const struct code_range *ranges, size_t count);
/* Scans everything, unless that has been done. */
void code_examine_all(struct code *code);
void partial_scan_destroy(struct partial_scan *partial);
