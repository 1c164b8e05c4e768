"""What the tests of places, debug information and `sonde probe` share."""
import collections
import json
import shutil
from pathlib import Path
from typing import Any

from harness import PROGRAMS, run

FOLDER = PROGRAMS / "places"
TWINS = ("places/twins.c", FOLDER / "north" / "twin.c", FOLDER / "south" / "twin.c")
# Debian 12 has this one beside its usual clang 14. Later systems' usual one is as new.
NEW_CLANG = "clang-19" if shutil.which("clang-19") else "clang"


def line_of(name: str, text: str) -> int:
    """The number of the one line of a test program that holds the text."""
    (number,) = [i for i, line in enumerate((FOLDER / name).read_text().split("\n"), 1) if text in line]
    return number


def ask(sonde: Any, program: Path, *query: Any, **options: Any) -> Any:
    return json.loads(sonde("probe", "-x", program, "--json", *query, **options).stdout)


def sites(sonde: Any, program: Path, place: str, *more: Any, **options: Any) -> list[Any]:
    events = ask(sonde, program, "--explain", place, *more, **options)
    return [site for event in events for site in event["sites"]]


def refusal(sonde: Any, program: Path, place: str, *more: Any, **options: Any) -> str:
    result = sonde("probe", "-x", program, "--explain", place, *more, status=1, **options)
    assert result.stdout == ""
    return str(result.stderr)


def count_hits(sonde: Any, program: Path, places: Any, *more: Any) -> dict[str, int]:
    """Runs the program once with a probe on each place."""
    probes = [word for i, place in enumerate(places) for word in ("--probe", f"p{i}={place}")]
    hits = collections.Counter(event["name"] for event in sonde.record(*probes, *more, "--", program).events)
    return {place: hits[f"p{i}"] for i, place in enumerate(places)}


def count_executions(name: str, numbers: list[int], folder: Path) -> collections.Counter[int]:
    """How often each of those lines of a C program runs, as a copy that counts them says."""
    lines = (FOLDER / name).read_text().split("\n")
    counting = [f'fputs("{number}\\n", stderr); {line}' if number in numbers else line
                for number, line in enumerate(lines, 1)]
    (folder / "counting.c").write_text("\n".join(["#include <stdio.h>", *counting]))
    run("gcc", "counting.c", "-o", "counting", cwd=folder)
    return collections.Counter(map(int, run(folder / "counting").stderr.split()))


def with_mini_debug_info(program: Path, stripped: Path) -> Path:
    """Strips a copy as Fedora does, which keeps the symbols of functions in .gnu_debugdata."""
    mini = f"{stripped}.mini"
    run("objcopy", "--only-keep-debug", program, mini)
    run("objcopy", "--strip-debug", mini)
    run("xz", "--force", mini)
    run("objcopy", "--strip-all", "--add-section", f".gnu_debugdata={mini}.xz", program, stripped)
    return stripped
