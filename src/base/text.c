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
