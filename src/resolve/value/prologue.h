/*
 * Debug information often gives a parameter one place in the frame, which holds only once the prologue has
 * stored it there. These follow the prologue's copies (arch/prologue.h), and need no calling convention.
 */
#pragma once

#include "resolve/value/site.h"

/* Where such a parameter is at a site that is the function's first instruction; false if that is not certain.
 */
bool prologue_find_source(struct site *site, Dwarf_Die *parameter, struct location *location);
/* Whether a location at the site where the prologue ends has certainly not been stored yet. */
bool prologue_has_not_stored(struct site *site, struct location location);
/* At that site, pushes what a register held at the entry; false if no register is known to hold that. */
bool prologue_push_entry_value(struct site *site, uint32_t number, op_list *ops);
