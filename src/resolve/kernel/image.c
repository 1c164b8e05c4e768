#include "resolve/kernel/image.h"

#include "base/file.h"
#include "base/nearest.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/elf/names.h"
#include "resolve/kernel/files.h"

static struct error *open_vmlinux(struct kernel_image *image, const char *path)
{
	TRY(error_hint(object_open(path, &image->vmlinux),
		       "-k takes an uncompressed vmlinux with its symbols"));
	kernel_symbols_of_object(&image->own_symbols, image->vmlinux);
	image->symbols = &image->own_symbols;
	image->has_dwarf = debug_section(object_elf(image->vmlinux), "info");
	if (!kernel_symbol_next(image->symbols, "_stext", NULL))
		return error_new(ERROR_USAGE,
				 "%s is no kernel with symbols; give the vmlinux of a debug package, or -x "
				 "for a program",
				 path);
	return NULL;
}

struct error *kernel_image_init(struct kernel_image *image, const struct resolve_options *options,
				const struct kernel_symbols *symbols, struct arena *output)
{
	*image =
		(struct kernel_image){ options, symbols, .btf = btf_reader_create(options->vmlinux, output) };
	if (options->vmlinux)
		return open_vmlinux(image, options->vmlinux);
	image->vmlinux = kernel_find_vmlinux(options);
	image->has_dwarf = image->vmlinux;
	return NULL;
}

void kernel_image_deinit(struct kernel_image *image)
{
	if (image->btf)
		btf_reader_destroy(image->btf);
	kernel_symbols_deinit(&image->own_symbols);
	object_destroy(image->module_file);
	object_destroy(image->vmlinux);
	arena_deinit(&image->arena);
}

static bool means_kernel(const char *name)
{
	return !strcmp(name, "kernel") || !strncmp(path_base_name(name), "vmlinux", strlen("vmlinux"));
}

static struct error *take_module(struct kernel_image *image, const char *name)
{
	const struct resolve_options *options = image->options;
	char *own = arena_strndup(&image->arena, path_base_name(name), strcspn(path_base_name(name), "."));
	for (char *at = own; (at = strchr(at, '-'));)
		*at = '_';
	image->module = options->vmlinux ? own : kernel_symbols_module(image->symbols, name);
	if (!image->module) {
		scoped(nearest_deinit) struct nearest nearest = { .wanted = own };
		vec_for_each(module, &image->symbols->modules)
			nearest_offer(&nearest, *module);
		return nearest_hint(
			&nearest,
			error_new(ERROR_NOT_FOUND,
				  "no module '%s' is loaded; load it with modprobe, or leave out '%s@' if "
				  "it is built in",
				  own, name));
	}
	if (options->vmlinux && strchr(name, '/'))
		return kernel_module_open(name, &image->module_file);
	/* A path only adds a place to search, since the file must still match the loaded module. */
	struct resolve_options at_path = { .debug_folders = &name, .debug_folder_count = 1 };
	image->module_file = kernel_find_module(strchr(name, '/') ? &at_path : options, image->module);
	if (!image->module_file && options->vmlinux)
		return error_new(ERROR_NOT_FOUND,
				 "no file %s.ko with DWARF is beside %s; give its path before the '@'", own,
				 options->vmlinux);
	return NULL;
}

/* Returns the one module that has the place, or NULL if the kernel itself has it. */
static const char *module_holding(const struct kernel_image *image, const struct place *place)
{
	if (place->kind == PLACE_ADDRESS) {
		const struct kernel_symbol *symbol = kernel_symbol_at(image->symbols, place->number);
		return symbol ? symbol->module : NULL;
	}
	const char *module = NULL;
	if (place->kind == PLACE_LINE || !place->symbol)
		return NULL;
	vec_for_each(symbol, &image->symbols->all) {
		if (!kernel_symbol_matches(image, symbol, place->symbol))
			continue;
		if (!symbol->module || (module && module != symbol->module))
			return NULL;
		module = symbol->module;
	}
	return module;
}

/* An address of the running kernel becomes the one in the file; any other is taken as the file's. */
static void unslide(const struct kernel_image *image, struct object *object, struct place *place)
{
	const struct kernel_symbol *symbol = kernel_symbol_at(image->symbols, place->number);
	if (image->options->vmlinux || image->symbols->hides_addresses || !symbol || !symbol->is_code ||
	    (!symbol->module && !kernel_symbols_enclose(image->symbols, "_stext", "_etext", place->number)))
		return;
	if (!symbol->module)
		symbol = kernel_symbol_next(image->symbols, "_stext", NULL);
	const struct symbol *own = object_find_symbol(object, symbol->name, NULL);
	if (own && kernel_symbol_unique(image->symbols, symbol->name, symbol->module))
		place->number += own->address - symbol->address;
}

struct error *kernel_image_choose(struct kernel_image *image, const struct probe *probe,
				  struct probe *in_dwarf, struct resolve_scope *scope)
{
	const char *module = !probe->object		   ? module_holding(image, &probe->place)
			     : means_kernel(probe->object) ? NULL
							   : probe->object;
	if (module)
		TRY(take_module(image, module));
	*in_dwarf = *probe;
	scope->objects = image->objects;
	scope->object_count = 0;
	if (image->module_file)
		image->objects[scope->object_count++] = image->module_file;
	if (image->has_dwarf && (image->module_file || !module))
		image->objects[scope->object_count++] = image->vmlinux;
	if (!scope->object_count)
		return NULL;
	in_dwarf->object = object_path(image->objects[0]);
	if (probe->place.kind == PLACE_ADDRESS)
		unslide(image, image->objects[0], &in_dwarf->place);
	return NULL;
}

/* Code that only runs at boot is left out where the place has other copies. */
static void drop_freed(const struct kernel_image *image, struct place_match *match)
{
	size_t kept = 0;
	for (size_t i = 0; i < match->site_count; i++) {
		if (!kernel_is_freed(image, match->object, match->sites[i].address))
			match->sites[kept++] = match->sites[i];
	}
	match->site_count = kept ?: match->site_count;
}

struct error *kernel_image_find(struct kernel_image *image, const struct probe *probe,
				struct resolve_scope *scope, struct place_matches *found)
{
	struct probe in_dwarf;
	TRY(kernel_image_choose(image, probe, &in_dwarf, scope));
	struct error *error = scope->object_count ? place_find(&in_dwarf, scope, found)
						  : kernel_find_by_symbols(image, probe, found);
	if (error && error->kind == ERROR_NOT_FOUND && scope->object_count && !probe->object)
		error_hint(error, "for a place in a module, write MODULE@PLACE");
	vec_for_each(match, &found->matches)
		drop_freed(image, match);
	return error;
}
