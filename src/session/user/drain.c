/*
 * Empties a recorder's rings into its trace. Waking this thread would cost a hit a system call, so the thread
 * polls while events flow, often enough that no ring can fill in between. After a quiet spell it sleeps on a
 * futex, and the writer that next fills a sub-buffer wakes it.
 */
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/quantity.h"
#include "session/user/state.h"

#define SHORTEST_NAP (100 * MICROSECOND)
#define LONGEST_NAP (4 * MILLISECOND)
/* More than any thread can write, in bytes a microsecond. It bounds the pause between two polls. */
#define FASTEST_WRITER 2048
/* After this long with no sub-buffer filled, the thread stops polling. */
#define QUIET_SPELL (100 * MILLISECOND)

static void add_readers_of(struct user_recorder *user, const struct channel *channel)
{
	for (size_t i = 0; i < channel_ring_count(channel->geometry); i++) {
		vec_push(&user->readers, (struct ring_reader){ 0 });
		ring_reader_init(vec_last(&user->readers), channel, i, user->reading.output->start);
	}
	if (channel->geometry.ring_shift < user->smallest_ring_shift)
		__atomic_store_n(&user->smallest_ring_shift, channel->geometry.ring_shift, __ATOMIC_RELAXED);
}

void user_recorder_add_readers(struct recorder *recorder)
{
	struct user_recorder *user = recorder->user;
	struct catalog *catalog = &recorder->catalog;
	size_t rings = channel_ring_count(catalog->geometry);
	const struct channel *channel;
	for (; (channel = catalog_channel(catalog, user->channels_read)); user->channels_read++)
		add_readers_of(user, channel);
	while ((channel = catalog_program(catalog, user->readers.count / rings - user->channels_read)))
		add_readers_of(user, channel);
	/* A day's margin, since a slow sink can keep one round of reading going for any time. */
	user->reading.latest = clock_read(recorder->clock) + recorder->clock.frequency * 86400;
}

/* Frees a ring's lock if its holder was killed in the middle of a write. */
static void free_if_abandoned(struct ring *ring)
{
	uint64_t holder = __atomic_load_n(&ring->lock, __ATOMIC_ACQUIRE);
	if ((holder & LOCK_VISIBLE) && WRITER_TID(holder) && kill((pid_t)WRITER_TID(holder), 0) &&
	    errno == ESRCH)
		__sync_bool_compare_and_swap(&ring->lock, holder, 0);
}

static uint64_t backlog(const struct recorder *recorder)
{
	uint64_t waiting = 0;
	vec_for_each(reader, &recorder->user->readers)
		waiting += ring_reader_backlog(reader);
	return waiting;
}

static bool is_near_limit(const struct recorder *recorder)
{
	uint64_t waiting = recorder->options.max_events ? backlog(recorder) : 0;
	return waiting && recorder->output.recorded + waiting >= recorder->output.limit;
}

/* Near a limit on events, merges the rings by time, so that the earliest events are those kept. */
static struct error *read_in_order(struct recorder *recorder)
{
	struct reading *reading = &recorder->user->reading;
	vec_for_each(reader, &recorder->user->readers)
		TRY(ring_reader_read(reader, reading, false, 0));
	while (reading->output->recorded < reading->output->limit) {
		struct ring_reader *first = recorder->user->readers.items;
		uint64_t until = recorder->user->horizon;
		for (struct ring_reader *reader = first + 1;
		     reader < recorder->user->readers.items + recorder->user->readers.count; reader++) {
			until = MIN(until, MAX(reader->next_time, first->next_time));
			first = reader->next_time < first->next_time ? reader : first;
		}
		if (first->next_time == UINT64_MAX || first->next_time > recorder->user->horizon)
			break;
		TRY(ring_reader_read(first, reading, false, until));
	}
	return NULL;
}

/* Where a trace may fill up first, the ring that is furthest behind goes next, so that no CPU is starved. */
static struct error *read_in_turns(struct recorder *recorder, uint64_t now)
{
	struct reading *reading = &recorder->user->reading;
	uint32_t sub_size = 1U << recorder->catalog.geometry.sub_buffer_shift;
	while (output_room(reading->output)) {
		struct ring_reader *next = NULL;
		vec_for_each(reader, &recorder->user->readers) {
			if (reader->time < (next ? next->time : now) &&
			    ring_reader_waiting(reader) >= sub_size)
				next = reader;
		}
		if (!next)
			break;
		uint32_t position = next->position;
		reading->takes_turns = true;
		struct error *error = ring_reader_read(next, reading, true, UINT64_MAX);
		reading->takes_turns = false;
		if (error || next->position == position)
			return error;
	}
	return NULL;
}

struct error *user_recorder_drain(struct recorder *recorder, bool flushes)
{
	struct reading *reading = &recorder->user->reading;
	uint64_t now = MIN(clock_read(recorder->clock), recorder->user->horizon);
	reading->has_ended = recorder->end != UINT64_MAX;
	user_recorder_add_readers(recorder);
	if (is_near_limit(recorder))
		TRY(read_in_order(recorder));
	if (recorder->options.rotation_size && recorder->end == UINT64_MAX)
		TRY(read_in_turns(recorder, now));
	harvest_close_due(&recorder->user->harvest, flushes && !recorder->user->is_polling);
	TRY(user_recorder_drain_exited(recorder));
	vec_for_each(reader, &recorder->user->readers) {
		/* Events that come meanwhile could use up a limit before earlier ones in other rings. */
		TRY(ring_reader_read(reader, reading, !flushes,
				     MIN(recorder->options.max_events ? now : UINT64_MAX, recorder->end)));
		TRY(harvest_table(&recorder->user->harvest, reader, reading));
		if (flushes)
			free_if_abandoned(reader->ring);
	}
	if (flushes && catalog_has_lost_counts(&recorder->catalog))
		reading_note_damage(reading);
	return flushes ? recorder_flush(recorder, now) : NULL;
}

uint64_t user_recorder_drain_until(struct recorder *recorder, uint64_t time, uint64_t limit)
{
	scoped_lock(&recorder->lock);
	recorder->user->horizon = time;
	recorder->output.limit = limit;
	recorder_drain(recorder, true);
	return recorder->output.recorded;
}

uint64_t user_recorder_backlog(struct recorder *recorder)
{
	scoped_lock(&recorder->lock);
	user_recorder_add_readers(recorder);
	return backlog(recorder);
}

static uint32_t *sleep_word(struct recorder *recorder)
{
	return &catalog_channel(&recorder->catalog, 0)->header->consumer_sleeps;
}

void user_recorder_wake(struct recorder *recorder)
{
	__atomic_store_n(sleep_word(recorder), 0, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, sleep_word(recorder), FUTEX_WAKE, 1, NULL, NULL, 0);
}

/* Returns whether it found a finished sub-buffer. */
static bool take_turn(struct recorder *recorder, bool flushes)
{
	scoped_lock(&recorder->lock);
	uint64_t before = recorder->output.recorded;
	recorder->user->is_polling = true;
	recorder_drain(recorder, false);
	bool was_busy = recorder->output.recorded > before;
	if (flushes)
		recorder_drain(recorder, true);
	recorder->user->is_polling = false;
	return was_busy;
}

void *user_recorder_run(void *argument)
{
	struct recorder *recorder = argument;
	uint64_t period = recorder->options.flush_period;
	uint64_t flushed = monotonic_now();
	for (uint64_t busy = flushed;;) {
		uint64_t now = monotonic_now();
		uint64_t ring_size = (uint64_t)1 << __atomic_load_n(&recorder->user->smallest_ring_shift,
								    __ATOMIC_RELAXED);
		uint64_t idle_nap =
			MIN(MAX(ring_size / FASTEST_WRITER * MICROSECOND, SHORTEST_NAP), LONGEST_NAP);
		/* One futex cannot serve several users' memory. A limit, and a table that fills, must be
		 * noticed soon. */
		bool sleeps = now - busy > QUIET_SPELL && !catalog_channel(&recorder->catalog, 1) &&
			      !recorder->options.max_events && !recorder->catalog.geometry.table_shift;
		/* This is set before the rings are read, so a sub-buffer finished later clears it. */
		__atomic_store_n(sleep_word(recorder), sleeps, __ATOMIC_SEQ_CST);
		if (recorder->must_end)
			return NULL;
		/* Nor can it serve a program's slot. One that is opened after this clears the word. */
		sleeps = sleeps && !catalog_program(&recorder->catalog, 0);
		flushed = now - flushed >= period ? now : flushed;
		bool was_busy = take_turn(recorder, flushed == now);
		busy = was_busy ? now : busy;
		uint64_t wake = was_busy ? now + idle_nap / 4 : sleeps ? flushed + period : now + idle_nap;
		now = monotonic_now();
		uint64_t left = MIN(wake - MIN(wake, now), harvest_time_left(&recorder->user->harvest));
		if (!sleeps || was_busy) {
			sleep_for(left);
			continue;
		}
		struct timespec span = timespec_from_ns(left);
		/* A program can scribble on the word, but must not make this thread spin. */
		if (!syscall(SYS_futex, sleep_word(recorder), FUTEX_WAIT, 1, &span, NULL, 0) ||
		    errno == EAGAIN)
			busy = monotonic_now();
	}
}
