"""The tables of `sonde stat` and `sonde report`, held against sums that Python makes."""
import collections
import json
import math
import os
import random
import re
import signal

import pytest

from harness import SONDE, Running, parse_events, run
from made_traces import F64, S64, STRING, U64, X64, Event, Trace, members
from terminal import Terminal

ODD_TEXTS = [b'say "hi"', b"two\nlines", b"back\\slash", b"a;b c", b"\xff", b"\xfe", b'"\\xff"', "é".encode()]


def tables(sonde, *options):
    line, = parse_events(sonde("report", "trace", "--format", "json", *options).stdout)
    return {table["name"]: table for table in line["events"]}


def by_key(table):
    return {tuple(group["key"].values()): group for group in table["groups"]}


def write(sonde, build, events, lost_before=None, **classes):
    """An event is (class, values) or (class, values, pid, tid), and comes 10 ns after the one before."""
    trace, ids = Trace(), {name: id for id, name in enumerate(classes)}
    for name, fields in classes.items():
        trace.declare(ids[name], name, members(**fields))
    made = [Event(10 * i, ids[name], values, [], *thread) for i, (name, values, *thread) in enumerate(events)]
    trace.packet(made[:lost_before])
    if lost_before:
        trace.packet(made[lost_before:], lost=1)
    trace.write(build, sonde.home / "trace")


def check_histogram(histogram, values):
    values = sorted(values)
    assert (histogram["count"], histogram["min"], histogram["max"]) == (len(values), values[0], values[-1])
    for percent in 50, 90, 99:
        exact = values[-(-len(values) * percent // 100) - 1]
        assert histogram[f"p{percent}"] == pytest.approx(exact, rel=0.01, abs=0)
    for bar in histogram["bars"]:
        assert bar["count"] == sum(bar["from"] <= value < bar["below"] for value in values)
    assert sum(bar["count"] for bar in histogram["bars"]) == len(values)


def test_sums_and_histograms_of_every_kind_of_number_by_several_keys(sonde, build):
    rng = random.Random(3)
    rows = [(rng.randrange(3), rng.choice([b"x", b"y"]),
             rng.choice([-1 << 63, 0, rng.randint(-9, 9), rng.randint(-1 << 40, 1 << 62)]),
             rng.choice([(1 << 64) - 1, rng.getrandbits(rng.randint(1, 64))]),
             rng.choice([0.0, math.nan, rng.uniform(-1, 1) * 10.0 ** rng.randint(-40, 40)]),
             (rng.choice([0, 0, 2]), 5)) for _ in range(3000)]
    write(sonde, build, [("e", row) for row in rows] + [("bare", [])],
          e=dict(a=S64, b=STRING, s=S64, u=U64, f=F64, o=("optional", S64)), bare={})
    found = tables(sonde, "--by", "a", "--by", " b,a", "--sum", "s,u,o", "--hist=s,u,f")
    assert found["bare"]["groups"] == [{"key": {}, "count": 1}]
    groups = by_key(found["e"])
    assert len(groups) == 6 and found["e"]["sum"]["u"] == sum(row[3] for row in rows)
    for (a, b), group in groups.items():
        _, _, s, u, f, o = zip(*(row for row in rows if row[:2] == (a, b.encode())))
        present, finite = sum(not status for status, _ in o), [real for real in f if not math.isnan(real)]
        assert (group["count"], group["sum"]) == (len(s), {"s": sum(s), "u": sum(u), "o": 5 * present})
        assert group["missing"] == {"o": len(s) - present, "f": len(s) - len(finite)}
        for name, values in ("s", s), ("u", u), ("f", finite):
            check_histogram(group["hist"][name], values)
    counts = {key: group["count"] for key, group in by_key(tables(sonde, "--by", "o")["e"]).items()}
    assert counts == collections.Counter((None if row[5][0] else 5,) for row in rows)
    full = json.loads(sonde("report", "trace", "--json", "--by", "a", "--by", "b").stdout)["events"][0]
    assert {key: group["count"] for key, group in by_key(full).items()} == {
        key: group["count"] for key, group in groups.items()}


def test_heavy_keys_that_come_late_get_their_rows(sonde, build):
    rows = [(key, 1) for key in range(20000)] * 2 + [(-3, 1)] + [(key, 1) for key in range(20000, 60000)]
    for key in range(60000, 120000):
        rows += [(key, 1)] + [(-1, 0)] * (key % 500 == 0) + [(-3, 1)] * (key > 119000)
    rows.insert(150000, (-2, 10**6))
    write(sonde, build, [("e", row) for row in rows], e=dict(key=S64, size=S64))
    truth = collections.Counter(key for key, _ in rows)
    table = tables(sonde, "--by", "key")["e"]
    assert table["other"] and table["other"] + sum(group["count"] for group in table["groups"]) == len(rows)
    assert [group["key"]["key"] for group in table["groups"][:2]] == [-3, -1]
    for (key,), group in by_key(table).items():
        assert group["count"] <= truth[key] if group.get("partial") else group["count"] == truth[key]
    assert tables(sonde, "--by", "key", "--sum", "size")["e"]["groups"][0]["key"] == {"key": -2}
    printed = sonde("report", "trace", "--by", "key").stdout
    assert re.search(r"key=-3 +>=999 .*\n  key=-1 +>=1[01]\d ", printed)


def test_spans_pair_by_key_in_their_process_or_nest_in_their_thread(sonde, build):
    events = [("get", [1, 100], 5, 5), ("get", [1, 200], 6, 6), ("get", [2, 300], 5, 5),
              ("put", [1, 7], 5, 9), ("put", [8, 7], 5, 5), ("get", [2, 400], 5, 5), ("in", [], 5, 5),
              ("in", [], 5, 5), ("in", [], 5, 9), ("out", [], 5, 5), ("out", [], 5, 5)]
    write(sonde, build, events, get=dict(p=X64, size=S64), put=dict(q=S64, code=S64), out={}, **{"in": {}})
    spans = ["--span", "block = get[p]..put[q]", "--span", "call=in..out", "--sum", "duration_ns"]
    found = tables(sonde, *spans, "--by", "size,code")
    assert set(found) == {"block", "call"}
    assert found["block"]["groups"] == [
        {"key": {"size": 100, "code": 7}, "count": 1, "sum": {"duration_ns": 30}}]
    assert (found["block"]["unstarted"], found["block"]["unended"]) == (1, 1)
    assert (found["call"]["count"], found["call"]["sum"]) == (2, {"duration_ns": 20 + 40})
    found = tables(sonde, *spans, "--by", "size", "--open")
    assert {key: group["sum"] for key, group in by_key(found["block"]).items()} == {
        (200,): {"duration_ns": 90}, (400,): {"duration_ns": 50}}
    assert found["call"]["count"] == 1


def test_a_span_across_a_loss_has_no_duration(sonde, build):
    write(sonde, build, [("a", []), ("b", []), ("a", []), ("b", [])], lost_before=1, a={}, b={})
    span = tables(sonde, "--span", "s=a..b", "--sum", "duration_ns")["s"]
    assert (span["count"], span["count_exact"], span["sum"], span["missing"]) == (
        2, False, {"duration_ns": 10}, {"duration_ns": 1})


def test_pythons_probes_are_no_function(sonde, build):
    names = "python:function__entry", "python:function__return"
    write(sonde, build, [(name, []) for name in names], **dict.fromkeys(names, {}))
    assert not json.loads(sonde("report", "trace", "--json").stdout)["functions"]
    assert set(tables(sonde)) == set(names)


def test_intervals_add_up(sonde, build):
    trace = Trace()
    trace.declare(0, "e", members(n=S64))
    trace.packet([Event(ms * 10**6, 0, [ms]) for ms in (0, 999, 1000, 3600500, 3600600)])
    trace.write(build, sonde.home / "trace")
    lines = parse_events(sonde("report", "trace", "--json", "--interval", "1s", "--sum", "n").stdout)
    assert [line["events"][0]["sum"]["n"] for line in lines] == [999, 1000, 7201100]


def test_other_tools_read_odd_keys_as_text(sonde, build):
    write(sonde, build, [("e", [text, 3, -i]) for i, text in enumerate(ODD_TEXTS)] * 2,
          e=dict(le=STRING, size=S64, wait_ns=S64))
    options = ["report", "trace", "--by", "le", "--sum", "size", "--hist", "wait_ns", "--format"]
    folded = sonde(*options, "folded").stdout.splitlines()
    assert len(set(folded)) == len(ODD_TEXTS) and all(re.fullmatch("e;[^;]+ 6", line) for line in folded)

    metrics = sonde.home / "shop.prom"
    sonde(*options, "openmetrics", "-o", metrics)
    assert metrics.stat().st_mode & 0o777 == 0o600
    metrics.chmod(0o644)
    before = metrics.stat().st_ino
    os.link(metrics, sonde.home / "old")
    sonde(*options, "openmetrics", "-o", metrics)
    assert metrics.stat().st_mode & 0o777 == 0o644 and metrics.stat().st_ino != before
    assert sorted(path.name for path in sonde.home.iterdir()) == ["old", "shop.prom", "trace"]
    run("promtool", "check", "metrics", input=metrics.read_text())
    hits = re.findall(r"^sonde_hits_count\{(.*)\} 2$", metrics.read_text(), re.MULTILINE)
    assert len(set(hits)) == len(ODD_TEXTS)
    assert {r'event="e",key_le="two\nlines"', r'event="e",key_le="say \"hi\""'} <= set(hits)

    sonde(*options, "pprof", "-o", "profile")
    shown = run("go", "tool", "pprof", "-raw", sonde.home / "profile",
                env=os.environ | {"HOME": str(sonde.home)})
    assert "hits/count size/count[dflt] wait_ns/nanoseconds" in shown.stdout and not shown.stderr
    assert "le:[two\nlines]" in shown.stdout and 'le:[say "hi"]' in shown.stdout
    assert len(re.findall(r"^ +2 +6 +-?\d+: ", shown.stdout, re.MULTILINE)) == len(ODD_TEXTS)


@pytest.mark.parametrize("options, said", [
    ("--sum t", "'t' is not a number"), ("--hist nn", "nearest: n"),
    ("--sum a,b,c --hist d,e", "4 fields together"),
    ("--by n,", "a name is missing"), ("--open", "add a --span"), ("--format xml", "folded, pprof"),
    ("--span e..e", "lacks a name"), ("--span s=e[n]..e", "as many keys"),
    ("--span s=e[n..e[n]", "lacks its ']'"),
    ("--span s=e..f", "nearest: e"), ("--span s=e[m]..e[n]", "'e' has no field 'm'"),
    ("--interval 1ms", "at least 10ms"), ("--format pprof --interval 1s", "name it with -o"),
    ("--sum n --html page", "choose one"), ("--format openmetrics -o no/where", "cannot write to no/where")])
def test_bad_options(sonde, build, options, said):
    write(sonde, build, [("e", [1, b""])], e=dict(n=S64, t=STRING))
    result = sonde("report", "trace", *options.split(), status=1)
    assert said in result.stderr and not result.stdout


def test_stat_counts_each_call_once(sonde, build):
    def stat(*options):
        sources = ["--function", "leave n=$arg1:s64", "--function", "main", "--function", "libc.so.6@exit"]
        printed = sonde("stat", "--format", "json", *sources, *options, "--", build("report/tree.c")).stdout
        line, = parse_events(printed)
        return {table["name"]: table for table in line["events"]}

    found = stat("--by", "n,procname")
    assert {name: table["count"] for name, table in found.items()} == {"leave": 120, "main": 1, "exit": 1}
    assert {key: group["count"] for key, group in by_key(found["leave"]).items()} == {
        (n, "tree"): 6 for n in range(20)}
    found = stat("--by", "n", "--hist", "duration_ns")
    assert "exit" not in found and found["leave"]["hist"]["duration_ns"]["count"] == 60
    assert all(("missing" in group) == n % 2 for (n,), group in by_key(found["leave"]).items())
    assert "nearest: n" in sonde("stat", "--probe", "f n", "--by", "m", "--", "true", status=125).stderr
    assert "use --function" in sonde("stat", "--probe", "f", "--hist", "duration_ns", "--", "true",
                                     status=125).stderr
    assert "sonde stat" in sonde("trace", "--probe", "f", "--sum", "n", "--", "true", status=125).stderr


def test_stat_is_live_on_a_terminal_and_by_intervals(sonde, build):
    terminal = Terminal()
    source = ["--function", "handle line=$arg1:string", "--by", "line"]
    with Running(SONDE, "stat", *source, "--", build("report/tree.c"), "ask", stdout=terminal.slave,
                 stderr=terminal.slave, env=sonde.env | {"TERM": "xterm"}) as tracer:
        for count in 1, 2:
            print("word", file=tracer.stdin, flush=True)
            assert terminal.wait_for(rf'\n +{count} +#+ +line="word"').count("Count") == 1
        tracer.finish(status=3)
    os.close(terminal.master)
    os.close(terminal.slave)
    with Running(build("report/tree.c"), "ask") as program:
        program.ask("before")
        with sonde.start("stat", *source, "--interval=20ms", "--format=json", "-p", program.pid) as tracer:
            for word in "a", "b":
                program.ask(word)
                while not (events := json.loads(tracer.stdout.readline())["events"]):
                    pass
                assert events[0]["groups"] == [{"key": {"line": word}, "count": 1}]
            tracer.finish(signal.SIGINT)
