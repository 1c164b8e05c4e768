/* What values need to know of an object beyond its symbols. The object owns it. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/abi.h"
#include "base/map.h"
#include "resolve/elf/object.h"

struct relocation {
	enum abi_relocation kind;
	uint64_t address;
	const char *name; /* NULL where it refers to the object itself */
	int64_t addend;
};

struct object_facts {
	bool knows_frames;
	Dwarf_CFI *frames; /* of .eh_frame, or NULL */
	bool knows_relocations;
	VEC(struct relocation) relocations; /* those that locate variables */
	struct call_index *calls;	    /* see entry_value.c */
	void (*destroy_calls)(struct call_index *calls);
};

struct object_facts *object_facts(struct object *object);
Dwarf_CFI *object_frames(struct object *object);
const struct relocation *object_relocations(struct object *object, size_t *count);
