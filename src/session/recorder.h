/* One channel at work: its buffers, its events, and the thread that drains it into a trace. Thread-safe. */
#pragma once

#include "ctf/writer.h"
#include "model/aggregation.h"
#include "model/channel.h"
#include "session/gap_log.h"

struct engine;
struct recorder;

struct recorder_options {
	const char *name; /* its streams are NAME_CPU; letters, digits, '_' and '-' */
	/* For all CPUs together. With 0, each CPU has the sub-buffers below, or else the default. */
	uint64_t buffer_size;
	uint64_t address_space;	  /* unless 0, the lowest limit on it among the processes to be traced */
	uint64_t sub_buffer_size; /* powers of two: 4096 or more, and 2 or more */
	uint64_t sub_buffer_count;
	enum channel_mode mode;
	uint32_t blocking_timeout_us; /* 0 for no limit */
	/* The longest that an event stays buffered, in nanoseconds. With 0, until it is asked for. */
	uint64_t flush_period;
	uint64_t max_events; /* or 0 */
	/*
	 * Unless NULL, the trace is only for tables of this kind. Hits are then counted in the processes
	 * where they can be, and the trace gets rows (model/table.h) in the place of their events. It must
	 * outlast the recorder, whose rules keep their contexts.
	 */
	const struct aggregation *aggregation;
	bool is_kernel; /* it drains a tracefs instance, and its rules have the uses for the kernel */
	/* For the kernel, where all rules select the same processes: their descendants count too. */
	bool follows_children;
	/*
	 * For the kernel, or NULL: a recorder of user space with the same `max_events` and no flush period,
	 * which must outlast this one. This one drains both, so that together they keep the earliest events.
	 */
	struct recorder *companion;
	/*
	 * Unless 0: once a trace has grown by this many bytes, the recorder writes to that eventfd. Once it
	 * has grown by full_chunk_size(), further events wait in the buffers until there is another sink.
	 */
	uint64_t rotation_size;
	int rotation_descriptor;
	uint64_t snapshot_size; /* unless 0, its sub-buffers are to be small enough for snapshots of this size
				 */
	bool keeps_history;	/* its lists of gaps and deaths are for all its traces, and not the latest */
	bool is_watcher;	/* see watcher.h: its sink gets ticks, and no deaths */
};

static inline uint64_t full_chunk_size(uint64_t rotation_size)
{
	return rotation_size + rotation_size / 4;
}

/* What made a trigger fire. */
struct hit {
	uint64_t tick;
	const struct event_description *event; /* if this is NULL, the rest is unset */
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	const uint8_t *values; /* its context and fields, as a trace has them */
	size_t size;
	size_t source; /* in the watcher's catalog */
};

struct chunk_status {
	uint64_t first_metadata; /* the bytes that the trace began with */
	uint64_t size;		 /* and those added since */
	uint64_t events_before;	 /* in the earlier traces */
};

struct recorder_totals {
	uint64_t recorded; /* handed to a sink */
	uint64_t buffered; /* written, and not yet read; older ones may have been overwritten */
	uint64_t lost;
	uint64_t skipped; /* by samplers */
};

/* A traced process that a signal has killed. */
struct death {
	pid_t pid;
	char name[16];
	int signal;
	uint64_t time;
};

typedef VEC(struct death) death_list;

/* Each sink gets a whole trace. The caller owns it, and closes it after recorder_switch() or the end. */
struct error *recorder_create(struct engine *engine, const struct recorder_options *options,
			      struct ctf_sink *sink_or_null, struct recorder **recorder);
/* Destroys its rules too, and takes it out of every process. What is still buffered is dropped. */
void recorder_destroy(struct recorder *recorder);

/* Reads now what its thread would read next. */
void recorder_catch_up(struct recorder *recorder);
/*
 * With `is_closed`, gives the sink every event and marks the trace as closed, so that it reads as complete
 * whatever becomes of this process; without, removes the mark. The rules must be off. Once the sink has
 * failed, as on a full disk, this returns that error, and events count as lost, until there is a new sink.
 */
struct error *recorder_mark_closed(struct recorder *recorder, bool is_closed);
/* Flushes and marks the trace as closed, or with `drops` discards what is buffered; then changes sinks. */
struct error *recorder_switch(struct recorder *recorder, bool drops, struct ctf_sink *sink_or_null);
/*
 * Copies the newest buffered events, up to `max_size` bytes unless that is 0, and consumes nothing. With a
 * cause, the snapshot ends at that hit, which it has as the event `sonde:trigger`.
 */
struct error *recorder_snapshot(struct recorder *recorder, struct ctf_sink *sink, uint64_t max_size,
				const struct hit *cause_or_null);
/* Writes that hit to the trace in the same way, and reads no later event from now on. */
void recorder_end_at(struct recorder *recorder, const struct hit *cause);
/* Makes its traces name addresses, though none of its own events may have one. */
void recorder_expect_addresses(struct recorder *recorder);
/* With `flushes`, it first reads the buffers. */
struct chunk_status recorder_chunk(struct recorder *recorder, bool flushes);
/* How many bytes wait in its fullest ring, and how many a ring holds. It does not wait for a slow sink. */
void recorder_usage(struct recorder *recorder, uint64_t *used, uint64_t *capacity);

struct recorder_totals recorder_totals(struct recorder *recorder);
/* Appends why its latest trace may lack events that are not counted as lost. */
void recorder_list_gaps(struct recorder *recorder, string_list *reasons);
/* Appends the latest deaths that it has been told of: see deaths.h. */
void recorder_list_deaths(struct recorder *recorder, death_list *deaths);
/* The same for those after the tick `*since`, which it moves on. */
void recorder_new_deaths(struct recorder *recorder, uint64_t *since, death_list *deaths);
/* Returns the message of the sink's error, or NULL. The caller frees it. */
char *recorder_problem(struct recorder *recorder);
/* Readable once it has reached `max_events`, or its sink has failed. */
int recorder_descriptor(const struct recorder *recorder);
