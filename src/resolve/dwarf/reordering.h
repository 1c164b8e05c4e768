/* Finds the stores that the optimiser has moved across a place, so that memory there is not as the source has
 * it. */
#pragma once

#include "resolve/dwarf/accesses.h"
#include "resolve/dwarf/assignments.h"

/* The start of a line, or with no line the entry, in one copy of a function. */
struct source_point {
	struct instance *instance;
	uint32_t line;
	uint32_t index; /* of the instruction before which it is hit */
	int view;
};

struct moved_store {
	uint32_t index;
	bool is_delayed; /* The source has it before the point, and the code after. Otherwise it is the
			    reverse. */
};

/* An assignment that has run since the last call, in a statement that has fewer stores than assignments. */
struct doubtful_assignment {
	struct assignment target;
	uint32_t rank; /* A store of this rank or a later one makes up for it. */
};

/* An assignment in a statement that can have run before the point, even before a call. */
struct earlier_assignment {
	struct assignment target;
	uint32_t index; /* of an instruction of the statement, or the one that its marker is at */
	uint32_t line;
};

struct reordering {
	struct source_point point;
	bool knows_earlier;
	VEC(struct earlier_assignment) earlier;
	VEC(struct moved_store) moved;
	VEC(struct doubtful_assignment) doubtful;
	index_list before; /* what runs from the last call up to the point */
};

void reordering_find(const struct accesses *accesses, const struct source_point *point,
		     struct reordering *found);
void reordering_deinit(struct reordering *reordering);
/* Whether the source has assigned to that memory, which has this name, and the optimiser has left the store
 * out. */
bool reordering_has_dropped(const struct reordering *reordering, const struct accesses *accesses,
			    const char *name, bool is_member, struct extent memory);
/* The same for a number in the frame, whose dropped store may lie any number of calls back. */
bool reordering_has_dropped_in_frame(struct reordering *reordering, const struct accesses *accesses,
				     const char *name, bool is_member, struct extent memory);
