"""Holds Sonde's $vars against gdb's, at the same address and hit of the same program.

Both run it with the same environment and no address randomisation, so pointers are compared too. gdb runs it
twice; what differs between those runs is uninitialised or random, and is left out.

gdb knows only addresses, where optimised code has several statements at one: at the line `count++` it may
show the count already raised. So each site is probed twice. By address, no value may differ from gdb's. By
line, one may differ only where a later statement shares the address, and a last test holds those against the
unoptimised program. `pytest -s` shows the figures.
"""
import collections
import json
import os
import random
import re

import pytest

from harness import SONDE, run
from places import sites as sites_of
from values_support import FOLDER

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
LIBC_FUNCTIONS = """
    msort_with_tmp __qsort_r __tsearch maybe_split_for_insert __vfprintf_internal
    __vfscanf_internal ____strtol_l_internal ____strtod_l_internal str_to_mpn round_and_return
    __strftime_internal __offtime __mktime_internal internal_fnmatch re_compile_internal parse_expression
    parse_reg_exp peek_token calc_eclosure_iter re_search_internal prune_impossible_nodes build_trtable
    re_node_set_merge re_acquire_state_context set_regs inet_pton6 inet_ntop6 _getopt_internal_r
    process_long_option _int_malloc _IO_default_xsputn __mpn_divrem
""".split()
LIBC_VERSION = tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split(".")))
LIBC_FUNCTIONS.insert(5, "__printf_fp_l" if LIBC_VERSION < (2, 37) else "__printf_fp_buffer_1")
WORKOUT_FUNCTIONS = "clamp stir hash move energy scaled forgetful many sort depth area main".split()
MOST_HITS = 40

Place = collections.namedtuple("Place", "text function line")


def lines_of(sonde, path, functions):
    """Those of the bodies: before the prologue, gdb shows what the frame happens to hold."""
    found = {}
    for function in functions:
        for listing in json.loads(sonde("probe", "-x", path, "--lines", function, "--json").stdout):
            rows = listing["lines"]
            opening = next((row["line"] for row in rows if (row["text"] or "").startswith("{")), 0)
            for row in rows:
                text = f'{path}@"{listing["file"]}":{row["line"]}'
                if row["can_probe"] and row["line"] > max(opening, listing["declared_at"] + 1):
                    found[text] = Place(text, listing["function"], row["line"])
    return list(found.values())


def environment(sonde):
    return {"SONDE_HOME": str(sonde.home)}


def anchor_of(path):
    """Sonde's own mappings move the libraries, so addresses count from this function."""
    return "getopt_long" if path == LIBC else "main"


def record(sonde, program, path, places, fetches):
    """The events by place and address. The few places that cannot be patched are left out."""
    trace = sonde.new_trace()
    probes = {index: f"p{index}={place.text} {fetches}" for index, place in enumerate(places)}
    while True:
        result = run("setarch", "-R", SONDE, "record", "-o", trace, "-t", "ip", "--blocking",
                     "--probe", f"anchor={path}@{anchor_of(path)}+0",
                     *[word for probe in probes.values() for word in ("--probe", probe)], "--", program,
                     env=environment(sonde), status=None)
        if not result.returncode:
            break
        refused = re.search(r"cannot patch p(\d+) ", result.stderr)
        assert refused, result.stderr[-1000:]
        del probes[int(refused[1])]
    hits = collections.defaultdict(list)
    events = sonde.events(trace)
    anchor = next(int(event["context"]["ip"], 16) for event in events if event["name"] == "anchor")
    for event in events:
        if event["name"] != "anchor":
            distance = str(int(event["context"]["ip"], 16) - anchor)
            hits[places[int(event["name"][1:])], distance].append({**event, "anchor": anchor})
    return hits


def observe(sonde, program, path, hits, filling):
    sites = collections.defaultdict(lambda: [""])
    for place, address in hits:
        sites[address] = sorted({*sites[address], place.function})
    job, output = sonde.home / "job.json", sonde.home / "observed.json"
    job.write_text(json.dumps({"sites": sites, "filling": filling, "environment": environment(sonde),
                               "object": os.path.basename(path), "anchor": anchor_of(path),
                               "output": str(output)}))
    run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", FOLDER / "observer.py",
        "-ex", f"python observe({str(job)!r})", program)
    return json.loads(output.read_text())


def leaves(value, path=()):
    if isinstance(value, (dict, list)):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {inner: leaf for key, part in parts for inner, leaf in leaves(part, (*path, key)).items()}
    return {} if value is None else {path: value}


def same(ours, theirs, shift):
    """`shift` is how far the library has moved, and the addresses in it."""
    if isinstance(theirs, float):
        return ours == pytest.approx(theirs, rel=1e-7)
    if isinstance(ours, str) and re.fullmatch("0x7fff[0-9a-f]{8}", ours):
        return theirs in (ours, hex(int(ours, 16) + shift))
    return ours == theirs or (isinstance(ours, int) and ours + shift == theirs)


class Score:
    """Of (place, variable) pairs, which are recorded only if every part is at every hit."""

    def __init__(self, hits, first, second):
        self.printed, self.unrecorded, self.differing, self.values = set(), {}, {}, 0
        for (place, address), events in hits.items():
            if address not in first:
                continue
            assert len(events) == len(first[address]["hits"]), f"the hits of {place.text}"
            for event, one, other in zip(events, first[address]["hits"], second[address]["hits"]):
                shift = first[address]["anchor"] - event["anchor"]
                self.add(place, address, event, one[place.function], other[place.function], shift)

    def add(self, place, address, event, first, second, shift):
        for name, variable in first.items():
            again = leaves(second[name]["value"])
            stable = {path: leaf for path, leaf in leaves(variable["value"]).items()
                      if again.get(path) == leaf}
            if not stable or variable["line"] >= place.line:  # its declaration has not yet run
                continue
            ours = leaves(event["fields"].get(name))
            self.printed.add((place, name))
            if not stable.keys() <= ours.keys():
                self.unrecorded[place, name] = (address, event.get("missing", {}).get(name))
            for path in stable.keys() & ours.keys():
                self.values += 1
                if not same(ours[path], stable[path], shift):
                    self.differing[place, name, address] = (path, ours[path], stable[path])

    def check(self, title, least, most_withheld=0.0):
        share = 1 - len(self.unrecorded) / len(self.printed)
        print(f"\n{title}: gdb prints {len(self.printed)} pairs, {share:.1%} recorded; "
              f"{len({key[:2] for key in self.differing})} differ; {self.values} values compared")
        assert len(self.printed) >= least
        withheld = sum(str(reason).startswith("not yet ") for _, reason in self.unrecorded.values())
        assert share + min(withheld / len(self.printed), most_withheld) >= 0.95, self.unrecorded


def is_narrowed(sonde, path, place, offset):
    return any("after" in site and int(site["address"], 16) == offset
               for site in sites_of(sonde, path, place.text))


def compare(sonde, program, path, lines, title, least):
    hits = record(sonde, program, path, lines, "$vars")
    first, second = (observe(sonde, program, path, hits, filling) for filling in (0x41, 0x7a))
    # A breakpoint cannot stand for a site that only falling through hits. Its address is still compared.
    hits = {(place, address): events for (place, address), events in hits.items()
            if address not in first or len(events) == len(first[address]["hits"])
            or not is_narrowed(sonde, path, place, first[address]["offset"])}
    addresses = [Place(f"{path}@{site['offset']:#x}", "", site["line"]) for site in first.values()]
    by_line = Score(hits, first, second)
    by_address = Score(record(sonde, program, path, addresses, "$vars"), first, second)
    # By line, Sonde withholds what gdb prints but the source would not have: most of all in the C library.
    by_line.check(f"{title} by line", least, 0.03 if path == LIBC else 0)
    by_address.check(f"{title} by address", least)
    assert not by_address.differing
    return by_line.differing, first


def statements_at(path, offsets):
    """How many statements begin at each address, by binutils."""
    rows = (row.split() for row in run("readelf", "-W", "--debug-dump=decodedline", path).stdout.splitlines())
    wanted = {f"{offset:#x}" for offset in offsets}
    return collections.Counter(int(row[2], 16) for row in rows if len(row) > 3 and row[2] in wanted)


def check_against_gdb(sonde, program, path, lines, title, least):
    differing, sites = compare(sonde, program, path, lines, title, least)
    offsets = {sites[address]["offset"] for _, _, address in differing}
    shared = statements_at(path, offsets) if offsets else {}
    assert all(shared[offset] > 1 for offset in offsets), differing


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_line_of_a_program(sonde, build, compiler, level):
    program = build("values/workout.c", "-g", level, compiler=compiler)
    lines = lines_of(sonde, program, WORKOUT_FUNCTIONS)
    check_against_gdb(sonde, program, program, lines, f"{compiler} {level}", 100)


def test_random_lines_of_the_c_library(sonde, build):
    program = build("values/libc_workout.c", "-Wl,-z,now")
    chance = random.Random(1)
    candidates = chance.sample(lines_of(sonde, LIBC, LIBC_FUNCTIONS), 400)
    counts = collections.Counter()
    for (place, _), events in record(sonde, program, LIBC, candidates, "").items():
        counts[place] += len(events)
    reached = sorted(place for place, count in counts.items() if count <= MOST_HITS)
    check_against_gdb(sonde, program, LIBC, reached, "libc", 300)


def is_optimized_out(sonde, program, place, name):
    """Whether Sonde and gdb agree that the compiler has left no location for the variable there."""
    refused = sonde("probe", "-x", program, "--explain", f"{place} {name}", status=None).returncode
    return refused and "$1 = <optimized out>" in run(
        "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off",
        "-ex", f"break {place}", "-ex", "run", "-ex", f"print {name}", program).stdout


def test_a_line_has_the_values_that_it_has_unoptimised(sonde, build):
    """At these lines, gdb shows the optimised program's variable as it is after the statement."""
    source = (FOLDER / "workout.c").read_text().splitlines()
    statements = {"length++;": "length", "count++;": "count", "at--;": "at"}
    places = {f"workout.c:{number}": statements[text.strip()]
              for number, text in enumerate(source, 1) if text.strip() in statements}
    places = {place: name for place, name in places.items()
              if not is_optimized_out(sonde, build("values/workout.c", "-g", "-O2"), place, name)}
    probes = [word for place, name in places.items() for word in ("--probe", f"{place} {name}")]
    plain, optimised = (sonde.record(*probes, "--", build("values/workout.c", "-g", level)).events
                        for level in ("-O0", "-O2"))
    assert len({event["name"] for event in plain}) == len(places) >= 2
    assert [event["fields"] for event in optimised] == [event["fields"] for event in plain]
