#include "language/scanner.h"

#include <ctype.h>
#include <string.h>

#include "base/buffer.h"

/* How much of a long text an error shows, on each side of the mark. */
#define SHOWN_BYTES 70

struct error *scanner_init(struct scanner *scanner, const char *text, struct arena *arena)
{
	if (strlen(text) > TEXT_LIMIT)
		return error_new(ERROR_USAGE, "a probe or filter of %zu bytes is too long; the limit is %d",
				 strlen(text), TEXT_LIMIT);
	const char *copy = arena_strdup(arena, text);
	*scanner = (struct scanner){ .arena = arena, .text = copy, .at = copy };
	return NULL;
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static int count_characters(const char *from, const char *to)
{
	int count = 0;
	for (; from < to; from++)
		count += !continues_character(*from);
	return count;
}

struct error *scanner_error(const struct scanner *scanner, const char *where, const char *format, ...)
{
	scoped_free char *cause = xformat_arguments(format);

	const char *from = where - MIN(where - scanner->text, SHOWN_BYTES);
	const char *to = where + strnlen(where, SHOWN_BYTES);
	while (from < where && continues_character(*from))
		from++;
	while (continues_character(*to))
		to++;
	const char *lead = from > scanner->text ? "..." : "";
	scoped(buffer_deinit) struct buffer shown = { 0 };
	for (const char *at = from; at < to; at++)
		buffer_append(&shown, iscntrl((unsigned char)*at) ? " " : at, 1);
	return error_new(ERROR_USAGE, "syntax error at column %d: %s\n    %s%s%s\n    %*s^",
			 count_characters(scanner->text, where) + 1, cause, lead, buffer_text(&shown),
			 *to ? "..." : "", (int)strlen(lead) + count_characters(from, where), "");
}

void scanner_skip_spaces(struct scanner *scanner)
{
	while (isspace((unsigned char)*scanner->at))
		scanner->at++;
}

bool scanner_accept(struct scanner *scanner, const char *token)
{
	const char *before = scanner->at;
	if (scanner_ignores_spaces(scanner))
		scanner_skip_spaces(scanner);
	bool found = !strncmp(scanner->at, token, strlen(token));
	scanner->at = found ? scanner->at + strlen(token) : before;
	return found;
}

bool is_identifier_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

size_t identifier_length(const char *text)
{
	size_t length = 0;
	while (is_identifier_byte(text[length]))
		length++;
	return isdigit((unsigned char)*text) ? 0 : length;
}

const char *scanner_take(struct scanner *scanner, size_t length)
{
	scanner->at += length;
	return arena_strndup(scanner->arena, scanner->at - length, length);
}

static unsigned digit_value(char byte)
{
	if (isdigit((unsigned char)byte))
		return (unsigned)(byte - '0');
	return isxdigit((unsigned char)byte) ? (unsigned)(tolower((unsigned char)byte) - 'a' + 10) : 16;
}

struct error *scanner_number(struct scanner *scanner, const char *what, uint64_t *number)
{
	const char *start = scanner->at;
	if (!isdigit((unsigned char)*start))
		return scanner_error(scanner, start, "expected %s", what);
	unsigned base = start[0] != '0' ? 10 : tolower((unsigned char)start[1]) == 'x' ? 16 : 8;
	const char *digits = base == 16 ? start + 2 : start;
	const char *at = digits;
	for (*number = 0; digit_value(*at) < base; at++) {
		if (__builtin_mul_overflow(*number, base, number) ||
		    __builtin_add_overflow(*number, digit_value(*at), number))
			return scanner_error(scanner, start, "the number does not fit in 64 bits");
	}
	if (at == digits)
		return scanner_error(scanner, at, "expected hexadecimal digits after 0x");
	if (base == 8 && isdigit((unsigned char)*at))
		return scanner_error(scanner, at, "a number that begins with 0 is octal, and has no digit %c",
				     *at);
	if (scanner_ignores_spaces(scanner))
		at += strspn(at, "uUlL");
	if (is_identifier_byte(*at))
		return scanner_error(scanner, at, "expected a digit; a hexadecimal number begins with 0x");
	scanner->at = at;
	return NULL;
}

struct error *scanner_node(struct scanner *scanner, const char *start, struct expression node,
			   const struct expression **made)
{
	if (++scanner->node_count > NODE_LIMIT)
		return scanner_error(scanner, scanner->at, "too long; the limit is %d operands and operators",
				     NODE_LIMIT);
	node.spelling = start;
	node.spelling_length = (int)(scanner->at - start);
	*made = arena_copy(scanner->arena, &node, 1, sizeof(node));
	return NULL;
}

struct error *scanner_descend(struct scanner *scanner)
{
	/* The innermost operand descends twice, as an operand and as a value, and is no level to the user. */
	if (++scanner->nesting > NESTING_LIMIT + 2)
		return scanner_error(scanner, scanner->at, "nested too deeply; the limit is %d levels",
				     NESTING_LIMIT);
	return NULL;
}
