#include "resolve/value/draft.h"

#include <string.h>

#include "arch/abi.h"
#include "model/context.h"
#include "resolve/value/callers.h"
#include "resolve/value/calling.h"
#include "resolve/value/locals.h"
#include "resolve/value/noted.h"
#include "resolve/value/prototype.h"

/* When a value has too many strings for one event, each gets less room, but never less than this. */
#define SHORTEST_STRING_SIZE 16
/* The rest of an event is left for its context. */
#define FIELDS_SIZE_LIMIT (EVENT_SIZE_LIMIT - 256)

void draft_deinit(struct draft *draft)
{
	vec_deinit(&draft->fields);
	site_deinit(&draft->site);
}

static struct draft_field *find_field(const struct draft *draft, const char *name)
{
	vec_for_each(field, &draft->fields) {
		if (!strcmp(field->name, name))
			return field;
	}
	return NULL;
}

static void mark_missing(struct draft_field *field, enum value_status status)
{
	field->type = NULL;
	field->status = status;
	field->is_in_hole =
		status == VALUE_NOT_ASSIGNED || status == VALUE_NOT_STORED || status == VALUE_DESTROYED;
	field->note = value_status_name(status);
}

/* Marks a field that the back end cannot read as missing. */
static void vet_field(const struct site *site, struct draft_field *field)
{
	const struct resolution *resolution = site->resolution;
	const struct resolve_scope *scope = resolution->scope;
	scoped_error struct error *error = scope->vet
						   ? scope->vet(scope->vet_context, resolution->objects.items,
								site->place.address, field->program)
						   : NULL;
	if (error) {
		mark_missing(field, VALUE_UNSUPPORTED);
		field->note = arena_strdup(site->arena, error->message);
		field->is_refused = true;
	}
}

/* The event may put one more OP_TRY around a field, which must not make it too deep. */
static struct error *check_as_optional(struct program program)
{
	scoped_vec op_list ops = { 0 };
	struct program_facts facts;
	size_t try = ops_open(&ops, OP_TRY);
	ops_append(&ops, program);
	ops_close(&ops, try);
	return program_check(ops_view(&ops), 0, &facts);
}

static struct error *write_field(struct draft *draft, const struct value *value, size_t string_size,
				 struct draft_field *field)
{
	struct site *site = &draft->site;
	struct write_options options = { site->arena, site->resolution->output, string_size };
	scoped_vec op_list ops = { 0 };
	struct program_facts facts;
	TRY(value_write(value, &options, &ops, &field->type));
	TRY(program_check(ops_view(&ops), 0, &facts));
	field->program = ops_finish(&ops, site->arena);
	field->can_fail = facts.can_fail || field->type->kind == TYPE_STRING;
	if (type_has_members(field->type) || field->type->element)
		TRY(check_as_optional(field->program));
	field->note = arena_format(site->arena, "%s, %s", source_type_name(value->type),
				   location_text(value->location, site->arena));
	if (program_certain_failure(field->program) != VALUE_OK)
		mark_missing(field, program_certain_failure(field->program));
	else
		vet_field(site, field);
	return NULL;
}

static struct error *add_value(struct draft *draft, const char *name, const struct expression *expression,
			       const struct value *value, size_t string_size)
{
	struct draft_field field = { name, expression, .moment = value->moment };
	if (value_status(value) != VALUE_OK && !value->type->is_text) {
		mark_missing(&field, value_status(value));
	} else {
		struct error *error = write_field(draft, value, string_size, &field);
		draft->is_too_large = error;
		if (error && (expression || string_size / 2 >= SHORTEST_STRING_SIZE))
			return error_hint(
				error_prefix(error, "cannot record '%s'", name),
				"a member, an element or a type such as :u8[64] takes a part of it");
		if (error_drop(error))
			mark_missing(&field, VALUE_UNSUPPORTED);
	}
	vec_push(&draft->fields, field);
	return NULL;
}

/* $backtrace or $caller, perhaps inside $exit(). */
static struct error *add_stack(struct draft *draft, const struct fetch *fetch, const struct expression *stack)
{
	if (stack->kind == EXPRESSION_CALLER)
		TRY(callers_check_fetch(&draft->site));
	bool is_at_exit = stack != fetch->value || draft->evaluation.shape == SHAPE_RETURN;
	vec_push(&draft->fields,
		 (struct draft_field){ fetch->name, fetch->value, is_at_exit ? MOMENT_EXIT : MOMENT_SITE,
				       stack->kind == EXPRESSION_CALLER ? type_caller() : type_backtrace(),
				       .program =
					       program_of_op(draft->site.arena, backtrace_op(stack->number)),
				       .note = "from the stack, by unwinding tables" });
	return NULL;
}

static struct error *add_fetch(struct draft *draft, const struct fetch *fetch, size_t string_size)
{
	bool is_at_exit = fetch->value->kind == EXPRESSION_AT_EXIT && draft->evaluation.shape != SHAPE_POINT;
	const struct expression *inner = is_at_exit ? fetch->value->left : fetch->value;
	if (expression_is_stack(inner))
		return add_stack(draft, fetch, inner);
	struct value value;
	scoped_error struct error *error = compile_value(&draft->evaluation.compiler, fetch->value, &value);
	if (!error)
		return add_value(draft, fetch->name, fetch->value, &value, string_size);
	if (error->kind != ERROR_NOT_FOUND)
		return take(error);
	bool is_return = expression_root(fetch->value)->kind == EXPRESSION_RETURN_VALUE;
	struct draft_field field = { fetch->name, fetch->value,
				     .moment = is_return ? MOMENT_EXIT : MOMENT_SITE };
	mark_missing(&field, VALUE_NOT_IN_SCOPE);
	vec_push(&draft->fields, field);
	return NULL;
}

static bool is_fetched(const struct draft *draft, const char *name)
{
	const struct probe *probe = draft->evaluation.probe;
	for (size_t i = 0; i < probe->fetch_count; i++) {
		if (probe->fetches[i].name && !strcmp(probe->fetches[i].name, name))
			return true;
	}
	return find_field(draft, name);
}

/* $params or $vars. At a function's entry, the locals that have no value yet are left out. */
static struct error *add_group(struct draft *draft, const struct fetch *fetch, size_t string_size)
{
	struct site *site = &draft->site;
	scoped_vec variable_list variables = { 0 };
	site_variables(site, &variables);
	vec_for_each(variable, &variables) {
		if (!variable_is_listed(variable) || is_fetched(draft, variable->name) ||
		    (!variable->is_parameter && fetch->value->kind == EXPRESSION_PARAMETERS))
			continue;
		struct value value = variable_value(site, variable);
		if (!variable->is_parameter && site->place.is_entry && value_status(&value) != VALUE_OK)
			continue;
		if (value.moment == MOMENT_ANY)
			value.moment = draft->evaluation.shape == SHAPE_RETURN ? MOMENT_EXIT : MOMENT_SITE;
		TRY(compile_whole(&draft->evaluation.compiler, &value));
		TRY(add_value(draft, variable->name, NULL, &value, string_size));
	}
	return NULL;
}

static bool is_plain_return(const struct expression *value)
{
	return (value->kind == EXPRESSION_CAST ? value->left : value)->kind == EXPRESSION_RETURN_VALUE;
}

/* Renames the user's field of this name, if the exit event needs the name for one of its own. */
static void free_name(struct draft *draft, const char *name)
{
	struct draft_field *field = find_field(draft, name);
	if (!field || (field->moment != MOMENT_EXIT && !draft->filter.at_exit.count))
		return;
	const char *other = name;
	for (int number = 2; find_field(draft, other); number++)
		other = arena_format(draft->site.arena, "%s_%d", name, number);
	field->name = other;
}

static struct error *add_return_value(struct draft *draft, size_t string_size)
{
	const struct expression *retyped = NULL;
	vec_for_each(field, &draft->fields) {
		if (!field->expression || !is_plain_return(field->expression))
			continue;
		if (!strcmp(field->name, "retval"))
			return NULL;
		retyped = retyped ? retyped : field->expression;
	}
	static const struct expression plain = { .kind = EXPRESSION_RETURN_VALUE };
	struct value value;
	if (error_drop(compile_value(&draft->evaluation.compiler, retyped ? retyped : &plain, &value)))
		return NULL; /* it returns nothing */
	free_name(draft, "retval");
	return add_value(draft, "retval", NULL, &value, string_size);
}

static struct error *add_exit_fields(struct draft *draft, size_t string_size)
{
	static const char *const names[] = { "duration_ns", "end" };
	TRY(add_return_value(draft, string_size));
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct value value;
		exit_field_value(&draft->site, names[i], &value);
		free_name(draft, names[i]);
		TRY(add_value(draft, names[i], NULL, &value, string_size));
	}
	return NULL;
}

static struct error *add_fields(struct draft *draft, size_t string_size)
{
	const struct probe *probe = draft->evaluation.probe;
	draft->fields.count = 0;
	draft->is_too_large = false;
	for (size_t i = 0; i < probe->fetch_count; i++)
		TRY((fetch_is_group(&probe->fetches[i]) ? add_group : add_fetch)(draft, &probe->fetches[i],
										 string_size));
	return draft->evaluation.shape == SHAPE_CALL ? add_exit_fields(draft, string_size) : NULL;
}

static struct error *check_size(struct draft *draft)
{
	size_t size = 0;
	vec_for_each(field, &draft->fields) {
		struct program_facts facts;
		TRY(program_check(field->program, 0, &facts));
		size += 1 + facts.output_size;
	}
	draft->is_too_large = size > FIELDS_SIZE_LIMIT;
	if (draft->is_too_large)
		return error_new(
			ERROR_USAGE,
			"the fields could take %zu bytes, and the limit is %d; fetch fewer or smaller values",
			size, FIELDS_SIZE_LIMIT);
	return NULL;
}

static struct error *fit_fields(struct draft *draft)
{
	size_t string_size = draft->site.resolution->scope->options->string_size;
	string_size = string_size ? MIN(string_size, FIELDS_SIZE_LIMIT - 64) : DEFAULT_STRING_SIZE;
	for (;; string_size /= 2) {
		struct error *error = add_fields(draft, string_size);
		if (!error)
			error = check_size(draft);
		if (!error || string_size / 2 < SHORTEST_STRING_SIZE || !draft->is_too_large)
			return error;
		error_destroy(error);
	}
}

static struct error *find_frame(struct draft *draft)
{
	struct site *site = &draft->site;
	struct piece slot = site_frame_memory(site, native_abi.return_address);
	if (!site->place.function || slot.kind != PIECE_MEMORY)
		return error_new(ERROR_UNSUPPORTED,
				 "cannot follow the call at %s to its exit: no call frame information says "
				 "where its frame is; probe the function's first instruction, or use --probe",
				 site->place.label);
	scoped_vec op_list ops = { 0 };
	piece_push_address(&slot, 0, 0, &ops);
	draft->frame = ops_finish(&ops, site->arena);
	return NULL;
}

struct error *draft_site(struct draft *draft, struct site site, const struct probe *probe,
			 enum probe_shape shape)
{
	*draft = (struct draft){ .site = site };
	evaluation_init(&draft->evaluation, &draft->site, probe, shape);
	scoped_error struct error *error = evaluate_filter(&draft->evaluation, &draft->filter);
	if (error && error->kind != ERROR_NOT_FOUND)
		return take(error);
	draft->lacks_filter = error;
	TRY(fit_fields(draft));
	draft->site.wants_prologue |=
		draft->evaluation.compiler.lacks_address && draft->site.has_unstored_parameter;
	return shape == SHAPE_POINT ? NULL : find_frame(draft);
}

static bool any_can_read(const struct draft *drafts, size_t count, const struct expression *expression)
{
	for (size_t i = 0; i < count; i++) {
		vec_for_each(field, &drafts[i].fields) {
			if (field->expression == expression && (field->type || field->is_in_hole))
				return true;
		}
	}
	return false;
}

/*
 * Explains a fetch that no copy of the place can read. A copy that has the variable, but cannot read it,
 * gives a better reason than one that lacks it.
 */
static struct error *explain_fetch(struct draft *drafts, size_t count, const struct expression *expression,
				   bool explains)
{
	struct value value;
	for (size_t i = 0; i < count; i++) {
		vec_for_each(field, &drafts[i].fields) {
			if (field->expression == expression && field->is_refused)
				return error_new(ERROR_UNSUPPORTED, "'%.*s' at %s is %s", SPELLED(expression),
						 drafts[i].site.place.label, field->note);
			if (field->expression == expression &&
			    !error_drop(compile_value(&drafts[i].evaluation.compiler, expression, &value)))
				return evaluate_unreadable(&drafts[i].evaluation, expression, field->status);
		}
	}
	drafts[0].evaluation.explains = explains;
	return compile_value(&drafts[0].evaluation.compiler, expression, &value);
}

static struct error *check_filter(struct draft *drafts, size_t count, bool explains)
{
	struct draft *telling = drafts;
	for (size_t i = 0; i < count; i++) {
		if (!drafts[i].lacks_filter && !drafts[i].evaluation.compiler.unreadable)
			return NULL;
		if (telling->lacks_filter && !drafts[i].lacks_filter)
			telling = &drafts[i];
	}
	telling->evaluation.explains = explains;

	if (telling->lacks_filter)
		return evaluate_filter(&telling->evaluation, &telling->filter);
	const struct compiler *compiler = &telling->evaluation.compiler;
	return evaluate_unreadable(&telling->evaluation, compiler->unreadable, compiler->status);
}

static struct error *check_group(struct draft *drafts, size_t count, const struct fetch *fetch, bool explains)
{
	for (size_t i = 0; i < count; i++) {
		const struct prototype *prototype = drafts[i].site.place.prototype;
		if (prototype ? prototype->has_parameters
			      : calling_is_described(site_function(&drafts[i].site)))
			return NULL;
	}
	struct error *error = explains ? site_lacks_debug_info(&drafts[0].site) : NULL;
	if (!error)
		error = error_new(ERROR_UNSUPPORTED,
				  "the debug information has no variables at %s; compile with -g",
				  drafts[0].site.place.label);
	return error_prefix(error, "cannot fetch %.*s", SPELLED(fetch->value));
}

struct error *drafts_check_readable(struct draft *drafts, size_t count, bool explains)
{
	const struct probe *probe = drafts[0].evaluation.probe;
	for (size_t i = 0; i < probe->fetch_count; i++) {
		const struct fetch *fetch = &probe->fetches[i];
		enum expression_kind root = expression_root(fetch->value)->kind;
		/* Whatever its signature, a function that a glob matches is recorded. */
		bool is_lenient = drafts[0].site.from_glob &&
				  (root == EXPRESSION_ARGUMENT || root == EXPRESSION_RETURN_VALUE ||
				   noted_number(&drafts[0].site, expression_root(fetch->value)));
		if (fetch_is_group(fetch))
			TRY(check_group(drafts, count, fetch, explains));
		else if (!is_lenient && !any_can_read(drafts, count, fetch->value))
			TRY(explain_fetch(drafts, count, fetch->value, explains));
	}
	return check_filter(drafts, count, explains);
}
