"""Whatever holds recorded values is for its owner alone, under any umask."""
import os

import pytest

from harness import ROOT

TRACE = ROOT / "tests" / "released" / "0.1.0" / "values"
GETENV = ["--probe", "libc.so.6@getenv name=$arg1:string", "--", "date"]
WRITERS = {
    "trace": lambda file: ["trace", "-o", file, *GETENV],
    "summary": lambda file: ["trace", "--summary", "-o", file, *GETENV],
    "page": lambda file: ["report", "--html", file, TRACE],
    "perfetto": lambda file: ["export", "-f", "perfetto", "-o", file, TRACE],
    "rows": lambda file: ["export", "-f", "clickhouse", "-o", file, TRACE],
}


@pytest.fixture(autouse=True)
def no_umask():
    earlier = os.umask(0)
    yield
    os.umask(earlier)


def modes_in(folder):
    return {path.stat().st_mode & 0o777 for path in [folder, *folder.rglob("*")]}


def test_recordings(sonde):
    sonde("record", *GETENV)
    sonde("record", "-o", "new/trace", *GETENV)
    assert modes_in(sonde.home / "sonde-traces") == modes_in(sonde.home / "new") == {0o700, 0o600}
    (sonde.home / "shared").mkdir(0o777)
    sonde("record", "-o", "shared", *GETENV)
    assert modes_in(sonde.home / "shared") == {0o777, 0o600}


def test_sessions(daemon):
    program = daemon.spawn()
    rotated, flight = daemon.session(), daemon.session("flight", snapshot=True)
    for session in rotated, flight:
        session.probe()
        session("start")
    program.ask("work 3")
    rotated("rotate")
    flight("snapshot_record")
    assert modes_in(daemon.sonde.home / "sonde-traces") == modes_in(daemon.folder) == {0o700, 0o600}


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("writer", WRITERS)
def test_files(sonde, writer, exists):
    file = sonde.home / "file"
    if exists:
        file.write_bytes(b"stale" * 100000)
    sonde(*WRITERS[writer](file))
    assert file.stat().st_mode & 0o777 == 0o600
    assert file.stat().st_size and b"stalestale" not in file.read_bytes()


def test_a_pipe_keeps_its_mode(sonde):
    pipe = sonde.home / "pipe"
    os.mkfifo(pipe)
    with open(pipe, "r+b", buffering=0) as reader:
        sonde(*WRITERS["rows"](pipe))
        assert b"PAID" in reader.read(65536) and pipe.stat().st_mode & 0o777 == 0o666


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
@pytest.mark.parametrize("writer", WRITERS)
def test_the_file_of_another_user(sonde, writer):
    file = sonde.home / "file"
    file.write_text("theirs")
    os.chown(file, 65534, 65534)
    refused = sonde(*WRITERS[writer](file), env={"SUDO_UID": "1"}, status=None)
    assert refused.returncode and "belongs to user 65534" in refused.stderr and file.read_text() == "theirs"
    sonde(*WRITERS[writer](file), env={"SUDO_UID": "65534"})
    assert (file.stat().st_uid, file.stat().st_mode & 0o777) == (65534, 0o600)
