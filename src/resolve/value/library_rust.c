/*
 * The types of Rust's library, and its enums. The library wraps pointers and numbers in structs that only
 * restrict their values, such as NonNull, and those change from release to release. So they are looked
 * through, whatever they are called.
 */
#include <dwarf.h>
#include <string.h>

#include "resolve/dwarf/die.h"
#include "resolve/value/library.h"

/* How deep wrappers are followed; damaged types may have cycles. */
#define DEPTH_LIMIT 8

/* Follows the path, and then goes into each struct that has only one member that takes any room. */
static struct source_member unwrapped(struct layout *layout, struct source_member owner, const char *paths)
{
	struct source_member part = layout_part(layout, owner, paths);
	for (size_t depth = 0; depth < DEPTH_LIMIT; depth++) {
		size_t count;
		const struct source_member *member = source_type_members(part.type, &count);
		while (count && (member->type->size != part.type->size || member->variant)) {
			member++;
			count--;
		}
		if (!count)
			break;
		part.type = member->type;
	}
	return part;
}

static struct source_member own(struct layout *layout, const char *paths)
{
	return unwrapped(layout, layout_whole(layout), paths);
}

static void text_slice(struct layout *layout)
{
	formula_push(layout, own(layout, "data_ptr"));
	formula_push(layout, own(layout, "length"));
	layout_text(layout, &source_character);
}

static void slice(struct layout *layout)
{
	struct source_member data = own(layout, "data_ptr");
	formula_push(layout, data);
	formula_push(layout, own(layout, "length"));
	layout_sequence(layout, layout_target(layout, data));
	layout->library.is_view = *part_type_name(layout_whole(layout)) == '&';
}

static void string(struct layout *layout)
{
	formula_push(layout, own(layout, "vec.buf.inner.ptr|vec.buf.ptr"));
	formula_push(layout, own(layout, "vec.len"));
	layout_text(layout, &source_character);
	layout_capacity(layout, own(layout, "vec.buf.inner.cap|vec.buf.cap"));
}

/* Newer releases point at bytes, so only the template's argument tells what the elements are. */
static void vec(struct layout *layout)
{
	const struct source_type *element = layout_type_argument(layout, layout_whole(layout));
	formula_push(layout, own(layout, "buf.inner.ptr|buf.ptr"));
	formula_push(layout, own(layout, "len"));
	layout_sequence(layout, element);
	if (element->size)
		layout_capacity(layout, own(layout, "buf.inner.cap|buf.cap"));
}

/* A ring. Older releases have no length, but the indexes of both ends, of which `tail` is the front. */
static void vec_deque(struct layout *layout)
{
	const struct source_type *element = layout_type_argument(layout, layout_whole(layout));
	struct source_member capacity = own(layout, "buf.inner.cap|buf.cap");
	struct source_member front = own(layout, "tail|head");
	struct source_member length;
	layout_expect(layout, element->size);
	ops_add(&layout->ops, OP_CONSTANT);
	if (part_find(layout_whole(layout), "len", &length)) {
		formula_push(layout, length);
	} else {
		formula_push_difference(layout, own(layout, "head"), own(layout, "tail"));
		formula_push(layout, capacity);
		formula_apply(layout, OP_SUBTRACT, 1);
		ops_add(&layout->ops, OP_AND);
	}
	layout_sequence(layout, element);
	layout_capacity(layout, capacity);

	formula_push(layout, front);
	ops_add(&layout->ops, OP_ADD);
	formula_push(layout, capacity);
	ops_add(&layout->ops, OP_REMAINDER);
	formula_apply(layout, OP_MULTIPLY, element->size);
	formula_push(layout, own(layout, "buf.inner.ptr|buf.ptr"));
	ops_add(&layout->ops, OP_ADD);
	layout->library.locate = formula_finish(layout);
}

/* An Rc or an Arc points at its two counts, and its value comes after those. */
static struct source_member counted_value(struct layout *layout, struct source_member pointer)
{
	return layout_part(layout, (struct source_member){ .type = layout_target(layout, pointer) },
			   "value|data");
}

static void counted_pointer(struct layout *layout)
{
	struct source_member pointer = own(layout, "ptr");
	struct source_member value = counted_value(layout, pointer);
	layout_point(layout, pointer, value.type, value.bit_offset / 8);
}

static void counted_slice(struct layout *layout)
{
	struct source_member wide = own(layout, "ptr");
	struct source_member data = layout_part(layout, wide, "data_ptr");
	struct source_member first = counted_value(layout, data);
	formula_push(layout, data);
	formula_apply(layout, OP_ADD, first.bit_offset / 8);
	formula_push(layout, layout_part(layout, wide, "length"));
	const char *argument = strchr(part_type_name(layout_whole(layout)), '<') + 1;
	if (*argument == '[')
		layout_sequence(layout, first.type);
	else
		layout_text(layout, &source_character);
	layout_expect(layout, *argument == '[' || strcspn(argument, ",>") == strlen("str"));
}

static void cell(struct layout *layout)
{
	layout_wrap(layout, LIBRARY_WRAPPER, layout_part(layout, layout_whole(layout), "value"));
}

static void atomic(struct layout *layout)
{
	layout_wrap(layout, LIBRARY_WRAPPER, own(layout, "v|p"));
}

static void hash_table(struct layout *layout)
{
	layout_counted(layout, own(layout, "base.table.table.items|base.map.table.table.items"));
}

static void counted(struct layout *layout)
{
	layout_counted(layout, own(layout, "length|map.length|len"));
}

/* Whether no value of the type can exist, as of Infallible, which is an enum with no variants. */
static bool is_uninhabited(const struct source_type *type, size_t *budget)
{
	if (!type->dwarf || !*budget)
		return false;
	--*budget;
	size_t count;
	const struct source_member *members = source_type_members(type, &count);
	die_for_each_child(child, &type->dwarf->die) {
		if (dwarf_tag(&child) == DW_TAG_variant_part)
			return !count;
	}
	for (size_t i = 0; i < count; i++) {
		if (is_uninhabited(members[i].type, budget))
			return true;
	}
	return !strcmp(part_type_name((struct source_member){ .type = type }), "!");
}

/* A variant with one numbered field, such as Some(1), stands for that field. */
static void unwrap_variant(struct layout *layout, const struct source_member *variant)
{
	size_t count;
	const struct source_member *field = source_type_members(variant->type, &count);
	if (count != 1 || !field->name || strcmp(field->name, "__0") != 0 || !variant->type->dwarf)
		return;
	struct library_type wrapper = { LIBRARY_WRAPPER, .content = field };
	((struct source_type *)variant->type)->library =
		arena_copy(layout->arena, &wrapper, 1, sizeof(wrapper));
	if (strcmp(variant->name, "Some") != 0 ||
	    strncmp(part_type_name(layout_whole(layout)), "Option<", 7) != 0)
		return;
	struct source_member content = *field;
	content.bit_offset += variant->bit_offset;
	content.variant = variant->variant;
	layout_wrap(layout, LIBRARY_VARIANT, content);
}

/* An enum of which only one variant can exist has no tag, but the debug information still lists them all. */
void recognise_rust_enum(struct layout *layout)
{
	bool is_enum = false;
	die_for_each_child(child, &layout->type->dwarf->die)
		is_enum |= dwarf_tag(&child) == DW_TAG_variant_part;
	size_t count = 0;
	const struct source_member *members = is_enum ? source_type_members(layout->type, &count) : NULL;
	scoped_vec VEC(struct source_member) parts = { 0 };
	for (size_t i = 0; i < count; i++) {
		layout_expect(layout, members[i].name && members[i].type->kind == SOURCE_STRUCT);
		if (members[i].variant || !is_uninhabited(members[i].type, &(size_t){ 64 }))
			vec_push(&parts, members[i]);
	}
	layout_expect(layout, parts.count);
	size_t untagged = 0;
	vec_for_each(part, &parts) {
		layout_expect(layout, part->variant || parts.count == 1);
		untagged += !part->variant || part->variant->is_default;
	}
	layout_expect(layout, untagged <= 1);
	if (layout->is_unknown)
		return;
	vec_for_each(part, &parts)
		unwrap_variant(layout, part);
	layout->library.kind = LIBRARY_VARIANT;
	layout->library.parts = arena_copy_vec(layout->arena, &parts);
	layout->library.part_count = parts.count;
}

/* The debug information describes a Box of one value as the pointer that it is. */
const struct recogniser rust_recognisers[] = {
	{ "", "&str", text_slice, true },
	{ "", "&mut str", text_slice, true },
	{ "", "alloc::boxed::Box<str,", text_slice, true },
	{ "alloc::string::", "String", string, true },
	{ "alloc::", "Rc<str", counted_slice, true },
	{ "alloc::", "Arc<str", counted_slice, true },
	{ "", "&[", slice, false },
	{ "", "&mut [", slice, false },
	{ "", "alloc::boxed::Box<[", slice, false },
	{ "alloc::", "Vec<", vec, false },
	{ "alloc::", "VecDeque<", vec_deque, false },
	{ "alloc::", "Rc<[", counted_slice, false },
	{ "alloc::", "Arc<[", counted_slice, false },
	{ "alloc::", "Rc<", counted_pointer, false },
	{ "alloc::", "Arc<", counted_pointer, false },
	{ "core::cell::", "Cell<", cell, false },
	{ "core::cell::", "RefCell<", cell, false },
	{ "core::cell::", "UnsafeCell<", cell, false },
	{ "core::sync::atomic::", "Atomic", atomic, false },
	{ "std::collections::", "HashMap<", hash_table, false },
	{ "std::collections::", "HashSet<", hash_table, false },
	{ "alloc::collections::", "BTreeMap<", counted, false },
	{ "alloc::collections::", "BTreeSet<", counted, false },
	{ "alloc::collections::", "LinkedList<", counted, false },
	{ 0 },
};
