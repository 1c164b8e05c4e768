/* The System V ABI for x86-64, and Microsoft's calling convention, which the attribute ms_abi asks for. */
#include "arch/abi.h"

#include <dwarf.h>
#include <elf.h>
#include <string.h>

#include "machine/machine.h"

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R12 = 12,
	R15 = 15,
	RIP,
	XMM0,
	ST0 = 33
};

enum convention {
	SYSTEM_V,
	MICROSOFT,
	CONVENTION_COUNT
};

#define VECTOR_ARGUMENTS 8

static const char *const names[] = { "rax",   "rdx",   "rcx",	"rbx",	 "rsi",	  "rdi",  "rbp",
				     "rsp",   "r8",    "r9",	"r10",	 "r11",	  "r12",  "r13",
				     "r14",   "r15",   "rip",	"xmm0",	 "xmm1",  "xmm2", "xmm3",
				     "xmm4",  "xmm5",  "xmm6",	"xmm7",	 "xmm8",  "xmm9", "xmm10",
				     "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "st0" };

/* How many bytes of the register `name` means, or 0. As in the kernel's probes, "ax" is all of rax. */
static uint32_t named_size(const char *name, uint32_t number)
{
	const char *full = names[number];
	size_t length = strlen(full);
	if (!strcmp(name, full))
		return number >= XMM0 ? 16 : 8;
	if (number < R8 || number == RIP)
		return !strcmp(name, full + 1) ? 8 : name[0] == 'e' && !strcmp(name + 1, full + 1) ? 4 : 0;
	return number <= R15 && !strncmp(name, full, length) && !strcmp(name + length, "d") ? 4 : 0;
}

static struct error *find_register(const char *name, struct abi_register *found)
{
	for (uint32_t number = 0; number < ST0; number++) {
		uint32_t size = named_size(name, number);
		*found =
			(struct abi_register){ number, size, number >= XMM0, number == RSP || number == RIP };
		if (size)
			return NULL;
	}
	return error_new(
		ERROR_USAGE,
		"no register '%%%s'; there are rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, r8 to r15, their "
		"halves such as eax and r8d, rip, and xmm0 to xmm15",
		name);
}

static const char *register_name(uint32_t number)
{
	return number < COUNT_OF(names) ? names[number] : NULL;
}

static bool is_vector(uint32_t number)
{
	return number >= XMM0;
}

static bool is_extended(uint32_t number)
{
	return number >= ST0;
}

static bool is_preserved(uint32_t number)
{
	return number == RBX || number == RBP || (number >= R12 && number <= R15);
}

/* The class of eight bytes of a value. */
enum word_class {
	NO_CLASS,
	INTEGER,
	SSE,
	SSE_UP,
	X87,
	X87_UP,
	MEMORY
};

static enum word_class merged(enum word_class a, enum word_class b)
{
	if (a == b || a == NO_CLASS)
		return b;
	if (a == MEMORY)
		return MEMORY;
	if (a == INTEGER || b == INTEGER)
		return INTEGER;
	return a >= X87 || b >= X87 ? MEMORY : SSE;
}

/* Both classes are MEMORY, or neither. */
static void classify(const struct abi_type *type, enum word_class classes[2])
{
	static const enum word_class halves[][2] = { [ABI_INTEGER] = { INTEGER, INTEGER },
						     [ABI_FLOAT] = { SSE, SSE_UP },
						     [ABI_EXTENDED] = { X87, X87_UP } };
	bool in_memory = type->size > 16 || type->is_unaligned || type->is_nontrivial;
	classes[0] = classes[1] = NO_CLASS;
	for (size_t i = 0; i < type->scalar_count && !in_memory; i++) {
		const struct abi_scalar *scalar = &type->scalars[i];
		for (uint64_t at = scalar->offset / 8; at < 2 && 8 * at < scalar->offset + scalar->size; at++)
			classes[at] = merged(classes[at], halves[scalar->kind][at > scalar->offset / 8]);
	}
	if (in_memory || classes[0] == MEMORY || classes[1] == MEMORY ||
	    (classes[0] == X87) != (classes[1] == X87_UP))
		classes[0] = classes[1] = MEMORY;
	if (classes[1] == SSE_UP && classes[0] != SSE)
		classes[1] = SSE;
}

/* Such a vector is in one register if the code was compiled for AVX, and otherwise in memory. */
static bool is_wide_vector(const struct abi_type *type)
{
	return type->scalar_count == 1 && type->scalars[0].kind == ABI_FLOAT && type->scalars[0].size > 16;
}

static struct abi_part in_register(uint32_t number, uint64_t size)
{
	return (struct abi_part){ ABI_IN_REGISTER, .number = number, .size = size };
}

static void place_in_registers(const enum word_class classes[2], const uint32_t *integers,
			       struct abi_call *used, struct abi_place *place)
{
	*place = (struct abi_place){ .part_count = classes[1] == INTEGER || classes[1] == SSE ? 2 : 1 };
	for (size_t i = 0; i < place->part_count; i++) {
		if (classes[i] == INTEGER)
			place->parts[i] = in_register(integers[used->integers++], 8);
		else if (classes[i] == SSE)
			place->parts[i] =
				in_register(XMM0 + (uint32_t)used->vectors++, classes[1] == SSE_UP ? 16 : 8);
		else
			place->parts[i] = (struct abi_part){ ABI_PADDING, .size = 8 };
	}
}

static int convention_of(uint64_t code)
{
	switch (code) {
	case 0:
	case DW_CC_normal:
	case DW_CC_program:
	case 0x41: /* Free Pascal gives this, the code of a 32-bit convention, to all its functions. */
	case 0xc2: /* sysv_abi */
	case 0xc9: /* preserve_most and preserve_all, which differ only in what the callee saves */
	case 0xca:
		return SYSTEM_V;
	case 0xc1:
		return MICROSOFT;
	default:
		return -1;
	}
}

/* Microsoft's convention puts a value in one register if it has the size of an integer, and else in memory.
 */
static bool fits_in_slot(const struct abi_type *type)
{
	return !type->is_nontrivial &&
	       (type->size == 1 || type->size == 2 || type->size == 4 || type->size == 8);
}

static bool is_plain_float(const struct abi_type *type)
{
	return !type->is_aggregate && type->scalar_count == 1 && type->scalars[0].kind == ABI_FLOAT;
}

/* gcc and clang disagree on these under Microsoft's convention, or their versions do. */
static bool is_disputed_by_microsoft(const struct abi_type *type)
{
	return !type->scalar_count || (!type->is_aggregate && type->size > 8);
}

static bool place_microsoft_result(struct abi_call *call, const struct abi_type *type,
				   struct abi_place *place)
{
	*place = (struct abi_place){ { in_register(is_plain_float(type) ? XMM0 : RAX, 8) },
				     .part_count = 1,
				     .is_indirect = !fits_in_slot(type) };
	call->integers += place->is_indirect;
	return !is_disputed_by_microsoft(type);
}

/* Each argument has a slot on the stack, but the first four come in the register that goes with theirs. */
static bool place_microsoft_argument(struct abi_call *call, const struct abi_type *type,
				     struct abi_place *place)
{
	static const uint32_t integers[] = { RCX, RDX, R8, R9 };
	size_t slot = call->integers++;
	struct abi_part part = { ABI_ON_STACK, .offset = 8 * (int64_t)slot, .size = 8 };
	if (slot < COUNT_OF(integers))
		part = in_register(is_plain_float(type) ? XMM0 + (uint32_t)slot : integers[slot], 8);
	*place = (struct abi_place){ { part }, .part_count = 1, .is_indirect = !fits_in_slot(type) };
	return !is_disputed_by_microsoft(type);
}

static bool place_result(struct abi_call *call, const struct abi_type *type, struct abi_place *place)
{
	static const uint32_t integers[] = { RAX, RDX };
	if (call->convention == MICROSOFT)
		return place_microsoft_result(call, type, place);
	enum word_class classes[2];
	classify(type, classes);
	if (type->is_complex && type->scalar_count && type->scalars[0].kind == ABI_EXTENDED) {
		*place = (struct abi_place){ { in_register(ST0, 16), in_register(ST0 + 1, 16) },
					     .part_count = 2 };
	} else if (classes[0] == X87) {
		*place = (struct abi_place){ { in_register(ST0, 16) }, .part_count = 1 };
	} else if (classes[0] == MEMORY) {
		*place = (struct abi_place){ { in_register(RAX, 8) }, .part_count = 1, .is_indirect = true };
		call->integers++;
	} else {
		place_in_registers(classes, integers, &(struct abi_call){ 0 }, place);
	}
	return !is_wide_vector(type);
}

static bool place_argument(struct abi_call *call, const struct abi_type *type, struct abi_place *place)
{
	static const uint32_t integers[] = { RDI, RSI, RDX, RCX, R8, R9 };
	static const struct abi_scalar word = { ABI_INTEGER, 0, 8 };
	static const struct abi_type address = {
		.size = 8, .alignment = 8, .scalars = &word, .scalar_count = 1
	};
	if (call->convention == MICROSOFT)
		return place_microsoft_argument(call, type, place);
	if (type->is_nontrivial) {
		place_argument(call, &address, place);
		place->is_indirect = true;
		return true;
	}
	enum word_class classes[2];
	classify(type, classes);
	if (classes[0] < X87 &&
	    call->integers + (classes[0] == INTEGER) + (classes[1] == INTEGER) <= COUNT_OF(integers) &&
	    call->vectors + (classes[0] == SSE) + (classes[1] == SSE) <= VECTOR_ARGUMENTS) {
		place_in_registers(classes, integers, call, place);
		return true;
	}
	/* Compilers disagree on a 128-bit integer that does not fit in the registers that are left. */
	bool is_disputed =
		type->scalar_count == 1 && type->scalars[0].kind == ABI_INTEGER && type->size == 16;
	call->stack = ALIGN_UP(call->stack, MAX(type->alignment, 8));
	struct abi_part part = { ABI_ON_STACK, .offset = (int64_t)call->stack,
				 .size = ALIGN_UP(type->size, 8) };
	*place = (struct abi_place){ { part }, .part_count = 1 };
	call->stack += part.size;
	return !is_wide_vector(type) && !is_disputed;
}

static enum abi_relocation relocation_kind(uint32_t type)
{
	switch (type) {
	case R_X86_64_64:
		return ABI_RELOCATION_POINTER;
	case R_X86_64_RELATIVE:
		return ABI_RELOCATION_RELATIVE;
	case R_X86_64_GLOB_DAT:
	case R_X86_64_JUMP_SLOT:
		return ABI_RELOCATION_SLOT;
	case R_X86_64_IRELATIVE:
		return ABI_RELOCATION_LOCAL_IFUNC;
	case R_X86_64_COPY:
		return ABI_RELOCATION_COPY;
	case R_X86_64_TPOFF64:
		return ABI_RELOCATION_THREAD_OFFSET;
	case R_X86_64_DTPMOD64:
		return ABI_RELOCATION_THREAD_MODULE;
	case R_X86_64_TLSDESC:
		return ABI_RELOCATION_THREAD_DESCRIPTOR;
	default:
		return ABI_RELOCATION_OTHER;
	}
}

static size_t relocation_size(uint32_t type, bool *is_relative)
{
	*is_relative = type == R_X86_64_PC32 || type == R_X86_64_PLT32 || type == R_X86_64_PC64;
	if (type == R_X86_64_64 || type == R_X86_64_PC64)
		return 8;
	return *is_relative || type == R_X86_64_32 || type == R_X86_64_32S ? 4 : 0;
}

static int64_t executable_thread_block(uint64_t address, uint64_t size, uint64_t alignment)
{
	uint64_t padding = (0 - address - size) & (MAX(alignment, 1) - 1);
	return (int64_t)(0 - size - padding);
}

/* endbr64, perhaps; mov OFFSET(%rdi), %rax; ret */
static uint32_t getter_offset(const uint8_t *code, size_t size)
{
	size_t start = size >= 4 && !memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0;
	uint32_t offset = 0;
	if (size >= start + 8 && !memcmp(code + start, "\x48\x8b\x87", 3) && code[start + 7] == 0xc3)
		memcpy(&offset, code + start + 3, sizeof(offset));
	return offset;
}

const struct abi native_abi = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.relocation_kind = relocation_kind,
	.relocation_size = relocation_size,
	.stack_pointer = RSP,
	.program_counter = RIP,
	.find_register = find_register,
	.register_name = register_name,
	.is_vector = is_vector,
	.is_extended = is_extended,
	.is_preserved = is_preserved,
	.red_zone = MACHINE_RED_ZONE,
	.cfa_at_entry = MACHINE_CALL_PUSHES,
	.return_address = -MACHINE_CALL_PUSHES,
	.convention_count = CONVENTION_COUNT,
	.convention_of = convention_of,
	.argument_registers = 1 << RDI | 1 << RSI | 1 << RDX | 1 << RCX | 1 << R8 | 1 << R9,
	.place_result = place_result,
	.place_argument = place_argument,
	.executable_thread_block = executable_thread_block,
	.thread_vector = 8,
	.getter_offset = getter_offset,
};
