#include "model/context.h"

#include <string.h>

#include "base/buffer.h"

static const struct context contexts[] = {
	{ "vpid", CONTEXT_PID, .size = 4, .is_signed = true },
	{ "pid", CONTEXT_PID, .size = 4, .is_signed = true, .variant = CONTEXT_OUTER },
	{ "vtid", CONTEXT_TID, .size = 4, .is_signed = true },
	{ "tid", CONTEXT_TID, .size = 4, .is_signed = true, .variant = CONTEXT_OUTER },
	{ "cpu_id", CONTEXT_CPU, .size = 4 },
	{ "procname", CONTEXT_NAME, .size = 0 },
	{ "pthread_id", CONTEXT_THREAD_POINTER, .size = 8 },
	{ "ip", CONTEXT_SITE, .size = 8, .is_hex = true },
	{ "backtrace", .is_backtrace = true },
	{ "vuid", CONTEXT_UID, .size = 4 },
	{ "veuid", CONTEXT_EUID, .size = 4 },
	{ "vgid", CONTEXT_GID, .size = 4 },
	{ "vegid", CONTEXT_EGID, .size = 4 },
	{ "vsuid", CONTEXT_SUID, .size = 4 },
	{ "vsgid", CONTEXT_SGID, .size = 4 },
	{ "cgroup_ns", CONTEXT_CGROUP_NAMESPACE, .size = 8 },
	{ "ipc_ns", CONTEXT_IPC_NAMESPACE, .size = 8 },
	{ "mnt_ns", CONTEXT_MOUNT_NAMESPACE, .size = 8 },
	{ "net_ns", CONTEXT_NETWORK_NAMESPACE, .size = 8 },
	{ "pid_ns", CONTEXT_PID_NAMESPACE, .size = 8 },
	{ "time_ns", CONTEXT_TIME_NAMESPACE, .size = 8 },
	{ "user_ns", CONTEXT_USER_NAMESPACE, .size = 8 },
	{ "uts_ns", CONTEXT_UTS_NAMESPACE, .size = 8 },
};

const char *context_name_at(size_t index)
{
	return index < COUNT_OF(contexts) ? contexts[index].name : NULL;
}

struct error *context_find(const char *name, const struct context **found)
{
	/* Reading a counter takes a descriptor or a mapping of perf_event_open() in every thread. */
	if (!strncmp(name, "perf:", strlen("perf:")))
		return error_new(
			ERROR_UNSUPPORTED,
			"Sonde lacks LTTng's context %s: each thread of the program would have to keep "
			"a counter open; count with 'perf stat --per-thread' beside it",
			name);
	scoped(buffer_deinit) struct buffer names = { 0 };
	for (size_t i = 0; i < COUNT_OF(contexts); i++) {
		*found = &contexts[i];
		if (!strcmp(contexts[i].name, name))
			return NULL;
		buffer_format(&names, "%s%s", i ? ", " : "", contexts[i].name);
	}
	return error_new(ERROR_USAGE, "no context '%s'; there are %s", name, buffer_text(&names));
}

struct error *context_append(const char *name, struct arena *arena, op_list *ops, struct field *field)
{
	const struct context *context;
	TRY(context_find(name, &context));
	if (context->is_backtrace) {
		vec_push(ops, backtrace_op(BACKTRACE_USUAL_DEPTH));
		*field = (struct field){ context->name, type_backtrace() };
		return NULL;
	}
	scoped_vec op_list writing = { 0 };
	const struct type *type;
	ops_add(&writing, OP_CONTEXT, .index = context->kind, .value = context->variant);
	if (context->size) {
		ops_add(&writing, OP_PUT, .size = (uint16_t)context->size);
		type = context->is_hex ? type_hex(context->size)
				       : type_integer(context->size, context->is_signed);
	} else {
		ops_add(&writing, OP_CONSTANT, .value = CONTEXT_NAME_SIZE);
		ops_add(&writing, OP_PUT_TEXT, .flags = OP_TRUSTED, .value = CONTEXT_NAME_SIZE);
		type = type_string();
	}
	struct program program = { writing.items, writing.count };
	struct program_facts facts;
	TRY(program_check(program, 0, &facts));
	if (facts.can_fail) {
		ops_add(ops, OP_TRY, .value = (int64_t)program.count);
		type = type_optional(arena, type);
	}
	ops_append(ops, program);
	*field = (struct field){ context->name, type };
	return NULL;
}
