/*
 * Writes a JSON document. Every value is followed by a comma, which the next closing bracket takes back. An
 * element of an array has the key NULL.
 */
#pragma once

#include "analyze/report/report.h"
#include "base/buffer.h"

void document_begin(struct buffer *out, const char *key, const char *bracket);
void document_end(struct buffer *out, const char *bracket);
/* Ends the outermost object, and its line. */
void document_finish(struct buffer *out);

void document_raw(struct buffer *out, const char *key, const char *json);
void document_bool(struct buffer *out, const char *key, bool value);
/* NULL is null. */
void document_text(struct buffer *out, const char *key, const char *text);
void document_count(struct buffer *out, const char *key, uint64_t count);
/* `time` is in nanoseconds since 1970. */
void document_time(struct buffer *out, const char *key, int64_t time);
/* Writes "count_exact", and "count_note" unless that is NULL. */
void document_count_note(struct buffer *out, const char *note);
/* Writes "lost", "skipped", "damaged", "gaps" and "complete". */
void document_flaws(struct buffer *out, const struct report_flaws *flaws);
/* Writes an object of the members that were written to another buffer, if there are any. */
void document_gathered(struct buffer *out, const char *key, const struct buffer *members);
/* Writes a group's "key" with the keys in `declared`, and what else there is to say of them. */
void document_key(struct buffer *out, const struct group *group, const struct grouping *grouping,
		  unsigned declared);
