/*
 * Finds where indirect jumps can lead. One that jumps to a whole pointer can only reach an address that the
 * code takes or that data holds, and those are all marked already. One that adds an item of a table to a
 * base, as a `switch` does, needs the table.
 *
 * Tables are not found by tracing back from their jumps, nor measured by the bounds check before them:
 * compilers hoist the table's address far away, and drop the check. Instead every address that the code takes
 * is tried as a table, and read for as long as its items lead to instructions, or up to the next table that
 * is beyond doubt. That may read too far, but never too little. The jump is then traced back only to see that
 * it is of this kind. Any other arithmetic makes its function *opaque*: every instruction there counts as a
 * target.
 */
#include "arch/analysis/jump_tables.h"

#include "arch/analysis/idioms.h"
#include "base/cursor.h"

/* The most pairs of a label and a table that are tried in one function. */
#define PAIR_LIMIT 65536
/* Each item is read once for its own table, and a few times as the overrun of another. */
#define READS_PER_TEXT_BYTE 4
#define READS_AT_LEAST 1000000
#define LONG_RUN 64 /* bytes */

struct table {
	uint64_t address;
	uint64_t base; /* what the items are added to */
	size_t item_size;
	struct region *owner;
};

struct recovery {
	struct scan *scan;
	struct code *code;
	VEC(struct table) tables;
	struct map bases;  /* of those tables; for a table of words, its address */
	struct map zeroes; /* from where a long run of them begins, to its size */
	edge_list new_edges;
	uint64_t reads_left;
};

/* A case that cannot happen may lead to the end of its function, where there is no instruction. */
static bool may_be_case(const struct code *code, uint64_t address)
{
	if (code_has(code, MARK_COVERED, address))
		return code_has(code, MARK_START, address) || code_region_at(code, address)->is_damaged;
	return code_text_at(code, address) || code_has(code, MARK_COVERED, address - 1);
}

static bool next_case(const struct code *code, const struct table *table, struct cursor *items,
		      uint64_t *target)
{
	*target = table->base + (uint64_t)cursor_signed(items, table->item_size);
	return !items->failed && may_be_case(code, *target);
}

static bool holds(const struct region *region, uint64_t address)
{
	return region->start <= address && address <= region->end;
}

static void try_table(struct recovery *recovery, struct table table)
{
	struct cursor items = described_bytes(&recovery->code->description, table.address);
	uint64_t first;
	if (!next_case(recovery->code, &table, &items, &first))
		return;
	/* An array of functions is no jump table. */
	if (table.item_size == sizeof(uint64_t) &&
	    (!table.owner->has_indirect_jump || first == table.owner->end ||
	     (!holds(table.owner, first) && code_has(recovery->code, MARK_ENTRY, first))))
		return;
	vec_push(&recovery->tables, table);
}

static bool is_label(const struct code *code, uint64_t address)
{
	return code_has(code, MARK_START, address) && !code_has(code, MARK_ENTRY, address);
}

static void add_taken_addresses(const struct code *code, const struct region *region, address_list *taken)
{
	for (struct instruction at = { .end = region->start }; code_next(code, region->end, &at);) {
		if ((at.traits & TRAIT_RELATIVE) && (at.traits & TRAIT_TAKES_ADDRESS) &&
		    !code_has(code, MARK_START, at.target))
			vec_push(taken, at.target);
	}
}

static bool is_cold(const struct code *code, const struct region *region)
{
	return region && !code_has(code, MARK_ENTRY, region->start);
}

/* The region that an edge leads to, if the two may be parts of one function. */
static struct region *other_part(const struct code *code, const struct code_edge *edge)
{
	return code_has(code, MARK_ENTRY, edge->to) ? NULL : code_region_at(code, edge->to);
}

/* The addresses of data that a region and its other parts take. */
static void find_taken_addresses(const struct code *code, const struct region *region, address_list *taken)
{
	scoped(map_deinit) struct map seen = { 0 };
	add_taken_addresses(code, region, taken);
	struct edge_span edges = edges_from(&code->edges, region->start, region->end);
	vec_for_each(edge, &edges) {
		const struct region *other = other_part(code, edge);
		if (other && other != region && !map_get(&seen, other->start)) {
			map_put(&seen, other->start, 1);
			add_taken_addresses(code, other, taken);
		}
	}
}

/* Where nothing describes the code, a function that is only called through pointers looks like a label. */
static bool may_have_label(const struct code *code, const struct region *region, uint64_t label)
{
	const struct region *home = code_region_at(code, label);
	if (home == region || home->start == label)
		return home == region;
	return !home->is_discovered || code_leads_into(code, region, home->start, home->end + 1) ||
	       code_leads_into(code, home, region->start, region->end + 1);
}

/* Tables of `&&label - &&base`, as in glibc's vfprintf: each label is tried with each address taken. */
static void try_label_tables(struct recovery *recovery, struct region *region)
{
	const struct code *code = recovery->code;
	scoped(map_deinit) struct map seen = { 0 };
	scoped_vec address_list taken = { 0 };
	struct edge_span uses = edges_from(&recovery->scan->labels, region->start, region->end);
	vec_for_each(use, &uses) {
		uint64_t label = use->to;
		if (!is_label(code, label) || map_get(&seen, label) || !may_have_label(code, region, label))
			continue;
		if (!seen.count)
			find_taken_addresses(code, region, &taken);
		map_put(&seen, label, 1);
		if (seen.count * taken.count > PAIR_LIMIT) {
			region->is_opaque = true;
			return;
		}
		vec_for_each(address, &taken)
			try_table(recovery, (struct table){ *address, label, sizeof(int32_t), region });
	}
}

static int compare_tables(const void *a, const void *b)
{
	const struct table *first = a;
	const struct table *second = b;
	return COMPARE(first->address, second->address) ?: COMPARE(first->base, second->base) ?: COMPARE(first->owner, second->owner);
}

static void find_tables(struct recovery *recovery)
{
	struct code *code = recovery->code;
	vec_for_each(use, &recovery->scan->offset_tables)
		try_table(recovery, (struct table){ use->to, use->to, sizeof(int32_t),
						    code_region_at(code, use->from) });
	vec_for_each(use, &recovery->scan->word_tables)
		try_table(recovery,
			  (struct table){ use->to, 0, sizeof(uint64_t), code_region_at(code, use->from) });
	edges_sort(&recovery->scan->labels);
	vec_for_each(region, &code->regions) {
		if (region->has_indirect_jump)
			try_label_tables(recovery, region);
	}
	vec_sort(&recovery->tables, compare_tables);
}

static bool is_label_table(const struct table *table)
{
	return table->base && table->base != table->address;
}

/* Where the next table begins that is beyond doubt: it leads into the function that uses it. */
static uint64_t likely_end(const struct recovery *recovery, const struct table *table)
{
	const struct table *last = vec_last(&recovery->tables);
	for (const struct table *next = table + 1; next <= last && next - table < 64; next++) {
		struct cursor items = described_bytes(&recovery->code->description, next->address);
		uint64_t first;
		if (next->address > table->address && next->owner->has_indirect_jump &&
		    !is_label_table(next) && next_case(recovery->code, next, &items, &first) &&
		    (holds(next->owner, first) || !code_has(recovery->code, MARK_ENTRY, first)))
			return next->address;
	}
	return UINT64_MAX;
}

/* Without this bound, each of a long row of tables could be read to the end of the row. */
static uint64_t certain_end(const struct recovery *recovery, const struct table *table)
{
	const struct code *code = recovery->code;
	return addresses_next(code->is_whole ? &recovery->scan->certain_tables : &code->references->certain,
			      table->address);
}

/*
 * Zeroed data passes for a table of labels, and would be read once for each label. Returns the size skipped.
 */
static size_t skip_zeroes(struct recovery *recovery, struct cursor *items)
{
	size_t size = map_get(&recovery->zeroes, (uintptr_t)items->at);
	if (!size) {
		struct cursor ahead = *items;
		while (!cursor_unsigned(&ahead, sizeof(int32_t)) && !ahead.failed)
			size += sizeof(int32_t);
		if (size >= LONG_RUN)
			map_put(&recovery->zeroes, (uintptr_t)items->at, size);
	}
	cursor_take(items, size);
	return size;
}

/* Marks as a target every item that might belong to the table. Only those that likely do become edges. */
static void read_table(struct recovery *recovery, const struct table *table)
{
	struct code *code = recovery->code;
	struct region *owner = table->owner;
	uint64_t end = likely_end(recovery, table);
	uint64_t limit = certain_end(recovery, table);
	struct cursor items = described_bytes(&code->description, table->address);
	uint64_t target;
	bool leads_home = false;
	for (uint64_t at = table->address; at < limit && next_case(code, table, &items, &target);
	     at += table->item_size) {
		/* The words of an object with a fixed address are all marked anyway. */
		if (at >= end && !table->base)
			break;
		if (!recovery->reads_left) {
			owner->is_opaque = true;
			return;
		}
		recovery->reads_left--;
		code_mark_address_taken(code, target);
		bool is_past_end = at >= end;
		if (is_label_table(table) && target == table->base)
			at += skip_zeroes(recovery, &items);
		if (is_past_end)
			continue;
		owner->table_leads_to_start |= target == owner->start && !is_label_table(table);
		leads_home |= holds(owner, target) || is_label(code, target);
		/* An edge to what is not scanned yet has it scanned, and is then judged again. */
		if (!holds(owner, target) &&
		    (code_has(code, MARK_COVERED, target) ||
		     (owner->has_indirect_jump && !code_is_scanned(code, target))) &&
		    (!is_label_table(table) || is_cold(code, code_region_at(code, target))))
			vec_push(&recovery->new_edges, (struct code_edge){ owner->start, target });
	}
	if (leads_home) {
		map_put(&recovery->bases, table->base ? table->base : table->address, 1);
		owner->has_table |= table->base != 0;
	}
}

static bool function_has_table(const struct code *code, const struct region *region)
{
	struct edge_span edges = edges_from(&code->edges, region->start, region->end);
	vec_for_each(edge, &edges) {
		const struct region *other = other_part(code, edge);
		if (other && other->has_table)
			return true;
	}
	return region->has_table;
}

/* Tracing follows paths that cannot be taken too, as past a call to abort(), so one good base is enough. */
static bool has_known_base(const struct recovery *recovery, const struct region *region,
			   const struct jump_form *form)
{
	for (size_t i = 0; i < form->base_count; i++) {
		if (map_get(&recovery->bases, form->bases[i]))
			return true;
	}
	return !form->base_count && function_has_table(recovery->code, region);
}

static void judge_jump(struct recovery *recovery, struct dataflow *dataflow, uint64_t address)
{
	struct code *code = recovery->code;
	struct region *region = code_region_at(code, address);
	struct instruction jump;
	if (code_decode(code, address, &jump) && (jump.traits & TRAIT_WORD_TABLE) &&
	    map_get(&recovery->bases, (uint64_t)jump.displacement)) {
		map_put(&code->table_jumps, address, 1);
		return;
	}
	struct jump_form form;
	idiom_jump_form(dataflow, address, &form);
	if (form.is_computed || (form.is_offset && !has_known_base(recovery, region, &form)))
		region->is_opaque = true;
	else if (form.is_offset && !form.is_pointer)
		map_put(&code->table_jumps, address, 1);
}

/* A cross-check: code that nothing is seen to reach may be the target of a jump that was misjudged. */
static bool has_orphan(const struct code *code, const struct region *region)
{
	bool is_reached = true;
	for (struct instruction at = { .end = region->start }; code_next(code, region->end, &at);) {
		is_reached |= code_is_target(code, at.address);
		if (!is_reached && !(at.traits & TRAIT_FILLER) && at.flow != FLOW_TRAP)
			return true;
		is_reached &= instruction_goes_on(&at);
	}
	return false;
}

/* A cold part that jumps back into a function may be reached from there by an indirect jump alone. */
static void connect_cold_parts(struct recovery *recovery)
{
	const struct code *code = recovery->code;
	vec_for_each(edge, &code->edges) {
		const struct region *parent = other_part(code, edge);
		if (!parent || !parent->has_indirect_jump || parent->start == edge->to)
			continue;
		const struct region *part = code_region_at(code, edge->from);
		if (part != parent && is_cold(code, part))
			vec_push(&recovery->new_edges, (struct code_edge){ parent->start, part->start });
	}
}

/* Spreads from cold parts to their functions if `is_backwards`, else from functions to their cold parts. */
static void spread_opacity(struct code *code, bool is_backwards)
{
	vec_for_each(edge, &code->edges) {
		struct region *to = other_part(code, edge);
		if (!to || code_is_plt(code, edge->to) || code_is_plt(code, edge->from))
			continue;
		struct region *from = code_region_at(code, edge->from);
		if (is_backwards)
			from->is_opaque |= to->is_opaque && is_cold(code, to);
		else
			to->is_opaque |= from->is_opaque;
	}
}

void jump_tables_recover(struct scan *scan)
{
	struct code *code = scan->code;
	struct recovery recovery = { scan, code,
				     .reads_left = code->span * READS_PER_TEXT_BYTE + READS_AT_LEAST };
	edges_sort(&code->edges);
	addresses_sort(&scan->certain_tables);
	/* Sorted, they come region by region, and `dataflow` decodes each region only once. */
	addresses_sort(&scan->indirect_jumps);
	vec_for_each(jump, &scan->indirect_jumps)
		code_region_at(code, *jump)->has_indirect_jump = true;
	find_tables(&recovery);
	vec_for_each(table, &recovery.tables) {
		if (table == recovery.tables.items || compare_tables(table - 1, table))
			read_table(&recovery, table);
	}
	scoped(dataflow_deinit) struct dataflow dataflow = { .code = code };
	vec_for_each(jump, &scan->indirect_jumps)
		judge_jump(&recovery, &dataflow, *jump);
	vec_for_each(region, &code->regions)
		region->is_opaque |=
			region->has_indirect_jump && !region->is_discovered && has_orphan(code, region);

	connect_cold_parts(&recovery);
	vec_for_each(edge, &recovery.new_edges)
		vec_push(&code->edges, *edge);
	edges_sort(&code->edges);
	spread_opacity(code, true);
	spread_opacity(code, false);
	vec_deinit(&recovery.tables);
	map_deinit(&recovery.bases);
	map_deinit(&recovery.zeroes);
	vec_deinit(&recovery.new_edges);
}
