"""The types of the C++ and Rust libraries. Their programs print what each fetch must give, by the library's
own functions."""
import collections
import functools
import json
import re
import shutil

import pytest

from harness import ROOT, run
from tools.differential import subjects
from values_support import fields, line, record, refusal

# These conflict with packages that other tests need, so they are only unpacked.
PACKAGES = ROOT / "build" / "packages"


def require_package(name):
    if not run("apt-cache", "show", name, status=None).stdout:
        pytest.skip(f"this release of Debian has no {name}")


def libcxx_flags(version):
    folder = PACKAGES / f"libc++-{version}"
    with subjects.making(folder) as is_new:
        if is_new:
            require_package(f"libc++-{version}-dev")
            subjects.unpack(folder, [f"libc++-{version}-dev", f"libc++abi-{version}-dev"])
    llvm = folder / f"usr/lib/llvm-{version}"
    return ["-nostdinc++", "-nostdlib++", "-isystem", llvm / "include/c++/v1", llvm / "lib/libc++.a",
            llvm / "lib/libc++abi.a"]


def build_cxx(build, compiler="g++", level="-O0", libcxx=None):
    if compiler != "g++" and not shutil.which(compiler):
        compiler = "clang++"
    flags = libcxx_flags(libcxx) if libcxx else []
    return build("values/containers.cc", "-g", "-std=c++20", level, *flags, compiler=compiler)


def build_rust(build, compiler="/usr/bin/rustc", level=0):
    if compiler == "rustc-web":
        require_package(compiler)
        compiler = subjects.unpack_rustc_web(PACKAGES)
    return build("values/containers.rs", "-g", "--edition=2021", f"-Copt-level={level}", compiler=compiler)


@functools.cache
def told_by(program):
    """For each function and each fetch there, its values in the order of the calls."""
    told = collections.defaultdict(lambda: collections.defaultdict(list))
    for function, fetch, value in (text.split("\t") for text in run(program).stdout.splitlines()):
        told[function][fetch].append(json.loads(value))
    return told


def compare(sonde, program, prefix="", **options):
    """Gives what differs from the same run's output, by function and fetch, and all the events."""
    probes = []
    for function, fetches in told_by(program).items():
        named = [f"f{number}={fetch}" for number, fetch in enumerate(fetches) if fetch != "$retval"]
        # So many containers in one event would each get little room.
        for first in range(0, len(named), 8):
            probes += ["--function", f"{function}={prefix}{function} {' '.join(named[first:first + 8])}"]
    result = sonde.record(*probes, "--", program, **options)
    recorded = collections.defaultdict(list)
    for event in result.events:
        for name, value in event["fields"].items():
            reason = event.get("missing", {}).get(name)
            recorded[event["name"].rpartition("_")[0], name].append((value, reason))
        assert "truncated" not in event
    told = collections.defaultdict(list)
    for function, fetch, value in (text.split("\t") for text in result.stdout.splitlines()):
        told[function, fetch].append(json.loads(value))
    differences = {}
    for (function, fetch), expected in told.items():
        number = list(told_by(program)[function]).index(fetch)
        found = recorded[function, "retval" if fetch == "$retval" else f"f{number}"]
        if [value for value, _ in found] != expected:
            differences[function, fetch] = {reason for _, reason in found} if all(
                value is None for value, _ in found) else (found, expected)
    return differences, result


def passing(sonde, program, place, conditions):
    """For each condition, the values of `i` at the hits that it accepts."""
    events = record(sonde, program, probes=[f"c{number}={place} i if {condition}"
                                            for number, condition in enumerate(conditions)])
    return {condition: [hit["i"] for hit in fields(events.get(f"c{number}", []))]
            for number, condition in enumerate(conditions)}


CXX_FILTERS = {
    "a.maybe": [1, 3, 5], "!a.maybe": [0, 2], "a.maybe == 0": [1, 3, 5], "*a.maybe == 77": [],
    'a.title == "a t*"': [1, 3, 5], "a.where && a.where->x == 4": [1, 3, 5], "!a.owned": [0],
    "len(a.ints) == 2": [2], "a.ints[i] > 0": [1, 3], 'a.names[i] == "ccc*"': [2],
    'a.brief == "short"': [1, 3, 5, 2],
    "a.either.index == 2": [2], 'a.either.1 == "held"': [1, 3, 5], "a.counter < 0 && a.bits[33 * i]": [1, 3],
}


@pytest.mark.parametrize("compiler, level, libcxx", [
    ("g++", "-O0", None), ("g++", "-O2", None), ("clang++-19", "-O0", None), ("clang++-19", "-O2", None),
    ("clang++-19", "-O0", 14), ("clang++-19", "-O2", 19), ("clang++-19", "-O0", 22)])
def test_cplusplus_library(sonde, build, compiler, level, libcxx):
    program = build_cxx(build, compiler, level, libcxx)
    assert compare(sonde, program)[0] == {}
    assert passing(sonde, program, "look", CXX_FILTERS) == CXX_FILTERS

    events = record(sonde, program, probes=[
        "damaged ints ints[1] len(ints) text queue queue[1] len(queue) bits len(bits) maybe *maybe either",
        "large ints names queue last=ints[len(ints) - 1] past=ints[len(ints)] before=ints[0 - 1]",
        f"captures={line('containers.cc', 'captures')} $vars base",
        "made=Owner::Owner items len(items)", "unmade=Owner::~Owner%return items *this",
        "after=fixed%return span first=span[0]",
    ], functions=["kept=Owner::~Owner items"])
    assert len(events["damaged"]) == 3
    for event in events["damaged"]:
        assert [name for name, value in event["fields"].items()
                if value is not None and name not in event.get("truncated", [])] == []
        assert len(event["missing"]) + len(event.get("truncated", [])) == len(event["fields"])
    assert fields(events["after"])[1] == {"span": [2, -2, 1 << 40], "first": 2}
    [large] = events["large"]
    assert large["truncated"] == ["ints", "names", "queue"]
    assert large["missing"] == {"past": "out of bounds", "before": "out of bounds"}
    assert large["fields"]["ints"] == [7] * 256 and large["fields"]["last"] == 7
    assert large["fields"]["names"][5:] == ["name"] * 59 and large["fields"]["queue"][:2] == [-2997, -2994]
    [captures] = fields(events["captures"], "this", "__closure")
    assert captures == {"more": 3, "step": 2, "ints": [1, 2], "label": "sum", "base": 40}
    assert events["made"][0]["missing"] == {"items": "not yet assigned", "items_len": "not yet assigned"}
    assert fields(events["kept_entry"])[0] == {"items": [1, 1, 1]}
    assert events["unmade"][0]["missing"] == {"items": "destroyed", "this.items": "destroyed"}


RUST_FILTERS = {
    "a.number": [1], "a.number == None": [0, 2], "Some == a.nested": [1, 2], "*a.number == 0": [1],
    "a.outcome != Result::Ok": [1, 2], 'a.outcome.Err == "no"': [1, 2], "a.nested.Some == None": [1],
    'a.name == "shared" && a.shapes[i] == Circle': [1], "a.shapes[3].Named.at.y == -4": [1, 2],
    "len(ints) == 2": [2],
}


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("compiler", ["/usr/bin/rustc", "rustc-web"])
def test_rust_library(sonde, build, compiler, level):
    program = build_rust(build, compiler, level)
    # The debug information lacks #[repr(C)], so a caller's code must show whether a struct makes a pair.
    assert compare(sonde, program, "containers::")[0] == {("foreign", "$retval"): {"unsupported"}}
    assert passing(sonde, program, "containers::look", RUST_FILTERS) == RUST_FILTERS
    events = record(sonde, program, functions=["failed=containers::signs if $retval == Err"],
                    probes=[f"captures={line('containers.rs', 'captures')} $vars"])
    assert [hit["retval"] for hit in fields(events["failed_exit"])] == [{"Err": 2}]
    # When it optimises, rustc loses the captures or gives wrong places for them.
    assert level or fields(events["captures"]) == [{"more": 3, "step": 2, "label": "sum", "ints": [-7, 3]}]


def test_the_interpreter_agrees_and_babeltrace_reads_the_traces(sonde, build):
    for program, prefix in (build_cxx(build), ""), (build_rust(build), "containers::"):
        differences, result = compare(sonde, program, prefix, env={"SONDE_INTERPRET": "1"})
        assert [reasons for reasons in differences.values() if reasons != {"unsupported"}] == []
        assert run("babeltrace2", result.trace).stdout.count("\n") == len(result.events)


def test_raw_members_and_empty_optionals(sonde, build):
    events = record(sonde, build_cxx(build), probes=[
        "look a.maybe held=*a.maybe old=a.maybe._M_payload._M_payload._M_value a.wordy._M_string_length "
        "first=a.ints._M_impl._M_start[0] a.tree cut=a.wordy:text[2]"])
    last = events["look"][-1]
    assert last["fields"] == {"maybe": None, "held": None, "old": 77, "_M_string_length": 2, "first": -7,
                              "tree": {"id": 0, "children": [{"id": 2, "children": []}]}, "cut": "a "}
    assert last["missing"] == {"held": "not held"}


def test_enums_in_a_trace(sonde, build):
    probe = "containers::look i a.number a.shapes a.outcome"
    trace = sonde.record("--probe", probe, "--", build_rust(build)).trace
    assert ('number=Some(0) shapes=[Dot, Circle(1.5), Pair{__0=1, __1=-2}, '
            'Named{label="it", at={x=3, y=-4}}] outcome=Err("no")') in sonde("view", trace).stdout
    for condition, expected in {"number == None": [0, 2], "number.Some == 0": [1], "number.Some.0 == 0": [1],
                                "shapes[i] == Pair": [2], "outcome.Ok < 0": [0]}.items():
        shown = sonde("view", "--format=json", "--filter", condition, trace).stdout.splitlines()
        assert [json.loads(event)["fields"]["i"] for event in shown] == expected
    report = sonde("report", "--by", "number", trace).stdout
    assert "number=None" in report and "number=Some(0)" in report
    assert re.search(r"outcome +2 +66.7% +Err\n +1 +33.3% +Ok\n", sonde("report", trace).stdout)


def test_refusals(sonde, build):
    cxx, rust = build_cxx(build), build_rust(build)
    assert "len() gives their number" in refusal(sonde, cxx, "look a.map[1]")
    assert "or use len()" in refusal(sonde, cxx, "look if a.ints")
    assert "'Point' has no member 'w'" in refusal(sonde, cxx, "look a.owned->w")
    assert "only be compared with a name" in refusal(sonde, rust, "containers::look if a.number == 1")
    assert "no value named 'Error'" in refusal(sonde, rust, "containers::look if a.outcome == Error")
