#include "analyze/report/timing.h"

#include "analyze/report/saved.h"

static void release(struct ended_call *call)
{
	free((void *)call->entry);
	free((void *)call->exit);
}

void timing_deinit(struct timing *timing)
{
	for (size_t i = 0; i < timing->slow_count; i++)
		release(&timing->slowest[i]);
	histogram_deinit(&timing->durations);
}

void timing_add_slow(struct timing *timing, const struct ended_call *call)
{
	if (timing->slow_count == SLOWEST_COUNT)
		release(&timing->slowest[--timing->slow_count]);
	struct ended_call *kept = &timing->slowest[timing->slow_count++];
	for (; kept > timing->slowest && kept[-1].duration < call->duration; kept--)
		*kept = kept[-1];
	*kept = *call;
	kept->entry = saved_clone(call->entry);
	kept->exit = saved_clone(call->exit);
}

enum call_part ended_call_part(const struct ended_call *call, const struct ctf_value *field)
{
	const char *name = field->field->name;
	if (!strcmp(name, "duration_ns"))
		return PART_DURATION;
	bool is_result = !strcmp(name, "retval") || !strcmp(name, "end");
	return is_result || !call->carries_arguments ? PART_RESULT : PART_ARGUMENT;
}

struct address_space ended_call_space(const struct ended_call *call, enum call_part part,
				      struct symbols *symbols)
{
	uint64_t time = (uint64_t)call->start + (part == PART_ARGUMENT ? 0 : call->duration);
	return (struct address_space){ symbols, call->trace, call->pid, .time = (int64_t)time };
}

const struct ctf_value *ended_call_arguments(const struct ended_call *call, bool has_losses)
{
	if (call->carries_arguments)
		return call->exit;
	return call->is_doubtful && has_losses ? NULL : call->entry;
}

void timing_merge(struct timing *timing, const struct timing *other)
{
	timing->untimed += other->untimed;
	timing->sum += other->sum;
	timing->total += other->total;
	timing->self += other->self;
	timing->is_approximate |= other->is_approximate;
	histogram_merge(&timing->durations, &other->durations);
}
