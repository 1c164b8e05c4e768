/*
 * Perfetto sorts events by time, and takes each end for that of the slice that began last. An entry whose
 * exit was lost would therefore make every slice around it wrong. So both ends of a slice are written
 * together, when its exit comes. A call that does not nest, as with coroutines, gets a track of its own, and
 * an entry or exit that has neither a partner nor a duration becomes an instant.
 */
#include "analyze/export/slices.h"

#include <string.h>

#include "analyze/export/annotations.h"
#include "model/op.h"

#define OPEN_LIMIT 4096
#define SPAN_LIMIT 256
#define NOT_CUT INT64_MAX
#define SAME_MOMENT 2 /* in nanoseconds, for rounding */

struct entered {
	const struct report_function *function;
	const char *event_name;
	int64_t time;
	int64_t cut;	 /* when a call around it ended, or NOT_CUT */
	uint64_t losses; /* how many losses came before it */
	bool is_selected;
	bool is_doubtful; /* it may have ended */
	struct buffer annotations;
};

struct interval {
	int64_t begin;
	int64_t end;
};

struct thread_calls {
	VEC(struct entered) open;
	VEC(struct interval) written; /* the latest outermost slices that were written */
};

void slices_deinit(struct slices *slices)
{
	vec_for_each(thread, &slices->threads) {
		struct thread_calls *calls = (*thread)->calls;
		vec_for_each(entered, &calls->open)
			buffer_deinit(&entered->annotations);
		vec_deinit(&calls->open);
		vec_deinit(&calls->written);
		free(calls);
	}
	vec_deinit(&slices->threads);
	buffer_deinit(&slices->annotations);
}

static void forget(struct thread_calls *calls, struct entered *entered)
{
	buffer_deinit(&entered->annotations);
	memmove(entered, entered + 1, (vec_last(&calls->open) - entered) * sizeof(*entered));
	calls->open.count--;
}

static void put_lone_entry(struct slices *slices, const struct track *thread, const struct entered *entered)
{
	if (entered->is_selected)
		tracks_put_event(slices->tracks, thread, INSTANT, entered->time, entered->event_name,
				 &entered->annotations);
}

static void give_up_latest(struct slices *slices, struct track *thread)
{
	put_lone_entry(slices, thread, vec_last(&thread->calls->open));
	forget(thread->calls, vec_last(&thread->calls->open));
}

static void give_up_oldest(struct slices *slices, struct track *thread, size_t count)
{
	struct entered *open = thread->calls->open.items;
	for (size_t i = 0; i < count; i++) {
		put_lone_entry(slices, thread, &open[i]);
		buffer_deinit(&open[i].annotations);
	}
	thread->calls->open.count -= count;
	memmove(open, open + count, thread->calls->open.count * sizeof(*open));
}

static void enter(struct slices *slices, struct track *thread, const struct call_role *role,
		  const struct ctf_event *event, bool is_selected)
{
	struct thread_calls *calls = thread->calls;
	/* System calls do not nest. */
	if (calls->open.count && role->function->is_system_call &&
	    vec_last(&calls->open)->function->is_system_call)
		give_up_latest(slices, thread);
	if (calls->open.count == OPEN_LIMIT)
		give_up_oldest(slices, thread, OPEN_LIMIT / 2);
	struct entered entered = { role->function, event->class->name, event->time,
				   NOT_CUT,	   slices->losses,     .is_selected = is_selected };
	annotate_fields(&entered.annotations, slices->symbols, event);
	annotate_context(&entered.annotations, slices->symbols, event);
	vec_push(&calls->open, entered);
}

/* Finds the function's latest entry up to `begin`. A duration starts at its entry event, or just after. */
static struct entered *latest_entry(struct thread_calls *calls, const struct report_function *function,
				    int64_t begin)
{
	for (size_t i = calls->open.count; i-- > 0;) {
		if (calls->open.items[i].function == function &&
		    calls->open.items[i].time - SAME_MOMENT <= begin)
			return &calls->open.items[i];
	}
	return NULL;
}

/* Finds the entry of an unwound call. In a recursion that is unknown, unless one has outlasted its caller. */
static struct entered *unwound_entry(struct thread_calls *calls, const struct report_function *function)
{
	struct entered *found = NULL;
	size_t count = 0;
	vec_for_each(entered, &calls->open) {
		if (entered->function == function && entered->cut != NOT_CUT)
			return entered;
		found = entered->function == function ? entered : found;
		count += entered->function == function;
	}
	vec_for_each(entered, &calls->open)
		entered->is_doubtful |= entered->function == function;
	return count == 1 ? found : NULL;
}

/* Returns whether the slice encloses or follows each one written so far, and if so, remembers it. */
static bool nests(struct thread_calls *calls, struct interval slice)
{
	size_t before = calls->written.count;
	while (before && calls->written.items[before - 1].begin > slice.begin)
		before--;
	if (before && calls->written.items[before - 1].end > slice.begin)
		return false;
	calls->written.count = before;
	if (before == SPAN_LIMIT) {
		calls->written.count = SPAN_LIMIT / 2;
		memmove(calls->written.items, calls->written.items + SPAN_LIMIT / 2,
			SPAN_LIMIT / 2 * sizeof(slice));
	}
	vec_push(&calls->written, slice);
	return true;
}

static void put_slice(struct slices *slices, struct track *thread, const char *name, struct interval slice,
		      bool is_inside)
{
	struct track track = is_inside || nests(thread->calls, slice)
				     ? *thread
				     : tracks_add_beside(slices->tracks, thread, "Overlapping calls");
	tracks_put_event(slices->tracks, &track, SLICE_BEGINS, slice.begin, name, &slices->annotations);
	tracks_put_event(slices->tracks, &track, SLICE_ENDS, slice.end, NULL, NULL);
}

static void cut_inner_calls(struct thread_calls *calls, struct interval slice)
{
	for (size_t i = calls->open.count; i-- > 0 && calls->open.items[i].time >= slice.begin;)
		calls->open.items[i].cut = MIN(calls->open.items[i].cut, slice.end);
}

static void gather_annotations(struct slices *slices, const struct entered *entered,
			       const struct ctf_event *exit)
{
	slices->annotations.size = 0;
	if (entered && entered->annotations.size)
		buffer_append(&slices->annotations, entered->annotations.bytes, entered->annotations.size);
	annotate_fields(&slices->annotations, slices->symbols, exit);
	if (!entered)
		annotate_context(&slices->annotations, slices->symbols, exit);
}

/*
 * An exit that was written late seems to have begun late. Where the function's calls do not nest, its entry
 * may then be an earlier one. Returns whether that may be so, and marks all the entries in question.
 */
static bool doubt_entry(struct thread_calls *calls, struct entered *entered, int64_t begin)
{
	if (begin - entered->time <= USUAL_DELAY)
		return false;
	bool is_out_of_turn = entered->cut != NOT_CUT;
	for (const struct entered *later = vec_last(&calls->open); later > entered; later--)
		is_out_of_turn |= later->function == entered->function;
	bool has_rival = false;
	for (struct entered *earlier = calls->open.items; is_out_of_turn && earlier < entered; earlier++) {
		if (earlier->function == entered->function)
			has_rival = earlier->is_doubtful = entered->is_doubtful = true;
	}
	return has_rival;
}

/* Finds the entry that belongs to an exit. `known.begin` is valid only if `is_timed`. */
static struct entered *find_entry(const struct slices *slices, struct thread_calls *calls,
				  const struct call_role *role, bool is_timed, struct interval known)
{
	bool is_unwound = !is_timed && role->end >= 0;
	struct entered *entered =
		is_unwound ? unwound_entry(calls, role->function)
			   : latest_entry(calls, role->function, is_timed ? known.begin : known.end);
	if (entered && is_timed && doubt_entry(calls, entered, known.begin))
		return NULL;
	/* After a loss, the entry may be another call's, unless the duration leads exactly to it. */
	bool is_exact = entered && is_timed && known.begin - entered->time <= SAME_MOMENT;
	return entered && (entered->losses == slices->losses || is_exact) ? entered : NULL;
}

/* Whether the exit was written only because Sonde lost sight of the call, which may have gone on long after.
 */
static bool is_given_up(const struct call_role *role, const struct ctf_event *exit)
{
	const struct ctf_value *end = role->end >= 0 ? value_named(exit->fields, "end") : NULL;
	return end && (end->number == CALL_TAIL_CALLED || end->number == CALL_UNPAIRED);
}

static void leave(struct slices *slices, struct track *thread, const struct call_role *role,
		  const struct ctf_event *event, bool is_selected)
{
	const struct ctf_value *duration =
		role->duration >= 0 ? value_named(event->fields, "duration_ns") : NULL;
	bool is_timed = duration && event->time >= 0 && duration->number <= (uint64_t)event->time;
	struct interval slice = { is_timed ? event->time - (int64_t)duration->number : 0, event->time };
	struct entered *entered = find_entry(slices, thread->calls, role, is_timed, slice);
	if (entered && !is_timed && is_given_up(role, event)) {
		put_lone_entry(slices, thread, entered);
		forget(thread->calls, take(entered));
	}
	/* An unwound call's exit comes when that is noticed, which can be after its caller's. */
	bool is_cut = entered && !is_timed && role->end >= 0 && entered->cut != NOT_CUT;
	if (entered)
		slice = (struct interval){ entered->time, is_cut ? entered->cut : event->time };
	if (is_selected || (entered && entered->is_selected)) {
		gather_annotations(slices, entered, event);
		if (entered || is_timed)
			put_slice(slices, thread, role->function->name, slice, is_cut);
		else
			tracks_put_event(slices->tracks, thread, INSTANT, event->time, event->class->name,
					 &slices->annotations);
	}
	if (entered)
		forget(thread->calls, entered);
	if ((entered || is_timed) && !is_cut)
		cut_inner_calls(thread->calls, slice);
}

void slices_add(struct slices *slices, struct track *thread, const struct call_role *role,
		const struct ctf_event *event, bool is_selected)
{
	if (!thread->calls) {
		thread->calls = xalloc(1, sizeof(*thread->calls));
		vec_push(&slices->threads, thread);
	}
	(role->is_entry ? enter : leave)(slices, thread, role, event, is_selected);
}

void slices_finish(struct slices *slices, struct track *thread, bool may_be_open)
{
	vec_for_each(entered, &thread->calls->open) {
		if (!may_be_open || entered->is_doubtful || entered->cut != NOT_CUT ||
		    entered->losses != slices->losses)
			put_lone_entry(slices, thread, entered);
		else if (entered->is_selected)
			tracks_put_event(slices->tracks, thread, SLICE_BEGINS, entered->time,
					 entered->function->name, &entered->annotations);
	}
}
