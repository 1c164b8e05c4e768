#include "analyze/stat/stacks.h"

#include "analyze/output.h"
#include "analyze/report/figures.h"

static void push_name(struct stack *stack, struct buffer *name, struct arena *arena)
{
	vec_push(&stack->frames, (struct stack_frame){ .name = arena_strdup(arena, buffer_text(name)) });
	name->size = 0;
}

static void fill(const struct sheet *sheet, struct stack *stack, struct arena *arena)
{
	const struct stat_table *table = stack->shown->table;
	scoped(buffer_deinit) struct buffer name = { 0 };
	output_word(&name, table->name);
	push_name(stack, &name, arena);
	if (stack->group == stack->shown->groups.rest) {
		output_text(&name, "(other)");
		return push_name(stack, &name, arena);
	}
	for (size_t i = 0; i < sheet->grouping->key_count; i++) {
		figure_key(&name, stack->group, sheet->grouping, table->groups.declared & KEY_BIT(i));
		if (name.size)
			push_name(stack, &name, arena);
	}
}

void sheet_visit_stacks(const struct sheet *sheet, void (*visit)(void *context, const struct stack *stack),
			void *context)
{
	vec_for_each(shown, &sheet->tables) {
		const struct ranked_groups *groups = &shown->groups;
		for (size_t i = 0; i < groups->top.count + !!groups->rest; i++) {
			scoped(arena_deinit) struct arena arena = { 0 };
			struct stack stack = { shown, .group = i < groups->top.count ? groups->top.items[i]
										     : groups->rest };
			fill(sheet, &stack, &arena);
			visit(context, &stack);
			vec_deinit(&stack.frames);
		}
	}
}
