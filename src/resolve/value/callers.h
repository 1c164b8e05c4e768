/* What is known of a site's callers before any hit: those that its function is inlined in. */
#pragma once

#include "resolve/value/site.h"

/* Refuses `$caller` where the kernel's stack, which has no inlined functions, would give a wrong one. */
struct error *callers_check_fetch(const struct site *site);
/* The site's `inlined`, as in struct backtrace_head. It reads no debug information. */
uint8_t callers_inlined(const struct site *site);
/* Adds the ops of `$caller == PATTERN`. */
struct error *callers_match(struct site *site, const char *pattern, op_list *ops);
