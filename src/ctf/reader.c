/*
 * Merges any number of streams by time, with a heap of the streams ordered by their next event. Most events
 * skip the heap: a stream decodes a run of them ahead (run.h), and they are handed out for as long as no
 * other stream has an earlier one.
 */
#include "ctf/reader.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "ctf/run.h"
#include "ctf/stream.h"

/* The windows of all streams together; each gets a share between the two bounds. */
#define WINDOW_BUDGET ((size_t)16 << 20)
#define LARGEST_WINDOW ((size_t)128 << 10)
#define SMALLEST_WINDOW ((size_t)4 << 10)
#define RUN_LIMIT 512 /* the most streams that may have a struct ctf_run at one time */

struct ctf_reader {
	struct arena arena;
	VEC(struct ctf_trace *) traces;
	VEC(struct ctf_stream *) streams;
	/* `heap` has the streams whose next item is known, earliest first. `waiting` has the others. */
	VEC(struct ctf_stream *) heap;
	VEC(struct ctf_stream *) waiting;
	bool first_is_taken;
	bool has_joined_files;
	struct map loss_counts;
	struct ctf_event event;
	const struct ctf_event *taken; /* the latest event handed out: `event`, or one in a run */
	size_t run_count;
};

struct ctf_reader *ctf_reader_create(void)
{
	return xalloc(1, sizeof(struct ctf_reader));
}

void ctf_reader_destroy(struct ctf_reader *reader)
{
	vec_for_each(stream, &reader->streams)
		ctf_stream_deinit(*stream);
	vec_for_each(trace, &reader->traces)
		ctf_metadata_deinit(&(*trace)->metadata);
	vec_deinit(&reader->traces);
	vec_deinit(&reader->streams);
	vec_deinit(&reader->heap);
	vec_deinit(&reader->waiting);
	map_deinit(&reader->loss_counts);
	arena_deinit(&reader->arena);
	free(reader);
}

struct ctf_trace *ctf_reader_add_trace(struct ctf_reader *reader)
{
	struct ctf_trace *trace = arena_new(&reader->arena, struct ctf_trace);
	trace->number = reader->traces.count;
	vec_push(&reader->traces, trace);
	return trace;
}

struct ctf_stream *ctf_reader_add_stream(struct ctf_reader *reader, struct ctf_trace *trace, const char *name)
{
	struct ctf_stream *stream = arena_new(&reader->arena, struct ctf_stream);
	stream->trace = trace;
	stream->name = arena_strdup(&reader->arena, name);
	stream->skip_before = INT64_MIN;
	vec_push(&reader->streams, stream);
	return stream;
}

void ctf_reader_feed(struct ctf_reader *reader, struct ctf_stream *stream, const void *packet, size_t size)
{
	bool was_idle = !stream->is_in_packet && !stream->is_searching &&
			stream->packet_offset >= stream->window.size;
	ctf_stream_feed(stream, packet, size);
	if (was_idle)
		vec_push(&reader->waiting, stream);
}

static struct error *add_files(struct ctf_reader *reader, struct ctf_trace *trace, const char *folder)
{
	DIR *listing = opendir(folder);
	if (!listing)
		return error_system("cannot list %s", folder);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		scoped_free char *path = xformat("%s/%s", folder, entry->d_name);
		struct stat status;
		if (entry->d_name[0] == '.' || !strcmp(entry->d_name, CTF_METADATA_FILE) ||
		    stat(path, &status) || !S_ISREG(status.st_mode))
			continue;
		struct ctf_stream *stream = ctf_reader_add_stream(reader, trace, path);
		stream->window = (struct ctf_window){ .path = stream->name, .size = status.st_size };
		vec_push(&reader->waiting, stream);
	}
	closedir(listing);
	return NULL;
}

static bool is_locked_by_recorder(const char *metadata_path)
{
	scoped_close int file = open(metadata_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct flock lock = { .l_type = F_RDLCK, .l_start = CTF_LOCKED_BYTE, .l_len = 1 };
	return file >= 0 && !fcntl(file, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

struct error *ctf_reader_add_folder(struct ctf_reader *reader, const char *path)
{
	struct ctf_trace *trace = ctf_reader_add_trace(reader);
	size_t waiting_before = reader->waiting.count;
	scoped_free char *metadata_path = xformat("%s/" CTF_METADATA_FILE, path);
	trace->folder = arena_strdup(&reader->arena, path);
	/* Test the lock first: a trace that is closed after its files are measured is not read in full. */
	bool was_locked = is_locked_by_recorder(metadata_path);
	/* Measure the streams before reading the metadata, which then declares every event that is read. */
	TRY(add_files(reader, trace, path));
	struct error *error = ctf_metadata_load(&trace->metadata, metadata_path);
	if (was_locked || trace->metadata.is_open)
		trace->completeness = was_locked || is_locked_by_recorder(metadata_path) ? CTF_BEING_WRITTEN
											 : CTF_NOT_CLOSED;
	if (trace->metadata.layout_version > CTF_LAYOUT_VERSION) {
		error_destroy(error);
		error = error_new(ERROR_UNSUPPORTED,
				  "%s has layout %" PRIu64 ", and this Sonde reads up to %d; use a newer one",
				  path, trace->metadata.layout_version, CTF_LAYOUT_VERSION);
	} else if (trace->metadata.streams.count) {
		return error;
	} else if (!error && reader->waiting.count > waiting_before) {
		error = error_new(ERROR_DAMAGED, "%s: damaged: no stream is declared", metadata_path);
	}
	reader->waiting.count = waiting_before;
	return error;
}

struct ctf_trace *ctf_reader_trace(const struct ctf_reader *reader, size_t number)
{
	return number < reader->traces.count ? reader->traces.items[number] : NULL;
}

/* When a file's first packet begins. */
static int64_t start_of_file(const struct ctf_stream *stream)
{
	scoped(ctf_stream_deinit) struct ctf_stream copy = {
		.trace = stream->trace,
		.name = stream->name,
		.window = { .path = stream->window.path,
			    .size = stream->window.size,
			    .read_size = SMALLEST_WINDOW },
	};
	int64_t begin;
	return ctf_stream_find_begin(&copy, &begin) ? begin : INT64_MAX;
}

int64_t ctf_reader_start(const struct ctf_reader *reader)
{
	int64_t start = INT64_MAX;
	vec_for_each(trace, &reader->traces) {
		const struct ctf_metadata *metadata = &(*trace)->metadata;
		struct ctf_timescale scale = ctf_timescale_of(metadata->clocks.items);
		if (metadata->has_start)
			start = MIN(start, ctf_timescale_apply(&scale, metadata->start));
	}
	vec_for_each(stream, &reader->waiting) {
		int64_t begin = (*stream)->trace->metadata.has_start || !(*stream)->window.path
					? INT64_MAX
					: start_of_file(*stream);
		start = MIN(start, begin);
	}
	return start == INT64_MAX ? 0 : start;
}

void ctf_reader_skip_before(struct ctf_reader *reader, int64_t time)
{
	vec_for_each(stream, &reader->streams)
		(*stream)->skip_before = time;
}

void ctf_reader_leave_out(struct ctf_reader *reader, const struct ctf_trace *trace)
{
	vec_for_each(stream, &reader->waiting) {
		if ((*stream)->trace == trace)
			(*stream)->window.size = 0;
	}
}

void ctf_reader_progress(const struct ctf_reader *reader, uint64_t *done, uint64_t *total)
{
	*done = *total = 0;
	vec_for_each(stream, &reader->streams) {
		*done += MAX((*stream)->packet_offset, (*stream)->window.offset);
		*total += (*stream)->window.size;
	}
}

/* Names settle a tie, so that the order does not depend on how the streams were found. */
static inline bool precedes(const struct ctf_stream *one, const struct ctf_stream *other)
{
	return one->time != other->time ? one->time < other->time : strcmp(one->name, other->name) < 0;
}

static void sink_first(struct ctf_reader *reader)
{
	struct ctf_stream **heap = reader->heap.items;
	struct ctf_stream *stream = heap[0];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < reader->heap.count; at = child) {
		child += child + 1 < reader->heap.count && precedes(heap[child + 1], heap[child]);
		if (!precedes(heap[child], stream))
			break;
		heap[at] = heap[child];
	}
	heap[at] = stream;
}

static void remove_first(struct ctf_reader *reader)
{
	reader->run_count -= !!reader->heap.items[0]->run;
	free(take(reader->heap.items[0]->run));
	reader->heap.items[0] = reader->heap.items[--reader->heap.count];
	sink_first(reader);
}

static void insert(struct ctf_reader *reader, struct ctf_stream *stream)
{
	vec_push(&reader->heap, stream);
	struct ctf_stream **heap = reader->heap.items;
	size_t at = reader->heap.count - 1;
	for (; at && precedes(stream, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = stream;
}

static struct error *set_first_aside(struct ctf_reader *reader, struct error *damage)
{
	vec_push(&reader->waiting, reader->heap.items[0]);
	remove_first(reader);
	return damage;
}

/* Whether the stream that gave the latest event has more in its run. Refills the run if it can. */
static inline bool has_run(struct ctf_reader *reader, struct ctf_stream *stream)
{
	if (ctf_run_has_next(stream->run))
		return true;
	if (!reader->taken->class || !reader->taken->class->plain)
		return false;
	if (!stream->run && reader->run_count < RUN_LIMIT) {
		stream->run = xalloc(1, sizeof(*stream->run));
		reader->run_count++;
	}
	return stream->run && ctf_run_fill(stream->run, stream, reader->taken);
}

static inline struct error *advance_first(struct ctf_reader *reader)
{
	reader->first_is_taken = false;
	struct ctf_stream *stream = reader->heap.items[0];
	if (has_run(reader, stream)) {
		stream->time = stream->run->next->time;
		sink_first(reader);
		return NULL;
	}
	struct error *damage = ctf_stream_advance(reader->heap.items[0]);
	if (damage)
		return set_first_aside(reader, damage);
	if (reader->heap.items[0]->next)
		sink_first(reader);
	else
		remove_first(reader);
	return NULL;
}

static struct error *ask_waiting(struct ctf_reader *reader)
{
	size_t share = WINDOW_BUDGET / reader->streams.count;
	for (; reader->waiting.count; reader->waiting.count--) {
		struct ctf_stream *stream = *vec_last(&reader->waiting);
		stream->window.read_size = MAX(SMALLEST_WINDOW, MIN(LARGEST_WINDOW, share));
		TRY(ctf_stream_advance(stream));
		if (stream->next)
			insert(reader, stream);
	}
	return NULL;
}

static void join_files(struct ctf_reader *reader)
{
	scoped_vec ctf_numbering_list files = { 0 };
	vec_for_each(stream, &reader->streams) {
		if ((*stream)->numbering.identity)
			vec_push(&files, (*stream)->numbering);
	}
	ctf_numberings_join(&files);
	reader->has_joined_files = true;
}

static __attribute__((noinline)) struct error *next_in_general(struct ctf_reader *reader, int64_t until,
							       const struct ctf_event **event)
{
	*event = NULL;
	do {
		if (reader->first_is_taken)
			TRY(advance_first(reader));
		if (reader->waiting.count)
			TRY(ask_waiting(reader));
		if (!reader->heap.count && !reader->has_joined_files)
			join_files(reader);
		if (!reader->heap.count || reader->heap.items[0]->time > until)
			return NULL;
		struct ctf_run *run = reader->heap.items[0]->run;
		if (ctf_run_has_next(run)) {
			reader->first_is_taken = true;
			*event = reader->taken = run->next++;
			return NULL;
		}
		reader->taken = &reader->event;
		struct error *damage =
			ctf_stream_take(reader->heap.items[0], &reader->loss_counts, &reader->event);
		if (damage)
			return set_first_aside(reader, damage);
		reader->first_is_taken = true;
	} while (!reader->event.class && !reader->event.lost);
	*event = &reader->event;
	return NULL;
}

static inline bool stays_first(const struct ctf_reader *reader, int64_t time)
{
	struct ctf_stream *const *heap = reader->heap.items;
	return (reader->heap.count < 2 || time < heap[1]->time) &&
	       (reader->heap.count < 3 || time < heap[2]->time);
}

/* Takes the next event when the first stream's run has one in time, but another stream may be earlier. */
static __attribute__((noinline)) struct error *next_of_another(struct ctf_reader *reader, int64_t until,
							       const struct ctf_event **event)
{
	struct ctf_stream **heap = reader->heap.items;
	heap[0]->time = heap[0]->run->next->time;
	sink_first(reader);
	if (!ctf_run_has_next(heap[0]->run)) {
		reader->first_is_taken = false;
		return next_in_general(reader, until, event);
	}
	*event = reader->taken = heap[0]->run->next++;
	return NULL;
}

struct error *ctf_reader_next(struct ctf_reader *reader, int64_t until, const struct ctf_event **event)
{
	struct ctf_run *run =
		reader->first_is_taken && !reader->waiting.count ? reader->heap.items[0]->run : NULL;
	if (!ctf_run_has_next(run) || run->next->time > until)
		return next_in_general(reader, until, event);
	if (!stays_first(reader, run->next->time))
		return next_of_another(reader, until, event);
	*event = reader->taken = run->next++;
	return NULL;
}

size_t ctf_reader_more(struct ctf_reader *reader, int64_t until, const struct ctf_event **events)
{
	struct ctf_run *run = reader->heap.items[0]->run;
	if (!ctf_run_has_next(run) || run->end[-1].time > until || !stays_first(reader, run->end[-1].time))
		return 0;
	*events = run->next;
	run->next = run->end;
	reader->taken = run->end - 1;
	return run->end - *events;
}
