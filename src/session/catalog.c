#include "session/catalog.h"

typedef VEC(struct stride) stride_list;

void catalog_init(struct catalog *catalog, struct channel_geometry geometry)
{
	*catalog = (struct catalog){ .geometry = geometry,
				     .loads.lock = PTHREAD_MUTEX_INITIALIZER,
				     .gaps.lock = PTHREAD_MUTEX_INITIALIZER,
				     .lock = PTHREAD_MUTEX_INITIALIZER };
}

void catalog_deinit(struct catalog *catalog)
{
	catalog_close(catalog);
	vec_for_each(channel, &catalog->channels)
		channel_destroy(*channel);
	vec_for_each(channel, &catalog->programs)
		channel_destroy(*channel);
	vec_deinit(&catalog->programs);
	vec_deinit(&catalog->channels);
	vec_deinit(&catalog->entries);
	vec_deinit(&catalog->added);
	vec_deinit(&catalog->keys);
	vec_deinit(&catalog->is_on);
	vec_deinit(&catalog->samplers);
	map_deinit(&catalog->ids);
	load_log_deinit(&catalog->loads);
	gap_log_deinit(&catalog->gaps);
	arena_deinit(&catalog->arena);
}

static void add_strides(stride_list *strides, const struct type *type);

static void add_choice(stride_list *strides, const struct type *type)
{
	size_t choice = strides->count - 1;
	for (size_t i = 0; i < type->count; i++) {
		size_t counter = strides->count;
		vec_push(strides, (struct stride){ 0 });
		vec_push(strides, (struct stride){ 0 });
		add_strides(strides, type->members[i].type);
		strides->items[counter].skipped = (uint32_t)(strides->count - 1 - counter);
	}
	strides->items[choice].then = THEN_CHOICE;
	strides->items[choice].element_size = type->size;
	strides->items[choice].skipped = (uint32_t)(strides->count - 1 - choice);
	vec_push(strides, (struct stride){ 0 });
}

/* The stride that counts those of a variant's member, or NULL if it has no member of that index. */
static const struct stride *chosen(const struct stride *choice, uint64_t index)
{
	const struct stride *counter = choice + 1;
	for (; counter <= choice + choice->skipped && index; index--)
		counter += 1 + counter->skipped;
	return counter <= choice + choice->skipped ? counter : NULL;
}

/* The last stride has no `then` yet, so that fixed bytes can still be added to it. */
static void add_strides(stride_list *strides, const struct type *type)
{
	size_t size = type_fixed_size(type);
	size_t open = strides->count - 1;
	if (size != SIZE_MAX) {
		strides->items[open].size += (uint32_t)size;
	} else if (type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT) {
		for (size_t i = 0; i < type->count; i++)
			add_strides(strides,
				    type->kind == TYPE_ARRAY ? type->element : type->members[i].type);
	} else if (type->kind == TYPE_VARIANT) {
		add_choice(strides, type);
	} else if (type->kind == TYPE_SEQUENCE && type_fixed_size(type->element) != SIZE_MAX) {
		strides->items[open].then = THEN_SEQUENCE;
		strides->items[open].element_size = (uint32_t)type_fixed_size(type->element);
		vec_push(strides, (struct stride){ 0 });
	} else {
		strides->items[open].then = type->kind == TYPE_STRING	  ? THEN_STRING
					    : type->kind == TYPE_SEQUENCE ? THEN_REPEAT
									  : THEN_STATUS;
		vec_push(strides, (struct stride){ 0 });
		if (type->kind == TYPE_STRING)
			return;
		add_strides(strides, type->element);
		if (vec_last(strides)->size)
			vec_push(strides, (struct stride){ 0 });
		strides->items[open].skipped = (uint32_t)(strides->count - 2 - open);
	}
}

static struct catalog_entry describe(struct arena *arena, size_t source,
				     const struct event_description *event)
{
	scoped_vec stride_list strides = { 0 };
	vec_push(&strides, (struct stride){ 0 });
	for (size_t i = 0; i < event->context_count; i++)
		add_strides(&strides, event->context[i].type);
	for (size_t i = 0; i < event->field_count; i++)
		add_strides(&strides, event->fields[i].type);
	bool has_options = false;
	vec_for_each(stride, &strides)
		has_options |= stride->then == THEN_STATUS;
	return (struct catalog_entry){
		.has_plain_twin = has_options,
		.size = strides.count == 1 ? strides.items[0].size : SIZE_VARIES,
		.stride_count = (uint32_t)strides.count,
		.strides = arena_copy_vec(arena, &strides),
		.description = arena_copy(arena, event, 1, sizeof(*event)),
		.source = source,
	};
}

static void publish_key(const struct catalog *catalog, size_t id)
{
	const struct catalog_key *key = &catalog->keys.items[id];
	vec_for_each(channel, &catalog->channels)
		__atomic_store_n(&(*channel)->header->keys[id],
				 catalog->is_on.items[key->source] ? key->key : 0, __ATOMIC_SEQ_CST);
}

void catalog_add_channel(struct catalog *catalog, struct channel *channel)
{
	scoped_lock(&catalog->lock);
	vec_push(&catalog->channels, channel);
	for (size_t id = 0; id < catalog->keys.count; id++)
		publish_key(catalog, id);
}

struct channel *catalog_channel(struct catalog *catalog, size_t index)
{
	scoped_lock(&catalog->lock);
	return index < catalog->channels.count ? catalog->channels.items[index] : NULL;
}

void catalog_add_program(struct catalog *catalog, struct channel *channel)
{
	scoped_lock(&catalog->lock);
	vec_push(&catalog->programs, channel);
}

static uint64_t losses_in_program(const struct channel *channel, size_t id)
{
	bool is_counted = id < __atomic_load_n(&channel->counted_ids, __ATOMIC_ACQUIRE);
	return is_counted ? __atomic_load_n(&channel->header->losses[id], __ATOMIC_RELAXED) : 0;
}

static void forget_program(struct catalog *catalog, const struct channel *channel)
{
	scoped_lock(&catalog->lock);
	for (size_t id = 0; id < catalog->keys.count; id++)
		catalog->keys.items[id].lost_by_ended += losses_in_program(channel, id);
	for (uint32_t number = 0; number < catalog->samplers.count; number++)
		catalog->samplers.items[number].skipped_by_ended += channel_skipped(channel, number);
	vec_remove_if(each, &catalog->programs, *each == channel);
}

void catalog_remove_program(struct catalog *catalog, const struct channel *channel)
{
	forget_program(catalog, channel);
	channel_destroy((struct channel *)channel);
}

struct channel *catalog_program(struct catalog *catalog, size_t index)
{
	scoped_lock(&catalog->lock);
	return index < catalog->programs.count ? catalog->programs.items[index] : NULL;
}

size_t catalog_add_source(struct catalog *catalog)
{
	scoped_lock(&catalog->lock);
	vec_push(&catalog->is_on, false);
	return catalog->is_on.count - 1;
}

void catalog_switch(struct catalog *catalog, size_t source, bool is_on)
{
	scoped_lock(&catalog->lock);
	catalog->is_on.items[source] = is_on;
	for (size_t id = 0; id < catalog->keys.count; id++) {
		if (catalog->keys.items[id].source == source)
			publish_key(catalog, id);
	}
}

bool catalog_is_on(struct catalog *catalog)
{
	scoped_lock(&catalog->lock);
	vec_for_each(is_on, &catalog->is_on) {
		if (*is_on)
			return true;
	}
	return false;
}

bool catalog_has_ids(const struct catalog *catalog, size_t count)
{
	return catalog->keys.count + catalog->samplers.count * SAMPLER_IDS + count <= CHANNEL_EVENT_LIMIT;
}

void catalog_close(struct catalog *catalog)
{
	scoped_lock(&catalog->lock);
	vec_for_each(is_on, &catalog->is_on)
		*is_on = false;
	for (size_t id = 0; id < catalog->keys.count; id++)
		publish_key(catalog, id);
}

static void add_entry(struct catalog *catalog, size_t source, const struct event_description *event,
		      uint32_t key)
{
	vec_push(&catalog->keys, (struct catalog_key){ key, source, 0 });
	vec_push(&catalog->added, describe(&catalog->arena, source, event));
	publish_key(catalog, catalog->keys.count - 1);
	if (!vec_last(&catalog->added)->has_plain_twin)
		return;
	struct event_description plain = *event;
	plain.context = fields_without_options(&catalog->arena, event->context, event->context_count);
	plain.fields = fields_without_options(&catalog->arena, event->fields, event->field_count);
	add_entry(catalog, source, &plain, 0);
}

struct error *catalog_add(struct catalog *catalog, size_t source, const struct event_description *event,
			  struct event_binding *binding)
{
	uint64_t hash = hash_number(event_description_hash(event), source);
	scoped_lock(&catalog->lock);
	if (!map_get(&catalog->ids, hash)) {
		if (!catalog_has_ids(catalog, 2))
			return error_new(ERROR_USAGE,
					 "a channel can have %d kinds of event at most; narrow the globs",
					 CHANNEL_EVENT_LIMIT);
		uint32_t key = (uint32_t)hash_bytes(hash, &catalog->geometry, sizeof(catalog->geometry)) | 1;
		map_put(&catalog->ids, hash, catalog->keys.count + 1);
		add_entry(catalog, source, event_description_copy(&catalog->arena, event), key);
		load_log_expect(&catalog->loads, event);
	}
	binding->id = (uint32_t)map_get(&catalog->ids, hash) - 1;
	binding->key = catalog->keys.items[binding->id].key;
	return NULL;
}

uint64_t catalog_losses(struct catalog *catalog, size_t source)
{
	uint64_t losses = 0;
	scoped_lock(&catalog->lock);
	for (size_t id = 0; id < catalog->keys.count; id++) {
		if (catalog->keys.items[id].source != source)
			continue;
		losses += catalog->keys.items[id].lost_by_ended;
		vec_for_each(channel, &catalog->channels)
			losses += __atomic_load_n(&(*channel)->header->losses[id], __ATOMIC_RELAXED);
		vec_for_each(channel, &catalog->programs)
			losses += losses_in_program(*channel, id);
	}
	return losses;
}

/* A writer raises its ring's count before the event's, so the rings' counts are read last. */
static bool has_lost_counts(const struct channel *channel, size_t id_count)
{
	uint64_t by_event = 0;
	uint64_t by_ring = 0;
	for (size_t id = 0; id < id_count; id++)
		by_event += __atomic_load_n(&channel->header->losses[id], __ATOMIC_ACQUIRE);
	for (size_t i = 0; by_event && i < channel_ring_count(channel->geometry); i++)
		by_ring += __atomic_load_n(&channel->header->rings[i].lost, __ATOMIC_ACQUIRE);
	return by_ring < by_event;
}

bool catalog_has_lost_counts(struct catalog *catalog)
{
	scoped_lock(&catalog->lock);
	vec_for_each(channel, &catalog->channels) {
		if (has_lost_counts(*channel, catalog->keys.count))
			return true;
	}
	return false;
}

static uint32_t fullest_ring_of(const channel_list *channels, uint32_t most)
{
	vec_for_each(channel, channels) {
		for (size_t i = 0; i < channel_ring_count((*channel)->geometry); i++) {
			const struct ring *ring = &(*channel)->header->rings[i];
			uint32_t tail = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);
			uint32_t used = (uint32_t)__atomic_load_n(&ring->head, __ATOMIC_ACQUIRE) - tail;
			most = MAX(most, used);
		}
	}
	return most;
}

uint32_t catalog_fullest_ring(struct catalog *catalog)
{
	scoped_lock(&catalog->lock);
	return fullest_ring_of(&catalog->programs, fullest_ring_of(&catalog->channels, 0));
}

void catalog_catch_up(struct catalog *catalog)
{
	scoped_lock(&catalog->lock);
	vec_for_each(entry, &catalog->added)
		vec_push(&catalog->entries, *entry);
	catalog->added.count = 0;
}

static bool skip_strides(const struct stride *stride, size_t count, struct cursor *cursor, bool *is_whole)
{
	for (const struct stride *end = stride + count; stride < end; stride++) {
		cursor_take(cursor, stride->size);
		if (stride->then == THEN_STRING) {
			cursor_string(cursor);
		} else if (stride->then == THEN_SEQUENCE) {
			cursor_take(cursor, cursor_unsigned(cursor, sizeof(uint32_t)) * stride->element_size);
		} else if (stride->then == THEN_REPEAT) {
			/* Each element takes a byte at least, so a wild count soon fails. */
			for (uint64_t left = cursor_unsigned(cursor, sizeof(uint32_t)); left; left--) {
				if (left > cursor_left(cursor) ||
				    !skip_strides(stride + 1, stride->skipped, cursor, is_whole))
					return false;
			}
			stride += stride->skipped;
		} else if (stride->then == THEN_CHOICE) {
			const struct stride *counter =
				chosen(stride, cursor_unsigned(cursor, stride->element_size));
			if (!counter || !skip_strides(counter + 1, counter->skipped, cursor, is_whole))
				return false;
			stride += stride->skipped;
		} else if (stride->then == THEN_STATUS) {
			uint64_t status = cursor_unsigned(cursor, 1);
			if (status >= VALUE_STATUS_COUNT)
				return false;
			*is_whole &= status == VALUE_OK;
			stride += status > VALUE_TRUNCATED ? stride->skipped : 0;
		}
	}
	return !cursor->failed;
}

bool catalog_skip_event(const struct catalog_entry *entry, struct cursor *cursor, bool *is_whole)
{
	*is_whole = true;
	return skip_strides(entry->strides, entry->stride_count, cursor, is_whole);
}

static uint8_t *copy_strides(const struct stride *stride, size_t stride_count, const uint8_t **from,
			     uint8_t *to)
{
	for (const struct stride *end = stride + stride_count; stride < end; stride++) {
		size_t size = stride->size;
		uint32_t count = 0;
		if (stride->then == THEN_STRING) {
			size += strlen((const char *)*from + size) + 1;
		} else if (stride->then == THEN_SEQUENCE || stride->then == THEN_REPEAT) {
			memcpy(&count, *from + size, sizeof(count));
			size += sizeof(count) + (size_t)count * stride->element_size;
		} else if (stride->then == THEN_CHOICE) {
			memcpy(&count, *from + size, stride->element_size);
			size += stride->element_size;
		}
		memmove(to, *from, size);
		to += size;
		*from += size + (stride->then == THEN_STATUS);
		if (stride->then == THEN_CHOICE) {
			const struct stride *counter = chosen(stride, count);
			to = copy_strides(counter + 1, counter->skipped, from, to);
		}
		while (stride->then == THEN_REPEAT && count--)
			to = copy_strides(stride + 1, stride->skipped, from, to);
		stride += stride->then >= THEN_REPEAT ? stride->skipped : 0;
	}
	return to;
}

uint8_t *catalog_make_plain(const struct catalog_entry *entry, const uint8_t *from, uint8_t *to)
{
	return copy_strides(entry->strides, entry->stride_count, &from, to);
}
