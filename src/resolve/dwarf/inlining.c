#include "resolve/dwarf/inlining.h"

#include "resolve/dwarf/spots.h"
#include "resolve/dwarf/unit.h"

void debug_info_inlining_at(struct debug_info *debug, uint64_t address, struct arena *arena,
			    inlined_list *places)
{
	struct instance *function = debug_function_at(debug, address);
	if (!function)
		return;
	const struct line_row *row = line_table_covering(unit_lines(function->unit), address);
	const char *file = row ? unit_file_path(function->unit, row->file) : NULL;
	uint32_t line = row ? row->line : 0;
	for (struct instance *instance = instance_at(function, address);;
	     instance = instance_parent(instance)) {
		scoped_free char *name = instance_name(instance, false);
		bool has_line = file && line;
		vec_push(places, (struct inlined_place){ arena_strdup(arena, name),
							 has_line ? arena_strdup(arena, file) : NULL,
							 has_line ? line : 0 });
		if (!instance_is_inlined(instance))
			return;
		file = die_file_path(debug, &instance->die, DW_AT_call_file);
		line = instance_call_line(instance);
	}
}
