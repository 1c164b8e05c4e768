#include "resolve/value/evaluate.h"

#include <string.h>

#include "base/nearest.h"
#include "model/context.h"
#include "resolve/value/arguments.h"
#include "resolve/value/calling.h"
#include "resolve/value/globals.h"
#include "resolve/value/locals.h"
#include "resolve/value/noted.h"
#include "resolve/value/outline.h"

static struct value word_value(struct site *site, struct source_type type, struct op op, const char *text)
{
	struct piece word = { PIECE_WORD, .program = program_of_op(site->arena, op), .text = text };
	return (struct value){ source_type_new(site->arena, type),
			       .location = location_of_piece(site->arena, word) };
}

bool exit_field_value(struct site *site, const char *name, struct value *value)
{
	struct source_type duration = { SOURCE_INTEGER, .size = 8, .name = "u64" };
	struct source_type end = { SOURCE_ENUM, .size = 1, .name = "end", .recorded = type_call_end() };
	if (!strcmp(name, "duration_ns"))
		*value = word_value(site, duration, (struct op){ .code = OP_DURATION }, "measured");
	else if (!strcmp(name, "end"))
		*value = word_value(site, end, (struct op){ .code = OP_END }, "observed");
	else
		return false;
	value->moment = MOMENT_EXIT;
	return true;
}

static struct error *context_value(struct site *site, const char *name, struct value *value)
{
	const struct context *context;
	TRY(context_find(name, &context));
	struct op op = { OP_CONTEXT, .index = context->kind };
	struct source_type type = { SOURCE_INTEGER, context->size, .is_signed = context->is_signed,
				    .name = "integer" };
	if (context->size) {
		*value = word_value(site, type, op, NULL);
		return NULL;
	}
	static const struct source_type character = { SOURCE_INTEGER, .size = 1, .name = "char" };
	static const struct source_type text = { SOURCE_ARRAY,	   CONTEXT_NAME_SIZE,
						 .is_text = true,  .count = CONTEXT_NAME_SIZE,
						 .name = "string", .target = &character };
	struct piece memory = { PIECE_MEMORY, .program = program_of_op(site->arena, op),
				.trust = { 0, CONTEXT_NAME_SIZE } };
	*value = (struct value){ &text, .location = location_of_piece(site->arena, memory) };
	return NULL;
}

struct error *evaluate_keep(struct evaluation *evaluation, op_list *ops)
{
	size_t index = 0;
	while (index < evaluation->kept_count &&
	       (evaluation->kept[index].count != ops->count ||
		memcmp(evaluation->kept[index].ops, ops->items, ops->count * sizeof(struct op)) != 0))
		index++;
	if (index == OP_KEPT_LIMIT)
		return error_new(ERROR_USAGE,
				 "more than %d values of the entry are needed at the exit; use fewer",
				 OP_KEPT_LIMIT);
	if (index == evaluation->kept_count)
		evaluation->kept[evaluation->kept_count++] = ops_finish(ops, evaluation->site->arena);
	ops->count = 0;
	ops_add(ops, OP_KEPT, .index = (uint32_t)index);
	return NULL;
}

/* At SYMBOL%return, a pointer is taken at the entry, and what it points at is read at the exit. */
static struct error *before_following(struct evaluation *evaluation, struct value *value)
{
	if (evaluation->shape != SHAPE_RETURN || value->moment != MOMENT_SITE ||
	    !source_type_is_integral(value->type) || value_status(value) != VALUE_OK)
		return NULL;
	scoped_vec op_list ops = { 0 };
	value_push_integer(value, &ops);
	TRY(evaluate_keep(evaluation, &ops));
	*value = word_value(evaluation->site, *value->type, ops.items[0], "kept from the entry");
	value->moment = MOMENT_EXIT;
	return NULL;
}

static struct error *follow_reference(struct evaluation *evaluation, struct value *value)
{
	if (value->type->kind == SOURCE_REFERENCE) {
		TRY(before_following(evaluation, value));
		value_follow(value, source_type_target(value->type), 0, evaluation->site->arena);
	}
	return NULL;
}

struct error *evaluate_finish(struct evaluation *evaluation, struct value *value)
{
	TRY(follow_reference(evaluation, value));
	return value->type->is_text ? before_following(evaluation, value) : NULL;
}

/* What is neither a parameter nor about the return is read where the event is written. */
static enum moment usual_moment(const struct evaluation *evaluation)
{
	return evaluation->shape == SHAPE_RETURN ? MOMENT_EXIT : MOMENT_SITE;
}

static struct error *evaluate_return(struct evaluation *evaluation, const struct cast *cast,
				     struct value *value)
{
	struct site *site = evaluation->site;
	if (evaluation->shape == SHAPE_POINT)
		return error_new(
			ERROR_USAGE,
			"$retval is only known when a function returns; use --function, or SYMBOL%%return");
	TRY(return_value(evaluation, cast, value));
	value->moment = MOMENT_EXIT;
	if (value->type->kind == SOURCE_VOID)
		return error_new(ERROR_NOT_FOUND, "there is no $retval at %s: the function returns void",
				 site->place.label);
	return NULL;
}

/* In `sizes[3] if sizes[0] > 1`, the second `sizes` is the variable, though the first has named a field so.
 */
static const struct fetch *find_field(const struct evaluation *evaluation, const char *name, bool is_bare)
{
	for (size_t i = 0; evaluation->in_filter && i < evaluation->probe->fetch_count; i++) {
		const struct fetch *fetch = &evaluation->probe->fetches[i];
		if (!fetch->name || strcmp(fetch->name, name) != 0)
			continue;
		const struct expression *root = expression_root(fetch->value);
		bool hides_own_root =
			!fetch->is_named && root->kind == EXPRESSION_NAME && !strcmp(root->text, name);
		bool only_retypes = fetch->value->kind == EXPRESSION_CAST && fetch->value->left == root;
		return is_bare || !hides_own_root || only_retypes ? fetch : NULL;
	}
	return NULL;
}

static struct error *no_such_name(struct evaluation *evaluation, const char *name)
{
	struct site *site = evaluation->site;
	const char *label = site->place.label;
	struct value value;
	if (exit_field_value(site, name, &value) && strcmp(name, "end") != 0)
		return error_new(ERROR_NOT_FOUND, "%s is only known when a function returns; use --function",
				 name);
	if (!evaluation->explains)
		return error_new(ERROR_NOT_FOUND, "no variable '%s' at %s", name, label);
	const char *lines = lookup_readable_lines(site, name);
	if (lines)
		return error_new(ERROR_NOT_FOUND, "'%s' is not in scope at %s; it can be read at %s", name,
				 label, lines);
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	lookup_offer_names(site, &nearest);
	for (size_t i = 0; evaluation->in_filter && i < evaluation->probe->fetch_count; i++) {
		if (evaluation->probe->fetches[i].name)
			nearest_offer(&nearest, evaluation->probe->fetches[i].name);
	}
	if (evaluation->in_filter && evaluation->shape != SHAPE_POINT) {
		nearest_offer(&nearest, "retval");
		nearest_offer(&nearest, "duration_ns");
	}
	struct error *error =
		error_new(ERROR_NOT_FOUND, "no %s '%s' at %s",
			  evaluation->in_filter ? "field or variable" : "variable", name, label);
	scoped_error struct error *lack = site_lacks_debug_info(site);
	struct piece piece;
	const struct symbol *symbol;
	nearest_hint(&nearest, error);
	if (lack || site->place.outline)
		error_hint(error, "%s", lack ? lack->message : site->place.outline->lack);
	else if (site_function(site) && !calling_is_described(site_function(site)))
		error_hint(error, "the debug information has lines, but no variables; compile with -g");
	if (global_by_name(site, name, &piece, &symbol) && symbol->kind >= SYMBOL_DATA)
		error_hint(error, "@%s:TYPE reads the symbol of that name", name);
	return error;
}

/* In a method, a member's name stands for this->NAME. */
static struct error *evaluate_member(struct evaluation *evaluation, const char *name, struct value *value)
{
	lookup_local(evaluation->site, "this", value);
	TRY(before_following(evaluation, value));
	value_follow(value, source_type_target(value->type), 0, evaluation->site->arena);
	value_find_member(value, name, evaluation->site->arena);
	return NULL;
}

/* A parameter hides the exit's field of its name; a local, which the entry cannot read anyway, does not. */
static struct error *evaluate_variable(struct evaluation *evaluation, const char *name,
				       const struct cast *cast, struct value *value)
{
	struct site *site = evaluation->site;
	bool found = lookup_local(site, name, value);
	if (evaluation->shape != SHAPE_POINT && (!found || value_status(value) == VALUE_NOT_IN_SCOPE)) {
		if (evaluation->in_filter && !strcmp(name, "retval"))
			return evaluate_return(evaluation, cast, value);
		if (exit_field_value(site, name, value))
			return NULL;
	}
	if (!found && lookup_is_member(site, name))
		return evaluate_member(evaluation, name, value);
	if (!found)
		TRY(lookup_global(site, name, value, &found));
	if (!found)
		return no_such_name(evaluation, name);
	value->moment = value->moment == MOMENT_ANY ? usual_moment(evaluation) : value->moment;
	return NULL;
}

static struct error *evaluate_field(struct evaluation *evaluation, const struct fetch *field,
				    struct value *value)
{
	evaluation->in_filter = false;
	struct error *error = evaluate(evaluation, field->value, value);
	evaluation->in_filter = true;
	return error;
}

/* `outer` is the accessor that is applied to the root, or NULL. */
static struct error *evaluate_root(struct evaluation *evaluation, const struct expression *root,
				   const struct expression *outer, struct value *value)
{
	const struct cast *cast = outer && outer->kind == EXPRESSION_CAST ? &outer->cast : NULL;
	const struct fetch *field;
	switch (root->kind) {
	case EXPRESSION_NAME:
		field = find_field(evaluation, root->text, !outer || cast);
		return field ? evaluate_field(evaluation, field, value)
			     : evaluate_variable(evaluation, root->text, cast, value);
	case EXPRESSION_RETURN_VALUE:
		return evaluate_return(evaluation, cast, value);
	case EXPRESSION_ARGUMENT:
		TRY(evaluation->site->place.note
			    ? noted_argument(evaluation->site, root->number, value)
			    : argument_value(evaluation->site, evaluation->probe, root, cast, value));
		value->moment = MOMENT_SITE;
		return NULL;
	case EXPRESSION_REGISTER:
		TRY(register_value(evaluation->site, root, value));
		break;
	case EXPRESSION_SYMBOL:
		TRY(global_value(evaluation->site, root, value));
		break;
	case EXPRESSION_CONTEXT:
		TRY(context_value(evaluation->site, root->text, value));
		break;
	default:
		return error_new(ERROR_USAGE, "a probe has no '%.*s'; it can use $ctx.NAME", SPELLED(root));
	}
	value->moment = usual_moment(evaluation);
	return NULL;
}

static bool follows_pointer(const struct expression *accessor)
{
	if (accessor->kind == EXPRESSION_CAST)
		return accessor->cast.count;
	return accessor->kind != EXPRESSION_ADDRESS;
}

static struct error *evaluate_within(struct evaluation *evaluation, const struct expression *expression,
				     const struct expression *outer, struct value *value)
{
	if (!expression->left)
		return evaluate_root(evaluation, expression, outer, value);
	TRY(evaluate_within(evaluation, expression->left, expression, value));
	if (expression->kind != EXPRESSION_OFFSET) /* which takes a reference as the address that it is */
		TRY(follow_reference(evaluation, value));
	if (follows_pointer(expression))
		TRY(before_following(evaluation, value));
	if (expression->kind == EXPRESSION_CAST)
		return value_cast(value, expression, evaluation->site->arena);
	TRY(value_access(value, expression, evaluation->site->arena));
	if (expression->kind == EXPRESSION_ADDRESS && value_status(value) != VALUE_OK)
		evaluation->site->wants_prologue |= evaluation->site->has_unstored_parameter;
	return NULL;
}

struct error *evaluate(struct evaluation *evaluation, const struct expression *expression,
		       struct value *value)
{
	TRY(evaluate_within(evaluation, expression, NULL, value));
	return evaluate_finish(evaluation, value);
}

/* Why a value whose variable can be read cannot be. */
static struct error *unreadable_part(struct evaluation *evaluation, const struct expression *expression,
				     enum value_status status)
{
	struct value value;
	TRY(evaluate(evaluation, expression, &value));
	const char *label = evaluation->site->place.label;
	if (status == VALUE_UNSUPPORTED && value.type->kind == SOURCE_ARRAY && value.type->is_incomplete)
		return error_new(ERROR_USAGE,
				 "the length of '%.*s' is not known at %s; fetch an element, or give a type "
				 "such as :s32[8]",
				 SPELLED(expression), label);
	if (status == VALUE_UNSUPPORTED)
		return error_new(ERROR_UNSUPPORTED,
				 "cannot read '%.*s' at %s: Sonde does not support its type, '%s', or the "
				 "way that it is stored there",
				 SPELLED(expression), label, source_type_name(value.type));
	if (expression->kind == EXPRESSION_ADDRESS)
		return error_new(
			ERROR_UNSUPPORTED,
			"'%.*s' has no address at %s, as it is not in memory there; try a later line",
			SPELLED(expression->left), label);
	return error_new(ERROR_UNSUPPORTED, "'%.*s' is %s at %s; try another line, or build with -O0 or -Og",
			 SPELLED(expression), value_status_name(status), label);
}

struct error *evaluate_unreadable(struct evaluation *evaluation, const struct expression *expression,
				  enum value_status status)
{
	struct site *site = evaluation->site;
	const struct expression *root = expression_root(expression);
	struct value value;
	if (site->place.outline && site->place.is_clone)
		return error_new(ERROR_UNSUPPORTED, "%.*s cannot be read at %s: %s", SPELLED(root),
				 site->place.label, site->place.outline->lack);
	if (site->place.is_clone &&
	    (root->kind == EXPRESSION_ARGUMENT || root->kind == EXPRESSION_RETURN_VALUE))
		return error_new(
			ERROR_UNSUPPORTED,
			"%.*s is optimized out at %s: the compiler has changed how this copy of the function "
			"is called; name a register, or build with -fno-ipa-cp -fno-ipa-sra",
			SPELLED(root), site->place.label);
	if (root->kind != EXPRESSION_NAME || !lookup_local(site, root->text, &value) ||
	    value_status(&value) == VALUE_OK)
		return unreadable_part(evaluation, expression, status);
	const char *lines = lookup_readable_lines(site, root->text);
	const char *state = status == VALUE_NOT_IN_SCOPE ? "has no value yet"
			    : status == VALUE_UNSUPPORTED
				    ? "is optimized into a form that Sonde cannot compute"
				    : "is optimized out";
	struct error *error =
		error_new(ERROR_UNSUPPORTED, "'%s' %s at %s", root->text, state, site->place.label);
	if (lines)
		return error_hint(error, "it can be read at %s", lines);
	return site->from_glob
		       ? error
		       : error_hint(error, "no line of the function can read it; build with -O0 or -Og");
}
