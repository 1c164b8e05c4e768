/* Finds the frame of a function that has no call frame information, but begins by setting a frame pointer. */
#pragma once

#include "base/cursor.h"
#include "runtime/walk_tables.h"

/* Gives rules by rising address, from `entry` on, or none if the function does not begin that way. */
void frame_pointer_rules(struct cursor function, uint64_t entry,
			 void (*visit)(void *context, uint64_t address, const struct walk_rule *rule),
			 void *context);
