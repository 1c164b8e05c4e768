"""Runs each line of its input in libsqlite3. It stands in for an sqlite3 that has the library built in."""
import sqlite3
import sys

database = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
for statement in sys.stdin:
    for row in database.execute(statement):
        print(*row, sep="|", flush=True)
