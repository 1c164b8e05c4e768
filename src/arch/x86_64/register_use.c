/*
 * A forward data-flow analysis over one function. At each instruction it knows which registers may still hold
 * their first values, and in which ways rax may last have been set. Calls and indirect jumps are not
 * followed.
 */
#include "arch/register_use.h"

#include "arch/abi.h"
#include "arch/x86_64/decoder.h"
#include "base/map.h"
#include "base/vec.h"

#define STEP_LIMIT 4000
#define REGISTER_COUNT (FIRST_VECTOR_NUMBER + 16)
#define ALL_REGISTERS ((UINT64_C(1) << REGISTER_COUNT) - 1)

/* A state is a set of registers, together with these bits for how rax was set. */
#define SET_SMALL (UINT64_C(1) << 40)	 /* to a number that is the same at any width */
#define SET_BYTE (UINT64_C(1) << 41)	 /* to a truth value, with the bytes above it left as they were */
#define SET_HALF (UINT64_C(1) << 42)	 /* as eax */
#define SET_NEGATIVE (UINT64_C(1) << 43) /* as eax, to a negative constant */
#define SET_WHOLE (UINT64_C(1) << 44)
#define SET_SOMEHOW (UINT64_C(1) << 45)

struct walk {
	struct cursor function;
	struct register_use *use;
	struct map states; /* by offset */
	VEC(uint64_t) open;
	uint64_t results; /* the ways in which rax was set at the exits */
};

/* Stands for the offset of a target that the instruction does not give. */
#define UNKNOWN_TARGET (UINT64_MAX / 2)

static void pass_on(struct register_use *use, uint64_t registers, uint64_t target)
{
	use->passed_on |= registers;
	if (target == UNKNOWN_TARGET || use->callee_count == REGISTER_USE_CALLEE_LIMIT)
		use->lost |= registers;
	else
		use->callees[use->callee_count++] = (struct register_callee){ (int64_t)target, registers };
}

static void leave(struct walk *walk, uint64_t state, uint64_t target)
{
	pass_on(walk->use, state & ALL_REGISTERS, target);
	walk->use->written = ALL_REGISTERS;
	walk->results |= SET_SOMEHOW;
}

static void go_to(struct walk *walk, uint64_t offset, uint64_t state)
{
	uint64_t known = map_get(&walk->states, offset);
	if (offset >= cursor_left(&walk->function)) {
		leave(walk, state, offset);
	} else if (state & ~known) {
		map_put(&walk->states, offset, known | state);
		vec_push(&walk->open, offset);
	}
}

static bool has_constant(const struct detail *detail, int64_t least, int64_t most)
{
	const ZydisDecodedOperand *source = &detail->operands[1];
	return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && source->imm.value.s >= least &&
	       source->imm.value.s <= most;
}

/* Whether it only pretends to read its operands, as `xor %eax,%eax` and `or $-1,%eax` do. */
static bool ignores_operands(const struct detail *detail)
{
	const ZydisDecodedOperand *last =
		&detail->operands[MAX(detail->instruction.operand_count_visible, 2) - 1];
	switch (detail->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_XOR:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_SBB:
	case ZYDIS_MNEMONIC_PXOR:
	case ZYDIS_MNEMONIC_XORPS:
	case ZYDIS_MNEMONIC_XORPD:
	case ZYDIS_MNEMONIC_PCMPEQD:
	case ZYDIS_MNEMONIC_VPXOR:
	case ZYDIS_MNEMONIC_VXORPS:
	case ZYDIS_MNEMONIC_VXORPD:
	case ZYDIS_MNEMONIC_VPCMPEQD:
		return last->type == ZYDIS_OPERAND_TYPE_REGISTER && last[-1].type == last->type &&
		       last[-1].reg.value == last->reg.value;
	case ZYDIS_MNEMONIC_OR:
		return detail->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		       has_constant(detail, -1, -1);
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_CPUID:
		return true;
	default:
		return false;
	}
}

static void note_read(struct walk *walk, uint64_t state, ZydisRegister part, unsigned bits)
{
	int number = register_number(part);
	if (number < 0 || !(state >> number & 1))
		return;
	walk->use->read |= UINT64_C(1) << number;
	walk->use->read_bytes[number] = (uint8_t)MAX(walk->use->read_bytes[number], bits / 8);
}

static void note_reads(struct walk *walk, const struct detail *detail, uint64_t state)
{
	const ZydisDecodedInstruction *instruction = &detail->instruction;
	/* A move or a conversion into a part of a vector register names the rest as a source. */
	bool merges = instruction->meta.category == ZYDIS_CATEGORY_CONVERT ||
		      instruction->meta.category == ZYDIS_CATEGORY_DATAXFER;
	for (size_t i = 0; i < instruction->operand_count && !ignores_operands(detail); i++) {
		const ZydisDecodedOperand *operand = &detail->operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			unsigned bits =
				instruction->mnemonic == ZYDIS_MNEMONIC_LEA ? instruction->operand_width : 64;
			note_read(walk, state, operand->mem.base, bits);
			note_read(walk, state, operand->mem.index, bits);
		}
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ))
			continue;
		int number = register_number(operand->reg.value);
		/* Compilers also push a dead register, to align the stack. */
		if (instruction->mnemonic == ZYDIS_MNEMONIC_PUSH && number >= 0)
			pass_on(walk->use, state & UINT64_C(1) << number, UNKNOWN_TARGET);
		else if (!merges || number < FIRST_VECTOR_NUMBER ||
			 i + 1 == instruction->operand_count_visible)
			note_read(walk, state, operand->reg.value, operand->size);
	}
}

/* How an instruction that writes `bits` of rax leaves it. */
static uint64_t way_set(const struct detail *detail, unsigned bits, uint64_t before)
{
	ZydisMnemonic mnemonic = detail->instruction.mnemonic;
	bool is_move = mnemonic == ZYDIS_MNEMONIC_MOV;
	if (bits == 64) /* A right shift is also how an int is taken from a struct. */
		return mnemonic == ZYDIS_MNEMONIC_SHR ? SET_SOMEHOW : SET_WHOLE;
	if (bits < 32) {
		bool is_truth = detail->instruction.meta.category == ZYDIS_CATEGORY_SETCC ||
				(is_move && has_constant(detail, 0, 1));
		uint64_t kept = SET_SMALL | SET_BYTE;
		return (before & kept) | (before & ~kept ? is_truth ? SET_BYTE : SET_SOMEHOW : 0);
	}
	if (mnemonic == ZYDIS_MNEMONIC_MOVZX || (is_move && has_constant(detail, 0, INT32_MAX)) ||
	    (mnemonic == ZYDIS_MNEMONIC_XOR && ignores_operands(detail)))
		return SET_SMALL;
	bool is_constant = is_move ? detail->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
				   : mnemonic == ZYDIS_MNEMONIC_OR && ignores_operands(detail);
	return is_constant ? SET_NEGATIVE : SET_HALF;
}

static uint64_t after_writes(struct walk *walk, const struct detail *detail, uint64_t state)
{
	for (size_t i = 0; i < detail->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &detail->operands[i];
		int number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
				     ? register_number(operand->reg.value)
				     : -1;
		if (number < 0 || !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		walk->use->written |= UINT64_C(1) << number;
		state &= ~(UINT64_C(1) << number);
		if (whole_register(operand->reg.value) == ZYDIS_REGISTER_RAX)
			state = (state & ALL_REGISTERS) |
				way_set(detail, operand->size, state & ~ALL_REGISTERS);
	}
	return state;
}

static uint64_t after_call(struct walk *walk, uint64_t state, uint64_t target)
{
	uint64_t preserved = 0;
	for (uint32_t number = 0; number < FIRST_VECTOR_NUMBER; number++)
		preserved |= (uint64_t)native_abi.is_preserved(number) << number;
	pass_on(walk->use, state & ALL_REGISTERS, target);
	walk->use->written |= ALL_REGISTERS & ~preserved;
	return (state & preserved) | SET_SOMEHOW;
}

static void step(struct walk *walk, uint64_t offset)
{
	uint64_t state = map_get(&walk->states, offset);
	struct detail detail;
	if (!detail_from_bytes(walk->function.at + offset, cursor_left(&walk->function) - offset, offset,
			       &detail)) {
		leave(walk, state, UNKNOWN_TARGET);
		return;
	}
	note_reads(walk, &detail, state);
	state = after_writes(walk, &detail, state);
	uint64_t next = offset + detail.instruction.length;
	ZydisInstructionCategory category = detail.instruction.meta.category;
	bool is_direct =
		detail.instruction.operand_count && detail.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	uint64_t target = is_direct ? next + detail.operands[0].imm.value.u : UNKNOWN_TARGET;
	if (category == ZYDIS_CATEGORY_RET) {
		walk->use->returned |= state & ALL_REGISTERS;
		walk->results |= state & ~ALL_REGISTERS;
	} else if (category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_SYSCALL) {
		state = after_call(walk, state, target);
		if (next < cursor_left(&walk->function)) /* A call at the very end does not return. */
			go_to(walk, next, state);
	} else if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) {
		go_to(walk, target, state);
		if (category == ZYDIS_CATEGORY_COND_BR)
			go_to(walk, next, state);
	} else if (detail.instruction.mnemonic != ZYDIS_MNEMONIC_UD2 &&
		   category != ZYDIS_CATEGORY_INTERRUPT) {
		go_to(walk, next, state);
	}
}

static enum width_guess guess_result(uint64_t ways)
{
	ways &= ~SET_SMALL;
	if (!ways || ways == SET_WHOLE)
		return WIDTH_KNOWN;
	if (ways & SET_WHOLE)
		return WIDTH_MAYBE_INT;
	if (ways & SET_NEGATIVE || ways == SET_HALF)
		return WIDTH_LIKELY_INT;
	return ways & SET_BYTE ? WIDTH_LIKELY_BYTE : WIDTH_MAYBE_INT;
}

void register_use_find(struct cursor function, size_t offset, struct register_use *use)
{
	struct walk walk = { function, .use = use };
	*use = (struct register_use){ 0 };
	go_to(&walk, offset, ALL_REGISTERS | SET_SOMEHOW);
	for (size_t steps = 0; walk.open.count; steps++) {
		uint64_t next = walk.open.items[--walk.open.count];
		if (steps < STEP_LIMIT)
			step(&walk, next);
		else
			leave(&walk, map_get(&walk.states, next), UNKNOWN_TARGET);
	}
	use->result = guess_result(walk.results);
	map_deinit(&walk.states);
	vec_deinit(&walk.open);
}
