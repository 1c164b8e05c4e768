/*
 * A table: where hits are counted in shared memory, instead of being recorded. Each ring of a channel may
 * have one, with the same writers: one at a time, by rseq or by the lane's lock.
 *
 * The problem is that a hit must change several numbers and may be cut off anywhere, and that the recorder
 * must read and free entries without stopping anybody. So a table is a circular log of *rows*, with a hash
 * index that is only a hint. A hit makes a row of its own, with a count of 1. If the index leads to an open
 * row with the same key, it adds to that one; otherwise it appends its own. Either way one last store commits
 * it: to the row's count, or to the log's head. Two rows may have one key, since readers add them up.
 *
 * A histogram is many rows, since the bucket of the value is a part of the key.
 *
 * The recorder *closes* the rows so far by raising `open_from`. A hit that is under way may still add to one
 * of them, so they are freed only once a later hit has copied `open_from` to `seen`. Until then the recorder
 * reads them again, and reports what has been added (session/aggregating/harvest.c).
 *
 * Positions are counts of bytes that never wrap. Any traced program can write anything here, so each side
 * masks them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TABLE_SMALLEST_SHIFT 17 /* of the log's size */
#define TABLE_LARGEST_SHIFT 26
#define TABLE_WAYS 8 /* the places in the index that a key may have */
#define TABLE_HASH_FACTOR 0x9e3779b97f4a7c15

#define TABLE_ROW_LIMIT 8192
#define ROW_VALUE_LIMIT 4 /* of words, and of measures */

/* The index and then the log follow. A row that begins near the log's end runs on past it. */
struct table {
	_Alignas(64) uint64_t head; /* the writers': where the next row goes */
	uint64_t seen;		    /* the writers' */
	uint64_t open_from;	    /* the recorder's */
	uint64_t tail;		    /* the recorder's: the room before this is free */
	/* Where generated code makes the hit's own row. */
	_Alignas(64) uint64_t own[TABLE_ROW_LIMIT / sizeof(uint64_t)];
	/* Each is a row's position plus 1. One that does not name an open row is free. */
	_Alignas(64) uint64_t index[];
};

static inline size_t table_log_offset(unsigned shift)
{
	return sizeof(struct table) + ((size_t)1 << shift) / 4 + TABLE_WAYS * sizeof(uint64_t);
}

static inline size_t table_size(unsigned shift)
{
	return shift ? table_log_offset(shift) + ((size_t)1 << shift) + TABLE_ROW_LIMIT : 0;
}

/* Turns a position, or an entry of the index, into an offset in the log. */
static inline uint64_t table_mask(unsigned shift)
{
	return ((uint64_t)1 << shift) - sizeof(uint64_t);
}

/* Shifting a hash down by this gives the first of the key's TABLE_WAYS places. */
static inline unsigned table_hash_shift(unsigned shift)
{
	return 64 - (shift - 5);
}

/* A row is appended only while fewer bytes than this are in use. The last quarter is kept for ROW_IS_OTHER.
 */
static inline uint64_t table_room(unsigned shift, bool is_other)
{
	uint64_t size = (uint64_t)1 << shift;
	return is_other ? size - TABLE_ROW_LIMIT : size / 4 * 3;
}

enum row_writer {
	ROW_OF_ANYBODY,
	ROW_OF_PROCESS, /* the key has WRITER(pid, 0) */
	ROW_OF_THREAD,
};

/* What the rows of one event hold. It has no padding. */
struct row_shape {
	uint8_t writer;	    /* an enum row_writer */
	uint8_t word_count; /* the keys that are single numbers; any others are the row's bytes */
	uint8_t measure_count;
	uint8_t histograms; /* a bit for each measure; these have a minimum and a maximum after their sum */
	uint32_t signs;	    /* a bit for each measure that is signed */
};

/*
 * The words of a row are two copies of its measures, and then its key: the writer if it has one, the words, a
 * bucket for each histogram, and the bytes, padded with zeroes. The lowest bit of the count says which copy
 * of the measures holds, so a hit fills in the other and then raises the count.
 */
struct row {
	uint64_t tag;
	uint64_t count;
	uint64_t words[];
};

/* A tag has the event's id, the number of the key's bytes, and these bits. */
#define ROW_BYTES_SHIFT 18
#define ROW_ID(tag) ((uint32_t)(tag) & ((1U << ROW_BYTES_SHIFT) - 1))
#define ROW_BYTES(tag) ((uint32_t)(tag) >> ROW_BYTES_SHIFT)
#define ROW_LACKS_WORD(number) ((uint64_t)1 << (32 + (number))) /* which is then an enum value_status */
#define ROW_LACKS_MEASURE(number) ROW_LACKS_WORD(ROW_VALUE_LIMIT + (number))
#define ROW_LACKS_ALL_MEASURES (ROW_LACKS_MEASURE(ROW_VALUE_LIMIT) - ROW_LACKS_MEASURE(0))
/* It stands for hits whose own rows found no room. It has no bytes, and only its buckets are not 0. */
#define ROW_IS_OTHER ((uint64_t)1 << 63)

static inline bool row_has_histogram(struct row_shape shape, unsigned measure)
{
	return shape.histograms >> measure & 1;
}

static inline unsigned row_histograms_before(struct row_shape shape, unsigned measure)
{
	/* Digit N, from the right, is the number of bits in N. */
	return 0x4332322132212110 >> 4 * (shape.histograms & ((1U << measure) - 1)) & 0xf;
}

/* These give places among a row's words. This one is within a copy of the measures. */
static inline unsigned row_measure_at(struct row_shape shape, unsigned measure)
{
	return measure + 2 * row_histograms_before(shape, measure);
}

/* The copy of the measures that holds while the row has that count. */
static inline unsigned row_measures_at(struct row_shape shape, uint64_t count)
{
	return count % 2 ? row_measure_at(shape, shape.measure_count) : 0;
}

static inline unsigned row_key_at(struct row_shape shape)
{
	return 2 * row_measure_at(shape, shape.measure_count);
}

static inline unsigned row_word_at(struct row_shape shape, unsigned word)
{
	return row_key_at(shape) + (shape.writer != ROW_OF_ANYBODY) + word;
}

static inline unsigned row_bucket_at(struct row_shape shape, unsigned measure)
{
	return row_word_at(shape, shape.word_count) + row_histograms_before(shape, measure);
}

static inline unsigned row_bytes_at(struct row_shape shape)
{
	return row_bucket_at(shape, shape.measure_count);
}

static inline size_t row_size(struct row_shape shape, size_t bytes)
{
	return sizeof(struct row) + sizeof(uint64_t) * (row_bytes_at(shape) + (bytes + 7) / 8);
}

/* The room that making a row takes, since it is padded by storing a whole word after its bytes. */
static inline size_t row_room(struct row_shape shape, size_t bytes)
{
	return row_size(shape, bytes) + sizeof(uint64_t);
}

static inline uint64_t row_hash_words(uint64_t hash, const uint64_t *word, const uint64_t *end)
{
	for (; word < end; word++)
		hash = (hash ^ *word) * TABLE_HASH_FACTOR;
	return hash;
}

/* A key's hash begins as the event's id, and takes in each of its words. With none before the bytes, it takes
 * in a 0. */
static inline uint64_t row_hash(const struct row *row, struct row_shape shape)
{
	uint64_t hash = ROW_ID(row->tag) * (row_key_at(shape) == row_bytes_at(shape) ? TABLE_HASH_FACTOR : 1);
	return row_hash_words(hash, row->words + row_key_at(shape),
			      row->words + row_bytes_at(shape) + (ROW_BYTES(row->tag) + 7) / 8);
}

/* Values share a bucket if they have one sign, and magnitudes that agree down to this many bits after the
 * first. analyze/report/histogram.h must have no narrower buckets. */
#define ROW_BUCKET_BITS 6

static inline uint64_t row_bucket(uint64_t value, bool is_signed)
{
	uint64_t sign = is_signed ? (uint64_t)((int64_t)value >> 63) : 0;
	uint64_t magnitude = (value ^ sign) - sign;
	unsigned dropped = 63 - ROW_BUCKET_BITS - (unsigned)__builtin_clzll(magnitude | 1 << ROW_BUCKET_BITS);
	return (magnitude >> dropped << dropped) ^ sign;
}

/*
 * A harvested row is an event with these fields, besides its keys. A measure is an optional array of its sum,
 * and then perhaps its minimum and maximum; its name ends with its number in the struct aggregation.
 */
#define ROW_COUNT_FIELD "sonde:count" /* the name begins with this */
#define ROW_OTHER_FIELD "sonde:other" /* the count, in a row that has no keys since it is ROW_IS_OTHER */
#define ROW_MEASURE_FIELD "sonde:measure"
