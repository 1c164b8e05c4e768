/* Reads the relocations that fill the global offset table. */
#pragma once

#include "base/vec.h"
#include "resolve/elf/dynamic.h"

typedef VEC(struct object_slot) slot_list;

/* Reads the slots that object_slots() returns. */
void slots_read(Elf *elf, const struct dynamic *dynamic, slot_list *slots);
