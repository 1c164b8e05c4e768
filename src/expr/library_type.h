/*
 * What a type of the C++ or Rust library means to its users, apart from the members that implement it.
 *
 * A source describes such a type as plain data, and the compiler needs to know nothing else of any library.
 * Parts at fixed offsets are members, though the class may not declare them so. What must be computed, such
 * as a vector's length, is a *formula*: a program whose only sources are constants, OP_OWN_BITS and
 * OP_OWN_ADDRESS. The compiler replaces those two with the ops that reach the value at hand.
 */
#pragma once

#include "expr/source_type.h"
#include "model/program.h"

#define OP_OWN_BITS OP_REGISTER	  /* -- the `size` bits of the value from the bit `value` on, unsigned */
#define OP_OWN_ADDRESS OP_ADDRESS /* -- the address of the value's byte `value` */

enum library_kind {
	LIBRARY_WRAPPER,  /* stands for its `content`: std::array, std::atomic */
	LIBRARY_POINTER,  /* its `content` is an address, `target_offset` bytes before its target */
	LIBRARY_OPTIONAL, /* has its `content` or is empty */
	LIBRARY_VARIANT,  /* has one of its `parts`; Rust's Option has a `content` too */
	LIBRARY_TUPLE,	  /* has all its `parts` */
	/* These have an `extent`. */
	LIBRARY_COUNTED, /* Only the number of its elements is known: std::map. */
	LIBRARY_SEQUENCE,
	LIBRARY_TEXT,
};

struct library_type {
	enum library_kind kind;
	const struct source_member *content; /* what '*', '->' and an index look through to; or NULL */
	uint64_t target_offset;
	const struct source_member *parts;
	size_t part_count;

	const struct source_type *element;
	/* -- address count. The address is that of the first element, unless there is a `locate`. */
	struct program extent;
	/*
	 * count -- count; fails if the rest of the container contradicts that count. It may be empty, and is
	 * left out where the optimiser has dropped a member that it reads.
	 */
	struct program check;
	/* index -- address, for elements that are not contiguous. It is empty for those that are. */
	struct program locate;
	bool is_packed; /* The elements are bits, and `locate` gives the bit itself. */
	bool is_view;	/* It only refers to elements that are someone else's: a span or a slice. */
};
