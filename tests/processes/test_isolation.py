"""No process can hide another's hits, or read another user's, and what may be missing is told."""
import contextlib
import json
import os
import pathlib
import re
import signal

import pytest

from follow_support import (NOBODY, TICK, check_exact, check_gap, maps, needs_root, read_until, seen_hits,
                            told_hits)
from harness import SONDE, Running, run
from sessions_support import wait_until


@pytest.fixture
def hostile(build):
    return build("follow/hostile.c")


@pytest.mark.parametrize("scene", ["zeroed_control", "execs_under_fire"])
def test_zeroing_the_control_page_silences_nobody(stage, hostile, scene):
    result = stage.launch([TICK], hostile, scene)
    assert seen_hits(result.events) == told_hits(result.stdout) != {}
    check_gap(stage, result, "wrote over Sonde's mailbox")


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_zeroed_buffers_are_never_taken_for_empty_ones(stage, hostile, flags):
    result = stage.launch([TICK], hostile, "zeroed_buffers", flags=flags)
    assert "recorded, an unknown number lost" in result.stderr
    check_gap(stage, result, "wrote over the buffers")
    assert json.loads(stage("report", "--json", result.trace).stdout)["gaps"] == 1
    assert "0 lost" not in stage("report", result.trace).stdout


def without_secret(result):
    result.events[:] = [event for event in result.events if event["fields"].get("own_pid") != 0]
    return result


@needs_root
@pytest.mark.parametrize("how, options", [
    ("setuid", {}), ("syscall", {}), ("inline", {}), ("threads", {}), ("threads", {"compiler": "musl-gcc"})])
def test_a_child_that_drops_its_rights_gets_buffers_of_its_own(stage, build, how, options):
    program = build("follow/hostile.c", **options)
    result = stage.launch([TICK], program, "secrets", how, flags=["--function", "drop_rights", "--blocking"])
    check_exact(without_secret(result))
    assert [event["name"] for event in result.events].count("drop_rights_exit") == 1
    assert list(result.trace.glob("*_user65534_*"))


@needs_root
@pytest.mark.parametrize("how", ["setuid", "threads"])
def test_root_in_a_container_still_records_a_child_that_drops_its_rights(stage, hostile, how):
    trace = stage.sonde.new_trace()
    result = run("setpriv", "--bounding-set=-sys_ptrace", SONDE, "record", "-o", trace, "--probe", TICK, "--",
                 hostile, "secrets", how, env=stage.sonde.env)
    result.events = stage.sonde.events(trace)
    check_exact(without_secret(result))
    assert list(trace.glob("*_user65534_*"))


@needs_root
def test_buffers_are_exchanged_under_threads_that_hold_a_lane(stage, build):
    program = build("follow/hostile.c", compiler="musl-gcc")
    result = stage("record", "-o", "trace", "--blocking", "--probe", TICK, "--", program, "drops_amid_hits",
                   input="")
    assert f"sonde: {sum(told_hits(result.stdout).values())} recorded, 0 lost" in result.stderr


@needs_root
def test_a_user_with_few_hits_costs_little_memory(stage, hostile):
    with stage.start(hostile, "many_users", 40) as target, stage.attach([TICK], target.pid) as recorder:
        print(file=target.stdin, flush=True)
        told = read_until(target, "between")
        files = [path.stat() for path in pathlib.Path(f"/proc/{recorder.pid}/fd").iterdir()
                 if "sonde-buffers" in os.path.realpath(path)]
        assert len(files) > 40 and sum(file.st_blocks * 512 > 1 << 20 for file in files) <= 4
        check_exact(stage.result(recorder, told + target.finish()[0]))


@needs_root
def test_a_process_that_still_has_its_rights_keeps_its_buffers(stage, hostile):
    check_exact(without_secret(stage.launch([TICK], hostile, "keeps_rights")))


@needs_root
def test_one_recording_keeps_users_and_privileged_programs_apart(stage, hostile):
    plain, privileged = stage.copy(hostile), stage.copy(hostile, "privileged")
    os.chmod(privileged, 0o2755)
    nobody = {"user": NOBODY, "group": NOBODY}
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(Running(program, "drops_text", **user))
                   for program, user in [(plain, {}), (plain, nobody), (privileged, nobody), (plain, nobody)]]
        for target in targets:
            read_until(target, "ready")
        stack.enter_context(stage.attach([TICK], ",".join(str(target.pid) for target in targets)))
        files = [{line.split()[4] for line in maps(target.pid).splitlines() if "sonde-buffers" in line}
                 for target in targets]
    assert files[1] == files[3] and len(files[0] | files[1] | files[2]) == 3 * len(files[0]) > 0


@needs_root
def test_the_buffers_are_given_up_though_sonde_is_dead(stage, hostile):
    with stage.start(hostile, "secrets", "setuid") as target, stage.attach([TICK], target.pid) as recorder:
        assert target.ask("") == "between"
        recorder.finish(signal.SIGKILL, status=-signal.SIGKILL)
        assert "dropped" in target.finish()[0]


@needs_root
def test_hits_are_counted_until_a_stopped_sonde_brings_buffers(stage, hostile):
    with stage.start(hostile, "secrets", "setuid") as target, stage.attach([TICK], target.pid) as recorder:
        assert target.ask("") == "between"
        recorder.send_signal(signal.SIGSTOP)
        print(file=target.stdin, flush=True)
        child = int(read_until(target, "dropped").split()[1])
        assert "sonde-buffers" not in maps(child)
        recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: "sonde-buffers" in maps(child))
        result = without_secret(stage.result(recorder, target.finish()[0]))
    recorded, lost = map(int, re.search(r"(\d+) recorded, (\d+) lost", result.stderr).groups())
    assert recorded + lost == 1 + 3 + 5 + 11 + 7 and lost >= 5 and "changed its user" in result.stderr


@pytest.mark.parametrize("way", ["launched", "attached"])
@pytest.mark.parametrize("scene", ["drops_text", "inline_exec", "exec_by_variable_number", "inline_clone"])
def test_calls_that_slip_past_the_probes_are_followed(stage, hostile, scene, way):
    check_exact(stage.play(way, [TICK], hostile, scene))


def test_text_is_kept_under_direct_reads_too(stage, hostile):
    check_exact(stage.launch([TICK, "madvise first=+0($arg1):u8"], hostile, "drops_text"))


def test_a_patch_that_was_mapped_over_is_a_gap_and_is_put_back(stage, hostile):
    result = stage.launch([TICK], hostile, "maps_text_anew")
    assert seen_hits(result.events) == told_hits(result.stdout)
    check_gap(stage, result, "has replaced its code")
