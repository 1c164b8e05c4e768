/*
 * The rings of a program that links libsonde outlive it, since they may hold its last events. They are freed
 * once they have been read. A recorder for snapshots reads nothing, so it keeps those of the latest programs.
 */
#include "session/user/state.h"

/* For snapshots: the most exited programs to keep, and their most bytes in multiples of the channel's. */
#define KEPT_PROGRAMS 256
#define KEPT_SIZE_FACTOR 4

static bool has_ended(const struct ring_reader *reader)
{
	return __atomic_load_n(&reader->channel->has_ended, __ATOMIC_ACQUIRE);
}

/* Frees one program's channel and its readers, which begin at index `first`. */
static void free_program(struct recorder *recorder, size_t first)
{
	size_t rings = channel_ring_count(recorder->catalog.geometry);
	struct ring_reader *readers = recorder->user->readers.items + first;
	const struct channel *channel = readers->channel;
	for (const struct ring_reader *reader = readers; reader < readers + rings; reader++)
		recorder->user->lost_by_ended +=
			recorder->keeps_buffers ? __atomic_load_n(&reader->ring->lost, __ATOMIC_RELAXED) +
							  ring_reader_backlog(reader)
						: reader->reported;
	recorder->user->readers.count -= rings;
	memmove(readers, readers + rings, (recorder->user->readers.count - first) * sizeof(*readers));
	catalog_remove_program(&recorder->catalog, channel);
}

struct error *user_recorder_drain_exited(struct recorder *recorder)
{
	size_t rings = channel_ring_count(recorder->catalog.geometry);
	for (size_t first = 0; first < recorder->user->readers.count;) {
		if (!has_ended(&recorder->user->readers.items[first])) {
			first += rings;
			continue;
		}
		/* With a limit, the earliest events must be chosen from all rings at once. */
		bool is_read = true;
		harvest_close_channel(&recorder->user->harvest, recorder->user->readers.items[first].channel);
		for (struct ring_reader *reader = recorder->user->readers.items + first;
		     reader < recorder->user->readers.items + first + rings; reader++) {
			if (recorder->options.max_events && ring_reader_waiting(reader))
				is_read = false;
			else
				TRY(ring_reader_read(reader, &recorder->user->reading, false, recorder->end));
			TRY(harvest_table(&recorder->user->harvest, reader, &recorder->user->reading));
		}
		if (is_read && output_room(&recorder->output))
			free_program(recorder, first);
		else
			first += rings;
	}
	return NULL;
}

void user_recorder_trim_exited(struct recorder *recorder)
{
	if (!recorder->keeps_buffers || pthread_mutex_trylock(&recorder->lock))
		return;
	user_recorder_add_readers(recorder);
	struct channel_geometry geometry = recorder->catalog.geometry;
	size_t rings = channel_ring_count(geometry);
	uint64_t room = (uint64_t)geometry.cpu_count * KEPT_SIZE_FACTOR << geometry.ring_shift;
	uint64_t kept_size = 0;
	size_t kept = 0;
	for (size_t end = recorder->user->readers.count; end; end -= rings) {
		const struct ring_reader *readers = recorder->user->readers.items + end - rings;
		uint64_t size = 0;
		if (!has_ended(readers))
			continue;
		for (size_t i = 0; i < rings; i++)
			size += ring_reader_waiting(&readers[i]);
		kept_size += size;
		if (!size || ++kept > KEPT_PROGRAMS || kept_size > room)
			free_program(recorder, end - rings);
	}
	pthread_mutex_unlock(&recorder->lock);
}
