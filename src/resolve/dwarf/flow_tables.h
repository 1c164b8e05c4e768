/* Finds where the indirect jumps of a control-flow graph lead. */
#pragma once

#include "resolve/dwarf/flow.h"

/* Fills in the cases of the jumps whose tables can be read, and sets `is_case` where they lead. */
void flow_read_tables(struct flow *flow);
/* Lets each other indirect jump lead to every orphan, unless it is a tail call. The orphans must be known. */
void flow_link_computed_jumps(struct flow *flow);
