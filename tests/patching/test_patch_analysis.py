"""What the patcher reads out of objects, against what compilers and binutils say. Nothing is traced."""
import random
import re

import pytest

from harness import SONDE, run

COVERAGE = SONDE.parent / "patch-coverage"
LIBRARIES = "/usr/lib/x86_64-linux-gnu"


def rows(*arguments):
    return [line.split("\t") for line in run(COVERAGE, *arguments).stdout.splitlines()]


def symbols(path):
    lines = (line.split() for line in run("nm", path).stdout.splitlines())
    return {words[2]: int(words[0], 16) for words in lines if len(words) == 3}


@pytest.mark.parametrize("path", [f"{LIBRARIES}/libc.so.6", f"{LIBRARIES}/libsqlite3.so.0",
                                  f"{LIBRARIES}/libstdc++.so.6", "/usr/bin/python3"])
def test_nearly_everything_can_be_patched(path):
    counts = {title: (int(served), int(total)) for title, served, total
              in re.findall(r"(entries|instructions) .*\((\d+) of (\d+)\)", run(COVERAGE, path).stdout)}
    assert counts["entries"][1] > 2000 and counts["instructions"][1] > 200000
    assert counts["entries"][0] >= 0.99 * counts["entries"][1]
    assert counts["instructions"][0] >= 0.98 * counts["instructions"][1]


@pytest.mark.parametrize("path, count", [
    (f"{LIBRARIES}/libc.so.6", 200), (f"{LIBRARIES}/libstdc++.so.6", 200),
    ("/usr/lib/x86_64-linux-musl/libc.so", 200), ("/usr/bin/python3", 60)])
def test_an_excerpt_misses_nothing_that_a_whole_scan_finds(path, count):
    *missed, (compared, _) = rows("--excerpts", count, path)
    assert missed == []
    assert int(compared) > 0.8 * count


def switch(generator, depth=0):
    """A switch whose cases are short, fall into each other, turn cold, throw or hold another switch."""
    bodies = ["x += {n};", "x ^= {n}; break;", "x = work(x + {n});", "return x * {n};", "rare({n}); break;",
              "rare(x); return {n};", "abort();", "return work({n});", "x++;", "continue;",
              "{{ guard held; x = work(x); }} break;", "try {{ work({n}); }} catch (int e) {{ x = e; }}"]
    first = generator.choice([0, 0, 3, -5])
    cases = [f"case {first + i}: " + (switch(generator, 1) if not depth and generator.random() < 0.05
                                      else generator.choice(bodies).format(n=generator.randrange(999)))
             for i in range(generator.randrange(5, 24)) if generator.random() < 0.9]
    default = generator.choice(["", "default: __builtin_unreachable();", "default: rare(0);"])
    subject = generator.choice(["*p++", "*p++ & 15", "work(*p++)"])
    return f"switch ({subject}) {{ {' '.join(cases)} {default} }}"


def computed_goto(generator, item, jump):
    labels = [f"l{i}" for i in range(generator.randrange(3, 12))]
    blocks = [f"{label}: x += {i + 1}; {generator.choice(['', jump])}" for i, label in enumerate(labels)]
    return f"table[] = {{ {', '.join(map(item.format, labels))} }}; {jump} {' '.join(blocks)} return x;"


def branchy_source():
    generator = random.Random(7)
    bodies = [f"while (*p) {{ {switch(generator)} }} return x;" for _ in range(30)]
    for _ in range(4):
        bodies.append("static void *const " + computed_goto(generator, "&&{}", "goto *table[*p++];"))
        bodies.append("static const int " + computed_goto(generator, "int((char *)&&{} - (char *)&&l0)",
                                                          "goto *((char *)&&l0 + table[*p++]);"))
    functions = [f"int f{i}(const signed char *p, int x) {{ {body} }}\n" for i, body in enumerate(bodies)]
    return """
        extern "C" {
        [[noreturn]] void abort();
        int (*volatile hook)(int);
        __attribute__((noinline)) int work(int x) { return hook(x); }
        __attribute__((noinline, cold)) void rare(int x) { hook(x); }
        struct guard { ~guard() { work(0); } };
    """ + "".join(functions) + "}\nint main() {}\n"


def labels_in_data(assembly):
    """The labels that tables hold: those of jump tables, computed gotos and landing pads."""
    found = set()
    for line in assembly.splitlines():
        if re.search(r"\.(long|quad|uleb128)\s+\.L(\d|BB)|(\.long|\.quad|jumps to)\s+\.Ltmp", line):
            found.add(re.search(r"\.L\w+", line)[0])
    return found


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O0 -fPIE -pie"), ("g++", "-O2 -fPIE -pie"), ("g++", "-Os -fPIE -pie -fcf-protection"),
    ("g++", "-O3 -fno-pie -no-pie"), ("g++", "-O1 -fPIC -shared -Wl,-z,pack-relative-relocs"),
    ("g++", "-O2 -fPIE -static"), ("clang++", "-O0 -fPIE -pie"), ("clang++", "-O2 -fPIE -pie"),
    ("clang++", "-Os -fno-pie -no-pie"),
])
def test_every_label_that_the_compiler_put_in_a_table_is_a_target(tmp_path, compiler, flags):
    source, assembly, labelled, stripped = (tmp_path / name for name in ("a.cc", "a.s", "full", "bare"))
    source.write_text(branchy_source())
    run(compiler, "-w", *flags.split(), "-S", source, "-o", assembly)
    keep_labels = ["-Wa,-L", "-Wl,--discard-none"]
    run(compiler, "-w", *flags.split(), *keep_labels, assembly, "-o", labelled)
    run("strip", labelled, "-o", stripped)

    addresses = symbols(labelled)
    listing = run("objdump", "-d", "--no-show-raw-insn", labelled).stdout
    instructions = {int(at, 16): text for at, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)}
    # A case that cannot happen may have its label in the padding after its function.
    truth = {addresses[label] for label in labels_in_data(assembly.read_text())
             if not re.search("nop|xchg +%ax|int3", instructions.get(addresses[label], "nop"))}
    assert len(truth) > 300
    found = {int(address, 16): kind for address, kind in rows("--targets", stripped)}
    assert truth - set(found) == set()

    starts = sorted((address, name) for name, address in addresses.items() if not name.startswith(".L"))
    extents = {name: range(start, end) for (start, name), (end, _) in zip(starts, starts[1:])}
    # No switch was given up on, and each return in a function or its cold part is among its exits.
    assert "-fno-pie" in flags or {found[address] for address in truth} == {"target"}
    for name in (f"f{i}" for i in range(30)):
        assert found[addresses[name]] == "target", name
        returns = {address for part in (name, f"{name}.cold") for address in extents.get(part, ())
                   if instructions.get(address, "").startswith("ret")}
        exits = rows("--exits", hex(addresses[name]), stripped)
        assert returns <= {int(address, 16) for address, kind, _ in exits if kind == "return"}, name
        assert "-fno-pie" in flags or "indirect" not in {kind for _, kind, _ in exits}, name


UNKNOWN, VFORK, CLONE, CLONE3 = -1, 58, 56, 435
# mmap, mprotect, munmap, brk, mremap, madvise, execve, prctl, arch_prctl, execveat, pkey_mprotect, rseq
HOOKED = {UNKNOWN, VFORK, CLONE, CLONE3, 9, 10, 11, 12, 25, 28, 59, 157, 158, 322, 329, 334}


@pytest.mark.parametrize("path", [f"{LIBRARIES}/libc.so.6", "/lib64/ld-linux-x86-64.so.2",
                                  "/usr/lib/x86_64-linux-musl/libc.so", "gcc", "musl-gcc"])
def test_the_system_calls_that_sonde_hooks_can_be_patched_together(build, path):
    if "gcc" in path:
        path = build("patching/spawns.c", "-static", "-s", compiler=path)
    found = rows("--syscalls", path)
    listing = run("objdump", "-d", "--no-show-raw-insn", path).stdout
    assert [row[0] for row in found] == ["0x" + at for at in re.findall(r"(\w+):\tsyscall", listing)]
    hooked = [(int(number), site, after) for _, number, site, after in found if int(number) in HOOKED]
    assert len(hooked) > 5
    for number, site, after in hooked:
        assert site == "ok", number
        assert after == "ok" or number not in (VFORK, CLONE, CLONE3), number


@pytest.mark.parametrize("loader", ["/lib64/ld-linux-x86-64.so.2", "/usr/lib/x86_64-linux-musl/libc.so"])
def test_the_loaders_hook_can_be_patched(loader):
    assert rows("--function", "_dl_debug_state", loader)[0][1] in ("instruction", "window")


def test_what_is_not_a_plain_function_is_refused(build):
    program = build("patching/spawns.c", "-static")
    for name, reason in ("_start", "not entered by a call"), ("vfork", "twice"), ("__restore_rt", "signal"):
        assert reason in run(COVERAGE, "--exits", name, program, status=1).stderr


def test_a_restartable_sequence_is_found_through_relocations(build):
    for flags in ["-pie"], ["-no-pie"], ["-Wl,-z,pack-relative-relocs"], ["-fuse-ld=lld"]:
        program = build("patching/restartable.S", *flags)
        verdicts = [verdict for _, verdict, _ in rows("--function", "main", program)]
        assert ["restartable" in verdict for verdict in verdicts] == \
            [False, False, True, True, False, False, True, False]


def test_an_instruction_that_the_loader_changes_stays(build):
    library = build("patching/spawns.c", "-shared", "-fno-pic", "-mcmodel=large", "-Wl,-z,notext")
    verdicts = [verdict for _, verdict, text in rows("--function", "main", library) if "$0x0" in text]
    assert verdicts and all("relocated" in verdict for verdict in verdicts)


def test_damaged_objects_give_an_answer_or_an_error(build, tmp_path):
    original = build("patching/spawns.c", "-s", "-Wl,-z,noseparate-code").read_bytes()
    generator = random.Random(3)
    statuses = set()
    for _ in range(150):
        damaged = bytearray(original)
        for _ in range(generator.choice([3, 30])):
            damaged[generator.randrange(len(damaged))] = generator.choice([0, 255, generator.randrange(256)])
        (tmp_path / "damaged").write_bytes(damaged)
        statuses.add(run(COVERAGE, tmp_path / "damaged", status=None).returncode)
    assert statuses == {0, 1}
