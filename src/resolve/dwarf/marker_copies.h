/* Keeps one execution of a statement from being counted at two copies of gcc's marker for it. */
#pragma once

#include "resolve/dwarf/spots.h"

/* Whether the row is the marker with which a split-off rest begins where it was inlined back. */
bool marker_opens_rest(struct instance *function, const struct line_row *row);
/* Appends `spot`, which is at the marker, narrowed to the hits that no other copy counts; there may be none.
 */
void marker_add_spot(const struct line_row *marker, struct spot spot, spot_list *spots);
