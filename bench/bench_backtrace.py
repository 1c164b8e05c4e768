"""a backtrace of 16 frames without frame pointers; malloc with backtraces; and the tables for python3"""
import re
import time

from . import hits
from .common import SONDE, Bench, execute, expect, print_table, shell, spread

PYTHON = ["/usr/bin/python3", "-I", "-S", "-c", "pass"]


def run(bench: Bench) -> None:
    count = bench.scaled(1_000_000)
    plain = bench.compile("stacks.c", "stacks")
    unwinding = bench.compile("stacks.c", "stacks-libunwind", "-DWITH_LIBUNWIND", "-lunwind")

    def with_sonde(loop: str, events: int, *probes: str) -> hits.Sample:
        trace = bench.scratch()
        elapsed = execute(SONDE, "record", *(f"--probe={probe}" for probe in probes), "-o", trace,
                          "--blocking", "--", plain, loop, count).stdout
        expect("events recorded by Sonde", hits.count_with_sonde(trace), events)
        if events:
            first = shell('babeltrace2 "$1" | head -n 1 || true', trace)
            expect("the first backtrace", re.findall(r'"(\w+)" :.*_frames_length = (\d+)', first),
                   [("complete", "16")])
        return hits.Sample(int(elapsed) / count, hits.stream_bytes(trace) / count if events else None)

    def with_heaptrack() -> hits.Sample:
        result = execute("heaptrack", "-o", bench.scratch() / "heap", plain, "malloc", count)
        allocations = re.findall(r"^\s*allocations:\s+(\d+)", result.stderr, re.MULTILINE)
        expect("heaptrack saw every allocation", [int(number) >= count for number in allocations], [True])
        return hits.Sample(int(re.findall(r"^\d+$", result.stdout, re.MULTILINE)[0]) / count)

    hits.compare(bench, "hit", {
        hits.BASELINE: lambda: hits.untraced(plain, "call", count),
        "Sonde, recording $backtrace": lambda: with_sonde("call", count, "leaf $backtrace"),
        "libunwind's unw_backtrace, recording nothing": lambda: hits.untraced(unwinding, "call", count),
        "Sonde, rejecting by $caller": lambda: with_sonde("call", 0, 'leaf if $caller == "main"'),
    })
    print()
    hits.compare(bench, "malloc and free", {
        hits.BASELINE: lambda: hits.untraced(plain, "malloc", count),
        # printf() allocates once more.
        "Sonde": lambda: with_sonde("malloc", 2 * count + 1, "libc.so.6@malloc $arg1 $backtrace",
                                    "libc.so.6@free $arg1"),
        "heaptrack": with_heaptrack,
    })

    def start_python(fetch: str) -> float:
        trace = bench.scratch()
        began = time.monotonic()
        execute(SONDE, "record", "--probe", f"Py_RunMain {fetch}", "-o", trace, "--", *PYTHON)
        return 1000 * (time.monotonic() - began)

    # Both follow pointers and record an address, so that the tables make the difference.
    times = bench.repeat({"with": lambda: start_python("$backtrace"),
                          "without": lambda: start_python("+0(%rdi):x64")})
    print()
    print_table([["", "ms: median (range)"],
                 *([f"recording python3 {name} tables", spread(each)] for name, each in times.items())])
