/* Counts a hit in a slot's table (model/table.h), as a struct registry_aggregate asks. That may be anything.
 */
#include <string.h>

#include "runtime/table.h"
#include "tracepoint/library.h"

#define ROW_ON_STACK 256

/* Reads the description that follows the ops at that offset. False if it makes no sense. */
static bool read_aggregate(const struct slot_mapping *mapping, uint32_t offset, struct registry_aggregate *to)
{
	const struct registry_ops *block = (void *)(mapping->start + offset);
	uint64_t op_count = (uint64_t)peek(&block->filter_count) + peek(&block->context_count);
	uint64_t at = offset + sizeof(*block) + op_count * sizeof(struct op);
	if (at + sizeof(*to) > REGISTRY_OPS_SIZE)
		return false;
	*to = *(const volatile struct registry_aggregate *)(mapping->start + at);
	return to->id < CHANNEL_EVENT_LIMIT && to->shape.writer <= ROW_OF_THREAD &&
	       to->shape.word_count <= ROW_VALUE_LIMIT && to->shape.measure_count <= ROW_VALUE_LIMIT &&
	       to->byte_field_count <= ROW_VALUE_LIMIT;
}

static inline uint64_t read_number(const uint8_t *at, uint64_t size, bool is_signed)
{
	uint64_t whole;
	uint32_t half;
	uint16_t quarter;
	switch (size) {
	case sizeof(whole):
		memcpy(&whole, at, sizeof(whole));
		return whole;
	case sizeof(half):
		memcpy(&half, at, sizeof(half));
		return is_signed ? (uint64_t)(int32_t)half : half;
	case sizeof(quarter):
		memcpy(&quarter, at, sizeof(quarter));
		return is_signed ? (uint64_t)(int16_t)quarter : quarter;
	default:
		return is_signed ? (uint64_t)(int8_t)*at : *at;
	}
}

/* Where a hit's row is to be made. The contexts lie just before the hit's fields. */
struct making {
	struct row *row;
	size_t room;
	size_t context_size;
	uint64_t writer;
};

/* Returns the row_room() that the row needs, and makes it if it has that. SIZE_MAX if a field is lacking. */
__attribute__((always_inline)) static inline size_t
make_row(const struct hit *hit, const struct registry_aggregate *aggregate, struct making making)
{
	struct row_shape shape = aggregate->shape;
	struct stored_field fields[ROW_VALUE_LIMIT];
	size_t bytes = making.context_size;
	for (unsigned i = 0; i < aggregate->byte_field_count; i++) {
		if (!hit_find_field(hit, aggregate->byte_fields[i], &fields[i]))
			return SIZE_MAX;
		bytes += fields[i].size;
	}
	if (row_room(shape, bytes) > making.room)
		return row_room(shape, bytes);
	row_begin(making.row, shape, aggregate->id, making.writer);
	for (unsigned i = 0; i < shape.word_count + shape.measure_count; i++) {
		struct stored_field field;
		if (!hit_find_field(hit, aggregate->numbers[i], &field) || !field.size)
			return SIZE_MAX;
		bool is_signed = kind_fields(hit->kind)[aggregate->numbers[i]].flags & REGISTRY_SIGNED;
		row_set(making.row, shape, i, VALUE_OK,
			read_number(hit->fields + field.offset, field.size, is_signed));
	}
	uint8_t *to = row_bytes(making.row, shape);
	if (making.context_size)
		to = mempcpy(to, hit->fields - making.context_size, making.context_size);
	for (unsigned i = 0; i < aggregate->byte_field_count; i++)
		to = mempcpy(to, hit->fields + fields[i].offset, fields[i].size);
	row_end(making.row, shape, bytes);
	return row_room(shape, bytes);
}

/* Returns what make_row() does. The hit has been counted if that is within the room. */
static size_t count_in(const struct hit *hit, const struct registry_aggregate *aggregate,
		       struct making making, struct ring_entry *entry)
{
	size_t needed = make_row(hit, aggregate, making);
	if (needed > making.room)
		return needed;
	entry->shape = aggregate->shape;
	entry->payload = (uint8_t *)making.row;
	table_add(entry, thread_rseq());
	return needed;
}

bool aggregate_hit(const struct hit *hit, const struct slot_mapping *mapping, uint32_t offset,
		   size_t context_size, struct ring_entry *entry)
{
	struct registry_aggregate aggregate;
	uint64_t on_stack[ROW_ON_STACK / sizeof(uint64_t)];
	struct making making = { (struct row *)on_stack, sizeof(on_stack), context_size, entry->writer };
	if (!entry->geometry.table_shift || !read_aggregate(mapping, offset, &aggregate))
		return false;
	size_t needed = count_in(hit, &aggregate, making, entry);
	if (needed <= making.room || needed > TABLE_ROW_LIMIT)
		return needed <= making.room;
	struct scratch scratch;
	making.row = (struct row *)scratch_get(&scratch, making.room = needed);
	bool is_counted = making.row && count_in(hit, &aggregate, making, entry) <= needed;
	scratch_put(&scratch);
	return is_counted;
}

void aggregate_remember(const struct kind *kind, const struct slot_mapping *mapping, unsigned slot,
			uint32_t generation, uint64_t binding)
{
	struct counting *counting = (struct counting *)&kind->counting;
	const struct registry_ops *block = (void *)(mapping->start + (binding >> 32));
	struct counting fresh = { load(&counting->version), generation, WRITER(peek(&process.pid), slot),
				  .binding = binding };
	/* Where two recorders count one event, the first keeps its place. */
	unsigned former = WRITER_TID(peek(&counting->owner)) % REGISTRY_SLOTS;
	bool is_in_use = peek(&counting->owner) == WRITER(peek(&process.pid), former) &&
			 peek(&counting->generation) == load(&file.header->slots[former].generation) &&
			 peek(&counting->binding) == load(&kind->shared->bindings[former]);
	if (is_in_use || peek(&block->filter_count) || peek(&block->context_count) ||
	    !read_aggregate(mapping, (uint32_t)(binding >> 32), &fresh.aggregate) || fresh.version % 2 ||
	    !swap_if(&counting->version, fresh.version, fresh.version + 1))
		return;
	fresh.version++;
	*counting = fresh;
	store(&counting->version, fresh.version + 1);
}

bool aggregate_quickly(const struct hit *hit, unsigned slot)
{
	const struct registry_entry *shared = hit->kind->shared;
	uint32_t version = load(&hit->kind->counting.version);
	if (!HAS_STATIC_TLS || !version)
		return false;
	const struct counting counting = hit->kind->counting;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	uint64_t route = load(&process.routes[slot]);
	uint64_t writer = known_writer;
	uint32_t pid = peek(&process.pid);
	if (version % 2 || peek(&hit->kind->counting.version) != version ||
	    counting.owner != WRITER(pid, slot) || counting.generation != route >> 32 ||
	    counting.binding != load(&shared->bindings[slot]) || !(load(&shared->switches) >> slot & 1) ||
	    writer >> WRITER_PID_SHIFT != pid)
		return false;
	const struct shortcut *shortcut = (const void *)((char *)process.shortcuts + (uint32_t)route);
	uint64_t words[ROW_ON_STACK / sizeof(uint64_t)];
	struct row *row = (struct row *)words;
	struct row_shape shape = counting.aggregate.shape;
	size_t room = make_row(hit, &counting.aggregate, (struct making){ row, sizeof(words), 0, writer });
	if (room > sizeof(words) || !shortcut->tables)
		return false;
	return quick_add(
		shortcut, rseq_offset, counting.generation,
		&(struct quick_row){ .row = row,
				     .hash = row_hash(row, shape),
				     .key_offset = sizeof(*row) + row_key_at(shape) * sizeof(uint64_t),
				     .size = room - sizeof(uint64_t),
				     .copy_size = row_measures_at(shape, 1) * sizeof(uint64_t),
				     .histograms = shape.histograms,
				     .signs = shape.signs });
}
