"""Traces as other producers may write them: all of CTF 2, and the corners of CTF 1.8."""
import json
import os
import random
import re
import struct

import pytest

from bench.lttng import LttngSession
from harness import parse_events, run
from made_ctf2 import (EVERY_CLASS, EVERY_FIELD, FIELDS, LENGTH, leb128, of, one_class, sequence_of,
                       structure, unsigned)
from made_traces import random_trace

MAGIC = struct.pack("<I", 0xc1fc1fc1)


def write(sonde, metadata, **streams):
    folder = sonde.home / "trace"
    folder.mkdir(exist_ok=True)
    if isinstance(metadata, list):
        metadata = sequence_of(metadata)
    (folder / "metadata").write_bytes(metadata if isinstance(metadata, bytes) else metadata.encode())
    for name, data in streams.items():
        (folder / name).write_bytes(data)


def test_every_field_class_of_ctf_2(sonde):
    write(sonde, EVERY_CLASS, stream=EVERY_FIELD * 2)
    events = sonde.events("trace")
    assert [event["fields"] for event in events] == [{name: field[2] for name, field in FIELDS.items()}] * 2
    assert events[0]["missing"] == {"absent": "absent"}


def test_roles_clocks_and_packetized_metadata_of_ctf_2(sonde):
    fragments = [
        of("preamble", version=2),
        of("trace-class", environment={"hostname": "far"}, packet_header_field_class=structure(
            m=unsigned(32, "packet-magic-number"), s=unsigned(8, "data-stream-class-id"))),
        of("clock-class", id="other", frequency=1),
        of("clock-class", id="c", frequency=1000, offset_from_origin={"seconds": 60, "cycles": 1}),
        of("data-stream-class", id=3, default_clock_class_id="c", packet_context_field_class=structure(
            size=unsigned(16, "packet-content-length", "packet-total-length"), cpu_id=unsigned(8),
            begin=unsigned(16, "default-clock-timestamp"),
            gone=unsigned(8, "discarded-event-record-counter-snapshot")),
           event_record_header_field_class=structure(
               id=unsigned(8), kind=unsigned(8, "event-record-class-id"),
               t=of("variable-length-unsigned-integer", roles=["default-clock-timestamp"]))),
        of("event-record-class", id=5, data_stream_class_id=3, name="tick")]
    text = "".join(f"\x1e{json.dumps(fragment)}" for fragment in fragments).encode()
    packets = b"".join(struct.pack("<I20xII3xBB3xI", 0x75d11d57, 8 * (44 + len(part)), 8 * (50 + len(part)),
                                   2, 0, 352)
                       + part + bytes(6) for part in (text[:99], text[99:]))
    write(sonde, packets,
          stream=b"".join(MAGIC + struct.pack("<BHBHB", 3, 8 * 14, 1, begin, lost) + b"\x09\x05\x02"
                          for begin, lost in [(127, 0), (256, 4)]))
    assert [(event["name"], event["time"][14:23], event["cpu"],
             event["host"]) for event in sonde.events("trace")] == [
        ("tick", "01:00.131", 1, "far"), ("tick", "01:00.259", 1, "far"),
        ("sonde:lost", "01:00.259", 1, "far")]


@pytest.mark.parametrize("metadata, stream, said", [
    ([of("preamble", version=3)], b"", "unsupported at offset 1: .*version 3"),
    ([of("preamble", version=2, extensions={"acme": {"zip": {}}})], b"", "unsupported .*'acme'"),
    (one_class(structure(n=of("variable-length-unsigned-integer"))), leb128(1 << 64),
     "unsupported .*64 bits"),
    (one_class(structure(n=of("static-length-array", length=1 << 21, element_field_class=unsigned(1)))),
     bytes(1 << 18), "unsupported .*a million"),
    (struct.pack("<I20xII5B", 0x75d11d57, 296, 296, 1, 0, 0, 1, 8), b"", "unsupported .*compressed"),
    (one_class(structure(n="lacking")), b"", "damaged .*unknown alias 'lacking'"),
    (one_class(structure(b=of("dynamic-length-blob", length_field_location=LENGTH))), b"x", "damaged .*'n'"),
    ('\x1e{"type": "preamble", "version": 2}\x1e{"type": "cl', b"", "damaged at offset 36: it ends inside")],
    ids=["version", "extension", "integer", "array", "compressed", "alias", "location", "cut"])
def test_unsupported_is_told_from_damaged(sonde, metadata, stream, said):
    write(sonde, metadata, stream=stream)
    result = sonde("report", "trace", status=1)
    assert run("grep", "-c", said, input=result.stderr).stdout == "1\n"
    assert ("damaged" in result.stdout + result.stderr) == said.startswith("damaged")
    assert "; 0 lost\n" not in result.stdout


def test_the_corners_of_tsdl(sonde):
    write(sonde, "\ufeff" + r"""/* CTF 1.8 */
        typealias integer { size = 8; } := unsigned char, byte;
        typealias integer { size = 16; base = p; } := const unsigned char * const;
        struct first { byte a; } struct second { struct first inner; }
        struct { byte b; } typedef third;;
        trace { major = 1; minor = 8; byte_order = le; uuid = "00000000-0000-0000-0000-000000000001";
                packet.header := struct { byte uuid[16]; }; };
        env { rows = (2); letter = 'x'; hostname = L"caf\u00e9"; };
        callsite { name = "e"; line = 3; };
        event { name = e; future := integer { size = 1; }; fields := struct {
            enum : byte { quote = '\'', range = 'a' ... +('z'), other = -(-1) } letter;
            struct second const nested;
            third (rows)[env.rows];
            unsigned char *pointer;
            byte low:3, high:5;
            floating_point { exp_dig = 5; mant_dig = 11; } half;
            integer { size = 128; } wide;
            struct { byte n; } box;
            byte items[box->n];
            struct first align(16) last;
        }; };""".replace("\n", "\r\n") + "\0",
          stream=bytes(16) + b"q\1\2\3\x34\x12\xf9" + struct.pack("<e",
                                                                  -1.5) + b"\5" + bytes(15) + b"\1\7\0\x08")
    event, = sonde.events("trace")
    assert (event["host"], event["fields"]) == ("café", {
        "letter": "range", "nested": {"inner": {"a": 1}}, "rows": [{"b": 2}, {"b": 3}], "pointer": "0x1234",
        "low": 1,
        "high": 31, "half": -1.5, "wide": "0x" + "5".zfill(32), "box": {"n": 1}, "items": [7],
        "last": {"a": 8}})


NUMBERED = """typealias integer { size = 8; } := u8; typealias integer { size = 64; align = 8; } := u64;
    trace { byte_order = le; uuid = "00000000-0000-0000-0000-000000000001";
            packet.header := struct { u8 stream_instance_id; }; };
    stream { packet.context := struct { u8 packet_size; u8 packet_seq_num; };
             event.header := struct { u64 timestamp; }; };
    event { name = e; };"""


@pytest.mark.parametrize("first, second, holes", [
    ([254, 255, 0], [], []), ([3, 4], [5], []), ([0, 0], [], []),
    ([0, 3], [4], ["a lacks 2 packets before number 3"]),
    ([0, 1], [3], ["b lacks 1 packet before number 3"])])
def test_missing_packets_are_a_loss(sonde, first, second, holes):
    write(sonde, NUMBERED, **{name: b"".join(struct.pack("<BBBQ", 0, 88, number, 1) for number in numbers)
                              for name, numbers in [("a", first), ("b", second)]})
    result = sonde("report", "trace")
    assert [line.split("trace/")[1].split(",")[0] for line in result.stderr.splitlines()] == holes
    assert ("an unknown number lost" if holes else "; 0 lost") in result.stdout


def test_time_that_goes_back_is_named(sonde):
    write(sonde, NUMBERED,
          a=b"".join(struct.pack("<BBBQ", 0, 88, *packet) for packet in enumerate([50, 20, 30])))
    result = sonde("view", "trace")
    assert result.stdout.count("\n") == 3 and "trace/a: time goes back by 30 ns at offset 14" in result.stderr


@pytest.mark.parametrize("seed", range(3))
def test_any_trace_of_sondes_reads_the_same_as_ctf_2(sonde, build, seed):
    trace = random_trace(random.Random(seed))
    trace.write(build, sonde.home / "trace", env={"TRACE_FORMAT": "ctf-2"})
    fragments = [json.loads(text) for text in (sonde.home / "trace/metadata").read_text().split("\x1e")[1:]]
    assert fragments[0]["version"] == 2 and sonde.events("trace") == trace.expected_json()


def test_a_recording_as_ctf_2_keeps_its_notes(sonde, build):
    command = ["--function", "leaf size $backtrace", "--", build("traces/callers.c", "-g")]
    results = [sonde.record("--trace-format", name, *command) for name in ("ctf-1.8", "ctf-2")]
    old, new = (sorted((event["name"], [frame["function"] for frame in event["fields"].get("backtrace", [])])
                       for event in result.events) for result in results)
    assert old == new and "parse" in new[0][1] and not sonde("view", results[1].trace).stderr
    metadata = results[1].trace / "metadata"
    metadata.write_text(metadata.read_text().rpartition("\x1e")[0])
    assert "was not closed" in sonde("view", results[1].trace).stderr
    assert "ctf-1.8 or ctf-2" in sonde("record", "--trace-format=2", *command, status=125).stderr


@pytest.mark.parametrize("helper", ["cyg-profile", "cyg-profile-fast"])
def test_instrumented_functions_are_calls(sonde, build, tmp_path, helper):
    program = build("traces/callers.c", "-finstrument-functions")
    with LttngSession(tmp_path, ["lttng_ust_cyg_profile*", "lttng_ust_statedump:*"],
                      ["vpid", "vtid"]) as session:
        preload = f"liblttng-ust-fork.so.1 liblttng-ust-{helper}.so.1"
        run(*session.prefix, "env", f"LD_PRELOAD={preload}", program, env=session.environment)
    report, = parse_events(sonde("report", "--json", session.trace).stdout)
    calls = {function["name"]: function["calls"] for function in report["functions"]}
    assert calls.items() >= {"leaf": 8, "inner": 6, "parse": 6, "render": 2, "on_signal": 1}.items()
    sonde("export", "--format=perfetto", "-o", "calls", session.trace)
    assert b"on_signal" in (sonde.home / "calls").read_bytes()


def read_by_babeltrace(folder):
    """The time and the rest of each event, as the program prints them; its Python module may lack CTF 2."""
    result = run("babeltrace2", "--clock-gmt", "--clock-date", "--no-delta", folder)
    assert not re.sub(r"WARNING: Tracer discarded \d+ events? between .*\n", "", result.stderr)
    return [(f"{day}T{time}Z", rest)
            for day, time, rest in re.findall(r"^\[(\d{4}-\S+) (\S+)\] (.*)", result.stdout, re.MULTILINE)]


def test_what_this_systems_lttng_writes(sonde, tmp_path):
    """That is CTF 2 from LTTng 2.15 on."""
    with LttngSession(tmp_path, ["lttng_ust_*"], ["vpid", "procname"]) as session:
        run(*session.prefix, "env", "LD_PRELOAD=liblttng-ust-libc-wrapper.so.1", "ls",
            env=session.environment)
    events = sonde.events(session.trace)
    assert any(event["name"] == "lttng_ust_libc:malloc" for event in events)
    for event, (time, rest) in zip(events, read_by_babeltrace(session.trace), strict=True):
        assert time == event["time"] and f" {event['name']}: " in rest and f"vpid = {event['pid']}," in rest
        for name, value in event["fields"].items():
            if name != "build_id":
                assert re.search(f'{name} = "?{re.escape(str(value))}"?[, ]', rest, re.IGNORECASE)


def check_babeltrace_reads_ctf_2(sonde, build):
    for seed in range(3):
        trace = random_trace(random.Random(seed))
        trace.write(build, sonde.home / str(seed), env=os.environ | {"TRACE_FORMAT": "ctf-2"})
        assert [time for time, _ in read_by_babeltrace(sonde.home / str(seed))] == [
            event["time"] for event in trace.expected_json() if event["name"] != "sonde:lost"]
    trace = sonde.record("--trace-format=ctf-2", "--function", "leaf size $backtrace", "--",
                         build("traces/callers.c", "-g")).trace
    assert sum(" leaf_entry: " in rest and "size = 100," in rest for _,
               rest in read_by_babeltrace(trace)) == 6


# Debian 12 has babeltrace 2.0, so `make test-systems` is what runs this.
if not run("babeltrace2", "--version").stdout.startswith("Babeltrace 2.0"):
    test_babeltrace_reads_ctf_2 = check_babeltrace_reads_ctf_2
