"""No process can hide another's hits, or read another user's, and what may be missing is told."""
import json

import pytest

from follow_support import TICK, check_gap, seen_hits, told_hits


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
