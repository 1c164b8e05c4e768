/* The USDT probes that <sys/sdt.h> has noted in an object. */
#pragma once

#include "arch/operand.h"
#include "base/arena.h"
#include "base/vec.h"
#include "resolve/elf/object.h"

#define USDT_ARGUMENT_LIMIT 32

struct usdt_note {
	const char *name; /* provider:event */
	uint64_t address;
	uint64_t semaphore;	      /* or 0 */
	const char *const *arguments; /* each like "-4@%edi" */
	size_t argument_count;
	enum operand_syntax
		syntax; /* of its arguments or, if they do not tell, of the object's other notes */
};

typedef VEC(struct usdt_note) usdt_list;

/* Adds them by name, then address. A damaged note is passed over. */
void usdt_read_notes(const struct object *object, struct arena *arena, usdt_list *notes);
