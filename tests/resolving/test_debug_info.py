"""Debug information is found wherever it is kept and read in every form, or the cause is named."""
import contextlib
import http.server
import json
import random
import re
import shutil
import threading

import pytest

from harness import PROGRAMS, parse_events, run
from places import FOLDER, TWINS, ask, count_hits, line_of, refusal, sites, with_mini_debug_info

HELPER_LINE = f"south/twin.c:{line_of('south/twin.c', 'in the helper')}"
EXPECTED = {HELPER_LINE: 5, "note": 7, "helper@north/twin.c": 2, "south:2": 5}


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout).group(1)


def separate(program, folder, link=False):
    """Returns a stripped copy of the program in the folder, and its debug file in a folder of its own."""
    stripped, debug = folder / "twins", folder / "kept" / "twins.debug"
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", program, debug)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if link else []), program, stripped)
    return stripped, debug


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5 -gz=zlib"), ("gcc", "-gdwarf-4 -gz=zlib-gnu"),
    ("gcc", "-g -gdwarf64"), ("gcc", "-g -flto"), ("gcc", "-g -fuse-ld=mold"),
    pytest.param("gcc", f"-g -ffile-prefix-map={FOLDER}=.", id="gcc-relative-paths"),
    ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5 -fuse-ld=lld")])
def test_forms(sonde, build, compiler, flags):
    assert count_hits(sonde, build(*TWINS, *flags.split(), compiler=compiler), EXPECTED) == EXPECTED


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_split_units(sonde, tmp_path, compiler):
    for number, source in enumerate([FOLDER / "twins.c", *TWINS[1:]]):
        run(compiler, "-O2", "-gdwarf-5", "-gsplit-dwarf", "-c", source, "-o", f"{number}.o", cwd=tmp_path)
    run(compiler, "0.o", "1.o", "2.o", "-o", "twins", cwd=tmp_path)
    assert count_hits(sonde, tmp_path / "twins", EXPECTED) == EXPECTED
    (tmp_path / "2.dwo").unlink()
    assert "2.dwo is missing" in refusal(sonde, "./twins", HELPER_LINE)
    assert "may be missed" in sonde("probe", "-x", "./twins", "--explain", "note").stderr


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_discarded_functions_match_nothing(sonde, build, linker):
    program = build(*TWINS, "-g", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}")
    assert "no statement" in refusal(sonde, program, f"twins.c:{line_of('twins.c', 'discarded */')}")
    assert "no function 'unused'" in refusal(sonde, program, "unused")
    assert [site["site"] for site in sites(sonde, program, "north")] == ["twin.c:8 in north"]


def values_seen(sonde, program, *more):
    """Where every variable is on every line of some functions, and its type: all that DWARF says of them."""
    found = []
    for function in ("stir", "move", "sort"):
        for listing in ask(sonde, program, "-L", function, *more):
            for line in (row["line"] for row in listing["lines"] if row["can_probe"]):
                found += ask(sonde, program, "--explain", f"workout.c:{line} $vars", *more)
    assert len(found) > 10
    return json.dumps(found).replace(str(program), "")


def build_workout(folder, compiler, *flags):
    """With another unit before it, so that its own offsets in each section are not 0."""
    folder.mkdir()
    sources = {"first": FOLDER / "north" / "twin.c", "workout": PROGRAMS / "values" / "workout.c"}
    for name, source in sources.items():
        run(compiler, "-O2", *flags, "-c", source, "-o", f"{name}.o", cwd=folder)
    run(compiler, "first.o", "workout.o", "-lm", "-Wl,--unresolved-symbols=ignore-all", "-o", "workout",
        cwd=folder)
    return folder / "workout"


@pytest.mark.parametrize("compiler, flags, packer", [
    ("gcc", "-gdwarf-4", "dwp"), ("gcc", "-gdwarf-4 -fdebug-types-section", "dwp"),
    ("gcc", "-gdwarf-5", None), ("clang", "-gdwarf-4 -fsplit-dwarf-inlining", "llvm-dwp"),
    ("clang", "-gdwarf-5", "llvm-dwp")])
def test_packages_say_what_whole_units_do(sonde, tmp_path, compiler, flags, packer):
    expected = values_seen(sonde, build_workout(tmp_path / "whole", compiler, *flags.split()))
    program = build_workout(tmp_path / "split", compiler, *flags.split(), "-gsplit-dwarf")
    assert values_seen(sonde, program) == expected
    if not packer:  # Debian 12 has none that can pack gcc's DWARF 5
        return
    run(packer, "first.dwo", "workout.dwo", "-o", "workout.dwp", cwd=program.parent)
    for part in program.parent.glob("*.dwo"):
        part.unlink()
    assert values_seen(sonde, program) == expected


def test_packages_are_found_and_checked(sonde, tmp_path):
    def pack(*flags):
        run("gcc", "-O2", "-gdwarf-4", "-gsplit-dwarf", *flags, FOLDER / "twins.c", *TWINS[1:2], "-o",
            "twins", "south.o", cwd=tmp_path)
        run("dwp", "-e", "twins", cwd=tmp_path)

    run("gcc", "-O2", "-gdwarf-4", "-gsplit-dwarf", "-c", TWINS[2], "-o", "south.o", cwd=tmp_path)
    pack("-O1")
    (tmp_path / "twins.dwp").rename(tmp_path / "stale")
    pack()
    for part in tmp_path.glob("*.dwo"):
        part.unlink()
    assert count_hits(sonde, tmp_path / "twins", EXPECTED) == EXPECTED
    (tmp_path / "away").mkdir()
    run("objcopy", "--compress-debug-sections=zstd", "twins.dwp", "away/twins.dwp", cwd=tmp_path)
    (tmp_path / "twins.dwp").unlink()
    assert ".dwo is missing" in refusal(sonde, "./twins", HELPER_LINE)
    assert sites(sonde, "./twins", HELPER_LINE, "--debug-dir", "away")
    (tmp_path / "stale").rename(tmp_path / "twins.dwp")
    assert "from another build" in refusal(sonde, "./twins", "north/twin.c:8")


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_dwz(sonde, build, tmp_path, flags):
    workout = build("values/workout.c", "-g", "-lm")
    for name, program in {"one": build(*TWINS, "-g"), "two": build(*TWINS, "-g"), "three": workout,
                          "four": workout}.items():
        shutil.copy(program, tmp_path / name)
    run("dwz", *flags, "-m", "shared.debug", "one", "two", "three", "four", cwd=tmp_path)
    assert count_hits(sonde, tmp_path / "one", EXPECTED) == EXPECTED
    # A shared unit does not say that it is in C, so its types are spelled without their keyword.
    assert values_seen(sonde, tmp_path / "three") == values_seen(sonde, workout).replace("struct ", "")
    (tmp_path / "away").mkdir()
    (tmp_path / "shared.debug").rename(tmp_path / "away" / "shared.debug")
    assert "shared.debug, which is missing" in refusal(sonde, "./one", HELPER_LINE)
    assert sites(sonde, "./one", HELPER_LINE, "--debug-dir", "away")
    for name in ("five", "six"):
        shutil.copy(workout, tmp_path / name)
    run("dwz", *flags, "-m", "shared.debug", "five", "six", cwd=tmp_path)
    assert "from another build" in refusal(sonde, "./one", HELPER_LINE)


def test_by_build_id(sonde, build, tmp_path):
    program = build(*TWINS, "-g")
    stripped, debug = separate(program, tmp_path)
    assert "build it with -g" in refusal(sonde, stripped, HELPER_LINE)
    assert "twins is stripped" in refusal(sonde, stripped, "helper")
    assert sites(sonde, stripped, "helper", "--debug-dir", debug.parent) == sites(sonde, program, "helper")
    identity = build_id(program)
    place = tmp_path / "store" / ".build-id" / identity[:2] / f"{identity[2:]}.debug"
    place.parent.mkdir(parents=True)
    debug.rename(place)
    assert count_hits(sonde, stripped, EXPECTED, "--debug-dir", tmp_path / "store") == EXPECTED


@pytest.mark.parametrize("flag, evidence",
                         [("-Wl,--build-id", "build ID"), ("-Wl,--build-id=none", "checksum")])
def test_by_debug_link_and_from_another_build(sonde, build, tmp_path, flag, evidence):
    program = build(*TWINS, "-g", flag)
    stripped, debug = separate(program, tmp_path / "right", link=True)
    for folder in (stripped.parent, stripped.parent / ".debug"):
        folder.mkdir(exist_ok=True)
        debug = debug.rename(folder / debug.name)
        assert sites(sonde, stripped, HELPER_LINE) == sites(sonde, program, HELPER_LINE)
    separate(build(*TWINS, "-g", "-O1", flag), tmp_path / "wrong")[1].replace(debug)
    for place in (HELPER_LINE, "helper"):
        message = refusal(sonde, stripped, place)
        assert "from another build" in message and evidence in message


def test_zstd(sonde, build, tmp_path):
    run("objcopy", "--compress-debug-sections=zstd", build(*TWINS, "-g"), tmp_path / "squeezed")
    assert "ZSTD" in run("readelf", "-t", tmp_path / "squeezed").stdout
    assert count_hits(sonde, tmp_path / "squeezed", EXPECTED) == EXPECTED


def test_mini_debug_info(sonde, build, tmp_path):
    program = build(*TWINS, "-O0")
    stripped = with_mini_debug_info(program, tmp_path / "twins")
    assert ask(sonde, stripped, "-F", "help*") == json.loads(
        json.dumps(ask(sonde, program, "-F", "help*")).replace(str(program), str(stripped)))
    recorded = sonde.record("-t", "ip", "--probe", "helper", "--", stripped)
    assert len(recorded.events) == count_hits(sonde, program, ["helper"])["helper"] > 0
    assert re.search(r"ip ?= ?\S*.*helper", sonde("view", recorded.trace).stdout)
    packed = tmp_path / "twins.mini.xz"
    packed.write_bytes(packed.read_bytes()[:-40])
    run("objcopy", "--update-section", f".gnu_debugdata={packed}", stripped)
    assert ".gnu_debugdata" in refusal(sonde, stripped, "helper")


@contextlib.contextmanager
def debuginfod(folder):
    """Gives the files to serve by their URL's path, the paths asked for, and a maker of settings."""
    served, asked = {}, []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path in served else 404)
            self.send_header("Content-Length", str(len(served.get(self.path, b""))))
            self.end_headers()
            self.wfile.write(served.get(self.path, b""))

    def settings(cache):
        return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
                "DEBUGINFOD_CACHE_PATH": str(folder / cache)}

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield served, asked, settings
        finally:
            server.shutdown()


def url_of(program):
    return f"/buildid/{build_id(program)}/debuginfo"


def test_debuginfod(sonde, build, tmp_path):
    program = build(*TWINS, "-g")
    stripped, debug = separate(program, tmp_path)
    with debuginfod(tmp_path) as (served, asked, settings):
        served[url_of(program)] = debug.read_bytes()
        assert sites(sonde, program, HELPER_LINE, env=settings("cache")) and not asked
        result = sonde("probe", "-x", stripped, "--explain", HELPER_LINE, env=settings("cache"))
        assert "in helper" in result.stdout and "asking debuginfod" in result.stderr and asked == [*served]
        assert "no debug information" in refusal(sonde, stripped, HELPER_LINE,
                                                 env={**settings("cache"), "DEBUGINFOD_URLS": ""})
        served[url_of(program)] = build(*TWINS, "-gdwarf-4", "-O1").read_bytes()
        assert "another build" in refusal(sonde, stripped, HELPER_LINE, env=settings("second cache"))


def test_only_the_object_that_has_the_place_is_downloaded(sonde, tmp_path):
    files = {}
    sources = {f"lib{name}.so": f"__attribute__((noipa)) static int inner_{name}(int n) {{ return n; }}\n"
                                f"int {name}(int count) {{ return inner_{name}(count) + 1; }}"
               for name in "abd"}
    sources["main"] = ("int a(int), b(int), d(int);\n"
                       "__attribute__((noipa)) static int own(int n) { return n; }\n"
                       "int main(void) { return a(1) + b(2) + d(3) + own(4) != 13; }")
    for name, text in sources.items():
        flags = ["liba.so", "libb.so", "libd.so", "-Wl,-rpath,$ORIGIN"] if name == "main" else ["-shared"]
        run("gcc", "-g", "-O2", "-fPIC", "-xc", "-", "-xnone", *flags, "-o", name, input=text, cwd=tmp_path)
        files[name] = url_of(tmp_path / name), (tmp_path / name).read_bytes()
        run("strip", tmp_path / name)
    with debuginfod(tmp_path) as (served, asked, settings):
        served.update(files.values())

        def check(probe, downloads, **options):
            asked.clear()
            result = sonde("trace", "--format", "json", "--probe", probe, "--", tmp_path / "main",
                           env=settings(probe), **options)
            result.events = parse_events(result.stdout)
            assert asked == [files[name][0] for name in downloads]
            return result

        assert [event["fields"] for event in check("b count", ["libb.so"]).events] == [{"count": 2}]
        assert [event["fields"] for event in check("own n", ["main"]).events] == [{"n": 4}]
        assert [event["fields"] for event in check("liba.so@inner_a n", ["liba.so"]).events] == [{"n": 1}]
        assert "write LIBRARY@" in check("misspelt", ["main"], status=125).stderr


def test_the_c_library_with_its_debug_package(sonde):
    """Compressed, found by build ID, and with static functions that only the debug file knows."""
    (listing,) = ask(sonde, "libc.so.6", "-L", "_int_malloc")
    assert listing["file"].endswith("malloc/malloc.c")
    assert all("inlined in" in site["site"] for site in sites(sonde, "libc.so.6", "tcache_get"))
    library = listing["object"]
    for line in random.Random(1).sample([line["line"] for line in listing["lines"] if line["can_probe"]], 6):
        found = sites(sonde, library, f"malloc/malloc.c:{line}")
        assert found and all(f"malloc.c:{line} in _int_malloc" in site["site"] for site in found)


def test_missing_debug_information_names_its_package(sonde):
    assert "install coreutils-dbgsym" in refusal(sonde, "/bin/ls", "ls.c:100")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_damaged_files_never_crash(sonde, build, tmp_path, compiler):
    program = build(*TWINS, "-g", compiler=compiler)
    image = program.read_bytes()
    listed = re.findall(r"\] (\S+) +\w+ +\w{16} (\w+) (\w+)", run("readelf", "-SW", program).stdout)
    parts = [(int(start, 16), int(size, 16)) for name, start, size in listed
             if re.match(r"\.(debug|dyn|symtab|gnu|rela|note)", name)] + [(0, 800), (len(image) - 2000, 2000)]
    chance = random.Random(7)
    statuses = set()
    for _ in range(60):
        damaged = bytearray(image)
        for start, size in chance.sample(parts, 3):
            for _ in range(3):
                byte = chance.choice([0, 1, 0x7f, 0xff, chance.randrange(256)])
                damaged[start + chance.randrange(size)] = byte
        (tmp_path / "damaged").write_bytes(damaged)
        for query in (("--explain", HELPER_LINE), ("--explain", "*"), ("-L", "note")):
            statuses.add(sonde("probe", "-x", "./damaged", *query, status=None).returncode)
    assert statuses == {0, 1}
