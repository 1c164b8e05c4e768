"""A program that links libsonde, and the sessions that record it."""
import collections
import contextlib
import json
import os
import pathlib
import signal

from harness import ROOT, SONDE, Running, run
from sessions_support import wait_until

LIBRARY = SONDE.parent / "src" / "tracepoint" / "libsonde.so"
LINKED = ("-g", "-I", str(ROOT / "include"), f"-L{LIBRARY.parent}", "-lsonde", f"-Wl,-rpath,{LIBRARY.parent}")
TICK = "com_example_app:tick"
ORDER = "com_example_app:order"
ALARM = "com_example_app:alarm"


def names(events):
    return dict(collections.Counter(event["name"] for event in events))


class Bench:
    """programs/linked/app.c, and the sessions that record it."""

    def __init__(self, sonde, build, cleanup):
        self.sonde = sonde
        self.cleanup = cleanup
        self.app = build("linked/app.c", *LINKED)
        key = 0
        for byte in os.fsencode(sonde.home):
            key = (key ^ byte) * 0x100000001b3 % 2**64
        self.folder = pathlib.Path(f"/dev/shm/sonde-{os.geteuid()}-{key:x}")
        sonde.env["REGISTRIES"] = str(self.folder)
        sonde.env["PLUGIN"] = str(build("linked/plugin.c", "-shared", "-fPIC", *LINKED))

    def run(self, *commands, **options):
        return run(self.app, *commands, env=self.sonde.env, **options)

    def spawn(self, app=None, **options):
        process = self.cleanup.enter_context(Running(app or self.app, env=self.sonde.env, **options))
        assert process.ask("tick 0") == "done"
        return process

    def start(self, *rules, name="test", create=(), channel=()):
        """Each rule is the arguments of enable-event, or one name."""
        self.sonde("create", name, "-o", self.sonde.home / name, *create)
        self.sonde("enable-channel", "-u", "channel0", *channel)
        for rule in rules:
            self.sonde("enable-event", "-u", *([rule] if isinstance(rule, str) else rule))
        self.sonde("start")

    def stop(self, name="test"):
        self.said = self.sonde("stop", name).stderr
        return self.sonde.events(self.sonde.home / name)

    def channel(self, name="test"):
        return json.loads(self.sonde("list", name, "--json").stdout)["sessions"][0]["channels"][0]

    def daemon_pid(self):
        return int(next(self.folder.glob("recorder-*")).name.split("-")[1])


@contextlib.contextmanager
def open_bench(sonde, build):
    with contextlib.ExitStack() as cleanup:
        made = Bench(sonde, build, cleanup)
        yield made
    sonde("daemon", "--stop", status=None)
    run("rm", "-rf", made.folder)


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    tasks = pathlib.Path(f"/proc/{pid}/task")
    wait_until(lambda: all(") T " in task.read_text() for task in tasks.glob("*/stat")))
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)
