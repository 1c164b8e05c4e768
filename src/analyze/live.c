#include "analyze/live.h"

#include "analyze/printer.h"
#include "base/backlog.h"
#include "base/lock.h"
#include "ctf/timescale.h"

struct live {
	pthread_mutex_t lock;
	struct live_consumer *consumer;
	struct backlog *backlog; /* NULL if the sinks do their work at once */
	struct ctf_reader *reader;
	int64_t start;
	VEC(struct live_trace *) traces; /* that are not closed */
};

struct live_trace {
	struct ctf_sink sink;
	struct live *live;
	struct ctf_trace *trace;
	VEC(struct ctf_stream *) streams;
	int64_t until; /* all its events up to this time have arrived */
};

static struct error *append_metadata(struct ctf_sink *sink, const char *text, size_t size)
{
	struct live_trace *own = (struct live_trace *)sink;
	struct live *live = own->live;
	scoped_lock(&live->lock);
	if (!own->trace)
		own->trace = ctf_reader_add_trace(live->reader);
	TRY(error_prefix(ctf_metadata_parse(&own->trace->metadata, text, size), "the trace's metadata"));
	live->start = ctf_reader_start(live->reader);
	return NULL;
}

static struct error *append_packet(struct ctf_sink *sink, size_t stream, const char *name, const void *packet,
				   size_t size, uint64_t event_count)
{
	(void)event_count;
	struct live_trace *own = (struct live_trace *)sink;
	scoped_lock(&own->live->lock);
	while (own->streams.count <= stream)
		vec_push(&own->streams, NULL);
	if (!own->streams.items[stream])
		own->streams.items[stream] = ctf_reader_add_stream(own->live->reader, own->trace, name);
	ctf_reader_feed(own->live->reader, own->streams.items[stream], packet, size);
	return NULL;
}

static struct error *hand_over(struct live *live)
{
	int64_t until = INT64_MAX;
	vec_for_each(each, &live->traces)
		until = MIN(until, (*each)->until);
	return live->consumer->consume(live->consumer, live->reader, live->start, until);
}

static struct error *advance(struct ctf_sink *sink, uint64_t time)
{
	struct live_trace *own = (struct live_trace *)sink;
	scoped_lock(&own->live->lock);
	struct ctf_timescale scale = ctf_timescale_of(own->trace->metadata.clocks.items);
	own->until = time > INT64_MAX / 2 ? INT64_MAX : ctf_timescale_apply(&scale, time);
	return hand_over(own->live);
}

/* One call of a sink, put off. A packet's bytes are followed by its stream's name. */
struct deferred {
	struct backlog_item item;
	struct ctf_sink *sink;
	uint64_t number; /* of the stream, or the time */
	size_t size;
	char bytes[];
};

static struct error *defer(struct ctf_sink *sink, struct error *(*run)(struct backlog_item *item),
			   uint64_t number, const void *bytes, size_t size, const char *name)
{
	size_t whole = sizeof(struct deferred) + size + strlen(name) + 1;
	struct deferred *call = xresize(NULL, 1, whole);
	*call = (struct deferred){ { run, whole, NULL }, sink, number, size };
	memcpy(mempcpy(call->bytes, bytes, size), name, strlen(name) + 1);
	return backlog_add(((struct live_trace *)sink)->live->backlog, &call->item);
}

static struct error *run_metadata(struct backlog_item *item)
{
	const struct deferred *call = (struct deferred *)item;
	return append_metadata(call->sink, call->bytes, call->size);
}

static struct error *run_packet(struct backlog_item *item)
{
	const struct deferred *call = (struct deferred *)item;
	return append_packet(call->sink, call->number, call->bytes + call->size, call->bytes, call->size, 0);
}

static struct error *run_advance(struct backlog_item *item)
{
	const struct deferred *call = (struct deferred *)item;
	return advance(call->sink, call->number);
}

static struct error *defer_metadata(struct ctf_sink *sink, const char *text, size_t size)
{
	return defer(sink, run_metadata, 0, text, size, "");
}

static struct error *defer_packet(struct ctf_sink *sink, size_t stream, const char *name, const void *packet,
				  size_t size, uint64_t event_count)
{
	(void)event_count;
	return defer(sink, run_packet, stream, packet, size, name);
}

static struct error *defer_advance(struct ctf_sink *sink, uint64_t time)
{
	return defer(sink, run_advance, time, "", 0, "");
}

static struct error *close_trace(struct ctf_sink *sink)
{
	scoped_free struct live_trace *own = (struct live_trace *)sink;
	struct live *live = own->live;
	struct error *error = live->backlog ? backlog_finish(live->backlog) : NULL;
	vec_remove_if(each, &live->traces, *each == own);
	vec_deinit(&own->streams);
	if (!error)
		error = hand_over(live);
	if (live->traces.count)
		return error;
	scoped_error struct error *closing = live->consumer->close(live->consumer, live->reader);
	backlog_destroy(live->backlog);
	ctf_reader_destroy(live->reader);
	vec_deinit(&live->traces);
	free(live);
	return error ? error : take(closing);
}

static struct ctf_sink *add_trace(struct live *live)
{
	struct live_trace *own = xalloc(1, sizeof(*own));
	*own = (struct live_trace){ { append_metadata, append_packet, advance, close_trace, NULL, NULL },
				    live,
				    .until = INT64_MIN };
	if (live->backlog)
		own->sink = (struct ctf_sink){ defer_metadata, defer_packet, defer_advance,
					       close_trace,    NULL,	     NULL };
	vec_push(&live->traces, own);
	return &own->sink;
}

struct ctf_sink *live_create(struct live_consumer *consumer)
{
	struct live *live = xalloc(1, sizeof(*live));
	pthread_mutex_init(&live->lock, NULL);
	live->consumer = consumer;
	live->backlog = consumer->backlog_limit ? backlog_create(consumer->backlog_limit) : NULL;
	live->reader = ctf_reader_create();
	return add_trace(live);
}

struct ctf_sink *live_printer_join(struct ctf_sink *other)
{
	return add_trace(((struct live_trace *)other)->live);
}

struct live_consumer *live_consumer_of(const struct ctf_sink *sink)
{
	return ((const struct live_trace *)sink)->live->consumer;
}

struct live_printer {
	struct live_consumer consumer;
	struct printer printer;
};

static struct error *print_events(struct live_consumer *consumer, struct ctf_reader *reader, int64_t start,
				  int64_t until)
{
	struct printer *printer = &((struct live_printer *)consumer)->printer;
	printer->start = start;
	return printer_print(printer, reader, until);
}

static struct error *close_printer(struct live_consumer *consumer, const struct ctf_reader *reader)
{
	(void)reader;
	printer_deinit(&((struct live_printer *)consumer)->printer);
	free(consumer);
	return NULL;
}

struct ctf_sink *live_printer_create(int descriptor, enum print_format format)
{
	struct live_printer *own = xalloc(1, sizeof(*own));
	own->consumer = (struct live_consumer){ print_events, close_printer, 0 };
	printer_init(&own->printer, descriptor, format);
	return live_create(&own->consumer);
}
