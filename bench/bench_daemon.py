"""the daemon with 200 traced processes and 1,000 probes in one session"""
import contextlib
import json
import os
import pathlib
import re
import subprocess
import time

from .common import SONDE, Bench, Word, execute, expect, print_table, shell, spread


def memory_beside_buffers(pid: int) -> float:
    """Resident megabytes."""
    mappings = re.findall(r"^[0-9a-f]+-[0-9a-f]+ (.*)\n(?:.*\n)*?Rss: +(\d+) kB",
                          pathlib.Path(f"/proc/{pid}/smaps").read_text(), re.MULTILINE)
    return sum(int(size) for name, size in mappings if "sonde-buffers" not in name) / 1024


def peak_memory(pid: int) -> float:
    return int(pathlib.Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def idle_share(pid: int, seconds: float) -> float:
    """Percent of one core, by the clock that clock_getcpuclockid() names."""
    clock = ~pid << 3 | 2
    used, began = time.clock_gettime(clock), time.monotonic()
    time.sleep(seconds)
    return 100 * (time.clock_gettime(clock) - used) / (time.monotonic() - began)


def measure(bench: Bench, program: pathlib.Path, process_count: int, probe_count: int) -> dict[str, float]:
    home = bench.scratch()
    environment = {**os.environ, "SONDE_HOME": str(home), "SONDE_RUNDIR": str(home / "run")}

    def sonde(*arguments: Word) -> float:
        began = time.monotonic()
        execute(SONDE, *arguments, environment=environment)
        return time.monotonic() - began

    with contextlib.ExitStack() as cleanup:
        pipes = []
        for _ in range(process_count):
            process = cleanup.enter_context(
                subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
            assert process.stdin and process.stdout
            expect("a program's first line", process.stdout.readline(), b"ready\n")
            pipes.append((process.stdin, process.stdout))
        cleanup.callback(sonde, "daemon", "--stop")
        sonde("create", "--output", home / "trace")
        pid = int((home / "run" / "daemon.lock").read_text())
        sonde("enable-channel", "-u", "channel0", "--blocking-timeout=inf")
        enabling = sum(sonde("enable-event", "-u", f"f{number:03}", f"--probe={program}@f{number:03} number")
                       for number in range(probe_count))
        figures = {"enable-event, each (ms)": 1000 * enabling / probe_count, "start (s)": sonde("start")}
        for to_program, from_program in pipes:
            to_program.write(b"\n")
            expect("a program's sum", from_program.readline(), b"3000\n")
        figures["list (s)"] = sonde("list", "--json")
        figures["idle (% of a core)"] = idle_share(pid, 0.2 if bench.is_quick else 10)
        figures["memory beside the buffers (MB)"] = memory_beside_buffers(pid)
        figures["destroy (s)"] = sonde("destroy")
        figures["peak memory with the buffers (MB)"] = peak_memory(pid)
    events = [json.loads(line)
              for line in shell('"$@"', SONDE, "view", "--format", "json", home / "trace").splitlines()]
    expect("events", len(events), process_count * probe_count)
    expect("different events", len({(event["pid"], event["name"]) for event in events}), len(events))
    return figures


def run(bench: Bench) -> None:
    process_count, probe_count = (4, 10) if bench.is_quick else (200, 1000)
    program = bench.compile("sleeper.c", "sleeper", "-g")
    runs = [measure(bench, program, process_count, probe_count)
            for _ in range(1 if bench.is_quick else min(bench.runs, 3))]
    print_table([["", "median (range)"],
                 *([name, spread([figures[name] for figures in runs], 2)] for name in runs[0])])
    print(f"\n  {process_count} processes, each with {probe_count:,} probes; every probe fired once in each.")
