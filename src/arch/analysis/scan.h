#pragma once

#include "arch/analysis/code_map.h"

/* Forgets the last scan, and finds the marks, regions and edges of these ranges of the text. */
void code_scan(struct code *code, const range_list *ranges);
