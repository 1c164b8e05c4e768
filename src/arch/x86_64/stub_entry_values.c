/* Generates the code that reads what a call carries to its exit, into a block of stub_carried.c. */
#include <linux/rseq.h>

#include "arch/x86_64/stub_state.h"

/* A copy may store a word past the end of its bytes. */
#define NEAR_ROOM (NEAR_CARRIED_SIZE - sizeof(struct carried) - sizeof(uint64_t))

static struct stub_program kept_program(const struct stub *stub, const struct hook_call *call, uint32_t index)
{
	const struct hook_array *kept = hook_part(stub->hook, call->kept.offset);
	return stub_program(stub, kept[index], 1);
}

bool can_fetch_entry_values(const struct stub *stub, const struct hook_call *call)
{
	for (uint32_t i = 0; i < call->kept.count; i++) {
		if (!kept_program(stub, call, i).is_compilable)
			return false;
	}
	return call->carried.max_size <= NEAR_ROOM && stub_program(stub, call->carried.ops, 0).is_compilable;
}

/* Returns whether any program reads wild memory. */
static bool save_registers(struct stub *stub, const struct hook_call *call)
{
	struct stub_program program = stub_program(stub, call->carried.ops, 0);
	bool reads_wild_memory = program.facts.reads_wild_memory;
	stub_save(stub, OUTPUT);
	stub_save_for(stub, &program);
	for (uint32_t i = 0; i < call->kept.count; i++) {
		program = kept_program(stub, call, i);
		stub_save_for(stub, &program);
		reads_wild_memory |= program.facts.reads_wild_memory;
	}
	return reads_wild_memory;
}

static bool puts_backtrace(struct program program)
{
	for (size_t at = 0; at < program.count; at += op_length(&program.ops[at])) {
		if (program.ops[at].code == OP_PUT_BACKTRACE)
			return true;
	}
	return false;
}

/* A caller needs no direct reads, but the cache of frames may be read only in an rseq section. */
static void open_section_for_cache(struct stub *stub)
{
	stub_pass_gate(stub, RDX);
	stub_open_section(stub);
	emit_with_constant(&stub->as, IN_FS, DO_CMP, AT(SPARE, offsetof(struct rseq, cpu_id)), 0);
	give_up_if(stub, IF_LESS);
}

void generate_entry_values(struct stub *stub, const struct hook_call *call)
{
	struct assembler *as = &stub->as;
	bool reads_wild_memory = save_registers(stub, call);
	struct stub_program bytes = stub_program(stub, call->carried.ops, 0);
	bool walks = puts_backtrace(bytes.program);
	if (walks)
		stub_save(stub, RBP);
	carried_claim_block(stub);
	if (reads_wild_memory)
		reads_open_section(stub);
	else if (walks)
		open_section_for_cache(stub);
	for (uint32_t i = 0; i < call->kept.count; i++) {
		struct stub_program kept = kept_program(stub, call, i);
		stub_compile(stub, &kept, 0);
		emit(as, WIDE | MOV_TO, RAX,
		     AT(OUTPUT, offsetof(struct carried, kept.values) + i * sizeof(uint64_t)));
	}
	/* Every status in the pool stays VALUE_OK, which is 0. */
	if (call->carried.ops.count) {
		int32_t written = stub_compile(stub, &bytes, offsetof(struct carried, bytes));
		carried_find_block(stub);
		emit(as, LEA, RAX, AT(OUTPUT, written - (int32_t)offsetof(struct carried, bytes)));
		emit(as, SUB, RAX, REG(RDX));
		emit(as, MOV_TO, RAX, AT(RDX, offsetof(struct carried, size)));
	} else {
		/* The block may last have served another probe, and an empty struct is carried with no ops.
		 */
		emit(as, MOV_CONSTANT, 0, AT(OUTPUT, offsetof(struct carried, size)));
		emit_number(as, 0, 4);
	}
	if (reads_wild_memory)
		reads_close_section(stub);
	else if (walks)
		stub_close_section(stub);
}
