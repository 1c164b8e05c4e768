/* Switches a running process from the patches that it has to those that it should have. */
#pragma once

#include "process/patching/editor.h"

/* A word of the program's data that is to change, if it still has its old value. */
struct redirection {
	uint64_t address;
	uint64_t old;
	uint64_t value;
};

typedef VEC(struct redirection) redirection_list;

struct patch_set {
	struct map trampolines;	  /* those that are to be in force */
	struct map openings;	  /* the sites that open calls */
	struct map hosted;	  /* the trampolines whose island lies in another's window */
	struct map interior;	  /* from each instruction inside a window, to its copy */
	redirection_list lookups; /* what must change first, for unwinders to find the trampolines */
	uint64_t patched_text;	  /* the address of the list of their pages */
};

void patch_set_deinit(struct patch_set *set);
/* `is_first` is for a recording's first patches, when the runtime has yet to learn about the threads. */
struct error *patches_switch(struct target *target, const struct code_store *store,
			     const struct patch_set *wanted, bool is_first);
/* Restores every patched byte. A static program's unwinder needs two patches to get out of Sonde's code.
 * Those are removed only once all threads have left it, and stay if one is blocked there. */
struct error *patches_remove(struct target *target, const struct code_store *store);
