/*
 * A trace may have far more calls than a page can hold, so short neighbours are merged. A mark is a call, an
 * event or a loss. A lane is a thread, with a row for each depth of calls and one for events. A span is one
 * mark, or a summary of neighbours in a row.
 *
 * Time is cut into cells of `resolution`. Marks that are no longer than a cell, and end in the same one, are
 * merged. Whenever there are too many spans, the cells double in length. So long calls and isolated ones stay
 * exact, and the counts always add up.
 */
#include "analyze/page/timeline.h"

#include "analyze/json.h"
#include "analyze/output.h"

#define SPAN_LIMIT 120000
#define LANE_LIMIT 10000
#define ROW_LIMIT 40000 /* well under SPAN_LIMIT, since merging leaves each row a span */
#define DETAILS_LIMIT (2 << 20)
#define OTHER_THREADS (-2) /* the pid and tid of the lane for everything past a limit */
#define NO_SPAN UINT32_MAX
#define SPANS_IN_A_PIECE 1000

struct lane {
	struct thread_id thread;
	char name[32];
};

struct row {
	uint32_t lane;
	int depth;
	uint32_t latest; /* the index of its latest span */
};

struct span {
	int64_t start, end;
	uint64_t count;
	uint64_t sum;	  /* of the durations, or of the events lost */
	uint64_t longest; /* the longest duration */
	uint32_t row;
	uint32_t name; /* of the longest */
	uint32_t details, details_size;
	uint32_t backtrace;
	bool is_mixed; /* it has several names */
	bool is_unfinished;
};

void timeline_deinit(struct timeline *timeline)
{
	vec_deinit(&timeline->lanes);
	vec_deinit(&timeline->rows);
	vec_deinit(&timeline->spans);
	map_deinit(&timeline->lane_numbers);
	map_deinit(&timeline->row_numbers);
	buffer_deinit(&timeline->details);
}

static uint64_t thread_key(struct thread_id thread)
{
	return hash_number(hash_text(thread.pid, thread.host ? thread.host : ""), thread.tid);
}

/* Returns the number of the thread's lane plus one, or 0 if it has none. */
static uint32_t find_lane(struct timeline *timeline, struct thread_id thread)
{
	if (!timeline->last_lane ||
	    memcmp(&timeline->lanes.items[timeline->last_lane - 1].thread, &thread, sizeof(thread)) != 0)
		timeline->last_lane = map_get(&timeline->lane_numbers, thread_key(thread));
	return timeline->last_lane;
}

static uint32_t find_row(struct timeline *timeline, struct thread_id thread, int depth)
{
	uint64_t lane = find_lane(timeline, thread);
	uint64_t row = map_get(&timeline->row_numbers, lane << 32 | (uint32_t)depth);
	if (row)
		return row - 1;
	bool is_full = timeline->rows.count >= ROW_LIMIT || (!lane && timeline->lanes.count >= LANE_LIMIT);
	if (is_full && (thread.tid != OTHER_THREADS || depth > 0))
		return find_row(timeline, (struct thread_id){ NULL, OTHER_THREADS, OTHER_THREADS },
				MIN(depth, 0));
	if (!lane) {
		vec_push(&timeline->lanes, (struct lane){ .thread = thread });
		lane = timeline->lanes.count;
		map_put(&timeline->lane_numbers, thread_key(thread), lane);
	}
	vec_push(&timeline->rows, (struct row){ .lane = lane - 1, .depth = depth, .latest = NO_SPAN });
	map_put(&timeline->row_numbers, lane << 32 | (uint32_t)depth, timeline->rows.count);
	return timeline->rows.count - 1;
}

static bool can_merge(const struct span *one, const struct span *other, uint64_t resolution)
{
	return (uint64_t)(one->end ^ other->end) < resolution &&
	       MAX(one->longest, other->longest) <= resolution;
}

static void merge(struct span *into, const struct span *span)
{
	into->start = MIN(into->start, span->start);
	into->end = MAX(into->end, span->end);
	into->count += span->count;
	into->is_unfinished |= span->is_unfinished;
	into->sum += span->sum;
	into->is_mixed |= span->is_mixed || span->name != into->name;
	if (span->longest > into->longest) {
		into->longest = span->longest;
		into->name = span->name;
	}
}

static void place(struct timeline *timeline, struct span span)
{
	uint32_t *latest = &timeline->rows.items[span.row].latest;
	if (*latest != NO_SPAN && can_merge(&timeline->spans.items[*latest], &span, timeline->resolution))
		return merge(&timeline->spans.items[*latest], &span);
	*latest = timeline->spans.count;
	vec_push(&timeline->spans, span);
}

static void coarsen(struct timeline *timeline)
{
	size_t count = timeline->spans.count;
	/* At the largest resolution everything merges, even the absurd times of a damaged trace. */
	timeline->resolution = timeline->resolution >> 63 ? UINT64_MAX : MAX(2 * timeline->resolution, 1);
	timeline->spans.count = 0;
	buffer_deinit(&timeline->details);
	vec_for_each(row, &timeline->rows)
		row->latest = NO_SPAN;
	for (size_t i = 0; i < count; i++)
		place(timeline, timeline->spans.items[i]);
}

bool timeline_wants_details(const struct timeline *timeline)
{
	return !timeline->resolution && timeline->details.size < DETAILS_LIMIT;
}

void timeline_add(struct timeline *timeline, const struct mark *mark)
{
	struct span span = {
		.start = mark->start,
		.end = (int64_t)(mark->start + mark->duration),
		.count = 1,
		.sum = mark->duration + mark->lost,
		.longest = mark->duration,
		.row = find_row(timeline, mark->thread, mark->row),
		.name = mark->name,
		.backtrace = mark->backtrace,
		.is_unfinished = mark->is_unfinished,
	};
	if (mark->details && mark->details->size && timeline_wants_details(timeline)) {
		span.details = timeline->details.size;
		span.details_size = mark->details->size;
		buffer_append(&timeline->details, mark->details->bytes, mark->details->size);
	}
	place(timeline, span);
	if (timeline->spans.count <= SPAN_LIMIT)
		return;
	while (timeline->spans.count > SPAN_LIMIT * 3 / 4 && timeline->resolution != UINT64_MAX)
		coarsen(timeline);
}

void timeline_name_thread(struct timeline *timeline, struct thread_id thread, const char *name, size_t size)
{
	uint32_t number = find_lane(timeline, thread);
	if (!number)
		return;
	struct lane *lane = &timeline->lanes.items[number - 1];
	size = MIN(size, sizeof(lane->name) - 1);
	memcpy(lane->name, name, size);
	lane->name[size] = '\0';
}

/* Last comes the longest duration for a summary, or else the details and the backtrace, if any. */
static void print_span(const struct timeline *timeline, const struct span *span, struct buffer *out)
{
	buffer_format(out, "[%u,%jd,%ju,%u,%ju,%ju,%d", span->row, span->start,
		      (uint64_t)span->end - span->start, span->name, span->count, span->sum,
		      span->is_mixed | span->is_unfinished << 1);
	if (span->count > 1) {
		buffer_format(out, ",%ju", span->longest);
	} else if ((span->details_size || span->backtrace) && !timeline->resolution) {
		output_text(out, ",\"");
		if (span->details_size)
			output_escaped(out, (char *)timeline->details.bytes + span->details,
				       span->details_size, ESCAPE_JSON);
		output_text(out, "\"");
		if (span->backtrace)
			buffer_format(out, ",%u", span->backtrace);
	}
	output_text(out, "]");
}

static void print_lanes_and_rows(const struct timeline *timeline, struct buffer *out)
{
	buffer_format(out, "{\"resolution_ns\":%ju,\"lanes\":[", timeline->resolution);
	vec_for_each(lane, &timeline->lanes) {
		buffer_format(out, "%s[%jd,%jd,", lane == timeline->lanes.items ? "" : ",", lane->thread.pid,
			      lane->thread.tid);
		json_print_text(out, lane->thread.host ?: "");
		output_text(out, ",");
		json_print_text(out, lane->name);
		output_text(out, "]");
	}
	output_text(out, "],\"rows\":[");
	vec_for_each(row, &timeline->rows)
		buffer_format(out, "%s[%u,%d]", row == timeline->rows.items ? "" : ",", row->lane,
			      row->depth);
	output_text(out, "],\"spans\":[");
}

bool timeline_print(const struct timeline *timeline, size_t *done, struct buffer *out)
{
	if (!*done)
		print_lanes_and_rows(timeline, out);
	for (size_t end = MIN(*done + SPANS_IN_A_PIECE, timeline->spans.count); *done < end; ++*done) {
		output_text(out, *done ? "," : "");
		print_span(timeline, &timeline->spans.items[*done], out);
	}
	output_text(out, *done < timeline->spans.count ? "" : "]}");
	return *done < timeline->spans.count;
}
