"""Whole services: the descendants of a pid or of a command, cgroups, and PID namespaces."""
import collections
import os
import re
import shlex
import signal

import pytest

from harness import SONDE, Running, parse_events, run
from linked_support import LINKED

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")
LSEEK = "syscall_entry_lseek"
SOURCES = ["--probe", "work number", "--event", "service:work", "--syscall", "lseek", "--filter", "fd == -7"]
WAYS = ["work", "service:work", LSEEK]


@pytest.fixture
def service(build):
    return build("service.c", *LINKED)


def number_of(event):
    return event["fields"][{"service:work": "arg1", LSEEK: "offset"}.get(event["name"], "number")]


def workers(events, number, way):
    """The pids that did that piece of work, as often as each did."""
    return sorted(event["pid"] for event in events if event["name"] == way and number_of(event) == number)


def pids_of(process):
    return sorted(map(int, process.ask("pids").split()))


@needs_root
@pytest.mark.parametrize("options", [[], ["--no-children"]])
def test_a_pid_takes_its_descendants(sonde, service, options):
    trace = sonde.new_trace()
    with Running(service, env=sonde.env) as master, Running(service, env=sonde.env) as bystander:
        master.ask("child")
        bystander.ask("orphan")
        master.ask("breed 12")  # while Sonde attaches
        with sonde.start("record", *SOURCES, *options, "-o", trace, "-p", master.pid) as recorder:
            for order in "child", "orphan", "work 1", "exec", "work 2":
                master.ask(order)
                bystander.ask(order)
            expected = [master.pid] if options else pids_of(master)
            master.ask("leave")
            assert " 0 lost" in recorder.finish()[1]
    events = sonde.events(trace)
    assert len(expected) == (1 if options else 28)
    for way in WAYS:
        assert workers(events, 1, way) == workers(events, 2, way) == expected
        # The recording outlasts the process that was named.
        assert workers(events, -1, way) == [pid for pid in expected if pid != master.pid]


@needs_root
def test_rules_and_channels_take_descendants_and_track_does_not(sonde, service):
    rules = [["-u", "work", f"--probe={service}@work number"], ["-u", "service:work"],
             ["-k", "--syscall", "lseek", "--filter", "fd == -7"]]
    with Running(service, env=sonde.env) as master, Running(service, env=sonde.env) as other:
        master.ask("child")
        other.ask("child")
        pid = f"--pid={master.pid}"
        for name in "rule", "channel", "alone", "track":
            sonde("create", name, "-o", sonde.home / name)
            for domain in "-u", "-k":
                if name == "channel":
                    sonde("enable-channel", domain, "channel0", pid)
                elif name == "track":
                    sonde("track", domain, pid)
            for rule in rules:
                sonde("enable-event", *rule, *{"rule": [pid], "alone": [pid, "--no-children"]}.get(name, []))
        assert "Without descendants" in sonde("list", "alone").stdout
        # Another tree shares the kernel's buffers.
        sonde("enable-event", "-s", "rule", "-k", "--syscall", "getppid", f"--pid={other.pid}")
        master.ask("breed 4")
        for name in "rule", "channel", "alone", "track":
            sonde("start", name)
        for order in "orphan", "child", "work 1", "exec", "work 2":
            master.ask(order)
            other.ask(order)
        sonde("stop", "rule")
        sonde("start", "rule")
        master.ask("work 3")
        everybody = pids_of(master)
        assert "gap" not in sonde("destroy", "--all").stderr
    for name in "rule", "channel", "alone", "track":
        events = sonde.events(sonde.home / name)
        for way in WAYS:
            for number in 1, 2, 3:
                assert workers(events, number, way) == \
                    (everybody if name in ("rule", "channel") else [master.pid]), (name, way, number)


def test_a_probe_may_be_in_a_descendant_alone_and_an_ended_pid_is_a_notice(sonde, service):
    trace = sonde.new_trace()
    with Running("sh", "-c", f"{service}; true", env=sonde.env) as shell:
        expected = pids_of(shell)
        said = sonde("trace", "--probe", "work", "--duration", "1ms", "-p", "4194305", "-p", shell.pid).stderr
        assert "process 4194305 has exited" in said and f"process {shell.pid} and 1 descendant " in said
        sonde("trace", "--probe", "wrok", "-p", shell.pid, status=125)
        sonde("create", "test", "-o", trace)
        said = sonde("enable-event", "-u", "work", "--probe=work number", f"--pid={shell.pid},4194305").stderr
        assert "process 4194305 has exited" in said
        sonde("start")
        shell.ask("work 1")
        sonde("destroy")
    assert workers(sonde.events(trace), 1, "work") == expected


def test_a_command_that_daemonises(sonde, service):
    """The daemon goes on reading the command's input."""
    command = ["sh", "-c", f"exec 3<&0; setsid {service} <&3 2>&- & exit 3"]
    for ending in "by itself", signal.SIGINT:
        trace = sonde.new_trace()
        with sonde.start("record", "--probe", f"{service}@work number", "-o", trace,
                         "--", *command) as recorder:
            daemon = int(recorder.ask("pids"))
            said = recorder.stderr.readline()
            assert "the command has ended" in said and f"{daemon} (service)" in said
            recorder.ask("orphan")
            recorder.ask("work 1")
            if ending == signal.SIGINT:
                recorder.send_signal(ending)
                assert recorder.wait() == 3
            said = recorder.finish(status=3)[1]
        assert (f"go on, untraced: {daemon} (service), " in said) == (ending == signal.SIGINT)
        counts = collections.Counter(map(number_of, sonde.events(trace)))
        assert counts == ({1: 2} if ending == signal.SIGINT else {1: 2, -1: 1})


# For scripts in the guest. `start N COMMAND...` runs a service that `ask N LINE` talks to, where N is 3 or 5.
DRIVER = r"""
start() {
    n=$1; shift; rm -f in$n out$n; mkfifo in$n out$n
    "$@" <in$n >out$n 3>&- 5>&- &
    eval "pid$n=$!; exec $n>in$n $((n + 1))<out$n"
}
ask() { echo "$2" >&$1; read -r answer <&$(($1 + 1)); }
stop() { eval "exec $1>&- $(($1 + 1))<&-; wait \$pid$1"; }
record() {
    rm -f said; mkfifo said
    sonde record --buffer-size 1M "$@" 2>said 3>&- 5>&- & recorder=$!
    exec 7<said
    while read -r line <&7; do echo "$line"; case $line in *" tracing "*) return; esac; done
    exit 1
}
finish() { kill -INT $recorder; cat <&7; wait $recorder; }
"""


def ids_by_way(events):
    return [sorted((number_of(event), event["pid"], event["tid"]) for event in events if event["name"] == way)
            for way in WAYS]


def test_two_containers_stay_apart(sonde, guest, service):
    """The kernel's events say which ids are right. Both write to one ring, and both reuse ids."""
    sources = shlex.join(SOURCES).replace("work number", "work number own_pid own_tid")
    said = guest.run(DRIVER + f"""
        start 3 taskset 1 unshare --pid --fork {service}; ask 3 child
        start 5 taskset 1 unshare --pid --fork {service}; ask 5 child
        record {sources} -t vpid,vtid,pid,tid -o /run/shared/apart -p $pid3,$pid5
        for line in 'work 1' orphan exec 'rewind 50' 'brief 2' 'work 2' 'rewind 50' 'brief 2'; do
            ask 3 "$line"; ask 5 "$line"
        done
        finish; stop 3; stop 5
        printf 'work 1\\nbrief 2\\n' >orders
        sonde stat --buffer-size 1M --probe {service}@work --event service:work --syscall lseek \\
            --filter 'fd == -7' --by pid,tid --format json -- unshare --pid --fork {service} <orders 2>&1
        chmod -R a+rX /run/shared/apart""").stdout
    assert "gap:" not in said and said.count(" 0 lost") == 2
    events = sonde.events(guest.folder / "apart")
    probed, marked, kernel = ids_by_way(events)
    assert probed == kernel and len(kernel) == 2 * (2 + 3 + 12)
    assert marked == [ids for ids in kernel if ids[0] not in (1002, 1005)]
    for event in events:
        if event["name"] != LSEEK:
            own = list(event["fields"].values())[1:3]
            assert list(event["context"].values()) == [*own, event["pid"], event["tid"]]
    firsts = {event["pid"] for event in events if event["name"] == "work" and event["fields"]["own_pid"] == 1}
    assert len(firsts) == 2
    counted = {kind["name"]: sorted(tuple(group["key"].values()) for group in kind["groups"])
               for kind in parse_events(re.search(r"^{.*", said, re.M)[0])[0]["events"]}
    assert counted["work"] == counted[LSEEK] and len(counted["work"]) == 7
    assert len(counted["service:work"]) == 5 and set(counted["service:work"]) < set(counted["work"])


@needs_root
def test_many_threads_of_a_container_ask_for_their_ids_at_once(sonde, service):
    result = sonde.record("--function", f"{service}@work_in_crowd", "--probe", f"{service}@work number",
                          *SOURCES[2:], "--", "unshare", "--pid", "--fork", service, input="crowd 700\n")
    probed, marked, kernel = ids_by_way(result.events)
    assert probed == marked == kernel and len(probed) == 1400
    for name in "work_in_crowd_entry", "work_in_crowd_exit":
        assert sorted((event["pid"], event["tid"]) for event in result.events if event["name"] == name) == \
            sorted({ids[1:] for ids in kernel})


@needs_root
def test_a_thread_that_reuses_the_id_of_a_rings_last_writer(sonde, service):
    cpu = str(min(os.sched_getaffinity(0)))
    result = sonde.record("--probe", f"{service}@work number", *SOURCES[2:], "--", "taskset", "-c", cpu,
                          "unshare", "--pid", "--fork", service, input="heir 50\n" * 5)
    probed, marked, kernel = ids_by_way(result.events)
    assert probed == marked == kernel and len(set(kernel)) == 5


@needs_root
def test_a_filter_on_ids_that_a_thread_cannot_learn_counts_losses(sonde, service):
    with Running("unshare", "--pid", "--fork", "--kill-child", service, env=sonde.env) as master:
        master.ask("pids")
        with sonde.start("record", "--probe", f"{service}@work if $ctx.tid > 0", "-o", sonde.new_trace(),
                         "-p", master.pid) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            os.waitpid(recorder.pid, os.WUNTRACED)
            master.ask("crowd 2")
            recorder.send_signal(signal.SIGCONT)
            assert "0 recorded, 4 lost" in recorder.finish(signal.SIGINT)[1]


@needs_root
def test_a_child_that_reuses_a_pid_has_its_own_names(sonde, service):
    script = f"""first=$(printf 'pids\\n' | {service})
                 printf "rewind $first\\nchild\\nwork 1\\n" | {service}; echo $first"""
    said = run("unshare", "--pid", "--fork", "--mount-proc", SONDE, "record", "-o", sonde.home / "out",
               "--probe", f"{service}@work number $caller", "--", "sh", "-c", script, env=sonde.env).stdout
    child, _, first = said.split()
    assert child == first
    assert [event["fields"]["caller"]["function"] for event in sonde.events(sonde.home / "out")
            if event["pid"] == int(child)] == ["work_here"] * 2


HIERARCHIES = {"2": "mount -t cgroup2 none /sys/fs/cgroup; top=/sys/fs/cgroup",
               "hybrid": """mount -t tmpfs none /sys/fs/cgroup; top=/sys/fs/cgroup/systemd
                            mkdir $top /sys/fs/cgroup/unified; mount -t cgroup2 none /sys/fs/cgroup/unified
                            mount -t cgroup -o none,name=systemd none $top"""}


def in_cgroups(guest, version, script):
    """Runs a script that has cgroups under $top, and can start a service with `start N enter PATH ...`."""
    return guest.run(f"cat >script <<'END'\n{DRIVER}\n{HIERARCHIES[version]}\n" + r"""
        trap 'find $top -mindepth 1 -depth -type d -exec rmdir {} + || true' EXIT
        enter() { mkdir -p "$top/$1"; echo 0 >"$top/$1/cgroup.procs"; shift; exec "$@"; }
        """ + f"{script}\nEND\nunshare -m sh -e script").stdout


@pytest.mark.parametrize("version, in_session", [("2", False), ("hybrid", True)])
def test_a_unit_through_a_restart(sonde, guest, service, version, in_session):
    trace = f"/run/shared/unit-{version}"
    begin = f"""sonde create test -o {trace}; sonde enable-channel -u small --unit shop --subbuf-size 16k
                sonde enable-event -u -c small work '--probe=work number'
                sonde enable-event -u -c small service:work
                sonde enable-event -k --syscall lseek --filter 'fd == -7' --cgroup system.slice/shop.service
                sonde start""" if in_session else f"record {shlex.join(SOURCES)} -o {trace} --unit shop"
    end = "sonde destroy 2>&1; sonde daemon --stop" if in_session else "finish"
    said = in_cgroups(guest, version, f"""
        start 3 enter system.slice/shop.service/inner {service}; ask 3 child
        start 5 enter system.slice/shop.service2 {service}; ask 5 pids
        {begin}
        ask 3 orphan; ask 3 exec; ask 3 'work 1'; ask 5 'work 1'; ask 3 pids; echo "first $answer"
        stop 3
        until rmdir $top/system.slice/shop.service/inner $top/system.slice/shop.service; do sleep 0.1; done
        mkdir $top/system.slice/shop.service; echo $pid5 >$top/system.slice/shop.service/cgroup.procs
        ask 5 await; ask 5 child; ask 5 'work 2'; ask 5 pids; echo "second $answer"
        echo $pid5 >$top/cgroup.procs
        while grep -q sonde-buffers /proc/$pid5/maps; do sleep 0.1; done
        ask 5 'work 3'
        {end}; stop 5; chmod -R a+rX {trace}""")
    first, second = ([*map(int, re.search(f"{name} (.*)", said)[1].split())] for name in ("first", "second"))
    events = sonde.events(guest.folder / f"unit-{version}")
    for way in WAYS:
        assert [workers(events, number, way) for number in (1, 2, 3)] == \
            [sorted(first), sorted(second), second[1:]], way
    assert set(re.findall(r"process (\d+) \S+ was running before Sonde reached it", said)) == {str(second[0])}
    assert "was running before" in sonde("view", guest.folder / f"unit-{version}").stderr


def test_cgroups_by_name(guest):
    ids = [digit * 64 for digit in "abcdef"]
    user = "user.slice/user-65534.slice/user@65534.service/app.slice"
    layouts = {
        "--container aaaa": f"system.slice/docker-{ids[0]}.scope",
        f"--container {ids[1]}": f"docker/{ids[1]}",
        "--container cc": f"machine.slice/libpod-{ids[2]}.scope",
        "--container containerd://ddd": f"kubepods.slice/kubepods-pod1.slice/cri-containerd-{ids[3]}.scope",
        "--container eeee": f"kubepods/burstable/pod1/crio-{ids[4]}",
        "--unit mine": f"{user}/mine.service",
        "--unit both.service": "system.slice/system-x.slice/both.service",
        "--cgroup $top/docker/": "docker",
    }
    decoys = [f"machine.slice/libpod-conmon-{ids[2]}.scope", f"{user}/both.service", f"docker/{ids[5]}",
              f"docker/{ids[5][:-1]}0", "closed/inner", "roots"]
    refusals = {
        "--container fff": "fits 2 cgroups", "--container 123": "not running here",
        "--container web": "not a container's id", "--unit mien": "not running.*nearest: mine.service",
        "--cgroup /nowhere": "there is no cgroup '/nowhere'", "--cgroup /closed/inner": "not yours to see",
        "--cgroup /roots": "no process of /roots can be traced: .*sudo",
        "--unit mine -p 1": "do not go with -p",
    }
    lines = in_cgroups(guest, "2", f"""
        (cd $top; mkdir -p {' '.join([*layouts.values(), *decoys])}; chmod 700 closed)
        start 3 enter roots cat; ask 3 ready
        try() {{ "$@" --buffer-size 1M --probe libc.so.6@read --duration 1ms 2>&1 | tr '\\n' ' '; echo; }}
        {'; '.join(f"try sonde trace {option}" for option in layouts)}
        {'; '.join(f"try setpriv --reuid=65534 sonde trace {option}" for option in refusals)}
        stop 3""").splitlines()
    assert [re.search(r"tracing 0 processes of /(\S+)", line)[1] for line in lines[:len(layouts)]] == \
        list(layouts.values())
    for line, cause in zip(lines[len(layouts):], refusals.values(), strict=True):
        assert re.search(cause, line), line
