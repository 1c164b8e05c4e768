/* Converts a clock's values to nanoseconds since 1970, by multiplying instead of dividing. */
#pragma once

#include "base/quantity.h"
#include "ctf/metadata.h"

struct ctf_timescale {
	uint64_t whole;	   /* nanoseconds in a cycle */
	uint64_t fraction; /* and 2^-64ths of one */
	uint64_t cycles;   /* the clock's offset, below a second */
	uint64_t nanoseconds;
};

/* With no clock, values are nanoseconds. */
static inline struct ctf_timescale ctf_timescale_of(const struct ctf_clock_class *clock)
{
	if (!clock)
		return (struct ctf_timescale){ .whole = 1 };
	__int128 frequency = clock->frequency;
	__int128 cycles = (clock->offset % frequency + frequency) % frequency;
	return (struct ctf_timescale){
		.whole = SECOND / frequency,
		.fraction = (((SECOND % frequency) << 64) + frequency - 1) / frequency,
		.cycles = cycles,
		.nanoseconds = (clock->offset_seconds + (clock->offset - cycles) / frequency) * SECOND,
	};
}

static inline int64_t ctf_timescale_apply(const struct ctf_timescale *scale, uint64_t value)
{
	uint64_t cycles = value + scale->cycles;
	return (int64_t)(scale->nanoseconds + cycles * scale->whole +
			 (uint64_t)((unsigned __int128)cycles * scale->fraction >> 64));
}
