/* Recognises code that clang shares between several places of the source, and so attributes to none. */
#pragma once

#include "resolve/dwarf/flow.h"

/* Whether the instance is no call, but only instructions that several inlined copies have in common. */
bool instance_is_fragment(struct instance *instance);
/* Whether `whole` is a real inlined call of the function that `fragment` has instructions of. */
bool instance_completes(struct instance *whole, struct instance *fragment);
/* Whether an execution that runs `index` also runs one of `origins`, as executions_find() takes them. */
bool merged_is_part_of(const struct flow *flow, uint32_t index, const uint32_t *origins);
/* Whether the execution that begins at `start` may have copies of which only a merged call is left. */
bool merged_call_follows(const struct flow *flow, const uint32_t *origins, uint32_t start);
