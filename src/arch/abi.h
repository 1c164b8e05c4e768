/* The machine's registers, calling convention and thread-local storage. Registers have their DWARF numbers.
 */
#pragma once

#include "model/program.h"

struct abi_register {
	uint32_t number;
	uint32_t size; /* of the part that the name means */
	bool is_vector;
	bool holds_address;
};

/* By the name that follows '%'. An unknown one is refused, with the names that there are. */
struct error *abi_find_register(const char *name, struct abi_register *found);
/* NULL for a register that no op can read. */
const char *abi_register_name(uint32_t number);
/* Whether OP_VECTOR reads it, and not OP_REGISTER. */
bool abi_register_is_vector(uint32_t number);
/* Whether it holds every float, whatever its type, in the extended format. */
bool abi_register_is_extended(uint32_t number);
/* Whether a function must give it back to its caller unchanged. */
bool abi_register_is_preserved(uint32_t number);

struct abi_stack {
	uint32_t pointer;	/* the register */
	int64_t red_zone;	/* bytes below it that a function may use */
	int64_t cfa_at_entry;	/* the CFA, from the stack pointer at a function's first instruction */
	int64_t return_address; /* where that is stored, from the CFA */
};

extern const struct abi_stack abi_stack;

enum abi_scalar_kind {
	ABI_INTEGER,
	ABI_FLOAT,    /* or a vector */
	ABI_EXTENDED, /* long double */
};

struct abi_scalar {
	enum abi_scalar_kind kind;
	uint64_t offset;
	uint64_t size;
};

/* A type that is larger is placed without a look at its scalars. */
#define ABI_LARGEST_IN_REGISTERS 64

/* What the calling convention needs to know of a type. */
struct abi_type {
	uint64_t size;
	uint64_t alignment;
	const struct abi_scalar *scalars;
	size_t scalar_count;
	bool is_complex;
	bool is_unaligned;  /* packed, so that a member is not at a multiple of its alignment */
	bool is_nontrivial; /* C++ may not copy it byte by byte */
};

enum abi_part_kind {
	ABI_IN_REGISTER,
	ABI_ON_STACK,
	ABI_PADDING,
};

struct abi_part {
	enum abi_part_kind kind;
	uint32_t number;
	int64_t offset; /* from the CFA */
	uint64_t size;
};

struct abi_place {
	struct abi_part parts[2];
	size_t part_count;
	bool is_indirect; /* the one part holds the value's address */
};

/* What one call has used so far. Start with zeroes; place the result, if any, and then each argument. */
struct abi_call {
	size_t integers;
	size_t vectors;
	uint64_t stack;
};

/* Where it is at the return instruction, or at the first. False where that depends on compiler flags. */
bool abi_place_result(struct abi_call *call, const struct abi_type *type, struct abi_place *place);
bool abi_place_argument(struct abi_call *call, const struct abi_type *type, struct abi_place *place);

enum abi_relocation {
	ABI_RELOCATION_OTHER,
	ABI_RELOCATION_COPY,
	ABI_RELOCATION_THREAD_OFFSET,	  /* initial-exec: the slot holds an offset from the thread pointer */
	ABI_RELOCATION_THREAD_MODULE,	  /* the slot holds the object's index in the thread's vector */
	ABI_RELOCATION_THREAD_DESCRIPTOR, /* the word after the slot holds such an offset, if negative */
};

enum abi_relocation abi_relocation_kind(uint32_t type);
/* Where the executable's thread-local block begins, from the thread pointer, given its PT_TLS header. */
int64_t abi_executable_thread_block(uint64_t address, uint64_t size, uint64_t alignment);
/* Where the address of the thread's vector of blocks is stored, from the thread pointer. */
extern const int64_t abi_thread_vector_offset;
