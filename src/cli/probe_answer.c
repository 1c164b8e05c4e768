/* Builds and reads the JSON of an answer, and prints text from it safely. */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/utf8.h"
#include "cli/probe_query.h"

json_object *answer_append(json_object *array)
{
	json_object *answer = json_object_new_object();
	json_object_array_add(array, answer);
	return answer;
}

json_object *answer_put_array(json_object *answer, const char *key)
{
	json_object *array = json_object_new_array();
	json_object_object_add(answer, key, array);
	return array;
}

void answer_put_text(json_object *answer, const char *key, const char *text)
{
	scoped(buffer_deinit) struct buffer valid = { 0 };
	for (size_t left = text ? strlen(text) : 0; left;) {
		size_t length = utf8_length((const uint8_t *)text, left);
		if (length)
			buffer_append(&valid, text, length);
		else
			buffer_append_text(&valid, UTF8_REPLACEMENT);
		text += length ?: 1;
		left -= length ?: 1;
	}
	json_object_object_add(answer, key, text ? json_object_new_string(buffer_text(&valid)) : NULL);
}

void answer_put_address(json_object *answer, const char *key, uint64_t address)
{
	scoped_free char *text = xformat("0x%" PRIx64, address);
	answer_put_text(answer, key, text);
}

void answer_put_number(json_object *answer, const char *key, uint64_t number)
{
	json_object_object_add(answer, key, json_object_new_uint64(number));
}

void answer_put_flag(json_object *answer, const char *key, bool flag)
{
	json_object_object_add(answer, key, json_object_new_boolean(flag));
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
	for (const unsigned char *at = (const unsigned char *)line; *at; at++) {
		if ((*at < ' ' && *at != '\t') || *at == 0x7f)
			printf("\\x%02x", *at);
		else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* the C1 controls */
			printf("\\u%04x", *++at);
		else
			putchar(*at);
	}
	putchar('\n');
}
