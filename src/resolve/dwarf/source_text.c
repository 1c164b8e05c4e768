#include "resolve/dwarf/source_text.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "resolve/dwarf/unit.h"

#define SOURCE_SIZE_LIMIT (256 << 20)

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

void source_cache_deinit(struct source_cache *cache)
{
	buffer_deinit(&cache->text);
	vec_deinit(&cache->line_starts);
}

/* Returns the text from the start of a line to the end of its file, or NULL. */
static const char *text_from(struct debug_info *debug, const char *path, uint64_t line)
{
	struct source_cache *cache = &debug->latest_source;
	if (cache->path != path) {
		cache->path = path;
		cache->text.size = cache->line_starts.count = 0;
		const char *text =
			source_text_read(debug->object, path, &cache->text) ? buffer_text(&cache->text) : "";
		for (const char *at = text; *at; at += *at == '\n') {
			vec_push(&cache->line_starts, (uint32_t)(at - text));
			at = strchrnul(at, '\n');
		}
	}
	return line && line <= cache->line_starts.count
		       ? (const char *)cache->text.bytes + cache->line_starts.items[line - 1]
		       : NULL;
}

static bool is_in_name(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

/* Returns the end of a token of C, C++ or Rust. A comment counts as one, and so does each other byte. */
static const char *skip_token(const char *at)
{
	const char *end = at + 1;
	if (starts_with(at, "//"))
		return strchrnul(at, '\n');
	if (starts_with(at, "/*"))
		return (end = strstr(at + 2, "*/")) ? end + 2 : strchr(at, '\0');
	/* In Rust, a lone quote begins a lifetime. */
	if (*at == '"' || (*at == '\'' && at[1] && (at[1] == '\\' || at[2] == '\''))) {
		for (; *end && *end != *at; end++)
			end += *end == '\\' && end[1];
		return end + !!*end;
	}
	while (is_in_name(*at) && is_in_name(*end))
		end++;
	return end;
}

static bool is_call(const char *token, const char *end, const char *name, size_t length)
{
	if ((size_t)(end - token) != length || memcmp(token, name, length) != 0)
		return false;
	end += strspn(end, " \t");
	return *end == '(' || *end == '<' || starts_with(end, "::<");
}

enum source_call source_body_calls(struct instance *instance, const char *name)
{
	struct debug_info *debug = instance->unit->debug;
	const char *path = die_file_path(debug, &instance->die, DW_AT_decl_file);
	const char *at = path ? text_from(debug, path, die_number(&instance->die, DW_AT_decl_line)) : NULL;
	if (!at)
		return SOURCE_UNAVAILABLE;
	enum source_call found = SOURCE_NO_CALL;
	size_t length = strcspn(name, "<");
	size_t depth = 0;
	for (const char *end; *at; at = end) {
		end = skip_token(at);
		if (depth && is_call(at, end, name, length))
			found = MAX(found, strchr(".>:", at[-1]) ? SOURCE_QUALIFIED_CALL : SOURCE_PLAIN_CALL);
		depth += *at == '{';
		if (*at == '}' && (!depth || !--depth))
			break;
	}
	return found;
}
