#include "resolve/dwarf/source_text.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"

#define SOURCE_SIZE_LIMIT (256 << 20)

struct source_file {
	struct buffer text;
	VEC(uint32_t) line_starts;
};

bool source_text_read(const struct object *object, const char *path, struct buffer *text)
{
	const char *roots[] = { *path == '/' ? object_root(object) : NULL, "" };
	for (size_t i = 0; i < COUNT_OF(roots); i++) {
		scoped_free char *whole = roots[i] ? xformat("%s%s", roots[i], path) : NULL;
		struct stat status;
		/* The files of /proc have no size, and reading some of them blocks. */
		if (whole && !stat(whole, &status) && S_ISREG(status.st_mode) && status.st_size &&
		    status.st_size <= SOURCE_SIZE_LIMIT && !error_drop(file_read(whole, text)))
			return true;
		text->size = 0;
	}
	return false;
}

void source_texts_deinit(struct source_texts *texts)
{
	map_for_each(entry, &texts->files) {
		struct source_file *file = (struct source_file *)entry->value;
		buffer_deinit(&file->text);
		vec_deinit(&file->line_starts);
		free(file);
	}
	map_deinit(&texts->files);
	map_deinit(&texts->outlines);
	map_deinit(&texts->lost_calls);
}

static const struct source_file *find_file(struct source_texts *texts, const struct object *object,
					   const char *path)
{
	struct source_file *file = (struct source_file *)map_get(&texts->files, (uintptr_t)path);
	if (!file) {
		file = xalloc(1, sizeof(*file));
		map_put(&texts->files, (uintptr_t)path, (uintptr_t)file);
		const char *text =
			source_text_read(object, path, &file->text) ? buffer_text(&file->text) : "";
		for (const char *at = text; *at; at += *at == '\n') {
			vec_push(&file->line_starts, (uint32_t)(at - text));
			at = strchrnul(at, '\n');
		}
	}
	return file;
}

bool source_first_token(struct source_texts *texts, const struct object *object, const char *path,
			uint64_t line, struct source_token *token)
{
	const struct source_file *file = find_file(texts, object, path);
	if (!line || line > file->line_starts.count)
		return false;
	const char *start = (const char *)file->text.bytes + file->line_starts.items[line - 1];
	*token = (struct source_token){ start, 0, start, (uint32_t)line, true };
	source_next_token(token);
	return true;
}

static bool is_in_word(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

void source_find_calls(struct source_texts *texts, const struct object *object, const char *path,
		       const char *name, line_list *lines)
{
	const struct source_file *file = find_file(texts, object, path);
	const char *text = (const char *)file->text.bytes;
	size_t length = strlen(name);
	size_t line = 0;
	for (const char *at = text; file->line_starts.count && (at = strstr(at, name)); at += length) {
		if ((at > text && is_in_word(at[-1])) || at[length] != '(')
			continue;
		while (line < file->line_starts.count && text + file->line_starts.items[line] <= at)
			line++;
		/* It may be in a comment or a string. */
		struct source_token token;
		source_first_token(texts, object, path, line, &token);
		while (token.length && token.text < at)
			source_next_token(&token);
		if (token.text == at)
			vec_push(lines, (uint32_t)line);
	}
}

static const char *after(const char *at, const char *ending)
{
	const char *found = strstr(at, ending);
	return found ? found + strlen(ending) : strchr(at, '\0');
}

/* Skips to an unescaped byte, or to the end of the text. */
static const char *find_unescaped(const char *at, char wanted)
{
	for (; *at && *at != wanted; at++)
		at += *at == '\\' && at[1];
	return at;
}

/* Returns the end of the raw string that follows a word: R"x(...)x" in C++, r#"..."# in Rust. Else NULL. */
static const char *end_of_raw_string(const char *word, const char *end)
{
	char ending[20] = "\"";
	size_t length = end[-1] == 'R' && *end == '"' ? strcspn(end + 1, "(\n") : strspn(end, "#");
	if (end - word > 3 || length + 3 > sizeof(ending))
		return NULL;
	if (end[-1] == 'R' && *end == '"')
		snprintf(ending, sizeof(ending), ")%.*s\"", (int)length, end + 1);
	else if (end[-1] == 'r' && end[length] == '"')
		memset(ending + 1, '#', length);
	else
		return NULL;
	return after(end + length + 1, ending);
}

static const char *end_of_token(const char *at)
{
	/* In Rust, a lone quote begins a lifetime. */
	if (*at == '"' || (*at == '\'' && at[1] && (at[1] == '\\' || at[2] == '\''))) {
		const char *end = find_unescaped(at + 1, *at);
		return end + !!*end;
	}
	if (!is_in_word(*at))
		return at +
		       (starts_with(at, "::") || starts_with(at, "=>") || starts_with(at, "->") ? 2 : !!*at);
	const char *end = at;
	while (is_in_word(*end))
		end++;
	return end_of_raw_string(at, end) ?: end;
}

static void pass(struct source_token *token, const char *end)
{
	for (; token->text < end; token->text++) {
		if (*token->text == '\n')
			*token = (struct source_token){ token->text, 0, token->text + 1, token->line + 1,
							true };
	}
}

void source_next_token(struct source_token *token)
{
	bool has_passed_token = token->length;
	pass(token, token->text + token->length);
	token->begins_line = !has_passed_token;
	for (;;) {
		const char *at = token->text;
		if (isspace((unsigned char)*at))
			pass(token, at + 1);
		else if (at[0] == '/' && at[1] == '*')
			pass(token, after(at + 2, "*/"));
		else if (at[0] == '/' && at[1] == '/')
			pass(token, strchrnul(at, '\n'));
		else if (*at == '#' && token->begins_line)
			pass(token, find_unescaped(at, '\n'));
		else
			break;
	}
	token->length = (size_t)(end_of_token(token->text) - token->text);
}

bool token_is_word(const struct source_token *token)
{
	return token->length && is_in_word(*token->text);
}

bool token_is(const struct source_token *token, const char *choices)
{
	for (const char *at = choices; token->length && *at; at += *at == ' ') {
		const char *end = strchrnul(at, ' ');
		if ((size_t)(end - at) == token->length && *at == *token->text &&
		    !memcmp(at, token->text, token->length))
			return true;
		at = end;
	}
	return false;
}
