/* The places FILE:LINE and SYMBOL:LINES, and the lines of a file or function that can be probed. */
#include <ctype.h>
#include <inttypes.h>

#include "base/file.h"
#include "resolve/dwarf/audit_places.h"
#include "resolve/dwarf/die.h"
#include "resolve/place_search.h"

/* How far from a line without code every other line is tried, for the hint. */
#define HINT_REACH 20

/* A source file or one function in it, and the units that have code from that. */
struct source {
	const char *path;
	uint32_t first;
	uint32_t last; /* UINT32_MAX for a whole file */
	VEC(struct unit *) units;
	struct map identities; /* of a function's copies; a template has several */
};

static void source_deinit(struct source *source)
{
	vec_deinit(&source->units);
	map_deinit(&source->identities);
}

static bool has_rows_of(struct unit *unit, size_t file)
{
	const struct line_table *table = unit_lines(unit);
	vec_for_each(row, &table->rows) {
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

/* Notes that the unit has code from a source, which is added to the list if it is new. */
static struct source *add_source(source_list *sources, struct source wanted, struct unit *unit)
{
	struct source *found = NULL;
	vec_for_each(source, sources)
		found = source->path == wanted.path && source->first == wanted.first ? source : found;
	if (!found) {
		vec_push(sources, wanted);
		found = vec_last(sources);
	}
	if (!found->units.count || *vec_last(&found->units) != unit)
		vec_push(&found->units, unit);
	return found;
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
				add_source(&sources,
					   (struct source){ unit_file_path(unit, i), 1, .last = UINT32_MAX },
					   unit);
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

static struct error *find_spots(const struct source *source, uint64_t line, spot_list *spots)
{
	vec_for_each(unit, &source->units) {
		Dwarf_Die root;
		if (!unit_root(*unit, &root))
			return unit_missing_part(*unit);
		if (line && line <= UINT32_MAX)
			spots_of_line(*unit, source->path, (uint32_t)line, spots);
	}
	audit_line(source->units.items, source->units.count, source->path, (uint32_t)line, spots);
	return NULL;
}

static bool has_sites(struct place_search *search, const struct source *source, uint32_t line)
{
	scoped_vec spot_list spots = { 0 };
	scoped_vec site_list sites = { 0 };
	if (!error_drop(find_spots(source, line, &spots)))
		place_add_spots(search, &spots, &sites);
	return sites.count;
}

/* Lists the lines that can be probed. Those that take time to confirm are listed only from `first` to `last`.
 */
static void list_lines(struct place_search *search, const struct source *source, uint64_t first,
		       uint64_t last, line_list *lines)
{
	scoped_vec line_list doubtful = { 0 };
	vec_for_each(unit, &source->units)
		spots_list_lines(*unit, source->path, lines, &doubtful);
	scoped(map_deinit) struct map settled = { 0 };
	vec_for_each(line, lines)
		map_put(&settled, *line, true);
	vec_for_each(line, &doubtful) {
		if (*line >= first && *line <= last && !map_get(&settled, *line) &&
		    has_sites(search, source, *line))
			vec_push(lines, *line);
		map_put(&settled, *line, true);
	}
	vec_sort(lines, compare_lines);
	vec_drop_repeats(lines, compare_lines);
}

/* Hints at the nearest lines of the source that have code, each as PREFIX:N, where N counts from `origin`. */
static struct error *offer_neighbours(struct place_search *search, struct error *error,
				      const struct source *source, uint64_t line, const char *prefix,
				      uint32_t origin)
{
	scoped_vec line_list lines = { 0 };
	list_lines(search, source, line - MIN(line, HINT_REACH), line + HINT_REACH, &lines);
	uint32_t before = 0;
	uint32_t after = 0;
	vec_for_each(other, &lines) {
		if (*other >= source->first && *other < line && *other <= source->last)
			before = *other;
		if (*other > line && *other <= source->last && !after)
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
		return offer_neighbours(search, error, &source, place->number, place->file, 0);
	}
	scoped_free char *name = xformat("%s_%" PRIu64, path_base_name(place->file), place->number);
	for (char *at = name; *at; at++)
		*at = isalnum((unsigned char)*at) ? *at : '_';
	place_add_match(search, name, &sites, false);
	return NULL;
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

static void add_text(source_list *texts, struct instance *instance)
{
	const char *path = die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file);
	uint32_t first = (uint32_t)die_number(&instance->die, DW_AT_decl_line);
	if (!path || !first)
		return;
	struct source *found =
		add_source(texts, (struct source){ path, first, .last = first }, instance->unit);
	found->last = MAX(found->last, find_last_line(instance, path));
	map_put(&found->identities, instance_identity(instance), 1);
}

static struct error *find_texts(struct place_search *search, source_list *texts)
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

static struct error *add_text_sites(struct place_search *search, const struct source *text, site_list *sites)
{
	scoped_vec spot_list spots = { 0 };
	TRY(find_spots(text, text->first + MIN(search->place->number, UINT32_MAX), &spots));
	vec_remove_if(spot, &spots, !map_get(&text->identities, instance_identity(spot->instance)));
	place_add_spots(search, &spots, sites);
	return NULL;
}

struct error *place_find_symbol_line(struct place_search *search)
{
	const struct place *place = search->place;
	scoped(source_list_deinit) source_list texts = { 0 };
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
	const struct source *text = &texts.items[0];
	uint64_t line = text->first + MIN(place->number, UINT32_MAX);
	struct error *error =
		error_new(ERROR_NOT_FOUND, "'%s' has no code at its line %" PRIu64 " (%s:%" PRIu64 ")",
			  place->symbol, place->number, path_base_name(text->path), line);
	return offer_neighbours(search, error, text, line, place->symbol, text->first);
}

static void add_listing(struct place_search *search, const struct source *source, place_lines_list *listings)
{
	scoped_vec line_list lines = { 0 };
	list_lines(search, source, source->first, source->last, &lines);
	vec_push(listings,
		 (struct place_lines){ search->object, source->path, source->first, source->last,
				       arena_copy_vec(&search->found->arena, &lines), lines.count });
}

static struct error *visit_to_list(struct place_search *search, void *context, bool *has_place)
{
	place_lines_list *listings = context;
	const struct place *place = search->place;
	if (place->symbol) {
		scoped(source_list_deinit) source_list texts = { 0 };
		TRY(find_texts(search, &texts));
		vec_for_each(text, &texts)
			add_listing(search, text, listings);
	} else if (debug_info_if_any(search->object, search->scope->options)) {
		scoped(source_deinit) struct source source = { 0 };
		TRY(find_source(debug_info_if_any(search->object, search->scope->options), place->file,
				&source));
		if (source.path)
			add_listing(search, &source, listings);
	}
	*has_place = listings->count;
	return NULL;
}

struct error *place_list_lines(const struct probe *probe, const struct resolve_scope *scope,
			       struct place_matches *memory, place_lines_list *listings)
{
	return place_visit_objects(probe, scope, memory, visit_to_list, listings);
}
