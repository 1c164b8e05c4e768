/*
 * Generated code for calls that carry values from their entry to their exit. The blocks that the runtime uses
 * for that (runtime/carried.c) are in lazy mappings, which a stub must not touch. So a stub has a small pool
 * of its own, in which a call's slot chooses one block. If that is taken, or a value is missing, the entry is
 * the runtime's, and so is the exit.
 */
#include "arch/x86_64/stub_state.h"

#define CARRIED_POINTER AT(CALL_SLOT, offsetof(struct call, carried))
#define BLOCK_FIELD(block, field) AT(block, offsetof(struct carried, field))

void carried_claim_block(struct stub *stub)
{
	struct assembler *as = &stub->as;
	stub->carries = true;
	emit_constant(as, SPARE, RUNTIME_FIELD(stub, calls));
	emit(as, WIDE | MOV, RDX, REG(CALL_SLOT));
	emit(as, WIDE | SUB, RDX, REG(SPARE));
	emit_shift(as, DO_SHR, RDX, CALL_SLOT_SHIFT);
	emit(as, MOV, OUTPUT, REG(RDX));
	emit_with_constant(as, 0, DO_AND, REG(OUTPUT), NEAR_CARRIED_COUNT - 1);
	emit(as, IMUL_BY, OUTPUT, REG(OUTPUT));
	emit_number(as, NEAR_CARRIED_SIZE, 4);
	emit(as, WIDE | LEA, OUTPUT,
	     AT_SUM(SPARE, OUTPUT, 0,
		    offsetof(struct runtime_data, near_carried) - offsetof(struct runtime_data, calls)));
	emit_with_constant(as, 0, DO_ADD, REG(RDX), 1);
	emit_constant(as, RAX, 0);
	emit(as, LOCKED | CMPXCHG, RDX, BLOCK_FIELD(OUTPUT, owner));
	give_up_if(stub, IF_NOT_EQUAL);
	emit(as, WIDE | MOV_TO, OUTPUT, CARRIED_POINTER);
}

/*
 * Loads the call's block, or jumps if it is not the pool's. This is done at each use, since Sonde wipes the
 * table of calls when it leaves, whatever threads are doing.
 */
static void load_block_or_jump(struct stub *stub, enum gpr to, label is_not_near)
{
	struct assembler *as = &stub->as;
	emit(as, WIDE | MOV, to, CARRIED_POINTER);
	emit_constant(as, SPARE, -RUNTIME_FIELD(stub, near_carried));
	emit(as, WIDE | ADD, SPARE, REG(to));
	emit_with_constant(as, WIDE, DO_CMP, REG(SPARE), NEAR_CARRIED_COUNT * NEAR_CARRIED_SIZE);
	emit_jump(as, IF_NOT_BELOW, is_not_near);
}

static void load_block(struct stub *stub, enum gpr to)
{
	load_block_or_jump(stub, to, stub->slow.at_height[stub->height]);
}

void carried_find_block(struct stub *stub)
{
	stub->carries = true;
	load_block(stub, RDX);
}

void carried_release_block(struct stub *stub)
{
	struct assembler *as = &stub->as;
	label has_none = label_new(as);
	load_block_or_jump(stub, RAX, has_none);
	emit(as, MOV_CONSTANT, 0, BLOCK_FIELD(RAX, owner));
	emit_number(as, 0, 4);
	label_here(as, has_none);
}

void carried_load_kept(struct stub *stub, enum gpr to, uint32_t index)
{
	load_block(stub, to);
	emit(&stub->as, WIDE | MOV, to,
	     AT(to, offsetof(struct carried, kept.values) + index * sizeof(uint64_t)));
}

void carried_put(struct stub *stub)
{
	struct assembler *as = &stub->as;
	label copy = label_new(as);
	load_block(stub, RDX);
	emit(as, MOV, RAX, BLOCK_FIELD(RDX, size));
	emit_with_constant(as, 0, DO_CMP, REG(RAX), (int32_t)hook_call(stub->hook)->carried.max_size);
	give_up_if(stub, IF_ABOVE);
	label_here(as, copy);
	emit(as, WIDE | MOV, SPARE, BLOCK_FIELD(RDX, bytes));
	emit(as, WIDE | MOV_TO, SPARE, AT(OUTPUT, 0));
	emit_with_constant(as, WIDE, DO_ADD, REG(RDX), sizeof(uint64_t));
	emit_with_constant(as, WIDE, DO_ADD, REG(OUTPUT), sizeof(uint64_t));
	emit_with_constant(as, WIDE, DO_SUB, REG(RAX), sizeof(uint64_t));
	emit_jump(as, IF_GREATER, copy);
	emit(as, WIDE | ADD, OUTPUT, REG(RAX));
}
