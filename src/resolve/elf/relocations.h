/* The relocations that tell where the loader has put functions and variables. */
#pragma once

#include "arch/abi.h"
#include "base/vec.h"
#include "resolve/elf/dynamic.h"

struct relocation {
	enum abi_relocation kind;
	uint64_t address;
	const char *name; /* NULL where it refers to the object itself */
	int64_t addend;
};

struct relocations {
	VEC(struct object_slot) slots;	     /* what object_slots() returns */
	VEC(struct relocation) of_variables; /* copied and thread-local ones */
};

void relocations_read(Elf *elf, const struct dynamic *dynamic, struct relocations *relocations);
/* Reads them on first use. The object owns the result. */
const struct relocations *object_relocations(struct object *object);
