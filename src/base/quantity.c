#include "base/quantity.h"

#include <errno.h>
#include <string.h>

#define DIGITS "0123456789"

struct unit {
	const char *name;
	uint64_t factor;
};

static bool parse_with_unit(const char *text, const struct unit *units, size_t unit_count, uint64_t *value)
{
	size_t length = strspn(text, DIGITS);
	if (!length)
		return false;
	if (text[length] == '.')
		length += 1 + strspn(text + length + 1, DIGITS);
	scoped_free char *number = xstrndup(text, length);
	for (size_t i = 0; i < unit_count; i++) {
		if (strcasecmp(text + length, units[i].name) != 0)
			continue;
		long double scaled = strtold(number, NULL) * units[i].factor + 0.5L;
		if (scaled >= (long double)INT64_MAX)
			return false;
		*value = (uint64_t)scaled;
		return true;
	}
	return false;
}

struct error *parse_count(const char *text, uint64_t *count)
{
	errno = 0;
	*count = strtoull(text, NULL, 10);
	if (!*text || text[strspn(text, DIGITS)] || errno)
		return error_new(ERROR_USAGE, "'%s' is not a count; write it like 1000", text);
	return NULL;
}

struct error *parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "", 1 },	    { "b", 1 },	       { "k", 1 << 10 },   { "kb", 1 << 10 },
		{ "kib", 1 << 10 }, { "m", 1 << 20 },  { "mb", 1 << 20 },  { "mib", 1 << 20 },
		{ "g", 1 << 30 },   { "gb", 1 << 30 }, { "gib", 1 << 30 },
	};
	if (!parse_with_unit(text, units, COUNT_OF(units), bytes))
		return error_new(ERROR_USAGE, "'%s' is not a size; write it like 64k, 128M or 1G", text);
	return NULL;
}

struct error *parse_duration(const char *text, uint64_t *nanoseconds)
{
	static const struct unit units[] = {
		{ "", SECOND },	 { "ns", 1 },	       { "us", MICROSECOND },  { "ms", MILLISECOND },
		{ "s", SECOND }, { "m", 60 * SECOND }, { "min", 60 * SECOND }, { "h", 3600 * SECOND },
	};
	if (!parse_with_unit(text, units, COUNT_OF(units), nanoseconds))
		return error_new(ERROR_USAGE, "'%s' is not a duration; write it like 50ms, 10s or 2m", text);
	return NULL;
}

uint64_t monotonic_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

struct timespec timespec_from_ns(uint64_t nanoseconds)
{
	return (struct timespec){ (time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND) };
}

void sleep_for(uint64_t nanoseconds)
{
	struct timespec span = timespec_from_ns(nanoseconds);
	nanosleep(&span, NULL);
}
