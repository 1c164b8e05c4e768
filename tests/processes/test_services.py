"""Whole services: the descendants of a pid or of a command, cgroups, and PID namespaces."""
import collections
import os
import signal

import pytest

from harness import Running
from linked_support import LINKED

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")
LSEEK = "syscall_entry_lseek"
SOURCES = ["--probe", "work number", "--event", "service:work", "--syscall", "lseek", "--filter", "fd == -7"]
WAYS = ["work", "service:work", LSEEK]


@pytest.fixture
def service(build):
    return build("service.c", "-DLINKED", *LINKED)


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
