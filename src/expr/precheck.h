/* Finds what is wrong with a filter before any event or site is known. */
#pragma once

#include "language/expression.h"

/* Fails if no event, whatever its fields, could be recorded with this filter. NULL passes. */
struct error *filter_precheck(const struct expression *filter);
