/* What an object's dynamic section says about the code that the loader runs once it has relocated it. */
#pragma once

#include "resolve/elf/object.h"

/* The address of the first such function, or 0. */
uint64_t initialiser_first(struct object *object);
/* The address of its table of constructors, which relocation changes; or 0. */
uint64_t initialiser_table(struct object *object);
