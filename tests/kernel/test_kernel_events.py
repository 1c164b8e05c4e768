"""The kernel's events in `record` and `trace`. On the host, only those of the test's own processes."""
import collections
import os
import re
import signal

import pytest

from harness import SONDE, Running, parse_events, run

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")
MARK = "syscall_entry_lseek"


@pytest.fixture
def actor(build):
    return build("kernel/actor.c", "-Wno-unused-result")


def named(events, name):
    return [event for event in events if event["name"] == name]


def fields_of(events, name):
    return [event["fields"] for event in named(events, name)]


def lost_in(events):
    return sum(fields["count"] for fields in fields_of(events, "sonde:lost"))


def signers(events):
    """For each mark, checks that the event's thread is the one that the program says. Gives their names."""
    marks = named(events, MARK)
    for event in marks:
        assert (event["pid"], event["tid"]) == (event["fields"]["fd"], event["fields"]["offset"])
    return [event["context"].get("procname") for event in marks]


def check_paths(events, whole_length):
    plain, wild, long = named(events, "syscall_entry_mkdirat")
    assert plain["fields"] == {"dfd": -100, "pathname": "/nonexistent/café", "mode": 0o750}
    assert wild["fields"] == {"dfd": 7, "pathname": None, "mode": 0}
    assert wild["missing"] == {"pathname": "bad address"}
    path = "/nonexistent/café" + "a" * 300
    assert path.startswith(long["fields"]["pathname"]) and len(long["fields"]["pathname"]) >= whole_length
    assert ("truncated" in long) == (long["fields"]["pathname"] != path)
    assert fields_of(events, "syscall_exit_mkdirat")[:2] == [{"ret": -2}, {"ret": -14}]


@needs_root
def test_system_calls_have_their_types_and_paths(sonde, actor):
    result = sonde.record("--syscall", "mkdirat", "--", actor, "paths")
    if "recorded as pointers" in result.stderr:
        assert fields_of(result.events, "syscall_entry_mkdirat")[1]["pathname"] == "0x8"
    else:
        check_paths(result.events, 160)
    assert {event["domain"] for event in result.events} == {"kernel"}
    assert len(run("babeltrace2", result.trace).stdout.splitlines()) == 6


@needs_root
def test_a_command_is_traced_from_its_exec_as_strace_sees_it(sonde, actor):
    events = sonde.record("--syscall", "*", "--", actor, "write=3", "paths").events
    expected = re.findall(r"^(\w+)\(", run("strace", actor, "write=3", "paths").stderr, re.MULTILINE)
    found = [event["name"].removeprefix("syscall_entry_") for event in events if "_entry_" in event["name"]]
    assert events[0]["name"] == "syscall_exit_execve"
    assert [name.removeprefix("new") for name in found] == [name.removeprefix("new") for name in expected[1:]]


@needs_root
def test_threads_that_have_long_gone_have_their_process_and_name(sonde, actor):
    events = sonde.record("--syscall", "lseek", "-t", "procname,pid,vtid", "--",
                          actor, "sign", "thread=200", "child=50").events
    assert signers(events) == ["actor"] + ["worker"] * 200 + ["child", "worker"] * 50
    assert all((event["context"]["pid"], event["context"]["vtid"]) == (event["pid"], event["tid"])
               for event in events)


@needs_root
def test_no_children_keeps_the_threads(sonde, actor):
    events = sonde.record("--syscall", "lseek", "-t", "procname", "--no-children", "--",
                          actor, "child", "thread", "sign").events
    assert signers(events) == ["worker", "actor"]


@needs_root
def test_a_running_process_is_traced_with_old_and_new_threads_and_no_other(sonde, actor):
    trace = sonde.new_trace()
    with Running(actor, "wait", "thread", "child") as target:
        target.stdout.readline()
        with sonde.start("record", "-o", trace, "--syscall", "lseek", "-t", "procname",
                         "-p", str(target.pid)) as tracer:
            run(actor, "sign")
            target.finish()
            tracer.finish()
    assert signers(sonde.events(trace)) == ["actor", "worker", "child", "worker"]


@needs_root
def test_ids_in_a_pid_namespace_are_right_or_missing(sonde, actor):
    events = sonde.record("--syscall", "lseek", "-t", "vpid,vtid", "--",
                          actor, "sign", "nest", "child").events
    marks = named(events, MARK)
    assert [event["fields"]["offset"] for event in marks[1:]] == [1, 2]
    assert marks[0]["context"]["vpid"] == marks[0]["pid"] and marks[1]["pid"] == marks[2]["pid"] > 2
    for event in marks:
        assert event["context"]["vpid"] in (None, event["fields"]["fd"])
        assert event["context"]["vtid"] in (None, event["fields"]["offset"])
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, "--syscall", "lseek", "-t", "vpid", "--",
                     "unshare", "--pid", "--fork", actor, "sign", "pause") as tracer:
        tracer.stdout.readline()
        while not (marks := named(sonde.events(trace), MARK)):
            continue
        tracer.finish()
    assert marks[0]["context"]["vpid"] == 1 != marks[0]["pid"]


@needs_root
def test_kernel_sources_need_no_ptrace(sonde):
    result = sonde.record("--syscall", "exit_group", "--",
                          "sh", "-c", "grep TracerPid /proc/$$/status; exit 3", status=3)
    assert result.stdout.split() == ["TracerPid:", "0"]
    assert fields_of(result.events, "syscall_entry_exit_group")[-1] == {"error_code": 3}


FILTERS = {
    "fd == 1000": lambda fd, offset: fd == 1000,
    "1000 < fd && offset != 5": lambda fd, offset: fd > 1000 and offset != 5,
    "offset < 0": lambda fd, offset: offset < 0,
    "offset == -5 || fd >= 0xffffffff": lambda fd, offset: offset == -5 or fd >= 0xffffffff,
    "offset > -6 && fd & 1": lambda fd, offset: offset > -6 and fd & 1,
    '!(fd == 1000) && (offset >> 40) == 1 && $ctx.procname == "act*"':
        lambda fd, offset: fd != 1000 and offset == 1 << 40,
}


@needs_root
@pytest.mark.parametrize("text", FILTERS)
def test_filters_agree_with_python(sonde, actor, text):
    marks = [(fd & 0xffffffff, offset) for fd in (1000, 1001, -1, 0x7fffffff, 0x5000003e8)
             for offset in (0, 5, -5, 1 << 40, -(1 << 40))]
    events = sonde.record("--syscall", "lseek", "--filter", text, "--", actor, "edges").events
    assert [(event["fields"]["fd"], event["fields"]["offset"]) for event in events] == \
        [mark for mark in marks if FILTERS[text](*mark)]


@needs_root
def test_text_is_filtered_and_an_event_that_two_sources_take_is_recorded_once(sonde, actor):
    events = sonde.record("--kernel-event", "task_rename", "--filter", 'newcomm == "chi*"',
                          "--kernel-event", "task:task_rename",
                          "--filter", 'oldcomm != "actor" || newcomm == "child"',
                          "--", actor, "thread", "child").events
    assert [(fields["oldcomm"], fields["newcomm"]) for fields in fields_of(events, "task_rename")] == \
        [("actor", "child"), ("child", "worker")]


def record_while_stopped(sonde, actor, *options):
    """The program makes 50,000 marks while Sonde cannot drain, in a buffer for a few hundred."""
    trace = sonde.new_trace()
    cpu = min(os.sched_getaffinity(0))
    with Running("taskset", "-c", cpu, actor, "pause", "count=50000", "pause") as target:
        target.stdout.readline()
        with sonde.start("record", "-o", trace, "--buffer-size", "64k", "--syscall", "lseek", *options,
                         "-p", str(target.pid)) as tracer:
            tracer.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
            assert target.ask("") == "paused"
            tracer.send_signal(signal.SIGCONT)
            summary = tracer.finish(signal.SIGINT)[1]
    events = sonde.events(trace)
    return trace, events, [fields["offset"] for fields in fields_of(events, MARK)], summary


@needs_root
@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_every_loss_is_counted(sonde, actor, options):
    trace, events, offsets, summary = record_while_stopped(sonde, actor, *options)
    recorded = len(events) - len(named(events, "sonde:lost"))
    assert lost_in(events) > 0 and recorded + lost_in(events) == 100000
    assert f"{recorded} recorded, {lost_in(events)} lost" in summary
    assert offsets == list(range(50000 - len(offsets), 50000) if options else range(len(offsets)))
    assert (events[0 if options else -1]["name"]) == "sonde:lost"
    discarded = re.findall(r"discarded (\d+) event", run("babeltrace2", trace).stderr)
    assert sum(map(int, discarded)) == lost_in(events)


@needs_root
def test_a_filter_works_in_the_kernel_where_it_can(sonde, actor):
    text = "offset >= 49990 && $ctx.cpu_id >= 0"
    _, events, offsets, _ = record_while_stopped(sonde, actor, "--filter", text)
    assert offsets == list(range(49990, 50000)) and not lost_in(events)


@needs_root
def test_overwriting_keeps_the_newest_of_a_long_run(sonde, actor):
    result = sonde.record("--overwrite", "--buffer-size", "1M", "--syscall", "lseek", "--",
                          actor, "count=100000")
    recorded = len(result.events) - len(named(result.events, "sonde:lost"))
    assert fields_of(result.events, MARK)[-1]["offset"] == 99999
    assert recorded + lost_in(result.events) == 200000 and recorded < 100000
    assert f"{recorded} events from 'lseek'" in result.stderr


ONE_WRITE = ["write_entry", "syscall_entry_write", "syscall_exit_write", "write_exit"]
BOTH_DOMAINS = ["--function", "libc.so.6@write", "--syscall", "write"]


@needs_root
def test_both_domains_are_on_one_timeline(sonde, actor):
    result = sonde.record(*BOTH_DOMAINS, "--", actor, "write=10000")
    assert [event["name"] for event in result.events] == ONE_WRITE * 10000
    assert [event["domain"] for event in result.events[:4]] == ["user", "kernel", "kernel", "user"]
    assert re.findall(r" (\w+): \{", run("babeltrace2", result.trace).stdout) == ONE_WRITE * 10000
    clocks = {re.search(r"clock \{.*?\};", (result.trace / domain / "metadata").read_text(), re.DOTALL)[0]
              for domain in ("ust", "kernel")}
    assert len({re.search(r'uuid = "(.*)"', clock)[1] for clock in clocks}) == 1
    for sources in BOTH_DOMAINS, BOTH_DOMAINS[:2]:
        again = sonde("record", "-o", result.trace, *sources, "--", actor, status=125)
        assert "already holds a trace" in again.stderr


@needs_root
@pytest.mark.parametrize("limit", [None, 1, 4002])
def test_trace_merges_live_and_a_limit_is_for_both_domains(sonde, actor, limit):
    options = ["--max-events", limit] if limit else []
    printed = sonde("trace", "--format", "json", *BOTH_DOMAINS, *options, "--",
                    actor, "write=1000", "sleep=10", "write=1000").stdout
    assert [event["name"] for event in parse_events(printed)] == (ONE_WRITE * 2000)[:limit]


@needs_root
def test_trace_prints_while_the_program_waits(sonde, actor):
    with sonde.start("trace", *BOTH_DOMAINS, "--", actor, "pause") as tracer:
        while "write_exit" not in (line := tracer.stdout.readline()):
            assert line
        tracer.finish()


@needs_root
@pytest.mark.parametrize("arguments, message", [
    (["--kernel-event", "sched_switch,sched_swich"], "no tracepoint 'sched_swich'; nearest: sched_switch"),
    (["--syscall", "opnat"], "no system call 'opnat'; nearest: openat"),
    (["--kernel-event", "sched_*", "--filter", "prev_tidd == 1"], "no field 'prev_tidd'"),
    (["--kernel-event", "sched_switch", "--filter", "prev_comm == 1"], "type mismatch"),
    (["--syscall", "read", "-t", "vuid"], "cannot have the context 'vuid'"),
    (["--syscall", "read", "--filter", "$ctx.ip == 1"], "cannot have the context 'ip'"),
    (["--syscall", "read", "--blocking"], "the kernel cannot wait"),
    (["--function", "libc.so.6@read", "-a"], "-a is for the kernel's events"),
])
def test_mistakes_are_refused_before_the_command_runs(sonde, arguments, message):
    result = sonde("record", "-o", sonde.home / "trace", *arguments, "--", "echo", "ran", status=125)
    assert message in result.stderr and not result.stdout and not (sonde.home / "trace").exists()


def test_a_kernel_source_needs_a_target_or_all(sonde):
    assert "or -a for every process" in sonde("trace", "--syscall", "read", status=125).stderr


@needs_root
def test_every_tracepoint_can_be_recorded_and_read(sonde, actor):
    result = sonde.record("--kernel-event", "*", "--", actor, "child", "sleep")
    assert all(named(result.events, name) for name in ("kmem_kmalloc", "sched_switch", "timer_hrtimer_start"))
    checked = run("babeltrace2", result.trace)
    assert len(re.findall(r"^\[", checked.stdout, re.MULTILINE)) == len(result.events) and not checked.stderr


@needs_root
def test_a_full_disk_ends_the_recording_and_leaves_a_whole_trace(sonde, actor):
    (sonde.home / "small").mkdir()
    result = run("unshare", "--mount", "sh", "-c", """
        mount -t tmpfs -o size=600k none small
        "$0" record -o small/trace --syscall lseek -- "$1" count=100000 || echo "status $?"
        babeltrace2 small/trace >printed && grep -c lseek printed""",
                 SONDE, actor, cwd=sonde.home, env=sonde.env)
    assert "No space left" in result.stderr
    count = re.fullmatch(r"status 125\n([1-9]\d*)\n", result.stdout)[1]
    assert re.search(rf"sonde: {count} recorded, [1-9]\d* lost", result.stderr), result.stderr


@needs_root
def test_inside_a_pid_namespace_it_is_refused(sonde):
    result = run("unshare", "--pid", "--fork", "--mount-proc",
                 SONDE, "trace", "--syscall", "read", "--", "true", env=sonde.env, status=125)
    assert "Sonde is in a PID namespace" in result.stderr


def test_the_whole_system_as_trace_compass_wants_it(guest, actor):
    """Also paths through event probes, and the other clock. Debug files, slow to read here, are hidden."""
    program = guest.share(actor)
    printed = guest.run(f"""
        debug=/usr/lib/debug
        [ ! -d $debug ] || {{ mount -t tmpfs none $debug; trap 'umount $debug' EXIT; }}
        sonde record -o t -a --kernel-event 'sched_switch,sched_process_fork,irq_*,timer_hrtimer_start' \\
            --syscall mkdirat,lseek,write --function libc.so.6@write -t procname -- \\
            {program} paths child sleep=5 write=200 2>said
        sed -n '/^env/,/^}}/p' t/kernel/metadata >&2
        cat said >&2
        sonde view --format json t""")
    events = parse_events(printed.stdout)
    for line in 'domain = "kernel"', 'tracer_name = "lttng-modules"', "major = 2", "minor = 13", " 0 lost":
        assert line in printed.stderr
    check_paths(events, 317)
    pid = named(events, "syscall_entry_mkdirat")[0]["pid"]
    own = [event["name"] for event in events if event["pid"] == pid]
    assert [name for name in own if name in ONE_WRITE] == ONE_WRITE * 200

    threads = {fields["tid"]: fields for fields in fields_of(events, "lttng_statedump_process_state")}
    assert [threads[2][name] for name in ("name", "pid", "ppid", "type")] == ["kthreadd", 2, 0, 1]
    tracer = threads[pid]["ppid"]
    assert threads[tracer]["name"] == "sonde"
    assert sum(fields["pid"] == tracer for fields in threads.values()) > 1
    assert not [event for event in events if event["pid"] == tracer and event["name"].startswith("syscall")]

    child, thread = [fields for fields in fields_of(events, "sched_process_fork")
                     if fields["parent_comm"] in ("actor", "child")]
    assert child["parent_pid"] == pid and thread["child_pid"] == child["child_tid"] != thread["child_tid"]
    assert signers([event for event in events if event["pid"] == child["child_tid"]]) == ["child", "worker"]

    states = collections.defaultdict(list)
    running = {}
    for event in named(events, "sched_switch"):
        fields = event["fields"]
        assert event["tid"] == fields["prev_tid"] == running.get(event["cpu"], event["tid"])
        assert event["context"]["procname"] == fields["prev_comm"] and event["pid"] is not None
        running[event["cpu"]] = fields["next_tid"]
        states[fields["prev_tid"]].append(fields["prev_state"])
        assert fields["prev_tid"] != pid or fields["prev_prio"] == 20
    assert 1 in states[pid] and states[thread["child_tid"]][-1] == 64
    assert {state for each in states.values() for state in each} <= {0, 1, 2, 4, 8, 64, 1026}
    assert named(events, "irq_softirq_entry") and named(events, "timer_hrtimer_start")


def test_all_processes_need_no_target(guest):
    printed = guest.run("sonde trace -a --kernel-event hrtimer_expire_entry --max-events 5 --format json")
    assert [event["name"] for event in parse_events(printed.stdout)] == ["timer_hrtimer_expire_entry"] * 5
    assert "tracing every process" in printed.stderr


def test_each_argument_beside_a_path_is_right(guest):
    printed = guest.run("touch old; sonde trace --format json --syscall linkat -- ln -L old new")
    assert fields_of(parse_events(printed.stdout), "syscall_entry_linkat") == [
        {"olddfd": -100, "oldname": "old", "newdfd": -100, "newname": "new", "flags": 0x400}]


def test_a_pointer_to_text_in_an_event_is_whole_or_refused(guest):
    """Which of the two depends on the guest's kernel."""
    printed = guest.run("""sonde trace --format json \\
        --kernel-probe 'syscalls:sys_enter_mkdir at=pathname:u64 pathname' -- mkdir made""", status=None)
    if printed.returncode:
        assert "lose the pointer in a char * field" in printed.stderr
    else:
        fields, = fields_of(parse_events(printed.stdout), "sys_enter_mkdir")
        assert fields["pathname"] == "made" and 1 << 32 < fields["at"] < 1 << 56


def test_paths_by_probes_are_narrowed_and_filtered(guest, actor):
    """The program that is not traced makes the same calls meanwhile."""
    program = guest.share(actor)
    printed = guest.run(f"""
        mkfifo begun done
        {{ cat begun; {program} paths; : >done; }} &
        sonde trace --format json --syscall mkdirat \\
            --filter 'dfd == -100 && mode < 1 && pathname == "/non*"' -- \\
            sh -c ': >begun; cat done; {program} paths'""")
    assert [len(event["fields"]["pathname"]) for event in parse_events(printed.stdout)] == [317]
