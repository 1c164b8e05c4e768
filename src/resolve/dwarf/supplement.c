/*
 * libdw knows DW_FORM_ref_sup4, but looks for its target in the wrong file, and so finds some other entry.
 * It follows references by itself in many of its functions, so the cure is in the data: each such form is
 * renamed to DW_FORM_GNU_ref_alt, whose values are the same. That number takes one more byte, so the tables
 * of abbreviations move, and each unit's header is told where to.
 */
#include "resolve/dwarf/supplement.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "base/map.h"
#include "resolve/dwarf/line_table.h"
#include "resolve/elf/sections.h"

struct sup_section {
	bool is_supplementary;
	const char *name;
	struct cursor checksum;
};

static bool read_sup_section(const struct debug_sections *sections, struct sup_section *sup)
{
	struct cursor bytes = section_list_find(&sections->list, ".debug_sup");
	uint64_t version = cursor_unsigned(&bytes, 2);
	sup->is_supplementary = cursor_unsigned(&bytes, 1);
	sup->name = cursor_string(&bytes);
	sup->checksum = cursor_take_part(&bytes, cursor_leb128(&bytes, false));
	return version == 5 && !bytes.failed;
}

static char *identity_of(struct cursor bytes)
{
	return cursor_left(&bytes) ? hexadecimal_of(bytes) : NULL;
}

bool supplement_named_by(const struct elf_file *file, const struct debug_sections *sections,
			 const char **name, char **identity)
{
	struct sup_section sup;
	if (!read_sup_section(sections, &sup) || sup.is_supplementary) {
		sup.checksum = section_bytes(section_named(file->elf, ".gnu_debugaltlink"));
		sup.name = cursor_string(&sup.checksum);
	}
	*name = sup.name;
	*identity = identity_of(sup.checksum);
	return sup.name;
}

char *supplement_identity(const struct elf_file *file)
{
	scoped(debug_sections_deinit) struct debug_sections sections = { 0 };
	struct sup_section sup;
	if (!debug_section(file->elf, "sup") || error_drop(debug_sections_read(file, &sections)))
		return NULL;
	return read_sup_section(&sections, &sup) && sup.is_supplementary ? identity_of(sup.checksum) : NULL;
}

struct respelling {
	struct buffer abbreviations;
	struct map moves; /* from the old offset of each entry to one more than its new one */
	bool has_narrow;  /* DW_FORM_ref_sup4 */
	bool has_wide;	  /* DW_FORM_ref_sup8 */
};

static void respelling_deinit(struct respelling *respelling)
{
	buffer_deinit(&respelling->abbreviations);
	map_deinit(&respelling->moves);
}

static uint64_t copy_number(struct cursor *from, struct buffer *to)
{
	const uint8_t *start = from->at;
	uint64_t number = cursor_leb128(from, false);
	buffer_append(to, start, (size_t)(from->at - start));
	return number;
}

static void respell_attributes(struct cursor *from, struct respelling *respelling)
{
	static const uint8_t gnu_form[] = { 0x80 | (DW_FORM_GNU_ref_alt & 0x7f), DW_FORM_GNU_ref_alt >> 7 };
	struct buffer *to = &respelling->abbreviations;
	for (uint64_t name = 1, form = 1; name || form;) {
		name = copy_number(from, to);
		size_t form_offset = to->size;
		form = copy_number(from, to);
		if (form == DW_FORM_implicit_const)
			copy_number(from, to);
		if (form != DW_FORM_ref_sup4 && form != DW_FORM_ref_sup8)
			continue;
		to->size = form_offset;
		buffer_append(to, gnu_form, sizeof(gnu_form));
		*(form == DW_FORM_ref_sup4 ? &respelling->has_narrow : &respelling->has_wide) = true;
	}
}

static void respell_abbreviations(struct cursor from, struct respelling *respelling)
{
	struct buffer *to = &respelling->abbreviations;
	for (const uint8_t *start = from.at; cursor_left(&from);) {
		map_put(&respelling->moves, (uint64_t)(from.at - start), to->size + 1);
		if (!copy_number(&from, to))
			continue;
		copy_number(&from, to); /* the tag */
		copy_number(&from, to); /* whether it has children */
		respell_attributes(&from, respelling);
	}
}

/* Returns false if a unit has no table, or its offsets are not as wide as the references, as GNU's form
 * needs. */
static bool redirect_units(struct cursor units, const struct respelling *respelling)
{
	while (cursor_left(&units)) {
		size_t offset_size;
		struct cursor unit = cursor_take_unit(&units, &offset_size);
		if (cursor_unsigned(&unit, 2) >= 5)
			cursor_take(&unit, 2); /* its type, and the size of an address */
		uint8_t *field = (uint8_t *)unit.at;
		uint64_t moved = map_get(&respelling->moves, cursor_unsigned(&unit, offset_size));
		if (unit.failed || !moved-- ||
		    (offset_size == 4 ? respelling->has_wide : respelling->has_narrow))
			return false;
		memcpy(field, &moved, offset_size);
	}
	return true;
}

static struct cursor keep_copy(struct debug_sections *sections, const void *bytes, size_t size)
{
	return cursor_over(arena_copy(&sections->arena, bytes, size, 1), size);
}

struct error *supplement_respell_references(struct debug_sections *sections, const char *path)
{
	scoped(respelling_deinit) struct respelling respelling = { 0 };
	if (section_list_find(&sections->list, ".debug_sup").at)
		respell_abbreviations(section_list_find(&sections->list, ".debug_abbrev"), &respelling);
	if (!respelling.has_narrow && !respelling.has_wide)
		return NULL;
	buffer_append(&respelling.abbreviations, "\0\0", 3); /* ends a table that was cut short */
	struct cursor abbreviations =
		keep_copy(sections, respelling.abbreviations.bytes, respelling.abbreviations.size);
	vec_for_each(section, &sections->list) {
		if (!strcmp(section->name, ".debug_abbrev"))
			section->bytes = abbreviations;
		if (strcmp(section->name, ".debug_info") != 0 && strcmp(section->name, ".debug_types") != 0)
			continue;
		if ((uintptr_t)section->bytes.at - (uintptr_t)sections->inflated >= sections->inflated_size)
			section->bytes = keep_copy(sections, section->bytes.at, cursor_left(&section->bytes));
		if (!redirect_units(section->bytes, &respelling))
			return error_new(ERROR_DAMAGED,
					 "the debug information in %s is damaged: a unit does not fit its "
					 "abbreviations",
					 path);
	}
	return NULL;
}
