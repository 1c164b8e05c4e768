/*
 * Adds one hit to a table, in every case that generated code leaves alone: a missing value, a sum that
 * overflows, a crowded index, a full table, a thread with no rseq. model/table.h has the protocol.
 *
 * Each attempt reads the table as it likes, and commits only if what it relied on is still the same.
 */
#include "runtime/table.h"

#include "runtime/lane.h"

/* One attempt's view of a table, and of the hit's own row. */
struct addition {
	struct table *table;
	unsigned shift;
	uint64_t head;
	uint64_t open_from;
	const struct row *own;
	size_t size;
	size_t key_at;
	size_t key_end;
	uint64_t hash;
};

static struct row *row_at(const struct addition *addition, uint64_t position)
{
	return (struct row *)((uint8_t *)addition->table + table_log_offset(addition->shift) +
			      (position & table_mask(addition->shift)));
}

static bool has_own_key(const struct addition *addition, const struct row *row)
{
	for (size_t at = addition->key_at; at < addition->key_end; at++) {
		if (row->words[at] != addition->own->words[at])
			return false;
	}
	return row->tag == addition->own->tag;
}

/* Returns the open row with the hit's key, or NULL. `*place` becomes its place in the index, or else a free
 * place, or else that of the oldest row. */
static struct row *find_row(const struct addition *addition, uint64_t **place)
{
	uint64_t *first = &addition->table->index[addition->hash >> table_hash_shift(addition->shift)];
	uint64_t *oldest = first;
	for (*place = first; *place < first + TABLE_WAYS; ++*place) {
		uint64_t position = load(*place);
		if (position <= addition->open_from || position > addition->head)
			return NULL;
		if (has_own_key(addition, row_at(addition, position)))
			return row_at(addition, position);
		oldest = position < load(oldest) ? *place : oldest;
	}
	*place = oldest;
	return NULL;
}

/* False if a sum would overflow. The hit then begins a new row, and the reader adds the two. */
static bool combine(struct row_shape shape, const uint64_t *old, const uint64_t *own, uint64_t *combined)
{
	for (unsigned measure = 0, at = 0; measure < shape.measure_count; measure++) {
		int64_t signed_sum;
		bool overflows = __builtin_add_overflow(old[at], own[at], &combined[at]);
		if (shape.signs >> measure & 1)
			overflows = __builtin_add_overflow((int64_t)old[at], (int64_t)own[at], &signed_sum);
		if (overflows)
			return false;
		/* The values of one bucket have one sign, so they can be compared as unsigned. */
		if (row_has_histogram(shape, measure)) {
			combined[at + 1] = old[at + 1] < own[at] ? old[at + 1] : own[at];
			combined[at + 2] = old[at + 2] > own[at] ? old[at + 2] : own[at];
			at += 2;
		}
		at++;
	}
	return true;
}

static enum attempt append(const struct addition *addition, const struct lane *lane, uint64_t *place)
{
	struct table *table = addition->table;
	uint64_t head = addition->head;
	uint64_t unused;
	if (head - load(&table->tail) >= table_room(addition->shift, addition->own->tag & ROW_IS_OTHER))
		return load(&table->head) == head ? FULL : AGAIN;
	if (!lane_commit(lane, &(struct rseq_commit){ &table->head, head, &unused, row_at(addition, head),
						      addition->own, addition->size, &table->head,
						      head + addition->size, NULL, 0 }))
		return AGAIN;
	store(place, head + 1);
	return WRITTEN;
}

static enum attempt try_to_add(struct ring_entry *entry, const struct lane *lane)
{
	struct row_shape shape = entry->shape;
	struct table *table =
		channel_table(entry->channel, entry->geometry, (size_t)(lane->ring - entry->channel->rings));
	struct addition addition = { .table = table,
				     .shift = entry->geometry.table_shift,
				     .head = load(&table->head),
				     .open_from = load(&table->open_from),
				     .own = (const struct row *)entry->payload,
				     .key_at = row_key_at(shape),
				     .hash = row_hash((const struct row *)entry->payload, shape) };
	addition.size = row_size(shape, ROW_BYTES(addition.own->tag));
	addition.key_end = (addition.size - sizeof(struct row)) / sizeof(uint64_t);
	if (!entry_is_on(entry))
		return WRITTEN; /* the recording ended meanwhile */

	uint64_t combined[3 * ROW_VALUE_LIMIT];
	uint64_t unused;
	if (load(&table->seen) != addition.open_from &&
	    !lane_commit(lane,
			 &(struct rseq_commit){ &table->open_from, addition.open_from, &unused,
						.committed = &table->seen, .value = addition.open_from }))
		return AGAIN;
	uint64_t *place;
	struct row *row = find_row(&addition, &place);
	uint64_t count = row ? load(&row->count) : 0;
	unsigned copy_size = row_measures_at(shape, 1);
	if (!row || !combine(shape, row->words + count % 2 * copy_size, addition.own->words, combined))
		return append(&addition, lane, place);
	return lane_commit(lane, &(struct rseq_commit){ &row->count, count, &unused,
							row->words + (count + 1) % 2 * copy_size, combined,
							copy_size * sizeof(uint64_t), &row->count, count + 1,
							&table->open_from, addition.open_from })
		       ? WRITTEN
		       : AGAIN;
}

void table_add(struct ring_entry *entry, struct rseq *rseq)
{
	if (!lane_deliver(entry, rseq, try_to_add))
		return;
	struct row *row = (struct row *)entry->payload;
	row->tag = ROW_ID(row->tag) | (row->tag & ROW_LACKS_ALL_MEASURES) | ROW_IS_OTHER;
	for (unsigned at = row_key_at(entry->shape); at < row_bucket_at(entry->shape, 0); at++)
		store(&row->words[at], 0);
	/* It has waited once already. */
	entry->geometry.mode = CHANNEL_DISCARD;
	if (lane_deliver(entry, rseq, try_to_add))
		ring_lose(entry);
}
