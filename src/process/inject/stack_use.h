#pragma once

#include "process/state/state.h"

/* Tells the runtime whether the objects that are now loaded can unwind a stack, and whether they copy one. */
struct error *stack_use_tell(struct update *update);
