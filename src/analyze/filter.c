/*
 * Recorded events as a source of values (expr/compiler.h). A name may have another type in each class of
 * events, so a filter is compiled for each class, when its first event comes. The interpreter then runs it,
 * with an OP_REGISTER for each path: that gives the number there, or the address or length of the text.
 */
#include "analyze/filter.h"

#include <string.h>

#include "analyze/backtraces.h"
#include "analyze/values.h"
#include "eval/eval.h"
#include "expr/compiler.h"

/* An OP_REGISTER has the address of a struct field_path as its `value`, and one of these as its `index`. */
enum request {
	REQUEST_WORD,
	REQUEST_SINGLE,
	REQUEST_LENGTH,
};

struct class_compiler {
	struct compiler compiler;
	const struct ctf_event_class *class;
	const struct expression *lacked; /* the last path that the class turned out to lack */
};

struct event_input {
	struct eval_input input;
	const struct ctf_event *event;
	/* The last path that was read, since a text is asked for twice. */
	const struct field_path *path;
	const struct ctf_value *value;
	struct ctf_value spare;
	struct symbols *symbols;
};

static struct field_path *path_of(const struct op *op)
{
	return (struct field_path *)(intptr_t)op->value;
}

static const struct type *labels_of(const struct ctf_field *field, struct arena *arena)
{
	struct enumerator *enumerators = arena_alloc(arena, field->count, sizeof(*enumerators));
	for (size_t i = 0; i < field->count; i++) {
		bool is_variant = field->kind == CTF_VARIANT;
		const struct ctf_label *label =
			is_variant ? &field->choices[i].label : &field->type->labels[i];
		enumerators[i] =
			(struct enumerator){ is_variant ? field->choices[i].field->name : label->name,
					     label->low, label->high - label->low };
	}
	struct type type = { TYPE_ENUM, .count = field->count, .enumerators = enumerators };
	return arena_copy(arena, &type, 1, sizeof(type));
}

/* A trace from another tracer may have integers of any number of bits. */
static uint64_t size_of_integer(const struct ctf_field *field)
{
	return field->bits > 32 || !field->bits ? 8 : field->bits > 16 ? 4 : field->bits > 8 ? 2 : 1;
}

static const struct source_type *type_of(const struct ctf_field *field, struct arena *arena)
{
	struct source_type type = { SOURCE_INTEGER, size_of_integer(field), .is_signed = field->is_signed,
				    .guess = field->guess, .name = "number" };
	switch (field_is_tagged(field) ? CTF_ENUM : field->kind) {
	case CTF_INTEGER:
		break;
	case CTF_ENUM ... CTF_STATUS:
		type.kind = SOURCE_ENUM;
		type.recorded = labels_of(field, arena);
		break;
	case CTF_FLOAT:
		type.kind = SOURCE_FLOAT;
		type.size = field->bits == 32 ? 4 : 8;
		break;
	case CTF_STRING:
	case CTF_TEXT:
		type = source_open_text;
		type.role = field->byte_role;
		if (type.role == BYTE_OF_DATA)
			type.target = source_type_integer(arena, 1, false);
		break;
	default:
		if (field_is_caller(field))
			return source_type_new(arena, source_open_text);
		type = (struct source_type){ SOURCE_OPAQUE,
					     .name = field->kind == CTF_ARRAY ? "array" : "struct" };
	}
	return source_type_new(arena, type);
}

/* `path` is where the expression leads, or NULL. */
static struct error *take_path(struct compiler *compiler, const struct expression *expression,
			       const struct field_path *path, struct value *value)
{
	struct class_compiler *state = (struct class_compiler *)compiler;
	struct arena *arena = compiler->arena;
	if (!path) {
		state->lacked = expression;
		return error_new(ERROR_NOT_FOUND, "no event has the field '%.*s'", SPELLED(expression));
	}
	const struct source_type *type = type_of(path->field, arena);
	bool is_single = type->kind == SOURCE_FLOAT && type->size == 4;
	struct op op = { OP_REGISTER, .index = is_single ? REQUEST_SINGLE : REQUEST_WORD,
			 .value = (intptr_t)path };
	struct piece piece = { type->kind == SOURCE_ARRAY ? PIECE_MEMORY : PIECE_WORD,
			       .program = program_of_op(arena, op) };
	*value = (struct value){ type, .location = location_of_piece(arena, piece) };
	op.index = REQUEST_LENGTH;
	if (type->is_text || path->field->kind == CTF_ARRAY)
		value->length = program_of_op(arena, op);
	return NULL;
}

static struct error *find(struct compiler *compiler, const struct expression *root,
			  const struct expression *accessor, struct value *value)
{
	(void)accessor;
	const struct ctf_event_class *class = ((struct class_compiler *)compiler)->class;
	return take_path(compiler, root, field_path_find(root, class, NULL, compiler->arena), value);
}

static struct error *enter(struct compiler *compiler, const struct expression *accessor, struct value *value)
{
	/* Any other value has no parts, or is computed. The members of a variant lie beside its tag. */
	struct program program = value->location.pieces[0].program;
	if (program.count != 1 || program.ops->code != OP_REGISTER)
		return take_path(compiler, accessor, NULL, value);
	const struct field_path *outer = path_of(program.ops);
	struct field_path *path = field_path_enter(outer, accessor, NULL, compiler->arena);
	if (path && accessor->right) {
		struct program_facts facts;
		TRY(compile_count(compiler, accessor->right, &path->computed));
		TRY(program_check(path->computed, 1, &facts));
	}
	return take_path(compiler, accessor, path, value);
}

static struct error *compile_for_class(const struct expression *tree, const struct ctf_event_class *class,
				       struct arena *arena, struct class_compiler *state,
				       struct program *program)
{
	static const struct value_source source = { find, enter, .is_trace = true };
	struct compiled_filter filter;
	struct program_facts facts;
	*state = (struct class_compiler){ { &source, .arena = arena }, .class = class };
	TRY(compile_filter(&state->compiler, tree, &filter));
	TRY(program_check(filter.at_site, 1, &facts));
	*program = filter.at_site;
	return NULL;
}

/* Gives the computed indexes on the path their values for this event. */
static bool compute_indexes(struct eval_input *input, const struct field_path *path)
{
	for (; path; path = path->outer) {
		if (!path->computed.count)
			continue;
		struct eval_output output = { .bytes = &(uint8_t){ 0 } };
		if (eval_run(path->computed.ops, path->computed.count, input, &output) != VALUE_OK)
			return false;
		((struct field_path *)path)->index = output.result;
	}
	return true;
}

static uint64_t length_of(const struct ctf_value *value)
{
	uint64_t count = 0;
	if (value->field->kind != CTF_ARRAY)
		return value->size;
	ctf_for_each_part(element, value)
		count++;
	return count;
}

/* A filter takes a caller for the name of its function. Returns NULL if that is not known. */
static const struct ctf_value *name_of_caller(struct event_input *state)
{
	static const struct ctf_field string = { .kind = CTF_STRING };
	struct address_space space = address_space_of(state->symbols, state->event);
	scoped(backtrace_deinit) struct backtrace caller = backtrace_read(state->value, &space);
	const char *name = caller.entries.count ? caller.entries.items[0].frame->function : NULL;
	state->spare =
		(struct ctf_value){ &string, .text = name, .size = name ? strlen(name) : 0, .span = 1 };
	return name ? &state->spare : NULL;
}

static enum value_status ask(struct eval_input *input, const struct op *op, uint64_t *word)
{
	const struct field_path *path = path_of(op);
	struct event_input *state = (struct event_input *)input;
	if (path != state->path)
		state->value = compute_indexes(input, path)
				       ? field_path_read(path, state->event, &state->spare)
				       : NULL;
	if (path != state->path && state->value && field_is_caller(state->value->field))
		state->value = name_of_caller(state);
	state->path = path;
	const struct ctf_value *value = state->value;
	if (!value)
		return VALUE_NOT_IN_SCOPE;
	if (op->index == REQUEST_WORD) {
		*word = value->number; /* which shares its bits with a double, and with the address of a text
					*/
	} else if (op->index == REQUEST_SINGLE) {
		float single = (float)value->real;
		*word = 0;
		memcpy(word, &single, sizeof(single));
	} else {
		*word = length_of(value) |
			(value != &state->spare && field_path_is_cut(path, value) ? TEXT_CUT : 0);
	}
	return VALUE_OK;
}

static __attribute__((noinline)) const struct program *compile_for_event(struct event_filter *filter,
									 const struct ctf_event *event)
{
	static const struct op reject = { .code = OP_CONSTANT };
	struct program *program = class_table_add(&filter->compiled, event, sizeof(*program));
	struct class_compiler state;
	if (error_drop(
		    compile_for_class(filter->tree, event->class, &filter->compiled.arena, &state, program)))
		*program = (struct program){ &reject, 1 };
	return program;
}

void event_filter_deinit(struct event_filter *filter)
{
	class_table_deinit(&filter->compiled);
	symbols_deinit(&filter->symbols);
}

bool filter_accepts(struct event_filter *filter, const struct ctf_event *event)
{
	const struct program *program =
		class_table_get(&filter->compiled, event) ?: compile_for_event(filter, event);
	struct event_input input = { { .read = eval_read_own, .ask = ask },
				     .event = event,
				     .symbols = &filter->symbols };
	return eval_filter(program->ops, program->count, &input.input);
}

/* One class that suits the condition is enough. Otherwise a class that has all its names knows best why not.
 */
static struct error *check_condition(const struct expression *condition, const struct ctf_reader *reader,
				     const event_class_list *classes)
{
	scoped_error struct error *mismatch = NULL;
	scoped_free char *remark = NULL;
	const struct expression *lacked = NULL; /* by the class that got the furthest */
	vec_for_each(class, classes) {
		scoped(arena_deinit) struct arena arena = { 0 };
		struct class_compiler state;
		struct program program;
		scoped_error struct error *error =
			compile_for_class(condition, *class, &arena, &state, &program);
		if (!error && !state.compiler.remark)
			return NULL;
		if (!error)
			remark = remark ?: xstrdup(state.compiler.remark);
		else if (error->kind != ERROR_NOT_FOUND)
			mismatch = mismatch ?: take(error);
		else if (!lacked || state.lacked->spelling + state.lacked->spelling_length >
					    lacked->spelling + lacked->spelling_length)
			lacked = state.lacked;
	}
	if (!remark)
		return take(mismatch) ?: field_path_check(lacked, reader, false);
	say("--filter: %s", remark);
	return NULL;
}

/* Each side of && and || is checked by itself, since it may be meant for other events than the other is. */
static struct error *check(const struct expression *tree, bool is_condition, const struct ctf_reader *reader,
			   const event_class_list *classes)
{
	if (!tree)
		return NULL;
	bool is_logical = tree->kind == EXPRESSION_AND || tree->kind == EXPRESSION_OR;
	TRY(check(tree->left, is_logical, reader, classes));
	TRY(check(tree->right, is_logical, reader, classes));
	return is_condition && !is_logical ? check_condition(tree, reader, classes) : NULL;
}

struct error *filter_check(const struct expression *filter, const struct ctf_reader *reader)
{
	scoped_vec event_class_list classes = { 0 };
	event_classes_list(reader, &classes);
	return check(filter, true, reader, &classes);
}
