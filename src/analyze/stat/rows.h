/*
 * A recorder that aggregates writes *rows* (model/table.h) in the place of events. A row is an event that is
 * named like its table, has only the fields that are keys, and stands for many hits.
 */
#pragma once

#include "analyze/report/groups.h"

/* Whether the event's class is one of rows. */
bool event_is_row(const struct ctf_event *event);
/* Counts the row's hits, just as groups_add() would have counted each of them. */
void groups_add_row(struct groups *groups, struct group_store *store, const struct ctf_event *row);
