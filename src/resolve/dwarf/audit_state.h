/* What the files of an audit (audit.h) share. */
#pragma once

#include "resolve/dwarf/passes.h"

#define DOUBT_MISSED "the compiler left no trace of it on some paths, so hits may be missed"
#define DOUBT_UNGUARDED "the compiler moved or merged its instructions, so it may be hit when it did not run"
/* How many instructions after a counter are searched for what confirms it. */
#define SEARCH_LIMIT 256

struct audit {
	struct landmarks landmarks;
	counter_list counters;
	stand_in_list stand_ins;
	bool *banned; /* the instructions that have proved unfit for a counter */
	bool is_optimised;
	bool is_changed;	 /* the counters are no longer those of the first guess */
	const char *doubt;	 /* about the counters as they are, or NULL */
	const char *sign;	 /* a doubt that leaves them the best that there are, or NULL */
	const char *first_fault; /* what was wrong with the first guess, or NULL */
};

static inline void audit_deinit(struct audit *audit)
{
	landmarks_deinit(&audit->landmarks);
	vec_deinit(&audit->counters);
	vec_deinit(&audit->stand_ins);
	free(audit->banned);
}

static inline const struct flow_node *node_at(const struct audit *audit, uint32_t index)
{
	return &audit->landmarks.flow->nodes.items[index];
}

/* audit_doubts.c */

enum backing {
	BACKING_FIRM,  /* a landmark of the stretch follows on some path, and nothing speaks against it */
	BACKING_NONE,  /* no landmark tells */
	BACKING_EARLY, /* it comes before a branch that decides whether the line runs */
};

/* Looks at what follows a counter that stands on a floating instruction. */
enum backing audit_find_backing(const struct audit *audit, uint32_t start);
/* Sets the doubt if control can get to a counter in a way that no execution of the line would. */
void audit_check_arrivals(struct audit *audit, const struct passes *passes);
/* One side of the guard's test leads to the line. Where a copy of the test has no such side, the line is
 * lost. */
bool audit_has_lost_guard(const struct audit *audit, const struct passes *passes);
/* Whether control can get from an instruction to a counter, past none of `stops`. */
bool audit_leads_into_stretch(const struct audit *audit, const bool *stops, uint32_t start);

/* audit_signs.c */

/* Returns why optimised code may run the line on paths that show nothing of it, or NULL. */
const char *audit_find_signs(const struct audit *audit, const struct passes *passes);

/* audit_vanishing.c */

/* Whether the copy is inlined and has no effect, and may have been moved away from its call. */
bool audit_may_vanish(const struct audit *audit);

/* audit_mending.c */

/* Mends one kind of fault by dropping, moving or narrowing counters. Returns the fault, or NULL if there is
 * none. */
const char *audit_mend(struct audit *audit, const struct passes *passes);
