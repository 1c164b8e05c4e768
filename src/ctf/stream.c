/*
 * An event's header is decoded to learn its time, and the rest only when its turn comes. Decoding is tried on
 * the bytes at hand, and tried again with more if it runs out. After damage, reading goes on at the next
 * packet's magic number.
 */
#include "ctf/stream.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#define RECENT_LIMIT 8192

const struct ctf_value ctf_nothing = { .span = 1 };

void ctf_stream_deinit(struct ctf_stream *stream)
{
	buffer_deinit(&stream->message);
	buffer_deinit(&stream->window.held);
	vec_deinit(&stream->decoder.values);
	arena_deinit(&stream->decoder.texts);
	free(stream->decoder.slots);
	free(stream->run);
}

static uint64_t item_offset(const struct ctf_stream *stream)
{
	return stream->packet_offset + stream->item_position / 8;
}

/* Abandons the current packet, starts the search for the next, and adds the offset to the error. */
static struct error *damaged(struct ctf_stream *stream, struct error *error)
{
	if (stream->is_in_packet)
		stream->search_from = MAX(stream->search_from, item_offset(stream));
	else if (stream->search_from == stream->packet_offset)
		stream->search_from++;
	stream->is_in_packet = stream->has_event = false;
	stream->is_searching = stream->numbering.is_interrupted = true;
	stream->next = CTF_NEXT_NOTHING;
	return error_prefix(error, "%s: %s at offset %" PRIu64, stream->name, ctf_flaw_word(error->kind),
			    item_offset(stream));
}

#define DAMAGED(stream, ...) damaged(stream, error_new(ERROR_DAMAGED, __VA_ARGS__))

/* Points the decoder at what the window holds of the packet. */
static void aim(struct ctf_stream *stream)
{
	const struct ctf_window *window = &stream->window;
	uint64_t start = MAX(window->offset, stream->packet_offset);
	stream->decoder.bytes = window->held.bytes + (start - window->offset);
	stream->decoder.first = (start - stream->packet_offset) * 8;
	stream->decoder.limit =
		MIN(stream->content_bits, (ctf_window_end(window) - stream->packet_offset) * 8);
}

static struct error *load(struct ctf_stream *stream, uint64_t offset)
{
	struct error *error = ctf_window_load(&stream->window, offset);
	if (error) {
		stream->is_in_packet = stream->is_searching = false;
		stream->packet_offset = stream->window.size;
		stream->next = CTF_NEXT_NOTHING;
	}
	return error;
}

/* After decoding from `position` has failed, loads more bytes for another try, or reports the damage. */
static struct error *prepare_retry(struct ctf_stream *stream, enum ctf_outcome outcome, uint64_t position)
{
	if (outcome == CTF_NO_SUCH_CHOICE)
		return DAMAGED(stream, "a tag or status has no meaning");
	if (outcome == CTF_TOO_MANY_VALUES)
		return damaged(stream, error_new(ERROR_UNSUPPORTED, "an event has over a million values"));
	if (outcome == CTF_TOO_LARGE_NUMBER)
		return damaged(stream, error_new(ERROR_UNSUPPORTED,
						 "an integer of variable length needs over 64 bits"));
	if (stream->decoder.limit == stream->content_bits)
		return DAMAGED(stream, "an event runs past the end of its packet");
	if (ctf_window_end(&stream->window) == stream->window.size)
		return DAMAGED(stream, "the file ends inside a packet");
	TRY(load(stream, stream->packet_offset + position / 8));
	aim(stream);
	stream->decoder.position = position;
	return NULL;
}

static inline void forget_values(struct ctf_decoder *decoder)
{
	decoder->values.count = 0;
	if (decoder->texts.newest)
		arena_deinit(&decoder->texts);
}

/* Decodes a scope that gives no values. */
static inline struct error *read_quietly(struct ctf_stream *stream, const struct ctf_field *scope)
{
	for (uint64_t position = stream->decoder.position;;) {
		forget_values(&stream->decoder);
		enum ctf_outcome outcome = ctf_decode_quietly(&stream->decoder, scope);
		if (!outcome)
			return NULL;
		TRY(prepare_retry(stream, outcome, position));
	}
}

static inline void make_slots(struct ctf_stream *stream, const struct ctf_layout *layout)
{
	if (layout->slot_count <= stream->slot_count)
		return;
	stream->decoder.slots = xresize(stream->decoder.slots, layout->slot_count, sizeof(uint64_t));
	while (stream->slot_count < layout->slot_count)
		stream->decoder.slots[stream->slot_count++] = 0;
}

static inline uint64_t role_or(const struct ctf_stream *stream, enum ctf_role role, uint64_t otherwise)
{
	return stream->decoder.role_bits[role] ? stream->decoder.roles[role] : otherwise;
}

static inline uint64_t role_mask(const struct ctf_stream *stream, enum ctf_role role)
{
	return UINT64_MAX >> (64 - stream->decoder.role_bits[role]);
}

/* Returns the clock's value at a field that may hold only its low bits. They have wrapped once at most. */
static inline uint64_t clock_after(const struct ctf_stream *stream, enum ctf_role role)
{
	if (!stream->decoder.role_bits[role])
		return stream->clock;
	return stream->clock + ((stream->decoder.roles[role] - stream->clock) & role_mask(stream, role));
}

/* Gives the stream its class's cache of event classes, after enlarging that if the metadata has grown. */
static void make_recent(struct ctf_stream *stream)
{
	struct ctf_metadata *metadata = &stream->trace->metadata;
	struct ctf_stream_class *class = stream->class;
	if (!class->recent || class->recent_count < MIN(metadata->events.count, RECENT_LIMIT)) {
		class->recent_count = 16;
		while (class->recent_count < MIN(metadata->events.count, RECENT_LIMIT))
			class->recent_count *= 2;
		class->recent = arena_alloc(&metadata->arena, class->recent_count, sizeof(*class->recent));
	}
	stream->recent = class->recent;
	stream->recent_mask = class->recent_count - 1;
}

static struct error *choose_class(struct ctf_stream *stream)
{
	struct ctf_metadata *metadata = &stream->trace->metadata;
	uint64_t id = role_or(stream, CTF_ROLE_STREAM_CLASS,
			      metadata->streams.count ? metadata->streams.items[0]->id : 0);
	struct ctf_stream_class *class = ctf_metadata_stream(metadata, id);
	if (!class)
		return error_new(ERROR_DAMAGED, "the stream class %" PRIu64 " is not declared", id);
	if (class == stream->class)
		return NULL;
	TRY(ctf_lay_out_stream(metadata, class));
	const struct ctf_clock_class *chosen = metadata->clocks.items;
	const char *name = class->clock ? class->clock : class->layout->clock;
	vec_for_each(clock, &metadata->clocks) {
		if (name && !strcmp(clock->name, name))
			chosen = clock;
	}
	stream->timescale = ctf_timescale_of(chosen);
	stream->class = class;
	stream->short_header = class->layout->short_header;
	make_recent(stream);
	make_slots(stream, class->layout);
	return NULL;
}

/* Other producers may leave any UUID in their packets, and readers are known to accept that. */
static bool is_of_another_trace(const struct ctf_stream *stream)
{
	const struct ctf_metadata *metadata = &stream->trace->metadata;
	const struct ctf_value *value = stream->decoder.values.items;
	if (!metadata->is_sondes || !metadata->has_uuid || !stream->decoder.values.count ||
	    strcmp(value->field->name, "uuid") != 0)
		return false;
	if (value->field->kind == CTF_TEXT)
		return value->size == CTF_UUID_SIZE &&
		       memcmp(value->text, metadata->uuid, CTF_UUID_SIZE) != 0;
	for (size_t i = 0; stream->decoder.values.count > CTF_UUID_SIZE && i < CTF_UUID_SIZE; i++) {
		if (value[1 + i].number != metadata->uuid[i])
			return true;
	}
	return false;
}

static struct error *read_packet_header(struct ctf_stream *stream)
{
	struct ctf_metadata *metadata = &stream->trace->metadata;
	struct error *error = ctf_lay_out_trace(metadata);
	if (error)
		return damaged(stream, error);
	make_slots(stream, metadata->layout);
	TRY(read_quietly(stream, metadata->layout->scopes[CTF_PACKET_HEADER]));
	if (role_or(stream, CTF_ROLE_MAGIC, CTF_PACKET_MAGIC) != CTF_PACKET_MAGIC)
		return DAMAGED(stream, "no packet begins there");
	if (is_of_another_trace(stream))
		return DAMAGED(stream, "the packet belongs to another trace");
	error = choose_class(stream);
	return error ? damaged(stream, error) : NULL;
}

/* A hash that is the same for all files of one stream, in any folder; 0 if the trace does not tell. */
static uint64_t identity_of(const struct ctf_stream *stream)
{
	const struct ctf_metadata *metadata = &stream->trace->metadata;
	if (metadata->is_sondes || !metadata->has_uuid || !stream->decoder.role_bits[CTF_ROLE_STREAM])
		return 0;
	return hash_number(hash_bytes(stream->class->id, metadata->uuid, CTF_UUID_SIZE),
			   stream->decoder.roles[CTF_ROLE_STREAM]);
}

static void begin_clock(struct ctf_stream *stream)
{
	if (stream->has_event && !stream->may_go_back)
		stream->earlier_clock = stream->clock;
	stream->clock = clock_after(stream, CTF_ROLE_BEGIN);
	stream->may_go_back = stream->has_event;
}

static struct error *open_packet(struct ctf_stream *stream)
{
	struct ctf_decoder *decoder = &stream->decoder;
	stream->item_position = decoder->position = 0;
	stream->content_bits = UINT64_MAX;
	memset(decoder->role_bits, 0, sizeof(decoder->role_bits));
	if (stream->packet_offset < stream->window.offset ||
	    stream->packet_offset >= ctf_window_end(&stream->window))
		TRY(load(stream, stream->packet_offset));
	aim(stream);
	TRY(read_packet_header(stream));
	TRY(read_quietly(stream, stream->class->layout->scopes[CTF_PACKET_CONTEXT]));
	uint64_t rest = (stream->window.size - stream->packet_offset) * 8;
	uint64_t packet_bits =
		role_or(stream, CTF_ROLE_PACKET_BITS, role_or(stream, CTF_ROLE_CONTENT_BITS, rest));
	stream->content_bits = role_or(stream, CTF_ROLE_CONTENT_BITS, packet_bits);
	stream->packet_size = packet_bits / 8;
	if (!stream->packet_size || stream->content_bits > packet_bits ||
	    stream->content_bits < decoder->position)
		return DAMAGED(stream, "the packet's sizes are impossible");
	aim(stream);
	stream->is_in_packet = true;
	begin_clock(stream);
	if (decoder->role_bits[CTF_ROLE_PACKET_NUMBER])
		ctf_numbering_add(&stream->numbering, stream->trace, stream->name, identity_of(stream),
				  decoder->roles[CTF_ROLE_PACKET_NUMBER],
				  role_mask(stream, CTF_ROLE_PACKET_NUMBER));
	uint64_t lost = role_or(stream, CTF_ROLE_LOST, stream->lost);
	stream->has_loss = lost != stream->lost;
	stream->lost = lost;
	/* Other tracers have been known to get a packet's end wrong. */
	stream->last_clock =
		stream->trace->metadata.is_sondes ? role_or(stream, CTF_ROLE_END, UINT64_MAX) : UINT64_MAX;
	uint64_t end = role_or(stream, CTF_ROLE_END, 0);
	if (end &&
	    ctf_timescale_apply(&stream->timescale, clock_after(stream, CTF_ROLE_END)) <
		    stream->skip_before &&
	    packet_bits <= rest)
		decoder->position = stream->content_bits;
	return NULL;
}

static struct error *close_packet(struct ctf_stream *stream)
{
	stream->item_position = stream->content_bits;
	if (stream->packet_size > stream->window.size - stream->packet_offset)
		return DAMAGED(stream, "the file ends inside a packet");
	stream->search_from = MAX(stream->search_from, item_offset(stream));
	stream->packet_offset += stream->packet_size;
	stream->is_in_packet = false;
	return NULL;
}

/* Moves to the next magic number, or to the end. */
static struct error *search(struct ctf_stream *stream)
{
	struct ctf_window *window = &stream->window;
	bool is_big = stream->trace->metadata.byte_order == CTF_BIG_ENDIAN;
	uint32_t magic = is_big ? htobe32(CTF_PACKET_MAGIC) : htole32(CTF_PACKET_MAGIC);
	stream->is_searching = false;
	stream->packet_offset = window->size;
	for (uint64_t from = stream->search_from; from + sizeof(magic) <= window->size;) {
		if (!window->path)
			from = MAX(from, window->offset);
		else if (from < window->offset || from + sizeof(magic) > ctf_window_end(window))
			TRY(load(stream, from));
		const uint8_t *found = memmem(window->held.bytes + (from - window->offset),
					      ctf_window_end(window) - from, &magic, sizeof(magic));
		if (found) {
			stream->packet_offset = window->offset + (found - window->held.bytes);
			stream->search_from = stream->packet_offset + 1;
			break;
		}
		from = ctf_window_end(window) - (sizeof(magic) - 1);
	}
	return NULL;
}

static struct error *choose_event_class(struct ctf_stream *stream, uint64_t id)
{
	struct ctf_metadata *metadata = &stream->trace->metadata;
	struct ctf_event_class *class = ctf_metadata_event(metadata, stream->class->id, id);
	if (!class)
		return DAMAGED(stream, "the event id %" PRIu64 " is not declared", id);
	struct error *error = class->layout ? NULL : ctf_lay_out_event(metadata, class);
	if (error)
		return damaged(stream, error);
	if (!class->plain)
		class->plain = ctf_plain_make(&metadata->arena, class);
	stream->event_class = class;
	make_recent(stream);
	stream->recent[id & stream->recent_mask] = (struct ctf_recent_class){ id + 1, class, class->plain };
	return NULL;
}

static void note_setback(struct ctf_stream *stream, uint64_t earlier_clock)
{
	struct ctf_trace *trace = stream->trace;
	uint64_t by = (uint64_t)ctf_timescale_apply(&stream->timescale, earlier_clock) - stream->time;
	if (!trace->setback_count++)
		trace->first_setback = arena_format(&trace->metadata.arena,
						    "%s: time goes back by %" PRIu64 " ns at offset %" PRIu64,
						    stream->name, by, item_offset(stream));
}

static inline struct error *read_event_header(struct ctf_stream *stream)
{
	if (stream->has_event && !stream->may_go_back && ctf_stream_advance_quickly(stream))
		return NULL;
	uint64_t earlier_clock = stream->may_go_back ? stream->earlier_clock : stream->clock;
	stream->item_position = stream->decoder.position;
	TRY(read_quietly(stream, stream->class->layout->scopes[CTF_EVENT_HEADER]));
	uint64_t id = role_or(stream, CTF_ROLE_EVENT_ID, 0);
	stream->clock = clock_after(stream, CTF_ROLE_TIME);
	stream->event_class = stream->recent[id & stream->recent_mask].class;
	if (!stream->event_class || stream->event_class->id != id)
		TRY(choose_event_class(stream, id));
	if (stream->clock > stream->last_clock)
		return DAMAGED(stream, "an event is later than the end of its packet");
	stream->time = ctf_timescale_apply(&stream->timescale, stream->clock);
	if (stream->has_event && stream->clock < earlier_clock)
		note_setback(stream, earlier_clock);
	stream->has_event = true;
	stream->may_go_back = false;
	stream->next = CTF_NEXT_EVENT;
	return NULL;
}

/* Sonde counts the events lost before a packet, and LTTng those up to its end. */
static bool loss_comes_next(struct ctf_stream *stream)
{
	bool comes_first = stream->trace->metadata.is_sondes;
	if (!stream->has_loss || (!comes_first && stream->decoder.position < stream->content_bits))
		return false;
	stream->has_loss = false;
	stream->next = CTF_NEXT_LOSS;
	uint64_t clock = comes_first ? stream->clock : MAX(stream->clock, clock_after(stream, CTF_ROLE_END));
	stream->time = ctf_timescale_apply(&stream->timescale, clock);
	return true;
}

struct error *ctf_stream_advance(struct ctf_stream *stream)
{
	for (;;) {
		if (stream->is_in_packet) {
			if (loss_comes_next(stream))
				return NULL;
			if (stream->decoder.position < stream->content_bits)
				return read_event_header(stream);
			TRY(close_packet(stream));
		}
		if (stream->is_searching)
			TRY(search(stream));
		stream->next = CTF_NEXT_NOTHING;
		if (stream->packet_offset >= stream->window.size)
			return NULL;
		TRY(open_packet(stream));
	}
}

/* LTTng's count goes on from one file of a stream to the next, also across rotations; Sonde's starts anew. */
static uint64_t take_loss(struct ctf_stream *stream, struct map *counts)
{
	uint64_t key = identity_of(stream);
	if (key) {
		uintptr_t stored = map_get(counts, key);
		stream->reported = stored ? stored - 1 : 0;
		map_put(counts, key, MIN(stream->lost, UINT64_MAX - 1) + 1);
	}
	uint64_t mask = role_mask(stream, CTF_ROLE_LOST);
	bool started_over = stream->lost < stream->reported && mask == UINT64_MAX;
	uint64_t count = started_over ? stream->lost : (stream->lost - stream->reported) & mask;
	stream->reported = stream->lost;
	return count;
}

static inline enum ctf_outcome decode_event(struct ctf_stream *stream, struct ctf_event *event)
{
	struct ctf_decoder *decoder = &stream->decoder;
	const struct ctf_field *const *scopes = stream->event_class->layout->scopes;
	make_slots(stream, stream->event_class->layout);
	bool has_context = ctf_layout_has_context(stream->event_class->layout);
	forget_values(decoder);
	for (enum ctf_scope scope = has_context ? CTF_STREAM_CONTEXT : CTF_EVENT_FIELDS;
	     scope < CTF_SCOPE_COUNT; scope++) {
		enum ctf_outcome outcome = ctf_decode(decoder, scopes[scope]);
		if (outcome)
			return outcome;
	}
	if (stream->event_class->format)
		vec_reserve(&decoder->values, 1);
	struct ctf_value *first = decoder->values.items;
	event->stream_context = has_context ? first : &ctf_nothing;
	event->context = has_context ? first + first->span : &ctf_nothing;
	event->fields = has_context ? event->context + event->context->span : first;
	if (stream->event_class->format) {
		first[decoder->values.count++] =
			ctf_message_make(&stream->message, stream->event_class->format, event->fields);
		first[event->fields - first].span++;
	}
	return CTF_DECODED;
}

struct error *ctf_stream_take(struct ctf_stream *stream, struct map *counts, struct ctf_event *event)
{
	event->trace = stream->trace;
	event->time = stream->time;
	event->cpu = role_or(stream, CTF_ROLE_CPU, CTF_UNKNOWN);
	if (stream->next == CTF_NEXT_LOSS) {
		event->class = NULL;
		event->lost = take_loss(stream, counts);
		event->pid = event->tid = CTF_UNKNOWN;
		return NULL;
	}
	uint64_t position = stream->decoder.position;
	for (enum ctf_outcome outcome; (outcome = decode_event(stream, event));)
		TRY(prepare_retry(stream, outcome, position));
	if (stream->decoder.position == stream->item_position)
		return DAMAGED(stream, "an event takes no room");
	event->class = stream->event_class;
	event->lost = 0;
	event->pid = role_or(stream, CTF_ROLE_PID, CTF_UNKNOWN);
	event->pid = event->pid == CTF_UNKNOWN_PROCESS ? CTF_UNKNOWN : event->pid;
	event->tid = role_or(stream, CTF_ROLE_TID, CTF_UNKNOWN);
	return NULL;
}

void ctf_stream_feed(struct ctf_stream *stream, const void *packet, size_t size)
{
	ctf_window_feed(&stream->window, packet, size,
			stream->is_in_packet ? item_offset(stream) : stream->packet_offset);
	if (stream->is_in_packet)
		aim(stream);
}

bool ctf_stream_find_begin(struct ctf_stream *stream, int64_t *time)
{
	if (!stream->window.size || error_drop(open_packet(stream)))
		return false;
	*time = ctf_timescale_apply(&stream->timescale, stream->clock);
	return true;
}
