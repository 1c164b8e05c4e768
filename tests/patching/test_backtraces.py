"""Backtraces and filters on the caller: every frame is right, and a stack that ends early says why."""
import json
import os
import re
import shutil
import signal

import pytest

from backtraces_support import SIGNAL, Trace, names
from harness import PROGRAMS, Running, run
from linked_support import LINKED

SCENES = "backtraces/scenes.c"
BETWEEN = "backtraces/between.c"
EDGES = "backtraces/edges.c"
ROUNDS = 6
MAIN = "main ? _start"
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
BOTH_WAYS = pytest.mark.parametrize("interprets", ["0", "1"])


def record(sonde, *arguments, **options):
    trace = sonde.new_trace()
    assert ", 0 lost" in sonde("record", "-o", trace, *arguments, **options).stderr
    return Trace(trace)


def library(build, *flags):
    return build(BETWEEN, "-shared", "-fPIC", *flags, name="libbetween.so")


SCRIPTS = {
    "script.py": "import _json, re; re.compile('(a|b)*c[d-f]+')",
    "script.sql": "create table t(a, b); create index i on t(b); with recursive n(x) as (select 1 union all "
                  "select x + 1 from n where x < 50) insert into t select x, printf('%x', x * x) from n; "
                  "select count(*) from t where b like '1%' group by a % 7;\n",
}
SUBJECTS = {
    "python3": (["/usr/bin/python3", "-I", "-S", "script.py"], ["malloc", "PyType_Ready"]),
    "sqlite3": (["/usr/bin/sqlite3", "-init", "script.sql", ":memory:", ".quit"], ["malloc"]),
    "g++": (None, ["malloc", "weigh"]),
    "clang++": (None, ["malloc", "weigh"]),
}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_every_frame_is_gdbs(sonde, build, tmp_path, subject):
    command, functions = SUBJECTS[subject]
    command = command or [build("backtraces/library_use.cc", "-O1", compiler=subject)]
    for name, script in SCRIPTS.items():
        (sonde.home / name).write_text(script)
    job = {"seed": subject, "share": 0.25, "functions": functions, "output": str(tmp_path / "gdb.json")}
    run("gdb", "-nx", "-batch", "-iex", "set debug-file-directory", "-iex", "set auto-load off", "-x",
        PROGRAMS / "backtraces/sampler.py", "--args", *command, env={**sonde.env, "JOB": json.dumps(job)},
        cwd=sonde.home)
    sites = json.loads((tmp_path / "gdb.json").read_text())
    probes = [f"--probe=site{number}={site['place'][0]}@{site['place'][1]:#x} $backtrace[500]"
              for number, site in enumerate(sites)]
    probes.append("--probe=start=libc.so.6@__libc_start_main $backtrace")
    stacks = record(sonde, *probes, "--", *command).stacks
    stacks = stacks[[stack.event for stack in stacks].index("start"):]
    assert {stack.end for stack in stacks} == {"complete"}
    for number, site in enumerate(sites):
        own = [stack.frames for stack in stacks if stack.event == f"site{number}"]
        assert len(own) == site["hits"]
        for hit, frames in site["stacks"].items():
            assert own[int(hit)] == [tuple(frame) for frame in frames], f"hit {hit} of {site['place']}"
    assert sum(len(site["stacks"]) for site in sites) > 50


@pytest.mark.parametrize("compiler, flags, environment", [
    ("gcc", (), {}), ("gcc", (), {"SONDE_INTERPRET": "1"}), ("gcc", (), {"SONDE_DIRECT_READS": "0"}),
    ("gcc", ("-O0",), {}), ("clang", (), {}), ("clang", ("-fno-omit-frame-pointer", "-fuse-ld=lld"), {})])
def test_shapes_of_stacks(sonde, build, compiler, flags, environment):
    program = build(SCENES, *flags, compiler=compiler)
    trace = record(sonde, "--probe", "mark $backtrace", "--", program, "shapes", env=environment)
    assert trace.summary(program) == {
        f"complete: mark inner large varying run_shapes {MAIN}": ROUNDS,
        "complete: mark inner in_thread ?": ROUNDS,
        "depth: mark recurse": ROUNDS,
        f"complete: mark on_fault {SIGNAL} faults run_shapes {MAIN}": ROUNDS,
        f"complete: mark inner run_shapes {MAIN}": ROUNDS}
    assert {len(stack.frames) for stack in trace.stacks if stack.end == "depth"} == {64}


@BOTH_WAYS
def test_a_coroutines_stack_ends_where_it_begins(sonde, build, interprets):
    program = build(SCENES)
    trace = record(sonde, "--probe", "mark $backtrace", "--", program, "coroutine",
                   env={"SONDE_INTERPRET": interprets})
    assert trace.summary(program) == {"coroutine: mark inner in_coroutine": ROUNDS}


@BOTH_WAYS
def test_signals_in_sondes_code_and_in_the_vdso(sonde, build, interprets):
    """Most of the time goes by in the probes of busy(), whose frames are never shown."""
    program = build(SCENES)
    trace = record(sonde, "--probe", "mark $backtrace", "--function", "busy if $retval == 0", "--", program,
                   "sampled", env={"SONDE_INTERPRET": interprets})
    found = trace.summary(program)
    handler = f"complete: mark on_signal {SIGNAL}"
    assert set(found) <= {f"{handler} {inner}run_sampled {MAIN}" for inner in ("busy ", "? ", "")}
    assert found[f"{handler} busy run_sampled {MAIN}"] and found[f"{handler} ? run_sampled {MAIN}"]


@BOTH_WAYS
def test_entries_exits_and_depths(sonde, build, interprets):
    program = build(SCENES)
    trace = record(sonde, "-t", "backtrace", "--function", "parse_other $caller", "--function", "jumps_out",
                   "--probe", "print%return one=$backtrace[1] three=$backtrace[3]", "--", program, "names",
                   env={"SONDE_INTERPRET": interprets})
    found = [(stack.event, stack.field, stack.end, *names(stack, [program])) for stack in trace.stacks]
    whole = ("run_repeated", *MAIN.split())
    assert found == ROUNDS * [("parse_other_entry", "backtrace", "complete", "parse_other", *whole),
                              ("parse_other_entry", "caller", "depth", "parse_other", "run_repeated"),
                              ("parse_other_exit", "backtrace", "complete", "parse_other", *whole),
                              ("print", "backtrace", "complete", "print", *whole),
                              ("print", "one", "depth", "print"),
                              ("print", "three", "depth", "print", "run_repeated", "main")]


def test_a_call_that_was_unwound_has_no_callers_at_its_end(sonde, build):
    program = build(SCENES)
    trace = record(sonde, "-t", "backtrace", "--function", "jumps_out", "--", program, "jumps")
    assert trace.summary(program) == {f"complete: jumps_out run_repeated {MAIN}": ROUNDS,
                                      "call_gone: jumps_out": ROUNDS - 1}


WHOLE = f"complete: mark inner helper between run_repeated {MAIN}"


@pytest.mark.parametrize("flags, expected", [
    (("-s",), f"complete: mark inner ? run_repeated {MAIN}"),
    ((*NO_TABLES, "-g", "-gz"), WHOLE),
    ((*NO_TABLES, "-O0"), WHOLE),
    ((*NO_TABLES, "-O0", "-s"), f"complete: mark inner ? run_repeated {MAIN}"),
    ((*NO_TABLES, "-fomit-frame-pointer"), "no_table: mark inner helper")])
def test_code_without_eh_frame(sonde, build, flags, expected):
    """The program has frame pointers, so one that is followed blindly would skip frames."""
    between = library(build, *flags)
    program = build(SCENES, "-DLINKS_BETWEEN", "-fno-omit-frame-pointer", "-Wl,-z,now", str(between))
    trace = record(sonde, "--probe", "mark $backtrace", "--", program)
    assert trace.summary(program, between) == {expected: ROUNDS}
    assert {len(stack.frames) for stack in trace.stacks} == {9 if "complete" in expected else 3}


def test_through_the_loaders_lazy_binding(sonde, build):
    lazy = build("backtraces/lazy.c", "-shared", "-fPIC", "-Wl,-z,now", name="liblazy.so")
    program = build(SCENES, "-DLINKS_BETWEEN", "-rdynamic", "-Wl,-z,lazy", str(lazy))
    trace = record(sonde, "--probe", "mark $backtrace", "--", program)
    assert trace.summary(program) == {f"complete: mark ? run_repeated {MAIN}": 1}


def test_a_static_program_and_musl(sonde, build):
    for program in [build(SCENES, "-static"), build(SCENES, compiler="musl-gcc")]:
        trace = record(sonde, "--probe", "mark $backtrace", "--", program, "shapes")
        found = " ".join(trace.summary(program))
        assert "mark inner large varying run_shapes main" in found
        assert f"mark on_fault {SIGNAL} faults run_shapes main" in found


def test_a_replaced_library_never_lends_its_rules(sonde, build):
    """The two plugins have their calls at the same addresses, and frames of different sizes."""
    program, small, large = build(SCENES), library(build, "-DROOM=2048"), library(build, "-DROOM=3072")
    with Running(program, "plugins") as target:
        address = target.ask(small)
        trace = sonde.new_trace()
        with sonde.start("record", "-o", trace, "--probe", "mark $backtrace", "-p", target.pid) as tracer:
            assert [target.ask(plugin) for plugin in (small, large, small)] == 3 * [address]
            tracer.send_signal(signal.SIGSTOP)
            assert [target.ask(plugin) for plugin in (large, small)] == 2 * [address]
            tracer.send_signal(signal.SIGCONT)
            tracer.finish(signal.SIGINT)
    found = [(stack.end, len(stack.frames)) for stack in Trace(trace).stacks]
    whole, cut = ROUNDS * [("complete", 8)], ROUNDS * [("not_followed", 2)]
    assert found == 3 * whole + cut + whole


def test_tables_are_mapped_only_while_they_are_wanted(sonde, build):
    def size(pid):
        return int(re.search(r"VmSize:\s+(\d+)", open(f"/proc/{pid}/status").read())[1])

    def sizes(target, probe):
        with sonde.start("record", "-o", sonde.new_trace(), "--probe", probe, "-p", target.pid) as tracer:
            target.ask(plugin)
            during = size(target.pid)
            tracer.finish(signal.SIGINT)
        return during, size(target.pid)

    plugin = library(build)
    with Running(build(SCENES), "plugins") as target:
        target.ask(plugin)
        without, with_tables = sizes(target, "mark +0(%rdi):u8"), sizes(target, "mark $backtrace")
    assert with_tables[0] > without[0] + 2048 and with_tables[1] == without[1]


def test_a_library_in_another_mount_namespace(sonde, build, tmp_path):
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    script = f"mount -t tmpfs none {hidden} && cp {library(build)} {hidden} && exec {build(SCENES)} plugins"
    as_root = ["--map-root-user"] if os.geteuid() else []
    with Running("unshare", "--mount", *as_root, "sh", "-c", script) as target:
        target.ask(hidden / "libbetween.so")
        shutil.copy(library(build, "-DROOM=3072"), hidden)
        trace = sonde.new_trace()
        with sonde.start("record", "-o", trace, "--probe", "mark $backtrace", "-p", target.pid) as tracer:
            target.ask(hidden / "libbetween.so")
            tracer.finish(signal.SIGINT)
    assert [(stack.end, len(stack.frames)) for stack in Trace(trace).stacks] == ROUNDS * [("complete", 8)]


@BOTH_WAYS
@pytest.mark.parametrize("flags", [("-g",), ("-g", "-O0")])
def test_filters_on_the_caller(sonde, build, flags, interprets):
    line = (PROGRAMS / SCENES).read_text().split("the line in check_inlined")[0].count("\n") + 1
    counts = {'mark if $caller == "parse_*"': 3, 'mark if "parse_inlined" == $caller': 2,
              'mark if $caller != "parse_*"': 2, 'mark if $caller == "print"': 0,
              'mark if $caller == "check_*" || $caller == "*plain"': 3, 'mark+4 if $caller == "check_*"': 2,
              f'scenes.c:{line} if $caller == "parse_*"': 1, f'scenes.c:{line} if $caller == "run_*"': 0,
              'parse_inlined if $caller == "print"': 1, 'print%return if $caller == "run_repeated"': 1}
    probes = [f"--probe=p{number}={probe}" for number, probe in enumerate(counts)]
    events = sonde.record(*probes, "--", build(SCENES, *flags), "names",
                          env={"SONDE_INTERPRET": interprets}).events
    assert {probe: sum(event["name"] == f"p{number}" for event in events) / ROUNDS
            for number, probe in enumerate(counts)} == counts


def test_a_filter_knows_a_library_that_is_loaded_later(sonde, build):
    plugins = [library(build), library(build, "-Dhelper=other"), library(build)]
    result = sonde.record("--probe", 'mark if $caller == "help*"', "--", build(SCENES), "plugins",
                          input="".join(f"{plugin}\n" for plugin in plugins))
    assert len(result.events) == 2 * ROUNDS


@BOTH_WAYS
def test_a_function_that_begins_at_the_top_of_its_stack(sonde, build, interprets):
    program, trace = build(EDGES), sonde.new_trace()
    result = sonde("record", "-o", trace, "--probe=one=uncalled $caller", "--probe=all=uncalled $backtrace",
                   '--probe=some=uncalled if $caller != "main"', "--function=uncalled", "--", program, "top",
                   env={"SONDE_INTERPRET": interprets})
    assert Trace(trace).summary(program) == {"bad_address: uncalled": 2 * ROUNDS}
    assert f", {ROUNDS} lost" in result.stderr


def test_the_first_function_of_a_coroutine_matches_no_pattern(sonde, build):
    probes = ['--probe=is=in_coroutine if $caller == "*"', '--probe=is_not=in_coroutine if $caller != "*"']
    events = sonde.record(*probes, "--", build(SCENES), "coroutine").events
    assert [event["name"] for event in events] == ["is_not"]


def test_where_memory_may_not_be_read(sonde, build):
    program = build(EDGES)
    trace = record(sonde, "--probe", 'mark $backtrace if $caller == "inner"', "--", program, "seccomp")
    assert trace.summary(program) == {"forbidden: mark inner": ROUNDS}


def test_a_hit_keeps_to_the_stack_that_the_manual_gives_it(sonde, build):
    result = sonde.record("--function", 'mark $exit($backtrace) if $caller == "inner"', "--", build(EDGES),
                          "depth", env={"SONDE_INTERPRET": "1"})
    used = [int(line) for line in result.stdout.split()][1:]
    assert 1024 < max(used) <= 256 + 4096


@pytest.mark.parametrize("fetch, expected", [("$backtrace", f"complete: mark inner stack_used {MAIN}"),
                                             ("$caller", "depth: mark inner")])
def test_generated_code_keeps_a_backtrace_until_the_exit(sonde, build, fetch, expected):
    """The interpreter would take far more of the stack."""
    program = build(EDGES)
    result = sonde.record("--function", f"mark {fetch} if $retval == 0", "--", program, "depth")
    assert Trace(result.trace).summary(program) == {expected: ROUNDS}
    assert min(map(int, result.stdout.split())) < 512


EVENTS = ["shop:tick", "shop:note", "shop:noted"]


def test_tracepoints_and_usdt(sonde, build):
    program = build("backtraces/events.c", *LINKED)
    trace = record(sonde, "-t", "backtrace", "--event", 'shop:* $caller if $caller == "parse_*"',
                   "--", program, input="\n\n")
    assert trace.summary(program) == {f"complete: fire parse_one {MAIN}": 6, "depth: fire parse_one": 6}
    assert [stack.event for stack in trace.stacks if stack.field == "caller"] == 2 * EVENTS


def test_a_tracepoint_that_ends_its_function(sonde, build):
    program = build("backtraces/events.c", *LINKED)
    trace = record(sonde, "-t", "backtrace", "--event", "till:last", "--", program, input="\n")
    assert trace.summary(program) == {f"complete: fire_last parse_one {MAIN}": 1}


def test_a_session_reaches_running_and_starting_programs(sonde, build):
    program = build("backtraces/events.c", *LINKED)
    sonde("create", "stacks", "-o", sonde.home / "stacks")
    sonde("enable-event", "-u", "shop:tick")
    sonde("add-context", "-u", "-t", "backtrace")
    with Running(program, env=sonde.env) as early:
        early.ask("")
        sonde("start")
        early.ask("")
        run(program, input="\n", env=sonde.env)
        sonde("destroy")
    assert Trace(sonde.home / "stacks").summary(program) == {f"complete: fire {caller} {MAIN}": 2
                                                             for caller in ("parse_one", "print_one")}


@pytest.mark.parametrize("probe, message", [
    ("mark $backtrace[0]", "from 1 to 1024"), ("mark $backtrace[n]", "from 1 to 1024"),
    ("mark $caller->x", "only be a fetch by itself"), ("mark if $caller > 5", '$caller == "parse_*"'),
    ("mark if $ctx.backtrace", "cannot test a backtrace"),
    ("mark $exit($caller)", "when a function returns")])
def test_mistakes(sonde, build, probe, message):
    assert message in sonde("trace", "--probe", probe, "--", build(SCENES), status=None).stderr
