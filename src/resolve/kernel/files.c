#include "resolve/kernel/files.h"

#include <fts.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/vec.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/elf/sections.h"
#include "resolve/kernel/symbols.h"

struct search {
	struct arena arena;
	struct utsname system;
	const char *build_id; /* NULL for any */
	VEC(char *) paths;
};

static void search_deinit(struct search *search)
{
	arena_deinit(&search->arena);
	vec_deinit(&search->paths);
}

#define ADD_PATH(search, ...) vec_push(&(search)->paths, arena_format(&(search)->arena, __VA_ARGS__))

/* The file holds ELF notes. */
static bool read_build_id(struct search *search, const char *path)
{
	scoped(buffer_deinit) struct buffer content = { 0 };
	if (error_drop(file_read(path, &content)))
		return false;
	struct cursor notes = cursor_over(content.bytes, content.size);
	struct cursor id;
	if (!note_next(&notes, sizeof(Elf64_Word), ELF_NOTE_GNU, NT_GNU_BUILD_ID, &id) || !cursor_left(&id))
		return false;
	scoped_free char *text = hexadecimal_of(id);
	search->build_id = arena_strdup(&search->arena, text);
	return true;
}

static bool fits(const struct search *search, struct object *object)
{
	scoped_free char *build_id = build_id_of(object_elf(object));
	return debug_section(object_elf(object), "info") &&
	       (!search->build_id || (build_id && !strcmp(build_id, search->build_id)));
}

static const char *debug_folder(const struct resolve_options *options, size_t index)
{
	return index < options->debug_folder_count ? options->debug_folders[index] : SYSTEM_DEBUG_FOLDER;
}

struct object *kernel_find_vmlinux(const struct resolve_options *options)
{
	scoped(search_deinit) struct search search = { 0 };
	if (uname(&search.system) || !read_build_id(&search, "/sys/kernel/notes"))
		return NULL;
	const char *release = search.system.release;
	for (size_t i = 0; i <= options->debug_folder_count; i++) {
		const char *folder = debug_folder(options, i);
		ADD_PATH(&search, "%s/vmlinux", folder);
		ADD_PATH(&search, "%s/vmlinux-%s", folder, release);
		ADD_PATH(&search, "%s/boot/vmlinux-%s", folder, release);
		ADD_PATH(&search, "%s" SYSTEM_DEBUG_FOLDER "/boot/vmlinux-%s", folder, release);
		ADD_PATH(&search, "%s/lib/modules/%s/vmlinux", folder, release);
		ADD_PATH(&search, "%s/.build-id/%.2s/%s.debug", folder, search.build_id, search.build_id + 2);
	}
	ADD_PATH(&search, "/boot/vmlinux-%s", release);
	ADD_PATH(&search, "/lib/modules/%s/build/vmlinux", release);
	vec_for_each(path, &search.paths) {
		scoped(object_destroy_at) struct object *object = NULL;
		if (!error_drop(object_open(*path, &object)) && fits(&search, object))
			return take(object);
	}
	return NULL;
}

static struct object *search_folders(struct search *search, const char *module)
{
	vec_push(&search->paths, NULL);
	FTS *tree =
		fts_open(search->paths.items, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	struct object *found = NULL;
	for (FTSENT *entry; tree && !found && (entry = fts_read(tree));) {
		scoped(object_destroy_at) struct object *object = NULL;
		if (strstr(entry->fts_name, ".ko") && kernel_module_is_named(module, entry->fts_name) &&
		    !error_drop(kernel_module_open(entry->fts_path, &object)) && fits(search, object))
			found = take(object);
	}
	if (tree)
		fts_close(tree);
	return found;
}

struct object *kernel_find_module(const struct resolve_options *options, const char *module)
{
	scoped(search_deinit) struct search search = { 0 };
	for (size_t i = 0; i < options->debug_folder_count; i++)
		ADD_PATH(&search, "%s", options->debug_folders[i]);
	if (options->vmlinux) {
		/* Look where a debug package keeps its modules, relative to its vmlinux. */
		const char *name = path_base_name(options->vmlinux);
		ADD_PATH(&search, "%.*s../lib/modules/%s", (int)(name - options->vmlinux), options->vmlinux,
			 name + MIN(strlen(name), strlen("vmlinux-")));
		ADD_PATH(&search, "%.*skernel", (int)(name - options->vmlinux), options->vmlinux);
		return search_folders(&search, module);
	}
	scoped_free char *notes = xformat("/sys/module/%s/notes/.note.gnu.build-id", module);
	if (uname(&search.system) || !read_build_id(&search, notes))
		return NULL;
	ADD_PATH(&search, SYSTEM_DEBUG_FOLDER "/lib/modules/%s", search.system.release);
	ADD_PATH(&search, "/lib/modules/%s", search.system.release);
	return search_folders(&search, module);
}

char *kernel_dwarf_advice(void)
{
	struct utsname system = { 0 };
	uname(&system);
	return xformat("install its debug package (on Debian, linux-image-%s-dbg), or give the folder of its "
		       "vmlinux "
		       "with --debug-dir",
		       system.release);
}
