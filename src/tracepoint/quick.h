/* The usual hit, which a port writes in assembly: a compact header, in a sub-buffer that has room; or an
 * addition to a row that is there. */
#pragma once

#include "runtime/table.h"

/* What the usual hit needs of lane 0 of a channel. With no CPUs, every hit fails. It has no padding. */
struct shortcut {
	const uint32_t *generation;
	struct ring *rings;
	uint8_t *data;
	uint64_t ring_size;
	uint64_t size_limit;
	uint64_t sub_buffer_mask;
	uint32_t ring_mask;
	uint32_t cpu_count;
	/* Of the tables, if it has any. */
	struct table *tables;
	uint64_t table_size;
	uint64_t log_offset;
	uint32_t log_mask;
	uint32_t hash_shift;
};

/* What the usual hit needs of a struct row_shape. Sizes and offsets are in bytes. */
struct quick_form {
	uint32_t key_offset;
	uint32_t copy_size; /* of the measures */
	uint32_t histograms;
	uint32_t signs;
};

/* One hit's row. It needs no count, and only the first copy of its measures, without their bounds. */
struct quick_row {
	const struct row *row;
	uint64_t hash;
	uint64_t size;
	struct quick_form form;
};

/* A row with no measures, whose key is one word at most. `at` is its offset; with none, the tag serves. */
struct quick_key {
	uint64_t hash;
	uint64_t tag;
	uint64_t word;
	uint64_t at;
};

/*
 * Writes the event in one rseq section, if the slot is still in that generation. False, with nothing
 * committed, if the hit is not the usual one. It reads the shortcut only inside the section, since a signal
 * handler may fork, and the child has other mappings. `rseq` is an offset from the thread pointer.
 */
static inline bool quick_write(const struct shortcut *shortcut, ptrdiff_t rseq, uint32_t generation,
			       uint64_t writer, uint32_t id, const void *bytes, size_t size);

/* The same for a hit that is counted. It succeeds only if the table has an open row with the same key. */
static inline bool quick_add(const struct shortcut *shortcut, ptrdiff_t rseq, uint32_t generation,
			     const struct quick_row *own);
static inline bool quick_count(const struct shortcut *shortcut, ptrdiff_t rseq, uint32_t generation,
			       struct quick_key own);

/* Raises no floating-point exception, and leaves their flags as they were. */
static inline double quietly_narrowed(long double value);

/* The kernel kills a thread whose last section has been unloaded, so none is left behind. */
static inline void quick_leave(struct rseq *rseq)
{
	__atomic_store_n(&rseq->rseq_cs, 0, __ATOMIC_RELAXED);
}

#if defined(__x86_64__)
#include "tracepoint/x86_64/quick.h"
#else
#error "libsonde has not been ported to this architecture"
#endif
