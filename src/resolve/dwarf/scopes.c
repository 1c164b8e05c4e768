/* The blocks and functions around a site, and the statements within them. */
#include "base/sort.h"
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/unit.h"

static bool is_block(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

/* Appends the scopes from `outer` down to `inner`, which is not among them. */
static void add_path(Dwarf_Die outer, const Dwarf_Die *inner, die_list *scopes)
{
	for (bool is_outside = outer.addr != inner->addr; is_outside; is_outside = die_descend(&outer, inner))
		vec_push(scopes, outer);
}

/* Whether all the block's variables are declared below the row's line. A block's instructions can begin
 * before a statement that stands above it in the source. */
static bool begins_after(Dwarf_Die *block, const struct line_row *row)
{
	bool has_variables = false;
	die_for_each_child(child, block) {
		if (dwarf_tag(&child) != DW_TAG_variable)
			continue;
		if (die_number(&child, DW_AT_decl_line) <= row->line)
			return false;
		has_variables = true;
	}
	return has_variables;
}

/* Whether the block has instructions of the row's line. A statement can begin before its block's range
 * does. */
static bool has_code_of_line(struct unit *unit, Dwarf_Die *block, const struct line_row *wanted)
{
	const struct line_table *table = unit_lines(unit);
	scoped_vec range_list ranges = { 0 };
	die_ranges(unit->debug, block, &ranges);
	vec_for_each(range, &ranges) {
		line_table_for_each(row, table, range->start, range->end) {
			if (!row->is_statement && row->line == wanted->line && row->file == wanted->file)
				return true;
		}
	}
	return false;
}

/* Finds the child block that holds a site. `marker` is the site's row if that is a marker, else NULL. */
static bool find_block(struct unit *unit, Dwarf_Die *scope, uint64_t address, const struct line_row *marker,
		       Dwarf_Die *block)
{
	bool found = false;
	die_for_each_child(child, scope) {
		if (!is_block(&child) || (marker && begins_after(&child, marker)))
			continue;
		if (dwarf_haspc(&child, address) > 0) {
			*block = child;
			return true;
		}
		if (!found && marker && has_code_of_line(unit, &child, marker)) {
			*block = child;
			found = true;
		}
	}
	return found;
}

static struct instance *instance_of_site(struct instance *function, const struct place_site *site,
					 const struct line_row *row)
{
	if (site->instance)
		return site->instance;
	if (site->is_entry && !site->is_inlined)
		return function;
	return row ? instance_of_row(function, row) : instance_at(function, site->address);
}

void debug_info_scopes(struct debug_info *debug, const struct place_site *site, die_list *scopes)
{
	struct instance *function =
		site->instance ? instance_function(site->instance) : debug_function_at(debug, site->address);
	struct unit *unit = function ? function->unit : unit_at(debug, site->address);
	Dwarf_Die root;
	if (!unit || !unit_root(unit, &root))
		return;
	scoped_vec die_list path = { 0 };
	vec_push(&path, root);
	if (function) {
		const struct line_row *row =
			site->is_entry ? NULL : line_table_at(unit_lines(unit), site->address, site->view);
		struct instance *instance = instance_of_site(function, site, row);
		if (row && row == line_table_covering(unit_lines(unit), site->address))
			row = NULL;
		add_path(function->die, &instance->die, &path);
		Dwarf_Die scope = instance->die;
		do
			vec_push(&path, scope);
		while (!site->is_entry && find_block(unit, vec_last(&path), site->address, row, &scope));
	}
	while (path.count)
		vec_push(scopes, path.items[--path.count]);
}

void debug_info_lines_in(struct debug_info *debug, Dwarf_Die *scope, debug_line_list *lines)
{
	scoped_vec range_list ranges = { 0 };
	die_ranges(debug, scope, &ranges);
	vec_sort_by(&ranges, start, NULL);
	vec_for_each(range, &ranges) {
		struct unit *unit = unit_at(debug, range->start);
		if (!unit)
			continue;
		const struct line_table *table = unit_lines(unit);
		line_table_for_each(row, table, range->start, range->end) {
			const char *file = unit_file_path(unit, row->file);
			if (row->is_statement && row->line && file)
				vec_push(lines, (struct debug_line){ row->address, row->view, file,
								     (int)row->line });
		}
	}
}

/* clang marks the place. gcc does not, but its second row is the first of the body. */
uint64_t debug_info_prologue_end(struct debug_info *debug, Dwarf_Die *function)
{
	scoped_vec range_list ranges = { 0 };
	die_ranges(debug, function, &ranges);
	struct unit *unit = ranges.count ? unit_at(debug, ranges.items[0].start) : NULL;
	if (!unit)
		return ranges.count ? ranges.items[0].start : 0;
	struct code_range range = ranges.items[0];
	const struct line_table *table = unit_lines(unit);
	uint64_t second = 0;
	line_table_for_each(row, table, range.start, range.end) {
		if (row->is_prologue_end)
			return row->address;
		if (!second && row != line_table_from(table, range.start) && row->line)
			second = row->address;
	}
	return second ?: range.start;
}
