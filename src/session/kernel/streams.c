/* Packs one CPU's events into packets, which go to the trace or are kept for later. */
#include "session/kernel/state.h"
#include "session/packet.h"

#define LARGEST_PACKET ((size_t)256 << 10)
/* A trace with a bound can pass that by one packet. */
#define LARGEST_BOUNDED_PACKET ((size_t)16 << 10)

static size_t packet_size(const struct recorder *recorder)
{
	uint64_t rotation_size = recorder->options.rotation_size;
	return MIN((size_t)1 << recorder->catalog.geometry.sub_buffer_shift,
		   rotation_size ? MIN(rotation_size / 4, LARGEST_BOUNDED_PACKET) : LARGEST_PACKET);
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
	for (struct packet_walk walk = { .cursor = cursor_over(packet->events, packet->size) };
	     packet_walk_next(&walk, catalog);)
		catalog->entries.items[walk.header.id].count--;
}

/* Leaves out the events after that time. */
static void cut_packet(const struct catalog *catalog, struct ctf_packet *packet, uint64_t until)
{
	struct packet_walk walk = { .cursor = cursor_over(packet->events, packet->size) };
	packet->size = packet->count = 0;
	while (packet_walk_next(&walk, catalog) && walk.header.time <= until) {
		packet->size = (size_t)(walk.cursor.at - packet->events);
		packet->end = walk.header.time;
		packet->count++;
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

static void cut_at_end(struct recorder *recorder, struct kept_packet *kept)
{
	struct catalog *catalog = &recorder->catalog;
	uncount(catalog, &kept->packet);
	cut_packet(catalog, &kept->packet, timebase_convert(recorder->output.timebase, recorder->end));
	for (struct packet_walk walk = { .cursor = cursor_over(kept->packet.events, kept->packet.size) };
	     packet_walk_next(&walk, catalog);)
		catalog->entries.items[walk.header.id].count++;
	kept->count = kept->packet.count;
}

static struct error *deliver_kept(struct recorder *recorder, struct kernel_stream *stream)
{
	while (stream->oldest && output_room(&recorder->output)) {
		scoped_free struct kept_packet *kept = take_oldest(stream);
		if (recorder->keeps_buffers)
			uncount(&recorder->catalog, &kept->packet);
		if (recorder->end != UINT64_MAX)
			cut_at_end(recorder, kept);
		TRY(kept->count ? deliver(recorder, stream, kept->packet, kept->count) : NULL);
	}
	return NULL;
}

struct error *kernel_stream_finish(struct recorder *recorder, struct kernel_stream *stream)
{
	struct ctf_packet packet = stream->packet;
	uint64_t count = packet.count = stream->count;
	packet.lost = stream->lost;
	stream->packet.size = stream->count = 0;
	bool must_wait = !recorder->options.flush_period || stream->oldest ||
			 !output_room(&recorder->output) || recorder->end != UINT64_MAX;
	if (!must_wait)
		return count ? deliver(recorder, stream, packet, count) : NULL;
	if (count)
		keep(recorder, stream, packet, count);
	return recorder->options.flush_period ? deliver_kept(recorder, stream) : NULL;
}

struct error *kernel_stream_flush(struct recorder *recorder, struct kernel_stream *stream)
{
	TRY(kernel_stream_finish(recorder, stream));
	TRY(deliver_kept(recorder, stream));
	uint64_t time = stream->packet.end;
	return stream->oldest || stream->reported == stream->lost + stream->overwritten
		       ? NULL
		       : deliver(recorder, stream,
				 (struct ctf_packet){ NULL, 0, time, time, stream->lost, 0 }, 0);
}

struct error *kernel_stream_copy(const struct recorder *recorder, const struct kernel_stream *stream,
				 struct ctf_writer *writer, uint64_t max_size, uint64_t until)
{
	struct ctf_stream_writer *copy = add_stream(recorder, writer, stream->cpu);
	uint64_t left = 0;
	for (const struct kept_packet *kept = stream->oldest; kept && kept->packet.begin <= until;
	     kept = kept->next)
		left += kept->packet.size;
	uint64_t missing = stream->overwritten - stream->before_stream;
	for (const struct kept_packet *kept = stream->oldest; left; kept = kept->next) {
		struct ctf_packet packet = kept->packet;
		packet.lost += missing;
		if (packet.end > until)
			cut_packet(&recorder->catalog, &packet, until);
		if (left > max_size && left > kept->packet.size)
			missing += kept->count;
		else
			TRY(ctf_stream_write(copy, &packet));
		left -= kept->packet.size;
	}
	uint64_t time = stream->packet.end;
	if (time <= until && stream->oldest && stream->lost > stream->newest->packet.lost)
		return ctf_stream_write(
			copy, &(struct ctf_packet){ NULL, 0, time, time, stream->lost + missing, 0 });
	return NULL;
}
