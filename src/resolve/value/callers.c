#include "resolve/value/callers.h"

#include "base/glob.h"
#include "resolve/dwarf/spots.h"
#include "resolve/dwarf/unit.h"
#include "resolve/elf/names.h"

static bool is_run_by_kernel(const struct site *site)
{
	return !site->object || site->resolution->scope->vet;
}

struct error *callers_check_fetch(const struct site *site)
{
	uint8_t depth = callers_inlined(site);
	if (is_run_by_kernel(site) && (site->place.is_inlined || (site->place.instance && depth)))
		return error_new(ERROR_UNSUPPORTED,
				 "the kernel's stack does not show the caller of an inlined "
				 "function; use $backtrace");
	return NULL;
}

uint8_t callers_inlined(const struct site *site)
{
	const struct place_site *place = &site->place;
	if (!place->instance)
		return place->is_entry && !place->is_inlined ? 0 : BACKTRACE_INNERMOST;
	uint8_t depth = 0;
	for (const struct instance *at = place->instance;
	     instance_is_inlined(at) && depth < BACKTRACE_INNERMOST; at = instance_parent(at))
		depth++;
	return depth;
}

/* The copy of the probed function that holds the site; NULL if it is out of line, or is not described. */
static struct instance *inlined_copy(struct site *site)
{
	struct instance *instance = site->place.instance;
	if (!instance && callers_inlined(site) && site_scopes(site)->count) {
		struct instance *function = debug_function_at(site->debug, site->place.address);
		instance = function ? instance_at(function, site->place.address) : NULL;
	}
	return instance && instance_is_inlined(instance) ? instance : NULL;
}

struct error *callers_match(struct site *site, const char *pattern, op_list *ops)
{
	if (is_run_by_kernel(site))
		return error_new(
			ERROR_UNSUPPORTED,
			"a probe that the kernel runs cannot be filtered by $caller; fetch $caller, and "
			"use --by caller");
	struct instance *inlined = inlined_copy(site);
	if (!inlined) {
		ops_add(ops, OP_CALLER_MATCHES, .value = (int64_t)caller_pattern_hash(pattern));
		return NULL;
	}
	struct instance *caller = instance_parent(inlined);
	const struct symbol *symbol =
		instance_is_inlined(caller) ? NULL : site_symbol_at(site, site->place.address);
	scoped_free char *name = symbol ? name_for_people(symbol->name) : instance_name(caller, false);
	ops_add(ops, OP_CONSTANT, .value = glob_matches_text(pattern, name));
	return NULL;
}
