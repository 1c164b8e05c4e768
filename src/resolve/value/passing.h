/* Describes a type to the calling convention. */
#pragma once

#include "arch/abi.h"
#include "expr/source_type.h"

/* C++ passes a class through a hidden pointer unless it may copy it byte by byte. */
enum passing {
	PASSED_BY_VALUE,
	PASSED_EITHER_WAY, /* The debug information does not tell. */
	PASSED_BY_REFERENCE,
};

enum passing passing_of(const struct source_type *type);
/* Whether it holds an integer of more than 64 bits, also as the tag of a variant. */
bool passing_has_wide_integer(const struct source_type *type);
/* Places the next argument, or the result, of a type that is passed so. False where that is not certain. */
bool passing_place_as(const struct source_type *type, enum passing passing, bool is_result,
		      struct abi_call *call, struct abi_place *where);

static inline bool passing_place(const struct source_type *type, bool is_result, struct abi_call *call,
				 struct abi_place *where)
{
	return passing_place_as(type, passing_of(type), is_result, call, where);
}
