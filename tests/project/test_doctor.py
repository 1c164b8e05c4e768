"""sonde doctor"""
import os

import pytest

from doctor_support import findings, says
from harness import SONDE, run


def under_filter(build, action, number, status):
    return findings(run(build("follow/filtered.c"), "run", action, number, SONDE, "doctor", status=status))


@pytest.mark.parametrize("user", ["stage", "ordinary"])
def test_a_healthy_machine(request, user):
    stage = request.getfixturevalue(user)
    before = set(stage.folder.iterdir())
    found = findings(stage("doctor"))
    assert found["self-test: launch"] == ("ok", "18 events from a command and its child")
    assert found["self-test: attach"] == ("ok", "18 events from a running process and its child")
    assert set(stage.folder.iterdir()) == before


def test_help_and_bad_arguments(sonde):
    assert "Usage: sonde doctor" in sonde("doctor", "--help").stdout and "doctor" in sonde("--help").stdout
    assert "takes no arguments" in sonde("doctor", "more", status=1).stderr
    assert "--mend" in sonde("doctor", "--mend", status=1).stderr


def test_rseq_switched_off(sonde):
    found = findings(sonde("doctor", env={"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}))
    assert says(found["rseq"], "limited", "out of GLIBC_TUNABLES")


@pytest.mark.parametrize("action", ["errno", "kill"])
def test_a_filter_against_ptrace(build, action):
    assert says(under_filter(build, action, 101, 1)["self-test: launch"], "BROKEN", "seccomp")


def test_a_filter_against_reading_memory(build):
    assert says(under_filter(build, "kill", 310, 0)["seccomp"], "limited", "kills for process_vm_readv")


def test_a_filter_against_shared_memory(build):
    assert says(under_filter(build, "errno", 319, 1)["shared memory"], "BROKEN", "allow memfd_create")


def test_a_limit_on_file_size(sonde):
    result = run("prlimit", "--fsize=512", SONDE, "doctor", status=1, env=sonde.env)
    assert says(findings(result)["shared memory"], "BROKEN", "ulimit -f")


def test_debug_files_and_tracefs_are_missing(sonde):
    script = f"""for folder in /usr/lib/debug /sys/kernel/tracing; do
                     [ ! -d $folder ] || mount -t tmpfs none $folder
                 done
                 mounts=$(cat /proc/mounts); {SONDE} doctor; [ "$mounts" = "$(cat /proc/mounts)" ]"""
    found = findings(run("unshare", *["-r"] * bool(os.geteuid()), "-m", "sh", "-ec", script, env=sonde.env))
    assert says(found["debug information"], "limited", "install libc6-dbg")
    assert ("works" if os.geteuid() == 0 else "only kernel events need it") in found["tracefs"][1]


def test_an_ordinary_user_under_yama(guest, yama):
    found = findings(guest.run("sonde doctor", user="nobody"))
    assert says(found["ptrace"], "limited", "ptrace_scope=0") and found["self-test: launch"][0] == "ok"
    assert says(found["self-test: attach"], "limited", "ptrace_scope is 1")
    assert says(found["clock"], "limited", "clock_gettime")
    assert says(found["tracefs"], "limited", "group 'tracing'")
    guest.run("echo 2 >/proc/sys/kernel/yama/ptrace_scope")
    found = findings(guest.run("sonde doctor", user="nobody", status=1))
    assert says(found["ptrace"], "BROKEN", "use sudo")
    assert says(found["self-test: launch"], "BROKEN", "ptrace_scope is 2")


def test_root_under_yama_and_with_tracefs(guest, yama):
    found = findings(guest.run("sonde doctor"))
    assert says(found["tracefs"], "ok", "kprobes, uprobes and event probes")
    assert found["self-test: attach"][0] == "ok"
