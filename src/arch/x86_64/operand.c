/*
 * A USDT note has its operands in the syntax that the compiler was told to write. This tells the two apart,
 * and rewrites Intel's as AT&T's, which operand_att.c parses.
 *
 * Intel's: -1, r8b, OFFSET FLAT:table, DWORD PTR -8[rbp], table[rip+8], [rdx + 4*rsi + 4], fs:own@tpoff.
 * Apart from its leading words, each is a sum, in which a bracket counts as a plus sign.
 */
#include "arch/operand.h"

#include <ctype.h>
#include <string.h>

#include "arch/x86_64/operand_att.h"
#include "base/buffer.h"

struct sum {
	struct buffer displacement; /* numbers and symbols, each after its sign */
	char *base;
	char *index;
	char *scale;
	bool has_brackets;
};

static void sum_deinit(struct sum *sum)
{
	buffer_deinit(&sum->displacement);
	free(sum->base);
	free(sum->index);
	free(sum->scale);
}

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || (character && strchr("_.$@", character));
}

/* Takes a sign, or a whole word in either case. */
static bool accept(const char **at, const char *token)
{
	const char *start = *at + strspn(*at, " ");
	size_t length = strlen(token);
	if (strncasecmp(start, token, length) != 0 ||
	    (is_word_character(token[length - 1]) && is_word_character(start[length])))
		return false;
	*at = start + length;
	return true;
}

static char *take_word(const char **at)
{
	const char *start = *at += strspn(*at, " ");
	while (is_word_character(**at))
		++*at;
	return xstrndup(start, (size_t)(*at - start));
}

/* Takes "DWORD PTR" and its kin. The note gives the size by itself. */
static bool accept_size(const char **at)
{
	const char *rest = *at;
	free(take_word(&rest));
	if (!accept(&rest, "PTR"))
		return false;
	*at = rest;
	return true;
}

/* It is a keyword only before what it applies to; else it is a variable's name. */
static bool accept_offset(const char **at)
{
	const char *rest = *at;
	if (!accept(&rest, "OFFSET") || *rest != ' ' || !is_word_character(rest[1]) ||
	    isdigit((unsigned char)rest[1]))
		return false;
	accept(&rest, "FLAT:");
	*at = rest;
	return true;
}

static bool is_address_register(const char *word)
{
	return (*word == 'r' || *word == 'e') && operand_is_register(word);
}

static bool add_term(const char **at, bool is_negative, bool is_in_brackets, struct sum *sum)
{
	accept_offset(at);
	scoped_free char *word = take_word(at);
	scoped_free char *factor = accept(at, "*") ? take_word(at) : NULL;
	if (factor && isdigit((unsigned char)*word)) {
		char *scale = word;
		word = factor;
		factor = scale;
	}
	if (!is_in_brackets || !is_address_register(word)) {
		buffer_format(&sum->displacement, "%c%s", is_negative ? '-' : '+', word);
		return *word && !factor;
	}
	if (is_negative || ((factor || sum->base) && sum->index) ||
	    (factor && !isdigit((unsigned char)*factor)))
		return false;
	if (factor)
		sum->scale = take(factor);
	*(sum->scale && !sum->index ? &sum->index : sum->base ? &sum->index : &sum->base) = take(word);
	return true;
}

static bool read_sum(const char *at, struct sum *sum)
{
	bool is_in_brackets = false;
	for (bool is_first = true; is_first || *at; is_first = false) {
		bool opens = !is_in_brackets && accept(&at, "[");
		bool has_plus = accept(&at, "+");
		bool is_negative = accept(&at, "-");
		is_in_brackets |= opens;
		sum->has_brackets |= opens;
		if (!(is_first || opens || has_plus || is_negative) ||
		    !add_term(&at, is_negative, is_in_brackets, sum))
			return false;
		if (is_in_brackets && accept(&at, "]"))
			is_in_brackets = false;
	}
	return !is_in_brackets;
}

/* The same operand in AT&T's syntax, or NULL for what is none. The caller frees it. */
static char *operand_from_intel(const char *text)
{
	if (operand_is_register(text))
		return xformat("%%%s", text);
	bool is_memory = accept_size(&text);
	bool is_address = accept_offset(&text);
	bool is_of_thread = accept(&text, "fs:");
	is_memory |= is_of_thread || accept(&text, "ds:");
	scoped(sum_deinit) struct sum sum = { 0 };
	if (!read_sum(text, &sum))
		return NULL;
	is_memory |= sum.has_brackets;
	const char *displacement = buffer_text(&sum.displacement);
	if (!is_memory)
		return xformat("%s%s", is_address || isdigit((unsigned char)displacement[1]) ? "$" : "",
			       displacement);
	if (is_address)
		return NULL;
	struct buffer result = { 0 };
	buffer_format(&result, "%s%s", is_of_thread ? "%fs:" : "", displacement);
	if (sum.base || sum.index)
		buffer_format(&result, "(%s%s", sum.base ? "%" : "", sum.base ?: "");
	if (sum.index)
		buffer_format(&result, ",%%%s,%s", sum.index, sum.scale ?: "1");
	buffer_append_text(&result, sum.base || sum.index ? ")" : "");
	return buffer_take_text(&result);
}

size_t operand_length(const char *text)
{
	const char *at = text;
	if (*at != ' ' && accept_size(&at))
		at += strspn(at, " ");
	accept_offset(&at);
	at += at > text ? strspn(at, " ") : 0;
	for (bool is_inside = false; *at && (is_inside || *at != ' '); at++)
		is_inside = strchr("([", *at) || (is_inside && !strchr(")]", *at));
	return (size_t)(at - text);
}

enum operand_syntax operand_syntax_of(const char *text)
{
	const char *at = text;
	if (strpbrk(text, "%(") || *text == '$')
		return OPERAND_SYNTAX_USUAL;
	if (strpbrk(text, "[:") || operand_is_register(text) || accept_size(&at) || accept_offset(&at))
		return OPERAND_SYNTAX_OTHER;
	return OPERAND_SYNTAX_UNKNOWN;
}

bool operand_parse(const char *text, enum operand_syntax around, operand_symbol *find, void *context,
		   op_list *ops, struct operand_place *place)
{
	enum operand_syntax syntax = operand_syntax_of(text) ?: around;
	if (syntax == OPERAND_SYNTAX_MIXED)
		return false;
	/* With nothing to go by, a constant is far likelier than a fixed address. */
	scoped_free char *translated =
		syntax == OPERAND_SYNTAX_USUAL ? xstrdup(text) : operand_from_intel(text);
	return translated && operand_parse_att(translated, find, context, ops, place);
}
