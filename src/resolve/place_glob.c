/* A SYMBOL with wildcards: one match for each function that has a symbol, with its clones and inlined copies.
 */

#include "base/file.h"
#include "base/glob.h"
#include "resolve/dwarf/audit_places.h"
#include "resolve/dwarf/die.h"
#include "resolve/elf/names.h"
#include "resolve/place_search.h"

#define SKIPPED_LISTED 3

struct function {
	const struct symbol *symbol;
	uint64_t entry;
	site_list sites; /* empty if it was merged into another */
};

struct glob {
	struct place_search *search;
	VEC(struct function) functions;
	/* To indexes in `functions`, counted from 1. */
	struct map by_entry;
	struct map by_name;
	struct map by_identity;
	struct map skipped_resolvers;
	struct buffer skipped;
	size_t skipped_count;
};

static void glob_deinit(struct glob *glob)
{
	vec_for_each(function, &glob->functions)
		vec_deinit(&function->sites);
	vec_deinit(&glob->functions);
	map_deinit(&glob->by_entry);
	map_deinit(&glob->by_name);
	map_deinit(&glob->by_identity);
	map_deinit(&glob->skipped_resolvers);
	buffer_deinit(&glob->skipped);
}

bool place_glob_matches(const char *glob, const char *symbol)
{
	if (glob_matches(glob, symbol))
		return true;
	scoped_free char *name = name_for_people(symbol);
	if (glob_matches(glob, name))
		return true;
	scoped_free char *plain = name_without_arguments(name);
	return glob_matches(glob, plain);
}

struct error *place_check_excludable(const struct probe *probe)
{
	const struct place *place = &probe->place;
	if (place->kind == PLACE_EVENT || (place->kind == PLACE_SYMBOL && name_is_glob(place->symbol)))
		return NULL;
	return error_new(
		ERROR_USAGE,
		"--exclude takes functions out of a glob, and '%s' is one place; use it with a source "
		"like 'shop_*'",
		probe->text);
}

/* A function that has aliases goes by the name that its events would have. */
static struct error *exclude(struct glob *glob)
{
	const struct event_choice *choice = glob->search->choice;
	const char *text = glob->search->place->symbol;
	for (size_t i = 0; choice && i < choice->exclusion_count && glob->functions.count; i++) {
		size_t before = glob->functions.count;
		vec_remove_if(function, &glob->functions,
			      place_glob_matches(choice->exclusions[i], function->symbol->name));
		if (!glob->functions.count)
			return error_new(ERROR_USAGE, "all that '%s' matches is excluded; narrow --exclude",
					 text);
		if (glob->functions.count == before)
			place_remark(glob->search, "--exclude '%s' takes no function out of '%s'",
				     choice->exclusions[i], text);
	}
	return NULL;
}

static bool is_wanted(struct glob *glob, const struct symbol *symbol)
{
	const struct place *place = glob->search->place;
	if (!symbol_is_code(symbol) || name_suffix_of(symbol->name).is_cold ||
	    !place_glob_matches(place->symbol, symbol->name) ||
	    (place->version && (!symbol->version || !glob_matches(place->version, symbol->version))))
		return false;
	if (!place->file)
		return true;
	struct instance *function = place_instance_at(glob->search, symbol->address);
	if (function)
		return place_is_file(place->file,
				     die_file_path(function->unit->debug, &function->die, DW_AT_decl_file));
	return symbol->file && !strcmp(symbol->file, path_base_name(place->file));
}

static struct error *add_symbol(struct glob *glob, const struct symbol *symbol)
{
	uint64_t entry;
	scoped_error struct error *error = place_entry_of(glob->search, symbol, &entry);
	if (error && error->kind == ERROR_NOT_READY && glob->search->scope->choose_ifunc)
		return take(error);
	if (error) {
		if (map_get(&glob->skipped_resolvers, symbol->address))
			return NULL;
		map_put(&glob->skipped_resolvers, symbol->address, 1);
		if (glob->skipped_count++ < SKIPPED_LISTED)
			buffer_format(&glob->skipped, "\n  %s", error->message);
		return NULL;
	}
	size_t number = map_get(&glob->by_entry, entry);
	if (!number) {
		vec_push(&glob->functions, (struct function){ .symbol = symbol, .entry = entry });
		map_put(&glob->by_entry, entry, glob->functions.count);
	} else if (symbol_is_more_natural(symbol, glob->functions.items[number - 1].symbol)) {
		glob->functions.items[number - 1].symbol = symbol;
	}
	return NULL;
}

static uint64_t name_key(const struct symbol *symbol, const char *file)
{
	return hash_bytes((uintptr_t)file, symbol->name, name_suffix_of(symbol->name).base_length);
}

/* A clone joins the function of its name: a static one from its own file, else the global one. */
static void add_symbol_sites(struct glob *glob, bool of_clones)
{
	vec_for_each(function, &glob->functions) {
		const struct symbol *symbol = function->symbol;
		struct name_suffix suffix = name_suffix_of(symbol->name);
		if (suffix.is_clone != of_clones)
			continue;
		size_t number = map_get(&glob->by_name, name_key(symbol, symbol->file))
					?: map_get(&glob->by_name, name_key(symbol, NULL));
		if (!of_clones || !number) {
			number = (size_t)(function - glob->functions.items) + 1;
			map_put(&glob->by_name, name_key(symbol, symbol->file), number);
		}
		struct instance *instance = place_instance_at(glob->search, function->entry);
		if (instance)
			number = (of_clones ? map_get(&glob->by_identity, instance_identity(instance)) : 0)
					 ?: number;
		if (instance && !name_resumption(symbol->name) &&
		    !map_get(&glob->by_identity, instance_identity(instance)))
			map_put(&glob->by_identity, instance_identity(instance), number);
		if (!suffix.is_part)
			place_add_entry(glob->search, function->entry, symbol,
					&glob->functions.items[number - 1].sites);
	}
}

typedef VEC(size_t) number_list;

/* Adds the sites of the copies that were gathered for the functions with those numbers, and forgets both. */
static void add_copies(struct glob *glob, instance_list *copies, number_list *numbers)
{
	vec_for_each(number, numbers) {
		scoped_vec spot_list spots = { 0 };
		audit_entries(&copies[*number - 1], &spots);
		place_add_spots(glob->search, &spots, &glob->functions.items[*number - 1].sites);
		vec_deinit(&copies[*number - 1]);
	}
	numbers->count = 0;
}

static void add_inlined_sites(struct glob *glob)
{
	struct debug_info *debug = debug_info_if_any(glob->search->object, glob->search->scope->options);
	scoped_free instance_list *copies = xalloc(glob->functions.count, sizeof(*copies));
	scoped_vec number_list numbers = { 0 };
	struct unit *unread = NULL;
	scoped(progress_end) struct progress progress = debug_info_begin_progress();
	vec_for_each(unit, &debug->units) {
		progress_update(&progress, (size_t)(unit - debug->units.items), debug->units.count);
		unread = unit_read_instances(unit) ? unread : unit;
		vec_for_each(instance, &unit->instances) {
			size_t number = instance_is_inlined(instance)
						? map_get(&glob->by_identity, instance_identity(instance))
						: 0;
			if (number)
				vec_push(&copies[number - 1], instance);
			/* A graph is kept only until the next is made, so each out-of-line function is
			 * finished in turn. */
			if (number && copies[number - 1].count == 1)
				vec_push(&numbers, number);
			if (instance == vec_last(&unit->instances) ||
			    instance[1].function != instance->function)
				add_copies(glob, copies, &numbers);
		}
	}
	place_doubt_if_unread(glob->search, unread);
}

static void add_match(struct glob *glob, struct function *function)
{
	const struct symbol *symbol = function->symbol;
	/* If debug information does not say where the function's first lines went, probe its .part
	 * instead. */
	bool is_own_function = map_get(&glob->by_name, name_key(symbol, symbol->file)) ==
			       (size_t)(function - glob->functions.items) + 1;
	if (!function->sites.count && is_own_function && name_suffix_of(symbol->name).is_part &&
	    !place_instance_at(glob->search, function->entry))
		place_add_entry(glob->search, function->entry, symbol, &function->sites);
	if (!function->sites.count)
		return;
	vec_for_each(site, &function->sites)
		site->is_entry = !glob->search->place->has_offset;
	scoped_free char *full_name = name_for_people(symbol->name);
	scoped_free char *name = name_without_arguments(full_name);
	place_add_match(glob->search, name, &function->sites, true);
}

struct error *place_find_glob(struct place_search *search)
{
	scoped(glob_deinit) struct glob glob = { .search = search };
	vec_for_each(symbol, &search->symbols->symbols) {
		if (is_wanted(&glob, symbol))
			TRY(add_symbol(&glob, symbol));
	}
	const char *more = glob.skipped_count > SKIPPED_LISTED ? "\n  ..." : "";
	if (glob.skipped_count && !glob.functions.count)
		return error_new(search->scope->choose_ifunc ? ERROR_UNSUPPORTED : ERROR_NOT_READY,
				 "all that '%s' matches is skipped:%s%s", search->place->symbol,
				 buffer_text(&glob.skipped), more);
	if (glob.skipped_count)
		place_remark(search, "skipped %zu of the matches of '%s':%s%s", glob.skipped_count,
			     search->place->symbol, buffer_text(&glob.skipped), more);
	TRY(exclude(&glob));
	add_symbol_sites(&glob, false);
	add_symbol_sites(&glob, true);
	if (glob.by_identity.count && !search->place->has_offset)
		add_inlined_sites(&glob);
	vec_for_each(function, &glob.functions)
		add_match(&glob, function);
	return NULL;
}
