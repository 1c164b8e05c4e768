#include "resolve/value/evaluate.h"

#include <string.h>

#include "base/nearest.h"
#include "resolve/value/arguments.h"
#include "resolve/value/callers.h"
#include "resolve/value/calling.h"
#include "resolve/value/globals.h"
#include "resolve/value/holes.h"
#include "resolve/value/locals.h"
#include "resolve/value/noted.h"
#include "resolve/value/prototype.h"

bool exit_field_value(struct site *site, const char *name, struct value *value)
{
	static const struct source_type duration = { SOURCE_INTEGER, .size = 8, .name = "u64" };
	struct source_type end = { SOURCE_ENUM, .size = 1, .name = "end", .recorded = type_call_end() };
	if (!strcmp(name, "duration_ns"))
		*value =
			value_of_word(site->arena, &duration, (struct op){ .code = OP_DURATION }, "measured");
	else if (!strcmp(name, "end"))
		*value = value_of_word(site->arena, source_type_new(site->arena, end),
				       (struct op){ .code = OP_END }, "observed");
	else
		return false;
	value->moment = MOMENT_EXIT;
	return true;
}

/*
 * A value that is neither a parameter nor about the return is read at the moment when the event is written.
 */
static enum moment usual_moment(const struct evaluation *evaluation)
{
	return evaluation->compiler.follows_at_exit ? MOMENT_EXIT : MOMENT_SITE;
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

/*
 * Finds the probe's own field that a name in its filter means. In `sizes[3] if sizes[0] > 1` the fetch makes
 * a field named `sizes`, but the filter still means the variable.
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
	if (lack || site->place.prototype)
		error_hint(error, "%s", lack ? lack->message : site->place.prototype->lack);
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
	TRY(compile_target(&evaluation->compiler, value));
	return value_find_member(value, name, evaluation->site->arena);
}

/*
 * In a call, `retval`, `duration_ns` and `end` mean the exit's fields, unless a variable of that name is in
 * scope at the entry.
 */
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
	if (!found) {
		TRY(lookup_global(site, name, value, &found));
		if (!found)
			return no_such_name(evaluation, name);
		holes_mark_global(site, name, value);
	}
	value->moment = value->moment == MOMENT_ANY ? usual_moment(evaluation) : value->moment;
	return NULL;
}

static struct error *evaluate_field(struct evaluation *evaluation, const struct fetch *field,
				    struct value *value)
{
	evaluation->in_filter = false;
	struct error *error = compile_value(&evaluation->compiler, field->value, value);
	evaluation->in_filter = true;
	return error;
}

/* In `$retval:s32 if $retval < 0`, the fetch tells the filter a width that would otherwise be a guess. */
static struct error *adopt_fetched_type(struct evaluation *evaluation, const struct expression *root,
					struct value *value)
{
	for (size_t i = 0; evaluation->in_filter && value->type->guess && i < evaluation->probe->fetch_count;
	     i++) {
		const struct expression *fetched = evaluation->probe->fetches[i].value;
		if (fetched->kind == EXPRESSION_CAST && fetched->left->kind == root->kind &&
		    fetched->left->number == root->number && fetched->cast.kind <= CAST_HEX &&
		    fetched->cast.size >= 4 && !fetched->cast.count)
			return value_cast(value, fetched, evaluation->site->arena);
	}
	return NULL;
}

static struct error *find(struct compiler *compiler, const struct expression *root,
			  const struct expression *outer, struct value *value)
{
	struct evaluation *evaluation = (struct evaluation *)compiler;
	const struct cast *cast = outer && outer->kind == EXPRESSION_CAST ? &outer->cast : NULL;
	const struct fetch *field;
	switch (root->kind) {
	case EXPRESSION_NAME:
		field = find_field(evaluation, root->text, !outer || cast);
		if (!field && noted_number(evaluation->site, root))
			return noted_argument(evaluation->site, noted_number(evaluation->site, root), value);
		return field ? evaluate_field(evaluation, field, value)
			     : evaluate_variable(evaluation, root->text, cast, value);
	case EXPRESSION_RETURN_VALUE:
		TRY(evaluate_return(evaluation, cast, value));
		return outer ? NULL : adopt_fetched_type(evaluation, root, value);
	case EXPRESSION_ARGUMENT:
		TRY(evaluation->site->place.note
			    ? noted_argument(evaluation->site, root->number, value)
			    : argument_value(evaluation->site, evaluation->probe, root, cast, value));
		value->moment = MOMENT_SITE;
		return outer ? NULL : adopt_fetched_type(evaluation, root, value);
	case EXPRESSION_REGISTER:
		TRY(register_value(evaluation->site, root, value));
		break;
	case EXPRESSION_SYMBOL:
		TRY(global_value(evaluation->site, root, value));
		holes_mark_global(evaluation->site, root->text, value);
		break;
	case EXPRESSION_CONTEXT:
		TRY(compile_context(compiler, root->text, value));
		break;
	default:
		return error_new(ERROR_USAGE, "a probe has no '%.*s'; it can use $ctx.NAME", SPELLED(root));
	}
	value->moment = usual_moment(evaluation);
	return NULL;
}

static const struct source_type *find_type(struct compiler *compiler, const char *name)
{
	return lookup_type(((struct evaluation *)compiler)->site, name);
}

static struct error *match_caller(struct compiler *compiler, const char *pattern, op_list *ops)
{
	return callers_match(((struct evaluation *)compiler)->site, pattern, ops);
}

void evaluation_init(struct evaluation *evaluation, struct site *site, const struct probe *probe,
		     enum probe_shape shape)
{
	static const struct value_source source = { find, .find_type = find_type,
						    .match_caller = match_caller, .has_memory = true };
	*evaluation = (struct evaluation){ { &source, site->arena, .follows_at_exit = shape == SHAPE_RETURN,
					     .has_exit = shape != SHAPE_POINT },
					   site,
					   probe,
					   .shape = shape };
}

struct error *evaluate_filter(struct evaluation *evaluation, struct compiled_filter *filter)
{
	if (!evaluation->probe->filter)
		return NULL;
	evaluation->in_filter = true;
	struct error *error = compile_filter(&evaluation->compiler, evaluation->probe->filter, filter);
	evaluation->in_filter = false;
	return error;
}

/* Explains why a member, element or address cannot be read, although its variable can. */
static struct error *unreadable_part(struct evaluation *evaluation, const struct expression *expression,
				     enum value_status status)
{
	struct value value;
	TRY(compile_value(&evaluation->compiler, expression, &value));
	const char *label = evaluation->site->place.label;
	if (status == VALUE_UNSUPPORTED && value.type->kind == SOURCE_ARRAY && value.type->is_incomplete)
		return error_new(ERROR_USAGE,
				 "the length of '%.*s' is not known at %s; fetch an element, or give a type "
				 "such as :s32[8] or :s32[count]",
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
	if (site->place.prototype && site->place.is_clone)
		return error_new(ERROR_UNSUPPORTED, "%.*s cannot be read at %s: %s", SPELLED(root),
				 site->place.label, site->place.prototype->lack);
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
	const char *state = status == VALUE_NOT_IN_SCOPE || status == VALUE_NOT_ASSIGNED ? "has no value yet"
			    : status == VALUE_NOT_STORED				 ? "is not yet stored"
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
