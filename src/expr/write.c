/*
 * The ops that write a whole value, and the type that it has in the trace.
 *
 * The address of a struct or array is computed once and held on the stack. Neighbouring members that are
 * stored as the trace stores them are gathered into one run, and copied by one op. A member that can fail
 * by itself (a string, or a piece that is optimized out) is optional, so that it does not take the others
 * with it.
 */
#include <string.h>

#include "expr/library.h"
#include "expr/writer.h"

/* The longest array of char that is written from registers or constants. */
#define LOOSE_TEXT_LIMIT 256

void writer_flush(struct writer *writer)
{
	const struct piece *memory = writer->run_memory;
	uint64_t size = writer->run_size;
	if (size > 8) {
		piece_push_address(memory, writer->run_offset, 0, writer->ops);
		ops_add(writer->ops, OP_PUT_MEMORY,
			.flags = piece_read_flags(memory, writer->run_offset, size), .value = (int64_t)size);
	} else if (size) {
		struct piece whole = *memory;
		whole.bit_offset = 0;
		whole.bit_size = PIECE_WHOLE;
		location_push_bits((struct location){ &whole, 1 }, 8 * (uint64_t)writer->run_offset,
				   8 * (uint32_t)size, 0, writer->ops);
		ops_add(writer->ops, OP_PUT, .size = (uint16_t)size);
	}
	writer->run_size = 0;
}

op_list *writer_ops(struct writer *writer)
{
	writer_flush(writer);
	return writer->ops;
}

/* Writes a number of 1 to 8 bytes. */
static void write_bytes(struct writer *writer, const struct value *value)
{
	uint64_t size = value->type->size;
	int64_t offset;
	const struct piece *memory = value->type->is_big_endian ? NULL : value_memory(value, &offset);
	if (!memory || piece_hole_status(memory, offset, size) != VALUE_OK) {
		if (value->bit_size || value->type->is_big_endian)
			value_push_integer(value, writer_ops(writer));
		else
			location_push_bits(value->location, value->bit_offset, 8 * (uint32_t)size, 0,
					   writer_ops(writer));
		ops_add(writer->ops, OP_PUT, .size = (uint16_t)size);
		return;
	}
	if (!writer->run_size || memory != writer->run_memory ||
	    offset != writer->run_offset + (int64_t)writer->run_size) {
		writer_flush(writer);
		writer->run_memory = memory;
		writer->run_offset = offset;
	}
	writer->run_size += size;
}

const struct type *write_failure(struct writer *writer, enum value_status status)
{
	ops_add(writer_ops(writer), OP_FAIL, .index = status);
	return type_integer(1, false);
}

static const struct type *write_bool(struct writer *writer, const struct value *value)
{
	value_push_integer(value, writer_ops(writer));
	ops_add(writer->ops, OP_IS_ZERO);
	ops_add(writer->ops, OP_IS_ZERO);
	ops_add(writer->ops, OP_PUT, .size = 1);
	return type_bool();
}

static const struct type *write_float(struct writer *writer, const struct value *value)
{
	if (!value_is_extended(value)) {
		write_bytes(writer, value);
		return type_float((uint32_t)value->type->size);
	}
	value_push_double(value, writer_ops(writer));
	ops_add(writer->ops, OP_PUT, .size = 8);
	return type_float(8);
}

/* An array of char that is not in memory has no address for OP_PUT_TEXT, and is written byte by byte. */
static void write_loose_text(struct writer *writer, const struct value *value, uint64_t length)
{
	op_list *ops = writer_ops(writer);
	scoped_vec VEC(size_t) ends = { 0 };
	for (uint64_t i = 0; i < length; i++) {
		if (!location_push_bits(value->location, value->bit_offset + 8 * i, 8, 0, ops))
			ops_add(ops, OP_EXTEND, .size = 8);
		ops_add(ops, OP_PICK);
		ops_add(ops, OP_PUT, .size = 1);
		vec_push(&ends, ops_open(ops, OP_SKIP_IF_ZERO));
	}
	if (value->type->is_incomplete)
		ops_add(ops, OP_FAIL, .index = VALUE_UNSUPPORTED);
	ops_add(ops, OP_CONSTANT);
	ops_add(ops, OP_PUT, .size = 1);
	vec_for_each(end, &ends)
		ops_close(ops, *end);
}

static const struct source_type *open_text_of(const struct source_type *character, struct arena *arena)
{
	struct source_type text = source_open_text;
	text.target = character;
	return character->is_wide_character ? source_type_new(arena, text) : &source_open_text;
}

static const struct type *write_text(struct writer *writer, const struct value *value)
{
	struct value text = *value;
	if (text.type->kind == SOURCE_POINTER)
		value_follow(&text, open_text_of(source_type_target(text.type), writer->options->scratch), 0,
			     writer->options->scratch);
	int64_t offset;
	bool is_array = text.type->kind == SOURCE_ARRAY;
	uint64_t length = is_array && !text.type->is_incomplete ? text.type->size : UINT64_MAX;
	bool is_wide = is_array && source_type_target(text.type)->is_wide_character;
	if (is_array && !is_wide && !value_memory(&text, &offset) &&
	    (text.type->is_incomplete || length <= LOOSE_TEXT_LIMIT)) {
		write_loose_text(writer, &text, MIN(length, LOOSE_TEXT_LIMIT));
	} else {
		uint8_t flags = value_push_text(&text, writer_ops(writer));
		ops_add(writer->ops, OP_PUT_TEXT, .flags = flags,
			.value = (int64_t)MIN(is_wide ? 2 * MIN(length, INT32_MAX) : length,
					      writer->string_size));
	}
	return type_string();
}

static bool is_written_as_text(const struct writer *writer, const struct source_type *type)
{
	return type->is_text && (type->kind == SOURCE_ARRAY || !writer->in_union);
}

static bool has_parts(const struct writer *writer, const struct source_type *type)
{
	return (type->kind == SOURCE_ARRAY || type->kind == SOURCE_STRUCT) && !type->is_incomplete &&
	       !is_written_as_text(writer, type);
}

static bool is_unsupported(const struct writer *writer, const struct source_type *type)
{
	return type->kind == SOURCE_VOID || type->kind == SOURCE_OPAQUE ||
	       (type->is_incomplete && !is_written_as_text(writer, type)) ||
	       (has_parts(writer, type) && writer->depth >= WRITER_DEPTH_LIMIT);
}

static bool is_sequence(const struct value *value)
{
	return value->length.count && (!value->type->is_text || value->type->role);
}

/* In a union a library type may be none, and shows its raw members. So does one that only has a length. */
static const struct library_type *library_of(const struct writer *writer, const struct value *value)
{
	const struct library_type *library = writer->in_union ? NULL : source_type_library(value->type);
	return library && library->kind != LIBRARY_COUNTED ? library : NULL;
}

static struct value unwrapped(const struct writer *writer, const struct value *value)
{
	struct value content = *value;
	if (!writer->in_union)
		value_unwrap(&content, writer->options->scratch);
	return content;
}

bool writer_fails_alone(const struct writer *writer, const struct value *whole)
{
	const struct value content = unwrapped(writer, whole);
	const struct value *part = &content;
	if (library_of(writer, part) && !value_is(part, LIBRARY_TUPLE))
		return true;
	if (is_sequence(part) || is_written_as_text(writer, part->type) || is_unsupported(writer, part->type))
		return true;
	/* Around holes, only the innermost parts are optional, so that the elements of an array come out
	 * alike. */
	if (writer->is_held && part->location.pieces[0].hole_count)
		return !has_parts(writer, part->type) && (writer->in_array || value_status(part) != VALUE_OK);
	if (writer->is_held)
		return value_status(part) != VALUE_OK;
	/* In a value that is in pieces, only the innermost parts are optional, and all of them alike. */
	int64_t offset;
	if (has_parts(writer, part->type) && !value_memory(part, &offset) &&
	    value_status(part) != VALUE_UNSUPPORTED)
		return false;
	for (size_t i = 0; i < part->location.count; i++) {
		const struct piece *piece = &part->location.pieces[i];
		struct program_facts facts = { 0 };
		if (piece->kind == PIECE_MISSING || piece->kind == PIECE_POINTER ||
		    piece->kind == PIECE_MEMORY ||
		    (piece->program.count &&
		     (error_drop(program_check(piece->program, 1, &facts)) || facts.can_fail)))
			return true;
	}
	uint64_t last = part->bit_offset + (part->bit_size ? part->bit_size : 8 * part->type->size) - 1;
	return !location_piece_at(part->location, &last, 1);
}

const struct type *write_part(struct writer *writer, const struct value *part, bool is_optional)
{
	writer->plain_parts += !is_optional && !has_parts(writer, unwrapped(writer, part).type);
	if (!is_optional)
		return write_value(writer, part);
	size_t try = ops_open(writer_ops(writer), OP_TRY);
	writer->tries++;
	const struct type *type = write_value(writer, part);
	writer->tries--;
	ops_close(writer_ops(writer), try);
	return type_optional(writer->options->output, type);
}

/* The parts of a variant that is in pieces fail one by one, so its presence is checked first. */
static const struct type *write_variant_member(struct writer *writer, const struct value *owner,
					       const struct source_variant *variant, const struct value *part)
{
	size_t try = ops_open(writer_ops(writer), OP_TRY);
	if (!value_memory(owner, &(int64_t){ 0 }))
		value_check_variant(owner, variant, writer->ops);
	writer->tries++;
	const struct type *type = write_value(writer, part);
	writer->tries--;
	ops_close(writer_ops(writer), try);
	return type_optional(writer->options->output, type);
}

/* NULL if the elements do not all come out alike. */
static const struct type *write_elements(struct writer *writer, const struct value *array)
{
	const struct type *first = type_integer(1, false);
	bool is_optional = false;
	for (int pass = writer->is_held ? 1 : 0; pass < 2; pass++) {
		for (uint64_t i = 0; i < array->type->count && ++writer->parts < WRITER_PART_LIMIT; i++) {
			struct value element = *array;
			value_enter_element(&element, i);
			is_optional |= writer_fails_alone(writer, &element);
			if (!pass)
				continue;
			const struct type *type = write_part(writer, &element, is_optional);
			if (i && type != first && type_hash(0, type) != type_hash(0, first))
				return NULL;
			first = type;
		}
	}
	return type_array(writer->options->output, first, array->type->count);
}

static void add_field(field_list *fields, const char *name, const struct type *type, struct arena *arena)
{
	/* A base's member comes first, and gives way to one that hides it. */
	vec_for_each(field, fields) {
		if (!strcmp(field->name, name))
			field->name = arena_format(arena, "%s_base%zu", name, fields->count);
	}
	vec_push(fields, (struct field){ arena_strdup(arena, name), type });
}

/*
 * The members of bases and of anonymous members count as those of `whole`. One whose name is ambiguous there
 * gets `bases` before it, as in "A::x".
 */
static void write_members(struct writer *writer, const struct source_type *whole, const char *bases,
			  const struct value *value, field_list *fields)
{
	size_t count;
	const struct source_member *members = source_type_members(value->type, &count);
	bool was_in_union = writer->in_union;
	writer->in_union |= value->type->is_union;
	for (size_t i = 0; i < count && ++writer->parts < WRITER_PART_LIMIT; i++) {
		struct value member = *value;
		value_enter_member(&member, &members[i], writer->options->scratch);
		bool is_flexible = member.type->kind == SOURCE_ARRAY && member.type->is_incomplete;
		if (members[i].is_artificial || members[i].is_static ||
		    (is_flexible && !member.type->is_text))
			continue;
		if (members[i].name) {
			const struct type *type =
				members[i].variant
					? write_variant_member(writer, value, members[i].variant, &member)
					: write_part(writer, &member, writer_fails_alone(writer, &member));
			const char *name = members[i].name;
			if (*bases && source_type_count_members(whole, name) > 1)
				name = arena_format(writer->options->scratch, "%s%s", bases, name);
			add_field(fields, name, type, writer->options->output);
		} else if (member.type->kind == SOURCE_STRUCT && writer->depth < WRITER_DEPTH_LIMIT) {
			writer->depth++;
			write_members(writer, whole,
				      members[i].is_base
					      ? arena_format(writer->options->scratch, "%s%s::", bases,
							     source_base_name(&members[i]))
					      : bases,
				      &member, fields);
			writer->depth--;
		}
	}
	writer->in_union = was_in_union;
}

const struct type *writer_struct(struct writer *writer, const field_list *fields)
{
	struct arena *arena = writer->options->output;
	struct type type = { TYPE_STRUCT, .count = fields->count, .members = arena_copy_vec(arena, fields) };
	return arena_copy(arena, &type, 1, sizeof(type));
}

/* An empty struct reads nothing, yet it is missing as a variant that its enum does not hold. */
static void check_presence(struct writer *writer, const struct value *value)
{
	int64_t offset;
	const struct piece *memory = value_memory(value, &offset);
	if (memory) {
		piece_push_address(memory, offset, 0, writer_ops(writer));
		ops_add(writer->ops, OP_DROP);
	} else if (value_status(value) == VALUE_UNSUPPORTED) {
		write_failure(writer, VALUE_UNSUPPORTED);
	}
}

static const struct type *write_parts(struct writer *writer, const struct value *value)
{
	if (library_of(writer, value) && !value_is(value, LIBRARY_WRAPPER))
		return write_library(writer, value);
	if (value->type->kind == SOURCE_STRUCT) {
		scoped_vec field_list fields = { 0 };
		write_members(writer, value->type, "", value, &fields);
		if (!fields.count)
			check_presence(writer, value);
		return writer_struct(writer, &fields);
	}
	size_t start = writer->is_held ? 0 : writer_ops(writer)->count;
	int64_t offset;
	const struct piece *memory = value_memory(value, &offset);
	bool was_in_array = writer->in_array;
	writer->in_array |= memory && piece_hole_status(memory, offset, value->type->size) != VALUE_OK;
	const struct type *type = write_elements(writer, value);
	writer->in_array = was_in_array;
	if (type)
		return type;
	writer_ops(writer)->count = start;
	return write_failure(writer, VALUE_UNSUPPORTED);
}

static const struct type *write_held(struct writer *writer, const struct value *value,
				     const struct piece *memory, int64_t offset)
{
	struct arena *arena = writer->options->scratch;
	struct piece held = piece_hold(memory, offset, writer_ops(writer), arena);
	writer->is_held = true;
	size_t plain_before = writer->plain_parts;
	const struct type *type = write_parts(
		writer, &(struct value){ value->type, .location = location_of_piece(arena, held) });
	writer->is_held = false;
	/* Behind a bad pointer the whole is missing, even if each of its parts could be by itself. */
	if (writer->plain_parts == plain_before && value->type->size && !piece_read_flags(&held, 0, 1)) {
		held.hole_count = 0;
		location_push_bits(location_of_piece(arena, held), 0, 8, 0, writer_ops(writer));
		ops_add(writer->ops, OP_DROP);
	}
	ops_add(writer_ops(writer), OP_DROP);
	return type;
}

static const struct type *write_aggregate(struct writer *writer, const struct value *value)
{
	int64_t offset;
	const struct piece *memory = writer->is_held ? NULL : value_memory(value, &offset);
	writer->depth++;
	const struct type *type =
		memory ? write_held(writer, value, memory, offset) : write_parts(writer, value);
	writer->depth--;
	return type;
}

/* The trace has no wider integer than 64 bits. */
static const struct type *write_halves(struct writer *writer, const struct value *value)
{
	struct source_type word = { SOURCE_INTEGER, .size = 8, .is_big_endian = value->type->is_big_endian };
	scoped_vec field_list fields = { 0 };
	for (uint64_t i = 0; i < 2; i++) {
		write_bytes(writer, &(struct value){ &word, value->location,
						     .bit_offset = value->bit_offset +
								   64 * (i ^ word.is_big_endian) });
		vec_push(&fields,
			 (struct field){ i ? "high" : "low", type_integer(8, i && value->type->is_signed) });
	}
	return writer_struct(writer, &fields);
}

const struct type *write_value(struct writer *writer, const struct value *whole)
{
	const struct value content = unwrapped(writer, whole);
	const struct value *value = &content;
	const struct source_type *type = value->type;
	if (is_sequence(value))
		return write_sequence(writer, value);
	if (is_unsupported(writer, type))
		return write_failure(writer, VALUE_UNSUPPORTED);
	if (is_written_as_text(writer, type))
		return write_text(writer, value);
	if (has_parts(writer, type))
		return write_aggregate(writer, value);
	if (type->kind == SOURCE_FLOAT)
		return write_float(writer, value);
	if (type->size > 8)
		return write_halves(writer, value);
	if (type->kind == SOURCE_BOOL)
		return write_bool(writer, value);
	write_bytes(writer, value);
	return source_type_recorded(type);
}

struct error *value_write(const struct value *value, const struct write_options *options, op_list *ops,
			  const struct type **type)
{
	struct writer writer = { .options = options, .ops = ops, .string_size = options->string_size };
	*type = write_value(&writer, value);
	writer_flush(&writer);
	if (writer.parts >= WRITER_PART_LIMIT)
		return error_new(ERROR_USAGE, "it is larger than an event, which takes %d bytes at most",
				 EVENT_SIZE_LIMIT);
	return NULL;
}
