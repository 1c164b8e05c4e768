/*
 * What Sonde knows of one object's machine code, from its bytes: where instructions begin, what leads to
 * them, where functions exit, and where system calls are made. analysis/ finds it out. Addresses are those of
 * the file.
 */
#pragma once

#include "base/error.h"
#include "model/program.h"

struct code;

struct code_range {
	uint64_t start;
	uint64_t end;
};

/*
 * A hint that only saves time: these addresses will be asked about, and with `with_exits` so will their
 * functions' exits. A large object is then scanned for all of them at once.
 */
void code_expect(struct code *code, const uint64_t *addresses, size_t count, bool with_exits);

/* Fails unless an instruction of a known function begins there; the message names the nearest that do. */
struct error *code_check_instruction(struct code *code, uint64_t address);
/* Whether anything but falling through is known to lead there. */
bool code_is_jumped_to(struct code *code, uint64_t address);
/* Whether the instruction at `from` is a conditional branch to `to`. */
bool code_branches_to(const struct code *code, uint64_t from, uint64_t to);
/* A direct call of a function, or a long jump to it. */
struct code_caller {
	uint64_t end; /* of the instruction */
	bool is_jump;
};

typedef VEC(struct code_caller) code_caller_list;

/* Lists those that lead to `entry`, without a scan. Returns false if code or data may hold its address too.
 */
bool code_find_callers(struct code *code, uint64_t entry, code_caller_list *callers);
/* The file's bytes, or NULL where they are not all in one segment. */
const uint8_t *code_bytes(const struct code *code, uint64_t address, size_t size);

enum exit_kind {
	EXIT_RETURN,
	EXIT_JUMP,     /* a tail call, perhaps conditional, to the function that begins at `target` */
	EXIT_SLOT,     /* the same through the linker's slot at `target`, by way of the PLT or not */
	EXIT_INDIRECT, /* a jump that is a tail call unless `destination` lies in the function's own parts */
	EXIT_LOOP,     /* no exit: a branch back to the function's own first instruction */
};

/* At every exit but a loop, the stack pointer is what it was at entry. */
struct code_exit {
	enum exit_kind kind;
	uint64_t address;
	uint64_t target;     /* for EXIT_INDIRECT, the fixed address that the jump reads, or 0 */
	bool is_conditional; /* it leaves only when the branch is taken */
	bool falls_through;  /* it leaves by falling into the next function */
	/*
	 * Unless it is a return or a loop: computes the jump's target at run time. Its loads are trusted,
	 * since the jump itself makes them, and its OP_ADDRESS ops have index 0 for this object.
	 */
	struct program destination;
};

struct code_function {
	uint64_t entry;
	/* Its own range, cold parts, and whatever else it jumps into without calling. */
	const struct code_range *parts;
	size_t part_count;
	const struct code_exit *exits;
	size_t exit_count; /* they are sorted by address */
	/* The entries of other functions that may leave by these exits, and do not pass this entry. */
	const uint64_t *sharers;
	size_t sharer_count;
};

/* Whether the exit's own instruction must move, because only one of its outgoing edges is the exit. */
static inline bool code_exit_must_move(const struct code_exit *exit)
{
	return exit->is_conditional || exit->falls_through || exit->kind == EXIT_LOOP;
}

/* The slot that the PLT entry at `address` jumps through, or 0. */
uint64_t code_plt_slot(const struct code *code, uint64_t address);
/* NULL where a function that is entered by a call begins at `entry`, else a static text that says why not. */
const char *code_entry_refusal(struct code *code, uint64_t entry);
/*
 * The first function from `address` on whose address is stored or taken, as for a call through a pointer. 0
 * if there is none, or if the object is too large to be decoded whole.
 */
uint64_t code_next_pointed_to(struct code *code, uint64_t address);
/* Fails where not every exit can be found, or `entry` is not entered by a call. `code` owns the result. */
struct error *code_function_at(struct code *code, uint64_t entry, const struct code_function **function);

#define SYSCALL_UNKNOWN (-1)
/*
 * musl and newer glibc make all the calls that are cancellation points, and no others, with one instruction.
 * It has this in place of a number, and cannot be patched.
 */
#define SYSCALL_CANCELLABLE (-2)

struct code_syscall {
	uint64_t address;
	uint64_t next;	     /* the instruction after it */
	bool next_is_target; /* a jump may lead to `next` too */
	int64_t number;	     /* SYSCALL_UNKNOWN unless it is the same on every path */
};

/* Every system call instruction in a known function, by address. `code` owns the result. */
void code_syscalls(struct code *code, const struct code_syscall **syscalls, size_t *count);
/* The same, but false, with none, where that would take a scan of all of a large object. */
bool code_syscalls_if_cheap(struct code *code, const struct code_syscall **syscalls, size_t *count);
/* Whether it may make one that is not in that list: by another ABI, or in bytes that are not understood. */
bool code_has_unlisted_syscall(struct code *code);
