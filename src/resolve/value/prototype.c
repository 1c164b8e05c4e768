#include "resolve/value/prototype.h"

#include "resolve/value/calling.h"
#include "resolve/value/passing.h"

bool prototype_place_parameters(const struct prototype *prototype, size_t count, struct abi_call *call,
				struct abi_place *where)
{
	bool is_certain = prototype->result && (prototype->result->kind == SOURCE_VOID ||
						passing_place(prototype->result, true, call, where));
	for (size_t i = 0; is_certain && i < count; i++)
		is_certain = passing_place(prototype->parameters[i].type, false, call, where);
	return is_certain;
}

struct value prototype_parameter_value(struct site *site, const struct prototype_parameter *parameter)
{
	const struct prototype *prototype = site->place.prototype;
	struct value value = { parameter->type, location_missing(site->arena, VALUE_UNSUPPORTED),
			       .moment = MOMENT_SITE };
	struct abi_place where;
	if (parameter->piece)
		value.location = location_of_piece(site->arena, *parameter->piece);
	else if (prototype_place_parameters(prototype, (size_t)(parameter - prototype->parameters) + 1,
					    &(struct abi_call){ 0 }, &where))
		value.location = calling_location(site, &where);
	return value;
}

struct value prototype_result(struct site *site)
{
	const struct source_type *type = site->place.prototype->result;
	struct abi_place where;
	bool is_known =
		type->kind != SOURCE_VOID && passing_place(type, true, &(struct abi_call){ 0 }, &where);
	return (struct value){ type, .location = is_known
							 ? calling_location(site, &where)
							 : location_missing(site->arena, VALUE_UNSUPPORTED) };
}

struct error *prototype_symbol(struct site *site, const struct expression *root, struct value *value)
{
	const struct prototype *prototype = site->place.prototype;
	uint64_t address;
	TRY(prototype->find_symbol(prototype->context, root->text, &address));
	struct op op = { OP_ADDRESS, .value = (int64_t)address };
	struct piece piece = { PIECE_MEMORY, .program = program_of_op(site->arena, op),
			       .offset = root->number,
			       .text = arena_format(site->arena, "at %s", root->text) };
	*value = (struct value){ &source_untyped_memory, .location = location_of_piece(site->arena, piece) };
	return NULL;
}
