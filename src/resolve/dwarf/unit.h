/*
 * What the files of this folder share, all of it read on first use. A unit is a DWARF compilation unit. An
 * instance is one copy of a function's code, out of line or inlined. A row is an entry of the line table, and
 * its view numbers it among the rows at the same address.
 */
#pragma once

#include <dwarf.h>

#include "base/progress.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/line_table.h"
#include "resolve/dwarf/reader.h"
#include "resolve/dwarf/source_text.h"
#include "resolve/dwarf/split.h"

/* DIEs nested deeper than this are ignored, so that a damaged file cannot exhaust the stack. */
#define DIE_DEPTH_LIMIT 200

typedef VEC(struct code_range) range_list;

/* One copy of a function's code: out of line, or inlined in another. */
struct instance {
	Dwarf_Die die;
	struct unit *unit;
	uint32_t parent;   /* the index of the one that it is inlined in; its own if it is out of line */
	uint32_t function; /* the index of the out-of-line one around it */
	uint32_t end;	   /* the index after all that it holds */
	bool is_examined;  /* function_has_markers() has set `has_markers` */
	bool has_markers;
	bool knows_lines; /* instance_read_lines() has set the next two */
	uint32_t declared_line;
	uint32_t call_line;
};

struct span {
	struct code_range range;
	uint32_t index; /* of a unit or an instance */
};

typedef VEC(struct span) span_list;

struct unit {
	struct debug_info *debug;
	Dwarf_Die die; /* a skeleton, where the unit is split */
	bool is_split;
	bool was_sought; /* its split part was looked for */
	bool knows_twins;
	bool is_examined; /* function_is_rearranged() has set the next */
	bool looks_optimised;
	Dwarf_Die split_root; /* `addr` is NULL unless that was found */
	struct line_table *lines;
	VEC(struct instance) instances; /* each before those inlined in it */
	span_list functions;		/* the ranges of the out-of-line instances, by address */
};

struct definition_index {
	VEC(struct definition) definitions;
	struct map by_name;
};

struct debug_info {
	struct object *object;
	struct symbol_table *symbols; /* with those of a debug file */
	struct error *problem;	      /* why nothing below is filled in */
	bool stayed_offline;
	bool is_provisional; /* opened without the user's options, so it is replaced at the next use */
	struct debug_sections sections;
	struct reader reader;
	struct split_units split;
	struct elf_file shared_file; /* dwz's */
	struct debug_sections shared_sections;
	struct reader shared_reader;
	struct code_range code; /* functions that begin outside it were discarded by the linker */

	struct arena arena;
	VEC(struct unit) units; /* those that may have code */
	span_list listed_spans; /* of units, from .debug_aranges */
	span_list all_spans;	/* of units, from their own DIEs */
	struct map line_tables; /* by their offset and their file */
	struct map skeletons;	/* units, by the Dwarf_CU of their split part */
	struct map paths;	/* by hash: equal paths are the same pointer */
	struct definition_index variables;
	struct definition_index types;
	struct flow *latest_flow;
	struct accesses *latest_accesses;
	struct source_texts sources;
	struct map twins;   /* by a function's entry, the symbol that twin_of() gives */
	struct map callees; /* by address, what call_may_return() has found */
	struct map slots;   /* of the global offset table: what the loader stores there */
	bool knows_slots;
};

/* The unit whose code holds an address, or NULL. */
struct unit *unit_at(struct debug_info *debug, uint64_t address);
/* Gives the DIE that holds the unit's content. Returns false if that is in a .dwo or .dwp file that is
 * missing. Never ask libdw for a skeleton's `subdie` instead: it would map the .dwo file unguarded. */
bool unit_root(struct unit *unit, Dwarf_Die *root);
/* Says that the unit's .dwo file is missing, and the likely cause. */
struct error *unit_missing_part(struct unit *unit);
/* The unit's line table, with its files only or with its rows too. */
struct line_table *unit_files(struct unit *unit);
struct line_table *unit_lines(struct unit *unit);
/* The normalised path of one of the table's files; NULL for a bad number. Equal paths are the same pointer.
 */
const char *unit_file_path(struct unit *unit, uint64_t number);
/* Removes "." and ".." from a path, as unit_file_path() does. The caller frees the result. */
char *source_path_normalise(const char *path);
/* As unit_file_path(), of the file in a DIE's DW_AT_decl_file or DW_AT_call_file. */
const char *die_file_path(struct debug_info *debug, Dwarf_Die *die, unsigned attribute);

/* Fills in `instances` and `functions`. Returns false, and leaves them empty, if unit_root() fails. */
bool unit_read_instances(struct unit *unit);
/* The out-of-line instance that holds an address, or NULL. */
struct instance *unit_function_at(struct unit *unit, uint64_t address);
struct instance *debug_function_at(struct debug_info *debug, uint64_t address);
/* The innermost instance within `function` whose ranges hold the address. */
struct instance *instance_at(struct instance *function, uint64_t address);
/* The instance within `function` whose source a row of the line table speaks of. */
struct instance *instance_of_row(struct instance *function, const struct line_row *row);
/* Where an instance is entered, as its DIE says, and at which view. */
uint64_t instance_entry(struct instance *instance);
int instance_entry_view(struct instance *instance);

static inline struct instance *instance_parent(const struct instance *instance)
{
	return &instance->unit->instances.items[instance->parent];
}

static inline struct instance *instance_function(const struct instance *instance)
{
	return &instance->unit->instances.items[instance->function];
}

static inline bool instance_is_inlined(const struct instance *instance)
{
	return instance_parent(instance) != instance;
}

/* Whether the instance with that index in the unit is this one, or is inlined in it. */
static inline bool instance_holds(const struct instance *instance, uint32_t index)
{
	return index >= instance - instance->unit->instances.items && index < instance->end;
}

/* A search for a line asks every instance of a unit for these two, so they are kept. Either may be 0. */
void instance_read_lines(struct instance *instance);

static inline uint32_t instance_declared_line(struct instance *instance)
{
	if (!instance->knows_lines)
		instance_read_lines(instance);
	return instance->declared_line;
}

static inline uint32_t instance_call_line(struct instance *instance)
{
	if (!instance->knows_lines)
		instance_read_lines(instance);
	return instance->call_line;
}

/* `inner` points at the instance, and then at each that is inlined in it, however deep. */
#define instance_for_each(inner, outer)                                                                 \
	for (struct instance *inner = (outer); (inner) < (outer)->unit->instances.items + (outer)->end; \
	     (inner)++)                                                                                 \
		if ((inner)->function == (outer)->function)

void spans_sort(span_list *spans);
const struct span *spans_find(const span_list *spans, uint64_t address);
/* Appends the ranges of a DIE, empty ones too, that the linker kept. */
void die_ranges(const struct debug_info *debug, Dwarf_Die *die, range_list *ranges);

/* For a loop that reads every unit. */
static inline struct progress debug_info_begin_progress(void)
{
	return progress_begin("reading debug information");
}
