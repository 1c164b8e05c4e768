"""What sessions record, held against a program that numbers its own calls."""
import os
import pathlib
import re
import resource
import shutil
import signal
import pytest

from babeltrace import read_with_babeltrace
from harness import SONDE, Running
from sessions_support import Session, losses, numbers, wait_until


def check_with_babeltrace(trace, events):
    found, lost = read_with_babeltrace(trace)
    assert ([int(message.event["number"]) for message in found], lost) == (numbers(events), losses(events))


def pin(program):
    """To one CPU, and so to one stream."""
    os.sched_setaffinity(program.pid, [min(os.sched_getaffinity(0))])
    return program


def test_a_first_session_from_the_command_line(sonde, build):
    shutil.copy(build("counted.c", "-g"), sonde.home / "a.out")
    with Running(sonde.home / "a.out", 1, 7, "wait") as running:
        assert running.stdout.readline() == "started\n"
        sonde("create")
        assert "sonde run" in sonde("enable-event", "aevent", "-u", "--probe=./a.out@main").stderr
        sonde("enable-event", "afunc", "-u", "--function=./a.out@work+0", f"--pid={running.pid}")
        sonde("add-context", "-t", "vpid", "-u", "-e", "aevent")
        sonde("start")
        assert sonde("run", "--", "./a.out", 1, 5).stdout == "started\ndone\n"
        running.finish()
    sonde("destroy")
    first, *rest = sonde.events(next((sonde.home / "sonde-traces").iterdir()))
    assert (first["name"], first["context"]) == ("aevent", {"vpid": first["pid"]})
    assert [(event["name"], event["pid"], event["context"]) for event in rest] == \
        [("afunc_entry", running.pid, {}), ("afunc_exit", running.pid, {})] * 7
    assert len(sonde("view").stdout.splitlines()) == 15


def test_names_paths_and_defaults(daemon):
    traces = daemon.sonde.home / "sonde-traces"
    automatic = Session(daemon, daemon("create", traces=traces))
    assert re.fullmatch(r"auto-\d{8}-\d{6}", automatic.name) and automatic.output == traces / automatic.name
    for name in ["", "a/b", "../up", "auto", "x" * 256]:
        assert daemon.ask("create", name=name, traces=traces)["error"]["code"] == "invalid"
    session = daemon.session("..")
    assert session.output.parent == traces and re.fullmatch(r"\.\.-\d{8}-\d{6}", session.output.name)
    assert daemon.ask("create", name="..", traces=traces)["error"]["code"] == "exists"
    assert session.refusal("start").startswith("no_channel")
    assert session.refusal("stop").startswith("already_stopped")
    assert session.probe()["channel"] == "channel0"
    assert session.channel().items() >= {"subbuf_size": 524288, "num_subbuf": 4, "overwrite": False}.items()
    for name in ["", "..", "../up", "a/b", ".hidden"]:
        assert session.refusal("enable_channel", channel=name).startswith("invalid")
    for members in [{"subbuf_size": 10}, {"num_subbuf": 0}, {"tracefile_count": 2},
                    {"overwrite": True, "blocking_timeout": 5}, {"switch_timer": 2**40}]:
        assert session.refusal("enable_channel", channel="bad", **members).startswith("invalid")
    odd = 'caf\u00e9 "%s"; *'
    assert "8192" in session("enable_channel", channel=odd, subbuf_size=5000)["warnings"]
    assert session.refusal("enable_channel", channel=odd).startswith("exists")
    assert session.refusal("enable_event", name="e", type="tracepoint").startswith("needs_channel")
    session.probe(channel=odd)
    assert not traces.exists()
    program = daemon.spawn()
    session("start")
    assert session.refusal("start").startswith("already_started")
    program.ask("work 2")
    session("destroy")
    for channel in ["channel0", odd]:
        assert numbers(daemon.sonde.events(session.output / "ust" / channel)) == [0, 1]
    assert session.refusal("list").startswith("no_session")


def test_a_trace_is_never_written_over(daemon):
    program = daemon.spawn()
    output = daemon.sonde.home / "out"
    for round in range(2):
        session = daemon.session(output=output)
        session.probe()
        assert ("is left as it is" in session("start")["warnings"]) == bool(round)
        session("clear")
        program.ask("work 2")
        session("destroy")
    assert numbers(daemon.sonde.events(output / "ust" / "channel0")) == [0, 1]
    assert numbers(daemon.sonde.events(output / "ust" / "channel0.2")) == [2, 3]
    session = daemon.session(output=daemon.program / "below")
    session.probe()
    assert "Not a directory" in session.refusal("start")
    assert not session.described()["is_active"]


def test_rules_that_match_nothing_say_so(daemon):
    session = daemon.session()
    program = daemon.spawn()
    for members, words in [
        ({"probe": f"{daemon.program}@wrok"}, "bad_probe: .*nearest: work"),
        ({"probe": f"{daemon.program}@work numbr"}, "bad_probe: .*number"),
        ({"probe": f"{daemon.program}@work", "filter": "number >"}, "bad_filter: "),
        ({"probe": "./absent@work", "folder": daemon.sonde.home}, f"bad_probe: .*{daemon.sonde.home}/absent"),
        ({"probe": "wrok", "pids": [program.pid]}, "bad_probe: .*wrok"),
        ({"probe": "work", "pids": [2**31 - 1]}, "invalid: there is no process"),
        ({"probe": "work", "exclusions": ["work"]}, "unsupported: --exclude"),
        ({"probe": "work", "debug_folders": ["/"]}, "unsupported: --debug-dir"),
    ]:
        assert re.match(words, session.refusal("enable_event", name="e", type="probe", **members), re.DOTALL)
    assert session.refusal("enable_event", name="e", type="tracepoint", filter="1 +").startswith("bad_filter")
    assert session.described()["channels"] == []
    tracepoint = {"name": "app:*", "type": "tracepoint", "filter": "x > 1", "exclusions": ["app:a"],
                  "loglevel": 4}
    session("enable_event", **tracepoint)
    assert session.refusal("enable_event", **tracepoint).startswith("already_enabled")
    assert session.rule().items() >= tracepoint.items()
    session.probe("waiting", "library_work", object="libnever-built-by-anyone.so", pids=[program.pid])
    session.probe("fine")
    session("start")
    assert [rule["pending"] for rule in session.channel()["rules"]] == [None, "libnever-built-by-anyone.so",
                                                                        None]
    assert re.findall(r"event '(.*?)' matched nothing", session("stop")["warnings"]) == ["app:*", "waiting"]


def test_a_glob_or_a_star_keeps_the_symbols_names(daemon):
    program = daemon.spawn()
    session = daemon.session()
    session.probe("many", "wor? number", filter="number == 0")
    session.probe("*", "work number if number > 0", filter="number < 2")
    session.probe("mine", "work number if number == 2")
    session("start")
    program.ask("work 4")
    session("stop")
    assert [(event["name"], event["fields"]["number"]) for event in session.events()] == \
        [("work", 0), ("work", 1), ("mine", 2)]


def test_two_sessions_share_a_site(daemon):
    program = daemon.spawn()
    original = program.ask("code")
    first, second = daemon.session("first"), daemon.session("second")
    first.probe()
    second.probe(filter="(number & 1) == 0")
    for session, request in [(first, "start"), (second, "start"), (first, "destroy"), (second, "stop")]:
        session(request)
        program.ask("work 100")
    assert program.ask("code") == original
    assert numbers(first.events()) == list(range(200))
    assert numbers(second.events()) == list(range(100, 300, 2))
    rule = second.rule()
    assert (rule["hits"], rule["lost"]) == (100, 0)
    assert [(row["pid"], row["name"], row["sites"])
            for row in rule["processes"]] == [(program.pid, "obedient", 1)]


def test_functions_across_stop_and_start(daemon):
    """A call that was entered in one period and left in a pause must not pair with a later exit."""
    program = daemon.spawn()
    session = daemon.session()
    session.probe("f", "linger number", type="function")
    for step in ["start", "enter 1", "leave", "enter 2", "stop", "leave", "enter 3", "start", "leave",
                 "enter 4",
                 "leave", "stop"]:
        (session if step in ("start", "stop") else program.ask)(step)
    assert [(event["name"], event["fields"].get("number", event["fields"].get("retval")))
            for event in session.events()] == \
        [("f_entry", 1), ("f_exit", 1), ("f_entry", 2), ("f_entry", 4), ("f_exit", 4)]


def test_changes_while_recording(daemon):
    program = daemon.spawn()
    session = daemon.session()
    session("enable_channel", channel="one")
    session("start")
    for change in [
        lambda: session.probe("a", channel="one"),
        lambda: session("add_context", contexts=["vtid"]),
        lambda: session.probe("b", channel="two"),
        lambda: session("disable_channel", channel="one"),
        lambda: session("add_context", event="b", contexts=["procname"]),
        lambda: session("disable_event", channel="two", name="b"),
        lambda: session("enable_channel", channel="one"),
        lambda: session("enable_event", channel="two", name="b", type="tracepoint"),
    ]:
        change()
        program.ask("work 1")
    assert session.refusal("disable_event", channel="two", name="a").startswith("no_rule")
    session("destroy")
    tid, name = {"vtid": program.pid}, {"procname": "obedient"}
    for channel, wanted in {"one": [(0, {}), (1, tid), (2, tid), (6, tid), (7, tid)],
                            "two": [(2, {}), (3, {}), (4, name), (7, name)]}.items():
        trace = session.output / "ust" / channel
        events = daemon.sonde.events(trace)
        assert [(event["fields"]["number"], event["context"]) for event in events] == wanted
        check_with_babeltrace(trace, events)


@pytest.mark.parametrize("way", ["rule", "channel", "pid", "vpid"])
def test_a_selection_records_one_process_and_not_the_other(daemon, way):
    chosen, other = daemon.spawn(), daemon.spawn()
    original = other.ask("code")
    session = daemon.session()
    alone = {"pids": [chosen.pid], "no_children": True}
    session("enable_channel", channel="channel0", **(alone if way == "channel" else {}))
    session.probe(**(alone if way == "rule" else {}))
    if "pid" in way:
        session("track", attribute=way, id=chosen.pid)
    session("start")
    for program in chosen, other:
        for command in ["work 10", "fork 3", "exec 4", "work 10"]:
            program.ask(command)
    assert other.ask("code") == original
    session("destroy")
    events = session.events()
    assert numbers(events) == numbers(events, chosen.pid) == list(range(20))


def test_selections_intersect_and_change_while_recording(daemon):
    programs = [daemon.spawn() for _ in range(4)]
    a, b, c, d = (program.pid for program in programs)
    session = daemon.session()
    session("enable_channel", channel="channel0", pids=[a, b, c])
    session.probe(pids=[b, c, d])
    session("start")
    assert session.refusal("untrack", attribute="pid", id=a).startswith("not_tracked")
    steps = [("track", "pid", None, {b, c}), ("track", "pid", a, set()), ("track", "pid", c, {c}),
             ("untrack", "pid", c, set()), ("track", "pid", None, {b, c}),
             ("track", "uid", os.getuid() + 1, set()),
             ("track", "uid", os.getuid(), {b, c}), ("untrack", "vgid", None, set()),
             ("track", "vgid", os.getgid(), {b, c})]
    for request, attribute, id, _ in steps:
        session(request, attribute=attribute, **({} if id is None else {"id": id}))
        for program in programs:
            program.ask("work 1")
    assert session.refusal("track", attribute="uid", id=os.getuid()).startswith("already_tracked")
    assert session("destroy")["tracked"].items() >= {"pid": "all", "vgid": [os.getgid()]}.items()
    assert sorted((event["fields"]["number"], event["pid"]) for event in session.events()) == \
        sorted((number, pid) for number, step in enumerate(steps) for pid in step[3])


def test_run_reaches_a_program_and_its_libraries_from_the_start(daemon):
    session = daemon.session()
    session.probe()
    session.probe("library", "library_work number", object=daemon.library)
    session("start")
    lines = daemon.sonde("run", "--", daemon.program, "work 2", "library 2", "fork 2",
                         "exec 3").stdout.split()
    assert session("destroy")["warnings"] == ""
    events = session.events()
    assert [numbers(events, pid) for pid in (events[0]["pid"], int(lines[2]), int(lines[3]))] == \
        [[0, 1, 2, 3], [4, 5], [0, 1, 2]]


def test_a_program_that_run_started_gets_later_rules(daemon):
    session = daemon.session()
    session("enable_channel", channel="channel0")
    session("start")
    with Running(SONDE, "run", "--", daemon.program, env=daemon.sonde.env) as program:
        program.ask("library 1")
        session.probe("library", "library_work number", object=daemon.library)
        program.ask("library 2")
    session("destroy")
    assert numbers(session.events()) == [1, 2]


def test_a_program_that_starts_later_is_found_and_named(daemon):
    early = daemon.spawn()
    session = daemon.session()
    assert "'sonde run'" in session.probe()["warnings"]
    session("start")
    child = int(early.ask("fork 2"))
    # Starts are told apart by the kernel's ticks.
    started = pathlib.Path("/proc/uptime").read_text().split()[0]
    wait_until(lambda: float(pathlib.Path("/proc/uptime").read_text().split()[0]) > float(started) + 0.02)
    late = daemon.spawn()
    wait_until(lambda: late.pid in [row["pid"] for row in session.rule()["processes"]])
    late.ask("work 3")
    assert re.search(r"reached late.*: (.*);", session("stop")["warnings"])[1] == f"obedient ({late.pid})"
    assert [numbers(session.events(), pid) for pid in (child, late.pid)] == [[0, 1], [0, 1, 2]]


@pytest.mark.parametrize("way", ["nothing", "pid", "track", "all_processes"])
def test_a_library_is_reached_only_when_asked(daemon, way):
    named, other = daemon.spawn(), daemon.spawn()
    session = daemon.session()
    if way == "track":
        session("track", attribute="vpid", id=named.pid)
    members = {"pid": {"pids": [named.pid]}, "all_processes": {"all_processes": True}}.get(way, {})
    advice = session.probe("library", "library_work number", object=daemon.library, **members)["warnings"]
    assert ("--all-processes" in advice) == (way == "nothing")
    session("start")
    named.ask("library 2")
    other.ask("library 3")
    assert ("matched nothing" in session("stop")["warnings"]) == (way == "nothing")
    events = session.events()
    assert (len(numbers(events, named.pid)), len(numbers(events, other.pid))) == \
        {"nothing": (0, 0), "all_processes": (2, 3)}.get(way, (2, 0))


def test_contexts(daemon):
    program = pin(daemon.spawn())
    wanted = {"vpid": program.pid, "vtid": program.pid, "procname": "obedient",
              "cpu_id": min(os.sched_getaffinity(program.pid)),
              **{f"v{kind}uid": os.getuid() for kind in ["", "e", "s"]},
              **{f"v{kind}gid": os.getgid() for kind in ["", "e", "s"]},
              **{f"{kind}_ns": os.stat(f"/proc/{program.pid}/ns/{kind}").st_ino
                 for kind in ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"]}}
    session = daemon.session()
    session("add_context", contexts=["vpid"])
    session.probe("plain")
    session.probe("rich")
    session("add_context", event="rich", contexts=[*wanted, "ip", "pthread_id"])
    assert session.refusal("add_context", contexts=["vpid"]).startswith("exists")
    assert "procname" in session.refusal("add_context", contexts=["vtid", "colour"])
    assert session.refusal("add_context", event="absent", contexts=["vtid"]).startswith("no_rule")
    session("start")
    program.ask("work 1")
    session("stop")
    contexts = {event["name"]: event["context"] for event in session.events()}
    base = int(pathlib.Path(f"/proc/{program.pid}/maps").read_text().split(str(daemon.program))[0]
               .split("\n")[-1].split("-")[0], 16)
    assert 0 < int(contexts["rich"].pop("ip"), 16) - base < daemon.program.stat().st_size
    assert contexts["rich"].pop("pthread_id")
    assert contexts == {"plain": {"vpid": program.pid}, "rich": wanted}


@pytest.mark.parametrize("mode", [{}, {"overwrite": True}, {"blocks_forever": True}, {"blocking_timeout": 1}])
def test_every_hit_is_recorded_or_counted(daemon, mode):
    program = daemon.spawn()
    session = daemon.session()
    session("enable_channel", channel="channel0", subbuf_size=4096, num_subbuf=2, **mode)
    session.probe()
    session("start")
    program.ask("work 20000")
    stopped = session("stop")
    events = session.events()
    lost = losses(events)
    assert len(set(numbers(events))) + lost == 20000
    assert (stopped["channels"][0]["recorded"], stopped["channels"][0]["lost"]) == (20000 - lost, lost)
    assert (f"{lost} events were lost" in stopped["warnings"]) == bool(lost)
    assert not ("blocks_forever" in mode and lost)
    check_with_babeltrace(session.output, events)


def test_snapshots(daemon):
    program = pin(daemon.spawn())
    session = daemon.session("flight", snapshot=True)
    assert "hold programs up" in session.refusal("enable_channel", channel="c", overwrite=False,
                                                 blocks_forever=True)
    session("enable_channel", channel="channel0", subbuf_size=4096)
    session.probe()
    assert session.refusal("snapshot_record").startswith("wrong_state")
    session("start")
    assert session.refusal("rotate").startswith("unsupported")
    output, = session.described()["snapshot_outputs"]

    def snapshot(pattern, parent=output["path"], **members):
        path = pathlib.Path(session("snapshot_record", **members)["path"])
        assert path.parent == pathlib.Path(parent) and re.fullmatch(pattern.replace("*", r"\d{8}-\d{6}"),
                                                                    path.name)
        events = daemon.sonde.events(path)
        check_with_babeltrace(path, events)
        return numbers(events)

    program.ask("work 100")
    assert snapshot("snapshot-1-*-0") == snapshot("again-*-1", name="again") == list(range(100))
    program.ask("work 9900")
    newest = snapshot("snapshot-1-*-2")
    fewer = snapshot("snapshot-0-*-3", daemon.sonde.home, path=daemon.sonde.home, max_size=8192)
    assert 0 < len(fewer) < len(newest) < 10000
    assert newest == list(range(10000 - len(newest), 10000)) and fewer == newest[-len(fewer):]
    session("clear")
    program.ask("work 2")
    assert session("stop")["warnings"] == ""
    assert snapshot("snapshot-1-*-4") == [10000, 10001]
    assert session.refusal("snapshot_record", name="../up").startswith("invalid")
    assert session.refusal("snapshot_add_output", path="/").startswith("exists")
    session("snapshot_del_output", id=1)
    assert session.refusal("snapshot_record").startswith("no_output")
    assert session("snapshot_add_output", path=daemon.sonde.home)["name"] == "snapshot-2"
    assert daemon.session().refusal("snapshot_record").startswith("wrong_state")


@pytest.mark.parametrize("schedule", [{}, {"timer": 30000}, {"size": 16384}])
def test_rotation_neither_loses_nor_doubles_an_event(daemon, schedule):
    program = daemon.spawn()
    session = daemon.session()
    session("enable_channel", channel="channel0", subbuf_size=4096, num_subbuf=64, blocks_forever=True)
    session.probe()
    assert session.refusal("rotate").startswith("wrong_state")
    session("start")
    program.ask("stream")
    if schedule:
        session("enable_rotation", **schedule)
        assert session.refusal("enable_rotation", **schedule).startswith("exists")
        wait_until(lambda: len(list(session.output.glob("archives/*"))) >= 4)
        session("disable_rotation", **dict.fromkeys(schedule, True))
    for _ in range(0 if schedule else 4):
        hits = session.rule()["hits"]
        wait_until(lambda: session.rule()["hits"] > hits)
        assert any(pathlib.Path(session("rotate")["archive"]).glob("ust/channel0/channel0_*"))
    count = int(program.ask("work 0"))
    last = session("destroy")["archive"]
    assert os.listdir(session.output) == ["archives"]
    chunks = sorted(session.output.glob("archives/*"), key=lambda path: int(path.name.split("-")[-1]))
    assert str(chunks[-1]) == last
    found = []
    for id, chunk in enumerate(chunks):
        assert re.fullmatch(rf"(\d{{8}}T\d{{6}}[-+]\d{{4}}-){{2}}{id}", chunk.name)
        events = daemon.sonde.events(chunk)
        check_with_babeltrace(chunk, events)
        found += numbers(events)
        size = sum(path.stat().st_size for path in chunk.glob("ust/channel0/channel0_*"))
        assert chunk == chunks[-1] or size >= schedule.get("size", 0)
    assert sorted(found) == list(range(count))
    assert numbers(session.events()) == list(range(count))


def test_a_stopped_session_rotates_once(daemon):
    program = daemon.spawn()
    session = daemon.session()
    session.probe()
    for first in 0, 2:
        session("start")
        program.ask("work 2")
        session("stop")
        assert numbers(daemon.sonde.events(session("rotate")["archive"])) == [first, first + 1]
        assert session.refusal("rotate").startswith("wrong_state")
    assert "archive" not in session("destroy")


def test_clear_deletes_only_the_current_chunks_own_files(daemon):
    program = daemon.spawn()
    session = daemon.session()
    session("enable_channel", channel="channel0", subbuf_size=4096, tracefile_size=4096, blocks_forever=True)
    session.probe()
    session("start")
    program.ask("work 2")
    session("rotate")
    program.ask("work 2000")
    notes = [session.output / "notes", session.output / "ust" / "channel0" / "channel0_99_0"]
    for path in notes:
        path.write_text("mine")
    session("clear")
    program.ask("work 2")
    session("stop")
    assert [path.read_text() for path in notes] == ["mine"] * 2
    assert os.listdir(notes[1].parent) == [notes[1].name]
    assert numbers(session.events()) == [0, 1, 2002, 2003]


@pytest.mark.parametrize("count", [0, 3])
def test_trace_file_limits(daemon, count):
    program = pin(daemon.spawn())
    session = daemon.session()
    session("enable_channel", channel="channel0", subbuf_size=4096, num_subbuf=2, tracefile_size=10000,
            tracefile_count=count)
    session.probe()
    for _ in range(12):
        session("start")
        total = int(program.ask("work 5000"))
        session("stop")
    files = list(session.output.glob("ust/channel0/channel0_*"))
    assert all(path.stat().st_size <= 10000 for path in files)
    assert len(files) == count if count else len(files) > 3
    events = session.events()
    check_with_babeltrace(session.output, events)
    kept = numbers(events)
    assert losses(events) and kept == sorted(set(kept))
    # What remains is the end of the recording, with every gap in it counted.
    assert kept[0] > 0 if count else len(kept) + losses(events) == total
    first = next(index for index, event in enumerate(events) if event["name"] == "work")
    assert kept[0] + len(kept) + losses(events[first:]) == total


def test_a_full_disk_is_the_channels_problem_and_clear_mends_it(daemon):
    """A limit on the size of the daemon's files stands in for the disk."""
    program = pin(daemon.spawn())
    session = daemon.session()
    session("enable_channel", channel="channel0", subbuf_size=4096, blocks_forever=True)
    session.probe()
    session("start")
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (50000, limits[1]))
    program.ask("work 20000")
    wait_until(lambda: session.channel()["problem"])
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, limits)
    stopped = session("stop")
    channel, = stopped["channels"]
    assert "File too large" in channel["problem"] and "is not complete" in stopped["warnings"]
    kept = len(read_with_babeltrace(session.output)[0])
    assert kept and (channel["recorded"], channel["lost"]) == (kept, 20000 - kept)
    session("clear")
    session("start")
    program.ask("work 2")
    assert session("stop")["warnings"] == "" and session.channel()["problem"] is None
    assert numbers(session.events()) == [20000, 20001]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_a_call_that_is_open_while_the_user_changes_still_has_its_exit(daemon):
    program = daemon.spawn()
    session = daemon.session()
    session.probe(name="linger", place="linger number", type="function")
    session("start")
    program.ask("enter 7")
    program.ask("become 65534")
    session.probe()
    program.ask("leave")
    session("stop")
    assert [event["name"] for event in session.events()] == ["linger_entry", "linger_exit"]


def test_a_process_is_reached_once_another_sonde_has_let_go(daemon):
    program = daemon.spawn()
    session = daemon.session()
    session.probe()
    with daemon.sonde.start("trace", "--probe", "linger", "-p", program.pid) as other:
        session("start")
        assert "another Sonde" in session.rule()["problem"]
        other.finish(signal.SIGINT)
    wait_until(lambda: session.rule()["processes"])
    program.ask("work 3")
    session("stop")
    assert numbers(session.events()) == [0, 1, 2]
