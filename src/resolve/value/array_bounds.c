/*
 * The type of a variable-length array has no constant bound. DWARF gives an expression for it instead, or a
 * variable that the compiler has made up. Either holds garbage until the array's declaration has run.
 */
#include <dwarf.h>

#include "resolve/dwarf/die.h"
#include "resolve/value/describe.h"
#include "resolve/value/locals.h"

/* Leaves `ops` empty where the site cannot tell the attribute's value. */
static void push_bound(struct site *site, Dwarf_Die *subrange, unsigned attribute, op_list *ops)
{
	Dwarf_Attribute found;
	Dwarf_Die holder;
	struct description description;
	if (dwarf_formref_die(dwarf_attr(subrange, attribute, &found), &holder)) {
		/* In an inlined copy, the variable that has a location is a copy too. */
		vec_for_each(scope, site_scopes(site)) {
			die_for_each_child(child, scope) {
				if (dwarf_tag(&child) == DW_TAG_variable &&
				    die_origin(&child).addr == holder.addr)
					holder = child;
			}
		}
		struct value bound = { site_type_of(site, &holder),
				       .location = describe_variable(site, &holder).location };
		if (source_type_is_integral(bound.type))
			value_push_integer(&bound, ops);
	} else if (description_at(site, subrange, attribute, &description)) {
		struct computation computation = { site, .attribute = &description.attribute };
		compute(&computation, description.ops, description.count);
		ops_append(ops, ops_view(&computation.ops));
		vec_deinit(&computation.ops);
	}
	if (program_certain_failure(ops_view(ops)) != VALUE_OK)
		ops->count = 0;
}

void variable_find_length(struct site *site, const struct variable *variable, struct value *value)
{
	const struct source_type *type = value->type;
	Dwarf_Die die = variable->die;
	Dwarf_Die subrange;
	if (type->kind != SOURCE_ARRAY || !type->is_incomplete || !type->dwarf || variable->is_parameter ||
	    source_type_target(type)->is_incomplete || !value_memory(value, &(int64_t){ 0 }) ||
	    dwarf_child(&type->dwarf->die, &subrange))
		return;
	scoped_vec op_list ops = { 0 };
	bool has_count = dwarf_hasattr(&subrange, DW_AT_count);
	push_bound(site, &subrange, has_count ? DW_AT_count : DW_AT_upper_bound, &ops);
	if (!ops.count)
		return;
	int line;
	if (!dwarf_decl_line(&die, &line) && site_line(site) <= line) {
		value->location = location_missing(site->arena, VALUE_NOT_ASSIGNED);
		return;
	}
	ops_apply_constant(&ops, OP_ADD, has_count ? 0 : offset_sum(1, -type->first_index));
	ops_require(&ops, OP_SIGNED, OUTCOME_GREATER | OUTCOME_EQUAL, 0, VALUE_BAD_LENGTH);
	value->length = ops_finish(&ops, site->arena);
}
