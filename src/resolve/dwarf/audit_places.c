#include "resolve/dwarf/audit_places.h"

#include "resolve/dwarf/audit.h"
#include "resolve/dwarf/flow.h"
#include "resolve/dwarf/lost_calls.h"
#include "resolve/dwarf/markers.h"
#include "resolve/dwarf/merged_code.h"
#include "resolve/dwarf/outline.h"

/* An audit's work grows with the size of the out-of-line function. So many instructions take about a second.
 */
#define WORK_LIMIT 8000000
#define BRIEF_LINES 8

struct batch {
	spot_list result;
	const char *doubt;
	size_t work;
	bool has_lost_call;
	bool has_optimised; /* some spot is in optimised code */
	bool has_ordinary;  /* some spot is reached without an exception */
	bool has_inlined;
	bool was_inlined; /* as the DIE of an out-of-line copy says */
};

static uint64_t declaration_of(struct instance *instance)
{
	return hash_number((uintptr_t)die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file),
			   instance_declared_line(instance));
}

/* Whether the line is the entry or the first statement of a function so short that a whole call can vanish.
 */
static bool is_brief(struct instance *copy, uint32_t line)
{
	const struct outline *outline = outline_of(copy);
	const struct statement *statement = outline_at(outline, line);
	return outline && outline->last - outline->first < BRIEF_LINES &&
	       (!statement || (!statement->previous && !statement->parent));
}

/*
 * Where gcc skips a statement on some path, the markers of the function that it calls are lost with its own.
 * Returns whether that has happened to any of the calls through which a copy was inlined.
 */
static bool has_lost_calls(struct batch *batch, struct instance *copy, uint32_t line, struct map *audited)
{
	struct instance *function = instance_function(copy);
	for (; instance_is_inlined(copy) && batch->work < WORK_LIMIT / 2;
	     line = instance_call_line(copy), copy = instance_parent(copy)) {
		if (!is_brief(copy, line))
			break;
		struct instance *caller = instance_parent(copy);
		const struct statement *call = outline_at(outline_of(caller), instance_call_line(copy));
		if (!call || call->is_closing || map_get(audited, (uintptr_t)call) ||
		    instance_is_rest_of_parent(copy))
			continue;
		map_put(audited, (uintptr_t)call, 1);
		scoped_vec instance_list callers = { 0 };
		instance_for_each(other, function) {
			if (instance_declared_line(other) == instance_declared_line(caller) &&
			    declaration_of(other) == declaration_of(caller))
				vec_push(&callers, other);
		}
		scoped_vec spot_list spots = { 0 };
		markers_find_line(function, die_file_path(caller->unit->debug, &caller->die, DW_AT_decl_file),
				  call->first, &spots);
		batch->work += function_flow(function)->nodes.count;
		if (audit_finds_miss(&callers, call->first, &spots))
			return true;
	}
	return false;
}

static const char *doubt_calls(struct batch *batch, const instance_list *copies, uint32_t line)
{
	scoped(map_deinit) struct map audited = { 0 };
	vec_for_each(copy, copies) {
		if (has_lost_calls(batch, *copy, line, &audited))
			return "the compiler left no trace of an inlined call on some paths, so hits may be "
			       "missed";
	}
	return NULL;
}

/* Whether a call of the function has no effect but its result, so that the compiler can work it out. */
static bool only_computes(struct instance *function)
{
	if (!(die_number(&function->die, DW_AT_inline) & DW_INL_inlined))
		return false;
	vec_for_each(node, &function_flow(function)->nodes) {
		enum instruction_kind kind = flow_effect_of(node);
		if (kind == INSTRUCTION_CALL || kind == INSTRUCTION_STORE ||
		    kind == INSTRUCTION_INDIRECT_JUMP)
			return false;
	}
	return true;
}

static void note_copies(struct batch *batch, const instance_list *copies)
{
	struct instance *first = copies->items[0];
	if (!batch->doubt && !batch->has_lost_call && function_is_rearranged(instance_function(first)))
		batch->has_lost_call = lost_calls_exist(first);
	vec_for_each(copy, copies) {
		batch->has_inlined |= instance_is_inlined(*copy);
		batch->was_inlined |= !instance_is_inlined(*copy) &&
				      dwarf_hasattr(&(*copy)->die, DW_AT_abstract_origin) &&
				      function_is_rearranged(*copy) && only_computes(*copy);
	}
}

/* Once one copy is in doubt, the others keep their first guess, which saves time. */
static void audit_group(struct batch *batch, const instance_list *copies, uint32_t line, bool uses_markers,
			spot_list *spots)
{
	struct instance *copy = copies->items[0];
	note_copies(batch, copies);
	bool is_left_out =
		instance_is_fragment(copy) || (!spots->count && !instance_is_inlined(copy) &&
					       address_is_part(copy->unit->debug, instance_entry(copy)));
	if (!is_left_out && batch->work < WORK_LIMIT && (!batch->doubt || spots->count)) {
		batch->work += function_flow(instance_function(copy))->nodes.count;
		const char *doubt = audit_copies(copies, line, uses_markers, spots);
		if (!doubt && !batch->doubt && uses_markers && spots->count)
			doubt = doubt_calls(batch, copies, line);
		const struct flow *flow = function_flow(instance_function(copy));
		vec_for_each(spot, spots) {
			uint32_t index = flow_at(flow, spot->address);
			batch->has_ordinary |=
				!spot->is_stand_in &&
				(index == FLOW_NONE || flow->nodes.items[index].rank != FLOW_NONE);
			batch->has_optimised |= function_is_rearranged(instance_function(copy));
			spot->doubt = doubt;
		}
		batch->doubt = batch->doubt ?: doubt;
	} else if (batch->work >= WORK_LIMIT) {
		batch->doubt = batch->doubt ?: "it has too many copies to check that each is counted once";
	}
	vec_for_each(spot, spots)
		vec_push(&batch->result, *spot);
}

/* A doubt about a copy that has no spot goes to the first spot that there is. */
static void finish(struct batch *batch, spot_list *spots)
{
	/* A brace whose only code cleans up after exceptions does not run at other times. */
	if (!batch->has_ordinary)
		vec_remove_if(spot, &batch->result, spot->is_stand_in);
	if (!batch->doubt && !batch->has_ordinary && batch->has_optimised)
		batch->doubt = "only an exception leads to its code, and those paths cannot be checked";
	if (!batch->doubt && (batch->has_lost_call || (batch->was_inlined && !batch->has_inlined)))
		batch->doubt =
			"the compiler inlined it and left no trace of those calls, so hits may be missed";
	bool is_told = false;
	vec_for_each(spot, &batch->result)
		is_told |= !!spot->doubt;
	if (!is_told && batch->result.count)
		batch->result.items[0].doubt = batch->doubt;
	vec_for_each(spot, &batch->result)
		vec_push(spots, *spot);
	vec_deinit(&batch->result);
}

struct line_search {
	const char *path;
	uint32_t line;
	struct map lines;	 /* where the functions that have spots are declared */
	struct map declarations; /* the same, with their files */
	struct map first_spots;	 /* by instance, counted from 1 */
	size_t *next_spots;	 /* likewise, from each spot to the next of its instance */
	const spot_list *spots;
	struct batch batch;
};

static bool is_copy(const struct line_search *search, struct instance *instance)
{
	return map_get(&search->first_spots, (uintptr_t)instance) ||
	       (map_get(&search->lines, instance_declared_line(instance)) &&
		map_get(&search->declarations, declaration_of(instance)));
}

static void audit_line_in(struct line_search *search, const instance_list *copies, bool uses_markers)
{
	scoped_vec spot_list spots = { 0 };
	vec_for_each(copy, copies) {
		for (size_t number = map_get(&search->first_spots, (uintptr_t)*copy); number;
		     number = search->next_spots[number - 1])
			vec_push(&spots, search->spots->items[number - 1]);
	}
	audit_group(&search->batch, copies, search->line, uses_markers, &spots);
}

static void audit_function(struct line_search *search, struct instance *function)
{
	scoped_vec instance_list copies = { 0 };
	instance_for_each(instance, function) {
		if (is_copy(search, instance))
			vec_push(&copies, instance);
	}
	if (copies.count && markers_cover(function, search->path, search->line))
		return audit_line_in(search, &copies, true);
	vec_for_each(copy, &copies)
		audit_line_in(search, &(instance_list){ copy, 1, 1 }, false);
}

void audit_line(struct unit *const *units, size_t count, const char *path, uint32_t line, spot_list *spots)
{
	scoped_free size_t *next_spots = xalloc(spots->count + 1, sizeof(size_t));
	struct line_search search = { path, line, .next_spots = next_spots, .spots = spots };
	for (size_t i = spots->count; i-- > 0;) {
		struct instance *instance = spots->items[i].instance;
		if (spots->items[i].is_entry)
			continue;
		next_spots[i] = map_get(&search.first_spots, (uintptr_t)instance);
		map_put(&search.first_spots, (uintptr_t)instance, i + 1);
		if (!next_spots[i] && instance_declared_line(instance)) {
			map_put(&search.lines, instance_declared_line(instance), 1);
			map_put(&search.declarations, declaration_of(instance), 1);
		}
	}
	for (size_t i = 0; search.first_spots.count && i < count; i++) {
		vec_for_each(instance, &units[i]->instances) {
			if (!instance_is_inlined(instance))
				audit_function(&search, instance);
		}
	}
	/* A line that has statements, and also opens a closure that another unit holds, stands for the
	 * statements. */
	vec_remove_if(spot, spots,
		      !spot->is_entry || (search.first_spots.count &&
					  !map_get(&search.declarations, declaration_of(spot->instance))));
	finish(&search.batch, spots);
	vec_for_each(spot, spots) {
		spot->path = path;
		spot->line = line;
	}
	map_deinit(&search.lines);
	map_deinit(&search.declarations);
	map_deinit(&search.first_spots);
}

static void audit_entries_in(struct batch *batch, const instance_list *copies, bool uses_markers)
{
	scoped_vec spot_list spots = { 0 };
	bool is_inlined = true;
	vec_for_each(copy, copies) {
		spots_of_entry(*copy, &spots);
		is_inlined &= instance_is_inlined(*copy);
	}
	if (is_inlined && !instance_is_rest_of_parent(copies->items[0]))
		return audit_group(batch, copies, 0, uses_markers, &spots);
	note_copies(batch, copies);
	batch->has_ordinary = true;
	vec_for_each(spot, &spots)
		vec_push(&batch->result, *spot);
}

void audit_entries(const instance_list *copies, spot_list *spots)
{
	struct batch batch = { 0 };
	for (size_t first = 0, end; first < copies->count; first = end) {
		struct instance *copy = copies->items[first];
		struct instance *function = instance_function(copy);
		for (end = first + 1; end < copies->count &&
				      instance_function(copies->items[end]) == function &&
				      declaration_of(copies->items[end]) == declaration_of(copy);)
			end++;
		bool is_alone = end == first + 1 && !instance_is_inlined(copy);
		bool uses_markers =
			!is_alone && instance_declared_line(copy) && function_has_markers(function);
		end = uses_markers ? end : first + 1;
		audit_entries_in(&batch, &(instance_list){ copies->items + first, end - first, end - first },
				 uses_markers);
	}
	finish(&batch, spots);
}
