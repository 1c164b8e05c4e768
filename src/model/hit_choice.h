/*
 * Which of a rule's hits count, besides what its filter says.
 *
 * A *nest* is the set of calls of one kind that a thread is inside: those of a scope, or those that count
 * towards a depth. The engine numbers the nests from 1, and runtime/nests.c keeps them.
 */
#pragma once

#include "model/sampler.h"

#define NEST_LIMIT 256
#define DEPTH_LIMIT 1000

/* A zeroed one takes every hit. */
struct hit_choice {
	uint32_t within; /* unless 0, hits count only while the thread has a call in this nest */
	uint32_t nest;	 /* unless 0, the rule's calls join this nest */
	uint32_t depth;	 /* the most calls that that may have; 0 for a scope, whose calls write nothing */
	struct sampling sampling;
};

static inline bool hit_choice_is_scope(const struct hit_choice *choice)
{
	return choice->nest && !choice->depth;
}

/* libsonde cannot see the nests. It passes this to a function in SCOPE_QUERY_SECTION, which Sonde hooks. */
struct scope_query {
	uint32_t nest;
	uint32_t is_within;
};

#define SCOPE_QUERY_SECTION "sonde_scope_query"
