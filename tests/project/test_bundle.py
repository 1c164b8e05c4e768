"""The archive of `make bundle`, mostly in a root that has no libraries."""
import json
import os
import pathlib
import re
import shutil
import sys

import pytest

from harness import ROOT, SONDE, parse_events, run
from web_support import self_signed, standing_in

pytestmark = pytest.mark.xdist_group("bundle")
PLACE = "opt/my tools: l'été"
ENTER = """mount --rbind /dev "$0/dev"; mount -t tmpfs none "$0/dev/shm"; mount --rbind /proc "$0/proc"
           exec /usr/sbin/chroot "$0" /bin/busybox env -i PATH=/bin HOME=/tmp sh -ec "cd /tmp; $1" """
UNSHARE = ["unshare", "-m" + "r" * bool(os.geteuid())]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    run(sys.executable, ROOT / "packaging" / "bundle" / "pack.py", SONDE.parent, folder)
    [archive] = folder.iterdir()
    name = "sonde-" + run(SONDE, "version").stdout.split()[-1]
    assert archive.name == f"{name}-{os.uname().machine}.tar.gz"
    run("tar", "xf", archive, cwd=folder)
    return folder / name


class Root:
    """Has only the bundle, a static busybox and a static /tmp/obedient. Calling it runs a script there."""

    def __init__(self, path, bundle, build):
        self.path = path
        for folder in "bin", "dev", "proc", "tmp":
            (path / folder).mkdir(parents=True)
        shutil.copytree(bundle, path / PLACE, copy_function=os.link)
        (path / "bin" / "sonde").symlink_to(f"../{PLACE}/bin/sonde")
        self.add("bin/busybox", "/bin/busybox")
        for name in "sh", "env", "cat", "mkfifo":
            (path / "bin" / name).symlink_to("busybox")
        library = str(ROOT / "tests" / "programs" / "sessions" / "library.c")
        self.build = lambda *flags, **options: build("sessions/obedient.c", "-g", library, *flags, **options)
        self.add("tmp/obedient", self.build("-static"))

    def add(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (self.path / name).write_bytes(content)
        else:
            shutil.copy(content, self.path / name)

    def __call__(self, script, **options):
        return run(*UNSHARE, "sh", "-ec", ENTER, self.path, script, **options)

    def numbers(self, script):
        return [event["fields"]["number"] for event in parse_events(self(script).stdout)]


@pytest.fixture
def root(tmp_path, bundle, build):
    return Root(tmp_path / "root", bundle, build)


def test_recording_and_reading(root):
    root.add("tmp/probes", "--function work number\n".encode("utf-16"))
    root("sonde record -o trace --probes-from probes -- ./obedient 'work 2' 'exec 1'")
    events = parse_events(root("sonde view --format json trace").stdout)
    assert [event["fields"]["retval"] for event in events if event["name"] == "work_exit"] == [1, 3, 1]
    assert json.loads(root("sonde report --json trace").stdout)["functions"][0]["calls"] == 3
    assert "work" in root("sonde report --html - trace").stdout
    assert "work" in root("sonde export --format perfetto -o - trace").stdout
    assert run(*UNSHARE, "/usr/sbin/chroot", root.path, "/bin/sonde", "view", "/tmp/trace").stdout.count(
        "work_entry") == 3, "viewing needs neither /proc nor /dev"


def test_attaching(root):
    assert root.numbers("""mkfifo orders answers said
        ./obedient <orders >answers & exec 3>orders 4<answers
        echo work 2 >&3; read answer <&4
        sonde trace --format json --probe 'work number' -p $! 2>said 3>&- & exec 5<said
        read ready <&5; echo work 3 >&3; exec 3>&-; wait $!""") == [2, 3, 4]


def test_a_session_starts_its_daemon_and_knows_users(root):
    root.add("etc/passwd", b"ada:x:0:0::/tmp:/bin/sh\n")
    root.add("etc/nsswitch.conf", b"passwd: absent compat\n")
    assert root.numbers("""trap 'sonde daemon --stop >&2' EXIT
        { sonde create s -o /tmp/trace; sonde enable-event -u work --probe './obedient@work number'
          sonde track -u --vuid ada; sonde save; sonde load --force
          sonde start; sonde run -- ./obedient 'work 3'; sonde destroy; } >&2
        sonde view --format json trace""") == [0, 1, 2]


def test_the_doctor(root):
    said = root("sonde doctor").stdout
    assert re.search("^ok +self-test: launch", said, re.M) and re.search("^ok +self-test: attach", said, re.M)
    assert "this system has no C library" in said


def test_a_system_with_musl(root):
    loader = f"lib/ld-musl-{os.uname().machine}.so.1"
    root.add(loader, f"/{loader}")
    root.add("tmp/obedient", root.build(compiler="musl-gcc"))
    assert root.numbers("sonde trace --format json -o out --probe 'work number' -- ./obedient 'work 2' >&2;"
                        "cat out") == [0, 1]
    assert re.search("^limited +rseq", root("sonde doctor").stdout, re.M)


def test_libraries_are_the_system_s_and_never_the_bundle_s(root, build):
    assert "no file 'libc.so.6'" in root("sonde probe -x libc.so.6 --explain ffs", status=None).stderr
    library = build("sessions/library.c", "-g", "-shared", "-fPIC")
    root.add("usr/lib64/libc.so.6", library)
    root.add("mine/libc.so.6", library)
    ask = "sonde probe -x libc.so.6 --explain library_work"
    assert "in /usr/lib64/libc.so.6" in root(ask).stdout
    assert "in /mine/libc.so.6" in root(f"LD_LIBRARY_PATH=/mine {ask}").stdout


def test_an_ifunc_is_that_of_the_program_s_own_library(bundle, sonde):
    result = run(bundle / "bin" / "sonde", "trace", "--probe", "libc.so.6@strlen $arg1:string", "--",
                 "printf", "%5s", "needle", env=sonde.env)
    assert 'arg1="printf"' in result.stdout or 'arg1="needle"' in result.stdout


def test_the_command_gets_exactly_the_user_s_environment(root):
    root.add("mine/libc.so.6", b"not a library")
    given = ["LD_PRELOAD=/mine/libc.so.6", "A=1", "LD_LIBRARY_PATH=/mine", "LD_AUDIT=/mine/libc.so.6",
             "GLIBC_TUNABLES=glibc.malloc.arena_max=2:glibc.pthread.rseq=1", "SONDE_BUNDLE_HIDDEN_LD_X=2",
             "SONDE_BUNDLE_LAUNCHER=/elsewhere"]
    for entries in given, []:
        result = root(f"env -i {' '.join(entries)} /bin/sonde trace --event 'none:*' -- /bin/env")
        assert result.stdout.split() == entries and "ld.so" not in result.stderr


def test_https_trusts_the_certificates_where_the_system_keeps_them(root, tmp_path):
    """The server is both ClickHouse and debuginfod, and the system keeps its certificates as Fedora does."""
    certificate, context = self_signed(tmp_path)
    program = root.build("-static")
    run("strip", "--strip-debug", root.path / "tmp" / "obedient")
    root.add("etc/hosts", b"127.0.0.1 localhost\n")

    def answer(request, body):
        return 200, {}, program.read_bytes() if "buildid" in request.path else b"0\n" * (b"count()" in body)

    with standing_in(answer, context) as url:
        url = url.replace("127.0.0.1", "localhost")
        record = f"DEBUGINFOD_URLS={url} sonde record -o trace --probe 'work number' -- ./obedient 'work 2'"
        export = f"sonde export --format clickhouse --to {url} trace"
        # Newer versions of libdebuginfod take a bad certificate for a missing file, and remember that.
        assert "no debug information" in root(f"DEBUGINFOD_CACHE_PATH=refused {record}", status=125).stderr
        root.add("etc/pki/tls/certs/ca-bundle.crt", certificate)
        root(record)
        assert "loaded 2 rows" in root(export).stderr
        root.add("tmp/other", self_signed(tmp_path, "other")[0])
        assert "SSL certificate" in root(f"CURL_CA_BUNDLE=other {export}", status=1).stderr


def test_a_copy_of_the_launcher_alone_names_the_cure(bundle, tmp_path):
    assert "symbolic link" in run(shutil.copy(bundle / "bin" / "sonde", tmp_path), status=125).stderr


def test_every_library_has_its_licence_and_the_launcher_can_be_linked_again(bundle, tmp_path):
    licences = pathlib.Path(shutil.copytree(bundle, tmp_path / "copy")) / "licences"
    text = (licences / "README.md").read_text()
    listed = dict(re.findall(r"^\| `(\S+)` \| `(\S+)` \| `\S+=\S+` \|$", text, re.M))
    assert set(os.listdir(bundle / "lib")) - set(listed) == {"libsonde-debuginfod.so"}
    assert all((licences / name).stat().st_size for name in [*listed.values(), "common-licenses/LGPL-2.1"])
    (licences / "../bin/sonde").unlink()
    run("sh", "-c", re.search("^    (cc .*)", text, re.M)[1], cwd=licences)
    assert run(licences / "../bin/sonde", "version").stdout == run(SONDE, "version").stdout
