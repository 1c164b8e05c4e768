"""`sonde probe --events` reads from a file what its program registers when it runs."""
import json
import random

import pytest

from harness import PROGRAMS, ROOT, run
from linked_support import LINKED, open_bench

EXAMPLE = ROOT / "examples" / "tracepoints.c"
LISTING = """\
shop:closed(arg1: integer, arg2: string)  marker TRACE_DEBUG "%d orders, the last for %s"
shop:order(id: integer, item: string, size: enum, total: float)  tracepoint TRACE_INFO
"""


def described(events):
    return {event["name"]: (event["loglevel"], event["fields"]) for event in events}


def in_file(sonde, *target):
    return described(json.loads(sonde("probe", *target, "--events", "--json").stdout))


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"], ["-fuse-ld=lld", "-s"],
                                   ["-Wl,-z,pack-relative-relocs"], ["-shared", "-fPIC"]])
def test_however_the_file_is_linked(sonde, build, flags):
    assert sonde("probe", "-x", build(EXAMPLE, *LINKED, *flags), "--events").stdout == LISTING


def test_a_file_and_a_process_show_what_the_program_registers(sonde, build):
    with open_bench(sonde, build) as bench:
        sonde("daemon")
        program = bench.spawn()
        registered, = json.loads(sonde("list", "-u", "--json").stdout)["programs"]
        assert in_file(sonde, "-x", bench.app) == described(registered["tracepoints"])
        assert sonde("probe", "-p", program.pid, "--events", "*:alarm").stdout == (
            "com_example_app:alarm(reason: string)  tracepoint TRACE_ERR in app\n")


def test_an_lttng_ust_provider(sonde, build):
    provider = build("lttng/probes.c", "-O0", "-shared", "-fPIC", f"-I{PROGRAMS}/lttng", f"-I{ROOT}/include",
                     f"-I{ROOT}/include/sonde-lttng-ust", f"-L{ROOT}/build/src/lttng_ust",
                     f"-Wl,-rpath,{ROOT}/build/src/lttng_ust", "-lsonde-lttng-ust", *LINKED)
    with open_bench(sonde, build) as bench:
        sonde("daemon")
        sonde.env["LD_PRELOAD"] = str(provider)
        bench.spawn()
        del sonde.env["LD_PRELOAD"]
        registered, = json.loads(sonde("list", "-u", "--json").stdout)["programs"]
    providers = ("shop:", "com_example_odd:")
    wanted = described(event for event in registered["tracepoints"] if event["name"].startswith(providers))
    assert in_file(sonde, "-x", provider) == wanted and wanted["shop:numbers"][0] == 4


def test_a_damaged_file(sonde, build):
    whole = build(EXAMPLE, *LINKED)
    sections = [line.split("]")[-1].split() for line in run("readelf", "-SW", whole).stdout.splitlines()]
    places = [place for words in sections if words and words[0] in (".rela.dyn", ".data", ".data.rel.ro")
              for place in range(int(words[3], 16), int(words[3], 16) + int(words[4], 16))]
    chance = random.Random(6)
    said = ""
    for _ in range(40):
        content = bytearray(whole.read_bytes())
        for place in chance.sample(places, 12):
            content[place] = chance.randrange(256)
        (sonde.home / "damaged").write_bytes(content)
        result = sonde("probe", "-x", "./damaged", "--events", status=None)
        assert result.returncode in (0, 1)
        said += result.stderr
    assert "cannot be read: the file is damaged" in said
