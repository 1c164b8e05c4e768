"""What the real LTTng records of the providers in programs/lttng."""
import concurrent.futures
import dataclasses
import os
import pathlib
import re
import shlex

from bench.lttng import LttngSession
from harness import PROGRAMS, run

SOURCES = PROGRAMS / "lttng"
EVERYTHING = ["shop:*", "com_example_odd:*", "empty:*", "lttng_ust_trace*"]
# Events from several CPUs would leave babeltrace2 2.0 showing an earlier event's text for an empty one.
ON_ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]

# The `enable-event -u` commands of a session.
RULES = [
    ["shop:order_*"],
    ["'*:n*s'", "shop:ten,shop:lists"],
    ["'shop:*' -x shop:numbers,shop:order_p*d"],
    ["'shop:*' --loglevel TRACE_INFO"],
    ["'shop:*' --loglevel-only TRACE_DEBUG_LINE", "'lttng_ust_tracelog:*' --loglevel TRACE_NOTICE"],
    ["shop:numbers --filter 'n < 0 || u8 == 20'"],
    ["shop:numbers --filter 'hidden == 30'", "com_example_odd:only_hidden --filter 'n == 1'"],
    ["shop:numbers --filter 'real > 0.5 && hidden_real < 20.0'"],
    ["shop:numbers --filter 'network == 16777216 || size == 20 || hidden_size == 100'"],
    ["shop:numbers --filter 'n > 15'", "shop:numbers --filter 'n > 1'"],
    ["'shop:*' --filter 'item == \"t*\"'"],
    ["shop:lists --filter 'hidden_text == \"reen*\"'", "shop:lists --filter 'array_text == \"none\"'"],
    ["lttng_ust_tracef:event --filter 'msg == \"*tea\"'"],
    ["shop:lists --filter 'sequence[1] == 15'", "shop:lists --filter 'hidden_array[0] == 7'"],
    ["shop:order_placed --filter '$ctx.procname == \"app\" && id == 2'"],
]


def payloads(trace):
    """Each event's level, name and fields, as babeltrace2 prints them."""
    shown = run("babeltrace2", "--fields=loglevel", "--no-delta", trace)
    assert shown.stderr == ""
    return [re.sub(r"^\S+ |\{ cpu_id = \d+ \}, ", "", line) for line in shown.stdout.splitlines()]


def play_rules(tool, folder, command, numbers):
    """Runs the command once, under a session for each of those RULES. Returns their traces."""
    traces = [folder / f"rules-{number}" for number in numbers]
    for trace, number in zip(traces, numbers):
        tool("create", trace.name, f"--output={trace}")
        for rule in RULES[number]:
            tool("enable-event", "-u", *shlex.split(rule))
        tool("start")
    command()
    with concurrent.futures.ThreadPoolExecutor(len(traces)) as pool:  # lttng naps in each
        list(pool.map(lambda trace: tool("destroy", trace.name), traces))
    return traces


@dataclasses.dataclass
class Reference:
    program: pathlib.Path
    payloads: list[str]
    by_rules: list[list[str]]


def record_reference(folder):
    """Builds main.c against the real LTTng-UST, and records it with LTTng."""
    run("gcc", "-I.", "main.c", "define.c", "probes.c", "-llttng-ust", "-o", folder / "app", cwd=SOURCES)
    with LttngSession(folder, EVERYTHING) as session:
        command = [*session.prefix, *ON_ONE_CPU, folder / "app"]
        traces = play_rules(session.lttng, folder, lambda: run(*command, env=session.environment),
                            range(len(RULES)))
    found = Reference(folder / "app", payloads(session.trace), list(map(payloads, traces)))
    assert len(found.payloads) == 27 and all(found.by_rules)
    return found
