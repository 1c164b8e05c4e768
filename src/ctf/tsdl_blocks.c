/* Parses the top-level blocks of TSDL. Unknown keys are skipped, so that the format can grow. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"
#include "ctf/tsdl.h"

/* `KEY = VALUE;`, or `KEY := TYPE;`. */
struct entry {
	const char *key;
	struct tsdl_value value;
	const struct ctf_type *type;
};

static bool sees_named_type(const struct tsdl *parser)
{
	return tsdl_sees(parser, "struct") || tsdl_sees(parser, "variant") || tsdl_sees(parser, "enum") ||
	       tsdl_sees(parser, "const");
}

static bool accept_type_declaration(struct tsdl *parser)
{
	if (tsdl_accept(parser, ";"))
		return true;
	if (!sees_named_type(parser))
		return tsdl_accept_alias(parser);
	/* The grammar lets several types stand in a row, so no ';' need follow each. */
	tsdl_accept_typedef(parser, tsdl_type(parser));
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

static const struct ctf_type *scope_of(struct tsdl *parser, const struct entry *entry)
{
	if (!entry->type || entry->type->kind != CTF_STRUCT)
		tsdl_fail(parser, "'%s' is not a struct", entry->key);
	return parser->error ? NULL : entry->type;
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
		if (is(&entry, "major") && entry.value.number > 1)
			tsdl_refuse(parser,
				    "Sonde reads CTF 1.8 and CTF 2, and this is TSDL of a later version");
		else if (is(&entry, "byte_order"))
			metadata->byte_order = tsdl_byte_order_of(parser, entry.value);
		else if (is(&entry, "uuid"))
			metadata->has_uuid = parse_uuid(entry.value.text, metadata->uuid);
		else if (is(&entry, "packet.header"))
			metadata->scopes[CTF_PACKET_HEADER] = scope_of(parser, &entry);
	}
}

static void parse_environment(struct tsdl *parser)
{
	for (struct entry entry; next_entry(parser, &entry);)
		ctf_metadata_set(parser->metadata,
				 (struct ctf_setting){ entry.key,
						       entry.value.is_number ? NULL : entry.value.text,
						       entry.value.number });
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
			stream->scopes[CTF_PACKET_CONTEXT] = scope_of(parser, &entry);
		else if (is(&entry, "event.header"))
			stream->scopes[CTF_EVENT_HEADER] = scope_of(parser, &entry);
		else if (is(&entry, "event.context"))
			stream->scopes[CTF_STREAM_CONTEXT] = scope_of(parser, &entry);
	}
	if (!parser->error)
		vec_push(&parser->metadata->streams, stream);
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
		else if (is(&entry, "model.emf.uri"))
			event->uri = entry.value.text;
		else if (is(&entry, "loglevel") && (event->has_log_level = entry.value.is_number))
			event->log_level = entry.value.number;
		else if (is(&entry, "context"))
			event->scopes[CTF_EVENT_CONTEXT] = scope_of(parser, &entry);
		else if (is(&entry, "fields"))
			event->scopes[CTF_EVENT_FIELDS] = scope_of(parser, &entry);
	}
	if (!parser->error && !ctf_metadata_add_event(metadata, event))
		tsdl_fail(parser, "two events have the id %" PRIu64, event->id);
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

struct error *tsdl_parse(struct ctf_metadata *metadata, const char *text, size_t size)
{
	struct tsdl parser = { .metadata = metadata, .start = text, .at = text, .end = text + size };
	for (tsdl_advance(&parser); parser.token != TSDL_END;) {
		if (!accept_type_declaration(&parser))
			parse_block(&parser);
	}
	if (!metadata->byte_order)
		tsdl_fail(&parser, "no trace is declared");
	ctf_metadata_take_notes(metadata, text, size);
	buffer_deinit(&parser.text);
	return parser.error;
}
