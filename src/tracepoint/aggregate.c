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

static bool set_numbers(const struct hit *hit, const struct registry_aggregate *aggregate, struct row *row)
{
	for (unsigned i = 0; i < aggregate->shape.word_count + aggregate->shape.measure_count; i++) {
		struct stored_field field;
		uint64_t value = 0;
		if (!hit_find_field(hit, aggregate->numbers[i], &field) || field.size - 1 >= sizeof(value))
			return false;
		for (size_t at = field.size; at--;)
			value = value << 8 | hit->fields[field.offset + at];
		unsigned spare = 64 - 8 * (unsigned)field.size;
		if (kind_fields(hit->kind)[aggregate->numbers[i]].flags & REGISTRY_SIGNED)
			value = (uint64_t)((int64_t)(value << spare) >> spare);
		row_set(row, aggregate->shape, i, VALUE_OK, value);
	}
	return true;
}

/* The contexts, which lie just before the fields, and the keys that are no single numbers. */
struct key_bytes {
	struct stored_field fields[ROW_VALUE_LIMIT];
	size_t context_size;
	size_t size;
};

static bool count_in(const struct hit *hit, const struct registry_aggregate *aggregate,
		     const struct key_bytes *key, struct ring_entry *entry, struct row *row)
{
	row_begin(row, aggregate->shape, aggregate->id, entry->writer);
	if (!set_numbers(hit, aggregate, row))
		return false;
	uint8_t *to = row_bytes(row, aggregate->shape);
	if (key->context_size)
		to = mempcpy(to, hit->fields - key->context_size, key->context_size);
	for (unsigned i = 0; i < aggregate->byte_field_count; i++)
		to = mempcpy(to, hit->fields + key->fields[i].offset, key->fields[i].size);
	row_end(row, aggregate->shape, key->size);
	entry->shape = aggregate->shape;
	entry->payload = (uint8_t *)row;
	table_add(entry, thread_rseq());
	return true;
}

bool aggregate_hit(const struct hit *hit, const struct slot_mapping *mapping, uint32_t offset,
		   size_t context_size, struct ring_entry *entry)
{
	struct registry_aggregate aggregate;
	struct key_bytes key = { .context_size = context_size, .size = context_size };
	if (!entry->geometry.table_shift || !read_aggregate(mapping, offset, &aggregate))
		return false;
	for (unsigned i = 0; i < aggregate.byte_field_count; i++) {
		if (!hit_find_field(hit, aggregate.byte_fields[i], &key.fields[i]))
			return false;
		key.size += key.fields[i].size;
	}
	size_t room = row_room(aggregate.shape, key.size);
	uint64_t on_stack[ROW_ON_STACK / sizeof(uint64_t)];
	if (room <= sizeof(on_stack))
		return count_in(hit, &aggregate, &key, entry, (struct row *)on_stack);
	if (room > TABLE_ROW_LIMIT)
		return false;
	struct scratch scratch;
	uint8_t *memory = scratch_get(&scratch, room);
	bool is_counted = memory && count_in(hit, &aggregate, &key, entry, (struct row *)memory);
	scratch_put(&scratch);
	return is_counted;
}
