"""`sonde probe`: its four queries, as text and as JSON."""
import json
import os
import re
import subprocess

import pytest

from harness import SONDE, run
from places import FOLDER, TWINS, ask, line_of, refusal, sites


def test_functions_are_those_that_nm_lists(sonde, build):
    program = build("places/shapes.c")
    listed = {(name, hex(int(address, 16)))
              for address, name in re.findall(r"^(\w+) [tT] (\S+)$", run("nm", program).stdout, re.M)
              if not name.endswith(".cold")}
    assert {(function["name"], function["address"]) for function in ask(sonde, program, "-F")} == listed
    for query in (("-F", "un*"), ("--funcs=un*",), ("--funcs", "un*")):
        assert sonde("probe", "-x", program, *query).stdout == "unrolled\nunswitched\n"
    assert "no function matches" in sonde("probe", "-x", program, "-F", "zebra*", status=1).stderr


def test_functions_are_demangled_and_can_be_pasted_into_a_probe(sonde, build):
    program = build("places/names.cc", "-g", "-O0", compiler="g++")
    functions = ask(sonde, program, "-F", "shop::*")
    assert "shop::Cart::add(char const*, double) const" in [function["name"] for function in functions]
    for function in functions:
        if "D0Ev" not in function["symbol"]:
            found = sites(sonde, program, f'"{function["name"]}"')
            assert [site["address"] for site in found] == [function["address"]]


def test_a_library_is_found_by_name_and_shows_old_versions(sonde):
    assert sonde("probe", "-x", "libc.so.6", "-F", "realpath").stdout.split() in (
        ["realpath", "realpath@GLIBC_2.2.5"], ["realpath@GLIBC_2.2.5", "realpath"])


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2")])
def test_lines_are_marked_exactly_where_a_probe_resolves(sonde, build, compiler, level):
    program = build("places/shapes.c", "-g", level, compiler=compiler)
    (listing,) = ask(sonde, program, "-L", "shapes.c")
    assert [line["text"] for line in listing["lines"]] == (FOLDER / "shapes.c").read_text().splitlines()
    for line in listing["lines"][:110]:
        place = f"shapes.c:{line['line']}"
        sonde("probe", "-x", program, "--explain", place, status=0 if line["can_probe"] else 1)


def test_lines_of_a_function_and_ranges(sonde, build):
    program = build(*TWINS, "-g", "-O0")

    def numbers(place):
        return [line["line"] for listing in ask(sonde, program, "-L", place) for line in listing["lines"]]
    assert numbers("north") == [8, 9, 10, 11, 12]
    assert numbers("north:1-2") == [9, 10]
    assert numbers("twins.c:4+2") == [4, 5, 6]
    assert numbers("twins.c:10") == list(range(5, 16))
    text = sonde("probe", "-x", program, "--lines", "north").stdout
    assert re.search(r"^ +10 :2 +\thelper\(value\);$", text, re.M)
    assert "no range of lines" in sonde("probe", "-x", program, "-L", "twins.c:9-3", status=1).stderr
    assert "ends before" in sonde("probe", "-x", program, "-L", "twins.c:900-910", status=1).stderr


def test_a_files_bytes_stay_text(sonde, tmp_path):
    source = tmp_path / "odd.c"
    source.write_bytes(b'int odd(void) __asm__("\\"odd\\033\\377\\"");\n'
                       b"int odd(void) { return 1; } /* \x1b[2J \xff \xc2\x9b \xc3\xa9 */\n"
                       b"int main(void) { return odd(); }\n")
    run("gcc", "-g", "-w", source, "-o", tmp_path / "odd")
    for query in (("-L", "odd.c"), ("-F", "odd*"), ("--explain", "odd*")):
        command = [SONDE, "probe", "-x", tmp_path / "odd", *query]
        text = subprocess.check_output(command, env=sonde.env).decode()
        as_json = subprocess.check_output([*command, "--json"], env=sonde.env).decode()
        assert "\\x1b" in text and "\x1b" not in text and "\x9b" not in text
        assert "\ufffd" in json.dumps(json.loads(as_json), ensure_ascii=False)
    source.unlink()
    result = sonde("probe", "-x", "./odd", "-L", "main")
    assert "only the numbers" in result.stderr and re.search(r"^ +3 :0", result.stdout, re.M)


def test_variables(sonde, build):
    program = build("places/shapes.c", "-g", "-O0", compiler="gcc")
    place = f"shapes.c:{line_of('shapes.c', 'sink = i * n + j')}"
    (site,) = ask(sonde, program, "--vars", place)
    assert {(v["name"], v["type"], v["parameter"], v["readable"]) for v in site["variables"]} == {
        ("n", "int", True, True), ("total", "long int", False, True), ("i", "int", False, True),
        ("j", "int", False, True)}
    assert re.search(r"^ +total +long int +\S", sonde("probe", "-x", program, "-V", place).stdout, re.M)
    assert "-g" in sonde("probe", "-x", build("places/shapes.c"), "-V", "main", status=1).stderr


def test_variables_of_an_inlined_copy_are_its_own(sonde, build):
    program = build("places/shapes.c", "-g", "-O2", compiler="gcc")
    for place, names in (("threaded", ["flag"]), ("threaded:2", ["flag"]),
                         (f"shapes.c:{line_of('shapes.c', 'threaded(a & 2)')}", ["a", "b", "result"])):
        found = ask(sonde, program, "-V", place)
        assert found and all([v["name"] for v in site["variables"]] == names for site in found)


def test_explain_shows_patches_values_and_exits(sonde, build):
    program = build("places/symbols.c", "-pie")
    (site,) = sites(sonde, program, "kind_bare first=$arg1")
    assert "one instruction" in site["patch"] and site["refusal"] is None and "exits" not in site
    assert site["values"][0]["field"] == "first" and "rdi" in site["values"][0]["location"]
    for query in (("kind_bare%return",), ("kind_bare", "--function")):
        (exit_,) = sites(sonde, program, *query)[0]["exits"]
        assert exit_["kind"] == "return" and int(exit_["address"], 16) == int(site["address"], 16) + 10
    text = sonde("probe", "-x", program, "--function", "--explain", "kind_bare").stdout
    assert "kind_bare_entry and kind_bare_exit" in text and f"exit at {exit_['address']}: return" in text
    assert "^" in refusal(sonde, program, "kind_bare ->")


def test_a_running_process_even_after_its_file_is_deleted(sonde, tmp_path):
    program = tmp_path / "parrot"
    run("cp", "/bin/cat", program)
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b"ready\n")
        assert process.stdout.readline() == b"ready\n"
        program.unlink()
        assert sonde("probe", "-p", process.pid, "-F", "libc.so.6@malloc").stdout == "libc.so.6@malloc\n"
        (event,) = json.loads(sonde("probe", "-p", process.pid, "--json", "--explain", "strlen").stdout)
        assert event["object"].endswith("libc.so.6") and "as __strlen_" in event["sites"][0]["site"]
        entry = re.search(r"Entry point address: +(\w+)", run("readelf", "-h", "/bin/cat").stdout).group(1)
        assert entry in sonde("probe", "-p", process.pid, "--explain", f"{program}@{entry}").stdout


@pytest.mark.parametrize("arguments, words", [
    ((), "say where to look"),
    (("-x", "ls"), "ask for --funcs"),
    (("-x", "ls", "-p", "1", "-F"), "only one -x or -p"),
    (("-x", "ls", "-F", "-L", "main"), "only one of"),
    (("-x", "ls", "--explain", "main", "argc"), "put quotes"),
    (("-x", "ls", "-V", "main argc"), "only a place"),
    (("-x", "ls", "-F", "--function"), "goes with --explain"),
    (("-x", "ls", "-F", "--debug-dir", "absent"), "not a folder"),
    (("-x", "ls", "--var", "main", "--jsno"), "--json"),
])
def test_wrong_usage(sonde, arguments, words):
    assert words in sonde("probe", *arguments, status=1).stderr


def test_help_has_examples(sonde):
    assert "sonde probe -x ./shop -L checkout" in sonde("probe", "--help").stdout
