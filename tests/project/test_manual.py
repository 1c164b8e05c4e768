"""The commands in the README and the tutorial work as written, and the manual's links lead somewhere."""
import os
import re
import subprocess

from harness import ROOT, SONDE, Running, sqlite_client


def follow(sonde, page):
    """Runs the page's `sh` blocks in one shell, and gives what they printed."""
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    if sqlite_client()[0] != "sqlite3":  # as the README says
        blocks = [block.replace("-- sqlite3 ", "-- /usr/bin/python3 -m sqlite3 ") for block in blocks]
    (sonde.home / "examples").symlink_to(ROOT / "examples")
    env = {**sonde.env, "PATH": f"{SONDE.parent}:{os.environ['PATH']}"}
    with open(sonde.home / "printed", "w+") as printed:
        with Running("bash", "-e", "-c", "".join(blocks), cwd=sonde.home, env=env, stdout=printed,
                     stderr=subprocess.STDOUT, start_new_session=True) as shell:
            shell.communicate()
            if shell.returncode:
                subprocess.run(["bash", "-c", f"kill -KILL -- -{shell.pid}"], capture_output=True)
        printed.seek(0)
        text = printed.read()
    assert shell.returncode == 0, text[-3000:]
    return text


def test_the_readme(sonde):
    printed = follow(sonde, "README.md")
    shown = re.findall(r"^    [\d:.]+ +\d+ +(shop_c_21) +(.*)", (ROOT / "README.md").read_text(), re.M)
    assert len(shown) == 2 and re.findall(r"\d +(shop_c_21) +(.*)", printed) == shown
    for part in ('sql="SELECT 1"', "python:gc__start", "id=1 total=12", "sqlite3_step",
                 "main at shop.c", "of malloc"):
        assert part in printed
    assert "sqlite3_step" in (sonde.home / "report.html").read_text()


def test_the_tutorial_finds_the_slow_call(sonde):
    printed = follow(sonde, "docs/tutorial.md")
    assert re.search(r"^keysCommand +\d", printed, re.MULTILINE) and 'pattern="session:*999"' in printed
    client = re.search(r"keysCommand_exit .*client=(\d+)", printed)[1]
    assert re.search(rf"^id={client} .* cmd=keys ", printed, re.MULTILINE)
    assert "slow_keys_exit" in printed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    broken, reached = [], set()
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            reached.add(target)
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken and set(pages[1:]) <= reached
