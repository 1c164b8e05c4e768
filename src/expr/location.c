#include "expr/location.h"

#include "arch/abi.h"
#include "base/buffer.h"
#include "machine/machine.h"
#include "model/type.h"

#define VECTOR_BITS 128

struct location location_of_piece(struct arena *arena, struct piece piece)
{
	piece.bit_size = PIECE_WHOLE;
	return (struct location){ arena_copy(arena, &piece, 1, sizeof(piece)), 1 };
}

struct location location_missing(struct arena *arena, enum value_status status)
{
	return location_of_piece(arena, (struct piece){ PIECE_MISSING, .status = status });
}

struct location location_behind(struct location pointer, struct arena *arena)
{
	scoped_vec op_list ops = { 0 };
	location_push_bits(pointer, 0, 64, 0, &ops);
	return location_of_piece(arena, (struct piece){ PIECE_MEMORY, .program = ops_finish(&ops, arena),
							.text = "behind a pointer" });
}

struct piece piece_in_register(struct arena *arena, uint32_t number)
{
	if (!native_abi.register_name(number))
		return (struct piece){ PIECE_MISSING, .status = VALUE_UNSUPPORTED };
	struct piece piece = { PIECE_VECTOR, .number = number };
	piece.text = arena_format(arena, "in %s", native_abi.register_name(number));
	if (!native_abi.is_vector(number)) {
		piece.kind = PIECE_WORD;
		piece.program = program_of_op(arena, (struct op){ OP_REGISTER, .index = number });
	}
	return piece;
}

const struct piece *location_piece_at(struct location location, uint64_t *bit_offset, uint64_t bit_size)
{
	for (size_t i = 0; i < location.count; i++) {
		const struct piece *piece = &location.pieces[i];
		if (*bit_offset < piece->bit_size)
			return bit_size <= piece->bit_size - *bit_offset ? piece : NULL;
		*bit_offset -= piece->bit_size;
	}
	return NULL;
}

static enum value_status piece_status(const struct piece *piece)
{
	if (piece->kind == PIECE_MISSING)
		return piece->status;
	return piece->kind == PIECE_POINTER ? VALUE_OPTIMIZED_OUT : program_certain_failure(piece->program);
}

enum value_status location_status(struct location location, uint64_t bit_offset, uint64_t bit_size)
{
	enum value_status status = VALUE_OPTIMIZED_OUT;
	uint64_t start = 0;
	for (size_t i = 0; i < location.count && status != VALUE_OK; start += location.pieces[i++].bit_size) {
		if (start < bit_offset + MAX(bit_size, 1) && bit_offset < start + location.pieces[i].bit_size)
			status = piece_status(&location.pieces[i]);
	}
	return status;
}

static const char *piece_text(const struct piece *piece)
{
	if (piece->kind == PIECE_POINTER)
		return "optimized out, though not what it points to";
	if (piece_status(piece) != VALUE_OK)
		return value_status_name(piece_status(piece));
	return piece->text ? piece->text : piece->kind == PIECE_MEMORY ? "in memory" : "computed";
}

const char *location_text(struct location location, struct arena *arena)
{
	scoped(buffer_deinit) struct buffer text = { 0 };
	buffer_append_text(&text, location.count > 1 ? "in pieces: " : "");
	for (size_t i = 0; i < location.count; i++)
		buffer_format(&text, "%s%s", i ? ", " : "", piece_text(&location.pieces[i]));
	return arena_strdup(arena, buffer_text(&text));
}

static void push_program(struct program program, size_t above, op_list *ops)
{
	ops_append(ops, program);
	if (program.ops[0].code == OP_PICK)
		ops->items[ops->count - program.count].index = (uint32_t)above;
}

void piece_push_address(const struct piece *piece, int64_t offset, size_t above, op_list *ops)
{
	push_program(piece->program, above, ops);
	offset = offset_sum(piece->offset, offset);
	if (piece->program.count == 1 && vec_last(ops)->code == OP_ADDRESS)
		vec_last(ops)->value = offset_sum(vec_last(ops)->value, offset);
	else
		ops_apply_constant(ops, OP_ADD, offset);
}

struct piece piece_hold(const struct piece *piece, int64_t offset, op_list *ops, struct arena *arena)
{
	struct piece held = *piece;
	ops_append(ops, piece->program);
	held.program = program_of_op(arena, (struct op){ .code = OP_PICK });
	held.offset = offset_sum(piece->offset, offset);
	held.bit_offset = 0;
	return held;
}

uint8_t piece_read_flags(const struct piece *piece, int64_t offset, uint64_t size)
{
	offset = offset_sum(piece->offset, offset);
	bool inside = offset >= piece->trust.from && offset < piece->trust.to &&
		      size <= (uint64_t)piece->trust.to - (uint64_t)offset;
	/* A program may have made a guard page inside a large array, as for the stacks of its coroutines. */
	return inside && size <= MACHINE_MIN_PAGE ? OP_TRUSTED : 0;
}

enum value_status piece_hole_status(const struct piece *piece, int64_t offset, uint64_t size)
{
	offset = offset_sum(piece->offset, offset);
	for (size_t i = 0; i < piece->hole_count; i++) {
		const struct hole *hole = &piece->holes[i];
		if (offset < hole->to && hole->from < offset_sum(offset, (int64_t)size))
			return hole->status;
	}
	return VALUE_OK;
}

void piece_take_holes(struct piece *piece, const struct piece *whole, int64_t offset, struct arena *arena)
{
	uint64_t start = (uint64_t)offset_sum(whole->offset, offset);
	struct hole *holes = arena_alloc(arena, whole->hole_count, sizeof(*holes));
	for (size_t i = 0; i < whole->hole_count; i++)
		holes[i] = (struct hole){ (int64_t)((uint64_t)whole->holes[i].from - start),
					  (int64_t)((uint64_t)whole->holes[i].to - start),
					  whole->holes[i].status };
	piece->holes = holes;
	piece->hole_count = whole->hole_count;
}

static bool push_failure(enum value_status status, op_list *ops)
{
	ops_add(ops, OP_FAIL, .index = status);
	return true;
}

static bool push_constant_bits(const struct piece *piece, uint64_t first, uint32_t bits, op_list *ops)
{
	if (first + bits > 8 * piece->byte_count)
		return push_failure(VALUE_OPTIMIZED_OUT, ops);
	uint64_t word = 0;
	for (uint64_t bit = 0; bit < bits; bit++)
		word |= (uint64_t)(piece->bytes[(first + bit) / 8] >> (first + bit) % 8 & 1) << bit;
	ops_add(ops, OP_CONSTANT, .value = (int64_t)word);
	return true;
}

static bool push_memory_bits(const struct piece *piece, uint64_t first, uint32_t bits, size_t above,
			     op_list *ops)
{
	int64_t offset = (int64_t)(first / 8);
	uint16_t size = (uint16_t)((first % 8 + bits + 7) / 8);
	int64_t displacement = offset_sum(piece->offset, offset);
	if (piece_hole_status(piece, offset, size) != VALUE_OK)
		return push_failure(piece_hole_status(piece, offset, size), ops);
	push_program(piece->program, above, ops);
	if (displacement != (int32_t)displacement) {
		ops_apply_constant(ops, OP_ADD, displacement);
		displacement = 0;
	}
	ops_add(ops, OP_LOAD, .flags = piece_read_flags(piece, offset, size), .size = size,
		.value = displacement);
	ops_apply_constant(ops, OP_SHIFT_RIGHT, (int64_t)(first % 8));
	return (first + bits) % 8 == 0;
}

/* The most bits from `first` on that one op can fetch. */
static uint64_t reach(const struct piece *piece, uint64_t first)
{
	return 64 - (piece->kind == PIECE_VECTOR ? first % 64 : piece->kind == PIECE_MEMORY ? first % 8 : 0);
}

static bool push_piece_bits(const struct piece *piece, uint64_t first, uint32_t bits, size_t above,
			    op_list *ops)
{
	if (piece_status(piece) != VALUE_OK)
		return push_failure(piece_status(piece), ops);
	if (piece->kind == PIECE_BYTES)
		return push_constant_bits(piece, first, bits, ops);
	if (piece->kind == PIECE_MEMORY)
		return push_memory_bits(piece, first, bits, above, ops);
	if (first + bits > (piece->kind == PIECE_VECTOR ? VECTOR_BITS : 64))
		return push_failure(VALUE_UNSUPPORTED, ops);
	if (piece->kind == PIECE_VECTOR)
		ops_add(ops, OP_VECTOR, .index = piece->number, .value = (int64_t)(first / 64 * 8));
	else
		push_program(piece->program, above, ops);
	ops_apply_constant(ops, OP_SHIFT_RIGHT, (int64_t)(first % 64));
	return first % 64 + bits == 64;
}

bool location_push_bits(struct location location, uint64_t bit_offset, uint32_t bit_size, size_t above,
			op_list *ops)
{
	for (uint32_t done = 0; done < bit_size;) {
		uint64_t within = bit_offset + done;
		const struct piece *piece = location_piece_at(location, &within, 1);
		if (!piece)
			return push_failure(VALUE_OPTIMIZED_OUT, ops);
		uint64_t first = piece->bit_offset + within;
		uint32_t bits =
			(uint32_t)MIN(MIN(bit_size - done, piece->bit_size - within), reach(piece, first));
		bool is_clean = push_piece_bits(piece, first, bits, above + (done > 0), ops);
		if (bits == bit_size)
			return is_clean;
		if (!is_clean)
			ops_add(ops, OP_EXTEND, .size = (uint16_t)bits);
		ops_apply_constant(ops, OP_SHIFT_LEFT, done);
		if (done)
			ops_add(ops, OP_OR);
		done += bits;
	}
	return true;
}
