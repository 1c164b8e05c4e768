/* The symbols of a kernel and its modules, as /proc/kallsyms lists them. */
#pragma once

#include "base/vec.h"
#include "resolve/elf/object.h"

struct kernel_symbol {
	uint64_t address; /* if addresses are hidden, a made-up one that is far from the next */
	const char *name;
	const char *module; /* NULL in the kernel itself; equal names are equal pointers */
	bool is_code;
	uint32_t next_alike; /* the next symbol in its bucket, counted from 1 */
};

struct kernel_symbols {
	char *text;
	VEC(struct kernel_symbol) all; /* by address */
	VEC(const char *) modules;
	uint32_t *buckets; /* the first symbol of each, counted from 1 */
	bool hides_addresses;
};

void kernel_symbols_parse(struct kernel_symbols *symbols, char *kallsyms_taken);
/* The object must outlive the table. */
void kernel_symbols_of_object(struct kernel_symbols *symbols, struct object *vmlinux);
void kernel_symbols_deinit(struct kernel_symbols *symbols);

/* The next symbol of that name, in any module; `after` is NULL for the first. */
const struct kernel_symbol *kernel_symbol_next(const struct kernel_symbols *symbols, const char *name,
					       const struct kernel_symbol *after);
/* The one symbol of that name in the module or, for NULL, in all the kernel; else NULL. */
const struct kernel_symbol *kernel_symbol_unique(const struct kernel_symbols *symbols, const char *name,
						 const char *module);
/* The last at or below an address, or NULL. */
const struct kernel_symbol *kernel_symbol_at(const struct kernel_symbols *symbols, uint64_t address);
/* The distance to the next symbol. */
uint64_t kernel_symbol_room(const struct kernel_symbols *symbols, const struct kernel_symbol *symbol);
/* Whether the address lies from the symbol `first` up to the symbol `end`. */
bool kernel_symbols_enclose(const struct kernel_symbols *symbols, const char *first, const char *end,
			    uint64_t address);
/* The table's own copy of a loaded module's name, or NULL. It takes "null-blk.ko" for "null_blk". */
const char *kernel_symbols_module(const struct kernel_symbols *symbols, const char *name);
/* Whether a file's name, with or without its folder and extensions, is that of the module. */
bool kernel_module_is_named(const char *module, const char *file);
