/*
 * A split unit cannot be read alone: its addresses, and the base of its lists, are with its skeleton. libdw
 * joins the two only if it opens the .dwo file itself, by the name in the skeleton. That would rule out
 * packages, zstd and other folders, and would map a file that the next build rewrites. So the unit's sections
 * are copied to a file in memory, and libdw is given a stand-in for the skeleton, which names that file.
 */
#include "resolve/dwarf/split.h"

#include <dwarf.h>
#include <sys/mman.h>

#include "base/file.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/dwarf/die.h"

#define REFUSED_KEPT 2

/* Takes ownership of the file if there is room for it. */
static void note_refused(struct split_units *split, struct elf_file *file)
{
	if (split->refused.count == REFUSED_KEPT)
		return;
	vec_push(&split->refused, *file);
	*file = (struct elf_file){ 0 };
}

static void add_package(struct split_units *split, const char *path)
{
	scoped(package_destroy_at) struct package *package = NULL;
	scoped(elf_file_close) struct elf_file file = { 0 };
	if (!elf_file_open(path, &file))
		return;
	scoped_error struct error *error = package_open(&file, &package);
	if (error) {
		split->package_problem = split->package_problem ?: take(error);
		note_refused(split, &file);
		return;
	}
	vec_for_each(known, &split->packages) {
		if (file_is_unchanged(&package_file(*known)->status, &package_file(package)->status))
			return;
	}
	vec_push(&split->packages, take(package));
}

void split_units_init(struct split_units *split, const struct object *object, const char *debug_path,
		      const struct resolve_options *options)
{
	struct arena *arena = &split->arena;
	const char *path = object_real_path(object);
	split->root = object_root(object);
	for (size_t i = 0; i < options->debug_folder_count; i++)
		vec_push(&split->folders, arena_strdup(arena, options->debug_folders[i]));
	scoped_free char *home = path_folder(path);
	scoped_free char *debug_home = path_folder(debug_path);
	if (split->root)
		vec_push(&split->folders, arena_format(arena, "%s%s", split->root, home));
	vec_push(&split->folders, arena_strdup(arena, home));
	if (strcmp(debug_path, path) != 0)
		vec_push(&split->folders, arena_strdup(arena, debug_home));
	vec_for_each(folder, &split->folders)
		add_package(split, arena_format(arena, "%s/%s.dwp", *folder, path_base_name(path)));
	add_package(split, arena_format(arena, "%s.dwp", debug_path));
	add_package(split, arena_format(arena, "%s" SYSTEM_DEBUG_FOLDER "%s.dwp", split->root ?: "", path));
}

void split_units_deinit(struct split_units *split)
{
	vec_for_each(stand_in, &split->stand_ins)
		reader_close(stand_in);
	vec_for_each(package, &split->packages)
		package_destroy(*package);
	vec_for_each(file, &split->refused)
		elf_file_close(file);
	vec_deinit(&split->refused);
	vec_deinit(&split->stand_ins);
	vec_deinit(&split->packages);
	vec_deinit(&split->folders);
	error_destroy(split->package_problem);
	arena_deinit(&split->arena);
}

struct skeleton {
	Dwarf_Die *die;
	Dwarf_Half version;
	uint64_t id;
};

struct stand_in {
	struct buffer abbreviations;
	struct buffer info;
};

static void stand_in_deinit(struct stand_in *stand_in)
{
	buffer_deinit(&stand_in->abbreviations);
	buffer_deinit(&stand_in->info);
}

static void append_number(struct buffer *buffer, uint64_t number, size_t size)
{
	buffer_append(buffer, &number, size);
}

/* The name is written as a LEB128 of two bytes, whether or not it needs both. */
static void add_attribute(struct stand_in *stand_in, unsigned name, uint8_t form, const void *value,
			  size_t size)
{
	uint8_t declaration[] = { (uint8_t)(0x80 | name), (uint8_t)(name >> 7), form };
	buffer_append(&stand_in->abbreviations, declaration, sizeof(declaration));
	buffer_append(&stand_in->info, value, size);
}

static void write_stand_in(const struct skeleton *skeleton, const char *path, struct stand_in *stand_in)
{
	static const unsigned bases[] = { DW_AT_addr_base, DW_AT_GNU_addr_base, DW_AT_rnglists_base,
					  DW_AT_GNU_ranges_base };
	struct buffer *info = &stand_in->info;
	bool is_standard = skeleton->version >= 5;
	append_number(info, 0, 4); /* the length */
	append_number(info, skeleton->version, 2);
	if (is_standard)
		buffer_append(info, (uint8_t[]){ DW_UT_skeleton, sizeof(uint64_t) }, 2);
	append_number(info, 0, 4); /* where the abbreviations begin */
	if (is_standard)
		append_number(info, skeleton->id, 8);
	else
		append_number(info, sizeof(uint64_t), 1);

	uint8_t abbreviation[] = { 1, is_standard ? DW_TAG_skeleton_unit : DW_TAG_compile_unit,
				   DW_CHILDREN_no };
	buffer_append(&stand_in->abbreviations, abbreviation, sizeof(abbreviation));
	append_number(info, abbreviation[0], 1);
	add_attribute(stand_in, DW_AT_GNU_dwo_name, DW_FORM_string, path, strlen(path) + 1);
	add_attribute(stand_in, DW_AT_GNU_dwo_id, DW_FORM_data8, &skeleton->id, 8);
	Dwarf_Addr start;
	if (!dwarf_lowpc(skeleton->die, &start))
		add_attribute(stand_in, DW_AT_low_pc, DW_FORM_addr, &start, 8);
	for (size_t i = 0; i < COUNT_OF(bases); i++) {
		if (dwarf_hasattr(skeleton->die, bases[i]))
			add_attribute(stand_in, bases[i], DW_FORM_data8,
				      &(uint64_t){ die_number(skeleton->die, bases[i]) }, 8);
	}
	append_number(&stand_in->abbreviations, 0, 3);
	memcpy(info->bytes, &(uint32_t){ (uint32_t)info->size - 4 }, 4);
}

static struct named_bytes keep_section(struct arena *arena, const char *name, const struct buffer *content)
{
	return (struct named_bytes){ name, cursor_over(arena_copy(arena, content->bytes, content->size, 1),
						       content->size) };
}

/* Has libdw join the sections, which point into `source`, to the skeleton. It checks that their ids match. */
static bool join(struct split_units *split, const struct skeleton *skeleton, const section_list *sections,
		 const struct elf_file *source, Dwarf_Die *root)
{
	static const char *const shared[] = { ".debug_addr", ".debug_ranges", ".debug_rnglists" };
	scoped_close int copy = memfd_create("dwo", MFD_CLOEXEC);
	if (copy < 0 || !reader_write_dwo(copy, sections) || elf_file_has_changed(source))
		return false;
	scoped_free char *path = xformat("/proc/self/fd/%d", copy);
	scoped(stand_in_deinit) struct stand_in stand_in = { 0 };
	write_stand_in(skeleton, path, &stand_in);
	scoped_vec section_list own = { 0 };
	vec_push(&own, keep_section(&split->arena, ".debug_info", &stand_in.info));
	vec_push(&own, keep_section(&split->arena, ".debug_abbrev", &stand_in.abbreviations));
	for (size_t i = 0; i < COUNT_OF(shared); i++)
		vec_push(&own,
			 (struct named_bytes){ shared[i], reader_section(dwarf_cu_getdwarf(skeleton->die->cu),
									 shared[i] + strlen(".debug_")) });
	struct reader reader = { 0 };
	Dwarf_CU *unit;
	if (error_drop(reader_open(&reader, &own, source->path)) ||
	    dwarf_get_units(reader.dwarf, NULL, &unit, NULL, NULL, NULL, root) || !root->addr) {
		reader_close(&reader);
		return false;
	}
	vec_push(&split->stand_ins, reader);
	return true;
}

static bool try_package(struct split_units *split, const struct skeleton *skeleton, struct package *package,
			Dwarf_Die *root)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	scoped_vec section_list sections = { 0 };
	return package_find_unit(package, skeleton->id, &arena, &sections) &&
	       join(split, skeleton, &sections, package_file(package), root);
}

/* gcc gives each type unit a section of its own, and libdw reads only the first section of a name. */
static void merge_sections(struct debug_sections *sections, const char *name)
{
	scoped(buffer_deinit) struct buffer merged = { 0 };
	vec_for_each(section, &sections->list) {
		if (!strcmp(section->name, name))
			buffer_append(&merged, section->bytes.at, cursor_left(&section->bytes));
	}
	vec_remove_if(section, &sections->list, !strcmp(section->name, name));
	if (merged.size)
		vec_push(&sections->list, keep_section(&sections->arena, name, &merged));
}

static bool try_file(struct split_units *split, const struct skeleton *skeleton, char *path_taken,
		     Dwarf_Die *root)
{
	scoped_free char *path = path_taken;
	scoped(elf_file_close) struct elf_file file = { 0 };
	scoped(debug_sections_deinit) struct debug_sections sections = { 0 };
	if (!elf_file_open(path, &file))
		return false;
	if (!error_drop(debug_sections_read(&file, &sections))) {
		merge_sections(&sections, ".debug_info");
		merge_sections(&sections, ".debug_types");
		if (join(split, skeleton, &sections.list, &file, root))
			return true;
	}
	note_refused(split, &file);
	return false;
}

static const char *file_name_of(Dwarf_Die *skeleton)
{
	return die_text(skeleton, DW_AT_dwo_name) ?: die_text(skeleton, DW_AT_GNU_dwo_name);
}

static bool try_files(struct split_units *split, const struct skeleton *skeleton, Dwarf_Die *root)
{
	const char *name = file_name_of(skeleton->die);
	if (!name)
		return false;
	const char *build_folder = die_text(skeleton->die, DW_AT_comp_dir) ?: ".";
	scoped_free char *as_built = *name == '/' ? xstrdup(name) : xformat("%s/%s", build_folder, name);
	if (*as_built == '/' &&
	    ((split->root && try_file(split, skeleton, xformat("%s%s", split->root, as_built), root)) ||
	     try_file(split, skeleton, xstrdup(as_built), root)))
		return true;
	const char *endings[] = { name, as_built, path_base_name(name) };
	vec_for_each(folder, &split->folders) {
		for (size_t i = 0; i < COUNT_OF(endings); i++) {
			if (try_file(split, skeleton, xformat("%s/%s", *folder, endings[i]), root))
				return true;
		}
	}
	return false;
}

bool split_units_load(struct split_units *split, Dwarf_Die *skeleton, Dwarf_Die *root)
{
	struct skeleton known = { .die = skeleton };
	if (dwarf_cu_info(skeleton->cu, &known.version, NULL, NULL, NULL, &known.id, NULL, NULL))
		return false;
	vec_for_each(package, &split->packages) {
		if (try_package(split, &known, *package, root))
			return true;
	}
	return try_files(split, &known, root);
}

struct error *split_units_explain(const struct split_units *split, const struct object *object,
				  Dwarf_Die *skeleton)
{
	const char *name = file_name_of(skeleton) ?: "a .dwo file";
	if (split->package_problem)
		return error_new(ERROR_UNSUPPORTED, "the debug information of %s is split, and %s",
				 object_path(object), split->package_problem->message);
	if (split->packages.count)
		return error_new(ERROR_UNSUPPORTED,
				 "the debug information of %s is split, and %s lacks %s, or is from another "
				 "build; pack it again",
				 object_path(object), package_file(split->packages.items[0])->path, name);
	return error_new(
		ERROR_UNSUPPORTED,
		"the debug information of %s is split, and %s is missing or from another build; put it in "
		"%s, give its folder or that of %s.dwp with --debug-dir, or build without -gsplit-dwarf",
		object_path(object), name, die_text(skeleton, DW_AT_comp_dir) ?: "the folder of the build",
		path_base_name(object_real_path(object)));
}

bool split_units_have_changed(const struct split_units *split)
{
	vec_for_each(package, &split->packages) {
		if (elf_file_has_changed(package_file(*package)))
			return true;
	}
	vec_for_each(file, &split->refused) {
		if (elf_file_has_changed(file))
			return true;
	}
	return false;
}
