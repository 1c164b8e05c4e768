/*
 * Counts a hit in a slot's table (model/table.h), as a struct registry_aggregate asks. That may be anything.
 *
 * Any hit can go through runtime/table.c, once it counts itself among the slot's writers. It then leaves a
 * struct counting in its kind, if the event has no filter or context. By that the usual hit makes its row
 * without reading the slot, and adds it in one rseq section.
 */
#include <string.h>

#include "runtime/table.h"
#include "tracepoint/library.h"

#define ROW_ON_STACK 384

_Static_assert(sizeof(struct row) + (8 * ROW_VALUE_LIMIT + 2) * sizeof(uint64_t) <= ROW_ON_STACK,
	       "all but a row's bytes fit");

/* A row has no room for the stand-in of an unseen thread, so those are counted together, under 0. */
static uint64_t row_ids(const struct ring_entry *entry)
{
	struct event_ids ids = entry->ids;
	if (!ids.pid)
		return entry->writer;
	return WRITER(ids.pid < REGISTRY_UNSEEN_ID ? ids.pid : 0, ids.tid < REGISTRY_UNSEEN_ID ? ids.tid : 0);
}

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
static size_t make_row(const struct hit *hit, const struct registry_aggregate *aggregate,
		       struct making making)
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
	struct making making = { (struct row *)on_stack, sizeof(on_stack), context_size, row_ids(entry) };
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

/* Whether the field lies at the same offset in every hit. */
static bool has_fixed_place(const struct kind *kind, uint32_t index)
{
	for (const struct registry_field *field = kind_fields(kind); field <= kind_fields(kind) + index;
	     field++) {
		if (field->shape == REGISTRY_STRING || field->shape == REGISTRY_SEQUENCE ||
		    (field->flags & REGISTRY_FILTER_ONLY))
			return false;
	}
	return true;
}

/* Fills in what follows from the aggregate. False if the hit lacks one of its fields. */
static bool work_out(const struct hit *hit, struct counting *counting)
{
	struct row_shape shape = counting->aggregate.shape;
	counting->form = (struct quick_form){ sizeof(struct row) + row_key_at(shape) * sizeof(uint64_t),
					      row_measures_at(shape, 1) * sizeof(uint64_t), shape.histograms,
					      shape.signs };
	counting->size = (uint32_t)row_size(shape, 0);
	for (unsigned i = 0; i < shape.word_count + shape.measure_count; i++) {
		uint16_t index = counting->aggregate.numbers[i];
		unsigned measure = i - shape.word_count;
		bool is_word = i < shape.word_count;
		struct stored_field field;
		if (!hit_find_field(hit, index, &field) ||
		    kind_fields(hit->kind)[index].shape != REGISTRY_SCALAR)
			return false;
		counting->numbers[i] = (struct counted_number){
			.offset = has_fixed_place(hit->kind, index) && field.offset < UINT16_MAX
					  ? (uint16_t)field.offset
					  : UINT16_MAX,
			.size = (uint8_t)field.size,
			.is_signed = kind_fields(hit->kind)[index].flags & REGISTRY_SIGNED,
			.at = (uint8_t)(is_word ? row_word_at(shape, i) : row_measure_at(shape, measure)),
			.bucket_at = (uint8_t)(!is_word && row_has_histogram(shape, measure)
						       ? row_bucket_at(shape, measure)
						       : 0),
		};
	}
	return true;
}

void aggregate_remember(const struct hit *hit, const struct slot_mapping *mapping, unsigned slot,
			uint32_t generation, uint64_t binding)
{
	struct counting *counting = (struct counting *)&hit->kind->counting;
	const struct registry_ops *block = (void *)(mapping->start + (binding >> 32));
	struct counting fresh = { load(&counting->version), generation, WRITER(peek(&process.pid), slot),
				  .binding = binding };
	/* Where two recorders count one event, the first keeps its place. */
	unsigned former = WRITER_TID(peek(&counting->owner)) % REGISTRY_SLOTS;
	bool is_in_use = peek(&counting->owner) == WRITER(peek(&process.pid), former) &&
			 peek(&counting->generation) == load(&file.header->slots[former].generation) &&
			 peek(&counting->binding) == load(&hit->kind->shared->bindings[former]);
	if (is_in_use || peek(&block->filter_count) || peek(&block->context_count) ||
	    !read_aggregate(mapping, (uint32_t)(binding >> 32), &fresh.aggregate) || !work_out(hit, &fresh) ||
	    fresh.version % 2 || !swap_if(&counting->version, fresh.version, fresh.version + 1))
		return;
	fresh.version++;
	*counting = fresh;
	store(&counting->version, fresh.version + 1);
}

/* `counting` may change meanwhile, so what keeps this within the hit and the row is read only once. */
static inline bool set_numbers_quickly(const struct hit *hit, const struct counting *counting,
				       struct row *row)
{
	unsigned count =
		peek(&counting->aggregate.shape.word_count) + peek(&counting->aggregate.shape.measure_count);
	for (unsigned i = 0; i < count; i++) {
		const struct counted_number *number = &counting->numbers[i];
		struct stored_field field = { peek(&number->offset), peek(&number->size) };
		if (field.offset == UINT16_MAX
			    ? !hit_find_field(hit, counting->aggregate.numbers[i], &field) || !field.size
			    : field.offset + field.size > hit->size || !field.size)
			return false;
		uint64_t value = read_number(hit->fields + field.offset, field.size, number->is_signed);
		row->words[number->at] = value;
		if (number->bucket_at)
			row->words[number->bucket_at] = row_bucket(value, number->is_signed);
	}
	return true;
}

/* Likewise. Appends the keys that are bytes to a row of that size, and gives its new size, or 0. */
static size_t add_bytes_quickly(const struct hit *hit, const struct counting *counting, struct row *row,
				size_t size)
{
	size_t end = size;
	for (unsigned i = 0; i < peek(&counting->aggregate.byte_field_count); i++) {
		struct stored_field field;
		if (!hit_find_field(hit, counting->aggregate.byte_fields[i], &field) ||
		    end + field.size + sizeof(uint64_t) > ROW_ON_STACK)
			return 0;
		memcpy((uint8_t *)row + end, hit->fields + field.offset, field.size);
		end += field.size;
	}
	memset((uint8_t *)row + end, 0, sizeof(uint64_t));
	row->tag |= (end - size) << ROW_BYTES_SHIFT;
	return (end + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
}

/* What a hit reads before it relies on its kind's `counting`. */
struct look {
	uint32_t version;
	uint64_t route;
	uint64_t writer;
};

/* Whether the kind's `counting` holds for that slot as it is now. */
__attribute__((always_inline)) static inline bool take_look(const struct kind *kind, unsigned slot,
							    struct look *look)
{
	const struct counting *counting = &kind->counting;
	look->version = load(&counting->version);
	look->route = load(&process.routes[slot]);
	look->writer = known_writer;
	uint32_t pid = peek(&process.pid);
	return HAS_STATIC_TLS && look->version && counting->owner == WRITER(pid, slot) &&
	       counting->generation == look->route >> 32 &&
	       counting->binding == load(&kind->shared->bindings[slot]) &&
	       (load(&kind->shared->switches) >> slot & 1) && look->writer >> WRITER_PID_SHIFT == pid;
}

/* The way to the slot's tables. NULL if it has none, or if `counting` has changed since the look. */
static inline const struct shortcut *shortcut_after(const struct counting *counting, struct look look)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	const struct shortcut *shortcut = (const void *)((char *)process.shortcuts + (uint32_t)look.route);
	bool has_changed = look.version % 2 || peek(&counting->version) != look.version;
	return has_changed || !shortcut->tables ? NULL : shortcut;
}

bool aggregate_quickly(const struct hit *hit, unsigned slot)
{
	const struct counting *counting = &hit->kind->counting;
	struct look look;
	if (!take_look(hit->kind, slot, &look))
		return false;
	uint64_t words[ROW_ON_STACK / sizeof(uint64_t)];
	struct row *row = (struct row *)words;
	struct quick_row own = { row, counting->aggregate.id, peek(&counting->size), counting->form };
	/* Any other word of the key takes this one's place. */
	words[own.form.key_offset / sizeof(uint64_t)] = counting->aggregate.shape.writer == ROW_OF_THREAD
								? look.writer
								: WRITER(WRITER_PID(look.writer), 0);
	row->tag = own.hash;
	if (own.form.key_offset == own.size)
		own.hash *= TABLE_HASH_FACTOR;
	if (!set_numbers_quickly(hit, counting, row) ||
	    (counting->aggregate.byte_field_count &&
	     !(own.size = add_bytes_quickly(hit, counting, row, own.size))))
		return false;
	const struct shortcut *shortcut = shortcut_after(counting, look);
	if (!shortcut)
		return false;
	own.hash = row_hash_words(own.hash, words + own.form.key_offset / sizeof(uint64_t),
				  words + own.size / sizeof(uint64_t));
	return quick_add(shortcut, rseq_offset, (uint32_t)(look.route >> 32), &own);
}

/* The same for slot 0 and a plain count, by one number at most. That needs no row in memory. */
static inline bool count_quickly(const struct kind *kind, const uint8_t *fields, size_t size)
{
	const struct counting *counting = &kind->counting;
	const struct row_shape *shape = &counting->aggregate.shape;
	struct look look;
	if (!take_look(kind, 0, &look) || shape->word_count > 1 ||
	    (shape->writer | shape->measure_count | counting->aggregate.byte_field_count))
		return false;
	uint64_t id = counting->aggregate.id;
	struct quick_key own = { id * TABLE_HASH_FACTOR, id, id, offsetof(struct row, tag) };
	if (shape->word_count) {
		const struct counted_number *number = counting->numbers;
		struct stored_field field = { peek(&number->offset), peek(&number->size) };
		if (field.offset == UINT16_MAX || field.offset + field.size > size || !field.size)
			return false;
		uint64_t word = read_number(fields + field.offset, field.size, number->is_signed);
		own = (struct quick_key){ row_hash_words(id, &word, &word + 1), id, word,
					  sizeof(struct row) };
	}
	const struct shortcut *shortcut = shortcut_after(counting, look);
	return shortcut && quick_count(shortcut, rseq_offset, (uint32_t)(look.route >> 32), own);
}

/* Not inlined, so that a plain count needs no struct hit in memory either. */
static __attribute__((noinline)) void add_or_serialize(const struct sonde_event *event, const void *bytes,
						       size_t size, const void *site)
{
	struct hit hit = { event->library[EVENT_KIND], site, (uint8_t *)bytes, size, size, 0 };
	if (!aggregate_quickly(&hit, 0))
		serialize_bytes(event, bytes, size, site);
}

void aggregate_or_serialize(const struct sonde_event *event, const void *bytes, size_t size, const void *site)
{
	const struct kind *kind = event->library[EVENT_KIND];
	if (peek(&kind->counting.aggregate.shape.measure_count) || !count_quickly(kind, bytes, size))
		add_or_serialize(event, bytes, size, site);
}
