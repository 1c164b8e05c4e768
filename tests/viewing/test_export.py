"""`sonde export --format perfetto`, decoded by Google's protobuf library and paired as Perfetto pairs it."""
import math
import os
import random
import re
import resource

import pytest

from harness import SONDE, run
from made_traces import (REASONS, S32, STRING, U64, Event, Trace, counting, iso_time, members,
                         random_trace, rename_host)

pytest_plugins = ["perfetto_support"]

END = ("enum", 1, 0, [(b"return", 0), (b"unwound", 1), (b"tail_call", 2)])
GIVEN_UP = [(REASONS.index("tail call"), 0), 2]
UNWOUND = [(REASONS.index("unwound"), 0), 1]


def same(ours, kind, value):
    """Text is escaped, which other tests look at."""
    match kind:
        case ("integer", _, _, is_hex):
            return ours == (hex(value) if is_hex else value)
        case ("enum", _, _, names):
            return isinstance(ours, str) if value in dict(names).values() else ours == value
        case ("bool",):
            return ours is value
        case ("float", _):
            return ours == value or math.isnan(ours) and math.isnan(value)
        case ("string",):
            return value.decode() in ours if value.isalnum() else not re.search("[\0-\x1f\x7f-\x9f]", ours)
        case ("array", 0, _):
            return ours == "[]"
        case ("array", count, element):
            return len(ours) == count and all(map(same, ours, [element] * count, value))
        case ("struct", []):
            return ours in ("{}", {})
        case ("struct", fields):
            kinds = [member for _, member in fields]
            return len(ours) == len(kinds) and all(map(same, ours.values(), kinds, value))
        case ("optional", ("array", count, element)) if value[0] == 1:
            return ours[count:] == ["..."] and all(map(same, ours, [element] * count, value[1]))
        case ("optional", element):
            return same(ours, element, value[1]) if value[0] < 2 else ours == f"<{REASONS[value[0]]}>"


@pytest.mark.parametrize("seed", range(4))
def test_every_event_has_its_time_thread_and_typed_fields(export, build, tmp_path, seed):
    trace = random_trace(random.Random(seed))
    trace.write(build, tmp_path / "trace")
    for instant, (cpu, item) in zip(export("trace").instants, trace.in_order(), strict=True):
        if isinstance(item, tuple):
            assert instant[:4] == (item[0], None, "sonde:lost", {"count": item[1], "cpu": cpu})
            continue
        _, context, fields = trace.classes[item.id]
        thread = instant.track.thread
        assert (instant.begin, thread.pid, thread.tid) == (item.time, item.pid, item.tid)
        assert same(instant.fields, ("struct", fields[1] + context[1]), item.values + item.context)


def test_text_stays_text(export, build, tmp_path):
    trace = Trace()
    trace.declare(0, "<b>\x1b[2J", members(text=("optional", STRING)), context=members(procname=STRING))
    trace.packet([Event(1, 0, [(1, "<script>é\x1b]0;\n".encode() + b"\xff")], [b"a\x07"])])
    trace.write(build, tmp_path / "trace")
    [instant] = export("trace").instants
    assert (instant.name, instant.track.thread.name) == (r"<b>\x1b[2J", r"a\x07")
    assert instant.fields == {"text": r"<script>é\x1b]0;\n\xff...", "$ctx.procname": r"a\x07"}


def calls(*packets):
    """Of f and g, and of the system call read. Events are lost between the packets."""
    trace = Trace()
    ids = {}
    for name in "f", "g":
        ids[name], ids["/" + name] = len(ids), len(ids) + 1
        trace.declare(ids[name], name + "_entry", members(n=S32))
        trace.declare(ids["/" + name], name + "_exit", members(duration_ns=("optional", U64), end=END))
    ids["read"], ids["/read"] = 4, 5
    trace.declare(4, "syscall_entry_read", members(n=S32))
    trace.declare(5, "syscall_exit_read", members(ret=S32))
    for number, events in enumerate(packets):
        trace.packet([Event(time, ids[name], UNWOUND if value is None else GIVEN_UP if value == "jump" else
                            [(0, value), 0] if name in ("/f", "/g") else [value])
                      for time, name, value in events], lost=number)
    return trace


@pytest.mark.parametrize("packets, arguments, slices, instants", [
    # Recursion, a system call, and a call that is still open.
    ([[(10, "f", 1), (20, "f", 2), (22, "read", 3), (25, "/read", 0), (30, "/f", 10), (40, "/f", 30),
       (50, "g", 4)]],
     [], [(10, 40, "f", 1), (20, 30, "f", 2), (22, 25, "syscall_read", 3), (50, None, "g", 4)], []),
    # Only exits.
    ([[(30, "/g", 10), (40, "/f", 30)]], [], [(10, 40, "f", None), (20, 30, "g", None)], []),
    # Unwinding that is noticed after the caller has returned, and before.
    ([[(10, "f", 1), (20, "g", 2), (30, "/f", 20), (40, "f", 3), (45, "/g", None), (46, "g", 4),
       (47, "/g", None), (50, "/f", 10)]],
     [], [(10, 30, "f", 1), (20, 30, "g", 2), (40, 50, "f", 3), (46, 47, "g", 4)], []),
    # Either call could be the unwound one.
    ([[(10, "f", 1), (20, "f", 2), (30, "/f", None)]], [], [], [10, 20, 30]),
    # A call that went on after its exit was written.
    ([[(10, "f", 1), (20, "g", 2), (21, "/g", "jump"), (90, "/f", 80)]], [], [(10, 90, "f", 1)], [20, 21]),
    # Coroutines.
    ([[(10, "f", 1), (20, "f", 2), (30, "/f", 20), (40, "/f", 20)]],
     [], [(10, 30, "f", 1), (20, 40, "f", 2)], []),
    # The exit of the first or of the second, if it was written late.
    ([[(10, "f", 1), (20, "f", 2), (9000, "f", 3), (10000, "/f", 5000), (11000, "/f", 2000)]],
     [], [(5000, 10000, "f", None), (9000, 11000, "f", 3)], [10, 20]),
    # An exit and an entry are lost.
    ([[(10, "f", 1), (15, "g", 2), (20, "read", 3)], [(40, "/read", 0), (50, "/g", 15), (60, "/f", 50)]], [],
     [(10, 60, "f", 1), (35, 50, "g", None)], [15, 20, 40, 40]),
    # A call is selected by either half.
    ([[(10, "f", 1), (20, "/f", 10), (30, "f", 2), (50, "/f", 20), (60, "read", 3), (70, "/read", 0)]],
     ["--filter", "duration_ns > 10"], [(30, 50, "f", 2)], []),
    ([[(10, "f", 1), (20, "/f", 10), (30, "f", 2), (50, "/f", 20)]], ["--event", "*_entry"], [], [10, 30]),
    ([[(10, "f", 1), (20, "/f", 10)]], ["--begin", "15ns"], [(10, 20, "f", None)], []),
])
def test_calls_are_slices(export, build, tmp_path, packets, arguments, slices, instants):
    calls(*packets).write(build, tmp_path / "trace")
    result = export("trace", *arguments)
    assert [(*item[:3], item.fields.get("n")) for item in result.slices] == slices
    assert [item.begin for item in result.instants] == instants


def test_a_recorded_program(sonde, export, build):
    recorded = sonde.record("--function", "outer n", "--function", "inner n", "-t", "procname", "--",
                            build("traces/callbacks.c", "-g"), "work")
    result = export(recorded.trace, start=0)
    assert [(item.name, item.fields["n"], item.fields["retval"]) for item in result.slices] == [
        ("outer", 0, 10), ("inner", 0, 0), ("outer", 1, 11), ("inner", 1, 1),
        ("outer", 2, -1), ("inner", 2, "<unwound>"), ("outer", 3, 13), ("inner", 3, 3)]
    returned = [item for item in result.slices if item.fields["end"] == "return"]
    assert sorted(iso_time(item.end) for item in returned) == \
        [event["time"] for event in recorded.events if event["fields"].get("end") == "return"]
    assert result.slices[5].end == result.slices[4].end
    assert {item.track.thread.name for item in result.slices} == {"worker"}
    assert [track.process.name for track in result.tracks.values() if track.process.pid] == ["callbacks"]


@pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")
def test_scheduling_and_system_calls(sonde, export, build):
    recorded = sonde.record("--kernel-event", "sched_switch,sched_waking", "--syscall", "getppid",
                            "--function", "inner", "--", build("traces/callbacks.c"), "work")
    result = export(recorded.trace, start=0)
    ours = [(iso_time(entry.time), packet.bundle.cpu, entry.tid, name,
             {field.name: value - 100 if "prio" in field.name else value
              for field, value in getattr(entry, name).ListFields()})
            for packet in result.packets for entry in packet.bundle.entries
            for name in [entry.WhichOneof("what")]]
    assert ours == [(event["time"], event["cpu"], event["tid"], event["name"], event["fields"])
                    for event in recorded.events if event["name"].startswith("sched_")]
    assert {name for _, _, _, name, _ in ours} == {"sched_switch", "sched_waking"}
    inner = [item for item in result.slices if item.name == "inner" and item.fields["end"] == "return"]
    system = [item for item in result.slices if item.name == "syscall_getppid"]
    assert len(inner) == 3 and all(a.begin <= b.begin <= b.end <= a.end and a.track == b.track
                                   for a, b in zip(inner, system, strict=True))


def test_hosts_are_machines(export, build, tmp_path):
    for host in "web1", "web2":
        counting(1).write(build, tmp_path / "all" / host)
        rename_host(tmp_path / "all" / host, host)
    result = export("all")
    hosts = {packet.machine: packet.system.host for packet in result.packets if packet.HasField("system")}
    assert [hosts[packet.machine] for packet in result.packets if packet.time] == ["web1", "web2"]
    assert result.instants[0].track.id != result.instants[1].track.id


def test_a_cut_trace_gives_what_is_intact(export, build, tmp_path):
    counting(10).write(build, tmp_path / "trace")
    os.truncate(tmp_path / "trace" / "cpu0", (tmp_path / "trace" / "cpu0").stat().st_size - 1)
    assert [item.fields["n"] for item in export("trace", status=1).instants] == list(range(9))


@pytest.mark.parametrize("arguments, message", [
    ("-o out", "use --format perfetto"),
    ("-f pdf -o out", "unknown format 'pdf'"),
    ("-f perfetto", "needs -o FILE"),
    ("-f perfetto -o out --to somewhere", "and no --to"),
    ("-f perfetto -o absent/out", "cannot create absent/out: No such file"),
    ("-f perfetto -o /dev/full", "cannot write /dev/full: No space left"),
    ("-f perfetto -o trace/cpu0", "would lie in a trace"),
    ("-f perfetto -o out absent", "absent"),
])
def test_bad_input(sonde, build, tmp_path, arguments, message):
    counting(1).write(build, tmp_path / "trace")
    assert message in sonde("export", "trace", *arguments.split(), status=1).stderr
    assert not (tmp_path / "out").exists() and len(sonde.events("trace")) == 1


def test_a_failed_write_leaves_no_file_and_a_closed_pipe_is_quiet(sonde, build, tmp_path):
    counting(20000).write(build, tmp_path / "trace")
    result = sonde("export", "trace", "-f", "perfetto", "-o", "out", status=1,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert "cannot write out: File too large" in result.stderr and not (tmp_path / "out").exists()
    assert not run("bash", "-o", "pipefail", "-c", '"$0" export "$1" -f perfetto -o - | head -c 1', SONDE,
                   tmp_path / "trace").stderr
