#include "resolve/value/library.h"

#include <dwarf.h>
#include <string.h>

#include "resolve/dwarf/die.h"

/* How many bases and anonymous members are searched for one name; damaged types may have cycles. */
#define VISIT_LIMIT 128

static const struct source_type opaque = { SOURCE_OPAQUE, .name = "unreadable" };

/* Unlike C++, this takes the first of several bases that have the name, as libc++'s pairs need. */
static bool enter(struct source_member *part, const char *name, size_t length, size_t *visited)
{
	size_t count;
	const struct source_member *members = source_type_members(part->type, &count);
	for (int is_unnamed = 0; is_unnamed < 2; is_unnamed++) {
		for (const struct source_member *member = members; member < members + count; member++) {
			if ((member->name == NULL) != is_unnamed || member->is_static ||
			    member->vtable_slot || member->variant)
				continue;
			struct source_member inner = *member;
			inner.bit_offset += part->bit_offset;
			if (is_unnamed ? ++*visited < VISIT_LIMIT && enter(&inner, name, length, visited)
				       : !strncmp(member->name, name, length) && !member->name[length]) {
				*part = inner;
				return true;
			}
		}
	}
	return false;
}

bool part_find(struct source_member owner, const char *paths, struct source_member *part)
{
	for (const char *at = paths; at; at = strchr(at, '|') ? strchr(at, '|') + 1 : NULL) {
		*part = owner;
		for (size_t length; enter(part, at, length = strcspn(at, ".|"), &(size_t){ 0 });
		     at += length + 1) {
			if (at[length] != '.')
				return true;
		}
	}
	*part = (struct source_member){ .type = &opaque };
	return false;
}

const char *part_type_name(struct source_member part)
{
	return (part.type->dwarf ? dwarf_diename(&part.type->dwarf->die) : NULL) ?: "";
}

bool part_template_argument(struct source_member part, size_t index, Dwarf_Die *argument)
{
	if (!part.type->dwarf)
		return false;
	die_for_each_child(child, &part.type->dwarf->die) {
		int tag = dwarf_tag(&child);
		*argument = child;
		if ((tag == DW_TAG_template_type_parameter || tag == DW_TAG_template_value_parameter) &&
		    !index--)
			return true;
	}
	return false;
}

struct source_member layout_part(struct layout *layout, struct source_member owner, const char *paths)
{
	struct source_member part;
	layout_expect(layout, part_find(owner, paths, &part));
	return part;
}

/* An allocator may have a class of its own for pointers, whose bytes need not be an address. */
struct source_member layout_pointer(struct layout *layout, struct source_member owner, const char *paths)
{
	struct source_member part = layout_part(layout, owner, paths);
	layout_expect(layout, part.type->kind == SOURCE_POINTER);
	return part;
}

const struct source_type *layout_target(struct layout *layout, struct source_member pointer)
{
	layout_expect(layout, pointer.type->kind == SOURCE_POINTER);
	return layout->is_unknown ? &opaque : source_type_target(pointer.type);
}

const struct source_type *layout_type_argument(struct layout *layout, struct source_member part)
{
	Dwarf_Die argument;
	layout_expect(layout, part_template_argument(part, 0, &argument));
	return layout->is_unknown
		       ? &opaque
		       : source_type_of(part.type->dwarf->table, part.type->dwarf->debug, &argument);
}

const struct source_variant *layout_condition(struct layout *layout, struct source_member tag, uint64_t value)
{
	layout_expect(layout, source_type_is_integral(tag.type) && !tag.bit_size);
	struct source_variant variant = { tag.bit_offset / 8, tag.type->size,
					  arena_copy(layout->arena, &value, 1, sizeof(value)),
					  .tag_count = 1 };
	return arena_copy(layout->arena, &variant, 1, sizeof(variant));
}

void layout_wrap(struct layout *layout, enum library_kind kind, struct source_member content)
{
	layout->library.kind = kind;
	layout->library.content = arena_copy(layout->arena, &content, 1, sizeof(content));
}

void layout_point(struct layout *layout, struct source_member pointer, const struct source_type *target,
		  uint64_t offset)
{
	bool is_array = layout_type_argument(layout, layout_whole(layout))->kind == SOURCE_ARRAY &&
			target->kind != SOURCE_ARRAY;
	pointer.type = source_type_new(layout->arena,
				       (struct source_type){ SOURCE_POINTER, .size = 8, .is_hex = true,
							     .has_one_target = !is_array, .target = target,
							     .name = source_type_name(layout->type) });
	layout_wrap(layout, LIBRARY_POINTER, pointer);
	layout->library.target_offset = offset;
}

void formula_push(struct layout *layout, struct source_member number)
{
	layout_expect(layout, source_type_is_integral(number.type) && !number.type->is_big_endian);
	ops_add(&layout->ops, OP_OWN_BITS, .size = (uint16_t)(number.bit_size ?: 8 * number.type->size),
		.value = (int64_t)number.bit_offset);
}

void formula_push_difference(struct layout *layout, struct source_member a, struct source_member b)
{
	formula_push(layout, a);
	formula_push(layout, b);
	ops_add(&layout->ops, OP_SUBTRACT);
}

void formula_apply(struct layout *layout, enum op_code code, uint64_t constant)
{
	bool is_power_of_two = __builtin_popcountll(constant) == 1;
	if (is_power_of_two && (code == OP_DIVIDE || code == OP_MULTIPLY)) {
		ops_apply_constant(&layout->ops, code == OP_DIVIDE ? OP_SHIFT_RIGHT : OP_SHIFT_LEFT,
				   __builtin_ctzll(constant));
		return;
	}
	bool is_mask = is_power_of_two && code == OP_REMAINDER;
	ops_add(&layout->ops, OP_CONSTANT, .value = (int64_t)(constant - is_mask));
	ops_add(&layout->ops, is_mask ? OP_AND : code);
}

/*
 * An exact division by an odd number is a multiplication by its inverse modulo 2^64, which is quicker. It
 * maps the multiples of that number to the smallest results, and so all other numbers to huge ones.
 */
void formula_count_elements(struct layout *layout, uint64_t size)
{
	layout_expect(layout, size);
	uint64_t power = size ? size & -size : 1;
	uint64_t odd = size / power;
	uint64_t inverse = odd;
	for (int right_bits = 3; right_bits < 64; right_bits *= 2)
		inverse *= 2 - odd * inverse;
	formula_apply(layout, OP_DIVIDE, power);
	formula_apply(layout, OP_MULTIPLY, inverse);
}

void formula_require_at_most(struct layout *layout)
{
	ops_add(&layout->ops, OP_PICK, .index = 1);
	ops_add(&layout->ops, OP_COMPARE, .index = OUTCOME_GREATER | OUTCOME_EQUAL);
	ops_fail_unless(&layout->ops, VALUE_BAD_LENGTH);
}

struct program formula_finish(struct layout *layout)
{
	struct program formula = ops_finish(&layout->ops, layout->arena);
	layout->ops.count = 0;
	return formula;
}

/* No program has more elements than fit in its memory. A negative count is refused in the same way. */
static void finish_extent(struct layout *layout, enum library_kind kind, uint64_t size)
{
	ops_require(&layout->ops, 0, OUTCOME_LESS, (int64_t)(LARGEST_TYPE / MAX(size, 1)), VALUE_BAD_LENGTH);
	layout->library.kind = kind;
	layout->library.extent = formula_finish(layout);
}

void layout_sequence(struct layout *layout, const struct source_type *element)
{
	layout_expect(layout, element->size || !element->is_incomplete);
	layout->library.element = element;
	finish_extent(layout, element->size ? LIBRARY_SEQUENCE : LIBRARY_COUNTED, element->size);
}

void layout_text(struct layout *layout, const struct source_type *element)
{
	layout_sequence(layout, element);
	if (element->is_character || element->is_wide_character)
		layout->library.kind = LIBRARY_TEXT;
}

void layout_counted(struct layout *layout, struct source_member count)
{
	ops_add(&layout->ops, OP_CONSTANT);
	formula_push(layout, count);
	finish_extent(layout, LIBRARY_COUNTED, sizeof(uint64_t));
}

void layout_capacity(struct layout *layout, struct source_member capacity)
{
	formula_push(layout, capacity);
	formula_require_at_most(layout);
	layout->library.check = formula_finish(layout);
}

static bool try_layout(struct source_type *type, void (*recognise)(struct layout *layout))
{
	struct layout layout = { type, .arena = &type->dwarf->table->arena };
	recognise(&layout);
	vec_deinit(&layout.ops);
	if (!layout.is_unknown) {
		type->library = arena_copy(layout.arena, &layout.library, 1, sizeof(layout.library));
		type->is_text = layout.library.kind == LIBRARY_TEXT;
	}
	return !layout.is_unknown;
}

static bool try_table(struct source_type *type, const struct recogniser *row, bool wants_text)
{
	const char *name = part_type_name((struct source_member){ .type = type });
	scoped_free char *qualified = NULL;
	for (; row->name; row++) {
		if (row->may_be_text != wants_text || strncmp(name, row->name, strlen(row->name)) != 0)
			continue;
		qualified = qualified ?: die_qualified_name(&type->dwarf->die);
		if (!strncmp(qualified, row->scope, strlen(row->scope)) && try_layout(type, row->recognise))
			return true;
	}
	return false;
}

void dwarf_type_recognise_text(struct source_type *type)
{
	if (!try_table(type, cxx_recognisers, true))
		try_table(type, rust_recognisers, true);
}

void dwarf_type_read_library(struct source_type *type)
{
	if (!try_table(type, cxx_recognisers, false) && !try_table(type, rust_recognisers, false) &&
	    die_language(&type->dwarf->die) == DW_LANG_Rust)
		try_layout(type, recognise_rust_enum);
}
