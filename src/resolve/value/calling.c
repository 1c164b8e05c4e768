/*
 * Debug information gives the types of a function's result and parameters, but too little to know where they
 * are passed. gcc does not name the calling convention, nor say which classes go through a hidden pointer,
 * and each such pointer moves the parameters after it. So every convention that is possible is tried against
 * the evidence: where the parameters are seen to arrive, and which registers the code reads. If that leaves
 * no convention or several, nothing is found by the ABI.
 */
#include "resolve/value/calling.h"

#include <dwarf.h>
#include <string.h>

#include "arch/register_use.h"
#include "resolve/dwarf/die.h"
#include "resolve/elf/names.h"
#include "resolve/value/describe.h"
#include "resolve/value/locals.h"
#include "resolve/value/passing.h"
#include "resolve/value/prologue.h"
#include "resolve/value/prototype.h"
#include "resolve/value/result_use.h"
#include "resolve/value/rust_result.h"

/* One way in which a function may be called. */
struct convention {
	bool is_certain;
	int number; /* for struct abi_call */
	struct abi_place result;
	/* The first parameters, as far as their places follow from their types. */
	struct abi_place *parameters;
	size_t parameter_count;
	bool is_complete;
	struct abi_call after; /* all of them */
};

enum fit {
	FIT_NOT,
	FIT_DESCRIPTION, /* The code disagrees, but that may read a register that holds nothing. */
	FIT_WHOLLY,
};

struct evidence {
	struct site entry;
	Dwarf_Die *function;
	const struct source_type *result;
	variable_list parameters;
	struct abi_place *arrivals; /* for each parameter: its first part, or no part if that was not seen */
	struct register_use use;
};

static void evidence_deinit(struct evidence *evidence)
{
	site_deinit(&evidence->entry);
	vec_deinit(&evidence->parameters);
}

bool calling_is_described(Dwarf_Die *function)
{
	if (!function || die_language(function) == DW_LANG_Mips_Assembler)
		return false;
	if (die_flag(function, DW_AT_prototyped) || dwarf_hasattr_integrate(function, DW_AT_type))
		return true;
	die_for_each_child(child, function) {
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			return true;
	}
	Dwarf_Die origin = die_origin(function);
	Dwarf_Die unit = die_unit(&origin);
	die_for_each_child(child, &unit) {
		if (dwarf_tag(&child) == DW_TAG_base_type || dwarf_tag(&child) == DW_TAG_imported_unit)
			return true;
	}
	return false;
}

struct location calling_location(struct site *site, const struct abi_place *where)
{
	struct piece *pieces = arena_alloc(site->arena, where->part_count, sizeof(*pieces));
	for (size_t i = 0; i < where->part_count; i++) {
		const struct abi_part *part = &where->parts[i];
		pieces[i] =
			part->kind == ABI_IN_REGISTER ? piece_in_register(site->arena, part->number)
			: part->kind == ABI_ON_STACK
				? site_frame_memory(site, part->offset)
				: (struct piece){ PIECE_WORD,
						  .program = program_of_op(
							  site->arena, (struct op){ .code = OP_CONSTANT }),
						  .text = "empty" };
		if (part->is_one_bit) {
			scoped_vec op_list ops = { 0 };
			ops_append(&ops, pieces[i].program);
			ops_apply_constant(&ops, OP_AND, 1);
			pieces[i].program = ops_finish(&ops, site->arena);
		}
		pieces[i].bit_size = where->part_count > 1 ? 8 * part->size : PIECE_WHOLE;
	}
	struct location location = { pieces, where->part_count };
	return where->is_indirect ? location_behind(location, site->arena) : location;
}

static bool is_by_gcc(Dwarf_Die *function)
{
	return !strncmp(die_producer(function), "GNU ", 4);
}

bool calling_passes_unused(Dwarf_Die *function)
{
	return is_by_gcc(function);
}

/* Other languages pass by reference at will, and may list parameters that they do not pass. */
static bool is_like_c(Dwarf_Die *function)
{
	static const int languages[] = { DW_LANG_C89, DW_LANG_C, DW_LANG_C99, DW_LANG_C11, DW_LANG_ObjC,
					 DW_LANG_ObjC_plus_plus, DW_LANG_C_plus_plus, DW_LANG_C_plus_plus_03,
					 DW_LANG_C_plus_plus_11, DW_LANG_C_plus_plus_14,
					 /* C++17, C++20, C17, C++23 and C23, which are newer than DWARF 5. */
					 0x2a, 0x2b, 0x2c, 0x3a, 0x3e };
	for (size_t i = 0; i < COUNT_OF(languages); i++) {
		if (die_language(function) == languages[i])
			return true;
	}
	return false;
}

bool calling_is_variadic(Dwarf_Die *function)
{
	Dwarf_Die origin = die_origin(function);
	die_for_each_child(child, &origin) {
		if (dwarf_tag(&child) == DW_TAG_unspecified_parameters)
			return true;
	}
	return die_is_in_c(function) && !die_flag(function, DW_AT_prototyped);
}

/* Where the first byte of a parameter is at the function's first instruction. */
static struct abi_place arrival_of(struct site *entry, Dwarf_Die *parameter)
{
	struct abi_place place = { 0 };
	struct described described = describe_variable(entry, parameter);
	if (described.uses_frame && !described.is_listed &&
	    !prologue_find_source(entry, parameter, &described.location))
		return place;
	const struct piece *piece = described.location.pieces;
	bool is_register = piece->program.count == 1 && piece->program.ops->code == OP_REGISTER;
	if (piece->bit_offset || (!is_register && piece->kind != PIECE_VECTOR))
		return place;
	struct abi_part part = { ABI_IN_REGISTER,
				 .number = is_register ? piece->program.ops->index : piece->number };
	if (piece->kind == PIECE_MEMORY && part.number == native_abi.stack_pointer)
		part = (struct abi_part){ ABI_ON_STACK,
					  .offset = offset_sum(piece->offset, -native_abi.cfa_at_entry) };
	else if (piece->offset || part.number == native_abi.stack_pointer)
		return place;
	return (struct abi_place){
		{ part }, 1, .is_indirect = piece->kind == PIECE_MEMORY && part.kind == ABI_IN_REGISTER
	};
}

static bool contradicts(const struct abi_place *arrival, const struct abi_place *place)
{
	const struct abi_part *seen = arrival->parts;
	const struct abi_part *expected = place->parts;
	return arrival->part_count && expected->kind != ABI_PADDING &&
	       (seen->kind != expected->kind || seen->number != expected->number ||
		seen->offset != expected->offset || arrival->is_indirect != place->is_indirect);
}

static uint64_t registers_of(const struct abi_place *place)
{
	uint64_t registers = 0;
	for (size_t i = 0; i < place->part_count; i++)
		registers |= (uint64_t)(place->parts[i].kind == ABI_IN_REGISTER) << place->parts[i].number;
	return registers;
}

uint32_t calling_result_pointer(int convention)
{
	static const struct source_type pointer = { SOURCE_POINTER, .size = 8 };
	struct abi_place place;
	passing_place(&pointer, false, &(struct abi_call){ .convention = convention }, &place);
	return place.parts[0].number;
}

/* A function reads only what it is passed, and must use the pointer for its result or else set its register.
 */
static bool agrees_with_code(struct evidence *evidence, const struct convention *convention)
{
	const struct register_use *use = &evidence->use;
	uint64_t hidden = (uint64_t)convention->result.is_indirect
			  << calling_result_pointer(convention->number);
	uint64_t passed = hidden;
	for (size_t i = 0; i < convention->parameter_count; i++)
		passed |= registers_of(&convention->parameters[i]);
	if (convention->is_complete && !calling_is_variadic(evidence->function) &&
	    use->read & native_abi.argument_registers & ~passed)
		return false;
	const struct abi_part *first = convention->result.parts;
	if (hidden || !convention->result.part_count || first->kind != ABI_IN_REGISTER ||
	    native_abi.is_extended(first->number))
		return !(hidden & ~use->read & ~use->passed_on);
	return (use->written | passed) >> first->number & 1 || !convention->is_complete;
}

/* Places the next parameter, or returns false if its place does not follow from what is known. */
static bool place_parameter(struct evidence *evidence, size_t index, struct abi_call *call,
			    struct abi_place *place)
{
	Dwarf_Die *function = evidence->function;
	Dwarf_Die *die = &evidence->parameters.items[index].die;
	const struct abi_place *arrival = &evidence->arrivals[index];
	/* clang drops the unused parameters of a static function, and leaves its name as it is. */
	if (!arrival->part_count && result_may_be_rewritten(&evidence->entry))
		return false;
	const struct source_type *type = site_type_of(&evidence->entry, die);
	enum passing passing = is_like_c(function) ? passing_of(type) : PASSED_EITHER_WAY;
	if (arrival->part_count &&
	    (passing == PASSED_EITHER_WAY || (type->kind == SOURCE_STRUCT && arrival->is_indirect)))
		passing = arrival->is_indirect ? PASSED_BY_REFERENCE : PASSED_BY_VALUE;
	return passing_place_as(type, passing, false, call, place);
}

static enum fit try_convention(struct evidence *evidence, int number, enum passing result,
			       struct convention *tried)
{
	size_t count = evidence->parameters.count;
	*tried = (struct convention){ true, number,
				      .parameters = arena_alloc(evidence->entry.arena, count + 1,
								sizeof(struct abi_place)),
				      .after.convention = number };
	if (evidence->result->kind != SOURCE_VOID &&
	    !passing_place_as(evidence->result, result, true, &tried->after, &tried->result))
		return FIT_NOT;
	for (size_t i = 0; i < count && place_parameter(evidence, i, &tried->after, &tried->parameters[i]);
	     i++) {
		if (contradicts(&evidence->arrivals[i], &tried->parameters[i]))
			return FIT_NOT;
		tried->parameter_count++;
	}
	tried->is_complete = tried->parameter_count == count;
	return agrees_with_code(evidence, tried) ? FIT_WHOLLY : FIT_DESCRIPTION;
}

/* The conventions that fit equally well, and are equally to be expected. */
struct candidates {
	size_t count;
	struct convention first;
};

static void add_candidate(struct candidates *candidates, const struct convention *convention)
{
	/* A large result goes through a pointer, however its class is passed. */
	if (!candidates->count)
		candidates->first = *convention;
	candidates->count += !candidates->count || candidates->first.number != convention->number ||
			     candidates->first.result.is_indirect != convention->result.is_indirect;
}

/*
 * What the debug information leads one to expect is taken unless the evidence is against it. Something else
 * is taken only where the parameters arrive otherwise, since the code alone is weaker evidence.
 */
static struct convention choose_convention(struct evidence *evidence)
{
	Dwarf_Die *function = evidence->function;
	int named = native_abi.convention_of(die_number(function, DW_AT_calling_convention));
	bool is_struct = evidence->result->kind == SOURCE_STRUCT && !evidence->result->is_complex;
	enum passing declared =
		is_struct && !is_like_c(function) ? PASSED_EITHER_WAY : passing_of(evidence->result);
	bool may_differ = is_struct && is_by_gcc(function) && !die_is_in_c(function);
	struct candidates expected[FIT_WHOLLY + 1] = { 0 };
	struct candidates others[FIT_WHOLLY + 1] = { 0 };
	for (int number = 0; named >= 0 && number < native_abi.convention_count; number++) {
		for (enum passing result = PASSED_BY_VALUE; result <= PASSED_BY_REFERENCE; result += 2) {
			bool is_declared = result == declared || declared == PASSED_EITHER_WAY;
			struct convention tried;
			if ((number != named && !is_by_gcc(function)) ||
			    (!is_declared && (!may_differ || number != named)))
				continue;
			enum fit fit = try_convention(evidence, number, result, &tried);
			add_candidate(&(number == named && is_declared ? expected : others)[fit], &tried);
		}
	}
	const struct candidates *best = expected[FIT_WHOLLY].count	  ? &expected[FIT_WHOLLY]
					: expected[FIT_DESCRIPTION].count ? &expected[FIT_DESCRIPTION]
									  : &others[FIT_WHOLLY];
	bool has_rival = best == &expected[FIT_DESCRIPTION] && others[FIT_WHOLLY].count;
	return best->count == 1 && !has_rival ? best->first : (struct convention){ 0 };
}

static const struct convention *convention_at(struct site *site)
{
	if (site->convention)
		return site->convention;
	scoped(evidence_deinit) struct evidence evidence = { site_within(site, site->place.function),
							     .function = site_outer_function(site) };
	evidence.result = site_type_of(site, evidence.function);
	function_parameters(evidence.function, &evidence.parameters);
	evidence.arrivals =
		arena_alloc(site->arena, evidence.parameters.count + 1, sizeof(*evidence.arrivals));
	/* A clone has parameters of its own, but may still return its result as the original does. */
	if (site->place.is_clone || !site_outer_function(&evidence.entry))
		evidence.parameters.count = 0;
	for (size_t i = 0; i < evidence.parameters.count; i++)
		evidence.arrivals[i] = arrival_of(&evidence.entry, &evidence.parameters.items[i].die);
	register_use_find(site->place.is_clone ? (struct cursor){ 0 }
					       : site_function_bytes(site, site->place.function),
			  0, &evidence.use);
	struct convention chosen = choose_convention(&evidence);
	site->convention = arena_copy(site->arena, &chosen, 1, sizeof(chosen));
	return site->convention;
}

/* NULL unless the function's parameters are where some convention puts them. */
static const struct convention *convention_for_parameters(struct site *site)
{
	return !site->place.is_clone && is_like_c(site_outer_function(site)) &&
			       convention_at(site)->is_certain
		       ? site->convention
		       : NULL;
}

bool calling_parameter(struct site *site, Dwarf_Die *parameter, struct location *location)
{
	Dwarf_Die *function = site_outer_function(site);
	const struct convention *convention = convention_for_parameters(site);
	const struct source_type *type = site_type_of(site, parameter);
	bool is_promoted = die_is_in_c(function) && !die_flag(function, DW_AT_prototyped) &&
			   type->kind == SOURCE_FLOAT && type->size == 4;
	scoped_vec variable_list parameters = { 0 };
	function_parameters(function, &parameters);
	for (size_t i = 0; convention && !is_promoted && i < convention->parameter_count; i++) {
		if (parameters.items[i].die.addr == parameter->addr) {
			*location = calling_location(site, &convention->parameters[i]);
			return true;
		}
	}
	return false;
}

bool calling_after_parameters(struct site *site, struct abi_call *call)
{
	const struct convention *convention = convention_for_parameters(site);
	if (convention)
		*call = convention->after;
	return convention && convention->is_complete;
}

bool calling_keeps_result(const struct site *site)
{
	if (site->place.prototype)
		return !site->place.prototype->drops_result;
	size_t count = 0;
	const struct symbol *symbols = site->place.is_clone ? object_symbols(site->object, &count) : NULL;
	for (size_t i = 0; i < count; i++) {
		if (symbols[i].address == site->place.function && strstr(symbols[i].name, ".constprop."))
			return name_keeps_result(symbols[i].name);
	}
	return !site->place.is_clone;
}

static bool place_result(struct site *site, struct abi_place *where, int *convention)
{
	Dwarf_Die *function = site_outer_function(site);
	const struct source_type *type = site_type_of(site, function);
	*convention = native_abi.convention_of(die_number(function, DW_AT_calling_convention));
	if (*convention < 0)
		return false;
	if (die_language(function) == DW_LANG_Rust)
		return !*convention && rust_place_result(site, type, where);
	/* Other compilers may have a convention of their own, even for what they describe as a pointer. */
	bool is_pointer = type->kind == SOURCE_POINTER || type->kind == SOURCE_REFERENCE;
	if ((is_pointer || type->kind >= SOURCE_ARRAY) && !is_like_c(function) && !is_by_gcc(function))
		return false;
	/* All conventions agree on a number. */
	if (type->kind < SOURCE_ARRAY && type->size <= 8)
		return passing_place(type, true, &(struct abi_call){ .convention = *convention }, where);
	*convention = convention_at(site)->number;
	*where = site->convention->result;
	return site->convention->is_certain;
}

enum value_status calling_result(struct site *site, struct abi_place *where, int *convention)
{
	if (!calling_keeps_result(site) ||
	    die_number(site_outer_function(site), DW_AT_calling_convention) == DW_CC_nocall)
		return VALUE_OPTIMIZED_OUT;
	if (!place_result(site, where, convention))
		return VALUE_UNSUPPORTED;
	return result_is_returned(site, where) ? VALUE_OK : VALUE_OPTIMIZED_OUT;
}
