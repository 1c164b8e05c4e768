/* Parses the top-level blocks of TSDL. Unknown keys are skipped, so that the format can grow. */
#include "ctf/metadata.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"
#include "ctf/tsdl.h"

#define METADATA_MAGIC 0x75d11d57
#define METADATA_HEADER_SIZE 37

/* `KEY = VALUE;`, or `KEY := TYPE;`. */
struct entry {
	const char *key;
	struct tsdl_value value;
	const struct ctf_type *type;
};

static bool sees_named_type(const struct tsdl *parser)
{
	return tsdl_sees(parser, "struct") || tsdl_sees(parser, "variant") || tsdl_sees(parser, "enum");
}

static bool accept_type_declaration(struct tsdl *parser)
{
	if (!sees_named_type(parser))
		return tsdl_accept_alias(parser);
	tsdl_type(parser);
	tsdl_expect(parser, ";");
	return true;
}

/* Reads the next entry of a block. At the block's end, moves past it and returns false. */
static bool next_entry(struct tsdl *parser, struct entry *entry)
{
	while (accept_type_declaration(parser))
		continue;
	if (!tsdl_block_continues(parser)) {
		tsdl_expect(parser, ";");
		return false;
	}
	*entry = (struct entry){ .key = tsdl_path(parser), .value.text = "" };
	if (tsdl_accept(parser, ":=")) {
		entry->type = tsdl_type(parser);
		if (entry->type->kind != CTF_STRUCT)
			tsdl_fail(parser, "'%s' is not a struct", entry->key);
	} else {
		tsdl_expect(parser, "=");
		entry->value = tsdl_value(parser);
	}
	tsdl_expect(parser, ";");
	return !parser->error;
}

static bool is(const struct entry *entry, const char *key)
{
	return !strcmp(entry->key, key);
}

static uint64_t number_of(struct tsdl *parser, const struct entry *entry)
{
	return tsdl_number_of(parser, entry->key, entry->value);
}

static bool parse_uuid(const char *text, uint8_t uuid[CTF_UUID_SIZE])
{
	for (size_t i = 0; i < CTF_UUID_SIZE; i++, text += 2) {
		text += *text == '-';
		if (!isxdigit((uint8_t)text[0]) || !isxdigit((uint8_t)text[1]))
			return false;
		uuid[i] = strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
	}
	return !*text;
}

static void parse_trace(struct tsdl *parser)
{
	struct ctf_metadata *metadata = parser->metadata;
	for (struct entry entry; next_entry(parser, &entry);) {
		if (is(&entry, "byte_order"))
			metadata->byte_order = tsdl_byte_order_of(parser, entry.value);
		else if (is(&entry, "uuid"))
			metadata->has_uuid = parse_uuid(entry.value.text, metadata->uuid);
		else if (is(&entry, "packet.header"))
			metadata->scopes[CTF_PACKET_HEADER] = entry.type;
	}
}

static void parse_environment(struct tsdl *parser)
{
	struct ctf_metadata *metadata = parser->metadata;
	for (struct entry entry; next_entry(parser, &entry);) {
		if (is(&entry, "hostname")) {
			metadata->hostname = entry.value.text;
		} else if (is(&entry, "domain")) {
			metadata->domain = entry.value.text;
		} else if (is(&entry, "tracer_name")) {
			metadata->is_sondes |= !strcmp(entry.value.text, CTF_TRACER_NAME);
		} else if (is(&entry, CTF_ENV_VERSION)) {
			metadata->is_sondes = true;
		} else if (is(&entry, CTF_ENV_LAYOUT)) {
			metadata->layout_version = number_of(parser, &entry);
		} else if (is(&entry, CTF_ENV_MARKS_CLOSE)) {
			metadata->is_open = number_of(parser, &entry);
		} else if (is(&entry, CTF_ENV_START)) {
			metadata->start = number_of(parser, &entry);
			metadata->has_start = true;
		}
	}
}

static void parse_clock(struct tsdl *parser)
{
	struct ctf_clock_class clock = { .name = "", .frequency = SECOND };
	for (struct entry entry; next_entry(parser, &entry);) {
		if (is(&entry, "name"))
			clock.name = entry.value.text;
		else if (is(&entry, "freq"))
			clock.frequency = number_of(parser, &entry);
		else if (is(&entry, "offset_s"))
			clock.offset_seconds = (int64_t)number_of(parser, &entry);
		else if (is(&entry, "offset"))
			clock.offset = (int64_t)number_of(parser, &entry);
	}
	if (!clock.frequency)
		tsdl_fail(parser, "a clock's frequency is 0");
	if (!parser->error)
		vec_push(&parser->metadata->clocks, clock);
}

static void parse_stream(struct tsdl *parser)
{
	struct ctf_stream_class *stream = arena_new(&parser->metadata->arena, struct ctf_stream_class);
	for (struct entry entry; next_entry(parser, &entry);) {
		if (is(&entry, "id"))
			stream->id = number_of(parser, &entry);
		else if (is(&entry, "packet.context"))
			stream->scopes[CTF_PACKET_CONTEXT] = entry.type;
		else if (is(&entry, "event.header"))
			stream->scopes[CTF_EVENT_HEADER] = entry.type;
		else if (is(&entry, "event.context"))
			stream->scopes[CTF_STREAM_CONTEXT] = entry.type;
	}
	if (!parser->error)
		vec_push(&parser->metadata->streams, stream);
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

static void parse_event(struct tsdl *parser)
{
	struct ctf_metadata *metadata = parser->metadata;
	struct ctf_event_class *event = arena_new(&metadata->arena, struct ctf_event_class);
	event->name = "";
	event->stream_id = metadata->streams.count ? metadata->streams.items[0]->id : 0;
	for (struct entry entry; next_entry(parser, &entry);) {
		if (is(&entry, "name"))
			event->name = entry.value.text;
		else if (is(&entry, "id"))
			event->id = number_of(parser, &entry);
		else if (is(&entry, "stream_id"))
			event->stream_id = number_of(parser, &entry);
		else if (is(&entry, "model.emf.uri") && metadata->is_sondes)
			parse_uri(event, entry.value.text);
		else if (is(&entry, "context"))
			event->scopes[CTF_EVENT_CONTEXT] = entry.type;
		else if (is(&entry, "fields"))
			event->scopes[CTF_EVENT_FIELDS] = entry.type;
	}
	if (ctf_metadata_event(metadata, event->stream_id, event->id))
		tsdl_fail(parser, "two events have the id %" PRIu64, event->id);
	if (parser->error)
		return;
	static _Atomic size_t next_serial;
	event->serial = next_serial++;
	event->number = metadata->events.count;
	vec_push(&metadata->events, event);
	map_put(&metadata->events_by_id, event_key(event->stream_id, event->id), (uintptr_t)event);
}

static void parse_other(struct tsdl *parser)
{
	for (struct entry entry; next_entry(parser, &entry);)
		continue;
}

static void parse_block(struct tsdl *parser)
{
	void (*parse)(struct tsdl *) = tsdl_sees(parser, "event")    ? parse_event
				       : tsdl_sees(parser, "stream") ? parse_stream
				       : tsdl_sees(parser, "clock")  ? parse_clock
				       : tsdl_sees(parser, "env")    ? parse_environment
				       : tsdl_sees(parser, "trace")  ? parse_trace
								     : parse_other;
	tsdl_take_text(parser);
	tsdl_expect(parser, "{");
	if (!tsdl_enter(parser))
		return;
	parse(parser);
	tsdl_leave(parser);
}

static bool line_is(const char *line, const char *line_end, const char *note)
{
	return (size_t)(line_end + 1 - line) == strlen(note) && !memcmp(line, note, strlen(note));
}

static void parse_close_notes(struct ctf_metadata *metadata, const char *text, const char *end)
{
	for (const char *line_end; (line_end = memchr(text, '\n', end - text)); text = line_end + 1) {
		if (line_is(text, line_end, CTF_NOTE_CLOSED))
			metadata->is_open = false;
		else if (line_is(text, line_end, CTF_NOTE_OPENED))
			metadata->is_open = true;
	}
}

struct error *ctf_metadata_parse(struct ctf_metadata *metadata, const char *text, size_t size)
{
	struct tsdl parser = { .metadata = metadata, .start = text, .at = text, .end = text + size };
	for (tsdl_advance(&parser); parser.token != TSDL_END;) {
		if (!accept_type_declaration(&parser))
			parse_block(&parser);
	}
	if (!metadata->byte_order)
		tsdl_fail(&parser, "no trace is declared");
	if (metadata->is_sondes)
		ctf_loads_parse(&metadata->loads, &metadata->arena, text, size);
	if (metadata->is_sondes)
		parse_close_notes(metadata, text, text + size);
	buffer_deinit(&parser.text);
	return parser.error;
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
		cursor_take(&cursor, 3);
		if (cursor.failed || magic != METADATA_MAGIC || is_encoded ||
		    content < METADATA_HEADER_SIZE || packet < content)
			return error_new(ERROR_DAMAGED, "damaged at offset %zu: no packet begins there",
					 offset);
		buffer_append(text, cursor.at, MIN(content - METADATA_HEADER_SIZE, cursor_left(&cursor)));
		if (!cursor_take(&cursor, packet - METADATA_HEADER_SIZE))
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
