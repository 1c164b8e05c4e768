/*
 * A kernel as something to probe: by its DWARF where a vmlinux or a module's file has that, and otherwise by
 * its symbols and its BTF. The options' `vmlinux` stands in for the running kernel.
 */
#pragma once

#include "resolve/kernel/btf.h"
#include "resolve/kernel/symbols.h"
#include "resolve/place.h"

struct kernel_image {
	const struct resolve_options *options;
	const struct kernel_symbols *symbols;
	struct kernel_symbols own_symbols;
	struct btf_reader *btf;
	struct object *vmlinux; /* or NULL */
	bool has_dwarf;
	/* What kernel_image_choose() has opened: any module's file, then the vmlinux. */
	struct object *objects[2];
	struct object *module_file;
	const char *module;
	struct arena arena;
};

/* `symbols` are the running kernel's, and are not needed with a `vmlinux`. The trace's types go to `output`.
 */
struct error *kernel_image_init(struct kernel_image *image, const struct resolve_options *options,
				const struct kernel_symbols *symbols, struct arena *output);
void kernel_image_deinit(struct kernel_image *image);

/* Decides, once, which file's DWARF the probe means. `*in_dwarf` becomes the same probe for that file, and
 * the scope gets the file's objects, or none if there is no DWARF. */
struct error *kernel_image_choose(struct kernel_image *image, const struct probe *probe,
				  struct probe *in_dwarf, struct resolve_scope *scope);
/* Chooses the file likewise, then finds the place. Without DWARF, matches have no object, and sites have
 * prototypes. */
struct error *kernel_image_find(struct kernel_image *image, const struct probe *probe,
				struct resolve_scope *scope, struct place_matches *found);

/* places.c */

struct error *kernel_find_by_symbols(struct kernel_image *image, const struct probe *probe,
				     struct place_matches *found);
/* Whether the symbol is a function, of the image's module if it has one, and the name or glob means it. */
bool kernel_symbol_matches(const struct kernel_image *image, const struct kernel_symbol *symbol,
			   const char *glob);
/* A prototype that knows only symbols. */
struct prototype *kernel_prototype_create(struct kernel_image *image, const char *module);
/* Says that lines need DWARF, and how to get it. */
struct error *kernel_refuse_lines(const struct kernel_image *image);

/* naming.c: names for addresses that hold under KASLR. `object` is NULL for an address from the symbols. */

/* "bio_split+4", or "null_blk:null_queue_rq". */
struct error *kernel_name_code(const struct kernel_image *image, struct object *object, uint64_t address,
			       struct arena *arena, const char **name);
/* Gives a name like "jiffies+8". An error's message is worded to follow the variable's name. */
struct error *kernel_name_data(const struct kernel_image *image, struct object *object, uint64_t address,
			       struct arena *arena, const char **name);
/* Gives the address that it has in the running kernel. */
struct error *kernel_locate(const struct kernel_image *image, struct object *object, uint64_t address,
			    uint64_t *running);
/* Whether the address is in the init sections, which the kernel frees once it has started. */
bool kernel_is_freed(const struct kernel_image *image, struct object *object, uint64_t address);
