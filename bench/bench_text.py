"""a probe that records 15 bytes on the heap as `req->name:text[req->size]`, against `req->name`"""
from . import hits
from .common import Bench


def run(bench: Bench) -> None:
    count = bench.scaled(5_000_000)
    program = bench.compile("hits.c", "hits", "-g")
    last = {"id": count - 1, "name": f"/shop/item/{(count - 1) % 1024:04}"}

    def fetching(fetch: str) -> hits.Sample:
        return hits.with_sonde(bench, program, "serve", count, ["--probe", f"serve id {fetch}"], count, last)

    hits.compare(bench, "hit", {
        hits.BASELINE: lambda: hits.untraced(program, "serve", count),
        "Sonde, a plain string": lambda: fetching("req->name"),
        "Sonde, text[len]": lambda: fetching("req->name:text[req->size]"),
    })
