/*
 * A recorder's slot in one program's registry: its rings, and its filters for the program's events. The
 * program is never stopped, so a slot's pages may be freed or reused only when no hit is still writing there.
 * This is the recorder's side of the protocol in model/registry.h.
 */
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
	struct map blocks; /* from the hash of a filter and contexts to the offset of their ops */
};

/* Opens a free one of `slots`, which are all the file's, and gives its channel to the recorder. */
struct error *slot_open(struct registry_file *file, struct slot slots[REGISTRY_SLOTS],
			struct recorder *recorder, struct slot **opened);
struct error *slot_enable(struct slot *slot, const struct registered_event *event, uint32_t id,
			  struct program filter, struct program context,
			  const struct registry_aggregate *aggregate_or_null,
			  const struct hit_choice *choice);
/* Returns whether it was on. */
bool slot_disable(const struct slot *slot, const struct registered_event *event);
/* Tells writers that wait for room that the recorder lives. */
void slot_beat(const struct slot *slot);
/* Waits for the hits that have counted themselves into the slot. Returns false at the deadline. */
bool slot_await_quiet(const struct slot *slot, uint64_t deadline);
/* Waits for the hits that are one rseq section, and so not counted, in all slots at once. */
void slot_await_uncounted(void);
/* For when the program has ended: frees the slot, and leaves its channel to the recorder. */
void slot_hand_over(struct slot *slot);
/* For when the recorder ends: the first switches everything off, and the second frees the memory. */
void slot_close(const struct slot *slot);
void slot_free(struct slot *slot, bool is_quiet);
/* Switches off what killed recorders left on. This engine must have none of the file's slots open. */
void slots_clear_up(struct registry_file *file);

#define SLOT_TIMEOUT (50 * MILLISECOND)
/* Tells the program the id that Sonde sees for one of its threads. */
void slot_tell_outer_id(const struct slot *slot, uint32_t own, pid_t outer);
