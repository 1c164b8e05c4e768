"""`sonde view` and the live printer, on traces whose content is known."""
import json
import os
import pty
import random
import re
import subprocess
import time

import pytest

from harness import SONDE, parse_events, run
from made_traces import (BOOL, F32, F64, S32, START_WALL_NS, STRING, U8, U64, X64, Event, Trace,
                         counting, members, random_trace, rename_host)

END = ("enum", 1, 0, [(b"return", 0), (b"unwound", 1)])
ITEM = ("struct", members(label=("optional", STRING), sizes=("array", 2, U8)))
UTC = {"TZ": "UTC"}


def shop():
    trace = Trace(streams=2)
    trace.declare(0, "checkout_entry", members(id=S32, item=ITEM))
    trace.declare(1, "checkout_exit", members(retval=U64, duration_ns=U64, end=END))
    trace.declare(2, "price", members(total=F64, at=X64, paid=BOOL), context=members(procname=STRING))
    trace.declare(3, "tick_entry")
    trace.packet([Event(1000, 0, [-7, [(0, b"tea\x1b[2J"), [1, 2]]], tid=71),
                  Event(2000, 0, [8, [(2, b""), [3, 4]]], tid=71),
                  Event(3000, 2, [2.5, 0x7f3a10, True], [b"shop"], tid=71),
                  Event(4000, 1, [2**64 - 1, 48, 0], tid=71)])
    trace.packet([Event(3500, 3, pid=90, tid=91),
                  Event(3600, 0, [9, [(1, b"kett"), [5, 6]]], pid=90, tid=91)], stream=1)
    trace.packet([Event(2 * 10**9, 1, [212, 1_250_999, 1], tid=71)], lost=3)
    return trace


@pytest.fixture(scope="module")
def shop_folder(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    shop().write(build, folder)
    return folder


def times(result):
    return [event["elapsed_ns"] for event in parse_events(result.stdout) if event["name"] != "sonde:lost"]


@pytest.mark.parametrize("seed", range(10))
def test_any_event_is_printed_exactly_both_later_and_live(sonde, build, tmp_path, seed):
    trace = random_trace(random.Random(seed))
    trace.write(build, tmp_path / "trace")
    printed = {form: sonde("view", "--format", form, "trace").stdout for form in ("text", "json")}
    assert parse_events(printed["json"]) == trace.expected_json()
    assert printed["text"].count("\n") == len(trace.events)
    for form, text in printed.items():
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", text)
        assert trace.write(build, f"--live={form}").stdout == text
        subprocess.check_output([SONDE, "view", "--format", form, tmp_path / "trace"]).decode("utf-8")


def test_text_is_aligned_and_indented(sonde, shop_folder):
    assert sonde("view", shop_folder, env=UTC).stdout == """\
05:32:55.768536265  71  checkout_entry  id=-7 item={label="tea\\x1b[2J", sizes=[1, 2]}
05:32:55.768537265  71    checkout_entry  id=8 item={label=<bad address>, sizes=[3, 4]}
05:32:55.768538265  71      price         total=2.5 at=0x7f3a10 paid=true $ctx.procname="shop"
05:32:55.768538765  90/91  tick_entry
05:32:55.768538865  90/91  checkout_entry    id=9 item={label="kett"..., sizes=[5, 6]}
05:32:55.768539265  71       checkout_exit   retval=18446744073709551615 duration=48ns end=return
05:32:57.768535265  cpu0   sonde:lost        count=3
05:32:57.768535265  71     checkout_exit     retval=212 duration=1.25ms end=unwound
"""


def test_json_has_the_documented_form(sonde, shop_folder):
    assert sonde("view", shop_folder, "--format", "json").stdout.split("\n")[1] == (
        '{"time":"2026-12-25T05:32:55.768537265Z","elapsed_ns":2000,"name":"checkout_entry","domain":"user",'
        f'"host":{json.dumps(os.uname().nodename)},"cpu":0,"pid":71,"tid":71,"context":{{}},'
        '"fields":{"id":8,"item":{"label":null,"sizes":[3,4]}},"missing":{"item.label":"bad address"}}')


@pytest.mark.parametrize("arguments, expected", [
    (["--event", "*_exit"], [4000, 2 * 10**9]),
    (["--event", "price", "--event", "t?ck*"], [3000, 3500]),
    (["--pid", "90"], [3500, 3600]),
    (["--pid", "1,90", "--event", "check*"], [3600]),
    (["--begin", "3us", "--end", "3.6us"], [3000, 3500, 3600]),
    (["--begin", "1s"], [2 * 10**9]),
    (["--begin", "05:32:55.768539265"], [4000, 2 * 10**9]),
    (["--end", "2026-12-25T05:32:55.768537265Z"], [1000, 2000]),
    (["--end", "2026-12-25T07:32:55.768537264+02:00"], [1000]),
    (["--filter", "id < 0"], [1000]),
    (["--filter", "id == -7 || id >= 9"], [1000, 3600]),
    (["--filter", "id > 0", "--filter", "id < 9"], [2000]),
    (["--filter", "$retval >= 212"], [4000, 2 * 10**9]),
    (["--filter", "$retval:s64 >= 212"], [2 * 10**9]),
    (["--filter", "retval == 0xffffffffffffffff"], [4000]),
    (["--filter", "retval == -1"], [4000]),
    (["--filter", 'end == "unwound"'], [2 * 10**9]),
    (["--filter", "end == unwound && unwound == end"], [2 * 10**9]),
    (["--filter", "paid == true && at != NULL"], [3000]),
    (["--filter", "end == 0"], [4000]),
    (["--filter", 'item.label == "*e*t*"'], [3600]),
    (["--filter", 'item.label == "*e*t"'], []),  # The text that was cut after "kett" may end otherwise.
    (["--filter", 'item->label != "tea*"'], [3600]),
    (["--filter", '!(item.label < "l")'], [1000]),
    (["--filter", "item.sizes[1] & 4 != 0 && item.sizes[0] << 1 == 6"], [2000]),
    (["--filter", "total > 2 && total <= 2.5 && -total < 0 && paid"], [3000]),
    (["--filter", '$ctx.procname == "sh*"'], [3000]),
    (["--filter", "$ctx.vtid == 91 && $ctx.cpu_id == 1"], [3500, 3600]),
])
def test_selectors(sonde, shop_folder, arguments, expected):
    assert times(sonde("view", shop_folder, "--format", "json", *arguments, env=UTC)) == expected


@pytest.mark.parametrize("arguments, message", [
    (["--filter", "totl > 1"], "no event has the field 'totl'; nearest: total"),
    (["--filter", 'item.lable == ""'], "no event has the field 'item.lable'; nearest: label"),
    (["--filter", "item.sizes[2] == 1"], "no event has the field 'item.sizes[2]'"),
    (["--filter", "$ctx.nothing == 1"], "no event has the field '$ctx.nothing'"),
    (["--filter", 'id == "7"'], "compares text with a number"),
    (["--filter", "end == unwond"], "no event has the field 'unwond'"),
    (["--filter", "item == 1"], "name one of its parts"),
    (["--filter", "total & 1"], "'total' is not an integer"),
    (["--filter", "%rax == 1"], "needs the running program"),
    (["--filter", "id =="], "^"),
    (["--format", "xml"], "use text or json"),
    (["--pid", "7,x"], "not a process id"),
    (["--begin", "25:61"], "not a time"),
    (["--begin", "2s", "--end", "1s"], "is before"),
    (["/no/such/folder"], "No such file"),
    (["."], "no trace in ."),
    (["nameless"], "neither a folder nor a session"),
])
def test_bad_input(sonde, shop_folder, arguments, message):
    result = sonde("view", shop_folder, *arguments, status=1)
    assert message in result.stderr and not result.stdout


def test_a_glob_that_matches_nothing_is_remarked_on_and_losses_stay(sonde, shop_folder):
    result = sonde("view", shop_folder, "--event", "prise")
    assert "nearest: price" in result.stderr
    assert result.stdout.split()[2:] == ["sonde:lost", "count=3"]


def test_a_literal_beside_a_float_is_rounded_like_it(sonde, build, tmp_path):
    trace = Trace()
    trace.declare(0, "e", members(ratio=F32))
    trace.packet([Event(1, 0, [0.1]), Event(2, 0, [0.2])])
    trace.write(build, tmp_path)
    assert times(sonde("view", tmp_path, "--format=json", "--filter", "ratio == 0.1")) == [1]


def test_finding_and_merging_traces(sonde, build, tmp_path):
    assert "make one with 'sonde record'" in sonde("view", status=1).stderr
    home = tmp_path / "sonde-traces"
    for age, (name, count) in enumerate([("b-20261225-010101", 1), ("a-20261225-010102/ust/deep", 2),
                                         ("a-20261225-010101", 3)]):
        counting(count, wall_ns=START_WALL_NS + age).write(build, home / name)
        os.utime(home / name / "metadata", (1000 - age, 1000 - age))
    assert times(sonde("view", "--format=json")) == [0]
    assert times(sonde("view", "--format=json", "a")) == [0, 10]
    assert times(sonde("view", "--format=json", home, "b")) == [0, 1, 2, 11, 12, 22]


def test_several_hosts(sonde, build, tmp_path):
    for number, host in enumerate(["web1", "database"]):
        trace = Trace(wall_ns=START_WALL_NS + number)
        trace.declare(0, "f_entry")
        trace.declare(1, "f_exit", members(duration_ns=U64))
        trace.packet([Event(0, 0), Event(10, 1, [10])], lost=number)
        trace.write(build, tmp_path / "all" / host)
        rename_host(tmp_path / "all" / host, host)
    assert [line[20:] for line in sonde("view", "all").stdout.splitlines()] == [
        "web1      71/72  f_entry",
        "database  cpu0   sonde:lost  count=1",
        "database  71/72  f_entry",
        "web1      71/72  f_exit   duration=10ns",
        "database  71/72  f_exit   duration=10ns"]
    events = parse_events(sonde("view", "-f", "json", "all", "--host=w*").stdout)
    assert [event["host"] for event in events] == ["web1"] * 2
    result = sonde("view", "all", "--host", "web2")
    assert not result.stdout and "no host in the trace matches 'web2'" in result.stderr
    assert "web1" not in sonde("view", "all/web1").stdout


def test_packets_outside_the_times_are_not_read(sonde, build, tmp_path):
    counting(3000).write(build, tmp_path / "trace")
    data = bytearray((tmp_path / "trace" / "cpu0").read_bytes())
    data[PACKET - 30] = data[3 * PACKET - 30] = 9  # no such event
    (tmp_path / "trace" / "cpu0").write_bytes(data)
    assert sonde("view", "trace", status=1).stderr.count("damaged") == 2
    assert times(sonde("view", "-f", "json", "trace", "--begin=15us", "--end=15010ns")) == [15000, 15010]


def test_a_progress_bar_comes_after_a_second_unless_output_could_mix_with_it(build, tmp_path):
    counting(30000).write(build, tmp_path / "trace")
    jobs = []
    for command in ["export", "-f", "perfetto", "-o", "/proc/self/fd/1"], ["view"]:
        ours, theirs = pty.openpty()
        process = subprocess.Popen([SONDE, *command, tmp_path / "trace"], stdout=subprocess.PIPE,
                                   stderr=theirs, env={"TERM": "xterm"})
        assert process.stdout.read(1)
        jobs.append((process, ours, theirs))
    time.sleep(1)  # Both wait for their pipes. Any longer will do too.
    shown = []
    for process, ours, theirs in jobs:
        process.communicate()
        os.write(theirs, b"end")
        shown.append(b"")
        while not shown[-1].endswith(b"end"):
            shown[-1] += os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
    assert re.fullmatch(rb"(\r\x1b\[Kreading the trace[^\r\n]*)+\r\x1b\[Kend", shown[0])
    assert re.search(rb"\[#+-*\] +\d+%", shown[0]) and shown[1] == b"end"


def test_live_events_come_at_each_advance(build):
    trace = Trace(streams=2)
    trace.declare(0, "early")
    trace.packet([Event(10, 0), Event(30, 0), Event(50, 0)])
    trace.packet([Event(20, 0)], stream=1)
    trace.advance(30)
    trace.declare(1, "late")
    trace.packet([Event(40, 1)], stream=1)
    trace.packet([Event(60, 1)])
    trace.advance(55)
    lines = trace.write(build, "--live=json").stdout.splitlines()
    assert [line if line == "mark" else json.loads(line)["elapsed_ns"] for line in lines] == \
        [10, 20, 30, "mark", 40, 50, "mark", 60]


@pytest.mark.parametrize("refusal, is_coloured", [("", True), ("1", False)])
def test_colour_on_a_terminal(shop_folder, refusal, is_coloured):
    ours, theirs = pty.openpty()
    subprocess.run([SONDE, "view", shop_folder], stdout=theirs, check=True,
                   env={"TERM": "xterm", "NO_COLOR": refusal})
    assert (b"\x1b[" in os.read(ours, 4096)) == is_coloured
    os.close(ours)
    os.close(theirs)


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(build, tmp_path):
    counting(20000).write(build, tmp_path)
    result = run("bash", "-o", "pipefail", "-c", '"$0" view "$1" | head -n 1', SONDE, tmp_path)
    assert result.stdout.endswith("n=0\n") and not result.stderr
    assert "No space left" in run("sh", "-c", '"$0" view "$1" >/dev/full', SONDE, tmp_path, status=1).stderr


PACKET_START = 76
PACKET = PACKET_START + 26 + 999 * 10  # of counting()


@pytest.mark.parametrize("damage, offset, lacking", [
    (lambda data: data[:2 * PACKET + PACKET_START + 26 + 13], 2 * PACKET + PACKET_START + 36,
     range(2002, 30000)),
    (lambda data: data[:2 * PACKET + 9], 2 * PACKET, range(2000, 30000)),
    (lambda data: data[:PACKET] + b"\0" + data[PACKET + 1:], PACKET, range(1000, 2000)),
    (lambda data: data[:PACKET + 5] + bytes([~data[PACKET + 5] & 255]) + data[PACKET + 6:], PACKET,
     range(1000, 2000)),
    (lambda data: data[:PACKET - 30] + b"\x09" + data[PACKET - 29:], PACKET - 30, range(997, 1000)),
    (lambda data: data[:PACKET - 30] + bytes(30) + data[PACKET:], PACKET - 30, range(997, 1000)),
    (lambda data: data[:PACKET] + b"junk" * 50000 + data[PACKET:], PACKET, []),
])
def test_damage_is_named_and_the_rest_is_read(sonde, build, tmp_path, damage, offset, lacking):
    counting(30000).write(build, tmp_path / "trace")
    stream = tmp_path / "trace" / "cpu0"
    stream.write_bytes(damage(stream.read_bytes()))
    result = sonde("view", "trace", status=1)
    assert re.fullmatch(f"sonde: trace/cpu0: damaged at offset {offset}: .*\n", result.stderr)
    assert re.findall(r"n=(\d+)", result.stdout) == [str(n) for n in range(30000) if n not in lacking]


def test_cut_metadata_keeps_the_declarations_before(sonde, build, tmp_path):
    counting(3).write(build, tmp_path / "trace")
    with open(tmp_path / "trace" / "metadata", "a") as metadata:
        metadata.write('event { name = "cu')
    result = sonde("view", "--format=json", "trace", status=1)
    assert "trace/metadata: damaged at offset" in result.stderr and times(result) == [0, 10, 20]


def test_a_later_layout_is_refused_and_unknown_keys_are_not(sonde, build, tmp_path):
    counting(1).write(build, tmp_path / "trace")
    metadata = tmp_path / "trace" / "metadata"
    metadata.write_text(metadata.read_text().replace("env {", 'env { novelty = "x";'))
    assert len(sonde.events("trace")) == 1
    metadata.write_text(metadata.read_text().replace("sonde_layout = 1", "sonde_layout = 2"))
    assert "use a newer one" in sonde("view", "trace", status=1).stderr


def test_random_damage_never_crashes(sonde, build, tmp_path):
    chance = random.Random(1)
    random_trace(chance, streams=1, classes=8).write(build, tmp_path / "trace")
    for attempt in range(120):
        path = tmp_path / "trace" / ("metadata", "cpu0")[attempt % 2]
        intact = path.read_bytes()
        data = bytearray(intact)
        for _ in range(chance.choice([1, 1, 10])):
            at, source = chance.randrange(len(data)), chance.randrange(len(data))
            junk = chance.choice([chance.randbytes(1), data[source:source + 9]])
            data[at:at + chance.choice([1, 1, 9])] = junk
        path.write_bytes(data)
        result = sonde("view", "--format=json", "trace", status=None)
        # Damage to the mark of the close leaves a trace like a killed recorder's, which is no error.
        errors = [line for line in result.stderr.splitlines() if "it was not closed" not in line]
        assert result.returncode == bool(errors)
        parse_events(result.stdout)
        path.write_bytes(intact)


def test_an_error_message_cannot_command_the_terminal(sonde):
    """U+009B begins a terminal's command just as ESC [ does."""
    assert "no\\x1b\\u009b2J" in sonde("view", "./no\x1b\x9b2J", status=1).stderr
