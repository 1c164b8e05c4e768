/* What to tell the user when no object has a place. */
#include "base/file.h"
#include "resolve/dwarf/advice.h"
#include "resolve/elf/mini_debug_info.h"
#include "resolve/elf/names.h"
#include "resolve/elf/sections.h"
#include "resolve/place_search.h"

static void offer_symbols(struct nearest *nearest, const struct symbol_table *table)
{
	/* Namespaces that the user left out must not count against a name. */
	bool is_plain = name_last_part(nearest->wanted) == nearest->wanted;
	bool with_parameters = name_has_parameters(nearest->wanted);
	vec_for_each(symbol, &table->symbols) {
		if (!symbol_is_code(symbol))
			continue;
		scoped_free char *name =
			name_demangle(symbol->name, with_parameters) ?: name_for_people(symbol->name);
		nearest_offer(nearest, is_plain && !with_parameters ? name_last_part(name) : name);
	}
}

static void offer_inlined(struct nearest *nearest, struct debug_info *debug)
{
	vec_for_each(unit, &debug->units) {
		vec_for_each(instance, &unit->instances) {
			const char *name =
				instance_is_inlined(instance) ? dwarf_diename(&instance->die) : NULL;
			if (name && *name == *nearest->wanted)
				nearest_offer(nearest, name);
		}
	}
}

struct error *place_advise_on_symbols(struct error *error, struct object *object,
				      const struct resolve_options *options)
{
	const char *name = path_base_name(object_path(object));
	const char *obstacle = debug_info_obstacle(object, options);
	if (obstacle)
		return error_hint(error, "%s", obstacle);
	if (debug_info_if_any(object, options))
		return error;
	if (section_named(object_elf(object), ".symtab") || debug_file_of(object, options))
		return error_hint(error, "if it was inlined, %s needs debug information (-g)", name);
	return advise_on_debug_information(object, error_hint(error, "%s is stripped", name));
}

static struct error *unknown_symbol(const struct place *place, const struct resolve_options *options,
				    struct object *const *objects, size_t count, const char *where)
{
	if (name_is_glob(place->symbol))
		return place_advise_on_symbols(
			error_new(ERROR_NOT_FOUND, "no function matches '%s' in %s", place->symbol, where),
			objects[0], options);
	scoped(nearest_deinit) struct nearest nearest = { .wanted = place->symbol };
	for (size_t i = 0; i < count; i++) {
		offer_symbols(&nearest, i ? object_carried_symbols(objects[i])
					  : debug_file_symbols(objects[i], options));
		if (i == 0 && debug_info_if_any(objects[i], options))
			offer_inlined(&nearest, debug_info_if_any(objects[i], options));
	}
	struct error *error = error_new(ERROR_NOT_FOUND, "no function '%s' in %s", place->symbol, where);
	return place_advise_on_symbols(nearest_hint(&nearest, error), objects[0], options);
}

static struct error *unknown_file(const struct place *place, const struct resolve_options *options,
				  struct object *object, const char *where)
{
	struct debug_info *debug;
	TRY(error_prefix(debug_info_open(object, options, &debug), "cannot find %s", place->file));
	scoped(nearest_deinit) struct nearest nearest = { .wanted = place->file };
	scoped(map_deinit) struct map offered = { 0 };
	vec_for_each(unit, &debug->units) {
		for (size_t i = 0; i < unit_files(unit)->files.count; i++) {
			const char *path = unit_file_path(unit, i);
			if (!path || map_get(&offered, (uintptr_t)path))
				continue;
			map_put(&offered, (uintptr_t)path, 1);
			bool differs_in_folder = !strcmp(path_base_name(path), path_base_name(place->file));
			if (differs_in_folder)
				return error_new(ERROR_NOT_FOUND,
						 "no code from a source file '%s' in %s; nearest: %s",
						 place->file, where, path);
			nearest_offer(&nearest, path_base_name(path));
		}
	}
	struct error *error = error_new(ERROR_NOT_FOUND, "no source file '%s' in %s", place->file, where);
	return error_hint(nearest_hint(&nearest, error), "if it is there, build it with -g");
}

struct error *place_explain_unknown(const struct place *place, const struct resolve_options *options,
				    struct object *const *objects, size_t count)
{
	scoped_free char *where =
		xformat("%s%s", object_path(objects[0]), count > 1 ? " or its libraries" : "");
	if (place->symbol)
		return unknown_symbol(place, options, objects, count, where);
	return unknown_file(place, options, objects[0], where);
}
