#include "analyze/stat/rows.h"

#include "base/text.h"
#include "model/table.h"

_Static_assert(ROW_BUCKET_BITS >= HISTOGRAM_BUCKET_BITS, "the values of one row share a bucket");

static bool is_count(const struct ctf_value *value)
{
	const char *name = value->field->name;
	return value->field->kind == CTF_INTEGER &&
	       (starts_with(name, ROW_COUNT_FIELD) || !strcmp(name, ROW_OTHER_FIELD));
}

/* Returns NULL if the event has no count. The measures are among the fields after it. */
static const struct ctf_value *count_of(const struct ctf_event *event)
{
	ctf_for_each_part(value, event->fields) {
		if (is_count(value))
			return value;
	}
	return NULL;
}

bool event_is_row(const struct ctf_event *event)
{
	return count_of(event);
}

static struct number number_of(const struct ctf_value *value)
{
	return (struct number){ value->field->is_signed ? NUMBER_SIGNED : NUMBER_UNSIGNED,
				.bits = value->number };
}

/* `given` is an optional array of the sum, and for a histogram, the minimum and the maximum. */
static void add_measure(struct measure *measure, const struct ctf_value *given, uint64_t count,
			bool has_histogram)
{
	const struct ctf_value *numbers = given + 2;
	if (given->span != (has_histogram ? 5 : 3))
		return;
	struct number bounds[2] = { 0 };
	for (size_t i = 0; has_histogram && i < COUNT_OF(bounds); i++)
		bounds[i] = number_of(&numbers[1 + i]);
	measure_add_many(measure, count, number_of(numbers), has_histogram ? bounds : NULL);
}

void groups_add_row(struct groups *groups, struct group_store *store, const struct ctf_event *row)
{
	struct grouping *grouping = store->grouping;
	const struct ctf_value *count = count_of(row);
	struct sample sample = grouping_new_sample(grouping);
	grouping_read(grouping, row, &sample);
	struct group *group = strcmp(count->field->name, ROW_OTHER_FIELD)
				      ? groups_find(groups, store, &sample)
				      : groups_strays(groups, store);
	group->count += count->number;
	for (const struct ctf_value *value = count; value < row->fields + row->fields->span;
	     value += value->span) {
		if (!starts_with(value->field->name, ROW_MEASURE_FIELD))
			continue;
		size_t number = (size_t)(value->field->name[strlen(ROW_MEASURE_FIELD)] - '0');
		if (number >= grouping->measure_count)
			continue;
		groups->declared |= MEASURE_BIT(number);
		add_measure(&group->measures[number], value, count->number,
			    grouping->measures[number].has_histogram);
	}
}
