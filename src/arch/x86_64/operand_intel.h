/* Operands in Intel's syntax, as gcc and clang write them after -masm=intel. */
#pragma once

#include <stdbool.h>

/* Whether the word is a register's name, without its '%'. In operand.c. */
bool operand_is_register(const char *word);
/* The same operand in AT&T's syntax, or NULL for what is none. The caller frees it. */
char *operand_from_intel(const char *text);
