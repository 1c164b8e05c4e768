"""Runs the linters and the tests, and ends with one line that counts them."""
import argparse
import concurrent.futures
import dataclasses
import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import xml.etree.ElementTree
from collections.abc import Callable

import fuzz
import layers
import portability

ROOT = pathlib.Path(__file__).resolve().parent.parent
CODE_FOLDERS = [".ci", "bench", "examples", "include", "packaging", "scripts", "src", "tests", "tools"]
UNIT_WATCHDOG = 300  # seconds


@dataclasses.dataclass
class Tally:
    passed: int = 0
    failures: list[str] = dataclasses.field(default_factory=list)

    def add(self, name: str, passed: bool) -> None:
        if passed:
            self.passed += 1
        else:
            self.failures.append(name)

    def skip(self, name: str) -> None:
        if os.environ.get("CI") == "true":
            self.failures.append(f"{name} (skipped, which CI does not allow)")


def files(*suffixes: str) -> list[str]:
    paths = (path for folder in CODE_FOLDERS for path in pathlib.Path(folder).rglob("*"))
    return sorted(str(path) for path in paths if path.suffix in suffixes and path.is_file())


def c_files() -> list[str]:
    return files(".c", ".h", ".cc")


def shell_scripts() -> list[str]:
    return [path for path in files("", ".sh")
            if re.match(rb"#!.*\b(ba)?sh\b", pathlib.Path(path).read_bytes()[:80])] + files(".bash")


def quietly(*command: str) -> bool:
    """Runs a command, and shows its output only if it fails."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if result.returncode:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def clang_tidy() -> bool:
    commands = json.loads(pathlib.Path("build/compile_commands.json").read_text())
    built = {pathlib.Path(entry["directory"], entry["file"]).resolve() for entry in commands}
    # Meson passes gcc's own options, and programs that only tests and benchmarks compile are not in its list.
    lenient = [f"--extra-arg={flag}" for flag in (
        "-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument", "-Wno-unknown-attributes",
        "-Wno-unused-command-line-argument")]
    programs = ["--", "-std=gnu17", "-D_GNU_SOURCE", "-Isrc", "-Itests/programs", "-Ibench/programs",
                "-Iinclude", "-Iinclude/sonde-lttng-ust", "-Itests/programs/lttng"]

    def check(path: str) -> bool:
        how = ["-p", "build"] if pathlib.Path(path).resolve() in built else programs
        return quietly("clang-tidy", "--quiet", *lenient, path, *how)

    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(check, files(".c"))))


def is_clean(found: list[str]) -> bool:
    print(*found, sep="\n", end="\n" if found else "")
    return not found


def includes_point_up() -> bool:
    return is_clean(layers.violations(pathlib.Path("src")))


def eslint() -> bool:
    """The page's scripts share one scope, so they are checked joined together, as the page has them."""
    lines = [(f"{path}:{number}", line) for path in files(".js")
             for number, line in enumerate(pathlib.Path(path).read_text().split("\n"), 1)]
    # A Node.js that is not Debian's does not look for modules where Debian's eslint has them.
    result = subprocess.run(["/usr/bin/eslint", "--stdin", "--format=unix"], stdout=subprocess.PIPE,
                            text=True, input="\n".join(line for _, line in lines),
                            env={**os.environ, "NODE_PATH": "/usr/share/nodejs"})
    print(re.sub(r"(?m)^<text>:(\d+)", lambda match: lines[int(match[1]) - 1][0], result.stdout), end="")
    return result.returncode == 0


def lint(tally: Tally) -> None:
    typed = [path for path in files(".py") if not path.startswith("tests/")]
    checks = {
        "clang-format": lambda: quietly("clang-format", "--dry-run", "--Werror", *c_files()),
        "includes": includes_point_up,
        "portability": lambda: is_clean(portability.leaks(pathlib.Path("src"))),
        "flake8": lambda: quietly(sys.executable, "-m", "flake8", *files(".py")),
        "mypy": lambda: quietly(sys.executable, "-m", "mypy", "--strict", "--cache-dir=build/mypy", *typed),
        "shellcheck": lambda: quietly("shellcheck", *shell_scripts()),
        "eslint": eslint,
        "clang-tidy": clang_tidy,
    }
    for name, check in checks.items():
        passed = check()
        print(f"{name}: {'ok' if passed else 'FAILED'}", flush=True)
        tally.add(name, passed)


def run_unit(tally: Tally, name: str, command: list[str], build: pathlib.Path) -> None:
    result = subprocess.run(["timeout", str(UNIT_WATCHDOG), *command], stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, errors="replace", cwd=build)
    passed = re.findall(r"\[       OK \] (\S+)", result.stdout)
    failed = set(re.findall(r"\[  FAILED  \] (\w+)$", result.stdout, re.MULTILINE))
    if not failed and (result.returncode or not passed):
        failed = {f"(exit status {result.returncode} after {len(passed)} cases)"}
    tally.passed += len(passed)
    tally.failures += [f"{name}: {case}" for case in sorted(failed)]
    for case in set(re.findall(r"\[  SKIPPED \] (\w+)$", result.stdout, re.MULTILINE)):
        tally.skip(f"{name}: {case}")
    print(result.stdout if failed else f"{name}: {len(passed)} ok", flush=True)


def units(tally: Tally, build: pathlib.Path = ROOT / "build") -> None:
    for unit in json.loads(subprocess.check_output(["meson", "introspect", "--tests", build])):
        run_unit(tally, f"{build.name}/{unit['name']}", unit["cmd"], build)


def sanitized(tally: Tally) -> None:
    fuzz.prepare()
    units(tally, fuzz.BUILD)
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, passed in zip(fuzz.names(), pool.map(fuzz.run_briefly, fuzz.names())):
            print(f"fuzzer {name}: {'ok' if passed else 'FAILED'}", flush=True)
            tally.add(f"fuzzer {name}", passed)


def end_to_end(tally: Tally) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = pathlib.Path(folder, "report.xml")
        # loadgroup keeps the tests that share the virtual machine on one worker, so that it boots once.
        status = subprocess.call([sys.executable, "-m", "pytest", "-q", "-n", "3", "--dist", "loadgroup",
                                  f"--junitxml={report}"])
        cases = list(xml.etree.ElementTree.parse(report).iter("testcase")) if report.exists() else []
    failures_before = len(tally.failures)
    for case in cases:
        name = f"{case.get('classname')}::{case.get('name')}"
        if case.find("skipped") is not None:
            tally.skip(name)
        else:
            tally.add(name, case.find("failure") is None and case.find("error") is None)
    if status and len(tally.failures) == failures_before:
        tally.add(f"pytest (exit status {status})", False)


def main() -> int:
    stages: dict[str, Callable[[Tally], None]] = {
        "lint": lint, "units": units, "sanitized": sanitized, "end-to-end": end_to_end}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(stages))
    parser.add_argument("--reformat", action="store_true", help="run clang-format in place, and nothing else")
    arguments = parser.parse_args()
    if not stages.keys() >= set(arguments.stages):
        parser.error(f"the stages are {', '.join(stages)}")
    os.chdir(ROOT)
    if arguments.reformat:
        return subprocess.call(["clang-format", "-i", *c_files()])
    tally = Tally()
    for stage in arguments.stages or stages:
        stages[stage](tally)
    for name in tally.failures:
        print(f"FAILED {name}")
    print(f"{tally.passed} passed, {len(tally.failures)} failed")
    return 1 if tally.failures else 0


if __name__ == "__main__":
    sys.exit(main())
