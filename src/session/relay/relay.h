/*
 * A session on an lttng-relayd. Its sinks fill a bounded queue, which a thread empties over the network and
 * which outlasts a lost connection. What does not fit is dropped, and counted here and in the trace.
 * Thread-safe.
 */
#pragma once

#include <time.h>

#include "ctf/writer.h"
#include "session/relay/url.h"

struct relay;

struct relay_options {
	const char *url;
	const char *name;
	bool name_has_time; /* or else the relay adds it to the folder's name */
	time_t created;
	uint32_t live_timer; /* microseconds; 0 if viewers cannot follow it */
};

struct relay_trace_options {
	const char *folder; /* in the session's; each trace adds a suffix of its own */
	bool waits;	    /* for room in the queue, as long as the relay takes data */
	uint64_t file_size; /* or 0 */
	uint64_t file_count;
};

/* Events in all the traces of one folder. */
struct relay_counts {
	uint64_t waiting; /* the relay has not yet said that it has them */
	uint64_t lost;
	uint64_t doubtful; /* of the lost, those that were on their way, and may have arrived */
};

enum relay_chunk_end {
	RELAY_CHUNK_ARCHIVE = 0,
	RELAY_CHUNK_DELETE = 2,
};

/* Connects, and creates the session there. */
struct error *relay_open(const struct relay_options *options, struct relay **relay);
/* After its sinks have been closed: a last relay_flush(), after which what still waits counts as lost. */
struct error *relay_finish(struct relay *relay);
/* Never waits. What is still on its way goes on in the background, until the connection fails. */
void relay_close(struct relay *relay);
DEFINE_SCOPED(struct relay, relay_close)

/* The sink never fails, and closing it does not wait. */
struct ctf_sink *relay_add_trace(struct relay *relay, const struct relay_trace_options *options);
/* The bytes of packets that such a sink has been given. */
uint64_t relay_trace_size(struct ctf_sink *sink);
/* Before a flush, queues a packet for each loss that none reports yet, even if the queue is full. */
void relay_trace_tell_losses(struct ctf_sink *sink);
/* Returns when the relay has everything so far, or with an error when it is away or takes nothing. */
struct error *relay_flush(struct relay *relay);

/* Traces added from now on belong to the next chunk. Close the others, and then end theirs. */
void relay_next_chunk(struct relay *relay);
void relay_end_chunk(struct relay *relay, enum relay_chunk_end end);
bool relay_allows_clear(struct relay *relay);

struct relay_counts relay_counts(struct relay *relay, const char *folder);
/* Returns why nothing reaches the relay at the moment, or NULL. */
struct error *relay_problem(struct relay *relay);
/* Why the last connection broke, or NULL. The caller frees it. */
char *relay_last_break(struct relay *relay);
/* Returns the session's path on the relay, or that of the last chunk that ended. The caller frees it. */
char *relay_path(struct relay *relay);
