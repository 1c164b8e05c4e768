"""Attaches to programs/attach/subject.c for a moment, and looks at the process afterwards."""
import os
import pathlib

from tools.soak import changed_code, holds_buffers

WORK = ("--probe", "work number=$arg1:s64")
SMALL = ("--buffer-size", "256K")


def tasks(process):
    return sorted(pathlib.Path(f"/proc/{process.pid}/task").iterdir())


def await_states(process, wanted):
    """Until every thread is in one of these states."""
    while any((task / "stat").read_text().rpartition(") ")[2][0] not in wanted for task in tasks(process)):
        assert process.poll() is None
        os.sched_yield()


def attach(sonde, process, *probes, **options):
    return sonde("trace", *(probes or WORK), *SMALL, "-p", process.pid, "--duration", "1ms", "-o", os.devnull,
                 **options)


def is_untouched(process):
    return not changed_code(process.pid) and not holds_buffers(process.pid)
