/*
 * A key means something only in its own process, since addresses and ids repeat in others. The kernel's
 * events are the exception: a request may start in one process and end in an interrupt. Spans without keys
 * nest in their thread. With a key they do not, since a key that is handed out again shows that the earlier
 * span is over, though its end was not seen.
 */
#include "analyze/stat/spans.h"

#include "analyze/field_path.h"
#include "analyze/values.h"
#include "base/text.h"

#define OPEN_LIMIT 4000000
#define KEY_BUDGET (256 << 20) /* bytes of the values that open spans are to be grouped by */

struct open_span {
	struct open_span *outer; /* in the same thread, or NULL */
	int64_t time;
	unsigned declared;
	uint64_t sample[]; /* its keys, then its numbers: no more of each than the grouping has */
};

static struct open_span *open_span_create(const struct grouping *grouping, const struct sample *sample)
{
	size_t keys_size = grouping->key_count * sizeof(struct key *);
	size_t numbers_size = grouping->measure_count * sizeof(struct number);
	struct open_span *span = xalloc(1, sizeof(*span) + keys_size + numbers_size);
	span->declared = sample->declared;
	memcpy(span->sample, sample->keys, keys_size);
	memcpy((char *)span->sample + keys_size, sample->numbers, numbers_size);
	for (size_t i = 0; i < grouping->key_count; i++) {
		if (sample->keys[i])
			sample->keys[i]->references++;
	}
	return span;
}

static struct sample sample_of(const struct open_span *span, struct grouping *grouping)
{
	struct sample sample = grouping_new_sample(grouping);
	size_t keys_size = grouping->key_count * sizeof(struct key *);
	memcpy(sample.keys, span->sample, keys_size);
	memcpy(sample.numbers, (const char *)span->sample + keys_size,
	       grouping->measure_count * sizeof(struct number));
	sample.declared = span->declared;
	return sample;
}

/* Returns the span that was around it. */
static struct open_span *open_span_destroy(struct spans *spans, struct open_span *span)
{
	struct open_span *outer = span->outer;
	struct sample sample = sample_of(span, spans->store->grouping);
	for (size_t i = 0; i < COUNT_OF(sample.keys); i++) {
		if (sample.keys[i])
			sample.keys[i]->references--;
	}
	spans->open_count--;
	free(span);
	return outer;
}

static struct span_set *set_named(struct spans *spans, const struct span *span)
{
	vec_for_each(set, &spans->sets) {
		if (!strcmp((*set)->table.name, span->name))
			return *set;
	}
	struct span_set *set = arena_new(&spans->arena, struct span_set);
	set->table = (struct stat_table){ span->name, .is_span = true };
	set->key_count = span->start.key_count;
	vec_push(&spans->sets, set);
	return set;
}

static struct error *add_endpoint(struct spans *spans, struct span_set *set, const struct span_end *written,
				  bool is_start)
{
	vec_for_each(each, &spans->endpoints) {
		const struct endpoint *known = *each;
		bool is_same = known->set == set && known->is_start == is_start &&
			       !strcmp(known->written.event, written->event);
		for (size_t i = 0; is_same && i < set->key_count; i++)
			is_same = !strcmp(known->written.keys[i], written->keys[i]);
		if (is_same)
			return NULL;
	}
	struct endpoint *endpoint = arena_new(&spans->arena, struct endpoint);
	*endpoint = (struct endpoint){ set, is_start, .written = *written };
	vec_push(&spans->endpoints, endpoint);
	for (size_t i = 0; i < set->key_count; i++)
		TRY(field_ref_parse(&endpoint->keys[i], "--span", written->keys[i], &spans->arena));
	return NULL;
}

struct error *spans_add(struct spans *spans, const struct span *span)
{
	struct span_set *set = set_named(spans, span);
	if (set->key_count != span->start.key_count)
		return error_new(ERROR_USAGE,
				 "--span: the spans called '%s' differ in their number of keys; rename one",
				 span->name);
	TRY(add_endpoint(spans, set, &span->start, true));
	return add_endpoint(spans, set, &span->end, false);
}

void spans_deinit(struct spans *spans)
{
	vec_for_each(set, &spans->sets) {
		map_for_each(entry, &(*set)->open) {
			for (struct open_span *span = (struct open_span *)entry->value; span;)
				span = open_span_destroy(spans, span);
		}
		map_deinit(&(*set)->open);
		groups_deinit(&(*set)->table.groups, spans->store);
	}
	vec_for_each(endpoint, &spans->endpoints) {
		for (size_t i = 0; i < COUNT_OF((*endpoint)->keys); i++)
			field_ref_deinit(&(*endpoint)->keys[i]);
	}
	vec_deinit(&spans->sets);
	vec_deinit(&spans->endpoints);
	arena_deinit(&spans->arena);
}

static struct error *check_endpoint(struct endpoint *endpoint, const event_class_list *classes)
{
	const char *wanted = endpoint->written.event;
	scoped(nearest_deinit) struct nearest nearest = { .wanted = wanted };
	bool has_key[AGGREGATION_KEY_LIMIT] = { 0 };
	bool is_found = false;
	vec_for_each(class, classes) {
		if (!*class)
			continue;
		scoped_free char *function = function_name_of((*class)->name);
		scoped_free char *wanted_function = function_name_of(wanted);
		bool is_named = !strcmp((*class)->name, wanted) || texts_are_equal(function, wanted);
		is_found |= is_named;
		nearest_offer(&nearest, function ?: (*class)->name);
		/* The end of a call has the fields of its entry too. */
		for (size_t i = 0; i < endpoint->set->key_count; i++)
			has_key[i] |=
				(is_named || (function && texts_are_equal(function, wanted_function))) &&
				field_ref_is_in(&endpoint->keys[i], *class);
	}
	if (!is_found)
		return nearest_hint(
			&nearest,
			error_new(ERROR_NOT_FOUND, "--span: no event or function is called '%s'", wanted));
	for (size_t i = 0; i < endpoint->set->key_count; i++) {
		if (!has_key[i])
			return error_new(ERROR_NOT_FOUND,
					 "--span: '%s' has no field '%s'; fetch it in the probe", wanted,
					 endpoint->keys[i].name);
	}
	return NULL;
}

struct error *spans_check(const struct spans *spans, const struct ctf_reader *reader)
{
	scoped_vec event_class_list classes = { 0 };
	if (spans->endpoints.count)
		event_classes_list(reader, &classes);
	vec_for_each(endpoint, &spans->endpoints)
		TRY(check_endpoint(*endpoint, &classes));
	return NULL;
}

/* Hashes the hit's keys, or else its thread. The two ends may give one key different types. */
static bool identify(struct endpoint *endpoint, const struct hit *hit, uint64_t *id)
{
	*id = hash_number(hit->host, endpoint->set->key_count ? 0 : hit->event->tid);
	for (size_t i = 0; i < endpoint->set->key_count; i++) {
		struct ctf_value spare;
		bool is_declared;
		const struct ctf_value *value =
			field_ref_read(&endpoint->keys[i], hit->event, &spare, &is_declared);
		if (!value && hit->entry)
			value = field_ref_read(&endpoint->keys[i], hit->entry, &spare, &is_declared);
		if (!value || value->field->kind == CTF_OPTIONAL)
			return false;
		for (const struct ctf_value *part = value; part < value + value->span; part++) {
			if (value_is_text(part))
				*id = hash_bytes(*id, part->text, part->size);
			else if (part->field->kind <= CTF_FLOAT)
				*id = hash_number(*id, part->number);
		}
	}
	return endpoint->set->key_count || hit->event->tid != CTF_UNKNOWN;
}

/* The id under which a span is open. Those that the kernel's events start belong to no process. */
static uint64_t scoped_id(const struct hit *hit, uint64_t id, bool is_of_kernel)
{
	return hash_number(id, is_of_kernel ? (uint64_t)INT64_MIN : (uint64_t)hit->event->pid);
}

static void start(struct spans *spans, struct endpoint *endpoint, const struct hit *hit)
{
	struct span_set *set = endpoint->set;
	struct grouping *grouping = spans->store->grouping;
	uint64_t id;
	if (!identify(endpoint, hit, &id) || spans->open_count == OPEN_LIMIT) {
		set->table.untracked++;
		return;
	}
	id = scoped_id(hit, id, hit->is_kernel);
	struct open_span *outer = (struct open_span *)map_get(&set->open, id);
	if (outer && set->key_count) {
		outer = open_span_destroy(spans, outer);
		set->table.unended++;
	}
	struct sample sample = grouping_new_sample(grouping);
	if (grouping->values.size_after_sweep < KEY_BUDGET)
		grouping_read_call(grouping, hit->event, hit->entry, &sample);
	struct open_span *span = open_span_create(grouping, &sample);
	span->outer = outer;
	span->time = hit->event->time;
	spans->open_count++;
	map_put(&set->open, id, (uintptr_t)span);
}

static void count(struct spans *spans, struct span_set *set, const struct open_span *span,
		  const struct hit *end, const uint64_t *duration)
{
	struct grouping *grouping = spans->store->grouping;
	struct sample sample = sample_of(span, grouping);
	if (end)
		grouping_read_call(grouping, end->event, end->entry, &sample);
	grouping_set_duration(grouping, duration, &sample);
	groups_add(&set->table.groups, spans->store, &sample);
}

static void end(struct spans *spans, struct endpoint *endpoint, const struct hit *hit, int64_t last_loss)
{
	struct span_set *set = endpoint->set;
	uint64_t key, id = 0;
	struct open_span *span = NULL;
	if (identify(endpoint, hit, &key)) {
		span = (struct open_span *)map_get(&set->open, id = scoped_id(hit, key, false));
		span = span ?: (struct open_span *)map_get(&set->open, id = scoped_id(hit, key, true));
	}
	if (!span) {
		set->table.unstarted++;
		return;
	}
	/* After a loss this may be the end of a later span, whose start was lost with this one's end. */
	uint64_t duration = hit->event->time - span->time;
	bool is_timed = last_loss < span->time && hit->event->time >= span->time;
	if (!spans->counts_open)
		count(spans, set, span, hit, is_timed ? &duration : NULL);
	span = open_span_destroy(spans, span);
	if (span)
		map_put(&set->open, id, (uintptr_t)span);
	else
		map_remove(&set->open, id);
}

void spans_take(struct spans *spans, struct endpoint *endpoint, const struct hit *hit,
		const struct report_flaws *flaws)
{
	if (endpoint->is_start)
		start(spans, endpoint, hit);
	else
		end(spans, endpoint, hit, flaws->last_loss);
}

void spans_count_open(struct spans *spans, int64_t now)
{
	if (!spans->counts_open)
		return;
	vec_for_each(set, &spans->sets) {
		groups_deinit(&(*set)->table.groups, spans->store);
		map_for_each(entry, &(*set)->open) {
			for (const struct open_span *span = (void *)entry->value; span; span = span->outer)
				count(spans, *set, span, NULL,
				      &(uint64_t){ MAX(now, span->time) - span->time });
		}
	}
}
