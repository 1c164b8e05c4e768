/* The counts of the hits that a channel's samplers (model/sampler.h) have skipped. Thread-safe. */
#pragma once

#include "session/catalog.h"

#define SKIPS_OF_ALL SIZE_MAX

struct error *skips_add_sampler(struct catalog *catalog, uint32_t *number);
/*
 * Gives the sampler to a source, which `text` names in traces. Each of the channel's buffers has a copy of
 * it. If `own` is not NULL there are no such buffers, and that is set to one in Sonde's memory.
 */
void skips_assign(struct catalog *catalog, uint32_t number, size_t source, const char *text,
		  struct sampler **own);
/* Of one source, or with SKIPS_OF_ALL, of all. */
uint64_t skips_count(struct catalog *catalog, size_t source);
/* Notes in the trace those that no trace has yet. Unless `consumes`, the next trace gets them too. */
void skips_write(struct catalog *catalog, struct ctf_writer *writer_or_null, uint64_t time, bool consumes);
