"""With every function of an object probed, real programs give the same results, and their calls balance."""
import collections
import re
import subprocess

import pytest

from harness import SONDE, Running, run, sqlite_client

SQL = """
create table t(a primary key, b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 100) \
insert into t select i, printf('%5.2f %x', i / 3.0, i) from n;
create index by_b on t(b);
update t set b = upper(b) where a % 3 = 0;
select a % 7, group_concat(b), json_array(sum(a)), date('2020-01-01', max(a) || ' days') from t group by 1;
"""
PYTHON = "print(sorted(str(i ** 20) for i in range(200))[::20], f'{2.5:5}', 'é'.encode('utf-16'))"
# The last, a script that fails, leaves Lua by longjmp.
REDIS = """
set word hello
append word " world"
rpush list c a b
sort list alpha
zadd ranks 2.5 two 1 one
zrange ranks 0 -1 withscores
hincrby hash field 7
eval "return redis.call('get', KEYS[1]) .. '!'" 1 word
eval "error('on purpose')" 0
"""
EVENT = re.compile(r'"name":"([^"]*)_(entry|exit)".*"tid":(\d+),(?:.*"end":"(\w+)")?')


def check_balance(sonde, trace, least_functions):
    """In each thread, an exit closes an open call of its function. Gives the calls left open or unwound."""
    open_calls = collections.Counter()
    unwound = collections.Counter()
    with subprocess.Popen([SONDE, "view", "--format", "json", trace], env=sonde.env, stdout=subprocess.PIPE,
                          text=True) as view:
        for line in view.stdout:
            event = EVENT.search(line)
            assert event, line
            name, side, tid, end = event.groups()
            open_calls[name, tid] += 1 if side == "entry" else -1
            assert open_calls[name, tid] >= 0, line
            if end == "unwound":
                unwound[name] += 1
    assert view.returncode == 0
    assert len({name for name, _ in open_calls}) >= least_functions
    return {name for name, _ in +open_calls}, set(unwound)


def record(sonde, probe, *command, **options):
    trace = sonde.new_trace()
    result = sonde("record", "-o", trace, "--blocking", "--function", probe, "--", *command, **options)
    assert result.stdout == run(*command, **options).stdout != ""
    return trace


def test_sqlite3(sonde):
    trace = record(sonde, "libsqlite3.so.0@*", *sqlite_client(), input=SQL)
    assert check_balance(sonde, trace, 400) == (set(), set())


def test_sqlite3_through_its_tables_of_methods(sonde):
    trace = record(sonde, "libsqlite3.so.0@sqlite3*", *sqlite_client(), input=SQL)
    assert check_balance(sonde, trace, 20) == (set(), set())
    assert sonde("view", "--filter", 'end != "return"', "--event", "*_exit", trace).stdout == ""


def test_python3(sonde):
    trace = record(sonde, "/usr/bin/python3@*", "/usr/bin/python3", "-S", "-E", "-c", PYTHON)
    assert check_balance(sonde, trace, 200) == (set(), set())


def check_only_exit_is_open(sonde, trace, least_functions):
    """The calls that start and end a thread never return."""
    still_open, unwound = check_balance(sonde, trace, least_functions)
    assert not unwound
    never_returning = "(?i)exit|libc_start|^_start_c$|^start(_thread)?$"
    assert [name for name in still_open if not re.search(never_returning, name)] == []


def test_all_of_the_c_library(sonde):
    check_only_exit_is_open(sonde, record(sonde, "libc.so.6@*", "sqlite3", input=SQL), 30)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_all_of_a_static_program(sonde, build, compiler):
    program = build("hazards/everyday.c", "-static", "-fno-builtin", compiler=compiler)
    check_only_exit_is_open(sonde, record(sonde, "*", program), 40)


def serve_redis(sonde, *prefix):
    socket = sonde.home / "redis.socket"
    with Running(*prefix, "redis-server", "--port", 0, "--unixsocket", socket, "--save", "", env=sonde.env,
                 cwd=sonde.home, stderr=subprocess.DEVNULL) as server:
        assert any("ready to accept connections" in line.lower() for line in server.stdout)
        try:
            return run("redis-cli", "-s", socket, input=REDIS).stdout
        finally:
            run("redis-cli", "-s", socket, "shutdown")
            server.finish()


def test_redis_server(sonde):
    trace = sonde.new_trace()
    recorder = [SONDE, "record", "-o", trace, "--blocking", "--function", "redis-server@*", "--"]
    answers = serve_redis(sonde, *recorder)
    assert answers == serve_redis(sonde)
    assert "hello world!" in answers and "on purpose" in answers
    still_open, unwound = check_balance(sonde, trace, 400)
    assert "shutdownCommand" in still_open and len(still_open) < 20
    assert all(name.lower().startswith("lua") for name in unwound)
