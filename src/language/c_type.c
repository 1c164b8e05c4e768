/*
 * Parses the type of a cast, as in `(struct square *)shape`. A C compiler tells a cast from an expression in
 * parentheses by knowing the names of types, but no file is open yet when a probe is parsed. So the spelling
 * decides. What no expression could be is a type: several words, or a name and stars. A single name is one
 * if an operand follows directly, and `(name) * x` is a product unless the name is one of C's own types.
 */
#include <string.h>

#include "base/buffer.h"
#include "language/scanner.h"

#define SPACES " \t\n"

struct c_type {
	struct buffer name; /* its words without qualifiers, with one space between them */
	size_t words;
	int64_t stars;
	const char *end; /* at the '[' or ')' that follows */
};

static void c_type_deinit(struct c_type *type)
{
	buffer_deinit(&type->name);
}

static bool is_among(const char *word, size_t length, const char *list)
{
	for (const char *at = list; *at; at += strcspn(at, " ") + 1) {
		if (strcspn(at, " ") == length && !memcmp(at, word, length))
			return true;
	}
	return false;
}

/* The length of a name with its namespaces and template arguments, or 0. */
static size_t name_length(const char *text)
{
	size_t length = 0;
	int nesting = 0;
	if (!identifier_length(text))
		return 0;
	for (; text[length]; length++) {
		char byte = text[length];
		if (!strncmp(text + length, "::", 2))
			length++;
		else if (byte == '<' || (nesting && byte == '>'))
			nesting += byte == '<' ? 1 : -1;
		else if (!is_identifier_byte(byte) && !(nesting && strchr(" ,*&", byte)))
			break;
	}
	return nesting ? 0 : length;
}

static bool scan_type(const char *at, struct c_type *type)
{
	for (size_t length;; at += length) {
		at += strspn(at, SPACES);
		length = *at == '*' ? 1 : name_length(at);
		if (!length)
			break;
		if (*at == '*') {
			type->stars++;
			continue;
		}
		type->words++;
		if (is_among(at, length, "const volatile restrict "))
			continue;
		if (type->stars)
			return false;
		buffer_format(&type->name, "%s%.*s", type->name.size ? " " : "", (int)length, at);
	}
	type->end = at;
	return type->name.size && (*at == ')' || *at == '[');
}

bool c_type_comes_next(const struct scanner *scanner)
{
	scoped(c_type_deinit) struct c_type type = { 0 };
	if (*scanner->at != '(' || !scan_type(scanner->at + 1, &type))
		return false;
	if (type.words > 1 || type.stars)
		return true;
	const char *at = type.end;
	for (int nesting = 0; *at && (nesting || (at == type.end && *at == '[')); at++)
		nesting += (*at == '[') - (*at == ']');
	at += strspn(at, SPACES);
	if (*at++ != ')')
		return false;
	if (scanner_ignores_spaces(scanner))
		at += strspn(at, SPACES);
	if (is_identifier_byte(*at) || (*at && strchr("$@(~", *at)))
		return true;
	if (!*at || !strchr("*&%+-", *at) || at[1] == '>' || at[1] == '&')
		return false;
	return !scanner_ignores_spaces(scanner) ||
	       is_among(buffer_text(&type.name), type.name.size,
			"char short int long signed unsigned float double size_t ssize_t intptr_t uintptr_t "
			"int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t ");
}

struct error *parse_c_type(struct scanner *scanner, struct expression *node)
{
	scoped(c_type_deinit) struct c_type type = { 0 };
	scan_type(scanner->at + 1, &type);
	*node = (struct expression){ EXPRESSION_C_CAST, .number = type.stars,
				     .text = arena_strdup(scanner->arena, buffer_text(&type.name)) };
	if (type.stars > NESTING_LIMIT)
		return scanner_error(scanner, type.end, "too many stars; the limit is %d", NESTING_LIMIT);
	scanner->at = type.end;
	if (scanner_accept(scanner, "["))
		TRY(parse_bracketed(scanner, "]", &node->right));
	scanner_skip_spaces(scanner);
	return scanner_accept(scanner, ")") ? NULL : scanner_error(scanner, scanner->at, "expected ')'");
}
