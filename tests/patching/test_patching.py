"""Patched programs give the same results, and each probe fires exactly as often as its instruction runs."""
import collections
import subprocess

import pytest

from harness import PROGRAMS, SONDE, WATCHDOG, run

COVERAGE = SONDE.parent / "patch-coverage"
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
ROUNDS = 20


def build_sites(build, *flags):
    return build("patching/sites.c", PROGRAMS / "patching" / "sites.S", *flags)


@pytest.fixture
def sites(build):
    return build_sites(build)


def record_counts(sonde, option, probes, *command):
    """The number of events by name, once the command is seen to print what it prints untraced."""
    arguments = [word for probe in probes for word in (option, probe)]
    result = sonde.record("--blocking", *arguments, "--", *command)
    assert result.stdout == run(*command).stdout
    return collections.Counter(event["name"] for event in result.events)


def stepped_counts(program):
    """How often each instruction of varied() runs, by address."""
    lines = [line.split("\t") for line in run(COVERAGE, "--function", "varied", program).stdout.splitlines()]
    addresses = [int(address, 16) for address, verdict, _ in lines if "never runs" not in verdict]
    stepped = dict(map(int, line.split()) for line in run(program, "step").stdout.splitlines()[1:])
    assert len(addresses) > 30
    return {address: stepped[address - addresses[0]] for address in addresses}


def check_instructions(sonde, program, expected):
    probes = [f"at_{address:x}={program}@{address:#x}" for address in expected]
    assert record_counts(sonde, "--probe", probes, program) == \
        {f"at_{address:x}": count for address, count in expected.items()}


def test_each_instruction_in_turn(sonde, sites):
    for address, count in stepped_counts(sites).items():
        check_instructions(sonde, sites, {address: count})


@pytest.mark.parametrize("flag", ["-pie", "-no-pie", "-static"])
def test_all_instructions_at_once(sonde, build, flag):
    program = build_sites(build, flag)
    check_instructions(sonde, program, stepped_counts(program))


@pytest.mark.parametrize("path", [f"{LIBRARIES}/libc.so.6", f"{LIBRARIES}/libsqlite3.so.0",
                                  f"{LIBRARIES}/libstdc++.so.6", "/usr/bin/python3"])
def test_a_thousand_random_instructions_under_load(sonde, build, path):
    if "stdc++" in path:
        command = [build("patching/streams.cc")]
    else:
        command = ["/usr/bin/python3", "-S", PROGRAMS / "patching" / "load.py"]
    addresses = run(COVERAGE, "--sample", 1000, "--seed", 1, path).stdout.split()
    assert len(set(addresses)) == 1000
    probes = [word for address in addresses for word in ("--probe", f'at_{address}="{path}"@{address}')]
    trace = sonde.new_trace()
    result = sonde("record", "-o", trace, "--overwrite", "--buffer-size", "1M", *probes, "--", *command)
    assert result.stdout == run(*command).stdout
    assert len({event["name"] for event in sonde.events(trace)}) > 10


HAZARDS = {
    "a branch into the first bytes": "early_loop",
    "a branch to the first byte": "entry_loop",
    "a branch into the first bytes from another function": "entered",
    "a jump into another function": "intruder",
    "a jump table and a conditional tail call": "varied",
    "an operand relative to the program counter": "relative",
    "endbr64": "branded",
    "a function of one byte": "one_byte",
    "a symbol of size 0": "sizeless",
}


@pytest.mark.parametrize("name", HAZARDS.values(), ids=HAZARDS.keys())
def test_function_with(sonde, sites, name):
    assert record_counts(sonde, "--function", [f"{sites}@{name}"], sites) == \
        {f"{name}_entry": ROUNDS, f"{name}_exit": ROUNDS}


def build_empty(build, *flags):
    return build("patching/empty.c", "-g", "-Os", "-fno-toplevel-reorder", "-fcf-protection=none", *flags)


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold", "-no-pie", "-static"])
def test_empty_functions_side_by_side_and_at_the_end_of_the_text(sonde, build, flags):
    program = build_empty(build, flags)
    calls = {"called": ROUNDS, "called_and_jumped_to": 2 * ROUNDS, "jumps": ROUNDS, "last": ROUNDS}
    if flags == "-static":
        del calls["last"]  # there it is neither last nor short of room
    assert record_counts(sonde, "--probe", list(calls), program) == calls
    assert record_counts(sonde, "--function", list(calls), program) == \
        {f"{name}_{end}": count for name, count in calls.items() for end in ("entry", "exit")}


def test_a_detour_sees_the_arguments_and_follows_a_tail_call(sonde, build):
    events = sonde.record("--function", "jumps", "--probe", "called round", "--", build_empty(build)).events
    assert [event["fields"]["round"] for event in events if event["name"] == "called"] == list(range(ROUNDS))
    assert [event["fields"].get("end", "return") for event in events if event["name"] == "jumps_exit"] == \
        ["return"] * ROUNDS


@pytest.mark.parametrize("name, flags", [("called_and_pointed_to", []), ("called", ["-rdynamic"])])
def test_an_empty_function_with_unknown_ways_in_is_refused(sonde, build, name, flags):
    result = sonde("record", "--probe", name, "--", build_empty(build, *flags), status=125)
    assert "not every way there is known" in result.stderr


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
@pytest.mark.parametrize("name", ["by_jump", "by_address", "by_table"])
def test_a_way_in_from_the_far_end_of_a_large_program(sonde, build, name, flag):
    program = build("patching/distant.c", PROGRAMS / "patching" / "distant.S", flag)
    assert record_counts(sonde, "--probe", [name], program) == {name: ROUNDS}


def test_a_probe_after_the_side_door_sees_both_ways_in(sonde, sites):
    probes = [f"front={sites}@entered+0", f"side={sites}@entered+2"]
    assert record_counts(sonde, "--probe", probes, sites) == {"front": ROUNDS, "side": 2 * ROUNDS}


def test_an_offset_inside_an_instruction_is_refused(sonde, sites):
    result = sonde("record", "--probe", f"{sites}@relative+3", "--", sites, status=125)
    assert "inside an instruction" in result.stderr
    assert result.stdout == ""


def test_two_probes_on_one_site_and_on_its_neighbours(sonde, sites):
    places = {"first": 0, "again": 0, "second": 1, "third": 2, "last": 5}
    probes = [f"{name}={sites}@neighbours+{offset}" for name, offset in places.items()]
    assert record_counts(sonde, "--probe", probes, sites) == dict.fromkeys(places, ROUNDS)


def test_a_breakpoint_that_is_already_there_is_left_alone(sonde, sites):
    expected = run(sites, "breakpoint").stdout
    assert f"breakpoints {ROUNDS}" in expected
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sites, "breakpoint"], text=True, **pipes) as target:
        assert target.stdout.readline() == "ready\n"
        result = sonde("record", "-o", sonde.new_trace(), "--probe", f"{sites}@watched", "--duration", "10ms",
                       "-p", target.pid, status=125)
        assert "breakpoint" in result.stderr
        assert "ready\n" + target.communicate("\n", timeout=WATCHDOG)[0] == expected
