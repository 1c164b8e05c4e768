/*
 * A call that ends in a jump returns from another function, whose exits must be hooked as well. Where an
 * indirect jump leads is known only when it is made, so the runtime asks Sonde about each new *destination*,
 * and the thread waits for the answer as it does in the loader. So even the first such call is followed.
 *
 * The questions are a list in the process, which only grows. The answer is a table that Sonde writes beside
 * its code and never changes; a later one takes its place. Neither has to be right for the program to be
 * safe. Sonde checks each address against the files, and a call that does not arrive where the table says is
 * never paired with an exit.
 */
#pragma once

#include <stdint.h>

/* Each question holds a thread up, so there are limits to their number and to the sum of the waits. */
#define TAIL_QUESTION_LIMIT 400
#define TAIL_WAIT_LIMIT_NS UINT64_C(5000000000)
/* Set in a question once Sonde has dealt with it, whether or not the table then has its destination. */
#define TAIL_ANSWERED (UINT64_C(1) << 63)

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
