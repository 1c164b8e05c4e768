/* What is known of a site's callers before any hit: those that its function is inlined in. */
#pragma once

#include "resolve/value/site.h"

/* Refuses a site whose hits Sonde's runtime does not handle. `name` is "backtrace" or "caller". */
struct error *callers_check_site(const struct site *site, const char *name);
/* The site's `inlined`, as in struct backtrace_head. It reads no debug information. */
uint8_t callers_inlined(const struct site *site);
/* Adds the ops of `$caller == PATTERN`. */
struct error *callers_match(struct site *site, const char *pattern, op_list *ops);
