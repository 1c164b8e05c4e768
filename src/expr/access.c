/* Members, indexes, '*', '&' and +OFFSET(). Nothing is read here: each accessor only gives a new location. */
#include <inttypes.h>
#include <string.h>

#include "base/nearest.h"
#include "expr/value.h"

/* Far more than any object, and small enough to count in bits. */
#define FARTHEST_OFFSET ((int64_t)1 << 48)
/* How many bases and anonymous members are searched for one name; damaged types may have cycles. */
#define MEMBER_SEARCH_LIMIT 1024

void value_follow(struct value *value, const struct source_type *type, int64_t offset, struct arena *arena)
{
	uint64_t within = value->bit_offset;
	const struct piece *piece = location_piece_at(value->location, &within, 64);
	struct value followed = { type, .moment = value->moment };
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
		followed.location = location_of_piece(arena, memory);
	}
	*value = followed;
}

/* address -- address, or fails unless the enum there holds this variant. */
static void check_variant(const struct source_variant *variant, op_list *ops)
{
	ops_add(ops, OP_CONSTANT);
	for (size_t i = 0; i < variant->tag_count; i++) {
		ops_add(ops, OP_PICK, .index = 1);
		ops_add(ops, OP_LOAD, .size = (uint16_t)variant->tag_size,
			.value = (int64_t)variant->tag_offset);
		ops_add(ops, OP_CONSTANT, .value = (int64_t)variant->tags[i]);
		ops_add(ops, OP_COMPARE, .index = OUTCOME_EQUAL);
		ops_add(ops, OP_OR);
	}
	ops_add(ops, variant->is_default ? OP_SKIP_IF_ZERO : OP_SKIP_IF_NONZERO, .value = 1);
	ops_add(ops, OP_FAIL, .index = VALUE_NOT_IN_SCOPE);
}

/* Where a member that depends on the content of its owner begins to count its offset. */
static struct location locate_dynamic(const struct value *owner, const struct source_member *member,
				      struct arena *arena)
{
	int64_t offset;
	const struct piece *memory = value_memory(owner, &offset);
	if (!memory)
		return location_missing(arena, value_status(owner) ? value_status(owner) : VALUE_UNSUPPORTED);
	scoped_vec op_list ops = { 0 };
	piece_push_address(memory, offset, 0, &ops);
	if (member->variant) {
		check_variant(member->variant, &ops);
	} else {
		ops_add(&ops, OP_PICK);
		ops_add(&ops, OP_LOAD, .size = 8);
		ops_add(&ops, OP_LOAD, .size = 8, .value = member->vtable_slot);
		ops_add(&ops, OP_ADD);
	}
	return location_of_piece(arena, (struct piece){ PIECE_MEMORY, .program = ops_finish(&ops, arena),
							.text = memory->text });
}

void value_enter_member(struct value *value, const struct source_member *member, struct arena *arena)
{
	if (member->variant || member->vtable_slot) {
		value->location = locate_dynamic(value, member, arena);
		value->bit_offset = 0;
	}
	value->type = member->type;
	value->bit_offset += member->bit_offset;
	value->bit_size = member->bit_size;
}

void value_enter_element(struct value *value, uint64_t index)
{
	value->type = source_type_target(value->type);
	value->bit_offset += 8 * index * value->type->size;
}

struct member_search {
	const char *name;
	struct nearest *nearest; /* or NULL */
	struct arena *arena;
	size_t visited;
};

static bool search_members(struct value *value, struct member_search *search)
{
	size_t count;
	const struct source_member *members = source_type_members(value->type, &count);
	if (++search->visited > MEMBER_SEARCH_LIMIT)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (members[i].name && !strcmp(members[i].name, search->name)) {
			value_enter_member(value, &members[i], search->arena);
			return true;
		}
		if (members[i].name && search->nearest && !members[i].is_artificial)
			nearest_offer(search->nearest, members[i].name);
	}
	/* Anonymous members are the type's own, and hide those of its bases, which come first. */
	for (size_t i = count; i-- > 0;) {
		struct value inner = *value;
		if (members[i].name)
			continue;
		value_enter_member(&inner, &members[i], search->arena);
		if (search_members(&inner, search)) {
			*value = inner;
			return true;
		}
	}
	return false;
}

bool value_find_member(struct value *value, const char *name, struct arena *arena)
{
	return search_members(value, &(struct member_search){ .name = name, .arena = arena });
}

static struct error *refuse(const struct value *value, const struct expression *accessor, const char *lack)
{
	if (value->type->kind == SOURCE_WORD || value->type->kind == SOURCE_BYTES)
		return error_new(
			ERROR_USAGE,
			"cannot read '%.*s', as the type of '%.*s' is not known; use +OFFSET(%.*s):TYPE",
			SPELLED(accessor), SPELLED(accessor->left), SPELLED(accessor->left));
	return error_new(ERROR_USAGE, "cannot read '%.*s': '%.*s' has the type '%s', which %s",
			 SPELLED(accessor), SPELLED(accessor->left), source_type_name(value->type), lack);
}

/* Makes every read of the value fail unless the index is below its length. */
static void check_index(struct value *value, int64_t index, struct arena *arena)
{
	struct piece piece = value->location.pieces[0];
	scoped_vec op_list ops = { 0 };
	ops_append(&ops, value->length);
	if (value->type->is_text)
		ops_apply_constant(&ops, OP_AND, (int64_t)~TEXT_CUT);
	ops_add(&ops, OP_CONSTANT, .value = index);
	ops_add(&ops, OP_COMPARE, .index = OUTCOME_GREATER);
	ops_add(&ops, OP_SKIP_IF_NONZERO, .value = 1);
	ops_add(&ops, OP_FAIL, .index = VALUE_BAD_ADDRESS);
	ops_append(&ops, piece.program);
	piece.program = ops_finish(&ops, arena);
	value->location = location_of_piece(arena, piece);
	value->length = (struct program){ 0 };
}

static struct error *access_index(struct value *value, const struct expression *accessor, int64_t index,
				  struct arena *arena)
{
	const struct source_type *type = value->type;
	if (type->kind != SOURCE_ARRAY && type->kind != SOURCE_POINTER)
		return refuse(value, accessor, "is neither a pointer nor an array");
	const struct source_type *element = source_type_target(type);
	if (element->kind == SOURCE_VOID || (index && !element->size))
		return error_hint(refuse(value, accessor, "does not tell what is there"),
				  "use +OFFSET(%.*s):TYPE", SPELLED(accessor->left));
	int64_t offset;
	const struct piece *memory = type->may_extend ? value_memory(value, &offset) : NULL;
	bool is_open = type->is_incomplete || (memory && !memory->trust.to);
	if (type->kind == SOURCE_ARRAY && !is_open && (uint64_t)index >= type->count)
		return error_new(ERROR_USAGE,
				 "index %" PRId64 " is out of bounds: '%.*s' has %" PRIu64
				 " elements, from 0 to %" PRIu64,
				 index, SPELLED(accessor->left), type->count, type->count - 1);
	if (__builtin_mul_overflow(index, element->size, &offset) || offset >= FARTHEST_OFFSET ||
	    offset <= -FARTHEST_OFFSET || (index < 0 && type->kind == SOURCE_ARRAY))
		return error_new(ERROR_USAGE, "index %" PRId64 " is out of bounds for '%.*s'", index,
				 SPELLED(accessor->left));
	if (value->length.count)
		check_index(value, index, arena);
	if (type->kind == SOURCE_ARRAY)
		value_enter_element(value, (uint64_t)index);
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
		TRY(access_index(&owner, accessor, 0, arena));
	if (owner.type->kind != SOURCE_STRUCT)
		return refuse(value, accessor, "has no members");
	if (owner.type->is_incomplete)
		return error_hint(
			refuse(value, accessor, "the debug information declares but does not define"),
			"use +OFFSET(%.*s):TYPE, or build with clang's -fstandalone-debug",
			SPELLED(accessor->left));
	*value = owner;
	if (value_find_member(value, accessor->text, arena))
		return NULL;
	scoped(nearest_deinit) struct nearest nearest = { .wanted = accessor->text };
	search_members(value, &(struct member_search){
				      .name = accessor->text, .nearest = &nearest, .arena = arena });
	return nearest_hint(&nearest, error_new(ERROR_USAGE, "'%s' has no member '%s'",
						source_type_name(owner.type), accessor->text));
}

static struct error *access_address(struct value *value, const struct expression *accessor,
				    struct arena *arena)
{
	if (value->bit_size)
		return error_new(ERROR_USAGE, "'%.*s' is a bit-field, and has no address",
				 SPELLED(accessor->left));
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
				 .moment = value->moment };
	return NULL;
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
		return access_index(value, accessor, 0, arena);
	case EXPRESSION_ADDRESS:
		return access_address(value, accessor, arena);
	default:
		return access_offset(value, accessor, arena);
	}
}
