#include "base/glob.h"

#include <string.h>
#include <wctype.h>

#include "base/memory.h"

static int read_string(void *text, uint64_t index)
{
	return ((const uint8_t *)text)[index] ?: -1;
}

/* Takes one byte of a set, or the escape that stands for one. */
static int take_member(const uint8_t **at, const uint8_t *end)
{
	*at += **at == '\\' && *at + 1 < end;
	return *(*at)++;
}

/* Takes a byte, a range such as a-z or a class such as [:digit:], and tells whether `byte` is in it. */
static bool take_range(const uint8_t **at, const uint8_t *end, int byte)
{
	const char *text = (const char *)*at;
	const char *class_end = strncmp(text, "[:", 2) ? NULL : strstr(text + 2, ":]");
	if (class_end) {
		scoped_free char *name = xstrndup(text + 2, (size_t)(class_end - text - 2));
		*at = (const uint8_t *)class_end + 2;
		return iswctype((wint_t)byte, wctype(name));
	}
	int low = take_member(at, end);
	if (end - *at < 2 || **at != '-' || (*at)[1] == ']')
		return byte == low;
	++*at;
	return byte <= take_member(at, end) && byte >= low;
}

static const uint8_t *test_name(const uint8_t *at, const uint8_t *end, int byte)
{
	if (*at != '[')
		return *at == '?' ? at + 1 : glob_test_plain(at, end, byte);
	bool is_negated = at[1] == '!' || at[1] == '^';
	const uint8_t *first = at + 1 + is_negated;
	const uint8_t *next = first;
	bool is_member = false;
	while (next < end && (*next != ']' || next == first))
		is_member |= take_range(&next, end, byte);
	if (next == end) /* The bracket is never closed, so it is a plain byte. */
		return glob_test_plain(at, end, byte);
	return is_member != is_negated ? next + 1 : NULL;
}

bool glob_matches(const char *glob, const char *name)
{
	const uint8_t *start = (const uint8_t *)glob;
	return glob_run(start, start + strlen(glob), test_name, read_string, (void *)name) ||
	       !strcmp(glob, name);
}

bool glob_matches_text(const char *pattern, const char *text)
{
	const uint8_t *start = (const uint8_t *)pattern;
	return glob_run(start, start + strlen(pattern), glob_test_plain, read_string, (void *)text);
}
