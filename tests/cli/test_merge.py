"""`kzoo merge`."""

import contextlib
import os
import resource
import shutil
import signal
import sqlite3

import pytest
from stores import contents, make_store

from harness import SMALL, wait_until


@pytest.fixture
def a(tmp_path):
    return make_store(tmp_path / "a.db", seed=1)


@pytest.fixture
def b(tmp_path):
    return make_store(tmp_path / "b's copy?.db", seed=2)


def test_every_column_of_every_source_arrives_once(kzoo, a, b):
    first = kzoo.json("merge", a, b, a)
    assert [(row["runs_added"], row["results_added"], row["results_known"]) for row in first] == [
        (3, 6, 0),
        (3, 6, 0),
        (0, 0, 6),
    ]
    assert contents(kzoo.db) == contents(a) | contents(b)
    assert kzoo.sql("SELECT count(*) AS n FROM point") == [{"n": 3}]
    before = kzoo.db.read_bytes()
    assert "added 0 runs and 0 results; 6 already there" in kzoo.run("merge", b, a).stdout
    kzoo.run("merge", kzoo.db)
    assert kzoo.db.read_bytes() == before


def test_merge_and_export_know_every_table(shipped, a):
    tables = shipped.sql("SELECT name FROM sqlite_master WHERE type = 'table'", db=a)
    copied = {"run", "point", "revision", "result", "series", "winner"}
    assert {table["name"] for table in tables} == copied | {"attempt"}  # it only resumes a search
    columns = shipped.sql("SELECT name FROM pragma_table_info('point')", db=a)
    assert [column["name"] for column in columns] == ["id", "op", "params"]


def test_a_source_is_left_as_it_was(kzoo):
    folder = kzoo.folder / "host"
    folder.mkdir()
    source = folder / "x.db"
    kzoo.run(f"check swiglu_fwd/cpu {SMALL} --db", source)

    def files():
        return {f.name: f.read_bytes() for f in folder.iterdir() if not f.name.endswith("-shm")}

    before = files()
    kzoo.run("merge", source)
    assert files() == before
    # What a killed writer leaves: rows that are only in the log.
    with contextlib.closing(sqlite3.connect(source)) as writer:
        writer.execute("UPDATE run SET uuid = 'in the log'")
        writer.commit()
        before = files()
    for name, data in before.items():
        (folder / name).write_bytes(data)
    kzoo.run("merge", source)
    assert files() == before
    assert "in the log" in contents(kzoo.db)


@pytest.mark.parametrize("folder_mode", [0o555, 0o755])
def test_a_source_may_be_read_only(shipped, folder_mode):
    folder = shipped.folder / "host"
    folder.mkdir()
    shipped.run(f"check swiglu_fwd/cpu {SMALL} --db", folder / "x.db")
    (folder / "x.db").chmod(0o444)
    folder.chmod(folder_mode)
    shipped.run_unprivileged("merge", folder / "x.db")
    assert os.listdir(folder) == ["x.db"]
    assert len(shipped.sql("SELECT * FROM results")) == 1


def test_an_unfinished_run_is_completed_and_never_set_back(kzoo, a):
    kzoo.sql("UPDATE result SET seed = 1, mode = NULL, median_us = NULL", db=a)
    early = shutil.copy(a, kzoo.folder / "early.db")
    kzoo.sql("DELETE FROM result WHERE id IN (2, 3, 4, 5, 6)", db=early)
    kzoo.sql("DELETE FROM series", db=early)
    kzoo.sql("UPDATE run SET finished_at = NULL, unstored = NULL", db=early)
    kzoo.run("merge", early)
    assert contents(kzoo.db) == contents(early)
    # A sweep counts its passes, and gives them no rows.
    kzoo.sql("UPDATE run SET unstored = ?", '{"theirs":{"pass":9}}', db=early)
    kzoo.run("merge", early)
    assert contents(kzoo.db) == contents(early)
    kzoo.run("merge", a, early)
    assert contents(kzoo.db) == contents(a)


def test_the_latest_acceptance_travels(kzoo, a):
    def accept(when, why):
        kzoo.sql("UPDATE result SET accepted_at = NULL, accepted_because = NULL", db=a)
        sql = "UPDATE result SET accepted_at = ?, accepted_because = ? WHERE id = 2"
        kzoo.sql(sql, when, why, db=a)
        added = kzoo.one("merge", a)["acceptances_added"]
        held = kzoo.sql("SELECT result_id, accepted_because FROM results WHERE accepted_at")
        return added, [tuple(row.values()) for row in held]

    assert accept(None, None) == (0, [])
    assert accept("2025-02-02", "safer") == (1, [(2, "safer")])
    assert accept("2025-02-01", "older") == (0, [(2, "safer")])
    assert accept(None, None) == (0, [(2, "safer")])


def test_older_params_gain_the_new_axes(kzoo):
    old = kzoo.folder / "old.db"
    kzoo.run("check ledger/cpu scale=1e-12,0.1 --db", old)
    whole = contents(old)
    kzoo.sql("UPDATE point SET params = json_remove(params, '$.cursor', '$.offset')", db=old)
    kzoo.run("merge", old, old)
    assert contents(kzoo.db) == whole
    # An axis that only a newer kzoo knows does not make the results look new.
    kzoo.sql("UPDATE point SET params = json_set(params, '$.zeta', 1)")
    assert kzoo.one("merge", old)["results_added"] == 0


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (os.remove, "No such file"),
        (lambda path: path.write_text(""), "is empty"),
        (lambda path: path.write_text("op,median_us\n" * 99), "is not a kzoo database"),
        (lambda path: os.truncate(path, 9000), "is damaged"),
        (lambda path: (os.remove(path), os.mkdir(path)), "not a regular file"),
        ("PRAGMA user_version = 999", "is from a newer kzoo"),
        ("DROP TABLE series", "no such table: series"),
        ("DELETE FROM point WHERE id = 3", "2 results lack their run or case"),
        ("UPDATE point SET params = '{' WHERE id = 3", "bad params"),
        ("ALTER TABLE result ADD COLUMN joules REAL", "no column named joules"),
        ('ALTER TABLE result ADD COLUMN "x) --" REAL', "a column that kzoo does not know"),
    ],
)
def test_a_bad_source_is_left_out_whole(kzoo, a, b, harm, message):
    if callable(harm):
        harm(a)
    else:
        kzoo.sql(harm, db=a)
    errors = kzoo.run("merge", a, b, status=2).stderr
    assert message in errors and str(a) in errors
    assert contents(kzoo.db) == contents(b)


def test_a_missing_source_makes_no_database(kzoo):
    kzoo.run("merge nothing.db", status=2)
    assert "give a file" in kzoo.run("merge", status=2).stderr
    assert os.listdir(kzoo.folder) == []


def test_a_merge_that_is_killed_or_runs_out_of_disk_leaves_none_of_the_source(shipped, a):
    large = make_store(shipped.folder / "large.db", runs=20, results=500, samples=0)
    shipped.sql("UPDATE series SET times_us = printf('[%.3000c]', '1')", db=large)
    shipped.run("merge", a)
    log = shipped.folder / "results.db-wal"
    merging = shipped.start("merge", large)
    wait_until(lambda: merging.poll() is not None or (log.exists() and log.stat().st_size > 1e6))
    merging.kill()
    merging.communicate()
    assert merging.returncode in (0, -signal.SIGKILL)
    assert contents(shipped.db) in (contents(a), contents(a) | contents(large))

    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9_000_000, 9_000_000))

    shipped.run("merge --db full.db", a, large, status=3, preexec_fn=fill_up)
    assert contents(shipped.folder / "full.db") == contents(a)
    shipped.run("merge", large)
    assert contents(shipped.db) == contents(a) | contents(large)
