/*
 * Steps over the usual events of a copied sub-buffer: compact, in order, and with no value missing. These
 * loops set the rate at which Sonde can record. They stop at anything else, and leave it as it was.
 */
#pragma once

#include "session/catalog.h"

struct run {
	const uint8_t *at;
	const uint8_t *end;
	uint8_t *kept; /* where the events go, as the trace has them: at or below `at` */
	uint32_t time; /* the lower half of the last event's */
	uint32_t latest;
	uint64_t room; /* for so many more events */
};

void run_walk(struct run *given, const catalog_entries *entries);
