#include "arch/prologue.h"

#include "arch/abi.h"
#include "arch/x86_64/decoder.h"
#include "base/map.h"

#define STEP_LIMIT 512
#define REGISTER_COUNT (FIRST_VECTOR_NUMBER + 16)
#define WIDEST 64 /* bytes in a register */

struct registers {
	struct origin bytes[REGISTER_COUNT][WIDEST];
	/* The byte that each points at, which is ORIGIN_MEMORY or ORIGIN_UNKNOWN. */
	struct origin targets[REGISTER_COUNT];
};

/* The maps lead from an offset from the entry's stack pointer to a packed origin. */
struct prologue {
	struct registers now;
	struct registers at_body;
	struct map frame;
	struct map frame_at_body;
	struct map first_later; /* the first store to each byte in the body */
	bool is_in_body;
	bool has_written_elsewhere;
};

static const struct origin unknown = { .kind = ORIGIN_UNKNOWN };

static uintptr_t packed(struct origin origin)
{
	return (uintptr_t)(uint32_t)origin.offset << 16 | (uintptr_t)origin.number << 8 | origin.kind;
}

static struct origin stored_at(const struct map *frame, struct origin byte)
{
	uintptr_t word = map_get(frame, (uint32_t)byte.offset);
	return (struct origin){ (uint8_t)word, (uint8_t)(word >> 8), (int32_t)(word >> 16) };
}

static struct origin moved(struct origin target, int64_t distance)
{
	if (target.kind != ORIGIN_MEMORY || __builtin_add_overflow(target.offset, distance, &target.offset))
		return unknown;
	return target;
}

static bool is_on_stack(struct origin byte)
{
	return byte.kind == ORIGIN_MEMORY && byte.number == native_abi.stack_pointer;
}

static bool is_in_own_frame(struct origin byte)
{
	return is_on_stack(byte) && byte.offset < native_abi.cfa_at_entry;
}

static struct origin address_of(const struct prologue *prologue, const ZydisDecodedOperand *memory)
{
	int base = register_number(memory->mem.base);
	if (base < 0 || memory->mem.index || memory->mem.segment == ZYDIS_REGISTER_FS ||
	    memory->mem.segment == ZYDIS_REGISTER_GS)
		return unknown;
	return moved(prologue->now.targets[base], memory->mem.disp.value);
}

static struct origin load(const struct prologue *prologue, struct origin byte)
{
	if (!is_on_stack(byte))
		return prologue->has_written_elsewhere ? unknown : byte;
	struct origin stored = stored_at(&prologue->frame, byte);
	return stored.kind ? stored : is_in_own_frame(byte) ? unknown : byte;
}

static void store(struct prologue *prologue, struct origin byte, struct origin origin)
{
	prologue->has_written_elsewhere |= !is_on_stack(byte);
	if (!is_on_stack(byte))
		return;
	map_put(&prologue->frame, (uint32_t)byte.offset, packed(origin));
	if (!prologue->is_in_body)
		map_put(&prologue->frame_at_body, (uint32_t)byte.offset, packed(origin));
	else if (!stored_at(&prologue->first_later, byte).kind)
		map_put(&prologue->first_later, (uint32_t)byte.offset, packed(origin));
}

static bool is_high_byte(const ZydisDecodedOperand *operand)
{
	return operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH;
}

/* Gives WIDEST bytes. Those past the operand's size are unknown. */
static void read_operand(const struct prologue *prologue, const ZydisDecodedOperand *operand,
			 struct origin *bytes)
{
	int number = operand && operand->type == ZYDIS_OPERAND_TYPE_REGISTER && !is_high_byte(operand)
			     ? register_number(operand->reg.value)
			     : -1;
	for (int i = 0; i < WIDEST; i++) {
		if (!operand || i >= operand->size / 8)
			bytes[i] = unknown;
		else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			bytes[i] = load(prologue, moved(address_of(prologue, operand), i));
		else
			bytes[i] = number < 0 ? unknown : prologue->now.bytes[number][i];
	}
}

/* What a word points at, if it is a whole register of the entry. */
static struct origin target_of(const struct origin *bytes)
{
	for (int i = 0; i < 8; i++) {
		if (bytes[i].kind != ORIGIN_REGISTER || bytes[i].number != bytes[0].number ||
		    bytes[i].offset != i)
			return unknown;
	}
	return (struct origin){ ORIGIN_MEMORY, bytes[0].number, 0 };
}

static void write_operand(struct prologue *prologue, const ZydisDecodedOperand *operand,
			  const struct origin *bytes)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		for (int i = 0; i < MIN(operand->size / 8, WIDEST); i++)
			store(prologue, moved(address_of(prologue, operand), i), bytes[i]);
		return;
	}
	int number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_number(operand->reg.value) : -1;
	if (number < 0)
		return;
	for (int i = 0; i < WIDEST; i++)
		prologue->now.bytes[number][i] =
			i < operand->size / 8 && !is_high_byte(operand) ? bytes[i] : unknown;
	prologue->now.targets[number] = target_of(prologue->now.bytes[number]);
}

static bool is_copy(const ZydisDecodedInstruction *instruction)
{
	static const ZydisMnemonic copies[] = {
		ZYDIS_MNEMONIC_MOV,	ZYDIS_MNEMONIC_MOVZX,	ZYDIS_MNEMONIC_MOVSX,
		ZYDIS_MNEMONIC_MOVSXD,	ZYDIS_MNEMONIC_MOVD,	ZYDIS_MNEMONIC_MOVQ,
		ZYDIS_MNEMONIC_MOVSS,	ZYDIS_MNEMONIC_MOVSD,	ZYDIS_MNEMONIC_MOVUPS,
		ZYDIS_MNEMONIC_MOVAPS,	ZYDIS_MNEMONIC_MOVUPD,	ZYDIS_MNEMONIC_MOVAPD,
		ZYDIS_MNEMONIC_MOVDQU,	ZYDIS_MNEMONIC_MOVDQA,	ZYDIS_MNEMONIC_MOVLPS,
		ZYDIS_MNEMONIC_MOVLPD,	ZYDIS_MNEMONIC_VMOVD,	ZYDIS_MNEMONIC_VMOVQ,
		ZYDIS_MNEMONIC_VMOVSS,	ZYDIS_MNEMONIC_VMOVSD,	ZYDIS_MNEMONIC_VMOVUPS,
		ZYDIS_MNEMONIC_VMOVAPS, ZYDIS_MNEMONIC_VMOVDQU, ZYDIS_MNEMONIC_VMOVDQA,
	};
	for (size_t i = 0; i < COUNT_OF(copies); i++) {
		if (instruction->mnemonic == copies[i])
			return instruction->operand_count == 2;
	}
	return false;
}

/* What the first operand points at after an instruction that computes an address, as those that make a frame
 * do. */
static struct origin computed_target(const struct prologue *prologue, const struct detail *detail, int number)
{
	const ZydisDecodedOperand *source = &detail->operands[1];
	ZydisMnemonic mnemonic = detail->instruction.mnemonic;
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return address_of(prologue, source);
	if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    register_number(source->reg.value) >= 0)
		return prologue->now.targets[register_number(source->reg.value)];
	if ((mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB) ||
	    source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return unknown;
	return moved(prologue->now.targets[number],
		     mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s);
}

static void execute(struct prologue *prologue, const struct detail *detail)
{
	const ZydisDecodedOperand *first = detail->operands;
	struct origin bytes[WIDEST];
	if (detail->instruction.mnemonic == ZYDIS_MNEMONIC_PUSH) {
		struct origin *top = &prologue->now.targets[native_abi.stack_pointer];
		read_operand(prologue, first, bytes);
		*top = moved(*top, -8);
		for (int i = 0; i < 8; i++)
			store(prologue, moved(*top, i), bytes[i]);
		return;
	}
	bool is_word = detail->instruction.operand_count_visible == 2 &&
		       first->type == ZYDIS_OPERAND_TYPE_REGISTER && first->size == 64;
	int number = is_word ? register_number(first->reg.value) : -1;
	struct origin target = number < 0 ? unknown : computed_target(prologue, detail, number);
	read_operand(prologue, is_copy(&detail->instruction) ? first + 1 : NULL, bytes);
	for (size_t i = 0; i < detail->instruction.operand_count; i++) {
		if (first[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			write_operand(prologue, &first[i], bytes);
	}
	if (target.kind == ORIGIN_MEMORY)
		prologue->now.targets[number] = target;
}

static bool goes_straight_on(const ZydisDecodedInstruction *instruction)
{
	ZydisInstructionCategory category = instruction->meta.category;
	return category != ZYDIS_CATEGORY_CALL && category != ZYDIS_CATEGORY_RET &&
	       category != ZYDIS_CATEGORY_COND_BR && category != ZYDIS_CATEGORY_UNCOND_BR &&
	       category != ZYDIS_CATEGORY_SYSCALL && category != ZYDIS_CATEGORY_STRINGOP;
}

struct prologue *prologue_run(struct cursor function, size_t body)
{
	struct prologue *prologue = xalloc(1, sizeof(*prologue));
	for (int number = 0; number < REGISTER_COUNT; number++) {
		for (int i = 0; i < WIDEST; i++)
			prologue->now.bytes[number][i] =
				(struct origin){ ORIGIN_REGISTER, (uint8_t)number, i };
		prologue->now.targets[number] = target_of(prologue->now.bytes[number]);
	}
	struct detail detail;
	for (size_t steps = 0, offset = 0; steps < STEP_LIMIT && offset < cursor_left(&function);
	     steps++, offset += detail.instruction.length) {
		if (offset == body) {
			prologue->is_in_body = true;
			prologue->at_body = prologue->now;
		}
		if (!detail_from_bytes(function.at + offset, cursor_left(&function) - offset, offset,
				       &detail) ||
		    !goes_straight_on(&detail.instruction))
			break;
		execute(prologue, &detail);
	}
	if (prologue->is_in_body)
		return prologue;
	prologue_destroy(prologue);
	return NULL;
}

void prologue_destroy(struct prologue *prologue)
{
	if (!prologue)
		return;
	map_deinit(&prologue->frame);
	map_deinit(&prologue->frame_at_body);
	map_deinit(&prologue->first_later);
	free(prologue);
}

struct origin prologue_register(const struct prologue *prologue, uint32_t number, size_t byte)
{
	return number < REGISTER_COUNT && byte < WIDEST ? prologue->at_body.bytes[number][byte] : unknown;
}

struct origin prologue_memory(const struct prologue *prologue, uint32_t number, int64_t offset,
			      bool looks_ahead)
{
	struct origin byte =
		number < REGISTER_COUNT ? moved(prologue->at_body.targets[number], offset) : unknown;
	if (!is_on_stack(byte))
		return byte;
	struct origin stored = stored_at(&prologue->frame_at_body, byte);
	if (stored.kind || !is_in_own_frame(byte))
		return stored.kind ? stored : byte;
	return looks_ahead ? stored_at(&prologue->first_later, byte) : stored;
}
