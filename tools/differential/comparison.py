"""Compares the hits of each line in an optimised build with those in several runs at -O0.

A pair is a line and one variable there, or what a pointer variable points at. It is taken apart into leaves:
numbers, names and texts. A leaf is compared if both builds recorded it, unless it is an address or the
runs at -O0 disagree about it. A null pointer counts as a value. Where a line's counts agree, each hit is held
against the same hit at -O0. Where they do not, no hit has a partner, and a leaf must have a value that it had
at some hit at -O0.
"""
import collections
import dataclasses
import functools
import json
import random
from collections.abc import Iterator

from .recording import ADDRESS, Line, Recording

UNASSIGNED = "<not yet assigned>"
Leaves = dict[str, object]  # by path, such as "item.sizes[1]"; None for one that is missing


@dataclasses.dataclass
class Tally:
    figures: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    findings: list[tuple[str, Line, str]] = dataclasses.field(default_factory=list)

    def find(self, figure: str, line: Line, detail: str) -> None:
        self.figures[figure] += 1
        self.findings.append((figure, line, detail))


def flatten(path: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from flatten(f"{path}.{name}" if path else name, member)
    elif isinstance(value, list):
        for index, element in enumerate(value):
            yield from flatten(f"{path}[{index}]", element)
    else:
        yield path, value


@functools.lru_cache(maxsize=256)
def parse(hit: str) -> tuple[Leaves, dict[str, str]]:
    """The leaves, and the reasons for what is missing."""
    event = json.loads(hit)
    return dict(flatten("", event["fields"])), event.get("missing", {})


def variable_of(path: str) -> str:
    return path.partition(".")[0].partition("[")[0]


def parse_reference(hit: str, *repeats: str) -> tuple[Leaves, set[str]]:
    """The leaves of a hit at -O0, and the paths of those that the same hit of another run contradicts."""
    leaves, missing = parse(hit)
    unstable = {path for others, _ in map(parse, set(repeats) - {hit})
                for path, value in leaves.items() if value is not None and others.get(path) != value}
    unassigned = {path: UNASSIGNED for path, reason in missing.items() if f"<{reason}>" == UNASSIGNED}
    return leaves | unassigned, unstable


def compare_counts(tally: Tally, reference: Recording, again: Recording, optimised: Recording) -> None:
    for line, hits in sorted(reference.hits.items()):
        if line not in optimised.hits:
            if hits and line in optimised.refusals:
                tally.find("unpatchable", line, optimised.refusals[line])
            elif hits:
                tally.figures["no code"] += 1
            continue
        count = len(optimised.hits[line])
        if not hits and not count:
            continue
        if len(again.hits.get(line, hits)) != len(hits):
            tally.find("unstable lines", line, f"{len(hits)} and {len(again.hits[line])} hits at -O0")
            continue
        if line in reference.marks:
            tally.find("marked at -O0", line, reference.marks[line])
            continue
        tally.figures["lines"] += 1
        detail = f"{count} hits, and {len(hits)} at -O0"
        if line in optimised.marks:
            tally.find("marked", line, f"{detail}: {optimised.marks[line]}")
        elif count != len(hits):
            tally.find("count differently", line, detail)
            if not count:
                tally.find("never fire", line, detail)


class Pairs:
    """The verdicts on one line's variables."""

    def __init__(self) -> None:
        self.recorded: set[str] = set()
        self.compared: set[str] = set()
        self.left_out: dict[str, str] = {}
        self.differences: dict[str, str] = {}
        self.withheld: dict[str, str] = {}

    def judge(self, number: int, hit: str, truths: dict[str, list[object]], unstable: set[str]) -> None:
        leaves, missing = parse(hit)
        self.withheld.update((variable_of(path), reason) for path, reason in missing.items()
                             if reason.startswith("not yet"))
        for path, value in leaves.items():
            if value is None:
                continue
            variable = variable_of(path)
            self.recorded.add(variable)
            expected = truths.get(path) or truths.get(variable)
            if expected and path == f"{variable}.length" and path not in truths:
                # A slice whose address is optimised out shows its length in place of its text.
                expected = [len(text.encode()) if isinstance(text, str) else text for text in expected]
            if path in unstable:
                self.left_out[variable] = "unstable pairs"
            elif not expected:
                self.left_out.setdefault(variable, "absent pairs")
            elif value == ADDRESS and ADDRESS in expected:
                self.left_out.setdefault(variable, "address pairs")
            else:
                self.compared.add(variable)
                if value not in expected:
                    shown = " or ".join(map(json.dumps, expected[:3])) + " ..." * (len(expected) > 3)
                    self.differences.setdefault(
                        variable, f"{path} is {json.dumps(value)} at hit {number + 1}, and {shown} at -O0")


def gather(runs: list[list[str]]) -> tuple[dict[str, list[object]], set[str]]:
    """For each leaf, its values at these hits at -O0; and the leaves about which the runs disagree."""
    truths: dict[str, dict[object, None]] = collections.defaultdict(dict)
    unstable: set[str] = set()
    for hits in dict.fromkeys(zip(*runs)):
        leaves, paths = parse_reference(*hits)
        unstable |= paths
        for path, value in leaves.items():
            if value is not None:
                truths[path][value] = None
    return {path: list(values) for path, values in truths.items()}, unstable


def compare_values(tally: Tally, references: list[Recording], optimised: Recording, most_hits: int,
                   seed: int) -> None:
    for line, hits in sorted(optimised.hits.items()):
        if not hits:
            continue
        firsts = references[0].hits.get(line, [])
        # Filling a variable is code too, and may change how its line counts.
        runs = [run.hits[line] for run in references if firsts and len(run.hits.get(line, [])) == len(firsts)]
        pairs = Pairs()
        is_aligned = len(hits) == len(firsts)
        # The first and the last hit of a line are where a loop is most likely to be out of step.
        numbers = {0, len(hits) - 1, *random.Random(seed).sample(range(len(hits)), min(len(hits), most_hits))}
        if not is_aligned:
            truths, unstable = gather(runs)
        judged = set()
        for number in sorted(numbers):
            partners = [run[number] for run in runs] if is_aligned else []
            if (hits[number], *partners) in judged:
                continue
            judged.add((hits[number], *partners))
            if is_aligned:
                truths, unstable = gather([[partner] for partner in partners])
            pairs.judge(number, hits[number], truths, unstable)
        tally.figures["recorded"] += len(pairs.recorded)
        tally.figures["pairs"] += len(pairs.compared)
        tally.figures.update(pairs.left_out[variable] for variable in pairs.recorded - pairs.compared)
        for variable, reason in pairs.withheld.items():
            tally.find(reason, line, variable + " (in part)" * (variable in pairs.recorded))
        counts = "" if is_aligned else f" ({len(hits)} hits, and {len(firsts)} at -O0)"
        for detail in pairs.differences.values():
            is_marked = not is_aligned and line in optimised.marks
            tally.find("differ marked" if is_marked else "differ", line, detail + counts)
