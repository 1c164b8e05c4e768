#include "analyze/moment.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/quantity.h"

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

static bool parse_calendar(const char *text, time_t start, int64_t *time)
{
	struct tm dated = { 0 };
	struct tm parts = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &dated);
	bool has_date = rest && (*rest == 'T' || *rest == ' ');
	if (has_date)
		parts = dated;
	else
		localtime_r(&start, &parts);
	int64_t nanoseconds = 0;
	rest = parse_time_of_day(has_date ? rest + 1 : text, &parts, &nanoseconds);
	struct tm zone = { 0 };
	bool has_zone = has_date && rest && *rest;
	if (has_zone)
		rest = strptime(rest, "%z", &zone);
	if (!rest || *rest)
		return false;
	time_t seconds = has_zone ? timegm(&parts) - zone.tm_gmtoff : local_seconds(parts, 0);
	if (!has_date && start - seconds > (time_t)HALF_DAY)
		seconds = local_seconds(parts, 1);
	*time = MAX(-LATEST_SECOND, MIN(seconds, LATEST_SECOND)) * (int64_t)SECOND + nanoseconds;
	return true;
}

struct error *moment_parse(const char *text, int64_t start, int64_t *time)
{
	uint64_t elapsed;
	if (strchr(text, ':') && parse_calendar(text, start / (int64_t)SECOND, time))
		return NULL;
	if (error_drop(parse_duration(text, &elapsed)))
		return error_new(ERROR_USAGE,
				 "'%s' is not a time; write 1.5s (since the start), 14:03:07.25 or "
				 "2026-12-25T14:03:07.25Z",
				 text);
	if (__builtin_add_overflow(start, elapsed, time))
		*time = INT64_MAX;
	return NULL;
}
