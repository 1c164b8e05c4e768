#include <sys/eventfd.h>

#include "base/quantity.h"
#include "session/state.h"

/* Every trace of a recorder starts when the recorder did, so its chunks and snapshots count time alike. */
static struct error *create_writer(const struct recorder *recorder, struct ctf_sink *sink,
				   struct ctf_writer **writer)
{
	uint64_t start = recorder->reading.start;
	struct ctf_clock clock = recorder->anchor;
	clock.start_wall_ns +=
		(uint64_t)((unsigned __int128)(start - clock.start_value) * SECOND / clock.frequency);
	clock.start_value = start;
	return ctf_writer_create(sink, recorder->kind->domain, &clock, writer);
}

static struct error *set_up(struct recorder *recorder, struct ctf_sink *sink)
{
	struct channel_geometry geometry;
	TRY(channel_geometry_for(&recorder->options, &geometry));
	catalog_init(&recorder->catalog, geometry);
	recorder->smallest_ring_shift = geometry.ring_shift;
	TRY(recorder->kind->set_up(recorder));
	engine_enrol(recorder);
	recorder->reading = (struct reading){
		.catalog = &recorder->catalog,
		.copy = xalloc(ring_reader_copy_size(geometry), 1),
		.clock = recorder->clock,
		.start = clock_read(recorder->clock),
		.limit = recorder->options.max_events ? recorder->options.max_events : UINT64_MAX,
	};
	recorder->sink = sink;
	recorder->keeps_buffers = !sink && !recorder->options.flush_period;
	if (sink)
		TRY(create_writer(recorder, sink, &recorder->reading.writer));
	recorder->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (recorder->ended < 0)
		return error_system("cannot create an event descriptor");
	return recorder->kind->begin(recorder);
}

struct error *recorder_create(struct engine *engine, const struct recorder_options *options,
			      struct ctf_sink *sink_or_null, struct recorder **recorder)
{
	struct recorder *made = xalloc(1, sizeof(*made));
	*made = (struct recorder){
		.engine = engine, .options = *options, .lock = PTHREAD_MUTEX_INITIALIZER, .ended = -1
	};
	made->horizon = UINT64_MAX;
	made->kind = options->is_kernel ? &kernel_recorder_kind : &user_recorder_kind;
	made->name = xstrdup(options->name ? options->name : "channel0");
	struct error *error = set_up(made, sink_or_null);
	if (error)
		recorder_destroy(made);
	else
		*recorder = made;
	return error;
}

void recorder_destroy(struct recorder *recorder)
{
	if (recorder->has_thread) {
		__atomic_store_n(&recorder->must_end, true, __ATOMIC_SEQ_CST);
		recorder->kind->wake(recorder);
		pthread_join(recorder->thread, NULL);
	}
	if (recorder->clock.frequency)
		engine_dismiss(recorder);
	recorder->kind->tear_down(recorder);
	if (recorder->reading.writer)
		ctf_writer_destroy(recorder->reading.writer);
	catalog_deinit(&recorder->catalog);
	error_destroy(recorder->failure);
	scoped_close_at(&recorder->ended);
	arena_deinit(&recorder->declarations);
	map_deinit(&recorder->declared);
	map_deinit(&recorder->declared_sizes);
	free(recorder->reading.copy);
	free(recorder->name);
	free(recorder);
}

static struct error *copy_failure(const struct recorder *recorder)
{
	if (!recorder->failure)
		return NULL;
	struct error *copy = error_new(recorder->failure->kind, "%s", recorder->failure->message);
	copy->number = recorder->failure->number;
	return copy;
}

/* A recorder whose sink has failed has no writer, so that trace stays without the mark. */
static void mark_closed(struct recorder *recorder, bool is_closed)
{
	if (recorder->reading.writer)
		drain_note(recorder, ctf_writer_mark_closed(recorder->reading.writer, is_closed));
}

struct error *recorder_mark_closed(struct recorder *recorder, bool is_closed)
{
	scoped_lock(&recorder->lock);
	if (is_closed && !recorder->keeps_buffers)
		drain_read(recorder, true);
	mark_closed(recorder, is_closed);
	return copy_failure(recorder);
}

static uint64_t undelivered(const struct recorder *recorder)
{
	return recorder->undelivered +
	       (recorder->failure ? recorder->reading.recorded - recorder->recorded_at_failure : 0);
}

struct error *recorder_switch(struct recorder *recorder, bool drops, struct ctf_sink *sink_or_null)
{
	scoped_lock(&recorder->lock);
	struct reading *reading = &recorder->reading;
	uint64_t before = reading->recorded;
	if (drops && reading->writer)
		ctf_writer_destroy(take(reading->writer));
	if (drops || recorder->sink)
		drain_read(recorder, true);
	if (drops && !recorder->failure)
		recorder->dropped += reading->recorded - before;
	mark_closed(recorder, true);
	if (reading->writer)
		ctf_writer_destroy(take(reading->writer));
	recorder->undelivered = undelivered(recorder);
	scoped_error struct error *error = take(recorder->failure);
	recorder->kind->restart(recorder);
	reading->declared = 0;
	reading->noted = (struct load_log_mark){ 0 };
	/* Those of the last trace stay, to be summed up. */
	if (sink_or_null)
		gap_log_forget(&recorder->catalog.gaps, reading->gaps_noted);
	reading->gaps_noted = sink_or_null ? 0 : reading->gaps_noted;
	recorder->sink = sink_or_null;
	recorder->recorded_at_failure = reading->recorded;
	recorder->next_count = recorder->counted_heads = 0;
	if (sink_or_null)
		recorder->failure = create_writer(recorder, sink_or_null, &reading->writer);
	return error && !drops ? take(error) : copy_failure(recorder);
}

struct error *recorder_snapshot(struct recorder *recorder, struct ctf_sink *sink, uint64_t max_size)
{
	scoped_lock(&recorder->lock);
	struct ctf_writer *writer;
	TRY(create_writer(recorder, sink, &writer));
	struct error *error = recorder->kind->peek(recorder, writer, max_size);
	if (!error)
		error = ctf_writer_mark_closed(writer, true);
	ctf_writer_destroy(writer);
	recorder->next_count = recorder->counted_heads = 0;
	return error;
}

uint64_t recorder_count(struct recorder *recorder, size_t source)
{
	scoped_lock(&recorder->lock);
	uint64_t count = 0;
	recorder->kind->count(recorder);
	vec_for_each(entry, &recorder->catalog.entries)
		count += entry->source == source ? entry->count : 0;
	return count;
}

struct recorder_totals recorder_totals(struct recorder *recorder)
{
	scoped_lock(&recorder->lock);
	recorder->kind->count(recorder);
	struct recorder_totals totals = { .lost = undelivered(recorder) };
	totals.recorded = recorder->reading.recorded - totals.lost - recorder->dropped;
	recorder->kind->add_totals(recorder, &totals);
	return totals;
}

void recorder_list_gaps(struct recorder *recorder, string_list *reasons)
{
	gap_log_list(&recorder->catalog.gaps, reasons);
}

char *recorder_problem(struct recorder *recorder)
{
	scoped_lock(&recorder->lock);
	return recorder->failure ? xstrdup(recorder->failure->message) : NULL;
}

int recorder_descriptor(const struct recorder *recorder)
{
	return recorder->ended;
}
