"""
Probes by the DWARF of Debian's kernel: `make test-kernel-dwarf`. It is no part of `make test`, as the
debug package is a download of 860 MB. Only vmlinux and one module are kept, in build/kernel-dwarf.
"""
import re
import shutil
import tempfile

import pytest

from guest import fetch_kernel
from harness import ROOT, parse_events, run
from kernel_support import READ_THE_DISK, fields_of

CACHE = ROOT / "build" / "kernel-dwarf"
PATIENCE = 3600  # seconds

PROBES = [
    "bio_split sectors gfp bs",
    "bio_split bio->bi_io_vec[0].bv_len bio->bi_io_vec[2].bv_offset",
    "bio_split bio->bi_bdev->bd_disk->disk_name:string",
    "bio_split bio->bi_iter.bi_sector bio->bi_status",
    "bio_split+5 sectors",
    "bio_split%return $retval",
    "vfs_read file->f_path.dentry->d_name.name:string count",
    "vfs_write file->f_inode->i_ino file->f_inode->i_sb->s_id:string",
    "do_sys_openat2 dfd how->flags how->mode",
    "do_filp_open pathname->name:string op->open_flag",
    "tcp_sendmsg sk->__sk_common.skc_family size",
    "ip_rcv skb->len dev->name:string",
    "wake_up_new_task p->pid p->comm:string p->se.vruntime",
    "do_exit code:s32",
    "panic panic_timeout",
    "proc_do_uts_string write",
    "blk_mq_start_request rq->q->nr_requests rq->tag",
    "__alloc_pages gfp order preferred_nid",
    "ksys_mmap_pgoff addr len prot flags fd pgoff",
    "do_mmap pgoff populate uf",
    "block/bio.c:1595 bio",
    "vfs_read:6 file count",
    "fs/open.c:1326 fd",
    "null_blk@null_handle_cmd cmd->nq->dev->size sector op",
    "null_blk@null_add_dev dev->blocksize null_major",
]


@pytest.fixture(scope="module")
def debug():
    """The folder that stands for /usr/lib/debug."""
    release = next(fetch_kernel().glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")
    folder = CACHE / "usr" / "lib" / "debug"
    if not (folder / "boot" / f"vmlinux-{release}").exists():
        shutil.rmtree(CACHE, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=CACHE.parent) as work:
            run("apt-get", "download", f"linux-image-{release}-dbg", cwd=work, timeout=PATIENCE)
            run("bash", "-o", "pipefail", "-c", "mkdir files && dpkg --fsys-tarfile *.deb | "
                "tar x -C files --wildcards '*/boot/vmlinux-*' '*/null_blk.ko'", cwd=work, timeout=PATIENCE)
            shutil.move(f"{work}/files", CACHE)
    return folder


@pytest.fixture(scope="module")
def vmlinux(debug):
    return next(debug.glob("boot/vmlinux-*"))


@pytest.fixture(scope="module")
def addresses(debug, vmlinux):
    """Of each symbol. The module's count from their sections."""
    table = {}
    for path in vmlinux, next(debug.rglob("null_blk.ko")):
        for line in run("nm", "--defined-only", path).stdout.splitlines():
            table.setdefault(line.split()[2], []).append(int(line.split()[0], 16))
    return table


def meaning(line, addresses):
    """The kind, the addresses that the place can mean, and each fetch with its size."""
    event, place, *fetches = line.split()
    symbol, _, offset = place.split(":")[-1].partition("+")
    reads = [fetch.split("=")[-1].partition(":") for fetch in fetches]
    return (event[0], tuple(address + int(offset or "0") for address in addresses[symbol]),
            [(source.removesuffix("+0"), kind.lstrip("usx") or "64") for source, _, kind in reads])


@pytest.fixture
def both(sonde, debug, vmlinux, addresses):
    """Gives what perf's lines for a probe mean, and what Sonde's do."""
    def define(probe):
        module, _, bare = probe.rpartition("@")
        in_module = ["-m", next(debug.rglob("null_blk.ko"))] if module else []
        # perf mounts tracefs unasked.
        perfs = run("unshare", "-rm", "perf", "probe", "-k", vmlinux, *in_module, "-D", bare,
                    env={**sonde.env, "HOME": str(sonde.home)})
        ours = sonde("probe", "-k", vmlinux, "-D", probe)
        return [sorted(meaning(line, addresses) for line in each.stdout.splitlines())
                for each in (perfs, ours)]
    return define


@pytest.mark.parametrize("probe", PROBES)
def test_definition_agrees_with_perf(both, probe):
    perfs, ours = both(probe)
    assert ours == perfs != []


def test_namesakes_are_each_named(both, addresses):
    """perf gives the bare name for each, which the kernel refuses, or takes for the first."""
    perfs, ours = both("type_show")
    assert len(ours) == len(perfs) > 5
    assert [line[1] for line in ours] == [(address,) for address in sorted(addresses["type_show"])]


def test_inlined_copies_include_perfs(sonde, vmlinux, both):
    """perf takes one entry of each copy. Sonde adds those that jump threading made, and names the risk."""
    perfs, ours = both("bio_advance bio")
    assert perfs and all(line in ours for line in perfs)
    said = sonde("probe", "-k", vmlinux, "-D", "bio_advance").stderr
    assert ours == perfs or "may be recorded twice" in said


def test_bit_field_is_where_gdb_says(sonde, vmlinux):
    """perf 6.1 cannot read DWARF 5's bit-fields."""
    layout = run("gdb", "-batch", "-ex", "list ip_rcv", "-ex", "ptype /o struct sk_buff", vmlinux,
                 timeout=PATIENCE).stdout
    byte, bit, size = map(int, re.search(r"(\d+): *(\d+) *\|.* pkt_type : (\d+);", layout).groups())
    line = sonde("probe", "-k", vmlinux, "-D", "ip_rcv skb->pkt_type").stdout
    assert line.endswith(f" pkt_type=+{byte}(%di):b{size}@{bit}/8\n")


def test_values_by_dwarf_under_kaslr(guest, debug):
    guest.load_module("null_blk")
    result = guest.run(f"""
        echo 4 >/sys/block/nullb0/queue/max_sectors_kb
        address=$(grep -w bio_split /proc/kallsyms | cut -d' ' -f1)
        grep -w 'panic_timeout\\|null_major' /proc/kallsyms >&2
        sonde trace --format json --debug-dir {debug} \\
          --kernel-probe 'line=bio_split:9 bio->bi_bdev->bd_disk->disk_name sectors' \\
          --kernel-probe "address=0x$address sectors panic_timeout at=&panic_timeout
                          init_uts_ns.name.sysname" \\
          --kernel-probe 'inlined=bio_advance nbytes if nbytes == 4096' \\
          --kernel-probe 'null_handle_cmd sector g_bs nullb_list.next at=&null_major' \\
          --kernel-probe 'type_show@net/core/net-sysfs.c dev->kobj.name' \\
          --kernel-function 'inside=bio_split+5 sectors' \\
          -- sh -c '{READ_THE_DISK}; read -r type </sys/class/net/lo/type'""")
    events = parse_events(result.stdout)
    at = {name: f"0x{digits}" for digits, name in re.findall(r"^(\w+) [bBdD] (\w+)", result.stderr, re.M)}
    assert fields_of(events, "line") == 3 * [{"disk_name": "nullb0", "sectors": 8}]
    assert fields_of(events, "address") == 3 * [
        {"sectors": 8, "panic_timeout": -1, "at": at["panic_timeout"], "sysname": "Linux"}]
    assert len(fields_of(events, "inlined")) >= 3
    commands = fields_of(events, "null_handle_cmd")
    assert [(fields["sector"], fields["g_bs"], fields["at"]) for fields in commands] == \
        [(sector, 512, at["null_major"]) for sector in (0, 8, 16, 24)]
    assert fields_of(events, "type_show") == [{"name": "lo"}]
    assert [event["name"] for event in events if event["name"].startswith("inside")] == \
        3 * ["inside_entry", "inside_exit"]
