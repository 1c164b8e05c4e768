"""
Each command of docs/cookbook.md works as written, and prints a line like the one that the page shows.

To add a recipe, give it a heading, a `sh` block and its sample, and write a function here with @recipe.
"""
import pathlib
import re
import shlex
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, Running, parse_events, run
from servers import POSTGRES, postgres

PAGE = re.findall(r"^## ([^\n]*)\n\n```sh\n(.*?)\n```\n\n +(.*?)\n\n",
                  (ROOT / "docs/cookbook.md").read_text(), re.MULTILINE | re.DOTALL)
CHECKS = {}


def recipe(heading):
    return lambda check: CHECKS.setdefault(heading, check)


class Command:
    def __init__(self, sonde, build, text, sample):
        self.sonde, self.build, self.text, self.sample = sonde, build, text, sample

    def replace(self, written, actual):
        """Aims the command at the test's own process or port."""
        assert self.text.count(written) == 1
        self.text = self.text.replace(written, actual)

    def words(self, *options):
        program, subcommand, *rest = shlex.split(self.text.replace("\\\n", ""))
        assert program == "sonde"
        return subcommand, *options, *rest

    def fields(self, **options):
        """Runs the command for JSON, and gives the fields of its events."""
        output = self.sonde.home / "events.json"
        self.sonde(*self.words("--format=json", "-o", output), **options)
        return [event["fields"] for event in parse_events(output.read_text())]

    def table(self, pid, work):
        """Runs the command while `work` runs. Its headings must be the sample's. Gives the rows, as words."""
        self.text = re.sub(r"-p \w+$", f"-p {pid}", self.text)
        with self.sonde.start(*self.words()) as tracer:
            work()
            headings, *rows = tracer.finish(signal.SIGINT)[0].split("\n\n")[1].splitlines()
        assert headings.split() == self.sample.splitlines()[0].split()
        return [" ".join(word for word in row.split() if word.strip("#")) for row in rows]

    def table_of_service(self):
        with Running(self.build("cookbook_service.c", "-g")) as service:
            service.ask("once before")
            return self.table(service.pid, lambda: service.ask("and once more"))

    def check_sample(self, printed):
        """The sample's time, pid and port may differ, and so may what it leaves out with an ellipsis."""
        pattern = re.escape(self.sample.split(maxsplit=2)[2]).replace("…", ".*").replace("8443", r"\d+")
        assert re.search(pattern + "$", printed, re.MULTILINE), printed


@recipe("The SQL that PostgreSQL runs")
def sql(command):
    queries = ["CREATE TABLE stock (item text, count int)",
               "UPDATE stock SET count = count - 1 WHERE item = 'tea'",
               "SELECT 1", "UPDATE stock SET count = 0"]
    with postgres() as (server, client):
        command.replace("-p postgres", f"-p {server.pid}")
        with command.sonde.start(*command.words()) as tracer:
            run(POSTGRES / "psql", *client, "-X", *(f"--command={query}" for query in queries), "postgres")
            printed = tracer.finish(signal.SIGINT)[0]
    assert re.findall(r'sql="(.*)"', printed) == queries[1::2]
    command.check_sample(printed)


def receive_request(listener, context):
    with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
        request = b""
        while not request.endswith(b"item=tea"):
            request += connection.recv(4096) or pytest.fail(f"the request ended early: {request}")
        connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
    return request.decode()


@recipe("What curl sends through TLS")
def tls(command):
    key, certificate = command.sonde.home / "key.pem", command.sonde.home / "certificate.pem"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=localhost", "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    env = {"CURL_CA_BUNDLE": str(certificate), "no_proxy": "*", "NO_PROXY": "*"}
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as server:
        listener.settimeout(60)
        command.replace("https://localhost:8443", f"-4 https://localhost:{listener.getsockname()[1]}")
        received = server.submit(receive_request, listener, context)
        assert "".join(fields["data"] for fields in command.fields(env=env)) == received.result()
        server.submit(receive_request, listener, context)
        command.check_sample(command.sonde(*command.words(), env=env).stdout)


@recipe("The bytes that read returns")
def read(command):
    assert command.fields()[-1] == {"fd": 3, "data": pathlib.Path("/bin/ls").read_bytes()[:8].hex()}
    command.check_sample(command.sonde(*command.words()).stdout)


@recipe("The functions that Python calls")
def python(command):
    profiled = ("import sys\nsys.setprofile(lambda frame, event, _: event == 'return' and"
                " '/json/' in frame.f_code.co_filename and print(frame.f_code.co_name))\n")
    expected = run("/usr/bin/python3", "-c", profiled + command.words()[-1]).stdout.split()
    assert [fields["name"] for fields in command.fields()] == expected and "dumps" in expected
    command.check_sample(command.sonde(*command.words()).stdout)


@recipe("Who allocates the most")
def allocators(command):
    assert command.table_of_service()[1] == "20 20,000 caller=<remember at cookbook_service.c:19>"


@recipe("A leak")
def leak(command):
    total, *tree = command.table_of_service()
    assert total.startswith("20 20,000 block")
    assert tree[1:3] == ["remember at cookbook_service.c:19", "serve at cookbook_service.c:36"]


@recipe("Who waits for a lock")
def lock(command):
    assert re.fullmatch(r"20 .* lock=0x\w+<cache_lock> caller=<remember at cookbook_service.c:18>",
                        command.table_of_service()[1])


@recipe("PostgreSQL's slowest statements")
def statements(command):
    queries = [f"-c{query}" for query in ["SELECT 1"] * 3 + ["SELECT pg_sleep(0.3)", "SELECT nothing"]]
    with postgres() as (server, client):
        rows = command.table(server.pid,
                             lambda: run(POSTGRES / "psql", *client, "-X", *queries, "postgres", status=1))
    assert sorted(re.sub(r" \S+s ", " ", row) for row in rows) == [
        '1 sql="SELECT pg_sleep(0.3)"', '3 sql="SELECT 1"', "4 query"]


@pytest.mark.parametrize("heading, text, sample", PAGE, ids=[heading for heading, *_ in PAGE])
def test_recipe(sonde, build, heading, text, sample):
    CHECKS[heading](Command(sonde, build, text, sample))


def test_no_recipe_is_overlooked():
    assert len(PAGE) == len(CHECKS) == (ROOT / "docs/cookbook.md").read_text().count("```sh")
