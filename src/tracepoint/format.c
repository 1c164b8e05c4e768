/* Works out what arguments a marker's format takes. */
#include "tracepoint/format.h"

#include <string.h>

#include "model/registry.h"

static const char *skip_number(const char *at, int32_t *number)
{
	for (*number = 0; *at >= '0' && *at <= '9'; at++)
		*number = *number < INT32_MAX / 10 ? *number * 10 + (*at - '0') : INT32_MAX;
	return at;
}

static struct argument integer(const char *modifier, size_t length, uint16_t flags)
{
	uint8_t size = !length ? 4 : *modifier != 'h' ? 8 : length == 1 ? 2 : 1;
	return (struct argument){ size == 8 ? ARGUMENT_LONG : ARGUMENT_INT, size, flags, 0 };
}

/* Returns an argument of size 0 for a conversion that is not understood. */
static struct argument conversion(const char *modifier, size_t length, int32_t precision)
{
	char letter = modifier[length];
	bool is_wide = (length && *modifier == 'l') || letter == 'C' || letter == 'S';
	bool is_long_double = length && (*modifier == 'L' || *modifier == 'q' || length == 2);
	if (!letter)
		return (struct argument){ 0 };
	if (strchr("di", letter))
		return integer(modifier, length, REGISTRY_SIGNED);
	if (strchr("uoxXbB", letter))
		return integer(modifier, length, strchr("xX", letter) ? REGISTRY_HEX : 0);
	if (strchr("aAeEfFgG", letter))
		return (struct argument){ is_long_double ? ARGUMENT_LONG_DOUBLE : ARGUMENT_DOUBLE, 8,
					  REGISTRY_FLOAT, 0 };
	if (strchr("cC", letter))
		return (struct argument){ ARGUMENT_INT, is_wide ? 4 : 1, 0, 0 };
	if (strchr("sS", letter))
		return (struct argument){ is_wide ? ARGUMENT_WIDE_STRING : ARGUMENT_STRING, 1, 0, precision };
	if (strchr("pn", letter))
		return (struct argument){ ARGUMENT_POINTER, sizeof(void *), REGISTRY_HEX, 0 };
	return (struct argument){ ARGUMENT_ERRNO, letter == 'm' ? 4 : 0, REGISTRY_SIGNED, 0 };
}

size_t format_parse(const char *format, struct argument *arguments)
{
	size_t count = 0;
	for (const char *at = format; (at = strchr(at, '%')); at++) {
		if (*++at == '%')
			continue;
		int32_t width;
		int32_t precision = PRECISION_NONE;
		at += strspn(at, "-+ #0'I");
		size_t stars = *at == '*';
		at = stars ? at + 1 : skip_number(at, &width);
		if (at[0] == '.' && at[1] == '*') {
			precision = PRECISION_GIVEN;
			stars++;
			at += 2;
		} else if (*at == '.') {
			at = skip_number(at + 1, &precision);
		}
		size_t length = strspn(at, "hlqLjzZt");
		struct argument argument = conversion(at, length, precision);
		if (!argument.size)
			break;
		for (size_t i = 0; arguments && i <= stars; i++)
			arguments[count + i] = i < stars ? integer("", 0, REGISTRY_SIGNED) : argument;
		count += stars + 1;
		at += length;
	}
	return count;
}
