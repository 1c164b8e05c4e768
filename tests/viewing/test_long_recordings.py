"""A trace keeps up with the time of day. Sonde and the program share clocks that the test bends."""
import collections
import datetime
import pathlib
import re
import time

import pytest

from harness import parse_events, run
from sessions_support import wait_until

SECOND = 10**9
MILLISECOND = 10**6
CLOCK_SOURCE = pathlib.Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")


def times_by_babeltrace(trace):
    text = run("babeltrace2", "--clock-seconds", trace).stdout
    return [int(whole + part) for whole, part in re.findall(r"^\[(\d+)\.(\d{9})\]", text, re.M)]


@pytest.mark.parametrize("fetches, options", [("number", []), ("number text:string", ["--overwrite"])])
def test_events_line_up_with_a_log_through_drift_and_a_step(sonde, build, fetches, options):
    step = sonde.home / "step"
    step.touch()
    # Where events are stamped with the kernel's CLOCK_MONOTONIC, that cannot be made to drift.
    drift = 5000 if CLOCK_SOURCE.read_text() == "tsc\n" else 0
    sonde.env |= {"LD_PRELOAD": str(build("unattended/drift.c", "-shared", "-fPIC", "-ldl")),
                  "DRIFT_STEP": str(step), "DRIFT_PPM": str(drift),
                  "DRIFT_SINCE": str(time.monotonic_ns() + SECOND // 2)}
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, *options, "--probe", f"note {fetches}", "--",
                     build("unattended/logger.c", "-g", "-O2")) as recording:
        log = [recording.ask("")]
        # More than a compact header can tell, and then time enough to drift 10 ms.
        with step.open("w") as file:
            file.truncate(5 * SECOND)
        for _ in range(10):
            time.sleep(0.25)
            log.append(recording.ask(""))
        recording.finish()
    del sonde.env["LD_PRELOAD"]
    step.unlink()

    assert "freq = 1000000000;" in (trace / "metadata").read_text()
    times = times_by_babeltrace(trace)
    events = sonde.events(trace)
    assert len(times) == 4 * len(log) and times == sorted(times)
    elapsed = [event["elapsed_ns"] for event in events]
    assert [each - elapsed[0] for each in elapsed] == [each - times[0] for each in times]
    before, after = map(int, log[-1].split())
    assert before - MILLISECOND < times[-4] <= times[-1] < after + MILLISECOND
    assert times[-1] - times[0] > 7 * SECOND


def test_the_intervals_of_stat_follow_a_step(sonde, build):
    step = sonde.home / "step"
    step.touch()
    sonde.env |= {"LD_PRELOAD": str(build("unattended/drift.c", "-shared", "-fPIC", "-ldl")),
                  "DRIFT_STEP": str(step), "DRIFT_PPM": "0", "DRIFT_SINCE": "0"}
    tables = sonde.home / "tables"
    with sonde.start("stat", "--probe", "note number", "--by", "number", "--interval", "50ms", "--format",
                     "json", "-o", tables, "--", build("unattended/logger.c", "-g", "-O2")) as counting:
        log = [counting.ask("")]
        with step.open("w") as file:
            file.truncate(1000 * SECOND)
        for _ in range(4):
            time.sleep(0.25)
            log.append(counting.ask(""))
        counting.finish()
    del sonde.env["LD_PRELOAD"]
    step.unlink()

    lines = parse_events(tables.read_text())
    rows = [(group["key"]["number"], group["count"], line) for line in lines for table in line["events"]
            for group in table["groups"]]
    counts = collections.Counter(number for number, count, _ in rows for _ in range(count))
    assert counts == dict.fromkeys(range(len(log)), 4)
    assert len(lines) < 10_000  # the step is as long as 20,000 intervals
    ended = datetime.datetime.fromisoformat(rows[-1][2]["time"]).timestamp()
    assert abs(ended - int(log[-1].split()[0]) / SECOND) < 100


def test_a_step_back_keeps_the_order_and_is_told(sonde, build):
    step = sonde.home / "step"
    with step.open("w") as file:
        file.truncate(60 * SECOND)
    sonde.env |= {"LD_PRELOAD": str(build("unattended/drift.c", "-shared", "-fPIC", "-ldl")),
                  "DRIFT_STEP": str(step), "DRIFT_PPM": "0", "DRIFT_SINCE": "0"}
    trace = sonde.new_trace()
    with sonde.start("record", "-o", trace, "--probe", "note number", "--",
                     build("unattended/logger.c", "-g", "-O2")) as recording:
        recording.ask("")
        step.write_text("")
        wait_until(lambda: "sonde:ahead" in (trace / "metadata").read_text())
        recording.ask("")
        recording.finish()
    times = times_by_babeltrace(trace)
    assert len(times) == 8 and times == sorted(times)
    assert "set back by 60.000 s" in sonde("view", trace).stderr
