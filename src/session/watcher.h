/*
 * Tells Sonde of the hits of a trigger's rules.
 *
 * The condition is the rule's filter, and is judged in the process like any other. A hit that passes is an
 * ordinary event, in the small buffers of a recorder of its own. So it makes no system call and never waits,
 * and a trigger that fires constantly takes no room from any trace. The watcher has no thread: its owner
 * polls.
 */
#pragma once

#include "base/quantity.h"
#include "session/engine.h"

/* This is short against the time in which a busy program overwrites its buffers. */
#define WATCHER_PERIOD (2 * MILLISECOND)

struct watcher;

/* The list owns the hits. Their descriptions last as long as the watcher. */
typedef VEC(struct hit *) hit_list;

void hit_list_deinit(hit_list *hits);

struct error *watcher_create(struct engine *engine, bool is_kernel, struct watcher **watcher);
void watcher_destroy(struct watcher *watcher);
/* The recorder to which its rules are added. */
struct recorder *watcher_recorder(const struct watcher *watcher);
/* Returns the tick that a hit would have now. */
uint64_t watcher_now(const struct watcher *watcher);
/*
 * Gives the hits since the last call, oldest first, and returns how many more found no room. Unless
 * `is_last`, it may put off a look that would cost too much, and give nothing. One thread at a time may call
 * it.
 */
uint64_t watcher_collect(struct watcher *watcher, bool is_last, hit_list *hits);

/* For a watcher of several rules. The second gives all that a rule of user space has lost so far. */
bool watcher_hit_is_of(const struct hit *hit, const struct engine_rule *rule);
uint64_t watcher_losses_of(const struct engine_rule *rule);

/* Lets a costly action run `burst` times at once, and then once in each period. It begins zeroed. */
struct pace {
	uint64_t rested; /* when, by monotonic_now(), it can run that many times again */
};

#define PACE_BURST 16

static inline bool pace_allows(struct pace *pace, uint64_t burst, uint64_t period)
{
	uint64_t now = monotonic_now();
	if (pace->rested > now + (burst - 1) * period)
		return false;
	pace->rested = MAX(pace->rested, now) + period;
	return true;
}
