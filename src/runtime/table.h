/* The writer's side of a table (model/table.h). Like ring.c, it is built into the runtime and libsonde. */
#pragma once

#include "runtime/ring.h"

#pragma GCC visibility push(hidden)

/* These make the row of one hit, in row_room() bytes. The caller writes the key's bytes. */
void row_begin(struct row *row, struct row_shape shape, uint32_t id, uint64_t writer);
/* `number` counts the words, and then the measures. `status` is an enum value_status. */
void row_set(struct row *row, struct row_shape shape, unsigned number, unsigned status, uint64_t value);
void row_end(struct row *row, struct row_shape shape, size_t bytes);

static inline uint8_t *row_bytes(struct row *row, struct row_shape shape)
{
	return (uint8_t *)&row->words[row_bytes_at(shape)];
}

/*
 * Counts the hit whose row is the entry's payload, by the entry's shape. If the table is full, the row is
 * changed, and counts as ROW_IS_OTHER. Only if that fails too is it lost.
 */
void table_add(struct ring_entry *entry, struct rseq *rseq);

#pragma GCC visibility pop
