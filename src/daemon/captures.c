#include "daemon/captures.h"

#include <math.h>

#include "base/cursor.h"
#include "model/op.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define LONGEST_INDEX 9

struct capture {
	enum {
		OF_FIELD,
		OF_CONTEXT,
		OF_APPLICATION
	} origin;
	const char *name;
	size_t length;
	const char *indexes;
};

static struct capture split(const char *text)
{
	struct capture capture = { .origin = skip_prefix(&text, "$ctx.")   ? OF_CONTEXT
					     : skip_prefix(&text, "$app.") ? OF_APPLICATION
									   : OF_FIELD };
	capture.name = text;
	capture.length = strspn(text, capture.origin == OF_FIELD ? NAME_CHARACTERS : NAME_CHARACTERS ":-");
	capture.indexes = text + capture.length;
	return capture;
}

/* Takes one [INDEX]. Returns false if the text does not begin with one. */
static bool next_index(const char **text, size_t *index)
{
	size_t digits = **text == '[' ? strspn(*text + 1, DIGITS) : 0;
	if (!digits || digits > LONGEST_INDEX || (*text)[1 + digits] != ']')
		return false;
	*index = strtoul(*text + 1, NULL, 10);
	*text += digits + 2;
	return true;
}

struct error *capture_check(const char *text, char **context)
{
	struct capture capture = split(text);
	while (next_index(&capture.indexes, &(size_t){ 0 }))
		continue;
	if (!capture.length || strchr(DIGITS, *capture.name) || *capture.indexes)
		return refuse(
			INVALID,
			"cannot capture '%.100s'; give a field's name or $ctx.NAME, perhaps with [INDEX]",
			text);
	*context = capture.origin == OF_CONTEXT ? xstrndup(capture.name, capture.length) : NULL;
	return NULL;
}

static struct json_object *read_value(struct cursor *cursor, const struct type *type);

static struct json_object *text_value(const char *bytes, size_t size)
{
	scoped_free char *text = xstrndup(bytes ?: "", bytes ? size : 0);
	scoped_free char *valid = text_as_utf8(text);
	return json_object_new_string(valid);
}

static struct json_object *read_elements(struct cursor *cursor, const struct type *element, size_t count)
{
	if (element->is_text || element->role == BYTE_OF_TEXT)
		return text_value((const char *)cursor_take(cursor, count), count);
	struct json_object *array = json_object_new_array();
	for (size_t i = 0; i < MIN(count, EVENT_SIZE_LIMIT) && !cursor->failed; i++)
		json_object_array_add(array, read_value(cursor, element));
	return array;
}

static struct json_object *read_members(struct cursor *cursor, const struct field *fields, size_t count)
{
	struct json_object *object = json_object_new_object();
	for (size_t i = 0; i < count; i++)
		json_object_object_add(object, fields[i].name, read_value(cursor, fields[i].type));
	return object;
}

static struct json_object *read_number(struct cursor *cursor, const struct type *type)
{
	uint64_t bits = cursor_unsigned(cursor, type->size);
	uint64_t sign = (uint64_t)1 << (8 * type->size - 1);
	if (type->kind != TYPE_FLOAT)
		return type->is_signed ? json_object_new_int64((int64_t)((bits ^ sign) - sign))
				       : json_object_new_uint64(bits);
	float narrow;
	double wide;
	memcpy(&narrow, &(uint32_t){ (uint32_t)bits }, sizeof(narrow));
	memcpy(&wide, &bits, sizeof(wide));
	wide = type->size == sizeof(narrow) ? narrow : wide;
	return isfinite(wide) ? json_object_new_double(wide) : NULL;
}

/* A value that was cut short counts as missing, since nothing would mark it. */
static struct json_object *read_optional(struct cursor *cursor, const struct type *type)
{
	uint64_t status = cursor_unsigned(cursor, 1);
	scoped_json struct json_object *value =
		status <= VALUE_TRUNCATED ? read_value(cursor, type->element) : NULL;
	return status == VALUE_OK ? take(value) : NULL;
}

static struct json_object *read_value(struct cursor *cursor, const struct type *type)
{
	switch (type->kind) {
	case TYPE_BOOL:
		return json_object_new_int(!!cursor_unsigned(cursor, 1));
	case TYPE_STRING:
		return text_value(cursor_string(cursor), EVENT_SIZE_LIMIT);
	case TYPE_ARRAY:
		return read_elements(cursor, type->element, type->count);
	case TYPE_SEQUENCE:
		return read_elements(cursor, type->element, cursor_unsigned(cursor, sizeof(uint32_t)));
	case TYPE_STRUCT:
		return read_members(cursor, type->members, type->count);
	case TYPE_OPTIONAL:
		return read_optional(cursor, type);
	case TYPE_VARIANT: {
		uint64_t index = cursor_unsigned(cursor, type->size);
		return index < type->count ? read_members(cursor, &type->members[index], 1) : NULL;
	}
	default:
		return read_number(cursor, type);
	}
}

struct json_object *captures_take(const string_list *texts, const struct hit *hit)
{
	struct json_object *values = json_object_new_array();
	if (!texts->count)
		return values;
	struct cursor cursor = cursor_over(hit->values, hit->size);
	scoped_json struct json_object *context =
		read_members(&cursor, hit->event->context, hit->event->context_count);
	scoped_json struct json_object *fields =
		read_members(&cursor, hit->event->fields, hit->event->field_count);
	vec_for_each(text, texts) {
		struct capture capture = split(*text);
		scoped_free char *name = xstrndup(capture.name, capture.length);
		struct json_object *value =
			capture.origin == OF_APPLICATION
				? NULL
				: json_object_object_get(capture.origin == OF_FIELD ? fields : context, name);
		for (size_t index; next_index(&capture.indexes, &index);)
			value = json_object_is_type(value, json_type_array)
					? json_object_array_get_idx(value, index)
					: NULL;
		json_object_array_add(values, json_object_get(value));
	}
	return values;
}
