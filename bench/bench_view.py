"""printing and exporting a trace of events with two integers"""
import functools

from . import timing
from .common import SONDE, Bench, Word, execute, expect, shell


def run(bench: Bench) -> None:
    count = bench.scaled(5_000_000)
    program = bench.compile("hits.c", "hits")
    trace, larger = bench.folder / "trace", bench.folder / "larger"
    newer = bench.folder / "ctf-2"
    for folder, events in (trace, count), (larger, 10 * count), (newer, count):
        execute(SONDE, "record", "--probe", "pair first=$arg1:s64 second=$arg2:s64", "-o", folder,
                "--blocking", "--trace-format", "ctf-2" if folder == newer else "ctf-1.8",
                "--", program, "pair", events)
    commands: dict[str, list[Word]] = {
        "sonde view": [SONDE, "view", trace],
        "sonde view, ten times the events": [SONDE, "view", larger],
        "sonde view, CTF 2": [SONDE, "view", newer],
        "sonde view --format json": [SONDE, "view", "--format", "json", trace],
        "babeltrace2": ["babeltrace2", trace],
    }
    for name, command in commands.items():
        expect(f"lines printed by {name}", int(shell('"$@" | wc -l', *command)),
               10 * count if larger in command else count)
    commands["sonde export --format perfetto"] = [SONDE, "export", "--format", "perfetto", "-o", "-", trace]
    silently = ["sh", "-c", 'exec "$@" >/dev/null', "sh"]
    timing.compare(bench, {name: functools.partial(timing.measure, bench, *command, prefix=silently)
                           for name, command in commands.items()})
    print(f"\n  {count:,} events, written to /dev/null.")
