/*
 * A `switch` jumps through a table of addresses, or of offsets from the table's start. Nothing says where a
 * table is or how long, so every address that the function mentions is tried: a table lasts for as long as
 * its items lead to instructions of the function, and no longer than to the next table. A jump uses the table
 * that its own block mentions. If that address was loaded before a loop, the jump may use any such table.
 *
 * The patcher has a reader of tables too (arch/analysis/jump_tables.c). That one must find every target in a
 * whole object, for safety, and does not say which jump leads where.
 */
#include "resolve/dwarf/flow_tables.h"

#include "arch/abi.h"
#include "base/sort.h"

/* How many instructions before an indirect jump may belong to it. */
#define JUMP_REACH 12

struct table {
	uint64_t address;
	size_t item_size;
	bool is_claimed; /* by a jump in whose block it is mentioned */
	uint32_t first_case;
	uint32_t case_count;
};

typedef VEC(struct table) table_list;

static uint32_t next_case(const struct flow *flow, const struct table *table, struct cursor *items)
{
	uint64_t item = (uint64_t)cursor_signed(items, table->item_size);
	uint64_t target = table->item_size == sizeof(uint64_t) ? item : table->address + item;
	return items->failed ? FLOW_NONE : flow_at(flow, target);
}

static void list_tables(const struct flow *flow, table_list *tables)
{
	const struct object *object = flow->function->unit->debug->object;
	vec_for_each(node, &flow->nodes) {
		const struct object_segment *segment = object_segment_at(object, node->instruction.constant);
		for (size_t size = sizeof(uint32_t);
		     segment && !segment->is_writable && size <= sizeof(uint64_t); size *= 2) {
			struct table table = { node->instruction.constant, .item_size = size };
			struct cursor items = object_bytes_from(object, table.address);
			if (flow_at(flow, table.address) == FLOW_NONE &&
			    next_case(flow, &table, &items) != FLOW_NONE) {
				vec_push(tables, table);
				break;
			}
		}
	}
	vec_sort_by(tables, address, NULL);
	vec_remove_if(table, tables, table > tables->items && table[-1].address == table->address);
}

static struct table *table_of_jump(const struct flow *flow, const table_list *tables, uint32_t jump)
{
	for (uint32_t i = jump; jump - i < JUMP_REACH; i--) {
		uint64_t address = flow->nodes.items[i].instruction.constant;
		size_t index = vec_count_below(tables, address, address);
		if (index < tables->count && tables->items[index].address == address)
			return &tables->items[index];
		if (!i || flow->nodes.items[i - 1].next != i)
			break;
	}
	return NULL;
}

static void add_cases(struct flow *flow, const table_list *tables, const struct table *table)
{
	struct cursor items = object_bytes_from(flow->function->unit->debug->object, table->address);
	if (table != vec_last(tables))
		items = cursor_over(items.at, MIN(cursor_left(&items), table[1].address - table->address));
	/* A case that cannot happen may lead to the function's very end. */
	for (unsigned strays = 0; cursor_left(&items) && strays < 2;) {
		uint32_t index = next_case(flow, table, &items);
		strays = index == FLOW_NONE ? strays + 1 : 0;
		if (index == FLOW_NONE)
			continue;
		flow->nodes.items[index].is_case = true;
		vec_push(&flow->cases, index);
	}
}

static bool is_computed(const struct flow_node *node)
{
	return node->instruction.kind == INSTRUCTION_INDIRECT_JUMP && !node->instruction.target &&
	       !node->case_count;
}

/* A tail call comes just after the function has given up its frame. */
static bool is_tail_call(const struct flow *flow, uint32_t jump)
{
	for (uint32_t i = jump; i && jump - i < JUMP_REACH && !flow_begins_block(flow, i); i--) {
		const struct semantics *before = &flow->nodes.items[i - 1].instruction;
		if (before->kind == INSTRUCTION_CALL)
			break;
		if (before->writes.registers >> native_abi.stack_pointer & 1)
			return true;
	}
	return false;
}

/* Gives the cases from `first` on to each jump that has none yet. */
static void share_cases(struct flow *flow, size_t first)
{
	vec_for_each(node, &flow->nodes) {
		if (is_computed(node) && !is_tail_call(flow, (uint32_t)(node - flow->nodes.items))) {
			node->first_case = (uint32_t)first;
			node->case_count = (uint32_t)(flow->cases.count - first);
		}
	}
}

void flow_read_tables(struct flow *flow)
{
	scoped_vec table_list tables = { 0 };
	bool has_listed = false;
	vec_for_each(node, &flow->nodes) {
		if (!is_computed(node))
			continue;
		if (!has_listed)
			list_tables(flow, &tables);
		has_listed = true;
		struct table *table = table_of_jump(flow, &tables, (uint32_t)(node - flow->nodes.items));
		if (!table)
			continue;
		if (!table->is_claimed) {
			table->first_case = (uint32_t)flow->cases.count;
			add_cases(flow, &tables, table);
			table->case_count = (uint32_t)flow->cases.count - table->first_case;
		}
		table->is_claimed = true;
		node->first_case = table->first_case;
		node->case_count = table->case_count;
	}
	size_t first = flow->cases.count;
	vec_for_each(table, &tables) {
		if (!table->is_claimed)
			add_cases(flow, &tables, table);
	}
	/* With no table of its own, a jump uses one that other jumps mention too. */
	share_cases(flow, first < flow->cases.count ? first : 0);
}

void flow_link_computed_jumps(struct flow *flow)
{
	size_t first = flow->cases.count;
	vec_for_each(node, &flow->nodes) {
		if (node->is_orphan)
			vec_push(&flow->cases, (uint32_t)(node - flow->nodes.items));
	}
	share_cases(flow, first);
}
