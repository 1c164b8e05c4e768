#pragma once

#include "arch/operand.h"

/* Whether the word is a register's name, without its '%'. */
bool operand_is_register(const char *word);
/* As operand_parse(), for text in AT&T's syntax. */
bool operand_parse_att(const char *text, operand_symbol *find, void *context, op_list *ops,
		       struct operand_place *place);
