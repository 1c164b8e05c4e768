/* --by: one event's count, or one function's timing, for each value of a field. */
#pragma once

#include "analyze/report/timing.h"
#include "analyze/symbols.h"
#include "base/buffer.h"
#include "ctf/reader.h"
#include "language/expression.h"

struct group {
	const char *json; /* the value; NULL for the group of all the others */
	const char *text;
	const char *bytes;  /* of a text that is not UTF-8, in hexadecimal; else NULL */
	const char *symbol; /* of an address that has a name; else NULL */
	bool is_cut;
	uint64_t count;
	struct timing *timing; /* a function's groups have one */
};

/* A zeroed one is empty. */
struct groups {
	VEC(struct group *) all;
	struct map by_value;
	struct group *other;
};

enum grouping_source {
	BY_NOTHING,
	BY_FIELD,
	BY_PID,
	BY_TID,
	BY_CPU,
	BY_HOST,
};

/* A zeroed one groups nothing. */
struct grouping {
	const char *name;
	const struct expression *field;	  /* the name as a field, which is tried first */
	const struct expression *context; /* the name as a context */
	enum grouping_source source;	  /* BY_FIELD unless the name is one that all events have */
	struct map paths;		  /* to the field and the context, for each kind of event */
	struct arena arena;
	size_t sizes[2]; /* bytes taken by the groups of events, and by those of functions */
};

struct error *grouping_parse(struct grouping *grouping, const char *name);
struct error *grouping_check(const struct grouping *grouping, const struct ctf_reader *reader);
void grouping_deinit(struct grouping *grouping);
void groups_deinit(struct groups *groups);

/* NULL if the event has no such value. */
struct group *groups_find(struct groups *groups, struct grouping *grouping, const struct ctf_event *event,
			  const struct address_space *space, bool is_timed);
/* Returns an array that the caller frees, with the largest group first and "other" last. */
struct group **groups_sorted(const struct groups *groups);
