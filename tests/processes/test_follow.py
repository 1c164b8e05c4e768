"""Sonde follows a process through threads, children, other programs and libraries."""
import os
import resource
import signal

import pytest

from follow_support import (NOBODY, TICK, check_exact, check_restored, needs_root, read_until, seen_hits,
                            told_hits)
from harness import SONDE

WAYS = ["launched", "attached"]
LIBRARIES = {
    "glibc": {},
    "static": {"flags": ["-static"]},
    "musl": {"compiler": "musl-gcc"},
    "no_rseq": {"env": {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}},
}
SCENES = ["threads", "short_threads", "fork", "raw_clone", "shared_memory_clone", "vfork", "fork_in_vfork",
          "spawn", "exec_from_thread", "failed_exec", "fexecve", "exec_own_link", "first_thread_ends"]
WORK = "libplugin.so@plugin_work n=$arg1:s64"


@pytest.fixture
def family(build):
    return build("follow/family.c")


def plugin(build, *flags, name="libplugin.so", **options):
    return build("follow/plugin.c", "-shared", "-fPIC", *flags, name=name, **options)


def numbers(result):
    return [event["fields"]["n"] for event in result.events if "n" in event["fields"]]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("scene", SCENES)
def test_every_hit_has_its_own_ids(stage, build, scene, library, way):
    kind = LIBRARIES[library]
    program = build("follow/family.c", *kind.get("flags", []), compiler=kind.get("compiler"))
    result = stage.play(way, [TICK], program, scene, env=kind.get("env"))
    check_exact(result)
    assert len(result.stderr.splitlines()) == 2, result.stderr


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("scene", ["vfork", "spawn", "exec_from_thread", "first_thread_ends"])
def test_an_ordinary_user_follows_too(ordinary, family, scene, way):
    check_exact(ordinary.play(way, [TICK], ordinary.copy(family), scene))


@pytest.mark.parametrize("way", WAYS)
def test_exec_through_scripts_and_an_empty_environment(stage, family, way):
    script = stage.folder / "script"
    script.write_text(f"#!/bin/sh\n{family} leaf | cat\n(env -i {family} leaf)\n"
                      f"exec bash -c '{family} leaf; :'\n")
    script.chmod(0o755)
    command = [script] if way == "launched" else [family, "exec", script]
    result = stage.play(way, [f"{family}@{TICK}"], *command)
    check_exact(result)
    assert list(told_hits(result.stdout).values()).count(7) == 3


def test_a_library_is_resolved_once_unless_a_name_may_be_the_programs(stage):
    """Each program here has its own copy of the C library's variable."""
    probes = ["plain=libc.so.6@exit status=$arg1:s32",
              "named=libc.so.6@exit name=+0(@program_invocation_name):string"]
    result = stage.launch(probes, "sh", "-c", "/bin/true; /bin/false; /bin/ls -d /; :")
    assert [event["fields"] for event in result.events][:6] == [
        {"status": 0}, {"name": "/bin/true"}, {"status": 1}, {"name": "/bin/false"},
        {"status": 0}, {"name": "/bin/ls"}]
    assert (result.trace / "metadata").read_text().count('name = "plain"') == 1


def test_many_programs_at_once(stage, family):
    script = f"for i in $(seq 100); do {family} leaf & done; wait"
    result = stage.launch([f"{family}@{TICK}"], "sh", "-c", script)
    check_exact(result)
    assert len(result.events) == 700


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("scene", ["fork", "vfork", "spawn", "exec_from_thread"])
def test_no_children(stage, family, scene, way):
    result = stage.play(way, [TICK], family, scene, flags=["--no-children"])
    told = told_hits(result.stdout)
    first = result.events[0]["pid"]
    assert seen_hits(result.events) == {ids: count for ids, count in told.items() if ids[0] == first}
    assert ", 0 lost" in result.stderr


@pytest.mark.parametrize("way", WAYS)
def test_a_child_that_outlives_the_recording_is_restored(stage, family, way):
    recording = [SONDE, "record", "--probe", TICK, "--"] if way == "launched" else []
    with stage.start(*recording, family, "orphan", env=stage.sonde.env) as target:
        with stage.attach([TICK], target.pid) if way == "attached" else target as recorder:
            print(file=target.stdin, flush=True)
            (child, _), = told_hits(read_until(target, "alone"))
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
            check_restored(child)
            assert target.ask("") == f"hits {child} {child} 6"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("scene, expected", [("load", [-1, 1]), ("load_in_child", [-1, 1, -1, 1])])
def test_a_library_is_probed_before_its_constructor(stage, build, scene, expected, compiler, way):
    stage.copy(plugin(build, compiler=compiler), "lib/libplugin.so")
    program = stage.copy(build("follow/libraries.c", "-Wl,-rpath,$ORIGIN/lib", compiler=compiler))
    assert numbers(stage.play(way, [WORK], program, scene, "libplugin.so")) == expected


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("flags", ["", "-s", "-s -nostartfiles", "-Wl,-z,norelro",
                                   "-fuse-ld=lld -nostartfiles"])
def test_an_ifunc_is_probed_before_the_constructor(stage, build, flags, way):
    library = plugin(build, "-DWITH_IFUNC", *flags.split())
    probes = [WORK, "libplugin.so@plugin_pick n=$arg1:s64"]
    assert numbers(stage.play(way, probes, build("follow/libraries.c"), "load", library)) == [-1, -2, 1, 2]


def test_dlopen_through_origin_in_the_name(stage, build):
    stage.copy(plugin(build))
    result = stage.launch([WORK], stage.copy(build("follow/libraries.c")), "load", "$ORIGIN/libplugin.so")
    assert numbers(result) == [-1, 1]


def test_each_copy_of_a_library_is_probed(stage, build):
    result = stage.launch([WORK], build("follow/libraries.c"), "load_in_namespaces", plugin(build))
    assert numbers(result) == [-1, 1, -1, 2]


def test_dlclose_and_reuse_of_the_range(stage, build):
    other = plugin(build, "-DOTHER", name="libother.so")
    with stage.start(build("follow/libraries.c"), "reuse", plugin(build), other) as target:
        assert numbers(stage.first_act([WORK], target)) == [-1, 0, -1, 1, -1, 2, -1, 3]
        check_restored(target.pid)
        target.finish()


@pytest.mark.parametrize("change", ["replaced", "deleted"])
@pytest.mark.parametrize("user", ["stage", "ordinary"])
def test_files_that_changed_on_disk(request, build, family, user, change):
    stage = request.getfixturevalue(user)
    program, library = stage.copy(build("follow/libraries.c")), stage.copy(plugin(build))
    with stage.start(program, "loaded", library) as target:
        program.unlink()
        library.unlink()
        if change == "replaced":
            stage.copy(family, program.name)
            stage.copy(plugin(build, "-DOTHER", "-O0"))
        result = stage.first_act([f"{program}@{TICK}", f"{library}@plugin_work n=$arg1:s64"], target)
        check_exact(result)
        assert numbers(result) == [1]
        target.finish()


def test_more_programs_than_descriptors(stage, family):
    script = f"for i in $(seq 60); do mkdir $i; cp {family} $i; $i/family leaf; rm -r $i; done"
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    result = stage.launch([f"family@{TICK}"], "sh", "-c", f"{script}; ulimit -n",
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, hard)))
    assert result.stdout.endswith("\n48\n")
    check_exact(result)


@pytest.mark.parametrize("way", WAYS)
def test_closing_every_descriptor(stage, build, way):
    check_exact(stage.play(way, [TICK], build("follow/confined.c"), "close"))


def only_child(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        return int(children.read())


def test_attaching_to_a_raw_clone_that_has_a_thread(stage, family):
    check_exact(stage.attached([TICK], family, "raw_child", choose=only_child))


@needs_root
@pytest.mark.parametrize("way, scene", [("launched", "later"), ("attached", "later"), ("attached", "before")])
@pytest.mark.parametrize("how", ["rights", "root", "mounts", "pids"])
def test_a_confined_process(stage, build, how, way, scene):
    program = stage.copy(build("follow/confined.c", *["-static"] * (how == "root")))
    folder = stage.folder / "folder"
    folder.mkdir()
    if how == "root":
        stage.copy(program, "folder/inside/program")
        (folder / "link").symlink_to("/inside")
    options = {"choose": only_child} if (how, scene) == ("pids", "before") else {}
    result = stage.play(way, [TICK], program, scene, folder, env={"CONFINE": how}, flags=["-t", "vpid,vtid"],
                        **options)
    for event in result.events:  # the program tells of its hits by the ids of its own namespace
        own = event["context"]["vpid"], event["context"]["vtid"]
        assert event["pid"] != 1 if how == "pids" else (event["pid"], event["tid"]) == own
        event["pid"], event["tid"] = own
    check_exact(result)
    assert how != "pids" or (1, 1) in seen_hits(result.events)


def test_a_process_that_shuts_sonde_out_is_reported(ordinary, build):
    program = ordinary.copy(build("follow/confined.c"))
    result = ordinary.launch([TICK], program, "later", env={"CONFINE": "undumpable"})
    assert sum(told_hits(result.stdout).values()) - sum(seen_hits(result.events).values()) == 7
    assert "not following an exec" in result.stderr and "undumpable; use sudo" in result.stderr


@needs_root
@pytest.mark.parametrize("how", ["by_name", "as_interpreter", "by_descriptor"])
def test_a_set_uid_program_keeps_its_rights(ordinary, family, how):
    program = ordinary.copy(os.path.realpath("/bin/cat"), "cat")
    os.chown(program, NOBODY - 1, NOBODY)
    program.chmod(0o4755)
    script = ordinary.folder / "script"
    script.write_text(f"#! {program} /proc/self/status\n")
    script.chmod(0o755)
    line = {"by_name": f"{program} /proc/self/status", "as_interpreter": script,
            "by_descriptor": f"/dev/fd/9 /proc/self/status 9<{program}"}[how]
    result = ordinary.launch([TICK], ordinary.copy(family), "exec", "sh", "-c", line)
    assert f"Uid:\t{NOBODY}\t{NOBODY - 1}\t" in result.stdout
    assert "has rights of its own" in result.stderr
    if how != "by_descriptor":
        refused = ordinary("record", "--probe", "libc.so.6@read", "--", str(line).split()[0], status=125)
        assert "has rights of its own" in refused.stderr and "use sudo" in refused.stderr


def test_leak_sanitizer_still_works(stage, build):
    result = stage.launch([TICK], build("follow/family.c", "-fsanitize=address"), "leaf",
                          env={"LSAN_OPTIONS": "log_threads=1"})
    check_exact(result)
    assert "Processing thread" in result.stderr


def test_gdb_as_the_command(stage, family):
    result = stage.launch(["libc.so.6@waitpid"], "gdb", "-nx", "-batch", "-ex", "break tick",
                          "-ex", "run", "-ex", "delete", "-ex", "continue", "--args", family, "leaf")
    assert "Breakpoint 1, " in result.stdout and "exited normally" in result.stdout
    assert list(told_hits(result.stdout.replace("\n\n", "\n")).values()) == [7]
    assert result.events


@pytest.mark.parametrize("function", ["plugin_work", "plugin_pick"])
def test_attaching_while_a_library_comes_and_goes(stage, build, function):
    library = plugin(build, "-DWITH_IFUNC")
    with stage.start(build("follow/libraries.c"), "churn", library) as target:
        print(file=target.stdin, flush=True)
        for _ in range(30):
            result = stage("record", "-o", stage.sonde.new_trace(), "--function", f"libplugin.so@{function}",
                           "--duration", "10ms", "-p", target.pid)
            assert ", 0 lost" in result.stderr
        assert target.poll() is None
