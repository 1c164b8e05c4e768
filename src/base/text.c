#include "base/text.h"

bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool skip_prefix(const char **text, const char *prefix)
{
	bool is_there = starts_with(*text, prefix);
	*text += is_there ? strlen(prefix) : 0;
	return is_there;
}

char *xstrdup_or_null(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

bool texts_are_equal(const char *text, const char *other)
{
	return text && other ? !strcmp(text, other) : text == other;
}

bool texts_include(const char *const *texts, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(texts[i], text))
			return true;
	}
	return false;
}

void string_list_deinit(string_list *list)
{
	vec_for_each(text, list)
		free(*text);
	vec_deinit(list);
}

bool string_list_has(const string_list *list, const char *text)
{
	return texts_include((const char *const *)list->items, list->count, text);
}

void text_append_character(struct buffer *text, uint32_t point)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int further = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	buffer_append(text, &(uint8_t){ leads[further] | point >> (6 * further) }, 1);
	while (further--)
		buffer_append(text, &(uint8_t){ 0x80 | (point >> (6 * further) & 0x3f) }, 1);
}

char *text_as_utf8(const char *text)
{
	struct buffer valid = { 0 };
	for (const char *end = text + strlen(text); text < end;) {
		size_t length = utf8_length((const uint8_t *)text, (size_t)(end - text));
		buffer_append(&valid, length ? text : UTF8_REPLACEMENT, length ?: strlen(UTF8_REPLACEMENT));
		text += length ?: 1;
	}
	return buffer_take_text(&valid);
}

char *text_printable(const char *text, const char *allowed)
{
	struct buffer shown = { 0 };
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if ((*at < ' ' && !strchr(allowed, *at)) || *at == 0x7f)
			buffer_format(&shown, "\\x%02x", *at);
		else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* the C1 controls */
			buffer_format(&shown, "\\u%04x", *++at);
		else
			buffer_append(&shown, at, 1);
	}
	return buffer_take_text(&shown);
}
