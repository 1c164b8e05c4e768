/* The sequences of instructions that the patcher must recognise. Each machine has its own. */
#pragma once

#include "arch/analysis/code_map.h"

/* The size of the signal-return sequence that begins there, or 0. */
size_t idiom_signal_return(const struct code *code, uint64_t address);
/* Where musl's test for cancellation begins, if this system call ends one; else 0. */
uint64_t idiom_cancellation_point(const struct code *code, uint64_t syscall);
/* Whether the function begins by taking its return address off the stack, as vfork does. */
bool idiom_pops_return_address(const struct code *code, uint64_t entry);
/* These are the two kinds of prologue instruction that a trampoline can undo. */
bool idiom_is_push(const struct code *code, const struct instruction *instruction);
/* This one points the frame pointer at its old value, which the instruction before has pushed. */
bool idiom_sets_frame_pointer(const struct code *code, const struct instruction *instruction);
/* Whether the instruction is a call that stands for an indirect jump: a retpoline. */
bool idiom_is_retpoline(const struct code *code, const struct instruction *instruction);
/* Appends the ops that compute where an indirect jump or a retpoline leads. False if there are none. */
bool idiom_destination(const struct code *code, const struct instruction *jump, op_list *ops);
/* Whether the address that the instruction takes is soon added to an item of a table, as compilers do. */
bool idiom_is_table_use(const struct code *code, const struct instruction *taking);

/* The ways in which an indirect jump gets its destination. */
struct jump_form {
	bool is_pointer;  /* on some path, an address that was passed or stored whole */
	bool is_computed; /* on some path, by arithmetic that is not understood */
	bool is_offset;	  /* on some path, a base plus a 32-bit item of a table */
	size_t base_count;
	uint64_t bases[8]; /* the addresses that the base was seen to be */
};

/*
 * For tracing a register back. It caches the branches of one region. A zeroed one with `code` set is ready.
 */
struct dataflow {
	const struct code *code;
	const struct region *region;
	edge_list arrivals; /* from a branch's target to the branch; sorted */
};

void dataflow_deinit(struct dataflow *dataflow);
void idiom_jump_form(struct dataflow *dataflow, uint64_t jump, struct jump_form *form);
/* SYSCALL_UNKNOWN unless it is the same on every path. */
int64_t idiom_syscall_number(struct dataflow *dataflow, uint64_t syscall);

/* The first offset from `from` on where the bytes could begin a system call instruction, or `size`. */
size_t idiom_find_syscall(const uint8_t *bytes, size_t from, size_t size);
/* Whether such an instruction makes the calls of another ABI, as for 32-bit programs. */
bool idiom_is_foreign_syscall(const uint8_t *bytes);

/* Adds what the instructions of one text may refer to, without decoding them. */
void idiom_find_references(const struct code *code, struct code_range text, struct references *references);
