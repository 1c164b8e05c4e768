"""`record` left running: bounds, rotation, snapshots and stops."""
import functools
import os
import re
import shutil
import signal
import sys

import pytest

from harness import ROOT, parse_events, run
from sessions_support import losses, wait_until

STEP = ["--probe", "step number where"]


@pytest.fixture
def service(sonde, build):
    return shutil.copy(build("unattended/service.c", "-g"), sonde.home / "service")


def numbers(events):
    return [event["fields"]["number"] for event in events if event["name"] == "step"]


def disk_use(folder):
    return int(run("du", "-sB1", folder, status=None).stdout.split()[0])


def by_id(archives):
    return sorted(archives.iterdir(), key=lambda path: int(path.name.rpartition("-")[2]))


def test_each_rotated_trace_stands_alone_and_none_loses_an_event(sonde, service):
    result = sonde.record("--rotate", "200k", "--blocking", "--probe", "step number where $caller", "--",
                          service, "50000")
    os.remove(service)
    archives = by_id(result.trace / "archives")
    assert [path.name for path in result.trace.iterdir()] == ["archives"] and len(archives) >= 5
    assert re.fullmatch(r"(\d{8}T\d{6}[+-]\d{4}-){2}0", archives[0].name)
    assert numbers(result.events) == list(range(50000))
    assert len(run("babeltrace2", result.trace).stdout.splitlines()) == 50000
    for archive in archives[:-1]:
        assert 200 << 10 <= disk_use(archive) <= 350 << 10
        shown = sonde("view", "--last", "1", "--format=json", archive)
        last, = parse_events(shown.stdout)
        assert last["symbols"]["where"] == last["fields"]["caller"]["function"] == "main" and not shown.stderr


def test_rotation_by_time(sonde, service):
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, "--rotate", "50ms", *STEP, "--", service, "3", "wait",
                     "2") as recording:
        assert recording.stdout.readline() == "3\n"
        wait_until(lambda: "step" in sonde("view", trace / "archives", status=None).stdout)
        recording.finish()
    assert numbers(sonde.events(trace)) == list(range(5))
    assert numbers(sonde.events(by_id(trace / "archives")[-1])) in ([], [4], [3, 4])


@pytest.mark.parametrize("options", [["--blocking"], ["--buffer-size=1M"]])
def test_max_size_keeps_the_newest_events(sonde, service, options):
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, "--max-size", "1M", *options, *STEP, "--", service, "400000",
                     "wait", "10") as recording:
        assert recording.stdout.readline() == "400000\n"
        assert disk_use(trace) <= 1 << 20
        said = recording.finish()[1]
    assert 400 << 10 <= disk_use(trace) <= 1 << 20
    kept = numbers(sonde.events(trace))
    assert kept[-10:] == list(range(400000, 400010)) and kept == sorted(set(kept))
    # A consumer that lost most of the events had nothing to remove.
    counts = re.search(r"(?:oldest (\d+) .*\n)?sonde: (\d+) recorded, (\d+) lost", said)
    removed, recorded, lost = map(int, counts.groups(default="0"))
    assert recorded + lost == 400010 and removed + len(kept) == recorded
    assert not lost or "--blocking" not in options


@pytest.mark.parametrize("source, trigger, last", [
    (STEP, "step code=number if number == 700 || number == 1500", [700, 1500]),
    (STEP, "fail code", [999, 1999]),
    (["--function", "step number"], "step%return code=$retval if $retval == 700", [700]),
    (["--function", "step number"], "step code=number if $retval == 700 && duration_ns >= 0", [700]),
])
def test_a_snapshot_ends_at_its_hit(sonde, service, source, trigger, last):
    result = sonde.record(*source, "--snapshot-on", trigger, "--", service, "1000", "fail", "1000", "fail",
                          "9")
    assert sorted(os.listdir(result.trace)) == [f"snapshot-{n + 1}" for n in range(len(last))]
    for index, number in enumerate(last):
        snapshot = result.trace / f"snapshot-{index + 1}"
        *events, cause = sonde.events(snapshot)
        assert cause["name"] == "sonde:trigger" and cause["pid"] == events[0]["pid"]
        assert cause["fields"]["code"] == number + trigger.startswith("fail")
        entries = [event for event in events if event["name"] != "step_exit"]
        assert [event["fields"]["number"] for event in entries] == list(range(number + 1))
        assert events[-1]["name"] != "step_entry"
        assert len(run("babeltrace2", snapshot).stdout.splitlines()) == len(events) + 1


def test_a_snapshot_of_rings_that_have_wrapped(sonde, service):
    trace = sonde.new_trace()
    one_cpu = functools.partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    with sonde.start("record", "-o", trace, *STEP, f"--buffer-size={os.cpu_count()}M", "--snapshot-on",
                     "fail", "--",
                     service, "200000", "fail", "20000", "wait", preexec_fn=one_cpu) as recording:
        wait_until((trace / "snapshot-1").exists)
        recording.finish()
    events = sonde.events(trace)
    kept = numbers(events)
    assert len(kept) > 10000 and kept == list(range(losses(events), 200000))


def test_a_crash_of_a_child_takes_a_snapshot_while_the_rest_goes_on(sonde, service):
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, *STEP, "--snapshot-on", "fail", "--", service, "5", "crash",
                     "wait") as recording:
        wait_until((trace / "snapshot-1").exists)
        said = recording.finish()[1]
    events = sonde.events(trace)
    assert numbers(events) == [0, 1, 2, 3, 4, -1] and events[0]["symbols"] == {"where": "main"}
    assert (events[-1]["name"], events[-1]["fields"]) == ("sonde:killed", {"signal": "SIGSEGV"})
    assert "--snapshot-on 'fail' never fired" in said and "1 snapshot is in" in said


def test_a_trigger_that_fires_constantly_is_paced_and_bounded(sonde, service):
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, *STEP, "--snapshot-on", "fail", "--max-size", "1M", "--", service,
                     "100000", "storm") as recording:
        wait_until((trace / "snapshot-17").exists)
        said = recording.finish()[1]
    names = [path.name for path in trace.iterdir()]
    assert disk_use(trace) <= 1 << 20 and "snapshot-1" in names and "snapshot-2" not in names
    assert numbers(sonde.events(trace / "snapshot-1"))[-1000:] == list(range(99001, 100001))
    assert re.search(r"\d+ hits came too fast.*\n.*snapshots were removed", said)


@pytest.mark.parametrize("options", [[], ["--overwrite"], ["--rotate", "1h"]])
def test_stop_on_ends_the_recording_and_leaves_the_program(sonde, service, options):
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, *STEP, *options, "--stop-on", "fail code if code > 10", "--",
                     service,
                     "10", "fail", "10", "fail", "wait", "10") as recording:
        assert "has ended the recording" in recording.stderr.readline()
        assert recording.finish()[0] == "20\n"
    events = sonde.events(trace)
    assert numbers(events) == list(range(20)) and not losses(events)
    assert (events[-1]["name"], events[-1]["fields"]) == ("sonde:trigger", {"code": 20})


def test_losses_just_before_a_stop_are_counted(sonde, service):
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, *STEP, "--buffer-size=64k", "--stop-on", "fail", "--", service,
                     "wait",
                     "50000", "fail", "wait", "5") as recording:
        assert recording.stdout.readline() == "0\n"
        recording.send_signal(signal.SIGSTOP)
        assert recording.ask("") == "50000"
        recording.send_signal(signal.SIGCONT)
        recording.finish()
    events = sonde.events(trace)
    # The program's last five may come before Sonde has noticed the condition.
    assert losses(events) and 50000 <= len(numbers(events)) + losses(events) <= 50005


@pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")
def test_the_kernel_s_events_are_cut_rotated_and_bounded_too(sonde, build):
    actor = build("kernel/actor.c", "-Wno-unused-result")
    sources = ["--syscall", "write", "--probe", "libc.so.6@write"]
    result = sonde.record(*sources, "--snapshot-on", "libc.so.6@_exit", "--", actor, "write=100")
    assert sorted(os.listdir(result.trace / "snapshot-1")) == ["kernel", "ust"]
    one_write = ["write", "syscall_entry_write", "syscall_exit_write"]
    assert [event["name"] for event in result.events] == one_write * 100 + ["sonde:trigger"]
    result = sonde.record(*sources[:2], "--stop-on", "libc.so.6@write", "--", actor, "write=100")
    assert [event["name"] for event in result.events] == ["sonde:trigger"]
    result = sonde.record(*sources, "--rotate", "100k", "--", actor, "write=10000")
    assert [event["name"] for event in result.events] == one_write * 10000
    assert len(by_id(result.trace / "archives")) > 3
    result = sonde.record(*sources, "--max-size", "1M", "--", actor, "write=50000")
    assert disk_use(result.trace) <= 1 << 20 and result.events[-1]["name"] == "syscall_exit_write"


def test_view_last_counts_the_selected_events(sonde, service):
    trace = sonde.record(*STEP, "--", service, "5000").trace
    for options, expected in [(["3"], [4997, 4998, 4999]), (["9999"], range(5000)),
                              (["2000"], range(3000, 5000)),
                              (["2", "--filter", "number < 10"], [8, 9])]:
        shown = sonde("view", "--format=json", trace, "--last", *options).stdout
        assert numbers(parse_events(shown)) == list(expected)
    lines = sonde("view", trace).stdout.splitlines()
    assert sonde("view", trace, "--last=2").stdout.splitlines() == lines[-2:]
    assert "more than 0" in sonde("view", trace, "--last=0", status=1).stderr


@pytest.mark.parametrize("arguments, message", [
    ("record --rotate 100", "like 30m, 1h or 100M"),
    ("record --rotate 1k", "32k or more"),
    ("record --max-size 1k", "512k or more"),
    ("record --rotate 1h --snapshot-on fail", "does not go with --rotate"),
    ("record --max-size 1G --max-events 5", "does not go with --max-size"),
    ("record --rotate 1h --stop-on no_such_function", "no_such_function"),
    ("record --snapshot-on no_such_function", "no_such_function"),
    ("trace --max-size 1G", "is for 'sonde record'"),
])
def test_mistakes_are_refused_and_leave_nothing(sonde, service, arguments, message):
    result = sonde(*arguments.split(), *STEP, "--", service, "wait", status=125)
    assert message in result.stderr and not result.stdout
    assert not list(sonde.home.glob("sonde-traces/*"))


def test_a_short_endurance_run():
    result = run(sys.executable, ROOT / "tools" / "endurance.py", "--seconds=6", "--pause=20", "--max-size=1")
    assert result.stdout.endswith("passed\n")
