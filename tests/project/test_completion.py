"""Completion: what the program offers, and what a Tab does in a real bash and zsh."""
import os
import pty
import select
import shutil
import subprocess

import pytest

from harness import ROOT, SONDE, WATCHDOG, Running, run

FILES = 3


@pytest.fixture(autouse=True)
def shop(sonde, build):
    shutil.copy(build(ROOT / "examples" / "shop.c", "-g"), sonde.home)


def endings(sonde, line, status=0):
    return set(sonde("--complete", *line.split("^"), status=status).stdout.splitlines())


@pytest.mark.parametrize("line, expected", [
    ("sonde re", {"cord", "generate", "move-trigger", "port"}),
    ("sonde -q -g tracing enable-c", {"hannel"}),
    ("sonde help doc", {"tor"}),
    ("sonde --no", {"-sessiond"}),
    ("sonde record --pro", {"be", "bes-from"}),
    ("sonde enable-rotation --", {"help", "timer", "size", "session"}),
    ("sonde view --format ", {"text", "json"}),
    ("sonde export -f ", {"perfetto", "clickhouse"}),
    ("sonde trace --format=j", {"son"}),
    ("sonde snapshot ", {"record", "add-output", "del-output", "list-output"}),
    ("sonde probe -x ./shop -L check", {"out"}),
    ("sonde probe -x ./shop --vars=check", {"out"}),
    ("sonde trace --probe check^ -- ./shop", {"out"}),
    ("sonde trace --probe 'check^' -- ./shop", {"out"}),
    ("sonde trace --probe 'check^ -- ./shop", {"out"}),
    ("sonde trace --function 'name=libc.so.6@getaddri", {"nfo", "nfo_a"}),
    ("sonde enable-event -u sale --probe=./shop@check", {"out"}),
    ("sonde trace --probe 'checkout ch^' -- ./shop", set()),
    ("sonde trace --probe nowhere@x", set()),
])
def test_what_is_offered(sonde, line, expected):
    assert endings(sonde, line) == expected


@pytest.mark.parametrize("line", ["sonde view ", "sonde record -o ", "sonde trace --probes-from=",
                                  "sonde probe -x ", "sonde run -- ", "sonde trace --probe ./sh"])
def test_files_are_left_to_the_shell(sonde, line):
    assert not endings(sonde, line, status=FILES)


def test_sessions_and_processes(sonde):
    assert not endings(sonde, "sonde start ") and not any(sonde.home.rglob("daemon.sock"))
    for name in "web", "worker", "w$(date)":
        sonde("create", name, "--no-output")
    assert endings(sonde, "sonde destroy w") == endings(sonde, "sonde add-context -s w") == {"eb", "orker"}
    shutil.copy("/bin/cat", sonde.home / "unusual-name")
    with Running(sonde.home / "unusual-name") as program:
        assert program.ask("ready") == "ready"
        assert endings(sonde, "sonde trace -p unusual-") == {"name"}
        assert endings(sonde, f"sonde trace -p {program.pid} --probe getaddri") == {"nfo", "nfo_a"}


def test_every_option_that_is_offered_exists(sonde):
    for command in set(run(SONDE, "--list-commands").stdout.split()) - {"help", "version", "run"}:
        for ending in endings(sonde, f"sonde {command} --") - {"help"}:
            said = sonde("-n", command, f"--{ending}=", "--no-such-option", status=None).stderr
            assert f"unknown option '--{ending}" not in said and said, (command, ending)


@pytest.mark.parametrize("shell, setup", [
    (["bash", "--norc"], f"source {ROOT}/packaging/completion.bash"),
    (["zsh", "-f"], "fpath=($PWD $fpath); autoload compinit; compinit -u -D")], ids=["bash", "zsh"])
def test_a_tab_in_the_shell(sonde, shell, setup):
    shutil.copy(ROOT / "packaging" / "completion.zsh", sonde.home / "_sonde")
    typed = {"sonde rec\t--probe ./shop@che\t": "record --probe ./shop@checkout",
             "sonde trace --function='libc.so.6@getloadav\t": "trace --function=libc.so.6@getloadavg",
             "sonde probe -x ./sh\t--vars=check\t": "probe -x ./shop --vars=checkout"}
    # Control-A goes back to the start of the line, so that it is printed and not run.
    lines = [setup, *(f"{keys}\x01echo >>lines " for keys in typed), "exit"]
    terminal, other_end = pty.openpty()
    env = {**sonde.env, "PATH": f"{SONDE.parent}:{os.environ['PATH']}", "TERM": "xterm", "PS1": "ready% ",
           "HOME": str(sonde.home), "EDITOR": "", "VISUAL": ""}
    with Running("setsid", "--ctty", *shell, stdin=other_end, stdout=other_end, stderr=subprocess.STDOUT,
                 cwd=sonde.home, env=env) as program:
        for line in lines:
            seen = b""
            # Each shell asks for bracketed paste when it begins to read a line.
            while b"\x1b[?2004h" not in seen:
                assert select.select([terminal], [], [], WATCHDOG)[0], seen
                seen += os.read(terminal, 4096)
            os.write(terminal, f"{line}\r".encode())
        program.wait()
    os.close(terminal)
    os.close(other_end)
    assert (sonde.home / "lines").read_text().splitlines() == [f"sonde {line}" for line in typed.values()]
