"""Root's daemon records other users' tracepoints, and gives each user only a share of itself."""
import fcntl
import json
import os
import resource
import shutil
import struct
import tempfile

import pytest

from harness import ROOT, run
from linked_support import LIBRARY, TICK, open_bench, stopped
from sessions_support import losses, numbers

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be two users")
USER = 65534
AS_USER = {"user": USER, "group": USER, "extra_groups": []}

# Leaves 200 connections silent. When a later one has been answered, it counts those that are still kept.
SILENT_CALLER = """
import select, socket, sys
lines = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(201)]
for line in lines:
    line.connect(sys.argv[1])
lines[-1].send(b"?")
lines[-1].recv(1)
print(len(lines) - len(select.select(lines, [], [], 0)[0]))
"""


@pytest.fixture
def bench(sonde, build):
    """With `stranger()`, which starts the program as USER, and `theirs`, that user's folder."""
    with open_bench(sonde, build) as opened, tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        app = shutil.copy(build("linked/app.c", "-I", str(ROOT / "include"), str(LIBRARY.with_suffix(".a"))),
                          folder)
        opened.stranger = lambda: opened.spawn(app, **AS_USER)
        opened.theirs = opened.folder.with_name(opened.folder.name.replace("-0-", f"-{USER}-"))
        yield opened
    shutil.rmtree(opened.theirs, ignore_errors=True)


def listed(bench):
    result = bench.sonde("list", "-u", "--json")
    return [program["pid"] for program in json.loads(result.stdout)["programs"]], result.stderr


def test_descriptions_take_only_so_much_memory(bench):
    bench.start(TICK)
    programs = [bench.stranger(), bench.stranger(), bench.stranger(), bench.spawn()]
    for program in programs:
        program.ask("megabytes 11")
    pids, said = listed(bench)
    assert set(pids) == {program.pid for program in programs} - {programs[2].pid}
    assert "too many events to list: 1" in said
    assert f"the programs of user {USER} describe over 32 MB" in bench.channel()["rules"][0]["problem"]
    programs[0].finish()
    assert programs[2].pid in listed(bench)[0]


def test_kinds_of_event_do_not_use_up_a_channel(bench):
    bench.start("extra:*", TICK)
    program = bench.stranger()
    program.ask("kinds 16000")
    listed(bench)
    assert f"user {USER} has brought too many kinds" in bench.channel()["rules"][0]["problem"]
    bench.run("kinds 1", "tick 2")
    assert numbers(bench.stop()) == [0, 1]


def test_only_so_many_registries_are_opened(bench):
    program = bench.stranger()
    content = next(bench.theirs.glob("program-*")).read_bytes()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for number in range(1100):
        copy = bench.cleanup.enter_context(open(bench.theirs / f"program-{number}", "w+b", buffering=0))
        copy.write(content)
        os.fchown(copy.fileno(), USER, USER)
        fcntl.lockf(copy, fcntl.LOCK_SH, 1)
    bench.sonde("daemon")
    own = bench.spawn()
    assert sorted(listed(bench)[0]) == sorted([program.pid] * 1024 + [own.pid])
    log = (bench.sonde.home / ".sonde" / "run" / "daemon.log").read_text()
    assert log.count(f"user {USER} runs over 1024 programs") == 1


def test_silent_callers_keep_only_so_many_places(bench):
    bench.sonde("daemon")
    kept = run("/usr/bin/python3", "-c", SILENT_CALLER, bench.folder.with_suffix(".recorder"), **AS_USER)
    assert int(kept.stdout) <= 64


def replace_once(path, old, new):
    """In a sparse file."""
    with open(path, "r+b", buffering=0) as file:
        end = 0
        while True:
            start = os.lseek(file.fileno(), end, os.SEEK_DATA)
            end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
            if (at := os.pread(file.fileno(), end - start, start).find(old)) >= 0:
                return os.pwrite(file.fileno(), new, start + at)


@pytest.mark.parametrize("whose", ["root", "the same user"])
def test_events_cannot_claim_another_users_pid(bench, whose):
    bench.start(TICK)
    own, other, program = bench.spawn(), bench.stranger(), bench.stranger()
    pid = (own if whose == "root" else other).pid
    with stopped(bench.daemon_pid()):
        program.ask("tick 1")
        registry = next(bench.theirs.glob(f"program-{program.pid}-*"))
        header = struct.pack("<HIII", 0xffff, program.pid, program.pid, 0)
        replace_once(registry, header, struct.pack("<HIII", 0xffff, pid, pid, 0))
    events = bench.stop()
    assert (numbers(events, pid), losses(events)) == (([], 1) if whose == "root" else ([0], 0))
    streams = {path.name.split("_programs")[0] for path in bench.sonde.home.glob("test/**/channel0_*")}
    assert streams == {f"channel0_user{USER}"}


def test_the_names_of_roots_folder_and_socket_are_taken_back(bench):
    squatted = [bench.folder, bench.folder.with_suffix(".recorder")]
    run("mkdir", *squatted, **AS_USER)
    bench.start(TICK)
    for program in bench.spawn(), bench.stranger():
        program.ask("tick 2")
    assert numbers(bench.stop()) == [0, 1] * 2
    assert [path.lstat().st_uid for path in squatted] == [0, 0]
