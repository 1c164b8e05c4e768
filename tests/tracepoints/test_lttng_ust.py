"""Providers written for LTTng-UST, built against Debian's and against Sonde's, give the same events."""
import json
import os
import pathlib
import re
import shlex
import shutil

import pytest

from bench.lttng import LttngSession
from harness import ROOT, parse_events, run
from providers_support import EVERYTHING, ON_ONE_CPU, RULES, SOURCES, payloads, play_rules, record_reference
from sessions_support import wait_until

LIBRARIES = [ROOT / "build" / "src" / "lttng_ust", ROOT / "build" / "src" / "tracepoint"]
STRICT = ["-O1", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-I.",
          f"-I{ROOT}/include/sonde-lttng-ust", f"-I{ROOT}/include"]
SEARCH = [f"-Wl,-rpath,{folder}" for folder in LIBRARIES]
LINK = [*(f"-L{folder}" for folder in LIBRARIES), *SEARCH, "-lsonde-lttng-ust", "-lsonde"]
CHANNEL_LIMIT = 8  # that can record one program at a time


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return record_reference(tmp_path_factory.mktemp("lttng"))


def respell(text):
    text = re.sub(r"(EVENT_INSTANCE\((\w+), \w+, )", r"\1\2, ", text)
    for old, new in [(r"\b(?=TRACEPOINT_|TP_)", "LTTNG_UST_"), (r"\bctf_", "lttng_ust_field_"),
                     (r"\bTRACE_", "LTTNG_UST_TRACEPOINT_LOGLEVEL_"),
                     (r"\b(?=((do_)?tracepoint(_enabled)?|tracef|tracelog)\()", "lttng_ust_")]:
        text = re.sub(old, new, text)
    return text


@pytest.fixture
def sources(tmp_path):
    return pathlib.Path(shutil.copytree(SOURCES, tmp_path / "sources"))


def make(folder, compiler, *words, output="app"):
    run(*compiler.split(), *STRICT, *words, "-o", output, cwd=folder)
    return folder / output


def record(sonde, *command, **options):
    rules = [word for glob in EVERYTHING for word in ("--event", glob)]
    return sonde.record(*rules, "--", *ON_ONE_CPU, *command, **options)


@pytest.mark.parametrize("compiler, is_respelt, is_one_file", [
    ("gcc -std=c99 -pedantic -D_DEFAULT_SOURCE", False, False), ("clang", True, True),
    ("g++ -x c++ -std=c++11", True, False), ("clang++ -x c++", False, True)])
def test_every_field_form_gives_the_same_payloads(sonde, reference, sources, compiler, is_respelt,
                                                  is_one_file):
    files = ["main.c", "probes.c", "define.c"]
    if is_one_file:
        (sources / files.pop()).unlink()
        (sources / "probes.c").write_text("#define TRACEPOINT_DEFINE\n" + (SOURCES / "probes.c").read_text())
    if is_respelt:
        compiler += " -DLTTNG_UST_COMPAT_API_VERSION=1"
        for path in sources.iterdir():
            path.write_text(respell(path.read_text()))
    program = make(sources, compiler, *files, *LINK)
    assert run(program, env=sonde.env).stdout == "0 0\n"
    result = record(sonde, program)
    assert result.stdout == "1 1\n"
    assert payloads(result.trace) == reference.payloads


def test_rules_select_the_same_events(sonde, reference, sources):
    program = make(sources, "gcc", "main.c", "probes.c", "define.c", *LINK)
    traces = []
    for first in range(0, len(RULES), CHANNEL_LIMIT):
        traces += play_rules(sonde, sonde.home, lambda: run(*ON_ONE_CPU, program, env=sonde.env),
                             range(len(RULES))[first:first + CHANNEL_LIMIT])
    assert [rules for rules, trace, wanted in zip(RULES, traces, reference.by_rules, strict=True)
            if payloads(trace) != wanted] == []


# RUN runs the program. The traces tell which commands were in force each time.
SCRIPT = """
    create script --output=HOME/script
    enable-channel -u first
    enable-channel -u second
    enable-event -u -c first shop:order_placed,shop:ten
    enable-event -u -c second shop:order_paid
    add-context -u -c first -t procname
    RUN
    start
    RUN
    clear
    RUN
    disable-event -u -c first shop:ten
    RUN
    disable-channel -u second
    enable-event -u -c first shop:numbers --loglevel TRACE_WARNING
    RUN
    untrack -u --vpid --all
    RUN
    track -u --vpid --all
    stop
    RUN
    start
    disable-event -u -c first --all-events
    enable-event -u -c first shop:ten
    RUN
    destroy
    create flight --snapshot --output=HOME/flight
    enable-event -u shop:order_*
    start
    RUN
    snapshot record
    RUN
    destroy
"""


def play_script(tool, home, command):
    for line in SCRIPT.strip().splitlines():
        if line.strip() == "RUN":
            command()
        else:
            tool(*shlex.split(line.replace("HOME", str(home))))
    return payloads(home / "script"), payloads(home / "flight")


def test_a_script_records_the_same_events(sonde, sources, tmp_path_factory):
    files = ["main.c", "probes.c", "define.c"]
    folder = tmp_path_factory.mktemp("lttng")
    run("gcc", "-I.", *files, "-llttng-ust", "-o", folder / "app", cwd=sources)
    with LttngSession(folder, ["none:none"]) as session:
        wanted = play_script(session.lttng, folder, lambda: run(*session.prefix, *ON_ONE_CPU, folder / "app",
                                                                env=session.environment))
    program = make(sources, "gcc", *files, *LINK)
    assert all(wanted)
    assert play_script(sonde, sonde.home, lambda: run(*ON_ONE_CPU, program, env=sonde.env)) == wanted


def test_a_provider_in_a_library_linked_or_preloaded(sonde, reference, sources):
    provider = make(sources, "gcc", "-shared", "-fPIC", "-fvisibility=hidden", "probes.c", *LINK,
                    output="provider.so")
    linked = make(sources, "gcc", "-no-pie", "-fno-pie", "main.c", "define.c", provider, *LINK)
    assert payloads(record(sonde, linked).trace) == reference.payloads
    bare = make(sources, "gcc", "-DTRACEPOINT_PROBE_DYNAMIC_LINKAGE", "main.c", "define.c", *LINK)
    assert payloads(record(sonde, "env", f"LD_PRELOAD={provider}", bare).trace) == reference.payloads


def test_dynamic_linkage_needs_no_library_and_finds_a_provider_loaded_later(sonde, sources):
    provider = make(sources, "gcc", "-shared", "-fPIC", "probes.c", *LINK, output="provider.so")
    run(make(sources, "gcc", "loader.c"), env=sonde.env)
    events = record(sonde, make(sources, "gcc", "loader.c", *SEARCH), provider).events
    assert [event["fields"]["item"] for event in events] == ["loaded", "closed"]


def test_an_instance_of_another_providers_class(sonde, sources):
    program = make(sources, "gcc", "-flto", "branch.c", "probes.c", *LINK)
    [event] = sonde.record("--event", "branch:*", "--", program).events
    assert (event["name"], event["fields"]) == ("branch:order", {"id": 4, "item": "cake"})


def test_a_name_for_several_values_in_a_filter(sonde, sources):
    program = make(sources, "gcc", "main.c", "probes.c", "define.c", *LINK)
    trace = record(sonde, program).trace
    for filter, wanted in [("size == below", [-3, 100]), ("high == mask", [-3, -2])]:
        events = parse_events(sonde("view", "--format=json", "--filter", filter, trace).stdout)
        assert [event["fields"]["n"] for event in events] == wanted
    said = sonde("record", "-o", "refused", "--event", "shop:numbers", "--filter", "mask == high",
                 "--", program, status=None).stderr
    assert "'high' stands for several values of 'mask'" in said


def test_a_callback_can_be_attached(sonde, sources):
    program = make(sources, "gcc", "callback.c", "define.c", "probes.c", *LINK)
    assert run(program, env=sonde.env).stdout == "got 1 tea\n"


@pytest.mark.xdist_group("install")
def test_the_installed_package(sonde, reference, sources):
    root = sonde.home / "root"
    run("make", "-C", ROOT, "install", "PREFIX=/usr/local", f"DESTDIR={root}", timeout=600)
    [description] = root.rglob("sonde-lttng-ust.pc")
    flags = run("pkg-config", "--cflags", "--libs", "sonde-lttng-ust",
                env={**os.environ, "PKG_CONFIG_PATH": str(description.parent),
                     "PKG_CONFIG_SYSROOT_DIR": str(root)}).stdout.split()
    # Neither is where a compiler would find it in place of the real LTTng-UST's.
    assert {str(folder.parent.relative_to(root / "usr/local")) for folder in root.rglob("lttng")} == {
        "include/sonde-lttng-ust", "lib/sonde/lttng-ust/include"}
    run("gcc", "-I.", "main.c", "define.c", "probes.c", *flags, f"-Wl,-rpath,{description.parents[1]}",
        "-o", "app", cwd=sources)
    assert payloads(record(sonde, sources / "app").trace) == reference.payloads


# Each is the rest of an `add-trigger` on tracepoints. The last one's event comes last.
TRIGGERS = [
    "--name=shop:numbers --action=snapshot-session flight --rate-policy=every:3",
    "--name='shop:*' --filter='n > 20' --action=rotate-session rotated",
    "--name='shop:order_*' -x shop:order_paid --action=start-session never --rate-policy=once-after:3",
    "--name='shop:order_*' --action=start-session started --rate-policy=once-after:3",
    "--name=shop:ten --action=start-session absent --action=stop-session stopped "
    "--action=rotate-session stopped",
    "--name='lttng_ust_tracelog:*' --log-level=ERR.. --action=start-session last",
]


def play_triggers(tool, folder, command):
    """Runs the command under the TRIGGERS. Returns each session's state, and how many traces it set aside."""
    names = ["flight", "rotated", "stopped", "never", "started", "last"]
    for name in names:
        tool("create", name, f"--output={folder / name}", *(["--snapshot"] if name == "flight" else []))
        tool("enable-event", "-u", "shop:*")
    for name in names[:3]:
        tool("start", name)
    for trigger in TRIGGERS:
        tool("add-trigger", "--condition=event-rule-matches", "--type=user", *shlex.split(trigger))
    command()

    def outcome():
        states = dict(re.findall(r"\d\) (\w+) .*?\[(\w+)", tool("list").stdout))
        return {name: (states[name],
                       sum(1 for glob in ("snapshot-*", "archives/*") for _ in (folder / name).glob(glob)))
                for name in names}

    wait_until(lambda: (now := outcome())["last"][0] == "active" and now["rotated"][1] and now["stopped"][1])
    return outcome()


def test_triggers_do_the_same(sonde, sources, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lttng")
    run("gcc", "-I.", "main.c", "define.c", "probes.c", "-llttng-ust", "-o", folder / "app", cwd=SOURCES)
    with LttngSession(folder, ["unused"]) as session:
        def lttng(*arguments):
            return run(*session.prefix, "lttng", "--no-sessiond", *arguments, env=session.environment)
        expected = play_triggers(lttng, folder,
                                 lambda: run(*session.prefix, folder / "app", env=session.environment))
    assert expected["flight"] == ("active", 2) and expected["stopped"] == ("inactive", 1)
    app = make(sources, "gcc", "main.c", "define.c", "probes.c", *LINK)
    assert play_triggers(sonde, sonde.home, lambda: run(app, env=sonde.env)) == expected

    # A removed trigger is off, though others that share its buffers go on.
    sonde("remove-trigger", "trigger0")
    run(app, env=sonde.env)
    wait_until(lambda: json.loads(sonde("list-triggers", "--json").stdout)["triggers"][-1]["hits"] == 2)
    assert len(os.listdir(sonde.home / "flight")) == 2
    sonde("daemon", "--stop")

    # One hit of `record`'s trigger, on the same tracepoint as a source.
    result = sonde.record("--event", "shop:*", "--snapshot-on", "shop:numbers if n == 1", "--", app)
    assert [(event["name"], event["fields"]["n"]) for event in result.events] == \
        [("shop:numbers", n) for n in (-3, -2, 0, 1)] + [("sonde:trigger", 1)]
