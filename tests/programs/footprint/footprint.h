/* What the programs here share. Each says "ready", waits for a line or the end of its input, and checks
 * itself. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)       \
	((condition) ? (void)0 \
		     : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), exit(1)))

__attribute__((noipa)) long work(const char *text)
{
	return *text * 3 + 7;
}

static inline void pause_at(const char *word)
{
	char line[8];
	puts(word);
	fflush(stdout);
	(void)!fgets(line, sizeof(line), stdin);
}
