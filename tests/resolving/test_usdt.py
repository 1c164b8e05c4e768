"""USDT probes, through --event."""
import json
import re
import shlex
import signal
import struct

import pytest

from harness import ROOT, Running, run

PROGRAM = "x86_64_usdt.c"


def fields(events, name):
    return [event["fields"] for event in events if event["name"] == name]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-no-pie", "-fno-pie"]])
@pytest.mark.parametrize("interpret", ["0", "1"])
def test_every_form_of_operand(sonde, build, flags, interpret):
    events = sonde.record("--event", "shop:*", "--", build(PROGRAM, *flags),
                          env={"SONDE_INTERPRET": interpret}).events
    prices = [-0.5, 0.5, 1.5, 2.5]
    if b"8f@" not in build(PROGRAM, *flags).read_bytes():  # an older <sys/sdt.h> calls a double an integer
        prices = struct.unpack("4Q", struct.pack("4d", *prices))
    sales = fields(events, "shop:sale")
    assert [(sale["arg1"], sale["arg3"]) for sale in sales] == [*zip(range(-1, 3), prices)]
    [forms] = [event for event in events if event["name"] == "shop:forms"]
    assert list(forms["fields"].values()) == [-12, -1, 0x1234, 13, -99, 0x34, 0x1234, 77, 11, None, None, 1]
    assert forms["missing"] == {"arg10": "bad address", "arg11": "unsupported"}
    assert fields(events, "shop:tight") == [{"arg1": 1, "arg2": 2}]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-O0"]), ("gcc", ["-O2"]), ("gcc", ["-O2", "-no-pie", "-fno-pie"]), ("clang", ["-O2"])])
def test_every_form_of_intel_operand(sonde, build, compiler, flags):
    program = build("x86_64_usdt_intel.c", "-masm=intel", *flags, compiler=compiler)
    events = sonde.record("--event", "shop:*", "--", program).events
    assert {event["name"][5:]: list(event["fields"].values()) for event in events} == {
        "compiled": [1, -12, 11, 13, -3, 2.5, 77, -7], "constants": [5, -6],
        "gcc": [-12, -1, 0x1234, 13, -99, 0x34, 1, 77, 11, None, None],
        "clang": [-12, 13, 13, -99, 77, 11]}


def test_addresses_of_symbols_in_intel_syntax(sonde, build):
    program = build("x86_64_usdt_intel.c", "-masm=intel", "-DADDRESSES")
    [event] = sonde.record("--event", "shop:addresses", "--", program).events
    table, third, same = event["fields"].values()
    assert (third, same) == (table + 8, table)


def test_a_bare_number_is_read_as_its_neighbours_are(sonde, build, tmp_path):
    def first_argument(*notes):
        source = tmp_path / f"{len(list(tmp_path.iterdir()))}.c"
        source.write_text("#include <sys/sdt.h>\nint main(void) { " + " ".join(
            f"__asm__(STAP_PROBE_ASM(shop, n{i}, {note}));" for i, note in enumerate(notes)) + " }")
        [event] = sonde.record("--event", "shop:n0", "--", build(source)).events
        return event["fields"]["arg1"], event.get("missing")

    assert first_argument("4@16 8@rax", "8@%rax") == first_argument("4@16", "8@rax") == (16, None)
    assert first_argument("4@16", "8@%rax") == (None, {"arg1": "bad address"})
    assert first_argument("4@16", "8@%rax", "8@rax") == (None, {"arg1": "unsupported"})


def test_filters_name_the_arguments(sonde, build):
    result = sonde.record("--event", "shop:sale", "--filter", 'arg1 >= 0 && arg2:string == "t*"', "--",
                          build(PROGRAM))
    assert [sale["arg1"] for sale in fields(result.events, "shop:sale")] == [1, 2]
    refused = sonde("record", "--event", "shop:sale", "--filter", "agr1 > 0", "--", build(PROGRAM),
                    status=125)
    assert "agr1" in refused.stderr


def test_a_name_that_matches_nothing_says_so(sonde, build):
    assert "no event has such a name" in sonde.record("--event", "shop:sael", "--", build(PROGRAM)).stderr


def test_a_semaphore_is_lowered_again_also_after_a_kill(sonde, build):
    with Running(build(PROGRAM), "wait") as program:
        assert program.ask("") == "0"
        for ending, status in (signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 0):
            with sonde.start("trace", "--event", "shop:sale", "-p", program.pid) as tracer:
                assert program.ask("") == "1"
                printed = tracer.finish(ending, status)[0]
        assert printed.count("shop:sale") == 1
        assert program.ask("") == "0"


def test_the_manuals_python_example(sonde):
    page = (ROOT / "docs" / "usdt.md").read_text()
    words = shlex.split(re.search(r"^    sonde (trace .*python3.*)", page, re.MULTILINE)[1])
    imports = run(*words[words.index("--") + 1:], env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    expected = len(re.findall(r"\| +json\S*$", imports, re.MULTILINE))
    assert sonde(*words).stdout.count("python:import__find__load__start") == expected > 1


def test_python_collections(sonde):
    script = "import gc, sys\nfor _ in range(25): gc.collect(1); sys.audit('marked')"
    result = sonde.record("--event", "python:audit", "--filter", 'arg1:string == "marked"',
                          "--event", "python:gc__start", "--filter", "arg1 == 1", "--",
                          "/usr/bin/python3", "-S", "-c", script)
    assert len(fields(result.events, "python:audit")) == 25
    assert fields(result.events, "python:gc__start") == [{"arg1": 1}] * 25


def test_libstdcxx_exceptions(sonde, build, tmp_path):
    source = tmp_path / "throws.cc"
    source.write_text("int main() { for (int i = 0; i < 7; i++) try { throw i; } catch (int) {} }")
    events = sonde.record("--event", "libstdcxx:*", "--", build(source)).events
    assert [event["name"] for event in events] == ["libstdcxx:throw", "libstdcxx:catch"] * 7


def test_the_events_of_a_file_are_listed(sonde, build):
    listing = sonde("probe", "-x", build(PROGRAM), "--events", "shop:s*").stdout
    assert listing == "shop:sale(arg1, arg2, arg3)  usdt\n"
    listed = json.loads(sonde("probe", "-x", build(PROGRAM), "--events", "--json").stdout)
    assert [event["name"] for event in listed] == ["shop:forms", "shop:sale", "shop:tight"]
