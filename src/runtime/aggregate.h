/* The interpreter's half of ACTION_AGGREGATE that needs nothing of the runtime, so that tests can run it. */
#pragma once

#include "eval/eval.h"
#include "runtime/hook.h"
#include "runtime/table.h"

/* Makes the hit's row, in the action's row_room(). False if its bytes cannot be written. */
static inline bool aggregate_make_row(const struct hook *hook, const struct hook_aggregate *action,
				      struct eval_input *input, uint64_t writer, struct row *row)
{
	const struct hook_array *numbers = hook_part(hook, action->numbers.offset);
	struct eval_output output = { .bytes = row_bytes(row, action->shape) };
	row_begin(row, action->shape, action->event.id, writer);
	for (uint32_t i = 0; i < action->numbers.count; i++) {
		enum value_status status =
			eval_run(hook_part(hook, numbers[i].offset), numbers[i].count, input, &output);
		row_set(row, action->shape, i, status, output.result);
	}
	if (eval_run(hook_part(hook, action->bytes.ops.offset), action->bytes.ops.count, input, &output) !=
	    VALUE_OK)
		return false;
	row_end(row, action->shape, output.size);
	return true;
}
