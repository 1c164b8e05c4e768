/*
 * The description of an architecture. Only the folders that are named after one may know its registers,
 * instructions or numbers, and `make lint` checks that.
 *
 * The description has two parts. The MACHINE_ constants, from this header, are about the machine that Sonde
 * runs on. The runtime, libsonde and the assembly files need them at compile time. The table `struct abi`
 * (arch/abi.h) has what it takes to understand an object file: ELF's machine and relocation numbers, register
 * names, the calling convention and the layout of thread-local storage.
 *
 * A port adds these beside the files of x86_64/, in folders named after Meson's CPU family:
 *
 *  1. machine/: the constants. Select them below.
 *  2. arch/: the table of abi.h, and operand.h, for USDT notes. With semantics.h, places and values resolve.
 *  3. arch/: instruction.h and analysis/idioms.h, with which the patch planner works; the trampolines of
 *     patch.h; frames.h; and stub.h, whose stubs may at first hand every hit to the interpreter.
 *  4. arch/: thread.h, for a thread that ptrace has stopped.
 *  5. runtime/: what runtime/machine.h lists, and the assembly files.
 *  6. tracepoint/: libsonde's fast path, for quick.h.
 *  7. kernel/probes/: the kernel's names for registers and system calls, for machine.h there.
 *  8. tests/unit/: samples of code for the patcher, the trampolines and the stubs.
 *
 * The shared code still assumes the following, so a port to a machine that differs must change it:
 *
 *  - Words are 64 bits and little-endian, and a write to code needs no flush of the instruction cache.
 *  - A call stores its return address on the stack. With a link register, the users of `return_address` in
 *    struct abi, and runtime/calls.c for a probe inside a function, must ask the unwinding tables instead.
 *  - The C library's thread control block lies above the thread pointer (`tid_offset`, runtime/stacks.c).
 *  - runtime/runtime.ld, and the offsets that it shares with the headers there, leave room for pages of only
 *    MACHINE_MIN_PAGE. runtime/locking.c asks the kernel about ranges in the same unit.
 */
#pragma once

#if defined(__x86_64__)
#include "machine/x86_64/machine.h"
#else
#error "Sonde has not been ported to this architecture"
#endif

#define MACHINE_MIN_PAGE (1 << MACHINE_MIN_PAGE_SHIFT)
