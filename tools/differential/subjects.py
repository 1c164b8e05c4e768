"""The programs that are compared, and how each is built.

A subject's sources are copied into the cache once, so that all its builds are of the same text even if the
checkout changes. A build that is in the cache is used as it is.
"""
import concurrent.futures
import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
import pathlib
import re
import shutil
import subprocess
from collections.abc import Iterator

ROOT = pathlib.Path(__file__).resolve().parents[2]
DRIVERS = ROOT / "tests/programs/differential"
CRATES = pathlib.Path("/usr/share/cargo/registry")
REFERENCE = "-O0"
# The reference is built twice more, with each new variable filled beforehand. Memory that the program never
# wrote then differs between the runs, even where it is read as a bool or a pointer.
FILLED = ["-O0 -ftrivial-auto-var-init=pattern", "-O0 -ftrivial-auto-var-init=zero"]


class Failure(Exception):
    pass


def run(*command: object, cwd: pathlib.Path | None = None, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, capture_output=True, errors="replace", cwd=cwd, env=env)
    except OSError as error:
        raise Failure(f"cannot run {words[0]}: {error.strerror}")
    if result.returncode:
        raise Failure(f"{' '.join(words)[:300]} failed:\n{result.stderr[-2000:]}")
    return result.stdout


@contextlib.contextmanager
def making(folder: pathlib.Path) -> Iterator[bool]:
    """Yields whether the folder is still to be filled. Other runs that share the cache wait meanwhile."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    done = folder / ".done"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        yield not done.exists()
        done.touch()


def unpack(folder: pathlib.Path, packages: list[str]) -> None:
    run("apt-get", "download", *packages, cwd=folder)
    for archive in folder.glob("*.deb"):
        run("dpkg", "-x", archive, folder)
        archive.unlink()


def unpack_rustc_web(cache: pathlib.Path) -> str:
    """Debian 12's recent rustc. Installing it would remove the package rustc, so it is only unpacked."""
    folder = cache / "rustc-web"
    with making(folder) as is_new:
        if is_new:
            packages = ["rustc-web"]
            for package in packages:
                packages += re.findall(r"Depends: (libstd-rust\S+|libllvm\S+)",
                                       run("apt-cache", "depends", package))
            unpack(folder, packages)
            script = folder / "rustc"
            script.write_text('#!/bin/sh\nusr=$(dirname "$0")/usr\n'
                              'LD_LIBRARY_PATH=$usr/lib:$(echo "$usr"/lib/*-linux-gnu) '
                              'exec "$usr/bin/rustc" --sysroot "$usr" "$@"\n')
            script.chmod(0o755)
    return str(folder / "rustc")


@dataclasses.dataclass(frozen=True)
class Subject:
    name: str
    driver: str  # in DRIVERS; its suffix tells the language
    origin: pathlib.Path  # perhaps a glob
    units: tuple[str, ...]  # globs of what is compiled, below the origin
    flags: tuple[str, ...]  # relative to the copy of the origin
    arguments: tuple[str, ...] = ()
    input: pathlib.Path | None = None  # is copied into the copy of the origin, as "input"

    @property
    def language(self) -> str:
        return self.driver.rpartition(".")[2]


SONDE_FLAGS = ("-std=gnu17", "-D_GNU_SOURCE", '-DSONDE_VERSION="0"', "-I.", f"-I{ROOT}/include",
               "-ffunction-sections")
SUBJECTS = {subject.name: subject for subject in [
    Subject("parser", "parser.c", ROOT / "src",
            ("language/*.c", "base/arena.c", "base/buffer.c", "base/error.c", "base/memory.c", "base/text.c",
             "base/nearest.c", "base/glob.c", "base/quantity.c", "base/map.c", "base/sort.c"), SONDE_FLAGS),
    Subject("reader", "reader.c", ROOT / "src",
            ("base/*.c", "ctf/*.c", "eval/*.c", "expr/*.c", "model/*.c", "language/*.c", "analyze/filter.c",
             "analyze/field_path.c", "analyze/class_table.c", f"arch/{os.uname().machine}/abi.c"),
            SONDE_FLAGS, ("input",), ROOT / "tests/released/0.1.0/values"),
    Subject("googletest", "googletest.cc", pathlib.Path("/usr/src/googletest/googletest"),
            ("src/gtest-all.cc",), ("-std=c++17", "-I.", "-Iinclude"),
            ("--gtest_output=xml:/dev/stdout", "--gtest_filter=*-*.Left*", "--gtest_shuffle",
             "--gtest_random_seed=7")),
    Subject("regex_syntax", "regex_syntax.rs", CRATES / "regex-syntax-[0-9]*", ("src/lib.rs",), ()),
    Subject("semver", "semver.rs", CRATES / "semver-1*", ("src/lib.rs",), ('--cfg=feature="std"',)),
]}


@dataclasses.dataclass(frozen=True)
class Builder:
    subject: Subject
    compiler: str
    cache: pathlib.Path

    @property
    def version(self) -> str:
        return run(self.compiler, "--version").splitlines()[0]

    @property
    def sources(self) -> pathlib.Path:
        folder = self.cache / self.subject.name / "source"
        with making(folder) as is_new:
            if is_new:
                found = sorted(self.subject.origin.parent.glob(self.subject.origin.name))
                if not found:
                    raise Failure(f"there is no {self.subject.origin}; 'make differential' installs it")
                shutil.copytree(found[-1], folder, dirs_exist_ok=True)
            if self.subject.input and not (folder / "input").exists():
                shutil.copytree(self.subject.input, folder / "input")
        return folder

    def build(self, flags: str) -> pathlib.Path:
        """Returns the program."""
        subject, sources = self.subject, self.sources
        if subject.language == "rs" and flags in FILLED:
            flags = REFERENCE  # rustc has no such option, and lets no variable be read before it is set
        key = hashlib.sha256(f"{self.version} {flags}".encode()).hexdigest()[:8]
        folder = sources.parent / f"{pathlib.Path(self.compiler).name}{flags.split()[0]}-{key}"
        program = folder / subject.name
        with making(folder) as is_new:
            if is_new:
                units = [path for pattern in subject.units for path in sorted(sources.glob(pattern))]
                (self.compile_rust if subject.language == "rs" else self.compile_c)(units, flags, program)
        return program

    def compile_c(self, units: list[pathlib.Path], flags: str, program: pathlib.Path) -> None:
        sources = self.sources

        def compile_unit(number: int, unit: pathlib.Path) -> pathlib.Path:
            output = program.with_name(f"{number}.o")
            run(self.compiler, "-g", "-w", *flags.split(), *self.subject.flags, "-c", unit, "-o", output,
                cwd=sources)
            return output

        units = [*units, DRIVERS / self.subject.driver]
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compile_unit, range(len(units)), units))
        run(self.compiler, *flags.split(), *objects, "-Wl,--gc-sections", "-pthread", "-lm", "-o", program)
        for path in objects:
            path.unlink()

    def compile_rust(self, units: list[pathlib.Path], flags: str, program: pathlib.Path) -> None:
        level, *others = flags.split()
        # Assertions and overflow checks are lines too, so both builds must lack them.
        rustc = [self.compiler, "-g", f"-Copt-level={level[2:]}", "-Cdebug-assertions=off",
                 "--cap-lints=allow", *others]
        edition = re.search(r'(?m)^edition = "(\d+)"', (self.sources / "Cargo.toml").read_text())
        library = program.with_name(f"lib{self.subject.name}.rlib")
        run(*rustc, *self.subject.flags, f"--edition={edition[1] if edition else 2015}", "--crate-type=rlib",
            f"--crate-name={self.subject.name}", *units, "-o", library)
        run(*rustc, "--edition=2018", "--crate-name=driver", f"--extern={self.subject.name}={library}",
            DRIVERS / self.subject.driver, "-o", program)
        library.unlink()

    def pointers(self) -> dict[str, dict[str, list[str]]]:
        """For each file and line of the reference, the variables that are worth following, as gdb sees it."""
        program = self.build(REFERENCE)
        folder = program.parent / "followed"
        with making(folder) as is_new:
            if is_new:
                (folder / "json").write_text(run(
                    "gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off",
                    "-x", pathlib.Path(__file__).with_name("pointers.gdb"), program,
                    env={**os.environ, "SOURCES": str(self.sources)}))
        found: dict[str, dict[str, list[str]]] = json.loads((folder / "json").read_text())
        return found
