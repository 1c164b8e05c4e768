/* Packs one CPU's events into packets, which go to the trace or are kept for later. */
#include "model/record.h"
#include "session/kernel/state.h"

#define LARGEST_PACKET ((size_t)256 << 10)

static size_t packet_size(const struct recorder *recorder)
{
	return MIN((size_t)1 << recorder->catalog.geometry.sub_buffer_shift, LARGEST_PACKET);
}

void kernel_stream_deinit(struct kernel_stream *stream)
{
	while (stream->oldest) {
		scoped_free struct kept_packet *kept = stream->oldest;
		stream->oldest = kept->next;
	}
	if (stream->packet.events)
		free(stream->packet.events - CTF_PACKET_HEADROOM);
	kernel_pages_close(&stream->pages);
}

static uint8_t *put_header(struct kernel_stream *stream, uint32_t id, const struct kernel_thread *thread,
			   uint64_t time)
{
	struct ctf_packet *packet = &stream->packet;
	uint8_t *to = packet->events + packet->size;
	bool is_compact = stream->count && thread->tid == stream->tid && thread->pid == stream->pid &&
			  time >> 32 == packet->end >> 32 && id < RECORD_PADDING;
	packet->begin = stream->count++ ? packet->begin : time;
	packet->end = time;
	stream->pid = thread->pid;
	stream->tid = thread->tid;
	if (is_compact)
		return mempcpy(to, (&(struct record_compact){ (uint16_t)id, (uint32_t)time }),
			       sizeof(struct record_compact));
	return mempcpy(to, (&(struct record_long){ RECORD_LONG, thread->pid, thread->tid, id, time }),
		       sizeof(struct record_long));
}

void kernel_stream_add(struct recorder *recorder, struct kernel_stream *stream, uint32_t id, uint8_t *bytes,
		       size_t size)
{
	const struct kernel_filter_input *current = &recorder->kernel->current;
	const struct catalog_entry *entry = &recorder->catalog.entries.items[id];
	struct ctf_packet *packet = &stream->packet;
	struct cursor cursor = cursor_over(bytes, size);
	bool is_whole = false;
	if (!packet->events)
		packet->events = (uint8_t *)xalloc(CTF_PACKET_HEADROOM + packet_size(recorder) +
							   sizeof(struct record_long) + 2 * EVENT_SIZE_LIMIT,
						   1) +
				 CTF_PACKET_HEADROOM;
	is_whole = entry->has_plain_twin && catalog_skip_event(entry, &cursor, &is_whole) && is_whole;
	uint64_t time =
		timebase_convert_near(recorder->output.timebase, &recorder->kernel->segment, current->time);
	uint8_t *to = put_header(stream, id + is_whole, current->thread, MAX(time, packet->end));
	to = is_whole ? catalog_make_plain(entry, bytes, to) : mempcpy(to, bytes, size);
	packet->size = (size_t)(to - packet->events);
	recorder->catalog.entries.items[id + is_whole].count++;
	recorder->kernel->accepted++;
}

bool kernel_stream_is_due(const struct recorder *recorder, const struct kernel_stream *stream)
{
	return stream->packet.size >= packet_size(recorder);
}

static void uncount(struct catalog *catalog, const struct ctf_packet *packet)
{
	struct cursor cursor = cursor_over(packet->events, packet->size);
	while (cursor_left(&cursor)) {
		struct record_long header = { 0 };
		bool is_whole;
		cursor_read(&cursor, &header, sizeof(struct record_compact));
		if (header.marker == RECORD_LONG)
			cursor_read(&cursor, (uint8_t *)&header + sizeof(struct record_compact),
				    sizeof(header) - sizeof(struct record_compact));
		struct catalog_entry *entry =
			&catalog->entries.items[header.marker == RECORD_LONG ? header.id : header.marker];
		catalog_skip_event(entry, &cursor, &is_whole);
		entry->count--;
	}
}

static struct ctf_stream_writer *add_stream(const struct recorder *recorder, struct ctf_writer *writer,
					    uint32_t cpu)
{
	scoped_free char *name = xformat("%s_%u", recorder->name, cpu);
	return ctf_writer_add_stream(writer, name, cpu);
}

static struct error *deliver(struct recorder *recorder, struct kernel_stream *stream,
			     struct ctf_packet packet, uint64_t count)
{
	struct trace_output *output = &recorder->output;
	output->recorded += count;
	stream->reported = packet.lost + stream->overwritten;
	if (!output->writer)
		return NULL;
	if (!stream->writer)
		stream->writer = add_stream(recorder, output->writer, stream->cpu);
	output_catch_up(output);
	packet.lost = stream->reported - stream->before_stream;
	struct error *error = ctf_stream_write(stream->writer, &packet);
	output->unwritten = error ? count : 0;
	return error;
}

static struct kept_packet *take_oldest(struct kernel_stream *stream)
{
	struct kept_packet *kept = stream->oldest;
	stream->oldest = kept->next;
	stream->kept_size -= kept->packet.size;
	stream->kept_count -= kept->count;
	return kept;
}

static void keep(struct recorder *recorder, struct kernel_stream *stream, struct ctf_packet packet,
		 uint64_t count)
{
	uint64_t room = (uint64_t)1 << recorder->catalog.geometry.ring_shift;
	if (recorder->options.mode != CHANNEL_OVERWRITE && stream->kept_size + packet.size > room) {
		uncount(&recorder->catalog, &packet);
		stream->lost += count;
		return;
	}
	while (stream->oldest && stream->kept_size + packet.size > room) {
		scoped_free struct kept_packet *oldest = take_oldest(stream);
		uncount(&recorder->catalog, &oldest->packet);
		stream->overwritten += oldest->count;
	}
	struct kept_packet *kept = xresize(NULL, sizeof(*kept) + CTF_PACKET_HEADROOM + packet.size, 1);
	packet.events = memcpy(kept->bytes + CTF_PACKET_HEADROOM, packet.events, packet.size);
	*kept = (struct kept_packet){ NULL, packet, count };
	*(stream->oldest ? &stream->newest->next : &stream->oldest) = kept;
	stream->newest = kept;
	stream->kept_size += packet.size;
	stream->kept_count += count;
}

struct error *kernel_stream_finish(struct recorder *recorder, struct kernel_stream *stream)
{
	struct ctf_packet packet = stream->packet;
	uint64_t count = packet.count = stream->count;
	packet.lost = stream->lost;
	stream->packet.size = stream->count = 0;
	if (count && !recorder->options.flush_period)
		keep(recorder, stream, packet, count);
	else if (count)
		return deliver(recorder, stream, packet, count);
	return NULL;
}

struct error *kernel_stream_flush(struct recorder *recorder, struct kernel_stream *stream)
{
	TRY(kernel_stream_finish(recorder, stream));
	while (stream->oldest) {
		scoped_free struct kept_packet *kept = take_oldest(stream);
		if (recorder->keeps_buffers)
			uncount(&recorder->catalog, &kept->packet);
		TRY(deliver(recorder, stream, kept->packet, kept->count));
	}
	uint64_t time = stream->packet.end;
	return stream->reported == stream->lost + stream->overwritten
		       ? NULL
		       : deliver(recorder, stream,
				 (struct ctf_packet){ NULL, 0, time, time, stream->lost, 0 }, 0);
}

struct error *kernel_stream_copy(const struct recorder *recorder, const struct kernel_stream *stream,
				 struct ctf_writer *writer, uint64_t max_size)
{
	struct ctf_stream_writer *copy = add_stream(recorder, writer, stream->cpu);
	uint64_t left = stream->kept_size;
	uint64_t missing = stream->overwritten - stream->before_stream;
	for (const struct kept_packet *kept = stream->oldest; kept; kept = kept->next) {
		struct ctf_packet packet = kept->packet;
		packet.lost += missing;
		if (left > max_size && kept->next)
			missing += kept->count;
		else
			TRY(ctf_stream_write(copy, &packet));
		left -= packet.size;
	}
	uint64_t time = stream->packet.end;
	if (stream->oldest && stream->lost > stream->newest->packet.lost)
		return ctf_stream_write(
			copy, &(struct ctf_packet){ NULL, 0, time, time, stream->lost + missing, 0 });
	return NULL;
}
