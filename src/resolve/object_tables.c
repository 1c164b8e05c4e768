#include "resolve/object_tables.h"

#include "resolve/code/walk_table.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/elf/compression.h"
#include "resolve/elf/sections.h"
#include "resolve/name_rows.h"

#define ATTEMPT_LIMIT 3
#define INFLATED_LIMIT ((size_t)1 << 30)

struct code_range object_tables_extent(const struct object *object)
{
	struct code_range extent = { 0 };
	size_t count;
	const struct object_segment *segments = object_segments(object, &count);
	for (const struct object_segment *segment = segments; segment < segments + count; segment++) {
		if (!segment->is_executable)
			continue;
		extent.start = extent.end ? extent.start : segment->address;
		extent.end = segment->address + segment->file_size;
	}
	extent.end = extent.start + MIN(extent.end - extent.start, UINT32_MAX - 1);
	return extent;
}

static void destroy_tables(void *part)
{
	struct map *tables = part;
	map_for_each(entry, tables)
		free((void *)entry->value);
	map_deinit(tables);
	free(tables);
}

/* By the hash of their pattern, or 0. */
static struct map *tables_of(struct object *object)
{
	if (!object_part(object, OBJECT_PART_WALK_TABLES))
		object_set_part(object, OBJECT_PART_WALK_TABLES, xalloc(1, sizeof(struct map)),
				destroy_tables);
	return object_part(object, OBJECT_PART_WALK_TABLES);
}

static void add_eh_frame(struct table_builder *builder, const struct code_description *description, Elf *elf)
{
	struct frame_section section = { description, .size = UNWIND_SIZE_UNKNOWN };
	GElf_Shdr own;
	GElf_Phdr header;
	if (gelf_getshdr(section_named(elf, ".eh_frame"), &own))
		section = (struct frame_section){ description, own.sh_addr, own.sh_size, false };
	else if (program_header_find(elf, PT_GNU_EH_FRAME, &header))
		section.address = unwind_tables_locate(description, header.p_vaddr);
	if (section.address)
		table_add_frames(builder, &section);
}

static void add_debug_frame(struct table_builder *builder, Elf *elf)
{
	Elf_Scn *found = debug_section(elf, "frame");
	const char *name = section_named(elf, ".debug_frame") ? ".debug_frame" : ".zdebug_frame";
	GElf_Shdr header;
	struct section_content content;
	if (!gelf_getshdr(found, &header) ||
	    !section_content_of(name, header.sh_flags, section_bytes(found), &content) ||
	    content.size > INFLATED_LIMIT)
		return;
	scoped_free uint8_t *inflated = content.compression ? xalloc(content.size, 1) : NULL;
	if (inflated && !section_content_inflate(&content, inflated))
		return;
	struct code_segment bytes = { 0, content.size, inflated ? inflated : content.bytes.at };
	struct code_description description = { .segments = { &bytes, 1, 1 } };
	table_add_frames(builder, &(struct frame_section){ &description, 0, content.size, true });
}

static void add_frame_pointers(struct table_builder *builder, const struct code_description *description,
			       struct object *object)
{
	scoped_vec range_list functions = { 0 };
	size_t count;
	const struct symbol *symbols = object_symbols(object, &count);
	for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		if (symbol_is_code(symbol) &&
		    (!functions.count || vec_last(&functions)->end <= symbol->address))
			vec_push(&functions,
				 (struct code_range){ symbol->address, symbol->address + symbol->size });
	}
	table_add_frame_pointers(builder, description, &functions);
}

static struct resolve_options offline(const struct resolve_options *options)
{
	struct resolve_options copy = *options;
	copy.stays_offline = true;
	return copy;
}

static struct walk_table *make_frame_table(struct object *object, struct resolve_options options)
{
	struct code_range extent = object_tables_extent(object);
	scoped(table_builder_deinit) struct table_builder builder = { .start = extent.start,
								      .end = extent.end };
	scoped(code_description_deinit) struct code_description description = { 0 };
	size_t count;
	const struct object_segment *segments = object_segments(object, &count);
	for (const struct object_segment *segment = segments; segment < segments + count; segment++)
		vec_push(&description.segments,
			 (struct code_segment){ segment->address, segment->file_size, segment->bytes });
	add_eh_frame(&builder, &description, object_elf(object));
	const struct elf_file *debug_file = debug_section(object_elf(object), "frame")
						    ? object_file(object)
						    : debug_file_of(object, &options);
	if (debug_file)
		add_debug_frame(&builder, debug_file->elf);
	add_frame_pointers(&builder, &description, object);
	return table_finish(&builder);
}

static struct walk_table *make_name_table(struct object *object, struct resolve_options options,
					  const char *pattern)
{
	scoped_vec walk_row_list rows = { 0 };
	name_rows_make(object, &options, pattern, object_tables_extent(object), &rows);
	return table_of_rows(rows.items, rows.count);
}

/* What was read from a debug file while it changed may be anything, and is read again. */
static const struct walk_table *get_table(struct object *object, const struct resolve_options *options,
					  const char *pattern)
{
	struct map *tables = tables_of(object);
	uint64_t key = pattern ? caller_pattern_hash(pattern) : 0;
	for (int attempt = 0; !map_get(tables, key); attempt++) {
		if (debug_info_has_changed(object))
			debug_info_forget(object);
		scoped_free struct walk_table *table =
			attempt == ATTEMPT_LIMIT ? table_of_rows(&(struct walk_row){ 0 }, 1)
			: pattern		 ? make_name_table(object, offline(options), pattern)
						 : make_frame_table(object, offline(options));
		if (attempt == ATTEMPT_LIMIT || !debug_info_has_changed(object))
			map_put(tables, key, (uintptr_t)take(table));
	}
	return (const struct walk_table *)map_get(tables, key);
}

const struct walk_table *object_frame_table(struct object *object, const struct resolve_options *options)
{
	return get_table(object, options, NULL);
}

const struct walk_table *object_name_table(struct object *object, const struct resolve_options *options,
					   const char *pattern)
{
	return get_table(object, options, pattern);
}
