"""--within, --depth, --exclude, --sample and --rate, and the notice of a killed process."""
import collections
import json
import os
import re
import signal

import pytest

from babeltrace import read_with_babeltrace
from harness import Running, parse_events, run
from linked_support import LINKED
from sessions_support import end_of, has_ended

SCENES = ["plain", "recursion", "exception", "jump", "builtin_jump", "signals", "forks", "thread_end"]
SCOPE = "request if id == 1"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracing the host's kernel needs root")


@pytest.fixture
def chosen(build):
    return build("chosen.cc", "-DLINKED", *LINKED)


def values(events, name):
    """The first field of each such event."""
    return [next(iter(event["fields"].values())) for event in events if event["name"] == name]


def totals(result):
    return tuple(map(int, re.search(r"(\d+) recorded, (\d+) lost, (\d+) skipped", result.stderr).groups()))


def depths(events):
    """How many calls were entered at each level, which also shows that each has its exit."""
    level, found = 0, collections.Counter()
    for event in events:
        level += 1 if event["name"].endswith("_entry") else -1
        found[level] += event["name"].endswith("_entry")
    assert level == 0
    return {level: count for level, count in found.items() if count}


@pytest.mark.parametrize("interprets", ["0", "1"])
@pytest.mark.parametrize("scope", [SCOPE, "jumping_request if id == 1"])
def test_a_scope_has_just_the_hits_that_the_program_says(sonde, chosen, scope, interprets):
    """Each scene runs twice, since a thread's first hits are interpreted."""
    scenes = [*SCENES, *SCENES, "storm", "throng"] if scope == SCOPE else ["plain"] * 3
    result = sonde.record("--probe", "mark inside", "--function", "called=mark inside", "--event", "chosen:*",
                          "--within", scope, "--blocking", "--", chosen, *scenes,
                          env={"SONDE_INTERPRET": interprets})
    inside = int(result.stdout.split()[-1]) if scope == SCOPE else 3
    for name in "mark", "called_entry", "chosen:usdt", "chosen:marker":
        assert collections.Counter(values(result.events, name)) == {1: inside}, name
    assert len(result.events) == 5 * inside


def test_a_static_program_is_followed_through_its_own_unwinder(sonde, build):
    program = build("chosen.cc", "-g", "-static")
    result = sonde.record("--probe", "mark inside", "--within", SCOPE, "--", program, *SCENES)
    assert values(result.events, "mark") == [1] * int(result.stdout.split()[-1])


def test_a_scope_outlasts_a_switch_of_coroutines_by_longjmp(sonde, build):
    program = build("chosen.cc", "-g", "-O2", "-DCOROUTINES", "-U_FORTIFY_SOURCE")
    result = sonde.record("--probe", "mark inside", "--within", SCOPE, "--", program, "coroutines", "jump",
                          "exception", "signals", "thread_end", "coroutines")
    assert values(result.events, "mark") == [1] * int(result.stdout.split()[-1])


def test_a_scope_under_musl(sonde, build):
    program = build("chosen_musl.c", "-g", compiler="musl-gcc")
    result = sonde.record("--probe", "mark inside", "--within", "request", "--", program)
    assert "~" not in result.stderr  # calls in lambdas are not taken for calls that the compiler dropped
    assert values(result.events, "mark") == [1, 2, 3]


def test_a_stripped_static_libsonde_obeys_a_scope(sonde, build):
    archive = LINKED[3][2:] + "/libsonde.a"
    program = build("chosen.cc", "-DLINKED", *LINKED[1:3], archive, "-s", "-rdynamic")
    result = sonde.record("--event", "chosen:marker", "--within", "request if $arg1 == 1", "--", program,
                          "plain")
    assert values(result.events, "chosen:marker") == [1, 1]


@pytest.mark.parametrize("interprets", ["0", "1"])
def test_depth_counts_levels_of_probed_calls(sonde, chosen, interprets):
    def record(*arguments, scenes=("tree", "tree")):
        return sonde.record(*arguments, "--", chosen, *scenes, env={"SONDE_INTERPRET": interprets})

    both = ("--function", "descend", "--function", "request")
    assert depths(record(*both, "--depth", 3).events) == {1: 4, 2: 6, 3: 8}
    assert depths(record(*both, "--depth", 2, "--within", SCOPE).events) == {1: 2, 2: 2}
    # Two probes on one function are one level.
    twice = record("--function", "a=descend", "--function", "b=descend", "--depth", 1).events
    assert collections.Counter(event["name"] for event in twice) == dict.fromkeys(
        ["a_entry", "a_exit", "b_entry", "b_exit"], 4)
    # A call that is skipped is a level all the same.
    sampled = record("--function", "descend left", "--sample", 3, "--depth", 1)
    assert values(sampled.events, "descend_entry") == [3, 40] and totals(sampled) == (4, 0, 4)
    # Calls that were unwound are no levels.
    unwound = record("--function", "request", "--function", "mark inside", "--depth", 1,
                     scenes=["jump", "exception", "builtin_jump"] * 2)
    assert values(unwound.events, "mark_entry") == [0] * 10


def test_every_call_under_one_request_but_not_some(sonde, chosen):
    result = sonde.record("--function", "*", "--exclude", "std::*,*lambda*", "--exclude", "mark_low*",
                          "--within", SCOPE, "--", chosen, "plain")
    names = [event["name"] for event in result.events]
    assert names == ["request_entry", "mark_entry", "mark_exit", "request_exit"] * 2
    result = sonde.record("--function", "*request*", "--exclude", "jump*", "--exclude", "nothing",
                          "--event", "chosen:*", "--exclude", "*:usdt", "--", chosen, "plain")
    assert {event["name"] for event in result.events} == {"request_entry", "request_exit", "chosen:marker"}
    assert "--exclude 'nothing' takes no function out of '*request*'" in result.stderr


@pytest.mark.parametrize("source, events, interprets", [
    (("--probe", "mark inside"), 4000, "0"), (("--probe", "mark inside"), 4000, "1"),
    (("--function", "mark inside"), 8000, "0"), (("--probe", "mark%return"), 4000, "0"),
    (("--function", "mark if inside > 500 && duration_ns >= 0"), 2000, "0"),
    (("--event", "chosen:usdt"), 4000, "0"), (("--event", "chosen:marker if arg1 <= 500"), 2000, "0"),
    pytest.param(("--uprobe", "{}@mark inside"), 4000, "0", marks=needs_root)])
def test_skipped_hits_are_counted_across_threads_forks_and_kills(sonde, chosen, source, events, interprets):
    result = sonde.record(source[0], source[1].format(chosen), "--sample", 10, "--", chosen, "crowd",
                          env={"SONDE_INTERPRET": interprets})
    kept = [event for event in result.events if event["name"] != "sonde:killed"]
    recorded, lost, skipped = totals(result)
    assert (recorded, lost, recorded + skipped) == (len(kept), 0, events)
    # Threads can share a count, and one may then be a turn ahead of it.
    assert events // 10 - 6 <= recorded <= events // 10
    if events == 8000:
        for tid in {event["tid"] for event in kept}:
            assert set(depths([event for event in kept if event["tid"] == tid])) == {1}
    report = json.loads(sonde("report", "--json", result.trace).stdout)
    assert (report["lost"], report["skipped"]) == (0, skipped)
    assert f"0 lost, {skipped:,} skipped" in sonde("report", result.trace).stdout
    assert len(read_with_babeltrace(result.trace)[0]) == len(result.events)


def test_one_thread_is_sampled_evenly_and_losses_still_add_up(sonde, chosen):
    result = sonde.record("--probe", "mark inside", "--sample", 7, "--", chosen, "count_up")
    assert values(result.events, "mark") == list(range(1, 1001, 7))
    result = sonde.record("--probe", "mark inside", "--sample", 2, "--overwrite", "--buffer-size", "16k",
                          "--", chosen, *["count_up"] * 50)
    assert sum(totals(result)) == 50000 and totals(result)[1] and totals(result)[2] == 25000


def test_a_rate_holds_in_every_second(sonde, chosen):
    result = sonde.record("--probe", "mark inside", "--rate", 100, "--event", "chosen:usdt", "--sample", 10,
                          "--rate", 3, "--event", "chosen:marker", "--rate", 1, "--", chosen, "steady")
    assert sum(totals(result)) == 3 * 150000
    for name, rate, step in ("mark", 100, 1), ("chosen:usdt", 3, 10), ("chosen:marker", 1, 1):
        times = [event["elapsed_ns"] for event in result.events if event["name"] == name]
        assert values(result.events, name)[:rate] == list(range(1, rate * step + 1, step))
        # The program runs for a second and a half at least. An event is stamped after it has been let in,
        # so a thread that is preempted in between can make two look closer than they were.
        assert rate < len(times) <= rate * ((times[-1] - times[0]) // 10**9 + 2)


@needs_root
def test_a_system_call_is_sampled_whole(sonde):
    script = "import os\nfor _ in range(40): os.getppid(), os.getpid()"
    result = sonde.record("--syscall", "getp*id", "--exclude", "getpid,getpgid", "--sample", 4, "--",
                          "/usr/bin/python3", "-ISc", script)
    names = [event["name"] for event in result.events]
    assert names == ["syscall_entry_getppid", "syscall_exit_getppid"] * 10
    assert totals(result) == (20, 0, 60)


@pytest.mark.parametrize("arguments, message", [
    (["--probe", "mark", "--within", "request if duration_ns > 1ms"], "depends on how the call ends"),
    (["--probe", "mark", "--within", "descend if $retval == 1"], "move that filter to a --function"),
    (["--probe", "mark", "--within", "request%return"], "--within takes a function"),
    (["--probe", "mark", "--within", "requets"], "nearest: request"),
    (["--syscall", "read", "--within", "request"], "--within cannot apply to 'read'"),
    (["--kernel-function", "vfs_read", "--depth", "1"], "--depth cannot apply to 'vfs_read'"),
    (["--probe", "mark", "--depth", "1"], "--depth counts the calls of --function sources"),
    (["--function", "mark", "--depth", "1001"], "--depth can be 1000 at most"),
    (["--sample", "2", "--probe", "mark"], "--sample applies to the source before it"),
    (["--probe", "mark", "--rate", "0"], "--rate must be more than 0"),
    (["--probe", "mark", "--rate", "1", "--rate", "2"], "--rate is given twice"),
    (["--probe", "mark", "--sample", "5000000000"], "--sample can be 1000000000 at most"),
    (["--probe", "mark", "--exclude", "m*"], "'mark' is one place"),
    (["--probe", "descen*", "--exclude", "d*"], "all that 'descen*' matches is excluded")])
def test_what_cannot_be_obeyed_is_refused(sonde, chosen, arguments, message):
    result = sonde("trace", *arguments, "--", chosen, "plain", status=125)
    assert message in result.stderr and not result.stdout


def test_what_did_not_take_effect_is_said(sonde, chosen):
    result = sonde.record("--event", "chosen:m*", "--event", "chosen:marker", "--sample", 2,
                          "--within", "libnone.so@f", "--", chosen, "plain")
    assert "--within 'libnone.so@f' was never in place: libnone.so was never loaded" in result.stderr
    assert "'chosen:m*' records it already, and they differ" in result.stderr and not result.events


def test_a_command_that_dies_of_a_signal(sonde, chosen):
    result = sonde.record("--probe", "mark", "--", chosen, "recursion", signal.SIGSEGV.value,
                          status=-signal.SIGSEGV)
    *marks, last = result.events
    assert (last["name"], last["fields"], last["pid"]) == ("sonde:killed", {"signal": "SIGSEGV"},
                                                           marks[0]["pid"])
    assert f"process {last['pid']} (chosen) was killed by SIGSEGV\n" in result.stderr
    assert 'signal = "SIGSEGV"' in run("babeltrace2", result.trace).stdout
    # A shell's child is not Sonde's, and the shell's own status of 139 is no signal.
    result = sonde.record("--probe", f"{chosen}@mark", "--", "sh", "-c", f"{chosen} 11; exit 139", status=139)
    assert values(result.events, "sonde:killed") == ["SIGSEGV"] or not has_exit_information()
    assert "(sh) was killed" not in result.stderr


def has_exit_information():
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 15)


@pytest.mark.parametrize("is_reaped", [False, True])
def test_an_attached_process_that_dies_of_a_signal(sonde, chosen, is_reaped):
    with Running(chosen) as program, Running(chosen) as survivor:
        assert program.ask("tree") == survivor.ask("tree") == "0"
        with sonde.start("trace", "--format", "json", "--probe", "mark", "-p",
                         f"{program.pid},{survivor.pid}") as tracer, end_of(program.pid) as end:
            tracer.send_signal(signal.SIGSTOP)
            os.kill(program.pid, signal.SIGRTMIN + 2)
            assert has_ended(end)
            if is_reaped:
                program.wait()
            tracer.send_signal(signal.SIGCONT)
            survivor.finish()
            output, said = tracer.finish()
    told = [(program.pid, {"signal": "SIGRTMIN+2"})] if has_exit_information() or not is_reaped else []
    assert [(event["pid"], event["fields"]) for event in parse_events(output)] == told
    assert said.count("was killed by SIGRTMIN+2") == len(told)


def test_the_rules_of_a_session(daemon, chosen):
    sonde = daemon.sonde
    program = daemon.cleanup.enter_context(Running(chosen, env=sonde.env))
    assert program.ask("tree") == "0"
    sonde("create", "chosen", "-o", sonde.home / "out")
    for rule in (["chosen:marker", "--within", f"{chosen}@{SCOPE}"],
                 ["*", "--function", "des*", "--exclude", "destroy", "--depth", 2, "--within", SCOPE],
                 ["some", "--probe", "mark inside if inside > 1", "--sample", 100]):
        sonde("enable-event", "-u", *rule, "--pid", program.pid)
    assert "depends on how the call ends" in sonde(
        "enable-event", "-u", "chosen:usdt", "--within", f"{chosen}@request if duration_ns > 5",
        status=1).stderr
    sonde("start")
    for scene in "plain", "tree", "count_up":
        program.ask(scene)
    first = re.search(r"/\S+", sonde("rotate").stdout.splitlines()[-1])[0]
    program.ask("count_up")
    rules = daemon("list")["sessions"][0]["channels"][0]["rules"]
    assert [(rule["within"], rule["depth"], rule["sample"], rule["skipped"]) for rule in rules] == \
        [([f"{chosen}@{SCOPE}"], 0, 0, 0), ([SCOPE], 2, 0, 0), ([], 0, 100, 1978)]
    assert "Hits: 1998, lost: 0, skipped: 1978" in sonde("list", "chosen").stdout
    with end_of(program.pid) as end:
        os.kill(program.pid, signal.SIGKILL)
        assert has_ended(end)
    assert f"process {program.pid} (chosen) was killed by SIGKILL" in sonde("stop").stderr
    sonde("destroy")
    events = sonde.events(sonde.home / "out")
    assert collections.Counter(event["name"] for event in events) == {
        "chosen:marker": 2, "descend_entry": 3, "descend_exit": 3, "some": 20, "sonde:killed": 1}
    assert [json.loads(sonde("report", "--json", trace).stdout)["skipped"]
            for trace in (first, sonde.home / "out")] == [989, 1978]


def test_a_snapshot_has_deaths_and_skipped_hits(daemon, chosen):
    program = daemon.cleanup.enter_context(Running(chosen))
    assert program.ask("tree") == "0"
    session = daemon.session(snapshot=True)
    session.probe("mark", "mark inside", object=chosen, sample=10, pids=[program.pid])
    session("start")
    program.ask("count_up")
    with end_of(program.pid) as end:
        os.kill(program.pid, signal.SIGTERM)
        assert has_ended(end)
    for _ in range(2):
        path = session("snapshot_record")["path"]
        assert values(daemon.sonde.events(path), "sonde:killed") == ["SIGTERM"]
        report = json.loads(daemon.sonde("report", "--json", path).stdout)
        assert (report["count"], report["skipped"]) == (101, 900)


def test_kernel_calls_are_sampled_whole_and_an_older_kernel_tells_of_a_death(guest):
    result = guest.run("sonde trace --format json --kernel-function 'ksys_*write*' --exclude 'ksys_p*' "
                       "--sample 5 -- dd if=/dev/zero of=/dev/null bs=7 count=20 status=none")
    names = [event["name"] for event in parse_events(result.stdout)]
    assert names == ["ksys_write_entry", "ksys_write_exit"] * 4
    assert totals(result) == (8, 0, 32)
    # This kernel's pidfds have no status.
    result = guest.run("sonde trace --syscall kill -- sh -c 'kill -ABRT $$' || true")
    assert "(sh) was killed by SIGABRT" in result.stderr and 'signal="SIGABRT"' in result.stdout
