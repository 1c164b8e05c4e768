/* The places SYMBOL, SYMBOL+OFFSET and ADDRESS. */
#include <inttypes.h>

#include "base/file.h"
#include "resolve/code/object_code.h"
#include "resolve/dwarf/audit_places.h"
#include "resolve/elf/names.h"
#include "resolve/place_search.h"

/* How far to look for the start of an instruction. None is longer than this. */
#define NEIGHBOUR_REACH 16

char *place_event_name(const char *symbol)
{
	char *name = name_without_arguments(symbol);
	if (name_has_parameters(name)) {
		char *last = name + (name_last_part(name) - name);
		*strchrnul(last + (strncmp(last, "operator()", 10) ? 0 : 10), '(') = '\0';
	}
	return name;
}

/* The destructor that `delete` calls runs the ordinary one, so probing both would count an object twice. */
static bool is_deleting_destructor(const struct symbol *symbol)
{
	size_t length = name_suffix_of(symbol->name).base_length;
	return !strncmp(symbol->name, "_ZN", 3) && length > 4 &&
	       !strncmp(symbol->name + length - 4, "D0Ev", 4);
}

static void drop_deleting_destructors(const struct place_search *search, site_list *sites)
{
	size_t kept = 0;
	vec_for_each(site, sites) {
		const struct symbol *symbol =
			site->is_inlined ? NULL : place_symbol_at(search, site->address);
		if (!symbol || !is_deleting_destructor(symbol))
			sites->items[kept++] = *site;
	}
	sites->count = kept ?: sites->count;
}

/* Handles NAME.part, the rest of a function that gcc has split. Without debug information, inlined copies of
 * its first lines cannot be found, so the count note says which calls may be missed. */
static void settle_part(struct place_search *search, const struct symbol *part, site_list *sites,
			bool has_head)
{
	if (!has_head)
		place_add_entry(search, part->address, part, sites);
	if (!strcmp(part->name, search->place->symbol) ||
	    (has_head && place_instance_at(search, part->address)))
		return;
	search->doubt = arena_format(
		&search->found->arena,
		"the compiler split '%s' and may have inlined its first lines; without debug information, %s",
		search->place->symbol,
		has_head ? "calls of those copies are not seen" : "only calls that get past them are seen");
}

static struct error *find_entries(struct place_search *search, const struct named_functions *functions,
				  site_list *sites)
{
	scoped_vec spot_list spots = { 0 };
	audit_entries(&functions->instances, &spots);
	place_add_spots(search, &spots, sites);
	vec_for_each(symbol, &functions->symbols) {
		struct name_suffix suffix = name_suffix_of((*symbol)->name);
		uint64_t entry;
		if (suffix.is_cold)
			return error_new(ERROR_UNSUPPORTED,
					 "'%s' is no function but rarely run code of one; probe %.*s, or add "
					 "+0 for its first "
					 "instruction",
					 (*symbol)->name, (int)suffix.base_length, (*symbol)->name);
		TRY(place_entry_of(search, *symbol, &entry));
		if (!suffix.is_part)
			place_add_entry(search, entry, *symbol, sites);
	}
	bool has_head = sites->count;
	vec_for_each(symbol, &functions->symbols) {
		if (name_suffix_of((*symbol)->name).is_part)
			settle_part(search, *symbol, sites, has_head);
	}
	drop_deleting_destructors(search, sites);
	return NULL;
}

/* Returns the entry of the function that holds the address, or 0. A .cold part belongs to its function. */
static uint64_t find_function_around(struct place_search *search, uint64_t address,
				     const struct symbol *symbol)
{
	if (symbol && !name_suffix_of(symbol->name).is_cold)
		return symbol->address;
	struct debug_info *debug = debug_info_if_any(search->object, search->scope->options);
	struct instance *function = debug ? debug_function_at(debug, address) : NULL;
	if (function)
		return instance_entry(function);
	if (!symbol)
		return 0;
	scoped_free char *name =
		xstrndup(symbol->name, (size_t)(strstr(symbol->name, ".cold") - symbol->name));
	const struct symbol *found = NULL;
	for (const struct symbol *owner = NULL;
	     (owner = symbol_table_next_named(search->symbols, name, owner));) {
		if (owner->kind == SYMBOL_FUNCTION &&
		    (owner->is_local ? owner->file == symbol->file : !found))
			found = owner;
	}
	return found ? found->address : 0;
}

static struct error *make_exact_site(struct place_search *search, uint64_t address, struct place_site *site)
{
	struct code *code;
	TRY(object_code(search->object, &code));
	TRY(code_check_instruction(code, address));
	const struct symbol *symbol = place_symbol_around(search, address);
	*site = (struct place_site){
		.address = address,
		.view = -1,
		.function = find_function_around(search, address, symbol),
		.is_clone = symbol && name_suffix_of(symbol->name).is_clone,
	};
	if (!site->function && !symbol && !code_entry_refusal(code, address))
		site->function = address;
	scoped_free char *demangled = symbol ? name_demangle(symbol->name, true) : NULL;
	if (symbol)
		site->label = arena_format(&search->found->arena, "%s+0x%" PRIx64, demangled ?: symbol->name,
					   address - symbol->address);
	else
		site->label = arena_format(&search->found->arena, "0x%" PRIx64, address);
	return NULL;
}

/* Chooses the symbol that an offset counts from: the function itself if it exists, else its clone. */
static struct error *choose_one_symbol(struct place_search *search, const symbol_list *symbols,
				       const struct symbol **chosen)
{
	const char *name = search->place->symbol;
	if (!symbols->count)
		return error_new(
			ERROR_UNSUPPORTED,
			"'%s' is inlined wherever it is called, so it has no offsets; probe it without one, "
			"or by line",
			name);
	bool has_original = false;
	vec_for_each(symbol, symbols)
		has_original |= !name_suffix_of((*symbol)->name).is_clone;
	*chosen = NULL;
	vec_for_each(symbol, symbols) {
		if (has_original && name_suffix_of((*symbol)->name).is_clone)
			continue;
		if (*chosen && (*chosen)->address != (*symbol)->address)
			return error_new(ERROR_USAGE,
					 "an offset needs one function, but '%s' is both %s at 0x%" PRIx64
					 " and %s at 0x%" PRIx64
					 "; give an address, SYMBOL@FILE or the full name",
					 name, (*chosen)->name, (*chosen)->address, (*symbol)->name,
					 (*symbol)->address);
		*chosen = *symbol;
	}
	return NULL;
}

static bool is_instruction(const struct place_search *search, uint64_t address)
{
	struct code *code;
	return !error_drop(object_code(search->object, &code)) &&
	       !error_drop(code_check_instruction(code, address));
}

/* Rewrites the patcher's error, which is about an address, in offsets, and names the nearest valid ones. */
static struct error *offer_offsets(const struct place_search *search, uint64_t entry, uint64_t size,
				   struct error *error)
{
	const char *name = search->place->symbol;
	uint64_t offset = search->place->number;
	uint64_t before = offset;
	uint64_t after = offset;
	while (before && offset - before < NEIGHBOUR_REACH && !is_instruction(search, entry + before))
		before--;
	while (after < size && after - offset < NEIGHBOUR_REACH && !is_instruction(search, entry + after))
		after++;
	if (!is_instruction(search, entry + before))
		return error_prefix(error, "%s+%#" PRIx64, name, offset);
	error_destroy(error);
	scoped_free char *next = after < size ? xformat(" and %s+%#" PRIx64, name, after) : NULL;
	return error_new(ERROR_USAGE,
			 "%s+%#" PRIx64 " is inside an instruction; the nearest that begin%s at %s+%#" PRIx64
			 "%s",
			 name, offset, next ? " are" : "s is", name, before, next ?: "");
}

static struct error *find_offset(struct place_search *search, const symbol_list *symbols, site_list *sites)
{
	const struct place *place = search->place;
	const struct symbol *symbol = NULL;
	uint64_t entry;
	TRY(choose_one_symbol(search, symbols, &symbol));
	TRY(place_entry_of(search, symbol, &entry));
	const struct symbol *sized = symbol->kind == SYMBOL_IFUNC ? place_symbol_at(search, entry) : symbol;
	uint64_t size = sized ? sized->size : 0;
	if (!size) { /* a symbol with no size ends at the next one, at the latest */
		const struct symbol *next = symbol_table_from(search->symbols, entry + 1);
		size = (next <= vec_last(&search->symbols->symbols) ? next->address : UINT64_MAX) - entry;
	}
	if (place->number >= size)
		return error_new(ERROR_USAGE,
				 "offset 0x%" PRIx64 " is past the end of '%s', which is 0x%" PRIx64
				 " bytes long",
				 place->number, place->symbol, size);
	struct place_site site;
	struct error *error = make_exact_site(search, entry + place->number, &site);
	if (error)
		return offer_offsets(search, entry, size, error);
	if (!name_suffix_of(symbol->name).is_cold)
		site.function = entry;
	vec_push(sites, site);
	return NULL;
}

struct error *place_find_symbol(struct place_search *search)
{
	scoped(named_functions_deinit) struct named_functions functions = { 0 };
	scoped_vec site_list sites = { 0 };
	TRY(named_functions_find(search, &functions));
	if (!functions.symbols.count && !functions.instances.count)
		return NULL;
	if (search->place->has_offset)
		TRY(find_offset(search, &functions.symbols, &sites));
	else
		TRY(find_entries(search, &functions, &sites));
	if (!sites.count)
		return error_new(ERROR_NOT_FOUND, "'%s' was inlined in %s, and no instruction of it is left",
				 search->place->symbol, object_path(search->object));
	scoped_free char *name = place_event_name(search->place->symbol);
	place_add_match(search, name, &sites, false);
	return NULL;
}

struct error *place_find_address(struct place_search *search)
{
	uint64_t address = search->place->number;
	const struct object_segment *segment = object_segment_at(search->object, address);
	if (!segment || !segment->is_executable)
		return error_new(ERROR_NOT_FOUND,
				 "0x%" PRIx64
				 " is not in the code of %s; give the address that nm prints, not one from "
				 "a running process",
				 address, object_path(search->object));
	struct place_site site;
	TRY(make_exact_site(search, address, &site));
	site.is_entry = site.function == address;
	site.view = site.is_entry ? 0 : -1;
	const struct symbol *symbol = place_symbol_around(search, address);
	scoped_free char *full_name =
		symbol ? name_for_people(symbol->name) : xformat("address_%" PRIx64, address);
	scoped_free char *name = name_without_arguments(full_name);
	place_add_match(search, name, &(site_list){ &site, 1, 1 }, false);
	return NULL;
}
