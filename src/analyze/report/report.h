/* Statistics of events and calls, in one pass and in bounded memory. docs/reports.md says what they mean. */
#pragma once

#include "analyze/report/functions.h"
#include "base/buffer.h"
#include "ctf/reader.h"

#define REPORT_FORMAT_VERSION 1

struct report;

/* A call that has ended, and whose duration is known. Times are in nanoseconds; `start` is since 1970. */
struct report_call {
	const struct report_function *function;
	const struct ctf_event *exit; /* has the thread, and the trace */
	int64_t start;
	uint64_t duration;
	uint64_t self;
	/* The calls still open in its thread, outermost first. Only a call with an entry event is seen open.
	 */
	const struct open_call *callers;
	size_t caller_count;
	const struct ctf_value *entry_fields; /* NULL unless they are known for certain */
	bool is_unfinished;		      /* see report_tell_unfinished() */
};

/* Callbacks for each selected call, event and loss. An exit is shown after its call. Any may be NULL. */
struct report_observer {
	void (*event)(void *context, const struct ctf_event *event, bool is_entry);
	void (*call)(void *context, const struct report_call *call);
	void *context;
	/*
	 * For each selected call that ends. `entry` is the exit again, but with the entry's time and fields.
	 * It and the duration are NULL where they are not known.
	 */
	void (*end)(void *context, const struct ctf_event *exit, const struct ctf_event *entry,
		    const uint64_t *duration);
};

/* How events are missing. */
struct report_flaws {
	uint64_t lost;
	uint64_t skipped;  /* by --sample or --rate */
	int64_t last_loss; /* its time, or INT64_MIN */
	uint64_t damage_count;
	uint64_t gap_count;
	bool is_incomplete;
};

/* The reader of the events must live until the last printing. */
struct report *report_create(void);
void report_destroy(struct report *report);
DEFINE_SCOPED(struct report, report_destroy)

/* These come before the first event. */
struct error *report_group_by(struct report *report, const struct aggregation *aggregation);
/* Leaves out the frequent values of fields, for a report that only follows calls. */
void report_ignore_values(struct report *report);
void report_observe(struct report *report, struct report_observer observer);
/* `start` is when the traces start. `begin` is the time of --begin, or INT64_MIN. */
void report_set_start(struct report *report, int64_t start, int64_t begin);
/* Refuses to group by a field that no event of the traces has. */
struct error *report_check(const struct report *report, const struct ctf_reader *reader);

bool report_groups_by_backtrace(const struct report *report, const struct ctf_reader *reader);

/* For an observer that names addresses. */
struct symbols *report_symbols(const struct report *report);

/* Give it all events in order. A call counts if its entry or its exit is selected. */
void report_add(struct report *report, const struct ctf_event *event, bool is_selected);
/* What an event, which is not a loss, means for calls. */
const struct call_role *report_role(struct report *report, const struct ctf_event *event);
/* Shows the observer the calls still open, as if each ended with its thread's last entry or exit. */
void report_tell_unfinished(const struct report *report);
/* Says how events may be missing uncounted: through damage, gaps, or a trace that was not closed. */
void report_set_flaws(struct report *report, uint64_t damage_count, uint64_t gap_count, bool is_incomplete);
void report_set_skipped(struct report *report, uint64_t count);
const struct report_flaws *report_flaws(const struct report *report);

/*
 * Marks the events of that name as approximate if the class has a count note. They are then listed even if
 * there is none, since the place may have run all the same.
 */
void report_mark_count(struct report *report, const struct ctf_event_class *class);
/* For a live trace: marks the counts of all its classes so far, and sets the flaws. */
void report_take_marks(struct report *report, const struct ctf_reader *reader, uint64_t damage_count);
void report_list_marks(const struct report *report,
		       void (*visit)(void *context, const char *event, const char *count_note),
		       void *context);

/* Both append, and may be called between events. A brief one has no histograms or slowest calls of groups. */
void report_print_json(const struct report *report, bool is_brief, struct buffer *out);

struct report_style {
	bool has_colour;
	size_t top; /* the most functions and events that get details, and groups shown of each */
};

#define REPORT_DEFAULT_TOP 10

void report_print_text(const struct report *report, struct report_style style, struct buffer *out);
