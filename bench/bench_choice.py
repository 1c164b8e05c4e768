"""a hit outside its scope, or skipped by --sample or --rate, beside a filter that rejects"""
import json

from . import hits
from .common import SONDE, Bench, Word, execute, expect


def run(bench: Bench) -> None:
    count = bench.scaled(20_000_000)
    program = bench.compile("hits.c", "hits")

    def leaving_out(*options: Word) -> hits.Sample:
        return hits.with_sonde(bench, program, "pair", count, ["--probe", *options], 0, {})

    def skipping(*options: Word) -> hits.Sample:
        trace = bench.scratch()
        elapsed = int(execute(SONDE, "record", "--probe", hits.PAIR, *options, "-o", trace, "--", program,
                              "pair", count).stdout)
        report = json.loads(execute(SONDE, "report", "--json", trace).stdout)
        expect("hits recorded or skipped", report["count"] + report["skipped"], count)
        return hits.Sample(elapsed / count)

    hits.compare(bench, "hit", {
        hits.BASELINE: lambda: hits.untraced(program, "pair", count),
        "a rejecting filter": lambda: leaving_out(f"{hits.PAIR} if first < 0"),
        "outside its scope": lambda: leaving_out(hits.PAIR, "--within", "serve"),
        "--sample 1000": lambda: skipping("--sample", 1000),
        "--rate 1000": lambda: skipping("--rate", 1000),
    })
    print()

    def recording(*options: Word) -> hits.Sample:
        return hits.with_sonde(bench, program, "call", count // 4, ["--function", "call", *options],
                               count // 4 * 2, {})

    hits.compare(bench, "call", {
        hits.BASELINE: lambda: hits.untraced(program, "call", count // 4),
        "a recorded call": recording,
        "inside its scope": lambda: recording("--within", "main"),
        "with --depth": lambda: recording("--depth", 1),
    })
