/* Tells the patcher what an ELF file knows about its code: functions, landing pads, rseq sections. */
#pragma once

#include "arch/code.h"
#include "resolve/elf/object.h"

struct code_description;

/* The object owns the result. */
struct error *object_code(struct object *object, struct code **code);
/* What object_code() makes its code from. The caller owns it, and the object must outlive it. */
struct error *object_describe_code(struct object *object, struct code_description *description);

struct object_syscalls {
	struct code *code; /* to patch them in; NULL if there are none */
	const struct code_syscall *calls;
	size_t count;
	bool is_complete; /* the object has no other way into the kernel */
};

/* Lists the object's system call instructions, with little more than a search through its text. If finding
 * them all would take longer, the list is left incomplete. The object owns the result. */
const struct object_syscalls *object_syscalls(struct object *object);
