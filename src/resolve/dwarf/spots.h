/*
 * Finds spots: the instructions at which a function is entered or a line is executed, chosen so that each
 * entry or execution passes exactly one. resolve/place_site.c makes a site of each.
 */
#pragma once

#include "resolve/dwarf/unit.h"

#define SPOT_SHARED_CAVEAT "other paths lead to the same address, so it may be hit more often than it runs"

struct spot {
	struct instance *instance;
	uint64_t address;
	int view;
	bool is_entry;
	bool is_stand_in;   /* as in struct place_site */
	bool may_miss;	    /* the compiler may have left no trace of executions on other paths */
	uint64_t after;	    /* as in struct place_site */
	bool is_repeated;   /* the .part that it calls counts this execution too */
	const char *caveat; /* why it may be hit more often than the line runs, or NULL */
	const char *doubt;  /* why the audit of its copy found the count approximate, or NULL */
	/* The line that was asked for; NULL and 0 where a function was. */
	const char *path;
	uint32_t line;
};

typedef VEC(struct spot) spot_list;
typedef VEC(struct instance *) instance_list;
typedef VEC(const struct line_row *) row_list;

/* Returns a hash that is equal for all copies of a function, in any unit, and for no other function. */
uint64_t instance_identity(struct instance *instance);
/* "shop::Cart::total". The caller frees it. */
char *instance_name(struct instance *instance, bool with_parameters);
/* Whether it is a constructor, destructor or assignment that the compiler wrote for a class. */
bool instance_is_implicit(struct instance *instance);
/* Whether it is the rest of a function that gcc split off and then inlined back. */
bool instance_is_rest_of_parent(struct instance *instance);

/* Where one copy is entered. None for the rest of a function that was split off and then inlined back. */
void spots_of_entry(struct instance *instance, spot_list *spots);
/* Where an inlined copy is entered, to go by its instructions alone. */
void spots_of_first_instructions(struct instance *instance, spot_list *spots);
/* Where a unit executes a line; `path` is from unit_file_path(). A function's first line is its entry. */
void spots_of_line(struct unit *unit, const char *path, uint32_t number, spot_list *spots);
/* Appends, in no order, the lines of a file at which the unit has spots. Where only spots_of_line() can tell,
 * the line goes to `doubtful`. */
void spots_list_lines(struct unit *unit, const char *path, line_list *lines, line_list *doubtful);

/* Whether the address is in NAME.part, the rest of a function that gcc has split. */
bool address_is_part(struct debug_info *debug, uint64_t address);
bool function_is_made_by_gcc(struct instance *function);
/* Whether the out-of-line function's statement rows are gcc's markers: one for each execution of a statement.
 */
bool function_has_markers(struct instance *function);
/* Whether the function is known to be optimised. */
bool function_is_rearranged(struct instance *function);
/* Whether the row is the function's very first, which stands for its opening line. */
bool row_opens_function(struct instance *function, const struct line_row *row);
struct flow;
/* Limits a spot at a label to the path that falls through. Where that is impossible, it gets a caveat. */
void spot_narrow_to_fall_through(struct spot *spot, const struct flow *flow);
