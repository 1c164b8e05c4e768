#include "resolve/value/calling.h"

#include <dwarf.h>
#include <string.h>

#include "resolve/dwarf/die.h"
#include "resolve/elf/names.h"
#include "resolve/value/locals.h"
#include "resolve/value/prototype.h"

/* How many members and elements of one type are looked at. */
#define PART_LIMIT 4096
#define DEPTH_LIMIT 32

struct flattening {
	struct abi_type type;
	VEC(struct abi_scalar) scalars;
	size_t parts;
	bool is_unknown;
};

static int language_of(Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(die);
	Dwarf_Die units[] = { die_unit(&origin), die_unit(die) };
	return dwarf_srclang(&units[0]) > 0 ? dwarf_srclang(&units[0]) : dwarf_srclang(&units[1]);
}

bool calling_is_described(Dwarf_Die *function)
{
	if (!function || language_of(function) == DW_LANG_Mips_Assembler)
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

/* Whether a member function is a copy or move constructor of `type`. */
static bool copies(const struct source_type *type, Dwarf_Die *method)
{
	Dwarf_Die die = type->dwarf->die;
	const char *class = dwarf_diename(&die);
	size_t length = class ? strcspn(class, "<") : 0;
	if (!length || strncmp(dwarf_diename(method), class, length) != 0 || dwarf_diename(method)[length])
		return false;
	die_for_each_child(parameter, method) {
		if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
		    die_flag(&parameter, DW_AT_artificial))
			continue;
		const struct source_type *first =
			source_type_of(type->dwarf->table, type->dwarf->debug, &parameter);
		const struct dwarf_type *target =
			first->kind == SOURCE_REFERENCE ? source_type_target(first)->dwarf : NULL;
		return target && target->die.addr == die.addr;
	}
	return false;
}

/* clang says whether a class is passed by reference. With gcc it follows from the member functions. */
static bool is_nontrivial(const struct source_type *type)
{
	Dwarf_Die die = type->dwarf->die;
	if (dwarf_hasattr(&die, DW_AT_calling_convention))
		return die_number(&die, DW_AT_calling_convention) == DW_CC_pass_by_reference;
	size_t copiers = 0;
	size_t deleted = 0;
	die_for_each_child(method, &die) {
		if (die_number(&method, DW_AT_virtuality))
			return true;
		if (dwarf_tag(&method) != DW_TAG_subprogram || !dwarf_diename(&method) ||
		    die_flag(&method, DW_AT_artificial))
			continue;
		bool is_copier = copies(type, &method);
		bool is_provided = !die_flag(&method, DW_AT_deleted) &&
				   die_number(&method, DW_AT_defaulted) != DW_DEFAULTED_in_class;
		if (is_provided && (is_copier || dwarf_diename(&method)[0] == '~'))
			return true;
		copiers += is_copier;
		deleted += is_copier && die_flag(&method, DW_AT_deleted);
	}
	return copiers && deleted == copiers;
}

static void add_scalar(struct flattening *flat, const struct source_type *type, uint64_t offset)
{
	bool is_float = type->kind == SOURCE_FLOAT || type->is_vector;
	enum abi_scalar_kind kind = !is_float				 ? ABI_INTEGER
				    : type->size > 8 && !type->is_vector ? ABI_EXTENDED
									 : ABI_FLOAT;
	flat->is_unknown |= type->kind == SOURCE_OPAQUE || !type->size;
	flat->type.is_unaligned |= type->size && offset % type->size;
	flat->type.alignment = MAX(flat->type.alignment, type->size);
	vec_push(&flat->scalars, (struct abi_scalar){ kind, offset, type->size });
}

static void flatten(struct flattening *flat, const struct source_type *type, uint64_t offset, size_t depth);

static void flatten_members(struct flattening *flat, const struct source_type *type, uint64_t offset,
			    size_t depth)
{
	size_t count;
	const struct source_member *members = source_type_members(type, &count);
	flat->type.is_nontrivial |=
		(type->dwarf && is_nontrivial(type)) || (type->is_incomplete && type->is_text);
	if (type->dwarf)
		flat->type.alignment =
			MAX(flat->type.alignment, die_number(&type->dwarf->die, DW_AT_alignment));
	flat->is_unknown |= type->is_incomplete;
	for (const struct source_member *member = members; member < members + count; member++) {
		uint64_t start = offset + member->bit_offset / 8;
		if (member->bit_size)
			vec_push(&flat->scalars,
				 (struct abi_scalar){ ABI_INTEGER, start,
						      (member->bit_offset % 8 + member->bit_size + 7) / 8 });
		else
			flatten(flat, member->type, start, depth + 1);
	}
}

static void flatten(struct flattening *flat, const struct source_type *type, uint64_t offset, size_t depth)
{
	if (++flat->parts > PART_LIMIT || depth > DEPTH_LIMIT) {
		flat->is_unknown = true;
	} else if (type->kind == SOURCE_STRUCT) {
		flatten_members(flat, type, offset, depth);
	} else if (type->kind == SOURCE_ARRAY && !type->is_vector) {
		uint64_t count = type->size > ABI_LARGEST_IN_REGISTERS ? 1 : type->count;
		for (uint64_t i = 0; i < count && !flat->is_unknown; i++)
			flatten(flat, type->target, offset + i * type->target->size, depth + 1);
	} else {
		add_scalar(flat, type, offset);
	}
}

bool calling_place(const struct source_type *type, bool is_result, struct abi_call *call,
		   struct abi_place *where)
{
	struct flattening flat = { .type = { .size = type->size, .is_complex = type->is_complex } };
	flatten(&flat, type, 0, 0);
	flat.type.scalars = flat.scalars.items;
	flat.type.scalar_count = flat.scalars.count;
	bool is_certain =
		(is_result ? native_abi.place_result : native_abi.place_argument)(call, &flat.type, where);
	vec_deinit(&flat.scalars);
	return is_certain && (!flat.is_unknown || flat.type.is_nontrivial);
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
		pieces[i].bit_size = where->part_count > 1 ? 8 * part->size : PIECE_WHOLE;
	}
	struct location location = { pieces, where->part_count };
	if (!where->is_indirect)
		return location;
	scoped_vec op_list ops = { 0 };
	location_push_bits(location, 0, 64, 0, &ops);
	return location_of_piece(site->arena,
				 (struct piece){ PIECE_MEMORY, .program = ops_finish(&ops, site->arena),
						 .text = "behind a pointer" });
}

static bool has_own_convention(Dwarf_Die *function)
{
	return die_number(function, DW_AT_calling_convention) > DW_CC_normal;
}

bool calling_passes_unused(Dwarf_Die *function)
{
	Dwarf_Die unit = die_unit(function);
	const char *producer = die_text(&unit, DW_AT_producer);
	return producer && !strncmp(producer, "GNU ", 4);
}

/* Places the parameters up to `last`, or all if that is NULL. */
static bool place_parameters(struct site *site, const Dwarf_Die *last, struct abi_call *call,
			     struct abi_place *where)
{
	Dwarf_Die *function = site_outer_function(site);
	const struct source_type *result = site_type_of(site, function);
	if (site->place.is_clone || has_own_convention(function) || language_of(function) == DW_LANG_Rust ||
	    (result->kind != SOURCE_VOID && !calling_place(result, true, call, where)))
		return false;
	scoped_vec variable_list parameters = { 0 };
	function_parameters(function, &parameters);
	bool promotes_floats = die_is_in_c(function) && !die_flag(function, DW_AT_prototyped);
	vec_for_each(parameter, &parameters) {
		/* clang drops the unused parameters of a static function, and leaves its name as it is. */
		if (!die_flag(function, DW_AT_external) && !dwarf_hasattr(&parameter->die, DW_AT_location) &&
		    !calling_passes_unused(function))
			return false;
		const struct source_type *type = site_type_of(site, &parameter->die);
		if (!calling_place(type, false, call, where))
			return false;
		if (last && parameter->die.addr == last->addr)
			return !promotes_floats || type->kind != SOURCE_FLOAT || type->size != 4;
	}
	return !last;
}

bool calling_parameter(struct site *site, const Dwarf_Die *parameter, struct location *location)
{
	struct abi_place where;
	if (!place_parameters(site, parameter, &(struct abi_call){ 0 }, &where))
		return false;
	*location = calling_location(site, &where);
	return true;
}

bool calling_after_parameters(struct site *site, struct abi_call *call)
{
	return place_parameters(site, NULL, call, &(struct abi_place){ 0 });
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

/* Rust's own convention is not fixed. It agrees with C's on scalars, on &str, and on what is large. */
static bool rust_returns_as_c(const struct source_type *type)
{
	return type->kind < SOURCE_ARRAY || type->is_text || type->size > 16;
}

enum value_status calling_result(struct site *site, struct abi_place *where)
{
	Dwarf_Die *function = site_outer_function(site);
	const struct source_type *type = site_type_of(site, function);
	if (!calling_keeps_result(site) || has_own_convention(function))
		return VALUE_OPTIMIZED_OUT;
	if (language_of(function) != DW_LANG_Rust)
		return calling_place(type, true, &(struct abi_call){ 0 }, where) ? VALUE_OK
										 : VALUE_UNSUPPORTED;
	if (type->size > 16)
		native_abi.place_result(&(struct abi_call){ 0 }, &(struct abi_type){ .size = type->size },
					where);
	else if (!rust_returns_as_c(type) || !calling_place(type, true, &(struct abi_call){ 0 }, where))
		return VALUE_UNSUPPORTED;
	return VALUE_OK;
}
