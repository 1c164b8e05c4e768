"""Speaks the daemon's protocol directly, and runs programs/sessions/obedient.c for it to trace."""
import contextlib
import json
import os
import pathlib
import select
import shutil
import socket
import struct
import time

from harness import WATCHDOG, Running


def wait_until(condition):
    """For what the daemon does by its own clock, and announces to nobody."""
    deadline = time.monotonic() + WATCHDOG
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return outcome


def end_of(pid):
    """Readable once the process has ended."""
    return open(os.pidfd_open(pid))


def has_ended(end, patience=WATCHDOG):
    return bool(select.select([end], [], [], patience)[0])


def frame(text):
    return struct.pack("<I", len(text)) + text


def request_bytes(request, **members):
    return frame(json.dumps({"version": 1, "request": request, **members}, default=str).encode())


def read_reply(connection):
    size, = struct.unpack("<I", connection.recv(4, socket.MSG_WAITALL))
    with connection.makefile("rb") as stream:
        return json.loads(stream.read(size).decode(errors="replace"))


class Daemon:
    """A started daemon. `program` and `library` are copies that no other test runs."""

    def __init__(self, sonde, build):
        self.sonde = sonde
        self.folder = sonde.home / ".sonde" / "run"
        self.cleanup = contextlib.ExitStack()
        library = build("sessions/library.c", "-g", "-shared", "-fPIC", "-Wl,-soname,libwork.so",
                        name="libwork.so")
        program = build("sessions/obedient.c", "-g", str(library), "-Wl,-rpath,$ORIGIN")
        self.library = pathlib.Path(shutil.copy(library, sonde.home))
        self.program = pathlib.Path(shutil.copy(program, sonde.home))
        self.launch()

    def launch(self, **options):
        self.sonde("daemon", **options)
        self.pid = self("hello")["pid"]

    def connect(self):
        connection = self.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(WATCHDOG)
        folder = os.open(self.folder, os.O_PATH)
        try:
            connection.connect(f"/proc/self/fd/{folder}/daemon.sock")
        finally:
            os.close(folder)
        return connection

    def ask(self, request, **members):
        with self.connect() as connection:
            connection.sendall(request_bytes(request, **members))
            return read_reply(connection)

    def __call__(self, request, **members):
        """The result, with the warnings as one text."""
        reply = self.ask(request, **members)
        assert "result" in reply, reply
        return {**reply["result"], "warnings": "\n".join(reply.get("warnings", []))}

    def session(self, name="test", **members):
        return Session(self, self("create", name=name, traces=self.sonde.home / "sonde-traces", **members))

    def spawn(self, program=None):
        """Returns once it is in main()."""
        process = self.cleanup.enter_context(Running(program or self.program))
        assert process.ask("work 0") == "0"
        return process


class Session:
    def __init__(self, daemon, created):
        self.daemon = daemon
        self.name = created["name"]
        self.output = created["output"] and pathlib.Path(created["output"])

    def __call__(self, request, **members):
        return self.daemon(request, session=self.name, **members)

    def refusal(self, request, **members):
        """As "CODE: MESSAGE"."""
        return "{code}: {message}".format(**self.daemon.ask(request, session=self.name, **members)["error"])

    def probe(self, name="work", place="work number", type="probe", object=None, **members):
        return self("enable_event", name=name, type=type, probe=f"{object or self.daemon.program}@{place}",
                    **members)

    def described(self):
        return self("list")["sessions"][0]

    def channel(self):
        return self.described()["channels"][0]

    def rule(self):
        return self.channel()["rules"][0]

    def events(self):
        return self.daemon.sonde.events(self.output)


def numbers(events, pid=None):
    return [event["fields"]["number"] for event in events
            if not event["name"].startswith("sonde:") and pid in (None, event["pid"])]


def losses(events):
    return sum(event["fields"]["count"] for event in events if event["name"] == "sonde:lost")
