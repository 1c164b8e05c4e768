/* Keeps one execution of a statement from being counted at two copies of gcc's marker for it (markers.h). */
#pragma once

#include "resolve/dwarf/spots.h"

/* Whether the row is the first marker of a function's split-off rest that was inlined back into it. */
bool marker_opens_rest(struct instance *function, const struct line_row *row);
/* Appends `spot`, which is at the marker, limited to the hits that no other copy counts. It may add
 * nothing. */
void marker_add_spot(const struct line_row *marker, struct spot spot, spot_list *spots);
