/* What a notification takes from its event: NAME, $ctx.NAME or $app.PROVIDER:NAME, each with any [INDEX]. */
#pragma once

#include "daemon/call.h"

/* Gives the name of the context that it needs, for the caller to free, or else NULL. */
struct error *capture_check(const char *text, char **context);
/* Returns an array with a value for each of the checked texts, which is null if the event has none. */
struct json_object *captures_take(const string_list *texts, const struct hit *hit);
