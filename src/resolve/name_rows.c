#include "resolve/name_rows.h"

#include "base/glob.h"
#include "base/sort.h"
#include "resolve/dwarf/spots.h"
#include "resolve/dwarf/unit.h"
#include "resolve/elf/names.h"

/* Some code of a function whose symbol matches, or of any inlined one. */
struct named_range {
	uint64_t start;
	uint64_t end;
	uint32_t bits;
	uint32_t depth; /* 0 for a symbol, 1 for a function that is inlined there, and so on */
};

typedef VEC(struct named_range) named_list;

static bool symbol_matches(const struct symbol *symbol, const char *pattern)
{
	scoped_free char *name = symbol ? name_for_people(symbol->name) : NULL;
	return name && glob_matches_text(pattern, name);
}

static void name_symbols(const struct symbol_table *table, const char *pattern, named_list *ranges)
{
	vec_for_each(symbol, &table->symbols) {
		if (symbol_table_function_at(table, symbol->address) == symbol &&
		    symbol_matches(symbol, pattern))
			vec_push(ranges,
				 (struct named_range){ symbol->address, symbol->address + symbol->size,
						       NAMED_INNERMOST, 0 });
	}
}

/* `verdicts` has 1 more than the answer for each function so far, since it is inlined in many places. */
static bool inlined_matches(struct instance *instance, const char *pattern, struct map *verdicts)
{
	Dwarf_Die origin = die_origin(&instance->die);
	if (!map_get(verdicts, (uintptr_t)origin.addr)) {
		scoped_free char *name = instance_name(instance, false);
		map_put(verdicts, (uintptr_t)origin.addr, 1 + glob_matches_text(pattern, name));
	}
	return map_get(verdicts, (uintptr_t)origin.addr) - 1;
}

static void name_inlined(struct unit *unit, const char *pattern, struct map *verdicts, named_list *named)
{
	scoped_vec range_list ranges = { 0 };
	vec_for_each(instance, &unit->instances) {
		uint32_t depth = 0;
		for (const struct instance *at = instance; instance_is_inlined(at); at = instance_parent(at))
			depth++;
		if (!depth)
			continue;
		uint32_t bits =
			NAMED_INLINED | (inlined_matches(instance, pattern, verdicts) ? NAMED_INNERMOST : 0);
		ranges.count = 0;
		die_ranges(unit->debug, &instance->die, &ranges);
		vec_for_each(range, &ranges) {
			if (range->end > range->start)
				vec_push(named,
					 (struct named_range){ range->start, range->end, bits, depth });
		}
	}
}

static int compare_depths(const void *first, const void *second)
{
	return COMPARE(((const struct named_range *)first)->depth,
		       ((const struct named_range *)second)->depth);
}

static void set_from(walk_row_list *rows, struct code_range extent, uint64_t address, uint32_t bits)
{
	uint32_t start = (uint32_t)(MIN(MAX(address, extent.start), extent.end) - extent.start);
	rows->count -= rows->count && vec_last(rows)->start == start;
	if (!rows->count || vec_last(rows)->value != bits)
		vec_push(rows, (struct walk_row){ start, bits });
}

/* The ranges nest, so those that hold an address are a stack, whose top is the innermost function. */
static void flatten(named_list *ranges, struct code_range extent, walk_row_list *rows)
{
	scoped_vec named_list open = { 0 };
	vec_sort_by(ranges, start, compare_depths);
	vec_push(ranges, (struct named_range){ UINT64_MAX - 1, UINT64_MAX - 1, 0, 0 });
	vec_push(&open, (struct named_range){ 0, UINT64_MAX, 0, 0 });
	set_from(rows, extent, 0, 0);
	vec_for_each(range, ranges) {
		while (open.count > 1 &&
		       (vec_last(&open)->end <= range->start || vec_last(&open)->depth >= range->depth)) {
			uint64_t end = MIN(vec_last(&open)->end, range->start);
			open.count--;
			set_from(rows, extent, end, vec_last(&open)->bits);
		}
		struct named_range inner = *range;
		inner.end = MIN(inner.end, vec_last(&open)->end);
		inner.bits |= inner.depth && (vec_last(&open)->bits & NAMED_INNERMOST) ? NAMED_OUTER : 0;
		vec_push(&open, inner);
		set_from(rows, extent, inner.start, inner.bits);
	}
}

void name_rows_make(struct object *object, const struct resolve_options *options, const char *pattern,
		    struct code_range extent, walk_row_list *rows)
{
	scoped_vec named_list ranges = { 0 };
	scoped(map_deinit) struct map verdicts = { 0 };
	name_symbols(debug_file_symbols(object, options), pattern, &ranges);
	struct debug_info *debug = debug_info_if_any(object, options);
	for (size_t i = 0; debug && i < debug->units.count; i++) {
		if (unit_read_instances(&debug->units.items[i]))
			name_inlined(&debug->units.items[i], pattern, &verdicts, &ranges);
	}
	flatten(&ranges, extent, rows);
}
