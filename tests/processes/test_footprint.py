"""What Sonde takes from a program, in address space, locked memory and stack, and what it leaves behind."""
import re
import resource
import signal

import pytest

from follow_support import check_restored, maps, needs_root, read_until
from harness import run

MB = 1 << 20
CURRENT, FUTURE, ON_FAULT = 1, 2, 4
TEXT = "work text=$arg1:string"
CARRIES = ["--function", "carries=work text=$arg1:string $retval:s64 if $retval > 0"]
# The runtime and the trampolines; and the switches and counts that come before the rings.
OWN, HEADER = 2.5 * MB, 3 * MB
# More stack than generated code takes, with the program's own frames, and less than the interpreter does.
SMALL = 450


def limited(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


def address_space(pid):
    spans = (line.split()[0].split("-") for line in maps(pid).splitlines())
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


def count(events, name):
    return sum(event["name"] == name for event in events)


def lost(events):
    return sum(event["fields"]["count"] for event in events if event["name"] == "sonde:lost")


def calls(output):
    return int(re.search(r"calls (\d+)", output)[1])


def go_on(target, word):
    print(file=target.stdin, flush=True)
    return read_until(target, word)


@pytest.fixture
def scenes(stage, build):
    return stage.copy(build("footprint/scenes.c"))


def check_locks(stage, build, before, after, environment=None):
    """The program prints the same as it does alone, while Sonde is there and after it has gone."""
    command = [stage.copy(build("footprint/locks.c")), before, after]
    options = {**limited(resource.RLIMIT_MEMLOCK, 8 * MB), "env": environment or {}}
    alone = run(*command, **stage.user, **options).stdout.split("ready\n")[1]
    with stage.start(*command, **options) as target:
        result = stage.first_act([TEXT], target, ["--buffer-size", "16M"])
        traced = result.stdout + target.finish()[0]
    assert [event["fields"]["text"] for event in result.events] == ["a", "b"]
    for got, expected in zip(traced.split(), alone.split(), strict=True):
        # Where the stack begins, and so how many pages it has, is random.
        assert got == expected or (int(expected) > 100 and abs(int(got) - int(expected)) <= 8), traced
    return alone


@pytest.mark.parametrize("before, after", [
    (0, CURRENT), (0, CURRENT | FUTURE), (0, CURRENT | FUTURE | ON_FAULT), (0, FUTURE), (FUTURE, 0),
    (FUTURE, CURRENT), (CURRENT | FUTURE, 0)])
def test_mlockall_locks_what_it_would_have(ordinary, build, before, after):
    assert check_locks(ordinary, build, before, after).startswith("lock 0\n")


def test_mlockall_by_its_number(ordinary, build):
    assert check_locks(ordinary, build, 0, CURRENT, {"BY_NUMBER": "1"}).startswith("lock 0\n")


@pytest.mark.parametrize("flags, environment, error",
                         [(CURRENT, {"TOO_LARGE": "1"}, 12), (CURRENT | 8, {}, 22)])
def test_mlockall_fails_where_it_would_have(ordinary, build, flags, environment, error):
    assert check_locks(ordinary, build, 0, flags, environment).startswith(f"lock {error}\n")


@needs_root
def test_mlockall_with_no_limit_leaves_out_the_buffers(stage, build):
    assert check_locks(stage, build, 0, CURRENT | FUTURE).startswith("lock 0\n")


def test_mlockall_works_after_sonde_has_gone(ordinary, build):
    program = ordinary.copy(build("footprint/locks.c"))
    with ordinary.start(program, 0, CURRENT, **limited(resource.RLIMIT_MEMLOCK, 8 * MB)) as target:
        with ordinary.attach([TEXT], target.pid, ["--buffer-size", "16M"]) as recorder:
            recorder.finish(signal.SIGINT)
        assert go_on(target, "between").startswith("lock 0\n")


@pytest.mark.parametrize("scene, lanes", [("plain", 1), ("borrower", 2)])
def test_only_the_buffers_in_use_are_mapped_and_they_go_again(stage, scenes, scene, lanes):
    with stage.start(scenes, scene) as target:
        before = address_space(target.pid)
        with stage.attach([TEXT], target.pid, CARRIES) as recorder:
            buffers = sum(int(end, 16) - int(start, 16)
                          for start, end in re.findall(r"(\w+)-(\w+) .*sonde-buffers", maps(target.pid)))
            go_on(target, "between")
            assert address_space(target.pid) - before < OWN + MB / 2 + HEADER + lanes * (buffers - HEADER)
            events = stage.result(recorder, "", signal.SIGINT).events
        assert count(events, "work") == count(events, "carries_exit") == 100 * lanes
        check_restored(target.pid)
        left = address_space(target.pid)
        assert left - before < OWN
        for size in "4M", "4M":
            with stage.attach([TEXT], target.pid, ["--buffer-size", size]) as recorder:
                recorder.finish(signal.SIGINT)
            assert address_space(target.pid) == left


def test_the_default_buffers_shrink_under_a_limit_on_address_space(stage, scenes):
    with stage.start(scenes, "plain", **limited(resource.RLIMIT_AS, 64 * MB)) as target:
        before = address_space(target.pid)
        with stage.sonde.start("record", "--probe", TEXT, "-p", target.pid) as recorder:
            go_on(target, "between")
            assert address_space(target.pid) - before < OWN + HEADER + 4 * MB
            assert "100 events" in recorder.finish(signal.SIGINT)[1]


def test_a_command_under_a_limit_on_address_space_can_use_most_of_it(sonde):
    result = sonde.record("--probe", "libc.so.6@malloc", "--", "/usr/bin/python3", "-c",
                          "bytearray(160 << 20)", **limited(resource.RLIMIT_AS, 200 * MB))
    assert result.events


@pytest.mark.parametrize("threads", [1, 40])
@pytest.mark.parametrize("way", ["generated", "interpreted"])
def test_small_stacks_under_a_storm_of_signals(sonde, build, way, threads):
    program = build("footprint/stacks.c", "-Wl,-z,now")
    trace = sonde.new_trace()
    result = sonde("record", "-o", trace, "--blocking", "--function", f"{TEXT} $retval:s64", "--", program,
                   threads, env={"SONDE_INTERPRET": "1"} if way == "interpreted" else {})
    assert f" {2 * calls(result.stdout)} recorded, 0 lost" in result.stderr


def test_an_overflow_in_a_hit_reaches_the_programs_handler(stage, scenes):
    stage.sonde.env["SONDE_INTERPRET"] = "1"
    result = stage.attached(["work"], scenes, "overflow")
    assert count(result.events, "work") == calls(result.stdout) > 1000


def test_a_call_that_a_filter_traps_reaches_the_programs_handler(stage, scenes):
    result = stage.attached(["work"], scenes, "trapped_call", flags=["--force"])
    assert count(result.events, "work") == calls(result.stdout) == 100


def test_a_hit_maps_nothing_where_the_program_has_just_unmapped(stage, scenes):
    result = stage.attached([], scenes, "hole", flags=CARRIES)
    assert count(result.events, "carries_exit") == calls(result.stdout) == 100


def test_taking_over_from_a_killed_sonde_spares_a_thread_with_no_thread_pointer(stage, scenes):
    stage.sonde.env["SONDE_INTERPRET"] = "1"
    probe = 'work text=$arg1:string if text == "a"'
    with stage.start(scenes, "bare_thread") as target:
        with stage.attach([probe], target.pid) as recorder:
            go_on(target, "between")
            recorder.finish(signal.SIGKILL, status=-signal.SIGKILL)
        with stage.attach([probe], target.pid) as recorder:
            assert count(stage.result(recorder, target.finish()[0]).events, "work") == 100


def depths(output):
    return [int(word) for word in output.split()]


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_the_interpreter_stays_on_a_stack_that_has_room(stage, build, compiler):
    """Moving would cost two system calls."""
    stage.sonde.env["SONDE_INTERPRET"] = "1"
    result = stage.attached(["work"], stage.copy(build("footprint/depths.c", compiler=compiler)), "own")
    assert [depth > SMALL for depth in depths(result.stdout)] == [True, True]


@pytest.mark.parametrize("scene, flags", [("signal", []), ("coroutine", ["-DCOROUTINE", "-Wl,-z,now"])])
def test_a_small_stack_inside_the_threads_own(stage, build, scene, flags):
    """The coroutine is also where the thread makes remote calls."""
    stage.sonde.env["SONDE_INTERPRET"] = "1"
    result = stage.attached(["work"], stage.copy(build("footprint/depths.c", *flags)), scene)
    assert count(result.events, "work") and 128 < depths(result.stdout)[0] <= SMALL


@pytest.mark.parametrize("probe", [("--probe", TEXT), ("--function", "work $retval:s64")],
                         ids=["event", "call"])
def test_hits_stay_out_of_the_runtime_once_sonde_is_killed(stage, build, probe):
    with stage.start(stage.copy(build("footprint/depths.c")), "killed") as target:
        with stage.attach([], target.pid, probe) as recorder:
            go_on(target, "between")
            recorder.finish(signal.SIGKILL, status=-signal.SIGKILL)
        assert 128 < depths(target.finish()[0])[0] <= SMALL


@pytest.mark.parametrize("probe",
                         [("--probe", "work"), ("--function", "work $retval:s64 if duration_ns >= 0")],
                         ids=["event", "call"])
def test_a_thread_that_forbade_itself_the_counter_before_sonde_came(stage, scenes, probe):
    result = stage.attached([], scenes, "counter_off_early", flags=probe)
    assert (len(result.events) - count(result.events, "sonde:lost"), lost(result.events)) == (100, 100)


def test_a_thread_that_forbids_itself_the_counter_while_sonde_is_there(stage, scenes):
    with stage.start(scenes, "counter_off_late") as target:
        first = stage.first_act(["work"], target).events
        with stage.attach(["work"], target.pid) as recorder:
            second = stage.result(recorder, target.finish()[0]).events
    assert [(count(events, "work"), lost(events)) for events in (first, second)] == [(100, 100), (0, 100)]


def test_the_probes_come_out_before_a_shadow_stack_is_switched_on(stage, scenes):
    with stage.start(scenes, "shadow_stack") as target, stage.attach(["work"], target.pid) as recorder:
        go_on(target, "between")
        result = stage.result(recorder, target.finish()[0])
    assert count(result.events, "work") == 100 and calls(result.stdout) == 200
    assert "is switching on a shadow stack" in result.stderr


@pytest.mark.parametrize("environment", [{}, {"LOADS_LATE": "1"}], ids=["loaded before", "loaded later"])
def test_a_pointer_into_a_library_that_is_cut_short(stage, scenes, build, environment):
    library = stage.copy(build("footprint/library.c", "-shared", "-fPIC"))
    result = stage.attached(["pass text=$arg1:string"], scenes, "truncated", library, env=environment)
    assert [event["fields"]["text"] for event in result.events] == ["in a library"] * 100 + [None] * 100
