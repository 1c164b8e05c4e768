/*
 * The types of libstdc++, whose members begin with _M_, and of libc++, whose members begin with two
 * underscores. Up to version 19, libc++ keeps a member that has an allocator beside it in a "compressed
 * pair", as its first `__value_`. From version 20 on it declares the member itself.
 */
#include <dwarf.h>
#include <string.h>

#include "resolve/dwarf/die.h"
#include "resolve/value/library.h"

/* The most alternatives of a variant, or elements of a tuple. */
#define PART_LIMIT 256

typedef VEC(struct source_member) part_list;

static const struct source_type bit_type = { SOURCE_BOOL, .size = 1, .name = "bool" };

static struct source_member own(struct layout *layout, const char *paths)
{
	return layout_part(layout, layout_whole(layout), paths);
}

static struct source_member own_pointer(struct layout *layout, const char *paths)
{
	return layout_pointer(layout, layout_whole(layout), paths);
}

static bool is_instance(struct source_member part, const char *template)
{
	return !strncmp(part_type_name(part), template, strlen(template));
}

static void gnu_string(struct layout *layout)
{
	struct source_member data = own_pointer(layout, "_M_dataplus._M_p");
	formula_push(layout, data);
	formula_push(layout, own(layout, "_M_string_length"));
	layout_text(layout, layout_target(layout, data));
	/* A short text lies where a long one has its capacity. */
	ops_add(&layout->ops, OP_PICK);
	ops_add(&layout->ops, OP_CONSTANT, .value = (int64_t)own(layout, "_M_local_buf").type->count);
	ops_add(&layout->ops, OP_COMPARE, .index = OUTCOME_LESS);
	size_t is_short = ops_open(&layout->ops, OP_SKIP_IF_NONZERO);
	formula_push(layout, own(layout, "_M_allocated_capacity"));
	formula_require_at_most(layout);
	ops_close(&layout->ops, is_short);
	layout->library.check = formula_finish(layout);
}

/*
 * clang gives no definition of std::string and std::wstring, or none of the struct around their pointer,
 * since libstdc++ instantiates them. The name has the tag of an ABI, which fixes the layout.
 */
static void gnu_declared_string(struct layout *layout)
{
	static const struct source_type wide = { SOURCE_INTEGER, 4, true, .is_wide_character = true,
						 .name = "wchar_t" };
	layout_expect(layout, layout->type->is_incomplete || layout->type->size == 32);
	if (layout->is_unknown)
		return;
	formula_push(layout, (struct source_member){ .type = &source_text_pointer });
	formula_push(layout, (struct source_member){ .type = &source_text_pointer, .bit_offset = 64 });
	layout_text(layout,
		    is_instance(layout_whole(layout), "basic_string<char") ? &source_character : &wide);
	((struct source_type *)layout->type)->size = 32;
}

/* One bit tells a long string from one that lies in the object. Before version 15 it is the size's lowest. */
static void llvm_string(struct layout *layout)
{
	struct source_member forms = own(layout, "__rep_|__r_.__value_");
	struct source_member data = layout_pointer(layout, forms, "__l.__data_");
	struct source_member buffer = layout_part(layout, forms, "__s.__data_");
	struct source_member short_size = layout_part(layout, forms, "__s.__size_");
	struct source_member is_long;
	if (!part_find(forms, "__s.__is_long_", &is_long)) {
		layout_expect(layout, short_size.bit_offset == forms.bit_offset && !short_size.bit_size);
		is_long = short_size;
		is_long.bit_size = 1;
		short_size.bit_offset++;
		short_size.bit_size = 7;
	}
	formula_push(layout, is_long);
	size_t if_short = ops_open(&layout->ops, OP_SKIP_IF_ZERO);
	formula_push(layout, data);
	formula_push(layout, layout_part(layout, forms, "__l.__size_"));
	size_t done = ops_open(&layout->ops, OP_SKIP);
	ops_close(&layout->ops, if_short);
	ops_add(&layout->ops, OP_OWN_ADDRESS, .value = (int64_t)(buffer.bit_offset / 8));
	formula_push(layout, short_size);
	ops_require(&layout->ops, 0, OUTCOME_LESS, (int64_t)buffer.type->count, VALUE_BAD_LENGTH);
	ops_close(&layout->ops, done);
	layout_text(layout, layout_target(layout, data));
}

static void string_view(struct layout *layout)
{
	struct source_member data = own_pointer(layout, "_M_str|__data_|__data");
	formula_push(layout, data);
	formula_push(layout, own(layout, "_M_len|__size_|__size"));
	layout_text(layout, layout_target(layout, data));
}

/* A span whose size is a constant has that only as its template's argument. */
static void span(struct layout *layout)
{
	struct source_member data = own_pointer(layout, "_M_ptr|__data_|__data");
	struct source_member size;
	Dwarf_Die extent;
	formula_push(layout, data);
	if (part_find(layout_whole(layout), "_M_extent._M_extent_value|__size_|__size", &size))
		formula_push(layout, size);
	else if (part_template_argument(layout_whole(layout), 1, &extent) &&
		 dwarf_hasattr(&extent, DW_AT_const_value) &&
		 die_number(&extent, DW_AT_const_value) < INT32_MAX)
		ops_add(&layout->ops, OP_CONSTANT, .value = (int64_t)die_number(&extent, DW_AT_const_value));
	else
		layout_expect(layout, false);
	layout->library.is_view = true;
	layout_sequence(layout, layout_target(layout, data));
}

static void vector(struct layout *layout)
{
	struct source_member begin = own_pointer(layout, "_M_impl._M_start|__begin_");
	struct source_member end = own_pointer(layout, "_M_impl._M_finish|__end_");
	const struct source_type *element = layout_target(layout, begin);
	formula_push(layout, begin);
	formula_push(layout, end);
	ops_add(&layout->ops, OP_PICK, .index = 1);
	ops_add(&layout->ops, OP_SUBTRACT);
	formula_count_elements(layout, element->size);
	layout_sequence(layout, element);
	formula_push(layout, end);
	formula_push(layout, own_pointer(layout, "_M_impl._M_end_of_storage|__cap_|__end_cap_.__value_"));
	formula_require_at_most(layout);
	ops_add(&layout->ops, OP_DROP);
	layout->library.check = formula_finish(layout);
}

/* Finishes the extent of a vector<bool>. Its words are little-endian, so they can be read as bytes. */
static void finish_bits(struct layout *layout, struct source_member words)
{
	layout_sequence(layout, &bit_type);
	ops_add(&layout->ops, OP_PICK);
	formula_apply(layout, OP_DIVIDE, 8);
	formula_push(layout, words);
	ops_add(&layout->ops, OP_ADD);
	ops_add(&layout->ops, OP_LOAD, .size = 1);
	ops_add(&layout->ops, OP_SWAP);
	formula_apply(layout, OP_REMAINDER, 8);
	ops_add(&layout->ops, OP_SHIFT_RIGHT);
	formula_apply(layout, OP_AND, 1);
	layout->library.locate = formula_finish(layout);
	layout->library.is_packed = true;
}

static void gnu_bits(struct layout *layout)
{
	struct source_member words = own_pointer(layout, "_M_impl._M_start._M_p");
	ops_add(&layout->ops, OP_CONSTANT);
	formula_push_difference(layout, own(layout, "_M_impl._M_finish._M_p"), words);
	ops_require(&layout->ops, 0, OUTCOME_LESS, LARGEST_TYPE, VALUE_BAD_LENGTH);
	formula_apply(layout, OP_MULTIPLY, 8);
	formula_push(layout, own(layout, "_M_impl._M_finish._M_offset"));
	ops_add(&layout->ops, OP_ADD);
	finish_bits(layout, words);
	formula_push_difference(layout, own(layout, "_M_impl._M_end_of_storage"), words);
	formula_apply(layout, OP_MULTIPLY, 8);
	formula_require_at_most(layout);
	layout->library.check = formula_finish(layout);
}

static void llvm_bits(struct layout *layout)
{
	struct source_member words = own_pointer(layout, "__begin_");
	ops_add(&layout->ops, OP_CONSTANT);
	formula_push(layout, own(layout, "__size_"));
	finish_bits(layout, words);
	formula_push(layout, own(layout, "__cap_|__cap_alloc_.__value_"));
	ops_require(&layout->ops, 0, OUTCOME_LESS, LARGEST_TYPE / sizeof(uint64_t), VALUE_BAD_LENGTH);
	formula_apply(layout, OP_MULTIPLY, 8 * layout_target(layout, words)->size);
	formula_require_at_most(layout);
	layout->library.check = formula_finish(layout);
}

/* bytes -- address. A deque has an array of pointers to blocks, and `bytes` counts from the first block. */
static void finish_blocks(struct layout *layout, struct source_member blocks, uint64_t block_size)
{
	ops_add(&layout->ops, OP_PICK);
	formula_apply(layout, OP_DIVIDE, block_size);
	formula_apply(layout, OP_MULTIPLY, sizeof(uint64_t));
	formula_push(layout, blocks);
	ops_add(&layout->ops, OP_ADD);
	ops_add(&layout->ops, OP_LOAD, .size = sizeof(uint64_t));
	ops_add(&layout->ops, OP_SWAP);
	formula_apply(layout, OP_REMAINDER, block_size);
	ops_add(&layout->ops, OP_ADD);
	layout->library.locate = formula_finish(layout);
}

/* The size of a block is a constant in the library's code, so each read compares it with a real block's. */
static void gnu_deque(struct layout *layout)
{
	struct source_member start = own(layout, "_M_impl._M_start");
	struct source_member finish = own(layout, "_M_impl._M_finish");
	struct source_member front = layout_pointer(layout, start, "_M_cur");
	struct source_member first = layout_pointer(layout, start, "_M_first");
	struct source_member blocks = layout_pointer(layout, start, "_M_node");
	const struct source_type *element = layout_target(layout, front);
	uint64_t block_size = MAX(512 / MAX(element->size, 1), 1) * element->size;
	/* That size stays on the stack, in place of the address that a deque does not have. */
	formula_push_difference(layout, layout_part(layout, start, "_M_last"), first);
	ops_require(&layout->ops, 0, OUTCOME_EQUAL, (int64_t)block_size, VALUE_BAD_LENGTH);
	formula_push_difference(layout, layout_part(layout, finish, "_M_node"), blocks);
	formula_apply(layout, OP_DIVIDE, sizeof(uint64_t));
	formula_push(layout, own(layout, "_M_impl._M_map_size"));
	formula_require_at_most(layout);
	formula_apply(layout, OP_MULTIPLY, block_size);
	formula_push_difference(layout, layout_part(layout, finish, "_M_cur"),
				layout_part(layout, finish, "_M_first"));
	ops_require(&layout->ops, 0, OUTCOME_LESS, (int64_t)block_size, VALUE_BAD_LENGTH);
	ops_add(&layout->ops, OP_ADD);
	formula_push_difference(layout, front, first);
	ops_require(&layout->ops, 0, OUTCOME_LESS, (int64_t)block_size, VALUE_BAD_LENGTH);
	ops_add(&layout->ops, OP_SUBTRACT);
	formula_count_elements(layout, element->size);
	layout_sequence(layout, element);

	formula_apply(layout, OP_MULTIPLY, element->size);
	formula_push_difference(layout, front, first);
	ops_add(&layout->ops, OP_ADD);
	finish_blocks(layout, blocks, block_size);
}

/* The size of a block is part of libc++'s ABI. The debug information declares it, but has not its value. */
static void llvm_deque(struct layout *layout)
{
	struct source_member blocks = own_pointer(layout, "__map_.__begin_");
	struct source_member start = own(layout, "__start_");
	const struct source_type *element =
		layout_target(layout, (struct source_member){ .type = layout_target(layout, blocks) });
	layout_expect(layout, element->size);
	uint64_t in_block = MAX(4096 / MAX(element->size, 1), 16);
	ops_add(&layout->ops, OP_CONSTANT);
	formula_push(layout, own(layout, "__size_.__value_|__size_"));
	layout_sequence(layout, element);

	formula_push(layout, start);
	formula_push_difference(layout, own(layout, "__map_.__end_"), blocks);
	formula_apply(layout, OP_DIVIDE, sizeof(uint64_t));
	formula_apply(layout, OP_MULTIPLY, in_block);
	ops_add(&layout->ops, OP_SWAP);
	ops_add(&layout->ops, OP_SUBTRACT);
	ops_require(&layout->ops, 0, OUTCOME_LESS, LARGEST_TYPE, VALUE_BAD_LENGTH);
	formula_require_at_most(layout);
	layout->library.check = formula_finish(layout);

	formula_push(layout, start);
	ops_add(&layout->ops, OP_ADD);
	formula_apply(layout, OP_MULTIPLY, element->size);
	finish_blocks(layout, blocks, in_block * element->size);
}

static void array(struct layout *layout)
{
	struct source_member elements = own(layout, "_M_elems|__elems_");
	layout_expect(layout, elements.type->kind == SOURCE_ARRAY &&
				      elements.type->target->size ==
					      layout_type_argument(layout, layout_whole(layout))->size);
	layout_wrap(layout, LIBRARY_WRAPPER, elements);
}

static void atomic(struct layout *layout)
{
	layout_wrap(layout, LIBRARY_WRAPPER, own(layout, "_M_i|_M_base._M_i|_M_b._M_p|_M_fp|__a_.__a_value"));
}

static void optional(struct layout *layout)
{
	struct source_member content = own(layout, "_M_payload._M_payload._M_value|__val_");
	content.variant = layout_condition(layout, own(layout, "_M_payload._M_engaged|__engaged_"), true);
	layout_wrap(layout, LIBRARY_OPTIONAL, content);
}

/* The parts are named as those of Rust's tuples are, which is what `.0` stands for. */
static void finish_numbered(struct layout *layout, enum library_kind kind, part_list *parts)
{
	vec_for_each(part, parts) {
		layout_expect(layout, part->type);
		part->name = arena_format(layout->arena, "__%zu", (size_t)(part - parts->items));
		part->is_base = false;
	}
	layout->library.kind = kind;
	layout->library.parts = arena_copy_vec(layout->arena, parts);
	layout->library.part_count = parts->count;
}

/* Both libraries nest unions: each has one alternative, and a union of the rest. */
static void variant(struct layout *layout)
{
	struct source_member rest = own(layout, "_M_u|__impl_.__data|__impl.__data");
	struct source_member index = own(layout, "_M_index|__impl_.__index|__impl.__index");
	scoped_vec part_list parts = { 0 };
	for (struct source_member part;
	     parts.count < PART_LIMIT && part_find(rest, "_M_first._M_storage|__head.__value", &part);
	     rest = layout_part(layout, rest, "_M_rest|__tail")) {
		if (is_instance(part, "__aligned_membuf<"))
			part.type = layout_type_argument(layout, part);
		part.variant = layout_condition(layout, index, parts.count);
		vec_push(&parts, part);
	}
	layout_expect(layout, parts.count && parts.count < PART_LIMIT);
	finish_numbered(layout, LIBRARY_VARIANT, &parts);
}

/* Each element lies in a base whose name has its index. An element of an empty class is that base's base. */
static void add_elements(struct layout *layout, struct source_member owner, part_list *parts, size_t *visited)
{
	size_t count;
	const struct source_member *members = source_type_members(owner.type, &count);
	layout_expect(layout, !owner.type->is_incomplete && ++*visited < PART_LIMIT);
	for (size_t i = 0; i < count && !layout->is_unknown; i++) {
		struct source_member base = members[i];
		base.bit_offset += owner.bit_offset;
		if (is_instance(base, "_Tuple_impl<") || is_instance(base, "__tuple_impl<"))
			add_elements(layout, base, parts, visited);
		if (!is_instance(base, "_Head_base<") && !is_instance(base, "__tuple_leaf<"))
			continue;
		size_t index = strtoul(strchr(part_type_name(base), '<') + 1, NULL, 10);
		size_t held;
		const struct source_member *element = source_type_members(base.type, &held);
		layout_expect(layout, index < PART_LIMIT && held == 1);
		if (layout->is_unknown)
			return;
		while (parts->count <= index)
			vec_push(parts, (struct source_member){ 0 });
		parts->items[index] = *element;
		parts->items[index].bit_offset += base.bit_offset;
	}
}

static void tuple(struct layout *layout)
{
	scoped_vec part_list parts = { 0 };
	add_elements(layout, layout_whole(layout), &parts, &(size_t){ 0 });
	layout_expect(layout, parts.count);
	finish_numbered(layout, LIBRARY_TUPLE, &parts);
}

static void gnu_unique_pointer(struct layout *layout)
{
	struct source_member pair = own(layout, "_M_t._M_t");
	const struct library_type *tuple = source_type_library(pair.type);
	layout_expect(layout, tuple && tuple->kind == LIBRARY_TUPLE);
	if (layout->is_unknown)
		return;
	struct source_member pointer = tuple->parts[0];
	pointer.bit_offset += pair.bit_offset;
	layout_point(layout, pointer, layout_target(layout, pointer), 0);
}

static void smart_pointer(struct layout *layout)
{
	struct source_member pointer = own_pointer(layout, "_M_ptr|__ptr_.__value_|__ptr_");
	layout_point(layout, pointer, layout_target(layout, pointer), 0);
}

static void list(struct layout *layout)
{
	layout_counted(layout, own(layout, "_M_impl._M_node._M_size|__size_|__size_alloc_.__value_"));
}

static void tree(struct layout *layout)
{
	layout_counted(layout,
		       own(layout, "_M_t._M_impl._M_node_count|__tree_.__size_|__tree_.__pair3_.__value_"));
}

static void hash_table(struct layout *layout)
{
	layout_counted(layout, own(layout, "_M_h._M_element_count|__table_.__size_|__table_.__p2_.__value_"));
}

/* A std::pair needs no row, since its members are what its users know. */
const struct recogniser cxx_recognisers[] = {
	{ "std::", "basic_string<", gnu_string, true },
	{ "std::", "basic_string<", llvm_string, true },
	{ "std::__cxx11::", "basic_string<char, std::char_traits<char>, std::allocator<char> >",
	  gnu_declared_string, true },
	{ "std::__cxx11::", "basic_string<wchar_t, std::char_traits<wchar_t>, std::allocator<wchar_t> >",
	  gnu_declared_string, true },
	{ "std::", "basic_string_view<", string_view, true },
	{ "std::", "span<", span, false },
	{ "std::", "vector<bool,", gnu_bits, false },
	{ "std::", "vector<bool,", llvm_bits, false },
	{ "std::", "vector<", vector, false },
	{ "std::", "deque<", gnu_deque, false },
	{ "std::", "deque<", llvm_deque, false },
	{ "std::", "array<", array, false },
	{ "std::", "atomic<", atomic, false },
	{ "std::", "optional<", optional, false },
	{ "std::", "variant<", variant, false },
	{ "std::", "tuple<", tuple, false },
	{ "std::", "unique_ptr<", gnu_unique_pointer, false },
	{ "std::", "unique_ptr<", smart_pointer, false },
	{ "std::", "shared_ptr<", smart_pointer, false },
	{ "std::", "list<", list, false },
	{ "std::", "map<", tree, false },
	{ "std::", "multimap<", tree, false },
	{ "std::", "set<", tree, false },
	{ "std::", "multiset<", tree, false },
	{ "std::", "unordered_", hash_table, false },
	{ 0 },
};
