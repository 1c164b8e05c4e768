/*
 * Parses [OBJECT "@"] PLACE.
 *
 * The punctuation of the grammar also occurs in paths and in C++ and Rust names. So a first pass finds the
 * end of the word, and marks which of its bytes are *bare*: outside quotes, brackets and the name of an
 * operator. Only those can be punctuation. The word is then taken apart from its end.
 */
#include <ctype.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "language/probe.h"
#include "language/scanner.h"

#define NM_DIGITS 16

struct word {
	struct scanner *scanner;
	const char *start;
	bool *is_bare; /* for each byte from `start` on */
};

struct span {
	const char *start;
	const char *end;
};

static bool begins_with_word(const char *text, const char *word)
{
	return !strncmp(text, word, strlen(word)) && !is_identifier_byte(text[strlen(word)]);
}

/* The length of "operator<<" or the like, if that begins at `at`; else 0. */
static size_t operator_length(const char *start, const char *at)
{
	static const char *const symbols[] = {
		"<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "&&",
		"||",  "++",  "--",  "->",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "+",
		"-",   "*",   "/",   "%",   "&",  "|",	"^",  "~",  "!",  "=",	"<",  ">",  ","
	};
	if (!begins_with_word(at, "operator") || (at > start && !strchr(":@&<( ", at[-1])))
		return 0;
	size_t length = strlen("operator");
	const char *rest = at + length;
	if (begins_with_word(rest, " new") || begins_with_word(rest, " delete"))
		return length + 1;
	if (*rest == ' ' && at > start && at[-1] == ':' && !begins_with_word(rest, " if"))
		return length + 1; /* a conversion */
	for (size_t i = 0; i < COUNT_OF(symbols) && !begins_with_word(rest, "%return"); i++) {
		size_t end = length + strlen(symbols[i]);
		if (!strncmp(rest, symbols[i], strlen(symbols[i])))
			return end + (at[end - 1] == '<' && !strncmp(at + end, " <", 2));
	}
	return 0;
}

/* How many bytes at `at` belong to a name whatever they are, or 0. */
static size_t protected_length(const char *start, const char *at)
{
	if (at > start && at[-1] == ')' && begins_with_word(at, " const"))
		return strlen(" const");
	if (!strncmp(at, "::", 2) || !strncmp(at, "->", 2))
		return 2;
	return operator_length(start, at);
}

static struct error *scan_word(struct word *word)
{
	struct scanner *scanner = word->scanner;
	const char *opened = NULL;
	size_t depth = 0;
	const char *at = word->start;
	while (*at && (depth || !isspace((unsigned char)*at) || protected_length(word->start, at))) {
		if (*at == '"') {
			const char *closing = strchr(at + 1, '"');
			if (!closing)
				return scanner_error(scanner, at, "this quote is never closed");
			at = closing + 1;
		} else if (protected_length(word->start, at)) {
			at += protected_length(word->start, at);
		} else if (strchr("(<[{", *at)) {
			opened = depth++ ? opened : at;
			at++;
		} else if (strchr(")>]}", *at)) {
			if (!depth--)
				return scanner_error(
					scanner, at,
					"this '%c' closes nothing; put such a name in double quotes", *at);
			at++;
		} else {
			word->is_bare[at++ - word->start] = !depth;
		}
	}
	if (depth)
		return scanner_error(scanner, opened, "this '%c' is never closed", *opened);
	scanner->at = at;
	return NULL;
}

/* The last bare `byte` in the span, or NULL. */
static const char *find_bare(const struct word *word, struct span span, char byte)
{
	for (const char *at = span.end; at-- > span.start;) {
		if (*at == byte && word->is_bare[at - word->start])
			return at;
	}
	return NULL;
}

static char *unquoted(const struct word *word, struct span span)
{
	char *text = arena_alloc(word->scanner->arena, (size_t)(span.end - span.start) + 1, 1);
	for (char *to = text; span.start < span.end; span.start++) {
		if (*span.start != '"')
			*to++ = *span.start;
	}
	return text;
}

static struct error *take_name(const struct word *word, struct span span, const char *what, const char **name)
{
	*name = unquoted(word, span);
	return **name ? NULL : scanner_error(word->scanner, span.start, "expected %s", what);
}

static struct error *take_number(const struct word *word, struct span span, const char *what,
				 uint64_t *number)
{
	struct scanner digits = *word->scanner;
	digits.at = span.start;
	TRY(scanner_number(&digits, what, number));
	return digits.at == span.end ? NULL
				     : scanner_error(&digits, digits.at, "expected the end of the place");
}

static bool has_source_extension(const char *name)
{
	static const char *const extensions[] = { "c",	 "cc",	"cpp", "cxx", "c++", "C",  "h", "hh", "hpp",
						  "hxx", "inc", "inl", "ipp", "tcc", "rs", "s", "S" };
	const char *dot = strrchr(name, '.');
	return dot && texts_include(extensions, COUNT_OF(extensions), dot + 1);
}

/* Before ":LINE": a path, or a name with an extension that no compiler gives to a function. */
static bool names_file(const char *name)
{
	const char *dot = strrchr(name, '.');
	if (has_source_extension(name) || (strchr(name, '/') && !strstr(name, "operator/")))
		return true;
	return dot && dot[1] && !dot[1 + identifier_length(dot + 1)] && strcmp(dot, ".cold") != 0;
}

/* Cuts "%return" and "+OFFSET" off the span. */
static struct error *take_suffixes(const struct word *word, struct span *span, struct place *place)
{
	const char *percent = find_bare(word, *span, '%');
	if (percent) {
		if (!begins_with_word(percent, "%return") || percent + strlen("%return") != span->end)
			return scanner_error(word->scanner, percent, "expected '%%return' to end the place");
		place->at_return = true;
		span->end = percent;
	}
	const char *plus = find_bare(word, *span, '+');
	if (plus && isdigit((unsigned char)span->end[-1]) &&
	    find_bare(word, (struct span){ plus, span->end }, ':'))
		plus = NULL; /* it is in the name of a file */
	if (plus) {
		TRY(take_number(word, (struct span){ plus + 1, span->end }, "an offset", &place->number));
		place->has_offset = true;
		span->end = plus;
	}
	return NULL;
}

static struct error *take_symbol(const struct word *word, struct span span, struct place *place)
{
	char *symbol = unquoted(word, span);
	char *version = strchr(symbol, '@');
	if (version) {
		*version++ = 0;
		place->version = version + (*version == '@');
		if (!*place->version)
			return scanner_error(word->scanner, span.end - 1, "expected a version after '@'");
	}
	place->symbol = symbol;
	return *symbol ? NULL
		       : scanner_error(word->scanner, span.start,
				       "expected a function, FILE:LINE or an address");
}

static struct error *take_line(const struct word *word, struct span span, const char *colon,
			       struct place *place)
{
	struct span before = { span.start, colon };
	const char *name = unquoted(word, before);
	if (!place->file && !strncmp(colon, ":0x", 3) && !has_source_extension(name))
		place->offset_path = name;
	if (place->has_offset || (place->at_return && !place->offset_path))
		return scanner_error(word->scanner, span.end, "a line takes neither an offset nor %%return");
	TRY(take_number(word, (struct span){ colon + 1, span.end }, "a line number", &place->number));
	if (place->number > INT32_MAX)
		return scanner_error(word->scanner, colon + 1, "the line number is too large");
	if (place->file || !names_file(name)) {
		place->kind = PLACE_SYMBOL_LINE;
		return take_symbol(word, before, place);
	}
	place->kind = PLACE_LINE;
	place->file = name;
	return place->number ? NULL : scanner_error(word->scanner, colon + 1, "lines are numbered from 1");
}

static struct error *take_address(const struct word *word, struct span span, struct place *place)
{
	const char *digits = unquoted(word, span);
	if (strlen(digits) == NM_DIGITS && strspn(digits, "0123456789abcdefABCDEF") == NM_DIGITS)
		return scanner_error(word->scanner, span.start,
				     "these sixteen digits would read as %s; write the address as 0x%s",
				     *digits == '0' ? "octal" : "decimal", digits);
	if (place->has_offset || place->file)
		return scanner_error(word->scanner, span.end,
				     "an address takes neither an offset nor a file");
	place->kind = PLACE_ADDRESS;
	return take_number(word, span, "an address", &place->number);
}

/* GROUP:EVENT. A few of the kernel's groups have a '-', or begin with a digit. */
static bool names_event(struct span span, const char *colon)
{
	for (const char *at = span.start; at < span.end; at++) {
		if (!is_identifier_byte(*at) && at != colon && (*at != '-' || at > colon))
			return false;
	}
	return colon > span.start && colon + 1 < span.end && !isdigit((unsigned char)colon[1]);
}

static struct error *take_place(const struct word *word, struct span span, struct place *place)
{
	TRY(take_suffixes(word, &span, place));
	const char *colon = find_bare(word, span, ':');
	if (colon && names_event(span, colon) && !place->file && !place->has_offset && !place->at_return) {
		place->kind = PLACE_EVENT;
		return take_name(word, span, "an event", &place->symbol);
	}
	if (colon)
		return take_line(word, span, colon, place);
	if (place->has_offset && place->at_return)
		return scanner_error(word->scanner, span.end, "%%return takes no offset");
	if (span.start < span.end && isdigit((unsigned char)*span.start))
		return take_address(word, span, place);
	if (has_source_extension(unquoted(word, span)) && *span.start != '"')
		return scanner_error(word->scanner, span.end,
				     "expected ':' and a line number after the file");
	return take_symbol(word, span, place);
}

/* Cuts "@FILE" off the span, if it ends so; a suffix of the symbol may follow the file. */
static void take_source_file(const struct word *word, struct span *span, struct place *place)
{
	const char *at = find_bare(word, *span, '@');
	if (!at)
		return;
	struct span file = { at + 1, span->end };
	struct place with_file = *place;
	if (error_drop(take_suffixes(word, &file, &with_file)))
		file.end = span->end;
	with_file.file = unquoted(word, file);
	if (has_source_extension(with_file.file)) {
		*place = with_file;
		span->end = at;
	}
}

/* Like GLIBC_2.2.5. */
static bool looks_like_version(const char *name)
{
	const char *number = name + strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
	return number > name && strchr(number, '.') && !number[strspn(number, "0123456789.")];
}

struct error *parse_place(struct scanner *scanner, struct probe *probe)
{
	scoped_free bool *is_bare = xalloc(strlen(scanner->at) + 1, sizeof(bool));
	struct word word = { scanner, scanner->at, is_bare };
	TRY(scan_word(&word));
	struct span span = { word.start, scanner->at };
	take_source_file(&word, &span, &probe->place);
	const char *at = find_bare(&word, span, '@');
	if (at) {
		struct span object = { span.start, at };
		span.start = at + 1;
		if (find_bare(&word, object, '@') || looks_like_version(unquoted(&word, span)))
			return scanner_error(
				scanner, at,
				"an '@' in a path or before a version needs double quotes, as in "
				"libc.so.6@\"memcpy@GLIBC_2.2.5\"");
		TRY(take_name(&word, object, "an executable or library before '@'", &probe->object));
	}
	return take_place(&word, span, &probe->place);
}
