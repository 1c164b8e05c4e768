"""Fetches and filters within an --event, and the advice for a name that is misspelt."""
import pytest

from harness import Running
from linked_support import LINKED

PROGRAM = "x86_64_usdt.c"
TRACEPOINTS = "traces/callbacks.c", "-DLINKED", *LINKED


def recorded(events):
    return [(event["name"], event["fields"]) for event in events]


@pytest.mark.parametrize("interpret", ["0", "1"])
def test_arguments_take_types_and_filters(sonde, build, interpret):
    sale = 'shop:sale $arg1 label=arg2:string +1(arg2):u8[2] table if label == "t*"'
    events = sonde.record("--event", sale, "--filter", "arg1 > 0", "--event", "shop:tight if arg2 == 2",
                          "--", build(PROGRAM, "-g"), env={"SONDE_INTERPRET": interpret}).events
    assert recorded(events) == [
        *[("shop:sale", {"arg1": n, "label": "tea", "arg2": list(b"ea"), "table": [10, 11, -12, 13]})
          for n in (1, 2)], ("shop:tight", {"arg1": 1, "arg2": 2})]


def test_arguments_as_structs_buffers_and_expressions(sonde, build, tmp_path):
    source = tmp_path / "order.c"
    source.write_text("""#include <sys/sdt.h>
        struct order { int id; const char *item; } order = { 7, "kettle" };
        int main(void) { STAP_PROBE3(shop, order, &order, order.item, 3); }""")
    event = "shop:order order=*(struct order *)arg1 start=arg2:text[arg3] twice=(2 * arg3) if order.id == 7"
    assert recorded(sonde.record("--event", event, "--", build(source, "-g")).events) == [
        ("shop:order", {"order": {"id": 7, "item": "kettle"}, "start": "ket", "twice": 6})]


def test_a_glob_records_what_each_event_has(sonde, build):
    events = sonde.record("--event", "shop:[ft]* fourth=arg4", "--", build(PROGRAM)).events
    assert recorded(events) == [("shop:forms", {"fourth": 13}), ("shop:tight", {"fourth": None})]
    assert events[1]["missing"] == {"fourth": "not in scope"}


@pytest.mark.parametrize("option, text, said", [
    ("--event", "shop:tight arg3", "shop:tight has 2 arguments, and so no arg3"),
    ("--event", "shop:tight $arg3", "shop:tight has 2 arguments, and so no arg3"),
    ("--event", "shop:sale label=arg2:string if lable", "nearest: label"),
    ("--event", "shop:sale a=arg1 a=arg2", "two fields are named 'a'"),
    ("--syscall", "openat filename:string", "use a kernel probe on GROUP:EVENT")])
def test_a_wrong_fetch_is_refused(sonde, build, option, text, said):
    assert said in sonde("trace", option, text, "--", build(PROGRAM), status=125).stderr


def test_a_tracepoint_takes_a_filter_and_no_fetches(sonde, build):
    command = "--", build(*TRACEPOINTS), "own"
    events = sonde.record("--event", 'app:take if right == "qs*"', *command).events
    assert [event["fields"]["right"] for event in events] == ["qsort"]
    assert "takes no fetches" in sonde("trace", "--event", "app:take right", *command, status=125).stderr
    result = sonde.record("--event", "app:* right", *command)
    assert not result.events and "takes no fetches" in result.stderr.splitlines()[0]


def test_a_misspelt_event_gets_its_nearest_names_at_once(sonde, build):
    with Running(build(PROGRAM), "wait") as program:
        assert program.ask("") == "0"
        with sonde.start("trace", "--event", "shop:sael", "--event", "shops:*", "--event", "plugin:loaded",
                         "--", build(PROGRAM), "wait") as tracer:
            assert [tracer.stderr.readline(), tracer.stderr.readline()] == [
                "sonde: no event matches 'shop:sael' so far; nearest: shop:sale\n",
                "sonde: no event matches 'shops:*' so far; nearest: shop:*\n"]
            assert "so far" not in tracer.finish()[1]
        said = sonde("trace", "--event", "shop:sael", "--duration", "1ms", "-p", program.pid).stderr
        assert said.index("nearest: shop:sale") < said.index("sonde: tracing")
    said = sonde("trace", "--event", "app:tkae", "--", build(*TRACEPOINTS)).stderr
    assert said.startswith("sonde: no event matches 'app:tkae' so far; nearest: app:take\n")


def test_in_a_session(sonde, build):
    with Running(build(PROGRAM), "wait") as program:
        assert program.ask("") == "0"
        enable = "enable-event", "-u", f"--pid={program.pid}"
        sonde("create", "shop", "-o", sonde.home / "trace")
        assert "nearest: shop:sale" in sonde(*enable, "shop:sael").stderr
        refused = sonde(*enable, "shop:sale arg4", status=None)
        assert refused.returncode and "no arg4" in refused.stderr
        sonde(*enable, 'later:order,shop:sale label=arg2:string if label != "a,b"')
        assert 'shop:sale label=arg2:string if label != "a,b"' in sonde("list", "shop").stdout
        sonde("start")
        assert program.ask("") == "1"
        sonde("disable-event", "-u", "shop:sale")
        assert program.ask("") == "0"
        sonde("destroy")
    assert recorded(sonde.events(sonde.home / "trace")) == [("shop:sale", {"label": "tea"})]
