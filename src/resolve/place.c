/* Chooses the objects in which to look for a place, and hands each kind of place to its own file. */
#include "resolve/dwarf/debug_file.h"
#include "resolve/elf/names.h"
#include "resolve/place_search.h"

typedef VEC(struct object *) object_list;

static struct error *choose_objects(const struct probe *probe, const struct resolve_scope *scope,
				    object_list *objects)
{
	for (size_t i = 0; i < scope->object_count; i++) {
		if (!probe->object || object_is_named(scope->objects[i], probe->object))
			vec_push(objects, scope->objects[i]);
	}
	/* Every object has addresses, so one without an OBJECT can only mean the executable's. */
	if (!probe->object && probe->place.kind == PLACE_ADDRESS)
		objects->count = MIN(objects->count, 1);
	if (objects->count)
		return NULL;
	if (!probe->object)
		return error_new(ERROR_NOT_FOUND, "there is no program to look in");
	scoped(nearest_deinit) struct nearest nearest = { .wanted = probe->object };
	for (size_t i = 0; i < scope->object_count; i++)
		nearest_offer(&nearest, object_soname(scope->objects[i]) ?: object_path(scope->objects[i]));
	return nearest_hint(&nearest,
			    error_new(ERROR_NOT_FOUND, "%s is not among the objects", probe->object));
}

/* A program has dozens of libraries, and each download takes seconds. So an object's debug information is
 * fetched only once its own symbols show that the place is there. If they nearly match, the error says so. */
static struct error *check_worth_downloading(const struct place_search *model, bool *is_worth)
{
	if (!model->place->symbol)
		return NULL;
	struct resolve_options offline = *model->scope->options;
	struct resolve_scope scope = *model->scope;
	offline.stays_offline = true;
	scope.options = &offline;
	struct place function = { PLACE_SYMBOL, .symbol = model->place->symbol,
				  .version = model->place->version };
	scoped(place_matches_deinit) struct place_matches found = { 0 };
	struct place_search search = *model;
	search.place = &function;
	search.scope = &scope;
	search.symbols = debug_file_symbols(search.object, &offline);
	search.found = &found;
	scoped_error struct error *error =
		name_is_glob(function.symbol) ? place_find_glob(&search) : place_find_symbol(&search);
	*is_worth = error ? error->kind != ERROR_NOT_FOUND : found.matches.count > 0;
	return *is_worth ? NULL : take(error);
}

struct object_walk {
	struct place_search search;
	const object_list *objects;
	bool are_named; /* by the probe's OBJECT */
	place_visitor *visit;
	void *context;
	bool has_place;
	struct error *near_miss;
};

static void object_walk_deinit(struct object_walk *walk)
{
	error_destroy(walk->near_miss);
}

static struct error *visit_object(struct object_walk *walk, size_t index, bool downloads_anyway)
{
	struct place_search search = walk->search;
	search.object = walk->objects->items[index];
	search.later_objects = walk->objects->items + index + 1;
	search.later_count = walk->are_named ? 0 : walk->objects->count - index - 1;
	bool goes_in = downloads_anyway || !debug_file_awaits_download(search.object, search.scope->options);
	scoped_error struct error *error = goes_in ? NULL : check_worth_downloading(&search, &goes_in);
	if (goes_in) {
		search.symbols = debug_file_symbols(search.object, search.scope->options);
		error = walk->visit(&search, walk->context, &walk->has_place);
	}
	if (error && error->kind != ERROR_NOT_FOUND)
		return take(error);
	if (!walk->near_miss)
		walk->near_miss = take(error);
	return NULL;
}

static struct error *hint_at_downloads(struct error *error, const object_list *objects,
				       const struct resolve_options *options)
{
	for (size_t i = 1; i < objects->count; i++) {
		if (debug_file_awaits_download(objects->items[i], options))
			return error_hint(error,
					  "to download a library's debug information and look there, write "
					  "LIBRARY@ before the place");
	}
	return error;
}

struct error *place_visit_objects(const struct probe *probe, const struct resolve_scope *scope,
				  struct place_matches *found, place_visitor *visit, void *context)
{
	if (probe->place.kind == PLACE_EVENT)
		return error_new(
			ERROR_USAGE,
			"'%s' names an event, not a place in the code; use --event, or --kernel-probe for "
			"one of the kernel's, or write a line's number after the ':'",
			probe->place.symbol);
	if (probe->place.offset_path && probe->place.at_return)
		return error_new(ERROR_USAGE, "only --uprobe takes PATH:0xFILE_OFFSET%%return");
	scoped_vec object_list objects = { 0 };
	TRY(choose_objects(probe, scope, &objects));
	const struct place *place = &probe->place;
	scoped(object_walk_deinit) struct object_walk walk = { .search = { place, scope, .found = found,
									   .choice = &probe->choice },
							       .objects = &objects,
							       .are_named = probe->object,
							       .visit = visit,
							       .context = context };
	/* A glob, or a file's name, may well fit both a library and the program, which comes first. */
	bool needs_program = !place->symbol || place->file || name_is_glob(place->symbol);
	for (size_t i = 0; i < objects.count && (probe->object || !walk.has_place); i++)
		TRY(visit_object(&walk, i, probe->object || (i == 0 && needs_program)));
	if (!walk.has_place && debug_file_awaits_download(objects.items[0], scope->options))
		TRY(visit_object(&walk, 0, true));
	if (walk.has_place)
		return NULL;
	return take(walk.near_miss)
		       ?: hint_at_downloads(
				  place_explain_unknown(place, scope->options, objects.items, objects.count),
				  &objects, scope->options);
}

static struct error *find_in_object(struct place_search *search)
{
	const struct place *place = search->place;
	if (place->kind == PLACE_ADDRESS)
		return place_find_address(search);
	if (place->kind == PLACE_LINE)
		return place_find_line(search);
	if (!name_is_glob(place->symbol))
		return place->kind == PLACE_SYMBOL ? place_find_symbol(search)
						   : place_find_symbol_line(search);
	if (place->kind == PLACE_SYMBOL_LINE || (place->has_offset && place->number))
		return error_new(ERROR_USAGE, "a line or an offset needs one function, but '%s' is a glob",
				 place->symbol);
	return place_find_glob(search);
}

static struct error *visit_to_find(struct place_search *search, void *context, bool *has_place)
{
	(void)context;
	size_t count_before = search->found->matches.count;
	TRY(find_in_object(search));
	*has_place |= search->found->matches.count > count_before;
	return NULL;
}

struct error *place_find(const struct probe *probe, const struct resolve_scope *scope,
			 struct place_matches *found)
{
	return place_visit_objects(probe, scope, found, visit_to_find, NULL);
}

void place_matches_deinit(struct place_matches *found)
{
	vec_deinit(&found->matches);
	vec_deinit(&found->remarks);
	arena_deinit(&found->arena);
}
