#include "analyze/report/grouping.h"

#include <math.h>

#include "analyze/output.h"
#include "base/text.h"

#define DURATION "duration_ns"

struct error *grouping_init(struct grouping *grouping, const struct aggregation *aggregation,
			    struct symbols *symbols)
{
	grouping->symbols = symbols;
	for (size_t i = 0; i < aggregation->key_count; i++) {
		grouping->duration_bits |= strcmp(aggregation->keys[i], DURATION) ? 0 : KEY_BIT(i);
		TRY(field_ref_parse(&grouping->keys[grouping->key_count++], "--by", aggregation->keys[i],
				    &grouping->arena));
	}
	for (size_t i = 0; i < aggregation->measure_count; i++) {
		const struct aggregation_measure *given = &aggregation->measures[i];
		struct measured *measured = &grouping->measures[grouping->measure_count++];
		grouping->duration_bits |= strcmp(given->name, DURATION) ? 0 : MEASURE_BIT(i);
		measured->is_summed = given->is_summed;
		measured->has_histogram = given->has_histogram;
		TRY(field_ref_parse(&measured->ref, given->is_summed ? "--sum" : "--hist", given->name,
				    &grouping->arena));
	}
	return NULL;
}

void grouping_deinit(struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->key_count; i++)
		field_ref_deinit(&grouping->keys[i]);
	for (size_t i = 0; i < grouping->measure_count; i++)
		field_ref_deinit(&grouping->measures[i].ref);
	keys_deinit(&grouping->values);
	arena_deinit(&grouping->arena);
}

struct error *grouping_check(const struct grouping *grouping, const struct ctf_reader *reader,
			     bool has_durations)
{
	unsigned implied = has_durations ? grouping->duration_bits : 0;
	for (size_t i = 0; i < grouping->key_count; i++) {
		if (!(implied & KEY_BIT(i)))
			TRY(field_ref_check(&grouping->keys[i], reader, false));
	}
	for (size_t i = 0; i < grouping->measure_count; i++) {
		if (!(implied & MEASURE_BIT(i)))
			TRY(field_ref_check(&grouping->measures[i].ref, reader, true));
	}
	return NULL;
}

unsigned grouping_declared_in(struct grouping *grouping, const struct ctf_event_class *class)
{
	unsigned declared = 0;
	for (size_t i = 0; i < grouping->key_count; i++)
		declared |= field_ref_is_in(&grouping->keys[i], class) ? KEY_BIT(i) : 0;
	for (size_t i = 0; i < grouping->measure_count; i++)
		declared |= field_ref_is_in(&grouping->measures[i].ref, class) ? MEASURE_BIT(i) : 0;
	return declared;
}

struct sample grouping_new_sample(struct grouping *grouping)
{
	keys_sweep(&grouping->values);
	return (struct sample){ 0 };
}

/* A number whose width is in doubt would spoil a sum, so it counts as missing. */
static struct number number_of(const struct ctf_value *value)
{
	if (value && value->field->kind == CTF_FLOAT && isfinite(value->real))
		return (struct number){ NUMBER_REAL, .real = value->real };
	if (value && ctf_kind_is_integer(value->field->kind) && !value_is_in_doubt(value))
		return (struct number){ value->field->is_signed ? NUMBER_SIGNED : NUMBER_UNSIGNED,
					.bits = value->number };
	return (struct number){ .kind = NUMBER_NONE };
}

void grouping_read(struct grouping *grouping, const struct ctf_event *event, struct sample *sample)
{
	struct ctf_value spare;
	bool is_declared;
	struct address_space space = address_space_of(grouping->symbols, event);
	for (size_t i = 0; i < grouping->key_count; i++) {
		if (sample->keys[i])
			continue;
		const struct ctf_value *value =
			field_ref_read(&grouping->keys[i], event, &spare, &is_declared);
		sample->keys[i] = value ? keys_find(&grouping->values, &space, value) : NULL;
		sample->declared |= is_declared ? KEY_BIT(i) : 0;
	}
	for (size_t i = 0; i < grouping->measure_count; i++) {
		if (sample->numbers[i].kind)
			continue;
		sample->numbers[i] =
			number_of(field_ref_read(&grouping->measures[i].ref, event, &spare, &is_declared));
		sample->declared |= is_declared ? MEASURE_BIT(i) : 0;
	}
}

void grouping_read_call(struct grouping *grouping, const struct ctf_event *exit,
			const struct ctf_event *entry, struct sample *sample)
{
	grouping_read(grouping, exit, sample);
	if (entry)
		grouping_read(grouping, entry, sample);
}

void grouping_set_duration(struct grouping *grouping, const uint64_t *duration, struct sample *sample)
{
	static const struct ctf_field integer = { .kind = CTF_INTEGER, .bits = 64 };
	const struct ctf_value known = { &integer, .number = duration ? *duration : 0, .span = 1 };
	sample->declared |= grouping->duration_bits;
	for (size_t i = 0; i < grouping->key_count; i++) {
		if (grouping->duration_bits & KEY_BIT(i))
			sample->keys[i] =
				duration ? keys_find(&grouping->values, &(struct address_space){ 0 }, &known)
					 : NULL;
	}
	for (size_t i = 0; i < grouping->measure_count; i++) {
		if (grouping->duration_bits & MEASURE_BIT(i))
			sample->numbers[i] = number_of(duration ? &known : NULL);
	}
}

bool measured_is_duration(const struct measured *measured)
{
	return texts_are_equal(strrchr(measured->ref.name, '_'), "_ns");
}

int grouping_weight(const struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->measure_count; i++) {
		if (grouping->measures[i].is_summed)
			return (int)i;
	}
	return -1;
}
