/*
 * The code and data that Sonde writes into a process. Each piece is a *chunk*, and lies in an *arena*: a
 * mapping within a jump's reach of the object that it serves.
 *
 * A chunk is never changed or freed, since a thread may be in it at any time. One that is needed again is
 * found by its hash. A trampoline's chunk also records the bytes that its patch replaces, so that any later
 * Sonde can restore them. Every version must therefore be able to read these structs: see runtime/ledger.h.
 */
#pragma once

#include "arch/patch.h"
#include "base/map.h"
#include "process/patching/frame_tables.h"

struct recorded_write {
	uint64_t address;
	uint64_t size;
	uint8_t original[PATCH_WRITE_LIMIT];
	uint8_t patched[PATCH_WRITE_LIMIT];
};

/* A USDT semaphore counts its tracers. Sonde sets one high bit instead of counting, so that it does no harm
 * if the Sonde after a killed one sets or clears it again. */
#define SEMAPHORE_BIT 0x4000

struct semaphores {
	uint64_t addresses[6]; /* 0 after the last */
};

/* The jumps into one trampoline, and the one back. It is in force while the process has all its writes. */
struct patch_record {
	uint64_t trampoline;
	uint64_t resume;       /* where the trampoline leads back to, */
	uint64_t resume_fixup; /* by the distance stored here; 0 if it never does */
	uint64_t write_count;
	struct recorded_write writes[2]; /* the last is at the site; one before it is an island */
	struct semaphores semaphores;
};

struct code_store {
	struct map chunks; /* from hash to address */
	VEC(struct patch_record) records;
	struct buffer unwritten[LEDGER_ARENAS]; /* what follows each arena's used part */
	struct arena_tables
		*tables[LEDGER_ARENAS]; /* NULL for an arena that has none, and gets no more code */
};

struct code_reach {
	uint64_t start; /* of the module whose code a chunk refers to */
	uint64_t end;
};

struct error *code_store_load(struct code_store *store, const struct target *target);
void code_store_deinit(struct code_store *store);
/* Gives the address that the fragment will have after code_store_flush(). May map a new arena. */
struct error *code_store_put(struct code_store *store, struct target *target, struct code_reach reach,
			     const struct fragment *fragment, uint64_t *address);
struct error *code_store_put_trampoline(struct code_store *store, struct target *target,
					struct code_reach reach, struct code *code,
					const struct trampoline_request *request,
					const struct trampoline *trampoline,
					const struct semaphores *semaphores, uint64_t *address);
/* Holds a thread for a moment, if there is anything to write. */
struct error *code_store_flush(struct code_store *store, struct target *target);
