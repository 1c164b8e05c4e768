"""Follows dangling pointers and scribbled stacks in a program that loses its memory in every way."""
import argparse
import os
import pathlib
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parent.parent
PROBES = [
    ["--probe", "look request->id request->name"],
    ["--probe", "look *request"],
    ["--probe", "look if request->id == 1000"],
    ["--probe", 'look request->id if request->name == "b*"'],
    ["--function", "look request->text"],
    ["--probe", "look $backtrace"],
    ["--function", 'look $backtrace[8] if $caller != "none"'],
]
# Where the hooks on these calls must share their sites.
NEIGHBOURS: list[list[str]] = [[], ["--probe", "libc.so.6@munmap"], ["--function", "libc.so.6@mprotect"]]
# The only reasons to go through the kernel should be the storm's mapped files, and its unmapping.
SUMMARIES = ["were read directly",
             *(f"some values behind pointers were read by system call, which is slower: {why}"
               for why in ("a value lies in a mapped file", "a call that maps or unmaps"))]
STALL = 60  # seconds without progress that count as a hang


class Failure(Exception):
    pass


class Storm:
    def __init__(self, sonde: pathlib.Path, folder: pathlib.Path, seed: int) -> None:
        self.sonde = sonde
        self.folder = folder
        self.random = random.Random(seed)
        program = folder / "storm"
        source = ROOT / "tests/programs/reads/storm.c"
        subprocess.run(["gcc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", source, "-o", program], check=True)
        self.program = subprocess.Popen([program, str(seed)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        bufsize=0)

    def progress(self) -> tuple[int, int]:
        """The looks so far, and the rounds of the slowest of the other threads."""
        assert self.program.stdin and self.program.stdout
        try:
            self.program.stdin.write(b"\n")
            looks, rounds = self.program.stdout.readline().split()
        except (BrokenPipeError, ValueError):
            status = self.program.wait()
            raise Failure(f"the program ended by {signal.Signals(-status).name if status < 0 else status}")
        return int(looks), int(rounds)

    def run_on(self, hits: int) -> int:
        """Returns once there have been so many more, and every thread has got on."""
        first = last = self.progress()
        deadline = time.monotonic() + STALL
        while last[0] - first[0] < hits or last[1] - first[1] < 10:
            time.sleep(0.02)
            before, last = last, self.progress()
            if last[0] > before[0] and last[1] > before[1]:
                deadline = time.monotonic() + STALL
            elif time.monotonic() > deadline:
                raise Failure("the program hangs")
        return last[0] - first[0]

    def record(self, hits: int) -> int:
        trace = self.folder / "trace"
        shutil.rmtree(trace, ignore_errors=True)
        environment = {**os.environ, "SONDE_HOME": str(self.folder),
                       "SONDE_INTERPRET": "1" if self.random.random() < 0.15 else "0"}
        command = [str(self.sonde), "record", *self.random.choice(PROBES), *self.random.choice(NEIGHBOURS),
                   "--overwrite", "--buffer-size=2M", "-o", str(trace), "-p", str(self.program.pid)]
        is_killed = self.random.random() < 0.2
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as sonde:
            assert sonde.stderr
            try:
                said = line = sonde.stderr.readline()
                while line and "sonde: tracing " not in line:
                    said += (line := sonde.stderr.readline())
                made = self.run_on(hits if line else 0)
                sonde.send_signal(signal.SIGKILL if is_killed else signal.SIGINT)
                said += sonde.communicate(timeout=STALL)[1]
            finally:
                sonde.kill()
        self.run_on(0)
        if not is_killed and (sonde.returncode or not any(summary in said for summary in SUMMARIES)):
            raise Failure(f"{command} did not read directly:\n{said}")
        return made


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hits", type=int, default=1_000_000_000)
    parser.add_argument("--recordings", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sonde", type=pathlib.Path, default=ROOT / "build/sonde")
    arguments = parser.parse_args()
    hits = 0
    with tempfile.TemporaryDirectory(prefix="sonde-storm-") as folder:
        storm = Storm(arguments.sonde, pathlib.Path(folder), arguments.seed)
        try:
            for _ in range(arguments.recordings):
                hits += storm.record(arguments.hits // arguments.recordings)
            rounds = storm.progress()[1]
        except Failure as failure:
            print(f"after {hits:,} hits, {failure}")
            return 1
        finally:
            storm.program.kill()
            storm.program.wait()
    print(f"no crash or hang in {hits:,} hits, {arguments.recordings} recordings and {rounds:,} forks")
    return 0


if __name__ == "__main__":
    sys.exit(main())
