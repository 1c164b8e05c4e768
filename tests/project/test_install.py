"""What `make install` stages, and `make uninstall` removes."""
import os
import re
import shutil

import pytest

from harness import PROGRAMS, ROOT, SONDE, run

# The tests that install share the build folder, so they go to one worker.
pytestmark = pytest.mark.xdist_group("install")


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage") / "l'été ici"
    run("make", "-C", ROOT, "install", "PREFIX=/opt/my tools", f"DESTDIR={stage}", timeout=600)
    assert os.listdir(stage) == ["opt"] and not os.path.exists("/opt/my tools")
    return stage / "opt" / "my tools"


@pytest.mark.parametrize("name", ["sonde", "sonde-ctl", "sonde-lttng-ust"])
def test_a_library_has_a_soname_and_only_versioned_symbols(staged, name):
    library = staged / "lib" / f"lib{name}.so"
    assert f"soname: [lib{name}.so.1]" in run("readelf", "-d", library).stdout
    symbols = re.findall(r" [^A] (\S+)", run("nm", "-D", "--defined-only", library).stdout)
    assert symbols and all(re.fullmatch(r"sonde_\w+@@SONDE_[\w.]+", symbol) for symbol in symbols)
    assert "prefix=/opt/my\\ tools" in (staged / "lib" / "pkgconfig" / f"{name}.pc").read_text()


CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.6)
project(app C)
find_package(LTTngUST 2.9 REQUIRED)
add_executable(app main.c probes.c define.c)
target_include_directories(app PRIVATE .)
target_link_libraries(app LTTng::UST)
"""


@pytest.mark.parametrize("variable, value, command", [
    ("PKG_CONFIG_PATH", "{0}/lib/pkgconfig", "$BUILD $(pkg-config --cflags --libs 'lttng-ust >= 2.9')"),
    ("CMAKE_PREFIX_PATH", "{0}", "cmake . && make"),
    ("CFLAGS", "-I{0}/include -L{0}/lib -Wl,-rpath,{0}/lib",
     "$BUILD $CFLAGS -llttng-ust -llttng-ust-common")])
def test_one_variable_selects_sonde_by_lttngs_names(staged, sonde, tmp_path, variable, value, command):
    (tmp_path / "prefix").symlink_to(staged / "lib/sonde/lttng-ust")  # a shell splits flags at spaces
    sources = shutil.copytree(PROGRAMS / "lttng", tmp_path / "sources")
    (sources / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    with open(sources / "define.c", "a") as source:
        source.write("#include <lttng/ust-version.h>\n"
                     "_Static_assert(LTTNG_UST_MINOR_VERSION == 13, LTTNG_UST_VERSION);\n")
    run("sh", "-ec", command, cwd=sources, env={**os.environ, variable: value.format(tmp_path / "prefix"),
                                                "BUILD": "cc -I. main.c probes.c define.c -o app"})
    assert "liblttng" not in run("ldd", sources / "app").stdout
    assert sonde.record("--event", "shop:*", "--", sources / "app").stdout == "1 1\n"


def manual(staged, *page):
    env = {**os.environ, "MANWIDTH": "200", "LC_ALL": "C.UTF-8", "MANPATH": str(staged / "share" / "man")}
    return run("man", "--nh", "--nj", *page, env=env).stdout


def test_each_command_has_a_page_with_all_of_its_help(staged):
    for command in run(SONDE, "--list-commands").stdout.split():
        said = re.sub(r"Usage:|Examples?:", "", run(SONDE, "help", command).stdout)
        shown = manual(staged, "1", f"sonde-{command}")
        assert not {word.rstrip(":") for word in said.split()} - {word.rstrip(":") for word in shown.split()}


@pytest.mark.parametrize("section, name, part", [
    (1, "sonde", "sonde-enable-event(1)"), (7, "sonde-concepts", "sonde-probes(7)"),
    (7, "sonde-probes", "order->item"), (3, "sonde-tracepoint", "SONDE_SEQUENCE"),
    (3, "sonde-ctl", "sonde_ctl_open"), (5, "sonde-trace-format", "metadata")])
def test_the_other_pages(staged, section, name, part):
    assert part in manual(staged, section, name)


def test_uninstalling_leaves_only_what_others_put_there(staged):
    assert (staged / "share/bash-completion/completions/sonde").exists()
    assert (staged / "share/zsh/site-functions/_sonde").exists()
    (staged / "bin" / "other").touch()
    run("make", "-C", ROOT, "uninstall", "PREFIX=/opt/my tools", f"DESTDIR={staged.parents[1]}", timeout=600)
    left = [path for path in staged.rglob("*") if not path.is_dir() or "sonde" in path.name]
    assert left == [staged / "bin" / "other"]
