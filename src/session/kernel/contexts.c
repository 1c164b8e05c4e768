#include "session/kernel/contexts.h"

#include <string.h>

#include "model/backtrace.h"
#include "session/programs/field_filter.h"

static const struct kernel_context contexts[] = {
	{ "pid", .kind = CONTEXT_PID },
	{ "tid", .kind = CONTEXT_TID },
	{ "vpid", .kind = CONTEXT_PID, .is_inner = true },
	{ "vtid", .kind = CONTEXT_TID, .is_inner = true },
	{ "procname", .kind = CONTEXT_NAME },
	{ "cpu_id", .kind = CONTEXT_CPU },
	{ "backtrace", .is_backtrace = true },
};

struct error *kernel_context_find(const char *name, const struct kernel_context **context)
{
	/* That is LTTng's name for it. */
	if (!strcmp(name, "callstack-kernel"))
		name = "backtrace";
	for (*context = contexts; *context < contexts + COUNT_OF(contexts); ++*context) {
		if (!strcmp((*context)->name, name))
			return NULL;
	}
	return error_new(ERROR_UNSUPPORTED,
			 "the kernel's events cannot have the context '%s'; they have pid, tid, vpid, vtid, "
			 "procname, cpu_id and backtrace",
			 name);
}

static bool is_always_known(const struct kernel_context *context)
{
	return context->kind == CONTEXT_CPU || (context->kind == CONTEXT_TID && !context->is_inner);
}

struct field kernel_context_field(const struct kernel_context *context, struct arena *arena)
{
	if (context->is_backtrace)
		return (struct field){ context->name, type_backtrace() };
	const struct type *type = context->kind == CONTEXT_NAME
					  ? type_string()
					  : type_integer(sizeof(uint32_t), context->kind != CONTEXT_CPU);
	return (struct field){ context->name, is_always_known(context) ? type : type_optional(arena, type) };
}

static enum value_status value_of(const struct kernel_filter_input *current, enum context_kind kind,
				  bool is_inner, uint64_t *value)
{
	const struct kernel_thread *thread = current->thread;
	switch (kind) {
	case CONTEXT_PID:
		*value = is_inner ? thread->vpid : thread->pid;
		break;
	case CONTEXT_TID:
		*value = is_inner ? thread->vtid : thread->tid;
		break;
	case CONTEXT_CPU:
		*value = current->cpu;
		break;
	case CONTEXT_NAME:
		*value = current->time >= thread->named_since ? (uintptr_t)thread->name : UNKNOWN_ID;
		break;
	default:
		*value = UNKNOWN_ID;
	}
	return *value == UNKNOWN_ID ? VALUE_UNSUPPORTED : VALUE_OK;
}

uint8_t *kernel_context_write(const struct kernel_context *context, const struct kernel_filter_input *current,
			      uint8_t *to)
{
	if (context->is_backtrace)
		return to + current->put_backtrace(current->context, to, BACKTRACE_USUAL_DEPTH);
	uint64_t value;
	enum value_status status = value_of(current, context->kind, context->is_inner, &value);
	if (!is_always_known(context))
		*to++ = status;
	if (status != VALUE_OK)
		return to;
	if (context->kind == CONTEXT_NAME)
		return (uint8_t *)stpcpy((char *)to, current->thread->name) + 1;
	return mempcpy(to, &value, sizeof(uint32_t));
}

/* In a tracepoint's filter, a register is the address of the field with that number. */
static enum value_status ask(struct eval_input *input, const struct op *op, uint64_t *value)
{
	const struct kernel_filter_input *current = (struct kernel_filter_input *)input;
	if (op->code == OP_CONTEXT)
		return value_of(current, op->index, current->has_inner_ids, value);
	if (op->code == OP_PUT_BACKTRACE) {
		*value = current->put_backtrace(current->context, (uint8_t *)*value, (size_t)op->value);
		return VALUE_OK;
	}
	if (op->code != OP_REGISTER || !current->fields)
		return VALUE_UNSUPPORTED;
	const uint8_t *start = current->starts[op->index];
	bool has_status = current->fields[op->index].type->kind == TYPE_OPTIONAL;
	*value = (uintptr_t)(start + has_status);
	if (has_status && *start > VALUE_TRUNCATED)
		return *start;
	if (op->flags & FIELD_TEXT_LENGTH)
		*value = strlen((const char *)start + 1) | (*start == VALUE_TRUNCATED ? TEXT_CUT : 0);
	return VALUE_OK;
}

void kernel_filter_input_init(struct kernel_filter_input *current)
{
	*current = (struct kernel_filter_input){ .input = { .read = eval_read_own, .ask = ask } };
}

static struct error *find_ids(const struct expression *expression, bool *has_inner, bool *has_outer)
{
	const struct kernel_context *context;
	if (!expression)
		return NULL;
	if (expression->kind == EXPRESSION_CONTEXT) {
		TRY(kernel_context_find(expression->text, &context));
		if (!context->is_backtrace && (context->kind == CONTEXT_PID || context->kind == CONTEXT_TID))
			*(context->is_inner ? has_inner : has_outer) = true;
	}
	TRY(find_ids(expression->left, has_inner, has_outer));
	return find_ids(expression->right, has_inner, has_outer);
}

struct error *kernel_contexts_check(const struct expression *filter, bool *has_inner_ids)
{
	bool has_outer = false;
	*has_inner_ids = false;
	TRY(find_ids(filter, has_inner_ids, &has_outer));
	return *has_inner_ids && has_outer
		       ? error_new(ERROR_UNSUPPORTED,
				   "a filter for the kernel can name pid and tid, or vpid and "
				   "vtid, but not both kinds; use one")
		       : NULL;
}
