/*
 * The part of a compiled filter that the kernel can apply, so that what fails it never enters the buffer. The
 * kernel's filter may accept more than the user's, since Sonde applies the whole of that again as it drains.
 */
#pragma once

#include "kernel/probes/fetches.h"

/* The kernel's own limit is 255. */
#define PUSHDOWN_PATTERN_LIMIT 200

struct pushdown;

/*
 * Spells single tests in the kernel's language. Each function gives a test that holds wherever the one asked
 * for does, or NULL. The test begins with a field's name, unless it is about the fetch in `*slot`.
 */
struct pushdown_target {
	struct arena *arena;
	const char *(*compare)(struct pushdown_target *target, const struct term *value, uint32_t outcomes,
			       int64_t number, bool is_signed, uint32_t *slot);
	const char *(*match)(struct pushdown_target *target, const struct term *match, bool truth,
			     uint32_t *slot);
};

/* The kernel's operator for each set of OUTCOME_ bits, or NULL. */
extern const char *const pushdown_operators[OUTCOME_UNORDERED];

/* NULL where it could reject nothing. */
const struct pushdown *pushdown_for_target(struct pushdown_target *target, struct program filter);

/*
 * The same for a probe, to whose fetches it adds those that it tests. A test of memory that faults sees stale
 * bytes, so two probes at one place agree on each hit only without `reads_memory`.
 */
const struct pushdown *pushdown_create(struct fetches *fetches, struct program filter, bool reads_memory);
/* Spells it, once the fetches are finished. `table` is NULL where the tests name their own fields. */
const char *pushdown_text(const struct pushdown *pushdown, const struct fetch_table *table,
			  struct arena *arena);
