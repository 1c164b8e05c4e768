"""However a function is left or entered again, and whatever state is live, results and counts are right.

See programs/hazards/hazard.h for how a program says what should be recorded.
"""
import collections
import re
import signal
import time

import pytest

from harness import PROGRAMS, Running, run

ROUNDS = 20
# A time and a duration are each rounded, and converted by scales that agree to this share.
ROUNDING_NS = 5
SCALE_ERROR = 1e-3
# Reads through the kernel: one that works, and one that fails; and a walk of the stack.
READS = "code=+0(+0(%rsp)):x8[80] wild=+0x10000($arg1):u64 $backtrace"
CARRIED = f'id=$arg1:s64 {READS} $retval:s64 if end == "tail_call" || duration_ns >= 0'


def shape(name):
    return "shapes.c", PROGRAMS / "hazards" / "shapes.S", f"-DSHAPE={name}"


HAZARDS = {
    "throw, catch and rethrow": ("exceptions.cc",),
    "longjmp and siglongjmp": ("long_jumps.c",),
    "pthread_exit and cancellation": ("thread_exits.cc",),
    "coroutines out of order and on another thread": ("coroutines.c",),
    "tail calls, bound lazily": ("tail_calls.c", "-fno-builtin", "-Wl,-z,lazy"),
    "tail calls, bound at the start": ("tail_calls.c", "-fno-builtin", "-Wl,-z,now", "-fcf-protection"),
    "tail calls with no PLT": ("tail_calls.c", "-fno-builtin", "-fno-plt"),
    "tail calls in a static program": ("tail_calls.c", "-fno-builtin", "-static"),
    "tail calls through retpolines": ("tail_calls.c", "-fno-builtin", "-mindirect-branch=thunk"),
    "tail calls through inline retpolines": ("tail_calls.c", "-fno-builtin",
                                             "-mindirect-branch=thunk-inline"),
    "tail calls at fixed addresses": ("tail_calls.c", "-fno-builtin", "-fno-pie", "-no-pie"),
    "conditional tail calls": shape("conditional"),
    "long chains of tail calls": ("chains.c",),
    "deep recursion": ("recursion.c",),
    "backtrace": ("backtraces.c", "-rdynamic"),
    "calls that never return": ("no_return.c", "-falign-functions=1", "-fno-reorder-functions"),
    "exits in a cold part": shape("cold"),
    "exits with no room for a jump": shape("small_blocks"),
    "a loop to the first instruction": shape("loop"),
    "running on into the next function": shape("falling"),
    "functions that share an unwinding entry": shape("siblings"),
    "an exit that another function shares": shape("shared_exit"),
    "registers, flags, the red zone, x87, AVX and AVX-512": ("state.c", PROGRAMS / "hazards" / "state.S"),
    "scratch registers, a nested function and errno": ("scratch_registers.c", "-fipa-ra"),
    "small stacks and sigaltstack": ("small_stacks.c", "-Wl,-z,now"),
    "a hit inside a signal handler": ("signals.c",),
    "all signals blocked": ("blocked_signals.c",),
}


@pytest.fixture(params=["generated", "interpreted"])
def sonde(sonde, request):
    if request.param == "interpreted":
        sonde.env["SONDE_INTERPRET"] = "1"
    return sonde


def build_hazard(build, source, *flags):
    return build(f"hazards/{source}", *flags)


def addresses(program):
    symbols = re.findall(r"(\w+) T (\w+)", run("nm", program).stdout)
    return {name: int(address, 16) for address, name in symbols}


def options(option, probes):
    return [word for probe in probes for word in (option, probe)]


def expectations(output):
    """For each function, a list of (id, fate)."""
    calls = collections.defaultdict(list)
    for function, number, fate in map(str.split, output.splitlines()):
        calls[function].append((int(number), fate))
    return calls


def by_name(events):
    assert all(event["name"] != "sonde:lost" for event in events)
    named = collections.defaultdict(list)
    for event in events:
        named[event["name"]].append({**event["fields"], "at": event["elapsed_ns"]})
    return named


def ids(calls, *fates):
    return collections.Counter(number for number, fate in calls if not fates or fate in fates)


def values(events, field):
    return collections.Counter(event[field] for event in events)


def ended(exits, end):
    return [event for event in exits if event["end"] == end]


def check_returns(calls, exits):
    assert ids(calls, "return") <= values(ended(exits, "return"), "retval") <= ids(calls, "return", "chained")


def check_calls(calls, entries, exits):
    assert values(entries, "id") == ids(calls)
    check_returns(calls, exits)
    returned, hidden, unwound = (ended(exits, end) for end in ("return", "tail_call", "unwound"))
    assert len(returned) + len(hidden) == ids(calls, "return", "chained", "tail_call").total()
    assert ids(calls, "unwound").total() <= len(unwound) <= ids(calls, "unwound", "abandoned").total()
    assert all(event["retval"] is None for event in hidden + unwound)
    assert all(event["duration_ns"] is None for event in hidden + unwound)
    began = {event["id"]: event["at"] for event in reversed(entries)}
    for event in returned:
        between = event["at"] - began[event["retval"]]
        assert event["duration_ns"] <= between * (1 + SCALE_ERROR) + ROUNDING_NS


@pytest.mark.parametrize("hazard", HAZARDS.values(), ids=HAZARDS.keys())
def test_hazard(sonde, build, hazard):
    """First with probes that generated code can serve, then with a second that carries values to the exit."""
    program = build_hazard(build, *hazard)
    functions = expectations(run(program).stdout)
    assert functions
    plain = options("--function", (f"{name} id=$arg1:s64 $retval:s64" for name in functions))
    points = options("--probe", (f"{name}_point={name} id=$arg1:s64" for name in functions))
    carrying = options("--function", (f"{name}_carried={name} {CARRIED}" for name in functions))
    for more in points, carrying:
        result = sonde.record("--blocking", "--buffer-size", "4M", *plain, *more, "--", program)
        events = by_name(result.events)
        for name, calls in expectations(result.stdout).items():
            check_calls(calls, events[f"{name}_entry"], events[f"{name}_exit"])
            if more is points:
                assert values(events[f"{name}_point"], "id") == ids(calls)
                continue
            exits = events[f"{name}_carried_exit"]
            check_returns(calls, exits)
            hidden = values(ended(exits, "tail_call"), "id")
            assert ids(calls, "tail_call") <= hidden <= ids(calls, "tail_call", "chained")
            assert all(event["id"] == event["retval"] for event in ended(exits, "return"))
            assert all(event["wild"] is None and len(event["code"]) == 80 for event in exits)


def test_a_tail_call_to_a_function_that_only_its_unwinding_entry_shows(sonde, build, tmp_path):
    program = build_hazard(build, "tail_calls.c", "-fno-builtin")
    symbols = addresses(program)
    run("strip", "-o", tmp_path / "stripped", program)
    probes = [f"{name}={symbols[name]:#x} id=$arg1:s64 $retval:s64" for name in ("to_probed", "last")]
    result = sonde.record(*options("--function", probes), "--", tmp_path / "stripped")
    events = by_name(result.events)
    for name in "to_probed", "last":
        check_calls(expectations(result.stdout)[name], events[f"{name}_entry"], events[f"{name}_exit"])


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["shared", "static"])
def test_probes_on_what_a_tracer_might_call(sonde, build, flags):
    program = build_hazard(build, "library_calls.c", "-fno-builtin", *flags)
    marks = {"malloc": "$arg1", "memcpy": "$arg3", "write": "$arg3", "clock_gettime": "$arg1"}
    probes = [f"{name}={name} mark={mark}:s32 text=%rsi:string $retval:s64" for name, mark in marks.items()]
    result = sonde.record("--blocking", *options("--function", probes), "--", program)
    events = by_name(result.events)
    copies = [int(line, 16) for line in result.stdout.split()]
    expected = {"malloc": copies, "memcpy": copies, "write": [1237] * ROUNDS, "clock_gettime": [0] * ROUNDS}
    for name, results in expected.items():
        mark = time.CLOCK_BOOTTIME if name == "clock_gettime" else 1237
        pairs = zip(events[f"{name}_entry"], events[f"{name}_exit"], strict=True)
        assert [left["retval"] for entered, left in pairs if entered["mark"] == mark] == results
    assert values(events["write_entry"], "text")["marked"] == ROUNDS


def test_a_function_probe_inside_a_function(sonde, build):
    program = build_hazard(build, "insides.c", "-fno-unroll-loops", "-O1")
    symbols = addresses(program)
    offset = symbols["inside"] - symbols["passes"]
    events = by_name(sonde.record("--function", f"in=passes+{offset} $retval:s64", "--", program).events)
    assert len(events["in_entry"]) == sum(number % 3 for number in range(ROUNDS))
    assert [event["retval"] for event in events["in_exit"]] == [n for n in range(ROUNDS) if n % 3]


def test_an_exit_filter_carries_text_from_the_entry(sonde, build):
    probe = 'wipes text=$arg2:string $retval:s64 if $retval >= 100 && text != "*7"'
    events = by_name(sonde.record("--function", probe, "--", build_hazard(build, "insides.c")).events)
    assert list(events) == ["wipes_exit"]
    assert [(event["retval"], event["text"]) for event in events["wipes_exit"]] == \
        [(depth, str(depth).zfill((depth + 1) % 250)) for depth in range(100, 500) if depth % 10 != 7] + \
        [(500, "outermost")]


@pytest.mark.parametrize("probe, depth", [("plunges $retval:s64", 280000),
                                          ("plunges depth=$arg1:s64 $retval:s64 if $retval > 0", 40000)],
                         ids=["calls", "carried values"])
def test_recursion_that_overflows_the_table_counts_its_losses(sonde, build, probe, depth):
    trace = sonde.new_trace()
    program = build_hazard(build, "recursion.c")
    sonde("record", "-o", trace, "--blocking", "--function", probe, "--", program, depth)
    text = sonde("view", "--format", "json", trace).stdout
    lost = sum(map(int, re.findall(r'"count":(\d+)', text)))
    returned = re.findall(r'"fields":{(?:"depth":(\d+),)?"retval":(\d+)', text)
    assert 0 < lost < depth / 2
    assert len(returned) + lost == depth
    assert len(set(returned)) == len(returned)
    assert all(carried in ("", value) for carried, value in returned)
    assert text.count('"plunges_entry"') == (0 if " if " in probe else depth)


def test_the_worst_hit_takes_little_stack(sonde, build):
    program = build_hazard(build, "small_stacks.c", "-Wl,-z,now", "-g")
    probes = ['on_x87 text', f'again=on_x87 text {READS} if $retval > 0 && text == "some*"']
    result = sonde.record(*options("--function", probes), "--", program)
    assert [event["retval"] for event in by_name(result.events)["again_exit"]] == [ord("s")] * 3
    assert 128 < int(re.search(r"stack used: (\d+)", result.stderr)[1]) <= 256


@pytest.mark.parametrize("sonde", ["generated"], indirect=True)
def test_a_jump_in_another_window_survives_a_kill_at_every_write(sonde, build):
    program = build_hazard(build, "crowded.c", PROGRAMS / "hazards" / "shapes.S", "-static")
    killer = {"LD_PRELOAD": build_hazard(build, "killer.c", "-shared", "-fPIC"),
              "FATAL_PAGE": str(addresses(program)["pops_after_call"] // 4096)}
    assert "move away" in sonde("probe", "-x", program, "--explain", "pops_after_call+10").stdout

    def attach(target, fatal_write, *probes, status=-signal.SIGKILL):
        sonde("record", "-o", sonde.new_trace(), "--overwrite", "--buffer-size", "256K", "--duration", "1ms",
              "--function", "pops_after_call", *probes, "-p", target.pid, status=status,
              env={**killer, "FATAL_WRITE": str(fatal_write)})
        assert target.ask("") == "right"

    # The window, the jump in it and the short jump: three writes to come, and three to go.
    with Running(program) as target:
        assert target.ask("") == "right"
        for write in range(1, 7):
            attach(target, write)
            attach(target, 0, status=0)
        # The next Sonde finds them all in force, and wants another window in that place.
        for write in range(1, 7):
            attach(target, 4)
            attach(target, write, "--probe", "hosts_a_jump+3")
            attach(target, 0, status=0)
