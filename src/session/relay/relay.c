/* The calls of relay.h, and the queue between the sinks and the sender thread. */
#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/text.h"
#include "session/relay/state.h"

#define QUEUE_LIMIT ((size_t)32 << 20)
/* How long the relay may take nothing: before status says so, a blocking sink drops, and a flush fails. */
#define WORRYING_SILENCE SECOND
#define ROOM_TIMEOUT (3 * SECOND)
#define FLUSH_TIMEOUT (5 * SECOND)
/* These bound the last two waits for a relay that takes only a trickle. */
#define LONGEST_WAIT_FOR_ROOM (10 * SECOND)
#define LONGEST_FLUSH (120 * SECOND)

struct relay_item *relay_item_create(enum item_kind kind, struct relay_trace *trace, uint64_t value,
				     size_t size)
{
	struct relay_item *item = xresize(NULL, sizeof(*item) + size, 1);
	*item = (struct relay_item){ .kind = kind, .trace = trace, .value = value, .size = size };
	return item;
}

static struct relay_queue *queue_of(struct relay *relay, const struct relay_trace *trace)
{
	return trace && trace->chunk > relay->queued_chunk ? &relay->held : &relay->queue;
}

void relay_enqueue(struct relay *relay, struct relay_item *item)
{
	struct relay_queue *queue = queue_of(relay, item->trace);
	if (!queue->first)
		eventfd_write(relay->wake, 1);
	if (relay->items_confirmed == relay->items_queued)
		link_note_progress(&relay->link);
	item->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = item;
	queue->last = item;
	queue->size += sizeof(*item) + item->size;
	relay->items_queued += queue == &relay->queue;
}

static struct relay_item *take_first(struct relay_queue *queue)
{
	struct relay_item *item = queue->first;
	queue->first = item->next;
	queue->size -= sizeof(*item) + item->size;
	return item;
}

void relay_dequeue(struct relay *relay)
{
	free(take_first(&relay->queue));
	pthread_cond_broadcast(&relay->changed);
}

static uint64_t last_progress(const struct relay *relay)
{
	return __atomic_load_n(&relay->link.moved, __ATOMIC_RELAXED);
}

/* Returns false once the time has come. */
static bool wait_until(struct relay *relay, uint64_t time)
{
	if (monotonic_now() >= time)
		return false;
	struct timespec deadline = timespec_from_ns(time);
	pthread_cond_clockwait(&relay->changed, &relay->lock, CLOCK_MONOTONIC, &deadline);
	return true;
}

bool relay_has_room(struct relay_trace *trace, size_t size, bool waits)
{
	struct relay *relay = trace->relay;
	scoped_lock(&relay->lock);
	uint64_t latest = monotonic_now() + LONGEST_WAIT_FOR_ROOM;
	for (;;) {
		const struct relay_queue *queue = queue_of(relay, trace);
		if (!queue->first || queue->size + size <= QUEUE_LIMIT)
			return true;
		if (!waits || relay->failure ||
		    !wait_until(relay, MIN(last_progress(relay) + ROOM_TIMEOUT, latest)))
			return false;
	}
}

static void destroy(struct relay *relay)
{
	while (relay->queue.first) {
		scoped_free struct relay_item *item = take_first(&relay->queue);
		if (item->kind == ITEM_END)
			relay_trace_destroy(item->trace);
	}
	link_close(&relay->link);
	scoped_close_at(&relay->wake);
	relay_url_deinit(&relay->url);
	error_destroy(relay->failure);
	vec_deinit(&relay->accounts);
	vec_deinit(&relay->traces);
	vec_deinit(&relay->open_metadata);
	arena_deinit(&relay->arena);
	free(relay->last_break);
	free(relay->path);
	free(relay);
}

void relay_release(struct relay *relay)
{
	if (!__atomic_sub_fetch(&relay->references, 1, __ATOMIC_ACQ_REL))
		destroy(relay);
}

static struct error *blame(const struct relay *relay, struct error *error)
{
	return error_prefix(error, "relay %s", relay->url.text);
}

static struct error *with_cure(const struct relay *relay, struct error *error)
{
	if (error && error->number == ECONNREFUSED)
		return error_hint(
			error,
			"start it there with 'lttng-relayd -C tcp%s:%u -D tcp%s:%u', or correct the URL",
			relay->url.is_ipv6 ? "6://[::]" : "://0.0.0.0", relay->url.control_port,
			relay->url.is_ipv6 ? "6://[::]" : "://0.0.0.0", relay->url.data_port);
	if (error && error->kind != ERROR_DAMAGED && error->kind != ERROR_UNSUPPORTED &&
	    (error->kind != ERROR_SYSTEM || error->number))
		return error_hint(error,
				  "check that lttng-relayd runs there, with those control and data ports");
	return error;
}

struct error *relay_open(const struct relay_options *options, struct relay **relay)
{
	if (*options->name == '.')
		return error_new(ERROR_USAGE,
				 "a relay takes no session whose name begins with '.', as '%s' does",
				 options->name);
	scoped(relay_close_at) struct relay *made = xalloc(1, sizeof(*made));
	*made = (struct relay){ .options = *options,
				.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				.lock = PTHREAD_MUTEX_INITIALIZER,
				.changed = PTHREAD_COND_INITIALIZER,
				.references = 1,
				.link = { .control = -1, .data = -1 } };
	if (made->wake < 0)
		return error_system("cannot create an event descriptor");
	made->options.name = arena_strdup(&made->arena, options->name);
	TRY(relay_url_parse(options->url, NULL, &made->url));
	TRY(blame(made, with_cure(made, sender_connect(made))));
	pthread_t thread;
	made->references++;
	errno = pthread_create(&thread, NULL, sender_main, made);
	if (errno) {
		made->references--;
		return error_system("cannot start a thread");
	}
	pthread_detach(thread);
	*relay = take(made);
	return NULL;
}

void relay_close(struct relay *relay)
{
	relay->is_closed = true;
	eventfd_write(relay->wake, 1);
	relay_release(relay);
}

static struct error *problem_of(const struct relay *relay)
{
	if (relay->failure)
		return blame(relay, error_new(ERROR_NOT_READY, "%s", relay->failure->message));
	uint64_t progress = last_progress(relay);
	uint64_t silence = monotonic_now() - progress;
	if (relay->items_confirmed == relay->items_queued || silence < WORRYING_SILENCE)
		return NULL;
	return blame(relay,
		     error_new(ERROR_NOT_READY, "it has taken nothing for %" PRIu64 " s", silence / SECOND));
}

struct error *relay_problem(struct relay *relay)
{
	scoped_lock(&relay->lock);
	return problem_of(relay);
}

struct error *relay_flush(struct relay *relay)
{
	scoped_lock(&relay->lock);
	uint64_t began = monotonic_now();
	uint64_t target = relay->flush_target = relay->items_queued;
	relay->must_retry = true;
	eventfd_write(relay->wake, 1);
	while (relay->items_confirmed < target) {
		bool is_away = relay->failure && !relay->must_retry && !relay->is_connecting;
		uint64_t limit = MIN(MAX(began, last_progress(relay)) + FLUSH_TIMEOUT, began + LONGEST_FLUSH);
		if (is_away || !wait_until(relay, limit)) {
			TRY(problem_of(relay));
			return blame(relay, error_new(ERROR_NOT_READY, "it is very slow"));
		}
	}
	return NULL;
}

struct error *relay_finish(struct relay *relay)
{
	struct error *error = relay_flush(relay);
	scoped_lock(&relay->lock);
	relay->is_finished = true;
	return error;
}

void relay_next_chunk(struct relay *relay)
{
	scoped_lock(&relay->lock);
	relay->newest_chunk++;
}

void relay_end_chunk(struct relay *relay, enum relay_chunk_end end)
{
	scoped_lock(&relay->lock);
	relay_enqueue(relay, relay_item_create(ITEM_END_CHUNK, NULL, end, 0));
	relay->queued_chunk = relay->newest_chunk;
	while (relay->held.first)
		relay_enqueue(relay, take_first(&relay->held));
}

bool relay_allows_clear(struct relay *relay)
{
	scoped_lock(&relay->lock);
	return relay->allows_clear;
}

struct relay_counts relay_counts(struct relay *relay, const char *folder)
{
	scoped_lock(&relay->lock);
	struct relay_counts counts = { 0 };
	vec_for_each(account, &relay->accounts) {
		if (!strcmp((*account)->folder, folder))
			counts = (*account)->counts;
	}
	if (relay->is_finished) {
		counts.lost += counts.waiting;
		counts.doubtful += relay->failure ? 0 : counts.waiting;
		counts.waiting = 0;
	}
	return counts;
}

char *relay_last_break(struct relay *relay)
{
	scoped_lock(&relay->lock);
	return xstrdup_or_null(relay->last_break);
}

char *relay_path(struct relay *relay)
{
	scoped_lock(&relay->lock);
	return xstrdup(relay->path);
}
