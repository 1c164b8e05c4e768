"""A stop does not change the system call that a thread is in."""
import os
import re
import signal

import pytest

from attach_support import SMALL, WORK, attach, await_states, is_untouched
from follow_support import needs_root
from harness import PROGRAMS, Running

TRANSFERS = re.findall(r"SCENE\((\w+)\),", (PROGRAMS / "attach" / "transfers.c").read_text())
RESTART_SYSCALL = 219
PPOLL = 271
SYSLOG = 103
MADVISE = 28


def blocked(process):
    assert process.stdout.readline() == "\n"
    await_states(process, "S")
    return process


def move_on(process, states="S"):
    assert process.ask("") == ""
    await_states(process, states)


@pytest.mark.parametrize("scene", TRANSFERS)
def test_a_transfer_gives_what_it_would_have(sonde, build, scene):
    """It is stopped before the process has the runtime, then at rest, and then just after it has moved on."""
    states = "SR" if scene == "read_long" else "S"
    program = build("attach/transfers.c")
    with Running(program, scene) as alone, Running(program, scene, "in a thread") as threaded:
        for process in alone, threaded:
            assert process.stdout.readline() == "\n"
            await_states(process, states)
        with sonde.start("trace", *WORK, *SMALL, "-p", f"{alone.pid},{threaded.pid}") as tracer:
            for process in alone, alone, threaded, threaded:
                move_on(process, states)
            tracer.finish(signal.SIGINT)
        for process in alone, threaded:
            assert is_untouched(process)
            move_on(process, states)
            process.finish()


@pytest.mark.parametrize("scene", ["write_vector", "receive_message"])
def test_a_transfer_ends_rightly_after_sonde_is_killed(sonde, build, scene):
    with Running(build("attach/transfers.c", "-static"), scene) as process:
        with sonde.start("trace", *WORK, *SMALL, "-p", blocked(process).pid):
            move_on(process)
        move_on(process)
        attach(sonde, process)
        process.finish()


@needs_root
@pytest.mark.parametrize("forbidden, status", [(SYSLOG, 0), (PPOLL, 0), (MADVISE, 125)])
def test_a_transfer_under_a_filter_that_sonde_must_stop_it_to_read(sonde, build, forbidden, status):
    """That holds even where Sonde then refuses, and so brings no runtime."""
    confine = [build("follow/filtered.c"), "run", "kill", forbidden]
    with Running(*confine, build("attach/transfers.c"), "send_local") as process:
        blocked(process)
        for _ in range(2):
            attach(sonde, process, status=status)
            move_on(process)
        process.finish()


def stop_at_each_load(sonde, build, program, *arguments, confine=()):
    library = build("follow/plugin.c", "-shared", "-fPIC", name="libplugin.so")
    result = sonde("trace", "--probe", "libplugin.so@plugin_work", *SMALL, "-o", os.devnull, "--", *confine,
                   build(program), library, *arguments)
    loads = int(re.search(r"(\d+) loads", result.stdout)[1])
    assert f"sonde: {loads} recorded" in result.stderr


@pytest.mark.parametrize("forbidden", [None, RESTART_SYSCALL])
def test_timeouts_run_out_however_often_the_threads_are_stopped(sonde, build, forbidden):
    confine = [build("follow/filtered.c"), "run", "kill", forbidden] if forbidden else []
    stop_at_each_load(sonde, build, "attach/timeouts.c", confine=confine)


@pytest.mark.parametrize("call", ["recvmmsg", "sendfile", "trapped write"])
def test_a_count_that_is_short_by_itself_stays_so(sonde, build, call):
    stop_at_each_load(sonde, build, "attach/short_counts.c", call)


def test_unbuffered_python_loses_nothing_on_a_slow_pipe(sonde):
    script = "import sys; print(flush=True); sys.stdout.buffer.write(b'x' * 1000000)"
    with Running("/usr/bin/python3", "-u", "-c", script) as process:
        assert os.read(process.stdout.fileno(), 1) == b"\n"
        await_states(process, "S")
        attach(sonde, process, "--probe", "libc.so.6@getenv")
        assert len(process.finish()[0]) == 1000000
