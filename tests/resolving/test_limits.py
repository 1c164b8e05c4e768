"""Each limit of docs/limits.md on probes: the most is taken, and one more is refused by name."""
import pytest

from harness import ROOT, run

LIMITS = (ROOT / "docs" / "limits.md").read_text()


@pytest.fixture
def shop(build):
    return build(ROOT / "examples" / "shop.c", "-g")


@pytest.mark.parametrize("most, limit, probe", [
    (65536, 65536, lambda n: "checkout id".ljust(n)),
    (64, 64, lambda n: f"checkout if {'(' * n}id{')' * n}"),
    (128, 128, lambda n: "checkout " + " ".join(f"f{i}=id" for i in range(n))),
    (1024, 2048, lambda n: "checkout if " + "||".join(["id"] * n)),
], ids=["length", "nesting", "fetches", "operands"])
def test_the_text_of_a_probe(sonde, shop, most, limit, probe):
    assert len(sonde.record("--probe", probe(most), "--", shop).events) == 3
    result = sonde("record", "--probe", probe(most + 1), "--", shop, status=125)
    assert f"{limit}" in result.stderr[:400] and not result.stdout and f"{limit:,}" in LIMITS


def test_the_size_of_an_event(sonde):
    explain = ["probe", "-x", "libc.so.6", "--explain"]
    sonde(*explain, "write $arg2:x8[32000]")
    assert "32768" in sonde(*explain, "write $arg2:x8[40000]", status=1).stderr
    assert "32512" in sonde(*explain, "write a=$arg2:x8[20000] b=$arg2:x8[20000]", status=1).stderr


def test_sites(sonde):
    source = "".join(f".globl f{n}\n.type f{n},@function\nf{n}: mov $1, %eax; ret\n.size f{n}, 6\n"
                     for n in range(100_001))
    library = sonde.home / "many.so"
    run("gcc", "-shared", "-nostdlib", "-xassembler", "-", "-o", library, input=source)
    said = sonde("record", "--probe", f"{library}@f*", "--", "true", status=125).stderr
    assert "has 100001 sites; the limit is 100000" in said and "100,000" in LIMITS


@pytest.mark.parametrize("path, cause", [("many", "many:16385: too many sources; the limit is 16384"),
                                         ("/dev/zero", "the limit is 16 MB")])
def test_sources(sonde, shop, path, cause):
    (sonde.home / "many").write_text("main\n" * 20000)
    assert cause in sonde("record", "--probes-from", path, "--", shop, status=125).stderr
