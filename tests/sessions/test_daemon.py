"""The daemon as a process and as a server: starting, ending, rights, bad clients and bad programs."""
import concurrent.futures
import json
import os
import pathlib
import random
import resource
import select
import shutil
import signal
import socket
import struct

import pytest

from babeltrace import read_with_babeltrace
from harness import SONDE, WATCHDOG, parse_events, run
from sessions_support import end_of, frame, has_ended, losses, numbers, read_reply, request_bytes, wait_until

NOBODY = 65534


def recording(daemon, name="test", **members):
    session = daemon.session(name)
    session.probe(**members)
    session("start")
    return session


def test_many_starts_give_one_daemon_and_stop_waits_for_it(sonde):
    sonde("daemon", "--stop")
    assert not (sonde.home / ".sonde").exists()
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert [result.stderr for result in pool.map(lambda _: sonde("daemon"), range(6))] == [""] * 6
    folder = sonde.home / ".sonde" / "run"
    assert (folder / "daemon.log").read_text().count("is ready") == 1
    assert "running already" in sonde("daemon", "--foreground", status=1).stderr
    with end_of(int((folder / "daemon.lock").read_text())) as end:
        sonde("daemon", "--stop")
        assert has_ended(end, 0)
    assert not (folder / "daemon.sock").exists()
    sonde("daemon", "--stop")
    assert "--stop goes with no other" in sonde("daemon", "--stop", "--group", "root", status=1).stderr


def test_it_keeps_nothing_of_its_starter(daemon):
    daemon.sonde("daemon", "--stop")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with open(daemon.sonde.home / "inherited", "w") as file:
        daemon.launch(pass_fds=[file.fileno()],
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, most)))
    process = pathlib.Path(f"/proc/{daemon.pid}")
    assert os.getsid(daemon.pid) not in (os.getsid(0), daemon.pid)
    assert os.readlink(process / "cwd") == "/"
    held = [os.path.realpath(link) for link in (process / "fd").iterdir()]
    assert file.name not in held and held.count(str(daemon.folder / "daemon.log")) == 2
    assert resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE) == (most, most)


def test_in_the_foreground_it_logs_to_stderr(sonde):
    with sonde.start("daemon", "--foreground") as process:
        assert f"daemon {process.pid} is ready" in process.stderr.readline()
        process.finish(signal.SIGINT)


@pytest.mark.parametrize("way", ["signal", "stop", "deleted folder"])
def test_ending_completes_the_traces_and_restores_the_processes(daemon, way):
    program = daemon.spawn()
    original = program.ask("code")
    session = recording(daemon)
    assert program.ask("code") != original
    program.ask("work 500")
    with end_of(daemon.pid) as end:
        {"signal": lambda: os.kill(daemon.pid, signal.SIGTERM),
         "stop": lambda: daemon.sonde("daemon", "--stop"),
         "deleted folder": lambda: shutil.rmtree(daemon.folder)}[way]()
        assert has_ended(end)
    assert program.ask("code") == original
    assert "sonde-buffers" not in pathlib.Path(f"/proc/{program.pid}/maps").read_text()
    assert numbers(session.events()) == list(range(500))


def test_after_a_kill_programs_run_on_and_the_next_daemon_restores_them(daemon):
    program = daemon.spawn()
    original = program.ask("code")
    session = daemon.session()
    session("enable_channel", channel="channel0", subbuf_size=4096, blocks_forever=True, switch_timer=1000)
    session.probe()
    session("start")
    program.ask("work 500")
    wait_until(lambda: len(session.events()) == 500)
    with end_of(daemon.pid) as end:
        os.kill(daemon.pid, signal.SIGKILL)
        assert has_ended(end)
    assert program.ask("work 100000") == "100500"
    program.ask("exec 5")
    assert len(read_with_babeltrace(session.output)[0]) == 500
    assert (daemon.folder / "daemon.sock").exists() and program.ask("code") != original
    daemon.launch()
    assert program.ask("code") == original
    again = recording(daemon, "again")
    program.ask("work 3")
    again("destroy")
    assert numbers(again.events()) == [100500, 100501, 100502]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
@pytest.mark.parametrize("connects_first", [False, True])
def test_another_user_is_refused(daemon, connects_first):
    session = daemon.session()
    assert (daemon.folder / "daemon.sock").stat().st_mode & 0o777 == 0o600
    daemon.folder.chmod(0o755)
    (daemon.folder / "daemon.sock").chmod(0o666)
    steps = [f"os.setuid({NOBODY})", "client.connect('daemon.sock')"]
    script = "; ".join(["import os, socket", "client = socket.socket(socket.AF_UNIX)",
                        *(reversed(steps) if connects_first else steps),
                        f"client.sendall({request_bytes('destroy', session=session.name)})",
                        "print(client.recv(4096)[4:].decode())"])
    reply = json.loads(run("/usr/bin/python3", "-c", script, cwd=daemon.folder).stdout)
    assert reply["error"]["code"] == "denied" and f"user {NOBODY}" in reply["error"]["message"]
    assert session.described()["name"] == session.name


def test_bad_requests_get_an_error_and_hurt_nothing(daemon):
    program = daemon.spawn()
    session = recording(daemon)
    for sent, code, words in [
        (frame(b"{"), "invalid", "not JSON"),
        (frame(b""), "invalid", "not JSON"),
        (frame(b"[1]"), "invalid", "not a JSON object"),
        (frame(b"[" * 100000), "invalid", "not JSON"),
        (frame(b" " * (2 << 20)), "invalid", "limit"),
        (struct.pack("<I", 0xffffffff), "invalid", "limit"),
        (request_bytes("hello")[:-3], "invalid", "inside a message"),
        (frame(b'{"version":2,"request":"hello"}'), "version", "version 2"),
        (request_bytes("dance"), "invalid", "dance"),
        (request_bytes("stop"), "invalid", "'session' is missing"),
        (request_bytes("stop", session=1), "invalid", "text"),
        (request_bytes("stop", session="test\0"), "invalid", "NUL"),
        (request_bytes("stop", session="test", now=True), "invalid", "now"),
        (request_bytes("stop", session="x" * 500000), "no_session", "name"),
        (request_bytes("create", traces="here"), "invalid", "absolute"),
        (request_bytes("enable_channel", session="test", channel="c", subbuf_size=2**63 - 1), "invalid",
         "1G"),
        (request_bytes("enable_channel", session="test", channel="c", pids=[2**40]), "invalid", "not a pid"),
        (request_bytes("enable_event", session="test", name="e", type="tracepoint", filter="(" * 100000),
         "bad_filter", ""),
    ]:
        with daemon.connect() as connection:
            connection.sendall(sent)
            connection.shutdown(socket.SHUT_WR)
            error = read_reply(connection)["error"]
        assert error["code"] == code and words in error["message"], sent[:80]
        program.ask("work 1")
    count = int(program.ask("work 0"))
    session("destroy")
    assert numbers(session.events()) == list(range(count))


def test_requests_in_any_order_from_many_clients_are_all_answered(daemon):
    program = daemon.spawn()
    original = program.ask("code")
    program.ask("stream")
    home = daemon.sonde.home
    requests = [
        *[(name, {}) for name in "start start stop clear list rotate destroy disable_event".split()],
        ("snapshot_record", {}),
        ("enable_event", {"name": "a", "type": "probe", "probe": f"{daemon.program}@work number"}),
        ("enable_event", {"name": "b", "type": "function", "probe": f"{daemon.program}@work"}),
        ("enable_channel", {"channel": "channel0", "subbuf_size": 4096, "tracefile_size": 4096}),
        ("disable_channel", {"channel": "channel0"}),
        ("add_context", {"contexts": ["vtid"]}),
        ("track", {"attribute": "pid", "id": program.pid}),
        ("untrack", {"attribute": "pid"}),
        ("enable_rotation", {"timer": 20000}),
        ("disable_rotation", {"timer": True}),
    ]

    def pester(seed):
        chance = random.Random(seed)
        for _ in range(150):
            name = chance.choice("xy")
            request, members = chance.choice(requests)
            daemon.ask("create", name=name, traces=home / "traces", snapshot=name == "y")
            reply = daemon.ask(request, session=name, **members)
            assert "result" in reply or reply["error"]["code"] != "system", reply

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(pester, range(4)))
    daemon.sonde("daemon", "--stop")
    assert program.ask("code") == original


def test_slow_clients_hold_up_nobody(daemon):
    program = daemon.spawn()
    session = recording(daemon)
    oldest = daemon.connect()
    for _ in range(300):
        daemon.connect().sendall(request_bytes("hello")[:7])
    deaf = daemon.connect()
    deaf.sendall(request_bytes("list") * 1000)
    slow = daemon.connect()
    sent = request_bytes("hello")
    slow.sendall(sent[:9])
    program.ask("work 1000")
    session("destroy")
    assert numbers(session.events()) == list(range(1000))
    assert oldest.recv(1) == b""
    slow.sendall(sent[9:])
    assert read_reply(slow)["result"]["pid"] == daemon.pid
    assert len(os.listdir(f"/proc/{daemon.pid}/task")) < 280


@pytest.mark.parametrize("when", ["checking", "applying"])
def test_a_long_resolution_stalls_neither_listing_nor_draining(daemon, when):
    """It lasts for as long as a debuginfod server of ours leaves it without an answer."""
    stripped = daemon.sonde.home / "stripped"
    run("strip", "--strip-debug", "-o", stripped, daemon.program)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(WATCHDOG)
        daemon.sonde("daemon", "--stop")
        daemon.launch(env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}", "no_proxy": "*",
                           "DEBUGINFOD_CACHE_PATH": str(daemon.sonde.home / "cache")})
        program, other = daemon.spawn(), daemon.spawn(stripped)
        session = daemon.session()
        session("enable_channel", channel="channel0", subbuf_size=4096, blocks_forever=True,
                pids=[program.pid, other.pid])
        session.probe()
        session("start")
        waiting = daemon.connect()
        # A bare name cannot be checked ahead.
        object = stripped if when == "checking" else stripped.name
        waiting.sendall(request_bytes("enable_event", session=session.name, name="slow", type="probe",
                                      probe=f"{object}@obedient.c:30"))
        with server.accept()[0]:
            program.ask("work 20000")
            wait_until(lambda: session.rule()["hits"] == 20000)
            if when == "checking":
                session("stop")
            assert not select.select([waiting], [], [], 0)[0]
    assert "obedient.c" in json.dumps(read_reply(waiting))


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_program_that_scribbles_hurts_neither_the_daemon_nor_another_session(daemon, snapshot):
    copy = shutil.copy(daemon.program, daemon.sonde.home / "bystander")
    vandal, bystander = daemon.spawn(), daemon.spawn(copy)
    damaged = daemon.session("damaged", snapshot=snapshot)
    damaged("enable_channel", channel="channel0", subbuf_size=16384)
    damaged.probe(pids=[vandal.pid])
    damaged("start")
    sound = recording(daemon, "sound", object=copy)
    for seed in range(4, 7):
        vandal.ask("work 100")
        assert int(vandal.ask(f"scribble {seed}")) > 16384
        bystander.ask("work 100")
        assert damaged.described()["is_active"]
        trace = damaged("snapshot_record")["path"] if snapshot else damaged("rotate")["archive"]
        read_with_babeltrace(trace)
    warnings = damaged("destroy")["warnings"]
    assert snapshot or "wrote over the buffers" in warnings
    children = [int(bystander.ask("exec 5")) for _ in range(5)]
    bystander.ask("work 100")
    warnings = sound("destroy")["warnings"].splitlines()
    assert len(warnings) == 1 and "wrote over Sonde's mailbox" in warnings[0]
    events = sound.events()
    assert (numbers(events, bystander.pid), losses(events)) == (list(range(400)), 0)
    assert [numbers(events, child) for child in children] == [list(range(5))] * 5


@pytest.mark.parametrize("word", [0, 1, 3])
def test_execs_are_followed_after_a_scribble_on_the_mailbox(daemon, word):
    copy = shutil.copy(daemon.program, daemon.sonde.home / "bystander")
    vandal, bystander = daemon.spawn(), daemon.spawn(copy)
    recording(daemon, "damaged")
    sound = recording(daemon, "sound", object=copy)
    vandal.ask(f"scribble {word}")
    children = [int(bystander.ask("exec 5")) for _ in range(5)]
    sound("destroy")
    assert [numbers(sound.events(), child) for child in children] == [list(range(5))] * 5


def test_run_works_under_yama(guest, yama, daemon):
    library = guest.share(daemon.library)
    program = guest.share(daemon.program)
    result = guest.run(f"""export SONDE_HOME=$HOME LD_LIBRARY_PATH={library.parent}
        trap 'sonde daemon --stop' EXIT
        {{
            sonde create
            sonde enable-event -u work '--probe={program}@work number'
            sonde start
            sonde run -- sh -c "{program} 'work 3' 'fork 2' 'exec 4'; exec {program} 'work 1'"
            sonde destroy
        }} >&2
        sonde view --format json""", user="nobody")
    events = parse_events(result.stdout)
    pids = dict.fromkeys(event["pid"] for event in events)
    assert [numbers(events, pid) for pid in pids] == [[0, 1, 2], [3, 4], [0, 1, 2, 3], [0]], result.stderr


def test_the_systemd_unit_starts_the_installed_program():
    unit = SONDE.parent / "src" / "daemon" / "sonde.service"
    installed = json.loads(run("meson", "introspect", "--installed", SONDE.parent).stdout)
    assert installed[str(unit)].endswith("/lib/systemd/system/sonde.service")
    assert f"ExecStart={installed[str(SONDE)]} daemon\n" in unit.read_text()
