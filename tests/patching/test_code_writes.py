"""Kernels that limit writes to code through /proc/PID/mem, as Linux does by default since 7.1."""
import re

import pytest

from doctor_support import findings, says
from follow_support import TICK, seen_hits, told_hits
from guest import Guest
from harness import ROOT, parse_events
from tools.soak import build_programs

TRACE = "sonde trace --format json --buffer-size 256K -o events"


@pytest.fixture(scope="module",
                params=[pytest.param(setting, marks=pytest.mark.xdist_group(setting))
                        for setting in ("ptrace", "never")])
def strict(request, tmp_path_factory):
    """A guest with that setting. The system's debug files, slow to read there, are hidden."""
    machine = Guest(tmp_path_factory.mktemp("guest"), f"proc_mem.force_override={request.param}")
    machine.setting = request.param
    machine.run("[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug")
    yield machine
    machine.close()


def play(strict, way, probes, *command):
    """Records a scene of programs/follow as an ordinary user. Gives its output, events and summary."""
    trace = " ".join([TRACE, *(f"--probe '{probe}'" for probe in probes)])
    scene = " ".join(map(str, command))
    script = f"{trace} -- {scene}" if way == "launched" else f"""
        mkfifo input output said
        {scene} <input >output & target=$!
        exec 3>input 4<output; read -r _ <&4
        {trace} -p $target 2>said 3>&- & tracer=$!
        exec 5<said; read -r _ <&5
        exec 3>&-; cat <&4; cat <&5 >&2; wait $target; wait $tracer"""
    result = strict.run(f"{script}; echo EVENTS; cat events", user="nobody")
    output, events = result.stdout.split("EVENTS\n")
    assert ", 0 lost" in result.stderr
    return output, parse_events(events), result.stderr


def test_the_kernel_refuses_a_plain_write_to_code(strict):
    """Otherwise the tests below would show nothing."""
    script = "dd if=/dev/zero of=/proc/$$/mem bs=1 count=1 conv=notrunc " \
             "seek=$((0x$(sed -n '/vdso/s/-.*//p' /proc/$$/maps) + 15))"
    assert "Input/output error" in strict.run(script, status=1).stderr


@pytest.mark.parametrize("way", ["launched", "attached"])
@pytest.mark.parametrize("scene", ["spawn", "exec_from_thread", "first_thread_ends"])
def test_threads_children_and_execs_are_followed(strict, build, scene, way):
    output, events, _ = play(strict, way, [TICK], strict.share(build("follow/family.c")), scene)
    assert seen_hits(events) == told_hits(output) != {}


@pytest.mark.parametrize("way", ["launched", "attached"])
def test_a_library_is_followed_and_pointers_are_read_directly(strict, build, way):
    library = strict.share(build("follow/plugin.c", "-shared", "-fPIC", name="libplugin.so"))
    probes = ["libplugin.so@plugin_work n=$arg1:s64", "libc.so.6@dlsym name=$arg2:string"]
    _, events, summary = play(strict, way, probes, strict.share(build("follow/libraries.c")), "load", library)
    assert [event["fields"] for event in events] == \
        [{"n": -1}, {"name": "plugin_pick"}, {"name": "plugin_work"}, {"n": 1}]
    assert "were read directly" in summary


def test_a_short_soak_leaves_and_clears_up_after_kills(strict):
    programs = strict.folder / "soak"
    programs.mkdir()
    build_programs(programs)
    said = strict.run(f"""cp -r /run/shared/soak .
                          export SONDE=/run/bin/sonde BUSY_SLOWDOWN=30
                          python3 {ROOT}/tools/soak.py --programs $PWD/soak \\
                              --cycles 3 --kills 3 --jobs 1""").stdout
    assert "3 cycles" in said and "3 kills" in said and re.search(r" [1-9]\d* events", said)


def test_doctor_tells_the_settings_apart(strict):
    found = findings(strict.run("sonde doctor", user="nobody"))
    assert found["self-test: launch"][0] == found["self-test: attach"][0] == "ok"
    if strict.setting == "never":
        assert says(found["writing code"], "limited", "proc_mem.force_override=ptrace")
    else:
        assert found["writing code"][0] == "ok"
