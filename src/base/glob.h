/*
 * The one matcher of globs. In every glob, '*' matches any run of bytes, and '\' makes the next byte plain.
 *
 * A glob of names (events, functions, hosts) also has the shell's '?' and '[...]'. A string in a filter has
 * neither, as in LTTng, since it stands for a program's data, where they are ordinary bytes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether a glob of names matches the name. A name always matches itself, whatever bytes it holds. */
bool glob_matches(const char *glob, const char *name);
/* Whether a string of a filter matches the text. */
bool glob_matches_text(const char *pattern, const char *text);

/* Gives the byte at `index`, or a negative number where the text ends. */
typedef int glob_reader(void *text, uint64_t index);
/* Tests a byte against the element at `at`, which is no star. Returns what follows it, or NULL if they
 * differ. */
typedef const uint8_t *glob_tester(const uint8_t *at, const uint8_t *end, int byte);

static inline const uint8_t *glob_test_plain(const uint8_t *at, const uint8_t *end, int byte)
{
	at += *at == '\\' && at + 1 < end;
	return *at == byte ? at + 1 : NULL;
}

/*
 * The matching itself, which is inline and needs no library, so that the interpreter can run it on a traced
 * program's memory. It reads no more of the text than the answer needs, and so never the byte after a prefix.
 */
static inline __attribute__((always_inline)) bool glob_run(const uint8_t *at, const uint8_t *end,
							   glob_tester *test, glob_reader *read, void *text)
{
	const uint8_t *after_star = NULL;
	uint64_t retry = 0; /* where to look again for what follows the last star */
	for (uint64_t index = 0;;) {
		int byte;
		if (at < end && *at == '*') {
			while (at < end && *at == '*')
				at++;
			if (at == end) {
				if (!index)
					read(text, 0); /* A text that cannot be read at all must fail. */
				return true;
			}
			after_star = at;
		} else {
			byte = read(text, index++);
			if (byte < 0)
				return at == end;
			at = at < end ? test(at, end, byte) : NULL;
			if (at)
				continue;
			if (!after_star)
				return false;
			index = retry;
		}
		do {
			byte = read(text, index++);
			if (byte < 0)
				return false;
			at = test(after_star, end, byte);
		} while (!at);
		retry = index;
	}
}
