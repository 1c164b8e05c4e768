/*
 * Writes one event, in every case that generated code leaves alone: a long header, a new sub-buffer, a full
 * ring, a thread with no rseq.
 *
 * Each attempt reads the head, then the clock, and commits only if the head is still the same, which keeps a
 * ring in time order. Nothing before the commit matters to a reader, so an attempt may be cut off anywhere.
 */
#include "runtime/ring.h"

#include "model/record.h"
#include "runtime/lane.h"

/* A debugger that steps through a section aborts it every time. */
#define RSEQ_ATTEMPTS 64
#define NAP_US 200
/* How long a lane's holder may keep others waiting, where the channel does not block, and where it does. */
#define LANE_WAIT_US 20000
#define LANE_WAIT_BLOCKING_US 5000000
/* A read fault maps this much of the shared memory, where a write fault maps one page. */
#define FAULT_AROUND 65536

static struct lane lane_of(const struct ring_entry *entry, uint32_t number, uint32_t cpu)
{
	size_t index = channel_ring_index(entry->geometry, number, cpu);
	return (struct lane){
		.ring = &entry->channel->rings[index],
		.data = (uint8_t *)entry->channel + channel_data_offset(entry->geometry, index),
		.cpu = cpu,
	};
}

static void count_loss(const struct ring_entry *entry, struct ring *ring)
{
	add(&ring->lost, 1);
	add(&entry->channel->losses[entry->id], 1);
}

void ring_lose(const struct ring_entry *entry)
{
	count_loss(entry, lane_of(entry, 0, ring_host_cpu() % entry->geometry.cpu_count).ring);
}

/* The consumer sleeps only when events are rare, so most sub-buffers need no system call here. */
static void wake_consumer(const struct ring_entry *entry)
{
	uint32_t *sleeps = &entry->channel->consumer_sleeps;
	if (__atomic_exchange_n(sleeps, 0, __ATOMIC_SEQ_CST))
		ring_host_wake(sleeps);
}

bool lane_commit(const struct lane *lane, const struct rseq_commit *commit)
{
	if (lane->rseq)
		return machine_commit(commit, lane->rseq, lane->cpu);
	/* The kernel will not abort this section, but Sonde does when it exchanges the buffers. */
	struct rseq unregistered = { .cpu_id = lane->cpu };
	return load(&lane->ring->lock) == lane->holder && machine_commit(commit, &unregistered, lane->cpu);
}

static uint64_t advanced(uint64_t head, uint32_t events, uint32_t bytes)
{
	return ((head >> 32) + events) << 32 | (uint32_t)(head + bytes);
}

static void close_sub_buffer(const struct lane *lane, uint64_t head, uint8_t *at, uint32_t left)
{
	const uint16_t padding = RECORD_PADDING;
	struct ring *ring = lane->ring;
	lane_commit(lane, &(struct rseq_commit){ &ring->head, head, &ring->writer, at, &padding,
						 left < sizeof(padding) ? 0 : sizeof(padding), &ring->head,
						 advanced(head, 0, left), NULL, 0 });
}

static uint8_t *prepend(uint8_t *start, const void *bytes, size_t size)
{
	return __builtin_memcpy(start - size, bytes, size);
}

static enum attempt try_to_write(struct ring_entry *entry, const struct lane *lane)
{
	struct channel_geometry geometry = entry->geometry;
	struct ring *ring = lane->ring;
	uint32_t ring_size = 1U << geometry.ring_shift;
	uint32_t sub_size = 1U << geometry.sub_buffer_shift;
	uint64_t head = load(&ring->head);
	uint32_t used = head % sub_size;
	uint8_t *at = lane->data + head % ring_size;

	/* A sub-buffer never fills to its last byte, so that only this function meets a boundary. */
	if (sizeof(struct sub_buffer) + sizeof(struct record_long) + entry->size >= sub_size)
		return REFUSED;
	/* Generated code needs room for the largest event. Closing a little early keeps later hits on that
	 * fast path. */
	size_t room = entry->max_size < sub_size / 16 ? entry->max_size : entry->size;
	if (used && used + sizeof(struct record_long) + room >= sub_size) {
		close_sub_buffer(lane, head, at, sub_size - used);
		wake_consumer(entry);
		return AGAIN;
	}
	if (!used && geometry.mode != CHANNEL_OVERWRITE &&
	    (uint32_t)head - load(&ring->tail) > ring_size - sub_size)
		return load(&ring->head) == head ? FULL : AGAIN;

	uint64_t writer = entry->writer | entry->serial;
	uint64_t last_writer = load(&ring->writer);
	uint32_t last_epoch = load(&ring->epoch);
	uint64_t time = ring_host_clock(entry);
	uint32_t epoch = (uint32_t)(time >> 32);
	uint32_t id = entry->id;
	bool compact = used && last_writer == writer && last_epoch == epoch && id < RECORD_PADDING;
	uint8_t *start = entry->payload;
	if (compact) {
		struct record_compact header = { (uint16_t)id, (uint32_t)time };
		start = prepend(start, &header, sizeof(header));
	} else {
		struct record_long header = { .marker = RECORD_LONG,
					      .pid = entry->ids.pid ?: WRITER_PID(entry->writer),
					      .tid = entry->ids.tid ?: WRITER_TID(entry->writer),
					      .id = id,
					      .time = time };
		start = prepend(start, &header, sizeof(header));
	}
	if (!used) {
		const struct sub_buffer *previous =
			(const void *)(lane->data + (uint32_t)(head - sub_size) % ring_size);
		struct sub_buffer header = { head_event_count(head, load(&previous->events_before)),
					     load(&ring->lost) };
		start = prepend(start, &header, sizeof(header));
	}

	uint64_t unused;
	uint32_t size = (uint32_t)(entry->payload + entry->size - start);
	uint64_t new_head = advanced(head, 1, size);
	if (!entry_is_on(entry))
		return WRITTEN; /* the recording ended meanwhile */
	if (!lane_commit(lane, &(struct rseq_commit){ &ring->head, head, compact ? &unused : &ring->writer,
						      at, start, size, &ring->head, new_head, NULL, 0 }))
		return AGAIN;
	if (!compact)
		lane_commit(lane, &(struct rseq_commit){ &ring->head, new_head, &unused, &ring->epoch, &epoch,
							 sizeof(epoch), &ring->writer, writer, NULL, 0 });
	for (uint32_t offset = FAULT_AROUND; !used && lane->rseq && offset < sub_size; offset += FAULT_AROUND)
		(void)*(volatile uint8_t *)(at + offset);
	return WRITTEN;
}

static enum attempt write_in_section(struct ring_entry *entry, struct rseq *rseq, lane_attempt *try,
				     struct ring **ring)
{
	for (int attempts = 0; rseq && attempts < RSEQ_ATTEMPTS; attempts++) {
		uint32_t cpu = load(&rseq->cpu_id);
		if (cpu >= entry->geometry.cpu_count)
			break;
		struct lane lane = lane_of(entry, 0, cpu);
		lane.rseq = rseq;
		*ring = lane.ring;
		enum attempt attempt = try(entry, &lane);
		if (attempt != AGAIN)
			return attempt;
	}
	return AGAIN;
}

/* AGAIN if every lane of this CPU is held. */
static enum attempt write_under_lock(struct ring_entry *entry, lane_attempt *try, struct ring **ring)
{
	uint32_t cpu = ring_host_cpu() % entry->geometry.cpu_count;
	uint64_t holder = ring_host_holder(entry);
	if (!holder) {
		*ring = lane_of(entry, 0, cpu).ring;
		return REFUSED;
	}
	for (uint32_t number = 1; number < CHANNEL_LANES; number++) {
		struct lane lane = lane_of(entry, number, cpu);
		*ring = lane.ring;
		if (load(&lane.ring->lock) || !swap_if(&lane.ring->lock, 0, holder))
			continue;
		/* If Sonde exchanges the buffers from here on, the lock is gone, and every commit fails. */
		lane.holder = holder;
		uint8_t *rings = ring_host_lane(entry, number);
		if (!rings) {
			swap_if(&lane.ring->lock, holder, 0);
			return number == 1 ? REFUSED : AGAIN;
		}
		lane.data = rings + ((size_t)cpu << entry->geometry.ring_shift);
		enum attempt attempt = try(entry, &lane);
		if (attempt == AGAIN)
			attempt = try(entry, &lane);
		swap_if(&lane.ring->lock, holder, 0);
		return attempt;
	}
	return AGAIN;
}

/* A killed thread never unlocks its lane. After one vain wait, hits do not wait until a lane has changed. */
static bool lanes_may_come_free(const struct ring_entry *entry, bool has_waited_enough)
{
	uint32_t cpu = ring_host_cpu() % entry->geometry.cpu_count;
	uint64_t *stuck = &lane_of(entry, 1, cpu).ring->stuck;
	uint64_t state = 1;
	for (uint32_t number = 1; number < CHANNEL_LANES; number++) {
		const struct ring *ring = lane_of(entry, number, cpu).ring;
		state += load(&ring->lock) + load(&ring->head);
	}
	if (has_waited_enough)
		store(stuck, state);
	return load(stuck) != state;
}

struct ring *lane_deliver(struct ring_entry *entry, struct rseq *rseq, lane_attempt *try)
{
	bool blocks = entry->geometry.mode == CHANNEL_BLOCKING;
	uint32_t timeout = entry->geometry.blocking_timeout_us;
	struct wait_state waiting = { 0 };
	uint32_t lane_wait_us = 0;
	struct ring *ring = NULL;
	for (;;) {
		enum attempt attempt = write_in_section(entry, rseq, try, &ring);
		if (attempt == AGAIN)
			attempt = write_under_lock(entry, try, &ring);
		if (attempt == WRITTEN || !entry_is_on(entry))
			return NULL;
		lane_wait_us += attempt == AGAIN ? NAP_US : 0;
		bool waits =
			attempt == AGAIN
				? lanes_may_come_free(entry, lane_wait_us > (blocks ? LANE_WAIT_BLOCKING_US
										    : LANE_WAIT_US))
				: attempt == FULL && blocks && (!timeout || waiting.waited_us < timeout);
		if (!waits || !ring_host_await(entry, &waiting, &ring->tail, NAP_US))
			return ring;
	}
}

void ring_write(struct ring_entry *entry, struct rseq *rseq)
{
	struct ring *refusing = lane_deliver(entry, rseq, try_to_write);
	if (refusing)
		count_loss(entry, refusing);
}
