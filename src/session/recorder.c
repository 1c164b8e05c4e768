#include <errno.h>
#include <sys/eventfd.h>

#include "base/quantity.h"
#include "session/skips.h"
#include "session/state.h"
#include "session/trigger_event.h"

/* An event's time is read a little before the event becomes visible. */
#define LATENESS_MS 10
/* Skipped hits are noted every second at first. So that the metadata stays small, the pauses then grow. */
#define SKIPS_PAUSE_SHARE 32
#define EARLIER_GAPS_KEPT 40

static uint64_t convert_time(void *timebase, uint64_t tick)
{
	return timebase_convert(timebase, tick);
}

/* Every trace of a recorder starts when the recorder did, so its chunks and snapshots count time alike. */
static struct error *create_writer(const struct recorder *recorder, struct ctf_sink *sink,
				   struct ctf_writer **writer)
{
	struct timebase *timebase = recorder->output.timebase;
	struct clock_sample anchor = recorder->engine->anchor;
	struct ctf_clock clock = { "CLOCK_MONOTONIC, following the time of day", SECOND,
				   .start_value = timebase_convert(timebase, recorder->output.start) };
	if (timebase) {
		clock.start_wall_ns = timebase->epoch + clock.start_value;
	} else {
		clock.description = "The clock that stamps events";
		clock.frequency = recorder->clock.frequency;
		clock.start_wall_ns =
			anchor.wall + (uint64_t)((unsigned __int128)(clock.start_value - anchor.tick) *
						 SECOND / clock.frequency);
	}
	TRY(ctf_writer_create(sink, recorder->kind->domain, &clock, writer));
	ctf_writer_set_conversion(*writer, convert_time, timebase);
	return NULL;
}

/* A trace with a bound gets the metadata so far at once, since its events are to have room besides that. */
static struct error *begin_trace(struct recorder *recorder)
{
	struct trace_output *output = &recorder->output;
	output->lead_noted = clock_read(recorder->clock);
	TRY(create_writer(recorder, recorder->sink, &output->writer));
	if (!recorder->options.rotation_size)
		return NULL;
	output_catch_up(output);
	scoped_error struct error *error = ctf_writer_flush(output->writer);
	recorder->first_metadata = ctf_writer_size(output->writer);
	output->full_size = recorder->first_metadata + full_chunk_size(recorder->options.rotation_size);
	if (error)
		ctf_writer_destroy(take(output->writer));
	return take(error);
}

static struct error *set_up(struct recorder *recorder, struct ctf_sink *sink)
{
	struct channel_geometry geometry;
	TRY(channel_geometry_for(&recorder->options, &geometry));
	catalog_init(&recorder->catalog, geometry);
	TRY(recorder->kind->set_up(recorder));
	TRY(engine_add_recorder(recorder));
	recorder->output = (struct trace_output){
		.catalog = &recorder->catalog,
		.timebase = recorder->options.is_watcher ? NULL : &recorder->engine->timebase,
		.start = clock_read(recorder->clock),
		.limit = recorder->options.max_events ? recorder->options.max_events : UINT64_MAX,
	};
	recorder->sink = sink;
	recorder->keeps_buffers = !sink && !recorder->options.flush_period;
	if (sink)
		TRY(begin_trace(recorder));
	recorder->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (recorder->ended < 0)
		return error_system("cannot create an event descriptor");
	return recorder->kind->begin(recorder);
}

struct error *recorder_create(struct engine *engine, const struct recorder_options *options,
			      struct ctf_sink *sink_or_null, struct recorder **recorder)
{
	struct recorder *made = xalloc(1, sizeof(*made));
	*made = (struct recorder){ .engine = engine,
				   .options = *options,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .end = UINT64_MAX,
				   .ended = -1,
				   .deaths.lock = PTHREAD_MUTEX_INITIALIZER };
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
		recorder->must_end = true;
		recorder->kind->wake(recorder);
		pthread_join(recorder->thread, NULL);
	}
	if (recorder->clock.frequency)
		engine_remove_recorder(recorder);
	if (recorder->output.writer)
		ctf_writer_destroy(recorder->output.writer);
	recorder->kind->tear_down(recorder);
	catalog_deinit(&recorder->catalog);
	vec_deinit(&recorder->deaths.deaths);
	string_list_deinit(&recorder->earlier_gaps);
	error_destroy(recorder->failure);
	scoped_close_at(&recorder->ended);
	free(recorder->name);
	free(recorder);
}

struct error *recorder_start_thread(struct recorder *recorder, void *(*run)(void *recorder))
{
	errno = pthread_create(&recorder->thread, NULL, run, recorder);
	recorder->has_thread = !errno;
	return errno ? error_system("cannot start a thread") : NULL;
}

void recorder_note_failure(struct recorder *recorder, struct error *error)
{
	struct trace_output *output = &recorder->output;
	if (!error)
		return;
	recorder->failure = error;
	recorder->recorded_at_failure = output->recorded - output->unwritten;
	output->unwritten = 0;
	if (output->writer)
		ctf_writer_destroy(take(output->writer));
	eventfd_write(recorder->ended, 1);
}

static uint64_t chunk_size(const struct recorder *recorder)
{
	return recorder->output.writer ? ctf_writer_size(recorder->output.writer) - recorder->first_metadata
				       : 0;
}

void recorder_drain(struct recorder *recorder, bool flushes)
{
	if (flushes && !recorder->keeps_buffers)
		recorder_note_failure(recorder, deaths_write(recorder));
	struct error *error = recorder->kind->drain(recorder, flushes);
	recorder_note_failure(recorder, error);
	/* The buffers are still emptied, so that no writer waits for room, and what they held is counted. */
	if (error)
		error_drop(recorder->kind->drain(recorder, flushes));
	if (recorder->options.rotation_size && chunk_size(recorder) >= recorder->options.rotation_size)
		eventfd_write(recorder->options.rotation_descriptor, 1);
	if (recorder->output.recorded == recorder->output.limit) {
		catalog_close(&recorder->catalog);
		eventfd_write(recorder->ended, 1);
	}
}

struct error *recorder_flush(struct recorder *recorder, uint64_t now)
{
	if (!recorder->output.writer)
		return NULL;
	/* A sink that has no mark of a close keeps nothing, and shows the counts as they come. */
	if (now >= recorder->next_skips || !recorder->sink->mark_closed) {
		skips_write(&recorder->catalog, recorder->output.writer, now, true);
		recorder->next_skips =
			now + MAX(recorder->clock.frequency,
				  (now - MIN(now, recorder->output.start)) / SKIPS_PAUSE_SHARE);
	}
	output_catch_up(&recorder->output);
	TRY(ctf_writer_flush(recorder->output.writer));
	uint64_t settled = now - recorder->clock.frequency / 1000 * LATENESS_MS;
	return recorder->sink->advance(recorder->sink, timebase_convert(recorder->output.timebase, settled));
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
	if (is_closed && recorder->output.writer)
		skips_write(&recorder->catalog, recorder->output.writer, clock_read(recorder->clock), true);
	if (recorder->output.writer)
		recorder_note_failure(recorder, ctf_writer_mark_closed(recorder->output.writer, is_closed));
}

void recorder_catch_up(struct recorder *recorder)
{
	scoped_lock(&recorder->lock);
	recorder_drain(recorder, false);
}

struct error *recorder_mark_closed(struct recorder *recorder, bool is_closed)
{
	scoped_lock(&recorder->lock);
	if (is_closed && !recorder->keeps_buffers)
		recorder_drain(recorder, true);
	mark_closed(recorder, is_closed);
	return copy_failure(recorder);
}

static uint64_t undelivered(const struct recorder *recorder)
{
	return recorder->undelivered +
	       (recorder->failure ? recorder->output.recorded - recorder->recorded_at_failure : 0);
}

/* Moves the reasons that `all` lacks there, as far as a summary has room for them. */
static void add_reasons(string_list *all, string_list *reasons)
{
	vec_for_each(reason, reasons) {
		if (all->count < EARLIER_GAPS_KEPT && !string_list_has(all, *reason))
			vec_push(all, take(*reason));
	}
}

static void remember_gaps(struct recorder *recorder)
{
	scoped(string_list_deinit) string_list reasons = { 0 };
	gap_log_list(&recorder->catalog.gaps, &reasons);
	add_reasons(&recorder->earlier_gaps, &reasons);
}

struct error *recorder_switch(struct recorder *recorder, bool drops, struct ctf_sink *sink_or_null)
{
	scoped_lock(&recorder->lock);
	struct trace_output *output = &recorder->output;
	uint64_t before = output->recorded;
	if (drops && output->writer)
		ctf_writer_destroy(take(output->writer));
	if (drops || recorder->sink)
		recorder_drain(recorder, true);
	if (drops && !recorder->failure)
		recorder->dropped += output->recorded - before;
	if (drops) {
		skips_write(&recorder->catalog, NULL, clock_read(recorder->clock), true);
		error_drop(deaths_write(recorder));
	}
	if (recorder->options.keeps_history && sink_or_null && output_room(output))
		load_log_forget_ended(&recorder->catalog.loads);
	mark_closed(recorder, true);
	if (output->writer)
		ctf_writer_destroy(take(output->writer));
	recorder->undelivered = undelivered(recorder);
	scoped_error struct error *error = take(recorder->failure);
	recorder->kind->restart(recorder);
	recorder->deaths.stream = NULL;
	output->declared = 0;
	output->noted = (struct load_log_mark){ 0 };
	if (recorder->options.keeps_history)
		remember_gaps(recorder);
	/* With no new trace, the gaps of the last one stay, for the summary. */
	if (sink_or_null)
		gap_log_forget(&recorder->catalog.gaps, output->gaps_noted);
	if ((sink_or_null || drops) && !recorder->options.keeps_history)
		deaths_restart(recorder);
	output->gaps_noted = sink_or_null ? 0 : output->gaps_noted;
	recorder->sink = sink_or_null;
	recorder->recorded_at_failure = output->recorded;
	if (sink_or_null)
		recorder->failure = begin_trace(recorder);
	return error && !drops ? take(error) : copy_failure(recorder);
}

static struct error *write_snapshot(struct recorder *recorder, struct ctf_writer *writer, uint64_t max_size,
				    const struct hit *cause)
{
	uint32_t id = 0;
	skips_write(&recorder->catalog, writer, MIN(clock_read(recorder->clock), cause->tick), false);
	death_watch_collect(&recorder->engine->deaths);
	TRY(deaths_declare(recorder));
	TRY(cause->event ? trigger_event_declare(recorder, cause, &id) : NULL);
	TRY(recorder->kind->snapshot(recorder, writer, max_size, cause->tick));
	TRY(deaths_copy(recorder, writer, cause->tick));
	TRY(cause->event ? trigger_event_write(recorder, writer, id, cause) : NULL);
	return ctf_writer_mark_closed(writer, true);
}

struct error *recorder_snapshot(struct recorder *recorder, struct ctf_sink *sink, uint64_t max_size,
				const struct hit *cause_or_null)
{
	scoped_lock(&recorder->lock);
	struct ctf_writer *writer;
	TRY(create_writer(recorder, sink, &writer));
	struct error *error = write_snapshot(recorder, writer, max_size,
					     cause_or_null ?: &(struct hit){ .tick = UINT64_MAX });
	ctf_writer_destroy(writer);
	return error;
}

static struct error *write_cause(struct recorder *recorder, const struct hit *cause)
{
	uint32_t id;
	TRY(trigger_event_declare(recorder, cause, &id));
	output_catch_up(&recorder->output);
	return trigger_event_write(recorder, recorder->output.writer, id, cause);
}

void recorder_end_at(struct recorder *recorder, const struct hit *cause)
{
	scoped_lock(&recorder->lock);
	recorder->end = cause->tick;
	if (cause->event && recorder->output.writer && !recorder->options.aggregation)
		recorder_note_failure(recorder, write_cause(recorder, cause));
}

void recorder_expect_addresses(struct recorder *recorder)
{
	__atomic_store_n(&recorder->catalog.loads.has_addresses, true, __ATOMIC_RELAXED);
}

struct chunk_status recorder_chunk(struct recorder *recorder, bool flushes)
{
	scoped_lock(&recorder->lock);
	if (flushes)
		recorder_drain(recorder, true);
	return (struct chunk_status){ recorder->first_metadata, chunk_size(recorder),
				      recorder->recorded_at_failure - recorder->undelivered };
}

void recorder_usage(struct recorder *recorder, uint64_t *used, uint64_t *capacity)
{
	*capacity = (uint64_t)1 << recorder->catalog.geometry.ring_shift;
	*used = MIN(catalog_fullest_ring(&recorder->catalog), *capacity);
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
	struct recorder_totals totals = { .lost = undelivered(recorder),
					  .skipped = skips_count(&recorder->catalog, SKIPS_OF_ALL) };
	totals.recorded = recorder->output.recorded - totals.lost - recorder->dropped;
	recorder->kind->add_totals(recorder, &totals);
	return totals;
}

void recorder_list_gaps(struct recorder *recorder, string_list *reasons)
{
	if (!recorder->options.keeps_history)
		return gap_log_list(&recorder->catalog.gaps, reasons);
	scoped_lock(&recorder->lock);
	remember_gaps(recorder);
	vec_for_each(reason, &recorder->earlier_gaps)
		vec_push(reasons, xstrdup(*reason));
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
