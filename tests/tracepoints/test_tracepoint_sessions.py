"""Tracepoints in sessions, `record` and `trace`: the recorder's side of the registry."""
import json
import os
import pathlib
import re
import signal
import socket
import time

import pytest

from harness import SONDE, Running, run
from linked_support import ALARM, LIBRARY, LINKED, ORDER, TICK, names, open_bench, stopped
from sessions_support import losses, numbers, wait_until


@pytest.fixture
def bench(sonde, build):
    with open_bench(sonde, build) as opened:
        yield opened


@pytest.mark.parametrize("rule, expected", [
    (["com_example_app:*"], [TICK, ALARM, ORDER]),
    (["*:tick"], [TICK, "other:tick"]),
    (["-a", "-x", f"{ALARM},other:*"], [TICK, ORDER]),
    (["com*", "--loglevel", "INFO"], [TICK, ALARM]),
    (["com*", "--loglevel-only", "INFO"], [TICK]),
])
def test_a_rule_chooses_events(bench, rule, expected):
    bench.start(rule)
    bench.run("each 5")
    assert names(bench.stop()) == dict.fromkeys(expected, 5)
    assert bench.said == ""
    assert bench.channel()["rules"][0]["hits"] == 5 * len(expected)


@pytest.mark.parametrize("filters, expected", [
    (["number > 5 || number == 1"], [1, 6, 7]),
    (['item == "pe*" && below < -2'], [3, 5, 7]),
    (["sizes[2] == 7"], [3, 7]),
    (["_sizes_length == 1 && sizes[0] == -5 && pair[1] == 6"], [1, 5]),
    (['label == "abc" || price == 0.1'], [1, 3]),
    (['colour == "green" || twice == 8'], [3, 4]),
    (['$ctx.procname == "app" && $ctx.vpid > 0 && number & 4'], [4, 5, 6, 7]),
    (["1 == 1 && 7 == sizes[2]", "number < 2", "number > 5"], [0, 1, 3, 6, 7]),
])
def test_filters(bench, filters, expected):
    sources = [word for text in filters for word in ("--event", ORDER, "--filter", text)]
    events = bench.sonde.record(*sources, "--", bench.app, "each 8").events
    assert numbers(events) == expected
    assert "twice" not in events[0]["fields"]


def test_an_event_without_the_filters_field_is_the_rules_problem(bench):
    bench.start(["com_example_app:*", "--filter", "number > 2"])
    bench.run("each 5")
    assert names(bench.stop()) == {TICK: 2, ORDER: 2}
    problem = bench.channel()["rules"][0]["problem"]
    assert re.match(rf"{ALARM} is not enabled in app \(\d+\): it has no field 'number'", problem)
    assert problem in bench.said


def test_rules_of_one_channel_record_an_event_once_and_sessions_each(bench):
    program = bench.spawn()
    bench.start(TICK, [TICK, "--filter", "number > 1"], "*:tick", name="one")
    bench.start([TICK, "--filter", "number > 1"], name="two")
    program.ask("tick 4")
    assert numbers(bench.stop("one")) == [0, 1, 2, 3]
    bench.sonde("destroy", "one")
    program.ask("tick 3")
    assert numbers(bench.stop("two")) == [2, 3, 2]


def test_changes_are_in_force_when_the_command_returns(bench):
    program = bench.spawn()
    program.ask("tick 9")
    bench.start(TICK)
    commands = [["disable-event", "-u", TICK], ["enable-event", "-u", TICK], ["stop"], ["start"]]
    for count, command in enumerate(commands):
        program.ask(f"tick {count + 1}")
        bench.sonde(*command)
    program.ask("tick 2")
    assert numbers(bench.stop()) == [0, 0, 1, 2, 0, 1]


def test_pid_and_contexts(bench):
    chosen, other = bench.spawn(), bench.spawn()
    bench.sonde("create", "test", "-o", bench.sonde.home / "test")
    bench.sonde("enable-event", "-u", TICK, "--pid", chosen.pid, "--no-children")
    bench.sonde("add-context", "-u", "-t", "vpid", "-t", "procname", "-t", "pid_ns")
    bench.sonde("start")
    for program in chosen, other:
        program.ask("tick 2")
        program.ask("fork 1")
    context = {"vpid": chosen.pid, "procname": "app", "pid_ns": os.stat("/proc/self/ns/pid").st_ino}
    assert [(event["pid"], event["context"]) for event in bench.stop()] == [(chosen.pid, context)] * 2


def test_libraries_that_come_and_go(bench):
    bench.start("plugin:*")
    program = bench.spawn()
    program.ask("plugin 2")
    program.ask("plugin 3")
    assert numbers(bench.stop()) == [0, 1, 0, 1, 2]
    assert "plugin:tick" not in bench.sonde("list", "-u").stdout


def reached(bench):
    return [process["pid"] for process in bench.channel()["rules"][0]["processes"]]


def test_a_library_that_cannot_be_announced_is_found(bench):
    bench.start("plugin:*")
    program = bench.spawn()
    bench.folder.chmod(0o750)  # the program now shuns it, as after a change of user
    program.ask("plugin 0")
    bench.folder.chmod(0o700)
    wait_until(lambda: reached(bench) == [program.pid])
    program.ask("plugin 3")
    assert numbers(bench.stop()) == [0, 1, 2]


def test_a_program_whose_announcement_is_lost_is_found(bench):
    bench.start(TICK)
    with stopped(bench.daemon_pid()):
        for path in *bench.folder.glob("recorder-*"), bench.folder.with_suffix(".recorder"):
            path.unlink(missing_ok=True)
        program = bench.spawn()
    wait_until(lambda: reached(bench) == [program.pid])
    program.ask("tick 3")
    assert numbers(bench.stop()) == [0, 1, 2]


def test_listing(bench):
    bench.sonde("daemon")
    assert bench.sonde("list", "-u").stdout == "UST events:\n-------------\nNone\n\n"
    program = bench.spawn()
    text = bench.sonde("list", "-u", "--fields").stdout
    assert f"\nPID: {program.pid} - Name: app\n" in text
    assert (f"      {ALARM} (loglevel: TRACE_ERR (3)) (type: tracepoint)\n"
            "            field: reason (string)\n") in text
    assert "field: twice (integer) [no write]\n" in text
    assert "field:" not in bench.sonde("list", "-u").stdout
    listed, = json.loads(bench.sonde("list", "-u", "--json").stdout)["programs"]
    assert {event["name"] for event in listed["tracepoints"]} == {TICK, ALARM, ORDER, "other:tick"}
    program.finish()
    assert "None" in bench.sonde("list", "-u").stdout


def test_short_and_crashed_programs_leave_few_streams_and_no_files(bench):
    bench.start(TICK)
    bench.run("fork 200", "tick 5", "die", status=-signal.SIGKILL)
    events = bench.stop()
    assert numbers(events) == [0, 1, 2] * 200 + [0, 1, 2, 3, 4]
    assert len({event["pid"] for event in events}) == 201
    trace = bench.sonde.home / "test"
    assert 1 <= len(list(trace.rglob("channel0_programs*"))) <= 2 * os.cpu_count()
    assert sum("sonde:killed" not in line for line in run("babeltrace2", trace).stdout.splitlines()) == 605
    assert not list(bench.folder.glob("program-*"))


def test_losses_are_counted_after_the_program_has_gone(bench):
    bench.start(TICK, channel=["--subbuf-size", "4096", "--num-subbuf", "2"])
    programs = [bench.spawn(), bench.spawn()]
    with stopped(bench.daemon_pid()):
        for program in programs:
            program.ask("tick 20000")
            program.finish()
    events = bench.stop()
    assert losses(events) > 0 and len(numbers(events)) + losses(events) == 40000
    channel = bench.channel()
    assert (channel["lost"], channel["rules"][0]["lost"]) == (losses(events), losses(events))


def test_blocking_loses_nothing(bench):
    result = bench.sonde.record("--event", TICK, "--blocking", "--buffer-size", "64K",
                                "--", bench.app, "tick 50000")
    assert numbers(result.events) == list(range(50000))


def test_a_limit_on_events(bench):
    result = bench.sonde.record("--event", TICK, "--max-events", "7", "--", bench.app, "fork 5")
    assert numbers(result.events) == [0, 1, 2, 0, 1, 2, 0]


def test_rotate_and_clear(bench):
    bench.start(TICK)
    program = bench.spawn()
    program.ask("tick 2")
    bench.run("tick 1")
    bench.sonde("rotate")
    archive, = (bench.sonde.home / "test" / "archives").iterdir()
    assert numbers(bench.sonde.events(archive)) == [0, 1, 0]
    program.ask("tick 9")
    bench.run("tick 9")
    bench.sonde("clear")
    program.ask("tick 3")
    assert numbers(bench.stop()) == [0, 1, 0, 0, 1, 2]


def test_snapshots_hold_programs_that_crashed(bench):
    bench.start(TICK, create=["--snapshot"])
    bench.run("tick 3000", "die", status=-signal.SIGKILL)
    wait_until(lambda: not list(bench.folder.glob("program-*")))
    bench.spawn().ask("tick 2")
    for name, expected in ("first", [*range(3000), 0, 1]), ("again", [*range(3000), 0, 1]):
        bench.sonde("snapshot", "record", bench.sonde.home / name)
        assert numbers(bench.sonde.events(bench.sonde.home / name)) == expected
    bench.sonde("clear")
    bench.run("tick 1")
    bench.sonde("snapshot", "record", bench.sonde.home / "cleared")
    assert numbers(bench.sonde.events(bench.sonde.home / "cleared")) == [0]


def test_a_snapshot_of_many_programs_keeps_to_its_size(bench):
    bench.start(TICK, create=["--snapshot"], channel=["--subbuf-size", "64K", "--num-subbuf", "4"])
    limit = os.cpu_count() << 17
    for _ in range(limit // 20000):
        bench.run("tick 4000")
    bench.run("tick 4321")
    bench.sonde("list", "-u")
    bench.sonde("snapshot", "record", "--max-size", limit, bench.sonde.home / "small")
    size = sum(file.stat().st_size for file in bench.sonde.home.glob("small/**/channel0_*"))
    assert limit / 2 < size < limit * 1.05
    assert numbers(bench.sonde.events(bench.sonde.home / "small"))[-1] == 4320


def test_a_ninth_channel_is_refused_with_the_reason(bench):
    program = bench.spawn()
    for number in range(9):
        bench.start(TICK, name=f"s{number}")
    program.ask("tick 2")
    assert numbers(bench.stop("s7")) == [0, 1]
    assert bench.stop("s8") == [] and "8 channels record it already" in bench.said
    bench.sonde("destroy", "s0")
    bench.sonde("start", "s8")
    program.ask("tick 1")
    assert numbers(bench.stop("s8")) == [0]


def test_hits_that_were_left_by_longjmp_do_not_use_up_the_slots(bench):
    program = bench.spawn()
    for number in range(8):
        bench.start([TICK, "--filter", "number > 0"], name=f"s{number}")
    assert program.ask("leap 1000") == "done"
    bench.sonde("daemon", "--stop")
    bench.start(TICK)
    program.ask("tick 3")
    assert numbers(bench.stop()) == [0, 1, 2]


def waits(bench):
    """The calls in which the program sleeps at its start."""
    calls = "poll,ppoll,select,pselect6,nanosleep,clock_nanosleep"
    return run("strace", "-qq", "-e", calls, bench.app, "tick 1", env=bench.sonde.env).stderr.splitlines()


def test_a_daemon_that_hangs_gives_one_short_wait_and_a_dead_one_none(bench):
    bench.start(TICK)
    daemon = bench.daemon_pid()
    with stopped(daemon):
        wait, = waits(bench)
        assert "Timeout" in wait and 0 < int(re.search(r", (\d+)\)", wait)[1]) <= 500
    program = bench.spawn()
    os.kill(daemon, signal.SIGKILL)
    wait_until(lambda: not list(pathlib.Path(f"/proc/{daemon}/task").glob("*/fd/*")))
    assert waits(bench) == []
    program.ask("tick 7")
    bench.start(TICK, name="next")
    program.ask("tick 2")
    assert numbers(bench.stop("next")) == [0, 1]


def test_a_daemon_whose_patching_hangs_does_not_keep_programs_waiting(bench, build):
    bare = build("linked/app.c", *LINKED, "-g0", "-Wl,--build-id")
    with socket.create_server(("127.0.0.1", 0)) as debuginfod:
        debuginfod.settimeout(60)
        bench.sonde("daemon", env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{debuginfod.getsockname()[1]}",
                                   "DEBUGINFOD_CACHE_PATH": str(bench.sonde.home / "cache")})
        bench.start(["entered", "--probe", "tick"], TICK)
        # /proc gives a start in hundredths of a second, and only a later one than the rule's can be late.
        began = time.clock_gettime(time.CLOCK_BOOTTIME)
        wait_until(lambda: time.clock_gettime(time.CLOCK_BOOTTIME) > began + 0.01)
        first = bench.cleanup.enter_context(Running(bare, env=bench.sonde.env))
        with debuginfod.accept()[0]:
            assert first.ask("tick 2") == "done"
            *answered, last = waits(bench)
            assert len(answered) <= 2 and "Timeout" in last
    wait_until(lambda: first.pid in reached(bench))
    first.ask("tick 1")
    assert names(bench.stop()) == {TICK: 4, "entered": 1}
    assert re.search(rf"late.*{first.pid}|{first.pid}.*late", bench.said)


def test_a_program_that_damages_its_registry_hurts_nobody(bench):
    bench.start("com_example_app:*", channel=["--subbuf-size", "4096", "--num-subbuf", "4"])
    honest = bench.spawn()
    harms = [f"scribble {seed}" for seed in range(6)] + ["truncate 0", "truncate 9000"]
    for harm in harms:
        program = bench.spawn()
        program.ask("each 5")
        assert program.ask(harm) == "done"
        bench.sonde("stop")
        bench.sonde("list", "-u", "--fields")
        bench.sonde("start")
        honest.ask("tick 2")
    assert numbers(bench.stop(), honest.pid) == [0, 1] * len(harms)
    assert "wrote over the buffers" in bench.said
    assert run("babeltrace2", bench.sonde.home / "test").stdout.count(TICK) >= 2 * len(harms)
    bench.sonde("daemon", "--stop")
    bench.start(TICK, name="next")
    honest.ask("tick 3")
    assert numbers(bench.stop("next"), honest.pid) == [0, 1, 2]


def test_a_linked_program_gets_dynamic_probes_before_main(bench):
    bench.start(TICK, ["entered", "--probe", "main argc"])
    bench.run("tick 2")
    assert [event["fields"] for event in bench.stop()] == [{"argc": 2}, {"number": 0}, {"number": 1}]
    assert bench.said == ""


def test_programs_that_start_together_all_wait_their_turn(bench):
    bench.start(TICK, ["entered", "--probe", "main"])
    run("sh", "-c", """for i in $(seq 30); do "$0" 'tick 1' & done; wait""", bench.app, env=bench.sonde.env)
    assert names(bench.stop()) == {"entered": 30, TICK: 30}


def test_a_full_dev_shm_is_named(bench):
    result = run("unshare", "-rm", "sh", "-ec", 'mount -t tmpfs -o size=4k none /dev/shm; exec "$@"', "sh",
                 SONDE, "trace", "--event", TICK, "--", bench.app, "tick 1", env=bench.sonde.env)
    assert "/dev/shm is full" in result.stderr


def test_record_takes_only_its_targets_and_their_descendants(bench):
    target, bystander = bench.spawn(), bench.spawn()
    trace = bench.sonde.new_trace()
    with bench.sonde.start("record", "-o", trace, "--event", TICK, "-p", str(target.pid)) as recording:
        for program in target, bystander:
            program.ask("tick 2")
            program.ask("fork 1")
        bench.run("tick 9")
        recording.finish(signal.SIGINT)
    assert numbers(bench.sonde.events(trace)) == [0, 1, 0, 1, 2]
    command = ["sh", "-c", f"'{bench.app}' 'tick 1' 'fork 1'; true"]
    assert bench.sonde("trace", "--event", TICK, "--", *command).stdout.count(TICK) == 4
    alone = bench.sonde.record("--event", TICK, "--no-children", "--", bench.app, "tick 1", "fork 1")
    assert numbers(alone.events) == [0]


def test_under_a_debugger(bench):
    program = bench.spawn()
    program.ask("debugged")
    bench.start([TICK, "--pid", program.pid])
    trace = bench.sonde.new_trace()
    with bench.sonde.start("record", "-o", trace, "--event", TICK, "-p", str(program.pid)) as recording:
        program.ask("tick 3")
        recording.finish(signal.SIGINT)
    assert numbers(bench.sonde.events(trace)) == numbers(bench.stop()) == [0, 1, 2]
    assert bench.said == ""


def test_a_command_that_cannot_be_ptraced(bench):
    result = run("strace", "-f", "-o", "/dev/null", SONDE, "trace", "--event", TICK,
                 "--", bench.app, "tick 3", env=bench.sonde.env)
    assert result.stdout.count(TICK) == 3 and "USDT probes are out of reach" in result.stderr


def test_under_yama_and_across_users(guest, yama, bench):
    library = guest.share(LIBRARY.with_name(os.readlink(LIBRARY)))
    app = f"env LD_LIBRARY_PATH={library.parent} {guest.share(bench.app)}"
    ordinary = guest.run(f"""
        mkfifo in out said
        {app} <in >out &
        pid=$!
        exec 3>in 4<out
        echo tick 0 >&3; read -r line <&4
        sonde trace --event {TICK} -p $pid 2>said 3>&- &
        exec 5<said
        while read -r line <&5; do case $line in *tracing*) break; esac; done
        echo tick 3 >&3; exec 3>&-
        cat <&5 >&2; wait""", user="nobody")
    assert ordinary.stdout.count(TICK) == 3
    root = guest.run(f"""
        trap 'sonde daemon --stop' EXIT
        sonde -q create test -o trace; sonde -q enable-event -u {TICK}; sonde -q start
        setpriv --reuid=1234 --regid=1234 --clear-groups {app} 'tick 2' 'fork 1'
        sonde -q destroy; sonde view trace""")
    assert root.stdout.count(TICK) == 5
