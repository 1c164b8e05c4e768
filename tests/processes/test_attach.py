"""Attaching to a running process, and leaving it as it was."""
import contextlib
import os
import pathlib
import re
import shutil
import signal
import sys

import pytest

from attach_support import SMALL, WORK, attach, await_states, is_untouched, tasks
from harness import ROOT, Running, parse_events, run
from tools.soak import changed_code, holds_buffers, living_thread

BLOCKING_CALLS = ["epoll_wait", "sigtimedwait", "recv", "nanosleep", "ppoll", "futex"]


@contextlib.contextmanager
def running(program):
    """The subject, ready for orders. In the end it must still work, and exit cleanly."""
    with Running(program) as process:
        assert process.ask("call 1") == "0"
        yield process
        if process.returncode is None:
            assert process.ask("call 10") == "0", "it has died, or a call was cut short"
            process.finish()


@pytest.fixture
def subject(build):
    with running(build("attach/subject.c")) as process:
        yield process


def count_exactly(sonde, process):
    with sonde.start("trace", *WORK, "--format", "json", "-p", process.pid) as tracer:
        assert changed_code(process.pid) and holds_buffers(process.pid)
        process.ask("call 50")
        events = parse_events(tracer.finish(signal.SIGINT)[0])
    assert [(event["pid"], event["fields"]["number"]) for event in events] == \
        [(process.pid, number) for number in range(50)]
    assert is_untouched(process)


@pytest.mark.parametrize("flags, compiler", [((), "gcc"), (("-no-pie",), "gcc"), (("-static",), "gcc"),
                                             ((), "musl-gcc"), (("-static",), "musl-gcc")])
def test_trace_has_the_calls_between_readiness_and_the_end(sonde, build, flags, compiler):
    with running(build("attach/subject.c", *flags, compiler=compiler)) as process:
        for _ in range(2):
            process.ask("call 7")
            count_exactly(sonde, process)


@pytest.mark.parametrize("by_name", [False, True])
def test_record_several_processes(sonde, build, tmp_path, by_name):
    program = shutil.copy(build("attach/subject.c"), tmp_path / f"subject-of-{os.getpid()}")
    trace = sonde.new_trace()
    with running(program) as first, running(program) as second:
        which = program.name if by_name else f"{first.pid},{second.pid}"
        with sonde.start("record", *WORK, "-o", trace, "-p", which) as recorder:
            first.ask("call-in-threads 1000")
            second.ask("call 300")
            assert "4300 recorded, 0 lost" in recorder.finish(signal.SIGINT)[1]
        assert is_untouched(first) and is_untouched(second)
    events = sonde.events(trace)
    assert sum(event["pid"] == first.pid for event in events) == 4000
    assert len({event["tid"] for event in events if event["pid"] == first.pid}) == 4
    assert sum(event["tid"] == second.pid for event in events) == 300


def test_duration_ends_the_recording(sonde, subject):
    result = sonde.record(*WORK, "-p", subject.pid, "--duration", "20ms")
    assert not result.events and "never reached" in result.stderr and is_untouched(subject)


def test_the_end_of_the_process_ends_the_recording(sonde, subject):
    with sonde.start("trace", *WORK, "-p", subject.pid) as tracer:
        subject.ask("call 3")
        subject.finish()
        assert len(tracer.finish()[0].splitlines()) == 3


def test_threads_descriptors_and_signals_stay_as_they_were(sonde, subject):
    def describe():
        await_states(subject, "S")
        files = {link.name: os.readlink(link) for link in pathlib.Path(f"/proc/{subject.pid}/fd").iterdir()}
        return files, {task.name: re.findall(r"^(?:Sig(?:Pnd|Blk|Ign|Cgt)|ShdPnd|TracerPid):.*",
                                             (task / "status").read_text(), re.MULTILINE)
                       for task in tasks(subject)}

    for call in range(len(BLOCKING_CALLS)):
        subject.ask(f"block-thread {call}")
    before = describe()
    with sonde.start("trace", *WORK, "-p", subject.pid) as tracer:
        assert describe() == before
        tracer.finish(signal.SIGINT)
    assert describe() == before


def test_attaching_again_takes_no_more_memory(sonde, subject):
    def measure():
        with sonde.start("trace", "--function", "work $arg1", "-o", os.devnull, "-p", subject.pid) as tracer:
            subject.ask("call 20000")
            tracer.finish(signal.SIGINT)
        folder = living_thread(subject.pid)
        return (folder / "maps").read_text(), re.search(r"Rss:.*", (folder / "smaps_rollup").read_text())[0]

    measure()
    first = measure()
    assert all(measure() == first for _ in range(6))


@pytest.mark.parametrize("interprets", "01")
def test_threads_parked_at_every_step_survive_other_probes(sonde, subject, interprets):
    """Each round parks threads in its windows, trampolines and stubs, which later rounds then patch over."""
    sonde.env["SONDE_INTERPRET"] = interprets
    subject.ask("spin 0")
    for steps in range(17):
        subject.ask(f"park {steps}")
    for offsets in [6], [8], [4, 10], [0, 14, 26], [2], [6]:
        probes = [word for offset in offsets for word in ("--probe", f"stairs+{offset}")]
        with sonde.start("trace", *probes, *SMALL, "-o", os.devnull, "-p", subject.pid) as tracer:
            for steps in [*range(12), *range(12, 50, 3)]:
                assert subject.ask(f"park {steps}") == "0"
            if offsets == [8]:
                tracer.finish(signal.SIGKILL, -signal.SIGKILL)
            else:
                tracer.finish(signal.SIGINT)
    with sonde.start("trace", "--probe", "stairs+4", "--probe", "stairs+12", "--probe", "stairs+20", *SMALL,
                     "-o", os.devnull, "-p", subject.pid) as tracer:
        assert subject.ask("release 0") == "0"
        tracer.finish(signal.SIGINT)
    assert is_untouched(subject)


def test_a_stopped_process_stays_stopped(sonde, subject):
    subject.ask(f"block-thread {BLOCKING_CALLS.index('futex')}")
    subject.send_signal(signal.SIGSTOP)
    await_states(subject, "T")
    subject.stdin.write("call 5\n")
    subject.stdin.flush()
    assert "0 recorded" in attach(sonde, subject).stderr
    await_states(subject, "T")
    assert is_untouched(subject)
    with sonde.start("trace", *WORK, "-p", subject.pid) as tracer:
        await_states(subject, "T")
        subject.send_signal(signal.SIGCONT)
        assert subject.stdout.readline() == "0\n"
        assert len(tracer.finish(signal.SIGINT)[0].splitlines()) == 5


@pytest.mark.parametrize("call", BLOCKING_CALLS)
def test_the_blocked_call_of_a_held_thread_goes_on(sonde, build, call):
    with Running(build("attach/subject.c")) as process:
        process.ask(f"block {BLOCKING_CALLS.index(call)}")
        await_states(process, "S")
        attach(sonde, process)
        await_states(process, "S")


def test_other_threads_see_neither_descriptors_nor_ignored_signals(sonde, subject):
    for call in range(len(BLOCKING_CALLS)):
        subject.ask(f"block-thread {call}")
    await_states(subject, "S")
    subject.ask("pester 0")
    for _ in range(4):
        attach(sonde, subject)


def test_a_vfork_child_delays_attaching_and_no_call_is_cut_short(sonde, subject):
    for call in range(len(BLOCKING_CALLS)):
        subject.ask(f"block-thread {call}")
    with sonde.start("trace", *WORK, "-p", subject.pid) as tracer:
        subject.ask("vfork 200")
        tracer.finish(signal.SIGINT)
    assert subject.stdout.readline() and is_untouched(subject)
    subject.ask("vfork 300")
    attach(sonde, subject)
    assert subject.stdout.readline()
    await_states(subject, "S")


def test_a_vfork_child_is_not_patched_under_its_parent(sonde, subject):
    child = subject.ask("vfork 300")
    assert "tracing" not in sonde("trace", *WORK, "-p", child, "--duration", "1ms", status=125).stderr
    assert subject.stdout.readline() and not changed_code(subject.pid)


def test_a_process_whose_first_thread_has_ended(sonde, subject):
    subject.ask("end-first-thread 0")
    while pathlib.Path(f"/proc/{subject.pid}/maps").read_text():
        os.sched_yield()
    count_exactly(sonde, subject)


def test_an_exec_in_the_midst_of_attaching(sonde, subject):
    """Seizing a thread waits for an exec, which waits for the threads that are seized already."""
    subject.ask("exec 1000")
    while len(tasks(subject)) > 1:
        attach(sonde, subject)
    count_exactly(sonde, subject)


def test_a_second_sonde_is_told_who_holds_the_process(sonde, subject):
    with sonde.start("trace", *WORK, "-p", subject.pid) as first:
        assert f"another Sonde (pid {first.pid})" in attach(sonde, subject, status=125).stderr
        subject.ask("call 5")
        assert len(first.finish(signal.SIGINT)[0].splitlines()) == 5
    count_exactly(sonde, subject)


@pytest.mark.parametrize("mode", [(), ("--blocking",)])
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_the_process_outlives_sonde(sonde, subject, fate, mode):
    with sonde.start("trace", *WORK, *SMALL, *mode, "-o", os.devnull, "-p", subject.pid) as tracer:
        tracer.send_signal(fate)
        assert subject.ask("call-in-threads 100000") == "0"
    assert changed_code(subject.pid)
    count_exactly(sonde, subject)


def test_writers_that_wait_for_room_go_on_when_sonde_is_killed(sonde, subject):
    with sonde.start("trace", *WORK, *SMALL, "--blocking", "-p", subject.pid) as tracer:
        # Nobody reads its output, so the buffer fills.
        subject.stdin.write("call-in-threads 1000000\n")
        subject.stdin.flush()
        while len(tasks(subject)) < 5:
            os.sched_yield()
        await_states(subject, "S")
        tracer.kill()
        assert subject.stdout.readline() == "0\n"
    count_exactly(sonde, subject)


def test_sonde_killed_during_its_first_steps(sonde, build):
    """Those come before the process has any record of Sonde."""
    fuse = build("attach/fuse.c", "-shared", "-fPIC")
    left_code = 0
    for step in range(1, 60, 8):
        with running(build("attach/subject.c")) as process:
            attach(sonde, process, status=-signal.SIGKILL,
                   env={"LD_PRELOAD": str(fuse), "FUSE_STEP": str(step), "FUSE_TARGET": str(process.pid)})
            left_code += bool(changed_code(process.pid))
            attach(sonde, process)
            assert is_untouched(process)
    assert left_code


def test_sonde_killed_between_any_two_words_of_its_patches(sonde, build, subject):
    """Where code is written a word at a time, the jumps of neighbouring sites share words."""
    probes = [word for offset in (0, 6, 12, 18, 24) for word in ("--probe", f"stairs+{offset}")]
    fuse = {"LD_PRELOAD": str(build("attach/fuse.c", "-shared", "-fPIC")), "FUSE_NO_FORCE": "1",
            "FUSE_POKES": "1", "FUSE_TARGET": str(subject.pid)}
    subject.ask("spin 0")
    for _ in range(2):
        said = attach(sonde, subject, *probes, env={**fuse, "FUSE_STEP": "0"}).stderr
    patched = 0
    for step in range(1, int(re.search(r"fuse: steps (\d+)", said)[1]) + 1):
        attach(sonde, subject, *probes, env={**fuse, "FUSE_STEP": str(step)}, status=-signal.SIGKILL)
        assert subject.ask("call 1") == "0"
        subject.restart_watchdog()
        patched += bool(changed_code(subject.pid))
        attach(sonde, subject, *probes)
    assert patched and is_untouched(subject)


def test_short_soak():
    said = run(sys.executable, ROOT / "tools" / "soak.py", "--cycles", 120, "--kills", 20,
               "--debuggers", 1).stdout
    assert "120 cycles" in said and "20 kills" in said
    assert re.search(r" [1-9]\d* kills with threads held", said) and re.search(r" [1-9]\d* events", said)
