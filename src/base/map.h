/* A hash table from 64-bit keys to values that are not 0, and the hash that makes such keys. A zeroed map is
 * empty. */
#pragma once

#include "base/memory.h"

struct map_entry {
	uint64_t key;
	uintptr_t value;
};

struct map {
	struct map_entry *entries;
	size_t count;
	size_t capacity;
};

void map_deinit(struct map *map);
/* Returns 0 if the key is absent. */
uintptr_t map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, uintptr_t value);
void map_remove(struct map *map, uint64_t key);

/* `entry` points at each entry in turn, in no particular order. */
#define map_for_each(entry, map)                                               \
	for (struct map_entry *entry = (map)->entries;                         \
	     (entry) && (entry) < (map)->entries + (map)->capacity; (entry)++) \
		if ((entry)->value)

/* To hash several things, pass each result as the next call's seed. Results are the same on every run. */
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);
uint64_t hash_text(uint64_t seed, const char *text);

static inline uint64_t hash_number(uint64_t seed, uint64_t number)
{
	uint64_t mixed = (seed + 0x9e3779b97f4a7c15) * 0xd1342543de82ef95 ^ number;
	mixed = (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 29) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 32;
}
