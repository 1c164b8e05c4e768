"""Checks that only the x86_64/ folders of src/ know x86. The rest must ask src/machine/machine.h."""
import pathlib
import re

# Those that x86-64 has and the kernel's generic table lacks, without the ones that were never implemented.
OWN_CALLS = "|".join("""
    access alarm arch_prctl chmod chown creat dup2 epoll_create epoll_wait eventfd fork futimesat
    get_thread_area getdents getpgrp inotify_init ioperm iopl lchown link lstat mkdir mknod modify_ldt open
    pause pipe poll readlink rename rmdir select set_thread_area signalfd stat symlink sysfs time unlink
    uselib ustat utime utimes vfork""".split())
PAGE = r"(?:\b(?:409[56]|0x1000|0xfff)[ul]*\b|\b1[ul]*\)? << 12\b|\b4[ul]* (?:<< 10|\* 1024)\b)"

# Each is searched for in every line, without its comments.
LEAKS = {
    "a register of x86":
        r"(?i)\b([re]([abcd]x|[sd]i|[sbi]p)|r(8|9|1[0-5])[dwb]?|[xyz]mm\d+|[fg]s_base|eflags|orig_rax)\b"
        r"|%([abcd]x|[sd]i|[sbi]p)\b|%[fg]s:",
    "inline assembly": r"\b(__asm__|__asm|asm)\b(?!/)",
    "a page size":
        rf"(?i)(page|align_|alignas\((?=\d)|mmap|munmap|mprotect).*{PAGE}|{PAGE}.*page"
        rf"|[%/&] ~?\(?(\(\w+\))?{PAGE}|>> 12\b|page_(shift|bits) 12\b",
    "an opcode of x86": r"(?i)(\b0x|\\x)(cc|c3|e8|e9|eb|90)\b|0x0f, 0x05|\\x0f\\x05",
    "a system call that not every machine has": rf"\b(SYS_|__NR_|X\()({OWN_CALLS})\b",
    "a name of x86's":
        r"(?i:x86|amd64|i386|zydis|rdtsc|__x64_|_ia32_)|intrin\.h|cpuid\.h|asm/prctl\.h|\b_mm\d*_|\b__m\d{3}"
        r"|\bARCH_[GS]ET_|\bMAP_32BIT\b|\bAT_HWCAP",
}

# The end of a file's path, and the text in it that is no leak.
ALLOWED = [
    ("", r'#if defined\(__x86_64__\)(?=\n#include "\w+/x86_64/)|(?<=__\)\n)#include "\w+/x86_64/\w+\.h"'),
    ("resolve/elf/admit.c", r'case EM_X86_64:\s+return "x86-64"'),  # among the names of other machines
    ("kernel/events.c", r'"x86_\w+_"'),  # LTTng's names for groups of events, which are just absent elsewhere
    ("tracepoint/probes.c", r'__asm__\("\.cfi_personality'),  # a directive, and the same on every machine
]

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""", re.DOTALL)


def only_newlines(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def leaks(source: pathlib.Path) -> list[str]:
    found = []
    for path in sorted(source.rglob("*.[chS]")):
        if "x86_64" in path.relative_to(source).parts:
            continue
        text = COMMENT_OR_LITERAL.sub(lambda match: match[1] or only_newlines(match), path.read_text())
        for ending, pattern in ALLOWED:
            text = re.sub(pattern, only_newlines, text) if str(path).endswith(ending) else text
        for kind, pattern in LEAKS.items():
            for match in re.finditer(pattern, text):
                line = text.count("\n", 0, match.start()) + 1
                found.append(f"{path}:{line}: '{match[0]}' is {kind}; see src/machine/machine.h")
    return found
