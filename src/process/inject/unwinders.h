/* Makes the unwinding tables of Sonde's code known to a process's own unwinders. */
#pragma once

#include "process/objects/modules.h"
#include "process/patching/editor.h"

/* A word of the program's data that is to change, if it still has its old value. */
struct redirection {
	uint64_t address;
	uint64_t old;
	uint64_t value;
};

typedef VEC(struct redirection) redirection_list;

/* The name of each enum lookup_function. */
extern const char *const lookup_function_names[];

/* Lists what has yet to change for the program's lookups to reach the runtime. Needs a home. */
void unwinders_plan(const struct target *target, const struct modules *modules, redirection_list *list);
/* With every thread stopped. */
struct error *unwinders_redirect(struct editor *editor, const redirection_list *list);
