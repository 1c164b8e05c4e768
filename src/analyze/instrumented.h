/*
 * A program built with -finstrument-functions, under LTTng's helper, has only two events for all its calls:
 * lttng_ust_cyg_profile:func_entry and func_exit, with the function's address. This renames each to
 * NAME_entry or NAME_exit, which reports and exports know as a call.
 */
#pragma once

#include "ctf/reader.h"

struct instrumented;

/* Returns NULL if the traces have no such events. */
struct instrumented *instrumented_create(const struct ctf_reader *reader);
void instrumented_destroy(struct instrumented *instrumented);
/* Give it all events and losses in order. Returns the event, or a renamed copy that lasts until the next
 * call. */
const struct ctf_event *instrumented_rename(struct instrumented *instrumented, const struct ctf_event *event);
