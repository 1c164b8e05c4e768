#include "expr/value.h"

#include "arch/abi.h"

/* The length of a text that only its NUL ends. */
#define UNBOUNDED_LENGTH INT32_MAX

struct value value_of_word(struct arena *arena, const struct source_type *type, struct op op,
			   const char *text)
{
	struct piece word = { PIECE_WORD, .program = program_of_op(arena, op), .text = text };
	return (struct value){ type, .location = location_of_piece(arena, word) };
}

static uint64_t bits_of(const struct value *value)
{
	return value->bit_size ? value->bit_size : 8 * value->type->size;
}

enum value_status value_status(const struct value *value)
{
	return location_status(value->location, value->bit_offset, bits_of(value));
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

void value_push_integer(const struct value *value, op_list *ops)
{
	uint32_t bits = (uint32_t)bits_of(value);
	bool is_clean = location_push_bits(value->location, value->bit_offset, bits, 0, ops);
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
	location_push_bits(value->location, value->bit_offset, (uint32_t)bits_of(value), 0, ops);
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

uint8_t value_push_text(const struct value *value, op_list *ops)
{
	const struct source_type *type = value->type;
	if (type->kind == SOURCE_STRUCT) {
		push_unsigned(value, type->text_address_offset, 64, 0, ops);
		push_unsigned(value, type->text_length_offset, 64, 1, ops);
		return OP_COUNTED;
	}
	if (type->kind == SOURCE_POINTER) {
		value_push_integer(value, ops);
		push_length(value, UNBOUNDED_LENGTH, ops);
		return 0;
	}
	int64_t offset;
	const struct piece *memory = value_memory(value, &offset);
	if (!memory) {
		enum value_status status = value_status(value);
		ops_add(ops, OP_FAIL, .index = status == VALUE_OK ? VALUE_UNSUPPORTED : status);
		return 0;
	}
	piece_push_address(memory, offset, 0, ops);
	push_length(value, type->is_incomplete ? UNBOUNDED_LENGTH : type->size, ops);
	return type->is_incomplete ? 0 : piece_read_flags(memory, offset, type->size);
}
