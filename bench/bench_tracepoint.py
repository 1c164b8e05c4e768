"""a static tracepoint with two 64-bit integers, off and on"""
import pathlib
import statistics

from . import hits
from .common import ROOT, SONDE, Bench, execute, expect, print_table, shell
from .lttng import LttngSession

# Counts the events that hold their own number and its triple, and then all events.
CHECK = r"""
    "$1" view "$2" | awk '{ gsub(/[^0-9]+/, " "); right += $(NF - 1) == NR - 1 && $NF == 3 * (NR - 1) }
                          END { print right + 0, NR }'"""


def verified(trace: pathlib.Path, elapsed: str, count: int) -> hits.Sample:
    expect("events that babeltrace2 reads", hits.count_with_babeltrace(trace), count)
    expect("right events, and all events", shell(CHECK, SONDE, trace).split(), [str(count)] * 2)
    return hits.Sample(int(elapsed) / count, hits.stream_bytes(trace) / count)


def with_sonde(bench: Bench, program: pathlib.Path, loop: str, count: int) -> hits.Sample:
    trace = bench.scratch()
    result = execute(SONDE, "record", "--event", "bench:*", "-o", trace, "--blocking",
                     "--", program, loop, count)
    return verified(trace, result.stdout, count)


def with_lttng(bench: Bench, program: pathlib.Path, count: int) -> hits.Sample:
    with LttngSession(bench.scratch(), ["bench:pair"]) as session:
        result = execute(*session.prefix, program, "event", count, environment=session.environment)
    return verified(session.trace, result.stdout, count)


def link_with(folder: str, library: str) -> list[str]:
    path = SONDE.resolve().parent / "src" / folder
    return [f"-L{path}", f"-Wl,-rpath,{path}", f"-l{library}"]


def run(bench: Bench) -> None:
    flags = [f"-I{ROOT}/include", *link_with("tracepoint", "sonde")]
    native = bench.compile("tracepoints.c", "native", *flags)
    ported = bench.compile("tracepoints.c", "ported", "-DWITH_PROVIDER", f"-I{ROOT}/include/sonde-lttng-ust",
                           *link_with("lttng_ust", "sonde-lttng-ust"), *flags)
    theirs = bench.compile("tracepoints.c", "theirs", "-DWITH_PROVIDER", "-llttng-ust", "-ldl")

    turns = bench.scaled(500_000_000)
    results = bench.repeat({
        "an empty loop": lambda: hits.untraced(native, "empty", turns),
        "Sonde tracepoint": lambda: hits.untraced(native, "event", turns),
        "Sonde marker": lambda: hits.untraced(native, "marker", turns),
        "LTTng-UST provider, built for Sonde": lambda: hits.untraced(ported, "event", turns),
        "LTTng-UST": lambda: hits.untraced(theirs, "event", turns),
    })
    rows = [["Off", "ns per turn, loop included: median (range)"]]
    for name, samples in results.items():
        times = [sample.nanoseconds for sample in samples]
        rows.append([name, f"{statistics.median(times):.2f} ({min(times):.2f} to {max(times):.2f})"])
    print_table(rows)
    print()

    count = bench.scaled(5_000_000)
    hits.compare(bench, "hit", {
        hits.BASELINE: lambda: hits.untraced(native, "empty", count),
        "Sonde tracepoint: specialised serializer": lambda: with_sonde(bench, native, "event", count),
        "Sonde marker: generic serializer": lambda: with_sonde(bench, native, "marker", count),
        "LTTng-UST provider, built for Sonde": lambda: with_sonde(bench, ported, "event", count),
        "Sonde, on the binary linked to LTTng-UST": lambda: with_sonde(bench, theirs, "event", count),
        "LTTng-UST": lambda: with_lttng(bench, theirs, count),
    })
