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


@pytest.mark.parametrize("compiler, level", [
    (compiler, level) for compiler in ("gcc", NEW_CLANG) for level in ("-O0", "-O2", "-O3")])
def test_a_line_is_counted_rightly_or_marked(sonde, build, tmp_path, compiler, level):
    lines = (FOLDER / "tangled.c").read_text().split("\n")
    tags = {number: line.split()[-2] for number, line in enumerate(lines, 1)
            if line.endswith(("/* counted */", "/* exact */", "/* exact with gcc */"))}
    counts = count_executions("tangled.c", list(tags), tmp_path)
    program = build("places/tangled.c", "-g", level, compiler=compiler)
    (listing,) = ask(sonde, program, "--lines", "tangled.c")
    tags = {row["line"]: tags[row["line"]] for row in listing["lines"]
            if row["can_probe"] and row["line"] in tags}
    assert len(tags) >= 10
    places = {f"tangled_c_{number}": f"tangled.c:{number}" for number in tags}
    result = sonde.record(*[f"--probe={place}" for place in (*places.values(), "visit_flags")], "--", program)
    notes = notes_of(sonde, result.trace)
    hits = collections.Counter(event["name"] for event in result.events)
    found = {number: "marked" if notes.get(name) else hits[name] for number, name in zip(tags, places)}
    may_mark = {number for number in tags if tags[number] not in ("exact", compiler) and level != "-O0"}
    assert found == {number: "marked" if number in may_mark and found[number] == "marked" else counts[number]
                     for number in tags}
    assert hits["visit_flags"] == 1 and not notes["visit_flags"]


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
