#include "expr/value.h"

#include "arch/abi.h"
#include "expr/library.h"

/* The length of a text that only its NUL ends. */
#define UNBOUNDED_LENGTH INT32_MAX

struct value value_of_word(struct arena *arena, const struct source_type *type, struct op op,
			   const char *text)
{
	struct piece word = { PIECE_WORD, .program = program_of_op(arena, op), .text = text };
	return (struct value){ type, .location = location_of_piece(arena, word) };
}

void value_become_word(struct value *value, const struct source_type *type, const op_list *ops,
		       struct arena *arena)
{
	struct piece word = { PIECE_WORD, .program = ops_finish(ops, arena),
			      .text = location_text(value->location, arena) };
	*value = (struct value){ type, location_of_piece(arena, word), .moment = value->moment,
				 .hole_finder = value->hole_finder };
}

static uint64_t bits_of(const struct value *value)
{
	return value->bit_size ? value->bit_size : 8 * value->type->size;
}

/* A number is spoilt by a hole in any of its bytes, and a struct or array only by one that has them all. */
static enum value_status hole_status(const struct value *value)
{
	const struct source_type *type = value->type;
	uint64_t first = value->bit_offset;
	const struct piece *piece = location_piece_at(value->location, &first, bits_of(value));
	if (!piece || !piece->hole_count)
		return VALUE_OK;
	first += piece->bit_offset;
	int64_t offset = (int64_t)(first / 8);
	uint64_t size = (first % 8 + bits_of(value) + 7) / 8;
	if (type->kind != SOURCE_STRUCT && type->kind != SOURCE_ARRAY)
		return piece_hole_status(piece, offset, size);
	int64_t start = offset_sum(piece->offset, offset);
	for (size_t i = 0; i < piece->hole_count && size; i++) {
		const struct hole *hole = &piece->holes[i];
		if (hole->from <= start && offset_sum(start, (int64_t)size) <= hole->to)
			return hole->status;
	}
	return VALUE_OK;
}

enum value_status value_status(const struct value *value)
{
	return location_status(value->location, value->bit_offset, bits_of(value)) ?: hole_status(value);
}

/* Text ends at its NUL, so it does not matter that bytes after the first were never assigned. */
static enum value_status text_hole_status(const struct piece *memory, int64_t offset, uint64_t size)
{
	int64_t start = offset_sum(memory->offset, offset);
	for (size_t i = 0; i < memory->hole_count; i++) {
		const struct hole *hole = &memory->holes[i];
		int64_t end = offset_sum(start, hole->status == VALUE_NOT_ASSIGNED ? 1 : (int64_t)size);
		if (start < hole->to && hole->from < end)
			return hole->status;
	}
	return VALUE_OK;
}

const struct piece *value_memory(const struct value *value, int64_t *offset)
{
	uint64_t within = value->bit_offset;
	const struct piece *piece = location_piece_at(value->location, &within, bits_of(value));
	if (!piece || piece->kind != PIECE_MEMORY || value->bit_size || (piece->bit_offset + within) % 8)
		return NULL;
	*offset = (int64_t)((piece->bit_offset + within) / 8);
	return piece;
}

/* Reverses the lowest 1, 2, 4 or 8 bytes of a word, by swapping ever larger neighbours. */
static void reverse_bytes(uint32_t size, op_list *ops)
{
	for (uint32_t shift = 8; shift < 8 * size; shift *= 2) {
		int64_t lower = (int64_t)(UINT64_MAX / (((uint64_t)1 << shift) + 1));
		ops_add(ops, OP_PICK);
		ops_apply_constant(ops, OP_AND, lower);
		ops_apply_constant(ops, OP_SHIFT_LEFT, shift);
		ops_add(ops, OP_SWAP);
		ops_apply_constant(ops, OP_SHIFT_RIGHT, shift);
		ops_apply_constant(ops, OP_AND, lower);
		ops_add(ops, OP_OR);
	}
}

/*
 * Pushes the bits of a number of up to 8 bytes, and returns whether the word's higher bits are then 0. The
 * offset of a big-endian bit-field counts from the highest bit of each byte.
 */
static bool push_number(const struct value *value, op_list *ops)
{
	uint32_t bits = (uint32_t)bits_of(value);
	if (!value->type->is_big_endian)
		return location_push_bits(value->location, value->bit_offset, bits, 0, ops);
	uint32_t skipped = value->bit_offset % 8;
	uint32_t stored = (skipped + bits + 7) / 8;
	uint32_t size = stored > 4 ? 8 : stored > 2 ? 4 : stored;
	if (stored > size) {
		ops_add(ops, OP_FAIL, .index = VALUE_UNSUPPORTED);
		return true;
	}
	location_push_bits(value->location, value->bit_offset - skipped, 8 * stored, 0, ops);
	reverse_bytes(size, ops);
	ops_apply_constant(ops, OP_SHIFT_RIGHT, 8 * size - skipped - bits);
	return false;
}

void value_push_integer(const struct value *value, op_list *ops)
{
	uint32_t bits = (uint32_t)bits_of(value);
	bool is_clean = push_number(value, ops);
	if (bits < 64 && (value->type->is_signed || !is_clean))
		ops_add(ops, OP_EXTEND, .flags = value->type->is_signed ? OP_SIGNED : 0,
			.size = (uint16_t)bits);
}

bool value_is_extended(const struct value *value)
{
	uint64_t within = value->bit_offset;
	const struct piece *piece = location_piece_at(value->location, &within, 1);
	return value->type->size > 8 ||
	       (piece && piece->kind == PIECE_VECTOR && native_abi.is_extended(piece->number));
}

static void push_unsigned(const struct value *value, uint64_t offset, uint32_t bits, size_t above,
			  op_list *ops)
{
	if (!location_push_bits(value->location, value->bit_offset + 8 * offset, bits, above, ops))
		ops_add(ops, OP_EXTEND, .size = (uint16_t)bits);
}

void value_push_double(const struct value *value, op_list *ops)
{
	if (value_is_extended(value)) {
		push_unsigned(value, 0, 64, 0, ops);
		push_unsigned(value, 8, 16, 1, ops);
		ops_add(ops, OP_FLOAT_FROM_EXTENDED);
		return;
	}
	/* OP_FLOAT_FROM_SINGLE ignores the high bits of its word. */
	push_number(value, ops);
	if (value->type->size == 4)
		ops_add(ops, OP_FLOAT_FROM_SINGLE);
}

static void push_length(const struct value *value, uint64_t otherwise, op_list *ops)
{
	if (value->length.count)
		ops_append(ops, value->length);
	else
		ops_add(ops, OP_CONSTANT, .value = (int64_t)otherwise);
}

void value_push_sequence(const struct value *value, op_list *ops)
{
	int64_t offset;
	const struct piece *memory = value_memory(value, &offset);
	if (!memory) {
		ops_add(ops, OP_FAIL, .index = value_status(value) ?: VALUE_UNSUPPORTED);
		return;
	}
	ops_append(ops, value->length);
	int64_t start = offset_sum(memory->offset, offset);
	uint64_t stride = MAX(source_type_stride(value->type) / 8, 1);
	for (const struct hole *hole = memory->holes; hole && hole < memory->holes + memory->hole_count;
	     hole++) {
		uint64_t before = hole->from > start ? (uint64_t)hole->from - (uint64_t)start : 0;
		if (hole->to > start)
			ops_require(ops, 0, OUTCOME_LESS | OUTCOME_EQUAL, (int64_t)(before / stride),
				    hole->status);
	}
	piece_push_address(memory, offset, 1, ops);
}

static uint8_t width_flags(const struct source_type *character)
{
	return character->size == 4 ? OP_UTF32 : character->size == 2 ? OP_UTF16 : 0;
}

uint8_t value_push_text(const struct value *value, op_list *ops)
{
	const struct source_type *type = value->type;
	if (type->kind == SOURCE_STRUCT) {
		value_push_library_text(value, ops);
		return OP_COUNTED | width_flags(source_type_library(type)->element);
	}
	if (type->role) {
		value_push_sequence(value, ops);
		ops_add(ops, OP_SWAP);
		return OP_COUNTED;
	}
	if (type->kind == SOURCE_POINTER) {
		value_push_integer(value, ops);
		push_length(value, UNBOUNDED_LENGTH, ops);
		return width_flags(source_type_target(type));
	}
	int64_t offset;
	const struct piece *memory = value_memory(value, &offset);
	if (!memory) {
		enum value_status status = value_status(value);
		ops_add(ops, OP_FAIL, .index = status == VALUE_OK ? VALUE_UNSUPPORTED : status);
		return 0;
	}
	enum value_status hole =
		text_hole_status(memory, offset, type->is_incomplete ? UNBOUNDED_LENGTH : type->size);
	if (hole != VALUE_OK) {
		ops_add(ops, OP_FAIL, .index = hole);
		return 0;
	}
	piece_push_address(memory, offset, 0, ops);
	push_length(value, type->is_incomplete ? UNBOUNDED_LENGTH : type->count, ops);
	return width_flags(source_type_target(type)) |
	       (type->is_incomplete ? 0 : piece_read_flags(memory, offset, type->size));
}
