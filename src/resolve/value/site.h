/* One copy of a place, with what has been learnt about it while its values are resolved. */
#pragma once

#include "expr/value.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/value/dwarf_type.h"

/* What the sites of one probe share. */
struct resolution {
	const struct resolve_scope *scope;
	struct arena *output;
	struct arena scratch; /* emptied after each match */
	struct type_table types;
	VEC(struct object *) objects; /* for OP_ADDRESS, in the match at hand */
};

/* Where the frame is: the CFA, as call frame information defines it. */
struct frame {
	struct program base; /* leaves the CFA less `offset`; empty where it is not known */
	int64_t offset;
	struct trust trust; /* from `base` */
	int base_register;  /* -1 where `base` is more than a register */
	Dwarf_Frame *rules; /* NULL at a first instruction */
};

struct site {
	struct resolution *resolution;
	struct arena *arena; /* the scratch one */
	struct object *object;
	struct place_site place;
	bool from_glob;
	/*
	 * Where the site stands for a caller's frame: the site that it has called, from which its registers
	 * are recovered. Otherwise NULL.
	 */
	struct site *callee;

	/* Filled in on first use. */
	const struct convention *convention; /* see calling.c */
	bool knows_prologue;
	struct prologue *prologue;
	bool knows_frame;
	struct frame frame;
	bool knows_scopes;
	struct debug_info *debug; /* NULL where there is none */
	die_list scopes;
	int line;		  /* 0 until it is known; -1 where it cannot be */
	struct site_holes *holes; /* see holes.c */

	/* A parameter was asked for that can only be read once the prologue has run. */
	bool wants_prologue;
	/* A parameter is still in the register that it came in, and has no address yet. */
	bool has_unstored_parameter;
};

void resolution_init(struct resolution *resolution, const struct resolve_scope *scope, struct arena *output);
void resolution_deinit(struct resolution *resolution);
/* Releases the scratch memory of the previous match, and starts a match in this object. */
void resolution_begin(struct resolution *resolution, struct object *object);

struct site site_at(struct resolution *resolution, struct object *object, struct place_site place);
void site_deinit(struct site *site);

static inline bool site_is_first_instruction(const struct site *site)
{
	return site->place.address == site->place.function;
}

/* Another instruction of the site's out-of-line function. */
struct site site_within(const struct site *site, uint64_t address);
/* The symbol of the function that holds an address of the site's object, or NULL. */
const struct symbol *site_symbol_at(const struct site *site, uint64_t address);
/* The bytes of the function that begins there; with no symbol to tell its size, all that follow. */
struct cursor site_function_bytes(const struct site *site, uint64_t entry);
/* Memory at an address of any object's file. */
struct piece site_memory_at(struct site *site, struct object *object, uint64_t address);
/* Innermost first; empty where there is no debug information. */
const die_list *site_scopes(struct site *site);
/* The innermost function, which may be inlined, and the out-of-line one; NULL where they are not known. */
Dwarf_Die *site_function(struct site *site);
Dwarf_Die *site_outer_function(struct site *site);
/* The source line, or 0. */
int site_line(struct site *site);
const struct source_type *site_type_of(struct site *site, Dwarf_Die *owner);
/* Why the site has no debug information, or NULL if it has. */
struct error *site_lacks_debug_info(struct site *site);

/* frame.c */

const struct frame *site_frame(struct site *site);
/* Whether the function has a frame elsewhere, but has not yet made it here, or has left it. */
bool site_frame_is_unmade(struct site *site);
/* Pushes a general register, or the low word of a vector one. */
void site_push_register(struct site *site, uint32_t number, op_list *ops);
/* Memory at an offset from the CFA, or a missing piece. */
struct piece site_frame_memory(struct site *site, int64_t offset);
