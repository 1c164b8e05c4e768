"""a probe that records one element of a std::vector on the heap, beside one that follows two pointers"""
from . import hits
from .common import Bench


def run(bench: Bench) -> None:
    count = bench.scaled(5_000_000)
    program = bench.compile("vectors.cc", "vectors", "-g", "-lstdc++")

    def with_sonde(fetch: str, interpreted: bool = False) -> hits.Sample:
        return hits.with_sonde(bench, program, "pick", count, ["--probe", f"pick item={fetch}"], count,
                               {"item": 3 * ((count - 1) % 1024)},
                               {"SONDE_INTERPRET": "1"} if interpreted else {})

    hits.compare(bench, "hit", {
        hits.BASELINE: lambda: hits.untraced(program, "pick", count),
        "Sonde: plain->items[i], two pointer reads": lambda: with_sonde("plain->items[i]"),
        "Sonde: items[i], a vector": lambda: with_sonde("items[i]"),
        "the vector, interpreted": lambda: with_sonde("items[i]", interpreted=True),
    })
