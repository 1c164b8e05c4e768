/* The places FILE:LINE and SYMBOL:LINES, and the lines of a file or function that can be probed. */
#include <ctype.h>
#include <inttypes.h>

#include "base/file.h"
#include "resolve/dwarf/die.h"
#include "resolve/place_search.h"

/* A source file, and the units that have code from it. */
struct source {
	const char *path;
	VEC(struct unit *) units;
};

static void source_deinit(struct source *source)
{
	vec_deinit(&source->units);
}

static bool has_rows_of(struct unit *unit, size_t file)
{
	vec_for_each(row, &unit_lines(unit)->rows) {
		if (row->file == file)
			return true;
	}
	return false;
}

typedef VEC(struct source) source_list;

static void source_list_deinit(source_list *sources)
{
	vec_for_each(source, sources)
		source_deinit(source);
	vec_deinit(sources);
}

static void add_source(source_list *sources, const char *path, struct unit *unit)
{
	struct source *found = NULL;
	vec_for_each(source, sources)
		found = source->path == path ? source : found;
	if (!found) {
		vec_push(sources, (struct source){ .path = path });
		found = vec_last(sources);
	}
	if (!found->units.count || *vec_last(&found->units) != unit)
		vec_push(&found->units, unit);
}

/* Finds the one source file that `wanted` means. For speed, only units that list it have their rows read. */
static struct error *find_source(struct debug_info *debug, const char *wanted, struct source *found)
{
	scoped(source_list_deinit) source_list sources = { 0 };
	const char *base_name = path_base_name(wanted);
	scoped(progress_end) struct progress progress = debug_info_begin_progress();
	vec_for_each(unit, &debug->units) {
		progress_update(&progress, (size_t)(unit - debug->units.items), debug->units.count);
		const struct line_table *table = unit_files(unit);
		for (size_t i = 0; i < table->files.count; i++) {
			const char *name = table->files.items[i].name;
			if (name && !strcmp(path_base_name(name), base_name) &&
			    place_is_file(wanted, unit_file_path(unit, i)) && has_rows_of(unit, i))
				add_source(&sources, unit_file_path(unit, i), unit);
		}
	}
	scoped(buffer_deinit) struct buffer list = { 0 };
	vec_for_each(source, &sources) {
		if (sources.count == 1 || !strcmp(source->path, wanted)) {
			*found = *source;
			source->units.items = NULL;
			return NULL;
		}
		buffer_format(&list, "\n  %s", source->path);
	}
	if (!sources.count)
		return NULL;
	return error_new(ERROR_USAGE, "'%s' is ambiguous in %s; give more of one of these paths:%s", wanted,
			 object_path(debug->object), buffer_text(&list));
}

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void list_lines(const struct source *source, line_list *lines)
{
	vec_for_each(unit, &source->units)
		spots_list_lines(*unit, source->path, lines);
	vec_sort(lines, compare_lines);
	vec_drop_repeats(lines, compare_lines);
}

/* Hints at the nearest lines with code within `bounds`, each as PREFIX:N, where N counts from `origin`. */
static struct error *offer_neighbours(struct error *error, const struct source *source, uint64_t line,
				      struct place_lines bounds, const char *prefix, uint32_t origin)
{
	scoped_vec line_list lines = { 0 };
	list_lines(source, &lines);
	uint32_t before = 0;
	uint32_t after = 0;
	vec_for_each(other, &lines) {
		if (*other >= bounds.first && *other < line && *other <= bounds.last)
			before = *other;
		if (*other > line && *other <= bounds.last && !after)
			after = *other;
	}
	if (before && after)
		return error_hint(error, "the nearest lines with code are %s:%u and %s:%u", prefix,
				  before - origin, prefix, after - origin);
	if (before || after)
		return error_hint(error, "the nearest line with code is %s:%u", prefix,
				  (before ?: after) - origin);
	return error;
}

static struct error *find_spots(const struct source *source, uint64_t line, spot_list *spots)
{
	vec_for_each(unit, &source->units) {
		Dwarf_Die root;
		if (!unit_root(*unit, &root))
			return unit_missing_part(*unit);
		if (line && line <= UINT32_MAX)
			spots_of_line(*unit, source->path, (uint32_t)line, spots);
	}
	return NULL;
}

struct error *place_find_line(struct place_search *search)
{
	const struct place *place = search->place;
	struct debug_info *debug = debug_info_if_any(search->object, search->scope->options);
	scoped(source_deinit) struct source source = { 0 };
	if (debug)
		TRY(find_source(debug, place->file, &source));
	if (!source.path)
		return NULL;
	scoped_vec spot_list spots = { 0 };
	scoped_vec site_list sites = { 0 };
	TRY(find_spots(&source, place->number, &spots));
	place_add_spots(search, &spots, &sites);
	if (!sites.count) {
		struct error *error =
			error_new(ERROR_NOT_FOUND, "no statement at %s:%" PRIu64 " has code in %s",
				  place->file, place->number, object_path(search->object));
		return offer_neighbours(error, &source, place->number,
					(struct place_lines){ .last = UINT32_MAX }, place->file, 0);
	}
	scoped_free char *name = xformat("%s_%" PRIu64, path_base_name(place->file), place->number);
	for (char *at = name; *at; at++)
		*at = isalnum((unsigned char)*at) ? *at : '_';
	place_add_match(search, name, &sites, false);
	return NULL;
}

/* One function in the source: its file, its lines, and the units that have copies of it. */
struct definition_text {
	struct source source;
	struct place_lines lines;
	struct map identities; /* of its copies; a template has several */
};

typedef VEC(struct definition_text) text_list;

static void text_list_deinit(text_list *texts)
{
	vec_for_each(text, texts) {
		source_deinit(&text->source);
		map_deinit(&text->identities);
	}
	vec_deinit(texts);
}

/* DWARF does not say where a function ends, so take the last line of which it has instructions. */
static uint32_t find_last_line(struct instance *instance, const char *path)
{
	uint32_t last = 0;
	const struct line_table *table = unit_lines(instance->unit);
	scoped_vec range_list ranges = { 0 };
	die_ranges(instance->unit->debug, &instance->die, &ranges);
	vec_for_each(range, &ranges) {
		line_table_for_each(row, table, range->start, range->end) {
			if (row->line > last && unit_file_path(instance->unit, row->file) == path &&
			    instance_of_row(instance_function(instance), row) == instance)
				last = row->line;
		}
	}
	return last;
}

static void add_text(text_list *texts, struct instance *instance)
{
	const char *path = die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file);
	uint32_t first = (uint32_t)die_number(&instance->die, DW_AT_decl_line);
	if (!path || !first)
		return;
	struct definition_text *found = NULL;
	vec_for_each(text, texts)
		found = text->source.path == path && text->lines.first == first ? text : found;
	if (!found) {
		vec_push(texts, (struct definition_text){ .source.path = path,
							  .lines = { .first = first, .last = first } });
		found = vec_last(texts);
	}
	if (!found->source.units.count || *vec_last(&found->source.units) != instance->unit)
		vec_push(&found->source.units, instance->unit);
	uint32_t last = find_last_line(instance, path);
	found->lines.last = MAX(found->lines.last, last);
	map_put(&found->identities, instance_identity(instance), 1);
}

static struct error *find_texts(struct place_search *search, text_list *texts)
{
	scoped(named_functions_deinit) struct named_functions functions = { 0 };
	TRY(named_functions_find(search, &functions));
	vec_for_each(instance, &functions.instances)
		add_text(texts, *instance);
	if (texts->count || !functions.symbols.count)
		return NULL;
	struct debug_info *debug;
	TRY(error_prefix(debug_info_open(search->object, search->scope->options, &debug),
			 "cannot find the lines of '%s'", search->place->symbol));
	return error_new(ERROR_UNSUPPORTED,
			 "the debug information of %s has no lines for '%s', which may be assembly, an "
			 "IFUNC, or built "
			 "without -g",
			 object_path(search->object), search->place->symbol);
}

static struct error *add_text_sites(struct place_search *search, const struct definition_text *text,
				    site_list *sites)
{
	scoped_vec spot_list spots = { 0 };
	TRY(find_spots(&text->source, text->lines.first + MIN(search->place->number, UINT32_MAX), &spots));
	vec_remove_if(spot, &spots, !map_get(&text->identities, instance_identity(spot->instance)));
	place_add_spots(search, &spots, sites);
	return NULL;
}

struct error *place_find_symbol_line(struct place_search *search)
{
	const struct place *place = search->place;
	scoped(text_list_deinit) text_list texts = { 0 };
	scoped_vec site_list sites = { 0 };
	TRY(find_texts(search, &texts));
	if (!texts.count)
		return NULL;
	vec_for_each(text, &texts)
		TRY(add_text_sites(search, text, &sites));
	if (sites.count) {
		scoped_free char *name = place_event_name(place->symbol);
		place_add_match(search, name, &sites, false);
		return NULL;
	}
	const struct definition_text *text = &texts.items[0];
	uint64_t line = text->lines.first + MIN(place->number, UINT32_MAX);
	struct error *error =
		error_new(ERROR_NOT_FOUND, "'%s' has no code at its line %" PRIu64 " (%s:%" PRIu64 ")",
			  place->symbol, place->number, path_base_name(text->source.path), line);
	return offer_neighbours(error, &text->source, line, text->lines, place->symbol, text->lines.first);
}

static void add_listing(struct place_search *search, const struct source *source, struct place_lines listing,
			place_lines_list *listings)
{
	scoped_vec line_list lines = { 0 };
	list_lines(source, &lines);
	listing.object = search->object;
	listing.path = source->path;
	listing.lines = arena_copy_vec(&search->found->arena, &lines);
	listing.line_count = lines.count;
	vec_push(listings, listing);
}

static struct error *visit_to_list(struct place_search *search, void *context, bool *has_place)
{
	place_lines_list *listings = context;
	const struct place *place = search->place;
	if (place->symbol) {
		scoped(text_list_deinit) text_list texts = { 0 };
		TRY(find_texts(search, &texts));
		vec_for_each(text, &texts)
			add_listing(search, &text->source, text->lines, listings);
	} else if (debug_info_if_any(search->object, search->scope->options)) {
		scoped(source_deinit) struct source source = { 0 };
		TRY(find_source(debug_info_if_any(search->object, search->scope->options), place->file,
				&source));
		if (source.path)
			add_listing(search, &source, (struct place_lines){ .first = 1, .last = UINT32_MAX },
				    listings);
	}
	*has_place = listings->count;
	return NULL;
}

struct error *place_list_lines(const struct probe *probe, const struct resolve_scope *scope,
			       struct place_matches *memory, place_lines_list *listings)
{
	return place_visit_objects(probe, scope, memory, visit_to_list, listings);
}
