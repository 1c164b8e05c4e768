/* The variables that a site sees. */
#pragma once

#include "base/nearest.h"
#include "resolve/value/site.h"

struct variable {
	const char *name; /* NULL for an unnamed parameter */
	Dwarf_Die die;
	bool is_parameter;
	bool is_artificial;
	size_t depth;				      /* 0 in the innermost scope */
	const struct prototype_parameter *prototyped; /* in place of `die`; or NULL */
	/* A lambda's capture is a member of what the parameter `closure` points at. */
	const struct source_member *capture;
	const struct variable *closure;
	bool is_described; /* `die` describes the capture as a variable too */
};

typedef VEC(struct variable) variable_list;

/* Whether $vars has it: `this` does, but not what else the compiler makes up, such as __func__. */
static inline bool variable_is_listed(const struct variable *variable)
{
	return !variable->is_artificial || variable->is_parameter || variable->capture;
}

/* A function's own parameters, in the order of its declaration. */
void function_parameters(Dwarf_Die *function, variable_list *parameters);
/* The parameters and locals of the innermost function that have names and are not hidden: parameters first.
 */
void site_variables(struct site *site, variable_list *variables);
/* Its moment is MOMENT_SITE, or MOMENT_ANY if it is static and can be read at the exit as well. */
struct value variable_value(struct site *site, const struct variable *variable);

/* array_bounds.c: gives a local array of variable length its length, if the site can tell it. */
void variable_find_length(struct site *site, const struct variable *variable, struct value *value);

/* captures.c. In a lambda, this adds its captures to the variables of site_variables(). */
void captures_add(struct site *site, variable_list *variables);
struct value capture_value(struct site *site, const struct variable *variable);

/* lookup.c. Each gives false, or leaves `*found` false, where there is no such variable. */

/* Whether the site is in a C++ method whose object has such a member. */
bool lookup_is_member(struct site *site, const char *name);
/* A parameter or a local. */
bool lookup_local(struct site *site, const char *name, struct value *value);
/* A variable outside functions: of the site's unit, of another, or of another object. */
struct error *lookup_global(struct site *site, const char *name, struct value *value, bool *found);
/* A type as a cast names it, such as "struct square" or "ns::Shape"; or NULL. */
const struct source_type *lookup_type(struct site *site, const char *name);
void lookup_offer_names(struct site *site, struct nearest *nearest);
/* The lines of the site's function at which a local can be read, like "lines 14-16, 20"; or NULL. */
const char *lookup_readable_lines(struct site *site, const char *name);
