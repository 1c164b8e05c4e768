/*
 * Finds the most frequent values of a field in bounded memory. Counts are exact until the table is full. Then
 * the rarest values are forgotten, and the count of one that comes later is known only between two bounds.
 *
 * From then on, an array of counters, the sieve, keeps rare values out of the table, which is much quicker
 * than forgetting them again. A value only raises the cell for its hash, until that cell is well above the
 * average.
 */
#pragma once

#include "analyze/symbols.h"
#include "base/buffer.h"

#define TALLY_TEXT_LIMIT 200

struct tally_entry {
	uint64_t key; /* the number, or the hash of the text, or of an address with its name */
	uint64_t count;
	uint64_t doubt; /* it may have been seen this many times more */
	uint32_t text;	/* an offset in `texts`, where a named address is also kept */
	uint16_t text_size;
	bool is_cut;
};

struct tally {
	const struct ctf_field *field;
	int64_t *budget; /* the bytes by which all tallies may still grow */
	struct tally_entry *entries;
	uint16_t *places; /* from a hash to an entry's number plus one */
	uint32_t count;
	uint32_t capacity;
	uint32_t shift;	    /* from a hash to a place */
	uint64_t forgotten; /* no value outside the table got past the sieve more often */
	uint64_t forgotten_total;
	uint32_t *sieve; /* or NULL; a cell has its top bit set if one of its values is in the table */
	uint32_t share;	 /* a value enters the table only once its cell has reached this */
	uint64_t sifted;
	struct buffer texts;
};

void tally_init(struct tally *tally, const struct ctf_field *field, int64_t *budget);
void tally_deinit(struct tally *tally);
void tally_add_numbers(struct tally *tally, const uint64_t *numbers, size_t count);
void tally_add_text(struct tally *tally, const struct ctf_value *value, bool is_cut);
/*
 * Counts an address that has a name, and returns false for any other value. It is counted apart from the same
 * address with another name or none, as in another process or after a dlclose().
 */
bool tally_add_named(struct tally *tally, const struct ctf_value *value, const struct address_space *space);

uint64_t tally_total(const struct tally *tally);
/* Fills `top` with up to `limit` entries, the most frequent first, and returns how many. */
size_t tally_top(const struct tally *tally, struct tally_entry *top, size_t limit);
/* `space` becomes one in which the value has the name that it was counted with, or none. */
struct ctf_value tally_value(const struct tally *tally, const struct tally_entry *entry,
			     struct address_space *space);
