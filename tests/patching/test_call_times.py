"""A call's duration runs from its own entry to its real return, or is missing with a reason."""
import collections
import json

import pytest

# A duration is converted by a scale that agrees with the program's clock to this share.
SCALE_ERROR = 1e-3
# No visit of Sonde's is as quick as this.
SHORTEST_WAIT_NS = 20000

# Three greenlets wait inside qsort_r(), each with its own number of items, and go on in the same order.
GREENLETS = """
import ctypes, greenlet
libc, main = ctypes.PyDLL("libc.so.6"), greenlet.getcurrent()
def sort(count):
    waits = [main]
    compare = ctypes.PYFUNCTYPE(ctypes.c_int)(lambda: waits and waits.pop().switch() or 0)
    libc.qsort((ctypes.c_int * count)(), count, 4, compare)
    libc.getpgid(-count)
sorters = [greenlet.greenlet(sort) for _ in range(3)]
for count, sorter in enumerate(sorters, 101):
    sorter.switch(count)
for sorter in sorters:
    sorter.switch()
greenlet.greenlet(sort).switch(104)
"""


def named(result, name):
    return [event for event in result.events if event["name"] == name]


def report(sonde, trace):
    functions = json.loads(sonde("report", "--json", trace).stdout)["functions"]
    return {function["name"]: function for function in functions}


def test_the_first_call_through_a_pointer_is_timed_without_the_wait(sonde, build):
    """In threads that come at once, in a library that is loaded again and again, and in a forked child."""
    library = build("times/dispatch.c", "-shared", "-fPIC", name="libdispatch.so")
    probes = ["--function", "dispatch@dispatch id=$arg1:s64", "--function", "dispatch@around id=$arg1:s64"]
    result = sonde.record(*probes, "--", build("times/dispatch.c"), library)
    measured = {int(number): (int(inner), int(outer))
                for number, inner, outer in map(str.split, result.stdout.splitlines())}
    exits = named(result, "dispatch_exit")
    assert sorted(event["fields"]["retval"] for event in exits) == sorted(measured)
    for event in exits:
        inner, outer = measured[event["fields"]["retval"]]
        assert inner * (1 - SCALE_ERROR) <= event["fields"]["duration_ns"] <= outer * (1 + SCALE_ERROR)
    for name in "dispatch", "around":
        [entry] = (event for event in named(result, f"{name}_entry") if event["fields"]["id"] == 201)
        [left] = (event for event in named(result, f"{name}_exit") if event["fields"]["retval"] == 201)
        assert left["fields"]["duration_ns"] < left["elapsed_ns"] - entry["elapsed_ns"] - SHORTEST_WAIT_NS


def test_waits_are_bounded_and_sonde_learns_without_them(sonde, build):
    program = build("times/impatient.c")
    library = build("times/dispatch.c", "-shared", "-fPIC", name="libdispatch.so")
    del sonde.env["SONDE_TAIL_WAIT"]
    probe = ["--function", "dispatch $retval:s64", "--", program]
    result = sonde.record(*probe, library)
    in_jumps, in_dlopen = map(int, result.stdout.split())
    assert in_jumps < 200 and in_dlopen < 3000
    exits = [(event["fields"]["end"], event["fields"]["retval"]) for event in named(result, "dispatch_exit")]
    assert exits[1:100] == [("tail_call", None)] * 99 and exits[-1] == ("return", 2)
    assert "have no duration" in result.stderr

    # Each wait stops all threads, however quick it is.
    ends = collections.Counter(event["fields"].get("end") for event in sonde.record(*probe).events)
    assert ends["return"] + ends["tail_call"] == 100 and ends["tail_call"] >= 50


def test_hooking_a_function_late_pairs_no_call_wrongly(sonde, build):
    probes = [f"--function={name} id=$arg1:s64 $retval:s64" for name in ("dispatch", "unwinds", "recurse")]
    result = sonde.record(*probes, "--", build("times/latecomer.c"))
    assert [event["fields"]["retval"] for event in named(result, "dispatch_exit")] == [2, 3]
    assert [event["fields"]["end"] for event in named(result, "unwinds_exit")] == ["unwound"]
    [slowest] = report(sonde, result.trace)["recurse"]["slowest"]
    assert slowest["arguments"] == {"id": 1}


def test_rust(sonde, build):
    probes = ["--function", "nap if duration_ns >= 1990000", "--function", "apply", "--probe", "task"]
    result = sonde.record(*probes, "--", build("times/waits.rs", "-O", "-g", "--edition=2021"))
    assert len(named(result, "nap_exit")) == 3
    assert [event["fields"]["retval"] for event in named(result, "apply_exit")] == [2, 2, 6]
    assert len(named(result, "task")) == 1


def test_a_call_that_cannot_be_followed_is_untimed(sonde, build):
    program = build("hazards/tail_calls.c", "-fno-builtin")
    filters = [f"--function={name}=through_pointer if duration_ns {test}"
               for name, test in (("short", "< 10000000000"), ("other", "!= 1"))]
    result = sonde.record("--function", "through_pointer", *filters, "--", program)
    hidden = result.stdout.count("through_pointer") - len(named(result, "short_exit"))
    assert hidden == 8 and len(named(result, "other_exit")) == len(named(result, "short_exit"))
    assert [event["missing"] for event in result.events if event["fields"].get("end") == "tail_call"] == \
        [{"retval": "tail call", "duration_ns": "tail call"}] * hidden
    assert "jump to generated code" in result.stderr
    function = report(sonde, result.trace)["through_pointer"]
    assert (function["calls"], function["untimed"], function["unfinished"]) == (40, hidden, 0)


@pytest.mark.parametrize("probed", [0, 2])
def test_following_a_jump_never_takes_the_room_of_a_probe(sonde, build, probed):
    probes = ["--function", "dispatch $retval:s32", "--probe", f"tiny=tiny{probed} id=$arg1:s32"]
    result = sonde.record(*probes, "--", build("times/tiny.c"))
    assert [event["fields"]["id"] for event in named(result, "tiny")] == [probed, probed + 4]
    results = [event["fields"]["retval"] for event in named(result, "dispatch_exit")]
    assert all(value in (number, None) for number, value in enumerate(results)) and None in results
    # A function that was followed once keeps its patches too.
    assert [value is None for value in results[:4]] == [value is None for value in results[4:]]
    assert "have no duration" in result.stderr


@pytest.mark.parametrize("count, twins, unwinds, timed", [
    (3, 0, 0, range(7)), (3, 1, 0, range(4, 7)), (3, 0, 1, range(2, 7)), (50, 0, 0, range(19, 101)),
], ids=["distinct", "twins", "found out by a return", "more than a frame holds"])
def test_coroutines_that_copy_their_stacks(sonde, build, count, twins, unwinds, timed):
    program = build("times/copiers.c", f"-DCOUNT={count}", f"-DTWINS={twins}", f"-DUNWINDS={unwinds}")
    carrying = "wait_turn id=$arg1:s64 $retval:s64 if end != 99"
    exits = [event["fields"] for event in sonde.record("--function", carrying, "--", program).events]
    assert sorted(event["id"] for event in exits) == list(range(2 * count + 1))
    assert [(event["id"], event["retval"]) for event in exits if event["duration_ns"]] == \
        [(number, number) for number in timed]
    assert {event["end"] for event in exits} <= {"return", "unwound" if unwinds else "unpaired"}

    # A call that the filter rejects can still return in the frame of one that it accepts.
    odd = sonde.record("--function", carrying.replace("end != 99", "$arg1 & 1 && end == 0"), "--", program)
    if not unwinds and not twins:
        assert len(odd.events) >= count // 2
    assert all(event["fields"]["id"] == event["fields"]["retval"] for event in odd.events)


def test_a_coroutine_does_not_get_the_exit_of_a_call_that_was_never_opened(sonde, build):
    program = build("times/copiers.c", "-DCOUNT=3", "-DTWINS=0", "-DUNWINDS=1")
    last = "wait_turn id=$arg1:s64 $retval:s64 if $arg1 == 2 && end == 0"
    [event] = sonde.record("--function", last, "--", program).events
    assert event["fields"]["retval"] == 2


def test_greenlets(sonde):
    sorts = "libc.so.6@qsort_r count=$arg2:s32 if count > 100 && $arg3 == 4 && end != 99"
    result = sonde.record("--function", sorts, "--probe", "libc.so.6@getpgid count=$arg1:s32",
                          "--", "/usr/bin/python3", "-c", GREENLETS)
    ends = collections.Counter(event["fields"]["end"] for event in named(result, "qsort_r_exit"))
    assert ends["return"] + ends["unpaired"] == 4 and not ends["unwound"]
    assert named(result, "qsort_r_exit")[-1]["fields"]["end"] == "return"
    for event, after in zip(result.events, result.events[1:]):
        if event["fields"].get("end") == "return":
            assert after["fields"] == {"count": -event["fields"]["count"]}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_resuming_a_coroutine_is_no_call(sonde, build, compiler, level):
    program = build("times/generators.cc", "-std=c++20", "-g", level, compiler=compiler)
    result = sonde.record("--function", "numbers", "--probe", "orders", "--probe", "numbers*", "--", program)
    counts = collections.Counter(event["name"] for event in result.events)
    assert counts["numbers_entry"] == counts["numbers_exit"] == counts["numbers"] == 2
    assert counts["orders"] == 2
    assert counts["numbers.resume"] + counts["numbers.actor"] >= 6
