"""Reads what `sonde doctor` prints."""
import re

CHECKS = ["ptrace", "writing code", "seccomp", "clock", "rseq", "shared memory", "tracefs",
          "debug information", "self-test: launch", "self-test: attach"]


def findings(result):
    """From each check to its (health, text and cure). What is not ok must have a cure."""
    rows = re.findall(r"^(ok|limited|BROKEN) +(\S.*?)  +(.*(?:\n +cure: .*)?)", result.stdout, re.M)
    assert [name for _, name, _ in rows] == CHECKS, result.stdout
    assert all((health != "ok") == ("cure: " in text) for health, _, text in rows), result.stdout
    assert result.returncode == any(health == "BROKEN" for health, _, _ in rows)
    assert result.stdout.endswith("cannot record here.\n" if result.returncode else "can record here.\n")
    return {name: (health, text) for health, name, text in rows}


def says(finding, health, words):
    return finding[0] == health and words in finding[1]
