"""What a command keeps under Sonde, and what happens when the machine says no."""
import fcntl
import json
import os
import pty
import re
import signal
import subprocess
import termios

import pytest

from follow_support import (TICK, check_exact, check_refused, check_restored, needs_root, read_until,
                            seen_hits, told_hits)
from harness import SONDE, Running, parse_events, run


@pytest.fixture
def family(build):
    return build("follow/family.c")


@pytest.fixture
def program(build):
    return build("follow/surroundings.c")


def recording(stage, *command):
    return [SONDE, "record", "-o", stage.folder / "trace", "--probe", TICK, "--", *command]


def test_no_such_process(stage):
    stderr = stage("record", "--probe", TICK, "-p", 2 ** 22 + 1, status=125).stderr
    assert "no such process: 4194305" in stderr and "'ps' lists them" in stderr


@needs_root
def test_another_users_process(stage, ordinary, family):
    with stage.start(family, "two_acts") as target:
        check_refused(ordinary, target, "belongs to another user (root)", "use sudo")
        target.finish()


def test_a_process_held_by_a_debugger(stage, family):
    with stage.start(family, "two_acts") as target:
        with Running("strace", "-o", "/dev/null", "-p", target.pid, stderr=subprocess.STDOUT) as debugger:
            read_until(debugger, "attached")
            check_refused(stage, target, f"traced by strace (pid {debugger.pid})", "detach")
        target.finish()


def test_a_process_that_has_exited_but_is_not_reaped(stage, family):
    with stage.start(family, "two_acts") as target:
        target.stdin.close()
        os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
        stderr = stage("record", "--probe", TICK, "-p", target.pid, status=125).stderr
        assert "exited before Sonde could attach" in stderr and "sonde record -- COMMAND" in stderr


@pytest.mark.parametrize("call, count", [("pwrite64", count) for count in (1, 2, 4, 7, 10, 13, 16)]
                         + [("ptrace", count) for count in (1, 2, 3, 8, 20, 40)] + [("flock", 1)])
def test_a_process_that_exits_in_mid_attach(stage, build, family, call, count):
    """The library kills the target just before one of Sonde's own calls."""
    library = build("follow/killer.c", "-shared", "-fPIC")
    with stage.start(family, "two_acts") as target:
        environment = {"LD_PRELOAD": str(library), "KILL": f"{call} {count} {target.pid}",
                       "ASAN_OPTIONS": "verify_asan_link_order=0"}
        stderr = stage("record", "--probe", TICK, "-p", target.pid, env=environment, status=125).stderr
        assert "exited before Sonde could attach" in stderr, stderr
        assert target.wait() == -signal.SIGKILL


def in_own_mounts(script):
    return ["unshare", *["-r"] * bool(os.geteuid()), "-m", "sh", "-ec", script]


@pytest.mark.parametrize("way", ["", "--blocking"])
def test_a_full_disk_ends_the_recording(stage, family, way):
    script = f"""mkdir disk; mount -t tmpfs -o size=1M none disk
                 {SONDE} record -o disk/trace {way} --probe '{TICK}' -- {family} flood || echo status $?
                 cp -r disk/trace ."""
    with stage.start(*in_own_mounts(script), cwd=stage.folder, stderr=subprocess.PIPE) as shell:
        (pid, _), = told_hits(shell.ask(""))
        message = shell.stderr.readline()
        assert "the recording has ended early" in message and "No space left on device" in message
        check_restored(pid)
        shell.stdin.close()
        stdout, stderr = shell.stdout.read(), shell.stderr.read()
        assert shell.wait() == 0
    assert stdout == f"between\nhits {pid} {pid} 2\nstatus 125\n"
    events = stage.sonde.events(stage.folder / "trace")
    count = seen_hits(events)[pid, pid]
    assert count == len(run("babeltrace2", stage.folder / "trace").stdout.splitlines()) > 10000
    assert re.fullmatch(rf"sonde: {count} recorded, [1-9]\d* lost; the trace is in disk/trace\n", stderr)


def test_a_full_dev_shm_does_not_matter(stage, family):
    script = f"""mount -t tmpfs -o size=4k none /dev/shm; head -c 4096 /dev/zero >/dev/shm/full
                 {SONDE} trace --format json -o events --probe '{TICK}' -- {family} fork"""
    stdout = run(*in_own_mounts(script), cwd=stage.folder).stdout
    assert seen_hits(parse_events((stage.folder / "events").read_text())) == told_hits(stdout) != {}


@pytest.mark.parametrize("closed", [[], [0], [2], [0, 2]], ids=str)
@pytest.mark.parametrize("command", ["record", "trace"])
def test_the_command_gets_what_sonde_was_given(stage, program, command, closed):
    def prepare():
        for number in signal.SIGHUP, signal.SIGCHLD, signal.SIGINT, signal.SIGRTMAX:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGRTMIN])
        os.dup2(1, 9)
        for descriptor in closed:
            os.close(descriptor)

    options = {"preexec_fn": prepare, "env": stage.sonde.env, "close_fds": False}
    output = stage.folder / "output"
    traced = run(SONDE, command, "-o", output, "--probe", TICK, "--", program, "show", **options)
    assert traced.stdout == run(program, "show", **options).stdout
    assert len(stage.sonde.events(output) if command == "record" else output.read_text().splitlines()) == 1


def test_the_command_alone_holds_its_descriptors(stage, program):
    ours, its = os.pipe()
    with stage.start(*recording(stage, program, "close", its), pass_fds=[its]) as sonde:
        os.close(its)
        assert sonde.ask("") == "" and os.read(ours, 1) == b"" and sonde.poll() is None
        os.close(ours)
        sonde.finish()


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 3", 3), ("kill -SEGV $$", -signal.SIGSEGV),
                                            ("kill -KILL $$", -signal.SIGKILL), ("exec false", 1)])
def test_input_output_and_exit_status(stage, script, status):
    result = stage.launch(["libc.so.6@write"], "sh", "-c", f"cat; {script}", input="a\nb", status=status)
    assert result.stdout == "a\nb"
    assert [event["name"] for event in result.events] == ["write", *["sonde:killed"] * (status < 0)]


@pytest.mark.parametrize("name, status", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run(stage, name, status):
    assert f"cannot run {name}" in stage("record", "--probe", TICK, "--", name, status=status).stderr


def test_signals_sent_to_sonde_reach_the_command(stage, program):
    with stage.start(*recording(stage, program, "signals")) as sonde:
        assert sonde.ask("") == "listening"
        for name in "TERM", "INT", "HUP", "QUIT", "USR1", "USR2":
            sonde.send_signal(getattr(signal, f"SIG{name}"))
            assert sonde.stdout.readline() == f"{name}\n"
        sonde.finish(status=42)
    assert len(stage.sonde.events(stage.folder / "trace")) == 6


def test_sigterm_ends_the_command_and_keeps_the_trace(stage, family):
    with stage.start(*recording(stage, family, "two_acts")) as sonde:
        told = told_hits(sonde.ask(""))
        sonde.terminate()
        assert sonde.wait() == -signal.SIGTERM
    assert seen_hits(stage.sonde.events(stage.folder / "trace")) == told


def test_stopping_and_continuing_sonde_does_so_to_the_command(stage, program):
    with stage.start(*recording(stage, program, "signals")) as sonde:
        assert sonde.ask("") == "listening"
        sonde.send_signal(signal.SIGTSTP)
        assert sonde.stdout.readline() == "TSTP\n"
        os.waitid(os.P_PID, sonde.pid, os.WSTOPPED)
        sonde.send_signal(signal.SIGCONT)
        assert sonde.stdout.readline() == "CONT\n"
        sonde.finish(signal.SIGUSR2, status=42)


def test_ctrl_c_reaches_the_command_once(stage, program):
    keyboard, terminal = pty.openpty()
    with stage.start(*recording(stage, program, "signals"), stdin=terminal, start_new_session=True,
                     preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as sonde:
        os.write(keyboard, b"\n")
        read_until(sonde, "listening")
        os.write(keyboard, b"\x03")
        assert sonde.stdout.readline() == "INT\n"
        # Sonde takes signals in the order of their numbers, so a second SIGINT would come before this.
        assert sonde.finish(signal.SIGUSR2, status=42)[0] == "USR2\n"
    os.close(keyboard)
    os.close(terminal)


def test_trace_prints_while_the_program_waits(stage, family):
    with stage.start(family, "two_acts") as target:
        with stage.sonde.start("trace", "--format", "json", "--probe", TICK, "-p", target.pid) as sonde:
            told = told_hits(target.ask(""))
            assert seen_hits([json.loads(sonde.stdout.readline())]) == told
            sonde.finish(signal.SIGINT)
        target.finish()


def test_a_stopped_sonde_does_not_hold_up_an_exec(stage, family):
    with stage.start(family, "fexecve") as target, stage.attach([TICK], target.pid) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        result = stage.result(recorder, target.finish()[0], signal.SIGCONT)
    assert (sum(told_hits(result.stdout).values()), len(result.events)) == (8, 1)
    assert "not following an exec: the process could not wait for Sonde" in result.stderr


def test_yama_refuses_attaching(guest, yama, family):
    result = guest.run(f"""mkfifo input output
        {guest.share(family)} two_acts <input >output &
        exec 3>input 4<output; read ready <&4
        cat /proc/$!/maps >before
        sonde record --probe tick -p $! || echo status $?
        cmp before /proc/$!/maps
        exec 3>&-; cat <&4; wait $!""", user="nobody")
    assert "kernel.yama.ptrace_scope is 1; use sudo, or start the program with" in result.stderr
    assert result.stdout.startswith("status 125\n") and sum(told_hits(result.stdout).values()) == 3


def record_in_guest(guest, probe, command):
    result = guest.run(f"""sonde record --buffer-size 4M --probe '{probe}' -- {command} >told
                           sonde view --format json; echo; cat told""", user="nobody")
    events, result.stdout = result.stdout.split("\n\n")
    result.events = parse_events(events)
    return result


def test_dlopen_is_followed_under_yama(guest, yama, build):
    library = guest.share(build("follow/plugin.c", "-shared", "-fPIC", name="libplugin.so"))
    command = f"{guest.share(build('follow/libraries.c'))} load {library}"
    result = record_in_guest(guest, "libplugin.so@plugin_work n=$arg1:s64", command)
    assert [event["fields"]["n"] for event in result.events] == [-1, 1]


def test_exec_is_followed_under_yama_with_another_clock(guest, yama, family):
    """The program is an orphan by the time that it runs."""
    assert "tsc" not in guest.run("cat /sys/devices/system/clocksource/*/current_clocksource").stdout
    before = guest.run("date -u +%FT%T").stdout.strip()
    program = guest.share(family)
    command = f"sh -c 'mkfifo go; {{ ( (read x <go; exec {program} vfork) & ); echo >go; }} | cat'"
    result = record_in_guest(guest, f"family@{TICK}", command)
    check_exact(result)
    times = [event["time"] for event in result.events]
    assert before < times[0] < times[-1] < guest.run("date -u +%FT%T.%NZ").stdout and times == sorted(times)
    # The parent and its four children take turns, so their order is known.
    first = result.events[0]["pid"]
    turns = [event["pid"] == first for event in result.events if event["pid"] == event["tid"]]
    assert turns == ([True] * 5 + [False] * 300 + [True] * 5 + [False] * 307) * 2 + [True] * 6
