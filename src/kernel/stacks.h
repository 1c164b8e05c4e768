/* Finds the stack that the kernel wrote for a record, when its instance has the option `stacktrace`. */
#pragma once

#include "kernel/pages.h"

#define KERNEL_STACK_EVENT "ftrace/kernel_stack"

enum kernel_stack_search {
	KERNEL_STACK_FOUND,
	/* It is the record's only if the kernel has dropped nothing since that record. */
	KERNEL_STACK_IN_LATER_PAGE,
	KERNEL_STACK_NOT_YET,
	KERNEL_STACK_MISSING,
};

/* Whether the format is one that kernel_stack_find() can use. */
bool kernel_stack_format_is_known(const struct kernel_format *stacks);
/*
 * Looks for the stack of the pages' current record, and leaves the pages where they are. `addresses` gets its
 * words, innermost first, which may be unaligned and last until the pages advance.
 */
enum kernel_stack_search kernel_stack_find(struct kernel_pages *pages, const struct kernel_format *stacks,
					   struct cursor *addresses);
