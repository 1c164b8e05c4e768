"""Files change and vanish under a running Sonde, which must neither die, nor mislead, nor hold on to them."""
import json
import os
import pathlib
import random
import resource
import shutil
import signal
import threading

import pytest

from harness import PROGRAMS, SONDE, Running, run
from places import TWINS, ask, line_of
from sessions_support import numbers, wait_until

OBEDIENT = PROGRAMS / "sessions" / "obedient.c"


def held_by(pid):
    """The files that a process has open or mapped, as one text."""
    links = []
    for descriptor in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        try:
            links.append(os.readlink(descriptor))
        except FileNotFoundError:
            pass
    return "\n".join(links) + pathlib.Path(f"/proc/{pid}/maps").read_text()


def rebuild(daemon, way, *flags):
    """Builds the daemon's program again, and returns the other file that holds its debug information."""
    def command(*words):
        run(*words, cwd=daemon.program.parent)

    split = ["-gsplit-dwarf", "-gdwarf-4"] if way in ("dwo", "dwp") else []
    command("gcc", "-O2", "-g", *split, *flags, "-c", OBEDIENT, "-o", "obedient.o")
    command("gcc", "obedient.o", daemon.library, "-Wl,-rpath,$ORIGIN", "-o", "obedient")
    if way == "debug":
        command("objcopy", "--only-keep-debug", "obedient", "obedient.debug")
        command("objcopy", "--strip-all", "--add-gnu-debuglink=obedient.debug", "obedient")
    elif way == "dwp":
        command("dwp", "-e", "obedient")
        command("rm", "obedient.dwo")
    elif way == "dwz":
        command("cp", "obedient", "twin")
        command("dwz", "-m", "obedient.dwz", "obedient", "twin")
    return daemon.program.with_suffix(f".{way}")


@pytest.mark.parametrize("way", ["debug", "dwo", "dwp", "dwz"])
def test_a_debug_file_is_truncated_then_rewritten(daemon, way):
    foreign = rebuild(daemon, way, "-O0", "-Dnumber=renamed").read_bytes()
    debug = rebuild(daemon, way)
    sound = debug.read_bytes()
    program = daemon.spawn()
    session = daemon.session()
    session.probe()
    session("start")
    program.ask("work 2")
    later = [daemon.session(f"later{number}") for number in range(3)]
    for each in later:
        each.probe("linger", "linger number")
    # A session's probes are resolved as it starts, in the object that the daemon has open already.
    for each, content in zip(later, [b"", foreign, sound]):
        debug.write_bytes(content)
        daemon.ask("start", session=each.name)
        program.ask("work 1")
    program.ask("enter 77")
    program.ask("leave")
    for each in session, *later:
        daemon.ask("stop", session=each.name)
    assert numbers(session.events()) == [0, 1, 2, 3, 4]
    # What came from a .dwo file is a copy, and stays right.
    assert [numbers(each.events()) for each in later] == [[77] if way == "dwo" else []] * 2 + [[77]]


def test_a_library_is_rewritten_between_two_processes(daemon, build):
    """Its size and its time of modification stay, as after `cp -p` of a reproducible build."""
    def install(*flags):
        built = build("sessions/library.c", "-g", "-shared", "-fPIC", *flags, name="libwork.so")
        daemon.library.write_bytes(built.read_bytes().ljust(65536, b"\0"))
        os.utime(daemon.library, (1, 1))

    session = daemon.session()
    install("-O2")
    session.probe("library", "library_work number", object=daemon.library)
    session("start")
    for flags in (["-O0", "-Wl,-Ttext=0x3000"], []):
        daemon.sonde("run", daemon.program, "library 3", input="")
        install(*flags)
    session("stop")
    assert numbers(session.events()) == [0, 1, 2] * 2


def test_answers_are_right_or_refused_while_a_file_is_overwritten(sonde, tmp_path):
    """The file is large, and the writer never rests, so most changes fall in the middle of a query."""
    padding = "".join(f"struct s{i} {{ int a{i}, b{i}; }}; int f{i}(struct s{i} *s) {{ return s->a{i}; }}\n"
                      for i in range(1500))
    run("gcc", "-g", "-O0", "-xc", "-", "-xnone", PROGRAMS / TWINS[0], *TWINS[1:], "-o", "twins",
        input=padding, cwd=tmp_path)
    program, sound = tmp_path / "twins", (tmp_path / "twins").read_bytes()
    query = "--explain", f"south/twin.c:{line_of('south/twin.c', 'in the helper')} $vars"
    expected = ask(sonde, program, *query)
    ended = threading.Event()

    def overwrite():
        chance = random.Random(3)
        with open(program, "r+b", buffering=0) as file:
            while not ended.wait(chance.random() / 200):
                os.ftruncate(file.fileno(), chance.choice([0, 4096, len(sound) // 2]))
                ended.wait(0.001)
                os.pwrite(file.fileno(), sound, 0)

    writer = threading.Thread(target=overwrite)
    writer.start()
    try:
        results = [sonde("probe", "-x", program, "--json", *query, status=None) for _ in range(60)]
    finally:
        ended.set()
        writer.join()
    assert all(result.returncode == 1 or json.loads(result.stdout) == expected for result in results)
    assert any("changed while Sonde read it" in result.stderr for result in results)


def test_the_guard_leaves_a_command_its_disposition_of_sigbus(sonde):
    command = "grep", "SigIgn", "/proc/self/status"
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGBUS, signal.SIG_IGN)}
    alone = run(*command, **ignoring).stdout
    assert alone != run(*command).stdout
    assert sonde.record("--probe", "libc.so.6@write", "--", *command, **ignoring).stdout == alone


def test_deleted_programs_are_let_go(daemon):
    session = daemon.session()
    session.probe("library", "library_work number", object=daemon.library)
    session("start")
    staying, leaving = (pathlib.Path(shutil.copy(daemon.program, f"{daemon.program}-{name}"))
                        for name in ("staying", "leaving"))
    with Running(SONDE, "run", staying, env=daemon.sonde.env) as stays:
        stays.ask("library 1")
        daemon.sonde("run", leaving, "library 2", input="")
        assert str(leaving) in held_by(daemon.pid)
        staying.unlink()
        leaving.unlink()
        wait_until(lambda: str(leaving) not in held_by(daemon.pid))
        assert str(staying) in held_by(daemon.pid)
        stays.ask("library 1")
    wait_until(lambda: str(staying) not in held_by(daemon.pid))
    session("stop")
    assert numbers(session.events()) == [0, 0, 1, 1]


def test_a_recording_lets_go_while_it_is_idle(sonde, build, tmp_path):
    program = shutil.copy(build("session_target.c", "-g"), tmp_path / "brief")
    with Running(SONDE, "record", "-o", sonde.new_trace(), "--probe", "brief@step", "--",
                 "sh", "-c", f"{program} > /dev/null; read line; echo ran; read line",
                 env=sonde.env) as tracer:
        assert tracer.ask("") == "ran"
        assert str(program) in held_by(tracer.pid)
        os.unlink(program)
        wait_until(lambda: str(program) not in held_by(tracer.pid))


def test_more_programs_than_descriptors(sonde, build, tmp_path):
    count, limit = 150, 96
    for number in range(count):
        (tmp_path / str(number)).mkdir()
        shutil.copy(build("session_target.c", "-g"), tmp_path / str(number) / "brief")
    result = sonde.record("--probe", "brief@step number", "--", "sh", "-c",
                          f"for program in {tmp_path}/*/brief {tmp_path}/0/brief; do $program; done",
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    assert numbers(result.events) == [1, 2, 3] * (count + 1)
