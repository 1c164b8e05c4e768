/*
 * The column of gcc's marker is its statement's indentation. So the lines that follow a line, up to one that
 * is indented less, run only after it; unless control cannot get there from it, as with an `else`. Other
 * compilers' columns say little. There, only the line after a test is taken to depend on it.
 */
#include "resolve/dwarf/stretch_guess.h"

#include "base/sort.h"

struct later_line {
	uint64_t line;
	uint32_t column; /* 0 without markers */
	bool is_reached;
};

typedef VEC(struct later_line) later_list;

/* What can run after the line, until control goes back to an earlier one. */
static bool *reach_onward(const struct landmarks *landmarks)
{
	const struct flow *flow = landmarks->flow;
	scoped_free bool *stops = flow_new_set(flow);
	bool *reached = flow_new_set(flow);
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		stops[i] = landmark_leaves(landmarks->stations[i].landmark);
		landmarks_for_each_marker(marker, landmarks, i)
			stops[i] = marker->landmark != LANDMARK_OWN &&
				   (stops[i] || landmark_leaves(marker->landmark));
	}
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		if (landmarks->stations[i].can_carry)
			flow_reach_from(flow, i, stops, reached);
	}
	return reached;
}

/* Lists the later lines in order. Returns the line's own column; without markers, 0 if it has a branch. */
static uint32_t list_later_lines(const struct landmarks *landmarks, later_list *lines)
{
	scoped_free bool *reached = reach_onward(landmarks);
	uint32_t column = UINT32_MAX;
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++) {
		const struct station *station = &landmarks->stations[i];
		landmarks_for_each_marker(marker, landmarks, i) {
			if (marker->landmark == LANDMARK_OWN)
				column = MIN(column, marker->column);
			else if (marker->landmark == LANDMARK_UNKNOWN)
				vec_push(lines,
					 (struct later_line){ marker->line, marker->column, reached[i] });
		}
		if (landmarks->uses_markers)
			continue;
		if (station->can_carry && !station->is_in_callee &&
		    landmarks->flow->nodes.items[i].instruction.kind == INSTRUCTION_BRANCH)
			column = 0;
		if (station->line > landmarks->stretch.line && station->line != LINE_OF_CALLER)
			vec_push(lines, (struct later_line){ station->line, 0, reached[i] });
	}
	vec_sort_by(lines, line, NULL);
	return column;
}

/* Whether the line has only the instructions by which a function ends, as its closing brace does. */
static bool only_leaves(const struct landmarks *landmarks)
{
	bool leaves = false;
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++) {
		enum instruction_kind kind = landmarks->flow->nodes.items[i].instruction.kind;
		if (landmarks->stations[i].can_carry && landmarks->stations[i].landmark)
			return false;
		leaves |= landmarks->stations[i].can_carry &&
			  (kind == INSTRUCTION_RETURN || kind == INSTRUCTION_JUMP);
	}
	return leaves;
}

bool stretch_guess(const struct landmarks *landmarks, struct stretch *stretch)
{
	scoped_vec later_list lines = { 0 };
	uint32_t column = list_later_lines(landmarks, &lines);
	if (!lines.count && !landmarks->uses_markers && only_leaves(landmarks)) {
		stretch->first = 1;
		stretch->begins_function = true;
		return true;
	}
	for (size_t first = 0, end = 0; first < lines.count && (landmarks->uses_markers || !first);
	     first = end) {
		struct later_line merged = lines.items[first];
		for (; end < lines.count && lines.items[end].line == merged.line; end++) {
			merged.column = MIN(merged.column, lines.items[end].column);
			merged.is_reached |= lines.items[end].is_reached;
		}
		if (merged.column < column || !merged.is_reached)
			break;
		stretch->last = (uint32_t)merged.line;
	}
	return stretch->last != stretch->line;
}
