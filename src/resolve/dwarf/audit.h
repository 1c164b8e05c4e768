/*
 * Checks that a place's spots count each of its executions once. Where they do not, they are moved, narrowed
 * to one path or added to, and where that cannot be done either, they get a doubt.
 */
#pragma once

#include "resolve/dwarf/spots.h"

/*
 * Audits one line, or with 0 the entry, in some copies of a function that all lie in one out-of-line
 * function. `spots` are those that were found for them. Returns why the count is approximate, or NULL.
 */
const char *audit_copies(const instance_list *copies, uint32_t line, bool uses_markers, spot_list *spots);
/* Whether some pass through a line that has markers meets none of these spots. Nothing is mended. */
bool audit_finds_miss(const instance_list *copies, uint32_t line, const spot_list *spots);
