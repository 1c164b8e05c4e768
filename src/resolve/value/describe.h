/* Turns DWARF's descriptions of locations into pieces and ops. */
#pragma once

#include "resolve/value/site.h"

/* One DWARF expression. `ops` belong to libdw. */
struct description {
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;
	bool is_listed; /* it is an entry of a location list, and does not claim to hold everywhere */
};

/* location_list.c: the expression that the DIE's own attribute has at the site; false if it has none. */
bool description_at(struct site *site, Dwarf_Die *die, unsigned attribute, struct description *found);

struct described {
	struct location location;
	bool is_listed;
	/* It uses the frame or a callee-saved register, neither of which is ready before the prologue. */
	bool uses_frame;
	bool uses_registers; /* A static variable's location uses none. */
};

/* describe.c: where a variable is, from its location or its constant value. */
struct described describe_variable(struct site *site, Dwarf_Die *variable);
/* The same without follow_stack_pointer(). */
struct described describe_as_given(struct site *site, Dwarf_Die *variable);
/* stack_pointers.c: mends a location where LLVM has left out a pointer on the stack. */
struct location follow_stack_pointer(struct site *site, Dwarf_Die *variable, struct location given);

/* What a DWARF expression has on its stack. */
struct slot {
	enum {
		SLOT_GENERIC,
		SLOT_SIGNED,
		SLOT_UNSIGNED,
		SLOT_FLOAT
	} kind;
	uint32_t size;
	struct trust trust;
};

/* The DWARF operations of one piece, without the last one if that only tells the piece's kind. */
struct computation {
	struct site *site;
	Dwarf_Attribute *attribute;
	const char *linkage_name; /* of an exported variable that is being located; else NULL */
	/* Results. */
	op_list ops;
	struct slot top;
	const char *text;
	bool uses_frame;
	bool uses_registers;
	bool uses_caller;
};

/* compute.c: gives ops that leave one word, or that fail. The caller frees `ops`. */
void compute(struct computation *computation, const Dwarf_Op *ops, size_t count);
/* The register that a DW_OP_reg* names; false for another operation. */
bool operation_register(const Dwarf_Op *op, uint32_t *number);

/* entry_value.c: pushes what a register held on entry or, if `removed` is not NULL, that parameter would
 * have. */
void push_entry_value(struct site *site, uint32_t number, Dwarf_Die *removed, op_list *ops);
