/* Tables as folded stacks, which flame graph tools read: names with semicolons between them, and a number. */
#include "analyze/output.h"
#include "analyze/stat/formats.h"
#include "analyze/stat/stacks.h"

struct folding {
	int weight;
	struct buffer *out;
};

static void print_stack(void *context, const struct stack *stack)
{
	const struct folding *folding = context;
	struct buffer *out = folding->out;
	if (folding->weight >= 0 && !shown_has_measure(stack->shown, folding->weight))
		return;
	vec_for_each(frame, &stack->frames) {
		output_text(out, frame == stack->frames.items ? "" : ";");
		for (const char *at = frame->name; *at; at++) {
			if (*at == ';')
				output_text(out, "\\x3b");
			else
				output_bytes(out, at, 1);
		}
	}
	output_text(out, " ");
	if (folding->weight >= 0)
		format_sum(out, &stack->group->measures[folding->weight]);
	else
		output_unsigned(out, stack->group->count);
	output_text(out, "\n");
}

void sheet_print_folded(const struct sheet *sheet, struct buffer *out)
{
	sheet_visit_stacks(sheet, print_stack, &(struct folding){ grouping_weight(sheet->grouping), out });
}
