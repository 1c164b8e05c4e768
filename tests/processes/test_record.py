"""`sonde record -- COMMAND`: kinds of program, raw fetches, the buffers, and bad input."""
import collections
import os
import re
import shutil
import signal
import pytest

from harness import SONDE, run

WORK = "work thread=$arg1:s32 round=$arg2:s32"


def rounds_by_thread(events):
    rounds = collections.defaultdict(list)
    for event in events:
        if event["name"] == "work":
            rounds[event["fields"]["thread"], event["tid"]].append(event["fields"]["round"])
    return rounds


def lost(events):
    return sum(event["fields"]["count"] for event in events if event["name"] == "sonde:lost")


def counted_by_babeltrace(trace):
    result = run("babeltrace2", trace)
    discarded = sum(map(int, re.findall(r"discarded (\d+) event", result.stderr)))
    assert all("Tracer discarded" in line for line in result.stderr.splitlines()), result.stderr
    return result.stdout.count("\n"), discarded


@pytest.mark.parametrize("interpret", ["0", "1"])
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-pie"]), ("gcc", ["-no-pie", "-fno-pie"]), ("gcc", ["-static"]), ("gcc", ["-static-pie"]),
    ("gcc", ["-s", "-rdynamic"]), ("musl-gcc", []), ("musl-gcc", ["-static"])])
def test_every_kind_of_program_gives_every_event_in_order(sonde, build, compiler, flags, interpret):
    program = build("counted.c", *flags, compiler=compiler)
    result = sonde.record("--probe", WORK, "--", program, 5, 2000, env={"SONDE_INTERPRET": interpret})
    rounds = rounds_by_thread(result.events)
    assert sorted(thread for thread, _ in rounds) == list(range(5))
    assert len({tid for _, tid in rounds}) == 5
    assert all(seen == list(range(2000)) for seen in rounds.values())
    assert result.stdout == "started\ndone\n"
    assert "10000 recorded, 0 lost" in result.stderr
    assert counted_by_babeltrace(result.trace) == (10000, 0)


def test_a_stripped_static_program_is_probed_by_address(sonde, build, tmp_path):
    program = build("counted.c", "-static")
    address = re.search(r"(\w+) T work\n", run("nm", program).stdout)[1]
    run("strip", program, "-o", tmp_path / "stripped")
    result = sonde.record("--function", f"work=./stripped@0x{address} $retval:s32", "--", "./stripped", 1, 50)
    assert [e["fields"]["retval"] for e in result.events if e["name"] == "work_exit"] == list(range(50))


def test_an_ordinary_user_needs_nothing_special(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("anyone")
    for file in SONDE, build("counted.c"):
        shutil.copy(file, folder)
    folder.chmod(0o777)
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    result = run("./sonde", "trace", "--probe", WORK, "--", "./counted", 2, 100, cwd=folder, **nobody)
    assert result.stdout.count(" work ") == 200


@pytest.mark.parametrize("interpret", ["0", "1"])
def test_raw_fetches_are_right_or_missing(sonde, build, interpret):
    probe = ("inspect tiny=+0($arg1):s8 small=+2($arg1):u16 hex=+2($arg1):x16 single=+4($arg1):f32 "
             "wide=+0x8($arg1):f64 name=+0(+020($arg1)):string list=+24($arg1):s32[3] text=$arg2:string "
             "c=%rdx:s64 g=$arg7:s64 @limit:s32")
    result = sonde.record("--probe", probe, "--", build("counted.c"), 0, 0,
                          env={"SONDE_INTERPRET": interpret})
    good, null, protected = result.events
    assert good["fields"] == {"tiny": -3, "small": 65535, "hex": "0xffff", "single": 0.5, "wide": -2.25,
                              "name": "café", "list": [1, -2, 3], "text": "plain", "c": 3, "g": 7,
                              "limit": -7}
    unreadable = dict.fromkeys(["tiny", "small", "hex", "single", "wide", "name", "list"], "bad address")
    assert null["missing"] == protected["missing"] == unreadable
    assert (null["fields"]["text"], null["truncated"], null["fields"]["g"]) == ("a" * 1024, ["text"], -1)
    assert (protected["fields"]["text"], protected["truncated"]) == ("eee", ["text"])


def test_the_string_size_can_be_raised(sonde, build):
    result = sonde.record("--string-size", "4k", "--probe", "inspect $arg2:string", "--",
                          build("counted.c"), 0, 0)
    assert result.events[1]["fields"]["arg2"] == "a" * 2999


def test_probes_share_a_site_and_each_keeps_its_filter(sonde, build):
    result = sonde.record("--probe", "odd=work if $arg2 & 1", "--probe", "low=work", "--filter", "$arg2 < 3",
                          "--function", "work", "--function", "again=work", "--", build("counted.c"), 1, 10)
    assert collections.Counter(event["name"] for event in result.events) == {
        "odd": 5, "low": 3, "work_entry": 10, "work_exit": 10, "again_entry": 10, "again_exit": 10}


def test_contexts(sonde, build):
    result = sonde.record("-t", "vpid", "-t", "vtid,procname", "--function", "work", "--",
                          build("counted.c"), 2, 3)
    assert len(result.events) == 12
    for event in result.events:
        assert event["context"] == {"vpid": event["pid"], "vtid": event["tid"], "procname": "counted"}


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_recorded_and_lost_add_up_to_the_hits(sonde, build, compiler):
    program = build("counted.c", compiler=compiler)
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, "--buffer-size", "64k", "--probe", WORK, "--",
                     program, 4, 25000, "wait") as recorder:
        assert recorder.stdout.readline() == "started\n"
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        assert recorder.ask("go") == "done"
        said = recorder.finish(signal.SIGCONT)[1]
    events = sonde.events(trace)
    recorded = sum(map(len, rounds_by_thread(events).values()))
    assert 0 < recorded < 100000 and recorded + lost(events) == 100000
    assert f"{recorded} recorded, {100000 - recorded} lost" in said
    assert counted_by_babeltrace(trace) == (recorded, 100000 - recorded)


@pytest.mark.parametrize("compiler, threads", [("gcc", 3), ("gcc", 300), ("musl-gcc", 30)])
def test_blocking_loses_nothing(sonde, build, compiler, threads):
    result = sonde.record("--blocking", "--buffer-size", "64k", "--probe", WORK, "--",
                          build("counted.c", compiler=compiler), threads, 90000 // threads)
    rounds = rounds_by_thread(result.events)
    assert len(rounds) == threads and lost(result.events) == 0
    assert all(seen == list(range(90000 // threads)) for seen in rounds.values())


def test_overwrite_keeps_the_newest_and_counts_the_rest(sonde, build):
    result = sonde.record("--overwrite", "--buffer-size", "256k", "--probe", WORK, "--",
                          build("counted.c"), 1, 500000)
    [rounds] = rounds_by_thread(result.events).values()
    assert rounds[-1] == 499999 and rounds == sorted(rounds) and len(rounds) > 500
    assert len(rounds) + lost(result.events) == 500000
    assert counted_by_babeltrace(result.trace) == (len(rounds), 500000 - len(rounds))


def test_an_event_larger_than_a_sub_buffer_is_counted_as_lost(sonde, build):
    result = sonde.record("--buffer-size", "1", "--string-size", "4k", "--probe",
                          "inspect a=$arg2:string b=$arg2:string", "--", build("counted.c"), 0, 0)
    assert "2 recorded, 1 lost" in result.stderr and lost(result.events) == 1


def test_max_events_keeps_the_first(sonde, build):
    result = sonde.record("--max-events", 777, "--probe", WORK, "--", build("counted.c"), 1, 100000, "fail",
                          status=3)
    assert list(rounds_by_thread(result.events).values()) == [list(range(777))]
    assert lost(result.events) == 0 and result.stdout == "started\ndone\n"


def test_two_integers_take_under_24_bytes(sonde, build):
    trace = sonde.new_trace()
    result = sonde("record", "-o", trace, "--probe", "work $arg1:s64 $arg2:s64", "--",
                   build("counted.c"), 1, 200000)
    assert "200000 recorded" in result.stderr
    assert sum(file.stat().st_size for file in trace.iterdir()) < 200000 * 23


def test_a_crash_keeps_every_event(sonde, build):
    result = sonde.record("--probe", WORK, "--", build("counted.c"), 2, 1234, "crash", status=-signal.SIGSEGV)
    assert list(rounds_by_thread(result.events).values()) == [list(range(1234))] * 2


def test_view_finds_the_newest_trace_in_the_home(sonde, build):
    for calls in 1, 2:
        said = sonde("record", "--probe", WORK, "--", build("counted.c"), 1, calls).stderr
        assert f"the trace is in {sonde.home}/sonde-traces/" in said
    assert sonde("view").stdout.count(" work ") == 2


def test_a_source_with_no_events_says_why(sonde, build):
    said = sonde.record("--probe", "libabsent.so@f", "--probe", "work if $arg2 > 9", "--",
                        build("counted.c"), 1, 5).stderr
    assert "libabsent.so was never loaded" in said and "its filter rejected every hit" in said


@pytest.mark.parametrize("arguments, message", [
    (["--probe", "wrok"], "nearest: work"),
    (["--probe", "in_a_plugin"], "write OBJECT@ before"),
    (["--probe", "./absent@work"], "absent"),
    (["--probe", "/etc/passwd@work"], "ELF"),
    (["--probe", "/bin/ls@no_such_thing"], "no_such_thing"),
    (["--probe", "work+1"], "instruction"),
    (["--function", "_start"], "_start"),
    (["--probe", "work $arg1:s33"], "s33"),
    (["--probe", "work", "-t", "colour"], "colour"),
    (["--probe", "work", "-o", "/proc/nowhere/trace"], "/proc/nowhere"),
    (["--probe", "work", "--blocking", "--overwrite"], "give one"),
    (["--probe", "work", "--duration", "soon"], "like 50ms"),
    (["--filter", "x", "--probe", "work"], "source before it"),
    (["--prboe", "work"], "nearest: --probe"),
    ([], "nothing to record"),
])
def test_bad_input_fails_before_the_command_runs(sonde, build, arguments, message):
    result = sonde("record", *arguments, "--", build("counted.c"), 1, 1, status=125)
    assert message in result.stderr and result.stderr.count("sonde: ") == 1
    assert result.stdout == ""
    assert not list(sonde.home.glob("sonde-traces/*"))


def test_a_trace_is_never_written_over(sonde, build):
    first = sonde.record("--probe", WORK, "--", build("counted.c"), 1, 3)
    second = sonde("record", "-o", first.trace, "--probe", WORK, "--", build("counted.c"), 1, 9, status=125)
    assert "already holds a trace" in second.stderr and second.stdout == ""
    assert sonde.events(first.trace) == first.events


def test_programs_that_cannot_be_traced_are_named_as_such(sonde, build, tmp_path):
    (tmp_path / "hello.go").write_text('package main\nfunc main() { println("ran") }\n')
    run("go", "build", "hello.go", cwd=tmp_path, env={**os.environ, "GOCACHE": str(tmp_path / "cache")})
    for program, message in (build("counted.c", "-m32"), "32-bit"), (tmp_path / "hello", "Go"):
        result = sonde("record", "--probe", "main", "--", program, 1, 1, status=125)
        assert message in result.stderr and "ran\n" not in result.stderr and result.stdout == ""


def test_a_command_that_cannot_be_run_has_the_shell_s_status(sonde):
    assert "No such file" in sonde("record", "--probe", "main", "--", "./absent", status=127).stderr
    assert "Permission denied" in sonde("record", "--probe", "main", "--", "/etc/passwd", status=126).stderr


def test_a_closed_pipe_ends_trace_quietly(sonde, build):
    reader, writer = os.pipe()
    os.close(reader)
    result = run(SONDE, "trace", "-o", f"/dev/fd/{writer}", "--probe", WORK, "--", build("counted.c"),
                 1, 10000, pass_fds=[writer])
    os.close(writer)
    assert (result.returncode, result.stdout, result.stderr) == (0, "started\ndone\n", "")


def test_babeltrace_shows_a_whole_event_plainly_and_says_what_another_lacks(sonde, build):
    result = sonde.record("--probe", "inspect tiny=+0($arg1):s8 text=$arg2:string", "--probe", WORK, "--",
                          build("counted.c"), 1, 2)
    lines = run("babeltrace2", result.trace).stdout.splitlines()
    assert lines[1].endswith("{ thread = 0, round = 1 }")
    assert lines[2].endswith('{ tiny = -3, text = "plain" }')
    assert "bad_address" in lines[3] and "truncated" in lines[3]


def test_overwrite_keeps_a_whole_ring_also_just_after_4_gigabytes(sonde, build):
    # Eight such events fill a sub-buffer of 256 KB, so these end just past the wrap of the position.
    calls = 2**32 // 2**18 * 8 + 12
    cpu = min(os.sched_getaffinity(0))
    said = sonde("record", "--overwrite", "--buffer-size", f"{2 * os.cpu_count()}M", "--probe",
                 "work @ballast:u8[30000]", "--", build("counted.c"), 1, calls,
                 preexec_fn=lambda: os.sched_setaffinity(0, [cpu])).stderr
    assert f"{7 * 8 + 4} recorded, {calls - 60} lost" in said
