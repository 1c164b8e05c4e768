/* Plans for the events of programs that link the real LTTng-UST. runtime/receivers.h says how they are hit.
 */
#pragma once

#include "language/probe.h"
#include "model/plan.h"
#include "resolve/scope.h"

/* Adds a plan for each such event that a PLACE_EVENT takes. With a glob, one that fails is only a remark. */
struct error *lttng_plans_add(const struct probe *probe, const struct resolve_scope *scope,
			      struct plan_set *plans);
