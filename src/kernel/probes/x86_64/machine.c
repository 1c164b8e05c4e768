#include "kernel/probes/machine.h"

#include <string.h>

#include "arch/abi.h"
#include "base/text.h"

const char *tracefs_register(uint32_t number, enum kernel_probe_kind kind, int64_t *addend)
{
	static const char *const names[] = { "%ax",  "%dx",  "%cx",  "%bx",  "%si",  "%di",
					     "%bp",  "%sp",  "%r8",  "%r9",  "%r10", "%r11",
					     "%r12", "%r13", "%r14", "%r15", "%ip" };
	*addend = 0;
	if (number == native_abi.program_counter && kind == KERNEL_PROBE)
		*addend = -1; /* it is past the breakpoint */
	if (number == native_abi.stack_pointer &&
	    (kind == KERNEL_RETURN_PROBE || kind == KERNEL_RETURN_UPROBE))
		*addend = -8; /* the return address has been popped */
	if (!number && kind == KERNEL_RETURN_PROBE)
		return "$retval";
	return number < COUNT_OF(names) ? names[number] : NULL;
}

const char system_call_prefix[] = "__x64_sys_";

const char *system_call_argument(size_t index)
{
	/* di, si, dx, r10, r8 and r9 in the `struct pt_regs` that is the function's parameter. */
	static const char *const fetches[] = { "+112(%di)", "+104(%di)", "+96(%di)",
					       "+56(%di)",  "+72(%di)",	 "+64(%di)" };
	return index < COUNT_OF(fetches) ? fetches[index] : NULL;
}

/* The kernel emulates these one-byte opcodes: push, the branches, nop. */
static bool is_emulated(uint8_t opcode)
{
	return (opcode & 0xf8) == 0x50 || (opcode & 0xf0) == 0x70 || opcode == 0x90 || opcode == 0xe8 ||
	       opcode == 0xe9 || opcode == 0xeb;
}

const char *uprobe_refusal(struct cursor code)
{
	uint8_t byte = (uint8_t)cursor_unsigned(&code, 1);
	for (; byte && strchr("\x66\x67\xf2\xf3\x64\x65\x26\x2e\x36\x3e\xf0", byte);
	     byte = (uint8_t)cursor_unsigned(&code, 1)) {
		if (strchr("\x26\x2e\x36\x3e\xf0", byte))
			return "the kernel takes no uprobe on an instruction with a lock or segment prefix";
	}
	size_t prefix_rest = byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : byte == 0x62 ? 3 : 0;
	cursor_take(&code, prefix_rest);
	if (prefix_rest && is_emulated((uint8_t)cursor_unsigned(&code, 1)))
		return "the kernel would mistake this vector instruction for another, and not run it";
	return NULL;
}

bool is_interrupt_entry(const char *function)
{
	return starts_with(function, "asm_sysvec_") || starts_with(function, "asm_exc_") ||
	       !strcmp(function, "asm_common_interrupt") || !strcmp(function, "asm_spurious_interrupt") ||
	       !strcmp(function, "asm_fred_entrypoint_kernel") || !strcmp(function, "end_repeat_nmi");
}

bool is_stack_root(const char *function)
{
	return starts_with(function, "entry_SYS") || starts_with(function, "entry_INT80") ||
	       starts_with(function, "ret_from_fork") || starts_with(function, "secondary_startup_64") ||
	       !strcmp(function, "common_startup_64") || !strcmp(function, "asm_int80_emulation") ||
	       !strcmp(function, "asm_fred_entrypoint_user");
}
