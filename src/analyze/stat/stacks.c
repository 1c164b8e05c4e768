#include "analyze/stat/stacks.h"

#include "analyze/output.h"
#include "analyze/report/figures.h"

static void push_name(struct stack *stack, struct buffer *name, struct arena *arena)
{
	vec_push(&stack->frames, (struct stack_frame){ .name = arena_strdup(arena, buffer_text(name)) });
	name->size = 0;
}

static void push_frames(struct stack *stack, const struct backtrace *backtrace, struct arena *arena)
{
	scoped(buffer_deinit) struct buffer name = { 0 };
	if (backtrace->early_end) {
		output_text(&name, "(");
		output_word(&name, backtrace->early_end);
		output_text(&name, ")");
		push_name(stack, &name, arena);
	}
	for (size_t i = backtrace->entries.count; i-- > 0;) {
		const struct stack_entry *entry = &backtrace->entries.items[i];
		stack_entry_print_function(&name, entry);
		push_name(stack, &name, arena);
		vec_last(&stack->frames)->file = entry->frame->file;
		vec_last(&stack->frames)->line = entry->frame->line;
	}
}

/* A backtrace ends in the probed function already, so the table's name is needed only to tell tables apart.
 */
static void fill(const struct sheet *sheet, struct stack *stack, struct arena *arena)
{
	const struct stat_table *table = stack->shown->table;
	const struct group *group = stack->group;
	const struct backtrace *deepest = NULL;
	for (size_t i = 0; i < sheet->grouping->key_count; i++)
		deepest = deepest ?: key_backtrace(group->keys[i]);
	scoped(buffer_deinit) struct buffer name = { 0 };
	if (!deepest || sheet->tables.count > 1) {
		output_word(&name, table->name);
		push_name(stack, &name, arena);
	}
	if (group == stack->shown->groups.rest) {
		output_text(&name, "(other)");
		return push_name(stack, &name, arena);
	}
	for (size_t i = 0; i < sheet->grouping->key_count; i++) {
		const struct backtrace *frames = group->keys[i] ? group->keys[i]->stack : NULL;
		if (frames && frames != deepest)
			push_frames(stack, frames, arena);
		if (!frames)
			figure_key(&name, group, sheet->grouping, table->groups.declared & KEY_BIT(i));
		if (name.size)
			push_name(stack, &name, arena);
	}
	if (deepest)
		push_frames(stack, deepest, arena);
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
