/*
 * The thread that sends the queue to the relay, and reconnects. It sends packets without waiting, and now and
 * then sends their indexes and asks which have arrived; only those count as delivered. It keeps a connection
 * through a long silence, as giving up would leave a cut packet in the relay's file.
 */
#include <sys/random.h>
#include <sys/utsname.h>

#include "session/relay/state.h"

#define GREETING_TIMEOUT (5 * SECOND)
#define TIMEOUT (300 * SECOND)
#define BYTES_BETWEEN_EXCHANGES ((size_t)4 << 20)
#define MOST_PENDING_REPLIES 256
#define SHORTEST_NAP_MS 1
#define LONGEST_NAP_MS 50
#define RETRY_MS 500
/* A relay that takes connections and then fails, on a full disk for one, gets a new folder each time. */
#define SLOWEST_RETRY_MS 60000
#define HOST_NAME_LIMIT 63

/* The relay makes a folder of the name, so it is made safe for that. The metadata has the true one. */
static void read_host_name(char name[HOST_NAME_LIMIT + 1])
{
	struct utsname system = { 0 };
	uname(&system);
	snprintf(name, HOST_NAME_LIMIT + 1, "%.*s", HOST_NAME_LIMIT,
		 *system.nodename ? system.nodename : "_");
	for (char *at = name; *at; at++) {
		if (*at == '/' || (*at == '.' && at == name))
			*at = '_';
	}
}

static struct error *create_session(struct relay *relay)
{
	struct buffer *body = &relay->link.body;
	char host[HOST_NAME_LIMIT + 1];
	read_host_name(host);
	const char *texts[] = { relay->options.name, host, relay->url.folder };
	/* The sender's UUID is new each time, so what the relay keeps of an earlier one is not in the way. */
	uint8_t sender[CTF_UUID_SIZE];
	if (getrandom(sender, sizeof(sender), 0) != sizeof(sender))
		return error_system("cannot get random bytes to identify the session");
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		relay_put(body, strlen(texts[i]) + 1, 4);
	relay_put(body, relay->options.live_timer, 4);
	relay_put(body, false, 1); /* a session for snapshots, which would have no indexes */
	relay_put(body, relay->options.name_has_time, 1);
	buffer_append(body, sender, sizeof(sender));
	relay_put(body, 0, 8); /* the session's number at the sender */
	relay_put(body, (uint64_t)relay->options.created, 8);
	relay_put(body, false, 1); /* it has no chunk, */
	relay_put(body, 0, 8);	   /* so this is not its number */
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		relay_put_text(body, texts[i]);
	link_ask(&relay->link, RELAY_CREATE_SESSION, NULL);
	return link_exchange(&relay->link);
}

static void publish_path(struct relay *relay)
{
	scoped_lock(&relay->lock);
	free(relay->path);
	relay->path = take(relay->link.path);
}

struct error *sender_connect(struct relay *relay)
{
	struct relay_link *link = &relay->link;
	uint64_t minor = 0;
	uint64_t configuration = 0;
	link->timeout = GREETING_TIMEOUT;
	TRY(link_open(link, &relay->url));
	relay_put(&link->body, RELAY_MAJOR, 4);
	relay_put(&link->body, RELAY_MINOR, 4);
	link_ask(link, RELAY_VERSION, &minor);
	TRY(link_exchange(link));
	if (minor >= RELAY_MINOR_WITH_CLEAR) {
		relay_put(&link->body, 0, 8);
		link_ask(link, RELAY_GET_CONFIGURATION, &configuration);
	}
	TRY(create_session(relay));
	publish_path(relay);
	link->timeout = TIMEOUT;
	link_note_progress(link);
	relay->has_chunk = relay->has_delivered = false;
	relay->open_metadata.count = 0;
	scoped_lock(&relay->lock);
	relay->allows_clear = configuration & RELAY_ALLOWS_CLEAR;
	return NULL;
}

struct error *sender_need_chunk(struct relay *relay)
{
	if (relay->has_chunk)
		return NULL;
	relay_put(&relay->link.body, relay->chunk, 8);
	relay_put(&relay->link.body, (uint64_t)(relay->chunk_begin = time(NULL)), 8);
	relay_put(&relay->link.body, 0, 4); /* the relay names it */
	link_ask(&relay->link, RELAY_CREATE_CHUNK, NULL);
	relay->has_chunk = true;
	return link_exchange(&relay->link);
}

static void ask_to_close_chunk(struct relay *relay, enum relay_chunk_end end)
{
	relay_put(&relay->link.body, relay->chunk, 8);
	relay_put(&relay->link.body, (uint64_t)MAX(time(NULL), relay->chunk_begin), 8);
	relay_put(&relay->link.body, true, 1);
	relay_put(&relay->link.body, end, 4);
	link_ask(&relay->link, RELAY_CLOSE_CHUNK, NULL);
}

static struct error *end_chunk(struct relay *relay, enum relay_chunk_end end)
{
	TRY(sender_need_chunk(relay));
	ask_to_close_chunk(relay, end);
	/* The relay gives the path of a session's first archive only when it is asked again. */
	if (end == RELAY_CHUNK_ARCHIVE && relay->open_metadata.count)
		ask_to_close_chunk(relay, end);
	while (relay->open_metadata.count)
		trace_ask_to_close(&relay->link, relay->open_metadata.items[--relay->open_metadata.count], 0);
	TRY(link_exchange(&relay->link));
	publish_path(relay);
	relay->chunk++;
	relay->has_chunk = false;
	return NULL;
}

static struct error *check_progress(struct relay *relay, bool *has_all)
{
	vec_for_each(trace, &relay->traces)
		trace_ask_progress(*trace);
	TRY(link_exchange(&relay->link));
	relay->bytes_unchecked = 0;
	*has_all = true;
	vec_for_each(trace, &relay->traces)
		*has_all &= trace_take_progress(*trace);
	scoped_lock(&relay->lock);
	if (*has_all) {
		relay->items_confirmed = relay->items_sent;
		pthread_cond_broadcast(&relay->changed);
	}
	return NULL;
}

/* The relay serves commands before packets, so it must be left some time. */
static struct error *nap(struct relay *relay, int wake)
{
	uint64_t moved = __atomic_load_n(&relay->link.moved, __ATOMIC_RELAXED);
	uint64_t silence = monotonic_now() - moved;
	if (silence > TIMEOUT)
		return error_new(ERROR_NOT_READY, "it answers, but gets no packets; check its data port");
	return link_idle(&relay->link, wake,
			 (int)MIN(SHORTEST_NAP_MS + silence / MILLISECOND / 4, LONGEST_NAP_MS));
}

struct error *sender_settle(struct relay *relay)
{
	for (;;) {
		bool has_all;
		TRY(check_progress(relay, &has_all));
		if (has_all)
			return NULL;
		TRY(nap(relay, -1));
	}
}

static struct error *begin_trace(struct relay *relay, struct relay_item *item)
{
	struct relay_trace *trace = item->trace;
	item->is_spent = true;
	vec_push(&relay->traces, trace);
	vec_push(&trace->known, &trace->pacer);
	/* Viewers may have reached any other trace's watermark, and this one's events are later. */
	trace->watermark = relay->watermark = MAX(relay->watermark, trace->empty.begin);
	return trace_open(trace);
}

static struct error *end_trace(struct relay *relay, struct relay_trace *trace)
{
	vec_for_each(begun, &relay->traces) {
		if (*begun == trace)
			TRY(trace_end(trace));
	}
	vec_remove_if(begun, &relay->traces, *begun == trace);
	relay_trace_destroy(trace);
	return NULL;
}

static struct error *send_item(struct relay *relay, struct relay_item *item)
{
	switch (item->kind) {
	case ITEM_BEGIN:
		return begin_trace(relay, item);
	case ITEM_PACKET:
		return trace_send_packet(item);
	case ITEM_WATERMARK:
		return trace_send_watermark(item->trace, item->value);
	case ITEM_CLOSE_NOTE:
		return trace_send_close_note(item->trace, item->value);
	case ITEM_END:
		return end_trace(relay, item->trace);
	default:
		return end_chunk(relay, (enum relay_chunk_end)item->value);
	}
}

static struct error *send_first(struct relay *relay, struct relay_item *item)
{
	struct error *error = send_item(relay, item);
	if (error && !item->is_spent)
		return error;
	relay->items_sent++;
	relay->bytes_unchecked += item->size;
	scoped_lock(&relay->lock);
	if (item->kind == ITEM_WATERMARK)
		item->trace->watermarks_queued--;
	relay_dequeue(relay);
	return error;
}

/* Returns the head of the queue, or NULL. `*is_awaited` says that a flush waits for what has been sent. */
static struct relay_item *next_item(struct relay *relay, bool *is_awaited)
{
	scoped_lock(&relay->lock);
	*is_awaited =
		relay->items_confirmed < relay->flush_target && relay->items_sent >= relay->flush_target;
	return relay->queue.first;
}

/* Returns with no error once the session is closed and the relay has all of it. */
static struct error *serve(struct relay *relay)
{
	vec_for_each(trace, &relay->traces)
		TRY(trace_open(*trace));
	for (bool has_all = false;;) {
		/* This is read first, so that all that was queued before the close is seen below. */
		bool is_closed = relay->is_closed;
		bool is_awaited;
		struct relay_item *item = next_item(relay, &is_awaited);
		if (is_awaited)
			TRY(sender_settle(relay));
		if (item) {
			/* A packet that is sent to a relay that has gone would be lost. */
			TRY(link_idle(&relay->link, -1, 0));
			TRY(send_first(relay, item));
			if (relay->bytes_unchecked >= BYTES_BETWEEN_EXCHANGES ||
			    relay->link.pending.count >= MOST_PENDING_REPLIES)
				TRY(check_progress(relay, &has_all));
			continue;
		}
		TRY(check_progress(relay, &has_all));
		if (has_all && is_closed)
			return NULL;
		TRY(has_all ? link_idle(&relay->link, relay->wake, -1) : nap(relay, relay->wake));
	}
}

static void note_outcome(struct relay *relay, struct error *failure)
{
	scoped_lock(&relay->lock);
	if (!relay->failure) {
		free(relay->last_break);
		relay->last_break = xstrdup(failure->message);
	}
	error_destroy(relay->failure);
	relay->failure = failure;
	relay->is_connecting = false;
	pthread_cond_broadcast(&relay->changed);
}

static bool begin_retry(struct relay *relay, bool is_due)
{
	scoped_lock(&relay->lock);
	relay->is_connecting = is_due || relay->must_retry;
	relay->must_retry = false;
	return relay->is_connecting;
}

/* Waits that long, or until a flush asks for a retry. Returns false once the session is closed. */
static bool await_retry(struct relay *relay, int milliseconds)
{
	uint64_t due = monotonic_now() + (uint64_t)milliseconds * MILLISECOND;
	for (uint64_t now = monotonic_now(); !begin_retry(relay, now >= due) && !relay->is_closed;
	     now = monotonic_now())
		error_drop(link_idle(&relay->link, relay->wake, (int)((due - now) / MILLISECOND) + 1));
	return !relay->is_closed;
}

static bool reconnect(struct relay *relay, int first_pause)
{
	for (int pause = first_pause; await_retry(relay, pause); pause = RETRY_MS) {
		struct error *error = sender_connect(relay);
		note_outcome(relay, error);
		if (!error)
			return true;
		link_close(&relay->link);
	}
	return false;
}

void *sender_main(void *argument)
{
	struct relay *relay = argument;
	int pause = RETRY_MS / 2;
	for (struct error *error; (error = serve(relay));) {
		link_close(&relay->link);
		vec_for_each(trace, &relay->traces)
			trace_write_off(*trace);
		note_outcome(relay, error);
		pause = relay->has_delivered ? RETRY_MS : MIN(pause * 2, SLOWEST_RETRY_MS);
		if (!reconnect(relay, pause))
			break;
	}
	link_close(&relay->link);
	relay_release(relay);
	return NULL;
}
