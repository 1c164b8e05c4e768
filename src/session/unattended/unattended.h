/*
 * What `record` does by itself while it is left running: it rotates, keeps within a size, and acts on
 * triggers. A thread of its own does that, so that neither draining nor the traced processes wait for it.
 */
#pragma once

#include "ctf/event.h"
#include "session/engine.h"

#define SNAPSHOT_PREFIX "snapshot-"
#define SMALLEST_MAX_SIZE (512 << 10)
#define SMALLEST_ROTATION (32 << 10)

enum trigger_action {
	TRIGGER_SNAPSHOT,
	TRIGGER_STOP,
	TRIGGER_ACTION_COUNT,
};

struct session_trigger {
	const struct probe *probe; /* NULL for CTF_DEATH_NAME */
	enum probe_use use;
	enum trigger_action action;
};

/* A zeroed one asks for nothing. */
struct unattended_options {
	const char *folder;
	enum ctf_version version;
	uint64_t max_size;
	uint64_t rotation_size;
	uint64_t rotation_period;
	const struct session_trigger *triggers;
	size_t trigger_count;
};

bool unattended_takes_snapshots(const struct unattended_options *options);
/* Whether it makes the traces in `folder` itself, so that the session is given no sinks. */
bool unattended_makes_traces(const struct unattended_options *options);

struct unattended;

/* The options must outlast it. */
struct error *unattended_create(const struct unattended_options *options, struct unattended **unattended);
/* Adjusts the options of a recorder that is about to be made, and gives it a sink if that is its task. */
struct error *unattended_prepare(struct unattended *unattended, size_t recorder_count,
				 struct recorder_options *options, struct ctf_sink **sink);
/*
 * A trigger must fire after the sources at the same place, so that their events come before its hit. Rules
 * run in the order of their adding, but at a function's exit in reverse. So call this with `at_exits` before
 * the sources are added, and without it afterwards.
 */
struct error *unattended_add_triggers(struct unattended *unattended, struct engine *engine,
				      const struct selection *selection, bool at_exits);
struct error *unattended_start(struct unattended *unattended,
			       struct recorder *const recorders[CTF_DOMAIN_COUNT]);
/* Readable once the recording is to end. */
int unattended_descriptor(const struct unattended *unattended);
/* Switches the triggers off. */
void unattended_silence(struct unattended *unattended);
/* With all rules off: acts on the last hits, and completes the traces that it has made. */
struct error *unattended_finish(struct unattended *unattended, bool has_begun);
/* Call it after that, and after destroying the recorders. The traces of a recording that never began are
 * removed. */
void unattended_destroy(struct unattended *unattended);

struct unattended_totals {
	uint64_t archives;
	uint64_t snapshots;
	uint64_t removed; /* of either */
	uint64_t removed_events;
	uint64_t passed_over; /* hits and deaths that came too fast for a snapshot each */
	const struct session_trigger *stopped_by;
};

/* These two are for after unattended_finish(). The second is for a trigger that has a probe. */
struct unattended_totals unattended_totals(const struct unattended *unattended);
void unattended_trigger_status(const struct unattended *unattended, size_t trigger,
			       struct rule_status *status);
