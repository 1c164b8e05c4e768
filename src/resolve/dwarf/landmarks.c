#include "resolve/dwarf/landmarks.h"

#include "resolve/dwarf/marker_copies.h"
#include "resolve/dwarf/markers.h"
#include "resolve/dwarf/stretch_guess.h"

/* In `survey.lines`: the instance is a copy itself, so each of its rows tells the line. */
#define LINE_OF_ROW (UINT32_MAX - 1)

struct survey {
	struct landmarks *landmarks;
	struct instance *function;
	const char *path;
	uint32_t first; /* the lines of the stretch's function */
	uint32_t last;
	uint32_t name_column;
	uint32_t *lines;  /* for each instance in `function`, the line that its instructions count for */
	struct map calls; /* the positions of the calls through which the copies were inlined */
	bool has_rest;
};

static void survey_deinit(struct survey *survey)
{
	free(survey->lines);
	map_deinit(&survey->calls);
}

static uint32_t *line_of_instance(const struct survey *survey, const struct instance *instance)
{
	return &survey->lines[instance - survey->function];
}

static void place_instances(struct survey *survey)
{
	struct instance *function = survey->function;
	struct debug_info *debug = function->unit->debug;
	survey->lines = xalloc(function->end - function->function, sizeof(uint32_t));
	vec_for_each(copy, survey->landmarks->copies) {
		*line_of_instance(survey, *copy) = LINE_OF_ROW;
		survey->has_rest |= instance_is_rest_of_parent(*copy);
		for (struct instance *call = *copy;
		     survey->landmarks->uses_markers && instance_is_inlined(call);
		     call = instance_parent(call))
			map_put(&survey->calls,
				hash_number((uintptr_t)die_file_path(debug, &call->die, DW_AT_call_file),
					    instance_call_line(call)),
				1);
	}
	instance_for_each(instance, function) {
		uint32_t *line = line_of_instance(survey, instance);
		uint32_t outer = instance == function ? LINE_OF_CALLER
						      : *line_of_instance(survey, instance_parent(instance));
		if (*line == LINE_OF_ROW)
			continue;
		/* clang gives the line 0 to a call that it has made out of several. */
		if (instance != function && !instance_call_line(instance))
			*line = 0;
		else
			*line = outer == LINE_OF_ROW ? instance_call_line(instance) : outer;
	}
}

/* gcc restates the latest position where it only needs a new view. */
static bool only_repeats(const struct survey *survey, const struct line_row *row)
{
	return !row->view && !row->is_statement && row > unit_lines(survey->function->unit)->rows.items &&
	       row[-1].line == row->line && row[-1].column == row->column;
}

static uint32_t line_of_instruction(const struct survey *survey, const struct flow_node *node,
				    uint64_t block_start, bool is_gcc)
{
	const struct line_row *row = node->row;
	uint32_t line = survey->lines[node->instance - survey->function->function];
	/* gcc does not say so when an instruction has no line. It then seems to have that of the one before
	 * it. */
	if (!row ||
	    (is_gcc &&
	     (row->address < block_start || (row->address == block_start && only_repeats(survey, row)))) ||
	    node->instruction.kind == INSTRUCTION_PADDING)
		return 0;
	if (line != LINE_OF_ROW)
		return row->line || line != LINE_OF_CALLER ? line : 0;
	return unit_file_path(survey->function->unit, row->file) == survey->path ? row->line : 0;
}

static enum landmark place_line(const struct stretch *stretch, uint32_t line)
{
	if (line == LINE_OF_CALLER)
		return LANDMARK_OUTSIDE;
	/* Every way out of a block runs the destructors that are put down to its closing brace. */
	const struct statement *statement = outline_at(stretch->outline, line);
	bool is_own = line >= stretch->own_first && line <= stretch->own_last;
	bool is_of_prologue = stretch->statement && !statement;
	if (!line || is_of_prologue || (statement && statement->is_closing && !is_own))
		return LANDMARK_NONE;
	if (line_is_in_stretch(stretch, line))
		return is_own ? LANDMARK_OWN : line < stretch->own_first ? LANDMARK_EARLIER : LANDMARK_LATER;
	if (line > stretch->last)
		return line <= stretch->unknown_last ? LANDMARK_UNKNOWN : LANDMARK_OUTSIDE;
	return stretch->guard_first && line >= stretch->guard_first &&
			       !(statement && statement->is_jump && statement->first == line)
		       ? LANDMARK_GUARD
		       : LANDMARK_OUTSIDE;
}

static bool may_branch(const struct landmarks *landmarks, const struct flow_node *node)
{
	const struct statement *statement = landmarks->stretch.statement;
	return !statement || statement->is_choice || statement->has_choice || statement->may_return ||
	       landmarks->stretch.is_loop ||
	       landmarks->stations[node - landmarks->flow->nodes.items].is_in_callee;
}

static enum landmark place_instruction(const struct landmarks *landmarks, const struct flow_node *node,
				       uint32_t line)
{
	enum instruction_kind kind = node->instruction.kind;
	enum landmark landmark = place_line(&landmarks->stretch, line);
	bool is_branch = kind == INSTRUCTION_BRANCH || node->case_count;
	bool is_call = kind == INSTRUCTION_CALL ||
		       (kind != INSTRUCTION_RETURN &&
			flow_leaves_at(landmarks->flow, (uint32_t)(node - landmarks->flow->nodes.items)));
	/* A store may be put off, and even until after its loop. */
	if (kind == INSTRUCTION_STORE)
		return landmark_is_inside(landmark) && !landmarks->stretch.may_repeat &&
				       !landmarks->uses_markers
			       ? LANDMARK_INSIDE
			       : LANDMARK_NONE;
	if (!is_branch && !is_call)
		return LANDMARK_NONE;
	/* One jump table may serve the tests of several lines, and of several functions. */
	if (node->case_count && landmark == LANDMARK_OUTSIDE && landmarks->stretch.guard_first)
		return LANDMARK_GUARD;
	if (landmark == LANDMARK_NONE)
		return is_branch ? LANDMARK_UNPLACED : LANDMARK_NONE;
	/* Markers tell the rest. The line's own test shows that it runs on a path where its marker was lost.
	 */
	if (landmarks->uses_markers && landmark_is_inside(landmark))
		return landmark == LANDMARK_OWN && is_branch && !node->row->is_statement &&
				       may_branch(landmarks, node)
			       ? LANDMARK_INSIDE
			       : LANDMARK_NONE;
	/* A marker can come before the call of the statement before it. */
	if (!is_branch && landmark_leaves(landmark) && line != LINE_OF_CALLER &&
	    (landmarks->uses_markers || line < landmarks->stretch.first))
		return LANDMARK_NONE;
	return landmark;
}

/* Where gcc has split a function and inlined the rest back, the entry's marker lies between two of one
 * statement. */
static bool splits_repeat(const struct survey *survey, const struct line_row *row)
{
	const struct line_table *table = unit_lines(survey->function->unit);
	if (row - table->rows.items < 2 || row == vec_last(&table->rows))
		return false;
	return row[-1].address == row[1].address && row[-1].is_statement && row[1].is_statement &&
	       row[-1].line == row[1].line && row[-1].column == row[1].column && row[-1].line != row->line &&
	       row[-2].line != row->line;
}

static enum landmark place_marker(const struct survey *survey, const struct line_row *row)
{
	const char *path = unit_file_path(survey->function->unit, row->file);
	if (path != survey->path || row->line < survey->first || row->line > survey->last)
		return map_get(&survey->calls, hash_number((uintptr_t)path, row->line)) ? LANDMARK_OUTSIDE
											: LANDMARK_NONE;
	if (row->line == survey->first && row->column == survey->name_column)
		return (survey->has_rest && marker_opens_rest(survey->function, row)) ||
				       splits_repeat(survey, row)
			       ? LANDMARK_NONE
			       : LANDMARK_ENTRY;
	return place_line(&survey->landmarks->stretch, row->line);
}

static bool carries(const struct stretch *stretch, uint32_t line)
{
	return stretch->is_loop || !stretch->line ? place_line(stretch, line) == LANDMARK_OWN
						  : line == stretch->line;
}

static void add_markers(struct survey *survey, const struct flow_node *node, struct station *station)
{
	struct landmarks *landmarks = survey->landmarks;
	const struct line_row *first = node->row;
	if (!first || first->address != node->instruction.address)
		return;
	while (first > unit_lines(survey->function->unit)->rows.items && first[-1].address == first->address)
		first--;
	for (const struct line_row *row = first; row <= node->row; row++) {
		enum landmark landmark =
			row->is_statement && !(!row->view &&
					       node == &landmarks->flow->nodes.items[landmarks->flow->entry])
				? place_marker(survey, row)
				: LANDMARK_NONE;
		if (landmark == LANDMARK_NONE)
			continue;
		vec_push(&landmarks->markers,
			 (struct marker){ row->line, row->column, row->view, (uint8_t)landmark });
		station->can_carry |= landmark == LANDMARK_OWN && carries(&landmarks->stretch, row->line);
	}
}

static void place_all(struct survey *survey)
{
	struct landmarks *landmarks = survey->landmarks;
	const struct flow *flow = landmarks->flow;
	bool is_gcc = function_is_made_by_gcc(survey->function) && function_is_rearranged(survey->function);
	landmarks->markers.count = 0;
	uint64_t block_start = 0;
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		const struct flow_node *node = &flow->nodes.items[i];
		struct station *station = &landmarks->stations[i];
		uint32_t owner = survey->lines[node->instance - survey->function->function];
		/* After a branch that is not taken, the line may simply go on. */
		if (!i || node[-1].next != i || node->is_target || node->is_case)
			block_start = node->instruction.address;
		station->line = line_of_instruction(survey, node, block_start, is_gcc);
		if (!landmarks->stretch.line && !station->line && owner == LINE_OF_ROW && !is_gcc &&
		    node->instruction.kind != INSTRUCTION_PADDING && node->row && node->row->line)
			station->line = survey->first;
		station->is_in_callee = owner != LINE_OF_ROW && owner != LINE_OF_CALLER;
		station->landmark = (uint8_t)place_instruction(landmarks, node, station->line);
		station->can_carry = carries(&landmarks->stretch, station->line);
		if (landmarks->uses_markers)
			add_markers(survey, node, station);
		station[1].first_marker = (uint32_t)landmarks->markers.count;
	}
}

void landmarks_init(struct landmarks *landmarks, const instance_list *copies, uint32_t line,
		    bool uses_markers)
{
	struct instance *copy = copies->items[0];
	*landmarks = (struct landmarks){ .copies = copies, .uses_markers = uses_markers };
	stretch_init(&landmarks->stretch, copy, line);
	for (size_t i = 1; i < copies->count; i++)
		stretch_add_copy(&landmarks->stretch, copies->items[i]);
	scoped(survey_deinit) struct survey survey = {
		landmarks, instance_function(copy),
		die_file_path(copy->unit->debug, &copy->die, DW_AT_decl_file), instance_declared_line(copy),
		.name_column = (uint32_t)die_number(&copy->die, DW_AT_decl_column)
	};
	if (uses_markers)
		survey.last = landmarks->stretch.outline
				      ? landmarks->stretch.outline->last
				      : markers_last_line(survey.function, survey.path, survey.first);
	place_instances(&survey);
	landmarks->flow = function_flow(survey.function);
	landmarks->stations = xalloc(landmarks->flow->nodes.count + 1, sizeof(struct station));
	vec_reserve(&landmarks->markers, 0);
	place_all(&survey);
	struct stretch guess = landmarks->stretch;
	if (line && !guess.outline && function_is_rearranged(survey.function) &&
	    stretch_guess(landmarks, &guess)) {
		landmarks->stretch = guess;
		place_all(&survey);
	}
}

void landmarks_deinit(struct landmarks *landmarks)
{
	free(landmarks->stations);
	vec_deinit(&landmarks->markers);
}

size_t landmarks_count_copies(const struct landmarks *landmarks, uint32_t index)
{
	const struct flow_node *model = &landmarks->flow->nodes.items[index];
	size_t count = 0;
	vec_for_each(node, &landmarks->flow->nodes) {
		if (node->instance == model->instance && flow_effect_of(node) == flow_effect_of(model) &&
		    position_of(node) == position_of(model))
			count += flow_effect_of(model) != INSTRUCTION_CALL ||
				 node->instruction.target == model->instruction.target;
	}
	return count;
}
