#include "model/plan.h"

static struct error *check_program(struct plan *plan, struct program program, size_t results)
{
	struct program_facts facts;
	TRY(program_check(program, results, &facts));
	plan->reads_wild_memory |= facts.reads_wild_memory;
	return NULL;
}

static struct error *check_list(struct plan *plan, const struct action_list *list)
{
	TRY(check_program(plan, list->filter, list->filter.count > 0));
	for (size_t i = 0; i < list->count; i++) {
		const struct plan_call *call = list->items[i].call;
		TRY(check_program(plan, list->items[i].values, 0));
		struct row_shape shape = list->items[i].shape;
		for (size_t number = 0; number < (size_t)shape.word_count + shape.measure_count; number++)
			TRY(check_program(plan, list->items[i].numbers[number], 1));
		if (!call)
			continue;
		TRY(check_program(plan, call->frame, call->frame.count > 0));
		for (size_t kept = 0; kept < call->kept_count; kept++)
			TRY(check_program(plan, call->kept[kept], 1));
		TRY(check_list(plan, &call->at_entry));
		for (size_t end = 0; end < CALL_END_COUNT; end++)
			TRY(check_list(plan, &call->at_end[end]));
	}
	return NULL;
}

struct error *plan_check(struct plan *plan)
{
	for (size_t i = 0; i < plan->site_count; i++)
		TRY(check_list(plan, &plan->sites[i].actions));
	return NULL;
}

const struct plan_call *plan_site_call(const struct plan_site *site)
{
	for (size_t i = 0; i < site->actions.count; i++) {
		if (site->actions.items[i].call)
			return site->actions.items[i].call;
	}
	return NULL;
}
