"""Plays the scenes of programs/follow under Sonde, as this user or as an ordinary one."""
import collections
import contextlib
import os
import pathlib
import shutil
import signal
import tempfile

import pytest

import harness

IS_ROOT = os.geteuid() == 0
NOBODY = 65534
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
TICK = "tick own_pid=$arg1:s64 own_tid=$arg2:s64"


def told_hits(output):
    """What the program says that it did, by (pid, tid)."""
    hits = collections.Counter()
    for words in map(str.split, output.splitlines()):
        if words[0] == "hits":
            hits[int(words[1]), int(words[2])] += int(words[3])
    return hits


def seen_hits(events):
    ticks = [event for event in events if event["name"] == "tick"]
    for event in ticks:
        assert (event["pid"], event["tid"]) == (event["fields"]["own_pid"], event["fields"]["own_tid"])
    return collections.Counter((event["pid"], event["tid"]) for event in ticks)


def check_exact(result):
    assert seen_hits(result.events) == told_hits(result.stdout) != {}, result.stderr
    assert ", 0 lost" in result.stderr


def check_gap(stage, result, words):
    """The summary has it, and so do readers of the trace."""
    assert any(line.startswith("sonde: gap: ") and words in line for line in result.stderr.splitlines()), \
        result.stderr
    for command in "view", "report":
        assert words in stage(command, result.trace).stderr


def maps(pid):
    return pathlib.Path(f"/proc/{pid}/maps").read_text()


def check_restored(pid):
    """Every file's code is as on disk, and no memory is shared with Sonde."""
    assert "sonde-control" not in maps(pid) and "sonde-buffers" not in maps(pid)
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for span, rights, offset, _, _, *path in map(str.split, maps(pid).splitlines()):
            if "x" in rights and len(path) == 1 and path[0].startswith("/"):
                start, end = (int(number, 16) for number in span.split("-"))
                on_disk = pathlib.Path(path[0]).read_bytes()[int(offset, 16):][:end - start]
                assert os.pread(memory.fileno(), len(on_disk), start) == on_disk, path


def check_refused(stage, target, *words, flags=()):
    """Sonde fails with these words, and the started scene goes on as it was."""
    before = maps(target.pid)
    stderr = stage("record", "--probe", TICK, *flags, "-p", target.pid, status=125).stderr
    assert all(word in stderr for word in words), stderr
    assert maps(target.pid) == before
    check_restored(target.pid)
    assert not list(stage.folder.glob("sonde-traces/*"))


def read_until(process, word):
    text = ""
    while not text.endswith(f"{word}\n"):
        line = process.stdout.readline()
        assert line, f"the program ended before '{word}', with {process.wait()}:\n{text}"
        text += line
    return text


class Stage:
    """A folder that any user can reach, with a copy of Sonde, and the user who works there."""

    def __init__(self, folder, is_ordinary):
        self.folder = folder
        self.sonde = harness.Sonde(folder)
        self.user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if is_ordinary and IS_ROOT else {}
        self.as_sonde = {**self.user, "executable": self.copy(harness.SONDE)} if self.user else {}

    def copy(self, path, name=None):
        copy = self.folder / (name or path.name)
        copy.parent.mkdir(exist_ok=True)
        return shutil.copy(path, copy)

    def __call__(self, *arguments, **options):
        return self.sonde(*arguments, **self.as_sonde, **options)

    def launch(self, probes, *command, flags=(), **options):
        return self.sonde.record(*sources(probes), *flags, "--", *command, **self.as_sonde, **options)

    @contextlib.contextmanager
    def start(self, *command, **options):
        with harness.Running(*command, **self.user, **options) as process:
            read_until(process, "ready")
            yield process

    def attach(self, probes, pid, flags=()):
        trace = self.sonde.new_trace()
        recorder = self.sonde.start("record", "-o", trace, *sources(probes), *flags, "-p", pid,
                                    **self.as_sonde)
        recorder.trace = trace
        return recorder

    def result(self, recorder, stdout, end=None):
        stderr = recorder.finish(end)[1]
        return Result(stdout, stderr, self.sonde.events(recorder.trace), recorder.trace)

    def attached(self, probes, *command, flags=(), choose=lambda pid: pid, **options):
        """Records the whole scene, from "ready" on."""
        with self.start(*command, **options) as target:
            with self.attach(probes, choose(target.pid), flags) as recorder:
                return self.result(recorder, target.finish()[0])

    def first_act(self, probes, target, flags=()):
        """Records a started scene up to "between", and leaves it there."""
        with self.attach(probes, target.pid, flags) as recorder:
            print(file=target.stdin, flush=True)
            return self.result(recorder, read_until(target, "between"), signal.SIGINT)

    def play(self, way, *arguments, **options):
        return (self.launch if way == "launched" else self.attached)(*arguments, **options)


Result = collections.namedtuple("Result", "stdout stderr events trace", defaults=[None])


def sources(probes):
    return ["--buffer-size", "4M", *(word for probe in probes for word in ("--probe", probe))]


@contextlib.contextmanager
def open_stage(is_ordinary):
    with tempfile.TemporaryDirectory(prefix="stage-") as folder:
        os.chmod(folder, 0o777)
        yield Stage(pathlib.Path(folder), is_ordinary)
