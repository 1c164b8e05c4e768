/*
 * The captures of a C++ lambda are variables to its source, and members of a closure object to its compiler.
 * gcc calls that object `__closure` and puts two underscores before each member's name. It also describes
 * each capture as an artificial variable, which has no location at the function's entry. clang calls the
 * object `this`, even where the lambda has captured another `this`, and describes only the members.
 */
#include <string.h>

#include "base/text.h"
#include "resolve/value/dwarf_type.h"
#include "resolve/value/locals.h"

/* Returns the class of the closure object, or NULL if the site is not in a lambda. */
static const struct source_type *closure_class(struct site *site, struct variable *first)
{
	if (!first->is_parameter || !first->is_artificial || first->prototyped ||
	    !starts_with(dwarf_diename(site_function(site)) ?: "", "operator()"))
		return NULL;
	const struct source_type *type = site_type_of(site, &first->die);
	if (type->kind != SOURCE_POINTER || !source_type_target(type)->dwarf)
		return NULL;
	type = source_type_target(type);
	return !strcmp(first->name, "__closure") || !dwarf_diename(&type->dwarf->die) ? type : NULL;
}

static void add_capture(variable_list *variables, struct variable capture)
{
	vec_for_each(variable, variables) {
		if (strcmp(variable->name, capture.name) != 0)
			continue;
		/* Any other variable of that name hides the capture. */
		if (variable->is_artificial && !variable->capture) {
			capture.is_described = !variable->is_parameter;
			capture.die = variable->die;
			capture.depth = variable->depth;
			*variable = capture;
		}
		return;
	}
	vec_push(variables, capture);
}

void captures_add(struct site *site, variable_list *variables)
{
	const struct source_type *class = variables->count ? closure_class(site, variables->items) : NULL;
	if (!class)
		return;
	struct variable closure = variables->items[0];
	size_t prefix = strcmp(closure.name, "__closure") ? 0 : strlen("__");
	size_t count;
	const struct source_member *members = source_type_members(class, &count);
	for (const struct source_member *member = members; member < members + count; member++) {
		if (member->name && strlen(member->name) > prefix)
			add_capture(variables,
				    (struct variable){ member->name + prefix, closure.die,
						       .is_artificial = true, .capture = member,
						       .closure = arena_copy(site->arena, &closure, 1,
									     sizeof(closure)) });
	}
}

struct value capture_value(struct site *site, const struct variable *variable)
{
	struct variable own = *variable;
	own.capture = NULL;
	struct value value;
	if (variable->is_described) {
		value = variable_value(site, &own);
		if (value_status(&value) == VALUE_OK)
			return value;
	}
	value = variable_value(site, variable->closure);
	value_follow(&value, source_type_target(value.type), 0, site->arena);
	value_enter_member(&value, variable->capture, site->arena);
	return value;
}
