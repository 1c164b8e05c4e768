/* A recorder's slot in one program's registry. */
#pragma once

#include "base/map.h"
#include "model/program.h"
#include "session/channel.h"
#include "session/programs/registry_file.h"

struct slot {
	struct registry_file *file;
	unsigned number;
	struct recorder *recorder;		 /* NULL while the slot is not this engine's */
	struct channel *channel;		 /* which the recorder owns */
	uint32_t leaked[REGISTRY_WRITER_COUNTS]; /* hits that were counted, and will never end */
	uint32_t ops_end;
	struct map blocks; /* from their hash to their offset */
};

/* Takes one of the file's slots, where `slots` are all of them, and gives its channel to the recorder. */
struct error *slot_open(struct registry_file *file, struct slot slots[REGISTRY_SLOTS],
			struct recorder *recorder, struct slot **opened);
struct error *slot_enable(struct slot *slot, const struct registered_event *event, uint32_t id,
			  struct program filter, struct program context);
/* Returns whether it was on. */
bool slot_disable(const struct slot *slot, const struct registered_event *event);
/* Tells writers that wait for room that the recorder lives. */
void slot_beat(const struct slot *slot);
/* Waits, until the deadline at most, for the hits that are counted: see slot_await_uncounted(). */
bool slot_await_quiet(const struct slot *slot, uint64_t deadline);
/* Waits for the other hits, in all slots at once. */
void slot_await_uncounted(void);
/* When its program has ended: the recorder keeps the channel until it has no more use for it. */
void slot_hand_over(struct slot *slot);
/* When its recorder ends: switches everything off, and then slot_free() gives the memory back. */
void slot_close(const struct slot *slot);
void slot_free(struct slot *slot, bool is_quiet);
/* Switches off what recorders that were killed left on. None of the file's slots may be this engine's. */
void slots_clear_up(struct registry_file *file);

#define SLOT_TIMEOUT (50 * MILLISECOND)
