/* A command line that is still being typed, split as a shell would. Nothing in it is expanded. */
#include <string.h>

#include "base/buffer.h"
#include "cli/completion.h"

/* Splits `text` into words, of which the last may be empty. Returns the quote that is left open, or 0. */
static char split(struct typed_line *line, const char *text, char quote)
{
	scoped(buffer_deinit) struct buffer word = { 0 };
	bool has_begun = line->words.count;
	for (const char *at = text; *at; at++) {
		if (!quote && strchr(" \t\n", *at)) {
			if (has_begun)
				vec_push(&line->words, buffer_take_text(&word));
			has_begun = false;
			continue;
		}
		has_begun = true;
		if (*at == quote)
			quote = 0;
		else if (!quote && (*at == '"' || *at == '\''))
			quote = *at;
		else
			buffer_append(&word, *at == '\\' && quote != '\'' && at[1] ? ++at : at, 1);
	}
	vec_push(&line->words, buffer_take_text(&word));
	return quote;
}

void typed_line_init(struct typed_line *line, const char *before, const char *after)
{
	*line = (struct typed_line){ 0 };
	char quote = split(line, before, 0);
	line->current = line->words.count - 1;
	/* A quote that the user has yet to close must not swallow the rest. */
	split(line, after, quote && strchr(after, quote) ? quote : 0);
}

void typed_line_deinit(struct typed_line *line)
{
	string_list_deinit(&line->words);
}

const char *typed_line_value(const struct typed_line *line, const char *name, const char *letter)
{
	for (size_t i = 1; i < line->words.count; i++) {
		const char *word = line->words.items[i];
		if (!strcmp(word, name) || !strcmp(word, letter))
			return i + 1 < line->words.count ? line->words.items[i + 1] : NULL;
		if (!strcmp(word, "--"))
			break;
		if (!strncmp(word, name, strlen(name)) && word[strlen(name)] == '=')
			return word + strlen(name) + 1;
	}
	return NULL;
}

void completion_offer(const char *typed, const char *candidate, size_t length)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:@+,=";
	size_t known = strlen(typed);
	/* A name from somebody's binary must not become shell syntax on the user's command line. */
	if (length >= known && !strncmp(candidate, typed, known) &&
	    strspn(candidate + known, plain) >= length - known)
		printf("%.*s\n", (int)(length - known), candidate + known);
}
