/*
 * An inlined or cloned function has two trees of DIEs: the abstract one has all variables, in order, and the
 * concrete one has the locations of those that are left.
 */
#include "resolve/value/locals.h"

#include <dwarf.h>
#include <string.h>

#include "resolve/dwarf/die.h"
#include "resolve/value/calling.h"
#include "resolve/value/describe.h"
#include "resolve/value/holes.h"
#include "resolve/value/prologue.h"
#include "resolve/value/prototype.h"

#define ORIGIN_LIMIT 8

/* What a concrete DIE is a copy of, or the DIE itself. */
static Dwarf_Die abstract_of(Dwarf_Die *die)
{
	Dwarf_Die abstract = *die;
	Dwarf_Attribute link;
	for (int i = 0; i < ORIGIN_LIMIT && dwarf_attr(&abstract, DW_AT_abstract_origin, &link); i++)
		dwarf_formref_die(&link, &abstract);
	return abstract;
}

static void add_declared(Dwarf_Die *scope, bool is_pack, variable_list *variables)
{
	die_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_GNU_formal_parameter_pack && !is_pack)
			add_declared(&child, true, variables);
		if (tag == DW_TAG_formal_parameter ||
		    (tag == DW_TAG_variable && !dwarf_hasattr(&child, DW_AT_declaration)))
			vec_push(variables,
				 (struct variable){ dwarf_diename(&child), child,
						    tag == DW_TAG_formal_parameter,
						    .is_artificial = die_flag(&child, DW_AT_artificial) });
	}
}

static bool is_located(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value);
}

/* gcc puts the variables of an inlined function in a block of their own, which not every statement is in. */
static void find_in_blocks(Dwarf_Die *scope, struct variable *variable)
{
	die_for_each_child(block, scope) {
		Dwarf_Die copy;
		int status = dwarf_tag(&block) == DW_TAG_lexical_block ? dwarf_child(&block, &copy) : -1;
		for (; !status; status = dwarf_siblingof(&copy, &copy)) {
			if (is_located(&copy) && abstract_of(&copy).addr == variable->die.addr) {
				variable->die = copy;
				return;
			}
		}
	}
}

static void scope_variables(Dwarf_Die *scope, variable_list *variables)
{
	Dwarf_Die abstract = abstract_of(scope);
	scoped_vec variable_list declared = { 0 };
	scoped_vec variable_list concrete = { 0 };
	add_declared(scope, false, &concrete);
	if (abstract.addr != scope->addr)
		add_declared(&abstract, false, &declared);
	vec_for_each(variable, &declared) {
		void *identity = variable->die.addr;
		bool has_copy = false;
		vec_for_each(copy, &concrete) {
			if (!copy->die.addr || abstract_of(&copy->die).addr != identity)
				continue;
			if (is_located(&copy->die))
				variable->die = copy->die;
			copy->die.addr = NULL;
			has_copy = true;
		}
		if (!has_copy)
			find_in_blocks(scope, variable);
		/* gcc's abstract constructors have hidden parameters that only some of the real ones take. */
		if (has_copy || !variable->is_artificial || !variable->name ||
		    !strcmp(variable->name, "this"))
			vec_push(variables, *variable);
	}
	vec_for_each(copy, &concrete) {
		if (copy->die.addr)
			vec_push(variables, *copy);
	}
}

void function_parameters(Dwarf_Die *function, variable_list *parameters)
{
	scoped_vec variable_list all = { 0 };
	scope_variables(function, &all);
	vec_for_each(variable, &all) {
		if (variable->is_parameter)
			vec_push(parameters, *variable);
	}
}

/* Whether the site is not yet past the line that declares the variable. */
static bool precedes_declaration(struct site *site, const struct variable *variable, bool includes_line)
{
	Dwarf_Die die = variable->die;
	uint64_t declared = die_number(&die, DW_AT_decl_line);
	if (variable->is_parameter || !declared)
		return false;
	uint64_t line = (uint64_t)site_line(site);
	bool is_in_function = line >= die_number(site_function(site), DW_AT_decl_line);
	return line && is_in_function && line < declared + includes_line;
}

/* A block's variable is in DWARF's scope from the block's start, but hides another only once it is declared.
 */
static void add_visible(struct site *site, variable_list *visible, struct variable variable)
{
	vec_for_each(inner, visible) {
		if (strcmp(inner->name, variable.name) != 0)
			continue;
		if (abstract_of(&inner->die).addr == abstract_of(&variable.die).addr)
			variable.die = is_located(&inner->die) ? inner->die : variable.die;
		else if (!precedes_declaration(site, inner, false) &&
			 (inner->depth != variable.depth || is_located(&inner->die)))
			return;
		memmove(inner, inner + 1, (size_t)(vec_last(visible) - inner) * sizeof(*inner));
		visible->count--;
		break;
	}
	vec_push(visible, variable);
}

void site_variables(struct site *site, variable_list *variables)
{
	const struct prototype *prototype = site->place.prototype;
	for (size_t i = 0; prototype && i < prototype->parameter_count; i++)
		vec_push(variables, (struct variable){ prototype->parameters[i].name, .is_parameter = true,
						       .prototyped = &prototype->parameters[i] });
	Dwarf_Die *function = site_function(site);
	size_t depths = function ? (size_t)(function - site->scopes.items) + 1 : 0;
	scoped_vec variable_list visible = { 0 };
	for (size_t depth = 0; depth < depths; depth++) {
		scoped_vec variable_list own = { 0 };
		scope_variables(&site->scopes.items[depth], &own);
		vec_for_each(variable, &own) {
			variable->depth = depth;
			if (variable->name)
				add_visible(site, &visible, *variable);
		}
	}
	for (size_t round = 0; round <= depths; round++) {
		vec_for_each(variable, &visible) {
			if (variable->is_parameter ? round == 0 : round == depths - variable->depth)
				vec_push(variables, *variable);
		}
	}
	captures_add(site, variables);
}

/*
 * A location that is not a list claims to hold in all of its scope. It does not before the prologue has made
 * the frame and stored the parameters, nor before a local's declaration has given it a value.
 */
static struct location checked_location(struct site *site, const struct variable *variable,
					struct location claimed)
{
	Dwarf_Die *function = site_outer_function(site);
	struct location passed;
	Dwarf_Die die = variable->die;
	bool is_own = function && function == site_function(site) && variable->is_parameter;
	if (site_is_first_instruction(site) && is_own &&
	    (calling_parameter(site, &die, &passed) || prologue_find_source(site, &die, &passed))) {
		site->has_unstored_parameter = true;
		return passed;
	}
	if (is_own && prologue_has_not_stored(site, claimed))
		return location_missing(site->arena, VALUE_NOT_IN_SCOPE);
	if (function && (site_is_first_instruction(site) ||
			 (site->place.address > site->place.function &&
			  site->place.address < debug_info_prologue_end(site->debug, function)))) {
		site->wants_prologue |= variable->is_parameter;
		return location_missing(site->arena, VALUE_NOT_IN_SCOPE);
	}
	return precedes_declaration(site, variable, true) ? location_missing(site->arena, VALUE_NOT_IN_SCOPE)
							  : claimed;
}

/*
 * gcc often has no location for a struct that comes in registers, not even at the first instruction. LLVM has
 * none there for one that is passed through a pointer on the stack.
 */
static bool is_poorly_described_at_entry(struct site *site, const struct variable *variable,
					 const struct value *value)
{
	Dwarf_Die *function = site_function(site);
	return variable->is_parameter && site->place.is_entry && site_is_first_instruction(site) &&
	       function == site_outer_function(site) &&
	       (value_status(value) != VALUE_OK || value->location.count > 1);
}

struct value variable_value(struct site *site, const struct variable *variable)
{
	if (variable->prototyped)
		return prototype_parameter_value(site, variable->prototyped);
	if (variable->capture)
		return capture_value(site, variable);
	Dwarf_Die die = variable->die;
	struct described described = describe_variable(site, &die);
	bool is_static = !variable->is_parameter && !described.uses_registers && !described.is_listed;
	struct value value = { site_type_of(site, &die), described.location,
			       .moment = is_static ? MOMENT_ANY : MOMENT_SITE };
	if (described.uses_frame && !described.is_listed)
		value.location = checked_location(site, variable, described.location);
	else if (is_poorly_described_at_entry(site, variable, &value))
		(calling_passes_unused(site_function(site)) ? calling_parameter : prologue_find_source)(
			site, &die, &value.location);
	else if (!is_static && !variable->is_parameter && site->place.is_entry)
		value.location = location_missing(site->arena, VALUE_NOT_IN_SCOPE);
	holes_mark_variable(site, variable, &described, &value);
	if (variable->is_parameter && variable->is_artificial)
		holes_mark_this(site, &value);
	variable_find_length(site, variable, &value);
	return value;
}
