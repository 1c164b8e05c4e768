"""What newer compilers than Debian 12's own write about lines and inlined calls gives right counts too."""
import collections
import re

import pytest

from harness import run
from places import NEW_CLANG, count_hits, line_of, sites


@pytest.fixture
def markers(build):
    return build("places/x86_64_markers.S")


def hits_in(sonde, program, function, probe):
    """The events of a probe whose `ip` lies in one function, and what Sonde said of that function."""
    result = sonde.record("-t", "ip", "--probe", f"start={function}+0", "--probe", f"hit={probe}",
                          "--", program)
    size = int(re.search(rf"(\w+) \w {function}$", run("nm", "-S", program).stdout, re.M)[1], 16)
    start = next(int(event["context"]["ip"], 16) for event in result.events if event["name"] == "start")
    hits = [event for event in result.events
            if event["name"] == "hit" and 0 <= int(event["context"]["ip"], 16) - start < size]
    return hits, [line for line in result.stderr.splitlines() if f"inlined in {function}:" in line]


@pytest.mark.parametrize("place", ["step", "markers.c:12"])
def test_a_marker_before_a_label_counts_only_the_path_that_falls_through(sonde, markers, place):
    hits, said = hits_in(sonde, markers, "after_move", f"{place} value")
    assert [hit["fields"]["value"] for hit in hits] == [7, 1, 2, 3, 4] and not said
    (narrowed,) = [site for site in sites(sonde, markers, place) if "after" in site]
    assert int(narrowed["address"], 16) - int(narrowed["after"], 16) == 5
    assert int(hits[0]["context"]["ip"], 16) % 4096 == int(narrowed["address"], 16) % 4096


def test_where_the_paths_cannot_be_told_apart_sonde_says_so(sonde, markers):
    _, said = hits_in(sonde, markers, "after_call", "markers.c:12")
    assert len(said) == 1 and "more often than it runs" in said[0]
    said = sonde("probe", "-x", markers, "--definition", "markers.c:12").stderr
    assert "inlined in after_move: other paths lead to the same address" in said


def test_a_marker_at_the_top_of_a_peeled_loop_counts_every_round(sonde, markers):
    hits, _ = hits_in(sonde, markers, "peeled", "markers.c:12")
    assert len(hits) == 5 * (1 + 3)


def test_markers_that_a_split_function_has_in_both_halves_count_once(sonde, markers):
    expected = {"split": 5, "markers.c:44": 4, "markers.c:45": 4, "markers.c:46": 4,
                "rejoined": 5, "markers.c:54": 4, "recursive": 9, "markers.c:62": 9}
    assert count_hits(sonde, markers, expected) == expected


def test_functions_with_only_markers_and_with_none(sonde, markers):
    expected = {"markers.c:72": 5, "markers.c:73": 5, "markers.c:83": 5 * 4}
    assert count_hits(sonde, markers, expected) == expected


def test_instructions_that_inlined_calls_share_are_no_call(sonde, build):
    program = build("places/merged.c", "-g", compiler=NEW_CLANG)
    assert re.search(r"DW_AT_call_line\s*: 0$", run("readelf", "--debug-dump=info", program).stdout, re.M)
    expected = {"encode": 7, f"merged.c:{line_of('merged.c', 'in encode')}": 7,
                "release_both": 7, "release": 14}
    assert count_hits(sonde, program, expected) == expected
    events = sonde.record("--probe", "encode code", "--", program).events
    assert collections.Counter(event["fields"]["code"] for event in events) == {3: 3, 4: 4}
