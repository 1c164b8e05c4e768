/*
 * Counts events and hands entries and exits to follow.c. Most events are a few integers of a class that was
 * seen lately. report_add() only copies those into a batch (fields.h), and leaves every other case to
 * add_in_general().
 */
#include <string.h>

#include "analyze/report/state.h"

#define TALLY_BUDGET (8 << 20)
#define GROUP_LIMIT 1000	/* of one event or function */
#define GROUP_BUDGET (12 << 20) /* of all events' groups, and of all functions' */

struct class_note {
	struct report_event *event;
	struct call_role role;
	struct batch *batch;		  /* set if its events can take the fast path of report_add() */
	const struct field_route *fields; /* each may be NULL */
	const struct field_route *context;
	const struct field_route *stream_context;
};

struct report *report_create(void)
{
	struct report *report = xalloc(1, sizeof(*report));
	report->begin = report->last = report->flaws.last_loss = INT64_MIN;
	report->first = INT64_MAX;
	report->tally_budget = TALLY_BUDGET;
	report->symbols = xalloc(1, sizeof(*report->symbols));
	report->event_store = (struct group_store){ &report->grouping, .row_limit = GROUP_LIMIT,
						    .size_limit = GROUP_BUDGET };
	report->function_store = report->event_store;
	report->function_store.is_timed = true;
	return report;
}

void report_destroy(struct report *report)
{
	vec_for_each(event, &report->events) {
		fields_deinit(&(*event)->fields);
		groups_deinit(&(*event)->groups, &report->event_store);
	}
	vec_for_each(function, &report->functions.all)
		groups_deinit(&(*function)->groups, &report->function_store);
	group_store_deinit(&report->event_store);
	group_store_deinit(&report->function_store);
	vec_deinit(&report->events);
	vec_deinit(&report->losses);
	vec_deinit(&report->batched);
	map_deinit(&report->events_by_name);
	threads_deinit(&report->threads);
	functions_deinit(&report->functions);
	grouping_deinit(&report->grouping);
	class_table_deinit(&report->classes);
	symbols_deinit(report->symbols);
	free(report->symbols);
	free(report);
}

struct error *report_group_by(struct report *report, const struct aggregation *aggregation)
{
	return grouping_init(&report->grouping, aggregation, report->symbols);
}

void report_ignore_values(struct report *report)
{
	report->ignores_values = true;
}

void report_observe(struct report *report, struct report_observer observer)
{
	report->observer = observer;
}

struct symbols *report_symbols(const struct report *report)
{
	return report->symbols;
}

void report_set_start(struct report *report, int64_t start, int64_t begin)
{
	report->start = start;
	report->begin = begin;
}

void report_set_flaws(struct report *report, uint64_t damage_count, uint64_t gap_count, bool is_incomplete)
{
	report->flaws.damage_count = damage_count;
	report->flaws.gap_count = gap_count;
	report->flaws.is_incomplete = is_incomplete;
}

void report_set_skipped(struct report *report, uint64_t count)
{
	report->flaws.skipped = count;
}

const struct report_flaws *report_flaws(const struct report *report)
{
	return &report->flaws;
}

struct error *report_check(const struct report *report, const struct ctf_reader *reader)
{
	return grouping_check(&report->grouping, reader, false);
}

bool report_groups_by_backtrace(const struct report *report, const struct ctf_reader *reader)
{
	for (size_t i = 0; i < report->grouping.key_count; i++) {
		if (field_ref_is_ever(&report->grouping.keys[i], reader, field_is_backtrace))
			return true;
	}
	return false;
}

static struct report_event *event_named(struct report *report, const char *name)
{
	uint64_t key = hash_text(0, name);
	struct report_event *event = (struct report_event *)map_get(&report->events_by_name, key);
	if (!event) {
		event = arena_new(&report->classes.arena, struct report_event);
		event->name = name;
		map_put(&report->events_by_name, key, (uintptr_t)event);
		vec_push(&report->events, event);
	}
	return event;
}

void report_mark_count(struct report *report, const struct ctf_event_class *class)
{
	struct report_event *event = class->count_note ? event_named(report, class->name) : NULL;
	if (event && !event->count_note)
		event->count_note = class->count_note;
}

void report_take_marks(struct report *report, const struct ctf_reader *reader, uint64_t damage_count)
{
	uint64_t gap_count = 0;
	report->flaws.skipped = 0;
	ctf_for_each_trace(trace, reader) {
		gap_count += trace->metadata.loads.gaps.count;
		report->flaws.skipped += trace->metadata.loads.skipped;
		vec_for_each(class, &trace->metadata.events)
			report_mark_count(report, *class);
	}
	report_set_flaws(report, damage_count, gap_count, false);
}

void report_list_marks(const struct report *report,
		       void (*visit)(void *context, const char *event, const char *count_note), void *context)
{
	vec_for_each(event, &report->events) {
		if ((*event)->count_note)
			visit(context, (*event)->name, (*event)->count_note);
	}
}

static const struct class_note *add_note(struct report *report, const struct ctf_event *event)
{
	struct class_note *note = class_table_add(&report->classes, event, sizeof(*note));
	note->event = event_named(report, event->class->name);
	note->role = functions_role(&report->functions, event);
	if (report->ignores_values)
		return note;
	struct fields_builder builder = {
		.fields = &note->event->fields,
		.arena = &report->classes.arena,
		.budget = &report->tally_budget,
		.ignored = note->role.function && !note->role.is_entry ? "duration_ns" : NULL,
	};
	note->fields = fields_route(&builder, event->fields, "");
	note->stream_context = fields_route(&builder, event->stream_context, "$ctx.");
	note->context = fields_route(&builder, event->context, "$ctx.");
	struct batch *batch = batch_create(builder.arena, note->fields, event);
	note->role.has_numbers_only = batch && !batch->has_text;
	if (!batch || report->grouping.key_count)
		return note;
	note->role.is_usual_exit = note->role.duration >= 0 && note->role.has_entries &&
				   !report->observer.call && !report->observer.end;
	if (!note->context && !note->stream_context && !report->observer.event) {
		note->batch = batch;
		vec_push(&report->batched, note);
	}
	return note;
}

static inline const struct class_note *note_of(struct report *report, const struct ctf_event *event)
{
	const struct class_note *note = class_table_get(&report->classes, event);
	return note ? note : add_note(report, event);
}

const struct call_role *report_role(struct report *report, const struct ctf_event *event)
{
	return &note_of(report, event)->role;
}

static void add_loss(struct report *report, const struct ctf_event *event)
{
	const char *host = event->trace->metadata.hostname;
	struct report_loss *loss = NULL;
	vec_for_each(known, &report->losses) {
		if (known->cpu == event->cpu && !strcmp(host ? host : "", known->host ? known->host : ""))
			loss = known;
	}
	if (!loss) {
		vec_push(&report->losses, (struct report_loss){ host, event->cpu, .first = event->time });
		loss = vec_last(&report->losses);
	}
	loss->count += event->lost;
	loss->last = report->flaws.last_loss = event->time;
	report->flaws.lost += event->lost;
}

static void count(struct report *report, const struct class_note *note, const struct ctf_event *event)
{
	struct address_space space = address_space_of(report->symbols, event);
	note->event->count++;
	fields_count(note->fields, event->fields, &space);
	if (note->stream_context)
		fields_count(note->stream_context, event->stream_context, &space);
	if (note->context)
		fields_count(note->context, event->context, &space);
	if (!report->grouping.key_count)
		return;
	struct sample sample = grouping_new_sample(&report->grouping);
	grouping_read(&report->grouping, event, &sample);
	if (sample_has_key(&sample))
		groups_add(&note->event->groups, &report->event_store, &sample);
}

static inline struct recent_class *recent_of(struct report *report, const struct ctf_event *event)
{
	return &report->recent[(uintptr_t)event->class / 16 % COUNT_OF(report->recent)];
}

static inline void follow(struct report *report, const struct class_note *note, const struct ctf_event *event,
			  bool is_selected)
{
	if (!note->role.function)
		return;
	if (note->role.is_entry)
		follow_entry(report, &note->role, event, is_selected);
	else
		follow_exit(report, &note->role, event, is_selected);
}

static inline void tell_observer(const struct report *report, const struct ctf_event *event, bool is_selected,
				 bool is_entry)
{
	if (report->observer.event && is_selected)
		report->observer.event(report->observer.context, event, is_entry);
}

static __attribute__((noinline)) void add_in_general(struct report *report, const struct ctf_event *event,
						     bool is_selected)
{
	if (!event->class) {
		tell_observer(report, event, is_selected, false);
		return add_loss(report, event);
	}
	report->first = MIN(report->first, event->time);
	report->last = MAX(report->last, event->time);
	const struct class_note *note = note_of(report, event);
	if (note->batch)
		*recent_of(report, event) = (struct recent_class){ event->class, note, note->batch };
	if (is_selected && !report->ignores_values)
		count(report, note, event);
	follow(report, note, event, is_selected);
	tell_observer(report, event, is_selected, note->role.is_entry && event->tid != CTF_UNKNOWN);
}

static __attribute__((noinline)) void
count_batch_and_follow(struct report *report, const struct class_note *note, const struct ctf_event *event)
{
	struct address_space space = address_space_of(report->symbols, event);
	if (note->batch->needs_event)
		batch_count_at_once(note->batch, event->fields, &space);
	if (note->batch->row_count == BATCH_SIZE)
		note->event->count += batch_count(note->batch);
	follow(report, note, event, true);
}

void report_add(struct report *report, const struct ctf_event *event, bool is_selected)
{
	const struct recent_class *recent = recent_of(report, event);
	if (!event->class || recent->class != event->class || !is_selected || event->time < report->last)
		return add_in_general(report, event, is_selected);
	const struct class_note *note = recent->note;
	report->last = event->time;
	if (batch_add(recent->batch, event->fields) || recent->batch->needs_event)
		return count_batch_and_follow(report, note, event);
	follow(report, note, event, true);
}

static int compare_events(const void *first, const void *second)
{
	const struct report_event *one = *(struct report_event *const *)first;
	const struct report_event *other = *(struct report_event *const *)second;
	return one->count != other->count ? COMPARE(other->count, one->count)
					  : strcmp(one->name, other->name);
}

static int compare_functions(const void *first, const void *second)
{
	const struct report_function *one = *(struct report_function *const *)first;
	const struct report_function *other = *(struct report_function *const *)second;
	int order = COMPARE(other->timing.total, one->timing.total);
	return order ? order : strcmp(one->name, other->name);
}

static const char *count_note_of(const struct report *report, const char *function, const char *suffix)
{
	scoped_free char *name = xformat("%s%s", function, suffix);
	const struct report_event *event = (void *)map_get(&report->events_by_name, hash_text(0, name));
	return event ? event->count_note : NULL;
}

struct ranking report_rank(const struct report *report)
{
	vec_for_each(note, &report->batched)
		(*note)->event->count += batch_count((*note)->batch);
	struct ranking ranking = { 0 };
	if (report->first < report->last)
		ranking.span = (uint64_t)report->last - report->first;
	vec_for_each(event, &report->events) {
		ranking.event_count += (*event)->count;
		if ((*event)->count || (*event)->count_note)
			vec_push(&ranking.events, *event);
	}
	vec_for_each(function, &report->functions.all) {
		(*function)->count_note = count_note_of(report, (*function)->name, "_entry")
						  ?: count_note_of(report, (*function)->name, "_exit");
		if (timing_calls(&(*function)->timing) || (*function)->unfinished)
			vec_push(&ranking.functions, *function);
	}
	vec_sort(&ranking.events, compare_events);
	vec_sort(&ranking.functions, compare_functions);
	return ranking;
}

void ranking_deinit(struct ranking *ranking)
{
	vec_deinit(&ranking->events);
	vec_deinit(&ranking->functions);
}
