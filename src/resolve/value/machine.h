/* The state of compute(), which its two files share. */
#pragma once

#include "resolve/value/describe.h"

/* Leaves room for what the reader of the value has on the stack. */
#define SLOT_LIMIT (OP_STACK_DEPTH - 6)
#define BRANCH_LIMIT 8

struct slots {
	struct slot items[SLOT_LIMIT + 2];
	size_t count;
};

struct branch {
	uint64_t target; /* an offset in the expression */
	size_t skip;
	struct slots slots;
};

struct machine {
	struct computation *computation;
	struct site *site;
	op_list *ops;
	struct slots slots;
	struct branch branches[BRANCH_LIMIT];
	size_t branch_count;
	size_t landing; /* ops before this one must stay as they are */
	enum value_status status;
};

static const struct slot generic = { SLOT_GENERIC, .size = 8 };

/* Makes the computation fail, unless it has failed already. */
void machine_fail(struct machine *machine, enum value_status status);
void machine_push(struct machine *machine, struct slot slot);
struct slot machine_pop(struct machine *machine);
/* Pushes a word whose bits above its type's are anything. */
void machine_push_narrowed(struct machine *machine, struct slot type);
void machine_add_offset(struct machine *machine, int64_t offset);
/* The type that a typed operation names. */
struct slot machine_type_of(struct machine *machine, Dwarf_Attribute *attribute, const Dwarf_Op *op);

/* compute_sources.c. False if the operation is not one that pushes a new word. */
bool machine_translate_source(struct machine *machine, const Dwarf_Op *op, bool is_thread_offset);
void machine_push_thread_local(struct machine *machine);
