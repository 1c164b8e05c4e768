#include "analyze/clock_face.h"

#include <time.h>

#include "base/quantity.h"

static void set_second(struct clock_face *face, int64_t time)
{
	time_t seconds = time / (int64_t)SECOND - (time % (int64_t)SECOND < 0);
	struct tm parts = { 0 };
	(face->is_iso ? gmtime_r : localtime_r)(&seconds, &parts);
	face->second_size = strftime(face->text, sizeof(face->text) - 9,
				     face->is_iso ? "%Y-%m-%dT%H:%M:%S." : "%H:%M:%S.", &parts);
	face->second_start = (int64_t)(seconds * SECOND);
}

void clock_face_set(struct clock_face *face, int64_t time)
{
	if (!face->size || (uint64_t)time - face->second_start >= SECOND)
		set_second(face, time);
	uint32_t periods = ((uint64_t)time - face->second_start) / CLOCK_FACE_PERIOD;
	char *to = face->text + face->second_size;
	*to = (char)('0' + periods / 10000);
	memcpy(to + 1, output_digit_pairs[periods / 100 % 100], 2);
	memcpy(to + 3, output_digit_pairs[periods % 100], 2);
	face->size = face->second_size + 5;
	face->period_start = (int64_t)((uint64_t)face->second_start + (uint64_t)periods * CLOCK_FACE_PERIOD);
}
