"""The kernel's stacks. On the host, only those of the test's own processes."""
import json
import os
import re

import pytest

from guest import SHARED, modules_in_order
from harness import parse_events, run
from kernel_support import READ_THE_DISK

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")


def functions(frames):
    return [frame["function"] for frame in frames]


def stacks_of(events, name, scope="context"):
    return [functions(event[scope]["backtrace"]) for event in events if event["name"] == name]


@needs_root
@pytest.mark.parametrize("options", [["--buffer-size=16M"], ["--buffer-size=16k"],
                                     ["--buffer-size=16k", "--overwrite"]])
def test_each_event_has_its_own_stack_even_among_losses(sonde, options):
    """The filter makes the kernel write an event by way of a copy, whose failure does not stop its stack."""
    recorded = sonde.record("--syscall", "syscall_entry_read if count == 1", "-t", "backtrace", *options,
                            "--syscall", "syscall_exit_write", "--kernel-event", "hrtimer_expire_entry",
                            "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=4000")
    stacks = {}
    for event in recorded.events:
        if event["name"] != "sonde:lost" and "ends_early" not in event:
            addresses = tuple(frame["address"] for frame in event["context"]["backtrace"])
            assert stacks.setdefault(addresses, event["name"]) == event["name"]
            names = functions(event["context"]["backtrace"])
            assert ("hrtimer" in names[0]) == ("hrtimer" in event["name"])
        elif event["name"] != "sonde:lost":
            [end] = event["ends_early"].values()
            # The kernel's unwinder gives up on a timer that interrupts a thunk.
            assert {"lost": "16k" in options[0], "no_table": "hrtimer" in event["name"]}[end]
    assert {"syscall_entry_read", "syscall_exit_write"} <= {*stacks.values()}
    assert run("babeltrace2", recorded.trace).stdout.count("backtrace_end") == sum(
        event["name"] != "sonde:lost" for event in recorded.events)


@needs_root
def test_a_uprobe_has_no_backtrace(sonde, build):
    program = build("traces/callers.c")
    for words in [f"{program}@leaf $backtrace"], [f"{program}@leaf", "-t", "backtrace"]:
        said = sonde("trace", "--uprobe", *words, "--", program, status=125).stderr
        assert "a uprobe has no backtrace" in said


def test_probes_and_events_name_the_frames_that_the_kernel_names(guest, sonde):
    guest.load_module("null_blk")
    said = guest.run(f"""
        sonde record -o {SHARED}/stacks --buffer-size 1M -t backtrace --kernel-event block_rq_issue \\
            --kernel-probe 'null_blk@null_queue_rq $backtrace[3] $caller' \\
            --kernel-probe 'block:block_rq_issue $backtrace' \\
            --kernel-function 'blkdev_read_iter $backtrace' \\
            --kernel-probe 'left=blkdev_read_iter%return $caller' -- {READ_THE_DISK}
        unshare -m sh -ec 'mkdir fs; mount -t tracefs none fs; mkdir fs/instances/own; cd fs/instances/own
            echo 1 >options/stacktrace; echo 1 >events/block/block_rq_issue/enable
            {READ_THE_DISK}; cat trace; cd ..; rmdir own'
    """).stdout
    theirs = [name.split(".")[0] for name in re.findall(r"=> (\S+)", said.split("<stack trace>")[1])
              if not re.match("trace_event|__traceiter", name)]
    # The host has another kernel, so the names can only come from the trace.
    events = sonde.events(guest.folder / "stacks")
    assert not any("ends_early" in event for event in events if event["name"] != "null_queue_rq")
    issues = stacks_of(events, "block_rq_issue")
    assert len(issues) >= 2 and issues[0] == issues[1] == theirs and "null_queue_rq" in theirs
    queued = next(event for event in events if event["name"] == "null_queue_rq")
    below = theirs[theirs.index("null_queue_rq"):]
    assert functions(queued["context"]["backtrace"]) == below
    assert functions(queued["fields"]["backtrace"]) == below[:3]
    assert queued["ends_early"] == {"backtrace": "depth"}
    assert queued["fields"]["caller"]["function"] == below[1]
    assert [frame["object"] for frame in queued["fields"]["backtrace"][:2]] == ["null_blk", "vmlinux"]
    below = theirs[theirs.index("blkdev_read_iter"):]
    assert stacks_of(events, "blkdev_read_iter_entry", "fields") == [below]
    assert stacks_of(events, "blkdev_read_iter_exit") == stacks_of(events, "left") == [below]
    notes = re.findall(r"sonde:kernel \d+ (\S+)", (guest.folder / "stacks" / "metadata").read_text())
    assert len(notes) == len({*notes}) < 60


def test_stat_and_a_session(guest):
    guest.load_module("null_blk")
    table, *lines = guest.run(f"""
        sonde stat --kernel-event block_rq_issue --by backtrace --format json -- {READ_THE_DISK}
        export SONDE_HOME=$PWD; sonde daemon; trap 'sonde daemon --stop >/dev/null' EXIT
        {{ sonde create stacks --snapshot -o $PWD/out; sonde enable-event -k block_rq_issue
           sonde add-context -k -t callstack-kernel; sonde start; {READ_THE_DISK}
           sonde snapshot record; rm -r out/*; sonde snapshot record; sonde destroy; }} >/dev/null
        sonde view --format json out
    """).stdout.splitlines()
    groups = json.loads(table)["events"][0]["groups"]
    counted = {tuple(functions(group["key"]["backtrace"])) for group in groups}
    assert all("blkdev_read_iter" in stack for stack in counted)
    assert counted == {*map(tuple, stacks_of(parse_events("\n".join(lines)), "block_rq_issue"))} != set()


def test_a_module_never_gets_the_names_of_the_one_before_it(guest):
    first, second = (guest.share(modules_in_order(guest.kernel, [name])[-1]) for name in ("cpuid", "msr"))
    events = parse_events(guest.run(f"""
        busybox insmod {first}; trap 'busybox rmmod msr' EXIT; mknod cpuid c 203 0; mknod msr c 202 0
        sonde trace --format json --kernel-probe 'wait_for_completion $backtrace[3]' -t procname -- sh -c '
            exec >/dev/null; head -c 16 cpuid; busybox rmmod cpuid; busybox insmod {second}
            dd if=msr bs=8 count=1 || true'
    """).stdout)
    owners = {name: {frame["object"] for event in events if event["context"]["procname"] == name
                     for frame in event["fields"]["backtrace"]} - {"vmlinux"} for name in ("head", "dd")}
    assert owners["head"] in ({"cpuid"}, {None}) and owners["dd"] in ({"msr"}, {None})
