"""Leaves Sonde running on a service whose processes come and go, and fails unless its memory and descriptors
stay flat and its traces keep within their bound. docs/testing.md describes it."""
import argparse
import contextlib
import dataclasses
import os
import pathlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parent.parent
SONDE = os.environ.get("SONDE", str(ROOT / "build" / "sonde"))
MEGABYTE = 1 << 20
PROBE = "./service@step number where $caller"
SAMPLES = 120
TRIGGER_BOUND = 256 * MEGABYTE  # for the snapshots of each trigger of a session
# How far the last quarter of the run may lie above the second.
MEMORY_GROWTH = 2 * MEGABYTE
DESCRIPTOR_GROWTH = 4


@dataclasses.dataclass
class Subject:
    """One Sonde, and the service that it traces."""
    name: str
    pid: int
    service: "subprocess.Popen[str]"
    folder: pathlib.Path
    bound: int
    memory: list[int] = dataclasses.field(default_factory=list)
    descriptors: list[int] = dataclasses.field(default_factory=list)
    disk: list[int] = dataclasses.field(default_factory=list)
    traces: set[str] = dataclasses.field(default_factory=set)

    def sample(self) -> None:
        process = pathlib.Path(f"/proc/{self.pid}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        # The buffers are left out: they have a fixed size, and count as resident only once they are touched.
        self.memory.append(int(status["RssAnon"].split()[0]) << 10)
        self.descriptors.append(len(os.listdir(process / "fd")))
        blocks = {}
        for folder, _, files in os.walk(self.folder):
            for name in [*files, "."]:
                with contextlib.suppress(FileNotFoundError):
                    file = os.stat(f"{folder}/{name}")
                    blocks[file.st_ino] = file.st_blocks
        self.disk.append(sum(blocks.values()) * 512)
        self.traces |= {path.name for pattern in ("archives/*", "snapshot-*")
                        for path in self.folder.glob(pattern)}

    def faults(self) -> list[str]:
        def level(values: list[int], quarter: int) -> float:
            return statistics.median(values[len(values) * (quarter - 1) // 4:len(values) * quarter // 4])

        memory, descriptors = ([level(values, 2), level(values, 4)]
                               for values in (self.memory, self.descriptors))
        print(f"{self.name}: memory {memory[0] / MEGABYTE:.1f} then {memory[1] / MEGABYTE:.1f} MB, "
              f"descriptors {descriptors[0]:.0f} then {descriptors[1]:.0f}, disk at most "
              f"{max(self.disk) / MEGABYTE:.1f} of {self.bound / MEGABYTE:.0f} MB, "
              f"{len(self.traces)} traces seen")
        view = subprocess.run([SONDE, "view", "--last=1", "--event=step", self.folder], capture_output=True,
                              text=True)
        shown = view.stdout + view.stderr
        checks = {"its memory grew": memory[1] - memory[0] > MEMORY_GROWTH,
                  "its descriptors grew": descriptors[1] - descriptors[0] > DESCRIPTOR_GROWTH,
                  "it passed its bound": max(self.disk) > self.bound,
                  "it set fewer than two traces aside": len(self.traces) < 2,
                  f"its last event is not whole: {shown}": view.returncode != 0 or "main" not in view.stdout}
        return [f"{self.name}: {fault}" for fault, has_happened in checks.items() if has_happened]


def start(stack: contextlib.ExitStack, pause: int, program: str, *arguments: str) -> "subprocess.Popen[str]":
    """Leaving the stack closes the service's input, which ends it."""
    command = [SONDE, *arguments, "--", program, "churn", str(pause)]
    with open(f"said-{time.monotonic_ns()}", "w") as said:
        return stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stderr=said, text=True))


def start_record(stack: contextlib.ExitStack, pause: int, bound: int, name: str, *options: str) -> Subject:
    sonde = start(stack, pause, "./service", "record", "-o", name, "--probe", PROBE, "--max-size", str(bound),
                  *options)
    return Subject(name, sonde.pid, sonde, pathlib.Path(name), bound)


def start_session(stack: contextlib.ExitStack, pause: int) -> Subject:
    def sonde(*arguments: str) -> None:
        subprocess.run([SONDE, "-q", *arguments], check=True, stderr=subprocess.DEVNULL)

    # A session reaches every process of its program, so it gets one to itself.
    shutil.copy("service", "copy")
    sonde("create", "flight", "--snapshot", "--output=session")
    stack.callback(sonde, "daemon", "--stop")
    sonde("enable-channel", "-u", "channel0", "--subbuf-size=64k")
    sonde("enable-event", "-u", "step", "--probe", PROBE.replace("service", "copy"))
    sonde("start")
    on_failure = ["--type=user:probe", "--location=./copy@fail"]
    for rule in on_failure, ["--type=user", "--name=sonde:killed"]:
        sonde("add-trigger", "--condition=event-rule-matches", *rule, "--action=snapshot-session", "flight")
    daemon = int(pathlib.Path(".sonde/run/daemon.lock").read_text())
    service = start(stack, pause, "./copy", "run")
    return Subject("session", daemon, service, pathlib.Path("session"), 2 * TRIGGER_BOUND)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1800)
    parser.add_argument("--pause", type=int, default=500, help="milliseconds between two processes")
    parser.add_argument("--max-size", type=int, default=8, help="in megabytes")
    options = parser.parse_args()
    bound = options.max_size * MEGABYTE
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        os.environ["SONDE_HOME"] = home
        subprocess.run(["gcc", "-O2", "-g", ROOT / "tests/programs/unattended/service.c", "-o", "service"],
                       check=True)
        with contextlib.ExitStack() as stack:
            subjects = [start_record(stack, options.pause, bound, "rotating", "--rotate", "1m"),
                        start_record(stack, options.pause, bound, "snapshots", "--snapshot-on",
                                     "./service@fail"),
                        start_session(stack, options.pause)]
            for _ in range(SAMPLES):
                time.sleep(options.seconds / SAMPLES)
                for subject in subjects:
                    subject.sample()
        faults = [f"{subject.name}: exit status {subject.service.returncode}" for subject in subjects
                  if subject.service.returncode]
        faults += [fault for subject in subjects for fault in subject.faults()]
        for said in sorted(pathlib.Path().glob("said-*")):
            print(*said.read_text().splitlines()[-3:], sep="\n")
    print(*faults, "failed" if faults else "passed", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
