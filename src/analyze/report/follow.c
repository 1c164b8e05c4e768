/*
 * Pairs exits with entries, although either may be lost, filtered out or skipped by an exception. An exit's
 * duration_ns gives the latest time at which its entry can be, which rules out wrong partners. Self time
 * needs no pairing: where the entry is not certain, it comes from the thread's cover (cover.h).
 */
#include "analyze/report/saved.h"
#include "analyze/report/state.h"
#include "model/op.h"

struct closing {
	struct report *report;
	struct thread *thread;
	const struct call_role *role;
	struct thread_function *own;
	const struct ctf_event *event;
	struct open_call *entry; /* or NULL; it is off the stack, but still readable */
	bool is_certain;	 /* the entry is surely this call's */
	bool is_selected;
};

static inline struct open_call *pop(struct thread *thread)
{
	struct open_call *call = &thread->stack.items[--thread->stack.count];
	call->own->open--;
	thread->store.size = call->saved;
	return call;
}

/* Returns the latest open call of the function. There must be one. */
static struct open_call *latest_of(const struct thread *thread, const struct thread_function *own)
{
	struct open_call *call = vec_last(&thread->stack);
	while (call->own != own)
		call--;
	return call;
}

/*
 * For a call that is off the stack, but may be a coroutine's whose exit is yet to come. That exit must not be
 * taken for the one of an earlier call.
 */
static void guard_earlier(const struct thread *thread, const struct thread_function *own, int64_t began)
{
	struct open_call *earlier = own->open ? latest_of(thread, own) : NULL;
	if (earlier)
		earlier->next_began = MIN(earlier->next_began, began);
}

static void abandon(struct thread *thread)
{
	struct open_call *call = pop(thread);
	call->function->abandoned++;
	call->own->abandoned++;
	guard_earlier(thread, call->own, call->time);
}

static void make_room(struct threads *threads, struct thread *thread)
{
	size_t capacity = thread->stack.capacity;
	vec_reserve(&thread->stack, 1);
	thread_grew(threads, thread, (thread->stack.capacity - capacity) * sizeof(struct open_call));
}

/* System calls do not nest, but some never return. */
static void leave_system_call(struct thread *thread)
{
	if (thread->stack.count && vec_last(&thread->stack)->function->is_system_call)
		abandon(thread);
}

void follow_entry(struct report *report, const struct call_role *role, const struct ctf_event *event,
		  bool is_selected)
{
	if (event->tid == CTF_UNKNOWN)
		return;
	struct thread *thread = threads_find(&report->threads, event);
	if (role->function->is_system_call)
		leave_system_call(thread);
	if (thread->stack.count == thread->stack.capacity)
		make_room(&report->threads, thread);
	struct thread_function *own = thread_function(&report->threads, thread, role->function);
	own->open++;
	role->function->unfinished += is_selected;
	struct open_call *call = &thread->stack.items[thread->stack.count++];
	*call = (struct open_call){
		.function = role->function,
		.time = event->time,
		.next_began = INT64_MAX,
		.own = own,
		.covered = thread->cover.total,
		.own_covered = own->cover.total,
		.saved = thread->store.size,
		.cpu = (int32_t)event->cpu,
		.has_fields = true,
		.is_selected = is_selected,
	};
	if (role->has_numbers_only && saved_append_quickly(&thread->store, event->fields))
		return;
	size_t capacity = thread->store.capacity;
	call->has_fields = saved_append(&thread->store, event->fields);
	if (thread->store.capacity != capacity)
		thread_grew(&report->threads, thread, thread->store.capacity - capacity);
}

/* Pops the function's latest entry that is no later than `latest`, and abandons the calls above it. */
static inline void find_entry(struct closing *closing, int64_t latest)
{
	struct thread *thread = closing->thread;
	while (thread->stack.count && vec_last(&thread->stack)->time > latest)
		abandon(thread);
	if (!closing->own->open || !closing->role->has_entries)
		return;
	if (latest != INT64_MAX && latest_of(thread, closing->own)->next_began <= latest)
		return;
	while (vec_last(&thread->stack)->own != closing->own)
		abandon(thread);
	struct open_call *entry = closing->entry = pop(thread);
	if (entry->next_began != INT64_MAX)
		guard_earlier(thread, closing->own, entry->next_began);
	closing->is_certain = !entry->is_ambiguous;
	closing->is_selected |= entry->is_selected;
	entry->function->unfinished -= entry->is_selected && entry->function->unfinished;
}

static const struct ctf_value *entry_fields(const struct closing *closing)
{
	return closing->is_certain && closing->entry->has_fields
		       ? saved_open(closing->thread->store.bytes + closing->entry->saved)
		       : NULL;
}

/* Returns the exit with the time and the fields of the entry, or NULL if those are not known. */
static const struct ctf_event *entry_event(const struct closing *closing, struct ctf_event *room)
{
	*room = *closing->event;
	room->fields = entry_fields(closing);
	room->time = room->fields ? closing->entry->time : 0;
	return room->fields ? room : NULL;
}

static struct timing *timing_of_group(const struct closing *closing)
{
	struct report *report = closing->report;
	if (!report->grouping.key_count)
		return NULL;
	struct ctf_event entry;
	struct sample sample = grouping_new_sample(&report->grouping);
	grouping_read_call(&report->grouping, closing->event, entry_event(closing, &entry), &sample);
	return sample_has_key(&sample)
		       ? groups_add(&closing->role->function->groups, &report->function_store, &sample)
				 ->timing
		       : NULL;
}

static void tell_end(const struct closing *closing, bool trusts_entry, const uint64_t *duration)
{
	struct ctf_event entry;
	const struct report_observer *observer = &closing->report->observer;
	if (observer->end)
		observer->end(observer->context, closing->event,
			      trusts_entry ? entry_event(closing, &entry) : NULL, duration);
}

static void count_untimed(const struct closing *closing)
{
	if (!closing->is_selected)
		return;
	closing->role->function->timing.untimed++;
	struct timing *group = timing_of_group(closing);
	if (group)
		group->untimed++;
	tell_end(closing, true, NULL);
}

/* For an exit whose entry is no longer on the stack. */
static void end_abandoned(const struct closing *closing)
{
	struct report_function *function = closing->role->function;
	closing->own->abandoned -= !!closing->own->abandoned;
	function->abandoned -= !!function->abandoned;
	function->unfinished -= !!function->unfinished;
}

/* Handles an exit with no duration. It may have been written late, when the call's frame was used again.
 * Which of the function's calls it ends is a guess, so the next outer one can no longer be paired with
 * certainty. */
static void close_late(struct closing *closing, bool is_unpaired)
{
	if (closing->role->function->abandoned) {
		end_abandoned(closing);
	} else {
		find_entry(closing, INT64_MAX);
		if (closing->entry && closing->own->open) {
			latest_of(closing->thread, closing->own)->is_ambiguous = true;
			closing->is_certain = false;
		}
		if (closing->entry && is_unpaired) {
			closing->own->abandoned++;
			guard_earlier(closing->thread, closing->own, closing->entry->time);
		}
	}
	count_untimed(closing);
}

static inline void add_to_cover(const struct closing *closing, struct cover *cover,
				const struct ended_call *call, uint64_t before)
{
	if (cover->stretches.count == cover->stretches.capacity)
		thread_grew(&closing->report->threads, closing->thread, cover_make_room(cover));
	cover_add(cover, call->start, closing->event->time, call->duration, before);
}

/* Returns the call's duration less `inside`, or 0 if `inside` is larger. */
static inline uint64_t remainder_of(struct ended_call *call, uint64_t inside)
{
	if (inside <= call->duration)
		return call->duration - inside;
	/* A small excess comes from the rounding of each duration. */
	call->is_approximate |= inside - call->duration > 2 + (call->duration >> 10);
	return 0;
}

static inline void measure(const struct closing *closing, struct ended_call *call)
{
	struct cover *all = &closing->thread->cover;
	struct cover *own = &closing->own->cover;
	uint64_t before = 0;
	uint64_t own_before = own->total;
	if (closing->is_certain) {
		before = closing->entry->covered;
		own_before = closing->entry->own_covered;
	} else {
		call->is_approximate =
			call->start < MAX(closing->report->begin, closing->thread->known_since) ||
			(closing->role->has_entries && !closing->entry);
		before = cover_total_at(all, call->start, &call->is_approximate);
		if (!closing->role->has_entries)
			own_before = cover_total_at(own, call->start, &call->is_approximate);
		else if (closing->entry)
			own_before = closing->entry->own_covered;
	}
	call->self = remainder_of(call, all->total - before);
	call->own = remainder_of(call, own->total - own_before);
	call->own = MAX(call->own, call->self);
	add_to_cover(closing, all, call, before);
	if (closing->is_selected && !closing->role->has_entries)
		add_to_cover(closing, own, call, own_before);
	else if (closing->is_selected)
		own->total = own_before + call->duration;
}

/* Whether the entry may be another call's. A loss is told by its CPU's next event, which may be yet to
 * come. */
static bool is_doubtful(const struct closing *closing, const struct ended_call *call)
{
	return closing->entry && closing->entry->cpu != closing->event->cpu &&
	       (closing->role->duration < 0 || call->start - closing->entry->time > USUAL_DELAY);
}

static inline void add_to_timing(const struct closing *closing, struct timing *timing,
				 struct ended_call *call)
{
	timing_add(timing, call);
	if (!timing_is_slow(timing, call->duration))
		return;
	call->trace = closing->event->trace;
	call->pid = closing->event->pid;
	call->tid = closing->event->tid;
	call->carries_arguments = !closing->role->has_entries;
	call->entry = entry_fields(closing);
	call->exit = closing->event->fields;
	call->is_doubtful = is_doubtful(closing, call);
	timing_add_slow(timing, call);
}

static void tell_observer(const struct closing *closing, const struct ended_call *call)
{
	const struct report_observer *observer = &closing->report->observer;
	struct report_call told = {
		.function = closing->role->function,
		.exit = closing->event,
		.start = call->start,
		.duration = call->duration,
		.self = call->self,
		.callers = closing->thread->stack.items,
		.caller_count = closing->thread->stack.count,
		.entry_fields = is_doubtful(closing, call) ? NULL : entry_fields(closing),
	};
	observer->call(observer->context, &told);
}

static void tell_unfinished(const struct report_observer *observer, const struct thread *thread)
{
	struct ctf_event last = { .trace = thread->trace, .pid = thread->pid, .tid = thread->tid };
	vec_for_each(open, &thread->stack) {
		struct report_call told = {
			.function = open->function,
			.exit = &last,
			.start = open->time,
			.duration = (uint64_t)thread->last_time - open->time,
			.callers = thread->stack.items,
			.caller_count = open - thread->stack.items,
			.entry_fields =
				open->has_fields ? saved_open(thread->store.bytes + open->saved) : NULL,
			.is_unfinished = true,
		};
		if (open->is_selected)
			observer->call(observer->context, &told);
	}
}

void report_tell_unfinished(const struct report *report)
{
	vec_for_each(thread, &report->threads.all) {
		if (report->observer.call)
			tell_unfinished(&report->observer, *thread);
	}
}

static inline void close_timed(const struct closing *closing, uint64_t duration)
{
	struct ended_call call = { .start = (int64_t)(closing->event->time - duration),
				   .duration = duration };
	measure(closing, &call);
	if (!closing->is_selected)
		return;
	call.is_approximate |= closing->event->tid == CTF_UNKNOWN;
	add_to_timing(closing, &closing->role->function->timing, &call);
	struct timing *group = timing_of_group(closing);
	if (group)
		add_to_timing(closing, group, &call);
	if (closing->report->observer.call)
		tell_observer(closing, &call);
	tell_end(closing, !closing->report->flaws.lost || !is_doubtful(closing, &call), &duration);
}

static inline bool follows_loss(const struct closing *closing)
{
	return closing->report->flaws.last_loss >= closing->entry->time;
}

/* Times a call whose exit has no duration_ns. Returns false unless its entry is certain. */
static bool time_by_entry(struct closing *closing, uint64_t *duration)
{
	closing->report->lacks_threads |= closing->event->tid == CTF_UNKNOWN && closing->is_selected;
	find_entry(closing, INT64_MAX);
	closing->is_certain = closing->is_certain && !follows_loss(closing);
	*duration = closing->is_certain ? closing->event->time - closing->entry->time : 0;
	return closing->is_certain;
}

static inline void pair_by_duration(struct closing *closing, uint64_t duration)
{
	int64_t start = (int64_t)(closing->event->time - duration);
	size_t open = closing->own->open;
	/* Allow a little slack, since durations and timestamps are scaled and rounded separately. */
	int64_t slack = (int64_t)(2 + (duration >> 24));
	find_entry(closing, start + slack);
	if (!closing->entry && closing->own->abandoned && closing->report->flaws.last_loss < start)
		end_abandoned(closing);
	if (!closing->is_certain)
		return;
	if (follows_loss(closing) && start - closing->entry->time > USUAL_DELAY)
		closing->is_certain = false;
	/*
	 * Later calls of the function were unwound or suspended. If the exit was written late, this entry may
	 * be one of theirs, and the call's own an earlier one.
	 */
	if (open - closing->own->open > 1 && closing->own->open &&
	    (start - closing->entry->time > slack ||
	     start - latest_of(closing->thread, closing->own)->time <= USUAL_DELAY)) {
		closing->is_certain = false;
		guard_earlier(closing->thread, closing->own, closing->entry->time);
	}
}

/* Returns the event's field with that number, or NULL if its value is missing. */
static inline const struct ctf_value *field_at(const struct ctf_event *event, int number)
{
	const struct ctf_value *value = event->fields + 1;
	while (number--)
		value += value->span;
	return value->span > 1 ? value + 1 : value->field->kind == CTF_OPTIONAL ? NULL : value;
}

static __attribute__((noinline)) void exit_in_general(struct report *report, const struct call_role *role,
						      const struct ctf_event *event, bool is_selected)
{
	struct thread *thread = threads_find(&report->threads, event);
	struct closing closing = {
		.report = report,
		.thread = thread,
		.role = role,
		.own = thread_function(&report->threads, thread, role->function),
		.event = event,
		.is_selected = is_selected,
	};
	uint64_t duration = 0;
	const struct ctf_value *given = role->duration < 0 ? NULL : field_at(event, role->duration);
	if (given) {
		duration = given->number;
		pair_by_duration(&closing, duration);
	} else if (role->duration >= 0) {
		const struct ctf_value *end = role->end < 0 ? NULL : field_at(event, role->end);
		close_late(&closing, end && end->number == CALL_UNPAIRED);
		role->function->unwound += closing.is_selected && end && end->number == CALL_UNWOUND;
		return;
	} else if (!time_by_entry(&closing, &duration)) {
		return count_untimed(&closing);
	}
	close_timed(&closing, duration);
}

/* The fast path: most exits close the latest entry, with nothing in doubt, and are not among the slowest. */
void follow_exit(struct report *report, const struct call_role *role, const struct ctf_event *event,
		 bool is_selected)
{
	struct thread *thread = threads_recent(&report->threads, event);
	if (!thread || !thread->stack.count || !role->is_usual_exit || !is_selected)
		return exit_in_general(report, role, event, is_selected);
	const struct open_call *entry = vec_last(&thread->stack);
	struct report_function *function = role->function;
	struct cover *own = &entry->own->cover;
	uint64_t duration = event->fields[1 + role->duration].number;
	uint64_t inside = thread->cover.total - entry->covered;
	struct ended_call call = {
		.start = (int64_t)(event->time - duration),
		.duration = duration,
		.self = duration - inside,
		.own = duration - (own->total - entry->own_covered),
	};
	if (entry->function != function || entry->time > call.start || entry->next_began != INT64_MAX ||
	    entry->is_ambiguous || !entry->is_selected || entry->time <= report->flaws.last_loss ||
	    MAX(call.self, call.own) > duration || !function->unfinished ||
	    timing_is_slow(&function->timing, duration) ||
	    thread->cover.stretches.count == thread->cover.stretches.capacity)
		return exit_in_general(report, role, event, is_selected);
	thread->last_time = event->time;
	function->unfinished--;
	own->total = entry->own_covered + duration;
	cover_add(&thread->cover, call.start, event->time, duration, entry->covered);
	pop(thread);
	timing_add(&function->timing, &call);
}
