#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "ctf/tsdl.h"

static void stop(struct tsdl *parser, enum error_kind kind, const char *message)
{
	if (!parser->error) {
		size_t line = 1;
		for (const char *at = parser->start; at < parser->token_start; at++)
			line += *at == '\n';
		parser->error = error_new(kind, "%s at offset %td (line %zu): %s", ctf_flaw_word(kind),
					  parser->token_start - parser->start, line, message);
	}
	parser->at = parser->end;
	parser->token = TSDL_END;
}

void tsdl_fail(struct tsdl *parser, const char *format, ...)
{
	scoped_free char *message = xformat_arguments(format);
	stop(parser, ERROR_DAMAGED, message);
}

void tsdl_refuse(struct tsdl *parser, const char *reason)
{
	stop(parser, ERROR_UNSUPPORTED, reason);
}

static bool comes_next(const struct tsdl *parser, const char *text)
{
	return (size_t)(parser->end - parser->at) >= strlen(text) && !memcmp(parser->at, text, strlen(text));
}

static void skip_past(struct tsdl *parser, const char *text)
{
	const char *found = memmem(parser->at + 2, parser->end - parser->at - 2, text, strlen(text));
	parser->at = found ? found + strlen(text) : parser->end;
}

static void skip_blanks(struct tsdl *parser)
{
	while (parser->at < parser->end) {
		if (isspace((uint8_t)*parser->at))
			parser->at++;
		else if (comes_next(parser, "/*"))
			skip_past(parser, "*/");
		else if (comes_next(parser, "//"))
			skip_past(parser, "\n");
		else
			return;
	}
}

static uint32_t scan_digits(struct tsdl *parser, unsigned base, size_t most)
{
	unsigned value = 0;
	for (; most && parser->at < parser->end && isxdigit((uint8_t)*parser->at); most--) {
		unsigned digit =
			isdigit((uint8_t)*parser->at) ? *parser->at - '0' : tolower(*parser->at) - 'a' + 10;
		if (digit >= base)
			break;
		value = value * base + digit;
		parser->at++;
	}
	return value;
}

/* Appends what the escape after a backslash stands for. */
static void scan_escape(struct tsdl *parser)
{
	static const char letters[] = "abfnrtv";
	bool is_octal = *parser->at >= '0' && *parser->at <= '7';
	char byte = is_octal ? (char)scan_digits(parser, 8, 3) : *parser->at++;
	const char *found = byte && !is_octal ? strchr(letters, byte) : NULL;
	if (!is_octal && (byte == 'u' || byte == 'U'))
		return text_append_character(&parser->text, scan_digits(parser, 16, byte == 'u' ? 4 : 8));
	if (!is_octal && byte == 'x')
		byte = (char)scan_digits(parser, 16, 2);
	buffer_append(&parser->text, found ? &"\a\b\f\n\r\t\v"[found - letters] : &byte, 1);
}

/* Scans a string, or a character, which is a number. */
static void scan_quoted(struct tsdl *parser)
{
	char quote = *parser->at++;
	while (parser->at < parser->end && *parser->at != quote) {
		if (*parser->at++ == '\\' && parser->at < parser->end)
			scan_escape(parser);
		else
			buffer_append(&parser->text, parser->at - 1, 1);
	}
	if (parser->at == parser->end)
		return tsdl_fail(parser, "a quote is never closed");
	parser->at++;
	parser->token = quote == '"' ? TSDL_STRING : TSDL_NUMBER;
	uint32_t character = 0;
	if (parser->text.size && !utf8_decode(parser->text.bytes, parser->text.size, &character))
		character = parser->text.bytes[0];
	parser->number = character;
}

static bool is_word_byte(char byte)
{
	return isalnum((uint8_t)byte) || byte == '_';
}

static void scan_word(struct tsdl *parser)
{
	while (parser->at < parser->end && is_word_byte(*parser->at))
		parser->at++;
	buffer_append(&parser->text, parser->token_start, parser->at - parser->token_start);
	parser->token = isdigit((uint8_t)*parser->token_start) ? TSDL_NUMBER : TSDL_WORD;
	if (parser->token != TSDL_NUMBER)
		return;
	char *rest;
	errno = 0;
	parser->number = strtoull(buffer_text(&parser->text), &rest, 0);
	if (errno || rest[strspn(rest, "uUlL")])
		tsdl_fail(parser, "a number is malformed or too large");
}

void tsdl_advance(struct tsdl *parser)
{
	skip_blanks(parser);
	parser->token_start = parser->at;
	parser->text.size = 0;
	parser->at += comes_next(parser, "L\"") || comes_next(parser, "L'");
	if (parser->at == parser->end) {
		parser->token = TSDL_END;
	} else if (*parser->at == '"' || *parser->at == '\'') {
		scan_quoted(parser);
	} else if (is_word_byte(*parser->at)) {
		scan_word(parser);
	} else {
		size_t size = comes_next(parser, "...")				     ? 3
			      : comes_next(parser, ":=") || comes_next(parser, "->") ? 2
										     : 1;
		parser->token = TSDL_SIGN;
		buffer_append(&parser->text, parser->at, size);
		parser->at += size;
	}
	buffer_text(&parser->text);
}

bool tsdl_sees(const struct tsdl *parser, const char *text)
{
	return (parser->token == TSDL_WORD || parser->token == TSDL_SIGN) &&
	       !strcmp((const char *)parser->text.bytes, text);
}

bool tsdl_accept(struct tsdl *parser, const char *text)
{
	bool seen = tsdl_sees(parser, text);
	if (seen)
		tsdl_advance(parser);
	return seen;
}

void tsdl_expect(struct tsdl *parser, const char *text)
{
	if (!tsdl_accept(parser, text))
		tsdl_fail(parser, "expected '%s'", text);
}

bool tsdl_block_continues(struct tsdl *parser)
{
	if (parser->token != TSDL_END)
		return !tsdl_accept(parser, "}");
	tsdl_fail(parser, "it ends inside a declaration");
	return false;
}

const char *tsdl_take_text(struct tsdl *parser)
{
	if (parser->token != TSDL_WORD && parser->token != TSDL_STRING)
		tsdl_fail(parser, "expected a name");
	const char *text = arena_strdup(&parser->metadata->arena, buffer_text(&parser->text));
	tsdl_advance(parser);
	return text;
}

const char *tsdl_path(struct tsdl *parser)
{
	const char *first = tsdl_take_text(parser);
	scoped(buffer_deinit) struct buffer rest = { 0 };
	while (tsdl_accept(parser, ".") || tsdl_accept(parser, "->"))
		buffer_format(&rest, ".%s", tsdl_take_text(parser));
	return rest.size ? arena_format(&parser->metadata->arena, "%s%s", first, buffer_text(&rest)) : first;
}

struct tsdl_value tsdl_value(struct tsdl *parser)
{
	size_t open = 0;
	bool is_negative = false;
	for (; tsdl_sees(parser, "(") || tsdl_sees(parser, "+") || tsdl_sees(parser, "-");
	     tsdl_advance(parser)) {
		open += tsdl_sees(parser, "(");
		is_negative ^= tsdl_sees(parser, "-");
	}
	struct tsdl_value value = { "", is_negative ? -parser->number : parser->number, true };
	if (parser->token == TSDL_WORD || parser->token == TSDL_STRING)
		value = (struct tsdl_value){ .text = tsdl_path(parser) };
	else if (parser->token == TSDL_NUMBER)
		tsdl_advance(parser);
	else
		tsdl_fail(parser, "expected a number");
	while (open--)
		tsdl_expect(parser, ")");
	return value;
}

uint64_t tsdl_number(struct tsdl *parser)
{
	struct tsdl_value value = tsdl_value(parser);
	return tsdl_number_of(parser, value.text, value);
}

uint64_t tsdl_number_of(struct tsdl *parser, const char *key, struct tsdl_value value)
{
	if (!value.is_number)
		tsdl_fail(parser, "'%s' is not a number", key);
	return value.number;
}

enum ctf_byte_order tsdl_byte_order_of(struct tsdl *parser, struct tsdl_value value)
{
	if (!strcmp(value.text, "le"))
		return CTF_LITTLE_ENDIAN;
	if (!strcmp(value.text, "be") || !strcmp(value.text, "network"))
		return CTF_BIG_ENDIAN;
	if (strcmp(value.text, "native") != 0)
		tsdl_fail(parser, "unknown byte order '%s'", value.text);
	return CTF_ORDER_OF_TRACE;
}
