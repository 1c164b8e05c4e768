/* Members, indexes, '*', '&' and +OFFSET(). Nothing is read here: each accessor only gives a new location. */
#include <inttypes.h>

#include "expr/value.h"

/* Far more than any object, and small enough to count in bits. */
#define FARTHEST_OFFSET ((int64_t)1 << 48)

void value_follow(struct value *value, const struct source_type *type, int64_t offset, struct arena *arena)
{
	uint64_t within = value->bit_offset;
	const struct piece *piece = location_piece_at(value->location, &within, 64);
	struct value followed = { type, .moment = value->moment, .hole_finder = value->hole_finder };
	if (piece && piece->kind == PIECE_POINTER) {
		int64_t start = offset_sum(piece->offset, offset);
		bool is_inside = start >= 0 && start < FARTHEST_OFFSET;
		followed.location = is_inside ? *piece->target : location_missing(arena, VALUE_OPTIMIZED_OUT);
		followed.bit_offset = is_inside ? 8 * (uint64_t)start : 0;
	} else {
		scoped_vec op_list ops = { 0 };
		value_push_integer(value, &ops);
		struct piece memory = { PIECE_MEMORY, .program = ops_finish(&ops, arena), .offset = offset };
		memory.text = "behind a pointer";
		if (value->hole_finder)
			value->hole_finder->find(value->hole_finder, &memory, type);
		followed.location = location_of_piece(arena, memory);
	}
	*value = followed;
}

/* tag -- 1 if it selects this variant, else 0 */
static void test_tag(const struct source_variant *variant, op_list *ops)
{
	for (size_t i = 0; i < variant->tag_count; i++) {
		if (variant->tag_count > 1)
			ops_add(ops, OP_PICK, .index = i > 0);
		ops_add(ops, OP_CONSTANT, .value = (int64_t)variant->tags[i]);
		ops_add(ops, OP_COMPARE, .index = OUTCOME_EQUAL);
		if (i)
			ops_add(ops, OP_OR);
	}
	if (!variant->tag_count)
		ops_add(ops, OP_CONSTANT);
	if (variant->tag_count != 1) {
		ops_add(ops, OP_SWAP);
		ops_add(ops, OP_DROP);
	}
	if (variant->is_default)
		ops_add(ops, OP_IS_ZERO);
}

void value_push_tag(const struct value *owner, const struct source_variant *variant, op_list *ops)
{
	uint16_t bits = (uint16_t)(8 * variant->tag_size);
	if (!location_push_bits(owner->location, owner->bit_offset + 8 * variant->tag_offset, bits, 0, ops))
		ops_add(ops, OP_EXTEND, .size = bits);
}

void value_test_variant(const struct value *owner, const struct source_variant *variant, op_list *ops)
{
	value_push_tag(owner, variant, ops);
	test_tag(variant, ops);
}

void value_check_variant(const struct value *owner, const struct source_variant *variant, op_list *ops)
{
	value_test_variant(owner, variant, ops);
	ops_fail_unless(ops, VALUE_NOT_HELD);
}

/* The location of an enum that is not in memory, with a check of its tag before each read. */
static struct location guard_pieces(const struct value *owner, const struct source_variant *variant,
				    struct arena *arena)
{
	struct piece *pieces =
		arena_copy(arena, owner->location.pieces, owner->location.count, sizeof(*pieces));
	for (struct piece *piece = pieces; piece < pieces + owner->location.count; piece++) {
		scoped_vec op_list ops = { 0 };
		uint64_t bits = MIN(piece->bit_size, owner->bit_offset + 8 * owner->type->size);
		value_check_variant(owner, variant, &ops);
		if (piece->kind == PIECE_WORD || piece->kind == PIECE_MEMORY) {
			ops_append(&ops, piece->program);
			piece->program = ops_finish(&ops, arena);
		} else if (piece->kind != PIECE_MISSING && bits <= 64) {
			location_push_bits((struct location){ piece, 1 }, 0, (uint32_t)bits, 0, &ops);
			*piece = (struct piece){ PIECE_WORD, piece->bit_size,
						 .program = ops_finish(&ops, arena), .text = piece->text };
		} else if (piece->kind != PIECE_MISSING) {
			*piece =
				(struct piece){ PIECE_MISSING, piece->bit_size, .status = VALUE_UNSUPPORTED };
		}
	}
	return (struct location){ pieces, owner->location.count };
}

/* Where a member that depends on the content of its owner begins to count its offset. */
static struct location locate_dynamic(const struct value *owner, const struct source_member *member,
				      struct arena *arena)
{
	int64_t offset;
	const struct piece *memory = value_memory(owner, &offset);
	if (!memory)
		return location_missing(arena, value_status(owner) ? value_status(owner) : VALUE_UNSUPPORTED);
	const struct source_variant *variant = member->variant;
	enum value_status hole =
		variant ? piece_hole_status(memory, offset + (int64_t)variant->tag_offset, variant->tag_size)
			: piece_hole_status(memory, offset, sizeof(uint64_t));
	if (hole != VALUE_OK)
		return location_missing(arena, hole);
	scoped_vec op_list ops = { 0 };
	struct piece piece = { PIECE_MEMORY, .text = memory->text };
	piece_push_address(memory, offset, 0, &ops);
	ops_add(&ops, OP_PICK);
	if (member->variant) {
		piece_take_holes(&piece, memory, offset, arena);
		ops_add(&ops, OP_LOAD,
			piece_read_flags(memory, offset + (int64_t)variant->tag_offset, variant->tag_size),
			.size = (uint16_t)member->variant->tag_size,
			.value = (int64_t)member->variant->tag_offset);
		test_tag(member->variant, &ops);
		ops_fail_unless(&ops, VALUE_NOT_HELD);
	} else {
		ops_add(&ops, OP_LOAD, .size = 8);
		ops_add(&ops, OP_LOAD, .size = 8, .value = member->vtable_slot);
		ops_add(&ops, OP_ADD);
	}
	piece.program = ops_finish(&ops, arena);
	return location_of_piece(arena, piece);
}

void value_enter_member(struct value *value, const struct source_member *member, struct arena *arena)
{
	if (member->variant && !value_memory(value, &(int64_t){ 0 })) {
		value->location = guard_pieces(value, member->variant, arena);
	} else if (member->variant || member->vtable_slot) {
		value->location = locate_dynamic(value, member, arena);
		value->bit_offset = 0;
	}
	value->type = member->type;
	value->bit_offset += member->bit_offset;
	value->bit_size = member->bit_size;
}

void value_enter_element(struct value *value, uint64_t index)
{
	uint64_t stride = source_type_stride(value->type);
	value->type = source_type_target(value->type);
	value->bit_offset += index * stride;
	if (source_type_is_integral(value->type) && stride < 8 * value->type->size)
		value->bit_size = (uint32_t)stride;
}

static struct error *refuse(const struct value *value, const struct expression *accessor, const char *lack)
{
	if (value->type->kind == SOURCE_OPAQUE && value->type->dwarf)
		lack = "is unsupported";
	if (value->type->kind == SOURCE_WORD || value->type->kind == SOURCE_BYTES)
		return error_new(
			ERROR_USAGE,
			"cannot read '%.*s', as the type of '%.*s' is not known; use +OFFSET(%.*s):TYPE",
			SPELLED(accessor), SPELLED(accessor->left), SPELLED(accessor->left));
	return error_new(ERROR_USAGE, "cannot read '%.*s': '%.*s' has the type '%s', which %s",
			 SPELLED(accessor), SPELLED(accessor->left), source_type_name(value->type), lack);
}

void value_require_element(struct value *value, int64_t index, struct arena *arena)
{
	struct piece piece = value->location.pieces[0];
	scoped_vec op_list ops = { 0 };
	ops_append(&ops, value->length);
	if (value->type->is_text)
		ops_apply_constant(&ops, OP_AND, (int64_t)~TEXT_CUT);
	ops_add(&ops, OP_CONSTANT, .value = index);
	ops_add(&ops, OP_COMPARE, .index = OUTCOME_GREATER);
	ops_fail_unless(&ops, VALUE_OUT_OF_BOUNDS);
	ops_append(&ops, piece.program);
	piece.program = ops_finish(&ops, arena);
	value->location = location_of_piece(arena, piece);
	value->length = (struct program){ 0 };
}

struct error *value_check_indexable(const struct value *value, const struct expression *accessor, bool moves)
{
	const struct source_type *type = value->type;
	if (type->kind != SOURCE_ARRAY && type->kind != SOURCE_POINTER)
		return refuse(value, accessor, "is neither a pointer nor an array");
	if (source_type_target(type)->kind == SOURCE_VOID || (moves && !source_type_stride(type)))
		return error_hint(refuse(value, accessor, "does not tell what is there"),
				  "use +OFFSET(%.*s):TYPE", SPELLED(accessor->left));
	return NULL;
}

bool value_is_open_array(const struct value *value)
{
	const struct piece *memory = value->type->may_extend ? value_memory(value, &(int64_t){ 0 }) : NULL;
	return value->type->is_incomplete || (memory && !memory->trust.to);
}

static struct error *access_index(struct value *value, const struct expression *accessor, int64_t index,
				  struct arena *arena)
{
	const struct source_type *type = value->type;
	int64_t position = (int64_t)((uint64_t)index - (uint64_t)type->first_index);
	TRY(value_check_indexable(value, accessor, position));
	const struct source_type *element = source_type_target(type);
	int64_t offset;
	if (type->kind == SOURCE_ARRAY && !value_is_open_array(value) && (uint64_t)position >= type->count)
		return error_new(ERROR_USAGE,
				 "index %" PRId64 " is out of bounds: '%.*s' has %" PRIu64
				 " elements, from %" PRId64 " to %" PRId64,
				 index, SPELLED(accessor->left), type->count, type->first_index,
				 offset_sum(type->first_index, (int64_t)type->count - 1));
	if (__builtin_mul_overflow(position, (source_type_stride(type) + 7) / 8, &offset) ||
	    offset >= FARTHEST_OFFSET || offset <= -FARTHEST_OFFSET ||
	    (position < 0 && type->kind == SOURCE_ARRAY))
		return error_new(ERROR_USAGE, "index %" PRId64 " is out of bounds for '%.*s'", index,
				 SPELLED(accessor->left));
	if (value->length.count)
		value_require_element(value, position, arena);
	if (type->kind == SOURCE_ARRAY)
		value_enter_element(value, (uint64_t)position);
	else
		value_follow(value, element, offset, arena);
	return NULL;
}

/* As in a debugger, '.' and '->' both look through a pointer. */
static struct error *access_member(struct value *value, const struct expression *accessor,
				   struct arena *arena)
{
	struct value owner = *value;
	if (owner.type->kind == SOURCE_POINTER || owner.type->kind == SOURCE_ARRAY)
		TRY(access_index(&owner, accessor, owner.type->first_index, arena));
	if (owner.type->kind != SOURCE_STRUCT)
		return refuse(value, accessor, "has no members");
	if (owner.type->is_incomplete)
		return error_hint(
			refuse(value, accessor, "the debug information declares but does not define"),
			"use +OFFSET(%.*s):TYPE, or build with clang's -fstandalone-debug",
			SPELLED(accessor->left));
	*value = owner;
	return value_find_member(value, accessor->text, arena);
}

static void take_address(struct value *value, struct arena *arena)
{
	int64_t offset;
	const struct piece *memory = value_memory(value, &offset);
	struct piece piece = { PIECE_POINTER, .offset = (int64_t)(value->bit_offset / 8) };
	if (memory) {
		scoped_vec op_list ops = { 0 };
		piece_push_address(memory, offset, 0, &ops);
		piece = (struct piece){ PIECE_WORD, .program = ops_finish(&ops, arena),
					.text = "an address" };
	} else if (value_status(value) != VALUE_OK) {
		piece = (struct piece){ PIECE_MISSING, .status = value_status(value) };
	} else {
		piece.target = arena_copy(arena, &value->location, 1, sizeof(value->location));
	}
	struct source_type pointer = { SOURCE_POINTER, .size = 8, .is_hex = true, .target = value->type };
	pointer.name = arena_format(arena, "%s *", source_type_name(value->type));
	*value = (struct value){ source_type_new(arena, pointer), location_of_piece(arena, piece),
				 .moment = value->moment, .hole_finder = value->hole_finder };
}

static struct error *access_address(struct value *value, const struct expression *accessor,
				    struct arena *arena)
{
	if (value->bit_size)
		return error_new(ERROR_USAGE, "'%.*s' is a bit-field, and has no address",
				 SPELLED(accessor->left));
	take_address(value, arena);
	return NULL;
}

void value_decay(struct value *value, struct arena *arena)
{
	const struct source_type *element = source_type_target(value->type);
	take_address(value, arena);
	value->type = source_type_pointer(arena, element);
}

static struct error *access_offset(struct value *value, const struct expression *accessor,
				   struct arena *arena)
{
	if (value->type->kind == SOURCE_ARRAY)
		TRY(access_address(value, accessor, arena));
	if (!source_type_is_integral(value->type))
		return refuse(value, accessor, "is not an address");
	value_follow(value, &source_untyped_memory, accessor->number, arena);
	return NULL;
}

struct error *value_access(struct value *value, const struct expression *accessor, struct arena *arena)
{
	switch (accessor->kind) {
	case EXPRESSION_MEMBER:
		return access_member(value, accessor, arena);
	case EXPRESSION_INDEX:
		return access_index(value, accessor, accessor->number, arena);
	case EXPRESSION_DEREFERENCE:
		if (value->type->kind == SOURCE_WORD || value->type->kind == SOURCE_BYTES)
			return access_offset(value, accessor, arena);
		return access_index(value, accessor, value->type->first_index, arena);
	case EXPRESSION_ADDRESS:
		return access_address(value, accessor, arena);
	default:
		return access_offset(value, accessor, arena);
	}
}
