"""counting in the process with `sonde stat`, beside recording the same hits, and beside bpftrace"""
import functools
import json
import os
import pathlib
import re
import statistics
from collections.abc import Callable
from typing import NamedTuple

from . import hits
from .bench_tracepoint import link_with
from .common import ROOT, SONDE, Bench, execute, expect, print_table, private_mounts, spread

KEYS = 64
KEY = "take key=$arg1:s64"


class Times(NamedTuple):
    """Nanoseconds for each turn of the loop."""
    elapsed: float
    busy: float


class Case(NamedTuple):
    loop: str
    source: list[str]
    table: list[str]
    events: int  # that a recording has for each turn
    script: str | None  # the same for bpftrace, which leaves the count of each key in @n


CASES = {
    "a count by an integer": Case("one", ["--probe", KEY], ["--by", "key"], 1,
                                  "uprobe:PROGRAM:take { @n[arg0] = count(); }"),
    "a count by a string on the heap": Case("one", ["--probe", "take key=$arg2:string"], ["--by", "key"], 1,
                                            "uprobe:PROGRAM:take { @n[str(arg1)] = count(); }"),
    "a histogram of a call's durations": Case(
        "one", ["--function", "take"], ["--hist", "duration_ns"], 2,
        "uprobe:PROGRAM:take { @start[tid] = nsecs; }"
        "uretprobe:PROGRAM:take { @times = hist(nsecs - @start[tid]); @n[0] = count(); }"),
    "the same, by an integer argument": Case(
        "one", ["--function", KEY], ["--by", "key", "--hist", "duration_ns"], 2,
        "uprobe:PROGRAM:take { @start[tid] = nsecs; @key[tid] = arg0; }"
        "uretprobe:PROGRAM:take { @times[@key[tid]] = hist(nsecs - @start[tid]); @n[0] = count(); }"),
    "a static tracepoint's count by an integer": Case("event", ["--event", "bench:take"], ["--by", "key"], 1,
                                                      None),
}
FIRST = next(iter(CASES.values()))


def times_of(printed: str, count: int) -> Times:
    line = re.search(r"^(\d+) (\d+)$", printed, re.MULTILINE)
    expect("the program has printed its times", bool(line), True)
    assert line
    return Times(int(line[1]) / count, int(line[2]) / count)


def untraced(program: pathlib.Path, loop: str, count: int) -> Times:
    return times_of(execute(program, loop, count).stdout, count)


def counted(bench: Bench, program: pathlib.Path, case: Case, count: int) -> Times:
    output = bench.scratch() / "table.json"
    printed = execute(SONDE, "stat", *case.source, *case.table, "--top", KEYS, "--format", "json",
                      "-o", output, "--", program, case.loop, count).stdout
    table = json.loads(output.read_text())
    (event,) = table["events"]
    total = count * (2 if case.loop == "two" else 1)
    groups = KEYS if "--by" in case.table else 1
    expect("losses, and hits counted as other", [table["lost"], event["other"]], [0, 0])
    expect("the counts", [group["count"] for group in event["groups"]], [total // groups] * groups)
    return times_of(printed, count)


def recorded(bench: Bench, program: pathlib.Path, case: Case, count: int) -> Times:
    trace = bench.scratch()
    printed = execute(SONDE, "record", *case.source, "-o", trace, "--blocking",
                      "--", program, case.loop, count).stdout
    expect("events recorded", hits.count_with_sonde(trace), case.events * count)
    return times_of(printed, count)


def with_bpftrace(program: pathlib.Path, script: str, count: int) -> Times:
    """Needs root. Its uprobes are on the program that was just built, and in the process that it starts."""
    printed = execute(*private_mounts(), "bpftrace", "-e", script.replace("PROGRAM", str(program)),
                      "-c", f"{program} one {count}").stdout
    expect("hits counted by bpftrace", sum(map(int, re.findall(r"^@n\[.*\]: (\d+)$", printed, re.M))), count)
    return times_of(printed, count)


def whole_rounds(count: int) -> int:
    """So that every key gets the same count."""
    return -(-count // KEYS) * KEYS


def compare_costs(bench: Bench, program: pathlib.Path) -> None:
    count = whole_rounds(bench.scaled(5_000_000))
    rows = [["ns per hit or call: median (range)", "sonde stat", "sonde record", "times", "bpftrace",
             "times"]]
    for name, case in CASES.items():
        ways: dict[str, Callable[[], Times]] = {
            hits.BASELINE: functools.partial(untraced, program, case.loop, count),
            "stat": functools.partial(counted, bench, program, case, count),
            "record": functools.partial(recorded, bench, program, case, count)}
        if case.script and os.geteuid() == 0:
            ways["bpftrace"] = functools.partial(with_bpftrace, program, case.script, count // 100)
        results = bench.repeat(ways)
        baseline = statistics.median(times.elapsed for times in results.pop(hits.BASELINE))
        ours, *others = ([times.elapsed - baseline for times in samples] for samples in results.values())
        row = [name, spread(ours)]
        for costs in others:
            row += [spread(costs), f"{statistics.median(costs) / statistics.median(ours):.1f}"]
        rows.append(row + [""] * (len(rows[0]) - len(row)))
    print_table(rows)
    print("\n  Net of the untraced loop. The hits of every run were counted.")
    if os.geteuid() != 0:
        print("  bpftrace needs root, and is left out.")


def compare_threads(bench: Bench, program: pathlib.Path) -> None:
    count = whole_rounds(bench.scaled(50_000_000))
    results = bench.repeat({
        "one thread": lambda: counted(bench, program, FIRST, count),
        "two threads": lambda: counted(bench, program, FIRST._replace(loop="two"), count)})
    rows = [["a count by an integer, ns per turn: median (range)", "elapsed", "times one's",
             "the thread's CPU time", "times one's"]]
    for name, samples in results.items():
        rows.append([name])
        for ours, first in zip(zip(*samples), zip(*results["one thread"])):
            rows[-1] += [spread(ours), f"{statistics.median(ours) / statistics.median(first):.2f}"]
    print_table(rows)


def run(bench: Bench) -> None:
    program = bench.compile("counts.c", "counts", "-pthread", f"-I{ROOT}/include",
                            *link_with("tracepoint", "sonde"))
    compare_costs(bench, program)
    print()
    compare_threads(bench, program)
    count = whole_rounds(bench.scaled(500_000_000))
    elapsed = counted(bench, program, FIRST._replace(loop="two"), count).elapsed * count
    print(f"\n  Two threads made {2 * count:,} hits in {elapsed / 1e9:.1f} s, with no --blocking. "
          "Each key had its exact count.")
