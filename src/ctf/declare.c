/*
 * Each distinct enum, struct and optional type is declared once, under an alias, so that thousands of events
 * take a line or two each.
 */
#include "ctf/declare.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/file.h"
#include "base/quantity.h"
#include "ctf/name.h"
#include "model/record.h"

void ctf_declarations_deinit(struct ctf_declarations *declarations)
{
	buffer_deinit(&declarations->text);
	map_deinit(&declarations->aliases);
}

static void put_quoted(struct buffer *out, const char *text)
{
	buffer_append_text(out, "\"");
	for (; *text; text++) {
		if (*text == '"' || *text == '\\' || *text == '\n')
			buffer_append_text(out, "\\");
		buffer_append(out, *text == '\n' ? "n" : text, 1);
	}
	buffer_append_text(out, "\"");
}

static void put_status(struct buffer *out, enum value_status status)
{
	for (const char *at = value_status_name(status); *at; at++)
		buffer_append(out, *at == ' ' ? "_" : at, 1);
}

static void put_integer(struct buffer *out, const struct type *type)
{
	if (type->guess)
		buffer_format(out, CTF_GUESSED_TYPE "%d", type->guess);
	else if (type->role)
		buffer_append_text(out, type->role == BYTE_OF_TEXT ? CTF_TEXT_BYTE_TYPE : CTF_DATA_BYTE_TYPE);
	else if (type->is_text || (type->is_hex && type->is_signed))
		buffer_format(out, "integer { size = %u; align = 8; signed = %s; %s%s}", type->size * 8,
			      type->is_signed ? "true" : "false", type->is_hex ? "base = 16; " : "",
			      type->is_text ? "encoding = UTF8; " : "");
	else
		buffer_format(out, "%c%u", type->is_hex ? 'x' : type->is_signed ? 's' : 'u', type->size * 8);
}

static size_t alias_of(struct ctf_declarations *declarations, const struct type *type);
static void put_compound(struct ctf_declarations *declarations, struct buffer *out, const struct type *type);

/* Whether a variant's member can go without the leading underscore. No keyword begins with a capital. */
static bool is_bare_option(const char *name)
{
	static const char plain[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	return *name >= 'A' && *name <= 'Z' && !name[strspn(name, plain)];
}

/* babeltrace2 2.0 strips one more underscore from an alias's member names at each use. So a type with such
 * names is written out in place, as is one that holds a sequence. */
static bool survives_alias(const struct type *type)
{
	for (size_t i = 0; type_has_members(type) && i < type->count; i++) {
		if (!(type->kind == TYPE_VARIANT ? is_bare_option
						 : ctf_name_begins_plainly)(type->members[i].name) ||
		    !survives_alias(type->members[i].type))
			return false;
	}
	return type->kind != TYPE_SEQUENCE && (!type->element || survives_alias(type->element));
}

/* Writes "TYPE IDENTIFIER[COUNT]; ". `out` must not be `declarations->text`, which may gain aliases. */
static void put_member(struct ctf_declarations *declarations, struct buffer *out, const struct type *type,
		       const char *identifier)
{
	const struct type *element = type;
	while (element->kind == TYPE_ARRAY)
		element = element->element;
	if (element->kind == TYPE_INTEGER || (element->kind == TYPE_ENUM && !element->count))
		put_integer(out, element);
	else if (element->kind == TYPE_FLOAT)
		buffer_format(out, "f%u", element->size * 8);
	else if (element->kind == TYPE_BOOL)
		buffer_append_text(out, CTF_BOOL_TYPE);
	else if (element->kind == TYPE_STRING)
		buffer_append_text(out, "string");
	else if (survives_alias(element))
		buffer_format(out, "type%zu", alias_of(declarations, element));
	else
		put_compound(declarations, out, element);
	buffer_format(out, " %s", identifier);
	for (; type->kind == TYPE_ARRAY; type = type->element)
		buffer_format(out, "[%zu]", type->count);
	buffer_append_text(out, "; ");
}

/* babeltrace2 mistakes a field `a` for a duplicate of an earlier `_a`, since `a` is declared as `_a`. */
static bool hides_later_sibling(const struct field *fields, size_t count, size_t index)
{
	for (size_t i = index + 1; fields[index].name[0] == '_' && i < count; i++) {
		if (!strcmp(fields[index].name + 1, fields[i].name))
			return true;
	}
	return false;
}

static bool has_field(const struct field *fields, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(fields[i].name, name))
			return true;
	}
	return false;
}

/* The length is a field of its own, named as LTTng names it unless that would clash. */
static void put_sequence(struct ctf_declarations *declarations, struct buffer *out,
			 const struct field *fields, size_t count, size_t index, struct buffer *identifier)
{
	scoped(buffer_deinit) struct buffer name = { 0 };
	scoped(buffer_deinit) struct buffer length = { 0 };
	buffer_format(&name, "_%s_length", fields[index].name);
	while (has_field(fields, count, buffer_text(&name)))
		buffer_append_text(&name, "_");
	ctf_name_encode(&length, buffer_text(&name),
			*fields[index].name == '_' ||
				has_field(fields + index, count - index, buffer_text(&name) + 1));
	put_member(declarations, out, type_integer(sizeof(uint32_t), false), buffer_text(&length));
	buffer_format(identifier, "[%s]", buffer_text(&length));
	put_member(declarations, out, fields[index].type->element, buffer_text(identifier));
}

static void put_members(struct ctf_declarations *declarations, struct buffer *out, const struct field *fields,
			size_t count)
{
	scoped(buffer_deinit) struct buffer identifier = { 0 };
	for (size_t i = 0; i < count; i++) {
		identifier.size = 0;
		ctf_name_encode(&identifier, fields[i].name, hides_later_sibling(fields, count, i));
		if (fields[i].type->kind == TYPE_SEQUENCE && !fields[i].type->hides_count)
			put_sequence(declarations, out, fields, count, i, &identifier);
		else
			put_member(declarations, out, fields[i].type, buffer_text(&identifier));
	}
}

static void put_struct(struct ctf_declarations *declarations, struct buffer *out, const struct field *fields,
		       size_t count)
{
	buffer_append_text(out, "struct { ");
	put_members(declarations, out, fields, count);
	buffer_append_text(out, "}");
}

static void put_enum_value(struct buffer *out, const struct type *type, const char *before, uint64_t value)
{
	if (type->is_signed)
		buffer_format(out, "%s%" PRId64, before, (int64_t)value);
	else
		buffer_format(out, "%s%" PRIu64, before, value & UINT64_MAX >> (64 - 8 * type->size));
}

static void put_enum(struct buffer *out, const struct type *type)
{
	buffer_append_text(out, "enum : ");
	put_integer(out, type);
	for (size_t i = 0; i < type->count; i++) {
		buffer_append_text(out, i ? ", " : " { ");
		const struct enumerator *enumerator = &type->enumerators[i];
		put_quoted(out, enumerator->name);
		put_enum_value(out, type, " = ", enumerator->value);
		if (enumerator->span)
			put_enum_value(out, type, " ... ", enumerator->value + enumerator->span);
	}
	buffer_append_text(out, " }");
}

static void put_optional(struct ctf_declarations *declarations, struct buffer *out, const struct type *type)
{
	buffer_append_text(out, "struct { " CTF_STATUS_TYPE " status; variant <status> { ");
	for (enum value_status status = VALUE_OK; status <= VALUE_TRUNCATED; status++)
		put_member(declarations, out, type->element, value_status_name(status));
	for (enum value_status status = VALUE_TRUNCATED + 1; status < VALUE_STATUS_COUNT; status++) {
		buffer_append_text(out, "none ");
		put_status(out, status);
		buffer_append_text(out, "; ");
	}
	buffer_append_text(out, "} value; }");
}

static void put_wrapped_sequence(struct ctf_declarations *declarations, struct buffer *out,
				 const struct type *type)
{
	buffer_append_text(out, "struct { u32 " CTF_COUNT_FIELD "; ");
	put_member(declarations, out, type->element, CTF_ELEMENTS_FIELD "[" CTF_COUNT_FIELD "]");
	buffer_append_text(out, "}");
}

/* babeltrace2 wants each label of the tag spelt exactly as its option's identifier is. */
static void put_variant(struct ctf_declarations *declarations, struct buffer *out, const struct type *type)
{
	scoped(buffer_deinit) struct buffer options = { 0 };
	scoped(buffer_deinit) struct buffer identifier = { 0 };
	buffer_format(out, "struct { enum : u%u {", 8 * type->size);
	for (size_t i = 0; i < type->count; i++) {
		identifier.size = 0;
		if (is_bare_option(type->members[i].name))
			buffer_append_text(&identifier, type->members[i].name);
		else
			ctf_name_encode(&identifier, type->members[i].name, false);
		buffer_format(out, "%s \"%s\" = %zu", i ? "," : "", buffer_text(&identifier), i);
		put_member(declarations, &options, type->members[i].type, buffer_text(&identifier));
	}
	buffer_format(out, " } " CTF_TAG_FIELD "; variant <" CTF_TAG_FIELD "> { %s} " CTF_HELD_FIELD "; }",
		      buffer_text(&options));
}

static void put_compound(struct ctf_declarations *declarations, struct buffer *out, const struct type *type)
{
	if (type->kind == TYPE_ENUM)
		put_enum(out, type);
	else if (type->kind == TYPE_STRUCT)
		put_struct(declarations, out, type->members, type->count);
	else if (type->kind == TYPE_VARIANT)
		put_variant(declarations, out, type);
	else if (type->kind == TYPE_SEQUENCE)
		put_wrapped_sequence(declarations, out, type);
	else
		put_optional(declarations, out, type);
}

static size_t alias_of(struct ctf_declarations *declarations, const struct type *type)
{
	uint64_t hash = type_hash(0, type);
	size_t alias = map_get(&declarations->aliases, hash);
	if (alias)
		return alias;
	scoped(buffer_deinit) struct buffer body = { 0 };
	put_compound(declarations, &body, type);
	alias = declarations->aliases.count + 1;
	map_put(&declarations->aliases, hash, alias);
	buffer_format(&declarations->text, "typealias %s := type%zu;\n", buffer_text(&body), alias);
	return alias;
}

/* Whether it has a variant or a sequence, which refers to an earlier field. */
static bool holds_reference(const struct type *type)
{
	for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count; i++) {
		if (holds_reference(type->members[i].type))
			return true;
	}
	return type->kind == TYPE_OPTIONAL || type->kind == TYPE_SEQUENCE || type->kind == TYPE_VARIANT ||
	       (type->element && holds_reference(type->element));
}

void ctf_declare_event(struct ctf_declarations *declarations, uint32_t id,
		       const struct event_description *event)
{
	scoped(buffer_deinit) struct buffer body = { 0 };
	put_quoted(&body, event->name);
	buffer_format(&body, "; id = %" PRIu32 "; stream_id = 0;", id);
	if (event->has_log_level)
		buffer_format(&body, " loglevel = %u;", event->log_level);
	scoped(buffer_deinit) struct buffer uri = { 0 };
	if (event->entry_field_count)
		buffer_format(&uri, CTF_ENTRY_SCHEME "%zu;", event->entry_field_count);
	if (event->format)
		buffer_format(&uri, CTF_FORMAT_SCHEME "%s", event->format);
	else if (event->count_note)
		buffer_format(&uri, CTF_COUNT_NOTE_SCHEME "%s", event->count_note);
	if (uri.size) {
		buffer_append_text(&body, " model.emf.uri = ");
		put_quoted(&body, buffer_text(&uri));
		buffer_append_text(&body, ";");
	}
	/* babeltrace2 2.0 aborts on a reference in a context, so such a context becomes the first field. */
	struct type context = { .kind = TYPE_STRUCT,
				.count = event->context_count,
				.members = event->context };
	bool is_moved = holds_reference(&context);
	if (context.count && !is_moved) {
		buffer_append_text(&body, " context := ");
		put_struct(declarations, &body, event->context, event->context_count);
		buffer_append_text(&body, ";");
	}
	buffer_append_text(&body, " fields := struct { ");
	if (is_moved)
		put_member(declarations, &body, &context, CTF_CONTEXT_FIELD);
	put_members(declarations, &body, event->fields, event->field_count);
	buffer_format(&declarations->text, "event { name = %s}; };\n", buffer_text(&body));
}

static void put_basic_types(struct buffer *out)
{
	for (unsigned bits = 8; bits <= 64; bits *= 2) {
		buffer_format(
			out,
			"typealias integer { size = %u; align = 8; signed = false; } := u%u;\n"
			"typealias integer { size = %u; align = 8; signed = true; } := s%u;\n"
			"typealias integer { size = %u; align = 8; signed = false; base = 16; } := x%u;\n",
			bits, bits, bits, bits, bits, bits);
	}
	for (enum width_guess guess = WIDTH_MAYBE_INT; guess < WIDTH_GUESS_COUNT; guess++)
		buffer_format(
			out,
			"typealias integer { size = 64; align = 8; signed = true; } := " CTF_GUESSED_TYPE
			"%d;\n",
			guess);
	buffer_append_text(
		out,
		"typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := f32;\n"
		"typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64;\n"
		"typealias integer { size = 8; align = 8; encoding = UTF8; } := " CTF_TEXT_BYTE_TYPE ";\n"
		"typealias integer { size = 8; align = 8; base = 16; } := " CTF_DATA_BYTE_TYPE ";\n"
		"typealias struct { } := none;\n"
		"typealias enum : u8 { \"false\" = 0, \"true\" = 1 } := " CTF_BOOL_TYPE ";\n"
		"typealias enum : u8 {");
	for (enum value_status status = VALUE_OK; status < VALUE_STATUS_COUNT; status++) {
		buffer_append_text(out, status ? ", " : " ");
		put_status(out, status);
		buffer_format(out, " = %d", status);
	}
	buffer_append_text(out, " } := " CTF_STATUS_TYPE ";\n\n");
}

static void put_trace(struct buffer *out, const uint8_t uuid[CTF_UUID_SIZE])
{
	buffer_append_text(out, "trace {\n\tmajor = 1;\n\tminor = 8;\n\tbyte_order = le;\n\tuuid = \"");
	for (size_t i = 0; i < CTF_UUID_SIZE; i++)
		buffer_format(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
	buffer_append_text(out, "\";\n\tpacket.header := struct { x32 magic; u8 uuid[16]; u32 stream_id; "
				"u64 stream_instance_id; };\n};\n\n");
}

/* Trace Compass chooses the names of events and fields that it looks for by the tracer and its version. */
static void put_kernel_environment(struct buffer *out, const struct utsname *system)
{
	buffer_append_text(out, ";\n\tdomain = \"kernel\";\n\tsysname = \"Linux\";\n\tkernel_release = ");
	put_quoted(out, system->release);
	buffer_append_text(out, ";\n\tkernel_version = ");
	put_quoted(out, system->version);
	buffer_append_text(out, ";\n\ttracer_name = \"lttng-modules\";\n\ttracer_major = 2;\n"
				"\ttracer_minor = 13;\n\ttracer_patchlevel = 0;\n"
				"\t" CTF_ENV_VERSION " = \"" SONDE_VERSION "\";\n");
}

static void put_environment(struct buffer *out, enum ctf_domain domain, const struct ctf_clock *clock)
{
	struct utsname system = { 0 };
	uname(&system);
	time_t seconds = (time_t)(clock->start_wall_ns / SECOND);
	struct tm parts;
	char date[32];
	strftime(date, sizeof(date), "%Y%m%dT%H%M%S+0000", gmtime_r(&seconds, &parts));
	buffer_append_text(out, "env {\n\thostname = ");
	put_quoted(out, system.nodename);
	if (domain == CTF_DOMAIN_KERNEL)
		put_kernel_environment(out, &system);
	else
		buffer_append_text(out, ";\n\tdomain = \"ust\";\n\ttracer_name = \"" CTF_TRACER_NAME "\";\n"
					"\ttracer_version = \"" SONDE_VERSION "\";\n");
	buffer_format(out,
		      "\ttrace_creation_datetime = \"%s\";\n"
		      "\t" CTF_ENV_LAYOUT " = %d;\n"
		      "\t" CTF_ENV_MARKS_CLOSE " = 1;\n"
		      "\t" CTF_ENV_START " = %" PRIu64 ";\n};\n\n",
		      date, CTF_LAYOUT_VERSION, clock->start_value);
}

static void put_clock(struct buffer *out, const struct ctf_clock *clock)
{
	/* CTF wants the time at which the clock read 0, as seconds since 1970 and remaining cycles. */
	__int128 frequency = clock->frequency;
	__int128 zero = clock->start_wall_ns * frequency / SECOND - clock->start_value;
	__int128 cycles = (zero % frequency + frequency) % frequency;
	/* The boot id tells readers which traces come from one machine. */
	scoped_free char *boot = file_first_line("/proc/sys/kernel/random/boot_id");
	buffer_append_text(out, "clock {\n\tname = \"monotonic\";\n");
	if (boot && strlen(boot) == 2 * CTF_UUID_SIZE + 4 && !boot[strspn(boot, "0123456789abcdef-")])
		buffer_format(out, "\tuuid = \"%s\";\n", boot);
	buffer_append_text(out, "\tdescription = ");
	put_quoted(out, clock->description ? clock->description : "");
	buffer_format(
		out,
		";\n\tfreq = %" PRIu64 ";\n\toffset_s = %" PRId64 ";\n\toffset = %" PRIu64 ";\n"
		"\tabsolute = true;\n};\n\n"
		"typealias integer { size = 32; align = 8; map = clock.monotonic.value; } := time32;\n"
		"typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time64;\n\n",
		clock->frequency, (int64_t)((zero - cycles) / frequency), (uint64_t)cycles);
}

/*
 * babeltrace2 warns about any field of an event header that is neither a time nor named `id`, and takes the
 * last `id` as the event's. So the pid and tid are process.id and thread.id, and they come before the event's
 * id, here and in struct record_long.
 */
static void put_stream(struct buffer *out)
{
	buffer_format(out,
		      "stream {\n"
		      "\tid = 0;\n"
		      "\tpacket.context := struct {\n"
		      "\t\ttime64 timestamp_begin;\n"
		      "\t\ttime64 timestamp_end;\n"
		      "\t\tu64 content_size;\n"
		      "\t\tu64 packet_size;\n"
		      "\t\tu64 events_discarded;\n"
		      "\t\tu32 cpu_id;\n"
		      "\t};\n"
		      "\tevent.header := struct {\n"
		      "\t\tenum : u16 { compact = 0 ... %d, extended = %d } id;\n"
		      "\t\tvariant <id> {\n"
		      "\t\t\tstruct { time32 timestamp; } compact;\n"
		      "\t\t\tstruct {\n"
		      "\t\t\t\tstruct { u32 id; } " CTF_PROCESS_FIELD ";\n"
		      "\t\t\t\tstruct { u32 id; } " CTF_THREAD_FIELD ";\n"
		      "\t\t\t\tu32 id;\n"
		      "\t\t\t\ttime64 timestamp;\n"
		      "\t\t\t} extended;\n"
		      "\t\t} v;\n"
		      "\t};\n"
		      "};\n\n",
		      RECORD_PADDING - 1, RECORD_LONG);
}

void ctf_declare_trace(struct ctf_declarations *declarations, const uint8_t uuid[CTF_UUID_SIZE],
		       enum ctf_domain domain, const struct ctf_clock *clock)
{
	struct buffer *out = &declarations->text;
	buffer_append_text(out, "/* CTF 1.8 */\n\n");
	put_basic_types(out);
	put_trace(out, uuid);
	put_environment(out, domain, clock);
	put_clock(out, clock);
	put_stream(out);
}
