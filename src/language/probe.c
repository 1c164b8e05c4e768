#include "language/probe.h"

#include <ctype.h>
#include <string.h>

#include "base/vec.h"
#include "language/scanner.h"

#define FETCH_LIMIT 128

/* Takes NAME "=" if that comes next. An event's name may also hold `others`. */
static const char *parse_name(struct scanner *scanner, const char *others)
{
	const char *end = scanner->at + identifier_length(scanner->at);
	while (end > scanner->at && *end && (is_identifier_byte(*end) || strchr(others, *end)))
		end++;
	size_t length = (size_t)(end - scanner->at);
	if (!length || *end != '=' || end[1] == '=' || memmem(scanner->at, length, "::", 2) ||
	    !strncmp(scanner->at, "operator=", strlen("operator=")))
		return NULL;
	const char *name = scanner_take(scanner, length);
	scanner->at++;
	return name;
}

static struct error *parse_fetch(struct scanner *scanner, const struct fetch *earlier, size_t count,
				 struct fetch *fetch)
{
	const char *start = scanner->at;
	if (count == FETCH_LIMIT)
		return scanner_error(scanner, start, "too many fetches; the limit is %d", FETCH_LIMIT);
	*fetch = (struct fetch){ .name = parse_name(scanner, "") };
	fetch->is_named = fetch->name;
	for (size_t i = 0; fetch->name && i < count; i++) {
		if (earlier[i].name && !strcmp(earlier[i].name, fetch->name))
			return scanner_error(scanner, start, "two fields are named '%s'", fetch->name);
	}
	TRY(parse_typed_value(scanner, &fetch->value));
	if (fetch->name && fetch_is_group(fetch))
		return scanner_error(scanner, start, "%.*s stands for many fields, and takes no name",
				     SPELLED(fetch->value));
	if (*scanner->at && !isspace((unsigned char)*scanner->at))
		return scanner_error(scanner, scanner->at,
				     "expected a space before the next fetch, or 'if' before a filter");
	return NULL;
}

struct error *parse_fetches_and_filter(struct scanner *scanner, struct probe *probe)
{
	scoped_vec VEC(struct fetch) fetches = { 0 };
	for (scanner_skip_spaces(scanner); *scanner->at; scanner_skip_spaces(scanner)) {
		if (identifier_length(scanner->at) == 2 && scanner_accept(scanner, "if")) {
			TRY(parse_filter(scanner, &probe->filter));
			break;
		}
		struct fetch fetch;
		TRY(parse_fetch(scanner, fetches.items, fetches.count, &fetch));
		vec_push(&fetches, fetch);
	}
	name_fetches(fetches.items, fetches.count, &probe->arena);
	probe->fetches = arena_copy_vec(&probe->arena, &fetches);
	probe->fetch_count = fetches.count;
	return NULL;
}

struct error *probe_parse(const char *text, struct probe **probe)
{
	scoped(probe_destroy_at) struct probe *parsed = xalloc(1, sizeof(*parsed));
	struct scanner scanner;
	TRY(scanner_init(&scanner, text, &parsed->arena));
	parsed->text = scanner.text;
	scanner_skip_spaces(&scanner);
	parsed->name = parse_name(&scanner, ":.-");
	TRY(parse_place(&scanner, parsed));
	TRY(parse_fetches_and_filter(&scanner, parsed));
	*probe = take(parsed);
	return NULL;
}

struct error *probe_parse_scope(const char *text, struct probe **probe)
{
	scoped(probe_destroy_at) struct probe *parsed = NULL;
	TRY(probe_parse(text, &parsed));
	if (parsed->place.at_return || parsed->place.kind == PLACE_EVENT)
		return error_new(ERROR_USAGE,
				 "--within takes a function, as --function does, and '%s' is %s; write "
				 "[OBJECT@]FUNCTION [if EXPR]",
				 parsed->text, parsed->place.at_return ? "a return" : "an event");
	parsed->is_scope = true;
	*probe = take(parsed);
	return NULL;
}

void probe_add_exclusion(struct probe *probe, const char *glob)
{
	struct event_choice *choice = &probe->choice;
	size_t count = choice->exclusion_count++;
	const char **exclusions = arena_alloc(&probe->arena, count + 1, sizeof(*exclusions));
	for (size_t i = 0; i < count; i++)
		exclusions[i] = choice->exclusions[i];
	exclusions[count] = arena_strdup(&probe->arena, glob);
	choice->exclusions = exclusions;
}

struct error *probe_add_filter(struct probe *probe, const char *text)
{
	const struct expression *added;
	TRY(filter_parse(text, &probe->arena, &added));
	if (probe->filter) {
		struct expression both = { .kind = EXPRESSION_AND, .left = probe->filter, .right = added };
		both.spelling = arena_format(&probe->arena, "(%.*s) && (%s)", SPELLED(probe->filter), text);
		both.spelling_length = (int)strlen(both.spelling);
		added = arena_copy(&probe->arena, &both, 1, sizeof(both));
	}
	probe->filter = added;
	return NULL;
}

void probe_destroy(struct probe *probe)
{
	if (probe)
		arena_deinit(&probe->arena);
	free(probe);
}
