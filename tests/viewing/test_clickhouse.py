"""`sonde export --format clickhouse`, against two of Debian's servers on loopback."""
import base64
import contextlib
import io
import json
import os
import random
import re
import shutil
import socket
import struct
import urllib.parse
import urllib.request

import pytest

from bench.clickhouse import CLUSTER, PASSWORD, USER, cluster_of, reserve_port
from bench.common import PROGRAMS
from harness import ROOT, SONDE, run
from made_traces import REASONS, S32, START_WALL_NS, STRING, U64, Event, Trace, members, random_trace
from web_support import self_signed, standing_in

pytestmark = pytest.mark.xdist_group("clickhouse")
HOSTS = {"web1": 3000, "web2": 4000, "web3": 5000}
LISTS = {"int": "q", "uint": "Q", "float": "d", "string": None, "missing": None}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with cluster_of(2, tmp_path_factory.mktemp("clickhouse")) as started:
        yield started


@pytest.fixture
def servers(running):
    for each in running:
        each.ask("DROP DATABASE IF EXISTS sonde")
    return running


@pytest.fixture
def server(servers):
    return servers[0]


@pytest.fixture
def export(sonde):
    sonde.env |= {"no_proxy": "*", "CLICKHOUSE_USER": "", "CLICKHOUSE_PASSWORD": ""}
    return lambda *arguments, **options: sonde("export", "--format", "clickhouse", *arguments, **options)


def rename_host(trace, host):
    metadata = trace / "metadata"
    metadata.write_bytes(re.sub(rb'hostname = ".*"', f'hostname = "{host}"'.encode(), metadata.read_bytes()))


@pytest.fixture(scope="module")
def fleet(build, tmp_path_factory):
    """Traces of three hosts. webN has N calls that return 503, N that are unwound, and loses 10 N events."""
    folder = tmp_path_factory.mktemp("fleet")
    for number, (host, calls) in enumerate(HOSTS.items(), 1):
        chance = random.Random(number)
        trace = Trace()
        trace.declare(0, "handle_exit", members(retval=S32, duration_ns=("optional", U64)))
        events = [Event(10**6 + i * 1000, 0, [503 if i < number else 200, (
            REASONS.index("unwound") if i >= calls else 0, int(chance.gauss(10_000, 1000) * number))])
            for i in range(calls + number)]
        trace.packet(events[:100])
        trace.packet(events[100:], lost=10 * number)
        trace.write(build, folder / host)
        rename_host(folder / host, host)
    return folder


FLEET_ROWS = sum(HOSTS.values()) + 6 + 3


def table(server, query):
    return [line.split("\t") for line in server.ask(query).decode().splitlines()]


def keys(export, *arguments):
    """The last column of each row: its id."""
    return [line.rsplit("\t", 1)[1] for line in export(*arguments, "-o", "-").stdout.split("\n")[1:-1]]


def pass_on(server, request, body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = {"Content-Type": request.headers["Content-Type"]}
    return 200, {}, opener.open(urllib.request.Request(server.url + request.path, body, headers)).read()


def test_recordings_of_three_hosts_arrive_with_exact_counts(sonde, build, export, server):
    for host, calls in HOSTS.items():
        sonde("record", "--blocking", "--function", "call n=$arg1:s64 $retval:s64", "-t", "procname", "-o",
              sonde.home / "all" / host, "--", build(PROGRAMS / "hits.c"), "call", calls)
        rename_host(sonde.home / "all" / host, host)
    said = export("all", "--to", server.url, "--batch-size", 7000).stderr
    assert said == f"sonde: loaded {2 * sum(HOSTS.values())} rows into sonde.events\n"
    assert table(server, """SELECT host, domain, count(), count(duration_ns), uniqExact(pid),
                                   sum(int_values[indexOf(int_names, 'retval')]),
                                   count(int_values[indexOf(int_names, 'retval')]),
                                   any(string_values[indexOf(string_names, '$ctx.procname')])
                            FROM sonde.events GROUP BY host, domain ORDER BY host""") == [
        [host, "user", *map(str, [2 * calls, calls, 1, calls * (calls + 1) // 2, calls]), "hits"]
        for host, calls in HOSTS.items()]


def test_a_value_of_unknown_width_does_not_arrive_as_a_number(sonde, build, export, server):
    export(sonde.record("--probe", "status%return $retval", "--", build("values/untyped.c")).trace,
           "--to", server.url)
    rows = table(server, "SELECT int_values, uint_values, missing_reasons FROM sonde.events ORDER BY time_ns")
    assert rows == [["[]", "[4294967295]", "['unknown width']"], ["[7]", "[]", "[]"]]


def test_the_guide_s_queries_on_two_shards(sonde, export, servers, fleet):
    options = ["--cluster", CLUSTER, "--to"]
    assert "--schema-only" in export(fleet, *options, servers[0].url, status=1).stderr
    export("--schema-only", *options, servers[1].url)
    assert "events lost while recording: 60" in export(fleet, *options, servers[0].url).stderr
    shares = [each.count("sonde.events_shard") for each in servers]
    assert sum(shares) == FLEET_ROWS and min(shares) > FLEET_ROWS * 0.4
    export(fleet / "web2", "--to", servers[1].url, "--batch-size", 1500)

    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "fleet.md").read_text(), re.DOTALL)
    percentiles, failures, completeness = (table(servers[1], query) for query in queries)
    assert [(host, int(calls)) for host, calls, _ in percentiles] == list(HOSTS.items())[::-1]
    for host, _, p99 in percentiles:
        [function] = json.loads(sonde("report", "--json", fleet / host).stdout)["functions"]
        assert int(p99) == pytest.approx(function["p99_ns"], rel=0.01)
    assert failures == [["2026-12-25 05:32:00", f"web{n}", "503", str(n)] for n in (1, 2, 3)]
    assert completeness == [[f"web{n}", str(HOSTS[f"web{n}"] + n), str(10 * n)] for n in (1, 2, 3)]


@pytest.mark.parametrize("shards", [1, 2])
def test_a_second_run_after_a_failure_neither_loses_nor_doubles(export, servers, fleet, shards):
    options = ["--cluster", CLUSTER] * (shards > 1)
    for each in servers[:shards]:
        export("--schema-only", *options, "--to", each.url)
        # Second copies then stay, and the view must hide them. It holds only for tables that exist.
        each.ask("SYSTEM STOP MERGES")
    inserts = []

    def lose_the_third_answer(request, body):
        inserts.extend([body] * ("INSERT" in request.path))
        reply = pass_on(servers[0], request, body)
        return reply if len(inserts) < 3 else None

    with standing_in(lose_the_third_answer) as url:
        said = export(fleet, *options, "--to", url, "--batch-size", 1000, status=1).stderr
    assert "no answer from" in said and "2000 rows were loaded" in said
    assert servers[0].count("sonde.events") == 3000
    export(fleet / "web3", fleet, *options, "--to", servers[0].url, "--batch-size", 4321)
    assert servers[0].count("sonde.events") == FLEET_ROWS
    assert servers[0].count("sonde.events_rows") == FLEET_ROWS + 3000


@pytest.mark.parametrize("locked, is_table_async, is_refused", [
    ("", False, False), ("", True, False), ("async_insert", False, False), ("min", False, False),
    ("wait_for_async_insert", False, False), ("wait_for_async_insert", True, True),
    ("async_insert wait_for_async_insert", False, True), ("min max", False, True)])
def test_rows_are_stored_when_the_default_is_not_to_wait(export, server, fleet, locked, is_table_async,
                                                         is_refused):
    """Debian's server has no async_insert, so a stand-in adds it. Rows that it need not wait for are lost."""
    defaults = {"async_insert": "1", "wait_for_async_insert": "0"}
    bounds = {"async_insert": "min", "wait_for_async_insert": "max"}
    locked = locked.split()
    export("--schema-only", "--to", server.url)
    server.ask("""CREATE TABLE sonde.settings (name String, value String, readonly UInt8,
                  min Nullable(String), max Nullable(String)) ENGINE = Memory""")
    for name, value in defaults.items():
        bound = f"'{value}'" if bounds[name] in locked else "NULL"
        server.ask(f"""INSERT INTO sonde.settings (name, value, readonly, {bounds[name]})
                       VALUES ('{name}', '{value}', {int(name in locked)}, {bound})""")
    engine = b"concat(engine_full, ', async_insert = %d')" % is_table_async

    def newer_server(request, body):
        given = dict(urllib.parse.parse_qsl(request.path.partition("?")[2]))
        now = {name: given.pop(name, value) for name, value in defaults.items()}
        if any(now[name] != defaults[name] and {name, bounds[name]} & {*locked} for name in now):
            return 500, {}, b"Code: 452. The setting should not be changed"
        request.path = "/?" + urllib.parse.urlencode(given, quote_via=urllib.parse.quote)
        if "query" not in given:
            body = body.replace(b"system.settings", b"sonde.settings").replace(b"engine_full", engine)
        elif (now["async_insert"] == "1" or is_table_async) and now["wait_for_async_insert"] == "0":
            return 200, {}, b""
        return pass_on(server, request, body)

    with standing_in(newer_server) as url:
        said = export(fleet, "--to", url, status=int(is_refused)).stderr
    assert ("wait_for_async_insert = 1" if is_refused else f"loaded {FLEET_ROWS} rows") in said
    assert server.count("sonde.events") == (0 if is_refused else FLEET_ROWS)


def flatten(kind, value, path, lists):
    match kind:
        case ("integer", _, signed, _):
            lists["int" if signed else "uint"].append((path, value))
        case ("enum", _, signed, names):
            lists["int" if signed else "uint"].append((path, value))
            lists["string"] += [(path, name) for name, number in names if number == value]
        case ("bool",):
            lists["uint"].append((path, int(value)))
        case ("float", _):
            lists["float"].append((path, value))
        case ("string",):
            lists["string"].append((path, value))
        case ("array", _, element):
            for index, item in enumerate(value):
                flatten(element, item, path + b"[%d]" % index, lists)
        case ("struct", fields):
            for (name, member), item in zip(fields, value):
                flatten(member, item, name if path is None else path + b"." + name, lists)
        case ("optional", element):
            lists["missing"] += [(path, REASONS[value[0]].encode())] * (value[0] > 0)
            if value[0] < 2:
                flatten(element, value[1], path, lists)


def expected_rows(trace):
    for cpu, item in trace.in_order():
        lists = {name: [] for name in LISTS}
        if isinstance(item, tuple):
            yield [START_WALL_NS + item[0], b"sonde:lost", cpu, -1, -1, item[1], lists]
            continue
        name, context, fields = trace.classes[item.id]
        flatten(context, item.context, b"$ctx", lists)
        flatten(fields, item.values, None, lists)
        yield [START_WALL_NS + item.time, name, cpu, item.pid, item.tid, 0, lists]


def stored_rows(server):
    pairs = ", ".join(f"{name}_names, {name}_values" for name in LISTS)
    pairs = pairs.replace("missing_values", "missing_reasons")
    data = io.BytesIO(server.ask(f"""SELECT time_ns, event, cpu, ifNull(pid, -1), ifNull(tid, -1), lost,
                                     {pairs} FROM sonde.events FORMAT RowBinary"""))

    def length():
        byte = data.read(1)[0]
        return byte if byte < 0x80 else byte - 0x80 + (length() << 7)

    def value(form, is_nullable=False):
        assert not is_nullable or data.read(1) == b"\0"
        return struct.unpack("<" + form, data.read(8))[0] if form else data.read(length())

    def array(*kind):
        return [value(*kind) for _ in range(length())]

    while data.tell() < len(data.getbuffer()):
        yield [value("q"), value(None), value("q", True), value("q"), value("q"), value("Q"),
               {name: list(zip(array(None), array(form, True), strict=True)) for name, form in LISTS.items()}]


@pytest.mark.parametrize("seed", range(3))
def test_values_of_any_shape_arrive_unchanged_by_either_way(sonde, build, export, server, seed):
    trace = random_trace(random.Random(seed), packets=30)
    trace.declare(1000, b"it's\t\\N\xff", [(b"'\\", STRING), (b"all", STRING)])
    trace.packet([Event(10**13, 1000, [b"\\N'); DROP TABLE x --\"\n\t\r\\", bytes(range(1, 256))])])
    trace.write(build, sonde.home / "trace")
    export("trace", "--to", server.url)
    expected = list(expected_rows(trace))
    assert sorted(map(repr, stored_rows(server))) == sorted(map(repr, expected))

    export("trace", "-o", "rows.tsv")
    lines = (sonde.home / "rows.tsv").read_bytes().decode().split("\n")
    floats = [word for line in lines[1:-1] for word in line.split("\t")[15][1:-1].split(",") if word]
    assert [float(word).hex() for word in floats] == [
        value.hex() for row in expected for _, value in row[-1]["float"]]
    for statement in export("--schema-only", "--table", "filed", "-o", "-").stdout.split(";")[:-1]:
        server.ask(statement)
    server.ask("INSERT INTO sonde.filed_rows FORMAT TabSeparatedWithNames\n" + "\n".join(lines))
    columns = [name for name, *_ in table(server, "DESCRIBE sonde.events")]
    assert lines[0].split("\t") == columns
    exact = ", ".join(name for name in columns if name != "float_values")
    query = f"SELECT {exact} FROM sonde.%s ORDER BY id"
    assert server.ask(query % "events") == server.ask(query % "filed")


def test_keys_tell_twins_apart_and_ignore_the_selectors(sonde, build, export):
    trace = Trace(streams=2)
    trace.declare(0, "a", members(n=S32))
    trace.declare(1, "b", members(n=S32))
    for stream in [0, 0, 1]:
        trace.packet([Event(5, id, [n], pid=pid) for id in (0, 1) for n in (1, 1, 2) for pid in (7, 8)],
                     stream, lost=1)
    trace.packet([Event(10**9, 0, [1])])
    trace.write(build, sonde.home / "one")
    shutil.copytree(sonde.home / "one", sonde.home / "other")
    rename_host(sonde.home / "other", "elsewhere")
    whole = keys(export, "one")
    assert len(set(whole)) == len(whole) == 40
    rows = set(export("one", "-o", "-").stdout.split("\n"))
    for selector, count in [("--event=b", 21), ("--pid=8", 21), ("--filter=n == 2", 15), ("--begin=0.5s", 1)]:
        assert len(keys(export, "one", selector)) == count
        assert set(export("one", selector, "-o", "-").stdout.split("\n")) < rows
    both = keys(export, "other", "one")
    assert len(set(both)) == 80 and set(whole) < set(both)


def start_session(sonde, daemon, *options):
    process = daemon.spawn()
    sonde("create", "s", "--output", sonde.home / "out", *options)
    sonde("enable-event", "work", "-u", f"--probe={daemon.program}@work number")
    sonde("start")
    return process


def test_a_trace_can_grow_and_be_rotated_between_exports(sonde, daemon, export, server):
    process = start_session(sonde, daemon)
    for total in [100, 200, 300]:
        process.ask("work 100")
        sonde("stop")
        export("out", "--to", server.url)
        assert server.count("sonde.events") == total
        sonde("start")
        if total == 200:
            sonde("rotate")


def test_snapshots_that_overlap_give_each_event_once(sonde, daemon, export, server):
    process = start_session(sonde, daemon, "--snapshot")
    for _ in range(2):
        process.ask("work 100")
        sonde("snapshot", "record")
    assert "loaded 300 rows" in export("out", "--to", server.url).stderr
    assert server.count("sonde.events") == 200


def test_chunks_that_share_a_uuid_keep_all_their_events(sonde, build, export):
    """As LTTng's do, with the same file names and offsets."""
    for chunk in range(2):
        folder = sonde.home / "chunks" / str(chunk)
        folder.mkdir(parents=True)
        (folder / "metadata").write_text("""/* CTF 1.8 */
            trace { major = 1; minor = 8; byte_order = le; uuid = "2a6422d0-6cee-11e0-8c08-cb07d7b3a564"; };
            clock { name = c; };
            stream { event.header := struct { integer { size = 8; map = clock.c.value; } timestamp; }; };
            event { name = tick; };""")
        (folder / "stream").write_bytes(bytes([10 * chunk + 1, 10 * chunk + 2]))
    together = keys(export, "chunks")
    assert len(set(together)) == 4 and keys(export, "chunks/1") == together[2:]


def test_names_stay_text(export, servers, fleet):
    name = "a`b'c\\ \"; DROP DATABASE default; --\n%s&é"
    options = [fleet / "web1", "--database", name, "--table", name]
    literal = "'" + name.replace("\\", "\\\\").replace("'", "\\'") + "'"
    for _ in range(2):
        export(*options, "--to", servers[0].url)
    assert servers[0].count(f"system.tables WHERE database = {literal} AND name = {literal}") == 1
    quoted = "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
    assert servers[0].count(f"{quoted}.{quoted}") == HOSTS["web1"] + 2
    assert "knows no cluster" in export(*options, "--cluster", name, "--to", servers[1].url, status=1).stderr
    for each in servers:
        export(*options, "--database", "sonde", "--cluster", CLUSTER, "--schema-only", "--to", each.url)
    export(*options, "--database", "sonde", "--cluster", CLUSTER, "--to", servers[0].url)
    assert servers[1].count(f"sonde.{quoted}") == HOSTS["web1"] + 2


@pytest.mark.parametrize("old, new, options, words", [
    ("ReplacingMergeTree", "MergeTree", [], "both copies"),
    ("lost UInt64", "lost Int64", [], "no column 'lost UInt64'"),
    ("'events_shard', id", "'events_shard', rand()", ["--cluster", CLUSTER], "both copies"),
    (f"'{CLUSTER}'", "'mirrors'", ["--cluster", CLUSTER], "that cluster"),
])
def test_tables_that_would_mislead_are_refused(export, server, fleet, old, new, options, words):
    for statement in export("--schema-only", *options, "-o", "-").stdout.replace(old, new).split(";")[:-1]:
        server.ask(statement)
    assert words in export(fleet, *options, "--to", server.url, status=1).stderr
    assert server.count("system.parts WHERE database = 'sonde'") == 0


def test_a_cluster_with_replicas_is_left_to_the_user(export, server):
    said = export("--schema-only", "--cluster", "mirrors", "--to", server.url, status=1).stderr
    assert "Replicated" in said and server.count("system.databases WHERE name = 'sonde'") == 0


def test_credentials(sonde, export, server, fleet):
    command = [fleet / "web1", "--to", server.url]
    wrong = {"CLICKHOUSE_USER": USER, "CLICKHOUSE_PASSWORD": "not-this-one"}
    said = export(*command, env=wrong, status=1).stderr
    assert f"Wrong password for user {USER}" in said and "--credentials" in said and "not-this" not in said
    assert "readonly mode" in export(*command, env={"CLICKHOUSE_USER": "reader"}, status=1).stderr
    export(*command, env={**wrong, "CLICKHOUSE_PASSWORD": PASSWORD})
    (sonde.home / "login").write_text(f"{USER}:{PASSWORD}\n")
    export(*command, "--credentials", "login", env=wrong)
    assert server.count("sonde.events") == HOSTS["web1"] + 2
    said = export(*command, env={"CLICKHOUSE_USER": "reader"}, status=1).stderr
    assert "readonly mode" in said and "0 rows were loaded" in said


@pytest.mark.parametrize("arguments, words", [
    ("--to http://me:hunter2@PLACE", "CLICKHOUSE_PASSWORD"),
    ("--to http://me:hunter2/x@PLACE", "CLICKHOUSE_PASSWORD"),
    ("--to http://PLACE/?password=hunter2", "CLICKHOUSE_PASSWORD"),
    ("--to http://127.0.0.1:hunter2", "malformed"),
    ("--to ftp://PLACE/hunter2", "http://HOST:PORT"),
    ("--to http://PLACE --credentials me:hunter2", "cannot open"),
    ("--to http://PLACE --credentials bad", "USER:PASSWORD"),
    ("--to http://PLACE", "check that the server runs"),
    ("--to http://PLACE --batch-size 0", "more than 0"),
    ("--to http://PLACE --table=", "not empty"),
    ("--to http://PLACE -o file", "either --to URL or -o FILE"),
    ("", "either --to URL or -o FILE"),
    ("--format perfetto -o file --table t", "only for --format clickhouse"),
])
def test_mistakes_are_named_and_secrets_are_not(sonde, export, fleet, arguments, words):
    (sonde.home / "bad").write_text("hunter2\n")
    with contextlib.ExitStack() as stack:
        place = f"127.0.0.1:{reserve_port(stack)}"
        said = export(fleet, *arguments.replace("PLACE", place).split(), status=1).stderr
    assert words in said and "hunter2" not in said


def test_a_silent_server_is_given_up(export, fleet):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert "silent for 0.05 s" in export(fleet, "--to", url, "--timeout", "50ms", status=1).stderr


@pytest.mark.parametrize("status, words", [(500, "status 500"), (307, "no redirect"), (200, "as ClickHouse")])
def test_a_strange_answer_is_shown_safely(export, fleet, status, words):
    paths = []

    def echo(request, _):
        paths.append(request.path)
        header = request.headers["Authorization"].encode()
        return status, {"Location": "/moved"}, b"\x1b[2J\0\xc2\x9b\xff\nno: %s %s" % (
            header, base64.b64decode(header.split()[1]))

    with standing_in(echo) as url:
        said = export(fleet, "--to", url, env={"CLICKHOUSE_PASSWORD": "hunter2"}, status=1).stderr
    assert words in said and r"\x1b[2J\x00\u009b\xff\nno: [hidden] default:[hidden]" in said
    assert len(paths) == 1


def test_https_checks_the_certificate(sonde, export, server, fleet):
    certificate, context = self_signed(sonde.home)
    with standing_in(lambda *request: pass_on(server, *request), context) as url:
        assert "CURL_CA_BUNDLE" in export(fleet, "--to", url, status=1).stderr
        export(fleet, "--to", url, env={"CURL_CA_BUNDLE": str(certificate)})
    assert server.count("sonde.events") == FLEET_ROWS


@pytest.mark.parametrize("is_proxy", [False, True])
def test_named_certificates_replace_the_system_s(sonde, fleet, is_proxy):
    """The system trusts the server twice over: by its file of certificates, and by its folder."""
    certificate, context = self_signed(sonde.home)
    other, _ = self_signed(sonde.home, "other")
    system = sonde.home / "system"
    system.mkdir()
    shutil.copy(certificate, system / "ca-certificates.crt")
    shutil.copy(certificate, system / (run("openssl", "x509", "-hash", "-noout", "-in", certificate)
                                       .stdout.strip() + ".0"))
    with standing_in(lambda *_: (500, {}, b"reached"), context) as url:
        def said(trusted):
            env = {**sonde.env, "CURL_CA_BUNDLE": str(trusted), "no_proxy": "", "NO_PROXY": "",
                   "https_proxy": "", "HTTPS_PROXY": "", "http_proxy": url * is_proxy}
            return run("unshare", "-m" + "r" * bool(os.geteuid()), "sh", "-ec",
                       'mount --bind "$0" /etc/ssl/certs; exec "$@"', system,
                       SONDE, "export", "--format", "clickhouse", fleet, "--to",
                       url.replace("https", "http") if is_proxy else url, env=env, status=1).stderr
        assert "reached" in said("") and "reached" in said(certificate)
        assert "SSL certificate" in said(other)


def test_only_a_server_needs_libcurl(sonde, export, server, fleet):
    (sonde.home / "libcurl.so.4").write_text("broken")
    broken = {"LD_LIBRARY_PATH": str(sonde.home)}
    assert "install libcurl4" in export(fleet, "--to", server.url, env=broken, status=1).stderr
    assert export(fleet, "-o", "-", env=broken).stdout.count("\n") == 1 + FLEET_ROWS
