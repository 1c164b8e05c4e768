"""pack.py BUILD_FOLDER [OUTPUT_FOLDER]: makes the bundle's archive. src/base/bundle.h says how it runs."""
import os
import pathlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[2]
LOADED_LATER = [
    "libcurl.so.4", "libdebuginfod.so.1",  # by Sonde
    "libgcc_s.so.1", "libnss_compat.so.2",  # by glibc
    # The system's NSS modules may ask for these parts of glibc, which must be of the same release as libc.
    "libdl.so.2", "libpthread.so.0", "libresolv.so.2", "librt.so.1",
]
LINKED_STATICALLY = ["libc.a", "libgcc.a", "libiberty.a"]


def output_of(*command: str | pathlib.Path) -> str:
    plain = {name: value for name, value in os.environ.items() if not name.startswith("LD_")}
    return subprocess.check_output(command, text=True, env={**plain, "LC_ALL": "C"}).strip()


def system_library(name: str) -> pathlib.Path:
    path = pathlib.Path(output_of("gcc", f"-print-file-name={name}"))
    if not path.is_absolute():
        sys.exit(f"the bundle needs {name}; 'make setup' installs it")
    return path.resolve()


def libraries_of(program: pathlib.Path) -> dict[str, pathlib.Path]:
    """All that the program can come to load, by the name that it has in the bundle."""
    found = {name: system_library(name) for name in LOADED_LATER}
    xml = system_library("libxml2.so")  # its soname depends on the release
    found[".".join(xml.name.split(".")[:3])] = xml
    listing = output_of("ldd", program, *found.values())
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"the bundle needs {missing[0]}, which is not installed")
    found |= {name: pathlib.Path(path).resolve() for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    return found | {"ld.so": pathlib.Path(re.findall(r"\t(/\S+) \(0x", listing)[0]).resolve()}


def packages_of(paths: list[pathlib.Path]) -> dict[pathlib.Path, str]:
    """dpkg may know a file of /usr/lib by its older path in /lib."""
    patterns = ["*" + str(path).removeprefix("/usr") for path in paths]
    lines = re.findall(r"^(\S+): (/.*)", output_of("dpkg-query", "--search", *patterns), re.MULTILINE)
    return {pathlib.Path(path).resolve(): package for package, path in lines}


def write_licences(folder: pathlib.Path, files: dict[str, pathlib.Path]) -> None:
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    owners = packages_of(list(files.values()))
    rows = [(ROOT / "packaging/bundle/licences.md").read_text().rstrip()]
    sources = dict(line.split(" ", 1) for line in output_of(
        "dpkg-query", "--show", "--showformat=${binary:Package} ${source:Package}=${source:Version}\n",
        *{owners[path] for path in files.values()}).split("\n"))
    for name, path in sorted(files.items()):
        package = owners[path].split(":")[0]
        shutil.copyfile(f"/usr/share/doc/{package}/copyright", folder / f"{package}.copyright")
        rows.append(f"| `{name}` | `{package}.copyright` | `{sources[owners[path]]}` |")
    system = re.findall(r'^PRETTY_NAME="(.*)"', pathlib.Path("/etc/os-release").read_text(), re.MULTILINE)[0]
    (folder / "README.md").write_text("\n".join(rows).replace("@SYSTEM@", system) + "\n")
    # With these, the launcher can be linked with another glibc.
    for source in "packaging/bundle/launcher.c", "src/base/bundle.h":
        copy = folder / "launcher" / source.removeprefix("packaging/bundle/").removeprefix("src/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / source, copy)


def compile_part(source: str, output: pathlib.Path, *flags: str) -> None:
    output_of("gcc", "-O2", "-s", "-Wall", "-Wextra", "-D_GNU_SOURCE", "-I", ROOT / "src",
              ROOT / "packaging/bundle" / source, *flags, "-o", output)


def fill(top: pathlib.Path, build: pathlib.Path) -> None:
    for folder in "bin", "lib", "libexec":
        (top / folder).mkdir(parents=True)
    compile_part("launcher.c", top / "bin/sonde", "-static")
    compile_part("debuginfod.c", top / "lib/libsonde-debuginfod.so", "-shared", "-fPIC",
                 "-Wl,--no-as-needed", "-ldebuginfod")
    output_of("strip", "--strip-debug", "-o", top / "libexec/sonde", build / "sonde")
    libraries = libraries_of(build / "sonde")
    for name, path in libraries.items():
        shutil.copy(path, top / "lib" / name)
    write_licences(top / "licences", libraries | {name: system_library(name) for name in LINKED_STATICALLY})
    for name in "README.md", "CHANGELOG.md", "LICENSE", "NOTICE":
        shutil.copy(ROOT / name, top)
    for name in "docs", "examples":
        shutil.copytree(ROOT / name, top / name)


def main(build: pathlib.Path, output: pathlib.Path) -> None:
    if not shutil.which("dpkg-query"):
        sys.exit("the bundle takes its libraries' licences from dpkg; make it on Debian or Ubuntu")
    name = "sonde-" + output_of(build / "sonde", "version").split()[-1]
    archive = output / f"{name}-{platform.machine()}.tar.gz"
    with tempfile.TemporaryDirectory(dir=output) as work:
        fill(pathlib.Path(work, name), build)
        output_of("tar", "--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner",
                  "--mode=u+w,go=rX", "--file", f"{work}/archive", "--directory", work, name)
        os.replace(f"{work}/archive", archive)
    print(os.path.relpath(archive))


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]).resolve(), pathlib.Path(sys.argv[-1]).resolve())
