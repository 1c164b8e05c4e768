/* The types that `format` files name. */
#pragma once

#include "kernel/format.h"

/* Returns the type of a tracepoint's field. One that is not understood is given as bytes. */
const struct type *kernel_field_type(const struct kernel_field *field, struct arena *arena);
/* Returns the type of a system call's argument. The record has the whole register, with any upper bits. */
const struct type *kernel_argument_type(const char *spelling);
