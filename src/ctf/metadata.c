/* What the two languages of metadata have in common: the file, the environment, and the table of classes. */
#include "ctf/metadata.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "ctf/fragments.h"
#include "ctf/tsdl.h"

#define METADATA_MAGIC 0x75d11d57
#define METADATA_HEADER_SIZE 37
#define METADATA_2_HEADER_SIZE 44
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void ctf_metadata_set(struct ctf_metadata *metadata, struct ctf_setting setting)
{
	vec_push(&metadata->environment, setting);
	if (!strcmp(setting.key, "hostname")) {
		metadata->hostname = setting.text;
	} else if (!strcmp(setting.key, "domain")) {
		metadata->domain = setting.text;
	} else if (!strcmp(setting.key, "tracer_name")) {
		metadata->is_sondes |= texts_are_equal(setting.text, CTF_TRACER_NAME);
	} else if (!strcmp(setting.key, CTF_ENV_VERSION)) {
		metadata->is_sondes = true;
	} else if (!strcmp(setting.key, CTF_ENV_LAYOUT)) {
		metadata->layout_version = setting.number;
	} else if (!strcmp(setting.key, CTF_ENV_MARKS_CLOSE)) {
		metadata->is_open = setting.number;
	} else if (!strcmp(setting.key, CTF_ENV_START)) {
		metadata->start = setting.number;
		metadata->has_start = !setting.text;
	}
}

static uint64_t event_key(uint64_t stream_id, uint64_t id)
{
	return stream_id << 48 ^ id;
}

static void parse_uri(struct ctf_event_class *event, const char *uri)
{
	if (starts_with(uri, CTF_ENTRY_SCHEME) && strchr(uri, ';')) {
		event->entry_field_count = strtoul(uri + strlen(CTF_ENTRY_SCHEME), NULL, 10);
		uri = strchr(uri, ';') + 1;
	}
	if (starts_with(uri, CTF_FORMAT_SCHEME))
		event->format = uri + strlen(CTF_FORMAT_SCHEME);
	else if (starts_with(uri, CTF_COUNT_NOTE_SCHEME))
		event->count_note = uri + strlen(CTF_COUNT_NOTE_SCHEME);
}

static void enrol(struct ctf_metadata *metadata, struct ctf_event_class *event)
{
	static _Atomic size_t next_serial;
	event->serial = next_serial++;
	event->number = metadata->events.count;
	vec_push(&metadata->events, event);
}

bool ctf_metadata_add_event(struct ctf_metadata *metadata, struct ctf_event_class *event)
{
	if (ctf_metadata_event(metadata, event->stream_id, event->id))
		return false;
	if (event->uri && metadata->is_sondes)
		parse_uri(event, event->uri);
	enrol(metadata, event);
	map_put(&metadata->events_by_id, event_key(event->stream_id, event->id), (uintptr_t)event);
	return true;
}

const struct ctf_event_class *ctf_metadata_rename(struct ctf_metadata *metadata,
						  const struct ctf_event_class *event, const char *name)
{
	struct ctf_event_class *copy = arena_copy(&metadata->arena, event, 1, sizeof(*event));
	copy->name = arena_strdup(&metadata->arena, name);
	enrol(metadata, copy);
	return copy;
}

static bool line_is(const char *line, const char *line_end, const char *note)
{
	return (size_t)(line_end + 1 - line) == strlen(note) && !memcmp(line, note, strlen(note));
}

void ctf_metadata_take_notes(struct ctf_metadata *metadata, const char *text, size_t size)
{
	if (!metadata->is_sondes)
		return;
	ctf_loads_parse(&metadata->loads, &metadata->arena, text, size);
	const char *end = text + size;
	for (const char *line_end; (line_end = memchr(text, '\n', end - text)); text = line_end + 1) {
		if (line_is(text, line_end, CTF_NOTE_CLOSED))
			metadata->is_open = false;
		else if (line_is(text, line_end, CTF_NOTE_OPENED))
			metadata->is_open = true;
	}
}

struct error *ctf_metadata_parse(struct ctf_metadata *metadata, const char *text, size_t size)
{
	size_t mark = size >= strlen(BYTE_ORDER_MARK) && starts_with(text, BYTE_ORDER_MARK)
			      ? strlen(BYTE_ORDER_MARK)
			      : 0;
	text += mark;
	size -= mark;
	while (size && !text[size - 1])
		size--;
	metadata->is_ctf2 |= !metadata->byte_order && size && *text == FRAGMENT_SEPARATOR;
	return metadata->is_ctf2 ? fragments_parse(metadata, text, size) : tsdl_parse(metadata, text, size);
}

static uint32_t read_word(struct cursor *cursor, bool is_swapped)
{
	uint32_t word = cursor_unsigned(cursor, sizeof(word));
	return is_swapped ? __builtin_bswap32(word) : word;
}

/* Extracts the text from packetized metadata. After damage, `text` holds what came before it. */
static struct error *unpack(const struct buffer *file, bool is_swapped, struct buffer *text)
{
	for (struct cursor cursor = cursor_over(file->bytes, file->size); cursor_left(&cursor);) {
		size_t offset = file->size - cursor_left(&cursor);
		uint32_t magic = read_word(&cursor, is_swapped);
		cursor_take(&cursor, CTF_UUID_SIZE + sizeof(uint32_t)); /* and a checksum */
		size_t content = read_word(&cursor, is_swapped) / 8;
		size_t packet = read_word(&cursor, is_swapped) / 8;
		bool is_encoded = cursor_unsigned(&cursor, 2); /* compressed or encrypted */
		cursor_take(&cursor, 1);
		bool is_ctf2 = (cursor_unsigned(&cursor, 2) & UINT8_MAX) == 2;
		cursor_take(&cursor, is_ctf2 ? 3 : 0);
		size_t header = is_ctf2 ? read_word(&cursor, is_swapped) / 8 : METADATA_HEADER_SIZE;
		cursor_take(&cursor, is_ctf2 ? header - METADATA_2_HEADER_SIZE : 0);
		if (cursor.failed || magic != METADATA_MAGIC || content < header || packet < content)
			return error_new(ERROR_DAMAGED, "damaged at offset %zu: no packet begins there",
					 offset);
		if (is_encoded)
			return error_new(ERROR_UNSUPPORTED,
					 "unsupported at offset %zu: the packet is compressed or encrypted",
					 offset);
		buffer_append(text, cursor.at, MIN(content - header, cursor_left(&cursor)));
		if (!cursor_take(&cursor, packet - header))
			return error_new(ERROR_DAMAGED, "damaged at offset %zu: the packet is cut short",
					 offset);
	}
	return NULL;
}

struct error *ctf_metadata_load(struct ctf_metadata *metadata, const char *path)
{
	scoped(buffer_deinit) struct buffer file = { 0 };
	scoped(buffer_deinit) struct buffer unpacked = { 0 };
	TRY(file_read(path, &file));
	struct cursor start = cursor_over(file.bytes, file.size);
	uint32_t magic = read_word(&start, false);
	bool is_packed = magic == METADATA_MAGIC || magic == __builtin_bswap32(METADATA_MAGIC);
	scoped_error struct error *damage =
		is_packed ? unpack(&file, magic != METADATA_MAGIC, &unpacked) : NULL;
	struct buffer *text = is_packed ? &unpacked : &file;
	scoped_error struct error *error = ctf_metadata_parse(metadata, buffer_text(text), text->size);
	/* A producer with one kind of stream need not declare it. */
	if (!damage && !error && !metadata->streams.count && metadata->events.count && !metadata->is_ctf2)
		vec_push(&metadata->streams, arena_new(&metadata->arena, struct ctf_stream_class));
	return error_prefix(damage ? take(damage) : take(error), "%s", path);
}

void ctf_metadata_deinit(struct ctf_metadata *metadata)
{
	vec_deinit(&metadata->clocks);
	vec_deinit(&metadata->streams);
	vec_deinit(&metadata->events);
	ctf_loads_deinit(&metadata->loads);
	map_deinit(&metadata->events_by_id);
	map_deinit(&metadata->type_names);
	map_deinit(&metadata->located);
	vec_deinit(&metadata->environment);
	arena_deinit(&metadata->arena);
}

struct ctf_stream_class *ctf_metadata_stream(const struct ctf_metadata *metadata, uint64_t id)
{
	vec_for_each(stream, &metadata->streams) {
		if ((*stream)->id == id)
			return *stream;
	}
	return NULL;
}

struct ctf_event_class *ctf_metadata_event(const struct ctf_metadata *metadata, uint64_t stream_id,
					   uint64_t id)
{
	struct ctf_event_class *event = (void *)map_get(&metadata->events_by_id, event_key(stream_id, id));
	return event && event->id == id && event->stream_id == stream_id ? event : NULL;
}
