"""Making databases with known contents, and comparing them."""

import contextlib
import json
import random
import sqlite3
import uuid

from harness import ROOT

APPLICATION_ID = 0x6B7A6F6F
SAMPLES = ROOT / "tests/fuzz/import"


def insert(connection, table, **values):
    marks = ", ".join("?" * len(values))
    sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})"
    return connection.execute(sql, list(values.values())).lastrowid


def filled(connection, table, rng):
    """A value for every column that the schema has, whichever those are."""
    makers = {
        "INTEGER": lambda: rng.randrange(2**62),
        "REAL": lambda: rng.random() * 10.0 ** rng.randint(-300, 300),
        "TEXT": lambda: rng.choice(["", "é\n\"'\\\t\x01", "{ }", "[1, 2]", '{"a":1.50}', "7"]),
    }
    columns = connection.execute(f"PRAGMA table_info({table})")
    return {name: makers[kind]() for _, name, kind, *_ in columns if name != "id"}


def make_store(path, runs=2, results=3, samples=5, seed=0, **run_values):
    """Every column is set, to awkward values. One more run has no results."""
    rng = random.Random(seed)
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        scripts = sorted((ROOT / "results/schema").glob("*.sql"))
        for script in scripts:
            connection.executescript(script.read_text())
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(scripts)}")
        for n in range(results):
            insert(connection, "point", op="theirs", params=f'{{"n":{n}}}')
        # A file numbers its revisions in its own way.
        revisions = [
            insert(connection, "revision", id=rng.randrange(2**62), **row | {"commit_id": f"c{n}"})
            for n, row in enumerate(filled(connection, "revision", rng) for _ in range(2))
        ]
        for day in range(runs + 1):
            run = filled(connection, "run", rng) | {
                "uuid": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
                "started_at": f"2025-01-{day % 28 + 1:02}T03:00:00.000Z",
                "label": "nightly",
                "device": "GPU",
            }
            run_id = insert(connection, "run", **run | run_values)
            for n in range(results if day < runs else 0):
                result = filled(connection, "result", rng) | {
                    "run": run_id,
                    "point": n + 1,
                    "revision": [*revisions, None][n % 3],
                    "variant": "fast",
                    "knobs": "{}",
                    "status": "pass",
                }
                times = [round(rng.uniform(5, 500), 3) for _ in range(samples)]
                insert(
                    connection,
                    "series",
                    result=insert(connection, "result", **result),
                    times_us=json.dumps(times, separators=(",", ":")),
                )
    return path


def contents(path):
    """Everything but the row numbers, which are a file's own."""
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row

        def rows(sql, *values):
            numbers = ("id", "run", "point", "result", "revision")
            found = map(dict, connection.execute(sql, values))
            return [{key: row[key] for key in row if key not in numbers} for row in found]

        results = (
            "SELECT * FROM result JOIN point ON point.id = point"
            " LEFT JOIN revision ON revision.id = revision"
            " LEFT JOIN series ON series.result = result.id"
            " WHERE run = (SELECT id FROM run WHERE uuid = ?) ORDER BY result.id"
        )
        return {run["uuid"]: (run, rows(results, run["uuid"])) for run in rows("SELECT * FROM run")}


def view(kzoo, columns, db=None):
    found = kzoo.sql(f"SELECT {columns} FROM results ORDER BY result_id", db=db)
    return [tuple(row.values()) for row in found]


def put(kzoo, data, name="file"):
    path = kzoo.folder / name
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path
