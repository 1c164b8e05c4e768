/* Builds and reads the JSON of an answer, and prints text from it safely. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/probe_query.h"

void answer_put_text(json_object *answer, const char *key, const char *text)
{
	scoped_free char *valid = text ? text_as_utf8(text) : NULL;
	json_object_object_add(answer, key, valid ? json_object_new_string(valid) : NULL);
}

void answer_put_address(json_object *answer, const char *key, uint64_t address)
{
	scoped_free char *text = xformat("0x%" PRIx64, address);
	answer_put_text(answer, key, text);
}

const char *answer_text(json_object *answer, const char *key)
{
	return json_object_get_string(json_object_object_get(answer, key));
}

uint64_t answer_number(json_object *answer, const char *key)
{
	return json_object_get_uint64(json_object_object_get(answer, key));
}

bool answer_flag(json_object *answer, const char *key)
{
	return json_object_get_boolean(json_object_object_get(answer, key));
}

size_t answer_count(json_object *answer, const char *key)
{
	json_object *array = json_object_object_get(answer, key);
	return array ? json_object_array_length(array) : 0;
}

json_object *answer_item(json_object *answer, const char *key, size_t index)
{
	return json_object_array_get_idx(json_object_object_get(answer, key), index);
}

void print_line(const char *format, ...)
{
	scoped_free char *line = xformat_arguments(format);
	scoped_free char *shown = text_printable(line, "\t");
	puts(shown);
}
