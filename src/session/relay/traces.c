/*
 * A trace on the relay. The relay empties a file that it is told to open, and cannot add to one. So on each
 * connection a trace starts over, with a UUID and a folder of its own and all the metadata.
 *
 * A live viewer merges the streams that it knows, and gives up at a message older than its last. Streams
 * appear only with their first events, so each trace has a pacer: a stream with no events, which holds
 * viewers at the trace's watermark. The relay tells of new streams only along with a packet, so the pacer
 * advances by an empty packet after any has appeared, and otherwise by a beacon: an index with no packet.
 */
#include <inttypes.h>

#include "session/relay/state.h"

#define METADATA_MAGIC 0x75d11d57
/* In clock ticks. babeltrace2 warns of two beacons in one nanosecond; a watermark has this to spare. */
#define BEACON_SPACING 16
#define METADATA_PIECE ((size_t)8 << 20)

struct __attribute__((packed)) metadata_start {
	uint32_t magic;
	uint8_t uuid[CTF_UUID_SIZE];
	uint32_t checksum;
	uint32_t content_bits;
	uint32_t packet_bits;
	uint8_t schemes[3];
	uint8_t major;
	uint8_t minor;
};

static bool is_live(const struct relay_trace *trace)
{
	return trace->relay->options.live_timer;
}

static char *spell_uuid_start(const uint8_t *uuid)
{
	return xformat("%02x%02x%02x%02x", uuid[0], uuid[1], uuid[2], uuid[3]);
}

/* Gives the metadata this connection's UUID, which differs from the first in its first four bytes. */
static void respell_uuid(const struct relay_trace *trace, uint8_t *text, size_t size)
{
	scoped_free char *old = spell_uuid_start(trace->empty.uuid);
	scoped_free char *new = spell_uuid_start(trace->uuid);
	scoped_free char *quoted = xformat("\"%s-", old);
	uint8_t *found = memmem(text, size, quoted, strlen(quoted));
	for (size_t i = 0; found && new[i]; i++)
		found[i + 1] = (uint8_t) new[i];
}

static bool put_metadata_piece(struct relay_trace *trace)
{
	struct relay_link *link = &trace->relay->link;
	scoped_lock(&trace->relay->lock);
	size_t size = MIN(trace->metadata.size - trace->metadata_sent, METADATA_PIECE);
	if (!size)
		return false;
	uint32_t bits = (uint32_t)(sizeof(struct metadata_start) + size) * 8;
	struct metadata_start start = {
		.magic = METADATA_MAGIC, .content_bits = bits, .packet_bits = bits, .major = 1, .minor = 8
	};
	memcpy(start.uuid, trace->uuid, sizeof(start.uuid));
	relay_put(&link->body, trace->metadata_handle, 8);
	relay_put(&link->body, 0, 4); /* padding */
	buffer_append(&link->body, &start, sizeof(start));
	buffer_append(&link->body, trace->metadata.bytes + trace->metadata_sent, size);
	if (!trace->metadata_sent)
		respell_uuid(trace, link->body.bytes + link->body.size - size, size);
	trace->metadata_sent += size;
	link_ask(link, RELAY_METADATA, NULL);
	return true;
}

/* Waits until the relay has the metadata, since packets go by the other connection and could overtake it. */
static struct error *send_metadata(struct relay_trace *trace)
{
	struct relay_link *link = &trace->relay->link;
	while (put_metadata_piece(trace)) {
		relay_put(&link->body, trace->metadata_handle, 8);
		link_ask(link, RELAY_QUIESCENT, NULL);
		TRY(link_exchange(link));
	}
	return NULL;
}

static struct error *add_file(struct relay_trace *trace, const char *name, bool has_limit, uint64_t *handle)
{
	struct relay_link *link = &trace->relay->link;
	relay_put(&link->body, strlen(name) + 1, 4);
	relay_put(&link->body, strlen(trace->path) + 1, 4);
	relay_put(&link->body, has_limit ? trace->options.file_size : 0, 8);
	relay_put(&link->body, has_limit ? trace->options.file_count : 0, 8);
	relay_put(&link->body, trace->relay->chunk, 8);
	relay_put_text(&link->body, name);
	relay_put_text(&link->body, trace->path);
	link_ask(link, RELAY_ADD_STREAM, handle);
	return link_exchange(link);
}

void trace_ask_to_close(struct relay_link *link, uint64_t handle, uint64_t packets)
{
	relay_put(&link->body, handle, 8);
	relay_put(&link->body, packets - 1, 8);
	link_ask(link, RELAY_CLOSE_STREAM, NULL);
}

static struct error *open_file(struct relay_stream *stream)
{
	struct relay_trace *trace = stream->trace;
	scoped_free char *name = stream->file_count ? xformat("%s.%" PRIu64, stream->name, stream->file_count)
						    : xstrdup(stream->name);
	TRY(add_file(trace, name, true, &stream->handle));
	link_ask(&trace->relay->link, RELAY_STREAMS_SENT, NULL);
	trace->relay->files_opened++;
	stream->has_file = true;
	stream->file_count++;
	stream->file_end = 0;
	stream->lost_before = stream->sent.lost;
	stream->sent.packets = 0;
	stream->asked = stream->confirmed = stream->sent;
	return NULL;
}

static uint64_t instance_of(const struct relay_stream *stream)
{
	return stream->number | (stream->file_count - 1) << 32;
}

/* With no size, it is a beacon: the stream has nothing more until that packet's end. */
static void ask_to_index(const struct relay_stream *stream, const struct ctf_packet_start *start)
{
	struct relay_link *link = &stream->trace->relay->link;
	const uint64_t fields[] = { stream->handle,	 stream->sent.packets, start->packet_bits,
				    start->content_bits, start->begin,	       start->end,
				    start->lost,	 start->stream_class,  instance_of(stream),
				    stream->sent.packets };
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		relay_put(&link->body, fields[i], 8);
	link_ask(link, RELAY_INDEX, NULL);
}

/* Sends the packet with `start` as its header, in which losses count from the stream's start. */
static struct error *transmit(struct relay_stream *stream, struct ctf_packet_start start, uint8_t *packet)
{
	stream->sent.lost = start.lost;
	stream->file_end = start.end;
	start.lost -= stream->lost_before;
	start.stream = instance_of(stream);
	start.cpu = stream->cpu;
	memcpy(start.uuid, stream->trace->uuid, sizeof(start.uuid));
	memcpy(packet, &start, sizeof(start));
	ask_to_index(stream, &start);
	return link_send_packet(&stream->trace->relay->link, stream->handle, stream->sent.packets++, packet,
				start.packet_bits / 8);
}

static struct error *transmit_empty(struct relay_stream *stream, uint64_t time, uint64_t lost)
{
	struct ctf_packet_start start = stream->trace->empty;
	uint8_t packet[sizeof(start)];
	start.begin = start.end = time;
	start.lost = lost;
	return transmit(stream, start, packet);
}

/* The earliest time that neither the stream's file nor a viewer has passed. */
static uint64_t present_of(const struct relay_stream *stream)
{
	uint64_t seen = is_live(stream->trace) ? MAX(stream->trace->watermark, stream->beacon) : 0;
	return MAX(stream->has_file ? stream->file_end : 0, seen);
}

/* Makes the stream ready for a packet that begins at `time`, and brings its losses to `lost`. */
static struct error *prepare(struct relay_stream *stream, uint64_t time, uint64_t lost)
{
	/* An event came later than the watermark promised, and packets may not overlap in a file. */
	if (stream->has_file && time < stream->file_end) {
		TRY(sender_settle(stream->trace->relay));
		trace_ask_to_close(&stream->trace->relay->link, stream->handle, stream->sent.packets);
		stream->has_file = false;
	}
	if (!stream->has_file)
		TRY(open_file(stream));
	/* A loss lies between two packets, and viewers date it from the end of the first. */
	uint64_t since = MIN(MAX(stream->trace->watermark, stream->beacon), time);
	if (lost != stream->sent.lost &&
	    (!stream->sent.packets || (is_live(stream->trace) && since > stream->file_end)))
		return transmit_empty(stream, since, stream->sent.lost);
	return NULL;
}

struct error *trace_send_packet(struct relay_item *item)
{
	struct relay_stream *stream = item->stream;
	struct ctf_packet_start start;
	memcpy(&start, item->packet, sizeof(start));
	if (!stream->is_known)
		vec_push(&item->trace->known, stream);
	stream->is_known = true;
	start.lost += stream->forfeited;
	if (item->size == sizeof(start))
		start.begin = start.end = MAX(start.end, present_of(stream));
	TRY(send_metadata(item->trace));
	TRY(prepare(stream, start.begin, start.lost));
	/* From here it is never sent again, which could double its events. */
	item->is_spent = true;
	stream->sent.events += item->value;
	stream->lost_taken = start.lost;
	stream->taken_end = start.end;
	return transmit(stream, start, item->packet);
}

static struct error *pace(struct relay_trace *trace)
{
	struct relay_stream *pacer = &trace->pacer;
	if (!pacer->has_file)
		TRY(open_file(pacer));
	if (trace->paced == trace->relay->files_opened) {
		ask_to_index(pacer, &(struct ctf_packet_start){ .end = trace->watermark });
		return NULL;
	}
	trace->paced = trace->relay->files_opened;
	return transmit_empty(pacer, trace->watermark, 0);
}

struct error *trace_send_watermark(struct relay_trace *trace, uint64_t time)
{
	TRY(send_metadata(trace));
	trace->watermark = MAX(trace->watermark, time);
	trace->relay->watermark = MAX(trace->relay->watermark, time);
	if (!is_live(trace))
		return NULL;
	/* The relay ignores a beacon while it expects a packet. */
	TRY(sender_settle(trace->relay));
	vec_for_each(each, &trace->known) {
		struct relay_stream *stream = *each;
		if (!stream->has_file || stream == &trace->pacer)
			continue;
		stream->beacon =
			MAX(stream->file_end, trace->watermark + (stream->number + 1) * BEACON_SPACING);
		ask_to_index(stream, &(struct ctf_packet_start){ .end = stream->beacon });
	}
	return pace(trace);
}

struct error *trace_send_close_note(struct relay_trace *trace, bool is_closed)
{
	if (is_closed == trace->is_marked_closed)
		return NULL;
	if (is_closed)
		TRY(sender_settle(trace->relay));
	const char *note = is_closed ? CTF_NOTE_CLOSED : CTF_NOTE_OPENED;
	relay_trace_add_metadata(trace, note, strlen(note));
	trace->is_marked_closed = is_closed;
	return send_metadata(trace);
}

struct error *trace_open(struct relay_trace *trace)
{
	uint32_t first_bytes;
	memcpy(trace->uuid, trace->empty.uuid, sizeof(trace->uuid));
	memcpy(&first_bytes, trace->uuid, sizeof(first_bytes));
	first_bytes += (uint32_t)trace->opened_count++;
	memcpy(trace->uuid, &first_bytes, sizeof(first_bytes));
	scoped_free char *suffix = spell_uuid_start(trace->uuid);
	free(trace->path);
	trace->path = xformat("%s-%s", trace->options.folder, suffix);
	trace->metadata_sent = 0;
	TRY(sender_need_chunk(trace->relay));
	TRY(add_file(trace, CTF_METADATA_FILE, false, &trace->metadata_handle));
	TRY(send_metadata(trace));
	if (is_live(trace))
		TRY(pace(trace));
	/* Report in each stream what the last connection lost. */
	vec_for_each(each, &trace->known) {
		struct relay_stream *stream = *each;
		uint64_t time = MAX(stream->taken_end, present_of(stream));
		if (stream->lost_taken == stream->sent.lost)
			continue;
		TRY(prepare(stream, time, stream->lost_taken));
		TRY(transmit_empty(stream, time, stream->lost_taken));
	}
	return NULL;
}

/* A viewer can read the rest of a closed stream only if that has first left its chunk. */
static void ask_to_leave_chunk(const struct relay_trace *trace)
{
	struct relay_link *link = &trace->relay->link;
	size_t count = 1;
	vec_for_each(stream, &trace->known)
		count += (*stream)->has_file;
	relay_put(&link->body, count, 4);
	relay_put(&link->body, 0, 8); /* there is no next chunk, */
	relay_put(&link->body, 0, 8); /* so this is not its number */
	vec_for_each(stream, &trace->known) {
		if (!(*stream)->has_file)
			continue;
		relay_put(&link->body, (*stream)->handle, 8);
		relay_put(&link->body, (*stream)->sent.packets, 8);
	}
	relay_put(&link->body, trace->metadata_handle, 8);
	relay_put(&link->body, 0, 8);
	link_ask(link, RELAY_ROTATE_STREAMS, NULL);
}

struct error *trace_end(struct relay_trace *trace)
{
	struct relay_link *link = &trace->relay->link;
	TRY(trace_send_watermark(trace, trace->watermark));
	TRY(sender_settle(trace->relay));
	if (is_live(trace))
		ask_to_leave_chunk(trace);
	vec_for_each(stream, &trace->known) {
		if ((*stream)->has_file)
			trace_ask_to_close(link, (*stream)->handle, (*stream)->sent.packets);
	}
	vec_push(&trace->relay->open_metadata, trace->metadata_handle);
	return link_exchange(link);
}

static bool is_settled(const struct relay_stream *stream)
{
	return stream->confirmed.packets == stream->sent.packets;
}

void trace_ask_progress(struct relay_trace *trace)
{
	struct relay_link *link = &trace->relay->link;
	vec_for_each(each, &trace->known) {
		struct relay_stream *stream = *each;
		if (is_settled(stream))
			continue;
		if (stream->asked.packets == stream->confirmed.packets)
			stream->asked = stream->sent;
		relay_put(&link->body, stream->handle, 8);
		relay_put(&link->body, stream->asked.packets - 1, 8);
		link_ask(link, RELAY_DATA_PENDING, &stream->is_pending);
	}
}

bool trace_take_progress(struct relay_trace *trace)
{
	struct relay *relay = trace->relay;
	bool has_all = true;
	scoped_lock(&relay->lock);
	vec_for_each(each, &trace->known) {
		struct relay_stream *stream = *each;
		if (!is_settled(stream) && !stream->is_pending) {
			trace->account->counts.waiting -= stream->asked.events - stream->confirmed.events;
			relay->has_delivered |= stream->asked.events > stream->confirmed.events;
			stream->confirmed = stream->asked;
			link_note_progress(&relay->link);
		}
		has_all &= is_settled(stream);
	}
	return has_all;
}

void trace_write_off(struct relay_trace *trace)
{
	scoped_lock(&trace->relay->lock);
	struct relay_counts *counts = &trace->account->counts;
	vec_for_each(each, &trace->known) {
		struct relay_stream *stream = *each;
		uint64_t doubtful = stream->sent.events - stream->confirmed.events;
		counts->waiting -= doubtful;
		counts->lost += doubtful;
		counts->doubtful += doubtful;
		stream->forfeited += doubtful;
		stream->lost_taken += doubtful;
		stream->sent = stream->asked = stream->confirmed;
		stream->has_file = false;
		stream->file_count = 0;
	}
}
