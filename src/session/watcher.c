#include "session/watcher.h"

#include "ctf/format.h"
#include "session/packet.h"
#include "session/user/state.h"

/* A sub-buffer holds the largest event. */
#define SUB_BUFFER_SIZE (64 << 10)
#define SUB_BUFFER_COUNT 4
/* Each look earns a pause this many times as long, so that constant hits take a small share of a CPU. */
#define PAUSE_FACTOR 8
/* The kernel's buffers cannot be asked cheaply whether they hold anything. */
#define KERNEL_PERIOD (20 * MILLISECOND)
/* The buffers of programs that have exited are freed this often, though nothing has been hit. */
#define TIDYING_PERIOD (200 * MILLISECOND)

struct watcher {
	struct ctf_sink sink;
	struct recorder *recorder;
	hit_list hits; /* under the recorder's lock */
	uint64_t lost;
	uint64_t looked; /* these two are by monotonic_now() */
	uint64_t rested;
};

void hit_list_deinit(hit_list *hits)
{
	vec_for_each(hit, hits)
		free(*hit);
	vec_deinit(hits);
}

static struct error *ignore_metadata(struct ctf_sink *sink, const char *text, size_t size)
{
	(void)sink, (void)text, (void)size;
	return NULL;
}

static struct error *ignore_time(struct ctf_sink *sink, uint64_t time)
{
	(void)sink, (void)time;
	return NULL;
}

static struct error *take_packet(struct ctf_sink *sink, size_t stream, const char *name, const void *packet,
				 size_t size, uint64_t event_count)
{
	(void)stream, (void)name, (void)event_count;
	struct watcher *watcher = (struct watcher *)sink;
	const struct catalog *catalog = &watcher->recorder->catalog;
	struct packet_walk walk = { .cursor = cursor_over(packet, size) };
	struct ctf_packet_start start = { 0 };
	cursor_read(&walk.cursor, &start, sizeof(start));
	while (packet_walk_next(&walk, catalog)) {
		size_t value_size = (size_t)(walk.cursor.at - walk.values);
		struct hit *hit = xalloc(1, sizeof(*hit) + value_size);
		*hit = (struct hit){ .tick = walk.header.time,
				     .event = catalog->entries.items[walk.header.id].description,
				     .pid = walk.header.pid,
				     .tid = walk.header.tid,
				     .cpu = start.cpu,
				     .values = memcpy(hit + 1, walk.values, value_size),
				     .size = value_size,
				     .source = catalog->entries.items[walk.header.id].source };
		vec_push(&watcher->hits, hit);
	}
	return NULL;
}

struct error *watcher_create(struct engine *engine, bool is_kernel, struct watcher **watcher)
{
	scoped_free struct watcher *made = xalloc(1, sizeof(*made));
	made->sink = (struct ctf_sink){ ignore_metadata, take_packet, .advance = ignore_time };
	struct recorder_options options = { .name = "trigger",
					    .sub_buffer_size = SUB_BUFFER_SIZE,
					    .sub_buffer_count = SUB_BUFFER_COUNT,
					    .is_kernel = is_kernel,
					    .is_watcher = true };
	TRY(recorder_create(engine, &options, &made->sink, &made->recorder));
	*watcher = take(made);
	return NULL;
}

void watcher_destroy(struct watcher *watcher)
{
	recorder_destroy(watcher->recorder);
	hit_list_deinit(&watcher->hits);
	free(watcher);
}

struct recorder *watcher_recorder(const struct watcher *watcher)
{
	return watcher->recorder;
}

uint64_t watcher_now(const struct watcher *watcher)
{
	return clock_read(watcher->recorder->clock);
}

bool watcher_hit_is_of(const struct hit *hit, const struct engine_rule *rule)
{
	return hit->source == rule->source;
}

uint64_t watcher_losses_of(const struct engine_rule *rule)
{
	return catalog_losses(&rule->recorder->catalog, rule->source);
}

static bool is_worth_a_look(const struct watcher *watcher, uint64_t now)
{
	if (now < watcher->rested)
		return false;
	if (watcher->recorder->options.is_kernel)
		return now - watcher->looked >= KERNEL_PERIOD;
	return now - watcher->looked >= TIDYING_PERIOD || user_recorder_backlog(watcher->recorder);
}

static int by_time(const void *one, const void *other)
{
	return COMPARE((*(struct hit *const *)one)->tick, (*(struct hit *const *)other)->tick);
}

static uint64_t thread_time(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
}

uint64_t watcher_collect(struct watcher *watcher, bool is_last, hit_list *hits)
{
	struct recorder *recorder = watcher->recorder;
	uint64_t now = monotonic_now();
	*hits = (hit_list){ 0 };
	if (!is_last && !is_worth_a_look(watcher, now))
		return 0;
	uint64_t began = thread_time();
	struct recorder_totals totals = { 0 };
	{
		scoped_lock(&recorder->lock);
		recorder_drain(recorder, true);
		recorder->kind->add_totals(recorder, &totals);
		*hits = watcher->hits;
		watcher->hits = (hit_list){ 0 };
	}
	vec_sort(hits, by_time);
	watcher->looked = now;
	watcher->rested = now + PAUSE_FACTOR * (thread_time() - began);
	uint64_t lost = totals.lost - MIN(totals.lost, watcher->lost);
	watcher->lost += lost;
	return lost;
}
