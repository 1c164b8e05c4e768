/* Lists the copies of functions in a unit, and tells which of them an address or a row belongs to. */
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/unit.h"

#define NO_INSTANCE UINT32_MAX

struct walk {
	struct unit *unit;
	bool has_methods; /* so functions may be defined inside types */
	range_list ranges;
};

static void walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t around, unsigned depth);

static void add_instance(struct walk *walk, Dwarf_Die *die, uint32_t around, unsigned depth)
{
	__auto_type instances = &walk->unit->instances;
	uint32_t index = (uint32_t)instances->count;
	struct instance instance = { .die = *die, .unit = walk->unit, .parent = index, .function = index };
	if (around != NO_INSTANCE) {
		instance.parent = around;
		instance.function = instances->items[around].function;
	}
	vec_push(instances, instance);
	walk_children(walk, die, index, depth);
	instances->items[index].end = (uint32_t)instances->count;
}

static void visit_function(struct walk *walk, Dwarf_Die *die, unsigned depth)
{
	if (dwarf_hasattr(die, DW_AT_declaration))
		return;
	size_t spans_before = walk->unit->functions.count;
	walk->ranges.count = 0;
	if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
		die_ranges(walk->unit->debug, die, &walk->ranges);
	vec_for_each(range, &walk->ranges) {
		if (range->start < range->end)
			vec_push(&walk->unit->functions,
				 (struct span){ *range, (uint32_t)walk->unit->instances.count });
	}
	if (walk->unit->functions.count > spans_before)
		add_instance(walk, die, NO_INSTANCE, depth);
	else /* It has no code, but a lambda or nested function in it may. */
		walk_children(walk, die, NO_INSTANCE, depth);
}

static void walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t around, unsigned depth)
{
	if (depth++ > DIE_DEPTH_LIMIT)
		return;
	die_for_each_child(child, parent) {
		switch (dwarf_tag(&child)) {
		case DW_TAG_subprogram:
			visit_function(walk, &child, depth);
			break;
		case DW_TAG_inlined_subroutine:
			if (around != NO_INSTANCE)
				add_instance(walk, &child, around, depth);
			break;
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
			walk_children(walk, &child, around, depth);
			break;
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_structure_type:
		case DW_TAG_class_type:
		case DW_TAG_union_type:
		case DW_TAG_enumeration_type:
			if (walk->has_methods)
				walk_children(walk, &child, NO_INSTANCE, depth);
			break;
		default:
			break;
		}
	}
}

bool unit_read_instances(struct unit *unit)
{
	Dwarf_Die root;
	if (!unit_root(unit, &root))
		return false;
	if (!unit->functions.items) {
		struct walk walk = { .unit = unit, .has_methods = !die_is_in_c(&root) };
		walk_children(&walk, &root, NO_INSTANCE, 0);
		vec_deinit(&walk.ranges);
		spans_sort(&unit->functions);
	}
	return true;
}

struct instance *unit_function_at(struct unit *unit, uint64_t address)
{
	unit_read_instances(unit);
	const struct span *span = spans_find(&unit->functions, address);
	return span ? &unit->instances.items[span->index] : NULL;
}

struct instance *debug_function_at(struct debug_info *debug, uint64_t address)
{
	struct unit *unit = unit_at(debug, address);
	return unit ? unit_function_at(unit, address) : NULL;
}

struct instance *instance_at(struct instance *function, uint64_t address)
{
	struct instance *innermost = function;
	struct instance *all = function->unit->instances.items;
	for (struct instance *inner = function + 1; inner < all + innermost->end;) {
		if (instance_is_inlined(inner) && dwarf_haspc(&inner->die, address) > 0)
			innermost = inner++;
		else
			inner = all + inner->end;
	}
	return innermost;
}

void instance_read_lines(struct instance *instance)
{
	instance->declared_line = (uint32_t)die_number(&instance->die, DW_AT_decl_line);
	instance->call_line =
		instance_is_inlined(instance) ? (uint32_t)die_number(&instance->die, DW_AT_call_line) : 0;
	instance->knows_lines = true;
}

int instance_entry_view(struct instance *instance)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;
	dwarf_formudata(dwarf_attr(&instance->die, DW_AT_GNU_entry_view, &attribute), &number);
	return (uint16_t)number;
}

uint64_t instance_entry(struct instance *instance)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr entry = 0;
	if (!dwarf_formaddr(dwarf_attr(&instance->die, DW_AT_entry_pc, &attribute), &entry))
		return entry;
	/* The first range is the one with the entry; a cold part may well have a lower address. */
	Dwarf_Addr base;
	Dwarf_Addr end;
	if (dwarf_ranges(&instance->die, 0, &base, &entry, &end) <= 0 && dwarf_lowpc(&instance->die, &entry))
		return 0;
	Dwarf_Word number = 0;
	dwarf_formudata(dwarf_attr(&instance->die, DW_AT_entry_pc, &attribute), &number);
	return entry + number;
}

/* Scores how likely it is that the row belongs to the instance. Lower is likelier. */
static uint64_t distance_to(struct instance *instance, const struct line_row *row)
{
	enum {
		JUST_ENTERED = 0,
		INSIDE = 1 << 16,
		OUTSIDE
	};
	int view = instance_entry_view(instance);
	if (instance_is_inlined(instance) && instance_entry(instance) == row->address)
		return view <= row->view ? (uint64_t)(JUST_ENTERED + row->view - view) : UINT32_MAX;
	scoped_vec range_list ranges = { 0 };
	die_ranges(instance->unit->debug, &instance->die, &ranges);
	uint64_t best = UINT64_MAX - 1;
	vec_for_each(range, &ranges) {
		if (row->address < range->start)
			best = MIN(best, OUTSIDE + range->start - row->address);
		else
			best = MIN(best,
				   row->address < range->end ? INSIDE : OUTSIDE + row->address - range->end);
	}
	return best;
}

/* Whether instructions of the instance come from lines on both sides of the row's, or from that line. */
static bool spans_line(struct instance *instance, const struct line_row *wanted)
{
	const struct line_table *table = unit_lines(instance->unit);
	scoped_vec range_list ranges = { 0 };
	die_ranges(instance->unit->debug, &instance->die, &ranges);
	bool has_earlier = false;
	bool has_later = false;
	vec_for_each(range, &ranges) {
		line_table_for_each(row, table, range->start, range->end) {
			if (row->is_statement || row->file != wanted->file)
				continue;
			has_earlier |= row->line <= wanted->line;
			has_later |= row->line >= wanted->line;
		}
	}
	return has_earlier && has_later;
}

/* The line at which the instance's function begins, if the row's line may be within that function; else 0. */
static uint64_t start_before(struct instance *instance, const struct line_row *row, const char *path)
{
	uint64_t line = instance_declared_line(instance);
	if (!line) /* gcc gives a lambda no position */
		return spans_line(instance, row) ? row->line : 0;
	if (line > row->line || die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file) != path)
		return 0;
	return line;
}

/*
 * Ranges tell which function an instruction is from. But gcc puts several rows at one address, for statements
 * of the caller and of inlined functions that have no instruction of their own there. Such a row belongs to
 * the function that is declared last before its line and, among that function's copies, to the nearest.
 */
struct instance *instance_of_row(struct instance *function, const struct line_row *row)
{
	struct instance *best = instance_at(function, row->address);
	const struct line_row *last = line_table_covering(unit_lines(function->unit), row->address);
	if (row == last)
		return best;
	const char *path = unit_file_path(function->unit, row->file);
	uint64_t best_start = 0;
	uint64_t best_distance = UINT64_MAX;
	instance_for_each(instance, function) {
		uint64_t start = start_before(instance, row, path);
		if (!start || start < best_start)
			continue;
		uint64_t distance = distance_to(instance, row);
		if (start > best_start || distance <= best_distance) {
			best = instance;
			best_start = start;
			best_distance = distance;
		}
	}
	return best;
}
