/* Finds the note that names an address of the kernel's at some time (ctf/loads.h). */
#pragma once

#include "base/map.h"
#include "ctf/metadata.h"

/* For one trace, whose notes may grow between calls. A zeroed one is ready. */
struct kernel_names {
	VEC(struct kernel_note) notes; /* one for each of the trace's */
	struct map latest;	       /* from an address to the number of its last note, plus one */
	VEC(struct kernel_renaming) renamings;
};

void kernel_names_deinit(struct kernel_names *names);
/* Returns NULL if the address has no name. The result moves as notes are added. */
const struct ctf_kernel_place *kernel_names_find(struct kernel_names *names,
						 const struct ctf_metadata *metadata, uint64_t address,
						 int64_t time);
/* A number that is equal for times at which every address has the same name. */
uint64_t kernel_names_era(struct kernel_names *names, const struct ctf_metadata *metadata, int64_t time);
