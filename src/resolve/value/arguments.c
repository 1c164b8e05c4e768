#include "resolve/value/arguments.h"

#include <dwarf.h>
#include <inttypes.h>

#include "arch/register_use.h"
#include "resolve/dwarf/die.h"
#include "resolve/value/calling.h"
#include "resolve/value/locals.h"
#include "resolve/value/prologue.h"
#include "resolve/value/prototype.h"
#include "resolve/value/result_use.h"

static const struct source_type untyped_word = { SOURCE_WORD, .size = 8, .is_signed = true,
						 .name = "untyped" };
static const struct abi_scalar plain_scalars[] = { { ABI_INTEGER, 0, 8 }, { ABI_FLOAT, 0, 8 } };

static bool is_float(const struct cast *cast)
{
	return cast && cast->kind == CAST_FLOAT && !cast->count;
}

static struct abi_type plain_type(bool floats)
{
	return (struct abi_type){
		.size = 8, .alignment = 8, .scalars = &plain_scalars[floats], .scalar_count = 1
	};
}

/* How many functions, one calling the next, an argument is followed through. */
#define CALL_DEPTH_LIMIT 4

/* Raises `*bytes` to the most of a register that a function or its callees read. False if that is not known.
 */
static bool find_bytes_read(struct site *site, uint64_t function, uint32_t number, unsigned depth,
			    size_t *bytes)
{
	struct register_use use;
	register_use_find(site_function_bytes(site, function), 0, &use);
	*bytes = MAX(*bytes, use.read_bytes[number]);
	bool is_known = !(use.lost >> number & 1);
	for (size_t i = 0; is_known && i < use.callee_count; i++) {
		if (use.callees[i].registers >> number & 1)
			is_known = depth < CALL_DEPTH_LIMIT &&
				   find_bytes_read(site, function + (uint64_t)use.callees[i].offset, number,
						   depth + 1, bytes);
	}
	return is_known;
}

/* What the function's code suggests of the width of an argument in this place, or of its result. */
static enum width_guess guess_width(struct site *site, const struct abi_part *argument)
{
	struct register_use use;
	register_use_find(site_function_bytes(site, site->place.function), 0, &use);
	if (!argument)
		return use.result;
	if (argument->kind != ABI_IN_REGISTER)
		return WIDTH_MAYBE_INT;
	enum width_guess guess = register_use_guess(&use, argument->number);
	size_t bytes = 0;
	bool is_narrow_in_callees =
		guess == WIDTH_MAYBE_INT &&
		find_bytes_read(site, site->place.function, argument->number, 1, &bytes) && bytes &&
		bytes <= sizeof(int);
	return is_narrow_in_callees ? WIDTH_LIKELY_INT : guess;
}

static struct value untyped_at(struct site *site, const struct abi_place *place, bool follows_abi,
			       enum width_guess guess)
{
	const struct abi_part *part = &place->parts[0];
	struct piece piece = part->kind == ABI_ON_STACK ? site_frame_memory(site, part->offset)
							: piece_in_register(site->arena, part->number);
	piece.trust =
		(struct trust){ 0 }; /* The caller may not have passed it, and the stack may end there. */
	if (!follows_abi)
		piece = (struct piece){ PIECE_MISSING, .status = VALUE_OPTIMIZED_OUT };
	struct source_type type = untyped_word;
	static const char *const names[] = { "untyped", "untyped, perhaps an int", "untyped, probably an int",
					     "untyped, probably a bool" };
	type.guess = guess;
	type.name = names[guess];
	return (struct value){ source_type_new(site->arena, type),
			       .location = location_of_piece(site->arena, piece) };
}

struct mentions {
	bool as_float;
	bool otherwise;
};

static void find_mentions(const struct expression *tree, int64_t number, struct mentions *mentions)
{
	for (const struct expression *outer = NULL; tree; outer = tree, tree = tree->left) {
		bool floats = outer && outer->kind == EXPRESSION_CAST && is_float(&outer->cast);
		if (tree->kind == EXPRESSION_ARGUMENT && tree->number == number) {
			mentions->as_float |= floats;
			mentions->otherwise |= !floats;
		}
		find_mentions(tree->right, number, mentions);
	}
}

/* Floats have registers of their own. With no debug information, only the probe tells which arguments those
 * are. */
static struct error *skip_earlier(const struct probe *probe, int64_t first, const struct expression *root,
				  bool floats, struct abi_call *call)
{
	for (int64_t number = first; number < root->number; number++) {
		struct mentions mentions = { 0 };
		for (size_t i = 0; i < probe->fetch_count; i++)
			find_mentions(probe->fetches[i].value, number, &mentions);
		find_mentions(probe->filter, number, &mentions);
		if (floats && mentions.as_float == mentions.otherwise)
			return error_new(ERROR_USAGE,
					 "where the float %.*s is depends on the type of $arg%" PRId64
					 ", which is not known; fetch the earlier arguments too, each with "
					 "one type, or name the register",
					 SPELLED(root), number);
		struct abi_type type = plain_type(mentions.as_float && !mentions.otherwise);
		native_abi.place_argument(call, &type, &(struct abi_place){ 0 });
	}
	return NULL;
}

/* `call` must already have placed the arguments that come before the one numbered `first`. */
static struct error *untyped_argument(struct site *site, const struct probe *probe,
				      const struct expression *root, const struct cast *cast, int64_t first,
				      struct abi_call call, struct value *value)
{
	if (!site_is_first_instruction(site) || site->place.is_inlined)
		return error_new(ERROR_NOT_FOUND,
				 "without debug information about it, %.*s is only known at a function's "
				 "first instruction, and not at %s; name a register instead",
				 SPELLED(root), site->place.label);
	struct abi_type type = plain_type(is_float(cast));
	struct abi_place place;
	TRY(skip_earlier(probe, first, root, is_float(cast), &call));
	native_abi.place_argument(&call, &type, &place);
	*value = untyped_at(site, &place, !site->place.is_clone,
			    cast ? WIDTH_KNOWN : guess_width(site, place.parts));
	return NULL;
}

static struct error *no_such_argument(const struct site *site, const struct expression *root, size_t count)
{
	return error_new(ERROR_NOT_FOUND, "there is no %.*s at %s: the function has %zu parameter%s",
			 SPELLED(root), site->place.label, count, count == 1 ? "" : "s");
}

static struct error *prototyped_argument(struct site *site, const struct probe *probe,
					 const struct expression *root, const struct cast *cast,
					 struct value *value)
{
	const struct prototype *prototype = site->place.prototype;
	struct abi_call call = { 0 };
	size_t count = prototype->parameter_count;
	if ((size_t)root->number <= count) {
		*value = prototype_parameter_value(site, &prototype->parameters[root->number - 1]);
		return NULL;
	}
	if (!prototype->takes_more ||
	    !prototype_place_parameters(prototype, count, &call, &(struct abi_place){ 0 }))
		return no_such_argument(site, root, count);
	return untyped_argument(site, probe, root, cast, (int64_t)count + 1, call, value);
}

struct error *argument_value(struct site *site, const struct probe *probe, const struct expression *root,
			     const struct cast *cast, struct value *value)
{
	Dwarf_Die *function = site_function(site);
	struct abi_call call = { 0 };
	if (site->place.prototype && site->place.prototype->has_parameters)
		return prototyped_argument(site, probe, root, cast, value);
	if (!calling_is_described(function))
		return untyped_argument(site, probe, root, cast, 1, call, value);
	scoped_vec variable_list parameters = { 0 };
	function_parameters(function, &parameters);
	if ((size_t)root->number <= parameters.count) {
		*value = variable_value(site, &parameters.items[root->number - 1]);
		return NULL;
	}
	if (function != site_outer_function(site) || !calling_is_variadic(function) ||
	    !calling_after_parameters(site, &call))
		return no_such_argument(site, root, parameters.count);
	return untyped_argument(site, probe, root, cast, (int64_t)parameters.count + 1, call, value);
}

/*
 * A large result is written where the caller says, and the ABI has that address returned too. clang and rustc
 * spare a static function from returning it, so it is taken at the entry.
 */
static struct error *locate_large_result(struct evaluation *evaluation, int convention,
					 const struct abi_place *returned, struct value *value)
{
	struct site *site = evaluation->site;
	uint32_t passed = calling_result_pointer(convention);
	scoped_vec op_list ops = { 0 };
	if (site_is_first_instruction(site)) {
		site_push_register(site, passed, &ops);
	} else if (!result_may_be_rewritten(site)) {
		return NULL;
	} else if (!prologue_push_entry_value(site, passed, &ops)) {
		value->location = location_missing(site->arena, VALUE_UNSUPPORTED);
		return NULL;
	}
	TRY(compile_kept(&evaluation->compiler, &ops));
	site_push_register(site, returned->parts[0].number, &ops); /* This fails unless the call returned. */
	ops_add(&ops, OP_DROP);
	struct piece memory = { PIECE_MEMORY, .program = ops_finish(&ops, site->arena),
				.text = "in the caller's memory" };
	value->location = location_of_piece(site->arena, memory);
	return NULL;
}

struct error *return_value(struct evaluation *evaluation, const struct cast *cast, struct value *value)
{
	struct site *site = evaluation->site;
	Dwarf_Die *function = site_outer_function(site);
	struct abi_place place;
	if (site->place.prototype && site->place.prototype->result) {
		*value = prototype_result(site);
		return NULL;
	}
	if (!calling_is_described(function)) {
		struct abi_type type = plain_type(is_float(cast));
		native_abi.place_result(&(struct abi_call){ 0 }, &type, &place);
		*value = untyped_at(site, &place, calling_keeps_result(site),
				    cast ? WIDTH_KNOWN : guess_width(site, NULL));
		return NULL;
	}
	int convention = 0;
	enum value_status status = calling_result(site, &place, &convention);
	*value = (struct value){ site_type_of(site, function),
				 .location = status ? location_missing(site->arena, status)
						    : calling_location(site, &place) };
	return status == VALUE_OK && place.is_indirect
		       ? locate_large_result(evaluation, convention, &place, value)
		       : NULL;
}

struct error *register_value(struct site *site, const struct expression *root, struct value *value)
{
	struct abi_register found;
	TRY(native_abi.find_register(root->text, &found));
	struct source_type type = untyped_word;
	type.size = found.size;
	type.is_hex = found.holds_address;
	type.is_signed = !type.is_hex;
	if (found.is_vector) {
		static const struct source_type half = { SOURCE_INTEGER, .size = 8, .is_hex = true,
							 .name = "x64" };
		type = (struct source_type){ SOURCE_ARRAY, found.size, .count = found.size / 8,
					     .target = &half, .name = "vector" };
	}
	*value = (struct value){ source_type_new(site->arena, type),
				 .location = location_of_piece(
					 site->arena, piece_in_register(site->arena, found.number)) };
	return NULL;
}
