#include "analyze/object_files.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/elf/sections.h"

/* Stands for a file that is missing, or of another build. */
#define NO_FILE 1

static struct resolve_options options = { .stays_offline = true };

void object_files_search_also(const char *const *folders, size_t count)
{
	options.debug_folders = folders;
	options.debug_folder_count = count;
}

void object_files_deinit(struct object_files *files)
{
	map_for_each(file, &files->opened) {
		if (file->value != NO_FILE)
			object_destroy((struct object *)file->value);
	}
	map_deinit(&files->opened);
}

static struct object *open_if_same(const char *path, const struct ctf_object *noted)
{
	scoped(object_destroy_at) struct object *object = NULL;
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode) || error_drop(object_open(path, &object)))
		return NULL;
	scoped_free char *build_id = build_id_of(object_elf(object));
	return texts_are_equal(build_id, noted->build_id) ? take(object) : NULL;
}

/* A program that is gone or rebuilt may have left a copy, or its debug file, which has all that is needed. */
static struct object *open_in_folder(const char *folder, const struct ctf_object *noted)
{
	const char *name = path_base_name(noted->path);
	scoped(string_list_deinit) string_list paths = { 0 };
	vec_push(&paths, xformat("%s/%s", folder, name));
	vec_push(&paths, xformat("%s/%s", folder, noted->path));
	vec_push(&paths, xformat("%s/.build-id/%.2s/%s.debug", folder, noted->build_id, noted->build_id + 2));
	vec_push(&paths, xformat("%s/%s.debug", folder, name));
	vec_for_each(path, &paths) {
		struct object *object = open_if_same(*path, noted);
		if (object)
			return object;
	}
	return NULL;
}

static struct object *search(const struct ctf_object *noted)
{
	if (strlen(noted->build_id) < 2)
		return NULL;
	struct object *object = open_if_same(noted->path, noted);
	for (size_t i = 0; !object && i < options.debug_folder_count; i++)
		object = open_in_folder(options.debug_folders[i], noted);
	return object ?: open_in_folder(SYSTEM_DEBUG_FOLDER, noted);
}

static struct object *file_of(struct object_files *files, const struct ctf_object *noted)
{
	uint64_t key = hash_text(hash_text(0, noted->build_id), noted->path);
	if (!map_get(&files->opened, key))
		map_put(&files->opened, key, (uintptr_t)search(noted) ?: NO_FILE);
	if (map_get(&files->opened, key) == NO_FILE)
		return NULL;
	struct object *object = (struct object *)map_get(&files->opened, key);
	if (debug_info_has_changed(object))
		debug_info_forget(object);
	return object;
}

/* What was read from a file that has been overwritten is not of the traced build. */
static bool has_changed(const struct object *object)
{
	return elf_file_has_changed(object_file(object)) || debug_info_has_changed(object);
}

static const struct ctf_symbol *carried_at(const ctf_symbol_list *symbols, uint64_t address)
{
	size_t count = vec_count_below(symbols, address, address + 1);
	const struct ctf_symbol *symbol = count ? &symbols->items[count - 1] : NULL;
	return symbol && address - symbol->address < MAX(symbol->size, 1) ? symbol : NULL;
}

char *object_files_symbol_at(struct object_files *files, const struct ctf_object *noted, uint64_t address,
			     uint64_t *start)
{
	const struct ctf_symbol *carried =
		carried_at(&noted->functions, address) ?: carried_at(&noted->variables, address);
	if (carried) {
		*start = carried->address;
		return xstrdup(carried->name);
	}
	struct object *object = file_of(files, noted);
	if (!object)
		return NULL;
	const struct symbol_table *table = debug_file_symbols(object, &options);
	const struct symbol *symbol =
		symbol_table_function_at(table, address) ?: symbol_table_variable_at(table, address);
	if (!symbol)
		return NULL;
	*start = symbol->address;
	scoped_free char *name = xstrdup(symbol->name);
	return has_changed(object) ? NULL : take(name);
}

void object_files_inlining_at(struct object_files *files, const struct ctf_object *noted, uint64_t address,
			      struct arena *arena, inlined_list *places)
{
	struct object *object = file_of(files, noted);
	struct debug_info *debug = object ? debug_info_if_any(object, &options) : NULL;
	size_t count = places->count;
	if (debug)
		debug_info_inlining_at(debug, address, arena, places);
	if (debug && has_changed(object))
		places->count = count;
}
