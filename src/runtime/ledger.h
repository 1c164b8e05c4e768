/*
 * What Sonde has put into a process, kept in that process, so that a forked child carries its own record and
 * the next Sonde can undo what a killed one left. Every version of Sonde must be able to read it: add fields
 * at the end, and change `version` only if the old ones no longer tell the truth.
 *
 * The runtime lies in a mapping of code that begins with the ledger's `magic` and `version`. In version 1 the
 * rest follows there. Since version 2 the whole ledger lies in the page before, which is writable, so that it
 * can be saved by one write with no thread held.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/channel.h"

#define LEDGER_MAGIC "sonde ledger\0\0\0"
#define LEDGER_VERSION 2
#define LEDGER_DISTANCE ((uint64_t)4096) /* runtime.ld has the same number */
#define LEDGER_HEADING_SIZE offsetof(struct ledger, is_retired)
#define LEDGER_RANGES 48
#define LEDGER_ARENAS 160
#define LEDGER_MARKS 16

struct ledger_owner {
	uint32_t pid; /* 0 for none */
	uint32_t unused;
	uint64_t pid_namespace;
	uint64_t start_time;
};

/* A range for shared memory. Once it is released, anonymous memory covers it, or only its start. */
struct shared_range {
	uint64_t address;
	uint64_t size;
	uint64_t inode; /* 0 while anonymous */
};

/* Code that Sonde wrote: see code_store.h. */
struct ledger_arena {
	uint64_t address;
	uint32_t size;
	uint32_t used;
};

struct ledger {
	char magic[16];
	uint32_t version;
	uint32_t is_retired; /* a later one, beside another runtime, has taken over */
	uint64_t runtime_hash;
	struct ledger_owner owner;
	uint64_t applied; /* a hash of the probes and objects that the patches now serve */
	uint32_t range_count;
	uint32_t arena_count;
	char path[64]; /* room for a file name that the process is to open */
	struct shared_range ranges[LEDGER_RANGES];
	struct ledger_arena arenas[LEDGER_ARENAS];
	uint8_t is_launched;	  /* by `sonde run`, or descended from such a process */
	uint8_t is_loading;	  /* between its exec and the end of the loader's work */
	uint8_t has_memory_hooks; /* every one that direct reads need */
	/* Unless 0, the address of 16 bits that must be zeroed before any patch is changed. */
	uint64_t enable_id_address;
	uint64_t lookup_trampolines[2]; /* in a static program, for each enum lookup_function; or 0 */
	uint32_t highest_event_id;	/* of any hook in the arenas */
	uint32_t user;			/* whose buffers it has */
	uint64_t patched_text;		/* the list of the patches that are in force, or 0 */
	uint32_t marks[LEDGER_MARKS];	/* of the process sets whose rules it has, and then zeroes */
};

/* How much of the start of a channel a hook may read, even when its event is off. */
static inline uint64_t ledger_switches_size(const struct ledger *ledger)
{
	return (ledger->highest_event_id * sizeof(uint32_t) / MACHINE_MAX_PAGE + 1) * MACHINE_MAX_PAGE;
}

/* Whether a released range may be cut down. If the program then maps the freed part, the next recording needs
 * another range, so this stops before the ledger runs out of them. */
static inline bool ledger_can_shrink(const struct ledger *ledger, const struct shared_range *range)
{
	return !range->inode && range->size > sizeof(struct channel_header) &&
	       ledger->range_count < LEDGER_RANGES / 2;
}
