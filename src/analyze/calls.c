/*
 * Entries or exits may be lost or filtered out. So an exit closes its function's latest entry and all later
 * ones, or nothing if there is no such entry. Threads share a table of fixed size, where a new thread
 * replaces an old one.
 */
#include "analyze/calls.h"

#include <string.h>

#define THREAD_LIMIT 4096
#define DEPTH_LIMIT 250

struct call_stack {
	uint64_t thread;
	uint64_t depth;
	uint32_t functions[DEPTH_LIMIT];
};

struct call_part {
	bool is_entry;
	bool is_exit;
	uint32_t function;
	uint32_t host;
};

void calls_deinit(struct calls *calls)
{
	class_table_deinit(&calls->classes);
	map_deinit(&calls->functions);
	vec_deinit(&calls->classes_examined);
	free(calls->stacks);
}

/* Hashes the name without `ending`. Returns 0 if it does not end that way. */
static uint64_t function_key(const struct ctf_trace *trace, const char *name, const char *ending)
{
	size_t size = strlen(name) - strlen(ending);
	return strlen(name) > strlen(ending) && !strcmp(name + size, ending)
		       ? hash_bytes(trace->number, name, size)
		       : 0;
}

static bool has_duration(const struct ctf_event_class *class)
{
	const struct ctf_type *fields = class->scopes[CTF_EVENT_FIELDS];
	for (size_t i = 0; fields && i < fields->count; i++) {
		if (!strcmp(fields->members[i].identifier, "_duration_ns"))
			return true;
	}
	return false;
}

static void examine_new_classes(struct calls *calls, const struct ctf_trace *trace)
{
	while (calls->classes_examined.count <= trace->number)
		vec_push(&calls->classes_examined, 0);
	for (size_t *done = &calls->classes_examined.items[trace->number];
	     *done < trace->metadata.events.count; ++*done) {
		const struct ctf_event_class *class = trace->metadata.events.items[*done];
		uint64_t key = function_key(trace, class->name, "_exit");
		if (key && has_duration(class))
			map_put(&calls->functions, key, true);
	}
}

static __attribute__((noinline)) const struct call_part *classify(struct calls *calls,
								  const struct ctf_event *event)
{
	examine_new_classes(calls, event->trace);
	struct call_part *part = class_table_add(&calls->classes, event, sizeof(*part));
	uint64_t entered = function_key(event->trace, event->class->name, "_entry");
	uint64_t left = function_key(event->trace, event->class->name, "_exit");
	part->is_entry = map_get(&calls->functions, entered);
	part->is_exit = map_get(&calls->functions, left);
	part->function = (uint32_t)(entered | left);
	part->host = hash_text(0, event->trace->metadata.hostname ? event->trace->metadata.hostname : "");
	return part;
}

static size_t close_call(struct call_stack *stack, uint32_t function)
{
	if (stack->depth > DEPTH_LIMIT)
		return --stack->depth;
	for (size_t depth = stack->depth; depth-- > 0;) {
		if (stack->functions[depth] == function)
			return stack->depth = depth;
	}
	return stack->depth;
}

size_t calls_follow(struct calls *calls, const struct ctf_event *event)
{
	if (!event->class || event->tid == CTF_UNKNOWN)
		return 0;
	const struct call_part *part = class_table_get(&calls->classes, event);
	if (!part)
		part = classify(calls, event);
	if (!calls->stacks && !part->is_entry)
		return 0;
	if (!calls->stacks)
		calls->stacks = xalloc(THREAD_LIMIT, sizeof(*calls->stacks));
	uint64_t thread = ((uint64_t)part->host << 32) + part->host + event->tid;
	struct call_stack *stack = &calls->stacks[thread % THREAD_LIMIT];
	if (stack->thread != thread) {
		if (!part->is_entry)
			return 0;
		stack->thread = thread;
		stack->depth = 0;
	}
	if (part->is_exit)
		return close_call(stack, part->function);
	if (part->is_entry && stack->depth < DEPTH_LIMIT)
		stack->functions[stack->depth] = part->function;
	return part->is_entry ? stack->depth++ : stack->depth;
}
