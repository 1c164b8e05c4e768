/* Reads the packets and events of one stream. For reader.c. */
#pragma once

#include "ctf/event.h"
#include "ctf/message.h"
#include "ctf/numbering.h"
#include "ctf/plain.h"
#include "ctf/timescale.h"
#include "ctf/window.h"

enum ctf_next {
	CTF_NEXT_NOTHING,
	CTF_NEXT_EVENT,
	CTF_NEXT_LOSS,
};

struct ctf_recent_class {
	uint64_t key; /* its id plus one */
	struct ctf_event_class *class;
	const struct ctf_plain *plain;
};

struct ctf_stream {
	/* What ctf_stream_advance() found, and its time. */
	enum ctf_next next;
	int64_t time;
	struct ctf_run *run; /* events that were decoded ahead, and come first; may be NULL */

	struct ctf_trace *trace;
	const char *name;
	struct ctf_window window;
	int64_t skip_before; /* packets that end earlier give no events */
	struct ctf_decoder decoder;
	struct buffer message; /* of the latest marker */
	uint32_t slot_count;

	bool is_in_packet;
	uint64_t packet_offset;
	uint64_t content_bits;
	uint64_t packet_size;
	uint64_t item_position; /* where the event being read begins */
	struct ctf_stream_class *class;
	struct ctf_timescale timescale;
	uint64_t clock;
	uint64_t last_clock; /* the latest time that an event of this packet can have */
	struct ctf_short_header short_header;
	struct ctf_event_class *event_class;
	struct ctf_recent_class *recent; /* the stream class's cache, or an earlier and smaller one */
	uint64_t recent_mask;

	bool has_loss;	   /* the packet's count of lost events differs from the one before */
	uint64_t lost;	   /* that count */
	uint64_t reported; /* the part of that count that was reported already */

	struct ctf_numbering numbering;
	bool may_go_back; /* no event of this packet is read yet, and the one before was at `earlier_clock` */
	bool has_event;
	uint64_t earlier_clock;

	bool is_searching;    /* looking for the next packet, after damage */
	uint64_t search_from; /* the offset at which that search begins */
};

/* The empty struct that stands for a scope that is not declared. */
extern const struct ctf_value ctf_nothing;

void ctf_stream_deinit(struct ctf_stream *stream);
/* Finds the next event or loss. An error means damage, and the next call goes on past it. */
struct error *ctf_stream_advance(struct ctf_stream *stream);
/* Decodes what was found. A loss may turn out to be 0. `counts` carries loss counts from file to file. */
struct error *ctf_stream_take(struct ctf_stream *stream, struct map *counts, struct ctf_event *event);
void ctf_stream_feed(struct ctf_stream *stream, const void *packet, size_t size);
/* Finds when the first packet begins. The stream cannot be read afterwards. */
bool ctf_stream_find_begin(struct ctf_stream *stream, int64_t *time);

/* Reads the event header at `bytes`, and moves `clock` on to its time. Returns NULL unless the header is
 * compact, its time is possible, and its class is in the cache. */
static inline const struct ctf_recent_class *
ctf_stream_read_short_header(const struct ctf_stream *stream, const struct ctf_short_header *header,
			     const uint8_t *bytes, uint64_t *clock)
{
	uint64_t word;
	memcpy(&word, bytes, sizeof(word));
	uint64_t id = le64toh(word) & header->id_mask;
	*clock += ((le64toh(word) >> header->id_bits) - *clock) & header->time_mask;
	const struct ctf_recent_class *recent = &stream->recent[id & stream->recent_mask];
	return id <= header->last_id && recent->key == id + 1 && *clock <= stream->last_clock ? recent : NULL;
}

/* The fast path of ctf_stream_advance(), for such a header. Returns false, and changes nothing, for
 * others. */
static inline bool ctf_stream_advance_quickly(struct ctf_stream *stream)
{
	struct ctf_decoder *decoder = &stream->decoder;
	const struct ctf_short_header *header = &stream->short_header;
	uint64_t position = decoder->position;
	if (!header->bits || position % 8 || position + header->bits > decoder->limit)
		return false;
	uint64_t clock = stream->clock;
	const struct ctf_recent_class *recent = ctf_stream_read_short_header(
		stream, header, decoder->bytes + (position - decoder->first) / 8, &clock);
	if (!recent)
		return false;
	stream->item_position = position;
	decoder->position = position + header->bits;
	decoder->slots[header->id_slot] = recent->key - 1;
	stream->event_class = recent->class;
	stream->clock = clock;
	stream->time = ctf_timescale_apply(&stream->timescale, clock);
	stream->next = CTF_NEXT_EVENT;
	return true;
}
