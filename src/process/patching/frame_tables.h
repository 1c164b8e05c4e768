/* Writes the unwinding tables of Sonde's code into a process. runtime/frame_tables.h has their layout. */
#pragma once

#include "arch/frames.h"
#include "process/ptrace/target.h"
#include "runtime/frame_tables.h"

/* The tables of one arena: what the process has, and what is yet to be written after it. */
struct arena_tables {
	uint64_t address; /* 0 for an arena from a Sonde that wrote none */
	struct frame_tables head;
	struct frame_writer frames[FRAME_READERS];
	VEC(struct frame_index_entry) entries;
	VEC(struct island_frame) islands;
};

/* How much room the tables take, just before an arena of that size. */
uint64_t arena_tables_size(uint64_t arena_size);
/* For an arena that was just mapped. Holds a thread. */
struct error *arena_tables_create(struct target *target, const struct ledger_arena *arena,
				  struct arena_tables **created);
/* NULL where the arena has none. */
struct arena_tables *arena_tables_load(const struct target *target, const struct ledger_arena *arena);
void arena_tables_destroy(struct arena_tables *tables);

/* Whether the fragment can be described, and an island that leads to it. */
bool arena_tables_have_room(const struct arena_tables *tables, const struct fragment *fragment);
/* Fragments come in the order of their addresses. */
void arena_tables_add(struct arena_tables *tables, uint64_t address, const struct fragment *fragment);
/* Fills in the island's index. Unwinders treat a thread there as if it were at the instruction `place`. */
void arena_tables_add_island(struct arena_tables *tables, struct island_frame island, uint64_t place);
/* Writes what was added, but does not let unwinders see it yet. A thread must be held. */
struct error *arena_tables_flush(struct arena_tables *tables, struct target *target);

/* Writes the head of the runtime's tables, before the runtime's code at `code`. A thread must be held. */
struct error *frame_root_create(struct target *target, uint64_t code);
uint64_t frame_root_address(const struct target *target);
