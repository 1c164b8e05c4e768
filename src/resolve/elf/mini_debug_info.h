/*
 * MiniDebugInfo: Fedora and its kin strip a program, but leave the symbols of its other functions in the
 * section .gnu_debugdata, as a small ELF file that is compressed with xz.
 */
#pragma once

#include "resolve/elf/symbol_table.h"

/* Returns the table behind object_symbols(), with the MiniDebugInfo symbols added if the object has them. */
struct symbol_table *object_carried_symbols(struct object *object);
