/*
 * Writes a line's fetches as a person would, for `sonde probe -D`. The installed line has only v0, v1 and
 * guards, so this walks the event's types beside the ops that write them, and makes a fetch of each value.
 */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/map.h"
#include "kernel/probes/lines.h"
#include "model/op_rules.h"

#define NAME_LIMIT 32

struct reader {
	const struct dialect *dialect;
	struct arena scratch;
	struct program program;
	struct terms terms;
	size_t next; /* the index of the next op */
	size_t end;  /* of the innermost OP_TRY */
	size_t used; /* bytes of that op's output */
	struct map names;
	struct buffer line;
};

/* Returns the next op that writes, or NULL. */
static const struct op *peek(struct reader *reader)
{
	for (; reader->next < reader->end; reader->next += op_length(&reader->program.ops[reader->next])) {
		const struct op *op = &reader->program.ops[reader->next];
		if (op->code >= OP_PUT && op->code != OP_PUT_CARRIED && op->code != OP_TEXT_LENGTH &&
		    reader->terms.ops[reader->next].is_reached)
			return op;
	}
	return NULL;
}

/* The kernel's names are short identifiers, unique in a line. */
static void add(struct reader *reader, const char *name, const char *text, const char *type)
{
	const char *fetch;
	if (error_drop(spell_fetch(text, type, &reader->scratch, &fetch)))
		return;
	char *plain = arena_strndup(&reader->scratch, name, MIN(strlen(name), NAME_LIMIT));
	for (char *at = plain; *at; at++)
		*at = isalnum((unsigned char)*at) ? *at : '_';
	for (int number = 2; map_get(&reader->names, hash_text(0, plain)); number++)
		plain = arena_format(&reader->scratch, "%.*s_%d", NAME_LIMIT - 4, plain, number);
	map_put(&reader->names, hash_text(0, plain), 1);
	buffer_format(&reader->line, "%s%s=%s", reader->line.size ? " " : "", plain, fetch);
}

static void add_memory(struct reader *reader, const char *name, const struct term *address, int64_t offset,
		       const char *type)
{
	const char *text;
	if (!error_drop(spell_memory(reader->dialect, address, offset, &reader->scratch, &text)))
		add(reader, name, text, type);
}

static const char *number_type(struct reader *reader, const struct type *type)
{
	char letter = type->is_hex || type->kind == TYPE_FLOAT ? 'x' : type->is_signed ? 's' : 'u';
	return arena_format(&reader->scratch, "%c%zu", letter, 8 * type_fixed_size(type));
}

/* Stands for an array whose count tracefs cannot know. */
static const char *longest_array(struct reader *reader, const struct type *element)
{
	return arena_format(&reader->scratch, "%s[%d]",
			    element->kind <= TYPE_FLOAT ? number_type(reader, element) : "x8",
			    FETCH_ARRAY_LIMIT);
}

static void add_word(struct reader *reader, const char *name, const struct term *term, const char *type)
{
	while (term->kind == TERM_IS_ZERO && term->left->kind == TERM_IS_ZERO)
		term = term->left->left;
	if (term->kind == TERM_BITS) {
		unsigned end = (unsigned)term->number + term->size;
		unsigned container = end <= 8 ? 8 : end <= 16 ? 16 : end <= 32 ? 32 : 64;
		type = term->size == container ? arena_format(&reader->scratch, "%c%u",
							      term->flags & OP_SIGNED ? 's' : 'u', container)
					       : arena_format(&reader->scratch, "b%u@%u/%u", term->size,
							      (unsigned)term->number, container);
		term = term->left;
	}
	struct spelling spelling = { .addend = term->number };
	if (term->kind == TERM_LOAD)
		add_memory(reader, name, term->left, term->number + (int64_t)reader->used, type);
	else if (term->kind == TERM_CONSTANT ||
		 ((term->kind == TERM_REGISTER || term->kind == TERM_ADDRESS) &&
		  !error_drop(spell_leaf(reader->dialect, term, &reader->scratch, &spelling)) &&
		  (!spelling.text || !spelling.addend)))
		add(reader, name,
		    spelling.text ?: arena_format(&reader->scratch, "\\%" PRId64, spelling.addend), type);
}

static void read_bytes(struct reader *reader, const char *name, size_t size, const char *type)
{
	const struct op *op = peek(reader);
	if (!op || (op->code != OP_PUT && op->code != OP_PUT_MEMORY))
		return;
	const struct term *operand = reader->terms.ops[reader->next].operands[0];
	if (op->code == OP_PUT)
		add_word(reader, name, operand, type);
	else
		add_memory(reader, name, operand, (int64_t)reader->used, type);
	reader->used += size;
	if (reader->used >= op_output_size(op)) {
		reader->next++;
		reader->used = 0;
	}
}

static void read_value(struct reader *reader, const char *name, const struct type *type);

static void read_array(struct reader *reader, const char *name, const struct type *type)
{
	const struct op *op = peek(reader);
	size_t size = type_fixed_size(type);
	if (op && type->element->kind <= TYPE_FLOAT && type->count <= FETCH_ARRAY_LIMIT && size &&
	    size <= op_output_size(op) - reader->used &&
	    (op->code == OP_PUT_MEMORY || reader->terms.ops[reader->next].operands[0]->kind == TERM_LOAD)) {
		read_bytes(reader, name, size,
			   arena_format(&reader->scratch, "%s[%zu]", number_type(reader, type->element),
					type->count));
		return;
	}
	for (size_t i = 0; i < type->count; i++)
		read_value(reader, arena_format(&reader->scratch, "%s_%zu", name, i), type->element);
}

static void read_value(struct reader *reader, const char *name, const struct type *type)
{
	const struct op *op = peek(reader);
	if (!op)
		return;
	if (op->code == OP_PUT_BACKTRACE) {
		reader->next++; /* it is no fetch, but an option of the instance */
	} else if (type->kind == TYPE_OPTIONAL && op->code == OP_TRY) {
		size_t outer_end = reader->end;
		reader->end = ++reader->next + (size_t)op->value;
		read_value(reader, name, type->element);
		reader->next = reader->end;
		reader->end = outer_end;
		reader->used = 0;
	} else if (type->kind == TYPE_STRING && op->code == OP_PUT_TEXT) {
		add_memory(reader, name, reader->terms.ops[reader->next++].operands[0], 0,
			   op->flags & OP_WIDE
				   ? longest_array(reader, type_integer(text_unit_size(op->flags), false))
				   : "string");
	} else if (type->kind == TYPE_SEQUENCE && op->code == OP_PUT_ELEMENTS) {
		add_memory(reader, name, reader->terms.ops[reader->next++].operands[1], 0,
			   longest_array(reader, type->element));
	} else if (type->kind == TYPE_STRUCT) {
		for (size_t i = 0; i < type->count; i++)
			read_value(reader,
				   arena_format(&reader->scratch, "%s_%s", name, type->members[i].name),
				   type->members[i].type);
	} else if (type->kind == TYPE_ARRAY && op->code != OP_PUT_TEXT) {
		read_array(reader, name, type);
	} else if (type->kind <= TYPE_FLOAT) {
		read_bytes(reader, name, type_fixed_size(type), number_type(reader, type));
	}
}

/* Reads as many fields as the program writes, and gives that number. */
static size_t read_record(struct reader *reader, struct program program, const struct field *fields,
			  size_t count)
{
	reader->program = program;
	reader->terms = terms_of(program, &reader->scratch);
	reader->next = 0;
	reader->end = program.count;
	size_t done = 0;
	for (; done < count && peek(reader); done++)
		read_value(reader, fields[done].name, fields[done].type);
	return done;
}

const char *readable_fetches(const struct dialect *dialect, const struct line_order *order,
			     struct arena *arena)
{
	const struct event_description *at_return = order->plan->events[EVENT_AT_RETURN];
	const struct event_description *event = order->plan->events[EVENT_AT_SITE] ?: at_return;
	struct reader reader = { .dialect = dialect };
	size_t carried = read_record(&reader, site_values(order->site), event->fields, event->field_count);
	if (order->recipe.role != ROLE_POINT && order->recipe.role != ROLE_OPEN) {
		reader.line.size = 0;
		map_deinit(&reader.names);
	}
	carried = event == at_return ? carried : 0;
	if (order->recipe.role == ROLE_RETURN)
		read_record(&reader, plan_site_call(order->site)->at_end[CALL_RETURNED].items->values,
			    at_return->fields + carried, at_return->field_count - carried);
	const char *text = arena_strdup(arena, buffer_text(&reader.line));
	buffer_deinit(&reader.line);
	map_deinit(&reader.names);
	arena_deinit(&reader.scratch);
	return text;
}
