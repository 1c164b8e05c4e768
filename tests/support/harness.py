"""Runs the built `sonde` and the programs that it traces. conftest.py offers these as fixtures."""
import hashlib
import json
import os
import pathlib
import subprocess
import threading

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
SONDE = pathlib.Path(os.environ.get("SONDE", ROOT / "build" / "sonde")).resolve()
WATCHDOG = 120  # seconds; only a hang gets this far


def run(*command, status=0, **options):
    """Runs a command to its end, and checks its exit status unless `status` is None."""
    options.setdefault("timeout", WATCHDOG)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace",
                            **options)
    assert status is None or result.returncode == status, \
        f"{command} gave {result.returncode}\n{result.stdout[-2000:]}\n{result.stderr[-4000:]}"
    return result


def sqlite_client():
    """A command that runs the lines of its input in libsqlite3.so.0, which not every sqlite3 uses."""
    if "libsqlite3" in run("ldd", "/usr/bin/sqlite3").stdout:
        return ["sqlite3", "-init", "/dev/null", ":memory:"]
    return ["/usr/bin/python3", str(ROOT / "scripts" / "sqlite_client.py")]


def parse_events(text):
    return [json.loads(line) for line in text.split("\n") if line]


class Compiler:
    """Builds each program of tests/programs once for each set of flags."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, source, *flags, compiler=None, name=None):
        source = PROGRAMS / source
        compiler = compiler or {".cc": "g++", ".rs": "rustc"}.get(source.suffix, "gcc")
        key = hashlib.sha1(repr((source, flags, compiler)).encode()).hexdigest()[:12]
        output = self.folder / key / (name or source.stem)
        if not output.exists():
            output.parent.mkdir(exist_ok=True)
            usual = [] if source.suffix == ".rs" else ["-O2", "-pthread", "-D_GNU_SOURCE", "-I", PROGRAMS]
            libraries = ["-ldl"] if usual else []  # before glibc 2.34
            run(compiler, *usual, source, *flags, *libraries, "-o", output, cwd=output.parent)
        return output


class Sonde:
    """The program under test, with a SONDE_HOME of its own."""

    def __init__(self, home):
        self.home = home
        self.env = {name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"}
        self.env["SONDE_HOME"] = str(home)
        # Whether a first tail call is timed must not depend on the machine's load.
        self.env["SONDE_TAIL_WAIT"] = "10s"
        self.traces = 0

    def __call__(self, *arguments, env=None, **options):
        options.setdefault("cwd", self.home)
        return run(SONDE, *arguments, env={**self.env, **(env or {})}, **options)

    def new_trace(self):
        self.traces += 1
        return self.home / f"trace-{self.traces}"

    def events(self, trace):
        return parse_events(self("view", "--format", "json", trace).stdout)

    def record(self, *arguments, **options):
        """Runs `sonde record ARGUMENTS`. The result also has `trace` and `events`."""
        trace = self.new_trace()
        result = self("record", "-o", trace, *arguments, **options)
        result.trace = trace
        result.events = self.events(trace)
        return result

    def start(self, *arguments, **options):
        """Starts `sonde ARGUMENTS` in the background. With -p, returns once the probes are in place."""
        process = Running(SONDE, *arguments, env=self.env, cwd=self.home, stderr=subprocess.PIPE, **options)
        said = ""
        while "-p" in arguments and "sonde: tracing " not in said:
            line = process.stderr.readline()
            assert line, f"sonde ended before it was ready:\n{said}"
            said += line
        return process


class Running(subprocess.Popen):
    """A program with pipes for its input and output. `with` ends it by pid, and so does the watchdog."""

    def __init__(self, *command, **options):
        options.setdefault("stdin", subprocess.PIPE)
        options.setdefault("stdout", subprocess.PIPE)
        super().__init__([str(word) for word in command], text=True, errors="replace", **options)
        self.start_watchdog()

    def start_watchdog(self):
        self.watchdog = threading.Timer(WATCHDOG, self.kill)
        self.watchdog.daemon = True
        self.watchdog.start()

    def restart_watchdog(self):
        """For a test of many rounds, which is slow on a busy machine without hanging."""
        self.watchdog.cancel()
        self.start_watchdog()

    def ask(self, line):
        """Sends a line, and returns the one that comes back."""
        self.stdin.write(f"{line}\n")
        self.stdin.flush()
        return self.stdout.readline().rstrip("\n")

    def finish(self, signal=None, status=0):
        """Closes its input, perhaps after a signal, and gives its remaining (stdout, stderr)."""
        if signal:
            self.send_signal(signal)
        output = self.communicate()
        assert status is None or self.returncode == status, f"{self.args} gave {self.returncode}\n{output}"
        return output

    def __exit__(self, *details):
        self.watchdog.cancel()
        self.kill()
        return super().__exit__(*details)
