/* An operand as the assembler spells it, which is how a USDT note says where an argument is. */
#pragma once

#include "model/program.h"

enum operand_kind {
	OPERAND_WORD,	/* the ops leave the value */
	OPERAND_MEMORY, /* they leave its address */
	OPERAND_VECTOR, /* they mean nothing: it is in the register `number` */
};

struct operand_place {
	enum operand_kind kind;
	uint32_t number;
	bool is_on_stack;
};

/*
 * Pushes a symbol's address, or a thread-local one's offset from the thread pointer. False if there is none.
 */
typedef bool operand_symbol(void *context, const char *name, bool is_thread_local, op_list *ops);

/* An architecture may have a second syntax, and a note does not say which it is in. */
enum operand_syntax {
	OPERAND_SYNTAX_UNKNOWN = 0,
	OPERAND_SYNTAX_USUAL = 1,
	OPERAND_SYNTAX_OTHER = 2,
	OPERAND_SYNTAX_MIXED = OPERAND_SYNTAX_USUAL | OPERAND_SYNTAX_OTHER,
};

/* The length of the operand that the text begins with. A space ends it, unless its syntax has one there. */
size_t operand_length(const char *text);
/* Unknown where the text fits both: a bare number is an address in the one, and a constant in the other. */
enum operand_syntax operand_syntax_of(const char *text);

/*
 * False for what is no operand, or names a symbol that is unknown. `around` is the syntax of its neighbours,
 * which decides where its own text does not.
 */
bool operand_parse(const char *text, enum operand_syntax around, operand_symbol *find, void *context,
		   op_list *ops, struct operand_place *place);
