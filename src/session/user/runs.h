/*
 * The fast path of ring_reader.c. It checks a run of usual events in a copied sub-buffer: those with a
 * compact header, in time order, and with no value missing. These loops set the rate at which Sonde can
 * record. They also give each event its time in the trace. They stop at any other event, and leave it as it
 * was.
 */
#pragma once

#include "session/catalog.h"

struct run {
	const uint8_t *at;
	const uint8_t *end;
	uint8_t *kept; /* where the events go, as the trace has them: at or below `at` */
	uint32_t time; /* the lower half of the last event's time */
	uint32_t latest;
	/* For the lower half of a time, that of the trace's time is (time * scale + bias) >> 32. */
	uint64_t scale;
	uint64_t bias;
	uint64_t room; /* how many more events may be taken */
};

void run_walk(struct run *given, const catalog_entries *entries);
