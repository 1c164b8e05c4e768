/*
 * A call counts once. That is at its entry, so that one which never returns counts too, unless a value is
 * wanted that only its exit has. The same rule says when a call starts or ends a span. An event that does
 * either has no table of its own.
 */
#include "analyze/stat/tables.h"

#include "analyze/class_table.h"
#include "analyze/stat/rows.h"
#include "analyze/stat/spans.h"
#include "base/text.h"

#define ROW_LIMIT 10000
#define SIZE_LIMIT (128 << 20)

/* What the events of one class are for. */
struct purpose {
	bool is_row;
	bool is_of_call;
	bool is_exit;
	struct stat_table *table; /* or NULL */
	struct endpoint **endpoints;
	size_t endpoint_count;
	uint64_t host;
	bool is_kernel;
};

struct tables {
	const struct tables_options *options;
	struct report *report;
	struct grouping grouping;
	struct group_store store;
	struct spans spans;
	struct class_table purposes;
	VEC(struct stat_table *) all; /* but for those of spans */
	struct map by_name;
	uint64_t lost_before; /* the last clearing */
	uint64_t skipped_before;
};

static struct stat_table *table_named(struct tables *tables, const char *name)
{
	struct stat_table *table = (struct stat_table *)map_get(&tables->by_name, hash_text(0, name));
	if (table)
		return table;
	table = arena_new(&tables->purposes.arena, struct stat_table);
	table->name = arena_strdup(&tables->purposes.arena, name);
	map_put(&tables->by_name, hash_text(0, name), (uintptr_t)table);
	vec_push(&tables->all, table);
	return table;
}

/* The two classes of a function's events. Either is NULL where there is none. */
struct call_classes {
	const struct ctf_event_class *entry;
	const struct ctf_event_class *exit;
};

static struct call_classes classes_of(const struct call_role *role, const struct ctf_event *event)
{
	/* Laying out changes only what the reader would change at the class's first event. */
	struct ctf_metadata *metadata = (struct ctf_metadata *)&event->trace->metadata;
	const struct ctf_event_class *twin =
		role->twin && !error_drop(ctf_lay_out_event(metadata, role->twin)) ? role->twin : NULL;
	return role->is_entry ? (struct call_classes){ event->class, twin }
			      : (struct call_classes){ twin, event->class };
}

/* `endpoint` is NULL for the function's own table. */
static bool waits_for_exit(struct tables *tables, struct call_classes classes, struct endpoint *endpoint)
{
	if (!classes.entry || !classes.exit)
		return classes.exit;
	struct grouping *grouping = &tables->grouping;
	unsigned duration = grouping->duration_bits;
	unsigned late =
		grouping_declared_in(grouping, classes.exit) & ~grouping_declared_in(grouping, classes.entry);
	if (!endpoint)
		return late || duration || tables->options->is_filtered;
	for (size_t i = 0; i < endpoint->set->key_count; i++) {
		if (!field_ref_is_in(&endpoint->keys[i], classes.entry))
			return true;
	}
	return endpoint->is_start && (late & ~duration);
}

static bool names_function(const struct endpoint *endpoint, const char *function)
{
	scoped_free char *own = function_name_of(endpoint->written.event);
	return !strcmp(endpoint->written.event, function) || texts_are_equal(own, function);
}

/* Whether the event or the function of that name starts or ends a span. */
static bool is_in_span(const struct tables *tables, const char *name)
{
	vec_for_each(endpoint, &tables->spans.endpoints) {
		if (names_function(*endpoint, name))
			return true;
	}
	return false;
}

static void find_endpoints(struct tables *tables, struct purpose *purpose, const struct call_role *role,
			   const struct ctf_event *event)
{
	purpose->endpoints = arena_alloc(&tables->purposes.arena, tables->spans.endpoints.count,
					 sizeof(struct endpoint *));
	/* One event can end a span and start the next, so the ends come first. */
	for (int is_start = 0; is_start < 2; is_start++) {
		vec_for_each(each, &tables->spans.endpoints) {
			struct endpoint *endpoint = *each;
			const char *name = endpoint->written.event;
			bool is_named = !strcmp(name, event->class->name) ||
					(role->function && !strcmp(name, role->function->name) &&
					 waits_for_exit(tables, classes_of(role, event), endpoint) ==
						 purpose->is_exit);
			if (is_named && endpoint->is_start == is_start)
				purpose->endpoints[purpose->endpoint_count++] = endpoint;
		}
	}
}

static const struct purpose *add_purpose(struct tables *tables, const struct ctf_event *event)
{
	static const struct call_role of_row;
	bool is_row = tables->options->takes_rows && event_is_row(event);
	const struct call_role *role = is_row ? &of_row : report_role(tables->report, event);
	const struct ctf_metadata *metadata = &event->trace->metadata;
	struct purpose *purpose = class_table_add(&tables->purposes, event, sizeof(*purpose));
	purpose->is_row = is_row;
	purpose->is_of_call = role->function;
	purpose->is_exit = role->function && !role->is_entry;
	purpose->host = hash_text(0, metadata->hostname ?: "");
	purpose->is_kernel = texts_are_equal(metadata->domain, "kernel");
	find_endpoints(tables, purpose, role, event);
	const char *name = role->function ? role->function->name : event->class->name;
	bool is_hit = strcmp(name, CTF_DEATH_NAME) != 0;
	if (is_hit && !is_in_span(tables, name) && !tables->options->counts_open &&
	    (!role->function || waits_for_exit(tables, classes_of(role, event), NULL) == purpose->is_exit))
		purpose->table = table_named(tables, name);
	if (purpose->table && !purpose->table->count_note)
		purpose->table->count_note = event->class->count_note;
	for (size_t i = 0; i < purpose->endpoint_count && event->class->count_note; i++)
		purpose->endpoints[i]->set->table.count_note = event->class->count_note;
	return purpose;
}

static void count_hit(struct tables *tables, const struct purpose *purpose, const struct ctf_event *event,
		      const struct ctf_event *entry, const uint64_t *duration)
{
	const struct hit hit = { event, entry, purpose->host, purpose->is_kernel };
	for (size_t i = 0; i < purpose->endpoint_count; i++)
		spans_take(&tables->spans, purpose->endpoints[i], &hit, report_flaws(tables->report));
	if (!purpose->table)
		return;
	struct sample sample = grouping_new_sample(&tables->grouping);
	grouping_read_call(&tables->grouping, event, entry, &sample);
	if (purpose->is_exit)
		grouping_set_duration(&tables->grouping, duration, &sample);
	groups_add(&purpose->table->groups, &tables->store, &sample);
}

static void end_call(void *context, const struct ctf_event *exit, const struct ctf_event *entry,
		     const uint64_t *duration)
{
	struct tables *tables = context;
	count_hit(tables, class_table_get(&tables->purposes, exit), exit, entry, duration);
}

void tables_add(struct tables *tables, const struct ctf_event *event, bool is_selected)
{
	if (!event->class)
		return report_add(tables->report, event, is_selected);
	const struct purpose *purpose = class_table_get(&tables->purposes, event);
	if (!purpose)
		purpose = add_purpose(tables, event);
	if (purpose->is_of_call)
		report_add(tables->report, event, is_selected);
	if (purpose->is_row && purpose->table)
		groups_add_row(&purpose->table->groups, &tables->store, event);
	else if (is_selected && !purpose->is_exit)
		count_hit(tables, purpose, event, NULL, NULL);
}

struct error *tables_create(const struct tables_options *options, struct tables **created)
{
	scoped(tables_destroy_at) struct tables *tables = xalloc(1, sizeof(*tables));
	tables->options = options;
	tables->report = report_create();
	report_ignore_values(tables->report);
	report_observe(tables->report, (struct report_observer){ .end = end_call, .context = tables });
	tables->store =
		(struct group_store){ &tables->grouping, .row_limit = ROW_LIMIT, .size_limit = SIZE_LIMIT };
	tables->spans = (struct spans){ &tables->store, .counts_open = options->counts_open };
	TRY(grouping_init(&tables->grouping, &options->aggregation, report_symbols(tables->report)));
	vec_for_each(span, &options->spans)
		TRY(spans_add(&tables->spans, span));
	*created = take(tables);
	return NULL;
}

void tables_destroy(struct tables *tables)
{
	tables_clear(tables);
	spans_deinit(&tables->spans);
	group_store_deinit(&tables->store);
	grouping_deinit(&tables->grouping);
	report_destroy(tables->report);
	class_table_deinit(&tables->purposes);
	vec_deinit(&tables->all);
	map_deinit(&tables->by_name);
	free(tables);
}

struct report *tables_report(struct tables *tables)
{
	return tables->report;
}

static bool has_calls(const struct ctf_reader *reader)
{
	ctf_for_each_trace(trace, reader) {
		vec_for_each(class, &trace->metadata.events) {
			scoped_free char *function = function_name_of((*class)->name);
			if (function)
				return true;
		}
	}
	return false;
}

struct error *tables_check(const struct tables *tables, const struct ctf_reader *reader)
{
	TRY(spans_check(&tables->spans, reader));
	return grouping_check(&tables->grouping, reader, tables->spans.sets.count || has_calls(reader));
}

static void clear_table(struct stat_table *table, struct group_store *store)
{
	groups_deinit(&table->groups, store);
	table->unstarted = table->unended = 0;
}

void tables_clear(struct tables *tables)
{
	vec_for_each(table, &tables->all)
		clear_table(*table, &tables->store);
	vec_for_each(set, &tables->spans.sets)
		clear_table(&(*set)->table, &tables->store);
	group_store_deinit(&tables->store);
	tables->lost_before = report_flaws(tables->report)->lost;
	tables->skipped_before = report_flaws(tables->report)->skipped;
}

/* A table whose count is approximate is listed even if it had no hit, as its place may have run anyway. */
static void add_marked_table(void *context, const char *event, const char *count_note)
{
	struct tables *tables = context;
	scoped_free char *function = function_name_of(event);
	if (!map_get(&tables->by_name, hash_text(0, event)) && !is_in_span(tables, function ?: event) &&
	    !tables->options->counts_open)
		table_named(tables, function ?: event)->count_note = count_note;
}

static const char *count_note_of(const struct stat_table *table, const struct report_flaws *flaws)
{
	if (table->count_note || !table->is_span)
		return table->count_note;
	if (flaws->lost || flaws->damage_count || flaws->gap_count)
		return "starts and ends may be among the events that were lost";
	return table->untracked ? "some starts had no key, or too many spans were open" : NULL;
}

static void show(struct tables *tables, const struct stat_table *table, size_t top, struct sheet *sheet)
{
	if (table->groups.all.count || table->groups.other || table->count_note || table->is_span)
		vec_push(&sheet->tables,
			 (struct shown_table){ table, count_note_of(table, report_flaws(tables->report)),
					       groups_rank(&table->groups, &tables->store, top),
					       groups_rank(&table->groups, &tables->store, 0) });
}

static int compare_tables(const void *first, const void *second)
{
	const struct shown_table *one = first, *other = second;
	return COMPARE(other->all.rest_weight, one->all.rest_weight)
		       ?: strcmp(one->table->name, other->table->name);
}

struct sheet tables_sheet(struct tables *tables, size_t top, int64_t from, int64_t until)
{
	struct sheet sheet = {
		.grouping = &tables->grouping,
		.store = &tables->store,
		.flaws = *report_flaws(tables->report),
		.counts_open = tables->options->counts_open,
		.from = from,
		.until = until,
	};
	sheet.flaws.lost -= tables->lost_before;
	sheet.flaws.skipped -= tables->skipped_before;
	report_list_marks(tables->report, add_marked_table, tables);
	spans_count_open(&tables->spans, until);
	vec_for_each(table, &tables->all)
		show(tables, *table, top, &sheet);
	vec_for_each(set, &tables->spans.sets)
		show(tables, &(*set)->table, top, &sheet);
	vec_sort(&sheet.tables, compare_tables);
	return sheet;
}

void sheet_deinit(struct sheet *sheet)
{
	vec_for_each(shown, &sheet->tables) {
		ranked_groups_deinit(&shown->groups);
		ranked_groups_deinit(&shown->all);
	}
	vec_deinit(&sheet->tables);
}
