/* The pointers in an object's data, as the loader would leave them if it loaded the object where it was
 * linked. */
#pragma once

#include "base/map.h"
#include "resolve/elf/object.h"

struct pointers {
	const struct object *object;
	struct map relocated; /* by the pointer's own address */
};

void pointers_init(struct pointers *pointers, const struct object *object);
void pointers_deinit(struct pointers *pointers);
/* Reads the pointer at `place`. Returns 0 if it is not in the file, or points into another object. */
uint64_t pointers_read(const struct pointers *pointers, uint64_t place);
