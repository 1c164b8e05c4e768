/* Adapts the sites of a place to what can be patched. */
#pragma once

#include "model/plan.h"
#include "resolve/place.h"

/* What a probe can do beyond being hit at an instruction. */
struct site_abilities {
	bool has_edges;	    /* it can tell where control comes from */
	bool has_stand_ins; /* it needs no value to decide whether a hit counts */
};

/* Lists the sites that a probe can use. Returns why leaving out stand-ins makes its count approximate, or
 * NULL. */
const char *place_fit_sites(const struct place_match *match, struct site_abilities abilities,
			    site_list *sites);
/* Moves the sites of a line's finished plan that need it, where that changes neither hits nor values. */
void place_slide_sites(struct plan *plan, const struct resolve_options *options, struct arena *arena);
