"""Each kind of place is hit exactly as often as the program runs it, and a wrong one is refused clearly."""
import collections
import json
import re
import struct

import pytest

from harness import run
from places import FOLDER, NEW_CLANG, TWINS, ask, count_executions, count_hits, line_of, refusal, sites

LONG_NAME = "longname" * 256


def address_of(program, name):
    return int(re.search(rf"^(\w+) \w {re.escape(name)}$", run("nm", program).stdout, re.M).group(1), 16)


def has_lineless_call(program):
    """Whether binutils too finds a call in shapes.c's conditions() that has no line."""
    code = run("objdump", "--disassemble=conditions", program).stdout
    calls = re.findall(r"^ *(\w+):.*\scall", code, re.M)
    return bool(re.search(r":[?0]( |$)", run("addr2line", "-e", program, *calls).stdout, re.M))


@pytest.fixture(scope="module")
def executions(tmp_path_factory):
    """How often each marked line and each function of shapes.c runs, as a copy that counts them says."""
    lines = (FOLDER / "shapes.c").read_text().split("\n")
    marked = [number for number, line in enumerate(lines, 1) if line.endswith("/* counted */")]
    counts = count_executions("shapes.c", marked, tmp_path_factory.mktemp("counting"))
    expected = {f"shapes.c:{number}": counts[number] for number in marked}
    for number in marked:
        if lines[number - 2] == "{":
            function = re.findall(r"(\w+)\(", lines[number - 3])[-1]
            for place in (function, f"{function}:0", f"{function}:2", f"shapes.c:{number - 2}"):
                expected[place] = counts[number]
    assert len(expected) > 60 and all(expected.values())
    return expected


@pytest.mark.parametrize("compiler, flags", [
    *[(compiler, f"-O{level}") for compiler in ("gcc", "clang") for level in range(4)],
    ("gcc", "-O3 -funroll-loops"), ("gcc", "-O2 -flto"), ("gcc", "-O2 -gdwarf-4 -gsplit-dwarf"),
    ("clang", "-O2 -flto -fuse-ld=lld"), (NEW_CLANG, "-O2 -gdwarf-5")])
def test_lines_and_functions_are_hit_once_for_each_execution(sonde, build, executions, compiler, flags):
    program = build("places/shapes.c", "-g", *flags.split(), compiler=compiler)
    hits = count_hits(sonde, program, executions)
    # New clang merges the call in threaded() with another, and leaves no trace of one copy.
    lost = [place for place in executions if 0 < hits[place] < executions[place]
            and has_lineless_call(program)
            and "hits may be missed" in sonde("probe", "-x", program, "--explain", place).stderr]
    assert all("threaded" in sites(sonde, program, place)[0]["site"] or
               place == f"shapes.c:{line_of('shapes.c', 'threaded(a & 2)')}" for place in lost)
    assert {**hits, **{place: executions[place] for place in lost}} == executions


def test_a_glob_counts_each_call_once_across_clones_parts_and_inlined_copies(sonde, build, executions):
    program = build("places/shapes.c", "-g", "-O2", compiler="gcc")
    symbols = run("nm", program).stdout
    assert "split.part" in symbols and "cloned.constprop.0.cold" in symbols and "loops.isra" in symbols
    events = sonde.record("--probe", "[slc][plo][lo]*", "--", program).events
    assert collections.Counter(event["name"] for event in events) == {
        name: executions[name] for name in ("split", "cloned", "loops")}


def test_clones_without_debug_information(sonde, build, executions):
    program = build("places/shapes.c")
    expected = {name: executions[name] for name in ("cloned", "loops")}
    assert count_hits(sonde, program, expected) == expected
    result = sonde("probe", "-x", program, "--json", "--explain", "split")
    assert [site["site"] for site in json.loads(result.stdout)[0]["sites"]] == ["split"]
    assert "may have inlined its first lines" in result.stderr
    assert "is no function" in refusal(sonde, program, "cloned.constprop.0.cold")
    assert "needs debug information" in refusal(sonde, program, "tiny")


def test_lines_that_cannot_be_counted_exactly_say_so(sonde, build, executions):
    """With its source at hand, they can."""
    program = build("places/shapes.c", "-g", "-Os")
    assert count_hits(sonde, program, ["loops:3"]) == {"loops:3": executions["loops"]}
    assert sonde("probe", "-x", program, "--explain", "loops:3").stderr == ""
    program = build("places/shapes.c", "-g", "-Os", f"-fdebug-prefix-map={FOLDER}=/nowhere")
    result = sonde("probe", "-x", program, "--explain", "loops:3")
    assert "hit each time round" in result.stderr
    result = sonde("probe", "-x", program, "--explain", "branchy:6")
    assert "may be hit when it did not run" in result.stderr
    assert sonde("probe", "-x", program, "--explain", "branchy:5").stderr == ""


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-static", "-fuse-ld=lld", "-fuse-ld=mold -DTYPED"])
def test_symbols_of_every_kind(sonde, build, flags):
    program = build("places/symbols.c", *flags.split())
    expected = {LONG_NAME: 2, "kind_aliased": 3, "kind_aliased_too": 3, "kind_chosen": 4, "kind_bare": 5,
                "kind_bare+5": 5, "kind_bare+012": 5, hex(address_of(program, "kind_aliased")): 3}
    assert count_hits(sonde, program, expected) == expected


@pytest.mark.parametrize("flags", ["-pie", "-fuse-ld=mold -DTYPED"])
def test_a_glob_names_each_function_once(sonde, build, flags):
    events = sonde.record("--probe", "kind_*", "--", build("places/symbols.c", *flags.split())).events
    assert collections.Counter(event["name"] for event in events) == {
        "kind_aliased": 3, "kind_chosen": 4, "kind_bare": 5}


def test_an_ifunc_without_a_process(sonde, build):
    program = build("places/symbols.c", "-pie")
    assert "chosen at run time" in sonde("probe", "-x", program, "--explain", "kind_chosen").stdout
    result = sonde("probe", "-x", program, "--json", "--explain", "kind_*")
    assert sorted(event["event"] for event in json.loads(result.stdout)) == ["kind_aliased", "kind_bare"]
    assert "skipped 1" in result.stderr and "kind_chosen" in result.stderr


@pytest.fixture
def library(build):
    return build("places/versions.c", "-shared", "-fPIC", "-s", "-Wl,-soname,libanswer.so.1",
                 f"-Wl,--version-script={FOLDER / 'versions.map'}", name="libanswer.so.1")


def test_versions(sonde, build, library):
    program = build("places/versions.c", "-DUSER", library, f"-Wl,-rpath,{library.parent}")
    expected = {"answer": 2, 'libanswer.so.1@"answer@V1"': 1, f'{library}@"answer@V2"': 2}
    assert count_hits(sonde, program, expected) == expected
    assert re.search("no version V3 of 'answer'; it has V1, V2", refusal(sonde, library, '"answer@V3"'))


def test_a_file_without_section_headers(sonde, library, tmp_path):
    image = bytearray(library.read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)
    struct.pack_into("<HH", image, 0x3c, 0, 0)
    bare = tmp_path / "renamed.so"
    bare.write_bytes(image)
    for name in ("libanswer.so.1", "renamed.so", "./renamed.so"):
        place = f'{name}@"answer@V1"'
        assert sites(sonde, bare, place)[0]["address"] == sites(sonde, library, '"answer@V1"')[0]["address"]
    assert "is not among the objects" in refusal(sonde, bare, f"{library}@answer")


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2")])
def test_static_functions_files_and_headers(sonde, build, compiler, level):
    program = build(*TWINS, "-g", level, compiler=compiler)
    line = line_of("north/twin.c", "in the helper")
    expected = {"helper": 7, "helper@north/twin.c": 2, "helper@south/twin.c": 5, "note": 7,
                f"north/twin.c:{line}": 2, f"{FOLDER}/south/../south/twin.c:{line}": 5,
                f"twins.h:{line_of('twins.h', 'in the header')}": 7}
    assert count_hits(sonde, program, expected) == expected


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O0")])
def test_cxx_names(sonde, build, compiler, level):
    program = build("places/names.cc", "-g", level, compiler=compiler)
    calls = json.loads(run(program).stdout)
    twice = calls["twice int"] + calls["twice double"]
    expected = {
        "shop::Cart::add": calls["add int"] + calls["add text"] + calls["add string"],
        '"Cart::add(int)"': calls["add int"],
        '"add(char const *, double)"': calls["add text"],
        '"shop::Cart::add(std::string const&)"': calls["add string"],
        "_ZN5depot3addEl": calls["depot add"],
        "shop::twice": twice,
        '"twice<double>"': calls["twice double"],
        f"names.cc:{line_of('names.cc', 'in the template')}": twice,
        '"Cart::operator*"': calls["multiply"],
        '"Cart::operator()"': calls["call"],
        "shop::Cart::Cart": calls["construct"],
        '"shop::Cart::~Cart"': calls["destroy"],
        "label": calls["label"],
        "Cart::clear": calls["clear"],
        "hidden": calls["hidden"],
        "getpid": 1,
        "Cart::getpid": calls["method getpid"],
    }
    assert count_hits(sonde, program, expected) == expected
    message = refusal(sonde, program, "add")
    assert "ambiguous" in message and "shop::Cart::add" in message and "depot::add" in message
    assert {event["event"] for event in ask(sonde, program, "--explain", "shop::tw*")} == {"shop::twice"}


@pytest.mark.parametrize("flags", ["-Copt-level=0", "-Copt-level=2 -Csymbol-mangling-version=v0"])
def test_rust_names(sonde, build, flags):
    program = build("places/names.rs", "-g", *flags.split())
    expected = {"names::shop::Cart::total": 3, "Cart::price": 6, "shop::widen": 9,
                f"names.rs:{line_of('names.rs', '6 times')}": 6,
                f"names.rs:{line_of('names.rs', '9 times')}": 9}
    assert count_hits(sonde, program, expected) == expected


def test_events_are_named_after_their_place(sonde, build):
    program = build(*TWINS, "-g")
    line = line_of("twins.c", "five times")
    names = {"north": "north", "north+0": "north", "north:2": "north",
             f"places/twins.c:{line}": f"twins_c_{line}", hex(address_of(program, "south")): "south"}
    assert {place: ask(sonde, program, "--explain", place)[0]["event"] for place in names} == names


@pytest.mark.parametrize("place, words", [
    ("nroth", ["no function 'nroth'", "nearest: north"]),
    ("notf", ["nearest: note"]),
    ("zebra_*", ["no function matches"]),
    ("sink", ["is a variable, not a function"]),
    ("north+0x4000", ["past the end of 'north'"]),
    ("helper+0", ["an offset needs one function"]),
    ("note+0", ["inlined wherever it is called"]),
    ("nor*+4", ["is a glob"]),
    ("0x10", ["not in the code"]),
    ("helper@twins.c", ["has one from", "twin.c"]),
    ("twin.c:5", ["ambiguous", "north/twin.c", "south/twin.c"]),
    ("orth/twin.c:5", ["no code from a source file", "north/twin.c"]),
    ("twims.c:5", ["no source file 'twims.c'", "nearest: twins.c"]),
    ("twins.c:19", ["twins.c:18 and twins.c:20"]),
    ("twins.c:900", ["nearest line with code is twins.c:2"]),
    ("main:5", ["main:4 and main:6"]),
    ("north:40", ["no code at its line 40", "north:"]),
])
def test_wrong_places(sonde, build, place, words):
    message = refusal(sonde, build(*TWINS, "-g"), place)
    assert all(word in message for word in words), message


def test_an_offset_inside_an_instruction_names_its_neighbours(sonde, build):
    program = build("places/symbols.c", "-pie")
    message = refusal(sonde, program, "kind_bare+2")
    assert "kind_bare+0 and kind_bare+0x5" in message


def test_a_wrong_place_fails_before_the_command_runs(sonde, tmp_path):
    result = sonde("record", "--probe", "no_such_function", "--", "touch", "ran", status=125)
    assert "touch is stripped; install coreutils-dbgsym" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_files_that_cannot_be_probed(sonde, build, tmp_path):
    image = build(*TWINS, "-g").read_bytes()
    (tmp_path / "script").write_text("#!/bin/sh\n")
    (tmp_path / "text").write_text("hello\n")
    (tmp_path / "short").write_bytes(image[:2000])
    (tmp_path / "foreign").write_bytes(image[:18] + struct.pack("<H", 183) + image[20:])
    run("mkfifo", tmp_path / "fifo")
    causes = {"./absent": "No such file", "absent": "give its path", "./script": "script, run by '/bin/sh'",
              "./text": "not an ELF file", "./short": "damaged", "./foreign": "AArch64", "/": "folder",
              "./fifo": "special file", build(*TWINS, "-m32"): "32-bit",
              build("places/twins.c", "-c"): "not linked", "gofmt": "Go program"}
    for path, cause in causes.items():
        assert cause in refusal(sonde, path, "main"), path


def test_a_line_moves_to_a_later_instruction_only_if_its_values_are_the_same(sonde, build):
    program = build("places/cramped.c", "-g")
    place = f"cramped.c:{line_of('cramped.c', '/* here */')}"
    (site,) = sites(sonde, program, f"{place} kept")
    assert "moved from" in site["site"] and site["refusal"] is None
    (site,) = sites(sonde, program, f"{place} changed")
    assert "moved from" not in site["site"] and site["refusal"]
    events = sonde.record("--probe", f"{place} kept", "--", program).events
    assert [event["fields"]["kept"] for event in events] == [10, 11]
