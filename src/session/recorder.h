/* One channel at work: its buffers, its events, and the thread that drains it into a trace. Thread-safe. */
#pragma once

#include "ctf/writer.h"
#include "model/channel.h"
#include "session/gap_log.h"

struct engine;
struct recorder;

struct recorder_options {
	const char *name; /* its streams are NAME_CPU; letters, digits, '_' and '-' */
	/* For all CPUs together; or 0, and then each CPU has the sub-buffers below, or the default if those
	 * are 0. */
	uint64_t buffer_size;
	uint64_t address_space;	  /* unless 0, the lowest limit on it among the processes to be traced */
	uint64_t sub_buffer_size; /* powers of two: 4096 or more, and 2 or more */
	uint64_t sub_buffer_count;
	enum channel_mode mode;
	uint32_t blocking_timeout_us; /* 0 for no limit */
	/* The longest that an event stays in the buffers, in nanoseconds. With 0, they are read only when
	 * asked. */
	uint64_t flush_period;
	uint64_t max_events; /* or 0 */
	bool is_kernel;	     /* it drains a tracefs instance, and its rules have the uses for the kernel */
	/* For the kernel, where all rules have one selection: it takes in the processes' descendants too. */
	bool follows_children;
	/*
	 * For the kernel, or NULL: a recorder of user space with the same `max_events` and no flush period.
	 * This one drains it too, so that they keep that many together, the earliest. It must outlast this
	 * one.
	 */
	struct recorder *companion;
};

struct recorder_totals {
	uint64_t recorded; /* handed to a sink */
	uint64_t buffered; /* written, and not yet read; older ones may have been overwritten */
	uint64_t lost;
};

/* Each sink gets a whole trace of its own. The caller keeps it, and closes it once the recorder has let go.
 */
struct error *recorder_create(struct engine *engine, const struct recorder_options *options,
			      struct ctf_sink *sink_or_null, struct recorder **recorder);
/* Its rules go with it, and it is taken out of every process. What is still buffered is dropped. */
void recorder_destroy(struct recorder *recorder);

/*
 * While its rules are off: gives the sink every event, and marks the trace as closed, so that it reads as
 * complete whatever becomes of this process. Or takes that back, before they are switched on. After the sink
 * has failed, on a full disk for one, this keeps giving that error, and events are counted as lost, until
 * there is another sink.
 */
struct error *recorder_mark_closed(struct recorder *recorder, bool is_closed);
/* Lets go of the sink, after a flush and the mark of a close or after dropping what is buffered, and goes on
 * with another, or with none. */
struct error *recorder_switch(struct recorder *recorder, bool drops, struct ctf_sink *sink_or_null);
/* Copies the newest buffered events to the sink, `max_size` bytes at most unless that is 0, and consumes
 * nothing. */
struct error *recorder_snapshot(struct recorder *recorder, struct ctf_sink *sink, uint64_t max_size);

struct recorder_totals recorder_totals(struct recorder *recorder);
/* Appends why its latest trace may lack events that are not counted as lost. */
void recorder_list_gaps(struct recorder *recorder, string_list *reasons);
/* The sink's error, or NULL. The caller frees it. */
char *recorder_problem(struct recorder *recorder);
/* Readable once it has reached `max_events`, or its sink has failed. */
int recorder_descriptor(const struct recorder *recorder);
