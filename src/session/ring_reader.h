/* Turns one ring into one CTF stream. It believes nothing that it finds in shared memory. */
#pragma once

#include "session/catalog.h"
#include "session/clock.h"
#include "session/stream_pool.h"

/* What the readers of one recorder share. */
struct reading {
	struct catalog *catalog;
	struct ctf_writer *writer; /* with none, events are dropped */
	size_t declared;	   /* how many of the catalog's events it has */
	struct load_log_mark noted;
	size_t gaps_noted;
	stream_pool pool; /* its streams for the rings of programs */
	bool only_peeks;  /* the writers get no room back */
	uint8_t *copy;	  /* ring_reader_copy_size() bytes */
	struct trace_clock clock;
	uint64_t start;	 /* no event is earlier, */
	uint64_t latest; /* or later */
	uint64_t recorded;
	uint64_t unwritten; /* of those, the ones in a packet that the writer failed on */
	uint64_t limit;	    /* on `recorded` */
};

struct ring_reader {
	const struct channel *channel;
	struct ring *ring;
	const uint8_t *data;
	uint32_t cpu;
	uint32_t lane;
	struct ctf_stream_writer *stream; /* NULL until it has something */

	uint32_t position;
	bool keeps_newest; /* it has passed over some on purpose */
	uint64_t events;   /* that lay before `position`, read or not */
	uint64_t time;	   /* of the last event */
	uint32_t pid;	   /* and its thread; 0 where that is unknown */
	uint32_t tid;
	uint64_t next_time; /* of the event at which the last read stopped short; UINT64_MAX if it did not */

	uint64_t refused; /* the writers' own count */
	uint64_t missed;  /* written, but overwritten or damaged */
	uint64_t reported;
	uint64_t before_stream; /* the losses that belong to earlier traces */
};

size_t ring_reader_copy_size(struct channel_geometry geometry);
void ring_reader_init(struct ring_reader *reader, const struct channel *channel, size_t index,
		      uint64_t start);
/* Reads the events up to the time `until`: all that are there, or only those in finished sub-buffers. */
struct error *ring_reader_read(struct ring_reader *reader, struct reading *reading, bool whole_sub_buffers,
			       uint64_t until);
/* How many events wait. */
uint32_t ring_reader_backlog(const struct ring_reader *reader);
/* How many bytes wait, up to a ring's worth. */
uint32_t ring_reader_waiting(const struct ring_reader *reader);
/* Passes over the oldest sub-buffers, until no more than `size` bytes wait, or only the newest one. */
void ring_reader_keep_newest(struct ring_reader *reader, uint64_t size);
/* Gives the writer the events that it has not been told of. */
void reading_catch_up(struct reading *reading);
/* Shared memory holds what no writer can have put there. */
void reading_note_damage(struct reading *reading);
