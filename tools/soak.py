"""Attaches to busy programs over and over, kills Sonde at random moments, and checks that no harm is done."""
from __future__ import annotations  # Debian 11 has Python 3.9

import argparse
import collections
import concurrent.futures
import json
import os
import pathlib
import random
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import typing

ROOT = pathlib.Path(__file__).resolve().parent.parent
SONDE = os.environ.get("SONDE", str(ROOT / "build" / "sonde"))
PROGRAMS = ROOT / "tests" / "programs" / "attach"
WATCHDOG = 120  # seconds; only a hang gets this far
BUILDS = [["gcc", "-O2"], ["gcc", "-O2", "-no-pie"], ["gcc", "-Os", "-static"], ["musl-gcc", "-O2"]]
LIBRARY_FUNCTIONS = ["malloc", "free", "strlen", "nanosleep", "epoll_wait", "pthread_create", "fork", "kill"]
COUNTED = "sum_text text=$arg1:string value=$arg2:u64 $backtrace $retval:u64"  # has what the tables name
TABLES = ["--top 1", "--by value,tid --sum value", "--by text,backtrace --sum retval",
          "--by text --hist duration_ns"]
DISTURBANCES = ["epoll_wait", "sigtimedwait", "recv", "nanosleep", "ppoll", "futex", "writev", "MSG_WAITALL",
                "descriptors", "unwinding"]
WAY_AROUND = bytes.fromhex("488d150e000000ff25")  # how the trampoline of such a jump begins
REPORT_EVERY = 1000
SESSION_CYCLES = 50  # on average, for each cycle of `sonde trace`


class Harm(Exception):
    """What the soak is looking for."""


def living_thread(pid: int) -> pathlib.Path:
    """The folder in /proc of a thread that has not ended."""
    first = pathlib.Path(f"/proc/{pid}")
    if (first / "maps").read_text():
        return first
    return next(task for task in (first / "task").iterdir() if (task / "maps").read_text())


def only_lookups_differ(memory: typing.BinaryIO, start: int, running: bytes, original: bytes) -> bool:
    """A static program keeps two jumps for its unwinder, if a thread was blocked in the runtime."""
    for _ in range(2):
        page = next((at for at in range(0, len(original), 4096)
                     if running[at:at + 4096] != original[at:at + 4096]), None)
        if page is None:
            break
        at = next(at for at in range(page, len(original)) if running[at] != original[at])
        trampoline = start + at + 5 + int.from_bytes(running[at + 1:at + 5], "little", signed=True)
        if running[at] != 0xe9 or os.pread(memory.fileno(), len(WAY_AROUND), trampoline) != WAY_AROUND:
            return False
        running = running[:at] + original[at:at + 5] + running[at + 5:]
    return running == original


def changed_code(pid: int) -> list[str]:
    """The executable mappings that differ from their files."""
    folder = living_thread(pid)
    changed = []
    with open(folder / "mem", "rb", buffering=0) as memory:
        for start, end, offset, path in re.findall(r"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)$",
                                                   (folder / "maps").read_text(), re.MULTILINE):
            with open(path, "rb", buffering=0) as file:
                original = os.pread(file.fileno(), int(end, 16) - int(start, 16), int(offset, 16))
            running = os.pread(memory.fileno(), len(original), int(start, 16))
            if running != original and not only_lookups_differ(memory, int(start, 16), running, original):
                changed.append(path)
    return changed


def holds_buffers(pid: int) -> bool:
    return "memfd:sonde" in (living_thread(pid) / "maps").read_text()


def describe_waits(pid: int) -> str:
    return "\n" + subprocess.run(["ps", "-L", "-o", "tid,comm,stat,time,wchan:32", "-p", str(pid)],
                                 capture_output=True, text=True).stdout


def build_programs(folder: pathlib.Path) -> None:
    """Each build of the target with its disassembly, and the library that kills Sonde."""
    for number, command in enumerate(BUILDS):
        path = folder / f"busy-{number}"
        subprocess.run([*command, "-pthread", "-D_GNU_SOURCE", PROGRAMS / "busy.c", "-lrt", "-o", path],
                       check=True)
        listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", path], text=True)
        path.with_suffix(".s").write_text("".join(re.findall(r"^\w+ <sum_.*?\n\n", listing, re.M | re.S)))
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", PROGRAMS / "fuse.c", "-o",
                    folder / "fuse.so"], check=True)


class Program:
    """One build of the target, and the places in it."""

    def __init__(self, folder: pathlib.Path, number: int) -> None:
        self.path = folder / f"busy-{number}"
        self.name = " ".join(BUILDS[number])
        listing = self.path.with_suffix(".s").read_text()
        self.instructions: dict[str, list[int]] = {}
        for start, name, body in re.findall(r"^(\w+) <(sum_\w+)>:\n(.*?)\n\n", listing, re.M | re.S):
            addresses = re.findall(r"^ *(\w+):\t(?!.*nop|xchg)", body, re.MULTILINE)
            self.instructions[name] = [int(address, 16) - int(start, 16) for address in addresses]

    def choose_probe(self, chance: random.Random) -> list[str]:
        name = chance.choice(sorted(self.instructions))
        kind = chance.random()
        if kind < 0.1:
            return ["--function", "sum_through a=$arg1:x64 $retval:x64"]
        if kind < 0.55:
            return ["--probe", f"{name}+{chance.choice(self.instructions[name])} a=%ax:x64 b=%di:u32"]
        if kind < 0.7:
            return ["--function", f"{name} a=$arg1:x64 $retval:x64"]
        if kind < 0.8:
            return ["--function", f"{name} a=$arg1:x64 if duration_ns > 2000"]
        if kind < 0.85:
            return ["--probe", "sum_text text=$arg1:string wild=+0($arg2):u64"]
        if kind < 0.9:
            return [chance.choice(["--probe", "--function"]), f"{name} $backtrace"]
        return [chance.choice(["--probe", "--function"]), chance.choice(LIBRARY_FUNCTIONS)]

    def choose_hits(self, chance: random.Random, source: list[str]) -> list[str]:
        """Options to follow that source."""
        options = [["--within", chance.choice([*sorted(self.instructions), "fork"])],
                   ["--depth", str(chance.randint(1, 4))] if source[0] == "--function" else [],
                   ["--sample", str(chance.choice([2, 7, 1000]))],
                   ["--rate", str(chance.choice([10, 100_000]))]]
        return [word for option in options if chance.random() < 0.2 for word in option]


class Tally:
    def __init__(self) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self.lock = threading.Lock()

    def add(self, name: str, count: int = 1) -> None:
        with self.lock:
            self.counts[name] += count
            if name in ("cycles", "kills") and self.counts[name] % REPORT_EVERY == 0:
                self.show()

    def show(self) -> None:
        print(", ".join(f"{count} {name}" for name, count in sorted(self.counts.items())), flush=True)


class Life:
    """One run of the target, from its start to its own clean exit."""

    def __init__(self, program: Program, fuse: pathlib.Path, seed: str, tally: Tally) -> None:
        self.program, self.fuse, self.tally = program, fuse, tally
        self.chance = random.Random(seed)
        self.history = [f"life {seed}, built by {program.name}"]
        self.steps = 700
        self.no_force = self.chance.choice("0001")
        self.home = tempfile.TemporaryDirectory(prefix="sonde-soak-")
        self.daemon_environment = {"SONDE_HOME": self.home.name}
        self.has_daemon = False
        # The targets take half of the processors' time, so most of them rest more between their chores.
        pace = {"BUSY_SLOWDOWN": self.chance.choice("15555555"), **os.environ}
        self.target = subprocess.Popen([program.path], env=pace, stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE, bufsize=0, start_new_session=True)

    def disturbances(self, order: bytes = b"") -> dict[str, int]:
        """Returns once every thread has made progress."""
        assert self.target.stdin and self.target.stdout
        try:
            self.target.stdin.write(order + b"\n")
        except BrokenPipeError:
            pass
        if not select.select([self.target.stdout], [], [], WATCHDOG)[0]:
            raise Harm(f"the target hangs{describe_waits(self.target.pid)}")
        answer = self.target.stdout.readline()
        if not answer:
            raise Harm(f"the target has ended with {self.target.wait()}")
        return dict(zip(DISTURBANCES, map(int, answer.split())))

    def run_sonde(self, fuse_step: int = 0, kill_after: float | None = None) -> tuple[int, str]:
        chance = self.chance
        counting = ["stat", "--function", COUNTED, *chance.choice(TABLES).split()]
        way = counting if chance.random() < 0.4 else ["trace"]
        command = [SONDE, *way, "-p", str(self.target.pid), "-o", os.devnull, "--buffer-size", "128K",
                   "--duration", f"{chance.randint(1, 8)}ms"]
        if chance.random() < 0.3:
            command.append("--blocking")
        for _ in range(chance.randint(1, 5)):
            command += self.program.choose_probe(chance)
        command += self.program.choose_hits(chance, command[-2:])
        environment = {"SONDE_INTERPRET": chance.choice("0001"), "SONDE_TAIL_WAIT": chance.choice(["", "0"]),
                       "LD_PRELOAD": str(self.fuse),
                       "FUSE_STEP": str(fuse_step), "FUSE_TARGET": str(self.target.pid),
                       "FUSE_NO_FORCE": self.no_force}
        self.history.append(f"{environment} {command}")
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as sonde:
            if kill_after is not None:
                time.sleep(kill_after)
                sonde.kill()
            try:
                said = sonde.communicate(timeout=WATCHDOG)[1]
            except subprocess.TimeoutExpired:
                waits = describe_waits(sonde.pid) + describe_waits(self.target.pid)
                sonde.kill()
                raise Harm(f"Sonde hangs{waits}") from None
        self.history.append(said)
        if sonde.returncode not in (0, -signal.SIGKILL) and "cannot patch" not in said:
            self.disturbances()
            raise Harm(f"Sonde has ended with {sonde.returncode}")
        steps = re.search(r"fuse: steps (\d+)", said)
        if steps and not sonde.returncode:
            self.steps = int(steps[1])
        return sonde.returncode, said

    def check_unnoticed(self, before: dict[str, int]) -> None:
        disturbed = [name for name, count in self.disturbances().items() if count != before[name]]
        if disturbed:
            raise Harm(f"the target has noticed Sonde: {', '.join(disturbed)}")

    def check_restored(self) -> None:
        if changed_code(self.target.pid) or holds_buffers(self.target.pid):
            raise Harm(f"Sonde has left something behind: {changed_code(self.target.pid) or 'buffers'}")

    def tell_daemon(self, *words: str, may_refuse: bool = False) -> str | None:
        self.history.append(" ".join(words))
        result = subprocess.run([SONDE, *words], env=self.daemon_environment, capture_output=True, text=True,
                                timeout=WATCHDOG)
        if result.returncode and not (may_refuse and "cannot patch" in result.stderr):
            self.disturbances()
            raise Harm(f"Sonde has ended with {result.returncode}: {result.stderr}")
        return None if result.returncode else result.stdout

    def switch_session(self, request: str) -> None:
        """As `sonde start` or `sonde stop`, without the cost of starting a program."""
        text = json.dumps({"version": 1, "request": request, "session": "soak"}).encode()
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(WATCHDOG)
            connection.connect(f"{self.home.name}/.sonde/run/daemon.sock")
            connection.sendall(len(text).to_bytes(4, "little") + text)
            with connection.makefile("rb") as replies:
                reply = json.loads(replies.read(int.from_bytes(replies.read(4), "little")) or "{}")
        if "result" not in reply:
            self.disturbances()
            raise Harm(f"the daemon has answered '{request}' with {reply}")

    def session_cycles(self, count: int) -> None:
        """A session attaches at each start and leaves at each stop, but reads the files only once."""
        chance = self.chance
        before = self.disturbances()
        self.has_daemon = True
        self.tell_daemon("create", "soak", "--no-output")
        self.tell_daemon("enable-channel", "-u", "channel0", "--subbuf-size", "32K", "--num-subbuf", "4",
                         f"--pid={self.target.pid}")
        rules = chance.randint(1, 5)
        while rules:
            source = self.program.choose_probe(chance)
            rule = [f"rule{rules}", f"--pid={self.target.pid}", "=".join(source),
                    *self.program.choose_hits(chance, source)]
            rules -= self.tell_daemon("enable-event", "-u", *rule, may_refuse=True) is not None
        for _ in range(count):
            self.switch_session("start")
            if not holds_buffers(self.target.pid):
                raise Harm(f"Sonde has not attached: {self.tell_daemon('status')}")
            time.sleep(chance.uniform(0, 0.002))
            self.switch_session("stop")
            self.check_restored()
            self.tally.add("cycles")
        self.tally.add("of them by sessions", count)
        session = json.loads(self.tell_daemon("list", "soak", "--json") or "")["sessions"][0]
        self.tally.add("events", session["channels"][0]["recorded"])
        self.tell_daemon("destroy")
        self.check_unnoticed(before)

    def cycles(self, count: int) -> None:
        while count:
            self.cycle()
            self.tally.add("cycles")
            by_session = min(count - 1, self.chance.randint(0, 2 * SESSION_CYCLES))
            if by_session:
                self.session_cycles(by_session)
            count -= 1 + by_session

    def cycle(self) -> None:
        before = self.disturbances()
        status, said = self.run_sonde()
        while status:
            self.tally.add("refused probe sets")
            status, said = self.run_sonde()
        self.check_unnoticed(before)
        self.check_restored()
        self.tally.add("events", sum(map(int, re.findall(r"(\d+) recorded", said))))

    def debug(self) -> None:
        """A debugger disturbs calls by itself, so only the target's results and the backtraces count."""
        name = self.chance.choice(sorted(self.program.instructions))
        command = [SONDE, "trace", "-p", str(self.target.pid), "-o", os.devnull, "--function", name]
        self.history.append(f"with a debugger: {command}")
        self.disturbances(b"make no children")
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sonde:
            try:
                assert sonde.stderr
                if not any("sonde: tracing " in line for line in sonde.stderr):
                    raise Harm(f"Sonde has ended with {sonde.wait()}")
                said = subprocess.run(["gdb", "-nx", "-batch", "-iex", "set debug-file-directory /none", "-p",
                                       str(self.target.pid), "-ex", f"break {name}", "-x",
                                       ROOT / "tools" / "soak.gdb"], stdout=subprocess.PIPE,
                                      stderr=subprocess.STDOUT, text=True, timeout=WATCHDOG).stdout
                self.disturbances()
            finally:
                sonde.terminate()
            self.history += [said[-2000:], sonde.communicate(timeout=WATCHDOG)[1]]
        stacks = said.split("\n#0 ")[1:]
        are_whole = all(re.search(r" (run|live_briefly) ", stack) for stack in stacks)
        if "sonde_probes" not in said or not are_whole:
            raise Harm("the debugger cannot unwind through a probe")
        self.check_restored()

    def kill(self) -> None:
        status = 0
        before = self.disturbances()
        while status != -signal.SIGKILL:
            if self.chance.random() < 0.8:
                status, said = self.run_sonde(fuse_step=self.chance.randint(1, self.steps))
            else:
                status, said = self.run_sonde(kill_after=self.chance.uniform(0.01, 0.12))
        # Between an interruption and the stop that it brings, nobody but Sonde can mend a thread's call.
        self.tally.add("kills that cut a call short", self.disturbances() != before)
        self.tally.add("kills with threads held", bool(re.search(r"fuse: holding [1-9]", said)))
        self.tally.add("kills with code patched", bool(changed_code(self.target.pid)))

    def live(self, cycles: int, kills: int, debuggers: int) -> None:
        try:
            self.disturbances()
            self.cycles(cycles)
            for _ in range(kills):
                self.kill()
                self.tally.add("kills")
            for _ in range(debuggers):
                self.debug()
                self.tally.add("debuggers")
            if kills or debuggers:
                self.cycle()
            self.target.communicate(timeout=WATCHDOG)
            if self.target.returncode:
                raise Harm(f"the target has ended with {self.target.returncode}")
            self.tally.add("targets")
        except (Harm, OSError, subprocess.TimeoutExpired) as harm:
            self.tally.add("FAILURES")
            print(f"FAILED: {harm}", self.history[0], *self.history[1:][-4:], sep="\n  ", flush=True)
        finally:
            if self.has_daemon:
                subprocess.run([SONDE, "daemon", "--stop"], env=self.daemon_environment, capture_output=True)
            self.home.cleanup()
            if self.target.returncode is None:
                os.killpg(self.target.pid, signal.SIGKILL)
                self.target.wait()


def plan_lives(chance: random.Random, cycles: int, kills: int) -> list[tuple[int, int]]:
    """Many lives are short, since the first attachment to a process is unlike the others."""
    lives = []
    for is_killing, left in enumerate([cycles, kills]):
        longest = max(1, min(left // 4, 200 if is_killing else 2000))
        while left:
            count = min(left, chance.choice([1, 2, chance.randint(1, longest // (1 + 7 * is_killing) + 1)]))
            lives.append((0, count) if is_killing else (count, 0))
            left -= count
    chance.shuffle(lives)
    return lives


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=100_000, help="of attaching and leaving (100000)")
    parser.add_argument("--kills", type=int, default=10_000, help="of Sonde (10000)")
    parser.add_argument("--debuggers", type=int, help="that step through a probe (one for 1000 cycles)")
    parser.add_argument("--seed", type=int, default=1, help="for the probes and the moments (1)")
    parser.add_argument("--jobs", type=int, default=2, help="targets side by side (2)")
    parser.add_argument("--programs", type=pathlib.Path,
                        help="a folder that build_programs() has filled, for a machine too slow to compile")
    arguments = parser.parse_args()
    if min(arguments.cycles, arguments.kills) < 0 or arguments.jobs < 1:
        parser.error("--cycles and --kills are at least 0, and --jobs at least 1")
    tally = Tally()
    with tempfile.TemporaryDirectory(prefix="sonde-soak-") as name:
        folder = arguments.programs or pathlib.Path(name)
        if not arguments.programs:
            build_programs(folder)
        programs = [Program(folder, number) for number in range(len(BUILDS))]
        fuse = folder / "fuse.so"

        def live(number: int, counts: tuple[int, int, int]) -> None:
            Life(programs[number % len(programs)], fuse, f"{arguments.seed}.{number}", tally).live(*counts)

        lives = [(cycles, kills, 0) for cycles, kills in
                 plan_lives(random.Random(arguments.seed), arguments.cycles, arguments.kills)]
        debuggers = arguments.cycles // 1000 if arguments.debuggers is None else arguments.debuggers
        lives += [(0, 0, 1)] * debuggers
        with concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool:
            list(pool.map(live, range(len(lives)), lives))
    tally.show()
    return 1 if tally.counts["FAILURES"] else 0


if __name__ == "__main__":
    sys.exit(main())
