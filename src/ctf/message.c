/*
 * The trace's format never reaches printf. Each conversion is taken apart and checked against its argument,
 * and printf gets a new one, built from known flags and bounded numbers.
 */
#include "ctf/message.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"

#define WIDTH_LIMIT 1024
#define FLAGS "-+ #0'I"
#define SHOWN_FLAGS "-+ #0" /* the others depend on the program's locale */

static const char message_name[CTF_NAME_SLACK] = CTF_MESSAGE_FIELD;

const struct ctf_field ctf_message_field = {
	.kind = CTF_STRING,
	.is_plain_name = true,
	.name_size = sizeof(CTF_MESSAGE_FIELD) - 1,
	.name = message_name,
	.identifier = message_name,
};

struct scanner {
	const char *at;
	const struct ctf_value *next;
	const struct ctf_value *end;
};

struct conversion {
	char flags[sizeof(FLAGS)];
	int width;     /* negative to pad on the right */
	int precision; /* negative for none */
	unsigned bits;
	char letter;
	const struct ctf_value *value;
};

static int scan_number(struct scanner *scanner)
{
	int64_t number = 0;
	for (; isdigit((uint8_t)*scanner->at); scanner->at++)
		number = MIN(number * 10 + (*scanner->at - '0'), INT_MAX);
	return (int)number;
}

/* NULL if none is left. */
static const struct ctf_value *take_argument(struct scanner *scanner)
{
	const struct ctf_value *argument = scanner->next;
	if (argument == scanner->end)
		return NULL;
	scanner->next += argument->span;
	return argument;
}

/* Reads a width or a precision. Returns false if it is "*" and no integer argument is left for it. */
static bool scan_amount(struct scanner *scanner, int *amount)
{
	if (*scanner->at != '*') {
		*amount = scan_number(scanner);
		return true;
	}
	scanner->at++;
	const struct ctf_value *argument = take_argument(scanner);
	if (!argument || !ctf_kind_is_integer(argument->field->kind))
		return false;
	*amount = (int)argument->number;
	return true;
}

/* Reads a conversion, from just after its percent sign. Returns false if it cannot be formatted. */
static bool scan_conversion(struct scanner *scanner, struct conversion *conversion)
{
	*conversion = (struct conversion){ .precision = -1, .bits = 32 };
	for (; *scanner->at && strchr(FLAGS, *scanner->at); scanner->at++) {
		if (strchr(SHOWN_FLAGS, *scanner->at) && !strchr(conversion->flags, *scanner->at))
			conversion->flags[strlen(conversion->flags)] = *scanner->at;
	}
	bool is_whole = scan_amount(scanner, &conversion->width);
	conversion->width = MAX(-WIDTH_LIMIT, MIN(conversion->width, WIDTH_LIMIT));
	if (*scanner->at == '.') {
		scanner->at++;
		is_whole &= scan_amount(scanner, &conversion->precision);
	}
	for (; *scanner->at && strchr("hlLqjzZt", *scanner->at); scanner->at++)
		conversion->bits = *scanner->at == 'h' ? MAX(conversion->bits / 2, 8) : 64;
	conversion->letter = *scanner->at;
	if (!conversion->letter)
		return false;
	scanner->at++;
	if (strchr("diouxXbBeEfFgGaAcCsSpmn", conversion->letter))
		conversion->value = take_argument(scanner);
	return is_whole && conversion->value;
}

static void put_text(struct buffer *out, const struct conversion *conversion, const char *text, size_t size)
{
	bool pads_right = conversion->width < 0 || strchr(conversion->flags, '-');
	int width = abs(conversion->width);
	buffer_format(out, "%*.*s", pads_right ? -width : width, (int)MIN(size, INT_MAX), text);
}

static bool put_number(struct buffer *out, const struct conversion *conversion)
{
	const struct ctf_value *value = conversion->value;
	bool is_real = strchr("eEfFgGaA", conversion->letter);
	if (is_real ? value->field->kind != CTF_FLOAT : !ctf_kind_is_integer(value->field->kind))
		return false;
	char format[sizeof(FLAGS) + sizeof("%*.*llx")];
	snprintf(format, sizeof(format), "%%%s*.*%s%c", conversion->flags, is_real ? "" : "ll",
		 conversion->letter);
	int precision = MIN(conversion->precision, WIDTH_LIMIT);
	unsigned spare = 64 - conversion->bits;
	unsigned long long top = value->number << spare;
	if (is_real)
		buffer_format(out, format, conversion->width, precision, value->real);
	else if (strchr("di", conversion->letter))
		buffer_format(out, format, conversion->width, precision, (long long)top >> spare);
	else
		buffer_format(out, format, conversion->width, precision, top >> spare);
	return true;
}

/* Formats %c. A wide character is written as UTF-8. */
static void put_character(struct buffer *out, const struct conversion *conversion)
{
	bool is_wide = conversion->letter == 'C' || conversion->bits == 64;
	uint32_t point = is_wide ? (uint32_t)conversion->value->number : (uint8_t)conversion->value->number;
	if (!point)
		return put_text(out, conversion, "\\0", 2);
	scoped(buffer_deinit) struct buffer bytes = { 0 };
	if (is_wide)
		text_append_character(&bytes, point > 0x10ffff ? 0xfffd : point);
	else
		buffer_append(&bytes, &(uint8_t){ point }, 1);
	put_text(out, conversion, buffer_text(&bytes), bytes.size);
}

static void put_pointer(struct buffer *out, const struct conversion *conversion)
{
	char text[sizeof("0x") + 16] = "(nil)";
	if (conversion->value->number)
		snprintf(text, sizeof(text), "%#llx", (unsigned long long)conversion->value->number);
	put_text(out, conversion, text, strlen(text));
}

/* Returns false if the argument's type does not suit the conversion. */
static bool put_conversion(struct buffer *out, const struct conversion *conversion)
{
	const struct ctf_value *value = conversion->value;
	enum ctf_kind kind = value->field->kind;
	size_t limit = conversion->precision < 0 ? SIZE_MAX : (size_t)conversion->precision;
	if (strchr("sS", conversion->letter)) {
		if (kind != CTF_STRING && kind != CTF_TEXT)
			return false;
		put_text(out, conversion, value->text, MIN(value->size, limit));
	} else if (!strchr("cCpmn", conversion->letter)) {
		return put_number(out, conversion);
	} else if (!ctf_kind_is_integer(kind)) {
		return false;
	} else if (conversion->letter == 'm') {
		const char *text = strerror((int)value->number);
		put_text(out, conversion, text, strnlen(text, limit));
	} else if (conversion->letter == 'p') {
		put_pointer(out, conversion);
	} else if (conversion->letter != 'n') {
		put_character(out, conversion);
	}
	return true;
}

struct ctf_value ctf_message_make(struct buffer *text, const char *format, const struct ctf_value *arguments)
{
	struct scanner scanner = { format, arguments + 1, arguments + arguments->span };
	text->size = 0;
	while (*scanner.at) {
		const char *start = scanner.at;
		struct conversion conversion;
		if (*start != '%') {
			scanner.at += strcspn(start, "%");
		} else if (*++scanner.at == '%') {
			start = scanner.at++;
		} else if (scan_conversion(&scanner, &conversion) && put_conversion(text, &conversion)) {
			continue;
		}
		buffer_append(text, start, scanner.at - start);
	}
	return (struct ctf_value){
		.field = &ctf_message_field, .text = buffer_text(text), .size = text->size, .span = 1
	};
}
