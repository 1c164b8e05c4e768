/*
 * Parses LTTng's filter language, with arithmetic, and with any VALUE as an operand. Unlike C's, its bitwise
 * operators bind tighter than comparisons.
 */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "base/quantity.h"
#include "language/scanner.h"
#include "model/op.h"

struct binary_operator {
	const char *token;
	int strength;
	enum expression_kind kind;
	int outcomes;
};

/* A token comes before those that it begins with. */
static const struct binary_operator operators[] = {
	{ "||", 1, EXPRESSION_OR, 0 },
	{ "&&", 2, EXPRESSION_AND, 0 },
	{ "<<", 8, EXPRESSION_SHIFT_LEFT, 0 },
	{ ">>", 8, EXPRESSION_SHIFT_RIGHT, 0 },
	{ "==", 3, EXPRESSION_COMPARE, OUTCOME_EQUAL },
	{ "!=", 3, EXPRESSION_COMPARE, OUTCOME_LESS | OUTCOME_GREATER | OUTCOME_UNORDERED },
	{ "<=", 4, EXPRESSION_COMPARE, OUTCOME_LESS | OUTCOME_EQUAL },
	{ ">=", 4, EXPRESSION_COMPARE, OUTCOME_GREATER | OUTCOME_EQUAL },
	{ "<", 4, EXPRESSION_COMPARE, OUTCOME_LESS },
	{ ">", 4, EXPRESSION_COMPARE, OUTCOME_GREATER },
	{ "|", 5, EXPRESSION_BIT_OR, 0 },
	{ "^", 6, EXPRESSION_BIT_XOR, 0 },
	{ "&", 7, EXPRESSION_BIT_AND, 0 },
	{ "+", 9, EXPRESSION_ADD, 0 },
	{ "-", 9, EXPRESSION_SUBTRACT, 0 },
	{ "*", 10, EXPRESSION_MULTIPLY, 0 },
	{ "/", 10, EXPRESSION_DIVIDE, 0 },
	{ "%", 10, EXPRESSION_REMAINDER, 0 },
};

static struct error *parse_binary(struct scanner *scanner, int weakest, const struct expression **result);

static bool float_comes_next(const char *text)
{
	if (text[0] == '0' && tolower((unsigned char)text[1]) == 'x') {
		char next = text[2 + strspn(text + 2, "0123456789abcdefABCDEF")];
		return next == '.' || next == 'p' || next == 'P';
	}
	size_t digits = strspn(text, "0123456789");
	if (!digits)
		return text[0] == '.' && isdigit((unsigned char)text[1]);
	return text[digits] == '.' || text[digits] == 'e' || text[digits] == 'E';
}

static struct error *parse_float(struct scanner *scanner, double *real)
{
	char *end;
	*real = strtod(scanner->at, &end);
	if (isinf(*real))
		return scanner_error(scanner, scanner->at, "the number is too large");
	if (is_identifier_byte(*end) || *end == '.')
		return scanner_error(scanner, end, "expected a digit");
	scanner->at = end;
	return NULL;
}

/* Takes one byte of a literal, or the escape that stands for one. */
static struct error *parse_byte(struct scanner *scanner, char *byte)
{
	static const char letters[] = "\\*\"'?abfnrtv";
	static const char meanings[] = "\\*\"'?\a\b\f\n\r\t\v";
	const char *at = scanner->at;
	const char *letter = at[0] == '\\' && at[1] ? strchr(letters, at[1]) : NULL;
	if (at[0] != '\\') {
		*byte = *scanner->at++;
	} else if (letter) {
		*byte = meanings[letter - letters];
		scanner->at += 2;
	} else if (at[1] == 'x' && isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3])) {
		*byte = (char)strtol((char[]){ at[2], at[3], 0 }, NULL, 16);
		scanner->at += 4;
	} else {
		return scanner_error(scanner, at,
				     "unknown escape; write \\\\ for a backslash and \\* for a star");
	}
	return NULL;
}

static struct error *parse_string(struct scanner *scanner, const char **text)
{
	const char *quote = scanner->at++;
	scoped(buffer_deinit) struct buffer pattern = { 0 };
	while (*scanner->at != '"') {
		const char *start = scanner->at;
		char byte = 0;
		if (!*start)
			return scanner_error(scanner, quote, "this quote is never closed");
		TRY(parse_byte(scanner, &byte));
		if (!byte)
			return scanner_error(scanner, start, "a string cannot hold a NUL");
		if (*start == '\\' && (byte == '*' || byte == '\\'))
			buffer_append_text(&pattern, "\\");
		buffer_append(&pattern, &byte, 1);
	}
	scanner->at++;
	*text = arena_strdup(scanner->arena, buffer_text(&pattern));
	return NULL;
}

static struct error *parse_character(struct scanner *scanner, int64_t *number)
{
	const char *quote = scanner->at++;
	char byte = 0;
	if (!strncmp(scanner->at, "\\0", 2))
		scanner->at += 2;
	else if (*scanner->at)
		TRY(parse_byte(scanner, &byte));
	if (*scanner->at != '\'')
		return scanner_error(scanner, quote,
				     "single quotes hold one character; a string takes double quotes");
	scanner->at++;
	*number = (unsigned char)byte;
	return NULL;
}

/* What the unit of a number such as 10ms or 1.5K multiplies it by; 0 if no such number comes next. */
static uint64_t unit_of(const char *text)
{
	static const struct {
		const char *name;
		uint64_t factor;
	} units[] = { { "ns", 1 },	{ "us", MICROSECOND }, { "ms", MILLISECOND }, { "s", SECOND },
		      { "K", 1 << 10 }, { "M", 1 << 20 },      { "G", 1 << 30 } };
	const char *name = text + strspn(text, "0123456789");
	if (name > text && *name == '.')
		name += 1 + strspn(name + 1, "0123456789");
	for (size_t i = 0; name > text && i < COUNT_OF(units); i++) {
		size_t length = strlen(units[i].name);
		if (identifier_length(name) == length && !strncmp(name, units[i].name, length))
			return units[i].factor;
	}
	return 0;
}

static struct error *parse_quantity(struct scanner *scanner, uint64_t unit, struct expression *node)
{
	const char *start = scanner->at;
	unsigned __int128 number = 0;
	unsigned __int128 divisor = 1;
	for (bool in_fraction = false; !identifier_length(scanner->at); scanner->at++) {
		if (number > INT64_MAX || divisor > INT64_MAX)
			return scanner_error(scanner, start, "the number has too many digits");
		divisor *= in_fraction ? 10 : 1;
		if (*scanner->at == '.')
			in_fraction = true;
		else
			number = 10 * number + (unsigned)(*scanner->at - '0');
	}
	scanner->at += identifier_length(scanner->at);
	number *= unit;
	if (number % divisor)
		return scanner_error(scanner, start, "this is no whole number of nanoseconds or bytes");
	if (number / divisor > INT64_MAX)
		return scanner_error(scanner, start, "the number is too large");
	node->number = (int64_t)(number / divisor);
	node->cast = (struct cast){ CAST_SIGNED, .size = 8 };
	return NULL;
}

/* Its type is the first of C's that has the number and suits the suffix. */
static struct error *parse_integer(struct scanner *scanner, struct expression *node)
{
	const char *start = scanner->at;
	uint64_t number;
	TRY(scanner_number(scanner, "a number", &number));
	size_t length = (size_t)(scanner->at - start);
	bool is_unsigned = memchr(start, 'u', length) || memchr(start, 'U', length);
	bool is_long = memchr(start, 'l', length) || memchr(start, 'L', length) ||
		       number > (is_unsigned || *start == '0' ? UINT32_MAX : INT32_MAX);
	is_unsigned |= number > (is_long ? INT64_MAX : INT32_MAX);
	node->number = (int64_t)number;
	node->is_above_signed = node->number < 0;
	node->cast = (struct cast){ is_unsigned ? CAST_UNSIGNED : CAST_SIGNED, .size = is_long ? 8 : 4 };
	return NULL;
}

static struct error *parse_operand(struct scanner *scanner, const struct expression **result)
{
	const char *start = scanner->at;
	struct expression node = { .kind = EXPRESSION_INTEGER };
	uint64_t unit = unit_of(start);
	if (*start == '(' && !c_type_comes_next(scanner)) {
		scanner->at++;
		TRY(parse_bracketed(scanner, ")", result));
		return parse_value_suffixes(scanner, start, result);
	}
	if (unit) {
		TRY(parse_quantity(scanner, unit, &node));
	} else if (float_comes_next(start)) {
		node.kind = EXPRESSION_FLOAT;
		TRY(parse_float(scanner, &node.real));
	} else if (isdigit((unsigned char)*start)) {
		TRY(parse_integer(scanner, &node));
	} else if (*start == '"') {
		node.kind = EXPRESSION_STRING;
		TRY(parse_string(scanner, &node.text));
	} else if (*start == '\'') {
		TRY(parse_character(scanner, &node.number));
	} else {
		return parse_typed_value(scanner, result);
	}
	return scanner_node(scanner, start, node, result);
}

static struct expression negated(const struct expression *operand)
{
	if (operand->kind == EXPRESSION_INTEGER)
		return (struct expression){ .kind = EXPRESSION_INTEGER,
					    .cast = operand->cast,
					    .number = (int64_t)(0 - (uint64_t)operand->number) };
	if (operand->kind == EXPRESSION_FLOAT)
		return (struct expression){ .kind = EXPRESSION_FLOAT, .real = -operand->real };
	return (struct expression){ .kind = EXPRESSION_NEGATE, .left = operand };
}

struct error *parse_unary(struct scanner *scanner, const struct expression **result)
{
	scanner_skip_spaces(scanner);
	TRY(scanner_descend(scanner));
	const char *start = scanner->at;
	if (!*start || !strchr("+-!~", *start) || offset_comes_next(scanner)) {
		TRY(parse_operand(scanner, result));
	} else {
		scanner->at++;
		TRY(parse_unary(scanner, result));
		struct expression node = { .kind = *start == '!' ? EXPRESSION_NOT : EXPRESSION_INVERT,
					   .left = *result };
		if (*start != '+')
			TRY(scanner_node(scanner, start, *start == '-' ? negated(*result) : node, result));
	}
	scanner->nesting--;
	return NULL;
}

static struct error *refuse_foreign_operator(struct scanner *scanner)
{
	const char *at = scanner->at + strspn(scanner->at, " \t\n");
	if (*at == '=')
		return scanner_error(scanner, at, "expected an operator; equality is '=='");
	return NULL;
}

static struct error *parse_binary(struct scanner *scanner, int weakest, const struct expression **result)
{
	scanner_skip_spaces(scanner);
	const char *start = scanner->at;
	TRY(parse_unary(scanner, result));
	for (;;) {
		const char *before = scanner->at;
		const struct binary_operator *found = operators;
		while (found < operators + COUNT_OF(operators) && !scanner_accept(scanner, found->token))
			found++;
		if (found == operators + COUNT_OF(operators))
			return refuse_foreign_operator(scanner);
		if (found->strength < weakest) {
			scanner->at = before;
			return NULL;
		}
		struct expression node = { .kind = found->kind, .left = *result, .number = found->outcomes };
		TRY(parse_binary(scanner, found->strength + 1, &node.right));
		TRY(scanner_node(scanner, start, node, result));
	}
}

struct error *parse_bracketed(struct scanner *scanner, const char *closer, const struct expression **result)
{
	scanner->brackets++;
	TRY(parse_binary(scanner, 0, result));
	scanner_skip_spaces(scanner);
	if (!scanner_accept(scanner, closer))
		return scanner_error(scanner, scanner->at, "expected '%s'", closer);
	scanner->brackets--;
	return NULL;
}

struct error *parse_filter(struct scanner *scanner, const struct expression **filter)
{
	scanner->in_filter = true;
	TRY(parse_binary(scanner, 0, filter));
	scanner_skip_spaces(scanner);
	if (*scanner->at)
		return scanner_error(scanner, scanner->at, "expected an operator or the end of the filter");
	return NULL;
}

struct error *filter_parse(const char *text, struct arena *arena, const struct expression **filter)
{
	struct scanner scanner;
	TRY(scanner_init(&scanner, text, arena));
	return parse_filter(&scanner, filter);
}
