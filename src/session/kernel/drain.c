/*
 * Merges the CPUs' records in time order, in rounds that each end at the time at which they began. The order
 * matters because Sonde learns of threads from the records: the one that announces a thread was finished
 * before that thread ran, so it always comes first. After a loss, what was learnt may be out of date.
 */
#include "session/kernel/state.h"
#include "session/user/state.h"

static void forget_calls(const struct kernel_recorder *kernel)
{
	const struct kernel_definitions *last = NULL;
	vec_for_each(source, &kernel->by_id) {
		if (*source && (*source)->definitions && (*source)->definitions != last)
			kernel_forget_calls((*source)->definitions);
		last = *source ? (*source)->definitions : last;
	}
}

static void doubt_threads(struct kernel_recorder *kernel)
{
	kernel->threads.losses++;
	kernel->awaited_exec = 0;
}

/* The events before a loss get a packet of their own, so that the trace shows where it was. */
static struct error *count_losses(struct recorder *recorder, struct kernel_stream *stream, uint64_t total)
{
	if (total <= stream->kernel_lost)
		return NULL;
	TRY(kernel_stream_finish(recorder, stream));
	if (recorder->kernel->is_recording)
		stream->lost += total - stream->kernel_lost;
	stream->kernel_lost = total;
	doubt_threads(recorder->kernel);
	forget_calls(recorder->kernel);
	return NULL;
}

static struct error *take_record(struct recorder *recorder, struct kernel_stream *stream)
{
	struct kernel_recorder *kernel = recorder->kernel;
	struct kernel_pages *pages = &stream->pages;
	uint16_t id = 0;
	if (pages->follows_gap)
		TRY(count_losses(recorder, stream, kernel_pages_lost(pages)));
	if (pages->follows_gap || (pages->begins_page && stream->has_gaps))
		forget_calls(kernel);
	memcpy(&id, pages->record.bytes, sizeof(id));
	const struct kernel_source *source = id < kernel->by_id.count ? kernel->by_id.items[id] : NULL;
	if (source && pages->record.size >= source->format.least_size)
		kernel_hit(recorder, stream, source, pages->record, pages->time);
	kernel_pages_next(pages);
	if (pages->begins_page && stream->has_gaps)
		forget_calls(kernel);
	return kernel_stream_is_due(recorder, stream) ? kernel_stream_finish(recorder, stream) : NULL;
}

static bool has_room(const struct recorder *recorder)
{
	return recorder->kernel->accepted < recorder->output.limit;
}

/* Drains the companion up to that time, since its earlier events come first under the shared limit. */
static void let_companion_catch_up(struct recorder *recorder, uint64_t time)
{
	uint64_t limit = recorder->options.max_events;
	recorder->output.limit = limit - user_recorder_drain_until(recorder->options.companion, time,
								   limit - recorder->kernel->accepted);
}

static struct error *merge(struct recorder *recorder, uint64_t now)
{
	struct kernel_recorder *kernel = recorder->kernel;
	/* Until it has this many events, there is room for all that the companion has too. */
	uint64_t surely_kept = recorder->output.limit;
	if (recorder->options.companion)
		surely_kept -= MIN(surely_kept, user_recorder_backlog(recorder->options.companion));
	while (has_room(recorder)) {
		struct kernel_stream *first = kernel->streams.items;
		uint64_t until = now;
		for (struct kernel_stream *other = first + 1; other <= vec_last(&kernel->streams); other++) {
			until = MIN(until, MAX(other->pages.time, first->pages.time));
			first = other->pages.time < first->pages.time ? other : first;
		}
		if (first->pages.time > now)
			break;
		kernel->found_records = true;
		if (kernel->accepted >= surely_kept)
			let_companion_catch_up(recorder, first->pages.time);
		if (has_room(recorder))
			TRY(take_record(recorder, first));
		while (first->pages.time <= until && kernel->accepted < surely_kept)
			TRY(take_record(recorder, first));
	}
	if (recorder->options.companion)
		let_companion_catch_up(recorder, now);
	return NULL;
}

/* Dropped records leave no mark in the pages. They came after those that filled the buffer. */
static struct error *read_round(struct recorder *recorder, uint64_t now, bool flushes)
{
	struct kernel_recorder *kernel = recorder->kernel;
	scoped_free uint64_t *lost = xalloc(kernel->streams.count, sizeof(*lost));
	kernel->found_records = false;
	kernel->segment = (struct time_segment){ 0 };
	for (size_t i = 0; i < kernel->streams.count; i++) {
		struct kernel_stream *stream = &kernel->streams.items[i];
		if (!stream->pages.record.bytes)
			kernel_pages_next(&stream->pages);
		lost[i] = stream->pages.record.bytes || flushes ? kernel_pages_lost(&stream->pages) : 0;
		stream->has_gaps = lost[i] > stream->kernel_lost;
		if (stream->has_gaps)
			kernel->threads.losses++;
	}
	TRY(merge(recorder, now));
	for (size_t i = 0; i < kernel->streams.count && has_room(recorder); i++)
		TRY(count_losses(recorder, &kernel->streams.items[i], lost[i]));
	kernel->drained_until = now;
	return NULL;
}

static struct error *read_and_hand_on(struct recorder *recorder, bool flushes)
{
	uint64_t now = clock_read(recorder->clock);
	if (has_room(recorder))
		TRY(read_round(recorder, now, flushes));
	if (!flushes && has_room(recorder))
		return NULL;
	vec_for_each(stream, &recorder->kernel->streams)
		TRY(kernel_stream_flush(recorder, stream));
	return recorder_flush(recorder, now);
}

/* When root's daemon ends, the instance goes with it, and what it would have held cannot be counted. */
struct error *kernel_drain(struct recorder *recorder, bool flushes)
{
	scoped_error struct error *end =
		recorder->failure ? NULL : kernel_access_check(recorder->kernel->sources.access);
	TRY(read_and_hand_on(recorder, flushes || (end && !recorder->keeps_buffers)));
	return take(end);
}
