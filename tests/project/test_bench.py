"""The demo and the benchmarks run, and their own checks pass. Nothing here looks at a time."""
import os
import sys

import pytest

from harness import ROOT, run


def test_the_demo_prints_events():
    printed = run(ROOT / "scripts" / "demo").stdout
    assert 'sql="SELECT name FROM items' in printed and 'retval="tea"' in printed


@pytest.mark.parametrize("name", sorted(path.stem[len("bench_"):] for path in ROOT.glob("bench/bench_*.py")))
def test_benchmark(name):
    if name == "kernel" and os.geteuid():
        pytest.skip("tracing the host's kernel needs root")
    assert "median" in run(sys.executable, "-m", "bench", "--quick", name, cwd=ROOT).stdout
