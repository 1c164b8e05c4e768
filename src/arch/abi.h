/*
 * What an architecture's ABI says: the part of its description (machine/machine.h) that is needed to
 * understand an object file. Registers have their DWARF numbers.
 */
#pragma once

#include "model/program.h"

struct abi_register {
	uint32_t number;
	uint32_t size; /* of the part that the name means */
	bool is_vector;
	bool holds_address;
};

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
	bool is_aggregate; /* a struct or an array, and no vector */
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
	bool is_one_bit; /* The rest of its register may hold anything. */
};

struct abi_place {
	struct abi_part parts[2];
	size_t part_count;
	bool is_indirect; /* the one part holds the value's address */
};

/* What one call has used so far. Start with zeroes; place the result, if any, and then each argument. */
struct abi_call {
	int convention; /* 0 is the usual one */
	size_t integers;
	size_t vectors;
	uint64_t stack;
};

enum abi_relocation {
	ABI_RELOCATION_OTHER,
	ABI_RELOCATION_POINTER,	    /* a symbol's address, plus the addend */
	ABI_RELOCATION_RELATIVE,    /* the object's own address, plus the addend */
	ABI_RELOCATION_SLOT,	    /* a symbol's address, in the global offset table */
	ABI_RELOCATION_LOCAL_IFUNC, /* what the resolver at the addend returns */
	ABI_RELOCATION_COPY, /* this and the following locate variables; the quickest to follow come first */
	ABI_RELOCATION_THREAD_OFFSET,	  /* initial-exec: the slot holds an offset from the thread pointer */
	ABI_RELOCATION_THREAD_MODULE,	  /* the slot holds the object's index in the thread's vector */
	ABI_RELOCATION_THREAD_DESCRIPTOR, /* the word after the slot holds such an offset, if negative */
};

struct abi {
	const char *name; /* for people */
	uint16_t elf_machine;
	enum abi_relocation (*relocation_kind)(uint32_t type);
	/* The bytes that a relocation writes when a kernel module is linked, or 0 for another kind. */
	size_t (*relocation_size)(uint32_t type, bool *is_relative);

	uint32_t stack_pointer;
	uint32_t program_counter;
	/* By the name that follows '%'. An unknown one is refused, with the names that there are. */
	struct error *(*find_register)(const char *name, struct abi_register *found);
	const char *(*register_name)(uint32_t number); /* NULL for one that no op can read */
	bool (*is_vector)(uint32_t number);	       /* OP_VECTOR reads it, and not OP_REGISTER */
	bool (*is_extended)(uint32_t number);  /* it holds floats of any type in the extended format */
	bool (*is_preserved)(uint32_t number); /* a function gives it back to its caller unchanged */

	int64_t red_zone;	/* bytes below the stack pointer that a function may use */
	int64_t cfa_at_entry;	/* the CFA, from the stack pointer at a function's first instruction */
	int64_t return_address; /* where that is stored, from the CFA */
	/* gcc's debug information does not say which of these conventions a function has. */
	int convention_count;
	/* The convention that a DW_AT_calling_convention names, or -1 for one that is not known. */
	int (*convention_of)(uint64_t code);
	uint64_t argument_registers; /* a bit for each general register that any of them passes a value in */
	/* Where a value is at the return, or at entry. False where that depends on compiler flags. */
	bool (*place_result)(struct abi_call *call, const struct abi_type *type, struct abi_place *place);
	bool (*place_argument)(struct abi_call *call, const struct abi_type *type, struct abi_place *place);

	/* From the thread pointer: the executable's thread-local block, given its PT_TLS header. */
	int64_t (*executable_thread_block)(uint64_t address, uint64_t size, uint64_t alignment);
	int64_t thread_vector; /* and the word that points to the thread's vector of blocks (DTV) */

	/* If this code only returns a word of the struct that its argument points to: the offset. Else 0. */
	uint32_t (*getter_offset)(const uint8_t *code, size_t size);
};

/* That of the machine that Sonde runs on. */
extern const struct abi native_abi;
