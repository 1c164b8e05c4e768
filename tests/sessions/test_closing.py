"""A trace says whether it was closed, and events do not wait long for it."""
import json
import os
import resource
import signal
import time

import pytest

from babeltrace import read_with_babeltrace
from follow_support import read_until
from harness import Running
from sessions_support import end_of, has_ended, numbers, wait_until

CLOSED, BEING_WRITTEN, CUT_OFF = "closed", "is still being written", "is incomplete"


def state_of(sonde, trace):
    """What all the readers agree on."""
    report = sonde("report", "--json", trace)
    text = sonde("report", trace)
    for other in text, sonde("view", trace), sonde("export", "-f", "clickhouse", "-o", "-", trace):
        assert other.stderr == report.stderr
    is_complete = json.loads(report.stdout)["complete"]
    assert is_complete == (not report.stderr) == ("the trace is incomplete" not in text.stdout)
    said = [words for words in (BEING_WRITTEN, CUT_OFF) if words in report.stderr]
    return CLOSED if is_complete else " and ".join(said)


def kill(daemon):
    with end_of(daemon.pid) as end:
        os.kill(daemon.pid, signal.SIGKILL)
        assert has_ended(end)


def started(daemon, **members):
    session = daemon.session(**members)
    session.probe()
    session("start")
    return session


def test_a_killed_daemon_leaves_its_events_and_no_mark(daemon):
    program = daemon.spawn()
    session = daemon.session()
    session("enable_channel", channel="channel0", switch_timer=3600 * 10**6)
    session.probe()
    session("start")
    program.ask("work 300")
    wait_until(lambda: len(session.events()) == 300)
    assert state_of(daemon.sonde, session.output) == BEING_WRITTEN
    kill(daemon)
    assert state_of(daemon.sonde, session.output) == CUT_OFF
    assert len(read_with_babeltrace(session.output)[0]) == 300


@pytest.mark.parametrize("last, state", [("stop", CLOSED), ("start", CUT_OFF), ("clear", CLOSED)])
def test_a_stopped_session_is_closed_until_it_starts_again(daemon, last, state):
    program = daemon.spawn()
    session = started(daemon)
    for _ in range(2):
        program.ask("work 3")
        session("stop")
        assert state_of(daemon.sonde, session.output) == CLOSED
        session("start")
        assert state_of(daemon.sonde, session.output) == BEING_WRITTEN
    if last != "start":
        session("stop")
    if last == "clear":
        session("clear")
    kill(daemon)
    assert state_of(daemon.sonde, session.output) == state
    assert len(read_with_babeltrace(session.output)[0]) == (0 if last == "clear" else 6)


def test_chunks_and_snapshots_are_closed(daemon):
    program = daemon.spawn()
    rotated, flight = started(daemon), started(daemon, name="flight", snapshot=True)
    program.ask("work 3")
    for trace in rotated("rotate")["archive"], flight("snapshot_record")["path"]:
        assert state_of(daemon.sonde, trace) == CLOSED and numbers(daemon.sonde.events(trace)) == [0, 1, 2]
    assert state_of(daemon.sonde, rotated.output) == BEING_WRITTEN
    rotated("destroy")
    assert state_of(daemon.sonde, rotated.output) == CLOSED


def test_flushing_adds_nothing_to_an_idle_trace(daemon):
    program = daemon.spawn()
    session = daemon.session()
    session("enable_channel", channel="channel0", switch_timer=1000)
    session.probe()
    session("start")
    program.ask("work 3")
    wait_until(lambda: len(session.events()) == 3)

    def sizes():
        return {path: path.stat().st_size for path in session.output.rglob("*")}

    before = sizes()
    time.sleep(0.2)  # many periods
    assert sizes() == before


@pytest.mark.parametrize("fate, status, state", [(signal.SIGINT, 0, CLOSED), (signal.SIGKILL, -9, CUT_OFF)])
@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_record(sonde, build, options, fate, status, state):
    trace = sonde.new_trace()
    with Running(build("follow/surroundings.c"), "signals") as program:
        read_until(program, "ready")
        assert program.ask("") == "listening"
        with sonde.start("record", "-o", trace, *options, "--probe", "tick", "-p", program.pid) as recorder:
            assert state_of(sonde, trace) == BEING_WRITTEN
            recorder.finish(fate, status)
    assert state_of(sonde, trace) == state


def test_a_trace_that_could_not_be_written_is_not_closed(sonde, build):
    trace = sonde.new_trace()
    with Running(build("follow/surroundings.c"), "signals") as program:
        read_until(program, "ready")
        assert program.ask("") == "listening"
        with sonde.start("record", "-o", trace, "--probe", "tick", "-p", program.pid) as recorder:
            resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (16, 16))
            program.send_signal(signal.SIGUSR1)
            assert recorder.wait() == 125
    assert state_of(sonde, trace) == CUT_OFF
