/* Refuses rules that could never record anything, whatever programs come. */
#pragma once

#include "daemon/call.h"

/* The filter may be NULL. */
struct error *sense_of_filter(const struct expression *filter);
/* The same for the text of --filter, or NULL. */
struct error *sense_of_filter_text(const char *text);
struct error *sense_of_exclusions(struct call *call, const struct daemon_rule *rule);
