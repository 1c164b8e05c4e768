/* The trace that a recorder is writing, and how much of the catalog has been written to its metadata. */
#pragma once

#include "session/catalog.h"
#include "session/timebase.h"

struct trace_output {
	struct catalog *catalog;
	struct ctf_writer *writer; /* with none, events are counted and then dropped */
	struct timebase *timebase; /* NULL if the trace has the clock's own ticks */
	size_t declared;	   /* how many of the catalog's events the writer has */
	struct load_log_mark noted;
	size_t gaps_noted;
	uint64_t lead_noted; /* the trace is to be told of a time_lead that ends after this tick */
	uint64_t start;	     /* the time at which the recorder began */
	uint64_t recorded;
	uint64_t unwritten; /* recorded events in a packet that the writer failed on */
	uint64_t limit;	    /* the most events to record */
	uint64_t full_size; /* unless 0, the writer's size at which no more events are read */
};

/* How many more bytes the trace may take. */
static inline uint64_t output_room(const struct trace_output *output)
{
	if (!output->full_size || !output->writer)
		return UINT64_MAX;
	return output->full_size - MIN(output->full_size, ctf_writer_size(output->writer));
}

/* Gives the writer the event descriptions, loaded objects and gaps that it does not have yet. */
void output_catch_up(struct trace_output *output);
