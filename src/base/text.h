/* Small operations on C strings, and lists of them. */
#pragma once

#include <string.h>

#include "base/vec.h"

bool starts_with(const char *text, const char *prefix);
/* If `*text` starts with the prefix, moves it past that and returns true. */
bool skip_prefix(const char **text, const char *prefix);
char *xstrdup_or_null(const char *text);
/* Either may be NULL, which equals only NULL. */
bool texts_are_equal(const char *text, const char *other);
bool texts_include(const char *const *texts, size_t count, const char *text);

/* The list owns its strings. */
typedef VEC(char *) string_list;

void string_list_deinit(string_list *list);
bool string_list_has(const string_list *list, const char *text);
