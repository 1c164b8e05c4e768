"""Unwinders and debuggers get through trampolines, stubs and the runtime, from every instruction."""
import os
import re
import signal

import pytest

from harness import Running, run

STEPS = "unwinding/x86_64_steps.c"
PROBES = ["--function", "leaf a=$arg1:s64 b=+0($arg2):s64 $retval:s64", "--function", "framed",
          "--function", "calling", "--probe", "cramped+3", "--probe", "leaf if $arg1 == 99"]
# Every step aborts a restartable sequence, and a hit takes thousands of steps to give up on it.
NO_RSEQ = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
UNWINDERS = {
    "libgcc_s": [],
    "static libgcc, bound at the start": ["-static-libgcc", "-Wl,-z,now", "-no-pie"],
    "a static program": ["-static"],
    "libunwind": ["-DLIBUNWIND", "-lunwind"],
}


@pytest.fixture(params=["generated", "interpreted"])
def both_ways(sonde, request):
    if request.param == "interpreted":
        sonde.env["SONDE_INTERPRET"] = "1"
    return sonde


def check_steps(answer):
    steps, foreign, wrong = map(int, answer.split())
    assert steps > foreign > 1000 and wrong == 0


@pytest.mark.parametrize("unwinder", UNWINDERS)
def test_every_step_of_a_hit_unwinds(both_ways, build, unwinder):
    program = build(STEPS, *UNWINDERS[unwinder])
    assert "short jump" in both_ways("probe", "-x", program, "--explain", "cramped+3").stdout
    result = both_ways.record(*PROBES, "--", program, input="\n", env=NO_RSEQ)
    check_steps(result.stdout)
    assert " 0 lost" in result.stderr


def test_every_step_around_restartable_sequences_unwinds(both_ways, build):
    result = both_ways.record("--probe", "leaf a=+0($arg2):s64 if $arg1 == 1", "--", build(STEPS), input="\n")
    check_steps(result.stdout)
    assert len(result.events) == 1


@pytest.mark.parametrize("unwinder", ["libgcc_s", "a static program", "libunwind"])
def test_an_unwinder_in_use_learns_of_each_recording(sonde, build, unwinder):
    with Running(build(STEPS, *UNWINDERS[unwinder]), env=NO_RSEQ) as program:
        untraced = program.ask("")
        assert untraced.endswith(" 0 0")
        for probes in PROBES[:4], PROBES:
            with sonde.start("record", "-o", sonde.new_trace(), *probes, "-p", program.pid) as recording:
                check_steps(program.ask(""))
                recording.finish(signal.SIGINT)
            assert program.ask("") == untraced


def test_exceptions_from_faults_and_asynchronous_cancellation(both_ways, build):
    program = build("unwinding/leaving.cc", "-fnon-call-exceptions")
    probes = ["--function", "load", "--function", "load_or", "--function", "work"]
    assert both_ways("trace", "-o", "/dev/null", *probes, "--", program).stdout == "caught 5\n11 destroyed\n"


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"]])
def test_an_instruction_that_a_handler_knows_stays_in_place(sonde, build, flags):
    program = build("unwinding/x86_64_fixup.c", *flags)
    result = sonde.record("--function", "fetch_later", "--", program)
    assert (result.stdout, len(result.events)) == ("3 4\n", 2)
    assert "it can fault" in sonde("record", "--probe", "fetch", "--", program, status=125).stderr


def debug(program, script, folder):
    """Runs gdb's commands while the program answers one line. Gives what gdb said."""
    (folder / "script").write_text(f"shell echo >/proc/{program.pid}/fd/0\n{script}\ndetach\n")
    said = run("gdb", "-nx", "-batch", "-iex", "set debug-file-directory /none", "-p", program.pid, "-x",
               folder / "script").stdout
    assert program.stdout.readline() == "8 11 14\n", said
    return said


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_gdb_unwinds_from_every_step_of_a_hit(both_ways, build, tmp_path, flags):
    with Running(build("unwinding/lines.c", "-g", *flags), env=NO_RSEQ) as program:
        with both_ways.start("record", "-o", tmp_path / "trace", "--probe", "twice value", "-p",
                             program.pid) as recording:
            assert program.ask("") == "8 11 14"
            said = debug(program, "tbreak *twice\ncontinue\nset $end = *(long *)$sp\n"
                                  "while $pc != $end\nbacktrace\nstepi\nend", tmp_path)
            recording.finish(signal.SIGINT)
    stacks = said.split("\n#0 ")[1:]
    assert "sonde_probes" in said and "sonde_runtime" in said and len(stacks) > 100
    assert [stack for stack in stacks if not re.search(r" twice \(.* both \(.* main \(", stack, re.S)] == []


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-g"]), ("gcc", ["-g", "-O0"]), ("clang", ["-g"]),
                                             ("gcc", ["-O0"])])
def test_breakpoints_on_the_lines_of_probed_functions(sonde, build, tmp_path, compiler, flags):
    functions = ["twice", "constant", "both"]
    places = functions + [f"lines.c:{line}" for line in [8, 9, 10, 11, 15, 16, 17, 21, 22] if "-g" in flags]
    probes = ["--function", "twice a=$arg1:s32", "--function", "constant", "--function", "both a=$arg1:s32"]
    with Running(build("unwinding/lines.c", *flags, compiler=compiler)) as program:
        with sonde.start("record", "-o", tmp_path / "trace", *probes, "-p", program.pid) as recording:
            script = "".join(f"break {place}\ncommands\ncontinue\nend\n" for place in places)
            said = debug(program, script + "break fflush\ncontinue", tmp_path)
            recording.finish(signal.SIGINT)
    assert re.search(r"Breakpoint \d+, .*twice", said)
    entries = [event["fields"]["a"] for event in sonde.events(tmp_path / "trace") if "a" in event["fields"]]
    assert entries == [0, 0, 1, 1, 2, 2]


def test_a_uprobe_that_outlasts_the_probe_under_it(sonde, build):
    """The kernel writes a breakpoint over the first byte, and later the byte that the file has."""
    path = build("unwinding/lines.c", "-g", "-static")
    address = int(re.search(r"(\w+) T constant", run("nm", path).stdout)[1], 16)
    with Running(path) as program:
        assert program.ask("") == "8 11 14"
        with open(f"/proc/{program.pid}/mem", "r+b", buffering=0) as memory:
            original = os.pread(memory.fileno(), 5, address)
            with sonde.start("trace", "--probe", "constant", "-p", program.pid) as tracing:
                assert os.pread(memory.fileno(), 1, address) == b"\xe9"
                os.pwrite(memory.fileno(), b"\xcc", address)
                tracing.finish(signal.SIGINT)
            assert os.pread(memory.fileno(), 5, address) == b"\xcc" + original[1:]
            os.pwrite(memory.fileno(), original[:1], address)
        assert program.ask("") == "8 11 14"


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_thread_that_is_blocked_in_the_runtime_after_sonde_has_left(sonde, build, flags):
    path = build("unwinding/blocked.cc", *flags)
    for is_debugged in False, True:
        with Running(path) as program:
            assert program.stdout.readline() == "blocked\n"
            sonde("trace", "--probe", "write_much", "--duration", "1ms", "-p", program.pid)
            if is_debugged:
                said = run("gdb", "-nx", "-batch", "-iex", "set debug-file-directory /none", "-p",
                           program.pid, "-ex", "thread apply all backtrace").stdout
                assert re.search(r"#0 .* sonde_runtime .*\n#1 .*write .*\n#2 .* write_much ", said), said
            else:
                assert program.ask("") == "destroyed"
