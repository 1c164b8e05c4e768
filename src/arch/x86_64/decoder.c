/*
 * Zydis takes some 70 ns an instruction, and every attach decodes all of libc. But all that the patcher asks
 * of an instruction, its *shape*, follows from its *head*: the bytes before its displacement and immediates.
 * Programs use few different heads, and no head begins with another, so shapes are cached by head.
 */
#include "arch/x86_64/decoder.h"

#include <string.h>

#include "arch/instruction.h"
#include "base/memory.h"

#define HEAD_LIMIT 7 /* bytes; the eighth of a key is the head's size */
#define SHAPE_BITS 14
#define HINT_BITS 16
#define READ_AHEAD (MACHINE_INSTRUCTION_LIMIT + sizeof(uint64_t))

struct shape {
	uint64_t key;
	uint8_t length;
	uint8_t flow;
	uint8_t traits;
	uint8_t displacement_offset;
	uint8_t displacement_size;
	uint8_t immediate_offset;
	uint8_t immediate_size;
	bool is_branch; /* the immediate is a distance */
};

struct decoder {
	ZydisDecoder zydis;
	uint8_t hints[1 << HINT_BITS]; /* by the first two bytes: the size of the shortest head seen */
	struct shape shapes[1 << SHAPE_BITS];
};

static void zydis_init(ZydisDecoder *zydis)
{
	ZydisDecoderInit(zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

struct decoder *decoder_create(void)
{
	struct decoder *decoder = xalloc(1, sizeof(*decoder));
	zydis_init(&decoder->zydis);
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	free(decoder);
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
	bool is_direct = decoded->raw.imm[0].is_relative;
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
		return FLOW_SYSCALL;
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
		return FLOW_TRAP;
	default:
		return is_direct ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static bool is_filler(const ZydisDecodedInstruction *decoded)
{
	return decoded->mnemonic == ZYDIS_MNEMONIC_INT3 ||
	       (decoded->mnemonic == ZYDIS_MNEMONIC_NOP &&
		(decoded->opcode == 0x90 || decoded->opcode == 0x1f));
}

/* What ordinary programs cannot run, or what depends on its own address in ways that cannot be kept. */
static bool is_exotic(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_HLT:
		return false;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_CLI:
	case ZYDIS_MNEMONIC_STI:
		return true;
	default:
		break;
	}
	/* Intel and AMD disagree on what a 16-bit branch is. */
	bool is_narrow_branch = decoded->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
				(decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !decoded->raw.rex.W;
	return is_narrow_branch || decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	       (decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) ||
	       decoded->meta.category == ZYDIS_CATEGORY_IO ||
	       decoded->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

static uint8_t memory_traits(const ZydisDecodedInstruction *decoded)
{
	if (!(decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) || decoded->raw.modrm.mod == 3)
		return 0;
	bool is_lea = decoded->mnemonic == ZYDIS_MNEMONIC_LEA;
	uint8_t traits = is_lea ? TRAIT_TAKES_ADDRESS : 0;
	if (decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == 5)
		return traits | TRAIT_RELATIVE | (decoded->address_width == 64 ? 0 : TRAIT_IMMOVABLE);
	if (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB) {
		if (decoded->raw.sib.base == 4 && !decoded->raw.rex.B)
			return traits | TRAIT_STACK_OPERAND;
		if (decoded->raw.sib.base == 5 && decoded->raw.modrm.mod == 0 && decoded->raw.sib.scale == 3)
			traits |= TRAIT_WORD_TABLE;
	}
	return is_lea || is_filler(decoded) ? traits : traits | TRAIT_MAY_FAULT;
}

static uint8_t traits_of(const ZydisDecodedInstruction *decoded, const uint8_t *bytes, enum flow flow)
{
	uint8_t traits = memory_traits(decoded);
	if (is_filler(decoded))
		traits |= TRAIT_FILLER;
	if (is_exotic(decoded))
		traits |= TRAIT_IMMOVABLE | TRAIT_IMPLAUSIBLE;
	if (bytes[0] == 0 && bytes[1] == 0)
		traits |= TRAIT_IMPLAUSIBLE;
	bool calls_stack = flow == FLOW_INDIRECT_CALL && decoded->raw.modrm.mod == 3 &&
			   decoded->raw.modrm.rm == 4 && !decoded->raw.rex.B;
	if (flow == FLOW_SYSCALL || flow == FLOW_TRAP || calls_stack ||
	    decoded->mnemonic == ZYDIS_MNEMONIC_INT || decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN)
		traits |= TRAIT_IMMOVABLE;
	if (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP || decoded->mnemonic == ZYDIS_MNEMONIC_DIV ||
	    decoded->mnemonic == ZYDIS_MNEMONIC_IDIV)
		traits |= TRAIT_MAY_FAULT;
	return traits;
}

static uint64_t key_of(uint64_t first_bytes, unsigned head_size)
{
	return (first_bytes << (64 - 8 * head_size)) | head_size;
}

static struct shape *slot_of(struct decoder *decoder, uint64_t key)
{
	return &decoder->shapes[((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - SHAPE_BITS)];
}

static bool learn_shape(struct decoder *decoder, const uint8_t *bytes, uint64_t first_bytes,
			struct shape *shape)
{
	ZydisDecodedInstruction decoded;
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder->zydis, NULL, bytes,
							MACHINE_INSTRUCTION_LIMIT, &decoded)))
		return false;
	enum flow flow = flow_of(&decoded);
	*shape = (struct shape){
		.length = decoded.length,
		.flow = flow,
		.traits = traits_of(&decoded, bytes, flow),
		.displacement_offset = decoded.raw.disp.offset,
		.displacement_size = decoded.raw.disp.size / 8,
		.immediate_offset = decoded.raw.imm[0].offset,
		.immediate_size = decoded.raw.imm[0].size / 8,
		.is_branch = decoded.raw.imm[0].is_relative,
	};
	unsigned head_size = shape->displacement_size ? shape->displacement_offset
			     : shape->immediate_size  ? shape->immediate_offset
						      : shape->length;
	/* 3DNow! has its opcode last. */
	if (head_size <= HEAD_LIMIT && decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW) {
		uint8_t *hint = &decoder->hints[(uint16_t)first_bytes];
		*hint = *hint ? MIN(*hint, head_size) : head_size;
		shape->key = key_of(first_bytes, head_size);
		*slot_of(decoder, shape->key) = *shape;
	}
	return true;
}

static bool find_shape(struct decoder *decoder, const uint8_t *bytes, struct shape *shape)
{
	uint64_t first_bytes;
	memcpy(&first_bytes, bytes, sizeof(first_bytes));
	unsigned hint = decoder->hints[(uint16_t)first_bytes];
	for (unsigned size = hint ? hint : 1; size <= HEAD_LIMIT; size++) {
		uint64_t key = key_of(first_bytes, size);
		const struct shape *known = slot_of(decoder, key);
		if (known->key == key) {
			*shape = *known;
			return true;
		}
	}
	return learn_shape(decoder, bytes, first_bytes, shape);
}

static int64_t signed_field(const uint8_t *bytes, unsigned size)
{
	uint64_t value;
	memcpy(&value, bytes, sizeof(value));
	unsigned spare = (64 - 8 * size) % 64;
	return size ? (int64_t)(value << spare) >> spare : 0;
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
		    struct instruction *instruction)
{
	uint8_t padded[READ_AHEAD];
	if (size < READ_AHEAD) {
		memset(padded, 0, sizeof(padded));
		bytes = memcpy(padded, bytes, size);
	}
	struct shape shape;
	if (!find_shape(decoder, bytes, &shape) || shape.length > size)
		return false;
	int64_t immediate = signed_field(bytes + shape.immediate_offset, shape.immediate_size);
	int64_t displacement = signed_field(bytes + shape.displacement_offset, shape.displacement_size);
	*instruction = (struct instruction){
		.address = address,
		.end = address + shape.length,
		.target = address + shape.length + (uint64_t)(shape.is_branch ? immediate : displacement),
		.immediate = shape.is_branch ? 0 : immediate,
		.displacement = displacement,
		.flow = shape.flow,
		.traits = shape.traits,
		.displacement_offset = shape.displacement_offset,
	};
	/* A moved call pushes before it reads its operand, and is written anew with a longer displacement. */
	if (shape.flow == FLOW_INDIRECT_CALL && (shape.traits & TRAIT_STACK_OPERAND) &&
	    (displacement < 0 || displacement > INT32_MAX - 8 ||
	     shape.length > MACHINE_INSTRUCTION_LIMIT - 4))
		instruction->traits |= TRAIT_IMMOVABLE;
	return true;
}

bool detail_from_bytes(const uint8_t *bytes, size_t size, uint64_t address, struct detail *detail)
{
	ZydisDecoder zydis;
	zydis_init(&zydis);
	detail->address = address;
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&zydis, bytes, size, &detail->instruction, detail->operands));
}

void instruction_format(const struct instruction *instruction, const uint8_t *bytes, struct buffer *text)
{
	ZydisFormatter formatter;
	struct detail detail;
	char line[256];
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	bool is_known =
		detail_from_bytes(bytes, instruction->end - instruction->address, instruction->address,
				  &detail) &&
		ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &detail.instruction, detail.operands,
							     detail.instruction.operand_count_visible, line,
							     sizeof(line), instruction->address, NULL));
	buffer_append_text(text, is_known ? line : "(unknown)");
}
