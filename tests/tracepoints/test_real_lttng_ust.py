"""Programs that link the real LTTng-UST are recorded as they are, and as LTTng records them."""
import os
import pathlib
import re
import signal
import struct

import pytest

from bench.lttng import LttngSession
from harness import SONDE, Running, parse_events, run
from providers_support import EVERYTHING, ON_ONE_CPU, RULES, SOURCES, payloads, play_rules, record_reference

pytestmark = pytest.mark.xdist_group("real-lttng-ust")
ALL_EVENTS = [word for glob in EVERYTHING for word in ("--event", glob)]
LINK = ["-Wl,--no-as-needed", "-llttng-ust", "-ldl"]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return record_reference(tmp_path_factory.mktemp("lttng"))


@pytest.fixture(scope="module")
def driven(build):
    provider = build("lttng/probes.c", f"-I{SOURCES}", "-shared", "-fPIC", *LINK)
    return [build("lttng/driven.c", f"-I{SOURCES}", *LINK), provider]


def numbers(events):
    return [event["fields"]["id"] for event in events]


def tell(program, words):
    return " ".join(program.ask(word) for word in words.split())


@pytest.mark.parametrize("interprets", ["0", "1"])
def test_one_binary_gives_the_same_payloads(sonde, reference, interprets):
    result = sonde.record(*ALL_EVENTS, "--", *ON_ONE_CPU, reference.program,
                          env={"SONDE_INTERPRET": interprets})
    assert result.stdout == "1 1\n" and "27 recorded, 0 lost" in result.stderr
    assert payloads(result.trace) == reference.payloads


def test_both_record_it_at_once(sonde, reference, tmp_path):
    trace = sonde.new_trace()
    with LttngSession(tmp_path, EVERYTHING) as session:
        run(*session.prefix, SONDE, "record", "-o", trace, *ALL_EVENTS, "--", *ON_ONE_CPU, reference.program,
            env={**session.environment, **sonde.env})
    assert payloads(trace) == payloads(session.trace) == reference.payloads


@pytest.mark.parametrize("compiler", [
    "g++ -O2 -x c++ -Wno-narrowing -s", "clang++ -O2 -x c++ -no-pie -fno-pic"])
def test_other_compilers(sonde, reference, tmp_path, compiler):
    program = tmp_path / "app"
    run(*compiler.split(), "-I.", "main.c", "define.c", "probes.c", *LINK, "-o", program, cwd=SOURCES)
    assert payloads(sonde.record(*ALL_EVENTS, "--", *ON_ONE_CPU, program).trace) == reference.payloads


def test_sessions_select_the_same_events(sonde, reference):
    traces = play_rules(sonde, sonde.home, lambda: sonde("run", *ON_ONE_CPU, reference.program),
                        range(len(RULES)))
    assert [rules for rules, trace, wanted in zip(RULES, traces, reference.by_rules, strict=True)
            if payloads(trace) != wanted] == []


def test_the_file_lists_its_events(sonde, reference):
    listed = sonde("probe", "-x", reference.program, "--events").stdout
    assert "shop:order_paid(id: integer, item: string)  tracepoint TRACE_DEBUG\n" in listed
    assert "com_example_odd:only_hidden(n: integer [no write])  tracepoint TRACE_DEBUG_LINE\n" in listed
    assert len(listed.splitlines()) == 10


def test_an_unknown_abi_is_refused_by_name(sonde, reference, tmp_path):
    content = reference.program.read_bytes()
    # Each of the two providers has five events, and then its major and minor numbers.
    later, count = re.subn(rb"(?<=\x05\0\0\0)[\x03\x04](?=\0{7})", b"\x09", content)
    (tmp_path / "later").write_bytes(later)
    assert count >= 2
    said = sonde("probe", "-x", tmp_path / "later", "--events", status=None).stderr
    assert "cannot record shop:* in later: it has LTTng-UST's provider ABI 9.0" in said
    older = content.replace(b"lttng_ust_probe_register\0", b"lttng_probe_register\0\0\0\0\0")
    (tmp_path / "older").write_bytes(older)
    assert "liblttng-ust.so.0" in sonde("probe", "-x", tmp_path / "older", "--events", status=None).stderr


def test_attaching_follows_a_provider_and_leaves_it_off(sonde, driven):
    with Running(*driven) as program:
        assert tell(program, "load fire") == "off off"
        threads = sorted(os.listdir(f"/proc/{program.pid}/task"))
        for first in 1, 3:
            trace = sonde.new_trace()
            with sonde.start("record", "-o", trace, "--event", "shop:*", "-p", program.pid) as recorder:
                assert tell(program, "fire unload fire load fire") == "on off off on on"
                assert "2 recorded, 0 lost" in recorder.finish(signal.SIGINT)[1]
            assert tell(program, "fire") == "off"
            assert numbers(sonde.events(trace)) == [first, first + 1]
        assert sorted(os.listdir(f"/proc/{program.pid}/task")) == threads
        program.finish()


def test_neither_tracer_disturbs_the_other(sonde, driven, tmp_path):
    trace = sonde.new_trace()
    with LttngSession(tmp_path, ["shop:*"]) as session:
        with Running(*session.prefix, *driven, env=session.environment) as program:
            tell(program, "load fire")
            with sonde.start("record", "-o", trace, "--event", "shop:*", "-p", program.pid) as recorder:
                tell(program, "fire")
                session.lttng("disable-event", "-u", "-c", "main", "shop:*")
                tell(program, "fire")
                session.lttng("enable-event", "-u", "-c", "main", "shop:*")
                tell(program, "fire")
                recorder.finish(signal.SIGINT)
            tell(program, "fire")
            program.finish()
    assert numbers(sonde.events(trace)) == [2, 3, 4]
    assert re.findall(r"id = (\d+)", "".join(payloads(session.trace))) == ["1", "2", "4", "5"]


@pytest.mark.parametrize("work", ["reloading", "forking"])
def test_a_busy_program_outlives_killed_sondes(sonde, driven, work):
    with Running(*driven) as program:
        tell(program, f"load {work}")
        for end in [signal.SIGKILL, signal.SIGINT] * 3:
            trace = sonde.new_trace()
            with sonde.start("record", "-o", trace, "--event", "shop:*", "-p", program.pid) as recorder:
                tell(program, "fire")
                recorder.finish(end, status=None)
            tell(program, "fire")
        assert tell(program, "fire") == "off"
        program.finish()


@pytest.mark.parametrize("helper", ["", "liblttng-ust-fork.so.1"])
def test_a_child_forked_beside_a_hit_can_exit(sonde, driven, helper):
    result = sonde.record("--event", "shop:order_placed if id == 0", "--", "env", f"LD_PRELOAD={helper}",
                          *driven, input="load forks")
    assert result.stdout == "on\non\n"


def test_a_program_may_prepare_the_library_for_its_forks(sonde, build):
    with Running(build("lttng/polite_fork.c", *LINK)) as program:
        assert program.ask("before") == "forked"
        with sonde.start("record", "-o", sonde.new_trace(), "--event", "lttng_ust_tracef:*",
                         "-p", program.pid) as recorder:
            assert program.ask("during") == "forked"
            assert "1 recorded, 0 lost" in recorder.finish(signal.SIGINT)[1]
        assert program.ask("after") == "forked"
        program.finish()


def test_a_process_without_the_librarys_thread_is_a_gap(sonde, driven):
    with Running(*driven) as program:
        tell(program, "load child")
        child = pathlib.Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().strip()
        with sonde.start("record", "-o", sonde.new_trace(), "--event", "shop:*", "-p", child) as recorder:
            assert tell(program, "fire unload load fire") == "off off on on"
            assert "it has no thread of that library" in recorder.finish(signal.SIGINT)[1]
        # Nobody can take the registration out, and it must not lead into the provider that has gone.
        assert tell(program, "unload fire") == "on on"
        program.finish()


def test_values_are_whole_or_lost(sonde, driven):
    result = sonde.record("--event", "shop:*", "--", *driven, input="load long floats")
    assert "9 recorded, 1 lost" in result.stderr and result.events[0]["fields"]["item"] == "x" * 20000
    pairs = [(event["fields"]["single"], event["fields"]["real"]) for event in result.events
             if event.get("name") == "shop:numbers"]
    assert len(pairs) == 8
    assert all(struct.pack("f", float(single)) == struct.pack("f", float(real)) for single, real in pairs)


def test_the_site_is_the_tracepoint(sonde, driven):
    result = sonde.record("--event", 'shop:order_placed $backtrace if $caller == "main"', "-t", "ip",
                          "--", *driven, input="load fire")
    (event,) = result.events
    frames = event["fields"]["backtrace"]
    assert [frame["function"] for frame in frames[:2]] == ["fire", "main"]
    assert int(frames[0]["address"], 16) + 1 == int(event["context"]["ip"], 16)


def test_counting_and_the_preloaded_helpers(sonde, build):
    program = build("lttng/helped.c", "-O0", "-finstrument-functions")
    helpers = " ".join(f"liblttng-ust-{name}.so.1" for name in ["libc-wrapper", "cyg-profile", "fork"])
    counted = sonde("stat", "--format", "json", "--event", "lttng_ust_libc:malloc if size == 12345",
                    "--event", "lttng_ust_cyg_profile:*", "--", "env", f"LD_PRELOAD={helpers}",
                    program).stdout
    assert {event["name"]: event["count"] for event in parse_events(counted)[0]["events"]} == {
        "lttng_ust_libc:malloc": 100, "lttng_ust_cyg_profile:func": 101}
