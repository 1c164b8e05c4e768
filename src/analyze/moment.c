#include "analyze/moment.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/quantity.h"
#include "base/text.h"

/* A time of day up to this long before the start is on the start's day. An earlier one is on the next day. */
#define HALF_DAY (12 * 3600)
#define LATEST_SECOND (INT64_MAX / (int64_t)SECOND - 1)

static const char *parse_time_of_day(const char *text, struct tm *parts, int64_t *nanoseconds)
{
	parts->tm_sec = 0;
	text = strptime(text, "%H:%M", parts);
	if (!text || *text != ':')
		return text;
	text = strptime(text, ":%S", parts);
	if (!text || *text != '.')
		return text;
	text++;
	for (int64_t unit = SECOND / 10; isdigit((uint8_t)*text); unit /= 10)
		*nanoseconds += (*text++ - '0') * unit;
	return text;
}

static time_t local_seconds(struct tm parts, int days_later)
{
	parts.tm_mday += days_later;
	parts.tm_isdst = -1;
	return mktime(&parts);
}

/* Returns false unless the text is "UTC", "Z" or an offset such as "+02:00". */
static bool parse_zone(const char *text, long *offset)
{
	struct tm zone = { 0 };
	text += *text == ' ';
	text = !strcasecmp(text, "UTC") || !strcasecmp(text, "GMT") ? "" : strptime(text, "%z", &zone);
	*offset = zone.tm_gmtoff;
	return text && !*text;
}

static bool parse_calendar(const char *text, time_t start, int64_t *time)
{
	struct tm dated = { 0 };
	struct tm clock = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &dated);
	bool has_date = rest && (*rest == 'T' || *rest == ' ');
	int64_t nanoseconds = 0;
	long offset = 0;
	rest = parse_time_of_day(has_date ? rest + 1 : text, &clock, &nanoseconds);
	bool has_zone = rest && *rest;
	if (!rest || (has_zone && !parse_zone(rest, &offset)))
		return false;
	struct tm parts = dated;
	if (!has_date)
		(has_zone ? gmtime_r : localtime_r)(&(time_t){ start + offset }, &parts);
	parts.tm_hour = clock.tm_hour;
	parts.tm_min = clock.tm_min;
	parts.tm_sec = clock.tm_sec;
	time_t seconds = has_zone ? timegm(&parts) - offset : local_seconds(parts, 0);
	if (!has_date && start - seconds > (time_t)HALF_DAY)
		seconds = has_zone ? seconds + 2 * (time_t)HALF_DAY : local_seconds(parts, 1);
	*time = MAX(-LATEST_SECOND, MIN(seconds, LATEST_SECOND)) * (int64_t)SECOND + nanoseconds;
	return true;
}

static bool skip_space(const char **text)
{
	/* The last three are the spaces that do not break a line, and the thin one. */
	static const char *const spaces[] = { " ", "\t", "\n", "\r", "\u00a0", "\u202f", "\u2009" };
	for (size_t i = 0; i < COUNT_OF(spaces); i++) {
		if (skip_prefix(text, spaces[i]))
			return true;
	}
	return false;
}

/*
 * Respells what was copied from a page or a table: it drops the spaces around it and before a unit, and the
 * mark of an estimate, and writes "u" for either character that stands for micro.
 */
static char *plain_spelling(const char *text)
{
	char *plain = xalloc(strlen(text) + 1, 1);
	bool is_calendar = strchr(text, ':');
	for (char *to = plain; *text;) {
		bool follows_space = false;
		while (skip_space(&text))
			follows_space = true;
		if (!*text || (to == plain && skip_prefix(&text, "~")))
			continue;
		if (follows_space && to > plain && (is_calendar || isdigit((uint8_t)*text)))
			*to++ = ' ';
		if (skip_prefix(&text, "\u00b5") || skip_prefix(&text, "\u03bc"))
			*to++ = 'u';
		else
			*to++ = *text++;
	}
	return plain;
}

struct error *moment_parse(const char *text, int64_t start, int64_t *time)
{
	uint64_t elapsed;
	scoped_free char *plain = plain_spelling(text);
	if (strchr(plain, ':') && parse_calendar(plain, start / (int64_t)SECOND, time))
		return NULL;
	/* A call whose exit alone was recorded can have begun before the trace. */
	bool is_before = *plain == '-';
	if (error_drop(parse_duration(plain + is_before, &elapsed)))
		return error_new(ERROR_USAGE,
				 "'%s' is not a time; write 1.5s (since the start), 14:03:07.25 or "
				 "2026-12-25T14:03:07.25Z",
				 text);
	if (__builtin_add_overflow(start, is_before ? -(int64_t)elapsed : (int64_t)elapsed, time))
		*time = is_before ? INT64_MIN : INT64_MAX;
	return NULL;
}
