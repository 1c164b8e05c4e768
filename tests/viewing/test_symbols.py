"""Addresses of code and data are shown with their names. The program says which name is right."""
import collections
import json
import re
import shutil

import pytest

from harness import parse_events, run
from linked_support import LINKED

SOURCE = "traces/callbacks.c"
PROBE = ("--probe", "take at=$arg1:x64 right=$arg2:string")


def plugin(build, name):
    return build(SOURCE, "-shared", "-fPIC", f"-DPLUGIN={name}", name="plugin.so")


def shown(events):
    return [event.get("symbols", {}).get("at", "-") for event in events]


def check(events, count):
    assert shown(events) == [event["fields"]["right"] for event in events] and len(events) == count


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-Wl,--build-id=none",)])
def test_names_outlast_the_program_and_its_file(sonde, build, tmp_path, flags):
    (tmp_path / "a *").mkdir()
    program = shutil.copy(build(SOURCE, *flags), tmp_path / "a */ b'%41")
    result = sonde.record(*PROBE, "-t", "ip", "--", program, "own", "fork", "own")
    check(result.events, 12)
    assert {event["symbols"]["$ctx.ip"] for event in result.events} == {"take"}
    shutil.copy(build(SOURCE, "-DOWN=rebuilt", *flags), program)
    assert sonde.events(result.trace) == result.events
    program.unlink()
    assert re.search(r"at=0x\w+<on_done\+0x2> .* \$ctx.ip=0x\w+<take>\n", sonde("view", result.trace).stdout)
    theirs = run("babeltrace2", result.trace)
    assert len(theirs.stdout.splitlines()) == 12 and not theirs.stderr


def test_live(sonde, build):
    check(parse_events(sonde("trace", "--format=json", *PROBE, "--", build(SOURCE), "own").stdout), 6)


@pytest.mark.parametrize("suffix", ["", "_data"])
def test_another_library_or_data_in_the_same_place(sonde, build, suffix):
    events = sonde.record(*PROBE, "--", build(SOURCE), "visit", plugin(build, "first"), f"first{suffix}",
                          "visit", plugin(build, "other"), f"other{suffix}").events
    check(events, 4)
    assert len({event["fields"]["at"] for event in events}) == 1


def test_a_variable_of_a_system_library(sonde):
    events = sonde.record("--probe", "libc.so.6@fflush at=$arg1:x64", "--", "/bin/echo").events
    assert "_IO_2_1_stdout_" in shown(events)


@pytest.mark.parametrize("fetches", ["at=$arg1:x64", "at=$arg1:x64 $arg2:string"])
def test_a_report_counts_each_meaning_of_an_address_apart(sonde, build, fetches):
    first = "visit", plugin(build, "first"), "first_data"
    result = sonde.record("--probe", f"take {fetches}", "--", build(SOURCE, "-no-pie"), *["own"] * 12,
                          *first, *first, "visit", plugin(build, "other"), "other_data",
                          "exec", build(SOURCE, "-DOWN=rebuilt", "-no-pie"), "own")
    addresses = [event["fields"]["at"] for event in result.events]
    expected = collections.Counter(zip(addresses, shown(result.events)))
    assert {"on_done", "rebuilt", "first_data", "other_data", "data"} <= {name for _, name in expected}

    def counted(rows):
        return {(row["value"], row.get("symbol", "-")): row["count"] for row in rows}

    field = json.loads(sonde("report", "--json", result.trace).stdout)["events"][0]["fields"][0]
    assert field["distinct"] == len(expected) and len(field["values"]) == 10
    assert counted(field["values"]).items() <= expected.items()
    [event] = json.loads(sonde("report", "--json", "--by=at", result.trace).stdout)["events"]
    assert counted(event["groups"]) == expected
    assert re.search(r"13 .* 0x\w+<data>\n", sonde("report", result.trace).stdout)
    assert re.search(r"at=0x\w+<first_data> +2 ", sonde("report", "--by=at", result.trace).stdout)


@pytest.mark.parametrize("only_exits", [False, True])
def test_a_call_that_replaces_a_library(sonde, build, only_exits):
    probe = "replace at=$arg1:x64 $retval:x64" + " if $retval" * only_exits
    result = sonde.record("--function", probe, "--", build(SOURCE),
                          "replace", plugin(build, "first"), "first", plugin(build, "other"), "other")
    assert shown(result.events)[0] == ("-" if only_exits else "first")
    [call] = json.loads(sonde("report", "--json", result.trace).stdout)["functions"][0]["slowest"]
    assert (call["argument_symbols"], call["result_symbols"]) == ({"at": "first"}, {"retval": "other"})
    assert re.search(r"at=0x\w+<first> +-> retval=0x\w+<other>", sonde("report", result.trace).stdout)


def test_another_program_in_the_same_place(sonde, build):
    events = sonde.record(*PROBE, "--", build(SOURCE, "-no-pie"), "own",
                          "exec", build(SOURCE, "-DOWN=rebuilt", "-no-pie"), "own", "fork", "own").events
    check(events[:12], 12)
    assert events[0]["fields"]["at"] == events[6]["fields"]["at"]
    # The child could be either program's.
    assert shown(events[12:14]) == ["-", "-"]


def test_a_file_of_another_build_is_not_believed(sonde, build):
    result = sonde.record(*PROBE, "--", build(SOURCE), "own")
    metadata = result.trace / "metadata"
    metadata.write_text(re.sub(r"'\w+' ('\S*libc.so.6')", r"'00' \1", metadata.read_text()))
    path = re.search(r"'(\S*libc.so.6)'", metadata.read_text())[1]
    address = int(re.search(r"(\w+) T qsort@", run("nm", "-D", path).stdout)[1], 16)
    assert shown(sonde.events(result.trace))[2] == f"libc.so.6+{address:#x}"


def test_tracepoints(sonde, build):
    events = sonde.record("--event", "app:take", "--", build(SOURCE, "-DLINKED", *LINKED), "own").events
    check(events, 6)


def test_each_chunk_and_snapshot_has_its_own_notes(sonde, build):
    program = build(SOURCE)
    for name, options in ("chunks", ()), ("snapshots", ("--snapshot",)):
        sonde("create", name, "-o", sonde.home / name, *options)
        sonde("enable-event", "-u", "take", f"--probe={program}@{PROBE[1]}")
        sonde("start")
    for _ in range(2):
        sonde("run", "--", program, "own")
        sonde("rotate", "chunks")
        sonde("snapshot", "record", "-s", "snapshots")
    sonde("destroy", "--all")
    check(sonde.events(sonde.home / "chunks"), 12)
    check(sonde.events(sonde.home / "snapshots"), 18)
