/* Follows how deep each thread is in probed calls, from the events NAME_entry and NAME_exit. */
#pragma once

#include "analyze/class_table.h"

/* A zeroed one is ready. */
struct calls {
	struct class_table classes;
	struct map functions;	      /* the traces and names that have an exit event */
	VEC(size_t) classes_examined; /* in each trace */
	struct call_stack *stacks;
};

void calls_deinit(struct calls *calls);
/* Returns how many calls are open around the event. Events must be given in order. */
size_t calls_follow(struct calls *calls, const struct ctf_event *event);
