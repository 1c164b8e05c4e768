"""At a line, memory shows what the source says that it holds, or is missing with the reason."""
import json
import sys

import pytest

from harness import ROOT, SONDE, run
from values_support import line, record, refusal

STORED, ASSIGNED = "not yet stored", "not yet assigned"


def at(mark):
    return line("reordered.c", mark)


def shown(events):
    """The fields of each event by path, with a reason in place of each that is missing."""
    def leaves(path, value):
        if not isinstance(value, (dict, list)):
            return {path: value}
        parts = ([(f"{path}.{name}".lstrip("."), part) for name, part in value.items()]
                 if isinstance(value, dict) else [(f"{path}[{i}]", part) for i, part in enumerate(value)])
        return {inner: leaf for name, part in parts for inner, leaf in leaves(name, part).items()}
    return [leaves("", event["fields"]) | event.get("missing", {}) for event in events]


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_memory_is_as_without_optimisation_or_missing(sonde, build, compiler):
    probes = [f"{mark}={at(mark)} m=*meter grand_total thread_total"
              for mark in ("poured", "settled", "third", "fourth")]
    programs = [build("values/reordered.c", "-g", level, compiler=compiler) for level in ("-O0", "-O2")]
    plain, optimised = (record(sonde, program, probes=probes) for program in programs)
    assert [hit["m.volume"] for hit in shown(plain["poured"])] == [11, 31, 61]
    assert not any("missing" in event for events in plain.values() for event in events)
    for name in plain:
        for truth, hit in zip(shown(plain[name]), shown(optimised[name]), strict=True):
            assert {path: value for path, value in hit.items()
                    if value not in (truth[path], STORED, "optimized out")} == {}, name
    assert all(hit["m.peak"] == 2 and hit["m.unit"] == "ml" for hit in shown(optimised["poured"]))
    assert shown(optimised["settled"]) == shown(plain["settled"])


def test_the_reason_is_in_every_view_and_no_filter_sees_the_stale_value(sonde, build):
    program = build("values/reordered.c", "-g")
    result = sonde.record("--probe", f"p={at('poured')} meter->volume @grand_total thread_total meter->peak",
                          "--", program)
    stale = dict.fromkeys(["volume", "grand_total", "thread_total"], STORED)
    assert shown(result.events) == [stale | {"peak": 2}] * 3
    assert f"volume=<{STORED}>" in sonde("view", result.trace).stdout
    assert STORED.split()[-1] in run("babeltrace2", result.trace).stdout
    assert sonde("view", result.trace, "--filter", "volume == 1").stdout == ""
    assert STORED in refusal(sonde, program, f"{at('poured')} if meter->volume == 1")
    [site] = json.loads(sonde("probe", "-x", program, "--vars", at("poured"), "--json").stdout)
    by_address = record(sonde, program, probes=[f"p={site['address']} meter->volume"])
    assert shown(by_address["p"]) == [{"volume": 1}] * 3


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_a_variable_that_no_path_has_assigned_is_missing(sonde, build, compiler, level):
    program = build("values/reordered.c", "-g", level, compiler=compiler)
    probes = [f"{mark}={at(mark)} $vars" for mark in ("declared", "round", "rejoined")]
    events = record(sonde, program, probes=probes)
    [declared], rounds = shown(events["declared"]), shown(events["round"])
    is_in_frame = level == "-O0" or compiler == "gcc"
    lacking = {ASSIGNED} if is_in_frame else {ASSIGNED, "optimized out", "not in scope"}
    assert {declared[path] for path in ("kept", "filled", "half.volume", "half.unit", "pair[0]")} <= lacking
    assert {hit["fresh"] for hit in rounds} <= lacking
    assert (declared["half.peak"], declared["pair[1]"]) == (5, 6)
    assert [hit["filled"] for hit in rounds] == [9, 9] and rounds[1]["kept"] == 20
    assert shown(events["rejoined"]) == [{"late": 4}]


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_exceptions_and_structured_bindings_assign_too(sonde, build, compiler):
    program = build("values/unassigned.cc", "-g", "-O0", "-std=c++17", compiler=compiler)
    events = record(sonde, program, probes=[f"p={line('unassigned.cc', 'caught')} stage never high"])
    assert shown(events["p"]) == [{"stage": 7, "never": ASSIGNED, "high": 3}]


def assert_right_or_missing(events, expected):
    """`expected` has, for each mark and path, the true value at each hit."""
    for (mark, path), truths in expected.items():
        for hit, truth in zip(shown(events[mark]), truths, strict=True):
            whole = path.partition(".")[0]
            assert hit.get(path, hit.get(whole)) in (truth, STORED, "optimized out"), (mark, path)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_location_that_the_source_contradicts_is_not_believed(sonde, build, compiler):
    marks = ["advanced", "counted", "clobbered", "unparsed", "popped"] + ["unescaped"] * (compiler == "g++")
    probes = [f"{mark}={line('misplaced.cc', mark)} $vars" for mark in marks]
    probes += [f"{mark}={line('misplaced.cc', mark)} this->x" for mark in ("constructed", "initialised")]
    events = record(sonde, build("values/misplaced.cc", "-g", "-O2", "-w", compiler=compiler), probes=probes)
    truths = {("unescaped", "escaped"): [True, True], ("clobbered", "from.count"): [5],
              ("popped", "machine.depth"): [1]}
    assert_right_or_missing(events, {key: values for key, values in truths.items() if key[0] in marks})
    assert [hit["rest"] for hit in shown(events["unparsed"])] == [ASSIGNED] * 2
    assert shown(events["constructed"] + events["initialised"]) == [{"x": ASSIGNED}, {"x": 7}]
    # Variables that are stepped on the line, or later in its loop, are kept where their locations are true.
    assert [hit["depth"] for hit in shown(events["advanced"])] == [1]
    assert [hit["runnable"] for hit in shown(events["counted"])] == [0, 1, 2, 2]


def test_rust_shows_no_offset_as_a_pointer_and_reads_no_more_of_a_struct_than_is_there(sonde, build):
    probes = [f"{mark}={line('misplaced.rs', mark)} $vars" for mark in ("spanned", "classified")]
    events = record(sonde, build("values/misplaced.rs", "-g", "-O"), probes=probes)
    assert shown(events["spanned"])[0]["span.start.offset"] == 10
    assert_right_or_missing(events, {("spanned", "span.end.line"): [2], ("spanned", "span.end.column"): [4]})
    assert [hit["flags"] for hit in shown(events["classified"])] == [7, 11, 15]
    pointers = [hit.get("iter.ptr.pointer", "") for hit in shown(events["classified"])]
    assert all(int(pointer, 16) > 4096 for pointer in pointers if pointer.startswith("0x"))


def test_real_programs_show_what_they_do_without_optimisation():
    """The short form of `make differential`. So few lines scatter widely, and get wider bounds."""
    result = run(sys.executable, "-B", "-m", "tools.differential", "parser", "semver", "--cc=gcc",
                 "--rustc=rustc", "--pairs=2000", "--differ=0.8", "--slack=10", "--never-fire=1", cwd=ROOT,
                 env={"SONDE": str(SONDE), "PATH": "/usr/bin"})
    assert result.stdout.endswith("Within the bounds.\n")
