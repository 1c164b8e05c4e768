"""Frames get their names, files and lines in every reader, after the program is gone."""
import json
import os
import pathlib
import re
import shutil

import pytest

from harness import PROGRAMS, parse_events, run

SOURCE = PROGRAMS / "traces" / "callers.c"
PROBE = "leaf size $caller $backtrace"


def line_of(function):
    return next(number for number, line in enumerate(SOURCE.read_text().split("\n"), 1)
                if f"/* in {function} */" in line)


def places(frames):
    return [(frame["function"], frame["line"], frame["inlined"]) for frame in frames]


THROUGH_PARSE = [(name, line_of(name), name == "inner") for name in ("inner", "parse", "main")]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_view_names_frames(sonde, build, compiler):
    program = build(SOURCE, "-g", compiler=compiler)
    result = sonde.record("--probe", PROBE + " short=$backtrace[2]", "--", program)
    assert len({event["pid"] for event in result.events}) == 2
    for event in result.events[:6]:
        frames = event["fields"]["backtrace"]
        assert places(frames[1:4]) == THROUGH_PARSE and event["fields"]["caller"] == frames[1]
        assert (frames[0]["function"], frames[-1]["function"]) == ("leaf", "_start")
        assert (frames[1]["object"], frames[1]["file"]) == (str(program), str(SOURCE))
        assert (event["truncated"], event["ends_early"]) == (["short"], {"short": "depth"})
    handled = [frame["function"] for frame in result.events[-1]["fields"]["backtrace"]]
    assert handled[:4] == ["leaf", "render", "on_signal", "<signal handler called>"] and "main" in handled
    printed = sonde("view", result.trace).stdout
    inner = f"inner at callers.c:{line_of('inner')}"
    assert f"caller=<{inner}> backtrace=<" in printed and f"\n        {inner} (inlined)\n" in printed
    for caller, count in ('caller == "in*"', 6), ('$caller != "inner"', 2):
        kept = sonde("view", result.trace, "--format=json", "--filter", caller).stdout
        assert len(parse_events(kept)) == count


def test_tables_merge_processes_and_print_a_tree(sonde, build):
    trace = sonde.record("--probe", "callers@" + PROBE, "--", "sh", "-c", '"$0"; "$0"',
                         build(SOURCE, "-g")).trace
    table, = json.loads(sonde("report", trace, "--by", "caller", "--sum", "size", "--json").stdout)["events"]
    assert [(group["key"]["caller"]["function"], group["count"], group["sum"]["size"])
            for group in table["groups"]] == [("inner", 12, 1200), ("render", 4, 34)]
    tree = sonde("report", trace, "--by", "backtrace").stdout
    assert re.search(r"leaf at callers.c:\d+\n +12 +#+ +\|- inner at .*\n +\|  parse at .*\n +\|  main at ",
                     tree)
    assert re.search(r"\n +4 +#+ +`- render at .*\n +2 +#+ +\|- ", tree)
    assert re.search(r"\n +4 +#+ +`- other\n", sonde("report", trace, "--by=backtrace", "--top=1").stdout)
    folded = sonde("report", trace, "--by", "backtrace", "--sum", "size", "--format", "folded").stdout
    assert re.match(r"_start;.*;main;parse;inner;leaf 1200\n", folded)
    sonde("report", trace, "--by", "backtrace", "--format", "pprof", "-o", "profile")
    top = run("go", "tool", "pprof", "-top", "-lines", sonde.home / "profile",
              env={**os.environ, "HOME": sonde.home})
    assert re.search(rf" 12 +75.00% +parse {SOURCE}:{line_of('parse')}\n", top.stdout)


def test_a_program_that_is_gone_is_found_by_its_build_id(sonde, build):
    program = shutil.copy(build(SOURCE, "-g"), sonde.home / "program")
    trace = sonde.record("--probe", PROBE, "--", program).trace

    def callers(*options):
        events = parse_events(sonde("view", trace, "--format=json", *options).stdout)
        return places(events[0]["fields"]["backtrace"])

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    folder = sonde.home / "debug" / ".build-id" / build_id[:2]
    folder.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", program, folder / f"{build_id[2:]}.debug")
    shutil.copy(build(SOURCE, "-g", "-O1"), program)
    assert callers()[1:3] == [("parse", None, False), ("main", None, False)]
    assert callers("--debug-dir", "debug")[1:4] == THROUGH_PARSE


def test_frames_in_the_vdso(sonde, build):
    """A kernel may keep most of clock_gettime() in functions that it does not export."""
    result = sonde.record("--probe", "mark $backtrace", "--", build("backtraces/scenes.c"), "sampled")
    interrupted = [event["fields"]["backtrace"][3] for event in result.events]
    assert {frame["function"] for frame in interrupted if frame["object"] == "[vdso]"} - {None} <= {
        "clock_gettime", "__vdso_clock_gettime"}
    assert "[vdso]" in {frame["object"] for frame in interrupted}
    notes = next(result.trace.rglob("metadata")).read_text().split("'[vdso]' */")[1].split("sonde:object")[0]
    assert "clock_gettime'" in notes


def test_generated_code_is_named_by_its_map_file(sonde, build):
    result = sonde.record("--probe", PROBE, "--", build(SOURCE, "-g"), "jit")
    pathlib.Path(result.stdout.strip()).unlink()
    caller = result.events[0]["fields"]["caller"]
    assert (caller["function"], caller["object"]) == ('JS:*draw "a;b".js:3', None)
    assert sonde.events(result.trace)[0]["fields"]["caller"] == caller | {"function": None}
