/* An event's packed fields as a source of values (expr/compiler.h). */
#include "session/programs/field_filter.h"

#include <string.h>

#include "base/nearest.h"
#include "expr/compiler.h"

struct field_compiler {
	struct compiler compiler;
	const struct field *fields;
	uint32_t count;
	bool has_stack;
};

static const struct source_type *type_of(const struct type *type, struct arena *arena)
{
	static const enum source_kind kinds[] = { [TYPE_INTEGER] = SOURCE_INTEGER,
						  [TYPE_BOOL] = SOURCE_BOOL,
						  [TYPE_ENUM] = SOURCE_ENUM,
						  [TYPE_FLOAT] = SOURCE_FLOAT };
	if (type->kind == TYPE_OPTIONAL)
		return type_of(type->element, arena);
	if (type->kind == TYPE_STRING)
		return &source_open_text;
	struct source_type made = { SOURCE_OPAQUE,
				    type->size,
				    type->is_signed,
				    .is_character = type->is_text,
				    .name = type->element ? "array" : "number",
				    .recorded = type };
	if (type->element)
		source_type_make_array(&made, type_of(type->element, arena), type->count);
	else if (type->kind < COUNT_OF(kinds))
		made.kind = kinds[type->kind];
	return source_type_new(arena, made);
}

static struct value field_value(uint32_t index, const struct type *type, struct arena *arena)
{
	struct op address = { OP_REGISTER, .index = index };
	struct piece memory = { PIECE_MEMORY, .program = program_of_op(arena, address) };
	struct value value = { .type = type_of(type, arena) };
	scoped_vec op_list length = { 0 };
	if (type->kind == TYPE_SEQUENCE) {
		memory.offset = sizeof(uint32_t);
		vec_push(&length, address);
		ops_add(&length, OP_LOAD, .size = sizeof(uint32_t));
	} else if (type->kind == TYPE_ARRAY && !type->count) {
		ops_add(&length, OP_CONSTANT);
	} else if (type->kind == TYPE_OPTIONAL && value.type->is_text) {
		ops_add(&length, OP_REGISTER, FIELD_TEXT_LENGTH, .index = index);
	}
	value.location = location_of_piece(arena, memory);
	value.length = ops_finish(&length, arena);
	return value;
}

static struct error *find(struct compiler *compiler, const struct expression *root,
			  const struct expression *accessor, struct value *value)
{
	(void)accessor;
	if (root->kind == EXPRESSION_CONTEXT)
		return compile_context(compiler, root->text, value);
	const struct field_compiler *event = (struct field_compiler *)compiler;
	struct arena *arena = compiler->arena;
	const char *name = expression_field_name(root, arena);
	for (uint32_t i = 0; i < event->count; i++) {
		if (!strcmp(event->fields[i].name, name)) {
			*value = field_value(i, event->fields[i].type, arena);
			return NULL;
		}
	}
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	for (uint32_t i = 0; i < event->count; i++) {
		const struct field *field = &event->fields[i];
		/* As in LTTng, the count of the sequence `data` is `_data_length`. */
		if (field->type->kind == TYPE_SEQUENCE &&
		    !strcmp(name, arena_format(arena, "_%s_length", field->name))) {
			*value = field_value(i, type_integer(sizeof(uint32_t), false), arena);
			return NULL;
		}
		nearest_offer(&nearest, field->name);
	}
	return nearest_hint(&nearest, error_new(ERROR_NOT_FOUND, "it has no field '%s'", name));
}

static struct error *match_caller(struct compiler *compiler, const char *pattern, op_list *ops)
{
	if (!((struct field_compiler *)compiler)->has_stack)
		return error_new(ERROR_UNSUPPORTED, "the kernel's events cannot be filtered by $caller");
	ops_add(ops, OP_CALLER_MATCHES, .value = (int64_t)caller_pattern_hash(pattern));
	return NULL;
}

static struct error *compile(const struct expression *filter, struct field_compiler event,
			     struct arena *arena, struct program *program)
{
	static const struct value_source source = { .find = find, .match_caller = match_caller };
	scoped(arena_deinit) struct arena scratch = { 0 };
	event.compiler = (struct compiler){ &source, .arena = &scratch };
	struct compiled_filter compiled;
	struct program_facts facts;
	TRY(compile_filter(&event.compiler, filter, &compiled));
	*program = compiled.at_site;
	program->ops = arena_copy(arena, program->ops, program->count, sizeof(struct op));
	return program_check(*program, 1, &facts);
}

struct error *field_filter_compile(const struct expression *filter, const struct field *fields, size_t count,
				   struct arena *arena, struct program *program)
{
	return compile(filter, (struct field_compiler){ .fields = fields, .count = (uint32_t)count }, arena,
		       program);
}

/*
 * One rule's filter must not fail the others'. So each OP_FAIL becomes a skip into a run of drops, at the
 * place from which they empty the stack, and the result is then false.
 */
static void turn_failures_false(op_list *ops)
{
	size_t end = ops->count;
	size_t depth = 0;
	bool can_fail = false;
	for (size_t i = 0; i < end; i += op_length(&ops->items[i])) {
		size_t popped = 0;
		size_t pushed = 0;
		if (ops->items[i].code == OP_FAIL) {
			ops->items[i] =
				(struct op){ OP_SKIP, .value = (int64_t)(end - i + OP_STACK_DEPTH - depth) };
			can_fail = true;
		} else {
			op_stack_effect(&ops->items[i], &popped, &pushed);
		}
		depth += pushed - popped;
	}
	if (!can_fail)
		return;
	size_t past = ops_open(ops, OP_SKIP);
	for (int i = 0; i < OP_STACK_DEPTH; i++)
		ops_add(ops, OP_DROP);
	ops_add(ops, OP_CONSTANT, .value = 0);
	ops_close(ops, past);
}

struct error *field_filter_add(const struct expression *filter, const struct offered_event *event,
			       op_list *ops)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	struct field *fields = arena_alloc(&arena, event->field_count, sizeof(*fields));
	for (size_t i = 0; i < event->field_count; i++)
		fields[i] = (struct field){ event->fields[i].name, event->fields[i].type };
	struct program program;
	struct field_compiler source = { .fields = fields,
					 .count = (uint32_t)event->field_count,
					 .has_stack = true };
	TRY(compile(filter, source, &arena, &program));
	scoped_vec op_list own = { 0 };
	ops_append(&own, program);
	turn_failures_false(&own);
	if (ops->count)
		ops_add_alternative(ops, OP_SKIP_IF_NONZERO, ops_view(&own));
	else
		ops_append(ops, ops_view(&own));
	return NULL;
}
