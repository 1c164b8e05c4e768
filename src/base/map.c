#include "base/map.h"

#include <string.h>

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
	uint64_t hash = hash_number(seed, size);
	size_t at = 0;
	for (uint64_t word; size - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, (const uint8_t *)bytes + at, sizeof(word));
		hash = hash_number(hash, word);
	}
	uint64_t rest = 0;
	if (at < size)
		memcpy(&rest, (const uint8_t *)bytes + at, size - at);
	return hash_number(hash, rest);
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
	size_t at = hash_number(0, key) & mask;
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
		if (((at - hash_number(0, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole] = (struct map_entry){ 0 };
	map->count--;
}
