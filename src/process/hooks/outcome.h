/* Tells the user, and the rules' owners, how an update went. */
#pragma once

#include "process/hooks/hook_set.h"

/* Names what could not be patched. In a strict update that is an error, unless it is only some of a glob. */
struct error *outcome_check_refusals(struct update *update, const placement_list *placements);
/* Gives each rule of the update its report. `error` is the update's own, or NULL. */
void outcome_report(struct update *update, const placement_list *placements, bool was_running,
		    const struct error *error);
/* Shows each rule what the process has loaded. */
void outcome_report_objects(struct update *update, const placement_list *placements);
