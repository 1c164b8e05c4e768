/*
 * gcc copies a statement's marker wherever it copies the statement, so each execution passes exactly one.
 * What is left to do is to count a line once when it has several statements. The leftmost stands for the
 * line, so a `for` header is hit when its loop starts. The statements of a macro all have one column; there,
 * a marker that control can reach only from another of the same line goes on with that execution.
 */
#include "resolve/dwarf/markers.h"

#include "resolve/dwarf/die.h"
#include "resolve/dwarf/flow.h"
#include "resolve/dwarf/marker_copies.h"

/* Finds the lines between the declarations of the two functions, among those that have code here, around a
 * line. */
static void find_bounds(struct instance *function, const char *path, uint32_t line, uint64_t *first,
			uint64_t *end)
{
	*first = 0;
	*end = UINT32_MAX;
	instance_for_each(instance, function) {
		uint64_t start = instance_declared_line(instance);
		if (start > *first && start < *end &&
		    die_file_path(function->unit->debug, &instance->die, DW_AT_decl_file) == path)
			*(start <= line ? first : end) = start;
	}
}

uint32_t markers_last_line(struct instance *function, const char *path, uint32_t declared_line)
{
	uint64_t first;
	uint64_t end;
	find_bounds(function, path, declared_line, &first, &end);
	return (uint32_t)end - 1;
}

/* Lists, by address, the markers of the source function that holds the line, and not those of its callees.
 * Returns the line at which that function is declared. */
static uint64_t list_markers(struct instance *function, const char *path, uint32_t line, row_list *markers)
{
	uint64_t first;
	uint64_t end;
	find_bounds(function, path, line, &first, &end);
	const struct line_table *table = unit_lines(function->unit);
	vec_for_each(span, &function->unit->functions) {
		if (span->index != function->function)
			continue;
		line_table_for_each(row, table, span->range.start, span->range.end) {
			if (row->is_statement && row->line >= first && row->line < end &&
			    unit_file_path(function->unit, row->file) == path &&
			    !row_opens_function(function, row))
				vec_push(markers, row);
		}
	}
	return first;
}

bool markers_cover(struct instance *function, const char *path, uint32_t line)
{
	if (!function_has_markers(function))
		return false;
	scoped_vec row_list markers = { 0 };
	uint64_t declared_at = list_markers(function, path, line, &markers);
	vec_for_each(marker, &markers) {
		if ((*marker)->line != declared_at)
			return true;
	}
	return false;
}

/* For each instruction: whether the statement before it can be of this line, and whether of another. */
struct arrivals {
	const struct flow *flow;
	bool *from_line;
	bool *from_elsewhere;
};

static void arrivals_deinit(struct arrivals *arrivals)
{
	free(arrivals->from_line);
	free(arrivals->from_elsewhere);
}

static void find_arrivals(struct instance *function, const row_list *markers, uint32_t line,
			  struct arrivals *arrivals)
{
	const struct flow *flow = function_flow(function);
	*arrivals = (struct arrivals){ flow, flow_new_set(flow), flow_new_set(flow) };
	scoped_free bool *stops = flow_new_set(flow);
	vec_for_each(marker, markers)
		stops[flow_from(flow, (*marker)->address)] = true;
	flow_reach_from(flow, flow->entry, stops, arrivals->from_elsewhere);
	vec_for_each(marker, markers) {
		uint32_t index = flow_from(flow, (*marker)->address);
		bool is_last_here = marker == vec_last(markers) || marker[1]->address != marker[0]->address;
		if (is_last_here && index < flow->nodes.count)
			flow_reach_after(flow, index, stops,
					 (*marker)->line == line ? arrivals->from_line
								 : arrivals->from_elsewhere);
	}
}

static bool only_goes_on(const struct arrivals *arrivals, const row_list *markers,
			 const struct line_row **marker)
{
	if (marker > markers->items && marker[-1]->address == marker[0]->address)
		return marker[-1]->line == marker[0]->line;
	uint32_t index = flow_from(arrivals->flow, marker[0]->address);
	return arrivals->from_line[index] && !arrivals->from_elsewhere[index];
}

/* Whether a later statement of the line runs after other lines have, as a loop's test and step do. */
static bool is_loop_header(const struct arrivals *arrivals, const row_list *markers,
			   const struct line_row *first)
{
	vec_for_each(marker, markers) {
		if ((*marker)->line == first->line && (*marker)->column > first->column &&
		    !only_goes_on(arrivals, markers, marker))
			return true;
	}
	return false;
}

/* A loop's header with no instruction before the loop shares an address with the loop's top, and is hit each
 * time round. Its marker's view describes only the first time, so the instruction's view is used. */
static void check_for_repeats(const struct arrivals *arrivals, const row_list *markers,
			      const struct line_row *row, struct spot *spot)
{
	if (!arrivals->from_line[flow_from(arrivals->flow, row->address)] ||
	    !is_loop_header(arrivals, markers, row))
		return;
	spot->view = line_table_covering(unit_lines(spot->instance->unit), row->address)->view;
	spot->caveat =
		"the compiler left no instruction before this loop, so the line is hit each time round";
}

/* Whether an instruction of the marker's line comes before the next statement that has an address of its own.
 */
static bool has_instructions(struct unit *unit, const struct line_row *marker)
{
	const struct line_table *table = unit_lines(unit);
	for (const struct line_row *row = marker + 1; row <= vec_last(&table->rows); row++) {
		if (row->is_statement && row->address != marker->address)
			break;
		if (row->line == marker->line && row->file == marker->file &&
		    line_table_end_of(table, row) > row->address)
			return true;
	}
	return false;
}

/*
 * Adds a caveat for a statement with no instruction, such as a last `return`, just before a label. Rows do
 * not say on which side of a label they stand, so it is taken to stand before it if it is indented no less
 * than the statement that falls through to it.
 */
static void check_for_sharing(struct instance *function, const row_list *markers, const struct line_row *row,
			      struct spot *spot)
{
	const struct line_row **marker = markers->items;
	while (*marker != row)
		marker++;
	if (marker == markers->items || marker[-1]->line >= row->line || marker[-1]->column > row->column)
		return;
	const struct flow *flow = function_flow(function);
	uint32_t index = flow_from(flow, row->address);
	if (!flow_is_join(flow, index) || has_instructions(function->unit, row))
		return;
	spot->caveat = "this statement has no instruction of its own, and other paths lead to the same "
		       "address, so it may be hit when it did not run; the line before it is safer";
}

void markers_find_line(struct instance *function, const char *path, uint32_t line, spot_list *spots)
{
	scoped_vec row_list markers = { 0 };
	list_markers(function, path, line, &markers);
	size_t count = 0;
	vec_for_each(marker, &markers)
		count += (*marker)->line == line;
	scoped(arrivals_deinit) struct arrivals arrivals = { 0 };
	if (count > 1)
		find_arrivals(function, &markers, line, &arrivals);
	scoped_vec row_list starts = { 0 };
	uint32_t column = UINT32_MAX;
	vec_for_each(marker, &markers) {
		if ((*marker)->line == line &&
		    !(arrivals.flow && only_goes_on(&arrivals, &markers, marker))) {
			vec_push(&starts, *marker);
			column = MIN(column, (*marker)->column);
		}
	}
	vec_for_each(start, &starts) {
		const struct line_row *row = *start;
		if (row->column != column)
			continue;
		struct spot spot = { instance_of_row(function, row), row->address, .view = row->view };
		if (arrivals.flow)
			check_for_repeats(&arrivals, &markers, row, &spot);
		if (!spot.caveat)
			check_for_sharing(function, &markers, row, &spot);
		marker_add_spot(row, spot, spots);
	}
}
