#include "ctf/fragments.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

#include "base/text.h"

#define JSON_DEPTH_LIMIT 400

const struct fragment_scope fragment_scopes[CTF_SCOPE_COUNT] = {
	{ "packet-header", "packet-header-field-class" },
	{ "packet-context", "packet-context-field-class" },
	{ "event-record-header", "event-record-header-field-class" },
	{ "event-record-common-context", "event-record-common-context-field-class" },
	{ "event-record-specific-context", "specific-context-field-class" },
	{ "event-record-payload", "payload-field-class" },
};

void fragments_fail(struct fragments *parser, enum error_kind kind, const char *format, ...)
{
	scoped_free char *message = xformat_arguments(format);
	if (!parser->error)
		parser->error = error_new(kind, "%s", message);
}

json_object *fragments_get(struct fragments *parser, json_object *object, const char *key, json_type type,
			   bool is_needed)
{
	json_object *found = NULL;
	json_object_object_get_ex(object, key, &found);
	if (json_object_is_type(found, type))
		return found;
	if (found)
		fragments_fail(parser, ERROR_DAMAGED, "'%s' is not of the type %s", key,
			       json_type_to_name(type));
	else if (is_needed)
		fragments_fail(parser, ERROR_DAMAGED, "'%s' is missing", key);
	return NULL;
}

const char *fragments_text(struct fragments *parser, json_object *object, const char *key,
			   const char *otherwise)
{
	json_object *text = fragments_get(parser, object, key, json_type_string, !otherwise);
	return text ? arena_strdup(&parser->metadata->arena, json_object_get_string(text)) : otherwise ?: "";
}

uint64_t fragments_integer(struct fragments *parser, json_object *number)
{
	if (!json_object_is_type(number, json_type_int))
		fragments_fail(parser, ERROR_DAMAGED, "expected an integer");
	int64_t value = json_object_get_int64(number);
	return value < 0 ? (uint64_t)value : json_object_get_uint64(number);
}

uint64_t fragments_count(struct fragments *parser, json_object *object, const char *key, uint64_t otherwise)
{
	json_object *number = fragments_get(parser, object, key, json_type_int, false);
	if (number && json_object_get_int64(number) < 0)
		fragments_fail(parser, ERROR_DAMAGED, "'%s' is negative", key);
	return number ? json_object_get_uint64(number) : otherwise;
}

json_object *fragments_attribute(json_object *object, const char *namespace, const char *key)
{
	json_object *attributes = NULL, *own = NULL, *found = NULL;
	json_object_object_get_ex(object, "attributes", &attributes);
	json_object_object_get_ex(attributes, namespace, &own);
	json_object_object_get_ex(own, key, &found);
	return found;
}

static void parse_scopes(struct fragments *parser, json_object *fragment, enum ctf_scope first,
			 enum ctf_scope last, const struct ctf_type **scopes)
{
	for (enum ctf_scope scope = first; scope <= last; scope++) {
		json_object *class;
		if (!json_object_object_get_ex(fragment, fragment_scopes[scope].property, &class))
			continue;
		const struct ctf_type *type = fragments_field_class(parser, class);
		if (type->kind != CTF_STRUCT)
			fragments_fail(parser, ERROR_DAMAGED, "'%s' is not a structure",
				       fragment_scopes[scope].property);
		scopes[scope] = parser->error ? NULL : type;
	}
}

/* An extension can change the meaning of anything, so a reader that does not know it must stop. */
static void refuse_extensions(struct fragments *parser, json_object *namespaces)
{
	json_object_object_foreach(namespaces, namespace, extensions)
	{
		if (json_object_is_type(extensions, json_type_object) &&
		    json_object_object_length(extensions))
			fragments_fail(parser, ERROR_UNSUPPORTED,
				       "the trace needs an extension of CTF, from '%s'", namespace);
	}
}

static void parse_preamble(struct fragments *parser, json_object *fragment)
{
	struct ctf_metadata *metadata = parser->metadata;
	uint64_t version = fragments_count(parser, fragment, "version", 0);
	if (version != 2)
		fragments_fail(parser, version > 2 ? ERROR_UNSUPPORTED : ERROR_DAMAGED,
			       "Sonde reads CTF 1.8 and CTF 2, and this is version %" PRIu64, version);
	json_object *extensions = fragments_get(parser, fragment, "extensions", json_type_object, false);
	if (extensions)
		refuse_extensions(parser, extensions);
	json_object *uuid = fragments_get(parser, fragment, "uuid", json_type_array, false);
	metadata->has_uuid = uuid && json_object_array_length(uuid) == CTF_UUID_SIZE;
	for (size_t i = 0; metadata->has_uuid && i < CTF_UUID_SIZE; i++)
		metadata->uuid[i] = fragments_integer(parser, json_object_array_get_idx(uuid, i));
	metadata->byte_order = CTF_LITTLE_ENDIAN;
}

static void parse_alias(struct fragments *parser, json_object *fragment)
{
	const char *name = fragments_text(parser, fragment, "name", NULL);
	const struct ctf_type *type =
		fragments_field_class(parser, json_object_object_get(fragment, "field-class"));
	if (!parser->error)
		map_put(&parser->metadata->type_names, hash_text(0, name), (uintptr_t)type);
	json_object *notes = fragments_attribute(fragment, FRAGMENT_NAMESPACE, FRAGMENT_NOTES);
	if (json_object_is_type(notes, json_type_string))
		ctf_metadata_take_notes(parser->metadata, json_object_get_string(notes),
					json_object_get_string_len(notes));
}

static void parse_environment(struct fragments *parser, json_object *environment)
{
	struct arena *arena = &parser->metadata->arena;
	json_object_object_foreach(environment, key, value)
	{
		struct ctf_setting setting = { .key = arena_strdup(arena, key) };
		if (json_object_is_type(value, json_type_string))
			setting.text = arena_strdup(arena, json_object_get_string(value));
		else
			setting.number = fragments_integer(parser, value);
		ctf_metadata_set(parser->metadata, setting);
	}
}

static void parse_trace(struct fragments *parser, json_object *fragment)
{
	struct ctf_metadata *metadata = parser->metadata;
	json_object *environment = fragments_get(parser, fragment, "environment", json_type_object, false);
	if (environment)
		parse_environment(parser, environment);
	parse_scopes(parser, fragment, CTF_PACKET_HEADER, CTF_PACKET_HEADER, metadata->scopes);
	/* The search for a packet after damage needs the byte order of the magic number, which comes first.
	 */
	const struct ctf_type *header = metadata->scopes[CTF_PACKET_HEADER];
	if (header && header->count && header->members[0].type->byte_order)
		metadata->byte_order = header->members[0].type->byte_order;
}

static void parse_clock(struct fragments *parser, json_object *fragment)
{
	json_object *offset = fragments_get(parser, fragment, "offset-from-origin", json_type_object, false);
	struct ctf_clock_class clock = {
		.name = fragments_text(parser, fragment, "id", NULL),
		.frequency = fragments_count(parser, fragment, "frequency", 0),
		.offset_seconds =
			json_object_get_int64(fragments_get(parser, offset, "seconds", json_type_int, false)),
		.offset = (int64_t)fragments_count(parser, offset, "cycles", 0),
	};
	if (!clock.frequency)
		fragments_fail(parser, ERROR_DAMAGED, "a clock has no frequency");
	if (!parser->error)
		vec_push(&parser->metadata->clocks, clock);
}

static void parse_stream(struct fragments *parser, json_object *fragment)
{
	struct ctf_stream_class *stream = arena_new(&parser->metadata->arena, struct ctf_stream_class);
	stream->id = fragments_count(parser, fragment, "id", 0);
	stream->clock = fragments_text(parser, fragment, "default-clock-class-id", "");
	parse_scopes(parser, fragment, CTF_PACKET_CONTEXT, CTF_STREAM_CONTEXT, stream->scopes);
	if (!parser->error)
		vec_push(&parser->metadata->streams, stream);
}

static void parse_event(struct fragments *parser, json_object *fragment)
{
	struct ctf_metadata *metadata = parser->metadata;
	struct ctf_event_class *event = arena_new(&metadata->arena, struct ctf_event_class);
	event->name = fragments_text(parser, fragment, "name", "");
	event->id = fragments_count(parser, fragment, "id", 0);
	event->stream_id = fragments_count(parser, fragment, "data-stream-class-id", 0);
	json_object *uri = fragments_attribute(fragment, FRAGMENT_COMMON_NAMESPACE, FRAGMENT_URI);
	event->uri = uri ? arena_strdup(&metadata->arena, json_object_get_string(uri)) : NULL;
	parse_scopes(parser, fragment, CTF_EVENT_CONTEXT, CTF_EVENT_FIELDS, event->scopes);
	if (!parser->error && !ctf_metadata_add_event(metadata, event))
		fragments_fail(parser, ERROR_DAMAGED, "two events have the id %" PRIu64, event->id);
}

static void parse_fragment(struct fragments *parser, json_object *fragment)
{
	static const struct {
		const char *type;
		void (*parse)(struct fragments *parser, json_object *fragment);
	} kinds[] = {
		{ "preamble", parse_preamble },	       { "field-class-alias", parse_alias },
		{ "trace-class", parse_trace },	       { "clock-class", parse_clock },
		{ "data-stream-class", parse_stream }, { "event-record-class", parse_event },
	};
	const char *type =
		json_object_get_string(fragments_get(parser, fragment, "type", json_type_string, true));
	if (type && !parser->metadata->byte_order != !strcmp(type, "preamble"))
		return fragments_fail(parser, ERROR_DAMAGED,
				      "the first fragment, and no other, must be the preamble");
	for (size_t i = 0; type && i < COUNT_OF(kinds); i++) {
		if (!strcmp(type, kinds[i].type))
			return kinds[i].parse(parser, fragment);
	}
	fragments_fail(parser, ERROR_DAMAGED, "CTF 2 has no fragment '%s'", type ?: "");
}

static void parse_text(struct fragments *parser, json_tokener *tokener, const char *text, size_t size)
{
	while (size && isspace((uint8_t)text[size - 1]))
		size--;
	if (size > INT_MAX)
		fragments_fail(parser, ERROR_UNSUPPORTED, "the fragment is over 2 GB");
	if (!size || parser->error)
		return;
	json_tokener_reset(tokener);
	json_object *fragment = json_tokener_parse_ex(tokener, text, (int)size);
	enum json_tokener_error error = json_tokener_get_error(tokener);
	if (error == json_tokener_continue)
		fragments_fail(parser, ERROR_DAMAGED, "it ends inside a fragment");
	else if (error)
		fragments_fail(parser, error == json_tokener_error_depth ? ERROR_UNSUPPORTED : ERROR_DAMAGED,
			       "%s", json_tokener_error_desc(error));
	else if (json_tokener_get_parse_end(tokener) < size)
		fragments_fail(parser, ERROR_DAMAGED, "something follows the fragment");
	else
		parse_fragment(parser, fragment);
	json_object_put(fragment);
}

struct error *fragments_parse(struct ctf_metadata *metadata, const char *text, size_t size)
{
	struct fragments parser = { .metadata = metadata };
	json_tokener *tokener = checked_allocation(json_tokener_new_ex(JSON_DEPTH_LIMIT));
	size_t offset = 0;
	for (size_t end = 0; !parser.error && end < size;) {
		offset = end + (text[end] == FRAGMENT_SEPARATOR);
		const char *next = memchr(text + offset, FRAGMENT_SEPARATOR, size - offset);
		end = next ? (size_t)(next - text) : size;
		parse_text(&parser, tokener, text + offset, end - offset);
	}
	json_tokener_free(tokener);
	return parser.error ? error_prefix(parser.error, "%s at offset %zu",
					   ctf_flaw_word(parser.error->kind), offset)
			    : NULL;
}
