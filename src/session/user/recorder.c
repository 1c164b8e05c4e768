/* The kind of recorder for user space, whose buffers are rings in shared memory. */
#include <sys/sysinfo.h>

#include "base/quantity.h"
#include "ctf/loads.h"
#include "session/user/ring_copy.h"
#include "session/user/state.h"

/* Recounting a busy channel must not starve draining, so each count earns a pause this many times as long. */
#define COUNTING_SHARE 5
/* A server may become another user for each request, and each user's buffers stay until the end. */
#define OWNERS_PREFAULTED 4
#define OWNER_LIMIT 1024
#define SHARE_OF_MEMORY 4

static struct error *check_room_for_owner(struct recorder *recorder)
{
	uint64_t in_use = 0;
	size_t count = 0;
	for (const struct channel *channel; (channel = catalog_channel(&recorder->catalog, count)); count++)
		in_use += channel_memory_in_use(channel);
	uint64_t memory = (uint64_t)get_phys_pages() * (uint64_t)getpagesize();
	if (count < OWNER_LIMIT && in_use < memory / SHARE_OF_MEMORY)
		return NULL;
	return error_new(
		ERROR_UNSUPPORTED,
		"%zu users have buffers already, in %lu MB; trace fewer, or use a smaller --buffer-size",
		count, in_use >> 20);
}

static struct error *add_channel(struct recorder *recorder, struct buffer_owner owner,
				 struct channel **channel)
{
	bool is_early = !catalog_channel(&recorder->catalog, OWNERS_PREFAULTED - 1);
	if (!is_early)
		TRY(check_room_for_owner(recorder));
	TRY(channel_create(recorder->catalog.geometry, channel));
	if (is_early)
		channel_prefault(*channel);
	(*channel)->user = owner.user;
	(*channel)->stream_prefix = owner.user == NO_USER_YET
					    ? xstrdup(recorder->name)
					    : xformat("%s_user%u%s", recorder->name, owner.user,
						      owner.is_privileged ? "_privileged" : "");
	catalog_add_channel(&recorder->catalog, *channel);
	return NULL;
}

struct error *user_rule_buffers(struct probe_rule *rule, struct buffer_owner owner, const struct map *mapped,
				const struct shared_file **file, ino_t *former)
{
	struct recorder *recorder = ((struct engine_rule *)rule)->recorder;
	struct channel *channel;
	for (size_t i = 0; (channel = catalog_channel(&recorder->catalog, i)); i++) {
		if (map_get(mapped, channel->file.inode))
			*former = channel->file.inode;
	}
	for (size_t i = 0; (channel = catalog_channel(&recorder->catalog, i)); i++) {
		if ((channel->user == owner.user && channel->is_privileged == owner.is_privileged) ||
		    channel->user == NO_USER_YET)
			break;
	}
	if (!channel) {
		TRY(add_channel(recorder, owner, &channel));
		user_recorder_wake(recorder);
	}
	channel->user = owner.user;
	channel->is_privileged = owner.is_privileged;
	*file = &channel->file;
	return NULL;
}

static struct error *set_up(struct recorder *recorder)
{
	struct channel_geometry geometry = recorder->catalog.geometry;
	struct channel *channel;
	recorder->user = xalloc(1, sizeof(*recorder->user));
	*recorder->user = (struct user_recorder){
		.reading = { &recorder->output, .copy = xalloc(ring_reader_copy_size(geometry), 1) },
		.harvest = { .catalog = &recorder->catalog, .timebase = &recorder->engine->timebase },
		.horizon = UINT64_MAX,
		.smallest_ring_shift = geometry.ring_shift,
	};
	return add_channel(recorder, (struct buffer_owner){ .user = NO_USER_YET }, &channel);
}

static struct error *begin(struct recorder *recorder)
{
	recorder->user->reading.clock = recorder->clock;
	if (recorder->catalog.geometry.table_shift)
		harvest_begin(&recorder->user->harvest, recorder->clock, recorder->output.start,
			      recorder->options.aggregation->interval);
	return recorder->options.flush_period ? recorder_start_thread(recorder, user_recorder_run) : NULL;
}

static void tear_down(struct recorder *recorder)
{
	struct user_recorder *user = recorder->user;
	if (!user)
		return;
	arena_deinit(&user->declarations);
	harvest_deinit(&user->harvest);
	map_deinit(&user->declared);
	map_deinit(&user->declared_sizes);
	vec_deinit(&user->readers);
	vec_deinit(&user->reading.pool);
	free(user->reading.copy);
	free(user);
}

static void restart(struct recorder *recorder)
{
	struct user_recorder *user = recorder->user;
	vec_for_each(reader, &user->readers) {
		reader->stream = NULL;
		reader->before_stream = reader->reported;
	}
	user->reading.pool.count = 0;
	user->next_count = user->counted_heads = 0;
}

static void forget_streams(struct reading *reading)
{
	vec_deinit(&reading->pool);
}

/* Returns the bytes that a snapshot takes of a ring, however small its limit. */
static uint32_t least_taken(struct ring_reader reader)
{
	ring_reader_keep_newest(&reader, 0);
	return ring_reader_waiting(&reader);
}

static void note_lateness(struct ctf_writer *writer, uint64_t tick)
{
	ctf_note_gap(ctf_writer_notes(writer),
		     &(struct ctf_gap){ ctf_writer_time(writer, tick),
					"a CPU's events were overwritten before the snapshot could be "
					"written; use a larger --buffer-size" });
}

/* Reads with copies of the readers, so nothing is consumed. It sets the catalog's counts anew. */
static struct error *snapshot(struct recorder *recorder, struct ctf_writer *writer, uint64_t max_size,
			      uint64_t until)
{
	user_recorder_add_readers(recorder);
	recorder->user->next_count = recorder->user->counted_heads = 0;
	struct trace_output output = { &recorder->catalog,
				       writer,
				       recorder->output.timebase,
				       .lead_noted = recorder->output.start,
				       .recorded = recorder->output.recorded,
				       .limit = recorder->output.limit };
	scoped(forget_streams) struct reading reading = recorder->user->reading;
	reading.output = &output;
	reading.pool = (stream_pool){ 0 };
	reading.only_peeks = true;
	uint64_t waiting = 0;
	uint64_t least = 0;
	scoped(ring_copies_deinit) ring_copies copies = { 0 };
	vec_for_each(reader, &recorder->user->readers) {
		waiting += ring_reader_waiting(reader);
		least += least_taken(*reader);
	}
	vec_for_each(entry, &recorder->catalog.entries)
		entry->count = 0;
	vec_for_each(reader, &recorder->user->readers) {
		/* Exited programs can be too many for the limit; the oldest come first, and are left out. */
		if (max_size && least > max_size &&
		    __atomic_load_n(&reader->channel->has_ended, __ATOMIC_ACQUIRE) &&
		    least > least_taken(*reader)) {
			least -= least_taken(*reader);
			continue;
		}
		struct ring_copy copy = { *reader, .size = UINT64_MAX };
		copy.reader.stream = NULL;
		if (max_size && waiting > max_size)
			copy.size = (uint64_t)((unsigned __int128)max_size * ring_reader_waiting(reader) /
					       waiting);
		vec_push(&copies, copy);
	}
	if (until != UINT64_MAX && !ring_copies_make(&copies, until))
		note_lateness(writer, until);
	vec_for_each(copy, &copies) {
		if (!copy->ring && copy->size != UINT64_MAX)
			ring_reader_keep_newest(&copy->reader, copy->size);
		TRY(ring_reader_read(&copy->reader, &reading, false, until));
	}
	if (catalog_has_lost_counts(&recorder->catalog))
		reading_note_damage(&reading);
	output_catch_up(&output);
	return writer ? ctf_writer_flush(writer) : NULL;
}

/* Brings the counts up to date, unless nothing has been written, or that was done a moment ago. */
static void count_events(struct recorder *recorder)
{
	uint64_t heads = 1;
	uint64_t began = monotonic_now();
	user_recorder_add_readers(recorder);
	vec_for_each(reader, &recorder->user->readers)
		heads += __atomic_load_n(&reader->ring->head, __ATOMIC_RELAXED) +
			 __atomic_load_n(&reader->ring->lost, __ATOMIC_RELAXED);
	/* A hit that is counted in a table may move no head. */
	bool is_unchanged = heads == recorder->user->counted_heads && !recorder->catalog.geometry.table_shift;
	if (is_unchanged || began < recorder->user->next_count)
		return;
	if (recorder->options.flush_period)
		recorder_drain(recorder, true);
	else if (recorder->keeps_buffers)
		error_drop(snapshot(recorder, NULL, 0, UINT64_MAX));
	recorder->user->counted_heads = heads;
	recorder->user->next_count = began + MIN((monotonic_now() - began) * COUNTING_SHARE, SECOND);
}

static void add_totals(struct recorder *recorder, struct recorder_totals *totals)
{
	totals->lost += recorder->user->lost_by_ended;
	vec_for_each(reader, &recorder->user->readers) {
		totals->buffered += ring_reader_backlog(reader);
		totals->lost += recorder->keeps_buffers
					? __atomic_load_n(&reader->ring->lost, __ATOMIC_RELAXED)
					: reader->reported;
	}
}

static void remove_rule(struct engine_rule *rule)
{
	probing_remove_rule(rule->recorder->engine->probing, &rule->rule);
}

static void silence(struct recorder *recorder)
{
	catalog_close(&recorder->catalog);
	programs_silence(recorder->engine->programs, recorder);
}

const struct recorder_kind user_recorder_kind = {
	.domain = CTF_DOMAIN_USER,
	.set_up = set_up,
	.begin = begin,
	.tear_down = tear_down,
	.wake = user_recorder_wake,
	.drain = user_recorder_drain,
	.restart = restart,
	.snapshot = snapshot,
	.count = count_events,
	.add_totals = add_totals,
	.add_rule = user_rule_add,
	.remove_rule = remove_rule,
	.configure = user_rule_configure,
	.silence = silence,
};
