"""The ways to tracefs: directly, and through root's daemon as a member of the tracing group."""
import os
import re
import select
import socket
import struct

import pytest

from harness import ROOT, SONDE, WATCHDOG, parse_events, run

NOBODY = "setpriv --reuid=65534 --regid=65534"
MEMBER = f"{NOBODY} --groups=4242"
STRANGER = f"{NOBODY} --clear-groups"
READ, CREATE, DESTROY, READ_INSTANCE, WRITE, APPEND, OPEN, OFFERS, ADD_PROBE, REMOVE_PROBE = range(10)
KPROBE, EVENT_PROBE, UPROBE = 0, 2, 4

# Each command runs in a mount namespace of its own, with a group 'tracing'. `look` reads tracefs.
# `begin` returns when a recording in the background is ready; its further messages are in descriptor 3.
SETTING = """
    chown nobody .
    mkdir fs; printf 'tracing:x:4242:\\nnogroup:x:65534:\\n' >groups; mount --bind groups /etc/group
    look() { unshare -m sh -ec "mount -t tracefs none fs; cd fs; $1"; }
    section() { echo "== $1"; }
    begin() {
        name=$1; shift; mkfifo $name.said; "$@" --buffer-size 1M -o $name 2>$name.said &
        exec 3<$name.said; while read -r line <&3; do case $line in *"sonde: tracing"*) break; esac; done
    }
    fails() { if "$@" 2>&1; then echo 'it succeeded'; fi; }
"""


def run_sections(guest, script):
    """From each `section NAME` to what was printed after it."""
    output = guest.run(f"cat >script <<'END'\n{SETTING}{script}\nEND\nunshare -m sh -e script").stdout
    parts = re.split(r"^== (.*)\n", output, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


def test_a_member_beside_a_stranger(guest, build):
    program = guest.share(build("session_target.c", "-g"))
    library = SONDE.parent / "src" / "ctl" / "libsonde-ctl.so.1"
    client = guest.share(build("kernel/group_client.c", f"-I{ROOT}/include", str(library)))
    said = run_sections(guest, f"""
        cp {program} theirs; cp theirs secret; chmod 700 secret; install -o nobody theirs mine; mkdir closed
        section unmounted; fails {MEMBER} sonde list -k
        section mounted; look "{MEMBER} sonde list -k 2>&1 || true"
        sonde daemon; trap 'sonde daemon --stop' EXIT
        section stranger; fails {STRANGER} sonde trace --syscall sync -a
        section member
        {MEMBER} sonde record -o trace --buffer-size 1M --uprobe './mine@step number' --syscall exit_group \\
            -- ./mine >/dev/null
        sonde view --format json trace
        section owner; stat -c %U trace/metadata
        section stack; {MEMBER} sonde trace --buffer-size 1M --syscall exit_group -t backtrace -- true
        section theirs; fails {MEMBER} sonde trace --uprobe ./theirs@step -- ./theirs
        section secret; fails {MEMBER} sonde trace --uprobe ./secret@step -a
        section closed; fails {MEMBER} sonde record -o closed/trace --syscall sync -a
        section other; fails {MEMBER} sonde --group other list -k
        export SONDE_HOME=$PWD
        section private; fails {MEMBER} sonde list -k
        export SONDE_KERNEL_SOCKET=/run/sonde-kernel.sock
        section library
        LD_LIBRARY_PATH={guest.share(library).parent} {MEMBER} {client} sonde '' other tracing
        section session
        {MEMBER} sh -ec 'trap "sonde daemon --stop" EXIT; sonde -q create
            sonde -q enable-event -k step --uprobe="./mine@step number"
            sonde -q start; ./mine >/dev/null; sonde -q destroy; sonde view --format json'
        unset SONDE_HOME
        section left; look 'ls instances; cat dynamic_events'
        section ended; begin cut {MEMBER} sonde record --syscall sync -a
        sonde daemon --stop; wait $! || echo "status $?"; cat <&3; sonde list -k --syscall >/dev/null
    """)
    assert "not mounted, and this process is not allowed to mount it" in said["unmounted"]
    assert "no permission" in said["mounted"] and "group 'tracing'" in said["mounted"]
    assert "not in the group 'tracing'" in said["stranger"]
    assert [(event["name"], *event["fields"].values()) for event in parse_events(said["member"])] == \
        [("step", 1), ("step", 2), ("step", 3), ("syscall_entry_exit_group", 0)]
    assert "do_syscall_64" in said["stack"]
    assert said["owner"] == "nobody\n"
    assert "only on a file of their own" in said["theirs"]
    assert "Permission denied" in said["secret"] and "Permission denied" in said["closed"]
    assert "root's daemon serves 'tracing'" in said["other"]
    assert "SONDE_KERNEL_SOCKET" in said["private"]
    assert said["library"].split("\n") == ["bad name", "denied", "ok", "accept", ""]
    assert [event["fields"]["number"] for event in parse_events(said["session"])] == [1, 2, 3]
    assert said["left"] == ""
    assert "status 125" in said["ended"] and "root's daemon has ended" in said["ended"]


# A request, and what the answer holds.
REQUESTS = [
    ((CREATE,), "done"),
    ((WRITE, 1, "events/sched/sched_switch/filter", "prev_pid == 1"), "done"),
    ((READ_INSTANCE, 1, "events/sched/sched_switch/filter"), "done prev_pid == 1"),
    ((READ_INSTANCE, 1, "tracing_on"), "done 0"),
    ((WRITE, 1, "events/sched/sched_switch/filter", "nope == 1"), "Field not found"),
    ((READ, 0, "/etc/passwd"), "not among the files"),
    ((READ, 0, "trace"), "not among the files"),
    ((READ, 0, "events/../../format"), "not among the files"),
    ((WRITE, 1, "../../tracing_on", "0"), "not among the files"),
    ((WRITE, 1, "events/../../enable", "1"), "not among the files"),
    ((WRITE, 1, "events//sched/enable", "1"), "not among the files"),
    ((WRITE, 1, "events/sched/sched_switch/trigger", "traceoff"), "not among the files"),
    ((WRITE, 1, "current_tracer", "function"), "not among the files"),
    ((OPEN, 1, "tracing_on"), "not among the files"),
    ((WRITE, 2, "tracing_on", "1"), "no instance 2"),
    ((WRITE, 1, "buffer_size_kb", "1000000"), "buffers may take"),
    ((APPEND, 1, "buffer_size_kb", "0x100000"), "not a"),
    ((WRITE, 1, "buffer_size_kb", "0"), "the kernel refuses"),
    ((WRITE, 1, "events/other/one/enable", "1"), "another's probe"),
    ((ADD_PROBE, EVENT_PROBE, "other.one"), "another's probe"),
    ((REMOVE_PROBE, 0, "other/one"), "is another's"),
    ((ADD_PROBE, KPROBE, "bio_split", "~-:other/one"), "cannot hold the character \\x0a"),
    ((ADD_PROBE, KPROBE, "bio_split~-:other/one"), "not a place"),
    ((ADD_PROBE, KPROBE, "/run/bin/sonde:0x1001"), "not a place"),
    ((ADD_PROBE, UPROBE, "0x1001", "", "/run/bin/sonde"), "file of their own"),
    ((ADD_PROBE, UPROBE, "0x1001"), "file of their own"),
    ((ADD_PROBE, UPROBE, "0x0", "", "."), "regular file"),
    ((ADD_PROBE, 99, "bio_split"), "kind 99"),
    ((ADD_PROBE, KPROBE, "bio_split", "a=%zz"), "Invalid register name, at '%zz'"),
    ((ADD_PROBE, KPROBE, "bio_split+1"), "not an instruction boundary"),
    ((ADD_PROBE, KPROBE, "do_int3"), "cannot be probed"),
    ((OFFERS, 3), "lacks tracepoint probes"),
    ((99,), "does not know"),
    ((ADD_PROBE, KPROBE, "bio_split"), "done sonde_"),
]


def test_the_daemon_takes_only_the_requests_of_its_list(guest, build):
    requests = f"{guest.share(build('kernel/requests.c'))} $SONDE_KERNEL_SOCKET"
    lines = "\n".join("|".join(map(str, request)) for request, _ in REQUESTS)
    said = run_sections(guest, f"""
        export SONDE_HOME=$PWD SONDE_KERNEL_SOCKET=$PWD/socket
        section unknown; fails sonde daemon --group absent
        look 'echo p:other/one bio_split >>kprobe_events'
        trap "sonde daemon --stop; look 'echo -:other/one >>kprobe_events'" EXIT
        sonde daemon --group nogroup
        section requests; {STRANGER} {requests} <<'REQUESTS'\n{lines}\nREQUESTS
        section listed; echo '{READ}|0|available_events' | {STRANGER} {requests} |
            grep -o 'sched:sched_switch\\|other:'
        section version; printf '1\\n1\\n' | VERSION=2 {STRANGER} {requests}
        section size; printf '1\\n1\\n' | SIZE=0xffffffff {STRANGER} {requests}
        section stranger; echo 1 | setpriv --reuid=1 --regid=1 --groups=4242 {requests}
        section left; look 'ls instances; cat dynamic_events'
        sonde daemon --stop; unset SONDE_KERNEL_SOCKET; sonde daemon
        section home; {MEMBER} sonde list -k --syscall | grep -w sync
    """)
    assert "there is no group 'absent'" in said["unknown"]
    greeting, *answers = said["requests"].splitlines()
    assert greeting == "done nogroup"
    for (request, words), answer in zip(REQUESTS, answers, strict=True):
        assert words in answer and answer.startswith("done") == words.startswith("done"), (request, answer)
    assert said["listed"] == "sched:sched_switch\n"
    assert re.fullmatch("done nogroup\nrefused versions 2 and 1 .*\nclosed\n", said["version"])
    assert re.fullmatch("done nogroup\nrefused .* past the limit .*\nclosed\n", said["size"])
    assert re.fullmatch("refused .* not in the group 'nogroup'.*\nclosed\n", said["stranger"])
    assert said["left"] == "p:other/one bio_split\n"
    assert "sync (type: syscall)" in said["home"]


def test_what_a_killed_sonde_left_is_cleared(guest, build):
    """The one that clears sees neither pid, and pid 1, in the name of a dead owner, lives."""
    probe = f"--uprobe {guest.share(build('session_target.c', '-g'))}@step"
    said = run_sections(guest, f"""
        begin killed sonde record {probe} -a; killed=$!
        begin living sonde record {probe} -a; living=$!
        look 'mkdir instances/sonde_1_0123456789ab_1 instances/sonde_mine'
        kill -KILL $killed; wait $killed || true
        section pids; echo $killed $living
        section stopped; look "cat instances/sonde_${{killed}}_*/tracing_on"
        section before; look 'ls instances; cat dynamic_events'
        unshare --pid --fork --mount-proc sonde list -k --syscall >/dev/null
        section after; look 'ls instances; cat dynamic_events'
        kill -TERM $living; wait $living
        section end; look 'ls instances; cat dynamic_events; rmdir instances/sonde_mine'
        section mounts; grep tracefs /proc/mounts || true
    """)
    killed, living = said["pids"].split()

    def owners(name):
        return sorted(re.findall("sonde_([0-9]+|mine)", said[name]))

    assert said["stopped"] == "0\n"
    assert owners("before") == sorted(["1", "mine", killed, killed, living, living])
    assert owners("after") == [living, living, "mine"]
    assert (owners("end"), said["mounts"]) == (["mine"], "")


def test_a_kernel_that_says_it_is_locked_down(guest):
    """Lockdown cannot be undone, and the guest is shared; so only the file that tells of it is made up."""
    said = run_sections(guest, """
        mount -t tmpfs none /sys/kernel/security
        echo 'none integrity [confidentiality]' >/sys/kernel/security/lockdown
        section root; fails sonde list -k
    """)
    assert "locked down" in said["root"] and "lockdown=integrity" in said["root"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's daemon serves the group")
def test_neither_side_waits_for_ever(sonde, ordinary):
    path = ordinary.folder / "silent"
    sonde("daemon", env={"SONDE_KERNEL_SOCKET": str(sonde.home / "socket")})
    with socket.socket(socket.AF_UNIX) as silent_daemon, socket.socket(socket.AF_UNIX) as deaf_member:
        deaf_member.connect(str(sonde.home / "socket"))
        path_of_symbols = b"/proc/kallsyms"
        deaf_member.sendall(struct.pack("5I", 1, READ, 0, len(path_of_symbols), 0) + path_of_symbols)
        silent_daemon.bind(str(path))
        path.chmod(0o666)
        silent_daemon.listen()
        said = ordinary("list", "-k", env={"SONDE_KERNEL_SOCKET": str(path)}, status=None).stderr
        assert "no answer from root's daemon: it has kept silent" in said
        hang_up = select.poll()
        hang_up.register(deaf_member, select.POLLRDHUP)
        assert hang_up.poll(WATCHDOG * 1000)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's daemon serves the group")
def test_no_event_is_offered_when_its_owner_cannot_be_read(sonde, build):
    """Reading the start of a process's memory fails with EIO."""
    said = run("unshare", "-m", "sh", "-ec", f"""
        mount -t tracefs none /sys/kernel/tracing
        mount --bind /proc/$$/mem /sys/kernel/tracing/dynamic_events
        {SONDE} daemon
        echo '{READ}|0|available_events' | {build("kernel/requests.c")} $SONDE_KERNEL_SOCKET
    """, env={**sonde.env, "SONDE_KERNEL_SOCKET": str(sonde.home / "socket")}).stdout
    assert re.fullmatch("done tracing\nrefused root's daemon cannot tell whose .*\n", said)
