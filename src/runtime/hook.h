/*
 * A hook: what to do at one site, in the form that the runtime and the stub generator read. It is one
 * read-only block, which begins with a struct hook, and whose parts refer to each other by their offsets.
 *
 * Equal hooks are found by the hash of their bytes, so these structs have no padding. They need no version:
 * a hook is only ever read by the runtime of the Sonde that wrote it, and another build brings its own.
 */
#pragma once

#include <stdbool.h>

#include "model/action.h"
#include "model/channel.h"
#include "model/op.h"

struct hook_array {
	uint32_t offset;
	uint32_t count;
};

/* The nest that a hook's calls join, as in struct hit_choice. */
struct hook_nest {
	uint32_t id; /* or 0 */
	uint32_t depth;
	uint64_t function; /* by this and its frame, a call that several probes are on counts once */
};

struct hook {
	uint64_t site;
	struct hook_array actions; /* of struct hook_action; never empty */
	/* The rest is 0 unless the hook is a probe's. */
	uint64_t channel;
	struct channel_geometry geometry;
	uint32_t loss_counter;	    /* the channel's, in the mailbox */
	struct event_binding event; /* one of the probe's: its switch says whether the probe is on, and its
				       count takes the probe's losses */
	struct hook_nest nest;
};

/*
 * The operands of ACTION_FILTER are a struct hook_array of ops, and those of other actions are the structs
 * below. The rest have one uint64_t: for ACTION_AFTER_SYSTEM_CALL the call's number, for ACTION_LOADER the
 * address of r_debug.r_state or 0, for ACTION_MEMORY_CALL whether the site is in the loader, and for
 * ACTION_ARRIVE and ACTION_RETURN the function's residence. ACTION_WITHIN has the number of its nest,
 * ACTION_SAMPLE a struct sampling, and ACTION_LANDING a struct landing_hint.
 */
struct hook_action {
	uint32_t kind;
	uint32_t operands; /* an offset */
};

/* A program, and the most bytes that it can write. */
struct hook_values {
	struct hook_array ops;
	uint32_t max_size;
};

struct hook_record {
	struct event_binding event;
	struct hook_values fields;
};

struct hook_aggregate {
	struct event_binding event;
	struct row_shape shape;
	struct hook_array
		numbers; /* of programs, each a struct hook_array: the words, and then the measures */
	struct hook_values bytes;
};

/* See struct plan_call. The lists are of struct hook_action. */
struct hook_call {
	uint32_t is_inside; /* not at the function's first instruction, so one call may pass it twice */
	uint32_t is_untimed;
	struct hook_array frame;
	struct hook_values carried;
	struct hook_array kept; /* of programs, each a struct hook_array */
	struct hook_array at_entry;
	struct hook_array at_end[CALL_END_COUNT];
};

/*
 * A function can get its hooks in the middle of a call, whose exit must not end some unwound call that is
 * still open in the frame. So a call that jumps to a function with no probe takes on that one's *residence*:
 * its address with this bit. An exit ends only calls with its own residence. That of probed functions is 0.
 */
#define RESIDENCE_BIT (UINT64_C(1) << 63)

struct hook_jump {
	uint64_t residence;
	struct hook_array destination; /* a program; empty for a direct jump that is followed */
	struct hook_array own_parts;   /* of struct hook_range: a jump there stays in the function */
	uint64_t followed;	       /* the expected destination, whose exits are hooked too, or 0 */
	uint64_t unbound;	       /* what the destination is until the loader binds it */
};

struct hook_range {
	uint64_t start;
	uint64_t end;
};

static inline const void *hook_part(const struct hook *hook, uint32_t offset)
{
	return (const uint8_t *)hook + offset;
}

/* Only for a hook that opens calls. */
static inline const struct hook_call *hook_call(const struct hook *hook)
{
	const struct hook_action *action = hook_part(hook, hook->actions.offset);
	while (action->kind != ACTION_OPEN_CALL)
		action++;
	return hook_part(hook, action->operands);
}

/* Whether the call keeps any values from its entry. */
static inline bool hook_call_carries(const struct hook_call *call)
{
	return call->kept.count || call->carried.ops.count;
}
