/*
 * Follows every path through a function, to see whether each pass through a stretch of source meets exactly
 * one counter. A counter is a spot that is being tried.
 */
#pragma once

#include "resolve/dwarf/landmarks.h"

/* For a counter's `from`, and an arrival's. */
#define FROM_ANYWHERE FLOW_NONE
#define FROM_CALLER (FLOW_NONE - 1)

struct counter {
	uint32_t index; /* of its instruction */
	int view;
	uint32_t from;		   /* it counts only if control comes from this instruction */
	const struct spot *origin; /* the spot that it was made from, or NULL */
	bool is_dropped;
};

typedef VEC(struct counter) counter_list;

/* How far a path has come. */
enum pass_state {
	PASS_OUTSIDE,
	PASS_GUARDED,	/* outside, but just past the branch that leads in */
	PASS_UNCOUNTED, /* inside, with no counter so far */
	PASS_COUNTED,
	PASS_RUNNING, /* counted, and past a landmark of the line's own statement */
	PASS_DONE,    /* counted, and past one of a later statement */
	/* The last three again, after an edge that closes a loop. */
	PASS_COUNTED_LOOPED,
	PASS_RUNNING_LOOPED,
	PASS_DONE_LOOPED,
	PASS_STATE_COUNT,
};

enum verdict {
	VERDICT_FIRST, /* the counter begins an execution */
	VERDICT_AGAIN, /* that has been counted already */
	VERDICT_UNSURE,
};

/* One way in which control gets to a counter. */
struct arrival {
	size_t counter;
	uint32_t from;
	enum pass_state state;
	enum verdict verdict;
};

/* An edge, or with FROM_ANYWHERE an instruction, that only passes with no counter cross (stand_ins.h). */
struct stand_in {
	uint32_t from;
	uint32_t to;
};

typedef VEC(struct stand_in) stand_in_list;

/* The crossing of one edge, with the markers and the instruction at its end. */
struct step {
	uint32_t from;
	uint32_t to;
	enum pass_state state;
	bool is_missed;
	bool is_interrupted; /* it met a counter, or a landmark that leaves */
	bool records;
	uint8_t counts; /* how many counters it met */
	uint8_t misses; /* how many passes ended uncounted in it */
};

struct passes {
	const struct landmarks *landmarks;
	counter_list *counters;	     /* sorted by instruction and view */
	uint16_t *states;	     /* for each instruction, a bit for each state in which it can end */
	enum pass_state first_state; /* in which the function is entered */
	VEC(struct arrival) arrivals;
	bool has_miss; /* some pass meets no counter */
	stand_in_list stand_ins;
	/* A later statement's marker shows nothing to a path from outside, which may only share its code. */
	bool is_wary;
	/* For passes_add_counters(). */
	bool *has_counter;
	uint8_t *doomed;
	const bool *banned;
};

void passes_follow(struct passes *passes, const struct landmarks *landmarks, counter_list *counters);
/* Follows the paths anew, after a change to the stand-ins. */
void passes_follow_again(struct passes *passes);
/* Says what happens on an edge, from a state, if it has no stand-in. */
struct step passes_try_step(struct passes *passes, uint32_t from, uint32_t to, enum pass_state state);
void passes_deinit(struct passes *passes);
/* Adds a counter at the first instruction that can carry one, and is not banned, in each pass that meets
 * none. Returns whether it added any. */
bool passes_add_counters(struct passes *passes, const bool *banned);
/* A bit for each state in which control gets to the counter. */
unsigned passes_states_at(const struct passes *passes, const struct counter *counter);
/* Whether a site can be hit on that edge alone. */
bool passes_can_count_edge(const struct passes *passes, uint32_t from, uint32_t to);
