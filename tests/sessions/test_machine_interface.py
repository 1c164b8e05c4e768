"""
--mi xml, held against what Debian's lttng prints. Its schema is only in LTTng's source; with LTTNG_MI_SCHEMA
set to that file, mi-lttng-4.1.xsd, every document is validated too.
"""
import os
import re
import shlex
from xml.etree import ElementTree

from harness import run
from linked_support import open_bench
from lttng_support import lttng_daemon, needs_lttng

SCRIPT = """
    list
    create a -o HOME/a
    create a
    enable-channel -u c,d --subbuf-size=8k --overwrite
    disable-channel -u d,nope
    enable-event -u 'p:*' -c c -x p:a --loglevel=INFO -f 'x<1 && s=="&é"'
    disable-event -u 'p:*' -c c
    disable-event -u nope -c c
    add-context -u -t vpid -c c
    track -u --vpid=1 --vuid=0
    untrack -u --vgid --all
    enable-rotation --timer=1h --size=1G
    start
    regenerate metadata
    regenerate statedump
    metadata regenerate
    rotate
    clear
    list
    list a -d
    list a -c d
    disable-rotation --timer
    stop
    set-session a
    save a -o HOME/saved
    load a -i HOME/saved/a.lttng --override-name=b
    destroy a
    create s --snapshot -o HOME/s
    enable-event -u -a
    snapshot list-output
    snapshot del-output 1
    snapshot add-output -n x -m 64M HOME/x
    status
    destroy nope
    add-trigger --name t MATCH --name 'a*' -x ab -f 'x>1' --log-level=INFO.. --action notify
    add-trigger --name u MATCH --capture 'x[1]' --capture '$ctx.vpid' --action notify
    add-trigger --name v MATCH --action snapshot-session s --path HOME/x --name n --rate-policy=every:3
    list-triggers
    remove-trigger t
""".replace("MATCH", "--condition event-rule-matches --type=user")
# Prose, settings that Sonde lacks, what LTTng prints against its own schema, and its unresolved defaults.
UNCOMPARED = re.compile(r"description|monitor_timer|context/success|^disable-rotation.*time_us|"
                        r"^enable-channel.*(live_timer|read_timer|switch_timer)")


def facts(tool, *arguments):
    """The command's status, and the path and text of each element that has text."""
    def leaves(element, above):
        path = f"{above}/{element.tag.removeprefix('{https://lttng.org/xml/ns/lttng-mi}')}"
        text = re.sub(r"\d{8}T\d{6}[+-]\d{4}", "MOMENT", (element.text or "").replace(str(tool.home), "HOME"))
        return {(path, text)} if text.strip() else {leaf for child in element for leaf in leaves(child, path)}

    result = tool("--mi", "xml", *arguments, status=None)
    assert result.stdout, (arguments, result.stderr)
    if "LTTNG_MI_SCHEMA" in os.environ and "SONDE_HOME" in tool.env:
        run("xmllint", "--noout", "--schema", os.environ["LTTNG_MI_SCHEMA"], "-", input=result.stdout)
    return result.returncode, leaves(ElementTree.fromstring(result.stdout), arguments[0])


@needs_lttng
def test_every_fact_that_lttng_gives_is_there(sonde, tmp_path_factory):
    sonde("daemon")
    missing = {}
    with lttng_daemon(tmp_path_factory.mktemp("lttng")) as lttng:
        for line in SCRIPT.strip().splitlines():
            (status, theirs), (our_status, ours) = (
                facts(tool, *shlex.split(line.replace("HOME", str(tool.home)))) for tool in (lttng, sonde))
            assert our_status == status, line
            missing[line] = {fact for fact in theirs - ours if not UNCOMPARED.search(fact[0])}
    assert not {line: absent for line, absent in missing.items() if absent}


def test_what_only_sonde_has_is_told_too(sonde, build):
    def texts(ending, *arguments):
        status, found = facts(sonde, *arguments)
        assert status == 0
        return {text for path, text in found if path.endswith(ending)}

    with open_bench(sonde, build) as bench:
        assert texts("session/name", "create", "<a&b>", "--snapshot") == {"<a&b>"}
        assert texts("/name", "enable-event", "-u", "x" * 200 + " if " + "1 && " * 30 + "1") == \
            {"enable-event", ("x" * 200 + " if " + "1 && " * 30)[:252] + "..."}
        assert texts("symbol_name", "enable-event", "-u", "f", "--probe=libnone.so@f") == {"libnone.so@f"}
        assert texts("filter_expression", "enable-event", "-u", "g", "-f", b's == "\xff\x01"'.decode(
            errors="surrogateescape")) == {'s == "\ufffd\ufffd"'}
        assert {"backtrace", "vpid"} < texts("symbol", "add-context", "--list")
        program = bench.spawn()
        assert str(program.pid) in texts("pid/id", "list", "-u")
        assert {"INTEGER", "STRING"} <= texts("event_field/type", "list", "-u", "-f")
        sonde("start")
        assert texts("event/type", "status") == {"TRACEPOINT", "PROBE"}
        [folder] = texts("ctrl_url", "snapshot", "record")
        assert os.path.isdir(folder.replace("HOME", str(sonde.home)))
        for condition in ("event-rule-matches --type=user:probe --location=libnone.so@f",
                          "channel-buffer-usage-ge -s s -c c -d user --threshold-ratio=0.5",
                          "session-rotation-finishes --session=s"):
            sonde("add-trigger", "--condition", *condition.split(), "--action", "stop-session", "s")
        assert texts(("function/name", "threshold_ratio"), "list-triggers") == {"libnone.so@f", "0.500000"}
        assert texts("string", "version") == {sonde("version").stdout.split()[-1]}
        assert "not both" in sonde("-mxml", "list", "--json", status=1).stderr
        sonde("--mi=json", "list", status=165)
