"""Debian's servers, started for one test on the loopback address."""
import contextlib
import os
import pathlib
import re
import signal
import socket
import subprocess
import tempfile

from harness import Running, run

POSTGRES = max(pathlib.Path("/usr/lib/postgresql").glob("*/bin"), default=pathlib.Path())
UNPRIVILEGED = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(*command, ready, times=1, **options):
    """Starts a server, and waits until its log has said `ready` so many times."""
    with Running(*command, stderr=subprocess.STDOUT, process_group=0, **options) as server:
        try:
            log = ""
            while log.count(ready) < times:
                line = server.stdout.readline()
                assert line, log
                log += line
            yield server
            log = server.finish(signal.SIGINT)[0]
            assert not re.search("exited on signal|terminated by signal|crashed", log)
        finally:
            if server.returncode is None:
                os.killpg(server.pid, signal.SIGKILL)


@contextlib.contextmanager
def postgres():
    """Gives a new PostgreSQL server, and the options by which its clients reach it."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="sonde-postgres-") as folder:
        os.chmod(folder, 0o777)
        options = {"cwd": folder, **UNPRIVILEGED}
        run(POSTGRES / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "tester", "data", **options)
        with serving(POSTGRES / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", "",
                     "-c", "autovacuum=off", ready="ready to accept connections", **options) as server:
            yield server, ["-h", "127.0.0.1", "-p", port, "-U", "tester"]
