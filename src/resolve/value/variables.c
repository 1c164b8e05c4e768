#include "resolve/value/variables.h"

#include "resolve/value/locals.h"

struct error *variables_at(const struct resolve_scope *scope, struct object *object,
			   const struct place_site *place, struct arena *arena,
			   const struct variable_summary **variables, size_t *count)
{
	scoped(resolution_deinit) struct resolution resolution;
	resolution_init(&resolution, scope, arena);
	resolution_begin(&resolution, object);
	scoped(site_deinit) struct site site = site_at(&resolution, object, *place);
	TRY(site_lacks_debug_info(&site));
	scoped_vec variable_list visible = { 0 };
	site_variables(&site, &visible);
	struct variable_summary *summaries = arena_alloc(arena, visible.count, sizeof(*summaries));
	*variables = summaries;
	*count = 0;
	vec_for_each(variable, &visible) {
		if (!variable_is_listed(variable))
			continue;
		site.wants_prologue = false;
		struct value value = variable_value(&site, variable);
		bool is_stored_later = site.wants_prologue && site_is_first_instruction(&site);
		if (value.type->kind == SOURCE_OPAQUE) {
			value.location = location_missing(site.arena, VALUE_UNSUPPORTED);
			is_stored_later = false;
		}
		summaries[(*count)++] = (struct variable_summary){
			.name = arena_strdup(arena, variable->name),
			.type = arena_strdup(arena, source_type_name(value.type)),
			.is_parameter = variable->is_parameter,
			.is_readable = is_stored_later || value_status(&value) == VALUE_OK,
			.location = is_stored_later ? "in the frame, after the prologue"
				    : value_status(&value) >= VALUE_NOT_ASSIGNED
					    ? value_status_name(value_status(&value))
					    : location_text(value.location, arena),
		};
	}
	return NULL;
}
