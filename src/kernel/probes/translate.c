/*
 * Makes events from the hits of the kernel's probes. The kernel reports entries and exits separately, so this
 * keeps a bounded table of open calls, by thread and frame. If an entry may have been lost or displaced, an
 * exit that finds none is counted as lost; otherwise its call began before the recording, and it is skipped.
 */
#include <string.h>

#include "base/map.h"
#include "kernel/probes/recipe.h"

/* The table is set-associative: a new call displaces the oldest of its set. */
#define CALL_SETS 8192
#define CALL_WAYS 8

struct call {
	const struct plan_site *site;
	uint32_t tid;
	uint64_t generation;
	uint64_t frame;
	uint64_t caller;
	uint64_t start;
	uint64_t function; /* which has the frame now */
	uint64_t target;   /* of a tail call that it may be making */
	bool is_rejected;  /* by the entry's filter */
	struct eval_kept kept;
	size_t carried_size;
	uint8_t carried[];
};

struct kernel_calls {
	struct call *ways[CALL_SETS][CALL_WAYS];
	uint64_t generation; /* calls of an earlier one are forgotten */
	bool has_forgotten;  /* so that an exit without an entry is a loss */
};

struct translation {
	struct kernel_calls *calls;
	const struct kernel_definition *line;
	const struct kernel_recipe *recipe;
	struct lowered_input lowered;
	struct eval_output output;
};

void kernel_calls_create(struct kernel_definitions *definitions)
{
	if (!definitions->calls)
		definitions->calls = xalloc(1, sizeof(*definitions->calls));
}

void kernel_calls_destroy(struct kernel_calls *calls)
{
	for (size_t set = 0; calls && set < CALL_SETS; set++) {
		for (size_t way = 0; way < CALL_WAYS; way++)
			free(calls->ways[set][way]);
	}
	free(calls);
}

void kernel_restart_calls(struct kernel_definitions *definitions)
{
	if (definitions->calls) {
		definitions->calls->generation++;
		definitions->calls->has_forgotten = false;
	}
}

void kernel_forget_calls(struct kernel_definitions *definitions)
{
	kernel_restart_calls(definitions);
	if (definitions->calls)
		definitions->calls->has_forgotten = true;
}

static enum value_status compute(struct translation *translation, struct program program, uint64_t *result)
{
	struct eval_output output = { .bytes = translation->output.bytes };
	enum value_status status = eval_run(program.ops, program.count, &translation->lowered.input, &output);
	*result = output.result;
	return status;
}

static enum kernel_verdict write_event(struct translation *translation, struct program filter,
				       struct program record)
{
	translation->output.size = 0;
	struct eval_input *input = &translation->lowered.input;
	if (!eval_filter(filter.ops, filter.count, input))
		return KERNEL_SKIPPED;
	return eval_run(record.ops, record.count, input, &translation->output) == VALUE_OK ? KERNEL_WRITTEN
											   : KERNEL_LOST;
}

static bool is_same_call(const struct call *call, const struct call *key)
{
	return call && call->site == key->site && call->tid == key->tid && call->frame == key->frame;
}

/* Returns where the hit's call is, or else where it can be put. Returns NULL if the frame is unknown. */
static struct call **find_way(struct translation *translation, struct call *key)
{
	const struct kernel_recipe *recipe = translation->recipe;
	*key = (struct call){ recipe->site, translation->lowered.hit->tid, translation->calls->generation,
			      .function = recipe->function, .start = translation->lowered.hit->time_ns };
	if (compute(translation, recipe->frame, &key->frame) ||
	    compute(translation, recipe->caller, &key->caller))
		return NULL;
	uint64_t hash = hash_number(hash_number((uintptr_t)key->site, key->frame), key->tid);
	struct call **ways = translation->calls->ways[hash % CALL_SETS];
	struct call **spare = ways;
	for (struct call **way = ways; way < ways + CALL_WAYS; way++) {
		if (*way && (*way)->generation != key->generation)
			free(take(*way));
		if (is_same_call(*way, key))
			return way;
		if (*spare && (!*way || (*way)->start < (*spare)->start))
			spare = way;
	}
	return spare;
}

static enum kernel_verdict sample(const struct translation *translation, enum kernel_verdict verdict,
				  uint32_t weight)
{
	const struct kernel_hit *hit = translation->lowered.hit;
	return verdict == KERNEL_WRITTEN && hit->is_sampled && !hit->is_sampled(hit->context, weight)
		       ? KERNEL_SKIPPED
		       : verdict;
}

static enum kernel_verdict open_call(struct translation *translation)
{
	const struct kernel_recipe *recipe = translation->recipe;
	struct call key;
	struct call **way = find_way(translation, &key);
	enum kernel_verdict verdict = write_event(translation, recipe->filter, recipe->record);
	if (translation->line->plan->events[EVENT_AT_SITE])
		verdict = sample(translation, verdict, 2);
	translation->calls->has_forgotten |= !way || (*way && !is_same_call(*way, &key));
	if (way) {
		key.is_rejected = verdict != KERNEL_WRITTEN;
		key.target = recipe->role == ROLE_OPEN ? recipe->target : 0;
		key.carried_size = translation->line->plan->events[EVENT_AT_SITE] || key.is_rejected
					   ? 0
					   : translation->output.size;
		for (size_t i = 0; i < plan_site_call(recipe->site)->kept_count; i++)
			key.kept.statuses[i] = compute(translation, recipe->kept[i], &key.kept.values[i]);
		*way = xresize(*way, 1, sizeof(key) + key.carried_size);
		**way = key;
		memcpy((*way)->carried, translation->output.bytes, key.carried_size);
	}
	return verdict == KERNEL_WRITTEN && !translation->line->event ? KERNEL_SKIPPED : verdict;
}

static bool stays_inside(struct translation *translation)
{
	const struct kernel_recipe *recipe = translation->recipe;
	uint64_t distance;
	if (!recipe->destination.count || compute(translation, recipe->destination, &distance))
		return false;
	for (size_t i = 0; i < recipe->part_count; i++) {
		if (recipe->target + distance - recipe->parts[i].start <
		    recipe->parts[i].end - recipe->parts[i].start)
			return true;
	}
	return false;
}

static enum kernel_verdict close_call(struct translation *translation, const struct call *call)
{
	struct eval_input *input = &translation->lowered.input;
	uint64_t now = translation->lowered.hit->time_ns;
	input->end = translation->recipe->role == ROLE_RETURN ? CALL_RETURNED : CALL_TAIL_CALLED;
	input->duration = now > call->start ? now - call->start : 0;
	input->kept = &call->kept;
	input->carried = call->carried;
	input->carried_size = call->carried_size;
	return call->is_rejected ? KERNEL_SKIPPED
				 : write_event(translation, translation->recipe->exit_filter,
					       translation->recipe->exit_record);
}

static enum kernel_verdict pass_call(struct translation *translation)
{
	const struct kernel_recipe *recipe = translation->recipe;
	bool opens = recipe->is_entered_here && recipe->function == recipe->site->function;
	bool arrives = recipe->role == ROLE_ARRIVE || (recipe->is_entered_here && !opens);
	if (opens)
		open_call(translation);
	if (stays_inside(translation))
		return KERNEL_SKIPPED;
	struct call key;
	struct call **way = find_way(translation, &key);
	if (!way || !is_same_call(*way, &key)) {
		bool is_own_exit = translation->line->event && recipe->function == recipe->site->function;
		return is_own_exit && translation->calls->has_forgotten ? KERNEL_LOST : KERNEL_SKIPPED;
	}
	struct call *call = *way;
	bool goes_on =
		call->caller == key.caller && (arrives ? call->target : call->function) == recipe->function;
	if (goes_on && !translation->line->event) {
		call->function = recipe->function;
		call->target = recipe->target;
		return KERNEL_SKIPPED;
	}
	enum kernel_verdict verdict = goes_on ? close_call(translation, call) : KERNEL_SKIPPED;
	free(take(*way));
	return verdict;
}

static enum kernel_verdict count_loss(struct kernel_definitions *definitions,
				      const struct kernel_definition *definition)
{
	const struct kernel_recipe *recipe = definition->recipe;
	if (*recipe->uncounted) {
		--*recipe->uncounted;
		return KERNEL_SKIPPED;
	}
	if (recipe->role != ROLE_OPEN)
		return KERNEL_LOST;
	/* An entry that writes no event of its own is counted by its exit. */
	definitions->calls->has_forgotten = true;
	return definition->plan->events[EVENT_AT_SITE] ? KERNEL_LOST : KERNEL_SKIPPED;
}

enum kernel_verdict kernel_translate(struct kernel_definitions *definitions, size_t line,
				     const struct kernel_hit *hit, struct eval_input *contexts,
				     uint8_t *fields, size_t *size)
{
	const struct kernel_definition *definition = &definitions->lines.items[line];
	const struct kernel_recipe *recipe = definition->recipe;
	if (hit->value_count != recipe->table.count)
		return KERNEL_LOST;
	if (definition->is_loss_counter)
		return count_loss(definitions, definition);
	if (recipe->uncounted)
		++*recipe->uncounted;
	struct translation translation = { definitions->calls, definition, recipe, .output.bytes = fields };
	lowered_input_init(&translation.lowered, &recipe->table, hit, contexts);
	enum kernel_verdict verdict =
		recipe->role == ROLE_POINT ? write_event(&translation, recipe->filter, recipe->record)
		: !recipe->is_paired ? write_event(&translation, recipe->exit_filter, recipe->exit_record)
		: recipe->role == ROLE_OPEN ? open_call(&translation)
					    : pass_call(&translation);
	*size = translation.output.size;
	/* A call that has an entry event was sampled there, whole. */
	bool is_alone = !recipe->is_paired || !definition->plan->events[EVENT_AT_SITE];
	return recipe->role == ROLE_POINT || is_alone ? sample(&translation, verdict, 1) : verdict;
}
