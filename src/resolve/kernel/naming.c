/*
 * KASLR loads the kernel at a random address, so tracefs is given a symbol and an offset. That symbol must be
 * the only one of its name. A static function or variable whose name is not unique is therefore given as an
 * offset from a neighbour whose name is.
 */
#include <inttypes.h>

#include "resolve/elf/sections.h"
#include "resolve/elf/symbol_table.h"
#include "resolve/kernel/image.h"

struct anchor {
	const char *name;
	int64_t offset;
	const struct kernel_symbol *running; /* NULL for a module of a kernel that is not running */
};

static const char *module_of(const struct kernel_image *image, struct object *object, uint64_t address)
{
	const struct kernel_symbol *symbol = object ? NULL : kernel_symbol_at(image->symbols, address);
	return symbol ? symbol->module : object == image->module_file ? image->module : NULL;
}

/* If `within` names a module, the symbol need only be unique in that module. */
static bool try_anchor(const struct kernel_image *image, const char *name, uint64_t offset,
		       const char *module, const char *within, struct anchor *anchor)
{
	*anchor =
		(struct anchor){ name, (int64_t)offset, kernel_symbol_unique(image->symbols, name, within) };
	return anchor->running && anchor->running->module == module;
}

static bool anchor_in_module_file(const struct kernel_image *image, uint64_t address, const char *within,
				  struct anchor *anchor)
{
	struct symbol_table *table = object_symbol_table(image->module_file);
	const struct object_segment *section = object_segment_at(image->module_file, address);
	const struct symbol *first = section ? symbol_table_from(table, section->address) : NULL;
	for (const struct symbol *symbol = symbol_table_from(table, address + 1);
	     first && symbol-- > first;) {
		const struct symbol *namesake = symbol_table_next_named(table, symbol->name, NULL);
		if (!symbol_table_next_named(table, symbol->name, namesake) &&
		    (try_anchor(image, symbol->name, address - symbol->address, image->module, within,
				anchor) ||
		     image->options->vmlinux))
			return true;
	}
	return false;
}

static bool anchor_in_vmlinux(const struct kernel_image *image, uint64_t address, struct anchor *anchor)
{
	struct symbol_table *table = object_symbol_table(image->vmlinux);
	const struct symbol *end = symbol_table_from(table, address + 1);
	const struct symbol *nearest =
		end > table->symbols.items ? symbol_table_from(table, end[-1].address) : end;
	/* Of several names for one address, one with a size is a function's or a variable's own. */
	for (const struct symbol *symbol = nearest; symbol < end; symbol++) {
		if (address - symbol->address < symbol->size &&
		    try_anchor(image, symbol->name, address - symbol->address, NULL, NULL, anchor))
			return true;
	}
	const struct symbol *start = object_find_symbol(image->vmlinux, "_stext", NULL);
	return start && try_anchor(image, start->name, address - start->address, NULL, NULL, anchor);
}

static bool anchor_among_symbols(const struct kernel_image *image, uint64_t address, const char *within,
				 struct anchor *anchor)
{
	const struct kernel_symbol *symbol = kernel_symbol_at(image->symbols, address);
	if (!symbol)
		return false;
	if (try_anchor(image, symbol->name, address - symbol->address, symbol->module, within, anchor))
		return true;
	const struct kernel_symbol *start = kernel_symbol_next(image->symbols, "_stext", NULL);
	return start && !symbol->module && !image->symbols->hides_addresses &&
	       try_anchor(image, start->name, address - start->address, NULL, NULL, anchor);
}

static bool find_anchor(const struct kernel_image *image, struct object *object, uint64_t address,
			const char *within, struct anchor *anchor)
{
	if (!object)
		return anchor_among_symbols(image, address, within, anchor);
	return object == image->vmlinux ? anchor_in_vmlinux(image, address, anchor)
					: anchor_in_module_file(image, address, within, anchor);
}

struct error *kernel_locate(const struct kernel_image *image, struct object *object, uint64_t address,
			    uint64_t *running)
{
	struct anchor anchor;
	if (image->options->vmlinux)
		return error_new(ERROR_UNSUPPORTED, "its address is known only in the running kernel");
	if (image->symbols->hides_addresses)
		return error_new(ERROR_UNSUPPORTED, "it takes an address, which kernel.kptr_restrict hides");
	if (object && !find_anchor(image, object, address, module_of(image, object, address), &anchor))
		return error_new(ERROR_UNSUPPORTED, "the running kernel lists no symbol near it; a module's "
						    "__init code and data are freed once it has loaded");
	*running = object ? anchor.running->address + (uint64_t)anchor.offset : address;
	return NULL;
}

static struct error *name_address(const struct kernel_image *image, struct object *object, uint64_t address,
				  const char *within, struct arena *arena, const char **name)
{
	struct anchor anchor;
	if (find_anchor(image, object, address, within, &anchor)) {
		*name = arena_format(arena, anchor.offset ? "%s%s%s%+" PRId64 : "%s%s%s", within ?: "",
				     within ? ":" : "", anchor.name, anchor.offset);
		return NULL;
	}
	uint64_t running = 0;
	TRY(kernel_locate(image, object, address, &running));
	*name = arena_format(arena, "0x%" PRIx64, running);
	return NULL;
}

/* "" where no section holds the address. */
static const char *section_holding(struct object *object, uint64_t address)
{
	elf_for_each_section(section, object_elf(object)) {
		if ((section.header.sh_flags & SHF_ALLOC) &&
		    address - section.header.sh_addr < section.header.sh_size)
			return section.name;
	}
	return "";
}

bool kernel_is_freed(const struct kernel_image *image, struct object *object, uint64_t address)
{
	object = object || !image->options->vmlinux ? object : image->vmlinux;
	if (!object)
		return kernel_symbols_enclose(image->symbols, "__init_begin", "__init_end", address) ||
		       kernel_symbols_enclose(image->symbols, "_sinittext", "_einittext", address);
	const char *section = section_holding(object, address);
	return !strncmp(section, ".init.", strlen(".init.")) ||
	       (object == image->vmlinux && !strncmp(section, ".exit.", strlen(".exit.")));
}

struct error *kernel_name_code(const struct kernel_image *image, struct object *object, uint64_t address,
			       struct arena *arena, const char **name)
{
	if (kernel_is_freed(image, object, address))
		return error_new(ERROR_UNSUPPORTED, "it is __init code, which is freed once it has run; "
						    "probe a function that still runs");
	return name_address(image, object, address, module_of(image, object, address), arena, name);
}

static bool is_per_cpu(const struct kernel_image *image, struct object *object, uint64_t address)
{
	return object ? !strcmp(section_holding(object, address), ".data..percpu")
		      : kernel_symbols_enclose(image->symbols, "__per_cpu_start", "__per_cpu_end", address);
}

struct error *kernel_name_data(const struct kernel_image *image, struct object *object, uint64_t address,
			       struct arena *arena, const char **name)
{
	if (is_per_cpu(image, object, address))
		return error_new(ERROR_UNSUPPORTED,
				 "each CPU has its own copy of it, which tracefs cannot find");
	if (kernel_is_freed(image, object, address))
		return error_new(ERROR_UNSUPPORTED, "it is __init data, which has been freed");
	return name_address(image, object, address, NULL, arena, name);
}
