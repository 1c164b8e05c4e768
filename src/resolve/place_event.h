/* What to tell the user about a PLACE_EVENT, beyond the USDT probes that place_find_events() finds for it. */
#pragma once

#include "language/events.h"
#include "resolve/place.h"

/* Refuses fetches on a tracepoint. If nothing was found, a remark may give the nearest names. */
struct error *place_check_events(const struct probe *probe, const struct resolve_scope *scope,
				 struct place_matches *found);
/* Offers the names of the scope's USDT probes, tracepoints and markers. */
void place_search_events(const struct resolve_scope *scope, struct event_search *search);
