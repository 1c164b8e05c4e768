/*
 * A call's backtrace passes through the probed calls around it, so its time would count twice in a flame
 * graph. Each call therefore weighs its duration less that of the calls inside it that have a backtrace too.
 * The report's self time would not do, as it also leaves out calls that the graph cannot show.
 */
#include "analyze/page/call_stacks.h"

#include "analyze/json.h"
#include "analyze/output.h"
#include "analyze/report/cover.h"
#include "base/text.h"

#define LISTED_LIMIT (2 << 20)
/* In further threads, a call weighs its self time. */
#define THREAD_LIMIT 10000

void call_stacks_deinit(struct call_stacks *stacks)
{
	flame_deinit(&stacks->by_hits);
	flame_deinit(&stacks->by_time);
	map_for_each(entry, &stacks->covers) {
		scoped_free struct cover *cover = (struct cover *)entry->value;
		vec_deinit(&cover->stretches);
	}
	map_deinit(&stacks->covers);
	map_deinit(&stacks->numbers);
	buffer_deinit(&stacks->listed);
}

const struct ctf_value *backtrace_among(const struct ctf_value *scope)
{
	if (!scope)
		return NULL;
	ctf_for_each_part(value, scope) {
		if (field_is_stack(value->field) && field_is_backtrace(value->field))
			return value;
	}
	return NULL;
}

/* A backtrace that ends early hangs under a frame that says so, since its last function is no root. */
static uint32_t descend(struct flame *flame, uint32_t node, const struct backtrace *backtrace)
{
	if (backtrace->early_end)
		node = flame_descend(flame, node, "(callers not recorded)");
	for (size_t i = backtrace->entries.count; i-- > 0;) {
		const struct frame *frame = backtrace->entries.items[i].frame;
		node = flame_descend(flame, node, frame->function ?: frame->text ?: "(unknown code)");
	}
	return node;
}

void call_stacks_add_event(struct call_stacks *stacks, const struct ctf_event *event,
			   const struct backtrace *backtrace)
{
	struct flame *flame = &stacks->by_hits;
	flame_add(flame, descend(flame, flame_descend(flame, 0, event->class->name), backtrace), 0, 1);
}

static uint64_t weight_of(struct call_stacks *stacks, const struct report_call *call)
{
	const struct ctf_event *exit = call->exit;
	uint64_t thread = hash_number(hash_number(exit->trace->number, exit->pid), exit->tid);
	struct cover *cover = (struct cover *)map_get(&stacks->covers, thread);
	if (!cover && stacks->covers.count == THREAD_LIMIT)
		return call->self;
	if (!cover) {
		cover = xalloc(1, sizeof(*cover));
		map_put(&stacks->covers, thread, (uintptr_t)cover);
	}
	bool is_approximate = false;
	uint64_t before = cover_total_at(cover, call->start, &is_approximate);
	uint64_t inside = MIN(cover->total - before, call->duration);
	if (cover->stretches.count == cover->stretches.capacity)
		cover_make_room(cover);
	cover_add(cover, call->start, exit->time, call->duration, before);
	return call->duration - inside;
}

void call_stacks_add_call(struct call_stacks *stacks, const struct report_call *call,
			  const struct backtrace *backtrace)
{
	uint32_t node = descend(&stacks->by_time, 0, backtrace);
	/* All system calls have the same frames. */
	if (!backtrace->entries.count || starts_with(call->function->name, "syscall_"))
		node = flame_descend(&stacks->by_time, node, call->function->name);
	flame_add(&stacks->by_time, node, call->duration, weight_of(stacks, call));
}

/* A backtrace is its early end or null, and then for each frame [name, inlined] or an address. */
uint32_t call_stacks_list(struct call_stacks *stacks, const struct backtrace *backtrace, struct names *names)
{
	struct buffer *out = &stacks->listed;
	uint64_t hash = backtrace_hash(backtrace);
	uint32_t known = map_get(&stacks->numbers, hash);
	if (known || out->size >= LISTED_LIMIT)
		return known;
	output_text(out, ",[");
	json_print_text(out, backtrace->early_end);
	vec_for_each(entry, &backtrace->entries) {
		if (entry->frame->text)
			buffer_format(out, ",[%u,%d]", names_number(names, entry->frame->text),
				      entry->frame->is_inlined);
		else
			buffer_format(out, ",\"%#jx\"", (uintmax_t)entry->address);
	}
	output_text(out, "]");
	map_put(&stacks->numbers, hash, stacks->numbers.count + 1);
	return stacks->numbers.count;
}

void call_stacks_print(struct call_stacks *stacks, struct names *names, struct buffer *out)
{
	output_text(out, "\"time\":");
	flame_print(&stacks->by_time, names, out);
	output_text(out, ",\"hits\":");
	flame_print(&stacks->by_hits, names, out);
	buffer_format(out, ",\"backtraces\":[null%s]", buffer_text(&stacks->listed));
}
