/*
 * Rust passes a large value as a pointer to it, as C++ does a class that it may not copy. When the registers
 * are used up, that pointer goes on the stack. LLVM then gives the pointer's slot as the location of the
 * value itself. This finds such locations, and follows the pointer.
 */
#include <dwarf.h>
#include <string.h>

#include "resolve/dwarf/die.h"
#include "resolve/value/describe.h"
#include "resolve/value/locals.h"
#include "resolve/value/passing.h"
#include "resolve/value/prologue.h"

/* The offset from the CFA of a location that is one piece of the caller's frame; else -1. */
static int64_t slot_of(struct site *site, struct location location)
{
	const struct piece *piece = location.pieces;
	if (location.count != 1 || piece->kind != PIECE_MEMORY || piece->program.count != 1 ||
	    piece->program.ops->code != OP_REGISTER ||
	    site_frame(site)->base_register != (int)piece->program.ops->index)
		return -1;
	return MAX(offset_sum(piece->offset, -site_frame(site)->offset), -1);
}

static int64_t claimed_slot(struct site *site, struct variable *parameter)
{
	return slot_of(site, describe_as_given(site, &parameter->die).location);
}

/* The same, also for a parameter that the prologue has copied from there. */
static int64_t passed_slot(struct site *site, struct variable *parameter)
{
	int64_t slot = claimed_slot(site, parameter);
	scoped(site_deinit) struct site entry = site_within(site, site->place.function);
	struct location source;
	if (slot >= 0 || site_type_of(site, &parameter->die)->size > 16 || !site_outer_function(&entry) ||
	    !prologue_find_source(&entry, &parameter->die, &source))
		return slot;
	return slot_of(&entry, (struct location){ source.pieces, 1 });
}

/*
 * Nothing says whether a Rust function is `extern "C"`, which would put the value itself on the stack. But a
 * pointer is only there once the registers are taken, and the next parameter shows how much room it has.
 */
static enum passing passing_in_rust(struct site *site, const variable_list *parameters,
				    struct variable *parameter, int64_t slot)
{
	static const struct source_type word = { SOURCE_INTEGER, .size = 8 };
	const struct source_type *type = site_type_of(site, &parameter->die);
	if (type->size <= word.size || (type->is_text && type->size == 2 * word.size))
		return PASSED_BY_VALUE;
	size_t words = 1 + (site_type_of(site, site_outer_function(site))->size > word.size);
	for (struct variable *earlier = parameters->items; earlier < parameter; earlier++)
		words += MIN((site_type_of(site, &earlier->die)->size + 7) / 8, 4);
	struct abi_call call = { 0 };
	struct abi_place place;
	while (words--)
		passing_place(&word, false, &call, &place);
	if (place.parts[0].kind == ABI_IN_REGISTER)
		return PASSED_BY_VALUE;
	for (struct variable *later = parameter + 1; later <= vec_last(parameters); later++) {
		int64_t room = passed_slot(site, later) - slot;
		if (room > 0 && (uint64_t)room < type->size)
			return PASSED_BY_REFERENCE;
	}
	return PASSED_EITHER_WAY;
}

static enum passing passing_at(struct site *site, int64_t slot, const struct source_type *wanted)
{
	Dwarf_Die *function = site_outer_function(site);
	scoped_vec variable_list parameters = { 0 };
	function_parameters(function, &parameters);
	vec_for_each(parameter, &parameters) {
		const struct source_type *type = site_type_of(site, &parameter->die);
		if (type->kind < SOURCE_ARRAY || (wanted->size <= 8 && wanted->size != type->size) ||
		    claimed_slot(site, parameter) != slot)
			continue;
		if (die_language(function) == DW_LANG_Rust)
			return passing_in_rust(site, &parameters, parameter, slot);
		struct abi_call call = {
			.convention = MAX(
				native_abi.convention_of(die_number(function, DW_AT_calling_convention)), 0)
		};
		struct abi_place place;
		passing_place(type, false, &call, &place);
		return place.is_indirect ? PASSED_BY_REFERENCE : PASSED_BY_VALUE;
	}
	return PASSED_BY_VALUE;
}

struct location follow_stack_pointer(struct site *site, Dwarf_Die *variable, struct location given)
{
	int64_t slot = slot_of(site, given);
	if (slot < 0 || site_type_of(site, variable)->kind < SOURCE_ARRAY || !site_outer_function(site) ||
	    !strstr(die_producer(site_outer_function(site)), "clang"))
		return given;
	enum passing passing = passing_at(site, slot, site_type_of(site, variable));
	if (passing == PASSED_BY_VALUE)
		return given;
	return passing == PASSED_BY_REFERENCE ? location_behind(given, site->arena)
					      : location_missing(site->arena, VALUE_UNSUPPORTED);
}
