/* What the user writes to pick a program's own events, and the advice for a name that picks none. */
#pragma once

#include "base/nearest.h"
#include "language/probe.h"

/* Why a tracepoint cannot be recorded by a probe that has fetches. */
#define TRACEPOINT_TAKES_NO_FETCHES                                                                    \
	"a tracepoint or marker writes its own typed fields, and takes no fetches but $backtrace and " \
	"$caller; "                                                                                    \
	"leave them out, and keep any 'if'"

/* The length of the GLOB that begins such a text. */
size_t events_glob_length(const char *text);
/* Parses GLOB [FETCH...] ["if" EXPR] into a PLACE_EVENT. It copies `choice`. */
struct error *events_parse(const char *text, const struct event_choice *choice, struct probe **probe);
/* Whether it fetches anything but a backtrace or a caller, and so is not for a tracepoint. */
bool probe_fetches_values(const struct probe *probe);
/* Fails if a probe for the kernel's tracepoints or system calls has fetches. */
struct error *events_refuse_kernel_fetches(const struct probe *probe);

/* Looks through the names of events for a glob. Start with `{ .nearest.wanted = glob }`. */
struct event_search {
	struct nearest nearest;
	bool is_found;
};

void event_search_deinit(struct event_search *search);
void event_search_offer(struct event_search *search, const char *name);
/*
 * Returns a sentence with the nearest names, for the caller to free. It is NULL if some event matched, or if
 * none came close: the glob is then likely meant for a program or library that is yet to come.
 */
char *event_search_advice(struct event_search *search);
