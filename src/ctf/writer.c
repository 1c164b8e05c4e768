#include "ctf/writer.h"

#include <string.h>
#include <sys/random.h>

#include "ctf/declare.h"

_Static_assert(sizeof(struct ctf_packet_start) <= CTF_PACKET_HEADROOM,
	       "a packet's start fits before its events");

struct ctf_stream_writer {
	struct ctf_writer *writer;
	const char *name;
	uint32_t cpu;
	bool has_begun;
	size_t number; /* SIZE_MAX until its first packet */
};

struct ctf_writer {
	struct ctf_sink *sink;
	uint8_t uuid[CTF_UUID_SIZE];
	uint64_t start;
	uint64_t (*convert)(void *context, uint64_t tick);
	void *context;
	struct ctf_declarations declarations;
	struct arena streams;
	size_t streams_begun;
	uint64_t size;
};

DEFINE_SCOPED(struct ctf_writer, ctf_writer_destroy)

static struct error *make_uuid(uint8_t uuid[CTF_UUID_SIZE])
{
	if (getrandom(uuid, CTF_UUID_SIZE, 0) != CTF_UUID_SIZE)
		return error_system("cannot get random bytes to identify the trace");
	uuid[6] = (uuid[6] & 0x0f) | 0x40; /* version 4 */
	uuid[8] = (uuid[8] & 0x3f) | 0x80;
	return NULL;
}

static struct ctf_packet_start start_of(const struct ctf_writer *writer, const struct ctf_packet *packet)
{
	size_t size = sizeof(struct ctf_packet_start) + packet->size;
	struct ctf_packet_start start = {
		.magic = CTF_PACKET_MAGIC,
		.begin = packet->begin,
		.end = MAX(packet->begin, packet->end),
		.content_bits = size * 8,
		.packet_bits = size * 8,
		.lost = packet->lost,
	};
	memcpy(start.uuid, writer->uuid, sizeof(start.uuid));
	return start;
}

struct error *ctf_writer_create(struct ctf_sink *sink, enum ctf_domain domain, const struct ctf_clock *clock,
				struct ctf_writer **writer)
{
	scoped(ctf_writer_destroy_at) struct ctf_writer *made = xalloc(1, sizeof(*made));
	made->sink = sink;
	made->start = clock->start_value;
	TRY(make_uuid(made->uuid));
	struct ctf_packet_start empty = start_of(made, &(struct ctf_packet){ .begin = made->start });
	if (sink->begin)
		sink->begin(sink, &empty);
	ctf_declare_trace(&made->declarations, made->uuid, domain, clock);
	TRY(ctf_writer_flush(made));
	*writer = take(made);
	return NULL;
}

void ctf_writer_destroy(struct ctf_writer *writer)
{
	if (!writer)
		return;
	ctf_declarations_deinit(&writer->declarations);
	arena_deinit(&writer->streams);
	free(writer);
}

void ctf_writer_declare(struct ctf_writer *writer, uint32_t id, const struct event_description *event)
{
	ctf_declare_event(&writer->declarations, id, event);
}

struct buffer *ctf_writer_notes(struct ctf_writer *writer)
{
	return &writer->declarations.text;
}

void ctf_writer_set_conversion(struct ctf_writer *writer, uint64_t (*convert)(void *context, uint64_t tick),
			       void *context)
{
	writer->convert = convert;
	writer->context = context;
}

uint64_t ctf_writer_time(const struct ctf_writer *writer, uint64_t tick)
{
	return writer->convert ? writer->convert(writer->context, tick) : tick;
}

uint64_t ctf_writer_size(const struct ctf_writer *writer)
{
	return writer->size;
}

struct error *ctf_writer_flush(struct ctf_writer *writer)
{
	struct buffer *text = &writer->declarations.text;
	if (text->size)
		TRY(writer->sink->append_metadata(writer->sink, buffer_text(text), text->size));
	writer->size += text->size;
	text->size = 0;
	return NULL;
}

struct error *ctf_writer_mark_closed(struct ctf_writer *writer, bool is_closed)
{
	struct ctf_sink *sink = writer->sink;
	TRY(ctf_writer_flush(writer));
	return sink->mark_closed ? sink->mark_closed(sink, is_closed) : NULL;
}

struct ctf_stream_writer *ctf_writer_add_stream(struct ctf_writer *writer, const char *name, uint32_t cpu)
{
	struct ctf_stream_writer *stream = arena_new(&writer->streams, struct ctf_stream_writer);
	stream->writer = writer;
	stream->name = arena_strdup(&writer->streams, name);
	stream->cpu = cpu;
	stream->number = SIZE_MAX;
	return stream;
}

static struct error *send_packet(struct ctf_stream_writer *stream, const struct ctf_packet *packet)
{
	struct ctf_writer *writer = stream->writer;
	if (stream->number == SIZE_MAX)
		stream->number = writer->streams_begun++;
	struct ctf_packet_start start = start_of(writer, packet);
	start.stream = stream->number;
	start.cpu = stream->cpu;
	const void *bytes =
		packet->size ? memcpy(packet->events - sizeof(start), &start, sizeof(start)) : &start;
	TRY(writer->sink->append_packet(writer->sink, stream->number, stream->name, bytes,
					sizeof(start) + packet->size, packet->count));
	writer->size += sizeof(start) + packet->size;
	stream->has_begun = true;
	return NULL;
}

struct error *ctf_stream_write(struct ctf_stream_writer *stream, const struct ctf_packet *packet)
{
	TRY(ctf_writer_flush(stream->writer));
	if (packet->lost && !stream->has_begun) {
		/* CTF counts a loss as the difference between two packets, so the first must say 0. */
		uint64_t start = MIN(stream->writer->start, packet->begin);
		TRY(send_packet(stream, &(struct ctf_packet){ .begin = start, .end = start }));
	}
	return send_packet(stream, packet);
}
