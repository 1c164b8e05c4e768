"""sonde report --html, in headless Chromium."""
import json
import random
import re

import pytest

from browser import CONTROL, SHIFT, Browser
from harness import PROGRAMS, sqlite_client
from made_traces import STRING, U64, Event, Trace, members, random_trace

MS = 10**6
HOSTILE = ["</script><script>window.hit=1</script>", "<!--<script>", "<img src=x onerror=window.hit=1>",
           '"\'&lt;${x}\\', "\x1b[31mred\u202e"]
LAYOUT = 'layOut(...["timeline", "names"].map(name => JSON.parse(window[`data-${name}`].textContent)))'


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("chromium"))
    try:
        started.attach()
        yield started
    finally:
        started.close()


@pytest.fixture
def show(browser, sonde, build):
    """Opens a trace's page, and gives its JSON report. The page must not complain, nor ask for anything."""
    page = sonde.home / "page.html"

    def open_page(trace, *options, status=0, **window):
        if isinstance(trace, Trace):
            made, trace = trace, sonde.new_trace()
            made.write(build, trace)
        assert sonde("report", trace, "--html", page, *options, status=status).stdout == ""
        browser.open(page, **window)
        return json.loads(sonde("report", trace, "--json", *options, status=status).stdout)

    yield open_page
    browser.settle()
    assert browser.complaints == []
    assert browser.requests == [page.as_uri()]


class Calls(Trace):
    """A trace of calls that are given in any order."""

    def __init__(self, *names, field=b"key", kind=U64, has_entries=True):
        super().__init__()
        self.names, self.has_entries, self.made = list(names), has_entries, []
        for number, name in enumerate(names):
            if has_entries:
                self.declare(2 * number + 1, f"{name}_entry", [(field, kind)])
            self.declare(2 * number + 2, f"{name}_exit", members(duration_ns=U64))
        self.declare(0, "tick", [(field, kind)])

    def call(self, name, start, duration, key=0, tid=72):
        """With no duration, it has no exit."""
        number = self.names.index(name)
        self.made += [Event(start, 2 * number + 1, [key], tid=tid)] * self.has_entries
        self.made += [Event(start + (duration or 0), 2 * number + 2, [duration], tid=tid)] * bool(duration)

    def done(self, lost=0):
        self.made.sort(key=lambda event: event.time)
        for first in range(0, len(self.made), 2000):
            self.packet(self.made[first:first + 2000])
        if lost:
            self.packet([], lost=lost, at=self.made[-1].time)
        return self


def shop(lost=0):
    trace = Calls("serve", "parse", "query")
    trace.call("serve", 0, 40 * MS, key=2**64 - 1)
    trace.call("parse", 2 * MS, 8 * MS)
    trace.call("query", 12 * MS, 26 * MS, key=7)
    trace.call("parse", 14 * MS, 1 * MS)
    trace.call("parse", 50 * MS, 2 * MS, tid=73)
    trace.call("serve", 80 * MS, 20 * MS, key=5, tid=73)
    trace.made.append(Event(60 * MS, 0, [9], tid=73))
    return trace.done(lost)


def strips(browser, *keys):
    """For each strip from the top, its spans."""
    return browser(f"{LAYOUT}.strips.map(strip => strip.spans.map(span => {[*keys]}.map(key => span[key])))")


def point(browser, strip, share):
    """Where a strip is, at that share of the timeline's width."""
    box = browser.box(".plot")
    return box["x"] + share * box["width"], box["y"] + browser(f"{LAYOUT}.strips[{strip}].top") + 8


def in_view(browser):
    return browser.texts(".range")[0]


def column(browser, table, number):
    return browser.texts(f"#{table} td:nth-child({number})")


def frames(browser):
    return dict(browser("""[...document.querySelectorAll(".frames button")].map(frame => [
        frame.node.ancestors().reverse().slice(1).map(node => node.data.name).join("/"),
        parseFloat(frame.style.width)])"""))


def assert_flame_agrees(browser, report):
    nodes = browser("""document.querySelector(".frames button").node.descendants().slice(1).map(node => ({
        ...node.data, children: 0, width: node.value,
        isOutermost: !node.parent.ancestors().some(above => above.data.name === node.data.name) }))""")
    for function in report["functions"]:
        own = [node for node in nodes if node["name"] == function["name"]]
        assert sum(node["calls"] for node in own) == function["calls"]
        assert sum(node["self"] for node in own) == function["self_ns"]
        assert sum(node["width"] for node in own if node["isOutermost"]) == function["total_ns"]


def test_a_small_trace_shows_every_call_event_and_loss(show, browser):
    show(shop(lost=3))
    assert strips(browser, "name", "start", "end") == [
        [["sonde:lost", 100 * MS, 100 * MS]],
        [["serve", 0, 40 * MS]], [["parse", 2 * MS, 10 * MS], ["query", 12 * MS, 38 * MS]],
        [["parse", 14 * MS, 15 * MS]],
        [["tick", 60 * MS, 60 * MS]], [["parse", 50 * MS, 52 * MS], ["serve", 80 * MS, 100 * MS]]]
    assert "Nothing is summarised" in browser.texts("#timeline .note")[0]
    assert browser.tooltip(*point(browser, 2, 0.25)) == [
        "query", "26.0 ms, starting at 12.000000 ms", "key=7", "thread 72 of process 71"]
    assert browser.tooltip(*point(browser, 4, 0.6))[:3] == ["tick", "at 60.000000 ms", "key=9"]
    assert browser.tooltip(*point(browser, 0, 0.999))[0] == "3 events lost"
    assert browser.tooltip(*point(browser, 2, 0.7)) == []
    assert column(browser, "losses", 3) == ["3"] and "3 events" in browser.texts(".warning")[0]
    assert column(browser, "functions", 3)[0] == "~60.0 ms"


def test_the_timeline_zooms_and_moves(show, browser):
    show(shop())
    whole = "100.0 ms in view, from 0 ns"

    def is_painted(share):
        return browser(f"""{{ const plot = document.querySelector(".plot");
            const copy = element("canvas").getContext("2d");
            copy.drawImage(plot, -Math.round({share} * plot.width), -22);
            copy.getImageData(0, 0, 1, 1).data[3] > 0 }}""")

    assert in_view(browser) == whole and is_painted(0.33) and not is_painted(0.73)
    browser.mouse("Wheel", *point(browser, 0, 0), deltaX=0, deltaY=-500, modifiers=CONTROL)
    while in_view(browser) == whole:
        browser.settle()
    browser.settle()
    assert in_view(browser).startswith("50.0 ms in view") and is_painted(0.73)
    browser.click("#timeline .reset")
    assert in_view(browser) == whole
    browser.click("#timeline .in")
    assert in_view(browser) == "50.0 ms in view, from 25.0 ms"
    browser.drag(point(browser, 0, 0.7), point(browser, 0, 0.5))
    assert 34.8 <= float(re.fullmatch(r"50.0 ms in view, from (.*) ms", in_view(browser))[1]) <= 35.2
    for key, expected in [("0", whole), ("+", "50.0 ms in view, from 25.0 ms"),
                          ("+", "25.0 ms in view, from 37.5 ms"),
                          ("ArrowRight", "25.0 ms in view, from 40.6 ms"), ("Escape", whole), ("-", whole)]:
        browser.press(key)
        assert in_view(browser) == expected
    x, y = point(browser, 3, 0.1)
    browser.drag(*[(x, y - 20)] * 2)
    assert in_view(browser) == "50.0 ms in view, from 50.0 ms"
    browser.press("0")
    browser.drag(*[point(browser, 1, 0.05)] * 2)
    assert in_view(browser).startswith("10.6 ms in view")
    browser.click("#slowest td button", 1)
    assert browser.tooltip(*point(browser, 1, 0.5))[0] == "query" and in_view(browser).startswith("34.6 ms")


def test_tables_sort_and_filter_and_histograms_follow(show, browser):
    show(shop(), "--by", "tid")
    assert column(browser, "functions", 1) == browser.texts(".card h3") == ["serve", "query", "parse"]
    for head, expected in [(1, "parse serve query"), (1, "query serve parse"), (0, "parse query serve"),
                           (3, "serve query parse")]:
        browser.click("#functions th", head)
        assert column(browser, "functions", 1) == browser.texts(".card h3") == expected.split()
    assert column(browser, "functions", 4) == ["26.0 ms", "25.0 ms", "11.0 ms"]
    assert column(browser, "slowest", 5)[:2] == ["key=18446744073709551615", "key=7"]
    assert column(browser, "function-groups", 2)[:3] == ["72", "72", "73"]
    bars = [browser.tooltip(*browser.middle(".bars div:has([style*=max])", index)) for index in (0, 1)]
    assert bars == [["16.7 ms to 33.5 ms", "1 call, 50.0%"], ["33.5 ms to 67.1 ms", "1 call, 50.0%"]]
    browser.click("#values input")
    browser.call("Input.insertText", text="TICK")
    assert browser.texts("#values td") == ["tick", "key", "9", "1", "100.0%"]


def test_the_flame_graph_agrees_with_the_report_and_zooms(show, browser):
    assert_flame_agrees(browser, show(shop()))
    whole = {"": 62, "serve": 60, "parse": 2, "serve/query": 26, "serve/parse": 8, "serve/query/parse": 1}
    whole = pytest.approx({stack: 100 * time / 62 for stack, time in whole.items()}, abs=0.01)
    assert frames(browser) == whole
    browser.click(".frames [aria-label^=query]")
    assert frames(browser) == pytest.approx(
        {"": 100, "serve": 100, "serve/query": 100, "serve/query/parse": 100 / 26}, abs=0.01)
    browser.click("#flame .reset")
    assert frames(browser) == whole


def test_many_functions_and_stacks(show, browser):
    trace, chance = Calls(*(f"f{number}" for number in range(500))), random.Random(8)
    for start in range(0, 320_000, 1000):
        for depth in range(100):
            trace.call(chance.choice(trace.names), start + depth, 900 - 2 * depth)
    report = show(trace.done())
    assert browser.texts("#flame .note b") == [" Summarised. "]
    assert browser('document.querySelector(".frames button").node.value') == 320 * 900
    assert sum(function["self_ns"] for function in report["functions"]) == 320 * 900
    assert len(column(browser, "functions", 1)) == 15
    browser.click("#functions .foot button")
    assert len(column(browser, "functions", 1)) == 215


def test_narrow_frames_share_one_that_opens(show, browser):
    trace = Calls("wide", "thin", "thinner")
    for start, name, duration in (0, "wide", 9996), (10_000, "thin", 29), (20_000, "thinner", 21):
        trace.call(name, start, duration)
    show(trace.done())
    assert browser.tooltip(*browser.middle(".frames button", 2)) == ["2 narrow frames", "50 ns in all"]
    browser.click(".frames button", 2)
    assert frames(browser) == pytest.approx({"": 100, "thin": 58, "thinner": 42})


def test_a_real_program_in_a_narrow_dark_window(show, browser, sonde):
    functions = [word for name in ("sqlite3_step", "sqlite3_prepare_v2 sql=$arg2:string", "sqlite3VdbeExec")
                 for word in ("--function", f"libsqlite3.so.0@{name}")]
    client = sqlite_client()
    name = client[0].rpartition("/")[2]
    recorded = sonde.record(*functions, "-t", "procname", "--", *client,
                            input="CREATE TABLE t(a);\nINSERT INTO t VALUES (1), (2);\nSELECT * FROM t")
    show(recorded.trace, width=360, scheme="dark")
    exits = [(event["name"].removesuffix("_exit"), event["fields"]["duration_ns"])
             for event in recorded.events if event["name"].endswith("_exit")]
    assert sorted(tuple(span) for strip in strips(browser, "name", "sum") for span in strip) == sorted(exits)
    assert browser(f"{LAYOUT}.lanes[0].title") == f"{name} · thread {recorded.events[0]['tid']}"
    assert 'sql="SELECT * FROM t"' in column(browser, "slowest", 5)
    assert browser("document.documentElement.scrollWidth") <= 360
    assert browser("d3.lab(getComputedStyle(document.body).backgroundColor).l") < 20


def test_a_large_trace_is_summarised_and_adds_up(show, browser):
    """It passes the limits on spans, threads and the flame graph's depth."""
    trace, chance = Calls("step", "rare"), random.Random(8)
    for number in range(122_000):
        trace.call("step", 1000 * number, chance.randrange(100, 900), tid=72 if number % 12 else 100 + number)
    trace.call("rare", 1905, 90)
    for depth in range(300):
        trace.call("step", 130 * MS + depth, 5 * MS - 2 * depth)
    report = show(trace.done())
    assert browser.texts(".note b") == ["Summarised. ", " Summarised. "]
    count, time, spans = browser(f"""{{ const spans = {LAYOUT}.strips.flatMap(strip => strip.spans);
        [d3.sum(spans, span => span.count), d3.sum(spans, span => span.sum), spans.length] }}""")
    assert (count, time) == (122_301, sum(function["sum_ns"] for function in report["functions"]))
    assert spans < 100_000
    assert browser(f"{LAYOUT}.lanes.at(-1).title").startswith("Other threads")
    assert browser('document.querySelector(".frames button").node.value') == \
        sum(function["self_ns"] for function in report["functions"])
    browser.click("#slowest td button", 5)
    assert browser.tooltip(*point(browser, 0, 0.5))[:2] == ["rare", "90 ns, starting at 1.905 µs"]
    assert browser.tooltip(*point(browser, 0, 0.03))[0].startswith("Summary of ")


def test_calls_without_an_entry_or_an_exit(show, browser):
    trace = Calls("outer", "inner", has_entries=False)
    trace.call("outer", 0, 100)
    trace.call("inner", 10, 50)
    show(trace.done())
    assert strips(browser, "name") == [[["outer"]], [["inner"]]]
    assert "not under their callers" in browser.texts("#flame .note")[0]
    trace = Calls("outer", "inner")
    trace.call("outer", 0, None, key=4)
    trace.call("inner", 10, 50)
    show(trace.done())
    name, length, arguments, _ = browser.tooltip(*point(browser, 0, 0.5))
    assert (name, arguments) == ("outer", "key=4") and length.startswith("No exit was recorded")
    assert frames(browser) == {"": 100, "outer": 100, "outer/inner": 100}


def test_hostile_text_stays_text(show, browser, sonde, build):
    trace = Calls(*HOSTILE, field=HOSTILE[2].encode(), kind=STRING)
    for number, text in enumerate(HOSTILE):
        trace.call(text, 100 * number, 90 - number, key=text.encode())
    folder = sonde.home / "<b><!--"
    trace.done().write(build, folder)
    metadata = folder / "metadata"
    metadata.write_text(re.sub(r'hostname = ".*"', f'hostname = "{HOSTILE[0]}"', metadata.read_text()))
    show(folder)
    shown = [*HOSTILE[:-1], "\\x1b[31mred\\u202e"]
    assert column(browser, "functions", 1) == browser.texts(".card h3") == shown
    assert browser.texts(".frames button")[1:] == shown
    assert column(browser, "slowest", 5)[0] == f'{HOSTILE[2]}="{HOSTILE[0]}"'
    assert browser.texts("#origin")[0].endswith(HOSTILE[0])
    name, _, arguments, _ = browser.tooltip(*point(browser, 0, 0.5))
    assert (name, arguments) == (HOSTILE[2], f'{HOSTILE[2]}="{HOSTILE[2]}"')
    assert browser("[window.hit ?? 0, document.images.length, document.scripts.length]") == [0, 0, 6]
    assert b"\x1b" not in (sonde.home / "page.html").read_bytes()


def test_the_policy_forbids_requests_and_other_scripts(show, browser):
    show(shop())
    assert browser("""new Promise(done => {
        const broken = [];
        document.onsecuritypolicyviolation = event =>
            broken.push(event.effectiveDirective) === 2 && done(broken);
        document.body.append(element("script", "window.hit = 1"));
        fetch("data:,").then(() => done("fetched"), () => {});
    })""") == ["script-src-elem", "connect-src"]
    show(shop())


def test_traces_with_no_calls_no_events_or_damage(show, browser, sonde, build):
    def sections():
        return browser.texts("section:not([hidden]) h2")

    show(Trace())
    assert sections() == [] and "no events" in browser.texts(".empty")[0]
    report = show(random_trace(random.Random(3)))
    assert sections() == ["Timeline", "Events", "Frequent values", "Losses"]
    assert "no calls" in browser.texts(".empty")[0]
    assert sum(strip.count([-1]) for strip in strips(browser, "depth")) == report["count"]
    folder = sonde.new_trace()
    shop().write(build, folder)
    (folder / "cpu0").write_bytes((folder / "cpu0").read_bytes() + b"junk" * 40)
    show(folder, status=1)
    assert "damaged" in browser.texts(".warning")[0] and len(column(browser, "functions", 1)) == 3


def test_the_file(sonde, build):
    folder, page = sonde.new_trace(), sonde.home / "page.html"
    shop().write(build, folder)
    page.write_text("old" * MS)
    sonde("report", "no-such-trace", "--html", page, status=1)
    assert "choose one" in sonde("report", folder, "--html", page, "--json", status=1).stderr
    assert page.read_text() == "old" * MS
    sonde("report", folder, "--html", page)
    assert page.read_text() == sonde("report", folder, "--html", "-").stdout
    assert "Redistribution and use" in page.read_text()
    assert "No space left" in sonde("report", folder, "--html", "/dev/full", status=1).stderr
    # Reading would name the damage.
    (folder / "cpu0").write_bytes((folder / "cpu0").read_bytes()[:-3])
    said = sonde("report", folder, "--html", "nowhere/page.html", status=1).stderr
    assert re.fullmatch(r"sonde: cannot write the page to 'nowhere/page.html': No such file.*\n", said)


def test_an_approximate_count_is_marked_and_explained(show, browser, sonde, build):
    program = build("places/approximate.c", "-g", "-O2", compiler="gcc")
    show(sonde.record("--function", "width", "--probe", "iterate", "--", program).trace)
    assert column(browser, "functions", 2) == ["~3"] and column(browser, "events", 2) == ["~3", "~3", "1"]
    assert column(browser, "approximate", 1) == ["width_entry", "width_exit"]
    assert all("were merged" in reason for reason in column(browser, "approximate", 2))


def test_addresses_have_their_names(show, browser, sonde, build):
    trace = sonde.record("--function", 'take at=$arg1:x64 if $arg2:string == "data"',
                         "--", build("traces/callbacks.c"), "own").trace
    [group] = show(trace, "--by=at")["functions"][0]["groups"]
    named = f"{group['value']}<data>"
    assert column(browser, "function-groups", 2) == [named] and named in column(browser, "values", 3)
    assert column(browser, "slowest", 5) == [f"at={named}"]
    assert f"at={named}" in browser('window["data-timeline"].textContent').replace("\\u003c", "<")


def crowd():
    """Twenty functions with 16 calls each, of any length, in four threads."""
    trace, chance, start = Calls(*(f"f{number}" for number in range(20))), random.Random(5), 0
    for number in range(320):
        duration = int(10 ** chance.uniform(1, 1 + number % 20 * 0.55))
        trace.call(f"f{number % 20}", start, duration, key=number // 20 % 15 // 3, tid=7100 + number % 4)
        start += duration + 1
    return trace.done()


def focused(browser):
    return browser("document.activeElement.ariaLabel")


def type_in(browser, table, text):
    browser(f'document.querySelector("#{table} input").select()')
    browser.call("Input.insertText", text=text)
    browser.settle()


def test_figures_are_those_of_the_text_report(show, browser, sonde, build):
    folder = sonde.new_trace()
    crowd().write(build, folder)
    show(folder)
    text = [line.split() for line in sonde("report", folder, "--top=40").stdout.splitlines()]

    def rows(table):
        browser(f'document.querySelector("#{table} .foot button").click()')
        return [[cell.replace(" ", "").replace("µ", "u") for cell in row] for row in browser(
            f"""[...document.querySelectorAll("#{table} tbody tr")]
                .map(row => [...row.cells].map(cell => cell.textContent))""")]

    functions, events = rows("functions"), rows("events")
    assert (len(functions), len(events)) == (20, 40)
    for name, calls, total, own, _, *rest in functions:
        assert [name, calls, total, own, *rest] in text
    for name, count, _, rate in events:
        assert [name, count, f"{rate}/s"] in text
    assert browser("[1, 3, 5].map(part => formatShare(part, 16))") == [
        f"{100 * part / 16:.1f}%" for part in (1, 3, 5)]
    assert browser("[1125, 12.25, 999.5, 0.5].map(formatRate)") == ["1.12k", "12.2", "1k", "0.5"]


def test_a_filter_finds_threads_counts_its_rows_and_moves_nothing(show, browser):
    report = show(crowd())
    layout = """[...document.querySelectorAll("section:not([hidden]) :is(h2, th)")]
                .map(found => found.getBoundingClientRect()).map(({ x, y }) => [x, y].map(Math.round))"""
    for table, text in ("functions", "f19"), ("values", "nothing"), ("slowest", "7101"):
        browser.click(f"#{table} input")
        before = browser(layout)
        for length in range(1, len(text) + 1):
            type_in(browser, table, text[:length])
            assert browser(layout) == before
    assert browser.texts("#functions [role=status]") == ["1 of 20 rows matches"]
    assert browser.texts("#values [role=status]")[0].startswith("0 of ")
    calls = [call for function in report["functions"] for call in function["slowest"] if call["tid"] == 7101]
    assert len(calls) == 25 and set(column(browser, "slowest", 4)) == {"7101"}
    assert browser.texts("#slowest [role=status]") == ["25 of 100 rows match; the first 15 are shown"]


def test_the_menu_names_a_call_only_while_it_is_shown(show, browser):
    show(shop())

    def in_menu():
        return browser.texts("#timeline option:checked")[0]

    for leave in ".in", ".reset":
        browser('document.querySelector("#timeline select").focus()')
        browser.press("ArrowDown")
        browser.settle()
        assert in_menu() == "40.0 ms serve" and in_view(browser).startswith("53.3 ms")
        browser.click(f"#timeline {leave}")
        assert in_menu() == "Slowest calls…"
    browser.click("#slowest td button", 1)
    assert in_menu() == "26.0 ms query"
    browser.drag(*[point(browser, 1, 0.01)] * 2)
    assert in_menu() == "Slowest calls…"


def test_the_keyboard_reaches_every_call(show, browser):
    show(shop())
    browser('document.querySelectorAll("#slowest td button")[1].focus()')
    browser.press("Enter")
    assert focused(browser).startswith("Calls and events")
    assert browser.texts(".chosen p") == [
        "query", "26.0 ms, starting at 12.000000 ms", "key=7", "thread 72 of process 71"]
    browser.press("0")
    assert browser.texts(".chosen p") == []
    for key, name, start in [
            ("Right", "serve", "0 ns"), ("Up", "serve", "0 ns"), ("Down", "parse", "2.000000 ms"),
            ("Right", "query", "12.000000 ms"), ("Down", "parse", "14.000000 ms"),
            ("Down", "tick", "60.000000 ms"), ("Down", "parse", "50.000000 ms"),
            ("Right", "serve", "80.000000 ms"), ("Right", "serve", "80.000000 ms")]:
        browser.press(f"Arrow{key}", SHIFT)
        shown = browser.texts(".chosen p")
        assert shown[0] == name and shown[1].endswith(f"at {start}")
    browser.press("Enter")
    assert in_view(browser).startswith("26.6 ms")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_flame_graph_is_one_tab_stop_with_a_visible_focus(show, browser, scheme):
    show(shop(), scheme=scheme)
    browser('document.querySelector("#flame .reset").focus()')
    for key, label in [("Tab", "all calls"), ("ArrowDown", "serve"), ("ArrowDown", "query"),
                       ("ArrowRight", "parse, 8.00"), ("ArrowLeft", "query"), ("Tab", "Function"),
                       ("Back", "query"), ("Enter", "query"), ("ArrowUp", "serve")]:
        browser.press(*("Tab", SHIFT) if key == "Back" else [key])
        assert (focused(browser) or browser("document.activeElement.textContent")).startswith(label)
    assert "serve/parse" not in frames(browser)
    assert browser.texts("#flame .foot")[0].startswith("serve · 60.0")
    ring, fill = browser("""{ const style = getComputedStyle(document.activeElement);
        [style.outlineColor, style.backgroundColor].map(colour => d3.lab(colour).l) }""")
    assert abs(ring - fill) > 50


def test_the_wheel_scrolls_the_page(show, browser):
    show(shop(), height=500)
    browser.mouse("Wheel", *point(browser, 0, 0.5), deltaX=0, deltaY=120)
    assert browser("new Promise(done => scrollY ? done(true) : onscroll = () => done(true))")
    assert in_view(browser).startswith("100.0 ms")


def test_names_stay_in_a_narrow_window(show, browser):
    show(shop(), "--by=key", width=360)
    for table, name in ("functions", "serve"), ("slowest", "serve"), ("function-groups", str(2**64 - 1)):
        box = browser.box(f"#{table} td")
        assert browser(f"""{{ const table = document.querySelector("#{table} .table");
            table.scrollLeft = 10000;
            [table.scrollLeft > 150, document.elementFromPoint(40, {box["y"] + 9}).textContent] }}""") == [
                True, name]


def test_begin_takes_the_times_of_the_page(show, browser, sonde, build):
    folder, trace = sonde.new_trace(), Calls("step")
    starts = [0, 905, 1905, 12 * MS + 1, 61_000 * MS + 7]
    for start in starts:
        trace.call("step", start, 10 + starts.index(start), key=start)
    trace.done().write(build, folder)
    show(folder)

    def keys(*options):
        lines = sonde("view", folder, "-f", "json", "--event=step_entry", *options).stdout.splitlines()
        return [json.loads(line)["fields"]["key"] for line in lines]

    for time, start in zip(column(browser, "slowest", 3), reversed(starts), strict=True):
        pasted = f"\t{time}\n".replace(" ", "\u00a0").replace("\u00b5", "\u03bc")
        assert keys("--begin", time, "--end", pasted) == [start]
    assert browser("""{ getSelection().selectAllChildren(document.querySelectorAll("#slowest td button")[2]);
        const copy = new ClipboardEvent("copy", { clipboardData: new DataTransfer() });
        document.dispatchEvent(copy);
        getSelection().empty();
        copy.clipboardData.getData("text/plain") }""") == "1.905us"
    browser.click("#slowest td button", 1)
    assert keys(*browser.texts(".chosen code")[0].split()) == [12 * MS + 1]
    origin = browser.texts("#origin")[0].split(" · ")[0]
    for time in origin, "-1.5 ms", "~0 ns":
        assert keys("--begin", time) == starts
    for time in "05:33:00 UTC", "2026-12-25 07:33:00 +0200", "00:33-05:00":
        assert keys("--begin", time) == starts[-1:]
    assert "not a time" in sonde("view", folder, "--begin", "1 5 ms", status=1).stderr


def test_groups_with_several_keys_and_late_ones(show, browser):
    show(shop(), "--by=tid,key")
    assert column(browser, "function-groups", 2)[1:3] == ["tid=72 key=7", "tid=73 key=5"]
    trace = Calls()
    trace.made = [Event(time, 0, [20_000 if time == 3000 else min(time, 20_000)]) for time in range(21_000)]
    first = show(trace.done(), "--by=key")["events"][0]["groups"][0]
    assert first["partial"] and first["value"] == 20_000
    type_in(browser, "event-groups", "20000")
    assert column(browser, "event-groups", 3) == [f">={first['count']:,}"]
    assert browser.texts("#event-groups .note")[0].startswith(">= marks")


def test_skipped_hits_are_told(show, browser, sonde, build):
    report = show(sonde.record("--probe", "leaf", "--sample=3", "--", build("traces/three_ways.c")).trace)
    assert report["skipped"] == 7 - report["count"] > 0
    assert dict(zip(browser.texts("dt"), browser.texts("dd")))["Skipped"] == str(report["skipped"])
    assert browser.texts(".empty")[0].startswith(f"Skipped by --sample or --rate: {report['skipped']} hits")


def test_backtraces_in_details_groups_and_flame_graphs(show, browser, sonde, build):
    source = (PROGRAMS / "traces/three_ways.c").read_text().splitlines()
    helper, outer, main = (
        f"{name} at three_ways.c:{1 + next(i for i, line in enumerate(source) if f'LINE: {name}' in line)}"
        for name in ("helper", "outer", "main"))
    trace = sonde.record("--function", "leaf n $backtrace $caller", "--function", "outer $backtrace",
                         "--function", "other", "--probe", "short=leaf $backtrace[1] if n == 0",
                         "--", build("traces/three_ways.c", "-g", "-O0")).trace

    def weights():
        """For each stack from main() on, and each root."""
        return {re.sub(r".*/main\b", "main", path): weight for path, weight in browser(
            """document.querySelector(".frames button").node.descendants().slice(1).map(node => [
               node.ancestors().reverse().slice(1).map(above => above.data.name).join("/"), node.value])""")}

    report = show(trace, "--by=backtrace")
    total = {function["name"]: function["total_ns"] for function in report["functions"]}
    time = weights()
    # The time in other(), which has no backtrace, stays in outer(); that in leaf() counts once.
    assert time["main/outer"] == total["outer"] and time["main"] == total["outer"] + time["main/leaf"]
    assert time["main/leaf"] + time["main/outer/leaf"] + time["main/outer/helper/leaf"] == total["leaf"]
    browser('document.querySelector("#flame select").focus()')
    browser.press("ArrowDown")
    hits = weights()
    assert [hits[path] for path in ("leaf_entry", "outer_entry", "main/leaf", "main/outer/helper/leaf",
                                    "short/(callers not recorded)/leaf")] == [7, 3, 1, 3, 1]
    browser.press("ArrowDown")
    assert weights()["outer/other"] == total["other"]

    stacks = browser("""[...document.querySelectorAll("#function-groups .stack")]
                        .map(list => [...list.children].slice(1, 4).map(line => line.textContent))""")
    assert len(stacks) == 4 and [f"{helper} (inlined)", outer, main] in stacks
    browser('document.querySelector(".plot").focus()')
    # From the one event, to the first outer(), and to the first call inside that.
    for key in "Down", "Down", "Left", "Left", "Left", "Down":
        browser.press(f"Arrow{key}", SHIFT)
    name, _, fields, *_ = browser.texts(".chosen p")
    assert (name, fields) == ("leaf", f"n=2 caller=<{helper}>")
    assert browser.texts(".chosen li")[1:4] == [f"{helper} (inlined)", outer, main]
    show(trace, "--by=caller")
    assert f"<{helper} (inlined)>" in column(browser, "function-groups", 2)
