"""The session commands: held against Debian's lttng, and then what only Sonde does."""
import base64
import difflib
import json
import os
import re
import shlex
import shutil
import signal

import pytest

from harness import SONDE, Running, parse_events, run
from lttng_support import lttng_daemon, needs_lttng

# One command a line. HOME is the tool's own folder. Left out, as lttng 2.13.9 is not steady there: a rule or
# a context for a session that does not exist (SIGPIPE), and listing rules (its daemon can crash).
SCRIPTS = {
    "sessions": """
        list
        status
        start
        destroy
        destroy --all
        clear -a
        create
        destroy
        create a
        create a
        create auto
        create a/b
        create ''
        create b c
        create --bogus
        frobnicate
        help frobnicate
        list
        create b -o relative/out
        create c --no-output
        create d --set-url=file://HOME/d
        -q create e
        list nope
        set-session
        set-session nope
        set-session b
        status x
        start
        stop
        enable-event -u app:one
        start
        start
        start nope
        start a b
        view
        clear
        clear nope
        stop
        stop
        stop nope
        -q start nope
        destroy
        destroy
        destroy nope
        destroy a
    """,
    "rules": """
        create a
        enable-event a
        enable-event -u
        enable-event -u a b
        enable-event -u a,b
        enable-event -u a
        enable-event -u a,c
        enable-event -u -a
        enable-event -u -a
        enable-event -u -a -x one,two
        enable-event -u -a -f 'x > 1'
        enable-event -u 'p:*' -x p:a,p:b --loglevel=INFO -f 'x > 1'
        enable-event -u 'q:*' -x q:a
        enable-event -u q --loglevel-only=TRACE_DEBUG_LINE
        enable-event -u q --loglevel=nope
        enable-event -u r -f 'x >'
        enable-event -u -a -f 'x < "a*b"'
        enable-event -u 'r*' -x 'r*'
        enable-event -u 'r:a*' -x 'r:b,r:*'
        enable-event -u -a -x '*'
        enable-event -u 'r*s' -x 'r*s'
        enable-event -u 'r*' -x 'r*s'
        enable-event -u r -x one
        enable-event -u r --syscall
        disable-event -u a
        disable-event -u a
        disable-event -u nope
        disable-event -u
        disable-event a
        enable-event -u a
        disable-event -u -a
        create b
        enable-event -u z -c mine
        enable-event -u y
        disable-event -u z
        disable-event -u z -c nope
        disable-event -u z -c mine
    """,
    "channels": """
        create a
        enable-channel one
        enable-channel -u
        enable-channel -u one,two --subbuf-size=5000 --num-subbuf=3 --overwrite
        enable-channel -u one
        enable-channel -u bad --subbuf-size=x
        enable-channel -u bad --subbuf-size=0
        enable-channel -u bad --subbuf-size=100
        enable-channel -u bad --num-subbuf=0
        enable-channel -u bad --num-subbuf=1 --overwrite
        enable-channel -u bad --tracefile-count=2
        enable-channel -u bad --overwrite --blocking-timeout=inf
        enable-channel -u bad --buffers-global
        enable-channel -u .bad
        enable-channel -u files -C 100 -W 2 --buffers-uid --output=mmap
        enable-channel -u timed --blocking-timeout=100ms --switch-timer=1s --read-timer=2000
        enable-channel -u usual
        enable-channel -u hex --subbuf-size=0x4000
        list a -c hex
        list a -c two
        list a -c files
        list a -c timed
        list a -c usual
        list a -d
        disable-channel -u one
        disable-channel -u one
        disable-channel -u nope
        disable-channel one
        enable-channel -u one
        add-context -u -t vpid
        add-context -u -t vpid
        add-context -u -t vtid -t procname -c two
        add-context -u -t nope
        add-context -u -t vtid -c nope
        add-context -u
        add-context -t ip
        enable-channel -u bad --buffers-pid
        create b
        enable-channel -u one --buffers-pid --subbuf-size=8k
        enable-channel -u two
        list b -c one
    """,
    "tracking": """
        create a
        enable-channel -u one
        track -u --vpid=1,2
        track -u --vpid=1
        track -u --pid=3
        track -u --vpid 7
        track -u --vuid=root,5 --vgid=0
        track -u --vuid=no-such-user
        track -u --vpid=x
        track -u
        track -u --all
        track -u --vpid
        track --vpid=1
        track -u --vpid=1 --all
        track -u --vpid=1 -s nope
        untrack -u --vpid=3
        untrack -u --vpid=3
        untrack -u --pid --all
        track -u --vpid --vuid --all
        untrack -u --vpid=1
    """,
    "rotation": """
        create a
        enable-event -u a
        rotate
        start
        rotate
        rotate a
        rotate nope
        enable-rotation
        enable-rotation --timer=0
        enable-rotation --size=x
        enable-rotation --timer=1h --size=1G
        enable-rotation --timer=1h
        enable-rotation --timer=1h -s nope
        disable-rotation
        disable-rotation --timer --size
        disable-rotation --timer
        destroy
        create b
        enable-event -u a
        start
        stop
        rotate
        rotate
        destroy
    """,
    "clearing": """
        create a
        enable-event -u a
        clear
        regenerate metadata
        regenerate statedump
        regenerate
        regenerate nothing
        regenerate statedump -s nope
        start
        regenerate statedump
        metadata regenerate
        clear
        rotate
        stop
        clear
        clear
        regenerate statedump
        start
        destroy
        create b
        enable-event -u a
        start
        clear
        save -o HOME/saved
        save b -o HOME/saved
        destroy
        load b -i HOME/saved/b.lttng
        load b -i HOME/saved/b.lttng
        load -f -i HOME/saved
        load --override-name=c
        destroy
    """,
    "snapshots": """
        create plain
        snapshot record
        snapshot list-output
        snapshot add-output HOME/out
        create none --no-output
        snapshot list-output
        snapshot add-output HOME/out
        snapshot list-output
        create bare --snapshot --no-output
        create there --snapshot -o HOME/there
        create a --snapshot
        snapshot
        snapshot frobnicate
        snapshot list-output
        snapshot record
        enable-event -u a
        start
        snapshot record
        snapshot record -n named HOME/out
        snapshot add-output HOME/out
        snapshot del-output
        snapshot del-output 1
        snapshot del-output 1
        snapshot list-output
        snapshot record
        snapshot add-output
        snapshot add-output -n named -m 100M HOME/out
        snapshot list-output
        snapshot del-output named
        snapshot add-output file://HOME/out
        snapshot record -s nope
        rotate
        enable-rotation --timer=1h
        destroy
    """,
    "triggers": """
        list-triggers
        add-trigger
        add-trigger --bogus
        add-trigger --action notify
        add-trigger USER
        add-trigger --condition event-rule-matches --action notify
        add-trigger --condition nope --action notify
        add-trigger USER --action nope
        add-trigger USER --action notify
        add-trigger USER --action notify
        add-trigger --name b USER --name 'a:*' -x a:b --exclude-name a:c --log-level INFO.. --action notify
        add-trigger --name b USER --name z --action notify
        add-trigger USER --capture x --capture '$ctx.vpid' --capture v[2] --capture '$app.a:b' --action notify
        add-trigger USER -n q -l WARNING -f 'a==1' --action start-session s --action rotate-session s
        add-trigger USER -l .. --action stop-session --rate-policy once-after:4 s --action notify --name late
        add-trigger USER --action notify --rate-policy=every:1 --action=notify --rate-policy every:3
        add-trigger USER --action snapshot-session s --name n -m 1M --path HOME/x --rate-policy every:2
        add-trigger USER --action snapshot-session s --url file://HOME/y --action snapshot-session s
        add-trigger USER --action snapshot-session s --url net://127.0.0.1
        add-trigger USER --action snapshot-session s --ctrl-url tcp://127.0.0.1:1 --data-url tcp://127.0.0.1:2
        add-trigger USER --action snapshot-session s --name x
        add-trigger USER --action snapshot-session s --max-size 1M
        add-trigger USER --action snapshot-session s --path relative
        add-trigger USER --action start-session
        add-trigger USER --action start-session a b
        add-trigger USER --action notify --rate-policy every:0
        add-trigger USER --action notify --rate-policy often
        add-trigger USER --filter 'x >' --action notify
        add-trigger USER --name f -x g --action notify
        add-trigger USER --log-level nope --action notify
        add-trigger USER --location x --action notify
        add-trigger USER --capture a+1 --action notify
        add-trigger USER --capture a.b --action notify
        add-trigger USER extra --action notify
        add-trigger USER --type user --action notify
        add-trigger USER USER --action notify
        list-triggers
        list-triggers --bogus
        -q list-triggers
        remove-trigger
        remove-trigger nope
        remove-trigger b late
        remove-trigger b
        -q remove-trigger trigger0
        add-trigger USER --action notify
    """.replace("USER", "--condition event-rule-matches --type user"),
}
WITHOUT_DAEMON = """
    add-trigger --condition event-rule-matches --type user --action notify
    list-triggers
    remove-trigger a
    list
    status
    start a
    stop a
    destroy a
    destroy -a
    clear a
    set-session a
    rotate a
    view a
    enable-event -u a -s a
    snapshot record -s a
    -n create a
"""
# Progress, advice, and facts that only one of the two has.
UNPARSED = re.compile(r"$|Waiting for|Did you create|Is there a|Use lttng list|'sonde list|lttng: |"
                      r"Every channel enabled| *(Monitor timer|Output mode|Recorded events):|"
                      r" *(Discarded events|Lost packets): +0$")


def transcript(tool, script):
    lines = []
    for command in script.strip().splitlines():
        result = tool(*shlex.split(command.replace("HOME", str(tool.home))), status=None)
        lines.append(f"$ {command.strip()} -> {result.returncode}")
        text = result.stdout.replace(str(tool.home), "HOME").replace("lttng-traces", "sonde-traces")
        text = re.sub(r"\d{8}-\d{6}", "DATE-TIME", re.sub(r"\d{8}T\d{6}[+-]\d{4}", "MOMENT", text))
        text = re.sub(r"Destroying session \S+?\.+", "", text)
        lines += [line for line in text.splitlines() if not UNPARSED.match(line)]
        for folder in re.findall(r"is now readable at (.*)", result.stdout):
            assert os.path.isdir(folder)
    return lines


@needs_lttng
@pytest.mark.parametrize("name", [*SCRIPTS, "no daemon"])
def test_a_script_does_the_same_with_lttng(sonde, tmp_path_factory, name):
    script = SCRIPTS.get(name, WITHOUT_DAEMON)
    with lttng_daemon(tmp_path_factory.mktemp("lttng"), name in SCRIPTS) as lttng:
        expected = transcript(lttng, script)
    if name in SCRIPTS:
        sonde("daemon")
    actual = transcript(sonde, script)
    differences = "\n".join(difflib.unified_diff(expected, actual, "lttng", "sonde", lineterm=""))
    assert not differences, differences


@pytest.fixture
def target(sonde, build):
    return shutil.copy(build("session_target.c", "-g"), sonde.home / "a.out")


def viewed(sonde, *arguments):
    return parse_events(sonde("view", "--format=json", *arguments).stdout)


def start_session(sonde, *creation):
    sonde("create", *creation)
    sonde("enable-event", "-u", "step", "--probe=./a.out@step number")
    sonde("start")


def test_the_five_lines(sonde, target):
    sonde("create")
    sonde("enable-event", "aevent", "-u", "--probe=./a.out@main")
    sonde("enable-event", "aevent", "-u", "--probe=./a.out@main", "-s", "nope", status=23)
    with Running("cat") as bystander:
        sonde("enable-event", "afunc", "-u", "--function=./a.out@step", f"--pid={bystander.pid}")
        sonde("enable-event", "other", "-u", "--function=./a.out@main+0x0")
        sonde("add-context", "-t", "vpid", "-u", "-e", "aevent")
        sonde("start")
        pid = int(sonde("run", "--", "./a.out").stdout.split()[0])
        assert "afunc" in sonde("destroy").stderr
    assert sorted((event["name"], event["context"]) for event in viewed(sonde)) == \
        [("aevent", {"vpid": pid}), ("other_entry", {}), ("other_exit", {})]


def test_listings_show_hits_processes_and_pending_objects(sonde, target):
    start_session(sonde, "shop")
    sonde("enable-event", "-u", "later", "--probe=liblater.so@nothing", "-c", "second")
    pid = int(sonde("run", "./a.out").stdout.split()[0])
    sonde("stop")
    text = sonde("status").stdout
    for line in ("step (type: probe) [enabled]", "Hits: 3, lost: 0", f"Process {pid} (a.out): 1 site",
                 "Pending until this is loaded: liblater.so"):
        assert line in text
    [session] = json.loads(sonde("status", "--json").stdout)["sessions"]
    [rule] = session["channels"][0]["rules"]
    assert (rule["hits"], rule["lost"], [process["pid"] for process in rule["processes"]]) == (3, 0, [pid])
    for index, name in enumerate(("channel0", "second")):
        [part] = json.loads(sonde("list", "shop", "-c", name, "--json").stdout)["sessions"]
        assert part["channels"] == [session["channels"][index]]


def test_json_listings_are_utf8_whatever_the_path(sonde):
    sonde("create", "odd", "--snapshot", "-o", os.fsdecode(b'a"\xff\nb'))
    listing = Running(SONDE, "snapshot", "list-output", "--json", env=sonde.env)
    with listing:
        [output] = json.loads(listing.stdout.buffer.read().decode())["snapshot_outputs"]
    assert output["path"] == f'{sonde.home}/a"\ufffd\nb'
    assert "procname" in json.loads(sonde("add-context", "--list", "--json").stdout)["contexts"]


def test_view_finds_a_session_wherever_it_wrote(sonde, target):
    def pids(*arguments):
        return {event["pid"] for event in viewed(sonde, *arguments)}

    start_session(sonde, "first")
    first = int(sonde("run", "./a.out").stdout.split()[0])
    assert "sonde stop" in sonde("view", status=1).stderr
    sonde("stop")
    start_session(sonde, "second", "-o", "elsewhere")
    second = int(sonde("run", "./a.out").stdout.split()[0])
    sonde("stop")
    assert (pids(), pids("first"), pids("-t", "elsewhere")) == ({second}, {first}, {second})
    sonde("destroy")
    assert (pids(), pids("second")) == ({second}, {second})
    sonde("destroy", "first")
    assert pids("first") == {first}
    third = int(sonde("record", "--probe", "step", "--", "./a.out").stdout.split()[0])
    assert pids() == {third}
    sonde("create", "idle")
    sonde("destroy")
    assert "idle" in sonde("view", status=1).stderr


def test_run_becomes_the_command(sonde, target):
    descriptors = run(target).stdout.split()[1]
    start_session(sonde)
    with sonde.start("run", "--", "./a.out", signal.SIGUSR1.value) as process:
        assert process.finish(status=-signal.SIGUSR1) == (f"{process.pid} {descriptors}\n", "")
    sonde("run", "sh", "-c", "./a.out; exit 7", status=7)
    (sonde.home / "text").write_text("not a program")
    sonde("run", "--", "./text", status=126)
    sonde("run", "--", str(sonde.home), status=126)
    sonde("run", "--", "no-such-command", status=127)
    sonde("run", status=125)
    sonde("run", "--bogus", "./a.out", status=125)
    sonde("destroy")
    hits = [event for event in viewed(sonde) if event["name"] != "sonde:killed"]
    assert [event["fields"]["number"] for event in hits] == [1, 2, 3] * 2


def test_run_without_an_active_session_says_so(sonde):
    for words in ("there is no session", "no session is active"):
        result = sonde("run", "--", "echo", "ran")
        assert result.stdout == "ran\n" and words in result.stderr
        sonde("daemon")


def test_run_under_yama_and_with_a_set_uid_program(guest, build):
    program = base64.encodebytes(build("session_target.c", "-g").read_bytes()).decode()
    result = guest.run(f"""
        scope=/proc/sys/kernel/yama/ptrace_scope; before=$(cat $scope); echo 1 >$scope
        folder=$(mktemp -d); mount -t tmpfs none $folder; cd $folder
        trap 'echo $before >$scope' EXIT
        cp /usr/bin/id .; chmod u+s id
        base64 -d >a.out <<'END'\n{program}END
        chmod 755 a.out
        SONDE_HOME=$folder setpriv --reuid=65534 --regid=65534 --clear-groups sh -ec '
            trap "sonde daemon --stop" EXIT
            sonde -q create; sonde -q enable-event -u step --probe="./a.out@step number"; sonde -q start
            sonde run ./id -u; sonde run ./a.out >/dev/null; sonde -q destroy; sonde view --format json'
    """)
    user, events = result.stdout.split("\n", 1)
    assert user == "0" and "./id runs untraced" in result.stderr
    assert [event["fields"]["number"] for event in parse_events(events)] == [1, 2, 3]


@pytest.mark.parametrize("command, name", [
    ("create --shm-path=/tmp/x", "--shm-path"),
    ("enable-event -j logger", "--jul"),
    ("add-context -u -t perf:thread:cpu-cycles", "perf:thread:cpu-cycles"),
    ("view --viewer=babeltrace2", "--viewer"),
    ("--mi xml view", "--mi"),
    ("add-trigger --condition=event-rule-matches --type=python", "--type=python"),
    ("remove-trigger a --owner-uid=4242", "--owner-uid"),
])
def test_what_sonde_lacks_is_refused_by_name(sonde, command, name):
    result = sonde(*command.split(), status=None)
    assert result.returncode > 0 and "lacks" in result.stderr and name in result.stderr
    assert not list(sonde.home.iterdir())


@pytest.mark.skipif(not shutil.which("lttng"), reason="lttng-tools is not installed")
def test_every_command_and_option_of_lttng_is_known(sonde):
    env = {**os.environ, "LTTNG_HOME": str(sonde.home)}
    for command in run("lttng", "--no-sessiond", "--list-commands", env=env).stdout.split():
        result = sonde(command, "--help", status=None)
        if "lacks" in result.stderr or command in ("help", "version"):
            continue
        assert result.stdout.startswith(f"Usage: sonde {command}")
        for option in run("lttng", "--no-sessiond", command, "--list-options", env=env).stdout.split():
            if command != "view" or option != "--list-options":
                assert "unknown option" not in sonde(command, option, "--help", "--help", status=None).stderr
