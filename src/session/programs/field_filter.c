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

static struct value field_value(uint32_t index, const struct type *type, struct arena *arena)
{
	struct op address = { OP_REGISTER, .index = index };
	struct piece memory = { PIECE_MEMORY, .program = program_of_op(arena, address) };
	struct value value = { .type = source_type_of_recorded(type, arena) };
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
	ops_turn_failures_false(&own);
	if (ops->count)
		ops_add_alternative(ops, OP_SKIP_IF_NONZERO, ops_view(&own));
	else
		ops_append(ops, ops_view(&own));
	return NULL;
}
