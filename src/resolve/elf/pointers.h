/* The pointers in an object's data, as the loader would leave them at the address that it was linked for. */
#pragma once

#include "base/map.h"
#include "resolve/elf/object.h"

struct pointers {
	const struct object *object;
	struct map relocated; /* by the pointer's own address */
};

void pointers_init(struct pointers *pointers, const struct object *object);
void pointers_deinit(struct pointers *pointers);
/* Returns 0 if the pointer is not in the file, or points into another object. */
uint64_t pointers_read(const struct pointers *pointers, uint64_t place);
/* The text that the pointer at `place` leads to, or NULL. */
const char *pointers_text(const struct pointers *pointers, uint64_t place);
/* Copies a struct out of the file. Its pointers are not relocated, so read those with pointers_read(). */
bool pointers_copy(const struct pointers *pointers, uint64_t address, void *to, size_t size);
