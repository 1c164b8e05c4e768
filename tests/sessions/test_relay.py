"""Streaming to Debian's lttng-relayd. Every URL here has the ports of a relay that the test started."""
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading

import pytest

from bench.relayd import Relay
from harness import ROOT, SONDE, Running, Sonde, run
from sessions_support import losses, numbers, wait_until

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
MORE_THAN_THE_QUEUE = 4_000_000  # events


@pytest.fixture
def relay(tmp_path):
    with Relay(tmp_path) as started:
        yield started


class Streamed:
    """A session that probes work() in one process."""

    def __init__(self, daemon, *options, channel=""):
        self.sonde = daemon.sonde
        self.process = daemon.spawn()
        self.created = self.sonde("create", "test", *options).stdout
        self(f"enable-channel -u channel0 {channel}")
        self.probe("work", "./obedient@work number")

    def __call__(self, *lines, **options):
        """Runs commands whose words have no spaces, and gives the result of the last."""
        return [self.sonde(*line.split(), **options) for line in lines][-1]

    def probe(self, name, place, *options):
        self.sonde("enable-event", "-u", name, f"--probe={place}", f"--pid={self.process.pid}", *options)

    def work(self, count):
        return int(self.process.ask(f"work {count}"))

    def channel(self):
        return json.loads(self("status --json").stdout)["sessions"][0]["channels"][0]

    def await_delivery(self, total):
        wait_until(lambda: (now := self.channel())["recorded"] + now["lost"] == total and not now["waiting"])


def babeltrace_numbers(folder):
    return [int(number) for number in re.findall(r"number = (\d+)", run("babeltrace2", folder).stdout)]


def babeltrace_count(folder):
    counted = run("babeltrace2", folder, "--component=sink.utils.counter", "--params=step=+0").stdout
    return int(re.search(r"(\d+) Event message", counted)[1])


def reported(sonde, folder):
    """Of events, and of lost events."""
    report = json.loads(sonde("report", "--json", folder).stdout)
    return sum(event["count"] for event in report["events"]), report["lost"]


def host(home, name):
    """A Sonde whose daemon believes that its host has this name."""
    home.mkdir()
    sonde = Sonde(home)
    run("unshare", "--uts", sys.executable, "-c",
        "import os, socket, sys; socket.sethostname(sys.argv[1]); os.execv(sys.argv[2], sys.argv[2:])",
        name, SONDE, "daemon", env=sonde.env)
    return sonde


@needs_root
def test_three_hosts_arrive_exactly_and_merge_by_time(daemon, relay, tmp_path):
    folders = {"web1": "web1", "web2": "web2", "../../db": "_._.._db"}
    senders = {name: host(tmp_path / f"host{i}", name) for i, name in enumerate(folders)}
    try:
        processes = {name: daemon.spawn() for name in senders}
        for name, sonde in senders.items():
            sonde("create", "fleet", f"--set-url={relay.url}")
            sonde("enable-event", "-u", "work", f"--probe={daemon.program}@work number",
                  f"--pid={processes[name].pid}")
            sonde("start")
        turns = [(name, 300 + 100 * i) for i, name in enumerate(senders)] * 3
        for name, count in turns:
            processes[name].ask(f"work {count}")
        for sonde in senders.values():
            assert not sonde("stop").stderr
        events = daemon.sonde.events(relay.output)
    finally:
        for sonde in senders.values():
            sonde("daemon", "--stop")
    assert {path.name for path in relay.output.iterdir()} == set(folders.values())
    assert [event["time"] for event in events] == sorted(event["time"] for event in events)
    for i, name in enumerate(senders):
        expected = list(range(900 + 300 * i))
        assert numbers(event for event in events if event["host"] == name) == expected
        assert babeltrace_numbers(relay.output / folders[name]) == expected
    assert len(babeltrace_numbers(relay.output)) == len(events) == 3600
    assert daemon.sonde("view", relay.output).stdout.count(" web2 ") == 1200
    assert len(daemon.sonde("view", "--host", "web2", relay.output).stdout.splitlines()) == 1200
    by_host = daemon.sonde("report", "--by", "host", relay.output).stdout
    assert re.search(r'"web1" +900 ', by_host) and re.search(r'"web2" +1,200 ', by_host)


@needs_root
def test_both_domains_over_ipv6_into_a_named_folder(daemon, tmp_path):
    with Relay(tmp_path, address="::1") as relay:
        session = Streamed(daemon, "-C", f"{relay.control_url}/a/b", "-D", relay.data_url)
        assert f"output to {relay.url}/a/b\n" in session.created
        session(f"track -k --pid={session.process.pid}", "enable-event -k --syscall write", "start")
        for _ in range(20):
            session.work(1)
        session.process.finish()
        session("destroy")
        folder = relay.output / socket.gethostname() / "a" / "b"
        assert [event["name"] for event in daemon.sonde.events(folder)] == \
            ["work", "syscall_entry_write", "syscall_exit_write"] * 20
        assert babeltrace_count(folder) == 60


@pytest.mark.parametrize("options", [[], ["--live=100000"]])
def test_the_mark_of_a_close_arrives(daemon, relay, options):
    def is_complete():
        return json.loads(daemon.sonde("report", "--json", relay.output).stdout)["complete"]

    session = Streamed(daemon, "-U", relay.url, *options)
    session("start")
    session.work(3)
    session("stop")
    assert is_complete()
    session("start")
    session.work(2)
    session.await_delivery(5)
    assert not is_complete()
    session("destroy")
    assert is_complete() and babeltrace_numbers(relay.output) == list(range(5))


def test_no_trace_is_written_over(daemon, relay):
    for count in 5, 7:
        session = Streamed(daemon, "-U", f"{relay.url}/same")
        session("start")
        session.work(count)
        assert "are on relay" in session("view", status=1).stderr
        session("destroy")
    assert babeltrace_numbers(relay.output) == [*range(5), *range(7)]


def test_snapshots(daemon, relay):
    session = Streamed(daemon, "--snapshot", "-U", f"{relay.url}/first")
    session("start")
    session.work(10)
    said = session("snapshot record").stderr
    assert babeltrace_numbers(relay.output / said.split(f"{relay.url}/")[1].strip()) == list(range(10))
    session.work(5)
    session(f"snapshot record -n passing {relay.url}/second", "snapshot del-output 1",
            f"snapshot add-output -C {relay.control_url}/third -D {relay.data_url}", "snapshot record")
    assert f"{relay.url}/third" in session("snapshot list-output").stdout
    for pattern in "*/second/passing-*", "*/third/snapshot-2-*":
        assert babeltrace_numbers(*relay.output.glob(pattern)) == list(range(15))
    relay.kill()
    assert "Connection refused" in session("snapshot record", status=1).stderr


def test_rotation_and_clear(daemon, relay):
    session = Streamed(daemon, "-U", relay.url)
    session("enable-channel -u quiet", "start")
    session.work(3)
    session("clear")
    assert not daemon.sonde.events(relay.output)
    archives = []
    for command in "rotate", "rotate", "clear", "destroy":
        session.work(10)
        archives += re.findall(rf"{re.escape(relay.url)}/(\S+/archives/\S+)", session(command).stdout)
    assert [babeltrace_numbers(relay.output / archive) for archive in archives] == \
        [list(range(3, 13)), list(range(13, 23)), list(range(33, 43))]
    assert len(daemon.sonde.events(relay.output)) == 30


def test_rotating_a_busy_session_loses_nothing(daemon, relay):
    session = Streamed(daemon, "-U", relay.url, channel="--blocking-timeout=inf")
    session("enable-channel -u twin --blocking-timeout=inf")
    session.probe("twin", "./obedient@work number", "-c", "twin")
    session("enable-rotation --size 64k", "start")
    session.process.ask("stream")
    wait_until(lambda: len(list(relay.output.glob("*/*/archives/*"))) >= 3)
    total = session.work(0)
    assert not session("destroy").stderr
    assert sorted(babeltrace_numbers(relay.output)) == sorted(list(range(total)) * 2)
    assert [path.name for path in relay.output.glob("*/*/*")] == ["archives"]


def test_the_relay_keeps_the_newest_files(daemon, relay):
    session = Streamed(daemon, "-U", relay.url, channel="--subbuf-size=4k --blocking-timeout=inf "
                                                        "--tracefile-size=16k --tracefile-count=2")
    assert "--tracefile-count" in session("enable-channel -u other --tracefile-size=1M", status=None).stderr
    os.sched_setaffinity(session.process.pid, {min(os.sched_getaffinity(0))})
    session("start")
    session.work(20000)
    session("destroy")
    kept = babeltrace_numbers(relay.output)
    assert 500 < len(kept) < 3000 and kept == list(range(20000 - len(kept), 20000))
    assert numbers(daemon.sonde.events(relay.output)) == kept


def follow(relay):
    """A babeltrace2 that is attached to the session."""
    root = f"net://127.0.0.1:{relay.ports[2]}"
    viewer = Running("stdbuf", "-oL", "babeltrace2", "--retry-duration=5000", "-i", "lttng-live",
                     f"{root}/host/{socket.gethostname()}/test", "--params=session-not-found-action=end",
                     stderr=subprocess.STDOUT)
    wait_until(lambda: "1 client(s)" in run("babeltrace2", "-i", "lttng-live", root).stdout)
    return viewer


def expect_lines(viewer, name, wanted):
    for number in wanted:
        line = viewer.stdout.readline()
        assert f" {name}: " in line and f"number = {number} " in line, line + viewer.stdout.read()


def test_babeltrace_follows_a_live_session(daemon, relay):
    session = Streamed(daemon, "--live=20000", "-U", relay.url)
    assert "Live timer interval: 20000 us" in session("status").stdout
    with follow(relay) as viewer:
        session("start")
        # Each CPU brings a new stream, and leaves the earlier ones quiet.
        for cpu in sorted(os.sched_getaffinity(0))[:4] * 2:
            os.sched_setaffinity(session.process.pid, {cpu})
            done = session.work(50)
            expect_lines(viewer, "work", range(done - 50, done))
        session.probe("later", "libwork.so@library_work number")
        session.process.ask("library 2")
        expect_lines(viewer, "later", [done, done + 1])
        session("enable-channel -u second")
        session.probe("lingers", "./obedient@linger number", "-c", "second")
        session.process.ask("enter 77")
        expect_lines(viewer, "lingers", [77])
        for command in "rotate", "clear":
            assert "is live" in session(command, status=1).stderr
        last = session.work(5)
        session("destroy")
        expect_lines(viewer, "work", range(last - 5, last))
        assert viewer.finish()[0] == ""
    assert babeltrace_count(relay.output) == last + 1


def test_a_live_viewer_sees_every_short_lived_program(daemon, relay):
    session = Streamed(daemon, "--live=20000", "-U", relay.url)
    session("enable-event -u shop:order")
    with follow(relay) as viewer:
        session("start")
        run("xargs", "-P4", "-n1", ROOT / "build/src/tracepoint/tracepoints-example", input="x\n" * 100,
            env=daemon.sonde.env)
        for _ in range(200):
            line = viewer.stdout.readline()
            assert " shop:order: " in line, line + viewer.stdout.read()
        session("destroy")
        assert viewer.finish()[0] == ""
    assert babeltrace_count(relay.output) == 200


def test_a_live_viewer_takes_metadata_that_only_notes_a_process(daemon, relay):
    """It asks for the metadata again when a CPU brings a new stream."""
    session = Streamed(daemon, "--live=20000", "-U", relay.url)
    session("enable-event -u shop:order")
    with follow(relay) as viewer:
        session("start")
        for cpu in sorted(os.sched_getaffinity(0))[:4]:
            run("taskset", "-c", cpu, ROOT / "build/src/tracepoint/tracepoints-example", env=daemon.sonde.env)
            for _ in range(2):
                line = viewer.stdout.readline()
                assert " shop:order: " in line, line + viewer.stdout.read()
        session("destroy")
        assert viewer.finish()[0] == ""
    assert babeltrace_count(relay.output) == 2 * min(len(os.sched_getaffinity(0)), 4)


def test_a_live_viewer_is_told_of_losses(daemon, relay):
    session = Streamed(daemon, "--live=20000", "-U", relay.url, channel="--subbuf-size=4k --num-subbuf=2")
    with follow(relay) as viewer:
        session("start")
        shown = lost = 0
        for _ in range(3):
            os.kill(daemon.pid, signal.SIGSTOP)
            total = session.work(5000)
            os.kill(daemon.pid, signal.SIGCONT)
            while shown + lost < total:
                line = viewer.stdout.readline()
                found = re.search(r"number = |discarded (\d+) event", line)
                assert found, line + viewer.stdout.read()
                shown, lost = (shown, lost + int(found[1])) if found[1] else (shown + 1, lost)
        session("destroy")
        assert viewer.finish()[0] == "" and lost and shown + lost == total


@pytest.mark.parametrize("channel", ["--subbuf-size=16M --num-subbuf=8", "--blocking-timeout=inf"])
def test_a_stopped_relay_holds_nothing_up(daemon, relay, channel):
    session = Streamed(daemon, "-U", relay.url, channel=channel)
    session("start")
    relay.process.send_signal(signal.SIGSTOP)
    total = session.work(MORE_THAN_THE_QUEUE)
    wait_until(lambda: "has taken nothing" in (session.channel()["problem"] or ""))
    assert session.channel()["lost"] and "Not yet at relay" in session("status").stdout
    other = daemon.session("other")
    other.probe(pids=[session.process.pid])
    other("start")
    session.work(3)
    other("destroy")
    assert numbers(other.events()) == [total, total + 1, total + 2]

    relay.process.send_signal(signal.SIGCONT)
    session.await_delivery(total + 3)
    total = session.work(10)
    said = session("stop").stderr
    final = session.channel()
    assert f"{final['lost']} events of channel 'channel0' were lost because the relay was too slow" in said
    assert final["recorded"] + final["lost"] == total and not final["problem"] and not final["doubtful"]
    assert reported(daemon.sonde, relay.output) == (final["recorded"], final["lost"])
    assert len(list(relay.output.rglob("metadata"))) == 1
    assert babeltrace_count(relay.output) == final["recorded"]


def test_streaming_resumes_when_a_dead_relay_is_back(daemon, relay):
    session = Streamed(daemon, "-U", relay.url)
    session("start")
    session.await_delivery(session.work(100))
    relay.kill()
    wait_until(lambda: session.channel()["problem"])
    session.work(50)
    assert "nothing is rotated" in session("rotate", status=1).stderr
    assert "50 events wait" in session("stop").stderr
    session("start")
    relay.start()
    session.await_delivery(150)

    relay.process.send_signal(signal.SIGSTOP)
    session.work(30)
    wait_until(lambda: session.channel()["problem"])
    relay.kill()
    relay.start()
    session.await_delivery(180)
    session.work(5)
    final = session.channel()
    said = session("destroy").stderr
    # Packets that needed no answer first were on their way. The others waited.
    events = daemon.sonde.events(relay.output)
    assert final["lost"] == final["doubtful"] == losses(events) == 185 - len(numbers(events))
    assert not final["lost"] or f"{final['lost']} of them were on their way" in said
    assert babeltrace_numbers(relay.output) == numbers(events) == sorted(set(numbers(events)))
    assert numbers(events)[:150] == list(range(150)) and numbers(events)[-5:] == list(range(180, 185))
    assert len({path.read_bytes()[4:20] for path in relay.output.rglob("metadata")}) == 3


def test_a_relay_killed_while_it_writes(daemon, relay):
    session = Streamed(daemon, "-U", relay.url, channel="--blocking-timeout=inf --switch-timer=1000")
    session("start")
    session.process.ask("stream")
    wait_until(lambda: any(path.stat().st_size > 20000 for path in relay.output.rglob("channel0_?")))
    session.process.stdin.write("work 500000\n")
    session.process.stdin.flush()
    relay.kill()
    first, = (path.parent for path in relay.output.rglob("metadata"))
    total = int(session.process.stdout.readline())
    relay.start()
    session("stop")
    final = session.channel()
    assert final["recorded"] + final["lost"] == total and final["lost"] == final["doubtful"]
    # Whether or not the kill has cut a packet, the manual's cure is tried on one.
    for path in first.glob("channel0_?"):
        path.write_bytes(path.read_bytes() + path.read_bytes()[:100])
    run("babeltrace2", first, status=1)
    cure = re.search(r"^ +for file in.*?done$", (ROOT / "docs/streaming.md").read_text(), re.M | re.S)[0]
    run("sh", "-c", cure, cwd=first)
    assert final["recorded"] <= babeltrace_count(relay.output) <= total


def test_destroy_gives_up_on_a_stopped_relay_and_the_rest_still_arrives(daemon, relay):
    session = Streamed(daemon, "-U", relay.url)
    session("start")
    session.await_delivery(session.work(10))
    relay.process.send_signal(signal.SIGSTOP)
    session.work(20)
    said = session("destroy").stderr
    assert "not complete" in said and "20 of them were on their way" in said
    relay.process.send_signal(signal.SIGCONT)
    wait_until(lambda: len(daemon.sonde.events(relay.output)) == 30)


def test_refusals(sonde, tmp_path):
    with Relay(tmp_path, "--disallow-clear") as relay:
        control, data, _ = relay.ports
        (relay.output / socket.gethostname()).mkdir(parents=True)
        (relay.output / socket.gethostname() / "file").touch()
        for words, message in [
            (f"-U {relay.url}/file/below", "refused to create the session's folder, with code 25 (fatal"),
            (f"-U {relay.url}/a/../../..", "would leave the relay's own"),
            (f".. -U {relay.url}", "begins with '.'"),
            (f"../x -U {relay.url}", "may not hold '/'"),
            (f"-U net://127.0.0.1:{data}:{control}", "with those control and data ports"),
            (f"-C {relay.control_url}", "give both"),
            (f"--live --snapshot -U {relay.url}", "--live needs"),
            (f"--live=0 -U {relay.url}", "more than 0"),
            ("--live -o here", "--live needs"),
        ]:
            assert message in sonde("create", *words.split(), status=1).stderr
        sonde("create", "kept", "-U", relay.url)
        assert "--disallow-clear" in sonde("clear", status=1).stderr
        sonde("destroy")
        relay.kill()
        for mode in [], ["--snapshot"], ["--live"]:
            said = sonde("create", "-U", relay.url, *mode, status=1).stderr
            assert "Connection refused; start it there with 'lttng-relayd -C" in said and f":{data}'" in said
    assert not json.loads(sonde("list", "--json").stdout)["sessions"]


def test_another_kind_of_server_is_named_as_such(sonde):
    with socket.create_server(("127.0.0.1", 0)) as control, socket.create_server(("127.0.0.1", 0)) as data:
        def answer():
            with control.accept()[0] as connection:
                connection.recv(100)
                connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        threading.Thread(target=answer, daemon=True).start()
        url = f"net://127.0.0.1:{control.getsockname()[1]}:{data.getsockname()[1]}"
        assert "not in lttng-relayd's protocol" in sonde("create", "-U", url, status=1).stderr
