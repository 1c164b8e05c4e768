/*
 * Searches for a separate debug file, in the order that docs/debug-info.md lists. A file from another build
 * would give wrong values, so each candidate must match by build ID or by the debug link's checksum. The
 * first one that is refused is remembered, to tell the user why.
 */
#include "resolve/dwarf/debug_file.h"

#include <libdeflate.h>

#include "base/file.h"
#include "resolve/dwarf/download.h"
#include "resolve/dwarf/supplement.h"
#include "resolve/elf/mini_debug_info.h"
#include "resolve/elf/sections.h"

struct debug_file {
	bool is_own; /* the object itself has the DWARF */
	struct elf_file separate;
	char *refusal;
	struct elf_file refused; /* watched for changes, as it may have been half written */
	bool awaits_download;
	struct symbol_table symbols; /* read on first use */
	struct debug_file *earlier;  /* what an offline search found, whose symbols may still be in use */
};

struct search {
	struct object *object;
	const struct resolve_options *options;
	const char *build_id; /* or NULL */
	const char *link;     /* the name in .gnu_debuglink, or NULL */
	uint32_t checksum;    /* of the linked file */
	struct elf_file found;
	char *refusal;
	struct elf_file refused;
};

/* Returns why the file is not the object's, or NULL. The build ID is tried first, as it survives dwz. */
static char *find_mismatch(const struct search *search, const struct elf_file *file)
{
	const char *owner = object_path(search->object);
	if (elf_kind(file->elf) != ELF_K_ELF || !elf64_getehdr(file->elf) || !elf_nextscn(file->elf, NULL))
		return xformat("the debug file %s is damaged, or is no ELF file", file->path);
	scoped_free char *build_id = supplement_identity(file) ?: build_id_of(file->elf);
	if (search->build_id && build_id) {
		if (!strcmp(search->build_id, build_id))
			return NULL;
		return xformat("the debug file %s is from another build of %s (its build ID is %s, not %s)",
			       file->path, owner, build_id, search->build_id);
	}
	if (!search->link)
		return xformat(
			"nothing shows that the debug file %s is from the same build as %s (no build ID or "
			"debug link)",
			file->path, owner);
	size_t size = 0;
	const char *bytes = elf_rawfile(file->elf, &size);
	if (bytes && libdeflate_crc32(0, bytes, size) == search->checksum)
		return NULL;
	return xformat("the debug file %s is from another build of %s (its checksum is not the debug link's)",
		       file->path, owner);
}

static bool is_search_over(const struct search *search)
{
	return search->found.elf && debug_section(search->found.elf, "info");
}

/* A file that has only symbols is kept until one with DWARF turns up. */
static void PRINTF_LIKE(2) try_path(struct search *search, const char *format, ...)
{
	if (is_search_over(search))
		return;
	scoped_free char *path = xformat_arguments(format);
	scoped(elf_file_close) struct elf_file file = { 0 };
	if (!elf_file_open(path, &file))
		return;
	scoped_free char *mismatch = find_mismatch(search, &file);
	if (mismatch && !search->refusal) {
		search->refusal = take(mismatch);
		search->refused = file;
		file = (struct elf_file){ 0 };
	} else if (!mismatch && (debug_section(file.elf, "info") || section_named(file.elf, ".symtab") ||
				 debug_section(file.elf, "str"))) {
		elf_file_close(&search->found);
		search->found = file;
		file = (struct elf_file){ 0 };
	}
}

static void try_build_id(struct search *search, const char *root, const char *folder)
{
	if (search->build_id)
		try_path(search, "%s%s/.build-id/%.2s/%s.debug", root, folder, search->build_id,
			 search->build_id + 2);
}

static void try_download(struct search *search)
{
	if (is_search_over(search) || !search->build_id || search->options->stays_offline)
		return;
	scoped_free char *path = download_debug_file(search->build_id, object_path(search->object));
	if (path)
		try_path(search, "%s", path);
}

static void try_user_folder(struct search *search, const char *folder, const char *home)
{
	const char *name = path_base_name(object_real_path(search->object));
	try_build_id(search, "", folder);
	if (search->link) {
		try_path(search, "%s/%s", folder, search->link);
		try_path(search, "%s%s/%s", folder, home, search->link);
	}
	try_path(search, "%s/%s.debug", folder, name);
	try_path(search, "%s%s/%s.debug", folder, home, name);
	try_path(search, "%s/%s", folder, name);
}

static void try_root(struct search *search, const char *root, const char *home)
{
	try_build_id(search, root, SYSTEM_DEBUG_FOLDER);
	if (!search->link)
		return;
	try_path(search, "%s%s/%s", root, home, search->link);
	try_path(search, "%s%s/.debug/%s", root, home, search->link);
	try_path(search, "%s" SYSTEM_DEBUG_FOLDER "%s/%s", root, home, search->link);
}

static void find_separate(struct object *object, const struct resolve_options *options,
			  struct debug_file *debug)
{
	scoped_free char *build_id = build_id_of(object_elf(object));
	scoped_free char *home = path_folder(object_real_path(object));
	struct search search = { .object = object, .options = options, .build_id = build_id };
	struct cursor link = section_bytes(section_named(object_elf(object), ".gnu_debuglink"));
	search.link = cursor_string(&link);
	if (search.link && cursor_left(&link) >= sizeof(search.checksum))
		memcpy(&search.checksum, link.end - sizeof(search.checksum), sizeof(search.checksum));
	for (size_t i = 0; options && i < options->debug_folder_count; i++)
		try_user_folder(&search, options->debug_folders[i], home);
	if (object_root(object))
		try_root(&search, object_root(object), home);
	try_root(&search, "", home);
	try_download(&search);
	debug->separate = search.found;
	if (is_search_over(&search)) {
		free(search.refusal);
		elf_file_close(&search.refused);
		return;
	}
	debug->refusal = search.refusal;
	debug->refused = search.refused;
	debug->awaits_download = build_id && options->stays_offline && download_has_servers();
}

static void destroy_debug_file(void *part)
{
	struct debug_file *debug = part;
	if (debug->earlier)
		destroy_debug_file(debug->earlier);
	symbol_table_deinit(&debug->symbols);
	elf_file_close(&debug->separate);
	elf_file_close(&debug->refused);
	free(debug->refusal);
	free(debug);
}

static struct debug_file *get_debug_file(struct object *object, const struct resolve_options *options)
{
	struct debug_file *known = object_part(object, OBJECT_PART_DEBUG_FILE);
	if (known && (!known->awaits_download || options->stays_offline))
		return known;
	struct debug_file *debug = xalloc(1, sizeof(*debug));
	debug->earlier = known;
	debug->is_own = debug_section(object_elf(object), "info");
	if (!debug->is_own)
		find_separate(object, options, debug);
	object_set_part(object, OBJECT_PART_DEBUG_FILE, debug, destroy_debug_file);
	return debug;
}

const struct elf_file *debug_file_of(struct object *object, const struct resolve_options *options)
{
	const struct debug_file *debug = get_debug_file(object, options);
	return debug->is_own ? object_file(object) : debug->separate.elf ? &debug->separate : NULL;
}

const char *debug_file_refusal(struct object *object, const struct resolve_options *options)
{
	return get_debug_file(object, options)->refusal;
}

bool debug_file_awaits_download(struct object *object, const struct resolve_options *options)
{
	struct resolve_options offline = *options;
	offline.stays_offline = true;
	return !options->stays_offline && get_debug_file(object, &offline)->awaits_download;
}

bool debug_file_has_changed(const struct object *object)
{
	const struct debug_file *debug = object_part(object, OBJECT_PART_DEBUG_FILE);
	return debug && (elf_file_has_changed(&debug->separate) || elf_file_has_changed(&debug->refused));
}

struct symbol_table *debug_file_symbols(struct object *object, const struct resolve_options *options)
{
	if (section_named(object_elf(object), ".symtab"))
		return object_symbol_table(object);
	struct debug_file *debug = get_debug_file(object, options);
	if (!debug->separate.elf || !section_named(debug->separate.elf, ".symtab"))
		return object_carried_symbols(object);
	if (!debug->symbols.symbols.items)
		symbol_table_merge(&debug->symbols, object, debug->separate.elf);
	return &debug->symbols;
}

struct error *debug_file_find_shared(struct object *object, const struct resolve_options *options,
				     const char *name, const char *build_id, struct elf_file *found)
{
	const char *user = debug_file_of(object, options)->path;
	scoped_free char *real_user = realpath(user, NULL) ?: xstrdup(user);
	scoped_free char *home = path_folder(real_user);
	struct search search = { .object = object, .options = options, .build_id = build_id };
	for (size_t i = 0; options && i < options->debug_folder_count; i++) {
		const char *folder = options->debug_folders[i];
		try_build_id(&search, "", folder);
		try_path(&search, "%s/%s", folder, path_base_name(name));
		if (strstr(name, "/.dwz/"))
			try_path(&search, "%s%s", folder, strstr(name, "/.dwz/"));
	}
	const char *roots[] = { object_root(object) ?: "", "" };
	for (size_t i = 0; i < COUNT_OF(roots); i++) {
		try_path(&search, "%s%s/%s", roots[i], *name == '/' ? "" : home, name);
		try_build_id(&search, roots[i], SYSTEM_DEBUG_FOLDER);
	}
	try_download(&search);
	scoped_free char *refusal = search.refusal;
	*found = search.found.elf ? search.found : search.refused;
	if (search.found.elf) {
		elf_file_close(&search.refused);
		return NULL;
	}
	if (refusal)
		return error_new(ERROR_UNSUPPORTED, "%s", refusal);
	return error_new(
		ERROR_UNSUPPORTED,
		"dwz moved part of the debug information of %s to %s, which is missing; give its folder "
		"with --debug-dir",
		object_path(object), name);
}
