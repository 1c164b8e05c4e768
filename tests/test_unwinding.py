"""Unwinders and debuggers get through trampolines, stubs and the runtime, from every instruction."""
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
