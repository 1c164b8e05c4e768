/*
 * GROUP:EVENT. An event probe reads the fields of the event, and a tracepoint probe the arguments that the
 * kernel passed to the tracepoint. Either's values are registers to the plan, numbered from FIRST_SOURCE.
 */
#include "kernel/format.h"
#include "kernel/probes/lookup.h"
#include "kernel/trial.h"

#define FIRST_SOURCE 1024
/* In place of a field's index. */
#define LOST_POINTER (UINT16_MAX - 1)

struct event_search {
	struct kernel_image *image;
	struct kernel_access *access;
	const char *name; /* without its group */
	const char *module;
};

static struct piece *source_piece(struct arena *arena, enum piece_kind kind, size_t index, const char *text)
{
	struct op op = { OP_REGISTER, .index = FIRST_SOURCE + (uint32_t)index };
	struct piece piece = { kind, .program = program_of_op(arena, op), .text = text };
	return arena_copy(arena, &piece, 1, sizeof(piece));
}

static const struct source_type *element_type(const struct event_search *search,
					      const struct kernel_field *field, uint32_t size)
{
	const struct source_type *type =
		btf_read_spelled_type(search->image->btf, search->module, field->type);
	if (type && type->size == size)
		return type;
	bool is_pointer = strchr(field->type, '*');
	struct source_type plain = { size <= 8 && __builtin_popcount(size) == 1 ? SOURCE_WORD : SOURCE_OPAQUE,
				     size, .is_signed = field->is_signed && !is_pointer, .is_hex = is_pointer,
				     .name = field->type };
	return source_type_new(&search->image->arena, plain);
}

/* The kernel gives the address of a field that is text, and the first word of any other. */
static struct prototype_parameter prototype_field(const struct event_search *search,
						  const struct kernel_field *field, size_t index)
{
	static const struct source_type character = { SOURCE_INTEGER, .size = 1, .is_character = true,
						      .name = "char" };
	struct arena *arena = &search->image->arena;
	bool is_fixed = field->storage == KERNEL_FIXED;
	bool is_text = (field->is_array || !is_fixed) && !strcmp(field->type, "char");
	uint32_t count = is_fixed && field->is_array ? (is_text ? field->size : field->count) : 0;
	const struct source_type *type =
		is_text ? &character : element_type(search, field, field->size / MAX(count, 1));
	struct piece *piece =
		source_piece(arena, is_text ? PIECE_MEMORY : PIECE_WORD, index, "a field of the event");
	if (field->is_array || !is_fixed) {
		struct source_type array = { .name = arena_format(arena, "%s[%.0u]", field->type, count) };
		source_type_make_array(&array, type, count);
		type = source_type_new(arena, array);
	}
	if (!is_text && (!is_fixed || field->size > 8 || __builtin_popcount(field->size) != 1))
		piece = source_piece(arena, PIECE_WORD, UINT16_MAX, "an array in the event");
	bool is_text_pointer = !strcmp(field->type, "char *") || !strcmp(field->type, "const char *");
	if (is_text_pointer && !field->is_array && !event_probes_keep_pointers(search->access))
		piece = source_piece(arena, PIECE_WORD, LOST_POINTER,
				     "a field that this kernel's probes lose");
	return (struct prototype_parameter){ field->name, type, piece };
}

static struct prototype *prototype_fields(const struct event_search *search,
					  const struct kernel_format *format)
{
	struct prototype *prototype = kernel_prototype_create(search->image, search->module);
	struct prototype_parameter *fields =
		arena_alloc(&search->image->arena, format->field_count, sizeof(*fields));
	for (size_t i = 0; i < format->field_count; i++)
		fields[i] = prototype_field(search, &format->fields[i], i);
	prototype->has_parameters = true;
	prototype->parameters = fields;
	prototype->parameter_count = format->field_count;
	prototype->lack =
		"'sonde probe -k -V GROUP:EVENT' lists the event's fields and the tracepoint's arguments";
	return prototype;
}

/* The function that calls a tracepoint's probes takes a pointer, and then its arguments. NULL if unknown. */
static struct prototype *prototype_arguments(const struct event_search *search)
{
	struct arena *arena = &search->image->arena;
	struct prototype *prototype = kernel_prototype_create(search->image, search->module);
	if (!btf_read_function(search->image->btf, search->module,
			       arena_format(arena, "__traceiter_%s", search->name), prototype) ||
	    !prototype->parameter_count)
		return NULL;
	struct prototype_parameter *arguments = arena_copy(arena, prototype->parameters + 1,
							   --prototype->parameter_count, sizeof(*arguments));
	bool are_words = true;
	for (size_t i = 0; i < prototype->parameter_count; i++) {
		are_words &= arguments[i].type->size <= 8;
		arguments[i].piece = source_piece(arena, PIECE_WORD, are_words ? i : UINT16_MAX,
						  "an argument of the tracepoint");
	}
	prototype->parameters = arguments;
	prototype->lack = "one probe reads either the tracepoint's arguments or the event's fields, and this "
			  "one names an argument";
	return prototype;
}

struct error *kernel_event_prototype(struct kernel_image *image, struct kernel_access *access,
				     const char *event, struct event_prototypes *prototypes)
{
	if (!access || image->options->vmlinux)
		return error_new(ERROR_USAGE,
				 "the fields of '%s' are known only to the running kernel; give -k no file",
				 event);
	char *path = arena_strdup(&image->arena, event);
	char *colon = strchr(path, ':');
	if (!colon)
		return error_new(ERROR_USAGE, "write the event '%s' as GROUP:EVENT", event);
	*colon = '/';
	struct kernel_format format;
	scoped_error struct error *error = kernel_format_read(access, path, &image->arena, &format);
	if (error && error->kind == ERROR_NOT_FOUND)
		return error_new(ERROR_NOT_FOUND,
				 "the kernel has no event %s; write GROUP:EVENT as in sched:sched_switch, "
				 "or a line's number after the ':'",
				 event);
	TRY(take(error));
	const struct kernel_symbol *iterator = kernel_symbol_next(
		image->symbols, arena_format(&image->arena, "__traceiter_%s", colon + 1), NULL);
	struct event_search search = { image, access, colon + 1, iterator ? iterator->module : NULL };
	*prototypes =
		(struct event_prototypes){ prototype_fields(&search, &format), prototype_arguments(&search) };
	return NULL;
}

static bool has_name(const struct prototype *prototype, const char *name)
{
	for (size_t i = 0; prototype && i < prototype->parameter_count; i++) {
		if (!strcmp(prototype->parameters[i].name, name))
			return true;
	}
	return false;
}

static bool names_argument(const struct probe *probe, const struct event_prototypes *prototypes,
			   const struct expression *tree, bool in_filter)
{
	if (!tree || tree->kind != EXPRESSION_NAME)
		return tree && (tree->kind == EXPRESSION_ARGUMENT || tree->kind == EXPRESSION_PARAMETERS ||
				names_argument(probe, prototypes, tree->left, in_filter) ||
				names_argument(probe, prototypes, tree->right, in_filter));
	for (size_t i = 0; in_filter && i < probe->fetch_count; i++) {
		if (probe->fetches[i].name && !strcmp(probe->fetches[i].name, tree->text))
			return false;
	}
	return !has_name(prototypes->fields, tree->text) && has_name(prototypes->arguments, tree->text);
}

static struct error *choose_kind(const struct definer *definer, const struct event_prototypes *prototypes,
				 enum kernel_probe_kind *kind)
{
	const struct probe *probe = definer->probe;
	bool wants_arguments = names_argument(probe, prototypes, probe->filter, true);
	for (size_t i = 0; i < probe->fetch_count; i++)
		wants_arguments |= names_argument(probe, prototypes, probe->fetches[i].value, false);
	*kind = wants_arguments ? KERNEL_TRACEPOINT_PROBE : KERNEL_EVENT_PROBE;
	if (!wants_arguments)
		return NULL;
	struct error *error = kernel_offers(definer->access, *kind);
	if (!error && !prototypes->arguments)
		error = error_new(ERROR_UNSUPPORTED, "BTF does not describe them");
	return error_hint(
		error_prefix(error, "cannot read the arguments of the tracepoint %s", probe->place.symbol),
		"use the event's fields, which $vars stands for");
}

static struct error *spell_source(const struct dialect *dialect, const struct term *term, struct arena *arena,
				  struct spelling *spelling)
{
	if (term->kind != TERM_REGISTER)
		return kernel_dialect(dialect->context, dialect->kind)
			.spell_value(dialect, term, arena, spelling);
	size_t index = term->index - FIRST_SOURCE;
	if (term->index < FIRST_SOURCE)
		return error_new(ERROR_UNSUPPORTED, "an event has no registers");
	if (index == LOST_POINTER)
		return error_new(ERROR_UNSUPPORTED,
				 "this kernel's event probes lose the pointer in a char * field; "
				 "use --syscall or --kernel-event, or a newer kernel");
	if (index >= dialect->prototype->parameter_count)
		return error_new(ERROR_UNSUPPORTED, "a probe on an event reads only text and single words; "
						    "--kernel-event records every field");
	*spelling =
		(struct spelling){ .text = dialect->kind == KERNEL_EVENT_PROBE
						   ? arena_format(arena, "$%s",
								  dialect->prototype->parameters[index].name)
						   : arena_format(arena, "$arg%zu", index + 1) };
	return NULL;
}

static struct error *add_plan(struct definer *definer, const struct plan *plan)
{
	char *place = arena_strdup(&definer->definitions->arena, definer->probe->place.symbol);
	char *colon = strchr(place, ':');
	*colon = '.';
	struct kernel_line line = { definer->dialect.kind,
				    .place =
					    definer->dialect.kind == KERNEL_EVENT_PROBE ? place : colon + 1 };
	return definer_add_line(definer,
				&(struct line_order){ plan, plan->sites, line, .recipe.role = ROLE_POINT });
}

struct error *define_event_probe(struct definer *definer)
{
	const struct probe *probe = definer->probe;
	const char *event = probe->place.symbol;
	if (definer->use == PROBE_ON_KERNEL_CALLS || probe->object)
		return error_new(ERROR_USAGE,
				 "%s is an event, which has %s; write --kernel-probe '%s FETCH...'", event,
				 probe->object ? "no OBJECT" : "no entry and exit", event);
	scoped(kernel_lookup_deinit) struct kernel_lookup lookup;
	TRY(kernel_lookup_init(&lookup, definer->scope.options, definer->access,
			       &definer->definitions->arena));
	struct event_prototypes prototypes = { 0 };
	enum kernel_probe_kind kind;
	TRY(kernel_event_prototype(&lookup.image, definer->access, event, &prototypes));
	TRY(choose_kind(definer, &prototypes, &kind));
	definer->dialect = kernel_dialect(&lookup.image, kind);
	definer->dialect.spell_value = spell_source;
	definer->dialect.prototype = kind == KERNEL_EVENT_PROBE ? prototypes.fields : prototypes.arguments;
	struct place_site site = { .view = -1, .label = event, .prototype = definer->dialect.prototype };
	struct place_match match = { .name = strchr(event, ':') + 1, .sites = &site, .site_count = 1 };
	TRY(resolve_places(probe, definer->use, &definer->scope,
			   &(struct place_matches){ .matches = { &match, 1, 1 } },
			   &definer->definitions->plans));
	return definer_add_plans(definer, add_plan);
}
