"""`make lint` keeps x86 inside the x86_64/ folders."""
import pytest

from scripts import portability

LEAKS = {
    "register": ["return raw.rip;", 'name = "%di";', "clobber(R11);", 'fetch("xmm3");'],
    "assembly": ['__asm__ volatile("pause");', 'asm("nop");'],
    "page size": ["#define PAGE 4096", "#define HOME_PAGE (1UL << 12)", "#define PAGE_SHIFT 12",
                  "end = ALIGN_UP(end, 0x1000);", "return at & ~(uint64_t)0xfff;",
                  "return at % 4096;", "number = address >> 12;"],
    "opcode": ["bytes[0] = 0xE9;", 'write("\\xcc");', "call[] = { 0x0f, 0x05 };"],
    "system call": ["case __NR_vfork:", "syscall(SYS_open);", "X(mmap) X(arch_prctl)"],
    "name": ["return EM_X86_64;", "case R_X86_64_COPY:", "ZydisDecoder decoder;", "#ifdef __x86_64__",
             "#if defined(__x86_64__)", '#include "arch/x86_64/decoder.h"', "#include <emmintrin.h>"],
}
PORTABLE = """/* "in rdi",
 * 0xcc */
#if defined(__x86_64__)
#include "machine/x86_64/machine.h"
#endif
#include <asm/unistd.h>
#define LINE_LIMIT 4096
char path[4096]; // no page
call(SYS_openat, MACHINE_SYS_vfork, ripe, "%d/*");
"""


@pytest.mark.parametrize("kind", LEAKS)
def test_x86_is_refused_outside_its_folders(tmp_path, kind):
    (tmp_path / "arch/x86_64").mkdir(parents=True)
    for line in LEAKS[kind]:
        for name in "arch/shared.c", "arch/x86_64/own.c":
            (tmp_path / name).write_text(f"{PORTABLE}{line} /* */\n")
        found = portability.leaks(tmp_path)
        assert len(found) == 1 and "arch/shared.c:10: " in found[0] and kind in found[0], (line, found)
