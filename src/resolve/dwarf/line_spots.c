/*
 * Finds where a source line is executed. In a function with gcc's markers, markers.c does the work. Elsewhere
 * the line's instructions are gathered here, and executions.c picks those that run first. A function's
 * opening line stands for its entry.
 */
#include "resolve/dwarf/audit_places.h"
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/executions.h"
#include "resolve/dwarf/flow.h"
#include "resolve/dwarf/markers.h"
#include "resolve/dwarf/merged_code.h"

struct line {
	struct unit *unit;
	const char *path;
	uint32_t number;
};

static bool is_row_of(const struct line *line, const struct line_row *row)
{
	return row->line == line->number && unit_file_path(line->unit, row->file) == line->path;
}

static bool is_declared_at(const struct line *line, struct instance *instance)
{
	return instance_declared_line(instance) == line->number &&
	       die_file_path(line->unit->debug, &instance->die, DW_AT_decl_file) == line->path;
}

static bool is_called_at(const struct line *line, struct instance *instance)
{
	return instance_is_inlined(instance) && instance_call_line(instance) == line->number &&
	       die_file_path(line->unit->debug, &instance->die, DW_AT_call_file) == line->path;
}

/* For executions_find(): sets the origins of a range's instructions. */
static void origins_set(const struct flow *flow, uint32_t *origins, struct code_range range, uint32_t origin)
{
	for (uint32_t i = flow_from(flow, range.start);
	     i < flow->nodes.count && flow->nodes.items[i].instruction.address < range.end; i++) {
		/* Padding inherits the line before it, and does not count. But with gcc a lone nop may be a
		 * whole line. */
		bool is_alignment = flow->nodes.items[i].instruction.kind == INSTRUCTION_PADDING &&
				    flow->nodes.items[i].instruction.address != range.start;
		origins[i] = is_alignment ? 0 : origin;
	}
}

/* Sets the origins of all the instructions of an inlined copy. */
static void origins_set_inlined(const struct flow *flow, uint32_t *origins, struct instance *instance)
{
	const struct line_table *table = unit_lines(instance->unit);
	scoped_vec range_list ranges = { 0 };
	die_ranges(instance->unit->debug, &instance->die, &ranges);
	vec_for_each(range, &ranges) {
		origins_set(flow, origins, *range, UINT32_MAX);
		line_table_for_each(row, table, range->start, range->end) {
			struct code_range covered = { row->address,
						      MIN(range->end, line_table_end_of(table, row)) };
			/* Two calls of one inlined function are no copies of each other. */
			uint64_t origin =
				hash_number((uint64_t)(instance_at(instance, row->address) - instance),
					    (uint64_t)row->line << 16 | row->column);
			origins_set(flow, origins, covered, (uint32_t)origin | 1);
		}
	}
}

/* Marks the line's instructions, or with no line all of the instance's. Those of inlined functions that the
 * line calls count, as it may have no others. */
static void set_origins(const struct line *line, struct instance *instance, uint32_t *origins)
{
	struct instance *function = instance_function(instance);
	const struct flow *flow = function_flow(function);
	if (!line)
		return origins_set_inlined(flow, origins, instance);
	const struct line_table *table = unit_lines(line->unit);
	scoped_vec range_list ranges = { 0 };
	die_ranges(line->unit->debug, &instance->die, &ranges);
	vec_for_each(range, &ranges) {
		line_table_for_each(row, table, range->start, range->end) {
			struct code_range covered = { row->address,
						      MIN(range->end, line_table_end_of(table, row)) };
			if (is_row_of(line, row) && instance_at(function, row->address) == instance)
				origins_set(flow, origins, covered, row->column + 1U);
		}
	}
	instance_for_each(callee, instance) {
		if (callee != instance && instance_parent(callee) == instance && is_called_at(line, callee))
			origins_set_inlined(flow, origins, callee);
	}
}

/* Appends a spot for each execution of the line within the instance, or with no line for each entry. */
static void add_executions(const struct line *line, struct instance *instance, spot_list *spots)
{
	struct instance *function = instance_function(instance);
	const struct flow *flow = function_flow(function);
	scoped_free uint32_t *origins = xalloc(flow->nodes.count + 1, sizeof(*origins));
	set_origins(line, instance, origins);
	/* A fragment (merged_code.h) counts only where no real call of its function does. */
	scoped_free uint32_t *whole = NULL;
	if (instance_is_fragment(instance)) {
		whole = xalloc(flow->nodes.count + 1, sizeof(*whole));
		instance_for_each(other, function) {
			if (instance_completes(other, instance))
				set_origins(line, other, whole);
		}
	}
	scoped_free bool *starts = executions_find(flow, origins, function_is_rearranged(function));
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		if (!starts[i] || (whole && merged_is_part_of(flow, i, whole)))
			continue;
		struct spot spot = { instance, flow->nodes.items[i].instruction.address, .is_entry = !line };
		const struct line_row *row = line_table_covering(unit_lines(function->unit), spot.address);
		spot.view = row && row->address == spot.address ? row->view : 0;
		spot.may_miss = merged_call_follows(flow, origins, i);
		vec_push(spots, spot);
	}
}

void spots_of_first_instructions(struct instance *instance, spot_list *spots)
{
	add_executions(NULL, instance, spots);
}

/* Caches markers_cover(): `answers` holds 1 for no and 2 for yes. */
static bool is_marked(const struct line *line, struct instance *function, struct map *answers)
{
	uint64_t key = (uint64_t)function->function << 32 | line->number;
	if (!map_get(answers, key))
		map_put(answers, key, 1 + markers_cover(function, line->path, line->number));
	return map_get(answers, key) == 2;
}

struct survey {
	bool *has_code;		 /* for each instance: whether to search it */
	struct map opened;	 /* the identities of the functions whose first line it is */
	struct map opened_lines; /* where those are declared, which is quicker to compare */
	struct map marked;	 /* for is_marked() */
};

static void survey_deinit(struct survey *survey)
{
	free(survey->has_code);
	map_deinit(&survey->opened);
	map_deinit(&survey->opened_lines);
	map_deinit(&survey->marked);
}

static void note_opened(struct survey *survey, struct instance *instance)
{
	map_put(&survey->opened, instance_identity(instance), 1);
	map_put(&survey->opened_lines, instance_declared_line(instance), 1);
}

static void survey_unit(const struct line *line, struct survey *survey)
{
	struct unit *unit = line->unit;
	survey->has_code = xalloc(unit->instances.count + 1, sizeof(bool));
	const struct line_table *table = unit_lines(unit);
	vec_for_each(row, &table->rows) {
		struct instance *function =
			is_row_of(line, row) ? unit_function_at(unit, row->address) : NULL;
		if (!function)
			continue;
		if (row_opens_function(function, row))
			note_opened(survey, function);
		else if (is_marked(line, function, &survey->marked))
			survey->has_code[function->function] |= row->is_statement;
		else
			survey->has_code[instance_at(function, row->address) - unit->instances.items] = true;
	}
	vec_for_each(instance, &unit->instances) {
		if (is_declared_at(line, instance))
			note_opened(survey, instance);
		if (is_called_at(line, instance) &&
		    !is_marked(line, instance_function(instance), &survey->marked))
			survey->has_code[instance->parent] = true;
	}
}

/* Drops the spots inside functions that the line opens, and returns whether any are left. So a line that
 * defines a lambda, perhaps through a macro, stands for the function around it. */
static bool has_other_spots(const struct map *opened, spot_list *spots, size_t first)
{
	size_t kept = first;
	for (size_t i = first; i < spots->count; i++) {
		if (!map_get(opened, instance_identity(spots->items[i].instance)))
			spots->items[kept++] = spots->items[i];
	}
	spots->count = kept;
	return kept > first;
}

static void add_entries(struct unit *unit, const struct map *opened, const struct map *lines,
			spot_list *spots)
{
	scoped_vec instance_list copies = { 0 };
	vec_for_each(instance, &unit->instances) {
		if (map_get(lines, instance_declared_line(instance)) &&
		    map_get(opened, instance_identity(instance)))
			vec_push(&copies, instance);
	}
	audit_entries(&copies, spots);
}

void spots_of_line(struct unit *unit, const char *path, uint32_t number, spot_list *spots)
{
	unit_read_instances(unit);
	struct line line = { unit, path, number };
	scoped(survey_deinit) struct survey survey = { 0 };
	survey_unit(&line, &survey);
	size_t first = spots->count;
	vec_for_each(instance, &unit->instances) {
		if (!survey.has_code[instance - unit->instances.items])
			continue;
		if (is_marked(&line, instance_function(instance), &survey.marked))
			markers_find_line(instance, path, number, spots);
		else
			add_executions(&line, instance, spots);
	}
	if (survey.opened.count && !has_other_spots(&survey.opened, spots, first))
		add_entries(unit, &survey.opened, &survey.opened_lines, spots);
	for (size_t i = first; i < spots->count; i++) {
		spots->items[i].path = path;
		spots->items[i].line = number;
	}
}

/* The values of a map of lines. */
enum listing {
	LISTING_NONE,
	LISTING_DOUBTFUL,
	LISTING_SURE
};

static void list_line(struct map *listed, uint32_t number, bool is_sure)
{
	map_put(listed, number, MAX(map_get(listed, number), is_sure ? LISTING_SURE : LISTING_DOUBTFUL));
}

void spots_list_lines(struct unit *unit, const char *path, line_list *lines, line_list *doubtful)
{
	scoped(map_deinit) struct map listed = { 0 };
	scoped(map_deinit) struct map marked = { 0 };
	const struct line_table *table = unit_lines(unit);
	vec_for_each(row, &table->rows) {
		struct line line = { unit, path, row->line };
		if (!row->line || map_get(&listed, row->line) == LISTING_SURE || !is_row_of(&line, row))
			continue;
		struct instance *function = unit_function_at(unit, row->address);
		bool has_code = line_table_end_of(table, row) > row->address;
		if (!function || !(row->is_statement || has_code))
			continue;
		bool uses_markers = is_marked(&line, function, &marked);
		if (row->is_statement || !uses_markers)
			list_line(&listed, row->line,
				  (uses_markers || has_code) && !row_opens_function(function, row));
	}
	vec_for_each(instance, &unit->instances) {
		struct line declared = { unit, path, instance_declared_line(instance) };
		struct line called = { unit, path, instance_call_line(instance) };
		if (declared.number && is_declared_at(&declared, instance))
			list_line(&listed, declared.number,
				  !instance_is_inlined(instance) &&
					  !address_is_part(unit->debug, instance_entry(instance)));
		if (called.number && !map_get(&listed, called.number) && is_called_at(&called, instance) &&
		    !is_marked(&called, instance_function(instance), &marked))
			list_line(&listed, called.number, false);
	}
	map_for_each(entry, &listed) {
		line_list *list = entry->value == LISTING_SURE ? lines : doubtful;
		vec_push(list, (uint32_t)entry->key);
	}
}
