"""Fortran, Ada and Pascal, whose debug information says much that C's never does."""
import json

import pytest

from harness import run
from values_support import FOLDER, fields, line, record, refusal


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fortran(sonde, tmp_path, level):
    program = tmp_path / "arrays"
    run("gfortran", "-g", level, "-fno-inline", "-fno-ipa-cp", FOLDER / "arrays.f90", "-o", program,
        cwd=tmp_path)
    events = record(sonde, program, functions=["work=work $params"], probes=[
        "ready=work around low=around[-1] grid[2][1] row=grid[1] open[3] h=name[1] "
        'if name == "hello" && grid[1][3] == 13'])
    [entry] = events["work_entry"]
    assert {name: entry["fields"][name] for name in ("n", "step", "by_value", "grid", "name")} == {
        "n": 3, "step": 0.25, "by_value": 4, "grid": [[11, 12, 13], [21, 22, 23]], "name": "hello"}
    assert entry["missing"] == {"open": "unsupported", "shaped": "unsupported", "absent": "bad address"}
    assert events["work_exit"][0]["fields"]["retval"] == 7
    assert fields(events["ready"]) == [
        {"around": [1.5, 2.5, 3.5], "low": 1.5, "grid": 21, "row": [11, 12, 13], "open": 30, "h": ord("h")}]
    assert "2 elements, from 1 to 2" in refusal(sonde, program, "work grid[0]")


def test_ada(sonde, tmp_path):
    run("gnatmake", "-q", "-g", "-gnatws", "-fgnat-encodings=minimal", FOLDER / "ranges.adb", cwd=tmp_path)
    [event] = record(sonde, tmp_path / "ranges", probes=[
        f"ready={line('ranges.adb', 'ready')} $vars corner=r[0][2] bit=b[10]"])["ready"]
    assert event["fields"] == {
        "r": [[1, 2, 3], [4, 5, 6]], "c": [[11, 12, 13], [21, 22, 23]],
        "b": [i in (2, 10) for i in range(1, 11)], "g": None, "t": {"low": None, "high": 9},
        "w": {"length": 1500, "limit": 70000}, "f": None, "s": "abc", "hue": "blue", "corner": 4, "bit": True}
    assert event["missing"] == dict.fromkeys(["g", "t.low", "f"], "unsupported")
    listed = sonde("probe", "-x", tmp_path / "ranges", "--json", "--vars", line("ranges.adb", "ready"))
    [site] = json.loads(listed.stdout)
    assert [variable["name"] for variable in site["variables"] if not variable["readable"]] == ["g", "f"]


def test_pascal(sonde, tmp_path):
    run("fpc", "-gw3", f"-FE{tmp_path}", FOLDER / "bounds.pas")
    events = record(sonde, tmp_path / "bounds",
                    functions=["add=add sum more grid corner=grid[-1][4] bits precise"])
    assert fields(events["add_entry"]) == [{"sum": 5, "more": 4, "grid": [[1, 2, 3], [4, 5, 6]], "corner": 3,
                                            "bits": [i in (1, 9) for i in range(10)], "precise": 2.5}]
    assert events["add_exit"][0]["fields"]["retval"] == 9
    assert "does not support its type" in refusal(sonde, tmp_path / "bounds", "add money")
