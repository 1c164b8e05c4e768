"""`sonde report` and `sonde trace --summary`, held against sums that Python makes."""
import collections
import itertools
import json
import os
import random
import re
import subprocess

import pytest

from bench.common import PROGRAMS
from bench.lttng import LttngSession
from harness import SONDE, Running, parse_events, run
from made_traces import F64, S64, STRING, U64, X64, Event, Trace, members, random_trace
from terminal import Terminal

END = ("enum", 1, 0, [(b"return", 0), (b"unwound", 1), (b"tail_call", 2)])
CONTROL = "[\0-\t\v-\x1f\x7f-\x9f]"
Call = collections.namedtuple("Call", "name tid n duration own self")


def by_name(rows):
    return {row["name"]: row for row in rows}


def report_of(sonde, *arguments, **options):
    report = json.loads(sonde("report", "--json", *arguments, **options).stdout)
    return report | {"events": by_name(report["events"]), "functions": by_name(report["functions"])}


def check_durations(row, durations):
    durations = sorted(durations)
    assert row["calls"] - row["untimed"] == len(durations)
    assert (row["min_ns"], row["max_ns"], row["sum_ns"]) == (durations[0], durations[-1], sum(durations))
    for percent in 50, 90, 99:
        exact = durations[-(-len(durations) * percent // 100) - 1]
        assert row[f"p{percent}_ns"] == pytest.approx(exact, rel=0.01)
    for bar in row["histogram"]:
        assert bar["count"] == sum(bar["from_ns"] <= duration < bar["below_ns"] for duration in durations)
    assert sum(bar["count"] for bar in row["histogram"]) == len(durations)
    assert [call["duration_ns"] for call in row["slowest"]] == durations[:-6:-1]


def check_calls(row, calls):
    check_durations(row, [call.duration for call in calls])
    assert (row["total_ns"], row["self_ns"], row["exact"]) == (
        sum(call.own for call in calls), sum(call.self for call in calls), True)
    for slow in row["slowest"]:
        assert (slow["tid"], slow["arguments"]["n"], slow["duration_ns"]) in [call[1:4] for call in calls]


class Calls(Trace):
    """Functions are "paired", have "exits" only, or are "bare": with no duration, as system calls are."""

    def __init__(self, streams=1, **functions):
        super().__init__(streams)
        self.kinds, self.ids, self.calls, self.pending = functions, {}, [], []
        for name, kind in functions.items():
            id = self.ids[name] = 3 * len(self.ids)
            carried = members(n=S64) if kind == "exits" else []
            if kind != "exits":
                self.declare(id, f"{name}_entry", members(n=S64))
            self.declare(id + 1, f"{name}_exit",
                         [] if kind == "bare" else carried + members(duration_ns=U64, end=END))
            self.declare(id + 2, f"{name}_exit", carried + members(duration_ns=("optional", U64), end=END))

    def entry(self, time, name, n=0, tid=1):
        return Event(time, self.ids[name], [n], tid=tid)

    def exit(self, time, name, duration, n=0, tid=1):
        values = {"paired": [duration, 0], "exits": [n, duration, 0], "bare": []}[self.kinds[name]]
        return Event(time, self.ids[name] + 1, values, tid=tid)

    def unwound(self, time, name):
        return Event(time, self.ids[name] + 2, [(6, 0), 1], tid=1)

    def grow(self, rng, time, tid, depth):
        """A random call. Returns when it ended, its duration, and the time of each function within it."""
        name, n = rng.choice(list(self.kinds)), rng.randrange(1 << 40)
        is_bare = self.kinds[name] == "bare"
        if self.kinds[name] != "exits":
            self.pending.append(self.entry(time, name, n, tid))
        start = time = time + (0 if is_bare else rng.choice([1, 20, 5000]))
        inside, within = 0, collections.Counter()
        for _ in range(rng.randrange(4) if depth else 0):
            time, duration, times = self.grow(rng, time + rng.randint(10, 99), tid, depth - 1)
            inside += duration
            within += times
        time += int(2 ** rng.uniform(0, 30))
        duration = time - start
        self.calls.append(Call(name, tid, n, duration, duration - within[name], duration - inside))
        within[name] = duration
        time += 0 if is_bare else rng.randrange(5)
        self.pending.append(self.exit(time, name, duration, n, tid))
        return time, duration, within

    def report(self, sonde, build, *options):
        self.write(build, sonde.home / "trace")
        return report_of(sonde, "trace", *options)


def forest(seed, threads=5, **functions):
    rng, trace = random.Random(seed), Calls(2, **functions)
    for tid in range(1, threads + 1):
        time = 0
        for _ in range(12):
            time = trace.grow(rng, time + 10, tid, 4)[0]
    streams = [[], []]
    for event in sorted(trace.pending, key=lambda event: event.time):
        rng.choice(streams).append(event)
    for number, events in enumerate(streams):
        trace.packet(events, number)
    return trace


@pytest.mark.parametrize("kinds", ["paired paired paired", "exits exits exits", "bare bare bare",
                                   "paired exits bare"])
def test_times_are_exact_with_recursion_and_threads(sonde, build, kinds):
    trace = forest(kinds, **dict(zip("fgh", kinds.split())))
    functions = trace.report(sonde, build)["functions"]
    assert functions.keys() == set("fgh")
    for name, row in functions.items():
        check_calls(row, [call for call in trace.calls if call.name == name])
    for group in report_of(sonde, "trace", "--by", "tid")["functions"]["g"]["groups"]:
        check_calls(group, [call for call in trace.calls if call[:2] == ("g", group["value"])])


@pytest.mark.parametrize("delay", [0, 15000])
def test_a_coroutine_never_gets_the_arguments_of_another(sonde, build, delay):
    """Five calls begin, and end out of order. The first exit may be written late."""
    trace = Calls(f="paired")
    began = [10000 * n for n in range(1, 6)]
    events = [trace.entry(time, "f", n) for n, time in enumerate(began)]
    durations = {}
    for turn, n in enumerate([1, 2, 4, 3, 0], 1):
        durations[1000000 * turn - began[n]] = n
        events.append(trace.exit(1000000 * turn + delay * (turn == 1), "f", 1000000 * turn - began[n]))
    trace.packet(events)
    row = trace.report(sonde, build)["functions"]["f"]
    assert row["calls"] == 5 and (delay or not row["unfinished"])
    known = {call["duration_ns"]: call["arguments"]["n"] for call in row["slowest"] if call["arguments"]}
    assert known.items() <= durations.items() and (delay or 0 in known.values())


def test_selectors_choose_calls_and_keep_their_self_time(sonde, build):
    trace = forest(1, f="paired", g="paired")
    report = trace.report(sonde, build, "--event", "f_exit")
    assert list(report["events"]) == ["f_exit"] and list(report["functions"]) == ["f"]
    check_calls(report["functions"]["f"], [call for call in trace.calls if call.name == "f"])
    for text, test in [("duration_ns > 99999", lambda call: call.duration > 99999),
                       ("n & 1", lambda call: call.n & 1)]:
        row = report_of(sonde, "trace", "--filter", text)["functions"]["g"]
        calls = [call for call in trace.calls if call.name == "g" and test(call)]
        check_durations(row, [call.duration for call in calls])
        assert (row["self_ns"], row["unfinished"]) == (sum(call.self for call in calls), 0)
    assert report_of(sonde, "trace", "--pid", "5")["count"] == 0
    late = report_of(sonde, "trace", "--begin", "1s", "--end", "9s")
    assert late["count"] == sum(10**9 <= event.time <= 9 * 10**9 for event in trace.pending)
    assert not late["functions"]["f"]["exact"]


def test_exits_alone_with_thousands_of_calls_inside(sonde, build):
    trace, events = Calls(outer="exits", inner="exits"), []
    for start in range(0, 10**6, 10**5):
        events += [trace.exit(start + 10 * i, "inner", 7) for i in range(2, 902)]
        events.append(trace.exit(start + 20000, "outer", 19995))
    trace.packet(events)
    row = trace.report(sonde, build)["functions"]["outer"]
    assert (row["self_ns"], row["exact"]) == (10 * (19995 - 900 * 7), True)


def test_a_call_that_begins_in_a_merged_run_is_approximate(sonde, build):
    trace = Calls(outer="exits", inner="exits")
    inner = [trace.exit(10 * i, "inner", 7) for i in range(1, 2001)]
    trace.packet(inner + [trace.exit(20001, "outer", 10000)])
    row = trace.report(sonde, build)["functions"]["outer"]
    assert not row["exact"] and row["self_ns"] == pytest.approx(3000, rel=0.01)
    assert "~" in sonde("report", "trace").stdout


def test_unwound_calls_have_no_time_and_pair_with_nothing(sonde, build):
    trace = Calls(f="paired", g="paired")
    entry, exit = trace.entry, trace.exit
    # The outer f catches what the inner one throws. The late exit comes during another call of f.
    trace.packet([entry(0, "f", 1), entry(10000, "f", 2), entry(20000, "g", 3), exit(20500, "g", 490),
                  exit(30000, "f", 29990), entry(40000, "f", 4), trace.unwound(41000, "f"),
                  exit(42000, "f", 1990), entry(50000, "g", 5), trace.unwound(51000, "g"),
                  entry(51000, "g", 6), exit(51100, "g", 90), entry(60000, "g", 7)])
    f, g = trace.report(sonde, build)["functions"].values()
    check_calls(f, [Call("f", 1, 1, 29990, 29990, 29500), Call("f", 1, 4, 1990, 1990, 1990)])
    check_calls(g, [Call("g", 1, 3, 490, 490, 490), Call("g", 1, 6, 90, 90, 90)])
    assert [(row["calls"], row["unwound"], row["unfinished"]) for row in (f, g)] == [(3, 1, 0), (3, 1, 1)]


def test_a_loss_never_gives_a_call_the_entry_of_another(sonde, build):
    trace = Calls(main="paired", f="paired", g="bare")
    entry, exit = trace.entry, trace.exit
    trace.packet([entry(0, "main", 1), entry(100, "f", 2), entry(200, "g", 3)])
    trace.packet([exit(90000, "g", 0), exit(91000, "f", 5000), exit(99000, "main", 98990)], lost=4)
    report = trace.report(sonde, build)
    main, f, g = report["functions"].values()
    assert (main["slowest"][0]["arguments"], main["self_ns"], main["exact"]) == ({"n": 1}, 93990, False)
    assert (f["slowest"][0]["arguments"], f["max_ns"]) == (None, 5000)
    assert (g["calls"], g["untimed"], g["max_ns"]) == (1, 1, None)
    assert report["lost"] == 4 and [(loss["cpu"], loss["count"]) for loss in report["losses"]] == [(0, 4)]
    assert "4 lost" in sonde("report", "trace").stdout


def test_self_time_stays_within_the_total_after_a_loss(sonde, build):
    trace = Calls(f="paired")
    trace.packet([trace.entry(0, "f")])
    trace.packet([trace.entry(9000, "f"), trace.exit(9500, "f", 490)], lost=1)
    trace.packet([trace.exit(50000, "f", 1000)], lost=1)
    row = trace.report(sonde, build)["functions"]["f"]
    assert (row["total_ns"], row["self_ns"]) == (1490, 1490)


def test_memory_is_bounded_however_many_threads_and_values(sonde, build):
    trace, count = Calls(main="paired", f="paired"), 60000
    events = [trace.entry(0, "main", 7)]
    for i in range(1, count + 1):
        events += [trace.entry(100 * i, "f", i, tid=i + 1), trace.exit(100 * i + 50, "f", 40, tid=i + 1)]
    trace.packet(events + [trace.exit(10**8, "main", 10**8 - 1)])
    trace.write(build, sonde.home / "trace")
    result = run(build(PROGRAMS / "stopwatch.c"), SONDE, "report", "--json", "--by=n", sonde.home / "trace")
    assert int(result.stderr.split()[-1]) < 48 << 10
    main, f = json.loads(result.stdout)["functions"]
    assert main["slowest"][0]["arguments"] == {"n": 7} and f["self_ns"] == 40 * count
    *named, other = f["groups"]
    assert [(group["value"], group["calls"]) for group in named] == [(n, 1) for n in range(1, 1001)]
    assert (other["other"], other["calls"]) == (True, count - 1000)
    assert re.search(r"\n  other +59,990 ", sonde("report", "--by", "n", "trace").stdout)


@pytest.mark.parametrize("kind", [S64, STRING])
def test_frequent_values_are_exact_or_bounded(sonde, build, kind):
    rng, trace, count = random.Random(5), Trace(), 20000
    columns = {"few": [int(rng.paretovariate(0.5)) % 1000 for _ in range(count)],
               "early": [-1 if i % 9 == 0 else i for i in range(count)],
               "late": [i % 3 if i > count // 2 and i % 2 else i + 9 for i in range(count)],
               "unique": list(range(count))}
    trace.declare(0, "tick", members(**dict.fromkeys(columns, kind)))
    trace.packet([Event(1000 * i, 0, [b"%d" % value if kind == STRING else value for value in values])
                  for i, values in enumerate(zip(*columns.values()))])
    trace.write(build, sonde.home / "trace")
    tick = report_of(sonde, "trace")["events"]["tick"]
    assert tick["per_second"] == pytest.approx(count / ((count - 1) * 1e-6))
    fields = by_name(tick["fields"])
    for name, field in fields.items():
        truth = collections.Counter(columns[name])
        assert (field["count"], field["distinct"]) == (count, len(truth) if name == "few" else None)
        for value in field["values"]:
            most = value["count"] if value["exact"] else value["at_most"]
            assert value["count"] <= truth[int(value["value"])] <= most <= value["count"] + count // 100
    assert [value["count"] for value in fields["few"]["values"]] == [
        times for _, times in collections.Counter(columns["few"]).most_common(10)]
    assert [(int(value["value"]), value["exact"]) for value in fields["early"]["values"]] == [(-1, True)]
    assert {(int(value["value"]), value["exact"]) for value in fields["late"]["values"]} == {
        (0, False), (1, False), (2, False)}
    assert not fields["unique"]["values"] and sonde("report", "trace").stdout.count(">=") == 3


@pytest.mark.parametrize("seed", range(4))
def test_any_trace_is_counted_and_stays_text(sonde, build, seed):
    trace = random_trace(random.Random(seed))
    trace.write(build, sonde.home / "trace")
    events = trace.expected_json()
    report = report_of(sonde, "trace", "--by", "cpu")
    assert report["lost"] == sum(event["fields"]["count"] for event in events if event["pid"] is None)
    assert {(name, group["value"]): group["count"] for name, row in report["events"].items()
            for group in row["groups"]} == collections.Counter(
                (event["name"], event["cpu"]) for event in events if event["pid"] is not None)
    for options in ["--json"], ["--top", "99"]:
        printed = subprocess.check_output([SONDE, "report", *options, sonde.home / "trace"]).decode("utf-8")
        assert not re.search(CONTROL, printed)


def shop():
    trace = Trace()
    item = ("struct", members(label=("optional", STRING), price=F64))
    trace.declare(0, "sell_entry", members(item=item), context=members(procname=STRING))
    trace.declare(1, "sell_exit", members(retval=X64, duration_ns=U64, end=END))
    labels = [(0, b"tea"), (0, b"\x1b[2J<b>"), (0, b"tea"), (2, b"")]
    trace.packet([event for i, label in enumerate(labels) for event in (
        Event(10**8 * i, 0, [[label, 2.5]], [b"shop"]),
        Event(10**8 * i + 1500 * 2**i, 1, [i // 3, 1500 * 2**i, 0]))])
    return trace


def test_the_text(sonde, build):
    shop().write(build, sonde.home / "trace")
    assert sonde("report", "trace", "--by", "item.label").stdout == r'''8 events in 300.0ms, 26.7/s; 0 lost

Function                   Calls   Total    Self     p50     p99     Max
sell                           4  22.5us  22.5us  2.99us  12.0us  12.0us
  item.label="tea"             2  7.50us  7.50us  1.50us  6.00us  6.00us
  item.label="\x1b[2J<b>"      1  3.00us  3.00us  3.00us  3.00us  3.00us

Event                      Count    Rate
sell_entry                     4  13.3/s
  item.label="tea"             2  6.67/s
  item.label="\x1b[2J<b>"      1  3.33/s
sell_exit                      4  13.3/s

sell
  1.02us  to  2.04us  1  ########################################
  2.04us  to  4.09us  1  ########################################
  4.09us  to  8.19us  1  ########################################
  8.19us  to  16.3us  1  ########################################
  Slowest         At  Thread
   12.0us  0.300000s      72  item={label=<bad address>, price=2.5}  -> retval=0x1
   6.00us  0.200000s      72  item={label="tea", price=2.5}          -> retval=0x0
   3.00us  0.100000s      72  item={label="\x1b[2J<b>", price=2.5}   -> retval=0x0
   1.50us  0.000000s      72  item={label="tea", price=2.5}          -> retval=0x0

sell_entry
  item.label     2   50.0%  "tea"
                 1   25.0%  "\x1b[2J<b>"
                            (2 values, 1 missing)
  item.price     4  100.0%  2.5
  $ctx.procname  4  100.0%  "shop"

sell_exit
  retval  3   75.0%  0x0
          1   25.0%  0x1
  end     4  100.0%  return
'''


def test_grouping_by_a_context_or_the_host_and_bad_options(sonde, build):
    shop().write(build, sonde.home / "trace")
    for by, value in ("procname", "shop"), ("$ctx.procname", "shop"), ("pid", 71), ("vtid", 72), (
            "host", os.uname().nodename):
        group, = report_of(sonde, "trace", "--by", by)["events"]["sell_entry"]["groups"]
        assert (group["value"], group["count"]) == (value, 4)
    for options, said in [(["--by", "retvl"], "nearest: retval"), (["--by", "item"], "name one of its parts"),
                          (["--by", "a +"], "is not a field"),
                          (["--by", "a,b,c", "--by", "d,e"], "limit is 4"), (["--top", "x"], "--top")]:
        result = sonde("report", "trace", *options, status=1)
        assert said in result.stderr and not result.stdout


def test_a_cut_trace_gives_every_intact_event(sonde, build):
    shop().write(build, sonde.home / "trace")
    stream = sonde.home / "trace" / "cpu0"
    os.truncate(stream, stream.stat().st_size - 5)
    result = sonde("report", "--json", "trace", status=1)
    assert re.search(r"trace/cpu0: damaged at offset \d+", result.stderr)
    report = json.loads(result.stdout)
    assert (report["version"], report["count"], report["damaged"]) == (1, 7, 1)
    assert (report["functions"][0]["calls"], report["functions"][0]["unfinished"]) == (3, 1)


def test_a_program_with_recursion_tail_calls_and_longjmp(sonde, build):
    names = ["work", "turn", "leave", "down", "tail", "leaf"]
    sources = itertools.chain(*(["--function", f"{name} n=$arg1:s64"] for name in names))
    recorded = sonde.record(*sources, "--blocking", "--", build("report/tree.c"))
    stacks, calls = collections.defaultdict(list), collections.defaultdict(list)
    for event in recorded.events:
        (name, part), stack = event["name"].split("_"), stacks[event["tid"]]
        duration = event["fields"].get("duration_ns")
        if part == "entry" and not (name == "leave" and event["fields"]["n"] % 2):
            stack.append((event["fields"]["n"], collections.Counter()))
        elif duration is not None:
            n, within = stack.pop()
            calls[name].append(Call(name, event["tid"], n, duration, duration - within[name],
                                    duration - within["all"]))
            within["all"] = within[name] = duration
            if stack:
                stack[-1][1].update(within)
    functions = report_of(sonde, recorded.trace)["functions"]
    assert [len(calls[name]) for name in names] == [6, 120, 60, 1800, 960, 1080]
    assert functions["leave"]["unwound"] + functions["leave"]["unfinished"] == 60
    for name in names:
        check_calls(functions[name], calls[name])


@pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")
def test_system_calls_are_timed_by_their_events(sonde):
    recorded = sonde.record("--syscall", "write", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=77",
                            "count=200", "status=none")
    times = [event["elapsed_ns"] for event in recorded.events]
    durations = [end - start for start, end in zip(times[::2], times[1::2], strict=True)]
    row = report_of(sonde, recorded.trace, "--by", "count")["functions"]["syscall_write"]
    check_durations(row, durations)
    assert row["self_ns"] == sum(durations)
    group, = [group for group in row["groups"] if group["value"] == 77]
    assert (group["calls"], group["slowest"][0]["results"]) == (200, {"ret": 77})


def test_a_trace_made_by_lttng(sonde, build, tmp_path):
    program = build(PROGRAMS / "hits.c", "-DWITH_LTTNG", "-I", str(PROGRAMS), "-llttng-ust", "-ldl")
    with LttngSession(tmp_path, ["bench:*", "lttng_ust_statedump:*"], ["procname"]) as session:
        run(*session.prefix, program, "pair", 500, env=session.environment)
    events = report_of(sonde, session.trace)["events"]
    assert {name: row["count"] for name, row in events.items()} == collections.Counter(
        re.findall(r" (\w+:\w+): ", run("babeltrace2", session.trace).stdout))
    fields = by_name(events["bench:pair"]["fields"])
    assert fields["first"]["distinct"] == 500
    assert fields["$ctx.procname"]["values"] == [{"value": "hits", "count": 500, "exact": True}]


def test_a_summary_off_a_terminal_comes_once(sonde, build):
    command = ["--function", "handle line=$arg1:string", "--", build("report/tree.c"), "ask"]
    printed = sonde("trace", "--summary", *command, input="a b a", status=3).stdout
    assert printed.count("6 events") == 1 and not re.search(CONTROL, printed)
    sonde("trace", "--summary", "--format", "json", "--by", "line", "-o", "out", *command, input="a b a",
          status=3)
    report, = parse_events((sonde.home / "out").read_text())
    assert {group["value"]: group["calls"] for group in report["functions"][0]["groups"]} == {"a": 2, "b": 1}
    assert [path.name for path in sonde.home.rglob("*") if path.is_file()] == ["out"]
    assert "no event has the field 'nil'" in sonde("trace", "--summary", "--by", "nil", *command,
                                                   status=3).stderr
    assert not sonde("trace", "--summary", "--function", "nowhere", *command, status=125).stdout
    assert "add --summary" in sonde("trace", "--by", "pid", *command, status=125).stderr
    assert "sonde report" in sonde("record", "--summary", *command, status=125).stderr


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_summary_is_refreshed_in_place_and_spares_the_commands_output(sonde, build, no_colour):
    terminal = Terminal()
    with Running(SONDE, "trace", "--summary", "--function", "handle", "--", build("report/tree.c"), "ask",
                 stdout=terminal.slave, stderr=terminal.slave,
                 env=sonde.env | {"TERM": "xterm", "NO_COLOR": no_colour}) as tracer:
        for count in 1, 2:
            print(f"word{count}", file=tracer.stdin, flush=True)
            assert terminal.wait_for(rf"\nhandle +{count} ").count("Function") == 1
        tracer.finish(status=3)
    shown = terminal.wait_for("4 recorded")
    os.close(terminal.master)
    os.close(terminal.slave)
    assert re.search(r"^handled word1\nhandled word2\n4 events in ", shown, re.MULTILINE)
    assert shown.count("Function") == 1 and terminal.screen.margins in (None, (0, 49))
    assert bool(re.search(rb"\x1b\[[\d;]*m", terminal.raw)) != bool(no_colour)
