/* Writes optionals, variants and tuples as what they hold. No byte of a part that is not held is read. */
#include "expr/library.h"
#include "expr/writer.h"

/* A part, for ops that run only once its tag has been tested. */
static struct value held_part(struct writer *writer, const struct value *owner, struct source_member part)
{
	struct value value = *owner;
	part.variant = NULL;
	value_enter_member(&value, &part, writer->options->scratch);
	return value;
}

static const struct type *write_optional(struct writer *writer, const struct value *value)
{
	const struct source_member *content = source_type_library(value->type)->content;
	value_push_tag(value, content->variant, writer_ops(writer));
	ops_require(writer->ops, 0, OUTCOME_GREATER, false, VALUE_EMPTY);
	ops_require(writer->ops, 0, OUTCOME_EQUAL, true, VALUE_NOT_HELD);
	ops_add(writer->ops, OP_DROP);
	struct value held = held_part(writer, value, *content);
	return write_value(writer, &held);
}

/* Rust describes a variant with no fields as a struct that is as large as its enum. */
static bool has_no_data(const struct source_type *type)
{
	size_t count;
	source_type_members(type, &count);
	return type->kind == SOURCE_VOID || (type->kind == SOURCE_STRUCT && !type->is_incomplete && !count);
}

static struct field write_option(struct writer *writer, const struct value *value, size_t index,
				 uint16_t index_size)
{
	const struct source_member *part = &source_type_library(value->type)->parts[index];
	ops_add(writer_ops(writer), OP_CONSTANT, .value = (int64_t)index);
	ops_add(writer->ops, OP_PUT, .size = index_size);
	struct value held = held_part(writer, value, *part);
	value_unwrap(&held, writer->options->scratch);
	const struct type *type = has_no_data(held.type)
					  ? writer_struct(writer, &(field_list){ 0 })
					  : write_part(writer, &held, writer_fails_alone(writer, &held));
	writer->parts++;
	return (struct field){ arena_strdup(writer->options->output, variant_name(part)), type };
}

/* The part that no tag names comes last, since it is held if no other is. */
static const struct type *write_variant(struct writer *writer, const struct value *value)
{
	const struct library_type *library = source_type_library(value->type);
	struct arena *arena = writer->options->output;
	struct field *options = arena_alloc(arena, library->part_count, sizeof(*options));
	uint16_t index_size = library->part_count > 256 ? 4 : 1;
	scoped_vec VEC(size_t) ends = { 0 };
	size_t otherwise = SIZE_MAX;
	for (size_t i = 0; i < library->part_count; i++) {
		const struct source_variant *variant = library->parts[i].variant;
		if (!variant || variant->is_default) {
			otherwise = i;
			continue;
		}
		value_test_variant(value, variant, writer_ops(writer));
		size_t next = ops_open(writer->ops, OP_SKIP_IF_ZERO);
		options[i] = write_option(writer, value, i, index_size);
		vec_push(&ends, ops_open(writer_ops(writer), OP_SKIP));
		ops_close(writer->ops, next);
	}
	if (otherwise == SIZE_MAX)
		write_failure(writer, VALUE_NOT_HELD);
	else
		options[otherwise] = write_option(writer, value, otherwise, index_size);
	vec_for_each(end, &ends)
		ops_close(writer_ops(writer), *end);
	struct type type = { TYPE_VARIANT, index_size, .count = library->part_count, .members = options };
	return arena_copy(arena, &type, 1, sizeof(type));
}

static const struct type *write_tuple(struct writer *writer, const struct value *value)
{
	const struct library_type *library = source_type_library(value->type);
	scoped_vec field_list fields = { 0 };
	for (size_t i = 0; i < library->part_count && ++writer->parts < WRITER_PART_LIMIT; i++) {
		struct value part = held_part(writer, value, library->parts[i]);
		const struct type *type = write_part(writer, &part, writer_fails_alone(writer, &part));
		vec_push(&fields,
			 (struct field){ arena_strdup(writer->options->output, library->parts[i].name),
					 type });
	}
	return writer_struct(writer, &fields);
}

const struct type *write_library(struct writer *writer, const struct value *value)
{
	if (value_is(value, LIBRARY_TUPLE))
		return write_tuple(writer, value);
	/* Its parts may need an OP_TRY, and the event may put one more around the field. */
	if (writer->tries + 2 > OP_TRY_DEPTH || writer->parts >= WRITER_PART_LIMIT)
		return write_failure(writer, VALUE_UNSUPPORTED);
	/* It reads its own tag or length, and so notices a bad pointer. */
	writer->plain_parts += !writer->tries;
	return value_is(value, LIBRARY_OPTIONAL)  ? write_optional(writer, value)
	       : value_is(value, LIBRARY_VARIANT) ? write_variant(writer, value)
						  : write_container(writer, value);
}
