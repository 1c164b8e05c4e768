"""
A virtual machine with Debian's stock kernel, for what the host lacks or must not be asked to do: Yama,
kprobes, a clock other than the TSC, and tracing of a whole system. conftest.py offers it as `guest`.

The guest sees the host's files read-only, and has no network. Commands and their output pass through one
writable folder; a serial line says when they start and end.
`python3 tests/support/guest.py SCRIPT` runs one script.

The kernel is that of the Debian release that runs the tests. GUEST_KERNEL names a folder into which another
kernel's packages have been unpacked.
"""
import lzma
import os
import pathlib
import re
import select
import shutil
import subprocess
import sys
import tempfile

from harness import ROOT, SONDE, run

CACHE = ROOT / "build" / "guest"
SHARED = pathlib.PurePosixPath("/run/shared")
BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p"]
WATCHDOG = 300  # seconds
# With a thread for each CPU, QEMU 7.2 can lock the guest up when its kernel patches a tracepoint in or out.
EMULATOR = "tcg,thread=single"

INIT = f"""#!/busybox sh
set -e
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=loose,ro root /host
/busybox mount -t proc none /host/proc
/busybox mount -t sysfs none /host/sys
/busybox mount -t devtmpfs none /host/dev
/busybox mount -t tmpfs none /host/run
/busybox mkdir /host/dev/shm /host{SHARED}
/busybox mount -t tmpfs none /host/dev/shm
/busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 shared /host{SHARED}
exec /busybox switch_root /host /bin/sh {SHARED}/agent
"""

AGENT = f"""
export PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin
mkdir /run/bin
cp {SHARED}/sonde /run/bin
ln -s /proc/self/fd /dev/fd
exec </dev/ttyS1 >/dev/ttyS1
stty raw -echo
echo ready
while read -r job user; do
    export HOME=/run/$job TMPDIR=/run/$job
    mkdir "$HOME" && cd "$HOME" && chown "$user" .
    setpriv --reuid="$user" --regid="$(id -g "$user")" --clear-groups sh -e "{SHARED}/$job.sh" \\
        </dev/null >"$HOME.stdout" 2>"$HOME.stderr"
    status=$?
    cp "$HOME.stdout" "$HOME.stderr" {SHARED}
    echo $status
done
"""


def download_kernel(folder):
    """Fails where apt's lists are absent or stale."""
    def needed_by(packages, kinds):
        depends = run("apt-cache", "depends", *packages, status=None).stdout
        return re.findall(rf"Depends: (linux-(?:{kinds})-\d\S+)", depends)

    image = needed_by(["linux-image-amd64"], "image")
    # After Debian 13, that package is empty, and depends on these two.
    packages = needed_by(image, "binary|modules") or image
    return packages and not run("apt-get", "download", *packages, cwd=folder, status=None,
                                timeout=WATCHDOG).returncode


def fetch_kernel():
    """Unpacks Debian's kernel package, once, and never installs it. Returns the folder."""
    if "GUEST_KERNEL" in os.environ:
        return pathlib.Path(os.environ["GUEST_KERNEL"])
    kernel = CACHE / "kernel"
    if not kernel.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            if not download_kernel(folder):
                assert os.geteuid() == 0, "cannot download Debian's kernel; run 'sudo apt-get update'"
                run("apt-get", "update", timeout=WATCHDOG)
                assert download_kernel(folder), "apt-get cannot download Debian's kernel"
            for package in pathlib.Path(folder).glob("*.deb"):
                run("dpkg", "-x", package, f"{folder}/kernel", timeout=WATCHDOG)
            os.rename(f"{folder}/kernel", kernel)
    return kernel


def kernel_image(kernel):
    images = [*kernel.glob("boot/vmlinuz-*"), *kernel.glob("usr/lib/modules/*/vmlinuz")]
    assert images, f"{kernel} holds no kernel; unpack one's packages there with 'dpkg -x'"
    return images[0]


def uncompressed(module):
    """Since Debian 13, modules are compressed. The plain file is kept beside the other."""
    plain = module.with_name(module.name.removesuffix(".xz"))
    if not plain.exists():
        partial = plain.with_suffix(f".{os.getpid()}")
        partial.write_bytes(lzma.decompress(module.read_bytes()))
        partial.rename(plain)
    return plain


def modules_in_order(kernel, names):
    """The files of these modules, each after those that it needs."""
    files = {path.name.split(".")[0].replace("-", "_"): path for path in kernel.rglob("*.ko*")}
    ordered = []

    def add(name):
        path = files.get(name.replace("-", "_"))  # or it is built in
        if path and (path := uncompressed(path)) not in ordered:
            for needed in re.search(rb"depends=([^\0]*)", path.read_bytes())[1].decode().split(","):
                add(needed)
            ordered.append(path)

    for name in names:
        add(name)
    return ordered


def make_initramfs(kernel, folder):
    tree = folder / "initramfs"
    for name in "host", "modules":
        (tree / name).mkdir(parents=True)
    shutil.copy("/bin/busybox", tree)
    for number, path in enumerate(modules_in_order(kernel, BOOT_MODULES)):
        shutil.copy(path, tree / "modules" / f"{number:02}-{path.name}")
    (tree / "init").write_text(INIT)
    (tree / "init").chmod(0o755)
    run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initramfs.cpio", cwd=tree)
    return folder / "initramfs.cpio"


class Guest:
    """`folder` on the host is SHARED in the guest. All tests share one boot, so undo what you change."""

    def __init__(self, home, kernel_arguments=""):
        self.kernel = fetch_kernel()
        self.console = home / "console.log"
        self.folder = home / "shared"
        self.folder.mkdir()
        self.folder.chmod(0o777)
        self.jobs = 0
        (self.folder / "agent").write_text(AGENT)
        shutil.copy(SONDE, self.folder / "sonde")
        self.qemu = subprocess.Popen([
            "setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-accel", EMULATOR, "-nic", "none",
            "-cpu", "max", "-smp", "2", "-m", "1G", "-nodefaults", "-display", "none", "-no-reboot",
            "-kernel", kernel_image(self.kernel), "-initrd", make_initramfs(self.kernel, home),
            "-append", f"console=ttyS0 quiet panic=-1 cryptomgr.notests no_timer_check {kernel_arguments}",
            "-serial", f"file:{self.console}", "-serial", "stdio",
            "-virtfs", "local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap",
            "-virtfs", f"local,path={self.folder},mount_tag=shared,security_model=none",
        ], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        while not self.read_line().endswith("ready"):
            continue

    def close(self):
        self.qemu.kill()
        self.qemu.communicate()

    def read_line(self):
        line = b""
        while not line.endswith(b"\n"):
            byte = select.select([self.qemu.stdout], [], [], WATCHDOG)[0] and self.qemu.stdout.read(1)
            if not byte:
                self.close()
                console = self.console.read_text(errors="replace")
                raise AssertionError(f"the guest hung or died:\n{console[-4000:]}")
            line += byte
        return line.decode(errors="replace").strip()

    def share(self, path):
        """Copies a file to where any user of the guest can reach it, and returns its path there."""
        self.jobs += 1
        copy = pathlib.Path(f"file-{self.jobs}", path.name)
        (self.folder / copy.parent).mkdir()
        (self.folder / copy.parent).chmod(0o755)
        shutil.copy(path, self.folder / copy).chmod(0o755)
        return SHARED / copy

    def load_module(self, name):
        for path in modules_in_order(self.kernel, [name]):
            self.run(f"[ -d /sys/module/{path.stem.replace('-', '_')} ] || busybox insmod {self.share(path)}")

    def run(self, script, user="root", status=0):
        """
        Runs `sh -e` in a new, empty home folder, with `sonde` on the PATH. "nobody" is an ordinary user.
        Gives returncode, stdout and stderr, and checks the first unless `status` is None.
        """
        self.jobs += 1
        job = f"job-{self.jobs}"
        (self.folder / f"{job}.sh").write_text(script)
        (self.folder / f"{job}.sh").chmod(0o644)
        self.qemu.stdin.write(f"{job} {user}\n".encode())
        returncode = int(self.read_line())
        stdout, stderr = ((self.folder / f"{job}.{name}").read_text(errors="replace")
                          for name in ("stdout", "stderr"))
        assert status is None or returncode == status, \
            f"{script} gave {returncode}\n{stdout[-2000:]}\n{stderr[-4000:]}"
        return subprocess.CompletedProcess(script, returncode, stdout, stderr)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        guest = Guest(pathlib.Path(home))
        result = guest.run(sys.argv[1], status=None)
        guest.close()
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    sys.exit(result.returncode)
