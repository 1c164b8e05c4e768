"""Builds with the sanitizers in build/sanitized, and runs the fuzzers of tests/fuzz."""
import argparse
import concurrent.futures
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "sanitized"
WORK = ROOT / "build" / "fuzz"
# An empty list is a null pointer plus 0, which compilers define, and which that one check objects to.
FLAGS = "-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -fno-sanitize=pointer-overflow"
# The reader numbers its classes for the life of a process, so a long one slows down.
SLICE = 60  # seconds


def prepare() -> None:
    """Needs the ordinary build, which records the sample traces."""
    if not (BUILD / "build.ninja").exists():
        subprocess.run(["meson", "setup", BUILD, ROOT, "-Dtests=true", "-Dfuzzers=true", "-Doptimization=1",
                        "-Db_sanitize=address,undefined", "-Db_lundef=false", "-Dwerror=true",
                        f"-Dc_args={FLAGS}"],
                       env={**os.environ, "CC": "clang"}, stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["ninja", "-C", BUILD, "--quiet"], check=True)
    WORK.mkdir(exist_ok=True)
    subprocess.run([sys.executable, ROOT / "tests/fuzz/seeds.py", WORK], check=True,
                   env={**os.environ, "PYTHONPATH": f"{ROOT}:{ROOT / 'tests/support'}"})


def names() -> list[str]:
    return sorted(path.name for path in (WORK / "seeds").iterdir())


def run(name: str, corpus: pathlib.Path, *options: str) -> tuple[int, int] | None:
    """Gives the counts of inputs and of edges reached; or shows what it found, and gives None."""
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        result = subprocess.run(
            [BUILD / "tests/fuzz" / name, "-close_fd_mask=3", "-timeout=20", *options,
             f"-artifact_prefix={WORK}/{name}-", corpus, f"seeds/{name}"],
            cwd=WORK, stderr=subprocess.PIPE, errors="replace",
            env={**os.environ, "TMPDIR": scratch, "SONDE_HOME": scratch,
                 "UBSAN_OPTIONS": "print_stacktrace=1"})
    done = re.search(r"^#(\d+)\sDONE +cov: (\d+)", result.stderr, re.MULTILINE)
    if done and not result.returncode:
        return int(done[1]), int(done[2])
    lines = [line for line in result.stderr.splitlines() if not re.match(r"#\d|INFO|\tNEW_FUNC", line)]
    print(f"{name} failed:", *(line[:200] for line in lines[:60]), *lines[60:][-2:], sep="\n", flush=True)
    return None


def run_briefly(name: str) -> bool:
    with tempfile.TemporaryDirectory() as corpus:
        return run(name, pathlib.Path(corpus), "-seed=1", "-runs=1000") is not None


def run_for(name: str, seconds: int) -> bool:
    inputs = edges = 0
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        counts = run(name, WORK / "corpus" / name, f"-max_total_time={min(int(left) + 1, SLICE)}")
        if not counts:
            return False
        inputs, edges = inputs + counts[0], counts[1]
    print(f"{name}: {inputs:,} inputs in {seconds} s reached {edges:,} edges, and found nothing", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FUZZER", help="all of them by default")
    parser.add_argument("--seconds", type=int, default=600, help="for each; 600 by default")
    arguments = parser.parse_args()
    prepare()
    if not set(arguments.names) <= set(names()):
        parser.error(f"the fuzzers are {', '.join(names())}")
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda name: run_for(name, arguments.seconds), arguments.names or names()))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
