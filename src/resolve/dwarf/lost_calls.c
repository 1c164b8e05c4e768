/*
 * Calls are found in the source by name alone. In each copy of the function around one, the statement must
 * have an inlined copy of that name or a call instruction. Functions of equal names are not told apart, which
 * can only raise a needless doubt.
 */
#include "resolve/dwarf/lost_calls.h"

#include "base/text.h"
#include "resolve/dwarf/flow.h"
#include "resolve/dwarf/outline.h"
#include "resolve/dwarf/spots.h"

/* The system's headers are many and large, and call a program's functions only through templates. */
#define SYSTEM_HEADERS "/usr/"

static bool has_name(struct instance *instance, const char *name)
{
	const char *own = dwarf_diename(&instance->die) ?: "";
	return starts_with(own, name) && (!own[strlen(name)] || own[strlen(name)] == '<');
}

/* Whether a copy of a function has a call of `name`, or what may be one, in a range of its lines. */
static bool has_call(struct instance *caller, const char *name, uint32_t first, uint32_t last)
{
	instance_for_each(callee, caller) {
		if (callee == caller || instance_parent(callee) != caller)
			continue;
		uint32_t line = instance_call_line(callee);
		if (instance_is_rest_of_parent(callee) ||
		    ((!line || (line >= first && line <= last)) && has_name(callee, name)))
			return true;
	}
	vec_for_each(node, &function_flow(instance_function(caller))->nodes) {
		if (&caller->unit->instances.items[node->instance] != caller ||
		    flow_effect_of(node) != INSTRUCTION_CALL || !node->row ||
		    (node->row->line && (node->row->line < first || node->row->line > last)))
			continue;
		struct instance *callee = debug_function_at(caller->unit->debug, node->instruction.target);
		if (callee ? has_name(callee, name) : node->row->line)
			return true;
	}
	return false;
}

static bool is_lost_in(struct instance *caller, const char *name, const line_list *lines)
{
	const struct outline *outline = outline_of(caller);
	vec_for_each(line, lines) {
		const struct statement *statement = outline_at(outline, *line);
		if (statement && !statement->is_closing &&
		    !(*line == outline->first && has_name(caller, name)) &&
		    !has_call(caller, name, statement->first, MAX(*line, statement->header_last)))
			return true;
	}
	return false;
}

static bool is_lost_in_file(struct unit *unit, const char *path, const char *name)
{
	struct debug_info *debug = unit->debug;
	scoped_vec line_list lines = { 0 };
	source_find_calls(&debug->sources, debug->object, path, name, &lines);
	for (size_t i = 0; lines.count && i < unit->instances.count; i++) {
		struct instance *caller = &unit->instances.items[i];
		if (instance_declared_line(caller) <= *vec_last(&lines) &&
		    die_file_path(debug, &caller->die, DW_AT_decl_file) == path &&
		    !address_is_part(debug, instance_entry(instance_function(caller))) &&
		    !instance_is_rest_of_parent(caller) && is_lost_in(caller, name, &lines))
			return true;
	}
	return false;
}

static bool is_lost_in_unit(struct unit *unit, const char *name)
{
	scoped(map_deinit) struct map searched = { 0 };
	for (size_t i = 0; i < unit_files(unit)->files.count; i++) {
		const char *path = unit_file_path(unit, i);
		if (!path || starts_with(path, SYSTEM_HEADERS) || map_get(&searched, (uintptr_t)path))
			continue;
		map_put(&searched, (uintptr_t)path, 1);
		if (is_lost_in_file(unit, path, name))
			return true;
	}
	return false;
}

/*
 * A copy that makes calls would have left those behind. So would one that stores, unless it was inlined, and
 * gcc gives each function that it has inlined an abstract origin.
 */
static bool has_lasting_effect(struct instance *copy)
{
	bool is_always_called = function_is_made_by_gcc(instance_function(copy)) &&
				!dwarf_hasattr(&copy->die, DW_AT_abstract_origin);
	vec_for_each(node, &function_flow(instance_function(copy))->nodes) {
		enum instruction_kind kind = flow_effect_of(node);
		if (instance_holds(copy, node->instance) &&
		    (kind == INSTRUCTION_CALL || kind == INSTRUCTION_INDIRECT_JUMP ||
		     (kind == INSTRUCTION_STORE && is_always_called)))
			return true;
	}
	return false;
}

bool lost_calls_exist(struct instance *copy)
{
	const char *whole = dwarf_diename(&copy->die) ?: "";
	scoped_free char *name = xformat("%.*s", (int)strcspn(whole, "<"), whole);
	if (!*name || die_number(&copy->die, DW_AT_virtuality) || has_lasting_effect(copy) ||
	    !outline_of(copy))
		return false;
	/* The answers are 1 for no and 2 for yes. */
	struct map *answers = &copy->unit->debug->sources.lost_calls;
	uint64_t key = hash_text((uintptr_t)copy->unit, name);
	if (!map_get(answers, key))
		map_put(answers, key, 1 + is_lost_in_unit(copy->unit, name));
	return map_get(answers, key) == 2;
}
