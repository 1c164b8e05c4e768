/*
 * Debug information says where a variable in memory lives, but not when that memory is up to date. An
 * optimiser moves stores freely between calls: it schedules them some instructions earlier or later, merges
 * neighbours, and keeps memory in a register throughout a loop. What gives this away is that each instruction
 * still has the position of its statement. So this looks at the stores that run just before and just after a
 * place, and picks those whose position lies on the other side of it.
 *
 * Positions order two statements only within one turn of a loop. The walks therefore never go round one, and
 * the stores that follow a loop around the place are judged by themselves.
 *
 * A store is also dropped if the memory is overwritten, or dies, before anything reads it. Only the source
 * can tell of that, so where it is at hand, each statement's assignments are counted against its stores.
 */
#include "resolve/dwarf/reordering.h"

#include <string.h>

#include "resolve/dwarf/outline.h"
#include "resolve/dwarf/position.h"
#include "resolve/dwarf/spots.h"

/* How many instructions before a place are searched for a dropped store. */
#define LOOK_BACK_LIMIT 400

enum order {
	ORDER_EARLIER,
	ORDER_LATER,
	ORDER_UNCLEAR,	   /* it is in the statement that called the place's function */
	ORDER_NO_POSITION, /* as when the stores of several lines were merged */
};

struct survey {
	const struct accesses *accesses;
	const struct source_point *point;
	const struct line_table *table;
	bool has_markers;
	index_list before; /* what runs from the last call up to the point */
	index_list after;  /* and from there up to the next call */
	struct reordering *found;
};

static const struct line_row *row_of(const struct survey *survey, uint32_t index)
{
	return line_table_covering(survey->table, accesses_instruction(survey->accesses, index)->address);
}

static struct position position_of(const struct survey *survey, uint32_t index)
{
	return position_at(survey->accesses->function,
			   accesses_instruction(survey->accesses, index)->address);
}

static enum order order_of(const struct survey *survey, uint32_t index)
{
	struct position here = { survey->point->instance, .line = survey->point->line };
	struct position there = position_of(survey, index);
	positions_lift(&here, &there);
	if (!there.line)
		return here.line || here.instance != survey->point->instance ? ORDER_NO_POSITION
									     : ORDER_LATER;
	if (there.line != here.line)
		return there.line < here.line ? ORDER_EARLIER : ORDER_LATER;
	return here.instance == survey->point->instance ? ORDER_LATER : ORDER_UNCLEAR;
}

static bool is_kind(const struct survey *survey, uint32_t index, enum instruction_kind kind)
{
	return accesses_instruction(survey->accesses, index)->kind == kind;
}

static bool is_store(const struct survey *survey, uint32_t index)
{
	return accesses_instruction(survey->accesses, index)->transfer.stores;
}

static void add_once(index_list *list, bool *listed, uint32_t index)
{
	if (!listed[index])
		vec_push(list, index);
	listed[index] = true;
}

/* Adds what can run after the listed instructions, up to a call. It passes none that are `listed` already. */
static void extend_forward(const struct survey *survey, index_list *list, bool *listed)
{
	const struct accesses *accesses = survey->accesses;
	for (size_t i = 0; i < list->count; i++) {
		uint32_t index = list->items[i];
		if (is_kind(survey, index, INSTRUCTION_CALL))
			continue;
		flow_for_each_successor(successor, accesses->flow, index) {
			if (!accesses_goes_back(accesses, index, successor))
				add_once(list, listed, successor);
		}
	}
}

static void extend_backward(const struct survey *survey, uint32_t start, index_list *list, bool *listed)
{
	const struct accesses *accesses = survey->accesses;
	for (size_t i = 0; i <= list->count; i++) {
		uint32_t index = i ? list->items[i - 1] : start;
		accesses_for_each_predecessor(predecessor, accesses, index)
		{
			if (!accesses_goes_back(accesses, *predecessor, index) &&
			    !is_kind(survey, *predecessor, INSTRUCTION_CALL))
				add_once(list, listed, *predecessor);
		}
	}
}

/* Whether gcc has marked the start of the store's line at one of the instructions, on that side of the point.
 */
static bool begins_among(const struct survey *survey, uint32_t store, const index_list *list, bool is_after)
{
	const struct line_row *own = row_of(survey, store);
	for (size_t i = 0; i < list->count + !is_after && survey->has_markers && own; i++) {
		uint32_t index = i < list->count ? list->items[i] : survey->point->index;
		uint64_t address = accesses_instruction(survey->accesses, index)->address;
		line_table_for_each(row, survey->table, address, address + 1) {
			if (row->is_statement && row->line == own->line && row->file == own->file &&
			    (index != survey->point->index || (row->view >= survey->point->view) == is_after))
				return true;
		}
	}
	return false;
}

/* Whether the same statement writes the same memory among those instructions too, as in an unrolled loop. */
static bool has_twin_among(const struct survey *survey, uint32_t store, const index_list *list)
{
	const struct line_row *own = row_of(survey, store);
	uint64_t address = accesses_operand(survey->accesses, store).address;
	/* Markers tell that more surely: one statement may also clear a struct, and then set its members. */
	if (survey->has_markers)
		return false;
	vec_for_each(index, list) {
		const struct line_row *row = is_store(survey, *index) ? row_of(survey, *index) : NULL;
		if (own && row && row->line == own->line && row->column == own->column &&
		    accesses_operand(survey->accesses, *index).address == address)
			return true;
	}
	return false;
}

/* A store in the frame that has no position is the register allocator's, and changes no variable. */
static bool is_merged(const struct survey *survey, uint32_t store, enum order order)
{
	return order == ORDER_NO_POSITION &&
	       !accesses_is_in_frame(survey->accesses, store, accesses_array(survey->accesses, store));
}

static bool is_delayed(const struct survey *survey, uint32_t store)
{
	enum order order = order_of(survey, store);
	/* gcc follows its markers with a row for the instruction itself, unless that has no position. */
	const struct line_row *row = row_of(survey, store);
	if (survey->has_markers && row && row->is_statement &&
	    row->address == accesses_instruction(survey->accesses, survey->point->index)->address)
		return true;
	if (begins_among(survey, store, &survey->after, true) ||
	    has_twin_among(survey, store, &survey->before))
		return false;
	return order == ORDER_EARLIER || is_merged(survey, store, order);
}

static bool is_hoisted(const struct survey *survey, uint32_t store)
{
	return order_of(survey, store) == ORDER_LATER &&
	       !begins_among(survey, store, &survey->before, false) &&
	       !has_twin_among(survey, store, &survey->after);
}

struct loop {
	uint32_t head;
	index_list members;
	bool *is_member;
	index_list exits; /* what runs after it, up to a call */
};

static void loop_deinit(struct loop *loop)
{
	vec_deinit(&loop->members);
	vec_deinit(&loop->exits);
	free(loop->is_member);
}

static void find_members(const struct accesses *accesses, struct loop *loop)
{
	loop->is_member = flow_new_set(accesses->flow);
	add_once(&loop->members, loop->is_member, loop->head);
	for (size_t i = 0; i < loop->members.count; i++) {
		uint32_t index = loop->members.items[i];
		accesses_for_each_predecessor(predecessor, accesses, index)
		{
			if (accesses_goes_back(accesses, *predecessor, loop->head))
				add_once(&loop->members, loop->is_member, *predecessor);
		}
	}
}

static void find_exits(const struct survey *survey, struct loop *loop)
{
	const struct flow *flow = survey->accesses->flow;
	scoped_free bool *listed = flow_new_set(flow);
	vec_for_each(member, &loop->members)
		listed[*member] = true;
	vec_for_each(member, &loop->members) {
		flow_for_each_successor(successor, flow, *member)
			add_once(&loop->exits, listed, successor);
	}
	extend_forward(survey, &loop->exits, listed);
}

/* Whether the source, if it is at hand, leaves the block by a jump after that position. */
static bool precedes_jump(struct position position)
{
	for (const struct statement *statement = outline_at(outline_of(position.instance), position.line);
	     statement; statement = statement->next) {
		if (statement->is_jump)
			return true;
	}
	return false;
}

/* Whether the source, if it is at hand, has the position in the loop that begins on that line. */
static bool is_in_loop_at(struct position position, uint32_t line)
{
	for (const struct statement *statement = outline_at(outline_of(position.instance), position.line);
	     statement; statement = statement->parent) {
		if (statement->is_loop && statement->first == line)
			return true;
	}
	return false;
}

/* Whether a store that follows the loop's instructions is from the loop's source, and not on a way out of it.
 */
static bool is_from_loop(const struct survey *survey, const struct loop *loop, uint32_t store)
{
	struct position own = position_of(survey, store);
	const struct line_row *previous = NULL;
	vec_for_each(member, &loop->members) {
		if (row_of(survey, *member) == previous)
			continue;
		previous = row_of(survey, *member);
		struct position a = own;
		struct position b = position_of(survey, *member);
		bool is_direct = own.instance == b.instance;
		positions_lift(&a, &b);
		if (a.line &&
		    (a.line < b.line || (a.line == b.line && is_direct) || is_in_loop_at(a, b.line)))
			return !precedes_jump(a);
	}
	return false;
}

static bool has_own_position(const struct survey *survey, uint32_t index)
{
	const struct line_row *row = row_of(survey, index);
	const struct line_row *previous = index ? row_of(survey, index - 1) : NULL;
	return row && (!previous || previous->line != row->line || previous->column != row->column);
}

/*
 * Whether a store after a loop writes back what the loop has kept in a register. gcc gives such a store no
 * position, so that it seems to be part of whatever instruction precedes it.
 */
static bool is_written_back(const struct survey *survey, const struct loop *loop, uint32_t store)
{
	const struct accesses *accesses = survey->accesses;
	const struct semantics *instruction = accesses_instruction(accesses, store);
	struct extent memory = accesses_operand(accesses, store);
	vec_for_each(member, &loop->members) {
		if (is_store(survey, *member) && extents_overlap(accesses_operand(accesses, *member), memory))
			return false;
	}
	if (!survey->has_markers)
		return is_merged(survey, store, order_of(survey, store)) || is_from_loop(survey, loop, store);
	uint8_t source = instruction->transfer.source;
	bool is_from_loops_register =
		source != REGISTER_NONE && (accesses->nodes[loop->head].varying >> source & 1);
	return (is_from_loops_register && !has_own_position(survey, store)) ||
	       (!begins_among(survey, store, &loop->exits, true) && is_from_loop(survey, loop, store));
}

static void add_written_back(const struct survey *survey, uint32_t head)
{
	scoped(loop_deinit) struct loop loop = { .head = head };
	find_members(survey->accesses, &loop);
	if (!loop.is_member[survey->point->index])
		return;
	find_exits(survey, &loop);
	vec_for_each(index, &loop.exits) {
		if (is_store(survey, *index) && is_written_back(survey, &loop, *index))
			vec_push(&survey->found->moved, (struct moved_store){ *index, true });
	}
}

/* Whether a loop begins at the instruction that may hold the point. */
static bool may_head_loop_around(const struct survey *survey, uint32_t index)
{
	accesses_for_each_predecessor(predecessor, survey->accesses, index)
	{
		if (accesses_goes_back(survey->accesses, *predecessor, survey->point->index))
			return true;
	}
	return false;
}

static size_t count_stores_of(const struct survey *survey, const index_list *list, const char *path,
			      uint32_t line)
{
	size_t count = 0;
	vec_for_each(index, list) {
		const struct line_row *row = is_store(survey, *index) ? row_of(survey, *index) : NULL;
		count += row && row->line == line &&
			 unit_file_path(survey->accesses->function->unit, row->file) == path;
	}
	return count;
}

/* Returns false if the statement may make a call. */
static bool check_statement(const struct survey *survey, const char *path, uint32_t line, uint32_t column,
			    uint32_t rank)
{
	scoped_vec assignment_list assignments = { 0 };
	bool is_plain = statement_assignments(survey->accesses->function->unit->debug, path, line, column,
					      &assignments);
	if (!assignments.count || count_stores_of(survey, &survey->before, path, line) +
						  count_stores_of(survey, &survey->after, path, line) >=
					  assignments.count)
		return is_plain;
	vec_for_each(assignment, &assignments) {
		if (assignment->name)
			vec_push(&survey->found->doubtful, (struct doubtful_assignment){ *assignment, rank });
	}
	return is_plain;
}

static void check_marked_statements(const struct survey *survey)
{
	const struct accesses *accesses = survey->accesses;
	for (size_t i = 0; i <= survey->before.count; i++) {
		uint32_t index = i < survey->before.count ? survey->before.items[i] : survey->point->index;
		uint64_t address = accesses_instruction(accesses, index)->address;
		line_table_for_each(row, survey->table, address, address + 1) {
			if (row->is_statement &&
			    (index != survey->point->index || row->view < survey->point->view))
				check_statement(survey, unit_file_path(accesses->function->unit, row->file),
						row->line, row->column, accesses->nodes[index].rank);
		}
	}
}

/* Without markers, a statement that has no instruction leaves no trace but in the source. */
static void check_previous_statements(const struct survey *survey)
{
	struct instance *instance = survey->point->instance;
	const struct statement *statement = outline_at(outline_of(instance), survey->point->line);
	const char *path = die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file);
	while (statement && (statement = statement->previous) && statement->last == statement->header_last) {
		size_t count = survey->found->doubtful.count;
		if (!check_statement(survey, path, statement->first, statement->column, 0)) {
			survey->found->doubtful.count = count;
			return;
		}
	}
}

static bool is_target(const struct assignment *target, const char *name, bool is_member)
{
	return target->is_member == is_member && !strncmp(target->name, name, target->length) &&
	       !name[target->length];
}

bool reordering_has_dropped(const struct reordering *reordering, const struct accesses *accesses,
			    const char *name, bool is_member, struct extent memory)
{
	vec_for_each(assignment, &reordering->doubtful) {
		bool is_dropped = is_target(&assignment->target, name, is_member);
		for (size_t i = 0; is_dropped && i < reordering->before.count; i++) {
			uint32_t index = reordering->before.items[i];
			is_dropped = !accesses_instruction(accesses, index)->transfer.stores ||
				     accesses->nodes[index].rank < assignment->rank ||
				     !extents_overlap(accesses_operand(accesses, index), memory);
		}
		if (is_dropped)
			return true;
	}
	return false;
}

static struct survey survey_of(const struct accesses *accesses, struct reordering *found)
{
	struct instance *function = accesses->function;
	return (struct survey){ accesses, &found->point, unit_lines(function->unit),
				function_has_markers(function), .found = found };
}

static bool writes_to(const struct survey *survey, uint32_t index, struct extent memory)
{
	return memory.size && is_store(survey, index) &&
	       extents_overlap(accesses_operand(survey->accesses, index), memory);
}

/* Lists the point and what can run before it in one turn of any loop, back to the last stores to `memory`. */
static void list_since_stores(const struct survey *survey, struct extent memory, index_list *list,
			      bool *listed)
{
	add_once(list, listed, survey->point->index);
	for (size_t i = 0; i < list->count && i < LOOK_BACK_LIMIT; i++) {
		uint32_t index = list->items[i];
		if (i && writes_to(survey, index, memory))
			continue;
		accesses_for_each_predecessor(predecessor, survey->accesses, index)
		{
			if (!accesses_goes_back(survey->accesses, *predecessor, index))
				add_once(list, listed, *predecessor);
		}
	}
}

/* Whether the row shows that its statement has run when the point is reached. */
static bool has_run(const struct survey *survey, uint32_t index, const struct line_row *row)
{
	bool is_at_point = index == survey->point->index;
	if (survey->has_markers)
		return row->is_statement && (!is_at_point || row->view < survey->point->view);
	return !is_at_point && order_of(survey, index) == ORDER_EARLIER;
}

static void find_earlier_assignments(const struct survey *survey)
{
	struct unit *unit = survey->accesses->function->unit;
	scoped_free bool *listed = flow_new_set(survey->accesses->flow);
	scoped_vec index_list list = { 0 };
	scoped_vec assignment_list assignments = { 0 };
	list_since_stores(survey, (struct extent){ 0 }, &list, listed);
	vec_for_each(index, &list) {
		uint64_t address = accesses_instruction(survey->accesses, *index)->address;
		line_table_for_each(row, survey->table, address, address + 1) {
			assignments.count = 0;
			if (has_run(survey, *index, row))
				statement_assignments(unit->debug, unit_file_path(unit, row->file), row->line,
						      survey->has_markers ? row->column : 0, &assignments);
			vec_for_each(target, &assignments) {
				if (target->name)
					vec_push(&survey->found->earlier,
						 (struct earlier_assignment){ *target, *index, row->line });
			}
		}
	}
}

static bool share_block(const struct flow *flow, uint32_t a, uint32_t b)
{
	for (uint32_t i = MIN(a, b) + 1; i <= MAX(a, b); i++) {
		if (flow_begins_block(flow, i))
			return false;
	}
	return true;
}

/* Whether the assignment has a store: one of the last to the memory, or one to its like in another object. */
static bool is_carried_out(const struct survey *survey, const struct earlier_assignment *assignment,
			   struct extent memory, const bool *is_since_stores)
{
	const struct accesses *accesses = survey->accesses;
	for (uint32_t i = 0; i < accesses->flow->nodes.count; i++) {
		if (!is_store(survey, i))
			continue;
		const struct line_row *row = accesses->flow->nodes.items[i].row;
		bool is_own = row && row->line == assignment->line;
		struct extent stored = accesses_operand(accesses, i);
		/* A wider store may have been merged from those of several lines. */
		if (extents_overlap(stored, memory)
			    ? is_since_stores[i] && i != survey->point->index &&
				      (is_own || ((!row || !row->line || stored.size > memory.size) &&
						  share_block(accesses->flow, i, assignment->index)))
			    : is_own && assignment->target.is_member &&
				      (stored.size == memory.size ||
				       !accesses_is_in_frame(accesses, i, accesses_array(accesses, i))) &&
				      stored.size <= memory.size)
			return true;
	}
	return false;
}

bool reordering_has_dropped_in_frame(struct reordering *reordering, const struct accesses *accesses,
				     const char *name, bool is_member, struct extent memory)
{
	struct survey survey = survey_of(accesses, reordering);
	if (!accesses_is_in_frame(accesses, survey.point->index, memory.address))
		return false;
	if (!reordering->knows_earlier)
		find_earlier_assignments(&survey);
	reordering->knows_earlier = true;
	scoped_free bool *listed = NULL;
	scoped_vec index_list list = { 0 };
	vec_for_each(assignment, &reordering->earlier) {
		if (!is_target(&assignment->target, name, is_member))
			continue;
		if (!listed) {
			listed = flow_new_set(accesses->flow);
			list_since_stores(&survey, memory, &list, listed);
		}
		bool is_overwritten = assignment->index != survey.point->index &&
				      writes_to(&survey, assignment->index, memory);
		if (listed[assignment->index] && !is_overwritten &&
		    !is_carried_out(&survey, assignment, memory, listed))
			return true;
	}
	return false;
}

void reordering_deinit(struct reordering *reordering)
{
	vec_deinit(&reordering->earlier);
	vec_deinit(&reordering->moved);
	vec_deinit(&reordering->doubtful);
	vec_deinit(&reordering->before);
}

void reordering_find(const struct accesses *accesses, const struct source_point *point,
		     struct reordering *found)
{
	found->point = *point;
	struct survey survey = survey_of(accesses, found);
	scoped_free bool *listed = flow_new_set(accesses->flow);
	add_once(&survey.after, listed, point->index);
	extend_forward(&survey, &survey.after, listed);
	extend_backward(&survey, point->index, &survey.before, listed);
	vec_for_each(index, &survey.after) {
		if (is_store(&survey, *index) && is_delayed(&survey, *index))
			vec_push(&found->moved, (struct moved_store){ *index, true });
	}
	vec_for_each(index, &survey.before) {
		if (is_store(&survey, *index) && is_hoisted(&survey, *index))
			vec_push(&found->moved, (struct moved_store){ *index, false });
	}
	for (uint32_t rank = 0; rank <= accesses->nodes[point->index].rank; rank++) {
		if (may_head_loop_around(&survey, accesses->order.items[rank]))
			add_written_back(&survey, accesses->order.items[rank]);
	}
	(survey.has_markers ? check_marked_statements : check_previous_statements)(&survey);
	found->before = survey.before;
	vec_deinit(&survey.after);
}
