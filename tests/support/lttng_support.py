"""Real LTTng, to hold Sonde's commands against."""
import contextlib
import os
import shutil

import pytest

from harness import Running, run

needs_lttng = pytest.mark.skipif(not shutil.which("lttng-sessiond"), reason="lttng-tools is not installed")


class Lttng:
    """Debian's lttng, kept apart from any other daemon on the machine."""

    def __init__(self, home, has_daemon):
        self.home = home
        self.env = {**os.environ, "LTTNG_HOME": str(home), "TZ": "UTC"}
        # Root's daemon ignores LTTNG_HOME, so it gets a /run of its own.
        isolation = ["unshare", "--mount", "sh", "-ec",
                     'mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; exec "$@"', "sh"]
        # The shell hears the daemon's signal that it is ready, and ends the daemon when its stdin closes.
        keeper = """trap 'echo ready' USR1; lttng-sessiond --no-kernel --sig-parent --quiet & daemon=$!
                    wait $daemon; kill -0 $daemon && read -r _; kill $daemon; wait $daemon"""
        is_root = os.geteuid() == 0
        self.keeper = Running(*(isolation if is_root else []), "sh", "-c",
                              keeper if has_daemon else "echo ready; read -r _", env=self.env)
        self.prefix = ["nsenter", "--mount", f"--wd={home}", "--target", self.keeper.pid] if is_root else []
        assert self.keeper.stdout.readline() == "ready\n"

    def __call__(self, *arguments, **options):
        return run(*self.prefix, "lttng", "--no-sessiond", *arguments, env=self.env, cwd=self.home, **options)


@contextlib.contextmanager
def lttng_daemon(home, has_daemon=True):
    lttng = Lttng(home, has_daemon)
    with lttng.keeper:
        try:
            yield lttng
        finally:
            lttng.keeper.finish(status=None)
