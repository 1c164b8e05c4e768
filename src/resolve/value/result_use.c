/*
 * If no caller of a static function uses its result, or they all know it to be one constant, LLVM makes the
 * function return nothing. It does the same for either half of a pair. The debug information still declares
 * the result. From version 15 on it adds DW_CC_nocall, but not to a method. The callers' code tells the rest:
 * a result that one of them reads is still there.
 */
#include "resolve/value/result_use.h"

#include <dwarf.h>
#include <string.h>

#include "arch/register_use.h"
#include "resolve/code/object_code.h"
#include "resolve/dwarf/die.h"

/* How many callers are looked at, also through those that only hand the result on. */
#define CALLER_LIMIT 64

/* The number after `words` in the name of the compiler, or 0. */
static long version_after(const char *producer, const char *words)
{
	const char *found = strstr(producer, words);
	return found ? strtol(found + strlen(words), NULL, 10) : 0;
}

long rustc_release(const char *producer)
{
	return version_after(producer, "rustc version 1.");
}

bool result_may_be_rewritten(struct site *site)
{
	Dwarf_Die *function = site_outer_function(site);
	const char *producer = function ? die_producer(function) : "";
	if (!strstr(producer, "clang"))
		return false;
	/* From version 10 on, clang describes the calls of each function that it optimises. */
	if (version_after(producer, "clang version ") >= 10 && !die_flag(function, DW_AT_call_all_calls) &&
	    !die_flag(function, DW_AT_GNU_all_call_sites))
		return false;
	/* Link-time optimisation makes external functions local too. */
	const struct symbol *symbol = site_symbol_at(site, site->place.function);
	return !symbol || symbol->is_local;
}

static bool would_be_marked(Dwarf_Die *function)
{
	const char *producer = die_producer(function);
	Dwarf_Die origin = die_origin(function);
	return !dwarf_hasattr(&origin, DW_AT_declaration) &&
	       (version_after(producer, "clang version ") >= 15 || rustc_release(producer) >= 65);
}

static uint64_t registers_kept(struct site *site, uint64_t wanted, size_t *budget);

/* What a caller does with the registers after its call. A tail call returns all those that are wanted. */
static struct register_use use_after(struct site *site, struct code_caller call, uint64_t wanted)
{
	const struct symbol *symbol = site_symbol_at(site, call.end - 1);
	struct register_use use = { .returned = wanted };
	if (symbol && !call.is_jump)
		register_use_find(site_function_bytes(site, symbol->address), call.end - symbol->address,
				  &use);
	return use;
}

/* Which of the registers a caller reads after the call, or returns as a result that is kept itself. */
static uint64_t registers_used(struct site *site, struct code_caller call, uint64_t wanted, size_t *budget)
{
	const struct symbol *symbol = site_symbol_at(site, call.end - 1);
	if (!symbol)
		return 0;
	struct register_use use = use_after(site, call, wanted);
	uint64_t handed_on = wanted & use.returned & ~use.read;
	struct place_site place = { symbol->address, -1, .function = symbol->address, .is_entry = true,
				    .label = "" };
	scoped(site_deinit) struct site caller = site_at(site->resolution, site->object, place);
	Dwarf_Die *function =
		handed_on && symbol->address != site->place.function ? site_outer_function(&caller) : NULL;
	/* A caller with a result of another size leaves these registers alone only by chance. */
	if (!function ||
	    site_type_of(&caller, function)->size != site_type_of(site, site_outer_function(site))->size ||
	    (site_type_of(&caller, function)->kind == SOURCE_FLOAT) !=
		    (site_type_of(site, site_outer_function(site))->kind == SOURCE_FLOAT))
		return use.read & wanted;
	return (use.read & wanted) | registers_kept(&caller, handed_on, budget);
}

static uint64_t registers_kept(struct site *site, uint64_t wanted, size_t *budget)
{
	Dwarf_Die *function = site_outer_function(site);
	if (die_number(function, DW_AT_calling_convention) == DW_CC_nocall)
		return 0;
	if (!result_may_be_rewritten(site) || would_be_marked(function))
		return wanted;
	struct code *code;
	scoped_vec code_caller_list callers = { 0 };
	if (error_drop(object_code(site->object, &code)))
		return 0;
	if (!code_find_callers(code, site->place.function, &callers))
		return wanted;
	uint64_t used = 0;
	for (size_t i = 0; i < callers.count && used != wanted && *budget; i++) {
		--*budget;
		used |= registers_used(site, callers.items[i], wanted & ~used, budget);
	}
	return used;
}

bool result_is_returned(struct site *site, const struct abi_place *where)
{
	uint64_t wanted = 0;
	for (size_t i = 0; i < where->part_count && !where->is_indirect; i++) {
		if (where->parts[i].kind == ABI_IN_REGISTER)
			wanted |= UINT64_C(1) << where->parts[i].number;
	}
	return !wanted || registers_kept(site, wanted, &(size_t){ CALLER_LIMIT }) == wanted;
}

bool result_is_read(struct site *site, uint32_t number)
{
	struct code *code;
	scoped_vec code_caller_list callers = { 0 };
	if (!error_drop(object_code(site->object, &code)))
		code_find_callers(code, site->place.function, &callers);
	for (size_t i = 0; i < MIN(callers.count, CALLER_LIMIT); i++) {
		if (use_after(site, callers.items[i], 0).read >> number & 1)
			return true;
	}
	return false;
}
