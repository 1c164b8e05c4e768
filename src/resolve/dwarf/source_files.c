/* Gives units their line tables, and source files their paths. */
#include "base/file.h"
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/unit.h"

/* A split unit numbers its files as its skeleton's line table does. */
static Dwarf_Die owner_of_lines(struct debug_info *debug, Dwarf_CU *unit)
{
	const struct unit *skeleton = (const struct unit *)map_get(&debug->skeletons, (uintptr_t)unit);
	Dwarf_Die die = { 0 };
	dwarf_cu_info(unit, NULL, NULL, &die, NULL, NULL, NULL, NULL);
	return skeleton ? skeleton->die : die;
}

static struct line_table *get_line_table(struct debug_info *debug, Dwarf_Die *unit)
{
	Dwarf *dwarf = unit->addr ? dwarf_cu_getdwarf(unit->cu) : NULL;
	bool is_shared = dwarf != debug->reader.dwarf;
	bool has_table = dwarf && (!is_shared || dwarf == debug->shared_reader.dwarf) &&
			 dwarf_hasattr(unit, DW_AT_stmt_list);
	uint64_t offset = has_table ? die_number(unit, DW_AT_stmt_list) : UINT64_MAX;
	uint64_t key = offset << 1 | is_shared;
	struct line_table *lines = (struct line_table *)map_get(&debug->line_tables, key);
	if (!lines) {
		lines = arena_new(&debug->arena, struct line_table);
		const section_list *shared = &debug->shared_sections.list;
		line_table_init(lines, is_shared ? shared : &debug->sections.list, shared, offset);
		lines->folder = has_table ? die_text(unit, DW_AT_comp_dir) : NULL;
		map_put(&debug->line_tables, key, (uintptr_t)lines);
	}
	return lines;
}

struct line_table *unit_files(struct unit *unit)
{
	if (!unit->lines)
		unit->lines = get_line_table(unit->debug, &unit->die);
	return unit->lines;
}

struct line_table *unit_lines(struct unit *unit)
{
	struct line_table *table = unit_files(unit);
	line_table_read_rows(table, unit->debug->code);
	return table;
}

static bool drop_last_name(struct buffer *path)
{
	const char *text = buffer_text(path);
	const char *name = path_base_name(text);
	if (!*name || !strcmp(name, ".."))
		return false;
	size_t start = (size_t)(name - text);
	path->size = start > 1 ? start - 1 : start;
	return true;
}

/* Changes `path` as `cd relative` would, by the text alone. */
static void follow(struct buffer *path, const char *relative)
{
	if (relative && *relative == '/') {
		path->size = 0;
		buffer_append_text(path, "/");
	}
	while (relative && *(relative += strspn(relative, "/"))) {
		size_t length = strcspn(relative, "/");
		bool is_here = length == 1 && *relative == '.';
		bool is_up = length == 2 && !strncmp(relative, "..", 2);
		if (!is_here && !(is_up && drop_last_name(path))) {
			if (path->size && path->bytes[path->size - 1] != '/')
				buffer_append_text(path, "/");
			buffer_append(path, relative, length);
		}
		relative += length;
	}
}

char *source_path_normalise(const char *path)
{
	struct buffer normal = { 0 };
	follow(&normal, path);
	return buffer_take_text(&normal);
}

static const char *intern_path(struct debug_info *debug, const char *path)
{
	for (uint64_t key = hash_text(0, path);; key++) {
		const char *known = (const char *)map_get(&debug->paths, key);
		if (!known) {
			known = arena_strdup(&debug->arena, path);
			map_put(&debug->paths, key, (uintptr_t)known);
		}
		if (!strcmp(known, path))
			return known;
	}
}

static const char *file_path(struct debug_info *debug, struct line_table *lines, uint64_t number)
{
	if (number >= lines->files.count)
		return NULL;
	struct line_file *file = &lines->files.items[number];
	if (!file->path && file->name) {
		scoped(buffer_deinit) struct buffer path = { 0 };
		follow(&path, lines->folder);
		/* A build with -ffile-prefix-map lists its own folder, which is then relative, a second time.
		 */
		if (file->folder && (!lines->folder || strcmp(file->folder, lines->folder) != 0))
			follow(&path, file->folder);
		follow(&path, file->name);
		file->path = intern_path(debug, buffer_text(&path));
	}
	return file->path;
}

const char *unit_file_path(struct unit *unit, uint64_t number)
{
	return file_path(unit->debug, unit_files(unit), number);
}

const char *die_file_path(struct debug_info *debug, Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;
	if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number))
		return NULL;
	Dwarf_Die unit = owner_of_lines(debug, found.cu);
	return file_path(debug, get_line_table(debug, &unit), number);
}
