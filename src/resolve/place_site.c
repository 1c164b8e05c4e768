/* Makes sites and matches out of symbols and spots. */
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/outline.h"
#include "resolve/dwarf/recursion.h"
#include "resolve/elf/names.h"
#include "resolve/place_search.h"

bool symbol_is_more_natural(const struct symbol *symbol, const struct symbol *other)
{
	int order =
		COMPARE(other->is_exported && other->is_default, symbol->is_exported && symbol->is_default);
	order = order ?: COMPARE(symbol->is_local, other->is_local);
	order = order ?: COMPARE(strspn(symbol->name, "_"), strspn(other->name, "_"));
	order = order ?: COMPARE(symbol->is_weak, other->is_weak);
	order = order ?: COMPARE(strlen(symbol->name), strlen(other->name));
	return (order ?: strcmp(symbol->name, other->name)) < 0;
}

const struct symbol *place_symbol_at(const struct place_search *search, uint64_t address)
{
	const struct symbol *best = NULL;
	const struct symbol *end = symbol_table_from(search->symbols, address + 1);
	for (const struct symbol *symbol = symbol_table_from(search->symbols, address); symbol < end;
	     symbol++) {
		if (symbol->kind == SYMBOL_FUNCTION && (!best || symbol_is_more_natural(symbol, best)))
			best = symbol;
	}
	return best;
}

const struct symbol *place_symbol_around(const struct place_search *search, uint64_t address)
{
	const struct symbol *symbol = symbol_table_from(search->symbols, address + 1);
	while (symbol > search->symbols->symbols.items) {
		symbol--;
		if (symbol->address == address || address - symbol->address < symbol->size)
			return place_symbol_at(search, symbol->address);
		if (symbol->size)
			break;
	}
	return NULL;
}

struct error *place_entry_of(const struct place_search *search, const struct symbol *symbol, uint64_t *entry)
{
	*entry = symbol->address;
	if (symbol->kind != SYMBOL_IFUNC)
		return NULL;
	if (!search->scope->choose_ifunc)
		return error_new(ERROR_NOT_READY,
				 "'%s' is an IFUNC: the implementation to probe is chosen at run time, by "
				 "the resolver "
				 "at 0x%" PRIx64 "; -p shows a process's choice",
				 symbol->name, symbol->address);
	return error_prefix(
		search->scope->choose_ifunc(search->scope->context, search->object, symbol->address, entry),
		"the IFUNC '%s'", symbol->name);
}

struct instance *place_instance_at(const struct place_search *search, uint64_t entry)
{
	struct debug_info *debug = debug_info_if_any(search->object, search->scope->options);
	struct instance *function = debug ? debug_function_at(debug, entry) : NULL;
	return function && instance_entry(function) == entry ? function : NULL;
}

static bool ends_in_names(const char *path, const char *tail)
{
	size_t length = strlen(path);
	size_t tail_length = strlen(tail);
	return length >= tail_length && !strcmp(path + length - tail_length, tail) &&
	       (length == tail_length || path[length - tail_length - 1] == '/');
}

bool place_is_file(const char *wanted, const char *path)
{
	if (!path || strcmp(path_base_name(wanted), path_base_name(path)) != 0)
		return false;
	scoped_free char *normal = source_path_normalise(wanted);
	const char *tail = normal;
	while (!strncmp(tail, "../", 3))
		tail += 3;
	/* A reproducible build records only the end of the path that the user sees. */
	return ends_in_names(path, tail) || (*tail == '/' && *path != '/' && ends_in_names(tail, path));
}

static const char *doubt_of_recursion(struct instance *instance, bool is_entry)
{
	enum recursion recursion = instance ? recursion_of(instance, is_entry) : RECURSION_KEPT;
	if (recursion == RECURSION_REMOVED)
		return "the compiler removed the function's recursion, so only the outermost call is counted";
	return recursion == RECURSION_LOOPED
		       ? "the compiler seems to have turned the function's recursion into a loop, whose "
			 "rounds are not counted as calls"
		       : NULL;
}

/* One line stands for all the variants of a virtual destructor, and for all that a class leaves to the
 * compiler. In optimised code, so does one that generates functions. */
static bool has_variants(const struct spot *spot)
{
	Dwarf_Die *die = &spot->instance->die;
	if (spot->line && outline_is_generated(spot->instance) &&
	    function_is_rearranged(instance_function(spot->instance)))
		return true;
	return spot->line && spot->is_entry &&
	       (instance_is_implicit(spot->instance) ||
		(*(dwarf_diename(die) ?: "") == '~' && die_number(die, DW_AT_virtuality)));
}

static const char *doubt_of_spot(struct place_search *search, const struct spot *spot, uint64_t function)
{
	const char *doubt = place_doubt_if_merged(search, function, search->place->symbol)
				    ?: doubt_of_recursion(spot->instance, spot->is_entry);
	if (!doubt && has_variants(spot))
		return "it stands for several functions that the compiler makes, which may call each other "
		       "or be left out";
	if (!doubt && !spot->caveat && !spot->doubt && spot->may_miss)
		return "the compiler merged calls of several lines here and kept the line of none, so hits "
		       "may be missed; a probe on the function that is called is safer";
	return doubt ?: spot->caveat ?: spot->doubt;
}

void place_add_entry(struct place_search *search, uint64_t entry, const struct symbol *symbol,
		     site_list *sites)
{
	scoped_free char *demangled = name_demangle(symbol->name, true);
	struct name_suffix suffix = name_suffix_of(symbol->name);
	struct place_site site = {
		.address = entry, .function = entry, .is_entry = true, .is_clone = suffix.is_clone
	};
	const struct symbol *chosen = entry != symbol->address ? place_symbol_at(search, entry) : NULL;
	if (chosen)
		site.label = arena_format(&search->found->arena, "%s, as %s", symbol->name, chosen->name);
	else
		site.label = arena_format(&search->found->arena, "%s%s", demangled ?: symbol->name,
					  demangled ? symbol->name + suffix.base_length : "");
	if (symbol->kind == SYMBOL_IFUNC)
		site.doubt = place_doubt_if_shared(search, symbol, entry);
	else if (!search->place->has_offset)
		site.doubt = place_doubt_if_merged(search, entry, symbol->name)
				     ?: doubt_of_recursion(place_instance_at(search, entry), true);
	vec_push(sites, site);
}

static const char *label_spot(struct place_search *search, const struct spot *spot,
			      const struct symbol *symbol)
{
	struct instance *instance = spot->instance;
	const char *path =
		spot->path ?: die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file);
	uint64_t line = spot->line ?: die_number(&instance->die, DW_AT_decl_line);
	scoped(buffer_deinit) struct buffer label = { 0 };
	if (path && line)
		buffer_format(&label, "%s:%" PRIu64 " in ", path_base_name(path), line);
	scoped_free char *name = instance_name(instance, true);
	buffer_append_text(&label, name);
	if (instance_is_inlined(instance)) {
		scoped_free char *outer = instance_name(instance_function(instance), false);
		buffer_format(&label, ", inlined in %s", outer);
	}
	if (symbol)
		buffer_append_text(&label, symbol->name + name_suffix_of(symbol->name).base_length);
	if (spot->is_stand_in)
		buffer_append_text(&label, ", stand-in");
	return arena_strdup(&search->found->arena, buffer_text(&label));
}

/*
 * Debug information gives the code that resumes or destroys a coroutine the coroutine's own name. `symbol` is
 * that of the out-of-line function that holds the instance, or NULL.
 */
static bool resumes_coroutine(struct instance *instance, const struct symbol *symbol)
{
	/* gcc's takes the coroutine's frame in place of the parameters. */
	if (die_flag(&instance->die, DW_AT_artificial)) {
		Dwarf_Attribute attribute;
		Dwarf_Die definition = instance->die;
		die_follow(dwarf_attr(&instance->die, DW_AT_abstract_origin, &attribute), &definition);
		die_for_each_child(child, &definition) {
			if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
			    !strcmp(dwarf_diename(&child) ?: "", "frame_ptr"))
				return true;
		}
	}
	/* clang's shows only by the suffix of its symbol, or by what it is inlined in. */
	if (!instance_is_inlined(instance)) {
		const char *own = die_linkage_name(&instance->die) ?: dwarf_diename(&instance->die);
		return own && symbol && name_resumption(symbol->name) && starts_with(symbol->name, own) &&
		       symbol->name[strlen(own)] == '.';
	}
	Dwarf_Die *caller = &instance_parent(instance)->die;
	const char *name = dwarf_diename(caller) ?: "";
	return (!strcmp(name, "resume") || !strcmp(name, "destroy")) &&
	       strstr(die_linkage_name(caller) ?: "", "coroutine_handle");
}

void place_add_spots(struct place_search *search, const spot_list *spots, site_list *sites)
{
	vec_for_each(spot, spots) {
		struct place_site site = {
			.address = spot->address,
			.view = spot->view,
			.after = spot->after,
			.function = instance_entry(instance_function(spot->instance)),
			.is_entry = spot->is_entry,
			.is_stand_in = spot->is_stand_in,
			.is_inlined = instance_is_inlined(spot->instance),
			.instance = spot->instance,
			.line = spot->line,
		};
		const struct symbol *symbol = place_symbol_at(search, site.function);
		struct name_suffix suffix = name_suffix_of(symbol ? symbol->name : "");
		/* gcc splits the rest of a function off as NAME.part. A call that gets there was counted at
		 * the start. */
		if (site.is_entry && !site.is_inlined && suffix.is_part)
			continue;
		if (site.is_entry && resumes_coroutine(spot->instance, symbol))
			continue;
		if (spot->is_repeated)
			continue;
		site.is_entry &= !site.is_stand_in;
		site.is_clone = suffix.is_clone;
		site.is_shared = spot->caveat;
		site.label = label_spot(search, spot, symbol);
		site.doubt = doubt_of_spot(search, spot, site.function);
		vec_push(sites, site);
	}
}

/* Of two sites at the same address and view, the one that debug information describes comes first. */
static int compare_sites(const void *left, const void *right)
{
	const struct place_site *a = left;
	const struct place_site *b = right;
	return COMPARE(a->address, b->address) ?: COMPARE(a->view, b->view) ?: COMPARE(a->is_stand_in, b->is_stand_in) ?: COMPARE(a->after, b->after) ?: COMPARE(!a->instance, !b->instance);
}

static bool sites_differ(const struct place_site *a, const struct place_site *b)
{
	return a->address != b->address || a->view != b->view || a->after != b->after ||
	       a->is_stand_in != b->is_stand_in || a->is_inlined != b->is_inlined;
}

void place_add_match(struct place_search *search, const char *name, site_list *sites, bool from_glob)
{
	vec_sort(sites, compare_sites);
	const char *doubt = search->doubt;
	for (size_t i = 1; i < sites->count; i++) {
		struct place_site *site = &sites->items[i];
		if (!sites_differ(site - 1, site) && !site[-1].doubt)
			doubt = doubt ?: site->doubt;
	}
	vec_drop_repeats(sites, sites_differ);
	struct arena *arena = &search->found->arena;
	vec_push(&search->found->matches, (struct place_match){ .object = search->object,
								.name = arena_strdup(arena, name),
								.sites = arena_copy_vec(arena, sites),
								.site_count = sites->count,
								.from_glob = from_glob,
								.doubt = doubt });
}

void place_remark(struct place_search *search, const char *format, ...)
{
	scoped_free char *remark = xformat_arguments(format);
	vec_push(&search->found->remarks, arena_strdup(&search->found->arena, remark));
}

void place_doubt_if_unread(struct place_search *search, struct unit *unit)
{
	scoped_error struct error *error = unit ? unit_missing_part(unit) : NULL;
	if (error)
		search->doubt =
			arena_format(&search->found->arena, "inlined copies of '%s' may be missed: %s",
				     search->place->symbol, error->message);
}
