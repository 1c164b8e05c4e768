/*
 * Turns one ring (model/channel.h) into one CTF stream. The traced program can write anything there at any
 * moment, so the reader copies a piece, checks that it was not overwritten meanwhile, and then checks every
 * event in the copy. What fails is skipped up to the next sub-buffer, and counted as lost.
 */
#pragma once

#include "session/clock.h"
#include "session/output.h"
#include "session/user/stream_pool.h"

/* What the readers of one recorder share. */
struct reading {
	struct trace_output *output;
	stream_pool pool; /* the output's streams for the rings of programs that link libsonde */
	bool only_peeks;  /* for a snapshot: nothing is consumed, so the writers get no room back */
	bool takes_turns; /* each read ends after one piece */
	bool has_ended; /* what a read stops short of is never read, so the losses before it are told at once
			 */
	uint8_t *copy;	/* ring_reader_copy_size() bytes, in which events are checked */
	struct trace_clock clock;
	uint64_t latest; /* an event with a later time is taken for damage */
};

struct ring_reader {
	const struct channel *channel;
	struct ring *ring;
	const uint8_t *data;
	uint32_t cpu;
	uint32_t lane;
	struct ctf_stream_writer *stream; /* NULL until it has something */

	uint32_t position;
	bool keeps_newest; /* it has skipped older events on purpose */
	uint64_t events;   /* how many came before `position`, read or not */
	uint64_t time;	   /* of the last event */
	uint32_t pid;	   /* of the last event; 0 if that is unknown */
	uint32_t tid;
	uint64_t next_time; /* of the event at which the last read stopped short; UINT64_MAX if it did not */

	uint64_t refused; /* events that found no room, by the writers' count */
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
/* Returns how many events wait to be read. */
uint32_t ring_reader_backlog(const struct ring_reader *reader);
/* Returns how many bytes wait, up to the ring's size. */
uint32_t ring_reader_waiting(const struct ring_reader *reader);
/* Skips the oldest sub-buffers, until at most `size` bytes wait or only the newest is left. */
void ring_reader_keep_newest(struct ring_reader *reader, uint64_t size);
/* Notes a gap in the trace, because shared memory holds what no writer can have put there. */
void reading_note_damage(struct reading *reading);
