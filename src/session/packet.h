/* Walks the events of a packet that a recorder has made, and has therefore checked. */
#pragma once

#include "model/record.h"
#include "session/catalog.h"

/* Start with the cursor over the packet's events, and the rest zeroed. */
struct packet_walk {
	struct cursor cursor;
	struct record_long header; /* of the latest event, as if it were a long one */
	const uint8_t *values;	   /* its context and fields, which end at the cursor */
};

/* Returns false at the end. */
static inline bool packet_walk_next(struct packet_walk *walk, const struct catalog *catalog)
{
	struct record_compact compact;
	struct cursor start = walk->cursor;
	if (!cursor_read(&walk->cursor, &compact, sizeof(compact)))
		return false;
	if (compact.id == RECORD_LONG) {
		walk->cursor = start;
		cursor_read(&walk->cursor, &walk->header, sizeof(walk->header));
	} else {
		walk->header.id = compact.id;
		walk->header.time += (uint32_t)(compact.time_low - walk->header.time);
	}
	walk->values = walk->cursor.at;
	return catalog_skip_event(&catalog->entries.items[walk->header.id], &walk->cursor, &(bool){ true });
}
