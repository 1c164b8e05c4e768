/*
 * What `view`, `report` and `export` share: the selectors, finding the traces, the loop over their events,
 * the progress bar, and the report of damage.
 *
 *	reading_init(&reading);
 *	TRY(reading_parse(&reading, &command, argc, argv, flags));
 *	TRY(reading_open(&reading));
 *	for (const struct ctf_event *event; (event = reading_next(&reading));)
 *		...
 *	return reading_finish(&reading, error);
 */
#pragma once

#include "analyze/instrumented.h"
#include "analyze/selection.h"
#include "base/progress.h"
#include "cli/options.h"

#define READING_HELP_TRACE                                                                    \
	"TRACE is a folder or a session's name; without it, the current session's trace is\n" \
	"read, else the newest one.\n"
#define READING_HELP_OPTIONS                                                                  \
	"  -t, --trace-path DIR    the same as a TRACE\n"                                     \
	"  -e, --event GLOB        only events with such a name; may be repeated\n"           \
	"  -p, --pid PID[,PID...]  only events of these processes\n"                          \
	"      --host GLOB         only traces of such a host; may be repeated\n"             \
	"      --filter EXPR       only events whose fields satisfy EXPR\n"                   \
	"      --debug-dir DIR     look here too for the programs and their debug files\n"    \
	"      --begin T, --end T  only events from T, or up to T: 1.5s (since the start),\n" \
	"                          14:03:07.25 (local time) or 2026-12-25T14:03:07.25Z\n"

struct reading {
	/* After reading_open(). Times are in nanoseconds since 1970. */
	struct ctf_reader *reader;
	int64_t start; /* of the traces */
	int64_t begin; /* INT64_MIN without --begin */
	int64_t end;   /* INT64_MAX without --end */
	uint64_t damage_count;
	uint64_t unsupported_count;	   /* of the places that are valid CTF, but that Sonde cannot read */
	struct instrumented *instrumented; /* or NULL */
	bool is_incomplete;		   /* a trace was not closed, or is still being written */
	struct selection selection;
	/* May be set: called before damage is reported, so that pending output can come first. */
	void (*before_damage)(void *context);
	void *context;

	text_list paths;
	text_list debug_folders;
	const char *begin_text;
	const char *end_text;
	struct progress progress;
	uint16_t ticks;
};

/* From now on, a write that fails gives an error and no signal. */
void reading_init(struct reading *reading);
/* Takes the TRACE arguments, the options of READING_HELP_OPTIONS, and the command's own. */
struct error *reading_parse(struct reading *reading, const struct command *command, int argc, char **argv,
			    const struct flag *own);
/* Opens the traces below each TRACE argument, and checks the selectors against them. */
struct error *reading_open(struct reading *reading);
/* Names the events of -finstrument-functions after their functions. Call it after reading_open(). */
void reading_name_calls(struct reading *reading);
/* In how many places, so far, an unknown number of events is missing for another cause than damage. */
uint64_t reading_gap_count(const struct reading *reading);
/* Turns the progress bar off if output to `descriptor` could reach the terminal. A command that writes while
 * it reads calls this after reading_open(). */
void reading_streams_to(struct reading *reading, int descriptor);

/*
 * Returns the next event or loss that the selectors keep, valid until the next call, or NULL at the end.
 * --filter is left to the caller, who may need a rejected event to pair calls: see
 * selection_passes_filters().
 */
const struct ctf_event *reading_next(struct reading *reading);

/* Reports the error, unless it is EPIPE, and releases everything. Returns the exit status. */
int reading_finish(struct reading *reading, struct error *error);
