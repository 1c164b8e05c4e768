"""`sonde stat` counts inside the traced process, and must come to the tables that the events would give."""
import json
import signal
import struct

import pytest

from attach_support import SMALL, await_states, is_untouched
from harness import Running, parse_events
from linked_support import LINKED

WAYS = {"generated": {}, "interpreted": {"SONDE_INTERPRET": "1"},
        "without rseq": {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}}
SOURCES = ["--probe", "item kind name *req size raw=$arg4 $caller $backtrace[2]",
           "--function", "serve kind name size",
           "--function", "late=serve kind name size $caller if $retval > 0",
           "--probe", "result=serve%return kind $retval",
           "--event", "counted:passed kind=arg1 size=arg2",
           "--event", "counted:item", "--event", "counted:note"]
TABLES = [
    [],
    ["--by", "kind", "--sum", "size,raw", "--hist", "size,kind"],
    ["--by", "name,req.colour,req.share,procname", "--sum", "retval"],
    ["--by", "retval,end,arg2", "--hist", "size"],
    ["--by", "tid,caller", "--sum", "size"],
    ["--by", "pid,backtrace,ip"],
    ["--by", "kind,name", "--hist", "duration_ns"],
    ["--by", "msg", "--sum", "req.share,req.id"],  # these need events
]
ASKED = ["--probe", "item size", "--function", "serve size name", "--event", "counted:passed size=arg2",
         "--event", "counted:item"]


@pytest.fixture
def program(build):
    return build("tallied.c", *LINKED)


def comparable(line):
    """Without what differs between two runs: ids, addresses, and the lengths of durations."""
    for table in line["events"]:
        for row in table, *table["groups"]:
            key = row.get("key", {})
            key.update({name: 0 for name in ("pid", "tid", "ip") if name in key})
            for frame in filter(None, [key.get("caller"), *key.get("backtrace", [])]):
                frame.pop("address")
            if "duration_ns" in row.get("hist", {}):
                row["hist"]["duration_ns"] = row["hist"]["duration_ns"]["count"]
        table["groups"].sort(key=lambda group: json.dumps(group, sort_keys=True))
    line["events"].sort(key=lambda table: table["name"])
    return line


@pytest.mark.parametrize("way", WAYS)
def test_the_tables_are_those_of_a_recording(sonde, program, way):
    sonde("record", "-o", "trace", "--blocking", "-t", "procname", "-t", "ip", *SOURCES,
          "--", program, "seed", 7)
    for table in TABLES if way == "generated" else TABLES[1:3]:
        options = [*table, "--format", "json"]
        wanted, = parse_events(sonde("report", "trace", *options).stdout)
        result = sonde("stat", "--blocking", *SOURCES, *options, "--", program, "seed", 7, env=WAYS[way])
        found, = parse_events(result.stdout)
        assert sum(event["count"] > 2000 for event in found["events"]) == 7
        for ours, theirs in zip(comparable(found)["events"], comparable(wanted)["events"]):
            assert ours == theirs, table
        assert found == wanted
        assert "no event has" not in result.stderr


def while_stopped(tracer, target, line):
    tracer.send_signal(signal.SIGSTOP)
    await_states(tracer, "T")
    assert target.ask(line) == "done"
    tracer.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("way", ["generated", "without rseq"])
def test_hits_need_no_room_and_no_recorder(sonde, program, way):
    """As events, these would fill the buffers several times over."""
    with Running(program, "asked", env={**sonde.env, **WAYS[way]}) as target:
        assert target.ask("0 1 0") == "done"
        with sonde.start("stat", *ASKED, *SMALL, "--by", "size,name", "--sum", "retval", "--format", "json",
                         "-p", target.pid) as tracer:
            while_stopped(tracer, target, "0 100 100000")
            line, = parse_events(tracer.finish(signal.SIGINT)[0])
        assert line["lost"] == 0 and len(line["events"]) == 4
        for table in line["events"]:
            assert {group["key"]["size"]: group["count"] for group in table["groups"]} == {
                size: 1000 for size in range(0, 200, 2)}
        assert is_untouched(target) and target.ask("0 1 1") == "done"


def test_what_does_not_fit_is_other_and_a_late_key_gets_its_row(sonde, program):
    with Running(program, "asked", env=sonde.env) as target:
        assert target.ask("0 1 0") == "done"
        with sonde.start("stat", *ASKED, *SMALL, "--by", "size", "--sum", "size", "--interval", "20ms",
                         "--format", "json", "-p", target.pid) as tracer:
            while_stopped(tracer, target, "0 20000 20000")
            lines, late, with_row = [], 0, set()
            while len(with_row) < 4:
                assert target.ask("50000 1 10") == "done"
                late += 10
                lines.append(json.loads(tracer.stdout.readline()))
                with_row |= {table["name"] for table in lines[-1]["events"] for group in table["groups"]
                             if group["key"]["size"] == 100000}
            tracer.send_signal(signal.SIGINT)
            lines += parse_events(tracer.stdout.read())
    assert not any(line["lost"] for line in lines)
    for name in with_row:
        tables = [table for line in lines for table in line["events"] if table["name"] == name]
        assert sum(table["count"] for table in tables) == 20000 + late
        assert sum(table["sum"]["size"] for table in tables) == 19999 * 20000 + 100000 * late
        assert sum(table["other"] for table in tables) > 1000
        assert all(group.get("partial") for table in tables if table["other"] for group in table["groups"])


@pytest.mark.parametrize("way", ["generated", "without rseq"])
def test_a_kill_at_any_moment_tears_no_row(sonde, program, way):
    counts = sonde.home / "counts"
    counts.write_bytes(bytes(4096))
    with Running(program, "killed", counts, env={**sonde.env, **WAYS[way]}) as target:
        assert target.stdout.readline() == "ready\n"
        with sonde.start("stat", "--probe", "item name size", "--by", "name", "--hist", "size",
                         "--interval", "10ms", "--format", "json", "-p", target.pid) as tracer:
            for _ in range(3):
                assert target.ask("") == "running"
            target.kill()
            target.wait()
            lines = parse_events(tracer.finish()[0])
    assert {table["name"] for line in lines for table in line["events"]} == {"item"}  # the death is no hit
    rows = [group for line in lines for table in line["events"] for group in table["groups"]]
    for row in rows:
        histogram = row["hist"]["size"]
        assert (row["key"], histogram["sum"], histogram["min"], histogram["max"]) == (
            {"name": "tea"}, 1000 * row["count"], 1000, 1000)
    # Each thread may have been killed between a hit and its own count of it.
    assert 0 <= sum(row["count"] for row in rows) - sum(struct.unpack_from("q56xq", counts.read_bytes())) <= 2


def test_the_program_outlives_a_killed_sonde_with_full_tables(sonde, program):
    options = [*ASKED, *SMALL, "--by", "size", "--format", "json"]
    with Running(program, "asked", env=sonde.env) as target:
        assert target.ask("0 1 0") == "done"
        with sonde.start("stat", *options, "--blocking", "-p", target.pid) as tracer:
            assert target.ask("0 5 5") == "done"
            tracer.finish(signal.SIGKILL, status=-signal.SIGKILL)
        assert target.ask("0 20000 20000") == "done"
        with sonde.start("stat", *options, "-p", target.pid) as tracer:
            assert target.ask("3 1 7") == "done"
            line, = parse_events(tracer.finish(signal.SIGINT)[0])
        assert [table["groups"] for table in line["events"]] == [[{"key": {"size": 6}, "count": 7}]] * 4
        assert is_untouched(target)
