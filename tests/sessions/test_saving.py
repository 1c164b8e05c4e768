"""save and load: Sonde's own files, LTTng's, and files that people have edited."""
import json
import os
import shlex
import shutil

import pytest

from bench.relayd import Relay
from harness import run
from lttng_support import lttng_daemon, needs_lttng

SCHEMA = "/usr/share/xml/lttng/session.xsd"
COUNTED = {"created", "hits", "recorded", "pending", "processes", "process_count", "id"}
# What both tools can say. PLACE is a folder, and RELAY the URL of a relay.
COMMON = """
    create plain -o PLACE/plain
    enable-channel -u small --buffers-pid --subbuf-size=8k --num-subbuf=8 --switch-timer=1000 -C 16k -W 3
    enable-channel -u off --buffers-pid --subbuf-size=8k --blocking-timeout=inf
    enable-event -u -c small 'p:*' -x p:a --loglevel=INFO -f 'x < 1 && s == "é&<*"'
    enable-event -u -c small twin -f 'x == 1'
    disable-event -u -c small twin
    enable-event -u -c small twin --loglevel-only=ERR
    add-context -u -c small -t vpid
    disable-channel -u off
    track -u --vpid=7 --vuid=root
    untrack -u --vgid --all
    enable-rotation --timer=1h --size=1G
    start
    create flight --snapshot --no-output
    snapshot add-output -n named -m 64M PLACE/flight
    enable-event -u -a
    create nothing --no-output
    create live --live=2000 -U RELAY
"""


def described(sonde):
    """All that `list` says of the sessions, but for their counts."""
    def settings(members):
        return {name: value for name, value in members.items() if name not in COUNTED}

    sessions = json.loads(sonde("list", "--json").stdout, object_hook=settings)["sessions"]
    for session in sessions:
        session["channels"].sort(key=lambda channel: channel["name"])
        for channel in session["channels"]:
            channel["rules"].sort(key=str)
    return {session["name"]: session for session in sessions}


def perform(tool, script, **words):
    for line in script.strip().splitlines():
        for word, meaning in words.items():
            line = line.replace(word, str(meaning))
        tool(*shlex.split(line))


@needs_lttng
def test_each_tool_loads_what_the_other_saved(sonde, tmp_path_factory):
    home = tmp_path_factory.mktemp("lttng")
    with Relay(home) as relay, lttng_daemon(home) as lttng:
        for tool in sonde, lttng:
            perform(tool, COMMON, PLACE=home, RELAY=relay.url)
        expected = described(sonde)
        sonde("save", "-o", "ours")
        run("xmllint", "--noout", "--schema", SCHEMA, *sonde.home.glob("ours/*"))
        lttng("save", "-o", home / "theirs")
        lttng("destroy", "-a")
        lttng("load", "-i", sonde.home / "ours")
        lttng("disable-channel", "-u", "off", "-s", "plain")  # it enables every channel that it loads
        lttng("save", "-o", home / "through")
        for folder in sonde.home / "ours", home / "theirs", home / "through":
            sonde("destroy", "-a")
            sonde("load", "-i", folder)
            assert described(sonde) == expected, folder
        sonde("destroy", "-a")


def test_probes_fetches_and_scopes_come_back_as_the_daemon_starts(sonde, build):
    shutil.copy(build("session_target.c", "-g"), sonde.home / "a.out")
    odd = os.fsdecode(b' <a>&"\xff\x01\r\n ')
    sonde("create", "own", "-o", odd)
    perform(sonde, f"""
        enable-event -u step --probe='./a.out@step n=number if number > 1' --within=./a.out@main --rate=900
        add-context -u -e step -t procname
        enable-event -u step --function=./a.out@main --depth=2 --sample=3
        enable-channel -u mine --pid={os.getpid()} --no-children
        enable-event -u -c mine 'none:* if x == "]]>"'
        start
        save -o .sonde/sessions/auto
        clear
    """)
    expected = described(sonde)
    sonde("daemon", "--stop")
    shutil.rmtree(sonde.home / odd)
    (sonde.home / ".sonde/sessions/auto/bad.lttng").write_text("<sessions>")
    sonde("daemon", cwd="/")
    assert described(sonde) == expected
    sonde("run", "./a.out")
    sonde("destroy", "own")
    assert [(event["fields"], event["context"]) for event in sonde.events(sonde.home / odd)
            if event["name"] == "step"] == [({"n": n}, {"procname": "a.out"}) for n in (2, 3)]
    sonde("daemon", "--stop")
    assert "bad.lttng: line 1" in sonde("daemon", "--load=.sonde/sessions/auto/bad.lttng", status=1).stderr
    sonde("list", status=1)
    sonde("daemon", "--load=.sonde/sessions/auto/own.lttng")
    assert described(sonde) == expected


@pytest.fixture
def saved(sonde):
    """The text of the file of a session, which still exists."""
    perform(sonde, """
        create web
        enable-event -u 'app:*' -f 's == "é"'
        add-context -u -t vtid
        start
        save web
    """)
    return (sonde.home / ".sonde/sessions/web.lttng").read_text()


def test_a_file_loads_however_an_editor_saved_it(sonde, saved):
    expected = described(sonde)
    for content in (saved.replace("\n", "\r\n").encode("utf-8-sig"), saved.encode("utf-16"),
                    ("\ufeff" + saved).encode("utf-16-be"), saved.replace("UTF-8", "UTF-16").encode("utf-16"),
                    saved.replace("UTF-8", "windows-1252").encode("cp1252"),
                    saved.split("\n", 1)[1].replace(">true<", "> 1 <!-- yes --><").encode()):
        (sonde.home / "edited").write_bytes(content)
        sonde("load", "-f", "-i", "edited")
        assert described(sonde) == expected


def test_a_bad_file_names_the_cause_and_changes_nothing(sonde, saved):
    expected = described(sonde)
    (sonde.home / "secret").write_text("hidden")
    doctype = f'<!DOCTYPE sessions [<!ENTITY e SYSTEM "{sonde.home}/secret">]><sessions>&e;'
    for old, new, cause in (
            (saved, "", "is empty"), ("</domains>", "", "not well-formed"), ("é", "\udce9", "UTF-8"),
            ("<sessions>", doctype, "DOCTYPE"), ("filter>", "filtre>", "no <filtre> in <event>"),
            ("<started>", "<started/><started>", "a second <started>"), ("DISCARD", "DROP", "OVERWRITE"),
            (">524288<", ">1M<", "whole number"), (">524288<", ">8<", "4096 or more"),
            (">UST<", ">PYTHON<", "PYTHON domain"), ("VTID", "NICE", "no context 'nice'"),
            ("<type>VTID</type>", "<perf/>", "perf contexts"), ("s ==", "1 ==", "suits no event")):
        (sonde.home / "bad").write_bytes(os.fsencode(saved.replace(old, new)))
        for options in ["--force"], ["--override-name=other"]:
            said = sonde("load", "web", "-i", "bad", *options, status=1).stderr
            assert cause in said and "bad: line " in said and "hidden" not in said
        assert described(sonde) == expected
    assert "--force" in sonde("load", status=1).stderr
    assert "no saved session 'nope'" in sonde("load", "nope", status=1).stderr
    assert "plain file" in sonde("load", "-i", "/dev/zero", status=1).stderr
    sonde("save", "web", status=85)
    sonde("save", "nope", status=23)
    sonde("load", "web", "--override-name=copy", "--override-url=elsewhere")
    assert described(sonde)["copy"] == \
        {**expected["web"], "name": "copy", "output": f"{sonde.home}/elsewhere"}
    assert "copy" in sonde("status").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="the kernel's domain needs root")
def test_lttngs_rules_for_the_kernel(sonde, build):
    program = shutil.copy(build("session_target.c", "-g"), sonde.home / "a.out")
    (sonde.home / "old.lttng").write_text(f"""<sessions><session><name>old</name><domains><domain>
        <type>KERNEL</type><buffer_type>GLOBAL</buffer_type><channels><channel><name>c</name>
        <read_timer_interval>200000</read_timer_interval><output_type>SPLICE</output_type><events>
        <event><name>sched_switch</name></event><event><name>close</name><type>SYSCALL</type></event>
        <event><name>step</name><type>USERSPACE_PROBE</type><attributes><userspace_probe_function_attributes>
        <lookup_method>ELF</lookup_method><binary_path>{program}</binary_path><function_name>step</function_name>
        </userspace_probe_function_attributes></attributes></event></events></channel></channels>
        <trackers><pid_tracker><targets><pid_target><pid>{os.getpid()}</pid></pid_target></targets></pid_tracker>
        </trackers></domain></domains></session></sessions>""")
    sonde("load", "-i", "old.lttng")
    session = described(sonde)["old"]
    assert session["kernel_tracked"]["pid"] == [os.getpid()]
    assert {(rule["type"], rule["name"], rule["probe"]) for rule in session["channels"][0]["rules"]} == \
        {("tracepoint", "sched_switch", None), ("syscall", "close", None),
         ("uprobe", "step", f'"{program}"@"step"')}
    sonde("save")
    sonde("load", "-f")
    assert described(sonde)["old"] == session
