/*
 * The frame with which a thread finishes a system call that a stop has cut short. Sonde builds it on the
 * thread's stack (process/ptrace/resume.c), and the machine's resume.S runs it. From the highest address
 *down:
 *
 *	the parked registers, with which the thread goes back to the program
 *	a struct resume_state
 *	whatever the calls' arguments point to
 *	the calls that make up the rest, the last one first
 *
 * The program gets `done` as its result if that is not 0, and otherwise the result of the last call made.
 */
#pragma once

/* Distances from the parked registers, and offsets in a struct resume_call. */
#define RESUME_DONE (-32)
#define RESUME_POLLED_FILE (-24)
#define RESUME_EVENTS_SEEN (-18)
#define RESUME_CALL_SPECIAL 56
#define RESUME_CALL_SUBSTITUTE 64
#define RESUME_CALL_EXPECTED 72
#define RESUME_CALL_SIZE 80

/* Shutting down a local stream for sending wakes a send(), but not a ppoll(). So a ppoll() whose `special` is
 * not 0 times out after this many nanoseconds, sends no bytes, and waits again unless that gives EPIPE. */
#define RESUME_SHUTDOWN_PERIOD 200000000

#ifndef __ASSEMBLER__

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

struct resume_state {
	int64_t done;	    /* the sum of the results so far */
	struct pollfd poll; /* for a call that is ppoll() */
	/* These two are for Sonde, when it stops the thread again. */
	uint64_t deadline; /* by monotonic_now(); 0 if the call has no timeout */
	int64_t number;	   /* of the program's call */
};

/* Never a result, and never all among the events of a poll. */
#define RESUME_NEVER INT64_MAX

/* One system call. An error ends the whole; for ppoll(), only EINTR does. */
struct resume_call {
	int64_t number;
	uint64_t arguments[6];
	/* This result ends the whole, with `substitute` in its place. */
	int64_t special;
	int64_t substitute;
	/* Only this result leads to the next call. For ppoll(): these events, all together, end the whole. */
	int64_t expected;
};

_Static_assert(offsetof(struct resume_state, done) - sizeof(struct resume_state) == (size_t)RESUME_DONE &&
		       offsetof(struct resume_state, poll.fd) - sizeof(struct resume_state) ==
			       (size_t)RESUME_POLLED_FILE &&
		       offsetof(struct resume_state, poll.revents) - sizeof(struct resume_state) ==
			       (size_t)RESUME_EVENTS_SEEN &&
		       offsetof(struct resume_call, special) == RESUME_CALL_SPECIAL &&
		       offsetof(struct resume_call, substitute) == RESUME_CALL_SUBSTITUTE &&
		       offsetof(struct resume_call, expected) == RESUME_CALL_EXPECTED &&
		       sizeof(struct resume_call) == RESUME_CALL_SIZE,
	       "resume.S knows the layout");

#endif
