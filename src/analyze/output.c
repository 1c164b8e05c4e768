#include "analyze/output.h"

#include <errno.h>
#include <math.h>
#include <poll.h>

#include "base/utf8.h"
#include "model/type.h"

static const char hex_digits[] = "0123456789abcdef";

#define PAIRS(tens)                                                                               \
	{ tens, '0' }, { tens, '1' }, { tens, '2' }, { tens, '3' }, { tens, '4' }, { tens, '5' }, \
		{ tens, '6' }, { tens, '7' }, { tens, '8' },                                      \
	{                                                                                         \
		tens, '9'                                                                         \
	}
const char output_digit_pairs[100][2] = { PAIRS('0'), PAIRS('1'), PAIRS('2'), PAIRS('3'), PAIRS('4'),
					  PAIRS('5'), PAIRS('6'), PAIRS('7'), PAIRS('8'), PAIRS('9') };

char *put_long_unsigned(char *to, uint64_t number)
{
	to = put_unsigned(to, number / EIGHT_DIGITS);
	put_digits(to, spread_digits(number % EIGHT_DIGITS));
	return to + 8;
}

void output_unsigned(struct buffer *out, uint64_t number)
{
	output_up_to(out, put_unsigned(output_room(out, NUMBER_ROOM), number));
}

void output_signed(struct buffer *out, int64_t number)
{
	if (number < 0)
		output_text(out, "-");
	output_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void output_hex(struct buffer *out, uint64_t number)
{
	size_t count = (67 - __builtin_clzll(number | 1)) / 4;
	output_text(out, "0x");
	char *to = output_room(out, NUMBER_ROOM);
	out->size += count;
	for (; count; number >>= 4)
		to[--count] = hex_digits[number & 15];
}

void output_integer(struct buffer *out, const struct ctf_value *value)
{
	if (value_is_shown_in_hex(value))
		output_hex(out, value->number & UINT64_MAX >> (64 - value->field->bits));
	else if (value->field->is_signed)
		output_signed(out, (int64_t)value->number);
	else
		output_unsigned(out, value->number);
}

/* Prints a number of up to six decimals without printf. Division rounds as strtod() does, so it can check
 * that the digits read back as the same number. */
static bool output_short_decimal(struct buffer *out, double real)
{
	if (fabs(real) >= 1e9)
		return false;
	uint64_t millionths = (uint64_t)llround(fabs(real) * 1e6);
	if ((double)millionths / 1e6 != fabs(real))
		return false;
	output_text(out, signbit(real) ? "-" : "");
	output_unsigned(out, millionths / 1000000);
	output_text(out, ".");
	put_digits(output_room(out, NUMBER_ROOM), spread_digits(millionths % 1000000 * 100));
	out->size += 8;
	while (out->bytes[out->size - 1] == '0' && out->bytes[out->size - 2] != '.')
		out->size--;
	return true;
}

void output_float(struct buffer *out, double real, unsigned bits)
{
	if (!isfinite(real)) {
		output_text(out, isnan(real) ? "nan" : real < 0 ? "-inf" : "inf");
		return;
	}
	if (output_short_decimal(out, real))
		return;
	char text[NUMBER_ROOM];
	for (int digits = bits == 32 ? 6 : 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, real);
		double read = strtod(text, NULL);
		if (bits == 32 ? strtof(text, NULL) == real && (float)read == real : read == real)
			break;
	}
	output_text(out, text);
	output_text(out, strpbrk(text, ".e") ? "" : ".0");
}

void output_duration(struct buffer *out, uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t unit = 0;
	uint64_t thousandths = 0;
	for (; nanoseconds >= 1000 && unit + 1 < COUNT_OF(units); unit++, nanoseconds /= 1000)
		thousandths = nanoseconds % 1000;
	output_unsigned(out, nanoseconds);
	if (unit) {
		char decimals[] = { '.', '0' + thousandths / 100, '0' + thousandths / 10 % 10 };
		output_bytes(out, decimals, nanoseconds < 10 ? 3 : 2);
	}
	output_text(out, units[unit]);
}

/* Characters that break a line or change its direction count as control characters too. */
static bool is_control(uint32_t character)
{
	return character < ' ' || (character >= 0x7f && character < 0xa0) ||
	       (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

static void output_code(struct buffer *out, const char *prefix, uint32_t code, size_t digits)
{
	output_text(out, prefix);
	while (digits--)
		output_bytes(out, &hex_digits[code >> 4 * digits & 15], 1);
}

/* Prints one character that may need an escape. Returns how many bytes it had. */
static size_t output_unusual(struct buffer *out, const uint8_t *bytes, size_t left, enum escaping escaping)
{
	static const char plain[] = "\n\r\t\"\\";
	uint32_t character;
	size_t size = utf8_decode(bytes, left, &character);
	const char *known = memchr(plain, *bytes, escaping == ESCAPE_BARE ? 3 : 5);
	if (known)
		output_bytes(out, (char[]){ '\\', "nrt\"\\"[known - plain] }, 2);
	else if (size && !is_control(character))
		output_bytes(out, bytes, size);
	else if (!size && escaping == ESCAPE_JSON)
		output_text(out, UTF8_REPLACEMENT);
	else if (size > 1 || escaping == ESCAPE_JSON)
		output_code(out, "\\u", character, 4);
	else
		output_code(out, "\\x", *bytes, 2);
	return MAX(size, 1);
}

void output_escaped(struct buffer *out, const char *text, size_t size, enum escaping escaping)
{
	const uint8_t *at = (const uint8_t *)text;
	for (const uint8_t *end = at + size; at < end;) {
		const uint8_t *start = at;
		while (at < end && *at >= ' ' && *at < 0x7f && *at != '"' && *at != '\\')
			at++;
		output_bytes(out, start, at - start);
		if (at < end)
			at += output_unusual(out, at, end - at, escaping);
	}
}

void output_hex_bytes(struct buffer *out, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		output_code(out, "", (uint8_t)bytes[i], 2);
}

void output_readable(struct buffer *out, const struct ctf_value *text, enum escaping escaping)
{
	if (!text->field || text->field->byte_role != BYTE_OF_DATA)
		return output_escaped(out, text->text, text->size, escaping);
	/* Taken one at a time, bytes never form a character, and each stays visible as itself. */
	for (size_t i = 0; i < text->size; i++)
		output_escaped(out, text->text + i, 1, ESCAPE_QUOTED);
}

size_t output_width(const uint8_t *bytes, size_t size)
{
	size_t width = 0;
	for (size_t i = 0; i < size; i++)
		width += (bytes[i] & 0xc0) != 0x80;
	return width;
}

bool output_wants_colour(int descriptor)
{
	const char *refusal = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	return isatty(descriptor) && !(refusal && *refusal) && !(terminal && !strcmp(terminal, "dumb"));
}

/* A traced command shares the descriptor, and may have made it non-blocking. */
bool output_write(struct buffer *out, int descriptor)
{
	size_t size = out->size;
	out->size = 0;
	for (size_t done = 0; done < size;) {
		ssize_t written = write(descriptor, out->bytes + done, size - done);
		if (written >= 0)
			done += written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ descriptor, POLLOUT, 0 }, 1, -1);
		else if (errno != EINTR)
			return false;
	}
	return true;
}
