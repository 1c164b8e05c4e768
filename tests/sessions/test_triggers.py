"""What triggers do beyond LTTng's. test_session_commands.py and test_lttng_ust.py hold them against it."""
import json
import os
import shlex
import signal
import socket
import struct

import pytest

from harness import ROOT, SONDE, Running
from sessions_support import numbers, request_bytes, wait_until


class Subscriber:
    def __init__(self, daemon, **members):
        self.connection = daemon.connect()
        self.connection.setblocking(True)
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 60, 0))
        self.connection.sendall(request_bytes("subscribe", **members))
        assert self.next() == {"result": {}}

    def next(self):
        size, = struct.unpack("<I", self.connection.recv(4, socket.MSG_WAITALL))
        return json.loads(self.connection.recv(size, socket.MSG_WAITALL))


def add(daemon, line, **options):
    return daemon.sonde("add-trigger", *shlex.split(line), **options)


def on_work(daemon, probe, rest, name="t"):
    add(daemon, f"--name={name} --condition=event-rule-matches --type=user:probe "
                f"--location='{daemon.program}@{probe}' {rest}")


def listed(daemon):
    return {trigger["trigger"]: trigger for trigger in daemon("list_triggers")["triggers"]}


def test_a_probe_notifies_with_its_captures_and_leaves_no_patch(daemon):
    process = daemon.spawn()
    code = process.ask("code")
    subscriber = Subscriber(daemon, trigger="t")
    on_work(daemon, "work number", "--filter 'number >= 10' --capture number --capture '$ctx.procname' "
            "--capture absent --capture 'number[1]' --action notify --rate-policy every:4")
    add(daemon,
        f"--name=f --condition=event-rule-matches -t user:function -L {daemon.program}@work --action notify")
    process.ask("work 20")
    first, second = subscriber.next(), subscriber.next()
    assert [first["captures"], second["captures"]] == [[number, "obedient", None, None]
                                                       for number in (13, 17)]
    assert (first["trigger"], first["event"], first["pid"], first["missed"]) == ("t", "work", process.pid, 0)
    wait_until(lambda: (listed(daemon)["t"]["hits"], listed(daemon)["f"]["hits"]) == (10, 20))
    assert "(type: user:probe, location: " in daemon.sonde("list-triggers").stdout
    for name in "tf":
        daemon.sonde("remove-trigger", name)
    assert process.ask("code") == code


def test_triggers_act_in_the_order_of_their_hits(daemon):
    process = daemon.spawn()
    session = daemon.session()
    session.probe()
    subscriber = Subscriber(daemon)
    on_work(daemon, "work if number == 1", "--action stop-session test --action notify", "stop")
    on_work(daemon, "work if number == 0", "--action start-session test --action notify", "start")
    process.ask("work 2")
    assert [subscriber.next()["trigger"] for _ in range(2)] == ["start", "stop"]
    assert not session.described()["is_active"]


def test_size_usage_and_rotation(daemon):
    process = daemon.spawn()
    subscriber = Subscriber(daemon)
    add(daemon, "--name=size --condition=session-consumed-size-ge --session=test --threshold-size=100k "
                "--action=notify --action=rotate-session test")
    for moment in "starts", "finishes":
        add(daemon, f"--name={moment} --condition=session-rotation-{moment} --session=test --action=notify")
    session = daemon.session()
    session.probe()
    session("start")
    process.ask("work 10000")
    size, starts, finishes = (subscriber.next() for _ in range(3))
    assert size["trigger"] == "size" and size["value"] >= 100 << 10
    assert [(each["trigger"], each["value"]) for each in (starts, finishes)] == [("starts", 0),
                                                                                 ("finishes", 0)]
    assert numbers(daemon.sonde.events(finishes["archive"]))[:5000] == list(range(5000))

    flight = daemon.session("flight", snapshot=True)
    flight("enable_channel", channel="c", subbuf_size=4096, num_subbuf=4)
    flight.probe(channel="c")
    flight("start")
    for name, threshold in ("le", "--threshold-size=100"), ("ge", "--threshold-ratio=0.5"):
        add(daemon, f"--name={name} --condition=channel-buffer-usage-{name} -s flight -c c {threshold} "
                    "--action=notify")
    assert subscriber.next()["trigger"] == "le"
    process.ask("work 10000")
    high = subscriber.next()
    assert high["trigger"] == "ge" and high["capacity"] == 16384 and high["value"] >= 8192
    flight("clear")
    assert subscriber.next()["trigger"] == "le"
    assert {name: trigger["hits"] for name, trigger in listed(daemon).items()} == \
        {"size": 1, "starts": 1, "finishes": 1, "le": 2, "ge": 1}
    assert "buffer usage high\n    session name: flight\n" in daemon.sonde("list-triggers").stdout


def test_a_death_takes_a_snapshot(daemon):
    process = daemon.spawn()
    session = daemon.session(snapshot=True, output=daemon.sonde.home / "out")
    session.probe()
    session("start")
    subscriber = Subscriber(daemon)
    add(daemon, "--condition=event-rule-matches --type=user --name=sonde:killed --capture=signal "
                "--action=snapshot-session test --action=notify")
    process.ask("work 3")
    process.send_signal(signal.SIGKILL)
    assert subscriber.next()["captures"] == ["SIGKILL"]
    events = daemon.sonde.events(daemon.sonde.home / "out")
    assert numbers(events) == [0, 1, 2] and events[-1]["name"] == "sonde:killed"


def test_constant_firing_is_bounded_and_counted_and_starves_no_session(daemon):
    process = daemon.spawn()
    sessions = [daemon.session(), daemon.session("flight", snapshot=True, output=daemon.sonde.home / "out")]
    sessions[0]("enable_channel", channel="channel0", blocks_forever=True)
    for session in sessions:
        session.probe()
        session("start")
    idle = Subscriber(daemon)
    on_work(daemon, "work", "--action snapshot-session flight --action rotate-session test --action notify "
            "--action stop-session flight --rate-policy once-after:300000")
    process.ask("work 300000")
    wait_until(lambda: not sessions[1].described()["is_active"])
    trigger = listed(daemon)["t"]
    assert trigger["hits"] == 300000
    for action in trigger["actions"][:3]:
        assert action["executions"] + action["dropped"] == 300000 and not action["failures"]
    snapshots, rotations = (action["executions"] for action in trigger["actions"][:2])
    assert 16 <= snapshots == len(os.listdir(daemon.sonde.home / "out")) < 100 and 16 <= rotations < 100
    assert "dropped for coming too fast" in daemon.sonde("list-triggers").stdout
    assert idle.next()["trigger"] == "t"
    channel, = sessions[0]("stop")["channels"]
    assert (channel["recorded"], channel["lost"]) == (300000, 0)


@pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")
def test_a_system_call_of_one_process(daemon):
    process = daemon.spawn()
    subscriber = Subscriber(daemon)
    add(daemon, f"--condition=event-rule-matches --type=syscall:exit --name=write --pid={process.pid} "
                "--capture=ret --action=notify")
    for count in 10, 90:
        answer = process.ask(f"work {count}")
        notification = subscriber.next()
        assert (notification["event"], notification["captures"]) == ("syscall_exit_write", [len(answer) + 1])


def test_the_example_gets_notifications_through_the_library(daemon, build):
    library = SONDE.parent / "src" / "ctl"
    example = build(ROOT / "examples" / "notifications.c", f"-I{ROOT}/include", f"-L{library}", "-lsonde-ctl",
                    f"-Wl,-rpath,{library}")
    process = daemon.spawn()
    with Running(example, f"{daemon.program}@work number if number > 4", "number", 2,
                 env=daemon.sonde.env) as client:
        assert client.stdout.readline() == "waiting\n"
        process.ask("work 9")
        assert client.finish()[0] == f"process {process.pid}: 5\nprocess {process.pid}: 6\n"
    assert not listed(daemon)


@pytest.mark.parametrize("line, message", [
    ("--condition=event-rule-matches --type=user:probe --action=notify", "needs a --location"),
    ("--condition=event-rule-matches --type=user:probe -L ./obedient@wrok --action=notify", "work"),
    ("--condition=session-rotation-starts --action=notify", "needs a --session"),
    ("--condition=session-consumed-size-ge -s a --action=notify", "needs one threshold"),
    ("--condition=channel-buffer-usage-ge -s a --threshold-ratio=0.5 --action=notify", "needs a --channel"),
    ("--condition=channel-buffer-usage-ge -s a -c c --threshold-ratio=2 --action=notify", "from 0 to 1"),
])
def test_mistakes_are_refused(daemon, line, message):
    assert message in add(daemon, line, status=1).stderr and not listed(daemon)
