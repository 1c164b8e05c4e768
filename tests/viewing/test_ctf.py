"""The CTF writer and reader, held against babeltrace2 and LTTng."""
import concurrent.futures
import math
import random
import re
import resource
import struct

import bt2
import pytest

from babeltrace import read_with_babeltrace
from bench.common import PROGRAMS
from bench.lttng import LttngSession
from harness import run
from made_traces import (REASONS, START, START_WALL_NS, STRING, U32, Event, Trace, as_text, iso_time, members,
                         random_trace)


def unescaped(name):
    return re.sub(rb"_x([0-9a-f]{2})_", lambda match: bytes([int(match[1], 16)]), name.encode()).strip(b"\0")


def raw(text):
    return text.encode(errors="surrogateescape")


def check_field(kind, value, field):
    match kind:
        case ("integer", *_) | ("bool",):
            assert int(field) == value
        case ("enum", _, _, names):
            assert int(field) == value
            labels = [name for name, known in names if known == value]
            assert not labels or list(map(raw, field.labels)) == labels
        case ("float", _):
            assert float(field) == value or math.isnan(value) and math.isnan(float(field))
        case ("string",):
            assert raw(str(field)) == value
        case ("array", _, element):
            for item, part in zip(value, field, strict=True):
                check_field(element, item, part)
        case ("struct", fields):
            parts = [(name, part) for name, part in (field or {}).items() if name != "sonde_context"]
            for (name, member), item, (shown, part) in zip(fields, value, parts, strict=True):
                assert unescaped(shown) == name
                check_field(member, item, part)
        case ("optional", element):
            assert field["status"].labels == [REASONS[value[0]].replace(" ", "_")]
            if value[0] < 2:
                check_field(element, value[1], field["value"].selected_option)


@pytest.mark.parametrize("seed", range(8))
def test_babeltrace_reads_every_value_with_no_warning(build, tmp_path, seed):
    trace = random_trace(random.Random(seed))
    trace.write(build, tmp_path)
    warnings = run("babeltrace2", tmp_path).stderr
    assert re.sub(r"WARNING: Tracer discarded \d+ events? between .*\n", "", warnings) == ""
    messages, lost = read_with_babeltrace(tmp_path)
    assert lost == sum(trace.lost)
    events = [(stream, event) for stream, event in trace.in_order() if isinstance(event, Event)]
    for (stream, event), message in zip(events, messages, strict=True):
        name, context, fields = trace.classes[event.id]
        assert raw(message.event.name) == name
        assert message.default_clock_snapshot.ns_from_origin == START_WALL_NS + event.time
        assert message.event.packet.context_field["cpu_id"] == stream
        payload = message.event.payload_field
        check_field(fields, event.values, payload)
        check_field(context, event.context,
                    payload.get("sonde_context") or message.event.specific_context_field)


def test_ordinary_names_are_shown_as_they_are(build, tmp_path):
    trace = Trace()
    trace.declare(0, "e", members(struct=U32, _M_p=("struct", members(__x=U32, Bool=U32))))
    trace.packet([Event(1, 0, [1, [2, 3]])])
    trace.write(build, tmp_path)
    assert "{ struct = 1, _M_p = { __x = 2, Bool = 3 } }" in run("babeltrace2", tmp_path).stdout


@pytest.mark.parametrize("frequency", [1000, 2_599_998_001, 19_200_000])
def test_clocks_of_any_frequency(sonde, build, tmp_path, frequency):
    trace = Trace(frequency=frequency)
    trace.declare(0, "e")
    cycles = [0, 1, frequency - 1, 7 << 32, 86400 * frequency]
    trace.packet([Event(time, 0) for time in sorted(cycles)])
    trace.write(build, tmp_path / "trace")
    messages, _ = read_with_babeltrace(tmp_path / "trace")
    for time, event, message in zip(sorted(cycles), sonde.events("trace"), messages, strict=True):
        theirs = message.default_clock_snapshot
        assert theirs.value == START + time
        assert abs(event["elapsed_ns"] - time * 10**9 // frequency) <= 1
        assert event["time"] in [iso_time(theirs.ns_from_origin + error) for error in (-1, 0, 1)]
        assert abs(theirs.ns_from_origin - START_WALL_NS - event["elapsed_ns"]) <= 2 + 10**9 / frequency


def test_losses_before_the_first_event_and_after_the_last(sonde, build, tmp_path):
    trace = Trace(streams=2)
    trace.declare(0, "e")
    trace.packet([Event(10, 0)], lost=3)
    trace.packet([], lost=4, at=20)
    trace.packet([], stream=1, lost=5, at=30)
    trace.write(build, tmp_path / "trace")
    warnings = run("babeltrace2", tmp_path / "trace").stderr
    assert sorted(re.findall(r"discarded (\d+)", warnings)) == ["3", "4", "5"]
    assert sonde.events("trace") == trace.expected_json()


def test_a_trace_with_no_events_opens(sonde, build, tmp_path):
    Trace().write(build, tmp_path / "trace")
    for result in run("babeltrace2", tmp_path / "trace"), sonde("view", "trace"):
        assert result.stdout == result.stderr == ""


def test_thousands_of_classes_take_a_line_each(sonde, build, tmp_path):
    trace = Trace()
    for id in range(5000):
        trace.declare(id, f"function_{id}", members(text=("optional", STRING)))
    trace.packet([Event(id, id, [(0, b"x")]) for id in range(5000)])
    trace.write(build, tmp_path / "trace")
    assert (tmp_path / "trace" / "metadata").stat().st_size < 5000 * 120
    assert sonde.events("trace") == trace.expected_json()


def large_packets():
    trace = Trace()
    trace.declare(0, "e", members(text=STRING))
    for time, size in enumerate([10, 300_000, 20, 50_000, 700_000]):
        trace.packet([Event(time, 0, [b"x" * size])])
    return trace


@pytest.mark.parametrize("limit, kept", [(200_000, 1), (300_250, 2), (400_000, 4), (2_000_000, 5)])
def test_a_failed_write_leaves_whole_packets(sonde, build, tmp_path, limit, kept):
    trace = large_packets()
    Trace().write(build, "--live=text")  # compiles, with no limit
    result = trace.write(build, tmp_path / "trace", status=int(kept < 5),
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert ("cannot write" in result.stderr) == (kept < 5)
    assert sonde.events("trace") == trace.expected_json()[:kept]
    assert len(read_with_babeltrace(tmp_path / "trace")[0]) == kept


@pytest.mark.parametrize("write", [4, 5])
def test_a_kill_inside_a_large_packet_leaves_a_trace_that_opens(sonde, build, tmp_path, write):
    """Writes 1 to 3 are the metadata and the first packet, and 4 to 6 are the second packet."""
    trace = large_packets()
    trace.write(build, tmp_path / "trace", status=-9, wrapper=[
        "strace", "-o", "/dev/null", "-e", f"inject=pwrite64:signal=KILL:when={write + 1}"])
    assert sonde.events("trace") == trace.expected_json()[:1]
    assert len(read_with_babeltrace(tmp_path / "trace")[0]) == 1


def test_only_one_writer_gets_a_folder(sonde, build, tmp_path):
    trace = large_packets()
    Trace().write(build, "--live=text")
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: trace.write(build, tmp_path / "a" / "b", status=None), range(6)))
    assert sorted(result.returncode for result in results) == [0, 1, 1, 1, 1, 1]
    assert all("already holds a trace" in result.stderr for result in results if result.returncode)
    assert sonde.events("a") == trace.expected_json()


def test_other_files_in_the_folder_are_kept_apart(sonde, build, tmp_path):
    (tmp_path / "notes.txt").write_text("not a stream")
    large_packets().write(build, tmp_path)
    assert len(sonde.events(tmp_path)) == len(read_with_babeltrace(tmp_path)[0]) == 5
    assert "already holds a trace" in large_packets().write(build, tmp_path, status=1).stderr
    assert "Not a directory" in large_packets().write(build, tmp_path / "notes.txt", status=1).stderr


def plain(field):
    """A field of another tracer's, as our JSON has it."""
    if isinstance(field, bt2._StructureFieldConst):
        return {name: plain(part) for name, part in field.items()}
    if isinstance(field, bt2._ArrayFieldConst):
        return [plain(part) for part in field]
    if isinstance(field, bt2._VariantFieldConst):
        return {list(field.cls)[field.selected_option_index]: plain(field.selected_option)}
    if isinstance(field, bt2._StringFieldConst):
        return as_text(raw(str(field)))
    if isinstance(field, bt2._RealFieldConst):
        return float(field)
    if isinstance(field, bt2._EnumerationFieldConst) and (names := field.cls.mappings_for_value(int(field))):
        return names[0].label
    return hex(int(field)) if field.cls.preferred_display_base == 16 else int(field)


def check_against_babeltrace(sonde, folder):
    messages, lost = read_with_babeltrace(folder)
    events = sonde.events(folder)
    assert sum(event["fields"]["count"] for event in events if event["name"] == "sonde:lost") == lost
    ours = [[event[key] for key in ("time", "name", "context", "fields")]
            for event in events if event["name"] != "sonde:lost"]
    assert ours == [[iso_time(message.default_clock_snapshot.ns_from_origin), message.event.name,
                     plain(message.event.common_context_field) if message.event.common_context_field else {},
                     plain(message.event.payload_field)] for message in messages]
    return events


def test_a_trace_made_by_lttng(sonde, build, tmp_path):
    program = build(PROGRAMS / "hits.c", "-DWITH_LTTNG", "-I", str(PROGRAMS), "-llttng-ust", "-ldl")
    contexts = ["vpid", "vtid", "procname", "$app.absent:variant"]
    with LttngSession(tmp_path, ["bench:*", "lttng_ust_statedump:*"], contexts) as session:
        for _ in range(2):
            run(*session.prefix, program, "pair", 1500, env=session.environment)
            session.lttng("rotate")
    chunks = [path.read_bytes() for path in session.trace.rglob("metadata")]
    assert len(chunks) >= 2 and all(chunk.startswith(struct.pack("<I", 0x75d11d57)) for chunk in chunks)
    assert b"event.header := struct event_header_large" in chunks[0]
    events = check_against_babeltrace(sonde, session.trace)
    hits = [event for event in events if event["name"] == "bench:pair"]
    assert [event["fields"]["first"] for event in hits] == list(range(1500)) * 2
    assert all(event["pid"] == event["context"]["vpid"] and event["elapsed_ns"] >= 0 for event in events)
    assert any("build_id" in event["fields"] for event in events)


@pytest.mark.parametrize("order", ["le", "be"])
def test_compact_headers_as_lttngs_kernel_tracer_has_them(sonde, tmp_path, order):
    (tmp_path / "trace").mkdir()
    (tmp_path / "trace" / "metadata").write_text("""/* CTF 1.8 */
        typealias integer { size = 32; align = 8; } := u32;
        trace { major = 1; minor = 8; byte_order = %s; packet.header := struct { u32 magic; }; };
        clock { name = c; freq = 1000000000; offset_s = 100; };
        stream { event.header := struct {
            enum : integer { size = 5; align = 1; } { compact = 0 ... 30, extended = 31 } id;
            variant <id> {
                struct { integer { size = 27; align = 1; map = clock.c.value; } timestamp; } compact;
                struct { u32 id; integer { size = 64; align = 8; map = clock.c.value; } timestamp; } extended;
            } v;
        } align(8); };
        event { name = "near"; id = 30; fields := struct { u32 n; }; };
        event { name = "far"; id = 31; fields := struct { u32 n; }; };""" % order)
    chance, time, sign = random.Random(1), 0, "<" if order == "le" else ">"
    data = struct.pack(sign + "I", 0xc1fc1fc1)
    for n in range(200):
        time += chance.randrange(1 << (26 if n % 10 else 40))
        low = time % (1 << 27)
        if n % 10:
            data += struct.pack(sign + "II", 30 | low << 5 if order == "le" else 30 << 27 | low, n)
        else:
            data += struct.pack(sign + "BIQI", 31 if order == "le" else 31 << 3, 31, time, n)
    (tmp_path / "trace" / "stream").write_bytes(data)
    assert check_against_babeltrace(sonde, tmp_path / "trace")[-1]["time"] == iso_time(100 * 10**9 + time)


@pytest.mark.parametrize("order", ["le", "be"])
def test_bit_fields_and_byte_orders(sonde, tmp_path, order):
    (tmp_path / "trace").mkdir()
    (tmp_path / "trace" / "metadata").write_text("""/* CTF 1.8 */
        typealias integer { size = 32; align = 8; } := unsigned int;
        trace { major = 1; minor = 8; byte_order = %s; packet.header := struct { unsigned int magic; }; };
        clock { name = c; freq = 1000000000; offset_s = 100; };
        stream { event.header := struct { integer { size = 8; map = clock.c.value; } timestamp; }; };
        event { name = "bits"; fields := struct {
            integer { size = 3; } length;
            integer { size = 63; signed = true; } wide;
            enum : integer { size = 2; signed = 1; } { low = -2 ... -1, zero } level;
            integer { size = 4; } rest;
            integer { size = 8; base = x; } bytes[event.fields.length];
            struct { integer { size = 16; align = 32; byte_order = network; } port; } aligned;
        }; };""" % order)
    chance = random.Random(1)
    data = struct.pack("<I" if order == "le" else ">I", 0xc1fc1fc1)
    for _ in range(200):
        data += chance.randbytes(1) + bytes(-(len(data) + 1) % 4)
        bits = chance.randbytes(9)
        data += bits + chance.randbytes(bits[0] & 7 if order == "le" else bits[0] >> 5)
        data += bytes(-len(data) % 4) + chance.randbytes(2)
    (tmp_path / "trace" / "stream").write_bytes(data)
    assert len(check_against_babeltrace(sonde, tmp_path / "trace")) == 200
