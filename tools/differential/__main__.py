"""Holds what Sonde records in optimised builds against the same program at -O0, hit by hit.

Run it from the repository's root, as `python3 -m tools.differential`. SONDE=PATH tries another Sonde.
It exits with 1 if a bound is passed, and with 2 if it could not compare.
"""
import argparse
import collections
import linecache
import os
import pathlib
import random
import sys
import tempfile

from .comparison import Tally, compare_counts, compare_values, parse
from .recording import Line, Recorder
from .subjects import FILLED, REFERENCE, ROOT, SUBJECTS, Builder, Failure, unpack_rustc_web

# Each figure, the one that it is a share of, and what it means.
FIGURES = [
    ("recorded", None, "(line, variable) pairs with a value when optimised"),
    ("address pairs", "recorded", "  left out: only addresses"),
    ("unstable pairs", "recorded", "  left out: the runs at -O0 differ"),
    ("absent pairs", "recorded", "  left out: no value at -O0"),
    ("pairs", "recorded", "  compared"),
    ("differ", "pairs", "    differ, unmarked"),
    ("differ marked", "pairs", "    differ, on a line whose count is marked and differs"),
    ("not yet stored", "recorded", "pairs not yet stored, wholly or in part"),
    ("not yet assigned", "recorded", "pairs not yet assigned"),
    ("lines", None, "lines that run, and are compared"),
    ("count differently", "lines", "  count differently, unmarked"),
    ("never fire", "lines", "    of those, never fire"),
    ("marked", "lines", "  are marked"),
    ("no code", None, "lines left out: refused when optimised, for lack of code"),
    ("unpatchable", None, "lines left out: refused when optimised, for another reason"),
    ("unstable lines", None, "lines left out: two runs at -O0 count differently"),
    ("marked at -O0", None, "lines left out: marked at -O0, so that the truth is unknown"),
]
BOUNDS = {"differ": 0.1, "count differently": 1.0, "never fire": 0.0, "marked": 10.0}  # in percent
FULL_SUBJECTS = ["reader", "googletest", "regex_syntax"]
TARGET = "at_"  # begins the name of a field that holds what a pointer points at


def compare(builder: Builder, recorder: Recorder, options: argparse.Namespace) -> Tally:
    plain, optimised = builder.build(REFERENCE), builder.build(options.flags)
    pointers = builder.pointers()
    paths = [path for path in sorted(pointers) if not options.file or any(map(path.endswith, options.file))]
    lines = {line for path in paths for line in recorder.lines_with_code(plain, path)
             if random.Random(f"{options.seed} {os.path.basename(path)} {line.number}").random()
             < options.sample}
    kept = lines & {line for path in paths for line in recorder.lines_with_code(optimised, path)}

    # Resolving variables takes time, so they are fetched only at the lines that run.
    reference = recorder.recall(plain, {line: [] for line in lines})
    running = {line for line in lines if reference.hits.get(line)}
    reached = {line for line in kept & running if len(reference.hits[line]) <= options.hottest}
    reached = set() if options.counts_only else reached
    variables = recorder.record(optimised, {line: ["$vars"] for line in reached})
    followed: dict[Line, list[str]] = collections.defaultdict(list)
    for line in reached & variables.hits.keys():
        samples = [parse(hit)[0] for hit in variables.hits[line][:1] + variables.hits[line][-1:]]
        for name in pointers[line.path].get(str(line.number), []):
            if any(leaves.get(name) for leaves in samples):
                followed[line].append(f"{TARGET}{name}=*{name}")

    tally = Tally()
    if not options.values_only:
        counts = recorder.record(optimised, {line: [] for line in kept - reached})
        compare_counts(tally, reference, recorder.recall(plain, {line: [] for line in running}, perturb=3),
                       counts | variables)
    if reached:
        fetches = {line: ["$vars", *followed.get(line, [])] for line in reached}
        runs = [recorder.recall(plain, fetches, perturb=2)]
        # Each refusal costs a new start, so what Sonde refused at -O0 is not asked for again.
        for line, words in followed.items():
            accepted = "".join(runs[0].hits.get(line, [])[:1])
            words[:] = [word for word in words if f'"{word.partition("=")[0]}":' in accepted]
            fetches[line] = ["$vars", *words]
        followed = {line: words for line, words in followed.items() if words}
        runs += [recorder.recall(builder.build(flags), fetches, perturb)
                 for flags, perturb in zip(FILLED, [1, 255])]
        for recording in variables, recorder.record(optimised, followed):
            compare_values(tally, runs, recording, options.hits, options.seed)
    return tally


def share(figures: collections.Counter[str], name: str) -> float:
    whole = next(whole for figure, whole, _ in FIGURES if figure == name)
    return 100 * figures[name] / figures[whole] if whole and figures[whole] else 0


def print_figures(title: str, figures: collections.Counter[str]) -> None:
    print(title)
    for name, whole, meaning in FIGURES:
        print(f"{figures[name]:9,} {f'{share(figures, name):6.2f}%' if whole else '':7}  {meaning}")
    print(flush=True)


def print_findings(tally: Tally, kinds: list[str], sources: pathlib.Path) -> None:
    for kind, line, detail in sorted(tally.findings, key=lambda finding: finding[:2]):
        if kind in kinds:
            print(f"{kind}: {os.path.relpath(line.path, sources)}:{line.number}: {detail}")
            print(f"\t| {linecache.getline(line.path, line.number).strip()}")


def breaches(figures: collections.Counter[str], options: argparse.Namespace) -> list[str]:
    bounds = {name: bound * options.slack for name, bound in BOUNDS.items()}
    bounds["differ"] = options.differ or bounds["differ"]
    bounds["never fire"] += options.never_fire
    found = [f"'{name}' is {share(figures, name):.2f}%, and the bound is {bound:g}%"
             for name, bound in bounds.items() if share(figures, name) > bound]
    if not figures["lines"] and not options.values_only:
        found.append("no line was compared")
    if figures["pairs"] < options.pairs and not options.counts_only:
        found.append(f"{figures['pairs']:,} pairs were compared, and {options.pairs:,} are needed")
    if figures["recorded"] <= 0.98 * options.recorded_before and options.recorded_before:
        found.append(f"recorded values have fallen by 2% or more, from {options.recorded_before:,}")
    return found


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="differential", description=__doc__)
    add = parser.add_argument
    add("subjects", nargs="*", metavar="SUBJECT", default=FULL_SUBJECTS,
        help=f"any of {', '.join(SUBJECTS)} (default: {' '.join(FULL_SUBJECTS)})")
    add("--cc", default="gcc,clang-19", help="C compilers (default: %(default)s)")
    add("--cxx", default="g++,clang++-19", help="C++ compilers (default: %(default)s)")
    add("--rustc", default="rustc-web",
        help="Rust compilers; the default, %(default)s, downloads that Debian package into the cache")
    add("--flags", default="-O2", help="of the optimised builds, its level first: --flags='-O3 -flto'")
    add("--cache", type=pathlib.Path, help="keep sources, builds and hits at -O0 here, and reuse them")
    add("--file", action="append", help="only the lines of files whose paths end so; may be repeated")
    add("--sample", type=float, default=1, help="the share of the lines to probe (default: 1)")
    add("--hits", type=int, default=30, help="how many hits of a line are compared (default: %(default)s)")
    add("--seed", type=int, default=1, help="chooses those lines and hits")
    add("--counts-only", action="store_true", help="fetch no values")
    add("--values-only", action="store_true", help="compare no counts")
    add("--hottest", type=int, default=sys.maxsize, metavar="N",
        help="to save time, fetch no values at a line that runs more than N times")
    add("--list", default="differ,count differently", metavar="FIGURES",
        help="what to list (default: %(default)s); also marked, not yet stored, unpatchable, ...")
    add("--pairs", type=int, default=20000, help="the fewest pairs to compare (default: %(default)s)")
    add("--slack", type=float, default=1, help="multiplies the bounds, for a small sample")
    add("--differ", type=float, metavar="PERCENT", help="how many pairs may differ, whatever the slack")
    add("--never-fire", type=float, default=0, metavar="PERCENT",
        help="how many of the lines may silently never fire (default: none)")
    add("--recorded-before", type=int, default=0, metavar="N",
        help="how many pairs an earlier Sonde recorded with the same cache and options")
    options = parser.parse_args()
    if not SUBJECTS.keys() >= set(options.subjects):
        parser.error(f"the subjects are {', '.join(SUBJECTS)}")
    return options


def compare_all(options: argparse.Namespace, scratch: pathlib.Path) -> collections.Counter[str]:
    sonde = pathlib.Path(os.environ.get("SONDE", ROOT / "build/sonde")).resolve()
    cache = (options.cache or scratch / "cache").resolve()
    total: collections.Counter[str] = collections.Counter()
    for subject in map(SUBJECTS.__getitem__, options.subjects):
        for name in {"c": options.cc, "cc": options.cxx, "rs": options.rustc}[subject.language].split(","):
            builder = Builder(subject, unpack_rustc_web(cache) if name == "rustc-web" else name, cache)
            tally = compare(builder, Recorder(sonde, subject, builder.sources), options)
            print_findings(tally, options.list.split(","), builder.sources)
            print_figures(f"{subject.name}, {builder.version}: {builder.build(options.flags)}", tally.figures)
            total += tally.figures
    return total


def main() -> int:
    options = parse_options()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            total = compare_all(options, pathlib.Path(scratch))
    except Failure as failure:
        print(f"differential: {failure}", file=sys.stderr)
        return 2
    print_figures("In all", total)
    found = breaches(total, options)
    print(*(f"FAILED: {breach}" for breach in found), sep="\n", end="\n" if found else "Within the bounds.\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
