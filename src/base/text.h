/* Small operations on C strings, and lists of them. */
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "base/utf8.h"
#include "base/vec.h"

bool starts_with(const char *text, const char *prefix);
/* If `*text` starts with the prefix, moves it past that and returns true. */
bool skip_prefix(const char **text, const char *prefix);
char *xstrdup_or_null(const char *text);
/* Either may be NULL, which equals only NULL. */
bool texts_are_equal(const char *text, const char *other);
bool texts_include(const char *const *texts, size_t count, const char *text);

/* Appends a character as UTF-8. */
void text_append_character(struct buffer *text, uint32_t point);

/* These return a copy that the caller frees. The first has U+FFFD for each byte that is not UTF-8. */
char *text_as_utf8(const char *text);
/* The second is safe on a terminal: control characters are escaped, except those in `allowed`. */
char *text_printable(const char *text, const char *allowed);

/* The list owns its strings. */
typedef VEC(char *) string_list;

void string_list_deinit(string_list *list);
bool string_list_has(const string_list *list, const char *text);
