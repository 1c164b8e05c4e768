/* The sink that fills a relay's queue. */
#include "session/relay/state.h"

/* A watermark promises that no older event will come. More would tell a slow relay nothing new. */
#define MOST_WATERMARKS_QUEUED 4

static void begin(struct ctf_sink *sink, const struct ctf_packet_start *empty)
{
	struct relay_trace *trace = (struct relay_trace *)sink;
	scoped_lock(&trace->relay->lock);
	trace->empty = *empty;
}

void relay_trace_add_metadata(struct relay_trace *trace, const char *text, size_t size)
{
	scoped_lock(&trace->relay->lock);
	if (!trace->metadata.size)
		relay_enqueue(trace->relay, relay_item_create(ITEM_BEGIN, trace, 0, 0));
	buffer_append(&trace->metadata, text, size);
	/* A live viewer parses each addition alone, and gives up at one that has only comments. */
	if (trace->relay->options.live_timer && text[0] == '/')
		buffer_format(&trace->metadata, "typealias u8 := unused%zu;\n", trace->metadata.size);
}

static struct error *append_metadata(struct ctf_sink *sink, const char *text, size_t size)
{
	relay_trace_add_metadata((struct relay_trace *)sink, text, size);
	return NULL;
}

static void queue_packet(struct relay_stream *stream, struct relay_item *item, struct ctf_packet_start start)
{
	start.lost = stream->lost_queued = stream->lost;
	memcpy(item->packet, &start, sizeof(start));
	item->stream = stream;
	stream->trace->account->counts.waiting += item->value;
	relay_enqueue(stream->trace->relay, item);
}

static struct error *append_packet(struct ctf_sink *sink, size_t number, const char *name, const void *packet,
				   size_t size, uint64_t event_count)
{
	struct relay_trace *trace = (struct relay_trace *)sink;
	struct ctf_packet_start start;
	memcpy(&start, packet, sizeof(start));
	bool has_room = relay_has_room(trace, size, trace->options.waits);
	struct relay_item *item = has_room ? relay_item_create(ITEM_PACKET, trace, event_count, size) : NULL;
	if (item)
		memcpy(item->packet, packet, size);

	scoped_lock(&trace->relay->lock);
	if (number == trace->streams.count) {
		struct relay_stream *stream = xalloc(1, sizeof(*stream));
		*stream = (struct relay_stream){
			.trace = trace, .name = xstrdup(name), .number = number, .cpu = start.cpu
		};
		vec_push(&trace->streams, stream);
	}
	struct relay_stream *stream = trace->streams.items[number];
	if (!item) {
		stream->dropped += event_count;
		trace->account->counts.lost += event_count;
	}
	stream->lost = start.lost + stream->dropped;
	stream->end = start.end;
	trace->size += size;
	if (item)
		queue_packet(stream, item, start);
	return NULL;
}

/* Queues a packet for each stream with losses that no packet tells of yet. */
static void queue_losses(struct relay_trace *trace)
{
	vec_for_each(each, &trace->streams) {
		struct relay_stream *stream = *each;
		struct ctf_packet_start start = trace->empty;
		start.begin = start.end = stream->end;
		if (stream->lost != stream->lost_queued)
			queue_packet(stream, relay_item_create(ITEM_PACKET, trace, 0, sizeof(start)), start);
	}
}

/* Queues an item that has no packet, after the losses that came before it. Hold the lock. */
static void queue_notice(struct relay_trace *trace, enum item_kind kind, uint64_t value)
{
	queue_losses(trace);
	relay_enqueue(trace->relay, relay_item_create(kind, trace, value, 0));
}

static struct error *advance(struct ctf_sink *sink, uint64_t time)
{
	struct relay_trace *trace = (struct relay_trace *)sink;
	scoped_lock(&trace->relay->lock);
	if (trace->watermarks_queued < MOST_WATERMARKS_QUEUED) {
		trace->watermarks_queued++;
		queue_notice(trace, ITEM_WATERMARK, time);
	}
	return NULL;
}

void relay_trace_tell_losses(struct ctf_sink *sink)
{
	struct relay_trace *trace = (struct relay_trace *)sink;
	scoped_lock(&trace->relay->lock);
	queue_losses(trace);
}

/* The note goes through the queue, since other metadata overtakes the packets and this must not. */
static struct error *mark_closed(struct ctf_sink *sink, bool is_closed)
{
	struct relay_trace *trace = (struct relay_trace *)sink;
	scoped_lock(&trace->relay->lock);
	queue_notice(trace, ITEM_CLOSE_NOTE, is_closed);
	return NULL;
}

static struct error *close_trace(struct ctf_sink *sink)
{
	struct relay_trace *trace = (struct relay_trace *)sink;
	scoped_lock(&trace->relay->lock);
	queue_notice(trace, ITEM_END, 0);
	return NULL;
}

static struct relay_account *account_for(struct relay *relay, const char *folder)
{
	vec_for_each(account, &relay->accounts) {
		if (!strcmp((*account)->folder, folder))
			return *account;
	}
	struct relay_account *account = arena_new(&relay->arena, struct relay_account);
	account->folder = arena_strdup(&relay->arena, folder);
	vec_push(&relay->accounts, account);
	return account;
}

struct ctf_sink *relay_add_trace(struct relay *relay, const struct relay_trace_options *options)
{
	scoped_lock(&relay->lock);
	struct relay_trace *trace = xalloc(1, sizeof(*trace));
	*trace = (struct relay_trace){
		.sink = { append_metadata, append_packet, advance, close_trace, begin, mark_closed },
		.relay = relay,
		.options = *options,
		.account = account_for(relay, options->folder),
		.chunk = relay->newest_chunk,
		.pacer = { .trace = trace, .name = "live", .number = UINT32_MAX },
	};
	trace->options.folder = trace->account->folder;
	return &trace->sink;
}

uint64_t relay_trace_size(struct ctf_sink *sink)
{
	struct relay_trace *trace = (struct relay_trace *)sink;
	scoped_lock(&trace->relay->lock);
	return trace->size;
}

void relay_trace_destroy(struct relay_trace *trace)
{
	vec_for_each(stream, &trace->streams) {
		free((*stream)->name);
		free(*stream);
	}
	vec_deinit(&trace->streams);
	vec_deinit(&trace->known);
	buffer_deinit(&trace->metadata);
	free(trace->path);
	free(trace);
}
