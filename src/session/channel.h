/* Creates a channel's shared memory (model/channel.h). Each user gets a separate one. */
#pragma once

#include <pthread.h>

#include "base/guarded.h"
#include "base/vec.h"
#include "process/state/shared_file.h"
#include "session/recorder.h"

#define NO_USER_YET ((uid_t)-1)

/* Set for another user's program, whose events must not claim others' pids or impossible times. */
struct foreign_program {
	pid_t pid;	   /* 0 if the channel is not such a program's */
	bool has_own_pids; /* it is in another PID namespace */
	uint64_t since;	   /* when it got the channel */
};

/* The rows of a table before a position, and the time that they are given. */
struct table_mark {
	uint64_t position;
	uint64_t time;
};

typedef VEC(struct table_mark) table_marks;

/* What Sonde remembers of one table: see aggregating/harvest.c. */
struct table_reader {
	/* Under the catalog's lock. */
	uint64_t open_from;
	bool is_due;	   /* it is to be read, even if it is far from full */
	table_marks marks; /* since the last harvest */
	/* Under the recorder's. */
	uint64_t tail;
	VEC(uint64_t)
	reported; /* the count and the sums of each row from the tail on, when it was last read */
};

struct channel {
	struct shared_file file;
	struct channel_geometry geometry;
	struct channel_header *header;
	uint32_t first_count; /* the value at which each ring's count of events began */
	uid_t user;
	bool is_privileged; /* see struct buffer_owner */
	char *stream_prefix;
	struct table_reader *tables; /* one for each ring, or NULL if it has none */

	/* These are for a slot in one program's registry, which has no `file`. */
	struct guarded *mapping;
	struct foreign_program foreign;
	uint32_t counted_ids;	   /* how many of the header's `losses` have been allocated */
	uint32_t counted_samplers; /* and how many of its samplers */
	bool has_ended;		   /* the program has exited, and only the recorder still has the channel */

	pthread_t prefaulter;
	bool has_prefaulter;
	bool is_ending;
	size_t prefaulted; /* bytes of each ring */
};

struct error *channel_geometry_for(const struct recorder_options *options, struct channel_geometry *geometry);
/* Chooses the size of the tables, to suit that of the rings. */
void channel_geometry_add_tables(struct channel_geometry *geometry);
struct error *channel_create(struct channel_geometry geometry, struct channel **created);
/* Starts a thread that faults the rings' pages in, which otherwise happens as they are written. */
void channel_prefault(struct channel *channel);
/* A child may write to its parent's channel, under its own pid. But nobody writes as another user's process.
 */
bool channel_believes_pid(const struct channel *channel, uint32_t pid);
uint64_t channel_memory_in_use(const struct channel *channel);
/* How many events that sampler has skipped in these buffers. */
uint64_t channel_skipped(const struct channel *channel, uint32_t sampler);
/* Takes over the mapping. */
struct channel *channel_of_program(struct channel_geometry geometry, struct guarded *mapping,
				   const char *name);
void channel_destroy(struct channel *channel);
