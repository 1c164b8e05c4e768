"""libsonde-ctl, as `make install` leaves it, and the client's side of the protocol."""
import json
import os
import re
import socket
import struct

import pytest

from harness import PROGRAMS, ROOT, SONDE, Running, parse_events, run

# The tests that install share the build folder, so they go to one worker.
pytestmark = pytest.mark.xdist_group("install")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("make", "-C", ROOT, "install", f"PREFIX={folder}", timeout=600)
    return folder


def build_client(prefix, source, output, compiler="gcc"):
    [description] = prefix.rglob("sonde-ctl.pc")
    flags = run("pkg-config", "--cflags", "--libs", "sonde-ctl",
                env={**os.environ, "PKG_CONFIG_PATH": str(description.parent)}).stdout.split()
    run(compiler, "-Wall", "-Wextra", "-Werror", source, *flags, f"-Wl,-rpath,{description.parents[1]}",
        "-o", output)
    return output


def test_the_example_records_a_command(sonde, build, prefix):
    example = build_client(prefix, ROOT / "examples" / "control.c", sonde.home / "control")
    target = build("session_target.c", "-g")
    said = run(example, f"{target}@step number", target, env=sonde.env).stdout.splitlines()[-1]
    trace = re.fullmatch(r"3 hits, 0 lost, in (.*)", said)[1]
    events = parse_events(run(prefix / "bin" / "sonde", "view", "--format=json", trace).stdout)
    assert [(event["fields"]["number"], event["context"]["procname"]) for event in events] == \
        [(number, "session_target") for number in (1, 2, 3)]


def test_misuse_gives_codes_and_prints_nothing(sonde, prefix):
    result = run(build_client(prefix, PROGRAMS / "ctl_checks.c", sonde.home / "checks"), env=sonde.env)
    assert (result.stdout, result.stderr) == ("ok\n", "")


def test_the_library_exports_its_header_and_nothing_else(prefix, tmp_path):
    [library] = prefix.rglob("libsonde-ctl.so.1")
    header = (prefix / "include" / "sonde" / "ctl.h").read_text()
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).stdout.split()
    declared = set(re.findall(r"(sonde_\w+)\(", header))
    assert {re.sub("@@SONDE_CTL_[1-5]$", "", name) for name in exported} == \
        declared | {f"SONDE_CTL_{number}" for number in range(1, 6)}
    assert {"sonde_ctl_enable_event@@SONDE_CTL_1", "sonde_set_tracing_group@@SONDE_CTL_2"} < set(exported)
    source = tmp_path / "client.cc"
    source.write_text("#include <sonde/ctl.h>\nint main() { return !*sonde_ctl_version(); }\n")
    run(build_client(prefix, source, tmp_path / "client", "g++"))


def frame(body):
    return struct.pack("<I", len(body)) + body


@pytest.mark.parametrize("reply, words", [
    (b"", "connection was closed"),
    (b"\x10\0\0\0{", "inside a message"),
    (b"\xff\xff\xff\xff", "past the limit"),
    (frame(b"[1]"), "not a JSON object"),
    (frame(b'{"result":{}} x'), "not JSON"),
    (frame(b"[" * 1000), "not JSON"),
    (frame(b'{"result":{"a\\u0000":1}}'), "NUL"),
    (frame(b'{"result":7,"warnings":3}'), "neither a result nor an error"),
    (frame(b'{"error":{"code":"of_the_future","message":"try \\u001b[2J again"}}'), "try \\x1b[2J again"),
])
def test_a_broken_answer_is_an_error(sonde, tmp_path, reply, words):
    rundir = tmp_path / "mock"
    rundir.mkdir(mode=0o700)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(rundir / "daemon.sock"))
        server.listen()
        server.settimeout(60)
        sonde.env["SONDE_RUNDIR"] = str(rundir)
        with sonde.start("start", "one") as client:
            with server.accept()[0] as line:
                request = json.loads(line.recv(4096)[4:])
                line.sendall(reply)
            assert words in client.finish(status=1)[1]
    (rundir / "daemon.sock").unlink()
    assert request == {"version": 1, "request": "start", "session": "one"}


def test_a_folder_that_others_can_write_is_refused(sonde, tmp_path):
    rundir = tmp_path / "open"
    rundir.mkdir()
    rundir.chmod(0o777)
    assert "other users can write" in sonde("create", env={"SONDE_RUNDIR": str(rundir)}, status=1).stderr
    assert not list(rundir.iterdir())


def test_a_home_too_long_for_a_socket_address(sonde):
    sonde.env["SONDE_HOME"] = str(sonde.home / ("long" * 40))
    sonde("create", "deep")
    assert "deep [inactive]" in sonde("list").stdout


def test_many_first_commands_share_one_daemon(sonde):
    clients = [Running(SONDE, "create", f"s{number}", env=sonde.env) for number in range(6)]
    for client in clients:
        with client:
            client.finish()
    assert len(json.loads(sonde("list", "--json").stdout)["sessions"]) == len(clients)
