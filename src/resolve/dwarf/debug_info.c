/* Opens an object's DWARF, lists its units, and finds the unit of an address. */
#include <gelf.h>

#include "base/sort.h"
#include "resolve/dwarf/accesses.h"
#include "resolve/dwarf/advice.h"
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/flow.h"
#include "resolve/dwarf/supplement.h"
#include "resolve/elf/sections.h"

static struct code_range find_code(Elf *elf)
{
	struct code_range code = { UINT64_MAX, 0 };
	elf_for_each_section(section, elf) {
		if ((section.header.sh_flags & SHF_EXECINSTR) && section.header.sh_addr) {
			code.start = MIN(code.start, section.header.sh_addr);
			code.end = MAX(code.end, section.header.sh_addr + section.header.sh_size);
		}
	}
	return code;
}

static struct error *open_shared_file(struct debug_info *debug, const struct elf_file *file,
				      const struct resolve_options *options)
{
	const char *name;
	scoped_free char *identity = NULL;
	if (!supplement_named_by(file, &debug->sections, &name, &identity))
		return NULL;
	TRY(debug_file_find_shared(debug->object, options, name, identity, &debug->shared_file));
	TRY(debug_sections_read(&debug->shared_file, &debug->shared_sections));
	/* What the files share may be only strings, which libdw takes for no DWARF at all. */
	vec_push(&debug->shared_sections.list, (struct named_bytes){ ".debug_line", cursor_over("", 1) });
	TRY(reader_open(&debug->shared_reader, &debug->shared_sections.list, debug->shared_file.path));
	dwarf_setalt(debug->reader.dwarf, debug->shared_reader.dwarf);
	return NULL;
}

static void list_units(struct debug_info *debug)
{
	Dwarf_CU *unit = NULL;
	uint8_t type;
	Dwarf_Die die;
	while (!dwarf_get_units(debug->reader.dwarf, unit, &unit, NULL, &type, &die, NULL)) {
		/* libdw takes a skeleton of DWARF 4 that lists its inlined calls for the split unit itself.
		 */
		bool is_split = type == DW_UT_skeleton || type == DW_UT_split_compile;
		if (type == DW_UT_compile || is_split)
			vec_push(&debug->units,
				 (struct unit){ .debug = debug, .die = die, .is_split = is_split });
	}
}

bool unit_root(struct unit *unit, Dwarf_Die *root)
{
	if (unit->is_split && !unit->was_sought && split_units_load(&unit->debug->split, &unit->die, root)) {
		unit->split_root = *root;
		map_put(&unit->debug->skeletons, (uintptr_t)root->cu, (uintptr_t)unit);
	}
	unit->was_sought = true;
	*root = unit->is_split ? unit->split_root : unit->die;
	return root->addr;
}

struct error *unit_missing_part(struct unit *unit)
{
	return split_units_explain(&unit->debug->split, unit->debug->object, &unit->die);
}

/* It is an error only if no split unit can be read; one that is missing is reported when it is needed. */
static struct error *open_split_units(struct debug_info *debug, const char *path,
				      const struct resolve_options *options)
{
	struct unit *missing = NULL;
	vec_for_each(unit, &debug->units) {
		Dwarf_Die root;
		if (!unit->is_split)
			continue;
		if (!missing)
			split_units_init(&debug->split, debug->object, path, options);
		if (unit_root(unit, &root))
			return NULL;
		missing = missing ?: unit;
	}
	return missing ? unit_missing_part(missing) : NULL;
}

static struct error *load(struct debug_info *debug, const struct resolve_options *options)
{
	const struct elf_file *file = debug_file_of(debug->object, options);
	const char *refusal = debug_file_refusal(debug->object, options);
	if (refusal)
		return error_new(ERROR_UNSUPPORTED, "%s; use the debug file that was made with it", refusal);
	if (!file || !debug_section(file->elf, "info"))
		return error_new(ERROR_NOT_FOUND, "%s has no debug information", object_path(debug->object));
	TRY(debug_sections_read(file, &debug->sections));
	TRY(supplement_respell_references(&debug->sections, file->path));
	TRY(reader_open(&debug->reader, &debug->sections.list, file->path));
	debug->code = find_code(file->elf);
	TRY(open_shared_file(debug, file, options));
	list_units(debug);
	if (!debug->units.count)
		return error_new(ERROR_DAMAGED, "the debug information in %s is damaged: it has no units",
				 file->path);
	return open_split_units(debug, file->path, options);
}

static void destroy_debug_info(void *part)
{
	struct debug_info *debug = part;
	vec_for_each(unit, &debug->units) {
		vec_deinit(&unit->instances);
		vec_deinit(&unit->functions);
	}
	map_for_each(entry, &debug->line_tables)
		line_table_deinit((struct line_table *)entry->value);
	flow_destroy(debug->latest_flow);
	accesses_destroy(debug->latest_accesses);
	source_texts_deinit(&debug->sources);
	map_deinit(&debug->twins);
	map_deinit(&debug->callees);
	map_deinit(&debug->slots);
	free(debug->variables.definitions.items);
	free(debug->types.definitions.items);
	map_deinit(&debug->variables.by_name);
	map_deinit(&debug->types.by_name);
	map_deinit(&debug->line_tables);
	map_deinit(&debug->skeletons);
	map_deinit(&debug->paths);
	vec_deinit(&debug->units);
	vec_deinit(&debug->listed_spans);
	vec_deinit(&debug->all_spans);
	arena_deinit(&debug->arena);
	split_units_deinit(&debug->split);
	reader_close(&debug->reader);
	reader_close(&debug->shared_reader);
	debug_sections_deinit(&debug->sections);
	debug_sections_deinit(&debug->shared_sections);
	elf_file_close(&debug->shared_file);
	error_destroy(debug->problem);
	free(debug);
}

static struct debug_info *get_debug_info(struct object *object, const struct resolve_options *options)
{
	struct debug_info *debug = object_part(object, OBJECT_PART_DEBUG);
	if (!debug || debug->is_provisional ||
	    (debug->problem && debug->stayed_offline && !options->stays_offline)) {
		object_drop_part(object, OBJECT_PART_DEBUG);
		debug = xalloc(1, sizeof(*debug));
		debug->stayed_offline = options->stays_offline;
		debug->object = object;
		debug->problem = load(debug, options);
		debug->symbols = debug->problem ? NULL : debug_file_symbols(object, options);
		object_set_part(object, OBJECT_PART_DEBUG, debug, destroy_debug_info);
	}
	return debug;
}

struct debug_info *debug_info_if_any(struct object *object, const struct resolve_options *options)
{
	struct debug_info *debug = get_debug_info(object, options);
	return debug->problem ? NULL : debug;
}

const char *debug_info_obstacle(struct object *object, const struct resolve_options *options)
{
	const struct error *problem = get_debug_info(object, options)->problem;
	return problem && problem->kind != ERROR_NOT_FOUND ? problem->message : NULL;
}

struct error *debug_info_open(struct object *object, const struct resolve_options *options,
			      struct debug_info **debug)
{
	const struct error *problem = get_debug_info(object, options)->problem;
	*debug = debug_info_if_any(object, options);
	if (!problem)
		return NULL;
	struct error *error = error_new(problem->kind, "%s", problem->message);
	return problem->kind == ERROR_NOT_FOUND ? advise_on_debug_information(object, error) : error;
}

bool debug_info_has_changed(const struct object *object)
{
	const struct debug_info *debug = object_part(object, OBJECT_PART_DEBUG);
	return debug_file_has_changed(object) || (debug && (elf_file_has_changed(&debug->shared_file) ||
							    split_units_have_changed(&debug->split)));
}

void debug_info_forget(struct object *object)
{
	object_drop_part(object, OBJECT_PART_CALLS);
	object_drop_part(object, OBJECT_PART_DEBUG);
	object_drop_part(object, OBJECT_PART_DEBUG_FILE);
}

bool debug_info_begins_statement(struct object *object, uint64_t address)
{
	static const struct resolve_options plain = { .stays_offline = true };
	struct debug_info *debug = object_part(object, OBJECT_PART_DEBUG);
	if (!debug) {
		debug = get_debug_info(object, &plain);
		debug->is_provisional = true;
	}
	struct unit *unit = debug->problem ? NULL : unit_at(debug, address);
	if (!unit)
		return false;
	const struct line_table *table = unit_lines(unit);
	line_table_for_each(row, table, address, address + 1) {
		if (row->is_statement || row->is_prologue_end)
			return true;
	}
	return false;
}

Dwarf *debug_info_dwarf(const struct debug_info *debug)
{
	return debug->reader.dwarf;
}

static int compare_spans(const void *a, const void *b)
{
	const struct span *left = a;
	const struct span *right = b;
	return COMPARE(left->range.start, right->range.start) ?: COMPARE(right->index, left->index);
}

void spans_sort(span_list *spans)
{
	vec_reserve(spans, 0);
	vec_sort(spans, compare_spans);
}

const struct span *spans_find(const span_list *spans, uint64_t address)
{
	size_t count = vec_count_below(spans, range.start, address + 1);
	return count && address < spans->items[count - 1].range.end ? &spans->items[count - 1] : NULL;
}

static bool is_kept(const struct debug_info *debug, struct code_range range)
{
	return range.start >= debug->code.start && range.start <= range.end && range.end <= debug->code.end;
}

void die_ranges(const struct debug_info *debug, Dwarf_Die *die, range_list *ranges)
{
	Dwarf_Addr base;
	struct code_range range;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;) {
		if (is_kept(debug, range))
			vec_push(ranges, range);
	}
}

static void read_listed_spans(struct debug_info *debug)
{
	scoped(map_deinit) struct map by_offset = { 0 };
	vec_for_each(unit, &debug->units)
		map_put(&by_offset, dwarf_dieoffset(&unit->die) - dwarf_cuoffset(&unit->die),
			(uintptr_t)(unit - debug->units.items) + 1);
	struct cursor section = reader_section(debug->reader.dwarf, "aranges");
	while (cursor_left(&section)) {
		size_t offset_size;
		struct cursor set = cursor_take_unit(&section, &offset_size);
		cursor_take(&set, 2); /* the version */
		uintptr_t number = map_get(&by_offset, cursor_unsigned(&set, offset_size));
		cursor_take(&set, offset_size == 4 ? 6 : 10); /* two sizes, and padding */
		while (number && cursor_left(&set)) {
			struct code_range range = { .start = cursor_unsigned(&set, 8) };
			range.end = range.start + cursor_unsigned(&set, 8);
			if (range.start < range.end && is_kept(debug, range))
				vec_push(&debug->listed_spans, (struct span){ range, (uint32_t)number - 1 });
		}
	}
	spans_sort(&debug->listed_spans);
}

static void read_all_spans(struct debug_info *debug)
{
	scoped_vec range_list ranges = { 0 };
	scoped(progress_end) struct progress progress = debug_info_begin_progress();
	vec_for_each(unit, &debug->units) {
		progress_update(&progress, (size_t)(unit - debug->units.items), debug->units.count);
		ranges.count = 0;
		die_ranges(debug, &unit->die, &ranges);
		vec_for_each(range, &ranges) {
			if (range->start < range->end)
				vec_push(&debug->all_spans,
					 (struct span){ *range, (uint32_t)(unit - debug->units.items) });
		}
	}
	spans_sort(&debug->all_spans);
}

/* .debug_aranges is the quick way, but clang does not write it, so a miss there proves nothing. */
struct unit *unit_at(struct debug_info *debug, uint64_t address)
{
	if (!debug->listed_spans.items)
		read_listed_spans(debug);
	const struct span *span = spans_find(&debug->listed_spans, address);
	if (!span && !debug->all_spans.items)
		read_all_spans(debug);
	span = span ?: spans_find(&debug->all_spans, address);
	return span ? &debug->units.items[span->index] : NULL;
}
