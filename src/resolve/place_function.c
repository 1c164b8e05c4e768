/* Finds all that a SYMBOL names in one object: symbols first, then the copies that debug information knows.
 */
#include "base/file.h"
#include "resolve/dwarf/die.h"
#include "resolve/elf/names.h"
#include "resolve/place_search.h"

#define AMBIGUOUS_LISTED 8

struct candidate {
	const struct symbol *symbol; /* either this or `instance` is set */
	struct instance *instance;
	enum name_fit fit;
	char *name; /* set if only the end of the name fits; without template arguments */
};

struct lookup {
	struct place_search *search;
	const char *wanted;
	char *keyword;
	bool with_parameters;
	bool has_global; /* a global function has the name, and hides static ones */
	enum name_fit best_fit;
	VEC(struct candidate) candidates;
	struct unit *unread_unit; /* a unit whose .dwo file is missing, or NULL */
	/* A source file that has the function, but is not the one that the place names. */
	const char *other_file;
};

static void lookup_deinit(struct lookup *lookup)
{
	vec_for_each(candidate, &lookup->candidates)
		free(candidate->name);
	vec_deinit(&lookup->candidates);
	free(lookup->keyword);
}

void named_functions_deinit(struct named_functions *functions)
{
	vec_deinit(&functions->symbols);
	vec_deinit(&functions->instances);
}

static void add_candidate(struct lookup *lookup, struct candidate candidate, const char *name)
{
	if (candidate.fit == FIT_NONE)
		return;
	candidate.name = candidate.fit == FIT_TAIL ? name_without_arguments(name) : NULL;
	lookup->best_fit = MAX(lookup->best_fit, candidate.fit);
	vec_push(&lookup->candidates, candidate);
}

static bool is_spelt(const char *symbol, const char *wanted)
{
	size_t length = strlen(wanted);
	return !strncmp(symbol, wanted, length) &&
	       (!symbol[length] || (symbol[length] == '.' && name_suffix_of(symbol).base_length == length));
}

static bool is_in_file(struct lookup *lookup, const char *path, const char *unit_path)
{
	const char *file = lookup->search->place->file;
	if (!file || place_is_file(file, path) || place_is_file(file, unit_path))
		return true;
	lookup->other_file = lookup->other_file ?: path;
	return false;
}

static bool is_instance_in_file(struct lookup *lookup, struct instance *instance)
{
	return !lookup->search->place->file ||
	       is_in_file(lookup, die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file),
			  dwarf_diename(&instance->unit->die));
}

static bool is_symbol_in_file(struct lookup *lookup, const struct symbol *symbol)
{
	if (!lookup->search->place->file)
		return true;
	struct instance *instance = place_instance_at(lookup->search, symbol->address);
	if (instance)
		return is_instance_in_file(lookup, instance);
	return (symbol->file && !strcmp(symbol->file, path_base_name(lookup->search->place->file))) ||
	       is_in_file(lookup, symbol->file ?: "an unknown file", NULL);
}

/* A cheap test before demangling. Thunks (_ZT), guards (_ZG) and resumptions are named after functions, but
 * are not them. */
static bool may_demangle_to(const char *symbol, const char *keyword)
{
	return name_is_mangled(symbol) && (symbol[1] == 'R' || (symbol[2] != 'T' && symbol[2] != 'G')) &&
	       strstr(symbol, keyword) && !name_resumption(symbol);
}

static void consider_symbol(struct lookup *lookup, const struct symbol *symbol)
{
	struct candidate candidate = { .symbol = symbol };
	scoped_free char *demangled = NULL;
	if (!symbol_is_code(symbol))
		return;
	if (is_spelt(symbol->name, lookup->wanted))
		candidate.fit = FIT_WHOLE;
	else if (may_demangle_to(symbol->name, lookup->keyword))
		demangled = name_demangle(symbol->name, lookup->with_parameters);
	if (demangled)
		candidate.fit = name_fit(lookup->wanted, demangled);
	if (candidate.fit == FIT_NONE)
		return;
	const char *version = lookup->search->place->version;
	if ((version && (!symbol->version || strcmp(symbol->version, version) != 0)) ||
	    (name_suffix_of(symbol->name).is_cold && strcmp(symbol->name, lookup->wanted) != 0) ||
	    !is_symbol_in_file(lookup, symbol))
		return;
	lookup->has_global |= !symbol->is_local && symbol->is_default && !demangled;
	add_candidate(lookup, candidate, demangled);
}

/* The name of a C++ or Rust function can be anywhere in its mangled symbol, so all symbols are scanned. */
static void consider_symbols(struct lookup *lookup, struct symbol_table *table)
{
	if (table->has_mangled) {
		vec_for_each(symbol, &table->symbols)
			consider_symbol(lookup, symbol);
		return;
	}
	for (const struct symbol *symbol = NULL;
	     (symbol = symbol_table_next_akin(table, lookup->wanted, symbol));)
		consider_symbol(lookup, symbol);
}

/* Drops old versions of a symbol, and static functions that merely share a global one's name. */
static void drop_hidden_symbols(struct lookup *lookup)
{
	bool has_default = false;
	vec_for_each(candidate, &lookup->candidates)
		has_default |= candidate->symbol->is_default;
	vec_for_each(candidate, &lookup->candidates) {
		const struct symbol *symbol = candidate->symbol;
		if ((has_default && !symbol->is_default) ||
		    (lookup->has_global && symbol->is_local && !strcmp(symbol->name, lookup->wanted)))
			candidate->fit = FIT_NONE;
	}
}

/* Whether no other unit can have a copy of the function: it is not from a header, and LTO or dwz was not
 * used. */
static bool is_confined_to_unit(struct instance *function)
{
	Dwarf_Die origin = die_origin(&function->die);
	Dwarf_Die unit = die_unit(&function->die);
	const char *path = die_file_path(function->unit->debug, &function->die, DW_AT_decl_file);
	const char *unit_path = dwarf_diename(&unit);
	return origin.cu == function->die.cu && path && unit_path &&
	       !strcmp(path_base_name(path), path_base_name(unit_path));
}

/* The functions of the symbols that matched. Their inlined copies match too, whatever name DWARF gives
 * them. */
struct known_functions {
	struct map names;
	struct map identities; /* to the index of the candidate, counted from 1 */
	struct map units;
	bool are_confined;
};

static void known_functions_deinit(struct known_functions *known)
{
	map_deinit(&known->names);
	map_deinit(&known->identities);
	map_deinit(&known->units);
}

static void learn_functions(struct lookup *lookup, struct known_functions *known)
{
	known->are_confined = lookup->has_global || lookup->search->place->version;
	vec_for_each(candidate, &lookup->candidates) {
		if (candidate->fit == FIT_NONE || candidate->symbol->kind != SYMBOL_FUNCTION)
			continue;
		struct instance *function = place_instance_at(lookup->search, candidate->symbol->address);
		if (!function)
			continue;
		map_put(&known->names, hash_text(0, dwarf_diename(&function->die) ?: ""), 1);
		map_put(&known->identities, instance_identity(function),
			(uintptr_t)(candidate - lookup->candidates.items) + 1);
		map_put(&known->units, (uintptr_t)function->unit, 1);
		known->are_confined &=
			is_confined_to_unit(function) || !die_number(&function->die, DW_AT_decl_line);
	}
}

static void consider_instance(struct lookup *lookup, const struct known_functions *known,
			      struct instance *instance)
{
	const char *name = dwarf_diename(&instance->die);
	if (!name)
		return;
	struct candidate candidate = { .instance = instance };
	size_t number = map_get(&known->names, hash_text(0, name))
				? map_get(&known->identities, instance_identity(instance))
				: 0;
	if (number) {
		candidate.fit = lookup->candidates.items[number - 1].fit;
		if (is_instance_in_file(lookup, instance))
			add_candidate(lookup, candidate, lookup->candidates.items[number - 1].name);
		return;
	}
	if (lookup->has_global || lookup->search->place->version)
		return;
	bool is_mangled = name_is_mangled(lookup->wanted);
	if (is_mangled && !strcmp(die_linkage_name(&instance->die) ?: "", lookup->wanted)) {
		candidate.fit = FIT_WHOLE;
		add_candidate(lookup, candidate, NULL);
	} else if (strstr(name, lookup->keyword)) {
		scoped_free char *full_name = instance_name(instance, lookup->with_parameters);
		candidate.fit = name_fit(lookup->wanted, full_name);
		if (candidate.fit != FIT_NONE && is_instance_in_file(lookup, instance))
			add_candidate(lookup, candidate, full_name);
	}
}

static void consider_instances(struct lookup *lookup)
{
	scoped(known_functions_deinit) struct known_functions known = { 0 };
	learn_functions(lookup, &known);
	if (known.are_confined && !known.units.count)
		return;
	struct debug_info *debug = debug_info_if_any(lookup->search->object, lookup->search->scope->options);
	if (!debug)
		return;
	scoped(progress_end) struct progress progress = debug_info_begin_progress();
	vec_for_each(unit, &debug->units) {
		progress_update(&progress, (size_t)(unit - debug->units.items), debug->units.count);
		if (known.are_confined && !map_get(&known.units, (uintptr_t)unit))
			continue;
		lookup->unread_unit = unit_read_instances(unit) ? lookup->unread_unit : unit;
		vec_for_each(instance, &unit->instances)
			consider_instance(lookup, &known, instance);
	}
}

static struct error *check_unambiguous(const struct lookup *lookup)
{
	scoped(buffer_deinit) struct buffer list = { 0 };
	scoped(map_deinit) struct map names = { 0 };
	vec_for_each(candidate, &lookup->candidates) {
		if (candidate->fit != lookup->best_fit || !candidate->name)
			continue;
		uint64_t hash = hash_bytes(0, candidate->name, strcspn(candidate->name, "("));
		if (!map_get(&names, hash) && names.count < AMBIGUOUS_LISTED)
			buffer_format(&list, "%s%s", names.count ? ", " : "", candidate->name);
		map_put(&names, hash, 1);
	}
	if (names.count < 2)
		return NULL;
	return error_new(ERROR_USAGE, "'%s' is ambiguous in %s; choose one of %s%s", lookup->wanted,
			 object_path(lookup->search->object), buffer_text(&list),
			 names.count > AMBIGUOUS_LISTED ? ", ..." : "");
}

/* A method called write(), or a header's inline wrapper, must not hide the C library's function. */
static bool yields_to_library(const struct lookup *lookup)
{
	vec_for_each(candidate, &lookup->candidates) {
		if (candidate->fit == FIT_WHOLE &&
		    (candidate->symbol || !die_flag(&candidate->instance->die, DW_AT_external)))
			return false;
	}
	for (size_t i = 0; i < lookup->search->later_count; i++) {
		const struct symbol *symbol =
			object_find_symbol(lookup->search->later_objects[i], lookup->wanted, NULL);
		if (symbol && symbol->is_exported && symbol_is_code(symbol))
			return true;
	}
	return false;
}

static struct error *explain_near_miss(const struct lookup *lookup)
{
	const struct place *place = lookup->search->place;
	const char *path = object_path(lookup->search->object);
	if (lookup->other_file)
		return error_new(ERROR_NOT_FOUND, "%s has no function '%s' from %s, but has one from %s",
				 path, place->symbol, place->file, lookup->other_file);
	scoped(buffer_deinit) struct buffer versions = { 0 };
	for (const struct symbol *symbol = NULL;
	     (symbol = symbol_table_next_named(lookup->search->symbols, place->symbol, symbol));) {
		if (!symbol_is_code(symbol))
			return error_new(ERROR_NOT_FOUND,
					 "'%s' in %s is a variable, not a function; to record it, fetch @%s "
					 "at some place",
					 place->symbol, path, place->symbol);
		buffer_format(&versions, "%s%s", versions.size ? ", " : "",
			      symbol->version ?: "one without a version");
	}
	if (!versions.size || !place->version)
		return NULL;
	return error_new(ERROR_NOT_FOUND, "%s has no version %s of '%s'; it has %s", path, place->version,
			 place->symbol, buffer_text(&versions));
}

struct error *named_functions_find(struct place_search *search, struct named_functions *functions)
{
	const char *wanted = search->place->symbol;
	scoped(lookup_deinit) struct lookup lookup = { .search = search,
						       .wanted = wanted,
						       .keyword = name_keyword(wanted),
						       .with_parameters = name_has_parameters(wanted) };
	consider_symbols(&lookup, search->symbols);
	drop_hidden_symbols(&lookup);
	bool names_one_copy = name_suffix_of(wanted).base_length < strlen(wanted);
	if (!names_one_copy && !(search->place->has_offset && lookup.candidates.count))
		consider_instances(&lookup);
	if (lookup.best_fit == FIT_NONE)
		return explain_near_miss(&lookup);
	if (yields_to_library(&lookup))
		return NULL;
	TRY(check_unambiguous(&lookup));
	place_doubt_if_unread(search, lookup.unread_unit);
	vec_for_each(candidate, &lookup.candidates) {
		if (candidate->fit == lookup.best_fit && candidate->symbol)
			vec_push(&functions->symbols, candidate->symbol);
		else if (candidate->fit == lookup.best_fit)
			vec_push(&functions->instances, candidate->instance);
	}
	return NULL;
}
