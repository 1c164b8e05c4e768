#include "session/user/runs.h"

#include <stddef.h>

#include "model/record.h"

#define WORD sizeof(uint64_t)
#define EACH_BYTE 0x0101010101010101U

/* Returns the catalog's entry for the next event, or NULL unless that is a usual one. */
static inline struct catalog_entry *next_entry(const struct run *run, const catalog_entries *entries,
					       struct record_compact *header)
{
	if (!run->room || (size_t)(run->end - run->at) < sizeof(*header))
		return NULL;
	memcpy(header, run->at, sizeof(*header));
	bool is_usual = header->id < MIN(entries->count, RECORD_PADDING - 1) &&
			header->time_low >= run->time && header->time_low <= run->latest;
	return is_usual ? &entries->items[header->id] : NULL;
}

static inline void put_time(const struct run *run, uint8_t *event, uint32_t time_low)
{
	uint32_t converted = (uint32_t)((time_low * run->scale + run->bias) >> 32);
	memcpy(event + offsetof(struct record_compact, time_low), &converted, sizeof(converted));
}

/* Events of one kind need no look-up, so the processor can run ahead. */
static inline bool pass_fixed(struct run *run, struct catalog_entry *entry, uint16_t id)
{
	size_t size = sizeof(struct record_compact) + (size_t)entry->size;
	uint64_t room = run->room;
	for (struct record_compact header; size <= (size_t)(run->end - run->at) && run->room; run->room--) {
		memcpy(&header, run->at, sizeof(header));
		if (header.id != id || header.time_low < run->time || header.time_low > run->latest)
			break;
		put_time(run, (uint8_t *)run->at, header.time_low);
		run->time = header.time_low;
		run->at += size;
	}
	entry->count += room - run->room;
	return room != run->room;
}

/* A copy by whole words, which may run a little over at either side. */
struct mover {
	const uint8_t *from;
	const uint8_t *from_end;
	uint8_t *to;
	const uint8_t *to_end;
};

static inline bool can_move(const struct mover *mover, size_t size)
{
	return (ptrdiff_t)(size + WORD) <= MIN(mover->from_end - mover->from, mover->to_end - mover->to);
}

static inline uint64_t copy_word(const struct mover *mover, size_t offset)
{
	uint64_t word;
	memcpy(&word, mover->from + offset, WORD);
	memcpy(mover->to + offset, &word, WORD);
	return word;
}

static inline void advance(struct mover *mover, size_t size)
{
	mover->from += size;
	mover->to += size;
}

static inline bool move_bytes(struct mover *mover, size_t size)
{
	if (!can_move(mover, size))
		return false;
	for (size_t done = 0; done < size; done += WORD)
		copy_word(mover, done);
	advance(mover, size);
	return true;
}

static inline bool move_string(struct mover *mover)
{
	for (; can_move(mover, 0); advance(mover, WORD)) {
		uint64_t word = copy_word(mover, 0);
		uint64_t zeroes = (word - EACH_BYTE) & ~word & EACH_BYTE << 7;
		if (zeroes) {
			advance(mover, (size_t)__builtin_ctzll(zeroes) / 8 + 1);
			return true;
		}
	}
	return false;
}

static inline bool move_sequence(struct mover *mover, size_t element_size)
{
	uint32_t count;
	if (!move_bytes(mover, sizeof(count)))
		return false;
	memcpy(&count, mover->to - sizeof(count), sizeof(count));
	size_t size = count * element_size;
	if (mover->from != mover->to || !can_move(mover, size))
		return move_bytes(mover, size);
	advance(mover, size);
	return true;
}

/* Copies an event's fields, and drops their status bytes if it has a plain twin. */
static inline bool move_fields(struct mover *mover, const struct catalog_entry *entry)
{
	const struct stride *last = entry->strides + entry->stride_count;
	for (const struct stride *stride = entry->strides; stride < last; stride++) {
		if (!move_bytes(mover, stride->size) || stride->then >= THEN_REPEAT ||
		    (stride->then == THEN_SEQUENCE && !move_sequence(mover, stride->element_size)) ||
		    (stride->then == THEN_STRING && !move_string(mover)))
			return false;
		if (stride->then == THEN_STATUS && (!entry->has_plain_twin || *mover->from++ != VALUE_OK))
			return false;
	}
	return true;
}

static inline bool pass_varying(struct run *run, struct catalog_entry *entry, struct record_compact header)
{
	/* The copy may not damage the event, which can still turn out not to be a usual one. */
	bool stays = run->kept == run->at && !entry->has_plain_twin;
	struct mover mover = { run->at, run->end, run->kept, stays ? run->end : run->at };
	if (!move_bytes(&mover, sizeof(header)) || !move_fields(&mover, entry))
		return false;
	header.id += entry->has_plain_twin;
	memcpy(run->kept, &header.id, sizeof(header.id));
	put_time(run, run->kept, header.time_low);
	run->at = mover.from;
	run->kept = mover.to;
	run->time = header.time_low;
	run->room--;
	entry->count++;
	return true;
}

static inline void keep_since(struct run *run, const uint8_t *start)
{
	if (run->kept != start && run->at != start)
		memmove(run->kept, start, (size_t)(run->at - start));
	run->kept += run->at - start;
}

void run_walk(struct run *given, const catalog_entries *entries)
{
	struct run run = *given;
	struct record_compact header;
	struct catalog_entry *entry;
	do {
		const uint8_t *start = run.at;
		while ((entry = next_entry(&run, entries, &header)) && pass_fixed(&run, entry, header.id))
			continue;
		keep_since(&run, start);
	} while (entry && entry->size == SIZE_VARIES && pass_varying(&run, entry, header));
	*given = run;
}
