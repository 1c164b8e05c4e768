/*
 * A landmark is something in optimised code that shows where in the source control is: one of gcc's markers,
 * or a call or a branch, which a compiler cannot move to a path that would not run it. Other instructions
 * float. Here the landmarks of an out-of-line function are sorted by how they lie to one stretch of source.
 */
#pragma once

#include "resolve/dwarf/flow.h"
#include "resolve/dwarf/spots.h"
#include "resolve/dwarf/stretch.h"

#define LINE_OF_CALLER UINT32_MAX

enum landmark {
	LANDMARK_NONE,
	LANDMARK_UNPLACED, /* a branch with no line, which may be the guard */
	LANDMARK_GUARD,	   /* it helps to decide whether the stretch runs */
	LANDMARK_OUTSIDE,
	LANDMARK_ENTRY,	  /* a copy of the function begins */
	LANDMARK_UNKNOWN, /* of a later line, which may or may not be in the stretch */
	/* The rest are in the stretch. */
	LANDMARK_INSIDE, /* it does not show where, since it may be out of order */
	LANDMARK_EARLIER,
	LANDMARK_OWN,
	LANDMARK_LATER,
};

struct marker {
	uint32_t line;
	uint16_t column;
	uint16_t view;
	uint8_t landmark;
};

/* What is known of one instruction. */
struct station {
	/* Its line in the stretch's function; in an inlined callee, that of the call. 0 if it is unknown. */
	uint32_t line;
	uint32_t first_marker; /* those before the instruction last until the next station's */
	uint8_t landmark;
	bool is_in_callee;
	bool can_carry; /* a spot for the stretch's line may stand here */
};

struct landmarks {
	const struct flow *flow;
	const instance_list *copies; /* of the stretch's function; only markers allow more than one */
	struct stretch stretch;
	bool uses_markers;
	struct station *stations; /* one for each instruction, and one more */
	VEC(struct marker) markers;
};

void landmarks_init(struct landmarks *landmarks, const instance_list *copies, uint32_t line,
		    bool uses_markers);
void landmarks_deinit(struct landmarks *landmarks);

/* Equal for the instructions that come from one column of one copy of a function. */
static inline uint64_t position_of(const struct flow_node *node)
{
	return node->row ? hash_number(node->instance, (uint64_t)node->row->line << 16 | node->row->column)
			 : 0;
}

/* How many instructions, this one among them, have its kind and its position. Unrolling makes such copies. */
size_t landmarks_count_copies(const struct landmarks *landmarks, uint32_t index);

static inline bool landmark_is_inside(enum landmark landmark)
{
	return landmark >= LANDMARK_INSIDE;
}

static inline bool landmark_leaves(enum landmark landmark)
{
	return landmark >= LANDMARK_GUARD && landmark <= LANDMARK_ENTRY;
}

static inline bool line_is_in_stretch(const struct stretch *stretch, uint32_t line)
{
	return line && line != LINE_OF_CALLER && line >= stretch->first && line <= stretch->last;
}

#define landmarks_for_each_marker(each, landmarks, index)                                           \
	for (const struct marker *each =                                                            \
		     (landmarks)->markers.items + (landmarks)->stations[index].first_marker;        \
	     (each) < (landmarks)->markers.items + (landmarks)->stations[(index) + 1].first_marker; \
	     (each)++)
