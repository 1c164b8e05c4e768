#include "session/user/ring_reader.h"

#include "model/record.h"
#include "session/user/runs.h"

#define load(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
/* Room before the copied bytes, for a packet's header and for lengthening its first event's. */
#define HEADROOM (CTF_PACKET_HEADROOM + 64)
/* A read that may stop after one event copies no more than it needs for the largest. */
#define SHORT_COPY (EVENT_SIZE_LIMIT + 4096)
/* Two CPUs may disagree on the time by this many of the clock's units, and far fewer in practice. */
#define CLOCK_SLACK 1000000

size_t ring_reader_copy_size(struct channel_geometry geometry)
{
	return HEADROOM + ((size_t)1 << geometry.sub_buffer_shift);
}

void ring_reader_init(struct ring_reader *reader, const struct channel *channel, size_t index, uint64_t start)
{
	*reader = (struct ring_reader){
		.channel = channel,
		.ring = &channel->header->rings[index],
		.data = (const uint8_t *)channel->header + channel_data_offset(channel->geometry, index),
		.cpu = (uint32_t)(index % channel->geometry.cpu_count),
		.lane = (uint32_t)(index / channel->geometry.cpu_count),
		.events = channel->first_count,
		.time = MAX(start + CLOCK_SLACK, channel->foreign.since) - CLOCK_SLACK,
	};
}

void reading_note_damage(struct reading *reading)
{
	gap_log_add(&reading->output->catalog->gaps, clock_read(reading->clock),
		    "a traced program wrote over the buffers, so more may be missing than is counted");
}

/* Whether the program has truncated its file, so that the ring's counts have gone. */
static bool is_cut_off(const struct ring_reader *reader)
{
	return reader->channel->mapping && guarded_is_broken(reader->channel->mapping);
}

uint32_t ring_reader_waiting(const struct ring_reader *reader)
{
	uint32_t waiting = (uint32_t)load(&reader->ring->head) - reader->position;
	return is_cut_off(reader) ? 0 : MIN(waiting, 1U << reader->channel->geometry.ring_shift);
}

void ring_reader_keep_newest(struct ring_reader *reader, uint64_t size)
{
	uint32_t sub_size = 1U << reader->channel->geometry.sub_buffer_shift;
	uint32_t head = (uint32_t)load(&reader->ring->head);
	uint32_t kept = head % sub_size +
			(size > head % sub_size
				 ? ALIGN_DOWN((uint32_t)MIN(size, INT32_MAX) - head % sub_size, sub_size)
				 : 0);
	reader->keeps_newest = head - reader->position > kept;
	if (reader->keeps_newest)
		reader->position = head - kept;
}

uint32_t ring_reader_backlog(const struct ring_reader *reader)
{
	uint32_t backlog = (uint32_t)(load(&reader->ring->head) >> 32) - (uint32_t)reader->events;
	return is_cut_off(reader) ? 0 : backlog;
}

static struct error *write_packet(struct ring_reader *reader, struct reading *reading,
				  struct ctf_packet packet)
{
	const char *prefix = reader->channel->stream_prefix;
	packet.lost = reader->refused + reader->missed - reader->reported;
	reader->reported += packet.lost;
	if (!reading->output->writer)
		return NULL;
	if (reader->channel->mapping)
		return stream_pool_write(&reading->pool, reading->output->writer, prefix, reader->cpu,
					 packet);
	if (!reader->stream) {
		scoped_free char *name = reader->lane
						 ? xformat("%s_lane%u_%u", prefix, reader->lane, reader->cpu)
						 : xformat("%s_%u", prefix, reader->cpu);
		reader->stream = ctf_writer_add_stream(reading->output->writer, name, reader->cpu);
	}
	packet.lost = reader->reported - reader->before_stream;
	return ctf_stream_write(reader->stream, &packet);
}

static void give_room_back(const struct ring_reader *reader, const struct reading *reading)
{
	if (!reading->only_peeks)
		__atomic_store_n(&reader->ring->tail, reader->position, __ATOMIC_RELEASE);
}

/* Events that were written and never read are lost too. Only overwriting can lose more than a ring holds. */
static void count_missed(struct ring_reader *reader, struct reading *reading, uint64_t events_written)
{
	struct channel_geometry geometry = reader->channel->geometry;
	uint64_t most = (uint64_t)1 << geometry.ring_shift;
	/* No event is written in less than two of the clock's units. */
	if (geometry.mode == CHANNEL_OVERWRITE && events_written != reader->events)
		most += (MAX(clock_read(reading->clock), reader->time) - reader->time) / 2;
	uint64_t gap = events_written - reader->events;
	if (gap <= most && !is_cut_off(reader))
		reader->missed += gap;
	else
		reading_note_damage(reading);
	reader->events = events_written;
}

enum walk_end {
	WALK_AT_END,
	WALK_AT_PADDING,
	WALK_STOPPED,
	WALK_AT_PAUSE, /* the next event is so much later that it needs a long header, and so a new packet */
	WALK_DAMAGED,
};

struct walk {
	struct cursor cursor; /* stands after the last good event */
	uint8_t *kept;	      /* the end of those events in the packet, where they can be shorter */
	uint64_t until;
	uint64_t latest;      /* a later event is damaged */
	uint64_t longest_run; /* a second, in ticks */
	struct time_segment segment;
	uint64_t time; /* that the last event has in the trace */
	struct map credible_pids;
	struct record_long first; /* the header that the first event needs */
	size_t first_header_size;
};

static void keep_up_to(struct walk *walk, const uint8_t *end)
{
	size_t size = (size_t)(end - walk->cursor.at);
	if (walk->kept != walk->cursor.at)
		memmove(walk->kept, walk->cursor.at, size);
	walk->kept += size;
	walk->cursor.at = end;
}

static void put_header(uint8_t *event, const struct record_long *header, size_t header_size)
{
	struct record_compact compact = { (uint16_t)header->id, (uint32_t)header->time };
	memcpy(event, header_size == sizeof(compact) ? (const void *)&compact : header, header_size);
}

/* Drops a whole event's status bytes, so that other CTF readers show `name = "x"` and no variant. */
static void keep_as_plain(struct walk *walk, const struct catalog_entry *entry, struct record_long *header,
			  size_t header_size, const uint8_t *end)
{
	header->id++;
	walk->kept = catalog_make_plain(entry, walk->cursor.at + header_size, walk->kept + header_size);
	walk->cursor.at = end;
}

static void walk_quickly(struct ring_reader *reader, struct reading *reading, struct walk *walk)
{
	uint64_t epoch = reader->time >> 32;
	const struct time_segment *segment = &walk->segment;
	/* A compact header can tell of a pause of less than 2^32 ns. */
	uint64_t last =
		MIN(MIN(walk->until, walk->latest), MIN(segment->end - 1, reader->time + walk->longest_run));
	uint64_t room = reading->output->limit - reading->output->recorded;
	if (epoch > last >> 32)
		return;
	struct run run = { .at = walk->cursor.at,
			   .end = walk->cursor.end,
			   .kept = walk->kept,
			   .time = (uint32_t)reader->time,
			   .latest = epoch < last >> 32 ? UINT32_MAX : (uint32_t)last,
			   .scale = segment->scale,
			   .bias = ((epoch << 32) - segment->start) * segment->scale + (segment->time << 32),
			   .room = room };
	run_walk(&run, &reading->output->catalog->entries);
	walk->cursor.at = run.at;
	walk->kept = run.kept;
	reader->time = epoch << 32 | run.time;
	walk->time = time_segment_convert(segment, reader->time);
	reader->events += room - run.room;
	reading->output->recorded += room - run.room;
}

static bool read_header(const struct ring_reader *reader, struct cursor *cursor, struct record_long *header)
{
	struct cursor start = *cursor;
	uint32_t id = (uint32_t)cursor_unsigned(cursor, sizeof(header->marker));
	if (id == RECORD_LONG) {
		*cursor = start;
		return cursor_read(cursor, header, sizeof(*header)) && header->pid;
	}
	uint64_t time = (reader->time & ~(uint64_t)UINT32_MAX) | cursor_unsigned(cursor, sizeof(uint32_t));
	*header = (struct record_long){
		.marker = RECORD_LONG, .pid = reader->pid, .tid = reader->tid, .id = id, .time = time
	};
	return !cursor->failed && reader->pid;
}

static bool is_credible_pid(const struct ring_reader *reader, struct walk *walk, uint32_t pid)
{
	const struct channel *channel = reader->channel;
	if (!channel->foreign.pid || pid == reader->pid || map_get(&walk->credible_pids, pid))
		return true;
	if (!channel_believes_pid(channel, pid))
		return false;
	map_put(&walk->credible_pids, pid, true);
	return true;
}

static enum walk_end walk_events(struct ring_reader *reader, struct reading *reading, struct walk *walk)
{
	const catalog_entries *entries = &reading->output->catalog->entries;
	for (;;) {
		struct cursor cursor = walk->cursor;
		struct cursor marker = cursor;
		struct record_long header;
		if (cursor_left(&cursor) < sizeof(header.marker))
			return cursor_left(&cursor) ? WALK_AT_PADDING : WALK_AT_END;
		if (cursor_unsigned(&marker, sizeof(header.marker)) == RECORD_PADDING)
			return WALK_AT_PADDING;
		if (!read_header(reader, &cursor, &header) || header.id >= entries->count ||
		    header.time < reader->time || header.time > walk->latest ||
		    !is_credible_pid(reader, walk, header.pid))
			return WALK_DAMAGED;
		size_t header_size = (size_t)(cursor.at - walk->cursor.at);
		if (header.time > walk->until || reading->output->recorded == reading->output->limit) {
			reader->next_time = header.time;
			return WALK_STOPPED;
		}
		uint64_t tick = header.time;
		header.time = timebase_convert_near(reading->output->timebase, &walk->segment, tick);
		if (walk->first_header_size && header_size < sizeof(header) &&
		    (header.time - walk->time) >> 32)
			return WALK_AT_PAUSE;
		uint8_t *event = walk->kept;
		struct catalog_entry *entry = &entries->items[header.id];
		bool is_whole;
		if (!catalog_skip_event(entry, &cursor, &is_whole))
			return WALK_DAMAGED;
		if (entry->has_plain_twin && is_whole && header.id + 1 != RECORD_PADDING)
			keep_as_plain(walk, entry, &header, header_size, cursor.at);
		else
			keep_up_to(walk, cursor.at);
		put_header(event, &header, header_size);
		if (!walk->first_header_size) {
			walk->first = header;
			walk->first_header_size = header_size;
		}
		reader->time = tick;
		walk->time = header.time;
		reader->pid = header.pid;
		reader->tid = header.tid;
		reader->events++;
		reading->output->recorded++;
		entry->count++;
		walk_quickly(reader, reading, walk);
	}
}

static bool was_overwritten(const struct ring_reader *reader, struct channel_geometry geometry, uint32_t head)
{
	uint32_t sub_size = 1U << geometry.sub_buffer_shift;
	uint32_t distance = ALIGN_DOWN(head, sub_size) - ALIGN_DOWN(reader->position, sub_size);
	return distance > (1U << geometry.ring_shift) - (geometry.mode == CHANNEL_OVERWRITE ? sub_size : 0);
}

/* Positions wrap at 4 GB, so after a long time only the event count shows that writers lapped us. */
static void skip_if_overtaken(struct ring_reader *reader, struct channel_geometry geometry, uint32_t head)
{
	uint32_t sub_size = 1U << geometry.sub_buffer_shift;
	uint32_t oldest = ALIGN_DOWN(head, sub_size) - ((1U << geometry.ring_shift) - sub_size);
	const struct sub_buffer *header = (const void *)(reader->data + oldest % (1U << geometry.ring_shift));
	if (geometry.mode == CHANNEL_OVERWRITE && !reader->keeps_newest && ring_reader_backlog(reader) &&
	    load(&header->events_before) > reader->events) {
		reader->position = oldest;
		reader->pid = 0;
	}
}

/* Reads what lies between the position and `head`, within one sub-buffer. */
static struct error *read_piece(struct ring_reader *reader, struct reading *reading, uint32_t head,
				uint64_t until)
{
	struct channel_geometry geometry = reader->channel->geometry;
	uint32_t sub_size = 1U << geometry.sub_buffer_shift;
	uint32_t used = reader->position % sub_size;
	uint32_t size = MIN(head - reader->position, sub_size - used);
	uint32_t copied =
		(uint32_t)MIN(size, MAX(until == UINT64_MAX ? output_room(reading->output) : 0, SHORT_COPY));
	uint8_t *bytes = reading->copy + HEADROOM;
	memcpy(bytes, reader->data + reader->position % (1U << geometry.ring_shift), copied);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (was_overwritten(reader, geometry, (uint32_t)load(&reader->ring->head)))
		return NULL;

	struct walk walk = { .cursor = cursor_over(bytes, copied),
			     .until = until,
			     .longest_run = reading->clock.frequency };
	/* Overlapping packets need a file each, so another user must not be able to make up times. */
	walk.latest =
		reader->channel->foreign.pid ? clock_read(reading->clock) + CLOCK_SLACK : reading->latest;
	struct sub_buffer sub_buffer;
	if (!used && cursor_read(&walk.cursor, &sub_buffer, sizeof(sub_buffer))) {
		count_missed(reader, reading, sub_buffer.events_before);
		reader->refused =
			MAX(reader->refused, MIN(sub_buffer.lost_before, load(&reader->ring->lost)));
	}
	uint8_t *events = bytes + (walk.cursor.at - bytes);
	walk.kept = events;
	uint64_t recorded_before = reading->output->recorded;
	enum walk_end end = walk_events(reader, reading, &walk);
	map_deinit(&walk.credible_pids);
	uint32_t walked = (uint32_t)(walk.cursor.at - bytes);
	bool ran_out_of_copy = copied < size && end != WALK_STOPPED && walk.first_header_size;
	reader->position += end == WALK_STOPPED || end == WALK_AT_PAUSE || ran_out_of_copy ? walked : size;
	if (end == WALK_DAMAGED && !ran_out_of_copy) {
		reading_note_damage(reading);
		reader->pid = 0;
	}
	give_room_back(reader, reading);
	if (!walk.first_header_size)
		return NULL;
	events += walk.first_header_size - sizeof(walk.first);
	memcpy(events, &walk.first, sizeof(walk.first));
	struct ctf_packet packet = { .events = events,
				     .size = (size_t)(walk.kept - events),
				     .begin = walk.first.time,
				     .end = walk.time,
				     .count = reading->output->recorded - recorded_before };
	struct error *error = write_packet(reader, reading, packet);
	reading->output->unwritten += error ? packet.count : 0;
	return error;
}

struct error *ring_reader_read(struct ring_reader *reader, struct reading *reading, bool whole_sub_buffers,
			       uint64_t until)
{
	struct channel_geometry geometry = reader->channel->geometry;
	uint32_t sub_size = 1U << geometry.sub_buffer_shift;
	uint64_t refused = load(&reader->ring->lost);
	uint64_t head = load(&reader->ring->head);
	uint32_t end = whole_sub_buffers ? ALIGN_DOWN((uint32_t)head, sub_size) : (uint32_t)head;
	reader->next_time = UINT64_MAX;
	if (is_cut_off(reader) || refused < reader->refused)
		reading_note_damage(reading);
	if (is_cut_off(reader))
		return NULL;
	skip_if_overtaken(reader, geometry, (uint32_t)head);
	/* If the program has overwritten the tail, the ring would look full for good. */
	if (!whole_sub_buffers && load(&reader->ring->tail) != reader->position)
		give_room_back(reader, reading);
	if (whole_sub_buffers && end == ALIGN_DOWN(reader->position, sub_size))
		return NULL;
	if (reader->position != end)
		output_catch_up(reading->output);
	for (bool is_first = true; reader->position != end && reader->next_time == UINT64_MAX;
	     is_first = false) {
		if (!output_room(reading->output) || (reading->takes_turns && !is_first))
			return NULL;
		uint32_t now = (uint32_t)load(&reader->ring->head);
		if (!was_overwritten(reader, geometry, now) &&
		    end - reader->position <= 1U << geometry.ring_shift) {
			TRY(read_piece(reader, reading, end, until));
			continue;
		}
		/* Go on from the oldest sub-buffer that is whole; a head that cannot be right leaves none. */
		bool overwrites = geometry.mode == CHANNEL_OVERWRITE;
		uint32_t oldest = ALIGN_DOWN(now, sub_size) - ((1U << geometry.ring_shift) - sub_size);
		reader->position = overwrites && end - oldest <= 1U << geometry.ring_shift ? oldest : end;
		reader->pid = 0;
		if (!overwrites)
			reading_note_damage(reading);
		give_room_back(reader, reading);
	}
	bool has_stopped = reader->next_time != UINT64_MAX;
	if (whole_sub_buffers || (has_stopped && !reading->has_ended) ||
	    reading->output->recorded == reading->output->limit)
		return NULL;
	if (!has_stopped) {
		count_missed(reader, reading, head_event_count(head, reader->events));
		reader->refused = MAX(reader->refused, refused);
	}
	if (reader->reported == reader->refused + reader->missed)
		return NULL;
	uint64_t time = timebase_convert(reading->output->timebase, reader->time);
	return write_packet(reader, reading,
			    (struct ctf_packet){ reading->copy + HEADROOM, 0, time, time, 0, 0 });
}
