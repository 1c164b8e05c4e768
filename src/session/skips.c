#include "session/skips.h"

struct error *skips_add_sampler(struct catalog *catalog, uint32_t *number)
{
	scoped_lock(&catalog->lock);
	if (catalog->samplers.count == SAMPLER_LIMIT || !catalog_has_ids(catalog, SAMPLER_IDS))
		return error_new(
			ERROR_USAGE,
			"a channel can have %d sources with --sample or --rate at most; a glob counts as one",
			SAMPLER_LIMIT);
	*number = (uint32_t)catalog->samplers.count;
	vec_push(&catalog->samplers, (struct catalog_sampler){ SKIPS_OF_ALL, .text = "" });
	return NULL;
}

void skips_assign(struct catalog *catalog, uint32_t number, size_t source, const char *text,
		  struct sampler **own)
{
	scoped_lock(&catalog->lock);
	struct catalog_sampler *sampler = &catalog->samplers.items[number];
	sampler->source = source;
	sampler->text = arena_strdup(&catalog->arena, text);
	if (!own)
		return;
	size_t alignment = _Alignof(struct sampler);
	char *memory = arena_alloc(&catalog->arena, sizeof(struct sampler) + alignment, 1);
	sampler->own = *own = (struct sampler *)(memory + -(uintptr_t)memory % alignment);
}

static uint64_t count_of(const struct catalog *catalog, const struct catalog_sampler *sampler)
{
	uint32_t number = (uint32_t)(sampler - catalog->samplers.items);
	uint64_t count = sampler->skipped_by_ended + (sampler->own ? sampler_skipped(sampler->own) : 0);
	vec_for_each(channel, &catalog->channels)
		count += channel_skipped(*channel, number);
	vec_for_each(channel, &catalog->programs)
		count += channel_skipped(*channel, number);
	return count;
}

uint64_t skips_count(struct catalog *catalog, size_t source)
{
	uint64_t count = 0;
	scoped_lock(&catalog->lock);
	vec_for_each(sampler, &catalog->samplers)
		count += source == SKIPS_OF_ALL || source == sampler->source ? count_of(catalog, sampler) : 0;
	return count;
}

void skips_write(struct catalog *catalog, struct ctf_writer *writer_or_null, uint64_t time, bool consumes)
{
	scoped_lock(&catalog->lock);
	vec_for_each(sampler, &catalog->samplers) {
		uint64_t count = count_of(catalog, sampler);
		if (count < sampler->noted)
			gap_log_add(&catalog->gaps, time,
				    "a traced program wrote over the count of skipped hits");
		else if (count > sampler->noted && writer_or_null)
			ctf_note_skipped(ctf_writer_notes(writer_or_null),
					 ctf_writer_time(writer_or_null, time), count - sampler->noted,
					 sampler->text);
		sampler->noted = consumes ? count : sampler->noted;
	}
}
