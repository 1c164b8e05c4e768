/*
 * Going through TSDL keeps one description of Sonde's types, in declare.c. What TSDL says by the names of
 * aliases and by comments is said here by attributes, so that the reader gets the same types from both. In
 * Sonde's metadata a length or a tag is always an earlier member of the same struct.
 */
#include "ctf/translate.h"

#include "base/text.h"
#include "ctf/fragments.h"
#include "ctf/layout.h"
#include "ctf/name.h"
#include "model/type.h"

#define NOTE_START "/* sonde:"

/* Where a type stands. `field` is set only in the scopes that have roles. */
struct position {
	const struct ctf_type *around; /* the nearest struct */
	const struct ctf_field *field;
};

void ctf_translator_deinit(struct ctf_translator *translator)
{
	ctf_metadata_deinit(&translator->metadata);
	map_deinit(&translator->aliases);
}

static json_object *text_of(const char *text)
{
	scoped_free char *valid = text_as_utf8(text);
	return json_object_new_string(valid);
}

/* Each of these returns the object. */
static json_object *put(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return object;
}

static json_object *put_count(json_object *object, const char *key, uint64_t count)
{
	return put(object, key, json_object_new_uint64(count));
}

static json_object *append(json_object *array, json_object *item)
{
	json_object_array_add(array, item);
	return array;
}

static json_object *typed(const char *type)
{
	return put(checked_allocation(json_object_new_object()), "type", text_of(type));
}

/* Returns a property, which is made if it is absent. */
static json_object *part_of(json_object *object, const char *key, json_object *(*create)(void))
{
	if (!json_object_object_get(object, key))
		put(object, key, create());
	return json_object_object_get(object, key);
}

static json_object *put_attribute(json_object *object, const char *namespace, const char *key,
				  json_object *value)
{
	put(part_of(part_of(object, "attributes", json_object_new_object), namespace, json_object_new_object),
	    key, value);
	return object;
}

static void emit(struct buffer *out, json_object *fragment)
{
	buffer_format(out, "%c%s\n", FRAGMENT_SEPARATOR,
		      json_object_to_json_string_ext(fragment, JSON_C_TO_STRING_PLAIN |
								       JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(fragment);
}

static json_object *alias(const char *name, json_object *class)
{
	return put(put(typed("field-class-alias"), "name", text_of(name)), "field-class", class);
}

static json_object *range_of(const struct ctf_label *label, bool is_signed)
{
	json_object *range = json_object_new_array();
	for (int i = 0; i < 2; i++) {
		uint64_t bound = i ? label->high : label->low;
		append(range,
		       is_signed ? json_object_new_int64((int64_t)bound) : json_object_new_uint64(bound));
	}
	return range;
}

static char *plain_name(const char *identifier)
{
	scoped_free char *name = xstrdup(identifier + (*identifier == '_'));
	ctf_name_unescape(name);
	return text_as_utf8(name);
}

/* A member has the name that its user gave it, unless an earlier one has that too. The caller frees it. */
static char *name_of(const struct ctf_type *owner, const struct ctf_member *member)
{
	scoped_free char *name = plain_name(member->identifier);
	bool may_repeat = strstr(member->identifier, "_x") || starts_with(name, "sonde_");
	for (const struct ctf_member *other = owner->members; may_repeat && other < member; other++) {
		scoped_free char *taken = plain_name(other->identifier);
		if (!strcmp(taken, name))
			return xformat("%s_%zu", name, (size_t)(member - owner->members));
	}
	return take(name);
}

static const struct ctf_member *referent_of(const struct ctf_type *type, const struct ctf_type *around)
{
	const struct ctf_member *member = around->members;
	while (member + 1 < around->members + around->count &&
	       strcmp(member->identifier, type->reference) != 0)
		member++;
	return member;
}

static json_object *location_of(const struct ctf_type *type, const struct ctf_type *around)
{
	scoped_free char *name = name_of(around, referent_of(type, around));
	return put(json_object_new_object(), "path", append(json_object_new_array(), text_of(name)));
}

static json_object *class_of(struct ctf_translator *translator, const struct ctf_type *type,
			     struct position at);

static json_object *number_class(const struct ctf_type *type, const struct ctf_field *field)
{
	json_object *class = typed(type->kind == CTF_FLOAT  ? "fixed-length-floating-point-number"
				   : type->kind == CTF_BOOL ? "fixed-length-boolean"
				   : type->is_signed	    ? "fixed-length-signed-integer"
							    : "fixed-length-unsigned-integer");
	put_count(put_count(class, "length", type->bits), "alignment", type->alignment);
	put(class, "byte-order", text_of("little-endian"));
	if (type->is_hex)
		put_count(class, "preferred-display-base", 16);
	for (size_t i = 0; type->kind != CTF_BOOL && i < type->count; i++) {
		scoped_free char *name =
			text_as_utf8(*type->labels[i].name ? type->labels[i].name : FRAGMENT_EMPTY_LABEL);
		append(part_of(part_of(class, "mappings", json_object_new_object), name,
			       json_object_new_array),
		       range_of(&type->labels[i], type->is_signed));
	}
	if (field && fragment_roles[field->role])
		put(class, "roles", append(json_object_new_array(), text_of(fragment_roles[field->role])));
	if (type->kind == CTF_STATUS)
		put_attribute(class, FRAGMENT_NAMESPACE, FRAGMENT_KIND, text_of(CTF_STATUS_TYPE));
	if (type->guess)
		put_attribute(class, FRAGMENT_NAMESPACE, FRAGMENT_GUESS, json_object_new_int(type->guess));
	return class;
}

static json_object *array_class(struct ctf_translator *translator, const struct ctf_type *type,
				struct position at)
{
	const struct ctf_type *element = type->element;
	bool is_uuid = at.field && !strcmp(at.field->name, "uuid");
	bool is_bytes =
		is_uuid || (element->kind == CTF_INTEGER && element->is_character && element->bits == 8);
	scoped_free char *name = xformat("%s-length-%s", type->reference ? "dynamic" : "static",
					 !is_bytes			 ? "array"
					 : is_uuid || element->byte_role ? "blob"
									 : "string");
	json_object *class = typed(name);
	if (type->reference)
		put(class, "length-field-location", location_of(type, at.around));
	else
		put_count(class, "length", type->count);
	if (!is_bytes)
		put(class, "element-field-class",
		    class_of(translator, element, (struct position){ .around = at.around }));
	if (is_uuid)
		put(class, "roles", append(json_object_new_array(), text_of("metadata-stream-uuid")));
	if (is_bytes && element->byte_role == BYTE_OF_TEXT) {
		put(class, "media-type", text_of("text/plain"));
		put_attribute(class, FRAGMENT_NAMESPACE, FRAGMENT_KIND, text_of(CTF_TEXT_BYTE_TYPE));
	}
	return class;
}

static json_object *member_class(struct ctf_translator *translator, const struct ctf_type *owner,
				 const struct ctf_member *member, struct position at)
{
	scoped_free char *name = name_of(owner, member);
	json_object *class = put(json_object_new_object(), "name", text_of(name));
	put(class, "field-class", class_of(translator, member->type, at));
	if (*member->identifier != '_' || strcmp(member->identifier + 1, name) != 0)
		put_attribute(class, FRAGMENT_NAMESPACE, FRAGMENT_IDENTIFIER, text_of(member->identifier));
	return class;
}

static json_object *struct_class(struct ctf_translator *translator, const struct ctf_type *type,
				 struct position at)
{
	json_object *members = json_object_new_array();
	for (size_t i = 0; i < type->count; i++)
		append(members,
		       member_class(translator, type, &type->members[i],
				    (struct position){ type, at.field ? &at.field->members[i] : NULL }));
	return put(typed("structure"), "member-classes", members);
}

static json_object *variant_class(struct ctf_translator *translator, const struct ctf_type *type,
				  struct position at)
{
	const struct ctf_type *tag = referent_of(type, at.around)->type;
	json_object *options = json_object_new_array();
	for (const struct ctf_member *member = type->members; member < type->members + type->count;
	     member++) {
		for (const struct ctf_label *label = tag->labels; label < tag->labels + tag->count; label++) {
			if (strcmp(label->name, member->identifier) != 0)
				continue;
			struct position within = { at.around,
						   at.field ? ctf_field_choice(at.field, label->low)->field
							    : NULL };
			append(options,
			       put(member_class(translator, type, member, within), "selector-field-ranges",
				   append(json_object_new_array(), range_of(label, tag->is_signed))));
		}
	}
	return put(put(typed("variant"), "selector-field-location", location_of(type, at.around)), "options",
		   options);
}

/* Numbers and structs are declared once, under an alias, unless they may have a role. */
static json_object *class_of(struct ctf_translator *translator, const struct ctf_type *type,
			     struct position at)
{
	if (type->kind == CTF_STRING)
		return typed("null-terminated-string");
	if (type->kind == CTF_ARRAY || type->kind == CTF_VARIANT)
		return (type->kind == CTF_ARRAY ? array_class : variant_class)(translator, type, at);
	bool is_inline = at.field || !at.around;
	size_t number = is_inline ? 0 : map_get(&translator->aliases, (uintptr_t)type);
	json_object *class = number			? NULL
			     : type->kind == CTF_STRUCT ? struct_class(translator, type, at)
							: number_class(type, at.field);
	if (is_inline)
		return class;
	scoped_free char *name = xformat("type%zu", number ?: ++translator->name_count);
	if (!number) {
		map_put(&translator->aliases, (uintptr_t)type, translator->name_count);
		emit(translator->out, alias(name, class));
	}
	return text_of(name);
}

/* `layout` is NULL for the scopes of an event. */
static void put_scopes(struct ctf_translator *translator, json_object *fragment,
		       const struct ctf_type *const *scopes, const struct ctf_layout *layout)
{
	for (enum ctf_scope scope = 0; scope < CTF_SCOPE_COUNT; scope++) {
		if (scopes[scope])
			put(fragment, fragment_scopes[scope].property,
			    class_of(translator, scopes[scope],
				     (struct position){ NULL, layout ? layout->scopes[scope] : NULL }));
	}
}

static void emit_clock(struct buffer *out, const struct ctf_clock_class *clock)
{
	json_object *fragment =
		put(put(typed("clock-class"), "id", text_of(clock->name)), "name", text_of(clock->name));
	json_object *offset =
		put(json_object_new_object(), "seconds", json_object_new_int64(clock->offset_seconds));
	put(put_count(fragment, "frequency", clock->frequency), "origin", text_of("unix-epoch"));
	emit(out, put(fragment, "offset-from-origin", put_count(offset, "cycles", clock->offset)));
}

static struct error *emit_beginning(struct ctf_translator *translator)
{
	struct ctf_metadata *metadata = &translator->metadata;
	struct ctf_stream_class *stream = metadata->streams.items[0];
	TRY(ctf_lay_out_stream(metadata, stream));
	json_object *uuid = json_object_new_array();
	for (size_t i = 0; i < CTF_UUID_SIZE; i++)
		append(uuid, json_object_new_int(metadata->uuid[i]));
	emit(translator->out, put(put_count(typed("preamble"), "version", 2), "uuid", uuid));

	json_object *fragment = typed("trace-class");
	vec_for_each(setting, &metadata->environment)
		put(part_of(fragment, "environment", json_object_new_object), setting->key,
		    setting->text ? text_of(setting->text) : json_object_new_int64((int64_t)setting->number));
	put_scopes(translator, fragment, metadata->scopes, stream->layout);
	emit(translator->out, fragment);
	emit_clock(translator->out, metadata->clocks.items);

	fragment = put(typed("data-stream-class"), "default-clock-class-id",
		       text_of(metadata->clocks.items->name));
	put_scopes(translator, fragment, stream->scopes, stream->layout);
	emit(translator->out, fragment);
	return NULL;
}

static void emit_event(struct ctf_translator *translator, const struct ctf_event_class *event)
{
	static const char *const levels[] = { "emergency",	"alert",	"critical",
					      "error",		"warning",	"notice",
					      "info",		"debug:system", "debug:program",
					      "debug:process",	"debug:module", "debug:unit",
					      "debug:function", "debug:line",	"debug" };
	json_object *fragment =
		put(put_count(typed("event-record-class"), "id", event->id), "name", text_of(event->name));
	if (event->has_log_level && event->log_level < COUNT_OF(levels))
		put_attribute(fragment, FRAGMENT_COMMON_NAMESPACE, "log-level",
			      text_of(levels[event->log_level]));
	if (event->uri)
		put_attribute(fragment, FRAGMENT_COMMON_NAMESPACE, FRAGMENT_URI, text_of(event->uri));
	put_scopes(translator, fragment, event->scopes, NULL);
	emit(translator->out, fragment);
}

/* CTF 2 has no comments, and an alias that nothing uses is the fragment that means least. */
static void emit_notes(struct buffer *out, const char *name, const char *notes)
{
	emit(out, put_attribute(alias(name, typed("null-terminated-string")), FRAGMENT_NAMESPACE,
				FRAGMENT_NOTES, text_of(notes)));
}

struct error *ctf_translate(struct ctf_translator *translator, const char *text, size_t size,
			    struct buffer *out)
{
	struct ctf_metadata *metadata = &translator->metadata;
	scoped(buffer_deinit) struct buffer declarations = { 0 };
	scoped(buffer_deinit) struct buffer notes = { 0 };
	for (size_t at = 0, length; at < size; at += length) {
		const char *end = memchr(text + at, '\n', size - at);
		length = end ? (size_t)(end + 1 - text) - at : size - at;
		bool is_note = length > strlen(NOTE_START) && starts_with(text + at, NOTE_START);
		buffer_append(is_note ? &notes : &declarations, text + at, length);
	}
	bool is_first = !metadata->streams.count;
	translator->out = out;
	TRY(ctf_metadata_parse(metadata, buffer_text(&declarations), declarations.size));
	if (is_first)
		TRY(emit_beginning(translator));
	while (translator->events_done < metadata->events.count)
		emit_event(translator, metadata->events.items[translator->events_done++]);
	scoped_free char *name = xformat("notes%zu", ++translator->name_count);
	if (notes.size)
		emit_notes(out, name, buffer_text(&notes));
	return NULL;
}

void ctf_translate_mark(const char *note, struct buffer *out)
{
	emit_notes(out, "mark", note);
}
