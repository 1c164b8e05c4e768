/*
 * Finds where lines are executed in code that gcc optimised. There the line table has a marker at each start
 * of a statement: a row with is_stmt set, which stands between instructions and describes none.
 */
#pragma once

#include "resolve/dwarf/spots.h"

/* Whether the function has markers for the line. gcc 12 writes none for the body of a template. */
bool markers_cover(struct instance *function, const char *path, uint32_t line);
/* The last line that can belong to the source function which is declared at a line. */
uint32_t markers_last_line(struct instance *function, const char *path, uint32_t declared_line);
/* Appends a spot for each execution of the line within an out-of-line function whose markers cover it. */
void markers_find_line(struct instance *function, const char *path, uint32_t line, spot_list *spots);
