"""Traces that earlier releases wrote open whole. The values are those in released/subject.c."""
import collections
import json

import pytest

from harness import ROOT
from sessions_support import losses, numbers

pytest_plugins = ["perfetto_support"]

RELEASES = sorted(path for path in (ROOT / "tests" / "released").iterdir() if path.is_dir())
HITS = 5000


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def test_values(sonde, release):
    first, second = sonde.events(release / "values")
    assert first["fields"]["order"].pop("on_done") == second["fields"]["order"].pop("on_done")
    assert first["fields"] == {"id": 1, "order": {
        "price": 2.5, "is_gift": True, "state": "PAID", "sizes": [3, -4], "shelf": {"x": 5, "y": 6},
        "item": "café"}}
    assert second["fields"] == {"id": 2, "order": {
        "price": -0.125, "is_gift": False, "state": "OPEN", "sizes": [7, 8], "shelf": {"x": -9, "y": 0},
        "item": None}}
    assert second["missing"] == {"order.item": "bad address"}
    assert first["symbols"] == {"order.on_done": "square"} and first["host"] == "example"
    assert 'item="café"' in sonde("view", release / "values").stdout
    rows = sonde("export", "--format", "clickhouse", "-o", "-", release / "values").stdout
    assert "\t[1,3,-4,5,6]\t" in rows and "\t['PAID','café']\t" in rows and "\t['bad address']\t" in rows


def test_times_and_keys_are_those_that_the_release_itself_gave(sonde):
    """If the keys changed, exporting an old trace again would double its rows."""
    trace = ROOT / "tests" / "released" / "0.1.0" / "values"
    assert [(event["time"], event["elapsed_ns"], event["pid"]) for event in sonde.events(trace)] == [
        ("2026-12-30T06:06:47.852770598Z", 224058125, 10678),
        ("2026-12-30T06:06:47.852798850Z", 224086377, 10678)]
    names, *rows = sonde("export", "--format", "clickhouse", "-o", "-", trace).stdout.splitlines()
    rows = [dict(zip(names.split("\t"), row.split("\t"))) for row in rows]
    assert [(row["trace"], row["id"]) for row in rows] == [
        ("8496233184538408239", "11724119132607869819"), ("8496233184538408239", "129935296613363118")]


def test_calls(sonde, export, release):  # noqa: F811
    events = sonde.events(release / "calls")
    assert [(event["name"], next(iter(event["fields"].values()))) for event in events] == [
        step for n in (1, 2) for step in [("checkout_entry", n), ("square_entry", n), ("square_exit", n * n),
                                          ("checkout_exit", n * n + 1)]]
    assert all(event["context"] == {"procname": "subject"} for event in events)
    total = {name: sum(event["fields"]["duration_ns"] for event in events if event["name"] == f"{name}_exit")
             for name in ("checkout", "square")}
    functions = json.loads(sonde("report", "--json", release / "calls").stdout)["functions"]
    assert [(each["name"], each["calls"], each["total_ns"]) for each in functions] == [
        (name, 2, time) for name, time in total.items()]
    assert [(name, fields["retval"]) for _, _, name, fields, _ in export(release / "calls").slices] == [
        ("checkout", 2), ("square", 1), ("checkout", 5), ("square", 4)]


def test_losses(sonde, release):
    events = sonde.events(release / "losses")
    kept = numbers(events)
    assert losses(events) > 0 and len(kept) + losses(events) == HITS
    assert kept == sorted(set(kept) & set(range(HITS)))
    report = json.loads(sonde("report", "--json", release / "losses").stdout)
    assert report["complete"] and not sonde("view", release).stderr
    assert (report["count"], report["lost"], report["damaged"]) == (len(kept), losses(events), 0)


def test_a_session(sonde, release):
    assert [(event["name"], event["fields"]) for event in sonde.events(release / "session")] == [
        ("shop:order", {"id": 1, "price": 2.5, "_sizes_length": 1, "sizes": [3], "shop": "north"}),
        ("shop:paid", {"arg1": 100, "arg2": "card", "msg": "100 cents by card"}),
        ("shop:order", {"id": 2, "price": -0.125, "_sizes_length": 2, "sizes": [7, 8], "shop": "north"}),
        ("shop:paid", {"arg1": 200, "arg2": "card", "msg": "200 cents by card"})]


def test_the_other_outputs_have_every_event(sonde, export, release):  # noqa: F811
    names = collections.Counter(event["name"] for event in sonde.events(release))
    header, *rows = sonde("export", "--format", "clickhouse", "-o", "-", release).stdout.splitlines()
    column = header.split("\t").index("event")
    assert collections.Counter(row.split("\t")[column] for row in rows) == names
    perfetto = export(release)
    assert len(perfetto.instants) + 2 * len(perfetto.slices) == sum(names.values())
    assert "shop:paid" in sonde("report", "--html", "-", release).stdout
