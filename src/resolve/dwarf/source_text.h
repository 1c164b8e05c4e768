/* Reads the source files that debug information names, where they are at hand, and splits them into tokens.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vec.h"
#include "resolve/elf/object.h"

/* Fills an empty buffer with the file, from the object's root or else Sonde's. Returns false if there is
 * none. */
bool source_text_read(const struct object *object, const char *path, struct buffer *text);

/* What has been read of one object's sources. A zeroed one is empty. */
struct source_texts {
	struct map files;      /* by the pointer of their path */
	struct map outlines;   /* for outline.h, which keeps them in the debug information's arena */
	struct map lost_calls; /* for lost_calls.h */
};

void source_texts_deinit(struct source_texts *texts);

typedef VEC(uint32_t) line_list;

/* Appends the line of each `name(` in a file, in order. The name must not be empty. */
void source_find_calls(struct source_texts *texts, const struct object *object, const char *path,
		       const char *name, line_list *lines);

/* A token of C, C++ or Rust: a word, a literal, "::", "=>", "->", or any other byte. */
struct source_token {
	const char *text;
	size_t length; /* 0 at the end of the file */
	const char *line_start;
	uint32_t line;
	bool begins_line;
};

/* Gives the first token from a line on. Returns false if there is no such file or line. Equal paths must be
 * the same pointer. */
bool source_first_token(struct source_texts *texts, const struct object *object, const char *path,
			uint64_t line, struct source_token *token);
/* Moves on, past any comments and lines for the preprocessor. */
void source_next_token(struct source_token *token);

bool token_is_word(const struct source_token *token);
/* Whether it is one of the texts in `choices`, which are separated by spaces. */
bool token_is(const struct source_token *token, const char *choices);
