"""--probes-from, and paths with spaces and accents."""
import json
import shutil

import pytest

from harness import ROOT, run

TEXT = """\
# The team's probes, café included

--function checkout id if id == 1   # "a comment"
\t--probe=dear=shop.c:21\ttotal label=order->item->label if label != "a # b --filter c" \t
    --filter total > 200
--probe 'pasted=checkout id' --filter 'id == 2' # as in a shell
bare=checkout id --filter=id == 3"""
EXPECTED = [("checkout_entry", {"id": 1}), ("checkout_exit", None), ("pasted", {"id": 2}),
            ("dear", {"total": 245, "label": "kettle"}), ("bare", {"id": 3}),
            ("dear", {"total": 240, "label": "tea"})]


@pytest.fixture
def shop(build):
    return build(ROOT / "examples" / "shop.c", "-g")


@pytest.mark.parametrize("encoding, ending", [
    ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", " \r"), ("utf-16", "\r\n"), ("latin-1", "\n\n")])
def test_files_as_people_save_them_mean_the_same(sonde, shop, encoding, ending):
    (sonde.home / "our probes").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    events = sonde.record("--probes-from", "our probes", "--", shop).events
    assert [(event["name"], None if "end" in event["fields"] else event["fields"])
            for event in events] == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_gives_every_character_and_no_half(sonde, shop, encoding):
    text = "\x7e\xe9\u07ff\u0800\ud7ff\ue000\U00010000\U0001f600\U0010ffff"
    (sonde.home / "a").write_bytes(f'\ufeffcheckout if "{text}" >'.encode(encoding))
    assert text in sonde("record", "--probes-from=a", "--", shop, status=125).stderr
    for broken in "\ud800a", "a\udc00", "a\ud800", "\ud800\ud800\udc00":
        (sonde.home / "a").write_bytes(f"\ufeff{broken}".encode(encoding, "surrogatepass"))
        assert "as UTF-16" in sonde("record", "--probes-from=a", "--", shop, status=125).stderr
    (sonde.home / "a").write_bytes("\ufeffmain".encode(encoding)[:-1])
    assert "as UTF-16" in sonde("record", "--probes-from=a", "--", shop, status=125).stderr


def test_files_mix_with_each_other_and_with_options(sonde, shop):
    (sonde.home / "a").write_text("first=main\n")
    (sonde.home / "b").write_text("--probe third=checkout id\n")
    events = sonde.record("--probes-from=a", "--probe", "second=checkout if id == 1", "--probes-from", "b",
                          "--filter", "id == 3", "--", shop).events
    assert [event["name"] for event in events] == ["first", "second", "third"]


@pytest.mark.parametrize("line, cause", [
    ("checkout id if >", "checkout id if >"),
    ("chekout", "nearest: checkout"),
    ("--function checkout totl", "totl"),
    ("./nowhere@main", "nowhere"),
    ("--funtion checkout", "nearest: function"),
    ("--duration 1s", "give it on the command line"),
    ("--probe # what?", "needs a value"),
    ("--probe 'checkout id", "not closed"),
    ("--probe 'main' --probe 'checkout'", "one source a line"),
    ("--filter id >", "id >"),
    ("main\0", "not text"),
])
def test_an_error_names_the_line(sonde, shop, line, cause):
    (sonde.home / "probes").write_bytes(f"\ufeff# first\r\n\r\nmain\r\n{line}\r\nmain\r\n".encode())
    result = sonde("trace", "--probes-from", "probes", "--", shop, status=125)
    assert result.stderr.startswith("sonde: probes:4: ") and cause in result.stderr and not result.stdout


@pytest.mark.parametrize("path, text, cause", [
    ("absent", None, "cannot read absent: No such file"), (".", None, "Is a directory"),
    ("empty", "# nothing\n", "empty has no sources"), ("f", "--filter id > 1\n", "f:1: --filter applies")])
def test_a_file_that_gives_nothing(sonde, shop, path, text, cause):
    if text:
        (sonde.home / path).write_text(text)
    assert cause in sonde("trace", "--probe", "main", "--probes-from", path, "--", shop, status=125).stderr


def test_paths_with_spaces_and_accents_work_everywhere(sonde):
    folder = sonde.home / "dossier d'été"
    (folder / "débogage ici").mkdir(parents=True)
    program, debug = folder / "mon café", folder / "débogage ici"
    shutil.copy(ROOT / "examples" / "shop.c", folder / "ma boutique é.c")
    run("gcc", "-g", "-O2", "ma boutique é.c", "-o", program, cwd=folder)
    run("objcopy", "--only-keep-debug", program, debug / "mon café.debug")
    run("strip", program)
    probe = f'vente="{program}"@"ma boutique é.c":21 total'
    (folder / "nos sondes").write_text(probe)
    options = {"env": {"SONDE_HOME": str(folder), "LC_ALL": "C"}, "cwd": folder}

    def totals(*trace):
        lines = sonde("view", "--format=json", *trace, **options).stdout.splitlines()
        return [json.loads(line)["fields"]["total"] for line in lines]

    listed = sonde("probe", "-x", program, "--debug-dir", debug, "-L", "checkout", **options).stdout
    assert "int total" in listed
    sonde("record", "--probes-from", "nos sondes", "--debug-dir", debug, "-o", "trace à part", "--", program,
          **options)
    assert totals("trace à part") == [12, 245, 240]
    assert run("babeltrace2", folder / "trace à part").stdout.count("total = ") == 3
    sonde("report", "trace à part", "--html", "rapport é.html", **options)
    sonde("export", "trace à part", "--format=perfetto", "-o", "exporté ici", **options)
    assert b"vente" in (folder / "exporté ici").read_bytes()
    assert "vente" in (folder / "rapport é.html").read_text()
    sonde("daemon", "--debug-dir", debug, **options)
    try:
        for command in (["create", "séance un"], ["enable-event", "-u", "vente", "--probe", probe], ["start"],
                        ["run", "--", program], ["rotate"], ["run", "--", program], ["destroy"]):
            sonde(*command, **options)
    finally:
        sonde("daemon", "--stop", **options)
    assert totals("séance un") == [12, 245, 240] * 2
