/*
 * Gives a hit to the slots that want it.
 *
 * The usual hit is one rseq section, which checks inside that the slot is still open, and so needs no count.
 * It follows a shortcut that an earlier hit left in private memory.
 * Any other counts itself among the slot's writers, and goes through runtime/ring.c, whose host this file is.
 * Every number from the registry is read once, and checked before it becomes an address.
 */
#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/machine.h"
#include "tracepoint/library.h"

#define LARGEST_RING_SHIFT 30
#define SMALLEST_SUB_BUFFER_SHIFT 8
#define STALLED_US 1000000

struct delivery {
	struct ring_entry entry;
	unsigned slot;
	bool can_write;
};

/* What has been tried for each slot. Each member holds the generation in which that was. */
static struct {
	uint32_t has_lanes;
	uint32_t lacks_lanes;
	uint32_t lacks_mapping;
	uint64_t stalled; /* with the beat at which the recorder stopped */
} notes[REGISTRY_SLOTS];

void slots_forget(void)
{
	__builtin_memset(notes, 0, sizeof(notes));
}

static struct channel_header *channel_in(const struct slot_mapping *mapping)
{
	return (void *)(mapping->start + REGISTRY_OPS_SIZE);
}

static inline bool read_geometry(const struct registry_slot *slot, struct channel_geometry *geometry)
{
	*geometry = *(const volatile struct channel_geometry *)&slot->geometry;
	return geometry->cpu_count - 1 < UINT16_MAX && geometry->ring_shift <= LARGEST_RING_SHIFT &&
	       geometry->sub_buffer_shift <= geometry->ring_shift &&
	       geometry->sub_buffer_shift >= SMALLEST_SUB_BUFFER_SHIFT &&
	       (!geometry->table_shift || (geometry->table_shift >= TABLE_SMALLEST_SHIFT &&
					   geometry->table_shift <= TABLE_LARGEST_SHIFT)) &&
	       channel_size(*geometry) <= file.channel_room;
}

__attribute__((always_inline)) static inline bool
write_quickly(const struct registry_entry *shared, unsigned number, const void *bytes, size_t size)
{
	if (!HAS_STATIC_TLS) /* so `rseq_offset` holds for one thread alone */
		return false;
	/* The route is read first: the rest then belongs to its generation, if that is still open later. */
	uint64_t route = load(&process.routes[number]);
	uint64_t binding = load(&shared->bindings[number]);
	uint64_t writer = ring_writer;
	if (__builtin_expect(!(load(&shared->switches) >> number & 1) || binding >= RECORD_PADDING ||
				     WRITER_PID(writer) != peek(&process.pid),
			     0))
		return false;
	return quick_write((const void *)((char *)process.shortcuts + (uint32_t)route), rseq_offset,
			   (uint32_t)(route >> 32), writer, (uint32_t)binding, bytes, size);
}

/* A shortcut never changes, as a hit may be following it. One that is needed again is found again. */
static struct shortcut *keep(const struct shortcut *wanted)
{
	for (struct shortcut *kept = process.shortcuts + 1; kept < process.shortcuts + SHORTCUT_LIMIT;
	     kept++) {
		if (!kept->cpu_count)
			*kept = *wanted;
		if (!__builtin_memcmp(kept, wanted, sizeof(*kept)))
			return kept;
	}
	return process.shortcuts;
}

static void leave_shortcut(const struct ring_entry *entry, unsigned number)
{
	const struct registry_slot *slot = &file.header->slots[number];
	if (peek(&process.routes[number]) >> 32 == entry->key || !peek(&slot->clock_is_counter) ||
	    !swap_if(&process.is_routing, 0, 1))
		return;
	struct channel_geometry geometry = entry->geometry;
	struct shortcut *shortcut = keep(&(struct shortcut){
		.generation = &slot->generation,
		.rings = entry->channel->rings,
		.data = (uint8_t *)entry->channel + channel_data_offset(geometry, 0),
		.ring_size = 1U << geometry.ring_shift,
		.size_limit = peek(&slot->event_size_limit),
		.ring_mask = (1U << geometry.ring_shift) - 1,
		.sub_buffer_mask = (1U << geometry.sub_buffer_shift) - 1,
		.cpu_count = geometry.cpu_count,
		.tables = geometry.table_shift ? channel_table(entry->channel, geometry, 0) : NULL,
		.table_size = table_size(geometry.table_shift),
		.log_offset = table_log_offset(geometry.table_shift),
		.log_mask = (uint32_t)table_mask(geometry.table_shift),
		.hash_shift = table_hash_shift(geometry.table_shift),
	});
	store(&process.routes[number],
	      (uint64_t)entry->key << 32 | (uint64_t)((char *)shortcut - (char *)process.shortcuts));
	store(&process.is_routing, 0);
}

/* With rseq, the other lanes are mapped only when a thread needs them. */
static uint64_t usual_length(struct channel_geometry geometry)
{
	return has_rseq ? channel_data_offset(geometry, geometry.cpu_count) : channel_size(geometry);
}

/* A failure is not repeated at every hit. */
static const struct slot_mapping *mapping_for(unsigned number, uint32_t generation, uint64_t length)
{
	const struct slot_mapping *mapping = mapping_of(number);
	if (mapping->length >= length || load(&notes[number].lacks_mapping) == generation)
		return mapping;
	mapping = mapping_widen(number, length);
	if (mapping->length < length)
		store(&notes[number].lacks_mapping, generation);
	return mapping;
}

void slots_prepare(void)
{
	hits_under_way++;
	for (unsigned number = 0; number < REGISTRY_SLOTS; number++) {
		const struct registry_slot *slot = &file.header->slots[number];
		struct channel_geometry geometry;
		uint32_t generation = load(&slot->generation);
		if (generation % 2 && read_geometry(slot, &geometry))
			mapping_for(number, generation, usual_length(geometry));
	}
	hits_under_way--;
}

static void judge_and_write(const struct hit *hit, struct delivery *delivery,
			    const struct slot_mapping *mapping, uint64_t binding)
{
	const struct registry_slot *slot = &file.header->slots[delivery->slot];
	struct ring_entry *entry = &delivery->entry;
	size_t context_size = 0;
	enum verdict verdict =
		!hit->fields ? VERDICT_LOSE
		: binding & REGISTRY_CHOOSES
			? choice_run(hit, mapping, (uint32_t)(binding >> 32), entry, &context_size)
		: binding >> 32 ? filter_run(hit, mapping, (uint32_t)(binding >> 32), &context_size)
				: VERDICT_RECORD;
	if (verdict == VERDICT_REJECT)
		return;
	entry->size = context_size + hit->size;
	if (verdict == VERDICT_LOSE || !delivery->can_write) {
		ring_lose(entry);
		return;
	}
	struct rseq *rseq = thread_rseq();
	entry->max_size = (uint32_t)entry->size;
	entry->payload = hit->fields - context_size;
	entry->writer = thread_writer();
	entry->serial = ring_writer ^ entry->writer;
	if (peek(&slot->outer_pid))
		entry->ids = outer_ids_for(delivery->slot);
	bool is_counted = (binding & REGISTRY_AGGREGATES) && binding >> 32 &&
			  aggregate_hit(hit, mapping, (uint32_t)(binding >> 32), context_size, entry);
	/* The quick way knows only the thread's own ids. */
	if (is_counted && !(binding & REGISTRY_CHOOSES) &&
	    (!peek(&slot->outer_pid) || entry->shape.writer == ROW_OF_ANYBODY))
		aggregate_remember(hit, mapping, delivery->slot, entry->key, binding);
	if (!is_counted && entry->size > peek(&slot->event_size_limit))
		ring_lose(entry);
	else if (!is_counted)
		ring_write(entry, rseq);
	if (rseq)
		quick_leave(rseq);
}

/* A backtrace needs more room than every hit should take from the stack, so the fields move elsewhere. */
__attribute__((noinline)) static void judge_and_write_copy(const struct hit *hit, struct delivery *delivery,
							   const struct slot_mapping *mapping,
							   uint64_t binding, size_t room)
{
	struct scratch scratch;
	struct hit copy = *hit;
	uint8_t *memory = scratch_get(&scratch, HIT_HEADROOM + room + hit->whole_size + sizeof(uint64_t));
	copy.fields =
		memory ? __builtin_memcpy(memory + HIT_HEADROOM + room, hit->fields, hit->whole_size) : NULL;
	copy.backtrace_room = room;
	judge_and_write(&copy, delivery, mapping, binding);
	scratch_put(&scratch);
}

static void write_counted(const struct hit *hit, unsigned number)
{
	const struct registry_slot *slot = &file.header->slots[number];
	const struct registry_entry *shared = hit->kind->shared;
	struct delivery delivery = { { .key_at = &slot->generation }, .slot = number };
	struct ring_entry *entry = &delivery.entry;
	entry->key = load(&slot->generation);
	if (entry->key % 2 == 0 || !(load(&shared->switches) >> number & 1) ||
	    !read_geometry(slot, &entry->geometry))
		return;
	uint64_t binding = load(&shared->bindings[number]);
	entry->id = (uint32_t)binding & ~(REGISTRY_AGGREGATES | REGISTRY_CHOOSES);
	if (entry->id >= CHANNEL_EVENT_LIMIT)
		return;

	uint64_t length = usual_length(entry->geometry);
	const struct slot_mapping *mapping = mapping_for(number, entry->key, length);
	entry->channel = channel_in(mapping);
	delivery.can_write = mapping->length >= length && !peek(&slot->required_features);
	if (delivery.can_write)
		leave_shortcut(entry, number);
	else
		entry->geometry.cpu_count = 1; /* the first ring's count of losses is always in reach */

	size_t room =
		binding >> 32 && hit->fields ? filter_backtrace_room(mapping, (uint32_t)(binding >> 32)) : 0;
	if (room)
		judge_and_write_copy(hit, &delivery, mapping, binding, room);
	else
		judge_and_write(hit, &delivery, mapping, binding);
}

/* Returns false while a new child changes files. An earlier hit makes the child keep its parent's. */
static bool file_stays(void)
{
	if (peek(&process.file_state) == FILE_UNDECIDED)
		swap_if(&process.file_state, FILE_UNDECIDED, FILE_INHERITED);
	return load(&process.file_state) != FILE_CHANGING;
}

__attribute__((noinline)) static void write_slowly(const struct hit *hit, unsigned number)
{
	int saved_errno = errno;
	uint32_t *count = &file.header->slots[number].writers[thread_stripe(REGISTRY_WRITER_COUNTS)].count;
	uint32_t pid = WRITER_PID(thread_writer());
	hits_under_way++;
	if (file_stays()) {
		add(count, 1);
		write_counted(hit, number);
		/* If a signal handler has forked meanwhile, the count is the parent's to take back. */
		if (pid == peek(&process.pid))
			add(count, -1);
	}
	hits_under_way--;
	errno = saved_errno;
}

void hit_deliver(const struct hit *hit, uint32_t slots)
{
	for (; slots; slots &= slots - 1) {
		unsigned number = (unsigned)__builtin_ctz(slots);
		if (!hit->fields || !(write_quickly(hit->kind->shared, number, hit->fields, hit->size) ||
				      aggregate_quickly(hit, number)))
			write_slowly(hit, number);
	}
}

void sonde_write_bytes(const struct sonde_event *event, const void *bytes, size_t size, const void *site)
{
	/* With a bit set, the word is the first of an entry. */
	const uint32_t *switches = load(&event->switches);
	uint32_t slots = load(switches) % (1U << REGISTRY_SLOTS);
	/* With the number as a constant, the usual case needs fewer registers than would have to be saved. */
	if (__builtin_expect(slots == 1, 1) && write_quickly((const void *)switches, 0, bytes, size))
		return;
	(slots == 1 ? aggregate_or_serialize : serialize_bytes)(event, bytes, size, site);
}

size_t slots_size_limit(uint32_t slots)
{
	size_t largest = 0;
	for (; slots; slots &= slots - 1) {
		size_t limit = peek(&file.header->slots[__builtin_ctz(slots)].event_size_limit);
		largest = limit > largest ? limit : largest;
	}
	return largest;
}

static unsigned slot_of(const struct ring_entry *entry)
{
	return ((const struct delivery *)entry)->slot;
}

uint64_t ring_host_clock(const struct ring_entry *entry)
{
	struct timespec now;
	if (peek(&file.header->slots[slot_of(entry)].clock_is_counter))
		return machine_counter();
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint32_t ring_host_cpu(void)
{
	int cpu = sched_getcpu();
	return cpu < 0 ? 0 : (uint32_t)cpu;
}

void ring_host_wake(uint32_t *futex)
{
	syscall(SYS_futex, futex, FUTEX_WAKE, 1);
}

/* Where the process has rseq, only a thread that a debugger steps, or one that lost its rseq, gets here. */
static bool allocate_lanes(const struct ring_entry *entry)
{
	unsigned slot = slot_of(entry);
	if (load(&notes[slot].has_lanes) == entry->key || load(&notes[slot].lacks_lanes) == entry->key)
		return load(&notes[slot].has_lanes) == entry->key;
	int cancellation;
	size_t start = channel_data_offset(entry->geometry, entry->geometry.cpu_count);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	bool done =
		!may_be_sandboxed() &&
		mapping_widen(slot, channel_size(entry->geometry))->length >= channel_size(entry->geometry) &&
		file_allocate(registry_channel_offset(file.channel_room, slot) + start,
			      channel_size(entry->geometry) - start);
	pthread_setcancelstate(cancellation, NULL);
	store(done ? &notes[slot].has_lanes : &notes[slot].lacks_lanes, entry->key);
	return done;
}

uint64_t ring_host_holder(const struct ring_entry *entry)
{
	unsigned slot = slot_of(entry);
	if (!peek(&file.header->slots[slot].has_all_lanes) && !allocate_lanes(entry))
		return 0;
	const struct slot_mapping *mapping = mapping_for(slot, entry->key, channel_size(entry->geometry));
	((struct ring_entry *)entry)->channel = channel_in(mapping);
	return mapping->length >= channel_size(entry->geometry) ? entry->writer : 0;
}

uint8_t *ring_host_lane(const struct ring_entry *entry, uint32_t number)
{
	return (uint8_t *)entry->channel +
	       channel_data_offset(entry->geometry, channel_ring_index(entry->geometry, number, 0));
}

bool ring_host_await(const struct ring_entry *entry, struct wait_state *waiting, const uint32_t *futex,
		     uint32_t microseconds)
{
	unsigned slot = slot_of(entry);
	uint32_t beat = peek(&file.header->slots[slot].beat);
	uint32_t value = load(futex);
	uint64_t moment = (uint64_t)entry->key << 32 | beat;
	if (beat + value != waiting->beat)
		*waiting = (struct wait_state){ beat + value, 0, waiting->waited_us };
	if (waiting->quiet_us >= STALLED_US)
		store(&notes[slot].stalled, moment);
	if (load(&notes[slot].stalled) == moment)
		return false;
	syscall(SYS_futex, futex, FUTEX_WAIT, value, &(struct timespec){ 0, microseconds * 1000L });
	waiting->quiet_us += microseconds;
	waiting->waited_us += microseconds;
	return true;
}
