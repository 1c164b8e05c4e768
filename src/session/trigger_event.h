/* Writes the hit that caused a snapshot or a stop to a recorder's trace, as the event `sonde:trigger`. */
#pragma once

#include "session/state.h"

/* Both need the recorder's lock. The writer must be given the catalog's events in between. */
struct error *trigger_event_declare(struct recorder *recorder, const struct hit *hit, uint32_t *id);
struct error *trigger_event_write(const struct recorder *recorder, struct ctf_writer *writer, uint32_t id,
				  const struct hit *hit);
