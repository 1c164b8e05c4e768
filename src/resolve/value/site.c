#include "resolve/value/site.h"

#include <dwarf.h>
#include <inttypes.h>

#include "arch/prologue.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/value/holes.h"
#include "resolve/value/prototype.h"

void resolution_init(struct resolution *resolution, const struct resolve_scope *scope, struct arena *output)
{
	*resolution = (struct resolution){ .scope = scope, .output = output, .types.output = output };
}

void resolution_deinit(struct resolution *resolution)
{
	arena_deinit(&resolution->scratch);
	type_table_deinit(&resolution->types);
	vec_deinit(&resolution->objects);
}

void resolution_begin(struct resolution *resolution, struct object *object)
{
	arena_deinit(&resolution->scratch);
	resolution->objects.count = 0;
	vec_push(&resolution->objects, object);
}

struct site site_at(struct resolution *resolution, struct object *object, struct place_site place)
{
	return (struct site){ resolution, &resolution->scratch, object, .place = place };
}

void site_deinit(struct site *site)
{
	free(site->frame.rules);
	holes_release(site);
	prologue_destroy(site->prologue);
	vec_deinit(&site->scopes);
}

struct site site_within(const struct site *site, uint64_t address)
{
	struct place_site place = { address,
				    -1,
				    .function = site->place.function,
				    .is_entry = address == site->place.function,
				    .is_clone = site->place.is_clone,
				    .label = site->place.label };
	return site_at(site->resolution, site->object, place);
}

const struct symbol *site_symbol_at(const struct site *site, uint64_t address)
{
	return symbol_table_function_at(debug_file_symbols(site->object, site->resolution->scope->options),
					address);
}

struct cursor site_function_bytes(const struct site *site, uint64_t entry)
{
	if (!site->object)
		return (struct cursor){ 0 };
	struct cursor bytes = object_bytes_from(site->object, entry);
	const struct symbol *symbol = site_symbol_at(site, entry);
	if (!symbol || symbol->address != entry || !symbol->size || !cursor_left(&bytes))
		return bytes;
	return cursor_over(bytes.at, MIN(cursor_left(&bytes), symbol->size));
}

const die_list *site_scopes(struct site *site)
{
	if (!site->knows_scopes && site->object) {
		site->knows_scopes = true;
		site->debug = debug_info_if_any(site->object, site->resolution->scope->options);
		if (site->debug)
			debug_info_scopes(site->debug, &site->place, &site->scopes);
	}
	return &site->scopes;
}

Dwarf_Die *site_function(struct site *site)
{
	vec_for_each(scope, site_scopes(site)) {
		if (dwarf_tag(scope) == DW_TAG_subprogram || dwarf_tag(scope) == DW_TAG_inlined_subroutine)
			return scope;
	}
	return NULL;
}

Dwarf_Die *site_outer_function(struct site *site)
{
	vec_for_each(scope, site_scopes(site)) {
		if (dwarf_tag(scope) == DW_TAG_subprogram)
			return scope;
	}
	return NULL;
}

int site_line(struct site *site)
{
	if (!site->line && site_outer_function(site)) {
		scoped_vec debug_line_list lines = { 0 };
		debug_info_lines_in(site->debug, site_outer_function(site), &lines);
		site->line = -1;
		vec_for_each(line, &lines) {
			if (line->address < site->place.address ||
			    (line->address == site->place.address &&
			     (site->place.view < 0 || line->view <= site->place.view)))
				site->line = line->line;
		}
	}
	return MAX(site->line, 0);
}

const struct source_type *site_type_of(struct site *site, Dwarf_Die *owner)
{
	return source_type_of(&site->resolution->types, site->debug, owner);
}

struct error *site_lacks_debug_info(struct site *site)
{
	const struct prototype *prototype = site->place.prototype;
	if (prototype)
		return prototype->has_parameters ? NULL : error_new(ERROR_NOT_FOUND, "%s", prototype->lack);
	if (site_scopes(site)->count)
		return NULL;
	struct error *error = debug_info_open(site->object, site->resolution->scope->options, &site->debug);
	return error ? error
		     : error_new(ERROR_NOT_FOUND,
				 "the debug information of %s does not cover %s; compile its source with -g",
				 object_path(site->object), site->place.label);
}

struct piece site_memory_at(struct site *site, struct object *object, uint64_t address)
{
	struct resolution *resolution = site->resolution;
	uint32_t index = 0;
	while (index < resolution->objects.count && resolution->objects.items[index] != object)
		index++;
	if (index == resolution->objects.count)
		vec_push(&resolution->objects, object);
	struct op op = { OP_ADDRESS, .index = index, .value = (int64_t)address };
	struct piece piece = { PIECE_MEMORY, .program = program_of_op(site->arena, op) };
	piece.text = arena_format(site->arena, "at 0x%" PRIx64 "%s%s", address, index ? " in " : "",
				  index ? object_path(object) : "");
	/* Another object may be unloaded while this one runs. Code may be mapped so that it cannot be read.
	 */
	const struct object_segment *segment = index ? NULL : object_segment_at(object, address);
	if (segment && !segment->is_executable) {
		piece.trust.from = (int64_t)(segment->address - address);
		piece.trust.to = offset_sum(piece.trust.from, (int64_t)segment->memory_size);
	}
	return piece;
}
