/* Pairs the starts of spans with their ends, and counts each span in its table. */
#pragma once

#include "analyze/report/report.h"
#include "analyze/stat/table.h"
#include "language/span.h"

/* All the spans of one name. They may have several kinds of start and of end. */
struct span_set {
	struct stat_table table;
	size_t key_count;
	struct map open; /* the latest open span, by its process and key, or by its thread */
};

/* One kind of start or end. */
struct endpoint {
	struct span_set *set;
	bool is_start;
	struct span_end written;
	struct field_ref keys[AGGREGATION_KEY_LIMIT];
};

/* Start with the first two members set, and the rest zeroed. */
struct spans {
	struct group_store *store;
	bool counts_open; /* the tables get the spans that have not ended, in place of those that have */
	struct arena arena;
	VEC(struct span_set *) sets;
	VEC(struct endpoint *) endpoints;
	size_t open_count;
};

/* An event, or the end of a call. */
struct hit {
	const struct ctf_event *event;
	const struct ctf_event *entry; /* as report_observer.end gets it, or NULL */
	uint64_t host;		       /* a hash of its name */
	bool is_kernel;
};

/* The span's texts must outlast `spans`. */
struct error *spans_add(struct spans *spans, const struct span *span);
void spans_deinit(struct spans *spans);
/* Refuses a start or an end that the traces lack, and likewise its keys. */
struct error *spans_check(const struct spans *spans, const struct ctf_reader *reader);

void spans_take(struct spans *spans, struct endpoint *endpoint, const struct hit *hit,
		const struct report_flaws *flaws);
/* With `counts_open`, fills the tables anew. An open span's duration is its age at `now`. */
void spans_count_open(struct spans *spans, int64_t now);
