/* Turns a probe into plans. */
#pragma once

#include "language/probe.h"
#include "model/plan.h"
#include "resolve/scope.h"

enum probe_use {
	PROBE_AT_PLACE,	 /* --probe */
	PROBE_ON_CALLS,	 /* --function */
	PROBE_ON_EVENTS, /* --event: a PLACE_EVENT, which may well match nothing in this scope */

	/* The rest are for a recorder of the kernel. The first two take a PLACE_EVENT. */
	PROBE_ON_KERNEL_EVENTS, /* --kernel-event */
	PROBE_ON_SYSTEM_CALLS,	/* --syscall */
	PROBE_IN_KERNEL,	/* --kernel-probe */
	PROBE_ON_KERNEL_CALLS,	/* --kernel-function */
	PROBE_BY_UPROBE,	/* --uprobe */
	PROBE_ON_UPROBE_CALLS,	/* entry and exit, by uprobes */
};

static inline bool probe_use_is_kernel(enum probe_use use)
{
	return use >= PROBE_ON_KERNEL_EVENTS;
}

/*
 * Looks for the place in the objects that the probe's OBJECT names or, without one, in the first object of
 * the scope that has it. ERROR_NOT_FOUND means that none has it. A glob gives a plan for each function. Every
 * program in the result has passed program_check(), and every site is the start of an instruction.
 *
 * Debug files that have changed are read again, which invalidates earlier place_matches. Unless the probe is
 * for the kernel, the caller must check that the objects' own files are unchanged before it acts on a plan.
 */
struct error *resolve_probe(const struct probe *probe, enum probe_use use, const struct resolve_scope *scope,
			    struct plan_set *plans);
/* Makes the plans for places that were found already. */
struct place_matches;
struct error *resolve_places(const struct probe *probe, enum probe_use use, const struct resolve_scope *scope,
			     const struct place_matches *found, struct plan_set *plans);
/* Fails if a file of the scope has changed since it was opened, since what was read from it may be wrong. */
struct error *resolve_check_files(const struct resolve_scope *scope);
