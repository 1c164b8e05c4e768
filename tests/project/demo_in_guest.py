"""
The job of `make demo` takes the fast path on this system's kernel: generated code, and direct reads.

`make test-systems` runs this in sid. It is not part of `make test`, since it boots a guest of its own.
"""
import platform
import re
import shlex

import pytest

from guest import Guest
from harness import ROOT, SONDE, run, sqlite_client

DEMO = ROOT / "scripts" / "demo"
DIRECT = "sonde: values behind pointers were read directly\n"
STATEMENTS = 500
HITS = STATEMENTS * 8  # the entry and exit of one prepare, two steps and one column

# A hardware breakpoint counts the hits that generated code hands to the runtime, which follows the ledger.
COUNT = """
mkfifo in out
SONDE_INTERPRET={interprets} sonde record {probes} -- {client} <in >out &
exec 3>in 4<out
echo "SELECT 'ready';" >&3
read -r ready <&4
pid=$(busybox pidof sqlite3 python3)
for start in $(sed -n 's/-.* r-x. .*//p' /proc/$pid/maps); do
    dd if=/proc/$pid/mem bs=4096 skip=$((0x$start / 4096)) count=1 status=none | head -c 16 |
        grep -aq ledger && ledger=$((0x$start))
done
perf stat -x, -e mem:$((ledger + {entry})):x -p $pid -- sh -c \\
    "yes \\"SELECT 'tea';\\" | head -n {statements} >&3; head -n {statements} <&4 >/dev/null"
exec 3>&-
wait $!
sonde view | grep -c 'retval="tea"'
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """Generated code reads the TSC, which a kernel may otherwise distrust on emulated CPUs."""
    machine = Guest(tmp_path_factory.mktemp("guest"), "tsc=reliable")
    machine.run("[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug")  # slow to read here
    yield machine
    machine.close()


def test_the_demo_reads_directly(guest):
    result = guest.run(str(DEMO))
    assert re.findall(r'sqlite3_column_text_exit .*retval="(\w+)"', result.stdout)[-2:] == ["cup", "tea"]
    assert DIRECT in result.stderr


def hits_in_the_runtime(guest, interprets):
    symbols = run("nm", SONDE.parent / "src" / "runtime" / "runtime").stdout
    result = guest.run(COUNT.format(
        interprets=interprets, statements=STATEMENTS, client=shlex.join(sqlite_client()),
        probes=" ".join(re.findall(r"--function '.*'", DEMO.read_text())),
        entry=int(re.search(r"(\w+) . runtime_hit$", symbols, re.MULTILINE)[1], 16)))
    assert int(result.stdout) == STATEMENTS and DIRECT in result.stderr
    return int(re.search(r"^(\d+),,mem:", result.stderr, re.MULTILINE)[1])


def test_generated_code_serves_the_demos_probes(guest):
    assert hits_in_the_runtime(guest, interprets=1) >= HITS
    # Since 2.41, glibc writes by an instruction that serves many system calls, so two hooks watch it:
    # one for direct reads, and one for execs and threads.
    writes = 2 * STATEMENTS if platform.libc_ver()[1] >= "2.41" else 0
    assert hits_in_the_runtime(guest, interprets=0) - writes < HITS / 20
