#include "language/span.h"

#include <ctype.h>

#include "base/text.h"

static char *trimmed(struct arena *arena, const char *from, const char *end)
{
	while (from < end && isspace((unsigned char)*from))
		from++;
	while (from < end && isspace((unsigned char)end[-1]))
		end--;
	return arena_strndup(arena, from, end - from);
}

struct error *names_parse(const char *text, struct arena *arena, const char **names, size_t *count,
			  size_t limit)
{
	for (const char *at = text, *end; at; at = *end ? end + 1 : NULL) {
		end = at + strcspn(at, ",");
		const char *name = trimmed(arena, at, end);
		if (!*name)
			return error_new(ERROR_USAGE, "a name is missing in '%s'", text);
		if (texts_include(names, *count, name))
			continue;
		if (*count == limit)
			return error_new(ERROR_USAGE, "'%s' is one too many; the limit is %zu", name, limit);
		names[(*count)++] = name;
	}
	return NULL;
}

static struct error *parse_end(char *text, const char *which, struct arena *arena, struct span_end *end)
{
	char *bracket = text + strcspn(text, "[");
	end->event = trimmed(arena, text, bracket);
	if (!*end->event)
		return error_new(ERROR_USAGE, "its %s names no event", which);
	if (!*bracket)
		return NULL;
	char *last = bracket + strlen(bracket) - 1;
	if (*last != ']')
		return error_new(ERROR_USAGE, "the key of its %s lacks its ']'", which);
	*last = '\0';
	return names_parse(bracket + 1, arena, end->keys, &end->key_count, COUNT_OF(end->keys));
}

static struct error *parse_parts(const char *text, struct arena *arena, struct span *span)
{
	const char *equals = strchr(text, '=');
	const char *dots = equals ? strstr(equals, "..") : NULL;
	span->name = equals ? trimmed(arena, text, equals) : "";
	if (!*span->name || !dots)
		return error_new(ERROR_USAGE, "it lacks %s", *span->name ? "'..'" : "a name");
	TRY(parse_end(trimmed(arena, equals + 1, dots), "start", arena, &span->start));
	TRY(parse_end(trimmed(arena, dots + 2, dots + strlen(dots)), "end", arena, &span->end));
	if (span->start.key_count != span->end.key_count)
		return error_new(ERROR_USAGE, "its start and its end need as many keys as each other");
	return NULL;
}

struct error *span_parse(const char *text, struct arena *arena, struct span *span)
{
	*span = (struct span){ 0 };
	return error_hint(error_prefix(parse_parts(text, arena, span), "--span '%s'", text),
			  "write NAME=START..END, or NAME=START[KEY]..END[KEY]");
}
