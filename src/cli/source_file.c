#include "cli/source_file.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "base/text_file.h"

#define FILE_SIZE_LIMIT ((size_t)16 << 20)
#define BLANKS " \t"
#define FILTER_OPTION "--filter"

struct reading {
	source_taker *accept;
	void *context;
	const char *origin;
	bool has_source;
};

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

static bool is_filter_option(const char *text)
{
	size_t length = strlen(FILTER_OPTION);
	return !strncmp(text, FILTER_OPTION, length) && strchr(BLANKS "=", text[length]);
}

/* Where the line ends, or a comment or a --filter begins, outside quotes. */
static char *end_of_value(char *text)
{
	char quote = 0;
	char *at = text;
	for (; *at; at++) {
		if (*at == '\\' && at[1])
			at++;
		else if (quote)
			quote = *at == quote ? 0 : quote;
		else if (*at == '"' || *at == '\'')
			quote = *at;
		else if ((at == text || is_blank(at[-1])) && (*at == '#' || is_filter_option(at)))
			break;
	}
	return at;
}

/* A value may be in single quotes, as it was pasted from a shell. */
static struct error *read_value(char **rest, char **value)
{
	char *text = *rest + strspn(*rest, BLANKS);
	if (*text == '\'') {
		char *end = strchr(text + 1, '\'');
		if (!end)
			return error_new(ERROR_USAGE,
					 "a single quote is not closed; no quotes are needed here");
		*value = xstrndup(text + 1, (size_t)(end - text - 1));
		*rest = end + 1 + strspn(end + 1, BLANKS);
		if (end_of_value(*rest) == *rest)
			return NULL;
		return error_new(ERROR_USAGE, "'%.40s' follows the closing quote; give one source a line",
				 *rest);
	}
	char *end = *rest = end_of_value(text);
	while (end > text && is_blank(end[-1]))
		end--;
	*value = xstrndup(text, (size_t)(end - text));
	return NULL;
}

static struct error *read_option(struct reading *reading, char **rest)
{
	bool is_bare = strncmp(*rest, "--", 2) != 0;
	size_t length = is_bare ? 0 : strcspn(*rest, BLANKS "=");
	scoped_free char *option = is_bare ? xstrdup("probe") : xstrndup(*rest + 2, length - 2);
	scoped_free char *value = NULL;
	*rest += length + (!is_bare && (*rest)[length] == '=');
	TRY(read_value(rest, &value));
	if (!*value)
		return error_new(ERROR_USAGE, "--%.40s needs a value, on the same line", option);
	static const char *const narrowing[] = { "filter", "exclude", "sample", "rate" };
	if (!reading->has_source && texts_include(narrowing, COUNT_OF(narrowing), option))
		return error_new(ERROR_USAGE,
				 "--%s applies to the source before it, and this file has none yet", option);
	reading->has_source = true;
	return reading->accept(reading->context, option, value, reading->origin);
}

struct error *source_file_read(const char *path, source_taker *accept, void *context)
{
	scoped(buffer_deinit) struct buffer content = { 0 };
	struct reading reading = { accept, context, .has_source = false };
	TRY(text_file_read(path, FILE_SIZE_LIMIT, &content));
	char *lines = buffer_text(&content);
	size_t number = 1;
	for (char *rest; (rest = strsep(&lines, "\n")); number++) {
		rest += strspn(rest, BLANKS);
		while (*rest && *rest != '#') {
			scoped_free char *origin = xformat("%s:%zu", path, number);
			reading.origin = origin;
			TRY(error_prefix(read_option(&reading, &rest), "%s", origin));
		}
	}
	return reading.has_source
		       ? NULL
		       : error_new(ERROR_USAGE, "%s has no sources; give one a line, like '--function main'",
				   path);
}
