/*
 * Arrays whose count or index is known only at the hit.
 *
 * A *sequence* is a value whose type is an array with no bound, and whose `length` computes its count.
 * `p:u8[n]`, `p:text[n]` and a variable-length array are all sequences, and so are
 * indexed, measured and written alike. Counts and indexes come from the traced program and may be anything,
 * so the ops made here check them first.
 */
#include "expr/value.h"

static void set_count(struct value *value, op_list *count, struct arena *arena)
{
	ops_require(count, OP_SIGNED, OUTCOME_GREATER | OUTCOME_EQUAL, 0, VALUE_BAD_LENGTH);
	value->length = ops_finish(count, arena);
	if (!value_memory(value, &(int64_t){ 0 })) {
		value->location = location_missing(arena, value_status(value) ?: VALUE_UNSUPPORTED);
		value->bit_offset = 0;
	}
}

void value_follow_sequence(struct value *value, const struct source_type *type, struct program count,
			   struct arena *arena)
{
	scoped_vec op_list ops = { 0 };
	ops_append(&ops, count);
	value_follow(value, type, 0, arena);
	set_count(value, &ops, arena);
}

/* Pushes how many elements there are to read in a sequence, even if it is a text that was cut. */
static void push_available(const struct value *value, op_list *ops)
{
	ops_append(ops, value->length);
	if (value->type->is_text)
		ops_apply_constant(ops, OP_AND, (int64_t)~TEXT_CUT);
}

struct error *value_cast_to_sequence(struct value *value, const struct expression *node,
				     const struct source_type *type, struct program count,
				     struct arena *arena)
{
	int64_t size = (int64_t)source_type_target(type)->size;
	if (!size)
		return error_new(ERROR_USAGE, "cannot read '%.*s', as the size of '%s' is not known",
				 SPELLED(node), source_type_name(source_type_target(type)));
	if (!value_is_read_in_place(value)) {
		if (!source_type_is_integral(value->type) || value->type->size != 8)
			return value_mismatch(value, node, "which is neither a pointer nor an array");
		value_follow_sequence(value, type, count, arena);
		return NULL;
	}
	scoped_vec op_list ops = { 0 };
	ops_append(&ops, count);
	if (value->length.count) {
		ops_add(&ops, OP_PICK);
		push_available(value, &ops);
		ops_add(&ops, OP_CONSTANT, .value = (int64_t)source_type_stride(value->type) / 8);
		ops_add(&ops, OP_MULTIPLY);
		if (size > 1)
			ops_apply_constant(&ops, OP_DIVIDE, size);
		ops_add(&ops, OP_COMPARE, .index = OUTCOME_LESS | OUTCOME_EQUAL);
		ops_fail_unless(&ops, VALUE_BAD_LENGTH);
	} else if (value->type->kind != SOURCE_BYTES && !value_is_open_array(value)) {
		int64_t most = (int64_t)value->type->size / size;
		if (node->right->kind == EXPRESSION_INTEGER && node->right->number > most)
			return value_mismatch(value, node, "which is smaller than that");
		ops_require(&ops, 0, OUTCOME_LESS | OUTCOME_EQUAL, most, VALUE_BAD_LENGTH);
	}
	value->type = type;
	set_count(value, &ops, arena);
	return NULL;
}

/* position -- position; fails if it is outside the array, or too far from a pointer for any object. */
static void check_position(const struct value *array, bool may_be_negative, int64_t stride, op_list *ops)
{
	int64_t farthest = (int64_t)LARGEST_TYPE / stride;
	if (array->length.count) {
		ops_add(ops, OP_PICK);
		push_available(array, ops);
		ops_add(ops, OP_COMPARE, .index = OUTCOME_LESS);
		ops_fail_unless(ops, VALUE_OUT_OF_BOUNDS);
	} else if (may_be_negative) {
		ops_add(ops, OP_PICK);
		ops_apply_constant(ops, OP_ADD, farthest);
		ops_add(ops, OP_CONSTANT, .value = 2 * farthest);
		ops_add(ops, OP_COMPARE, .index = OUTCOME_LESS | OUTCOME_EQUAL);
		ops_fail_unless(ops, VALUE_BAD_ADDRESS);
	} else {
		ops_require(ops, 0, OUTCOME_LESS,
			    value_is_open_array(array) ? farthest : (int64_t)array->type->count,
			    VALUE_OUT_OF_BOUNDS);
	}
}

/* distance -- distance; fails if the `size` bytes that far from `offset` touch a hole. */
static void check_holes(const struct piece *memory, int64_t offset, uint64_t size, op_list *ops)
{
	uint64_t last = (uint64_t)offset_sum(memory->offset, offset) + size - 1;
	for (size_t i = 0; i < memory->hole_count; i++) {
		const struct hole *hole = &memory->holes[i];
		ops_add(ops, OP_PICK);
		ops_apply_constant(ops, OP_ADD, (int64_t)(last - (uint64_t)hole->from));
		ops_add(ops, OP_CONSTANT,
			.value = (int64_t)((uint64_t)hole->to - (uint64_t)hole->from + size - 1));
		ops_add(ops, OP_COMPARE, .index = OUTCOME_GREATER | OUTCOME_EQUAL);
		ops_fail_unless(ops, hole->status);
	}
}

struct error *value_index(struct value *value, const struct expression *accessor, struct program index,
			  struct arena *arena)
{
	TRY(value_check_indexable(value, accessor, true));
	const struct source_type *element = source_type_target(value->type);
	if (source_type_stride(value->type) % 8)
		return value_mismatch(value, accessor, "whose elements are bits; use a constant index");
	int64_t stride = (int64_t)source_type_stride(value->type) / 8;
	bool is_pointer = value->type->kind == SOURCE_POINTER;
	if (is_pointer)
		value_follow(value, source_type_new(arena, source_type_open_array(arena, element)), 0, arena);
	int64_t offset;
	const struct piece *memory = value_memory(value, &offset);
	struct piece piece = { PIECE_MISSING, .status = value_status(value) ?: VALUE_UNSUPPORTED };
	if (memory) {
		scoped_vec op_list ops = { 0 };
		ops_append(&ops, index);
		ops_apply_constant(&ops, OP_SUBTRACT, value->type->first_index);
		check_position(value, is_pointer, stride, &ops);
		if (stride > 1)
			ops_apply_constant(&ops, OP_MULTIPLY, stride);
		check_holes(memory, offset, element->size, &ops);
		piece_push_address(memory, offset, 1, &ops);
		ops_add(&ops, OP_ADD);
		piece = (struct piece){ PIECE_MEMORY, .program = ops_finish(&ops, arena),
					.text = memory->text };
		if (!value_is_open_array(value) && piece_read_flags(memory, offset, value->type->size))
			piece.trust.to = (int64_t)element->size;
	}
	*value = (struct value){ element, location_of_piece(arena, piece), .moment = value->moment,
				 .hole_finder = value->hole_finder };
	return NULL;
}

struct error *value_measure(struct value *value, const struct expression *node, struct arena *arena)
{
	const struct source_type *type = value->type;
	scoped_vec op_list ops = { 0 };
	if (type->is_text && !type->role) {
		uint8_t flags = value_push_text(value, &ops);
		if (flags & OP_COUNTED) {
			ops_add(&ops, OP_SWAP);
			ops_add(&ops, OP_DROP);
		} else {
			ops_add(&ops, OP_TEXT_LENGTH, .flags = flags);
		}
	} else if (value->length.count) {
		ops_append(&ops, value->length);
	} else if (type->kind == SOURCE_ARRAY && !value_is_open_array(value)) {
		ops_add(&ops, OP_CONSTANT, .value = (int64_t)type->count);
	} else {
		return value_mismatch(value, node, "which has no known length");
	}
	/* In a trace, the length of what was cut is negative. */
	if (vec_last(&ops)->code != OP_TEXT_LENGTH && (value->length.count || type->is_text))
		ops_require(&ops, OP_SIGNED, OUTCOME_GREATER | OUTCOME_EQUAL, 0, VALUE_BAD_LENGTH);
	value_become_word(value, source_type_integer(arena, 8, true), &ops, arena);
	return NULL;
}
