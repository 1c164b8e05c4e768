#include "session/occupancy.h"

#include "session/kernel/state.h"
#include "session/user/state.h"

uint64_t recorder_least_snapshot(struct recorder *recorder)
{
	uint64_t filled = 0;
	scoped_lock(&recorder->lock);
	recorder->kind->count(recorder);
	if (recorder->options.is_kernel) {
		vec_for_each(stream, &recorder->kernel->streams)
			filled += stream->kept_count || stream->count;
	} else {
		vec_for_each(reader, &recorder->user->readers)
			filled += ring_reader_backlog(reader) != 0;
	}
	/* Each program has rings of its own, but those of programs that have exited can be left out. */
	return MIN(filled, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN)) * recorder->options.sub_buffer_size;
}
