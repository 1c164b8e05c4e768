"""Sessions with -k. On the host, a session tracks only the test's own processes."""
import json
import os
import re
import shutil
import signal

import pytest

from harness import PROGRAMS, Running, parse_events, run
from sessions_support import losses, numbers

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")


class Tracked:
    """A session whose kernel domain takes one process."""

    def __init__(self, daemon, *options):
        self.sonde = daemon.sonde
        self.process = daemon.spawn()
        self.output = self.sonde.home / "out"
        self.sonde("create", "test", "-o", self.output, *options)
        self.sonde("track", "-k", f"--pid={self.process.pid}")

    def __call__(self, *lines):
        """Runs commands whose words have no spaces, and gives what the last one printed."""
        return [self.sonde(*line.split()).stdout for line in lines][-1]

    def probe(self, *options):
        self.sonde("enable-event", "-k", "work", "--uprobe=./obedient@work number", *options)

    def events(self):
        return self.sonde.events(self.output)

    def described(self):
        return json.loads(self("status --json"))["sessions"][0]


@needs_root
def test_both_domains_share_a_timeline(daemon):
    session = Tracked(daemon)
    process, bystander = session.process, daemon.spawn()
    assert session("enable-event -k --syscall write") == "kernel event write created in channel channel0\n"
    daemon.sonde("enable-event", "-u", "work", "--probe=./obedient@work number", f"--pid={process.pid}")
    session("add-context -k -t procname", "start")
    for _ in range(12):
        process.ask("work 1")
        bystander.ask("work 1")
    process.finish()
    session("stop")
    events = session.events()
    assert [(event["domain"], event["name"]) for event in events] == \
        [("user", "work"), ("kernel", "syscall_entry_write"), ("kernel", "syscall_exit_write")] * 12
    assert {event["pid"] for event in events} == {process.pid}
    assert [event["fields"]["ret"] for event in events[2::3]] == [len(f"{n}\n") for n in range(1, 13)]
    assert [event["context"] for event in events[:2]] == [{}, {"procname": "obedient"}]
    assert sorted(path.parent.name for path in session.output.glob("*/channel0")) == ["kernel", "ust"]
    assert len(run("babeltrace2", session.output).stdout.splitlines()) == 36

    described = session.described()
    assert [(channel["domain"], channel["name"], channel["recorded"], channel["subbuf_size"])
            for channel in described["channels"]] == \
        [("kernel", "channel0", 24, 1 << 20), ("user", "channel0", 12, 512 << 10)]
    assert (described["kernel_tracked"]["pid"], described["tracked"]["pid"]) == ([process.pid], "all")
    assert re.findall("=== Domain: (.*) ===", session("status")) == ["Linux kernel", "User space"]
    assert "write (type: syscall) [enabled]" in session("list test -k")
    assert "write" not in re.sub(".*output.*", "", session("list test -u"))
    assert json.loads(session("list test --domain --json")) == {"domains": ["kernel", "user"]}


@needs_root
def test_every_way_to_name_a_uprobe(daemon, build):
    session = Tracked(daemon)
    marked = shutil.copy(build("kernel/marked.c"), daemon.sonde.home / "a: b")
    process = daemon.cleanup.enter_context(Running(marked))
    assert process.ask("1") == "1"
    header = run("objdump", "--disassemble=work", "--file-offsets", daemon.program).stdout
    offset = re.search(r"<work> \(File Offset: (\w+)\)", header)[1]
    source = (PROGRAMS / "sessions" / "obedient.c").read_text()
    line = source.split("\n").index("\treturn number * 2 + 1;") + 1
    forms = {
        "symbol": "--uprobe=obedient@work",
        "line": f"--uprobe=./obedient@obedient.c:{line}",
        "offset": f"--uprobe=./obedient:{offset}",
        "plain": "--userspace-probe=./obedient:work",
        "elf": f"--userspace-probe=elf:{daemon.program}:work",
        "in_path": "--userspace-probe=obedient:work",
        "sdt": f"--userspace-probe=sdt:{marked}:marked:number",
    }
    for name, form in forms.items():
        daemon.sonde("enable-event", "-k", name, form, env={"PATH": str(daemon.sonde.home)},
                     cwd="/" if name == "in_path" else daemon.sonde.home)
    session(f"track -k --pid={process.pid}", "start")
    session.process.ask("work 2")
    assert process.ask("7") == "7"
    session("stop")
    events = session.events()
    assert sorted(event["name"] for event in events[:-1]) == sorted(2 * list(forms)[:-1])
    assert (events[-1]["name"], list(events[-1]["fields"].values())) == ("sdt", [7])


@needs_root
def test_changes_are_in_force_on_return(daemon):
    session = Tracked(daemon)
    process = session.process
    session.probe("--filter=number != 1")
    steps = [
        ("start", [0]),
        ("disable-event -k work", []),
        ("enable-event -k work", [4, 5]),
        ("disable-channel -k channel0", []),
        ("enable-channel -k channel0", [8, 9]),
        (f"untrack -k --pid={process.pid}", []),
        (f"track -k --pid={process.pid}", [12, 13]),
        ("stop", []),
        ("start", [16, 17]),
        ("disable-event -k --syscall --all-events", [18, 19]),
        ("disable-event -k --uprobe --all-events", []),
    ]
    for command, _ in steps:
        session(command)
        process.ask("work 2")
    session("destroy")
    assert numbers(session.events()) == [number for _, recorded in steps for number in recorded]


@needs_root
def test_a_rule_and_a_channel_for_one_process(daemon):
    session = Tracked(daemon)
    first, second = session.process, daemon.spawn()
    session(f"track -k --pid={second.pid}", "enable-channel -k one",
            f"enable-channel -k two --pid={second.pid}")
    session.probe("-c", "one", f"--pid={first.pid}")
    session.probe("-c", "two")
    session("start")
    first.ask("work 2")
    second.ask("work 3")
    session("destroy")
    for channel, process, count in ("one", first, 2), ("two", second, 3):
        assert [event["pid"] for event in daemon.sonde.events(session.output / "kernel" / channel)] == \
            [process.pid] * count


@needs_root
def test_rotation_and_clearing(daemon):
    session = Tracked(daemon)
    session.probe()
    session("start")
    session.process.ask("work 3")
    archive = session("rotate").split()[-1]
    session.process.ask("work 2")
    session("clear")
    session.process.ask("work 2")
    last = session("destroy").splitlines()[0].split()[-1]
    assert os.listdir(archive) == ["kernel"] and os.listdir(session.output) == ["archives"]
    assert (numbers(daemon.sonde.events(archive)), numbers(daemon.sonde.events(last))) == ([0, 1, 2], [5, 6])


@needs_root
def test_a_snapshot_has_the_newest_and_consumes_nothing(daemon):
    session = Tracked(daemon, "--snapshot")
    session("enable-channel -k small --subbuf-size=8k --num-subbuf=2")
    session.probe("-c", "small")
    session("start")
    os.sched_setaffinity(session.process.pid, [min(os.sched_getaffinity(0))])
    session.process.ask("work 5000")
    session("snapshot record -n one", "snapshot record -n two")
    one, two = (numbers(daemon.sonde.events(*session.output.glob(f"{name}-*/kernel/small")))
                for name in ("one", "two"))
    assert 100 < len(one) < 5000 and one == two == list(range(5000 - len(one), 5000))


@needs_root
def test_losses_are_counted(daemon):
    session = Tracked(daemon)
    session("enable-channel -k small --subbuf-size=4k --num-subbuf=2")
    session.probe("-c", "small")
    session("start")
    os.kill(daemon.pid, signal.SIGSTOP)
    session.process.ask("work 5000")
    os.kill(daemon.pid, signal.SIGCONT)
    said = daemon.sonde("stop").stderr
    events = session.events()
    assert losses(events) > 0 and len(numbers(events)) + losses(events) == 5000
    assert f"{losses(events)} events were lost" in said and "blocking" not in said


@needs_root
def test_all_is_tracepoints_and_system_calls(sonde):
    """The session is never started."""
    sonde("create")
    assert sonde("enable-event", "-k", "-a", "--syscall").stdout == \
        "All kernel system calls are enabled in channel channel0\n"
    assert sonde("enable-event", "-k", "-a").stdout == "All kernel events are enabled in channel channel0\n"
    assert "enabled already" in sonde("enable-event", "-k", "-a", status=1).stderr
    [channel] = json.loads(sonde("status", "--json").stdout)["sessions"][0]["channels"]
    assert [(rule["name"], rule["type"]) for rule in channel["rules"]] == \
        [("*", "syscall"), ("*", "tracepoint")]


@needs_root
def test_the_kernels_events_are_listed_with_no_daemon(sonde):
    assert "      sched_switch (type: tracepoint)\n" in sonde("list", "-k").stdout
    assert re.search(r"openat \(type: syscall\)\n +field: dfd \(integer\)\n +field: filename \(string\)",
                     sonde("list", "-k", "--syscall", "--fields").stdout)
    [kernel] = json.loads(sonde("list", "-k", "--json").stdout)["programs"]
    [switch] = [event for event in kernel["tracepoints"] if event["name"] == "sched_switch"]
    assert "next_tid" in [field["name"] for field in switch["fields"]]
    assert not list(sonde.home.iterdir())


@needs_root
def test_mistakes_are_refused_at_once(sonde):
    sonde("create")
    for command, words in [
        ("enable-event -k sched_swich", "nearest: sched_switch"),
        ("enable-event -k --syscall opnat", "no system call 'opnat'"),
        ("enable-event -k sched_switch -f nope==1", "no field 'nope'"),
        ("enable-event -k -u sched_switch", "just one domain"),
        ("enable-event -k x --syscall --probe=a", "only one of"),
        ("enable-event -k x --uprobe=./absent@main", "absent"),
        ("enable-event -k x --userspace-probe=./absent", "neither [elf:]PATH:SYMBOL"),
        ("enable-event -k x --userspace-probe=sdt:./absent:name", "neither [elf:]PATH:SYMBOL"),
        ("enable-event -u x --userspace-probe=./absent:main", "goes with -k"),
        ("enable-event -k sched_switch --all-processes", "for -u only"),
        ("enable-channel -k one --blocking-timeout=inf", "cannot wait"),
        ("enable-channel -k one --buffers-uid", "--buffers-uid with -u"),
        ("disable-channel -k one", "no kernel channel 'one'"),
        ("add-context -k -t pthread_id", "cannot have the context"),
        ("track -k --uid=0", "by user or group"),
        ("list --syscall", "goes with -k"),
        ("--group= list", "needs the name of a group"),
    ]:
        result = sonde(*command.split(), status=None)
        assert result.returncode > 0 and words in result.stderr, (command, result.stderr)
    assert json.loads(sonde("status", "--json").stdout)["sessions"][0]["channels"] == []


def test_a_session_of_the_whole_system(guest):
    """With 4 KB to a request, a read of 16 KB is split three times."""
    guest.load_module("null_blk")
    result = guest.run("""
        echo 4 >/sys/block/nullb0/queue/max_sectors_kb
        export SONDE_HOME=$PWD; trap 'sonde daemon --stop' EXIT
        sonde -q create
        sonde -q enable-event -k split --function='bio_split sectors'
        sonde -q enable-event -k disk --probe='bio_split bio->bi_bdev->bd_disk->disk_name'
        sonde -q enable-event -k block_split,sched_process_exe*
        sonde -q start
        dd if=/dev/nullb0 of=/dev/null bs=16k count=1 iflag=direct 2>/dev/null
        sonde -q destroy
        sonde view --format json
    """)
    fields = {}
    for event in parse_events(result.stdout):
        fields.setdefault(event["name"], []).append(event["fields"])
    assert fields["split_entry"] == [{"sectors": 8}] * 3 and fields["disk"] == [{"disk_name": "nullb0"}] * 3
    assert len(fields["split_exit"]) == 3
    assert [each["new_sector"] for each in fields["block_split"]] == [8, 16, 24]
    assert fields["sched_process_exec"][0]["filename"] == "/usr/bin/dd"
