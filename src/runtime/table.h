/* The writer's side of a table (model/table.h). Like ring.c, it is built into the runtime and libsonde. */
#pragma once

#include "model/op.h"
#include "runtime/ring.h"

#pragma GCC visibility push(hidden)

static inline uint8_t *row_bytes(struct row *row, struct row_shape shape)
{
	return (uint8_t *)&row->words[row_bytes_at(shape)];
}

/* The next three make the row of one hit, in row_room() bytes. The caller writes the key's bytes. */
static inline void row_begin(struct row *row, struct row_shape shape, uint32_t id, uint64_t writer)
{
	row->tag = id;
	row->count = 1;
	if (shape.writer != ROW_OF_ANYBODY)
		row->words[row_key_at(shape)] =
			shape.writer == ROW_OF_THREAD ? writer : WRITER(WRITER_PID(writer), 0);
}

/* `number` counts the words, and then the measures. */
static inline void row_set(struct row *row, struct row_shape shape, unsigned number, enum value_status status,
			   uint64_t value)
{
	if (number < shape.word_count) {
		row->tag |= status == VALUE_OK ? 0 : ROW_LACKS_WORD(number);
		row->words[row_word_at(shape, number)] = status == VALUE_OK ? value : status;
		return;
	}
	unsigned measure = number - shape.word_count;
	if (status != VALUE_OK) {
		row->tag |= ROW_LACKS_MEASURE(measure);
		value = 0;
	}
	/* Both copies are filled, so that no stale memory of the program's gets into the table. */
	uint64_t *even = &row->words[row_measure_at(shape, measure)];
	uint64_t *odd = even + row_measures_at(shape, 1);
	even[0] = odd[0] = value;
	if (row_has_histogram(shape, measure)) {
		even[1] = even[2] = odd[1] = odd[2] = value;
		row->words[row_bucket_at(shape, measure)] = row_bucket(value, shape.signs >> measure & 1);
	}
}

static inline void row_end(struct row *row, struct row_shape shape, size_t bytes)
{
	row->tag |= (uint64_t)bytes << ROW_BYTES_SHIFT;
	__builtin_memcpy(row_bytes(row, shape) + bytes, &(uint64_t){ 0 }, sizeof(uint64_t));
}

/*
 * Counts the hit whose row is the entry's payload, by the entry's shape. If the table is full, the row is
 * changed, and counts as ROW_IS_OTHER. Only if that fails too is it lost.
 */
void table_add(struct ring_entry *entry, struct rseq *rseq);

#pragma GCC visibility pop
