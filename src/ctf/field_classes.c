/* Parses the field classes of CTF 2. A string or a BLOB that has a length becomes an array of bytes, as in
 * TSDL. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "ctf/fragments.h"
#include "model/type.h"

const char *const fragment_roles[CTF_ROLE_COUNT] = {
	[CTF_ROLE_MAGIC] = "packet-magic-number",
	[CTF_ROLE_STREAM_CLASS] = "data-stream-class-id",
	[CTF_ROLE_STREAM] = "data-stream-id",
	[CTF_ROLE_BEGIN] = "default-clock-timestamp",
	[CTF_ROLE_END] = "packet-end-default-clock-timestamp",
	[CTF_ROLE_CONTENT_BITS] = "packet-content-length",
	[CTF_ROLE_PACKET_BITS] = "packet-total-length",
	[CTF_ROLE_LOST] = "discarded-event-record-counter-snapshot",
	[CTF_ROLE_PACKET_NUMBER] = "packet-sequence-number",
	[CTF_ROLE_EVENT_ID] = "event-record-class-id",
	[CTF_ROLE_TIME] = "default-clock-timestamp",
};

typedef VEC(struct ctf_label) label_list;

static json_object *item_of(json_object *array, size_t index)
{
	return array && index < json_object_array_length(array) ? json_object_array_get_idx(array, index)
								: NULL;
}

static size_t length_of(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

static bool says(json_object *text, const char *word)
{
	return json_object_is_type(text, json_type_string) && !strcmp(json_object_get_string(text), word);
}

static uint32_t alignment_of(struct fragments *parser, json_object *class, const char *key)
{
	uint64_t bits = fragments_count(parser, class, key, 1);
	if (!bits || (bits & (bits - 1)))
		fragments_fail(parser, ERROR_DAMAGED, "%" PRIu64 " is no alignment", bits);
	if (bits > CTF_ALIGNMENT_LIMIT)
		fragments_fail(parser, ERROR_UNSUPPORTED, "the alignment is too large");
	return (uint32_t)bits;
}

static void add_ranges(struct fragments *parser, json_object *ranges, const char *name, label_list *labels)
{
	if (!json_object_is_type(ranges, json_type_array))
		return fragments_fail(parser, ERROR_DAMAGED, "expected an array of ranges");
	for (size_t i = 0; i < length_of(ranges); i++) {
		json_object *range = item_of(ranges, i);
		if (!json_object_is_type(range, json_type_array) || length_of(range) != 2)
			return fragments_fail(parser, ERROR_DAMAGED, "a range is not two numbers");
		vec_push(labels, (struct ctf_label){ name, fragments_integer(parser, item_of(range, 0)),
						     fragments_integer(parser, item_of(range, 1)) });
	}
}

static const struct ctf_location *location_of(struct fragments *parser, json_object *class, const char *key)
{
	struct arena *arena = &parser->metadata->arena;
	json_object *given = fragments_get(parser, class, key, json_type_object, true);
	json_object *origin = fragments_get(parser, given, "origin", json_type_string, false);
	json_object *path = fragments_get(parser, given, "path", json_type_array, true);
	struct ctf_location *location = arena_new(arena, struct ctf_location);
	location->has_origin = origin;
	while (origin && location->origin < CTF_SCOPE_COUNT &&
	       !says(origin, fragment_scopes[location->origin].origin))
		location->origin++;
	location->count = length_of(path);
	const char **names = arena_alloc(arena, location->count + 1, sizeof(*names));
	for (size_t i = 0; i < location->count; i++)
		names[i] = item_of(path, i) ? arena_strdup(arena, json_object_get_string(item_of(path, i)))
					    : NULL;
	location->names = names;
	if (location->origin == CTF_SCOPE_COUNT || !location->count)
		fragments_fail(parser, ERROR_DAMAGED, "'%s' has an unknown origin, or no path", key);
	return location;
}

static void parse_bits(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	uint64_t bits = fragments_count(parser, class, "length", 0);
	json_object *order = fragments_get(parser, class, "byte-order", json_type_string, true);
	bool is_big = says(order, "big-endian");
	if (!bits || (!is_big && !says(order, "little-endian")))
		fragments_fail(parser, ERROR_DAMAGED, "a number lacks a length, or a known byte order");
	if (bits > CTF_BITS_LIMIT)
		fragments_fail(parser, ERROR_UNSUPPORTED, "the number has too many bits");
	type->bits = (uint32_t)bits;
	type->byte_order = is_big ? CTF_BIG_ENDIAN : CTF_LITTLE_ENDIAN;
	type->alignment = alignment_of(parser, class, "alignment");
	if (says(json_object_object_get(class, "bit-order"), is_big ? "first-to-last" : "last-to-first"))
		type->coding = CTF_CODING_REVERSED;
}

static void parse_bit_array(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	parse_bits(parser, class, type);
	type->is_hex = true;
}

static void parse_mappings(struct fragments *parser, json_object *mappings, struct ctf_type *type)
{
	scoped_vec label_list labels = { 0 };
	json_object_object_foreach(mappings, name, ranges) add_ranges(
		parser, ranges,
		strcmp(name, FRAGMENT_EMPTY_LABEL) ? arena_strdup(&parser->metadata->arena, name) : "",
		&labels);
	type->kind = labels.count ? CTF_ENUM : CTF_INTEGER;
	type->labels = arena_copy_vec(&parser->metadata->arena, &labels);
	type->count = labels.count;
}

/* A timestamp gets the bits of both its roles here, and the layout keeps the one for its scope. */
static void parse_meaning(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	type->is_hex = fragments_count(parser, class, "preferred-display-base", 10) == 16;
	json_object *mappings = fragments_get(parser, class, "mappings", json_type_object, false);
	if (mappings)
		parse_mappings(parser, mappings, type);
	json_object *roles = fragments_get(parser, class, "roles", json_type_array, false);
	for (size_t i = 0; i < length_of(roles); i++) {
		for (unsigned role = 0; role < CTF_ROLE_COUNT; role++)
			type->roles |= (fragment_roles[role] && says(item_of(roles, i), fragment_roles[role]))
				       << role;
	}
	if (type->kind == CTF_ENUM &&
	    says(fragments_attribute(class, FRAGMENT_NAMESPACE, FRAGMENT_KIND), CTF_STATUS_TYPE))
		type->kind = CTF_STATUS;
	int guess = json_object_get_int(fragments_attribute(class, FRAGMENT_NAMESPACE, FRAGMENT_GUESS));
	type->guess = type->bits == 64 && guess > 0 && guess < WIDTH_GUESS_COUNT ? guess : 0;
}

static void parse_integer(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	if (type->coding != CTF_CODING_LEB128)
		parse_bits(parser, class, type);
	parse_meaning(parser, class, type);
}

/* The size of the exponent is what IEEE 754 gives each interchange format. */
static void parse_float(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	parse_bits(parser, class, type);
	uint32_t bits = type->bits;
	if (bits != 16 && bits != 32 && bits != 64 && (bits < 128 || bits % 32))
		return fragments_fail(parser, ERROR_DAMAGED, "no floating-point number has %" PRIu32 " bits",
				      bits);
	type->exponent_bits = bits == 16 ? 5 : bits == 32 ? 8 : (uint32_t)lround(4 * log2(bits)) - 13;
	if (type->exponent_bits > CTF_EXPONENT_LIMIT)
		fragments_fail(parser, ERROR_UNSUPPORTED, "the number has too many bits");
}

static void parse_encoding(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	static const char *const names[] = { "utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be" };
	const char *name = fragments_text(parser, class, "encoding", names[0]);
	if (!texts_include(names, COUNT_OF(names), name))
		fragments_fail(parser, ERROR_DAMAGED, "unknown encoding '%s'", name);
	type->unit_size = starts_with(name, "utf-16") ? 2 : starts_with(name, "utf-32") ? 4 : 0;
	type->byte_order = strstr(name, "be") ? CTF_BIG_ENDIAN : CTF_LITTLE_ENDIAN;
}

static void parse_length(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	if (starts_with(fragments_text(parser, class, "type", NULL), "dynamic"))
		type->location = location_of(parser, class, "length-field-location");
	else if (fragments_get(parser, class, "length", json_type_int, true))
		type->count = fragments_count(parser, class, "length", 0);
}

#define BYTE(role)                                                           \
	{                                                                    \
		CTF_INTEGER, 8, 8, .is_character = true, .byte_role = (role) \
	}

static void parse_string(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	static const struct ctf_type character = BYTE(0);
	parse_encoding(parser, class, type);
	parse_length(parser, class, type);
	type->element = &character;
}

static void parse_blob(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	static const struct ctf_type of_data = BYTE(BYTE_OF_DATA), of_text = BYTE(BYTE_OF_TEXT);
	parse_length(parser, class, type);
	bool is_text =
		says(fragments_attribute(class, FRAGMENT_NAMESPACE, FRAGMENT_KIND), CTF_TEXT_BYTE_TYPE);
	type->element = is_text ? &of_text : &of_data;
}

static void parse_array(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	parse_length(parser, class, type);
	type->element = fragments_field_class(parser, json_object_object_get(class, "element-field-class"));
	type->alignment = MAX(alignment_of(parser, class, "minimum-alignment"), type->element->alignment);
}

/* The layout takes one underscore off an identifier, as TSDL demands, so each name gets one here. */
static struct ctf_member member_of(struct fragments *parser, json_object *given, bool is_option)
{
	struct arena *arena = &parser->metadata->arena;
	struct ctf_member member = { .name = fragments_text(parser, given, "name", is_option ? "" : NULL) };
	json_object *identifier = fragments_attribute(given, FRAGMENT_NAMESPACE, FRAGMENT_IDENTIFIER);
	member.identifier = identifier ? arena_strdup(arena, json_object_get_string(identifier))
				       : arena_format(arena, "_%s", member.name);
	member.type = fragments_field_class(parser, json_object_object_get(given, "field-class"));
	if (is_option) {
		scoped_vec label_list ranges = { 0 };
		add_ranges(parser, json_object_object_get(given, "selector-field-ranges"), member.name,
			   &ranges);
		member.ranges = arena_copy_vec(arena, &ranges);
		member.range_count = ranges.count;
	}
	return member;
}

static void parse_members(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	bool is_variant = type->kind == CTF_VARIANT;
	json_object *given = fragments_get(parser, class, is_variant ? "options" : "member-classes",
					   json_type_array, is_variant);
	type->count = length_of(given);
	struct ctf_member *members = arena_alloc(&parser->metadata->arena, type->count + 1, sizeof(*members));
	type->members = members;
	type->location = is_variant ? location_of(parser, class, "selector-field-location") : NULL;
	type->alignment = alignment_of(parser, class, "minimum-alignment");
	for (size_t i = 0; i < type->count; i++) {
		members[i] = member_of(parser, item_of(given, i), is_variant);
		type->alignment = is_variant ? 1 : MAX(type->alignment, members[i].type->alignment);
	}
}

static void parse_optional(struct fragments *parser, json_object *class, struct ctf_type *type)
{
	scoped_vec label_list ranges = { 0 };
	json_object *given = json_object_object_get(class, "selector-field-ranges");
	if (given)
		add_ranges(parser, given, "", &ranges);
	else
		vec_push(&ranges, (struct ctf_label){ "", 1, UINT64_MAX });
	type->labels = arena_copy_vec(&parser->metadata->arena, &ranges);
	type->count = ranges.count;
	type->location = location_of(parser, class, "selector-field-location");
	type->element = fragments_field_class(parser, json_object_object_get(class, "field-class"));
}

static const struct {
	const char *name;
	void (*parse)(struct fragments *parser, json_object *class, struct ctf_type *type);
	struct ctf_type start;
} classes[] = {
	{ "fixed-length-bit-array", parse_bit_array, { .kind = CTF_INTEGER } },
	{ "fixed-length-bit-map", parse_bit_array, { .kind = CTF_INTEGER } },
	{ "fixed-length-boolean", parse_bits, { .kind = CTF_BOOL } },
	{ "fixed-length-unsigned-integer", parse_integer, { .kind = CTF_INTEGER } },
	{ "fixed-length-signed-integer", parse_integer, { CTF_INTEGER, .is_signed = true } },
	{ "fixed-length-floating-point-number", parse_float, { .kind = CTF_FLOAT } },
	{ "variable-length-unsigned-integer",
	  parse_integer,
	  { CTF_INTEGER, 64, 8, .coding = CTF_CODING_LEB128 } },
	{ "variable-length-signed-integer",
	  parse_integer,
	  { CTF_INTEGER, 64, 8, .is_signed = true, .coding = CTF_CODING_LEB128 } },
	{ "null-terminated-string", parse_encoding, { CTF_STRING, .alignment = 8 } },
	{ "static-length-string", parse_string, { CTF_ARRAY, .alignment = 8 } },
	{ "dynamic-length-string", parse_string, { CTF_ARRAY, .alignment = 8 } },
	{ "static-length-blob", parse_blob, { CTF_ARRAY, .alignment = 8 } },
	{ "dynamic-length-blob", parse_blob, { CTF_ARRAY, .alignment = 8 } },
	{ "static-length-array", parse_array, { .kind = CTF_ARRAY } },
	{ "dynamic-length-array", parse_array, { .kind = CTF_ARRAY } },
	{ "structure", parse_members, { .kind = CTF_STRUCT } },
	{ "variant", parse_members, { .kind = CTF_VARIANT } },
	{ "optional", parse_optional, { CTF_OPTIONAL, .alignment = 1 } },
};

const struct ctf_type *fragments_field_class(struct fragments *parser, json_object *class)
{
	static const struct ctf_type no_type = { CTF_STRUCT, .alignment = 1 };
	if (json_object_is_type(class, json_type_string)) {
		const char *name = json_object_get_string(class);
		uintptr_t alias = map_get(&parser->metadata->type_names, hash_text(0, name));
		if (!alias)
			fragments_fail(parser, ERROR_DAMAGED, "unknown alias '%s'", name);
		return alias ? (const struct ctf_type *)alias : &no_type;
	}
	json_object *name = fragments_get(parser, class, "type", json_type_string, true);
	for (size_t i = 0; !parser->error && i < COUNT_OF(classes); i++) {
		if (!says(name, classes[i].name))
			continue;
		struct ctf_type *type =
			arena_copy(&parser->metadata->arena, &classes[i].start, 1, sizeof(*type));
		classes[i].parse(parser, class, type);
		return type;
	}
	fragments_fail(parser, ERROR_DAMAGED, "CTF 2 has no field class '%s'",
		       json_object_get_string(name) ?: "");
	return &no_type;
}
