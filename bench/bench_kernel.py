"""a system call's entry and exit, recorded through the kernel; needs root"""
import functools
import os
import pathlib
import re
import shlex
import sys

from . import hits
from .common import ROOT, SONDE, Bench, execute, expect, private_mounts, shell

BUFFER_KB = 16384  # for each CPU: Sonde's default
IN_GUEST = "BENCH_IN_GUEST"
INSTANCE = f"bench_{os.getpid()}"


def with_sonde(bench: Bench, program: pathlib.Path, loop: str, call: str, count: int) -> hits.Sample:
    trace = bench.scratch()
    elapsed = int(execute(*private_mounts(), SONDE, "record", "--syscall", call, "-o", trace,
                          "--", program, loop, count).stdout)
    expect("events recorded by Sonde", hits.count_with_babeltrace(trace), 2 * count)
    return hits.Sample(elapsed / count, hits.stream_bytes(trace) / count)


def with_trace_cmd(bench: Bench, program: pathlib.Path, loop: str, call: str, count: int) -> hits.Sample:
    """In an instance of its own, for that process alone, and with the clock that Sonde uses in the guest."""
    data = bench.scratch() / "trace.dat"
    printed = execute(*private_mounts(), "trace-cmd", "record", "-q", "-o", data, "-B", INSTANCE,
                      "-b", BUFFER_KB, "-C", "mono",
                      "-e", f"syscalls:sys_enter_{call}", "-e", f"syscalls:sys_exit_{call}",
                      "-F", program, loop, count).stdout
    recorded = shell('trace-cmd report -R -i "$1" 2>/dev/null | grep -c "sys_e.*_$2:"', data, call)
    expect("events recorded by trace-cmd", int(recorded), 2 * count)
    elapsed = int(re.findall(r"^\d+$", printed, re.MULTILINE)[0])
    return hits.Sample(elapsed / count, data.stat().st_size / count)


def with_no_reader(bench: Bench, program: pathlib.Path, loop: str, call: str, count: int) -> hits.Sample:
    """What the kernel itself takes, with the default settings and a buffer that holds everything."""
    script = pathlib.Path(__file__).with_name("instance.sh")
    elapsed, events = execute(*private_mounts(), script, bench.scratch(), INSTANCE, call,
                              program, loop, count).stdout.split()
    expect("events recorded by the kernel", int(events), 2 * count)
    return hits.Sample(int(elapsed) / count)


def run_in_guest() -> None:
    """trace-cmd changes settings of the whole kernel, such as kernel.ftrace_enabled, so it gets its own."""
    print("  Beside trace-cmd, in an emulated machine:\n", flush=True)
    script = f"""cd {shlex.quote(str(ROOT))}
                 {IN_GUEST}=1 SONDE=/run/bin/sonde python3 -B -m bench --runs 5 kernel"""
    printed = execute(sys.executable, ROOT / "tests/support/guest.py", script).stdout
    print(printed.split("\n\n", 2)[2], end="")


def run(bench: Bench) -> None:
    if os.geteuid():
        print("  Not run here: it needs root.\n")
    else:
        compare(bench)
    if not bench.is_quick and IN_GUEST not in os.environ:
        run_in_guest()


def compare(bench: Bench) -> None:
    program = bench.compile("system_calls.c", "system_calls")
    count = bench.scaled(10_000 if IN_GUEST in os.environ else 500_000)
    tools = {"Sonde": with_sonde, "tracefs, with no reader": with_no_reader}
    if IN_GUEST in os.environ:
        tools = {"Sonde": with_sonde, "trace-cmd record": with_trace_cmd}
    for loop, call in ("write", "pwrite64"), ("path", "chdir"):
        ways = {hits.BASELINE: functools.partial(hits.untraced, program, loop, count)}
        for name, tool in tools.items():
            ways[name] = functools.partial(tool, bench, program, loop, call, count)
        hits.compare(bench, call, ways)
        print()
