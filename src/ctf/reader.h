/* Reads traces in CTF 1.8 and CTF 2, Sonde's or not, as one sequence of events in time order. Memory does not
 * grow with them. */
#pragma once

#include "ctf/event.h"

struct ctf_reader;

struct ctf_reader *ctf_reader_create(void);
void ctf_reader_destroy(struct ctf_reader *reader);
DEFINE_SCOPED(struct ctf_reader, ctf_reader_destroy)

/* Adds the trace whose metadata is in this folder. After ERROR_DAMAGED, what is intact is still read. */
struct error *ctf_reader_add_folder(struct ctf_reader *reader, const char *path);

/* Adds a trace that is fed from memory: its metadata by ctf_metadata_parse(), then whole packets. */
struct ctf_trace *ctf_reader_add_trace(struct ctf_reader *reader);
struct ctf_stream *ctf_reader_add_stream(struct ctf_reader *reader, struct ctf_trace *trace,
					 const char *name);
void ctf_reader_feed(struct ctf_reader *reader, struct ctf_stream *stream, const void *packet, size_t size);

/* Returns NULL if `number` is past the last trace. */
struct ctf_trace *ctf_reader_trace(const struct ctf_reader *reader, size_t number);
#define ctf_for_each_trace(trace, reader)                                          \
	for (const struct ctf_trace *trace = ctf_reader_trace(reader, 0); (trace); \
	     (trace) = ctf_reader_trace(reader, (trace)->number + 1))
/* Returns when the earliest trace starts, in nanoseconds since 1970. Call it before reading any event. */
int64_t ctf_reader_start(const struct ctf_reader *reader);
/* Lets the reader leave out whole packets before this time. */
void ctf_reader_skip_before(struct ctf_reader *reader, int64_t time);
/* Skips all events of this trace. Call it before reading any event. */
void ctf_reader_leave_out(struct ctf_reader *reader, const struct ctf_trace *trace);
/* How many bytes of the streams are read, and how many there are. */
void ctf_reader_progress(const struct ctf_reader *reader, uint64_t *done, uint64_t *total);

/*
 * The next event or loss, valid until the next call; NULL if there is none up to the time `until`. An error
 * names a damaged file and the offset, and the next call goes on with what is intact.
 */
struct error *ctf_reader_next(struct ctf_reader *reader, int64_t until, const struct ctf_event **event);
/* Right after ctf_reader_next(), takes the events that follow and are decoded already. Returns how many. */
size_t ctf_reader_more(struct ctf_reader *reader, int64_t until, const struct ctf_event **events);
