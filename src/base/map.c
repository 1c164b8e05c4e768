#include "base/map.h"

#include <string.h>

static inline uint64_t mix(uint64_t seed, uint64_t number)
{
	uint64_t mixed = (seed + 0x9e3779b97f4a7c15) * 0xd1342543de82ef95 ^ number;
	mixed = (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 29) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 32;
}

uint64_t hash_number(uint64_t seed, uint64_t number)
{
	return mix(seed, number);
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
	uint64_t hash = mix(seed, size);
	size_t at = 0;
	for (uint64_t word; size - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, (const uint8_t *)bytes + at, sizeof(word));
		hash = mix(hash, word);
	}
	uint64_t rest = 0;
	if (at < size)
		memcpy(&rest, (const uint8_t *)bytes + at, size - at);
	return mix(hash, rest);
}

uint64_t hash_text(uint64_t seed, const char *text)
{
	return hash_bytes(seed, text, strlen(text));
}

void map_deinit(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

static struct map_entry *entry_for(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t at = mix(0, key) & mask;
	while (map->entries[at].value && map->entries[at].key != key)
		at = (at + 1) & mask;
	return &map->entries[at];
}

uintptr_t map_get(const struct map *map, uint64_t key)
{
	return map->count ? entry_for(map, key)->value : 0;
}

static void grow(struct map *map)
{
	struct map larger = { .count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16 };
	larger.entries = xalloc(larger.capacity, sizeof(*larger.entries));
	map_for_each(entry, map)
		*entry_for(&larger, entry->key) = *entry;
	free(map->entries);
	*map = larger;
}

void map_put(struct map *map, uint64_t key, uintptr_t value)
{
	if (map->count >= map->capacity / 2)
		grow(map);
	struct map_entry *entry = entry_for(map, key);
	map->count += !entry->value;
	*entry = (struct map_entry){ key, value };
}

void map_remove(struct map *map, uint64_t key)
{
	struct map_entry *found = map->count ? entry_for(map, key) : NULL;
	if (!found || !found->value)
		return;
	/* Each later entry of the run moves into the hole, unless its search would begin past the hole. */
	size_t mask = map->capacity - 1;
	size_t hole = found - map->entries;
	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		if (((at - mix(0, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole] = (struct map_entry){ 0 };
	map->count--;
}
