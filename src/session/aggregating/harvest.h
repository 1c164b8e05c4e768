/* Reads the tables (model/table.h) of a recorder's channels, writes their rows to its trace, and frees them.
 */
#pragma once

#include "session/user/ring_reader.h"

/* Set the first two members; it does nothing until harvest_begin(). Its times are the trace's nanoseconds. */
struct harvest {
	struct catalog *catalog;
	struct timebase *timebase; /* NULL if the clock counts nanoseconds */
	struct trace_clock clock;
	uint64_t start;	   /* of the first interval */
	uint64_t interval; /* or 0 */
	/* Under the catalog's lock. */
	uint64_t interval_end; /* of the present one */
	uint64_t closed_at;    /* when all tables last were */

	/* Under the recorder's lock. */
	VEC(struct row_kind *) kinds; /* by id; each is made when it is first needed */
	struct arena arena;
	struct buffer packet;
};

/* `start` is a reading of the clock. */
void harvest_begin(struct harvest *harvest, struct trace_clock clock, uint64_t start, uint64_t interval);
void harvest_deinit(struct harvest *harvest);

/* These close rows, so that later hits begin new ones. They are quick, and any thread may call them. */
/* All tables, if an interval has ended, some time has passed, or with `closes_all`. */
void harvest_close_due(struct harvest *harvest, bool closes_all);
void harvest_close_channel(struct harvest *harvest, const struct channel *channel);
/* Before a change is noted in what a process has loaded, so that its earlier addresses keep their names. */
void harvest_close_before_loads(struct harvest *harvest);
/* The nanoseconds until the interval ends, or UINT64_MAX. */
uint64_t harvest_time_left(struct harvest *harvest);

/* Writes what is new in the closed rows of the ring's table, if it has one. One that is filling is closed
 * first. */
struct error *harvest_table(struct harvest *harvest, const struct ring_reader *ring, struct reading *reading);
