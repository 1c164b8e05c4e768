"""Each signal reaches a command once, however it is sent. Real-time ones never merge: they show a copy."""
import contextlib
import ctypes
import fcntl
import os
import pathlib
import pty
import signal
import termios

import pytest

from harness import SONDE, Running, run
from sessions_support import wait_until

COUNTED, LAST = signal.SIGRTMIN, signal.SIGRTMAX - 1
STOPS = [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU]
ORDINARY = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCONT, LAST, *STOPS})


def queue(pid, number, value):
    assert not ctypes.CDLL(None).sigqueue(pid, number, ctypes.c_void_p(value))


def children_of(pid):
    return [int(word) for word in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def state_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


class Job(Running):
    """Sonde with its command, in a process group of their own."""

    def __init__(self, sonde, program, *words, before=(), **options):
        super().__init__(*before, SONDE, "record", "-o", sonde.new_trace(), "--probe", "tick", "--", program,
                         *words, env=sonde.env, **(options or {"process_group": 0}))
        self.command = int(self.stdout.readline())
        self.sonde = children_of(self.pid)[0] if before else self.pid
        self.witnesses = [pid for pid in children_of(self.sonde) if pid != self.command]

    def next(self):
        return tuple(map(int, self.stdout.readline().split()))

    def rest(self):
        """Signals are passed on in order, so a second copy of any would come before this last one."""
        os.kill(self.sonde, LAST)
        return list(iter(self.next, (LAST, 0)))


@pytest.fixture
def job(sonde, build):
    return lambda *words, **options: Job(sonde, build("follow/catcher.c"), *words, **options)


def to_each(job, number, step=1):
    for pid in [job.pid, job.command, *job.witnesses][::step]:
        os.kill(pid, number)


SENDERS = {
    "kill": lambda job, number: os.kill(job.pid, number),
    "killpg": lambda job, number: os.killpg(job.pid, number),
    "each": to_each,
    "each backwards": lambda job, number: to_each(job, number, -1),
}


@pytest.mark.parametrize("way", ["stays", "leaves"])
@pytest.mark.parametrize("sender", SENDERS)
def test_every_signal_arrives_once(job, sender, way):
    with job(way) as running:
        for batch in ORDINARY + [COUNTED] * 2, STOPS, [signal.SIGCONT]:
            for number in batch:
                SENDERS[sender](running, number)
            assert sorted(running.next() for _ in batch) == [(number, 0) for number in sorted(batch)]
            assert running.rest() == []
        running.finish()


def test_values_arrive_in_order(job):
    sent = [(signal.SIGBUS, 7), (signal.SIGUSR1, 8), *((COUNTED, value) for value in range(1, 100))]
    with job() as running:
        for number, value in sent:
            queue(running.pid, number, value)
        assert sorted(running.rest(), key=lambda got: got[0]) == sent


def test_the_signal_of_sondes_own_timer_while_that_is_in_use(job):
    with job("execs") as running:
        for value in range(1, 201):
            queue(running.pid, signal.SIGRTMAX, value)
            os.sched_yield()
        print(file=running.stdin, flush=True)
        assert [running.next() for _ in range(200)] == [(signal.SIGRTMAX, value) for value in range(1, 201)]
        assert running.rest() == []


def test_the_command_signals_its_group(job):
    with job() as running:
        assert running.ask("g") == f"{COUNTED} 0" and running.rest() == []


def test_timeout(job):
    with job(before=["timeout", "1h"]) as running:
        running.send_signal(signal.SIGALRM)  # as if the time were up
        assert sorted([running.next(), running.next()]) == [(signal.SIGTERM, 0), (signal.SIGCONT, 0)]
        assert running.rest() == []
        running.finish(status=124)


def test_a_search_for_sonde_finds_no_witness_and_one_for_the_command_does(job):
    with job("unusual-word") as running:
        assert len(running.witnesses) == 2
        for witness in (pathlib.Path(f"/proc/{pid}") for pid in running.witnesses):
            wait_until(lambda: b"/proc/self" not in (witness / "cmdline").read_bytes())
            assert (witness / "comm").read_text() == "signal-witness\n"
            assert not (witness / "exe").samefile(SONDE)
            words = (witness / "cmdline").read_bytes()
            assert bytes(SONDE) not in words and b"record" not in words and b"catcher\0unusual-word" in words


@pytest.mark.parametrize("sender", ["kill", "killpg"])
@pytest.mark.parametrize("number", [*STOPS, signal.SIGSTOP])
def test_stopping_and_continuing(job, number, sender):
    with job("stops") as running:
        SENDERS["killpg" if number == signal.SIGSTOP else sender](running, number)
        wait_until(lambda: state_of(running.pid) == state_of(running.command) == "T")
        SENDERS[sender](running, signal.SIGCONT)
        assert running.next() == (signal.SIGCONT, 0) and running.rest() == []
        os.killpg(running.pid, COUNTED)
        assert running.rest() == [(COUNTED, 0)]


def test_the_terminal(job):
    """No shell could continue this job, so the kernel drops Ctrl-Z."""
    keyboard, terminal = pty.openpty()
    with job("stops", stdin=terminal, start_new_session=True,
             preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as running:
        for keys, number in (b"\x03", signal.SIGINT), (b"\x1a\x1c", signal.SIGQUIT):
            os.write(keyboard, keys)
            assert running.next() == (number, 0) and running.rest() == []
        termios.tcsetwinsize(keyboard, (30, 90))
        assert running.rest() == [(signal.SIGWINCH, 0)]
        os.close(terminal)
        os.close(keyboard)
        assert running.wait() == 0


@pytest.mark.parametrize("is_killed", [False, True])
def test_no_witness_outlives_sonde(job, is_killed):
    with job() as running:
        if is_killed:
            running.kill()
        running.finish(status=None)
        wait_until(lambda: all(state_of(pid) in (None, "Z") for pid in running.witnesses))


def test_signals_still_arrive_without_the_witnesses(job):
    with job() as running:
        for pid in running.witnesses:
            os.kill(pid, signal.SIGKILL)
        running.send_signal(COUNTED)
        assert running.rest() == [(COUNTED, 0)]


@pytest.mark.parametrize("place, number", [("abort", signal.SIGABRT), ("8", signal.SIGSEGV)])
def test_a_fault_of_its_own_ends_sonde(job, place, number):
    with job() as running:
        run("gdb", "-q", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-readnever",
            "-p", running.pid, "-ex", "set $orig_rax = -1", "-ex", "set $sp = ((long)$sp & -16) - 264",
            "-ex", f"set $pc = {place}")
        assert running.wait() == -number


@pytest.mark.parametrize("number", [signal.SIGABRT, signal.SIGBUS, signal.SIGRTMAX])
def test_without_a_command_it_ends_the_recording(sonde, build, number):
    with Running(build("follow/catcher.c")) as program:
        pid = program.stdout.readline().strip()
        with sonde.start("trace", "--probe", "tick", "-p", pid) as tracer:
            assert "0 recorded, 0 lost" in tracer.finish(number)[1]
        assert program.finish()[0] == ""
