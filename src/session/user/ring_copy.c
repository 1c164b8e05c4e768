#include "session/user/ring_copy.h"

#include <sys/mman.h>

#include "model/record.h"

struct __attribute__((packed)) sub_buffer_start {
	struct sub_buffer header;
	struct record_long first_event;
};

static uint32_t sub_size_of(const struct ring_copy *copy)
{
	return 1U << copy->reader.channel->geometry.sub_buffer_shift;
}

static uint32_t ring_size_of(const struct ring_copy *copy)
{
	return 1U << copy->reader.channel->geometry.ring_shift;
}

static size_t memory_size_of(const struct ring_copy *copy)
{
	return sizeof(*copy->ring) + ring_size_of(copy);
}

static uint8_t *bytes_of(const struct ring_copy *copy)
{
	return (uint8_t *)(copy->ring + 1);
}

/* What this gives is unchecked, so it only guides what is copied. */
static struct sub_buffer_start start_at(const struct ring_copy *copy, const uint8_t *data, uint32_t position)
{
	struct sub_buffer_start start;
	memcpy(&start, data + position % ring_size_of(copy), sizeof(start));
	return start;
}

static bool has_events_before(const struct ring_copy *copy, const uint8_t *data, uint32_t position)
{
	return start_at(copy, data, position).header.events_before > copy->reader.events;
}

static bool is_intact(const struct ring_copy *copy, uint32_t position)
{
	uint32_t head = (uint32_t)__atomic_load_n(&copy->reader.ring->head, __ATOMIC_ACQUIRE);
	return ALIGN_DOWN(head, sub_size_of(copy)) - position < ring_size_of(copy);
}

static bool copy_sub_buffer(struct ring_copy *copy, uint32_t position)
{
	uint32_t offset = position % ring_size_of(copy);
	memcpy(bytes_of(copy) + offset, copy->reader.data + offset, sub_size_of(copy));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return is_intact(copy, position);
}

/* Copies the sub-buffer that has the tick, and the next, whose first event then stops the reader. */
static bool begin(struct ring_copy *copy, uint64_t tick)
{
	const uint8_t *data = copy->reader.data;
	uint32_t sub_size = sub_size_of(copy);
	uint64_t head = __atomic_load_n(&copy->reader.ring->head, __ATOMIC_ACQUIRE);
	uint32_t newest = ALIGN_DOWN((uint32_t)head - 1, sub_size);
	uint32_t at = newest;
	while (start_at(copy, data, at).first_event.time > tick && has_events_before(copy, data, at)) {
		at -= sub_size;
		if (!is_intact(copy, at))
			return false;
	}
	/* Only the pages that are used take memory, and unlike the heap's they are all given back. */
	void *memory = mmap(NULL, memory_size_of(copy), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		return false;
	copy->ring = memory;
	if (!copy_sub_buffer(copy, at) || (at != newest && !copy_sub_buffer(copy, at + sub_size))) {
		munmap(take(copy->ring), memory_size_of(copy));
		return false;
	}
	*copy->ring = (struct ring){ .head = newest - at > sub_size ? at + 2 * sub_size : head,
				     .lost = __atomic_load_n(&copy->reader.ring->lost, __ATOMIC_RELAXED) };
	copy->from = at;
	copy->size = MAX(copy->size, 2 * (uint64_t)sub_size) - sub_size;
	return true;
}

/* Returns whether it has copied one more sub-buffer. */
static bool extend(struct ring_copy *copy)
{
	uint32_t sub_size = sub_size_of(copy);
	copy->is_complete = copy->is_complete || copy->size < sub_size ||
			    !has_events_before(copy, bytes_of(copy), copy->from) ||
			    !is_intact(copy, copy->from - sub_size) ||
			    !copy_sub_buffer(copy, copy->from - sub_size);
	if (copy->is_complete)
		return false;
	copy->from -= sub_size;
	copy->size -= sub_size;
	return true;
}

bool ring_copies_make(ring_copies *copies, uint64_t tick)
{
	size_t count = copies->count;
	/* A ring with no events stays as it is, since it may still have losses to tell. */
	vec_remove_if(copy, copies, ring_reader_backlog(&copy->reader) && !begin(copy, tick));
	for (bool goes_on = true; goes_on;) {
		goes_on = false;
		vec_for_each(copy, copies)
			goes_on |= copy->ring && extend(copy);
	}
	vec_for_each(copy, copies) {
		if (!copy->ring)
			continue;
		copy->reader.ring = copy->ring;
		copy->reader.data = bytes_of(copy);
		copy->reader.position = copy->from;
		copy->reader.keeps_newest = true;
	}
	return copies->count == count;
}

void ring_copies_deinit(ring_copies *copies)
{
	vec_for_each(copy, copies) {
		if (copy->ring)
			munmap(copy->ring, memory_size_of(copy));
	}
	vec_deinit(copies);
}
