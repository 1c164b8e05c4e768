/* Finds the packets that are missing from a stream by their sequence numbers, and notes each hole as a gap.
 */
#pragma once

#include "ctf/event.h"

/* The packets of one file. A zeroed one has none. */
struct ctf_numbering {
	struct ctf_trace *trace;
	const char *name;
	uint64_t identity; /* equal for the files of one stream; 0 if that is not known */
	uint64_t first;
	uint64_t last;
	bool is_interrupted; /* by damage, which explains the packets that are missing next */
};

typedef VEC(struct ctf_numbering) ctf_numbering_list;

/* `mask` has the bits that the number is stored in. */
void ctf_numbering_add(struct ctf_numbering *numbering, struct ctf_trace *trace, const char *name,
		       uint64_t identity, uint64_t number, uint64_t mask);
/* Looks between the files of each stream, once all are read. It sorts the list. */
void ctf_numberings_join(ctf_numbering_list *files);
