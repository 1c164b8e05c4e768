"""Debian's servers, under load, are attached, traced and left. Their clients notice nothing."""
import contextlib
import os
import pathlib
import re
import signal
import subprocess

import pytest

from harness import Running, run
from servers import POSTGRES, free_port, postgres, serving
from sessions_support import wait_until
from tools.soak import changed_code, holds_buffers

NGINX = """
daemon off;
worker_processes 2;
pid nginx.pid;
error_log stderr notice;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {
        listen 127.0.0.1:PORT;
        location / { return 200 "hello"; }
    }
}
"""


def family(server):
    children = pathlib.Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text()
    return [server.pid, *map(int, children.split())]


def number(pattern, text):
    found = re.search(pattern, text)
    assert found, text
    return int(found[1])


def record_during(sonde, server, probes, client, also=lambda: None):
    """Gives the events of the client's whole run, and what the client said."""
    trace = sonde.new_trace()
    before = set(family(server))
    with sonde.start("record", *probes, "-o", trace, "-p", server.pid) as recorder:
        said = run(*client).stdout
        also()
        assert " 0 lost" in recorder.finish(signal.SIGINT)[1]
    assert not any(changed_code(pid) or holds_buffers(pid) for pid in before & set(family(server)))
    return sonde.events(trace), said


def trace_during(sonde, server, probes, client, forks=False, tries=2):
    """Attaches and leaves until the client ends, and gives what the client said, in all its runs."""
    events = 0
    before = set(family(server))
    with Running(*client, stderr=subprocess.STDOUT) as load:
        # The first attach may be the only one, so it must name a process that serves the client.
        wait_until(lambda: not forks or len(set(family(server)) - before) > 1 or load.poll() is not None)
        while load.poll() is None:
            said = sonde("trace", *probes, "-o", os.devnull, "--buffer-size", "4M", "--duration", "50ms",
                         "-p", server.pid)
            events += number(r"(\d+) recorded", said.stderr)
        assert not changed_code(server.pid)
        said = load.finish()[0]
    # On a busy machine, the client can end before Sonde has attached.
    assert events or tries
    return said if events else said + trace_during(sonde, server, probes, client, forks, tries - 1)


def test_nginx(sonde, tmp_path):
    port = free_port()
    (tmp_path / "nginx.conf").write_text(NGINX.replace("PORT", str(port)))
    probes = ["--function", "ngx_http_process_request"]
    connections = 8

    def wrk(seconds):
        return ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s",
                f"http://127.0.0.1:{port}/"]

    with serving("/usr/sbin/nginx", "-p", tmp_path, "-e", "stderr", "-c", "nginx.conf",
                 ready="start worker process ", times=2) as server:
        workers = family(server)
        events, counted = record_during(sonde, server, probes, wrk(1))
        disturbed = trace_during(sonde, server, probes, wrk(2))
        assert family(server) == workers
    assert not re.search("Socket errors|Non-2xx", counted + disturbed)
    entries = [event for event in events if event["name"] == "ngx_http_process_request_entry"]
    # wrk does not count the requests that are on their way when its time is up.
    assert 0 <= len(entries) - number(r"(\d+) requests in", counted) <= connections
    assert entries and {event["pid"] for event in events} <= set(workers[1:])
    for worker in workers[1:]:
        # Entries and exits take turns. One of those last requests can still be open when Sonde leaves.
        sides = [event["name"].rpartition("_")[2] for event in events if event["pid"] == worker]
        assert sides == (["entry", "exit"] * len(sides))[:len(sides)]


@pytest.mark.parametrize("in_session", [False, True])
def test_nginx_through_reloads(sonde, tmp_path, in_session):
    port = free_port()
    log = tmp_path / "access.log"
    (tmp_path / "nginx.conf").write_text(
        NGINX.replace("PORT", str(port)).replace("access_log off", f"access_log {log}"))
    trace = sonde.new_trace()
    with serving("/usr/sbin/nginx", "-p", tmp_path, "-e", "stderr", "-c", "nginx.conf",
                 ready="start worker process ", times=2) as server, contextlib.ExitStack() as cleanup:
        if in_session:
            sonde("create", "test", "-o", trace)
            sonde("enable-event", "-u", "request", "--probe=ngx_http_process_request", f"--pid={server.pid}")
            sonde("start")
        else:
            recorder = cleanup.enter_context(
                sonde.start("record", "--probe", "ngx_http_process_request", "-o", trace, "-p", server.pid))
        served = 0
        for _ in range(3):
            former = set(family(server)[1:])
            size = log.stat().st_size
            with Running("wrk", "-t1", "-c4", "-d1s", "--timeout=60s", f"http://127.0.0.1:{port}/") as load:
                wait_until(lambda: log.stat().st_size > size or load.poll() is not None)
                server.send_signal(signal.SIGHUP)
                served += number(r"(\d+) requests in", load.finish()[0])
            wait_until(lambda: not former & set(family(server)))
        # The last workers end too, so that every request that they began is in the log.
        former = set(family(server)[1:])
        server.send_signal(signal.SIGHUP)
        wait_until(lambda: not former & set(family(server)))
        said = sonde("destroy").stderr if in_session else recorder.finish(signal.SIGINT)[1]
        assert "gap" not in said and (in_session or " 0 lost" in said)
    workers = re.findall(r"^\S+ +(\d+) .*request", sonde("view", trace).stdout, re.M)
    assert len(workers) == len(log.read_text().splitlines()) and len(set(workers)) >= 3
    # wrk does not count the requests that are on their way when its time is up.
    assert 0 <= len(workers) - served <= 3 * 4


def test_redis(sonde, tmp_path):
    port = free_port()
    probes = ["--function", "incrCommand"]

    def benchmark(requests):
        return ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "incr", "-c", 8, "-n", requests, "-q"]

    with serving("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", tmp_path,
                 ready="Ready to accept connections") as server:
        events, _ = record_during(sonde, server, probes, benchmark(10_000))
        trace_during(sonde, server, probes, benchmark(150_000))
        counter = run("redis-cli", "-h", "127.0.0.1", "-p", port, "get", "counter:__rand_int__").stdout
    assert int(counter) == 160_000
    assert [event["name"] for event in events] == ["incrCommand_entry", "incrCommand_exit"] * 10_000


def test_postgres(sonde):
    probes = ["--probe", "query=pg_parse_query text=$arg1:string",
              "--event", "postgresql:query__start", "--filter", 'arg1:string == "END*"']
    with postgres() as (server, client):
        pgbench = [POSTGRES / "pgbench", *client, "-n", "-c", 4]
        run(POSTGRES / "pgbench", *client, "-i", "-q", "postgres")
        # One backend is there before Sonde, and those of pgbench come later.
        with Running(POSTGRES / "psql", *client, "-XAt", "postgres") as early:
            backend = int(early.ask("select pg_backend_pid();"))
            events, counted = record_during(sonde, server, probes, [*pgbench, "-t", 100, "postgres"],
                                            lambda: [early.ask(f"select 'early', {n};") for n in range(25)])
        disturbed = trace_during(sonde, server, probes, [*pgbench, "-T", 3, "postgres"], forks=True)
        history = run(POSTGRES / "psql", *client, "-XAtc", "select count(*) from pgbench_history", "postgres")
    inserts = [event for event in events
               if event["fields"].get("text", "").startswith("INSERT INTO pgbench_history")]
    assert [event["name"] for event in events].count("postgresql:query__start") == 400
    assert len(inserts) == number(r"actually processed: (\d+)", counted) == 400
    assert len({event["pid"] for event in inserts}) == 4
    assert [event["fields"]["text"] for event in events if event["pid"] == backend] == \
        [f"select 'early', {n};" for n in range(25)]
    assert set(re.findall(r"failed transactions: (\d+)", counted + disturbed)) == {"0"}
    assert int(history.stdout) == 400 + sum(map(int, re.findall(r"actually processed: (\d+)", disturbed)))
