/* Tables as a profile for pprof: the message Profile of its profile.proto, compressed with gzip. */
#include <libdeflate.h>
#include <math.h>

#include "analyze/export/protobuf.h"
#include "analyze/output.h"
#include "analyze/report/figures.h"
#include "analyze/stat/formats.h"
#include "analyze/stat/stacks.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14,
	TYPE_NAME = 1,
	TYPE_UNIT = 2,
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,
	LABEL_KEY = 1,
	LABEL_TEXT = 2,
	MAPPING_ID = 1,
	MAPPING_HAS_FUNCTIONS = 7,
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
};

#define ONLY_MAPPING 1
#define GZIP_LEVEL 6

/* The fields of a message may come in any order, so each of these grows by itself and they are joined last.
 */
struct profile {
	const struct sheet *sheet;
	struct buffer samples;
	struct buffer places;
	struct buffer strings;
	struct map string_ids; /* each is one more than its index */
	struct map function_ids;
	struct map location_ids;
};

static uint64_t string_index(struct profile *profile, const char *text)
{
	uint64_t hash = hash_text(0, text);
	if (!map_get(&profile->string_ids, hash)) {
		size_t opened = protobuf_open(&profile->strings, PROFILE_STRING);
		output_text(&profile->strings, text);
		protobuf_close(&profile->strings, opened);
		map_put(&profile->string_ids, hash, profile->string_ids.count + 1);
	}
	return map_get(&profile->string_ids, hash) - 1;
}

static uint64_t function_id(struct profile *profile, const struct stack_frame *frame)
{
	uint64_t hash = hash_text(hash_text(0, frame->name), frame->file ?: "");
	uint64_t id = map_get(&profile->function_ids, hash);
	if (id)
		return id;
	map_put(&profile->function_ids, hash, id = profile->function_ids.count + 1);
	size_t opened = protobuf_open(&profile->places, PROFILE_FUNCTION);
	protobuf_number(&profile->places, FUNCTION_ID, id);
	protobuf_number(&profile->places, FUNCTION_NAME, string_index(profile, frame->name));
	protobuf_number(&profile->places, FUNCTION_FILE, string_index(profile, frame->file ?: ""));
	protobuf_close(&profile->places, opened);
	return id;
}

static uint64_t location_id(struct profile *profile, const struct stack_frame *frame)
{
	uint64_t function = function_id(profile, frame);
	uint64_t id = map_get(&profile->location_ids, function << 32 | frame->line);
	if (id)
		return id;
	map_put(&profile->location_ids, function << 32 | frame->line, id = profile->location_ids.count + 1);
	struct buffer *out = &profile->places;
	size_t opened = protobuf_open(out, PROFILE_LOCATION);
	protobuf_number(out, LOCATION_ID, id);
	protobuf_number(out, LOCATION_MAPPING, ONLY_MAPPING);
	size_t line = protobuf_open(out, LOCATION_LINE);
	protobuf_number(out, LINE_FUNCTION, function);
	protobuf_number(out, LINE_NUMBER, frame->line);
	protobuf_close(out, line);
	protobuf_close(out, opened);
	return id;
}

/* Appends a message of two texts: a sample's label, or a type of value. */
static void put_pair(struct profile *profile, uint32_t field, const char *first, const char *second)
{
	_Static_assert(LABEL_KEY == TYPE_NAME && LABEL_TEXT == TYPE_UNIT, "the two messages are alike");
	size_t opened = protobuf_open(&profile->samples, field);
	protobuf_number(&profile->samples, LABEL_KEY, string_index(profile, first));
	protobuf_number(&profile->samples, LABEL_TEXT, string_index(profile, second));
	protobuf_close(&profile->samples, opened);
}

static void put_sample(void *context, const struct stack *stack)
{
	struct profile *profile = context;
	const struct grouping *grouping = profile->sheet->grouping;
	struct buffer *out = &profile->samples;
	size_t opened = protobuf_open(out, PROFILE_SAMPLE);
	for (size_t i = stack->frames.count; i-- > 0;)
		protobuf_number(out, SAMPLE_LOCATION, location_id(profile, &stack->frames.items[i]));
	protobuf_number(out, SAMPLE_VALUE, stack->group->count);
	for (size_t i = 0; i < grouping->measure_count; i++) {
		long double sum = roundl(measure_sum(&stack->group->measures[i]));
		protobuf_number(out, SAMPLE_VALUE, (int64_t)MAX(INT64_MIN, MIN(sum, INT64_MAX)));
	}
	put_pair(profile, SAMPLE_LABEL, "event", stack->shown->table->name);
	for (size_t i = 0; i < grouping->key_count; i++) {
		if (stack->group->keys[i] && !key_backtrace(stack->group->keys[i]))
			put_pair(profile, SAMPLE_LABEL, grouping->keys[i].name, stack->group->keys[i]->plain);
	}
	protobuf_close(out, opened);
}

static void put_comments(struct profile *profile)
{
	scoped(buffer_deinit) struct buffer text = { 0 };
	figure_flaws(&text, &profile->sheet->flaws, false);
	protobuf_number(&profile->samples, PROFILE_COMMENT, string_index(profile, buffer_text(&text)));
	vec_for_each(shown, &profile->sheet->tables) {
		if (!shown->count_note)
			continue;
		text.size = 0;
		figure_count_note(&text, shown->table->name, shown->count_note);
		text.size--;
		protobuf_number(&profile->samples, PROFILE_COMMENT,
				string_index(profile, buffer_text(&text)));
	}
}

static void put_heading(struct profile *profile)
{
	const struct sheet *sheet = profile->sheet;
	const struct grouping *grouping = sheet->grouping;
	struct buffer *out = &profile->samples;
	string_index(profile, "");
	put_pair(profile, PROFILE_SAMPLE_TYPE, "hits", "count");
	for (size_t i = 0; i < grouping->measure_count; i++)
		put_pair(profile, PROFILE_SAMPLE_TYPE, grouping->measures[i].ref.name,
			 measured_is_duration(&grouping->measures[i]) ? "nanoseconds" : "count");
	int weight = grouping_weight(grouping);
	protobuf_number(out, PROFILE_DEFAULT_TYPE,
			string_index(profile, weight < 0 ? "hits" : grouping->measures[weight].ref.name));
	protobuf_number(out, PROFILE_TIME, sheet->from);
	protobuf_number(out, PROFILE_DURATION, sheet->until - sheet->from);
	/* Without a mapping that says so, pprof would look for a program to take the names from. */
	size_t opened = protobuf_open(out, PROFILE_MAPPING);
	protobuf_number(out, MAPPING_ID, ONLY_MAPPING);
	protobuf_number(out, MAPPING_HAS_FUNCTIONS, true);
	protobuf_close(out, opened);
}

static void append_gzipped(struct buffer *out, const struct buffer *content)
{
	struct libdeflate_compressor *compressor =
		checked_allocation(libdeflate_alloc_compressor(GZIP_LEVEL));
	size_t room = libdeflate_gzip_compress_bound(compressor, content->size);
	uint8_t *to = buffer_reserve(out, room);
	out->size += libdeflate_gzip_compress(compressor, content->bytes, content->size, to, room);
	libdeflate_free_compressor(compressor);
}

void sheet_print_pprof(const struct sheet *sheet, struct buffer *out)
{
	struct profile profile = { .sheet = sheet };
	put_heading(&profile);
	put_comments(&profile);
	sheet_visit_stacks(sheet, put_sample, &profile);
	buffer_append(&profile.samples, profile.places.bytes, profile.places.size);
	buffer_append(&profile.samples, profile.strings.bytes, profile.strings.size);
	append_gzipped(out, &profile.samples);
	buffer_deinit(&profile.samples);
	buffer_deinit(&profile.places);
	buffer_deinit(&profile.strings);
	map_deinit(&profile.string_ids);
	map_deinit(&profile.function_ids);
	map_deinit(&profile.location_ids);
}
