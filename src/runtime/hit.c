/*
 * The interpreter of a hook's actions. A stub does only the usual hit of the usual plan, and hands any other
 * to this code, which does it from the start. model/action.h has the rules that the two share.
 */
#include "runtime/aggregate.h"
#include "runtime/runtime.h"

/* RT_CONSISTENT in <link.h> */
#define LOADER_IS_CONSISTENT 0

enum value_status hit_evaluate(struct hit *hit, struct hook_array program, struct eval_output *output)
{
	return eval_run(hook_part(hit->hook, program.offset), program.count, &hit->input, output);
}

/* A hit that cannot be judged counts as lost: its ids are not known, or a read is forbidden. */
static bool accepts(struct hit *hit, const struct hook_array *filter)
{
	if (!event_is_on(hit->hook, hit->hook->event))
		return false;
	hit->lacks_ids = false;
	struct eval_output output = { .bytes = &(uint8_t){ 0 }, .result = true };
	enum value_status status = filter->count ? hit_evaluate(hit, *filter, &output) : VALUE_OK;
	if (hit->lacks_ids || status == VALUE_FORBIDDEN)
		ring_count_loss(hit->hook);
	return status == VALUE_OK && output.result && !hit->lacks_ids;
}

static bool can_write(void)
{
	return !runtime.settings.clock_forbidden && !users_lack_buffers();
}

/* A hit that could not be written anyway goes on, to be counted as lost. */
static bool is_sampled(const struct hit *hit, const struct sampling *sampling)
{
	if (!event_is_on(hit->hook, hit->hook->event))
		return false;
	return !can_write() ||
	       sampler_takes(
		       sampler_in(at_address(struct channel_header, hit->hook->channel), sampling->sampler),
		       sampling, WRITER_TID(hit->thread.writer), sampling->rate ? clock_now() : 0);
}

/* Not inlined, since hit_run() is nested in itself, and each of its frames would hold the scratch. */
static __attribute__((noinline)) void record_event(struct hit *hit, const struct hook_record *record)
{
	struct scratch scratch;
	if (!event_is_on(hit->hook, record->event))
		return;
	scratch_take(&scratch, record->fields.max_size);
	struct eval_output output = { .bytes = scratch.bytes };
	struct ring_entry entry = ring_entry_for(hit->hook, record->event);
	/* This is read before the ids, so a new serial never goes with those of an earlier thread. */
	entry.serial = load(&runtime.identity.nesting.serial);
	uint64_t ids = outer_ids_of(&hit->thread, hit->writer);
	entry.ids = (struct event_ids){ WRITER_PID(ids), WRITER_TID(ids) };
	entry.max_size = record->fields.max_size;
	entry.writer = hit->writer;
	entry.payload = scratch.bytes;
	if (scratch.bytes && ids && can_write() &&
	    hit_evaluate(hit, record->fields.ops, &output) == VALUE_OK) {
		entry.size = output.size;
		ring_write(&entry, hit->thread.rseq);
	} else {
		ring_count_loss(hit->hook);
	}
	scratch_give_back(&scratch);
}

/* Not inlined, for the same reason. */
static __attribute__((noinline)) void aggregate(struct hit *hit, const struct hook_aggregate *action)
{
	struct scratch scratch;
	if (!event_is_on(hit->hook, action->event))
		return;
	scratch_take(&scratch, row_room(action->shape, action->bytes.max_size));
	struct ring_entry entry = ring_entry_for(hit->hook, action->event);
	uint64_t ids = outer_ids_of(&hit->thread, hit->writer);
	entry.shape = action->shape;
	entry.writer = hit->writer;
	entry.payload = scratch.bytes;
	if (scratch.bytes && ids && can_write() &&
	    aggregate_make_row(hit->hook, action, &hit->input, ids, (struct row *)scratch.bytes))
		table_add(&entry, hit->thread.rseq);
	else
		ring_count_loss(hit->hook);
	scratch_give_back(&scratch);
}

void hit_run(struct hit *hit, struct hook_array actions)
{
	const struct hook_action *list = hook_part(hit->hook, actions.offset);
	for (uint32_t i = 0; i < actions.count; i++) {
		const void *operands = hook_part(hit->hook, list[i].operands);
		const uint64_t *number = operands;
		switch (list[i].kind) {
		case ACTION_ARRIVE:
			calls_arrive(hit, *number);
			break;
		case ACTION_FILTER:
			if (!accepts(hit, operands))
				return;
			break;
		case ACTION_WITHIN:
			if (!nests_is_within(hit, (uint32_t)*number))
				return;
			break;
		case ACTION_DEPTH:
			if (!nests_has_room(hit))
				return;
			break;
		case ACTION_SAMPLE:
			if (!is_sampled(hit, operands))
				return;
			break;
		case ACTION_OPEN_CALL:
			calls_open(hit, operands);
			break;
		case ACTION_RECORD:
			record_event(hit, operands);
			break;
		case ACTION_AGGREGATE:
			aggregate(hit, operands);
			break;
		case ACTION_RETURN:
			calls_return(hit, *number);
			break;
		case ACTION_JUMP:
			calls_jump(hit, operands);
			break;
		case ACTION_ANSWER_STACK:
			backtraces_answer_library(hit);
			break;
		case ACTION_AFTER_SYSTEM_CALL:
			system_call_ended((int64_t)*number, hit->registers);
			break;
		case ACTION_SYSTEM_CALL:
			/* The thread's next hit learns the bounds of its stack anew. */
			if (hit->slot &&
			    (uint32_t)hit->registers[MACHINE_SYSTEM_CALL_NUMBER] == __NR_sigaltstack)
				store(&hit->slot->checked, 0);
			system_call_begins(hit->registers);
			break;
		case ACTION_LOADER:
			add(&runtime.settings.walks.loader_events, 1);
			if (!*number || *at_address(int, *number) == LOADER_IS_CONSISTENT)
				request_send(REQUEST_LOADER, 0, 0);
			break;
		case ACTION_MEMORY_CALL:
			memory_call_begins(*number, hit->registers);
			break;
		case ACTION_LANDING:
			nests_land(hit, operands);
			break;
		case ACTION_ANSWER:
			nests_answer(hit);
			break;
		}
	}
}

void runtime_dispatch(const struct hook *hook, uint64_t *registers, struct thread_slot *slot)
{
	const struct hook_action *first = hook_part(hook, hook->actions.offset);
	struct hit hit;
	hit_init(&hit, hook, registers);
	hit.slot = slot ?: stacks_check_thread();
	/* Generated code may have given up while it read. */
	if (hit.slot)
		store(&hit.slot->address, 0);
	registers[MACHINE_PROGRAM_COUNTER] = hook->site;
	if (first->kind < ACTION_FIRST_FOLLOWING) {
		if (!sonde_is_there() || !thread_identify(&hit.thread))
			return;
		/* Only a probe's hook has a channel. Without its ids, a thread's events count as lost. */
		if (hook->channel)
			outer_ids_learn(&hit.thread);
		hit.writer = hit.thread.writer;
	}
	hit_run(&hit, hook->actions);
}
