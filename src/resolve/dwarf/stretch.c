#include "resolve/dwarf/stretch.h"

#include "resolve/dwarf/spots.h"

/* Whether the run that holds the statement ends with a jump, and so perhaps leaves the loop around it. */
static bool ends_in_jump(const struct statement *statement)
{
	for (; statement; statement = statement->next) {
		if (statement->is_jump)
			return true;
	}
	return false;
}

/* Notes the innermost loop around a statement, and returns it if the statement is sure to go round with it.
 */
static const struct statement *note_loop(struct stretch *stretch, const struct outline *outline,
					 const struct statement *statement)
{
	stretch->may_repeat |= outline->can_restart;
	stretch->may_repeat_untested |= outline->can_restart;
	bool leaves = false;
	for (; statement->parent; statement = statement->parent) {
		const struct statement *parent = statement->parent;
		leaves |= ends_in_jump(statement);
		if (parent->is_loop || parent->is_macro_header) {
			stretch->may_repeat = true;
			stretch->may_repeat_untested |= parent->is_endless;
			return parent->is_loop && !leaves ? parent : NULL;
		}
	}
	return NULL;
}

void stretch_add_copy(struct stretch *stretch, struct instance *copy)
{
	for (; instance_is_inlined(copy); copy = instance_parent(copy)) {
		const struct outline *outline = outline_of(instance_parent(copy));
		const struct statement *call = outline_at(outline, instance_call_line(copy));
		if (instance_is_rest_of_parent(copy))
			continue;
		if (call && !call->is_loop) {
			stretch->is_in_callers_loop |= !!note_loop(stretch, outline, call);
			continue;
		}
		bool is_in_body = call && call->body_column &&
				  instance_call_line(copy) == call->header_last &&
				  die_number(&copy->die, DW_AT_call_column) >= call->body_column;
		stretch->is_in_callers_loop |= is_in_body;
		stretch->may_repeat = true;
		stretch->may_repeat_untested |= !is_in_body || call->is_endless;
	}
}

static bool may_jump(const struct statement *statement)
{
	return statement->may_break || statement->may_continue || statement->may_return ||
	       statement->is_macro_header;
}

static void spread(struct stretch *stretch, const struct statement *statement)
{
	bool is_function_end = statement->is_closing && !statement->parent;
	const struct statement *first = statement;
	while (first->previous && !may_jump(first->previous))
		first = first->previous;
	const struct statement *last = statement;
	while (last->next)
		last = last->next;
	/* On a line like `} else if (...) {`, the brace that ends the run gives way to another statement. */
	if (last->is_closing && last->previous && outline_at(stretch->outline, last->first) != last)
		last = last->previous;
	stretch->first = is_function_end ? stretch->outline->first : first->first;
	stretch->own_first = statement->first;
	stretch->own_last = stretch->is_loop ? statement->last : statement->header_last;
	stretch->last = stretch->unknown_last = last->last;
	stretch->begins_function =
		is_function_end || (!first->previous && !first->parent && !first->follows_label);
	if (first->previous && !is_function_end)
		stretch->guard_first = first->previous->first;
	else if (first->parent && first->parent->is_choice)
		stretch->guard_first = (first->parent->follows_label && first->parent->parent &&
							first->parent->parent->is_switch
						? first->parent->parent
						: first->parent)
					       ->first;
}

static void describe_line(struct stretch *stretch, bool is_optimised)
{
	const struct statement *statement = stretch->statement;
	uint32_t line = stretch->line;
	stretch->loop = note_loop(stretch, stretch->outline, statement);
	if (statement->first != line &&
	    (line > statement->header_last || statement->has_choice || statement->is_loop)) {
		/* It is a part of a statement, and need not run just as often as that. */
		stretch->unknown_last = MAX(line, statement->header_last);
		stretch->may_repeat |= statement->is_loop;
		stretch->may_repeat_untested |= statement->is_loop;
		return;
	}
	stretch->is_loop = statement->is_loop || statement->is_macro_header;
	spread(stretch, statement);
	/* Unoptimised code has lost nothing, so other lines have nothing to add. */
	if (!is_optimised) {
		stretch->first = stretch->own_first;
		stretch->last = stretch->own_last;
		stretch->guard_first = 0;
		stretch->begins_function = false;
	}
}

/* Whether a call of the function can run one of its instructions twice. */
static bool may_hold_loop(struct instance *copy)
{
	instance_for_each(instance, copy) {
		const struct outline *outline = outline_of(instance);
		if (!outline || outline->has_loop || outline->can_restart)
			return true;
	}
	return false;
}

void stretch_init(struct stretch *stretch, struct instance *copy, uint32_t line)
{
	const struct outline *outline = outline_of(copy);
	*stretch = (struct stretch){ outline, outline_at(outline, line), line, line, line, line,
				     line,    .unknown_last = UINT32_MAX };
	if (!line) {
		stretch->own_last = stretch->last = UINT32_MAX;
		stretch->begins_function = true;
		stretch->is_loop = may_hold_loop(copy);
	} else if (stretch->statement) {
		describe_line(stretch, function_is_rearranged(instance_function(copy)));
	} else {
		stretch->may_repeat = stretch->may_repeat_untested = true;
	}
	stretch_add_copy(stretch, copy);
}
