/*
 * The plan: plain data that says where to stop, what to read, its type, and the filter. Front ends only make
 * plans, and back ends only carry them out. Addresses are those of the object's file, as `nm` prints them.
 */
#pragma once

#include "model/program.h"
#include "model/type.h"

struct object;

enum plan_kind {
	PLAN_POINT, /* an event at each site */
	PLAN_CALL,  /* a call is opened at each site, and closed when its frame is left */
};

/* One copy of the place. An empty filter accepts; any other leaves one word, and accepts if that is not 0. */
struct plan_site {
	uint64_t address;
	/* Unless 0, the instruction before `address`: only falling through from there is a hit, and no jump.
	 */
	uint64_t after;
	/* It stands for entering the function, so a loop that jumps back to this address is no hit. */
	bool is_entry;
	uint64_t semaphore; /* unless 0, the program passes the site only while these 16 bits are not 0 */
	struct program filter;
	/* Writes the fields of `event`; where the plan has none, what OP_PUT_CARRIED repeats at the exit. */
	struct program record;

	/* The rest is for PLAN_CALL. A call that `filter` rejects is not opened. */
	uint64_t function;    /* the first instruction of the out-of-line function that holds the site */
	struct program frame; /* leaves the address at which the return address is stored */
	struct program *kept; /* each leaves one word, at entry, for OP_KEPT */
	size_t kept_count;
	struct program exit_filter;
	struct program exit_record;  /* writes the fields of `exit_event`, at the return instruction */
	struct program early_record; /* writes the fields of `early_event` */

	/* For people: "shop.c:14 in checkout, inlined in main", and where each fetched value lives. */
	const char *label;
	const struct plan_note *notes;
	size_t note_count;
};

struct plan_note {
	const char *field;
	const char *text; /* "int, in rdi" */
};

struct plan {
	enum plan_kind kind;
	const char *name; /* of the place, for messages */
	/* What OP_ADDRESS refers to. The first holds the sites. */
	struct object **objects;
	size_t object_count;
	struct plan_site *sites;
	size_t site_count;
	/* A glob made it: if it cannot be patched it is skipped and listed, where another plan is an error.
	 */
	bool is_optional;

	const struct event_description *event; /* NULL in a PLAN_CALL that only writes exits */
	/*
	 * A call that returns writes `exit_event`. One that ends otherwise writes `early_event`, which has
	 * the same name and field names, but optional types for what is then unknown; the usual exit stays
	 * small.
	 */
	const struct event_description *exit_event;
	const struct event_description *early_event;
	bool reports_unwound; /* otherwise only a tail call writes `early_event` */
};

/* Whether it follows a pointer that may be wild. */
bool plan_reads_wild_memory(const struct plan *plan);

/* The plans of one probe, with all that they point to, objects aside. */
struct plan_set {
	struct arena arena;
	VEC(struct plan) plans;
	/* What the user should know but is no error, such as a skipped match or an inlined copy that has no
	 * exit. */
	VEC(const char *) remarks;
};

static inline void plan_set_deinit(struct plan_set *set)
{
	vec_deinit(&set->plans);
	vec_deinit(&set->remarks);
	arena_deinit(&set->arena);
}
