"""libsonde and <sonde/tracepoint.h>, in programs that count their own hits."""
import collections
import mmap
import os
import pathlib
import random
import shutil
import socket
import struct

import pytest

from harness import ROOT, SONDE, Running, run
from linked_support import stopped

BUILT = SONDE.parent / "src" / "tracepoint"
STRICT = ("-Wall", "-Wextra", "-Wshadow", "-Werror")
NO_RSEQ = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}


@pytest.fixture(scope="module")
def flags():
    env = {**os.environ, "PKG_CONFIG_PATH": str(SONDE.parent / "meson-uninstalled")}
    return (*STRICT, *run("pkg-config", "--cflags", "--libs", "sonde", env=env).stdout.split())


@pytest.fixture
def subject(build, flags):
    return build("tracepoints/subject.c", "-g", *flags)


@pytest.fixture(autouse=True)
def folder(sonde):
    """Where this test's programs keep their registries."""
    sonde.env.pop("SONDE_RUNDIR", None)
    number = 0
    for byte in os.fsencode(sonde.home):
        number = (number ^ byte) * 0x100000001b3 % 2**64
    path = pathlib.Path(f"/dev/shm/sonde-{os.geteuid()}-{number:x}")
    yield path
    shutil.rmtree(path, ignore_errors=True)


def fields_of(events, name):
    """Without the counts of sequences."""
    return [{key: value for key, value in event["fields"].items() if not key.endswith("_length")}
            for event in events if event["name"] == name]


def lost(events):
    return sum(fields["count"] for fields in fields_of(events, "sonde:lost"))


def ticks_by_firer(events):
    numbers = collections.defaultdict(list)
    for fields in fields_of(events, "app:tick"):
        numbers[fields["who"]].append(fields["number"])
    return numbers


@pytest.mark.parametrize("compiler, source, options", [
    ("gcc", "fields.c", ("-std=c99", "-Wcast-qual")),
    ("clang", "fields.c", ("-O0", "-ffunction-sections", "-Wl,--gc-sections")),
    ("g++", "fields.cc", ("-std=c++11", "-fPIC", "-flto")),
    ("clang++", "fields.cc", ("-std=c++17", "-fPIC")),
    ("gcc", "fields.c", ("-static",)),
])
def test_every_form_of_field_and_marker(sonde, build, flags, compiler, source, options):
    program = build(f"tracepoints/{source}", *options, *flags, compiler=compiler)
    assert run(program, env=sonde.env).stdout == "evaluated 0, enabled 0\n"
    result = sonde.record("--event", "*", "--", program)
    assert result.stdout == "evaluated 2, enabled 1\n"
    events = result.events
    assert fields_of(events, "forms:nothing") == [{}] * 2
    assert fields_of(events, "forms:small") == [{"a": -2, "b": 65534}] * 2
    assert fields_of(events, "forms:scalars") == [
        {"i32": -3, "u64": 2**64 - 3, "truth": 1, "address": "0x1234", "single": -1.5, "twice": -0.75,
         "sign": "below"}] * 2
    same = {"array": [1, -2], "start": "abc", "port": 8080, "turned": [256]}
    assert fields_of(events, "forms:others") == [
        {"text": "hello", "sequence": [1, -2, 3], "part": "hel", **same},
        {"text": "(null)", "sequence": [], "part": "", **same}]
    shown = sonde("view", result.trace).stdout
    for message in ["100% plain", "-1 200 0xff 1099511627776 x    7", "1.50 2.25 3", "whole abc ab é€",
                    "No such file or directory 5"]:
        assert message in shown
    assert len(run("babeltrace2", result.trace).stdout.splitlines()) == len(events)
    if source == "fields.cc":
        assert fields_of(events, "cxx:name") == [{"longer": "early and more than a short string holds"}]
        assert [event["name"] for event in events[1:5]] == [
            "cxx:in_line", "cxx:in_template", "cxx:in_template", "cxx:in_lambda"]


@pytest.mark.parametrize("condition, texts", [
    ("hidden == 30", ["hello"]),
    ('secret == "no*"', ["(null)"]),
    ('port == 8080 && part == "hel"', ["hello"]),
    ("sequence[1] == -2", ["hello"]),
])
def test_a_filter_finds_fields_after_those_of_any_size(sonde, build, flags, condition, texts):
    program = build("tracepoints/fields.c", "-std=c99", "-Wcast-qual", *flags, compiler="gcc")
    events = sonde.record("--event", "forms:others", "--filter", condition, "--", program).events
    assert [fields["text"] for fields in fields_of(events, "forms:others")] == texts


@pytest.mark.parametrize("line, complaint", [
    ('void f(void) { sonde_mark(a, b, "%s", 1); }', "format"),
    ("SONDE_EVENT(a, b, 0, SONDE_ARGS(long *, p), SONDE_ARRAY(int, x, p, 1));", "another size"),
    ("SONDE_EVENT(a, b, 99, SONDE_ARGS(void));", "no such log level"),
    ("SONDE_EVENT(a, b, 0, SONDE_ARGS(int, n)); void g(void *, long);"
     "void f(void) { sonde_attach(a, b, g, 0); }", "incompatible"),
])
def test_the_compiler_catches_mistakes(line, complaint):
    result = run("gcc", *STRICT, "-I", ROOT / "include", "-fsyntax-only", "-xc", "-",
                 input=f"#include <sonde/tracepoint.h>\n{line}\n", status=1)
    assert complaint in result.stderr


@pytest.mark.parametrize("env", [{}, NO_RSEQ], ids=["rseq", "locks"])
def test_threads_and_signal_handlers_lose_nothing_uncounted(sonde, subject, env):
    result = sonde.record("--event", "app:tick", "--", subject, "threads", 10000, env=env)
    numbers = ticks_by_firer(result.events)
    # Signal handlers may find every locked lane held by the threads that they have interrupted.
    missing = 40000 + int(result.stdout) - sum(len(set(some)) for some in numbers.values())
    assert missing == lost(result.events) and (env or not missing)
    assert set(numbers.pop(4)) <= set(range(int(result.stdout)))
    assert len(numbers) == 4 and all(some == sorted({*some} & {*range(10000)}) for some in numbers.values())


def test_recorded_and_lost_add_up_to_the_hits(sonde, subject):
    result = sonde.record("--event", "app:tick", "--buffer-size", "16K", "--", subject, "threads", 30000)
    assert lost(result.events) > 0
    assert len(fields_of(result.events, "app:tick")) + lost(result.events) == 120000 + int(result.stdout)


@pytest.mark.parametrize("way, processes", [
    ("forks", 3), ("sandbox", 2), ("contained", 2), ("offline", 3), ("jail", 2), ("handlers", 20)])
def test_children_are_recorded_as_themselves(sonde, subject, way, processes):
    if way == "jail" and os.geteuid():
        pytest.skip("chroot needs root")
    events = sonde.record("--event", "app:tick", "--", subject, way, sonde.home).events
    assert [len(numbers) for numbers in ticks_by_firer(events).values()] == [100] * processes
    assert all(event["pid"] == event["tid"] == event["fields"]["who"] for event in events)


def test_a_library_comes_and_goes_with_the_same_provider(sonde, build, flags, subject):
    plugin = build("tracepoints/plugin.c", "-shared", "-fPIC", *flags, name="plugin.so")
    events = sonde.record("--event", "*", "--", subject, "plugin", plugin).events
    assert ticks_by_firer(events) == {-1: [0, 1, 2], 0: [0, 1, 2]}
    assert fields_of(events, "app:text") == [{"real": 0.5}] * 3 + [{"text": "host"}]
    assert len(fields_of(events, "plugin:fired")) == 3


@pytest.fixture(scope="module")
def musl(tmp_path_factory):
    """The flags for a libsonde that was built with musl. Debian's musl-gcc does not see Linux's headers."""
    folder = tmp_path_factory.mktemp("musl")
    for headers in "linux", "asm-generic", "x86_64-linux-gnu/asm":
        run("ln", "-s", f"/usr/include/{headers}", folder)
    run("meson", "setup", folder / "build", ROOT, "-Dlibsonde_only=true", "-Dwerror=true",
        f"-Dc_args=-idirafter {folder}", env={**os.environ, "CC": "musl-gcc"})
    run("ninja", "-C", folder / "build")
    env = {**os.environ, "PKG_CONFIG_PATH": str(folder / "build" / "meson-uninstalled")}
    return ("-idirafter", folder, *run("pkg-config", "--cflags", "--libs", "sonde", env=env).stdout.split())


@pytest.mark.parametrize("options", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.xdist_group("musl")
def test_a_program_on_musl(sonde, build, musl, options):
    subject = build("tracepoints/subject.c", *options, *musl, compiler="musl-gcc")
    result = sonde.record("--event", "app:tick", "--", subject, "threads", 1000)
    assert len(fields_of(result.events, "app:tick")) + lost(result.events) == 4000 + int(result.stdout)
    assert set(ticks_by_firer(result.events)) >= {0, 1, 2, 3}
    run(subject, "probes", env=sonde.env)


@pytest.mark.xdist_group("musl")
def test_musl_loads_libsonde_late(sonde, build, musl):
    plugin = build("tracepoints/plugin.c", "-shared", "-fPIC", *musl, compiler="musl-gcc", name="plugin.so")
    host = build("tracepoints/late_host.c", compiler="musl-gcc")
    assert len(fields_of(sonde.record("--event", "*", "--", host, plugin).events, "plugin:fired")) == 3


def test_events_that_are_too_large_or_point_nowhere_are_counted_as_lost(sonde, subject):
    events = sonde.record("--event", "app:*", "--", subject, "sizes").events
    assert [fields["text"] for fields in fields_of(events, "app:text")] == [
        "x" * length for length in (0, 255, 256, 20000)]
    assert fields_of(events, "app:items") == [{"items": []}]
    assert lost(events) == 4


def test_probes_are_detached_while_threads_fire(sonde, subject):
    run(subject, "probes", env=sonde.env)


@pytest.mark.parametrize("way", ["interrupted", "rude", "limits", "jumpy", "own-stack"])
def test_a_program_comes_through_what_it_checks_itself(sonde, subject, way):
    run(subject, way, env=sonde.env)


def test_a_markers_callback_may_throw(sonde, build, flags):
    run(build("tracepoints/thrower.cc", *flags), env=sonde.env)
    assert "libgcc" not in run("readelf", "-d", BUILT / "libsonde.so").stdout


def test_a_long_double_raises_no_floating_point_flag(sonde, subject):
    events = sonde.record("--event", "app:huge", "--", subject, "floats").events
    assert fields_of(events, "app:huge") == [{"arg1": "inf", "msg": "inf"}]


def test_many_long_events_at_once_need_no_new_memory(sonde, subject):
    result = sonde.record("--event", "app:text", "--blocking", "--buffer-size", "64K", "--", subject, "crowd")
    assert fields_of(result.events, "app:text") == [{"text": "x" * 699}] * 8000


def test_jumps_out_of_long_events_leak_no_room(sonde, subject):
    result = sonde("record", "--event", "app:text", "--overwrite", "-o", sonde.new_trace(), "--",
                   subject, "jumpy-text")
    assert result.returncode == 0  # the subject dies if the library asks for more memory


@pytest.mark.parametrize("way", ["obey", "announce_by_file"])
def test_a_child_that_ends_while_the_recorder_is_stopped_is_reported(sonde, subject, way):
    if way == "announce_by_file" and os.geteuid():
        pytest.skip("a filter without no_new_privs needs root")
    with Running(subject, way, env=sonde.env) as program:
        assert program.ask(0) == "0"
        with sonde.start("record", "--event", "app:tick", "-p", program.pid) as recorder:
            with stopped(recorder.pid):
                assert program.ask("fork") == "1"
            assert "started and ended while Sonde did not answer" in recorder.stderr.readline()
            assert program.ask("fork") == "1"
            recorder.terminate()
            said = recorder.stderr.read()
    assert "100 recorded, 0 lost" in said and "did not answer" not in said, said


@pytest.mark.parametrize("library", ["libsonde.so", "libsonde.a"])
def test_reloading_a_plugin_leaks_nothing(sonde, build, subject, library):
    plugin = build("tracepoints/plugin.c", "-shared", "-fPIC", "-I", ROOT / "include", BUILT / library,
                   "-Wl,-Bsymbolic", name="plugin.so")
    run(subject, "reloads", plugin, env=sonde.env)


def test_an_event_of_a_newer_abi_is_reported(sonde, subject):
    result = sonde("record", "--event", "app:*", "-o", sonde.new_trace(), "--", subject, "newer", status=None)
    assert "1 events of subject" in result.stderr and "newer libsonde" in result.stderr


@pytest.mark.parametrize("who, change", [
    ("obey", "sandbox"), ("obey", "jail"), ("thread-obeys", "sandbox"), ("child-obeys", "sandbox")])
def test_large_buffers_come_to_a_program_that_has_shut_itself_in(sonde, subject, who, change):
    if change == "jail" and os.geteuid():
        pytest.skip("chroot needs root")
    with Running(subject, who, sonde.home, env=sonde.env) as program:
        assert program.ask(change) == "0"
        sonde("create", "s", "-o", sonde.home / "t")
        sonde("enable-channel", "-u", "big", "--subbuf-size", "4M", "--num-subbuf", "4")
        sonde("enable-event", "-u", "-c", "big", "app:tick")
        sonde("start")
        assert program.ask(1000) == "1"
        program.finish()
    sonde("destroy")
    assert ticks_by_firer(sonde.events(sonde.home / "t")) == {0: list(range(1000))}


@pytest.mark.skipif(os.geteuid(), reason="changing user needs root")
@pytest.mark.parametrize("mode, registries", [("755", 1), ("2755", 0)])
def test_a_set_gid_program_gives_its_invoker_no_registry(sonde, build, flags, mode, registries):
    program = build("tracepoints/fields.c", "-static", *flags, compiler="gcc")
    script = """mount -t tmpfs none /dev/shm; install -m "$1" "$0" /dev/shm/p
                setpriv --reuid 65534 --regid 65534 --clear-groups /dev/shm/p; find /dev/shm"""
    found = run("unshare", "-m", "sh", "-ec", script, program, mode, env=sonde.env).stdout
    assert "evaluated 0" in found and found.count("program-") == registries


def test_the_examples(sonde):
    said = run(BUILT / "custom_probe-example", env=sonde.env).stdout
    assert said == "sold tea\nsold cups\ntook 2750 cents\n"
    shown = sonde("trace", "--event", "shop:*", "--", BUILT / "tracepoints-example").stdout
    assert "bulk" in shown and "2 orders, the last for cups" in shown


def test_a_debugger_steps_through_a_hit(sonde, subject):
    """Each step aborts the rseq section, so the event goes by a locked lane."""
    script = ["set can-use-hw-watchpoints 0", "set startup-with-shell off", "break stepped", "run",
              "watch is_over", "finish", "delete", "continue"]
    for command in (["create", "s", "-o", sonde.home / "t"], ["enable-event", "-u", "app:tick"], ["start"]):
        sonde(*command)
    result = run("gdb", "-nx", "-batch", *(f"-ex={line}" for line in script), "--args", subject, "step",
                 env=sonde.env)
    assert "exited normally" in result.stdout
    sonde("destroy")
    assert ticks_by_firer(sonde.events(sonde.home / "t")) == {1: [0], 0: [0], 2: [0]}


def test_it_keeps_no_thread_handler_or_descriptor_and_leaves_no_pile(sonde, subject, folder):
    for _ in range(3):
        run(subject, "forks", env=sonde.env)
    with Running(subject, "obey", env=sonde.env) as program:
        assert program.ask(1) == "0"
        process = pathlib.Path(f"/proc/{program.pid}")
        assert sorted(os.listdir(process / "fd")) == ["0", "1", "2"]
        assert len(os.listdir(process / "task")) == 1
        assert "SigCgt:\t0000000000000000" in (process / "status").read_text()
        run(subject, "obey", env=sonde.env)
        run(subject, "obey", env=sonde.env)
        assert len(os.listdir(folder)) == 2 and any(folder.glob(f"program-{program.pid}-*"))


@pytest.mark.parametrize("setup", [
    "mount -t tmpfs -o ro none /dev/shm",
    "mount -t tmpfs -o size=4k none /dev/shm && head -c 4096 /dev/zero >/dev/shm/filler",
    "mount -t tmpfs -o size=48k none /dev/shm",
    "ulimit -f 1",
    "ulimit -v 100000",
])
def test_a_program_runs_without_a_registry(sonde, subject, setup):
    run("unshare", "-rm", "sh", "-ec", f'{setup}; "$0" forks', subject, env=sonde.env)


def test_a_folder_that_others_can_reach_is_not_used(sonde, subject, folder):
    folder.mkdir()
    folder.chmod(0o777)
    run(subject, "probes", env=sonde.env)
    assert not os.listdir(folder)


def test_a_hung_or_dead_recorder_does_not_hold_the_program(sonde, subject, folder):
    folder.mkdir(0o700)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as hung:
        hung.bind(str(folder / "recorder-hung"))
        hung.listen()
        run(subject, "obey", env=sonde.env)
        with hung.accept()[0] as connection:
            assert connection.recv(100).startswith(struct.pack("II", 1, 0) + b"program-")
    run(subject, "obey", env=sonde.env)
    assert not (folder / "recorder-hung").exists()


def test_forks_sweep_the_folder_only_now_and_then(sonde, subject, folder):
    with Running(subject, "obey", env=sonde.env) as program:
        counts = [len(os.listdir(folder)) for _ in range(60) if program.ask("fork") == "0"]
    assert 10 < max(counts) < 25 and len(counts) == 60


def test_a_hung_recorder_is_waited_for_once_until_it_stirs(sonde, subject, folder):
    folder.mkdir(0o700)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as hung:
        hung.bind(str(folder / "recorder-hung"))
        hung.listen()
        log = sonde.home / "calls"
        with Running("strace", "-f", "-o", log, "-e", "trace=poll,connect", subject, "obey",
                     env=sonde.env) as program:
            for turn in range(4):
                assert program.ask("fork") == "0"
                if turn == 1:
                    os.utime(folder / "recorder-hung")
            program.finish()
    assert [log.read_text().count(word) for word in ("connect(", "(Timeout)")] == [5, 2]


class Slot:
    """Opens slot 0 of a registry as model/registry.h says, enables every event, and never drains it."""
    STEPS = 16 << 20
    CHANNEL = 17 << 20

    def __init__(self, path, mode):
        self.cpus = os.sysconf("SC_NPROCESSORS_CONF")
        size = self.CHANNEL + (4 << 20) + self.cpus * (4 << 14)
        with open(path, "r+b") as file:
            os.posix_fallocate(file.fileno(), self.STEPS, size - self.STEPS)
            self.memory = mmap.mmap(file.fileno(), size)
        struct.pack_into("IIBBHIIII", self.memory, 64, 1, self.cpus, 14, 12, mode, 0, 0, 4096, 1)
        self.bind(0)

    def bind(self, steps):
        at, (end,) = 8192, struct.unpack_from("I", self.memory, 36)
        while at < end:
            struct.pack_into("II", self.memory, at + 8, 0, steps)
            self.memory[at] = 1
            at += struct.unpack_from("I", self.memory, at + 72)[0]

    def counts(self):
        """How many were written, and how many lost."""
        rings = [struct.unpack_from("4xI16xQ", self.memory, self.CHANNEL + (3 << 20) + 64 + 128 * index)
                 for index in range(4 * self.cpus)]
        return tuple(map(sum, zip(*rings)))


def test_a_blocking_channel_gives_up_on_a_stalled_recorder(sonde, subject, folder):
    with Running(subject, "obey", env=sonde.env) as program:
        assert program.ask(0) == "0"
        slot = Slot(next(folder.iterdir()), mode=1)
        hits = 3000 * slot.cpus
        assert program.ask(hits) == "1"
        written, dropped = slot.counts()
        assert dropped > 0 and written + dropped == hits


@pytest.mark.parametrize("code, required_features", [(255, 0), (None, 1)])
def test_what_a_newer_recorder_asks_for_is_counted_as_lost(sonde, subject, folder, code, required_features):
    with Running(subject, "obey", env=sonde.env) as program:
        assert program.ask(0) == "0"
        slot = Slot(next(folder.iterdir()), mode=0)
        struct.pack_into("I", slot.memory, 64 + 32, required_features)
        if code:
            struct.pack_into("IIB", slot.memory, slot.STEPS + 8, 1, 0, code)
            slot.bind(8)
        assert program.ask(7) == "1"
        assert slot.counts() == (0, 7)


def test_bad_steps_do_no_harm(sonde, subject, folder):
    chance = random.Random(6)

    def step():
        code = chance.choice([0, 0, 0, 2, 4, chance.randrange(48), chance.randrange(48)])
        number = chance.choice([0, 1, 2, 8, 255, 1 << 16, 1 << 32, -1, (1 << 31) - 1])
        return struct.pack("BBHIq", code, *map(chance.randrange, (8, 10, 22)), number)

    with Running(subject, "obey", env=sonde.env) as program:
        assert program.ask(0) == "0"
        slot = Slot(next(folder.iterdir()), mode=2)
        for _ in range(2000):
            count = chance.randrange(1, 24)
            sizes = chance.choice([(count, 0), (0, count), (0, count), (2**32 - 1, 1)])
            steps = struct.pack("II", *sizes) + b"".join(step() for _ in range(count))
            slot.memory[slot.STEPS + 8:slot.STEPS + 8 + len(steps)] = steps
            slot.bind(chance.choice([8] * 9 + [3, 1 << 20, (1 << 20) - 8, 2**32 - 8]))
            assert program.ask(1) == "1"
        assert min(slot.counts()) > 0
        program.finish()
