/*
 * Prints timestamps quickly. It caches the text up to the last four digits, and consults the calendar once a
 * second.
 */
#pragma once

#include "analyze/output.h"

#define CLOCK_FACE_PERIOD 10000

/* A zeroed one shows the local time of day; with `is_iso`, the date and time in UTC, without the "Z". */
struct clock_face {
	bool is_iso;
	int64_t second_start;
	int64_t period_start;
	size_t second_size;
	size_t size; /* of the text, which lacks the last four digits */
	char text[OUTPUT_BLOCK];
};

void clock_face_set(struct clock_face *face, int64_t time);

#define CLOCK_FACE_ROOM OUTPUT_BLOCK

/* `time` is in nanoseconds since 1970. */
static inline char *clock_face_put(struct clock_face *face, char *to, int64_t time)
{
	if (!face->size || (uint64_t)time - face->period_start >= CLOCK_FACE_PERIOD)
		clock_face_set(face, time);
	uint32_t rest = (uint64_t)time - face->period_start;
	char *end = to + face->size;
	memcpy(to, face->text, sizeof(face->text));
	memcpy(end, output_digit_pairs[rest / 100], 2);
	memcpy(end + 2, output_digit_pairs[rest % 100], 2);
	return end + 4;
}

static inline void clock_face_print(struct clock_face *face, struct buffer *out, int64_t time)
{
	output_up_to(out, clock_face_put(face, output_room(out, CLOCK_FACE_ROOM), time));
}
