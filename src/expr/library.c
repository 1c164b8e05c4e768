/*
 * Reads a value of a library type (library_type.h) as its users think of it. Most of the work is to apply
 * the type's formulas to one value, wherever its bits are.
 */
#include "expr/library.h"

#include <string.h>

/*
 * If the value's address takes several ops, this pushes it and makes the value start from that copy, so that
 * it is computed once. Returns whether it did; the caller then drops the copy.
 */
static bool value_hold(struct value *value, op_list *ops, struct arena *arena)
{
	int64_t offset;
	const struct piece *memory = value_memory(value, &offset);
	if (!memory || memory->program.count == 1)
		return false;
	struct piece held = piece_hold(memory, offset, ops, arena);
	*value = (struct value){ value->type, .location = location_of_piece(arena, held) };
	return true;
}

static void push_own(const struct value *owner, const struct op *op, size_t above, op_list *ops)
{
	int64_t offset;
	const struct piece *memory = value_memory(owner, &offset);
	if (op->code == OP_OWN_BITS) {
		if (!location_push_bits(owner->location, owner->bit_offset + (uint64_t)op->value, op->size,
					above, ops))
			ops_add(ops, OP_EXTEND, .size = op->size);
	} else if (!memory) {
		ops_add(ops, OP_FAIL, .index = VALUE_OPTIMIZED_OUT);
	} else if (piece_hole_status(memory, offset + op->value, 1) != VALUE_OK) {
		ops_add(ops, OP_FAIL, .index = piece_hole_status(memory, offset + op->value, 1));
	} else {
		piece_push_address(memory, offset + op->value, above, ops);
	}
}

static bool is_skip(const struct op *op)
{
	return op->code >= OP_SKIP && op->code <= OP_SKIP_IF_NONZERO;
}

void value_apply_formula(const struct value *owner, struct program formula, size_t above, op_list *ops)
{
	/* For each op of the formula: where its own ops begin, and how many words are then above the owner.
	 */
	struct step {
		size_t start;
		size_t above;
	};
	scoped_free struct step *steps = xalloc(formula.count + 1, sizeof(*steps));
	steps[0].above = above;
	for (size_t i = 0; i < formula.count; i++) {
		const struct op *op = &formula.ops[i];
		steps[i].start = ops->count;
		if (op->code == OP_OWN_BITS || op->code == OP_OWN_ADDRESS)
			push_own(owner, op, steps[i].above, ops);
		else
			vec_push(ops, *op);
		size_t popped;
		size_t pushed;
		op_stack_effect(op, &popped, &pushed);
		if (is_skip(op))
			steps[i + 1 + (size_t)op->value].above = steps[i].above - popped;
		if (op->code != OP_SKIP && op->code != OP_FAIL)
			steps[i + 1].above = steps[i].above - popped + pushed;
	}
	steps[formula.count].start = ops->count;
	for (size_t i = 0; i < formula.count; i++) {
		if (is_skip(&formula.ops[i]))
			ops->items[steps[i].start].value =
				(int64_t)(steps[i + 1 + (size_t)formula.ops[i].value].start -
					  steps[i + 1].start);
	}
}

static bool can_apply(const struct value *owner, struct program formula)
{
	static const struct source_type word = { SOURCE_INTEGER, .size = 8 };
	for (size_t i = 0; i < formula.count; i++) {
		const struct op *op = &formula.ops[i];
		struct value bits = { &word, owner->location, owner->bit_offset + (uint64_t)op->value,
				      .bit_size = op->size };
		if (op->code == OP_OWN_BITS && value_status(&bits) != VALUE_OK)
			return false;
	}
	return true;
}

void value_push_extent(const struct value *value, op_list *ops)
{
	const struct library_type *library = source_type_library(value->type);
	value_apply_formula(value, library->extent, 0, ops);
	if (can_apply(value, library->check))
		value_apply_formula(value, library->check, 2, ops);
}

/* Drops all but the topmost of that many words. */
static void keep_top(op_list *ops, size_t count)
{
	while (--count) {
		ops_add(ops, OP_SWAP);
		ops_add(ops, OP_DROP);
	}
}

/* A NUL, or the end of its memory, cuts a text whose length is wrong. So the check is not worth its reads. */
void value_push_library_text(const struct value *value, op_list *ops)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	struct value text = *value;
	bool is_held = value_hold(&text, ops, &arena);
	value_apply_formula(&text, source_type_library(value->type)->extent, 0, ops);
	if (is_held) {
		ops_add(ops, OP_ROTATE);
		ops_add(ops, OP_ROTATE);
		ops_add(ops, OP_DROP);
	}
}

static struct program extent_word(const struct value *value, bool wants_count, struct arena *arena)
{
	scoped_vec op_list ops = { 0 };
	struct value owner = *value;
	size_t words = value_hold(&owner, &ops, arena) + 2;
	value_push_extent(&owner, &ops);
	if (!wants_count)
		ops_add(&ops, OP_DROP);
	keep_top(&ops, words - !wants_count);
	return ops_finish(&ops, arena);
}

static void become(struct value *value, const struct source_type *type, struct program program,
		   struct arena *arena)
{
	scoped_vec op_list ops = { 0 };
	ops_append(&ops, program);
	value_become_word(value, type, &ops, arena);
}

void value_library_length(struct value *value, struct arena *arena)
{
	become(value, source_type_integer(arena, 8, true), extent_word(value, true, arena), arena);
}

void value_library_sequence(struct value *value, struct arena *arena)
{
	const struct source_type *element = source_type_library(value->type)->element;
	struct program count = extent_word(value, true, arena);
	become(value, source_type_pointer(arena, element), extent_word(value, false, arena), arena);
	value_follow_sequence(value, source_type_new(arena, source_type_open_array(arena, element)), count,
			      arena);
}

/* The address and the count come from one reading of the container, which another thread may be changing. */
void value_library_element(struct value *value, struct program index, struct arena *arena)
{
	const struct library_type *library = source_type_library(value->type);
	scoped_vec op_list ops = { 0 };
	struct value owner = *value;
	size_t words = value_hold(&owner, &ops, arena) + 1;
	/* The usual index must be quick. Its extent shows ends that do not match, so the capacity is not
	 * read. */
	if (library->locate.count)
		value_push_extent(&owner, &ops);
	else
		value_apply_formula(&owner, library->extent, 0, &ops);
	ops_append(&ops, index);
	ops_add(&ops, OP_SWAP);
	ops_add(&ops, OP_PICK, .index = 1);
	ops_add(&ops, OP_COMPARE, .index = OUTCOME_GREATER);
	ops_fail_unless(&ops, VALUE_OUT_OF_BOUNDS);
	if (library->locate.count) {
		value_apply_formula(&owner, library->locate, 2, &ops);
		words++;
	} else {
		ops_apply_constant(&ops, OP_MULTIPLY, (int64_t)library->element->size);
		ops_add(&ops, OP_ADD);
	}
	keep_top(&ops, words);
	value_become_word(
		value, library->is_packed ? library->element : source_type_pointer(arena, library->element),
		&ops, arena);
	if (!library->is_packed)
		value_follow(value, library->element, 0, arena);
}

void value_enter_content(struct value *value, struct arena *arena)
{
	const struct library_type *library = source_type_library(value->type);
	value_enter_member(value, library->content, arena);
	if (!library->target_offset)
		return;
	scoped_vec op_list ops = { 0 };
	value_push_integer(value, &ops);
	ops_apply_constant(&ops, OP_ADD, (int64_t)library->target_offset);
	value_become_word(value, value->type, &ops, arena);
}

void value_unwrap(struct value *value, struct arena *arena)
{
	for (int depth = 0; depth < LIBRARY_DEPTH_LIMIT &&
			    (value_is(value, LIBRARY_WRAPPER) || value_is(value, LIBRARY_POINTER));
	     depth++)
		value_enter_content(value, arena);
}

const char *variant_name(const struct source_member *part)
{
	bool is_numbered = !strncmp(part->name, "__", 2) && part->name[2] &&
			   !part->name[2 + strspn(part->name + 2, "0123456789")];
	return part->name + (is_numbered ? 2 : 0);
}

/* The variant that no tag names is held unless another is. Without one, a tag that names none fails. */
void value_variant_index(struct value *value, struct arena *arena)
{
	const struct library_type *library = source_type_library(value->type);
	struct enumerator *names = arena_alloc(arena, library->part_count, sizeof(*names));
	const struct source_variant *any = library->parts[0].variant;
	scoped_vec op_list ops = { 0 };
	scoped_vec VEC(size_t) ends = { 0 };
	struct op otherwise = { OP_FAIL, .index = VALUE_NOT_HELD };
	if (any)
		value_push_tag(value, any, &ops);
	for (size_t i = 0; i < library->part_count; i++) {
		const struct source_variant *variant = library->parts[i].variant;
		names[i] = (struct enumerator){ variant_name(&library->parts[i]), .value = i };
		if (!variant || variant->is_default) {
			otherwise = (struct op){ OP_CONSTANT, .value = (int64_t)i };
			continue;
		}
		ops_add(&ops, OP_PICK);
		ops_apply_constant(&ops, OP_XOR, (int64_t)variant->tags[0]);
		ops_add(&ops, OP_SKIP_IF_NONZERO, .value = 2);
		ops_add(&ops, OP_CONSTANT, .value = (int64_t)i);
		vec_push(&ends, ops_open(&ops, OP_SKIP));
	}
	vec_push(&ops, otherwise);
	vec_for_each(end, &ends)
		ops_close(&ops, *end);
	keep_top(&ops, any ? 2 : 1);
	struct type recorded = { TYPE_ENUM, 8, .count = library->part_count, .enumerators = names };
	struct source_type type = { SOURCE_ENUM, 8, .name = source_type_name(value->type),
				    .recorded = arena_copy(arena, &recorded, 1, sizeof(recorded)) };
	value_become_word(value, source_type_new(arena, type), &ops, arena);
}

void value_presence(struct value *value, struct arena *arena)
{
	static const struct source_type truth = { SOURCE_BOOL, 1, .name = "bool" };
	const struct source_variant *variant = source_type_library(value->type)->content->variant;
	scoped_vec op_list ops = { 0 };
	if (variant)
		value_test_variant(value, variant, &ops);
	else
		ops_add(&ops, OP_CONSTANT, .value = true);
	value_become_word(value, &truth, &ops, arena);
}
