"""Filters that suit no event, snapshots that cannot fit, `regenerate`, and the trace's format."""
import json
import os
import shutil

import pytest

from harness import run
from linked_support import TICK, open_bench
from lttng_support import lttng_daemon, needs_lttng
from sessions_support import numbers

WRONG_IN_BOTH = ['text < "a*b"', '"a*b" >= text', '"a"', '!"a"', '-"a"', '~"a" == 1', '"a" == 1', '2.5 < "a"',
                 'x && "a"', '"a*b" || x', '"a*b" == "c*d"', '"a*" != "c*d"', '"a" < "c*d"', 'x & "a"',
                 'x | 1.5', '(x > 1) == "a"', 'x == 1 && (y == 2 || !"a")', "x >", "$ctx == 1"]
WRONG_IN_SONDE = ['text < "a*"', "$ctx.nope == 1", '$ctx.vpid == "a"', "$ctx.procname > 3", "$app.a:b == 1",
                  "x << 64", 'x + "a" > 1', "x * 1.5 > 1", 'x[y & "a"] == 1']
RIGHT = ['"a*b" == text', 'state < "PAID"', "x == y", "x < -1", "x > 0xffffffffffffff00", "-x > 1.5",
         'p + 1 == "a"', '$ctx.procname == name', '$ctx.procname != "a*"', "x[y] % 2", "x == NULL"]


@pytest.fixture
def bench(sonde, build):
    with open_bench(sonde, build) as made:
        yield made


@needs_lttng
def test_a_filter_that_suits_no_event_is_refused(sonde, tmp_path_factory):
    with lttng_daemon(tmp_path_factory.mktemp("lttng")) as lttng:
        for tool in lttng, sonde:
            tool("create", "a")
            for text in WRONG_IN_BOTH:
                tool("enable-event", "-u", "e", "-f", text, status=106)
    for text in WRONG_IN_SONDE:
        assert "suits no event" in sonde("enable-event", "-u", "e", "-f", text, status=106).stderr
    for rule in (['e if !"a"'], ["e", '--probe=f if !"a"'], ["e", "--probe=f", "-f", '!"a"'],
                 ["e", '--within=f if !"a"']):
        sonde("enable-event", "-u", *rule, status=106)
    assert json.loads(sonde("status", "--json").stdout)["sessions"][0]["channels"] == []
    for text in RIGHT:
        sonde("enable-event", "-u", "e", "-f", text)


def test_two_literals_compare(bench):
    truths = ['"abc" == "a*c"', '"a*c" == "abc"', '"abd" != "a*c"', '"ab*" == "abc"', '"a*" == "ab*"',
              '"b*" != "ab*"', r'"a\*" != "ab"', r'"a\*" == "a\*"', '"a" < "b"', '"ab" <= "a*"', '"" != "a"']
    bench.start([TICK, "-f", " && ".join(truths)])
    bench.run("tick 3")
    assert numbers(bench.stop()) == [0, 1, 2]


def test_a_snapshot_that_cannot_fit_is_refused(bench):
    bench.start(TICK, create=["--snapshot"], channel=["--subbuf-size=64k"])
    bench.run("tick 3")
    assert "65536 bytes" in bench.sonde("snapshot", "record", "-m", "63k", status=1).stderr
    assert not (bench.sonde.home / "test").exists()
    bench.sonde("snapshot", "record", "-m", os.cpu_count() << 16)
    assert numbers(bench.sonde.events(bench.sonde.home / "test")) == [0, 1, 2]


@pytest.mark.parametrize("form, start", [("ctf-1.8", b"/* CTF 1.8"), ("ctf-2", b"\x1e")])
def test_every_trace_has_the_format_and_lost_metadata_comes_back(bench, form, start):
    sonde = bench.sonde
    for name, options in ("flight", ["--snapshot"]), ("test", []):
        bench.start(TICK, name=name, create=[f"--trace-format={form}", *options])
    sonde("save")
    sonde("destroy", "-a")
    shutil.rmtree(sonde.home / "test")
    sonde("load")
    assert {session["trace_format"] for session in json.loads(sonde("list", "--json").stdout)["sessions"]} \
        == {form}
    bench.run("tick 2")
    sonde("snapshot", "record", "-s", "flight")
    sonde("rotate", "test")
    bench.run("tick 3")
    [metadata] = sonde.home.glob("test/ust/*/metadata")
    metadata.write_text("")
    sonde("regenerate", "metadata", "-s", "test")
    sonde("stop", "test")
    whole = metadata.read_bytes()
    metadata.unlink()
    sonde("regenerate", "metadata", "-s", "test")
    assert metadata.read_bytes() == whole
    for pattern, count in ("flight/*/ust/*", 2), ("test/archives/*/ust/*", 2), ("test/ust/*", 3):
        [trace] = sonde.home.glob(pattern)
        assert (trace / "metadata").read_bytes().startswith(start)
        assert numbers(sonde.events(trace)) == list(range(count))


@pytest.mark.parametrize("option", ["--rotate=200k", "--snapshot-on=step if number == 3"])
def test_records_archives_and_snapshots_have_the_format_too(sonde, build, option):
    result = sonde.record("--trace-format=ctf-2", option, "--probe=step number", "--",
                          build("session_target.c", "-g"))
    assert numbers([event for event in result.events if event["name"] == "step"]) == [1, 2, 3]
    assert {path.read_bytes()[:1] for path in result.trace.rglob("metadata")} == {b"\x1e"}


def test_a_relay_gets_no_ctf_2(sonde):
    for options in ["-U", "net://127.0.0.1:1:2"], ["--snapshot", "-U", "net://127.0.0.1:1:2"]:
        assert "only CTF 1.8" in sonde("create", "--trace-format=ctf-2", *options, status=1).stderr
    assert "ctf-1.8 or ctf-2" in sonde("create", "--trace-format=ctf-3", status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")
def test_the_state_dump_comes_again(daemon):
    sonde, process = daemon.sonde, daemon.spawn()
    for line in ("create test -o out", f"track -k --pid={process.pid}", "enable-event -k lttng_statedump_*",
                 "start", "clear", "regenerate statedump", "regenerate statedump", "destroy"):
        sonde(*line.split())
    events = sonde.events(sonde.home / "out")
    assert [event["name"].removeprefix("lttng_statedump_") for event in events] == \
        ["start", "process_state", "end"] * 2
    assert events[1]["fields"]["pid"] == process.pid
    assert run("babeltrace2", sonde.home / "out").stdout.count("\n") == 6
