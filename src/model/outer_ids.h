/*
 * A process in another PID namespace has two ids for each thread: its own, and the *outer* one that Sonde
 * sees. Events carry the outer ones, but no system call tells them to the process. So Sonde writes them into
 * a table there. Each entry is one word, and so is never seen half written. A pid is its first thread's id.
 */
#pragma once

#include <stdint.h>

/* An empty entry is 0. */
#define OUTER_ID_ENTRY(own, outer) ((uint64_t)(uint32_t)(outer) << 32 | (uint32_t)(own))
#define OUTER_ID_WAYS 8

/* The places of an id's entry in a table whose size is a power of two. Generated code tries only way 0. */
static inline uint32_t outer_id_place(uint32_t own, uint32_t way, uint32_t size)
{
	return (own ^ way) % size;
}

/* Returns the entry, or 0. */
static inline uint64_t outer_id_find(const uint64_t *table, uint32_t size, uint32_t own)
{
	for (uint32_t way = 0; way < OUTER_ID_WAYS; way++) {
		uint64_t entry = __atomic_load_n(&table[outer_id_place(own, way, size)], __ATOMIC_ACQUIRE);
		if ((uint32_t)entry == own)
			return entry;
	}
	return 0;
}

/* For a new thread, whose own id may have been another's. */
static inline void outer_id_forget(uint64_t *table, uint32_t size, uint32_t own)
{
	for (uint32_t way = 0; way < OUTER_ID_WAYS; way++) {
		uint64_t *place = &table[outer_id_place(own, way, size)];
		uint64_t entry = __atomic_load_n(place, __ATOMIC_ACQUIRE);
		if ((uint32_t)entry == own)
			__sync_bool_compare_and_swap(place, entry, 0);
	}
}
