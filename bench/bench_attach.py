"""the longest pause that a running program sees, the time to the first event, and following an exec"""
import dataclasses
import functools
import pathlib
import signal
import subprocess
import time

from . import hits, timing
from .common import SONDE, Bench, Failure, expect, print_table, spread


@dataclasses.dataclass
class Timing:
    """In milliseconds."""
    attaching: float
    leaving: float
    first_event: float


def longest_pause(target: "subprocess.Popen[str]") -> float:
    assert target.stdin and target.stdout
    print(file=target.stdin, flush=True)
    answer = target.stdout.readline()
    if not answer:
        raise Failure(f"the target has ended with {target.wait()}")
    return float(answer) / 1000


def attach(program: pathlib.Path, threads: int) -> Timing:
    with subprocess.Popen([program, str(threads)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as target:
        longest_pause(target)
        longest_pause(target)
        started = time.monotonic()
        with subprocess.Popen([SONDE, "trace", "--probe", "tick time=$arg1:u64", "-p", str(target.pid)],
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as sonde:
            assert sonde.stdout
            event = sonde.stdout.readline()
            first_event = (time.monotonic() - started) * 1000
            attaching = longest_pause(target)
            sonde.send_signal(signal.SIGINT)
            said = sonde.communicate()[1]
        if sonde.returncode or "tick" not in event:
            raise Failure(f"Sonde gave {sonde.returncode}, and printed '{event}':\n{said}")
        leaving = longest_pause(target)
    expect("the target's exit status", target.returncode, 0)
    if not attaching or not leaving:
        raise Failure("the target has not noticed that it was stopped")
    return Timing(attaching, leaving, first_event)


def follow_execs(bench: Bench) -> None:
    count = bench.scaled(1000)
    script = ["sh", "-c", "/bin/true;" * count + ":"]

    def traced() -> timing.Usage:
        trace = bench.scratch()
        usage = timing.measure(bench, SONDE, "record", "-o", trace, "--probe", "libc.so.6@__libc_start_main",
                               "--", *script)
        expect("programs seen", hits.count_with_sonde(trace), count + 1)
        return usage

    print(f"\n  A shell that runs {count:,} programs, each probed in its C library:\n")
    timing.compare(bench, {"untraced": lambda: timing.measure(bench, *script), "Sonde": traced})


def run(bench: Bench) -> None:
    program = bench.compile("pauses.c", "pauses", "-pthread", "-D_GNU_SOURCE")
    results = bench.repeat({f"{threads} threads": functools.partial(attach, program, threads)
                            for threads in (8, 500)})
    print_table([["ms: median (range)", "pause on attaching", "pause on leaving", "first event"]] + [
        [name, *map(spread, zip(*map(dataclasses.astuple, timings)))] for name, timings in results.items()])
    follow_execs(bench)
