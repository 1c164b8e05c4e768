/*
 * The plan: plain data that says where to stop, and what to do there. Front ends only make plans, and back
 * ends only carry them out. Addresses are those of the object's file, as `nm` prints them.
 */
#pragma once

#include "model/action.h"
#include "model/program.h"
#include "model/table.h"
#include "model/type.h"

struct object;

enum plan_event {
	EVENT_AT_SITE,
	EVENT_AT_RETURN,
	/*
	 * For a call that ends in another way. It has the same name and field names as EVENT_AT_RETURN, but
	 * optional types for what is then unknown, so that the usual exit stays small.
	 */
	EVENT_AT_EARLY_EXIT,
	PLAN_EVENT_COUNT,
};

struct plan_action {
	enum action_kind kind;
	/* Writes the values that it needs: an event's fields, or what OP_PUT_CARRIED repeats at an exit. */
	struct program values;
	enum plan_event event;	      /* for ACTION_RECORD and ACTION_AGGREGATE */
	const struct plan_call *call; /* for ACTION_OPEN_CALL */
	/* The parts of `values` that write each field, in order. The first few may be carried, and are empty.
	 */
	const struct program *fields;
	size_t carried_fields;
	/* For ACTION_AGGREGATE, whose `values` are a row's bytes. Each program leaves a word, or a measure.
	 */
	struct row_shape shape;
	const struct program *numbers;
};

/* The actions run if the filter is empty, or leaves a word that is not 0. */
struct action_list {
	struct program filter;
	const struct plan_action *items;
	size_t count;
};

struct plan_call {
	struct program frame;		    /* leaves the address at which the return address is stored */
	struct program kept[OP_KEPT_LIMIT]; /* each leaves one word, at entry, for OP_KEPT */
	size_t kept_count;
	/* Runs even if there is no room to remember the call, whose end then counts as a loss. */
	struct action_list at_entry;
	/* How many events or counts follow from an entry; 0 if a filter at the end decides that. */
	uint32_t weight;
	bool is_untimed; /* its lists need no time, so a stub reads no clock */
	/* For each enum call_end. A call that is evicted from the table runs none, and counts as a loss. */
	struct action_list at_end[CALL_END_COUNT];
};

/* An event of the real LTTng-UST, as runtime/receivers.h needs it. */
struct plan_receiver {
	uint64_t provider;
	uint32_t index;
	const char *name; /* provider:event */
	size_t provider_length;
};

/* One copy of the place. */
struct plan_site {
	uint64_t address;
	/* Unless 0, the instruction before `address`, or a branch to it. Only coming from there is a hit. */
	uint64_t after;
	/* It stands for entering the function, so a loop that jumps back to this address is no hit. */
	bool is_entry;
	uint64_t semaphore; /* unless 0, the program passes the site only while these 16 bits are not 0 */
	uint64_t function;  /* the first instruction of the out-of-line function that holds the site */
	uint8_t inlined;    /* as in struct backtrace_head */
	/* Unless NULL, nothing is patched, and `address` is the provider's callback. Such a site is the
	 * plan's only one. */
	const struct plan_receiver *receiver;
	struct action_list actions;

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
	const char *name; /* of the place, for messages */
	/* What OP_ADDRESS refers to. The first holds the sites. */
	struct object **objects;
	size_t object_count;
	/* There is at least one. All have the same actions, and differ in their programs. */
	struct plan_site *sites;
	size_t site_count;
	const struct event_description *events[PLAN_EVENT_COUNT]; /* NULL for those that it does not write */
	/* A glob made it. If it cannot be patched it is skipped and listed, and that is no error. */
	bool is_optional;
	const char *count_note; /* that of its events */
	bool reads_wild_memory; /* it follows a pointer that may be invalid */
};

/* Checks every program of the plan, and sets `reads_wild_memory`. */
struct error *plan_check(struct plan *plan);
/* The call that the site opens, or NULL. A site opens at most one. */
const struct plan_call *plan_site_call(const struct plan_site *site);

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
