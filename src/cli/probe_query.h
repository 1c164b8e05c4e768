/* The questions that `sonde probe` answers. Each answer is made as JSON, and the text is printed from that.
 */
#pragma once

#include <json-c/json.h>

#include "ctl/wire.h"
#include "model/plan.h"
#include "process/discovery/inspection.h"
#include "resolve/place.h"

struct query {
	struct resolve_scope scope;
	const char *argument;			     /* NULL for --funcs without a glob */
	bool on_calls;				     /* --function */
	bool is_kernel;				     /* -k; the scope then has only options */
	const struct process_inspection *inspection; /* with -p */
};

struct query_kind {
	/* Appends to an array. */
	struct error *(*answer)(const struct query *query, json_object *answers);
	void (*print)(const struct query *query, json_object *answer);
};

extern const struct query_kind query_functions;
extern const struct query_kind query_events;
extern const struct query_kind query_lines;
extern const struct query_kind query_variables;
extern const struct query_kind query_explanation;
extern const struct query_kind query_definition;
extern const struct query_kind query_kernel_explanation;

/* Bytes that are not UTF-8 become U+FFFD; NULL becomes null. */
void answer_put_text(json_object *answer, const char *key, const char *text);
void answer_put_address(json_object *answer, const char *key, uint64_t address);

/* NULL for null. */
const char *answer_text(json_object *answer, const char *key);
uint64_t answer_number(json_object *answer, const char *key);
bool answer_flag(json_object *answer, const char *key);
size_t answer_count(json_object *answer, const char *key);
json_object *answer_item(json_object *answer, const char *key, size_t index);

/* Prints a line on stdout, with control characters other than tab escaped. */
void print_line(const char *format, ...) PRINTF_LIKE(1);

/* probe_explain.c: where each of a site's values lives. */
struct plan_set;
void answer_put_count_note(json_object *answer, const char *note_or_null);
void say_count_notes(const struct plan_set *plans);
void answer_put_values(json_object *answer, const struct plan_site *site);
void print_values(json_object *answer);
