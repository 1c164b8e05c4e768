/*
 * Each row gets a key by which ClickHouse drops a second copy of it. The key cannot use the event's position
 * in a file, since snapshots overlap, old files are deleted, and packets are cut differently each time. It is
 * made of the recording, the time, a hash of the row, and a counter for rows of one trace that are equal in
 * all those. Selectors keep all such rows or none, so they do not change the counter.
 *
 * Tables keep these keys for years, so the bytes that are hashed must stay as they are.
 */
#include "analyze/export/clickhouse/rows.h"

#include <endian.h>

#include "analyze/output.h"
#include "base/quantity.h"
#include "model/type.h"

/* What is the same in all events of a class. */
struct row_class {
	uint64_t recording;
	const void *source; /* the columns host, domain and event */
	size_t size;
};

void rows_deinit(struct rows *rows)
{
	class_table_deinit(&rows->classes);
	for (size_t i = 0; i < ROW_LIST_COUNT; i++) {
		buffer_deinit(&rows->lists[i].names);
		buffer_deinit(&rows->lists[i].values);
	}
	buffer_deinit(&rows->path);
	map_deinit(&rows->repeats);
}

static inline void put_word(struct buffer *out, uint64_t number)
{
	output_bytes(out, &(uint64_t){ htole64(number) }, sizeof(number));
}

static inline void put_nullable(struct buffer *out, bool is_known, uint64_t number)
{
	output_bytes(out, &(uint8_t){ !is_known }, 1);
	if (is_known)
		put_word(out, number);
}

static inline void put_string(struct buffer *out, const void *bytes, size_t size)
{
	output_varint(out, size);
	if (size)
		output_bytes(out, bytes, size);
}

/* As in JSON, bytes[N] is in hexadecimal. */
static inline void put_text_value(struct buffer *out, const struct ctf_value *value)
{
	if (value->field->byte_role != BYTE_OF_DATA)
		return put_string(out, value->text, value->size);
	output_varint(out, 2 * (uint64_t)value->size);
	output_hex_bytes(out, value->text, value->size);
}

static void put_text(struct buffer *out, const char *text_or_null)
{
	put_string(out, text_or_null, text_or_null ? strlen(text_or_null) : 0);
}

/* Enters the path in a list. The value must follow, in the buffer that is returned. */
static inline struct buffer *begin_entry(struct rows *rows, enum row_list list)
{
	rows->lists[list].count++;
	put_string(&rows->lists[list].names, rows->path.bytes, rows->path.size);
	output_bytes(&rows->lists[list].values, "", 1); /* not NULL */
	return &rows->lists[list].values;
}

static inline void add_integer(struct rows *rows, const struct ctf_value *value)
{
	const struct ctf_field *field = value->field;
	uint64_t mask = field->is_hex ? UINT64_MAX >> (64 - field->bits) : UINT64_MAX;
	bool is_number = field->is_signed && !value_is_shown_in_hex(value);
	put_word(begin_entry(rows, is_number ? ROW_INTS : ROW_UINTS), value->number & mask);
	if (value_is_in_doubt(value))
		put_text(begin_entry(rows, ROW_MISSING), "unknown width");
}

static void add_value(struct rows *rows, const struct ctf_value *value);

/* `prefix` goes before each name. */
static void add_members(struct rows *rows, const struct ctf_value *value, const char *prefix,
			const struct ctf_value *left_out)
{
	size_t size = rows->path.size;
	ctf_for_each_part(member, value) {
		if (member == left_out)
			continue;
		output_text(&rows->path, prefix);
		output_short(&rows->path, member->field->name, member->field->name_size);
		add_value(rows, member);
		rows->path.size = size;
	}
}

static void add_elements(struct rows *rows, const struct ctf_value *array)
{
	size_t size = rows->path.size;
	size_t index = 0;
	ctf_for_each_part(element, array) {
		output_text(&rows->path, "[");
		output_unsigned(&rows->path, index++);
		output_text(&rows->path, "]");
		add_value(rows, element);
		rows->path.size = size;
	}
}

static void add_enum(struct rows *rows, const struct ctf_value *value)
{
	const char *label = ctf_field_label(value->field, value->number);
	add_integer(rows, value);
	if (label)
		put_text(begin_entry(rows, ROW_STRINGS), label);
}

static void add_optional(struct rows *rows, const struct ctf_value *value)
{
	if (value->number != VALUE_OK)
		put_text(begin_entry(rows, ROW_MISSING),
			 ctf_field_choice(value->field, value->number)->label.name);
	if (value->span > 1)
		add_value(rows, value + 1);
}

static void add_value(struct rows *rows, const struct ctf_value *value)
{
	switch (value->field->kind) {
	case CTF_INTEGER:
	case CTF_BOOL:
		return add_integer(rows, value);
	case CTF_ENUM:
	case CTF_STATUS:
		return add_enum(rows, value);
	case CTF_FLOAT:
		return put_word(begin_entry(rows, ROW_FLOATS), value->number); /* the bits of `real` */
	case CTF_STRING:
	case CTF_TEXT:
		return put_text_value(begin_entry(rows, ROW_STRINGS), value);
	case CTF_ARRAY:
		return add_elements(rows, value);
	case CTF_STRUCT:
	case CTF_VARIANT:
		return add_members(rows, value, ".", NULL);
	case CTF_OPTIONAL:
		return add_optional(rows, value);
	}
}

static void add_count_note(struct rows *rows, const char *note)
{
	if (!note)
		return;
	output_text(&rows->path, "$count");
	put_text(begin_entry(rows, ROW_MISSING), note);
	rows->path.size = 0;
}

/* The field that the column duration_ns takes, and its number; or NULL. */
static const struct ctf_value *find_duration(const struct ctf_event *event, uint64_t *duration)
{
	static const char name[] = "duration_ns";
	ctf_for_each_part(member, event->fields) {
		if (member->field->name_size != strlen(name) || strcmp(member->field->name, name) != 0)
			continue;
		bool is_present = member->field->kind == CTF_OPTIONAL && member->number == VALUE_OK;
		const struct ctf_value *value = member + (is_present && member->span > 1);
		if (value->field->kind != CTF_INTEGER ||
		    (value->field->is_signed && (int64_t)value->number < 0))
			return NULL;
		*duration = value->number;
		return member;
	}
	return NULL;
}

static void put_lists(struct rows *rows, struct buffer *out)
{
	for (__typeof__(&*rows->lists) list = rows->lists; list < rows->lists + ROW_LIST_COUNT; list++) {
		if (!list->count) {
			output_bytes(out, "\0", 2);
			continue;
		}
		output_varint(out, list->count);
		output_bytes(out, list->names.bytes, list->names.size);
		output_varint(out, list->count);
		output_bytes(out, list->values.bytes, list->values.size);
		list->count = list->names.size = list->values.size = 0;
	}
}

/* Identifies a recording: Sonde's chunks and snapshots share a start, and LTTng's share a UUID. */
static uint64_t recording_of(const struct ctf_metadata *metadata)
{
	uint64_t hash = hash_text(0, metadata->hostname ? metadata->hostname : "");
	if (metadata->has_uuid && !metadata->has_start)
		return hash_bytes(hash, metadata->uuid, CTF_UUID_SIZE);
	hash = hash_number(hash, metadata->start);
	vec_for_each(clock, &metadata->clocks) {
		hash = hash_number(hash, clock->frequency);
		hash = hash_number(hash_number(hash, clock->offset_seconds), clock->offset);
	}
	return hash;
}

static void put_source(struct buffer *out, const struct ctf_metadata *metadata, const char *name)
{
	put_text(out, metadata->hostname);
	put_text(out, output_domain_name(metadata));
	put_text(out, name);
}

static inline void put_place(struct buffer *out, const struct ctf_event *event)
{
	put_nullable(out, event->cpu != CTF_UNKNOWN, event->cpu);
	put_nullable(out, event->pid != CTF_UNKNOWN, event->pid);
	put_nullable(out, event->tid != CTF_UNKNOWN, event->tid);
}

static const struct row_class *put_class(struct rows *rows, struct buffer *out, const struct ctf_event *event)
{
	struct row_class *class = class_table_get(&rows->classes, event);
	if (class) {
		output_bytes(out, class->source, class->size);
		return class;
	}
	size_t start = out->size;
	put_source(out, &event->trace->metadata, event->class->name);
	class = class_table_add(&rows->classes, event, sizeof(*class));
	class->recording = recording_of(&event->trace->metadata);
	class->size = out->size - start;
	class->source = arena_copy(&rows->classes.arena, out->bytes + start, class->size, 1);
	return class;
}

/* This and put_loss() write the columns from `host` to `trace`, and return the row's hash. */
static uint64_t put_event(struct rows *rows, struct buffer *out, const struct ctf_event *event)
{
	size_t start = out->size;
	const struct row_class *class = put_class(rows, out, event);
	put_place(out, event);
	uint64_t duration = 0;
	const struct ctf_value *duration_field = find_duration(event, &duration);
	put_nullable(out, duration_field, duration);
	put_word(out, 0);
	add_members(rows, event->stream_context, "$ctx.", NULL);
	add_members(rows, event->context, "$ctx.", NULL);
	add_members(rows, event->fields, "", duration_field);
	add_count_note(rows, event->class->count_note);
	put_lists(rows, out);
	put_word(out, class->recording);
	return hash_bytes(event->time, out->bytes + start, out->size - start);
}

/*
 * Two chunks of an idle stream can each report a loss at the same time, so Sonde's UUID tells them apart.
 * LTTng's count is left out: it depends on whether the chunk before is read too.
 */
static uint64_t put_loss(struct rows *rows, struct buffer *out, const struct ctf_event *event)
{
	const struct ctf_metadata *metadata = &event->trace->metadata;
	uint64_t recording = recording_of(metadata);
	put_source(out, metadata, CTF_LOSS_NAME);
	put_place(out, event);
	put_nullable(out, false, 0);
	put_word(out, event->lost);
	put_lists(rows, out);
	put_word(out, recording);
	uint64_t hash = hash_bytes(hash_number(recording, event->time), metadata->uuid, CTF_UUID_SIZE);
	return hash_number(hash_number(hash, event->cpu), metadata->is_sondes ? event->lost : 0);
}

/* Returns how many earlier rows of the event's trace had this hash and this time. */
static uint64_t count_repeats(struct rows *rows, const struct ctf_event *event, uint64_t hash)
{
	uint64_t key = hash_number(hash, event->trace->number) | 1;
	if (event->time != rows->time || !rows->first) {
		if (rows->repeats.count)
			map_deinit(&rows->repeats);
		rows->time = event->time;
		rows->first = key;
		return 0;
	}
	uint64_t count = map_get(&rows->repeats, key);
	map_put(&rows->repeats, key, count + 1);
	return count + (key == rows->first);
}

void rows_add(struct rows *rows, struct buffer *out, const struct ctf_event *event)
{
	uint32_t seconds = htole32(MIN((uint64_t)MAX(event->time, 0) / SECOND, UINT32_MAX));
	output_bytes(out, &seconds, sizeof(seconds));
	put_word(out, event->time);
	uint64_t hash = event->class ? put_event(rows, out, event) : put_loss(rows, out, event);
	put_word(out, hash_number(hash, count_repeats(rows, event, hash)));
}
