/* Finds the instructions that the PLACE of a probe stands for. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "language/probe.h"
#include "resolve/scope.h"

/* One copy of a place. */
struct place_site {
	uint64_t address;
	/* Which of the line table's rows at this address is meant (DWARF's "view"), or -1 if none is. */
	int view;
	/* If not 0, only coming from this instruction is a hit. It is the one before `address`, or a
	 * conditional branch to there. */
	uint64_t after;
	uint64_t function; /* the first instruction of the out-of-line function that holds it; 0 if unknown */
	bool is_entry;	   /* the place is a function's entry: it gave neither offset nor line */
	bool is_inlined;   /* the function that the place names is inlined here */
	bool is_clone;	   /* in a copy (.isra, .constprop, .part) whose arguments need not follow the ABI */
	bool is_shared;	   /* paths that do not run the line reach the address too */
	/* It counts a path on which the place has no instruction. The program is elsewhere by then, so no
	 * value can be read. */
	bool is_stand_in;
	/* Why the place may be hit more or less often than it runs, as far as this copy goes; or NULL. */
	const char *doubt;
	const char *label;	      /* "shop.c:14 in checkout, inlined in main" */
	struct instance *instance;    /* the copy of the function, for debug_info_scopes(); NULL if unknown */
	uint32_t line;		      /* of that copy's source, where the place is a line; else 0 */
	const struct usdt_note *note; /* of a USDT probe; else NULL */
	const struct prototype *prototype; /* where the match has no object; else NULL */
};

typedef VEC(struct place_site) site_list;

/* What becomes one event: a line, or a function, with all its copies. */
struct place_match {
	struct object *object;
	const char *name; /* for the event: the symbol, or like "shop_c_14" */
	struct place_site *sites;
	size_t site_count;
	bool from_glob;
	const char *doubt; /* as for a site, where no one site is the cause */
};

struct place_matches {
	struct arena arena;
	VEC(struct place_match) matches;
	VEC(const char *) remarks;
};

/* Searches as resolve_probe() says. A function's site is its very first instruction, before any prologue. */
struct error *place_find(const struct probe *probe, const struct resolve_scope *scope,
			 struct place_matches *found);
/* The same for a PLACE_EVENT, in every object. It is no error if there is none. */
void place_find_events(const struct probe *probe, const struct resolve_scope *scope,
		       struct place_matches *found);
void place_matches_deinit(struct place_matches *found);

/* Whether a glob matches a symbol, as the linker spells it or as people do. */
bool place_glob_matches(const char *glob, const char *symbol);
/* Fails unless the probe is for events, or for a glob of functions. */
struct error *place_check_excludable(const struct probe *probe);

/* Adds a hint to the error on how to get more of the object's symbols, if there is a way. */
struct error *place_advise_on_symbols(struct error *error, struct object *object,
				      const struct resolve_options *options);

/* A source file, or one function in it. */
struct place_lines {
	struct object *object;
	const char *path;
	uint32_t first;
	uint32_t last;	       /* UINT32_MAX for a whole file */
	const uint32_t *lines; /* those that can be probed, in order; some may be outside the range */
	size_t line_count;
};

typedef VEC(struct place_lines) place_lines_list;

/* Lists the probe's SYMBOL if it has one, else its FILE. The result lasts as long as `memory`. */
struct error *place_list_lines(const struct probe *probe, const struct resolve_scope *scope,
			       struct place_matches *memory, place_lines_list *listings);
