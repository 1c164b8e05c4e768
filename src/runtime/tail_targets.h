/*
 * A call that ends in a jump returns from another function, whose exits must be hooked as well. Where an
 * indirect jump leads is known only when it is made, so the runtime asks Sonde about each new *destination*.
 * While answers come quickly the thread waits for them, so that even the first such call is followed. Once
 * one is late, or the process has waited enough, threads go on, and their calls are untimed until it comes.
 *
 * The questions are a list in the process, which only grows. The answer is a table that Sonde writes beside
 * its code and never changes; a later one takes its place. Neither has to be right for the program to be
 * safe. Sonde checks each address against the files, and a call that does not arrive where the table says is
 * never paired with an exit.
 */
#pragma once

#include <stdint.h>

#define TAIL_QUESTION_LIMIT 400
/* The default for one wait. No wait begins once they add up to this many times as much. */
#define TAIL_WAIT_MS 50
#define TAIL_WAITS_IN_ALL 4
/* An answer stops all threads, so even the quickest wait counts as this long. */
#define TAIL_LEAST_WAIT_NS 5000000
/* The pause between requests that nobody waits for. It doubles with each, up to about a minute. */
#define TAIL_FIRST_PAUSE_NS UINT64_C(50000000)
#define TAIL_PAUSE_DOUBLINGS 10

/* Generated code does not search the table. It looks among these destinations, each of which is its own
 * entry. */
#define TAIL_RECENT_COUNT 256
#define TAIL_RECENT_SHIFT 4

struct tail_recent {
	uint64_t entries[TAIL_RECENT_COUNT];
};

static inline uint64_t tail_recent_index(uint64_t destination)
{
	return (destination >> TAIL_RECENT_SHIFT) % TAIL_RECENT_COUNT;
}

struct tail_questions {
	uint64_t waited_ns;
	uint64_t last_request; /* the time of the latest that nobody waited for to the end */
	uint32_t doublings;
	bool was_late;
	/* Sonde writes this, after the table: how many it has dealt with, whether or not they are followed.
	 */
	uint32_t answered;
	uint64_t destinations[TAIL_QUESTION_LIMIT]; /* 0 after the last */
};

struct tail_target {
	uint64_t destination;
	uint64_t entry; /* of the hooked function that it leads to, perhaps through the PLT; 0 if there is
			   none */
};

struct tail_targets {
	uint64_t count;
	struct tail_target items[]; /* by destination */
};
