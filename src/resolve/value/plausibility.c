/*
 * A location list is the compiler's bookkeeping, and the optimiser does not always keep it true. But a
 * variable changes where the source changes it, and nowhere else. So this holds the list against the source's
 * assignments (mentions.h) and the flow of the code, and withholds a value in five cases:
 *
 * - Clobbered: the source never changes the variable, yet its register is written while the list names it.
 * - Ahead: it already has the value of an assignment that the source has not reached.
 * - Frozen: it is called a constant on a cycle that steps it, and never sets it afresh.
 * - Rebased: a loop has been made to count an offset in place of a pointer, which the list puts in that
 * counter. This one needs no source.
 * - Unassigned: it has no initialiser, and nothing that can have run mentions it.
 *
 * A mistake here, as when a macro hides an assignment, can only cost a value. It never shows a wrong one.
 */
#include "resolve/value/plausibility.h"

#include <string.h>

#include "arch/abi.h"
#include "resolve/dwarf/mentions.h"
#include "resolve/dwarf/outline.h"
#include "resolve/dwarf/position.h"
#include "resolve/dwarf/spots.h"

/* No object lies below this address. */
#define LOWEST_ADDRESS 4096
/* How many levels of a type are searched. */
#define TYPE_DEPTH_LIMIT 6

struct check {
	struct site *site;
	const struct accesses *accesses;
	uint32_t index;
	Dwarf_Die die;
	struct mentions_of_variable mentions;
	bool has_source;
	bool has_markers;
};

static const struct flow_node *node_of(const struct check *check, uint32_t index)
{
	return &check->accesses->flow->nodes.items[index];
}

static bool has_change(const struct check *check, enum change_kind kind)
{
	vec_for_each(change, &check->mentions.changes) {
		if (change->kind == kind)
			return true;
	}
	return false;
}

/* The assignment or declaration of the variable that an instruction is a part of, or NULL. */
static const struct change *change_at(const struct check *check, uint32_t index)
{
	struct position own =
		position_at(check->accesses->function, node_of(check, index)->instruction.address);
	struct position here = { .instance = check->site->place.instance };
	positions_lift(&own, &here);
	struct line_row row = { .line = own.line, .column = (uint16_t)own.column };
	vec_for_each(change, &check->mentions.changes) {
		if (own.instance == check->site->place.instance && change->kind != CHANGE_POSSIBLE &&
		    change_holds(change, &row))
			return change;
	}
	return NULL;
}

/* The variable's location just before another instruction. */
static struct location location_before(struct check *check, uint32_t index)
{
	scoped(site_deinit) struct site other =
		site_within(check->site, node_of(check, index)->instruction.address);
	return describe_as_given(&other, &check->die).location;
}

/* The general register that is all of a piece, or REGISTER_NONE. */
static uint32_t register_of(const struct piece *piece)
{
	const struct op *op =
		piece && piece->kind == PIECE_WORD && piece->program.count == 1 ? piece->program.ops : NULL;
	return op && op->code == OP_REGISTER && op->index < MACHINE_REGISTER_COUNT &&
			       op->index != MACHINE_STACK_POINTER
		       ? op->index
		       : REGISTER_NONE;
}

static bool is_constant(const struct piece *piece)
{
	return piece->kind == PIECE_BYTES || (piece->kind == PIECE_WORD && piece->program.count == 1 &&
					      piece->program.ops->code == OP_CONSTANT);
}

/* Whether the instruction adds a constant to the register. */
static bool is_step(const struct transfer *transfer, uint32_t number)
{
	return transfer->destination == number && !transfer->loads && transfer->base == number &&
	       transfer->index == REGISTER_NONE && transfer->displacement;
}

enum reach {
	REACH_TURN,  /* within one turn of any loop */
	REACH_LOOPS, /* round loops too */
	REACH_STEPS, /* and on past the instructions that only step the register */
};

/*
 * Lists the instructions whose results a register can hold at the site. Returns whether those are all: it may
 * also come from a call, or from the function's caller.
 */
static bool find_writers(const struct check *check, uint32_t number, enum reach reach, index_list *writers)
{
	bool is_complete = true;
	const struct accesses *accesses = check->accesses;
	scoped_free bool *seen = flow_new_set(accesses->flow);
	scoped_vec index_list pending = { 0 };
	vec_push(&pending, check->index);
	while (pending.count) {
		uint32_t index = pending.items[--pending.count];
		is_complete &= index != accesses->flow->entry && !node_of(check, index)->is_orphan;
		accesses_for_each_predecessor(predecessor, accesses, index)
		{
			if (seen[*predecessor] ||
			    (reach == REACH_TURN && accesses_goes_back(accesses, *predecessor, index)))
				continue;
			seen[*predecessor] = true;
			const struct semantics *instruction = accesses_instruction(accesses, *predecessor);
			bool is_written = instruction->writes.registers >> number & 1;
			if (instruction->kind == INSTRUCTION_CALL && !native_abi.is_preserved(number))
				is_complete = false;
			else if (!is_written ||
				 (reach == REACH_STEPS && is_step(&instruction->transfer, number)))
				vec_push(&pending, *predecessor);
			if (is_written)
				vec_push(writers, *predecessor);
		}
	}
	return is_complete;
}

/* Whether the register only counts up or down from a small number, as an offset does and no address can. */
static bool is_counter(const struct check *check, uint32_t number)
{
	scoped_vec index_list writers = { 0 };
	bool has_step = false;
	if (!find_writers(check, number, REACH_STEPS, &writers))
		return false;
	vec_for_each(writer, &writers) {
		const struct transfer *transfer = &node_of(check, *writer)->instruction.transfer;
		bool is_small = transfer->destination == number && !transfer->loads &&
				transfer->base == REGISTER_NONE && transfer->index == REGISTER_NONE &&
				transfer->displacement > -LOWEST_ADDRESS &&
				transfer->displacement < LOWEST_ADDRESS;
		if (!is_small && !is_step(transfer, number))
			return false;
		has_step |= !is_small;
	}
	return has_step;
}

static bool has_pointer_at(const struct source_type *type, uint64_t bit_offset, unsigned depth)
{
	size_t count = 0;
	const struct source_member *members =
		type->kind == SOURCE_STRUCT && !type->is_union && depth < TYPE_DEPTH_LIMIT
			? source_type_members(type, &count)
			: NULL;
	for (size_t i = 0; i < count; i++) {
		uint64_t within = bit_offset - members[i].bit_offset;
		if (!members[i].variant && within < 8 * members[i].type->size)
			return has_pointer_at(members[i].type, within, depth + 1);
	}
	return type->kind == SOURCE_POINTER || type->kind == SOURCE_REFERENCE;
}

/* Whether the instruction computes something new, where a copy, a reload or an extension would not. */
static bool computes(const struct semantics *instruction)
{
	const struct transfer *transfer = &instruction->transfer;
	if (instruction->kind == INSTRUCTION_CALL || transfer->stack_change)
		return false;
	if (transfer->destination == REGISTER_NONE || transfer->loads)
		return instruction->operation;
	return transfer->displacement || transfer->index != REGISTER_NONE || transfer->base == REGISTER_NONE;
}

static bool is_in_register_before(struct check *check, uint32_t index, uint64_t bit_offset, uint32_t number)
{
	return register_of(location_piece_at(location_before(check, index), &bit_offset, 1)) == number;
}

static bool is_clobbered(struct check *check, uint32_t number, uint64_t bit_offset)
{
	if (check->mentions.changes.count > 1)
		return false;
	scoped_vec index_list writers = { 0 };
	find_writers(check, number, REACH_LOOPS, &writers);
	/* The caller has computed a parameter of the function itself, so any computation here is of something
	 * else. */
	bool is_passed = dwarf_tag(&check->die) == DW_TAG_formal_parameter &&
			 !instance_is_inlined(check->site->place.instance) && !check->site->place.is_clone;
	vec_for_each(writer, &writers) {
		const struct flow_node *node = node_of(check, *writer);
		if (!computes(&node->instruction) || node->next == FLOW_NONE || change_at(check, *writer))
			continue;
		if (is_passed || (is_in_register_before(check, *writer, bit_offset, number) &&
				  is_in_register_before(check, node->next, bit_offset, number)))
			return true;
	}
	return false;
}

/* Whether the register was last written by an assignment that the source has at the site or after it. */
static bool is_hoisted(struct check *check, uint32_t number)
{
	if (check->has_markers || check->mentions.changes.count == 1)
		return false;
	scoped_vec index_list writers = { 0 };
	find_writers(check, number, REACH_TURN, &writers);
	vec_for_each(writer, &writers) {
		const struct change *change = change_at(check, *writer);
		if (change && change->kind != CHANGE_DECLARES &&
		    computes(&node_of(check, *writer)->instruction) &&
		    change->first_line >= check->site->place.line)
			return true;
	}
	return false;
}

/* Whether the site's line changes the variable, and the statement before it does not. */
static bool begins_with_change(const struct check *check)
{
	uint32_t line = check->site->place.line;
	const struct statement *statement = outline_at(outline_of(check->site->place.instance), line);
	const struct statement *previous = statement ? statement->previous : NULL;
	bool is_changed = false;
	vec_for_each(change, &check->mentions.changes) {
		if ((previous && change->last_line >= previous->first &&
		     change->first_line <= previous->last) ||
		    (change->kind == CHANGE_DECLARES && change->last_line >= line))
			return false;
		is_changed |= change->first_line == line && change->kind != CHANGE_POSSIBLE;
	}
	return is_changed;
}

static bool is_same_value(const struct check *check, const struct piece *old, uint32_t predecessor,
			  const struct piece *new)
{
	if (!old || old->kind != new->kind || old->offset != new->offset)
		return old && old->kind != PIECE_MISSING && !is_constant(new);
	if (new->kind == PIECE_BYTES)
		return old->byte_count == new->byte_count && !memcmp(old->bytes, new->bytes, new->byte_count);
	if (old->program.count == new->program.count &&
	    !memcmp(old->program.ops, new->program.ops, new->program.count * sizeof(struct op)))
		return true;
	uint64_t was;
	uint64_t is;
	return accesses_evaluate(check->accesses, predecessor, old->program, &was) &&
	       ((accesses_evaluate(check->accesses, predecessor, new->program, &is) && is == was) ||
		(accesses_evaluate(check->accesses, check->index, new->program, &is) && is == was));
}

/* Whether the value changes on the very way into the site, though no assignment lies on that way. */
static bool changes_on_arrival(struct check *check, const struct piece *piece, uint64_t bit_offset)
{
	if (check->site->place.view > 0 || (piece->kind != PIECE_WORD && piece->kind != PIECE_BYTES) ||
	    !begins_with_change(check))
		return false;
	accesses_for_each_predecessor(predecessor, check->accesses, check->index)
	{
		const struct flow_node *node = node_of(check, *predecessor);
		const struct change *change = change_at(check, *predecessor);
		if (node->rank == FLOW_NONE || (change && change->first_line != check->site->place.line))
			continue;
		uint64_t within = bit_offset;
		const struct piece *old = location_piece_at(location_before(check, *predecessor), &within, 1);
		if (!is_same_value(check, old, *predecessor, piece))
			return true;
	}
	return false;
}

/* Marks the instructions at which a change of that kind begins. */
static void mark_changes(const struct check *check, enum change_kind kind, bool *marked)
{
	struct instance *function = check->accesses->function;
	const struct flow *flow = check->accesses->flow;
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		uint64_t address = flow->nodes.items[i].instruction.address;
		line_table_for_each(row, unit_lines(function->unit), address, address + 1) {
			vec_for_each(change, &check->mentions.changes) {
				marked[i] |= change->kind == kind && change_holds(change, row) &&
					     (row->is_statement || !check->has_markers) &&
					     instance_of_row(function, row) == check->site->place.instance;
			}
		}
	}
}

static bool is_frozen(struct check *check, const struct piece *piece)
{
	if (!has_change(check, CHANGE_STEPS) || (!is_constant(piece) && !check->has_markers))
		return false;
	const struct flow *flow = check->accesses->flow;
	scoped_free bool *resets = flow_new_set(flow);
	scoped_free bool *steps = flow_new_set(flow);
	mark_changes(check, CHANGE_DECLARES, resets);
	mark_changes(check, CHANGE_SETS, resets);
	if (resets[check->index])
		return false;
	mark_changes(check, CHANGE_STEPS, steps);
	scoped_free bool *cycle = flow_find_loop(flow, check->index, resets);
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		if (!cycle[i] || !steps[i] || resets[i])
			continue;
		if (is_constant(piece))
			return true;
		/* What is computed from a false constant is false too. */
		accesses_for_each_predecessor(predecessor, check->accesses, i)
		{
			if (cycle[*predecessor] && is_constant(location_before(check, *predecessor).pieces))
				return true;
		}
	}
	return false;
}

/* A volatile variable keeps its value when longjmp() leads back to an earlier line. */
static bool is_volatile(Dwarf_Die die)
{
	Dwarf_Attribute link;
	for (int i = 0;
	     i < TYPE_DEPTH_LIMIT && dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &link), &die);
	     i++) {
		if (dwarf_tag(&die) != DW_TAG_typedef)
			return dwarf_tag(&die) == DW_TAG_volatile_type;
	}
	return false;
}

static bool is_unassigned(const struct check *check)
{
	const struct outline *outline = outline_of(check->site->place.instance);
	uint32_t line = check->site->place.line;
	uint32_t declared = check->mentions.changes.items->last_line;
	const struct statement *statement = outline_at(outline, line);
	if (check->mentions.has_initialiser || !statement || outline->can_restart || line <= declared ||
	    check->mentions.first_use < line || statement->first < line || is_volatile(check->die))
		return false;
	for (; statement && statement->first >= declared; statement = statement->parent) {
		if ((statement->is_loop || statement->is_macro_header) &&
		    check->mentions.first_use <= statement->last)
			return false;
	}
	return true;
}

static bool is_implausible(struct check *check, const struct source_type *type, const struct piece *piece,
			   uint64_t bit_offset)
{
	uint32_t number = register_of(piece);
	bool is_in_register = number != REGISTER_NONE;
	if (is_in_register && has_pointer_at(type, bit_offset, 0) && is_counter(check, number))
		return true;
	if (!check->has_source || piece->kind == PIECE_MISSING)
		return false;
	return (is_in_register && (is_clobbered(check, number, bit_offset) || is_hoisted(check, number))) ||
	       changes_on_arrival(check, piece, bit_offset) ||
	       (type->kind < SOURCE_ARRAY && is_frozen(check, piece));
}

void plausibility_check(struct site *site, const struct accesses *accesses, uint32_t index,
			const struct variable *variable, const struct described *described,
			struct value *value)
{
	bool is_aggregate = value->type->kind == SOURCE_STRUCT || value->type->kind == SOURCE_ARRAY;
	bool may_be_unassigned = described->uses_frame && !is_aggregate && !variable->is_parameter;
	bool is_movable = described->is_listed || value->location.pieces->kind != PIECE_MEMORY;
	if (site->place.is_entry || (!is_movable && !may_be_unassigned) ||
	    location_status(value->location, 0, 8 * value->type->size) != VALUE_OK)
		return;
	struct check check = { site, accesses, index, variable->die,
			       .has_markers = function_has_markers(accesses->function) };
	check.has_source = mentions_find(site->place.instance, &check.die, is_aggregate, &check.mentions);
	if (check.has_source && may_be_unassigned && is_unassigned(&check)) {
		value->location = location_missing(site->arena, VALUE_NOT_ASSIGNED);
	} else if (is_movable) {
		size_t count = value->location.count;
		struct piece *pieces =
			arena_copy(site->arena, value->location.pieces, count, sizeof(*pieces));
		uint64_t bit_offset = 0;
		for (struct piece *piece = pieces; piece < pieces + count; bit_offset += piece++->bit_size) {
			if (is_implausible(&check, value->type, piece, bit_offset))
				*piece = (struct piece){ PIECE_MISSING, piece->bit_size,
							 .status = VALUE_OPTIMIZED_OUT };
		}
		value->location.pieces = pieces;
	}
	vec_deinit(&check.mentions.changes);
}
