/* A hit by the interpreter: the rare shapes of plan, and the rare moments of every plan. */
#include "runtime/runtime.h"

/* RT_CONSISTENT in <link.h> */
#define LOADER_IS_CONSISTENT 0

enum value_status hit_evaluate(struct hit *hit, struct hook_program program, struct eval_output *output)
{
	return eval_run(hook_array(hit->hook, program), program.count, &hit->input, output);
}

bool hit_passes(struct hit *hit, struct hook_program filter)
{
	return eval_filter(hook_array(hit->hook, filter), filter.count, &hit->input);
}

void hit_record(struct hit *hit, const struct hook_event *event, uint64_t writer)
{
	struct scratch scratch;
	scratch_take(&scratch, event->max_size);
	struct eval_output output = { .bytes = scratch.bytes };
	struct ring_entry entry = ring_entry_for(hit->hook, event);
	entry.writer = writer;
	entry.payload = scratch.bytes;
	if (scratch.bytes && writer && !runtime.settings.clock_forbidden && !users_lack_buffers() &&
	    hit_evaluate(hit, event->record, &output) == VALUE_OK) {
		entry.size = output.size;
		ring_write(&entry, hit->thread.rseq);
	} else {
		ring_count_loss(hit->hook);
	}
	scratch_give_back(&scratch);
}

static void run_probe(struct hit *hit)
{
	const struct hook *hook = hit->hook;
	if (hook->kind == HOOK_POINT) {
		if (event_is_on(hook, &hook->event) && hit_passes(hit, hook->filter))
			hit_record(hit, &hook->event, hit->thread.writer);
	} else if (hook->kind == HOOK_OPEN) {
		if (hook->arrives)
			calls_pass(hit);
		if (event_is_on(hook, &hook->exit_event) && hit_passes(hit, hook->filter))
			calls_open(hit);
	} else {
		calls_pass(hit);
	}
}

void runtime_dispatch(const struct hook *hook, uint64_t *registers, struct thread_slot *slot)
{
	struct hit hit;
	if (!slot)
		slot = stacks_check_thread();
	/* Generated code may have given up while it read. */
	if (slot)
		store(&slot->address, 0);
	registers[MACHINE_PROGRAM_COUNTER] = hook->site;
	switch (hook->kind) {
	/* These three go on when Sonde has died: they keep true what generated code relies on. */
	case HOOK_MEMORY_CALL:
		memory_call_begins(hook, registers);
		break;
	case HOOK_SYSTEM_CALL:
		/* Its next hit learns the bounds of its stack anew. */
		if (slot && (uint32_t)registers[MACHINE_SYSTEM_CALL_NUMBER] == __NR_sigaltstack)
			store(&slot->checked, 0);
		system_call_begins(registers);
		break;
	case HOOK_AFTER_SYSTEM_CALL:
		system_call_ended(hook, registers);
		break;
	case HOOK_LOADER:
		if (!hook->loader_state || *at_address(int, hook->loader_state) == LOADER_IS_CONSISTENT)
			request_send(REQUEST_LOADER, 0, 0);
		break;
	default:
		hit_init(&hit, hook, registers);
		if (sonde_is_there() && thread_identify(&hit.thread))
			run_probe(&hit);
	}
}
