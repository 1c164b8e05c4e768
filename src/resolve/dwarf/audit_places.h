/* Audits (audit.h) all the copies of a place. A doubt about any copy goes to the spots, as their caveat. */
#pragma once

#include "resolve/dwarf/spots.h"

/* `spots` has all that spots_of_line() gave for the units. Copies that have none of them are audited too. */
void audit_line(struct unit *const *units, size_t count, const char *path, uint32_t line, spot_list *spots);
/* Appends the audited spots at which the copies are entered. Those of one unit must come in its order. */
void audit_entries(const instance_list *copies, spot_list *spots);
