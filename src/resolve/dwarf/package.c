/*
 * libdw reads packages only from version 0.191 on, and only beside a file that it has opened itself. So a
 * unit is cut out of the package here, and looks as it did in its .dwo file. The index is that of DWARF 5
 * (section 7.3.5), or its forerunner for DWARF 4, which has the version 2 and numbers the sections otherwise.
 */
#include "resolve/dwarf/package.h"

#include <dwarf.h>

#include "base/map.h"
#include "resolve/dwarf/line_table.h"
#include "resolve/elf/sections.h"

/* libdw has no room for a pointer of its caller's, so each unit carries its package's address in a section of
 * this name. A file cannot forge it, since only sections named .debug_* are taken from files. */
#define OWNER_SECTION ".package"
#define COLUMN_LIMIT 16

struct package {
	struct package *self; /* the content of OWNER_SECTION */
	struct elf_file file;
	struct debug_sections sections;
	struct map type_units; /* the readers of those that were needed, by signature */
};

struct unit_index {
	uint32_t version;
	size_t column_count;
	size_t row_count;
	size_t slot_count;
	struct cursor ids;     /* by slot */
	struct cursor rows;    /* by slot; counted from 1 */
	struct cursor columns; /* which section each is */
	struct cursor offsets; /* by row and column */
	struct cursor sizes;
};

static uint64_t table_item(struct cursor table, size_t number, size_t size)
{
	cursor_take(&table, number * size);
	return cursor_unsigned(&table, size);
}

static bool read_index(const struct package *package, const char *name, struct unit_index *index)
{
	struct cursor bytes = section_list_find(&package->sections.list, name);
	index->version = (uint32_t)cursor_unsigned(&bytes, 4);
	index->column_count = cursor_unsigned(&bytes, 4);
	index->row_count = cursor_unsigned(&bytes, 4);
	index->slot_count = cursor_unsigned(&bytes, 4);
	if ((index->version != 2 && index->version != 5) || index->column_count > COLUMN_LIMIT)
		return false;
	index->ids = cursor_take_part(&bytes, index->slot_count * 8);
	index->rows = cursor_take_part(&bytes, index->slot_count * 4);
	index->columns = cursor_take_part(&bytes, index->column_count * 4);
	index->offsets = cursor_take_part(&bytes, index->row_count * index->column_count * 4);
	index->sizes = cursor_take_part(&bytes, index->row_count * index->column_count * 4);
	return !bytes.failed;
}

/* Counted from 1; 0 where there is none. */
static size_t find_row(const struct unit_index *index, uint64_t id)
{
	size_t mask = index->slot_count - 1;
	size_t stride = (id >> 32 & mask) | 1;
	for (size_t tried = 0, slot = id & mask; tried < index->slot_count;
	     tried++, slot = (slot + stride) & mask) {
		size_t row = table_item(index->rows, slot, 4);
		if (!row || table_item(index->ids, slot, 8) == id)
			return row <= index->row_count ? row : 0;
	}
	return 0;
}

/* NULL for macros, and for what is unknown. */
static const char *column_name(const struct unit_index *index, size_t column)
{
	static const char *const names[][2] = {
		[1] = { ".debug_info", ".debug_info" },
		[2] = { ".debug_types", NULL },
		[3] = { ".debug_abbrev", ".debug_abbrev" },
		[4] = { ".debug_line", ".debug_line" },
		[5] = { ".debug_loc", ".debug_loclists" },
		[6] = { ".debug_str_offsets", ".debug_str_offsets" },
		[8] = { NULL, ".debug_rnglists" },
	};
	uint64_t number = table_item(index->columns, column, 4);
	return number < COUNT_OF(names) ? names[number][index->version == 5] : NULL;
}

/* All units share the strings, so those are left out. */
static bool find_contributions(const struct package *package, const char *index_name, uint64_t id,
			       section_list *sections)
{
	struct unit_index index;
	size_t row = read_index(package, index_name, &index) ? find_row(&index, id) : 0;
	for (size_t column = 0; row && column < index.column_count; column++) {
		const char *name = column_name(&index, column);
		size_t cell = (row - 1) * index.column_count + column;
		size_t size = table_item(index.sizes, cell, 4);
		if (!name || !size)
			continue;
		struct cursor whole = section_list_find(&package->sections.list, name);
		cursor_take(&whole, table_item(index.offsets, cell, 4));
		vec_push(sections, (struct named_bytes){ name, cursor_take_part(&whole, size) });
		if (whole.failed)
			return false;
	}
	vec_push(sections,
		 (struct named_bytes){ OWNER_SECTION, cursor_over(&package->self, sizeof(void *)) });
	return row;
}

/* Gives the unit only the strings that it uses. Copying all of them for each unit would take quadratic
 * room. */
static bool pick_strings(struct cursor all, struct arena *arena, section_list *sections)
{
	struct cursor units = section_list_find(sections, ".debug_info");
	size_t offset_size;
	struct cursor unit = cursor_take_unit(&units, &offset_size);
	size_t header_size = cursor_unsigned(&unit, 2) >= 5 ? 2 * offset_size : 0;
	scoped(buffer_deinit) struct buffer picked = { 0 };
	vec_for_each(section, sections) {
		if (strcmp(section->name, ".debug_str_offsets") != 0)
			continue;
		size_t size = cursor_left(&section->bytes);
		uint8_t *offsets = arena_copy(arena, section->bytes.at, size, 1);
		for (size_t at = header_size; at + offset_size <= size; at += offset_size) {
			struct cursor entry = cursor_over(offsets + at, offset_size);
			const char *text = string_at(all, cursor_unsigned(&entry, offset_size));
			if (!text || picked.size > 2 * cursor_left(&all))
				return false;
			memcpy(offsets + at, &picked.size, offset_size);
			buffer_append(&picked, text, strlen(text));
			buffer_append(&picked, "", 1);
		}
		section->bytes = cursor_over(offsets, size);
	}
	vec_push(sections, (struct named_bytes){ ".debug_str",
						 cursor_over(arena_copy(arena, picked.bytes, picked.size, 1),
							     picked.size) });
	return true;
}

bool package_find_unit(struct package *package, uint64_t id, struct arena *arena, section_list *sections)
{
	return find_contributions(package, ".debug_cu_index", id, sections) &&
	       pick_strings(section_list_find(&package->sections.list, ".debug_str"), arena, sections);
}

/* Its `dwarf` is NULL where the package has no such unit. */
static struct reader *type_unit(struct package *package, uint64_t signature)
{
	struct reader *reader = (struct reader *)map_get(&package->type_units, signature);
	if (reader)
		return reader;
	reader = arena_new(&package->sections.arena, struct reader);
	map_put(&package->type_units, signature, (uintptr_t)reader);
	scoped_vec section_list sections = { 0 };
	if (!find_contributions(package, ".debug_tu_index", signature, &sections))
		return reader;
	vec_push(&sections, (struct named_bytes){ ".debug_str",
						  section_list_find(&package->sections.list, ".debug_str") });
	/* libdw takes .debug_types alone for no DWARF at all. */
	vec_push(&sections, (struct named_bytes){ ".debug_line", cursor_over("", 1) });
	error_drop(reader_open(reader, &sections, package->file.path));
	return reader;
}

bool package_follow_signature(Dwarf_Attribute *reference, Dwarf_Die *type)
{
	if (!reference || dwarf_whatform(reference) != DW_FORM_ref_sig8)
		return false;
	Elf_Scn *owner = section_named(dwarf_getelf(dwarf_cu_getdwarf(reference->cu)), OWNER_SECTION);
	Elf_Data *address = owner ? elf_getdata(owner, NULL) : NULL;
	if (!address)
		return false;
	struct package *package;
	uint64_t signature;
	memcpy(&package, address->d_buf, sizeof(void *));
	memcpy(&signature, reference->valp, sizeof(signature));
	Dwarf *dwarf = type_unit(package, signature)->dwarf;
	if (!dwarf)
		return false;
	/* DWARF 4 keeps type units in a section of their own. */
	Dwarf_Off next;
	size_t header_size;
	uint64_t id;
	Dwarf_Die root;
	bool is_apart = !dwarf_next_unit(dwarf, 0, &next, &header_size, NULL, NULL, NULL, NULL, &id, NULL);
	Dwarf_CU *unit = NULL;
	if (is_apart ? !dwarf_offdie_types(dwarf, header_size, &root)
		     : dwarf_get_units(dwarf, NULL, &unit, NULL, NULL, NULL, NULL))
		return false;
	Dwarf_Die found;
	uint8_t kind;
	unit = unit ?: root.cu;
	if (dwarf_cu_info(unit, NULL, &kind, NULL, NULL, &id, NULL, NULL) || id != signature ||
	    (kind != DW_UT_type && kind != DW_UT_split_type) ||
	    dwarf_cu_info(unit, NULL, NULL, NULL, &found, NULL, NULL, NULL) || !found.addr)
		return false;
	*type = found;
	return true;
}

struct error *package_open(struct elf_file *file, struct package **package)
{
	scoped(package_destroy_at) struct package *opened = xalloc(1, sizeof(*opened));
	opened->self = opened;
	TRY(debug_sections_read(file, &opened->sections));
	struct unit_index index;
	if (!read_index(opened, ".debug_cu_index", &index) || !index.row_count)
		return error_new(
			ERROR_DAMAGED,
			"%s has no sound index of units; pack it again, with llvm-dwp if it is DWARF 5",
			file->path);
	opened->file = *file;
	*file = (struct elf_file){ 0 };
	*package = take(opened);
	return NULL;
}

void package_destroy(struct package *package)
{
	map_for_each(entry, &package->type_units)
		reader_close((struct reader *)entry->value);
	map_deinit(&package->type_units);
	debug_sections_deinit(&package->sections);
	elf_file_close(&package->file);
	free(package);
}

const struct elf_file *package_file(const struct package *package)
{
	return &package->file;
}
