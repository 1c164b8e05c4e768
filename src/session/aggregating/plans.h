/* Makes a plan count its hits in tables, instead of recording them. */
#pragma once

#include "model/aggregation.h"
#include "model/plan.h"

struct plan_aggregation {
	const struct aggregation *aggregation;
	/* What every event of the plan is given, before its own fields. */
	struct program context;
	const struct field *context_fields;
	size_t context_count;
	bool keeps_calls; /* calls are opened even if they count at their entry, since they have a depth */
};

/* False, with the plan as it was, if the tables need its events. The arena must last as long as the plan. */
bool plan_aggregate(struct plan *plan, const struct plan_aggregation *how, struct arena *arena);
