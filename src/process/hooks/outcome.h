/* Tells the user, and the rules' owners, how a visit went. */
#pragma once

#include "process/hooks/hook_set.h"

/* Names what could not be patched. In a strict visit that is an error, but for some of a glob's matches. */
struct error *outcome_check_refusals(struct update *update, const placement_list *placements);
/* Gives each rule of the visit its report. `error` is the visit's own, or NULL. */
void outcome_report(struct update *update, const placement_list *placements, bool was_running,
		    const struct error *error);
/* Shows each rule what the process has loaded. */
void outcome_report_objects(struct update *update, const placement_list *placements);
