"""A count that cannot be exact is marked, and the mark stays with the trace. An exact one is not marked."""
import collections
import json
import re

import pytest

from babeltrace import read_with_babeltrace
from perfetto_support import export, schema  # noqa: F401
from places import FOLDER, NEW_CLANG, ask, count_executions, count_hits, line_of

MERGED = "width and height have the same code"
TWINS = ["width", "height", "line", "left", "right"]


def notes_of(sonde, trace, *options):
    report = json.loads(sonde("report", trace, "--json", *options).stdout)
    rows = report["events"] + report["functions"]
    assert all(row["count_exact"] == ("count_note" not in row) for row in rows)
    return {row["name"]: row.get("count_note") for row in rows}


@pytest.mark.parametrize("compiler, flags, merged", [
    ("gcc", "-O2", TWINS),
    ("gcc", "-O1", []),
    (NEW_CLANG, "-O2 -ffunction-sections -fuse-ld=lld -Wl,--icf=all", TWINS)])
def test_which_functions_are_marked(sonde, build, compiler, flags, merged):
    program = build("places/approximate.c", "-g", *flags.split(), compiler=compiler)
    calls = {"width": 1, "height": 2, "line": 1, "left": 1, "right": 1, "original": 2, "descend": 4,
             "iterate": 1, "branch_out": 5, "copy": 1, "move": 1, "fill": 1}
    line = f"approximate.c:{line_of('approximate.c', 'in a merged function')}"
    probes = [f"--probe={name}={line if name == 'line' else name}" for name in calls]
    result = sonde.record(*probes, "--", program)
    notes = notes_of(sonde, result.trace)
    marked = {name for name in calls if notes[name]}
    assert marked == {*merged, "copy", "move", *["descend"] * (flags != "-O1")}
    names = [event["name"] for event in result.events]
    assert all(names.count(name) == calls[name] for name in calls.keys() - marked)
    assert "share an implementation" in notes["copy"] and "recursion" in (notes["descend"] or "recursion")


def check_tagged_lines(sonde, build, tmp_path, name, compiler, level, fewest, *more):
    """Holds the lines that are tagged against a copy that counts them. Returns the hits and the notes."""
    lines = (FOLDER / f"{name}.c").read_text().split("\n")
    tags = {number: line.split()[-2] for number, line in enumerate(lines, 1)
            if line.endswith(("/* counted */", "/* exact */", "/* exact with gcc */"))}
    counts = count_executions(f"{name}.c", list(tags), tmp_path)
    program = build(f"places/{name}.c", "-g", level, compiler=compiler)
    (listing,) = ask(sonde, program, "--lines", f"{name}.c")
    tags = {row["line"]: tags[row["line"]] for row in listing["lines"]
            if row["can_probe"] and row["line"] in tags}
    assert len(tags) >= fewest
    places = {f"{name}_c_{number}": f"{name}.c:{number}" for number in tags}
    result = sonde.record(*[f"--probe={place}" for place in (*places.values(), *more)], "--", program)
    notes = notes_of(sonde, result.trace)
    hits = collections.Counter(event["name"] for event in result.events)
    found = {number: "marked" if notes.get(event) else hits[event] for number, event in zip(tags, places)}
    may_mark = {number for number in tags if tags[number] not in ("exact", compiler) and level != "-O0"}
    assert found == {number: "marked" if number in may_mark and found[number] == "marked" else counts[number]
                     for number in tags}
    return hits, notes


@pytest.mark.parametrize("compiler, level", [
    (compiler, level) for compiler in ("gcc", NEW_CLANG) for level in ("-O0", "-O2", "-O3")])
def test_a_line_is_counted_rightly_or_marked(sonde, build, tmp_path, compiler, level):
    hits, notes = check_tagged_lines(sonde, build, tmp_path, "tangled", compiler, level, 10, "visit_flags")
    assert hits["visit_flags"] == 1 and not notes["visit_flags"]


@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), (NEW_CLANG, "-O0"), (NEW_CLANG, "-O2")])
def test_a_line_is_counted_where_it_has_no_instruction(sonde, build, tmp_path, compiler, level):
    check_tagged_lines(sonde, build, tmp_path, "vanished", compiler, level, 6)


def test_a_stand_in_has_no_values_and_a_filter_cannot_use_it(sonde, build):
    program = build("places/vanished.c", "-g", "-O2", compiler=NEW_CLANG)
    place = f"vanished.c:{line_of('vanished.c', 'bool is_named')}"
    result = sonde.record(f"--probe=all={place} size=item->size", "--", program)
    sizes = [event["fields"]["size"] for event in result.events]
    assert sizes == [None, 1, None, None, 4, None, None] and not notes_of(sonde, result.trace)["all"]
    assert result.events[0]["missing"] == {"size": "optimized out"}
    result = sonde.record(f"--probe=some={place} if item->size > 0", "--", program)
    assert len(result.events) == 2 and "may be missed" in notes_of(sonde, result.trace)["some"]


@pytest.mark.parametrize("name, flags, compiler, text, reason", [
    ("vanished.c", "-O2", NEW_CLANG, "an operand", "first test elsewhere"),
    ("vanished.c", "-O2", "gcc", "an else", "no trace of it"),
    ("derived.rs", "-O", None, "// derived", "several functions"),
    ("derived.rs", "-O", None, "// dropped", "no trace of it")])
def test_a_line_that_may_run_without_a_trace_is_marked(sonde, build, name, flags, compiler, text, reason):
    program = build(f"places/{name}", "-g", flags, compiler=compiler)
    (event,) = ask(sonde, program, "--explain", f"{name}:{line_of(name, text)}")
    assert reason in event["count_note"]


def test_every_line_that_is_listed_can_be_probed(sonde, build):
    program = build("places/hollow.cc", "-g", "-O2", compiler="g++")
    (listing,) = ask(sonde, program, "--lines", "hollow.cc")
    for row in listing["lines"]:
        place = f"hollow.cc:{row['line']}"
        sonde("probe", "-x", program, "--explain", place, status=0 if row["can_probe"] else 1)


def test_flow_ends_at_a_call_that_never_returns(sonde, build):
    place = f"checked.rs:{line_of('checked.rs', 'once for each call')}"
    assert count_hits(sonde, build("places/checked.rs", "-g"), [place]) == {place: 4}


def test_merged_functions_are_marked_without_debug_information(sonde, build):
    result = sonde.record("--probe", "width", "--probe", "original", "--", build("places/approximate.c"))
    assert f"sonde: ~3 events from 'width': {MERGED}" in result.stderr
    assert "sonde: 2 events from 'original'\n" in result.stderr


def test_the_mark_is_in_every_report(sonde, build, export):  # noqa: F811
    program = build("places/approximate.c", "-g", "-O2", compiler="gcc")
    sources = ["--function", "width size", "--function", "sometimes_inlined", "--probe", "iterate"]
    result = sonde.record(*sources, "--", program)
    assert f"sonde: ~6 events from 'width size': {MERGED}" in result.stderr
    assert "sonde: ~0 events from 'sometimes_inlined': the inlined copies" in result.stderr
    assert "never reached" not in result.stderr
    notes = notes_of(sonde, result.trace)
    assert notes["width"] == notes["width_entry"] == notes["width_exit"] and MERGED in notes["width"]
    assert "inlined copies" in notes["sometimes_inlined_entry"] and not notes["iterate"]
    assert notes_of(sonde, result.trace, "--event", "iterate") == {"iterate": None}
    for text in (sonde("report", result.trace, "--by", "size").stdout,
                 sonde("trace", "--summary", "--by", "size", *sources, "--", program).stdout):
        for row in ("width +~3 ", "  size=1 +~1 ", "width_exit +~3 ", "sometimes_inlined_exit +~0 ",
                    "iterate +1 ", f"~ the count of width is approximate: {MERGED}"):
            assert re.search(f"(?m)^{row}", text), text
    assert len(read_with_babeltrace(result.trace)[0]) == 7
    told = [item.fields for item in export(result.trace).instants if item.name == "sonde:approximate"]
    assert told == [{"event": name, "count_note": notes["width"]} for name in ("width_entry", "width_exit")]
    exported = sonde("export", result.trace, "-f", "clickhouse", "-o", "-")
    assert MERGED in exported.stderr
    assert sum("$count" in row and MERGED in row for row in exported.stdout.splitlines()) == 6


def test_a_library_that_is_loaded_later_brings_its_marks_to_every_trace_of_a_session(sonde, build, daemon):
    library = build("places/approximate.c", "-g", "-shared", "-fPIC", compiler="gcc", name="libmarks.so")
    loader = build("places/approximate.c", "-DLOADER")
    session = daemon.session()
    session.probe("width", "width", object=library)
    session("start")
    sonde("run", "--", loader, library)
    session("rotate")
    sonde("run", "--", loader, library)
    assert MERGED in session("stop")["warnings"]
    assert re.search(f"Hits: ~6, .*\n +Approximate: {MERGED}", sonde("list", session.name).stdout)
    session("destroy")
    traces = [metadata.parent for metadata in session.output.rglob("metadata")]
    assert len(traces) == 2 and all(MERGED in notes_of(sonde, trace)["width"] for trace in traces)
