/*
 * In `p->x`, `*opt`, `v[i]` and `len(m)`, the operand is a struct that stands for something else, perhaps
 * through several layers, as an Arc<RefCell<Vec<T>>> does. This file decides how many layers each accessor
 * goes through. The members that implement the outermost layer stay reachable by their names.
 */
#include <string.h>

#include "expr/library.h"

static bool is_pointer(const struct source_type *type)
{
	return type->kind == SOURCE_POINTER || type->kind == SOURCE_REFERENCE;
}

/* The type one layer further in, or NULL. */
static const struct source_type *inside(const struct source_type *type)
{
	const struct library_type *library = source_type_library(type);
	return is_pointer(type)		     ? source_type_target(type)
	       : library && library->content ? library->content->type
					     : NULL;
}

static struct error *go_inside(struct compiler *compiler, struct value *value)
{
	if (is_pointer(value->type))
		return compile_target(compiler, value);
	value_enter_content(value, compiler->arena);
	return NULL;
}

static const struct source_member *find_part(const struct source_type *type, const char *name)
{
	const struct library_type *library = source_type_library(type);
	for (size_t i = 0; library && i < library->part_count; i++) {
		if (!strcmp(library->parts[i].name, name))
			return &library->parts[i];
	}
	return NULL;
}

static bool asks_for_index(const struct source_type *type, const char *name)
{
	const struct library_type *library = source_type_library(type);
	return library && library->kind == LIBRARY_VARIANT && !library->content && !strcmp(name, "index") &&
	       !find_part(type, name);
}

/*
 * How many layers lie before the struct that has the member. What implements an inner layer yields to what
 * that layer holds, so `rc.value` is the program's own member and not a RefCell's. If no layer has the name,
 * the innermost is chosen, so that the error is about that one.
 */
static size_t layers_before_member(const struct source_type *type, const char *name)
{
	size_t found = SIZE_MAX;
	size_t innermost = 0;
	bool is_inner = false;
	for (size_t depth = 0; type && depth < LIBRARY_DEPTH_LIMIT; depth++) {
		const struct source_type *next = inside(type);
		if (find_part(type, name) || asks_for_index(type, name))
			return depth;
		if (type->kind == SOURCE_STRUCT && source_type_count_members(type, name)) {
			found = depth;
			if (!is_inner)
				break;
		}
		is_inner |= source_type_library(type) != NULL;
		innermost = is_inner ? depth : 0;
		/* As in C, there is no member behind a pointer to a pointer. */
		if (type->kind == SOURCE_POINTER && !type->has_one_target && is_pointer(next))
			break;
		type = next;
	}
	return found == SIZE_MAX ? innermost : found;
}

static struct error *reach_member(struct compiler *compiler, const char *name, struct value *value,
				  bool *is_done)
{
	for (size_t layers = layers_before_member(value->type, name); layers; layers--)
		TRY(go_inside(compiler, value));
	const struct source_member *part = find_part(value->type, name);
	*is_done = part || asks_for_index(value->type, name);
	if (part) {
		value_enter_member(value, part, compiler->arena);
	} else if (*is_done) {
		value_variant_index(value, compiler->arena);
		value->type = source_type_integer(compiler->arena, 4, false);
	}
	return NULL;
}

/* Whether it is a pointer that leads, perhaps through others, to a library type or else to an array. */
static bool leads_to_library(const struct source_type *type, bool or_array)
{
	for (size_t depth = 0; is_pointer(type) && depth < LIBRARY_DEPTH_LIMIT; depth++) {
		type = source_type_target(type);
		if (!type->has_one_target)
			return source_type_library(type) || (or_array && type->kind == SOURCE_ARRAY);
	}
	return false;
}

/* An index moves a pointer, as in C, unless the pointer can have only one target. len() follows any. */
static struct error *reach_container(struct compiler *compiler, bool is_index, struct value *value)
{
	for (size_t depth = 0; inside(value->type) && depth < LIBRARY_DEPTH_LIMIT; depth++) {
		const struct source_type *type = value->type;
		if (type->kind == SOURCE_POINTER &&
		    ((is_index && !type->has_one_target) || !leads_to_library(type, type->has_one_target)))
			break;
		TRY(go_inside(compiler, value));
	}
	return NULL;
}

/* clang leaves out the members of a class that the program's own code never constructs. */
static struct error *check_defined(const struct value *value, const struct expression *accessor)
{
	if (value->type->kind != SOURCE_STRUCT || !value->type->is_incomplete || value->type->is_text)
		return NULL;
	return value_mismatch(value, accessor,
			      "which the debug information declares but does not define; build with clang's "
			      "-fstandalone-debug");
}

/* A span or a slice is a pointer with a length, so at a call's exit it shows what the call has left there. */
static struct error *keep_view(struct compiler *compiler, struct value *value)
{
	if (!compiler->follows_at_exit || value->moment != MOMENT_SITE ||
	    !value_is(value, LIBRARY_SEQUENCE) || !source_type_library(value->type)->is_view)
		return NULL;
	value_library_sequence(value, compiler->arena);
	return compile_kept_value(compiler, value);
}

static struct error *reach_element(struct compiler *compiler, const struct expression *accessor,
				   struct value *value, bool *is_done)
{
	TRY(reach_container(compiler, true, value));
	TRY(check_defined(value, accessor));
	TRY(keep_view(compiler, value));
	if (value_is(value, LIBRARY_COUNTED))
		return value_mismatch(value, accessor,
				      "whose elements Sonde cannot reach; len() gives their number");
	*is_done = value_is(value, LIBRARY_SEQUENCE) || value_is(value, LIBRARY_TEXT);
	if (!*is_done)
		return NULL;
	struct program index =
		program_of_op(compiler->arena, (struct op){ OP_CONSTANT, .value = accessor->number });
	if (accessor->right)
		TRY(compile_count_of(compiler, accessor->right, value, &index));
	else if (accessor->number < 0)
		return value_mismatch(value, accessor, "whose indexes count from 0");
	value_library_element(value, index, compiler->arena);
	return NULL;
}

static struct error *reach_length(struct compiler *compiler, const struct expression *accessor,
				  struct value *value, bool *is_done)
{
	TRY(reach_container(compiler, false, value));
	TRY(check_defined(value, accessor));
	const struct library_type *library = source_type_library(value->type);
	*is_done = library && library->extent.count;
	if (*is_done)
		value_library_length(value, compiler->arena);
	return NULL;
}

/* '*' goes through one smart pointer or optional. On a wrapper of anything else, it gives the content. */
static void reach_target(struct value *value, bool *is_done, struct arena *arena)
{
	bool is_wrapper = value_is(value, LIBRARY_WRAPPER);
	value_unwrap(value, arena);
	if (is_pointer(value->type) || value->type->kind == SOURCE_ARRAY)
		return;
	*is_done = is_wrapper || inside(value->type);
	if (inside(value->type))
		value_enter_content(value, arena);
}

/* A TYPE of a fixed size reads a struct's own bytes. One with a length of its own reads the elements. */
static struct error *reach_elements(struct compiler *compiler, const struct expression *cast,
				    struct value *value)
{
	if (!cast->right && (cast->cast.kind != CAST_STRING || cast->cast.count))
		return NULL;
	TRY(reach_container(compiler, true, value));
	TRY(keep_view(compiler, value));
	bool has_elements =
		value_is(value, LIBRARY_SEQUENCE) || (value_is(value, LIBRARY_TEXT) && cast->right);
	if (has_elements && source_type_library(value->type)->locate.count)
		return value_mismatch(value, cast, "whose elements do not lie side by side");
	if (has_elements)
		value_library_sequence(value, compiler->arena);
	return NULL;
}

struct error *compile_look_through(struct compiler *compiler, const struct expression *accessor,
				   struct value *value, bool *is_done)
{
	*is_done = false;
	switch (accessor->kind) {
	case EXPRESSION_MEMBER:
		return reach_member(compiler, accessor->text, value, is_done);
	case EXPRESSION_INDEX:
		return reach_element(compiler, accessor, value, is_done);
	case EXPRESSION_LENGTH:
		return reach_length(compiler, accessor, value, is_done);
	case EXPRESSION_CAST:
		return reach_elements(compiler, accessor, value);
	case EXPRESSION_DEREFERENCE:
		reach_target(value, is_done, compiler->arena);
		return NULL;
	case EXPRESSION_ADDRESS:
		return NULL;
	default:
		value_unwrap(value, compiler->arena);
		return NULL;
	}
}

struct error *compile_look_through_whole(struct compiler *compiler, struct value *value)
{
	for (size_t depth = 0; depth < LIBRARY_DEPTH_LIMIT; depth++) {
		value_unwrap(value, compiler->arena);
		if (!value->type->is_borrowed || !leads_to_library(value->type, false))
			break;
		TRY(compile_target(compiler, value));
	}
	return keep_view(compiler, value);
}
