"""A recording session of Debian's LTTng, with a session daemon that is ours alone."""
import os
import pathlib
import subprocess
from collections.abc import Sequence

from .common import Failure, execute


class LttngSession:
    """Run programs as `prefix` + command, in `environment`. The trace goes to `trace`, or to `url`."""

    def __init__(self, folder: pathlib.Path, events: Sequence[str], contexts: Sequence[str] = (),
                 condition: str | None = None, url: str | None = None) -> None:
        self.trace = folder / "lttng-trace"
        self.output = f"--set-url={url}" if url else f"--output={self.trace}"
        self.events = events
        self.contexts = contexts
        self.filter = [f"--filter={condition}"] if condition else []
        self.environment = {**os.environ, "LTTNG_HOME": str(folder), "LTTNG_UST_ALLOW_BLOCKING": "1",
                            "LTTNG_UST_REGISTER_TIMEOUT": "-1"}
        self.prefix: list[str] = []

    def lttng(self, *arguments: str) -> None:
        execute(*self.prefix, "lttng", "--no-sessiond", *arguments, environment=self.environment)

    def start_daemon(self) -> None:
        # Root's daemon ignores LTTNG_HOME and would serve the whole machine, so it gets a /run of its own.
        isolation = ["unshare", "--mount", "sh", "-ec",
                     'mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; exec "$@"', "sh"]
        is_root = os.geteuid() == 0
        # The shell hears the daemon's signal that it is ready, and ends the daemon when its stdin closes.
        # LTTng 2.16's daemon refuses to start with the variable that lets programs block.
        keeper = """unset LTTNG_UST_ALLOW_BLOCKING
                    trap 'echo ready' USR1; lttng-sessiond --no-kernel --sig-parent --quiet & daemon=$!
                    wait $daemon; kill -0 $daemon && read -r _; kill $daemon; wait $daemon"""
        self.keeper = subprocess.Popen([*(isolation if is_root else []), "sh", "-c", keeper], text=True,
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self.environment)
        if is_root:
            self.prefix = ["nsenter", "--mount", "--target", str(self.keeper.pid)]

    def __enter__(self) -> "LttngSession":
        self.start_daemon()
        try:
            if not self.keeper.stdout or self.keeper.stdout.readline() != "ready\n":
                raise Failure("lttng-sessiond did not start")
            self.lttng("create", "bench", self.output)
            self.lttng("enable-channel", "-u", "main", "--subbuf-size=4M", "--num-subbuf=4",
                       "--blocking-timeout=inf")
            self.lttng("enable-event", "-u", "-c", "main", ",".join(self.events), *self.filter)
            for context in self.contexts:
                self.lttng("add-context", "-u", "-c", "main", "-t", context)
            self.lttng("start")
        except BaseException:
            self.keeper.communicate()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.lttng("destroy", "bench")
        finally:
            self.keeper.communicate()
