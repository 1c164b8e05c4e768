/*
 * What the place_*.c files share: the search for one place in one object. resolve/dwarf/unit.h explains units
 * and instances, and resolve/dwarf/spots.h spots.
 */
#pragma once

#include "base/nearest.h"
#include "resolve/dwarf/spots.h"
#include "resolve/elf/symbol_table.h"
#include "resolve/place.h"

struct place_search {
	const struct place *place;
	const struct resolve_scope *scope;
	struct object *object;
	struct symbol_table *symbols; /* with those of a debug file */
	struct place_matches *found;
	/* The objects that come next, where the probe names none. */
	struct object *const *later_objects;
	size_t later_count;
	const char *doubt; /* for each match that is added from now on; see struct place_match */
	const struct event_choice *choice; /* or NULL */
};

typedef VEC(const struct symbol *) symbol_list;

/* Each adds its matches, or adds none if the object does not know the symbol or file. */
struct error *place_find_symbol(struct place_search *search);
struct error *place_find_glob(struct place_search *search);
struct error *place_find_address(struct place_search *search);
struct error *place_find_line(struct place_search *search);
struct error *place_find_symbol_line(struct place_search *search);

/* place.c */

typedef struct error *place_visitor(struct place_search *search, void *context, bool *has_place);
/* Visits the objects in the order that resolve_probe() describes. If none has the place, the error says
 * why. */
struct error *place_visit_objects(const struct probe *probe, const struct resolve_scope *scope,
				  struct place_matches *found, place_visitor *visit, void *context);

/* place_symbol.c */

/* "shop::twice" for "shop::twice<int>(int)". The caller frees it. */
char *place_event_name(const char *symbol);

/* place_unknown.c */

/* Says that none of the objects has the place, with the nearest names and what would bring more. */
struct error *place_explain_unknown(const struct place *place, const struct resolve_options *options,
				    struct object *const *objects, size_t count);

/* place_function.c */

/* The copies of the functions that a SYMBOL names. */
struct named_functions {
	symbol_list symbols; /* clones and split-off parts too */
	instance_list instances;
};

void named_functions_deinit(struct named_functions *functions);
struct error *named_functions_find(struct place_search *search, struct named_functions *functions);

/* place_merged.c */

/* These say why hits of other functions are counted too, or return NULL. `name` is the user's, or NULL. */
const char *place_doubt_if_merged(struct place_search *search, uint64_t entry, const char *name);
const char *place_doubt_if_shared(struct place_search *search, const struct symbol *ifunc, uint64_t entry);

/* place_site.c */

/* Whether people would sooner call the function by the first of two aliases: "free" rather than
 * "__libc_free". */
bool symbol_is_more_natural(const struct symbol *symbol, const struct symbol *other);
/* The most natural symbol of the function that begins at an address, or that holds it; or NULL. */
const struct symbol *place_symbol_at(const struct place_search *search, uint64_t address);
const struct symbol *place_symbol_around(const struct place_search *search, uint64_t address);
/* The first instruction that a call of the symbol runs: for an IFUNC, that of the implementation in use. */
struct error *place_entry_of(const struct place_search *search, const struct symbol *symbol, uint64_t *entry);
/* The out-of-line function that begins at an address, or NULL. */
struct instance *place_instance_at(const struct place_search *search, uint64_t entry);
/* Whether a recorded path ends in what the user typed. */
bool place_is_file(const char *wanted, const char *path);

/* These add sites: the first from a symbol alone, the second from debug information. */
void place_add_entry(struct place_search *search, uint64_t entry, const struct symbol *symbol,
		     site_list *sites);
void place_add_spots(struct place_search *search, const spot_list *spots, site_list *sites);
/* Sorts the sites, drops duplicates, and adds them as one match. Each must be the start of an instruction. */
void place_add_match(struct place_search *search, const char *name, site_list *sites, bool from_glob);
void place_remark(struct place_search *search, const char *format, ...) PRINTF_LIKE(2);
/* Notes the doubt that inlined copies may be missed, because the unit cannot be read. Does nothing for NULL.
 */
void place_doubt_if_unread(struct place_search *search, struct unit *unit);
