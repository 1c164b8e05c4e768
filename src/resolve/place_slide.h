/* Moves a line's site that cannot be patched to a later instruction that serves just as well. */
#pragma once

#include "model/plan.h"
#include "resolve/scope.h"

/* Whether a patch can tell falling through from that instruction from a jump to the next. */
bool place_can_probe_after(struct object *object, uint64_t address);
/* Moves the sites of a line's finished plan that need it, where that changes neither hits nor values. */
void place_slide_sites(struct plan *plan, const struct resolve_options *options, struct arena *arena);
