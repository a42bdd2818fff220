"""The database: its public view, its writers, and the files that it must not harm."""

import contextlib
import json
import os
import re
import resource
import signal
import sqlite3

import pytest

from harness import SMALL

CONTRACT = (
    "run_id started_at commit_id host label device device_uuid driver op variant role params knobs "
    "seed status detail error_ratio mode median_us ci_low_us ci_high_us samples bytes flops "
    "copy_us workspace_bytes"
)


def store(kzoo, db=None, status=0, **options):
    return kzoo.run(f"check swiglu_fwd {SMALL} --db", db or kzoo.db, status=status, **options)


def test_json_is_the_results_view(kzoo):
    label = 'it\'s "x"; DROP TABLE run; -- `id` \\ é'
    printed = kzoo.one("bench ledger/sleepy scale=1e-3 sleepy.us=0 --label", label)
    (row,) = kzoo.sql("SELECT * FROM results")
    assert list(printed) == list(row)
    assert set(CONTRACT.split()) <= set(row)
    for column, value in row.items():
        is_json = column in ("params", "knobs", "metrics", "libraries")
        assert printed[column] == (json.loads(value) if is_json else pytest.approx(value))
    assert row["label"] == label
    assert row["params"] == (
        '{"batch":10,"capacity":1000,"cursor":"auto","offset":0,"scale":0.001,"sum":1}'
    )
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", row["started_at"])
    assert re.fullmatch(r"[0-9a-f]{16}", row["source_hash"])
    assert re.fullmatch(r"[0-9a-f]{40}(-dirty)?|unknown", row["commit_id"])


def test_the_file_itself_refuses_a_time_for_a_failure(kzoo):
    kzoo.run(f"bench swiglu_fwd/zeros {SMALL}", status=1)
    with pytest.raises(sqlite3.IntegrityError):
        kzoo.sql("UPDATE result SET median_us = 1")


def test_the_default_path_and_special_names(shipped):
    del shipped.env["KZOO_DB"]
    shipped.run(f"bench swiglu_fwd {SMALL}")
    for name in (":memory:", "file:a b?mode=memory"):
        store(shipped, name)
    for name in ("results/results.db", ":memory:", "file:a b?mode=memory"):
        assert len(shipped.sql("SELECT * FROM results", db=shipped.folder / name)) == 1


def test_several_processes_write_to_one_new_database(shipped):
    shipped.env["OMP_NUM_THREADS"] = "1"
    writers = [
        shipped.start("check swiglu_fwd rows=1..40 cols=3 --db", shipped.db) for _ in range(8)
    ]
    for writer in writers:
        errors = writer.communicate(timeout=120)[1]
        assert writer.returncode == 0, errors
    counts = shipped.sql("SELECT count(*) AS count FROM results GROUP BY run_id")
    assert counts == [{"count": 40}] * 8


def test_a_signal_ends_the_wait_for_another_writer(shipped):
    store(shipped)
    with contextlib.closing(sqlite3.connect(shipped.db)) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = shipped.start(f"check swiglu_fwd {SMALL} --db", shipped.db)
        assert "running on the CPU" in waiting.stderr.readline()
        waiting.terminate()
        waiting.communicate(timeout=20)
    assert waiting.returncode == -signal.SIGTERM


def test_an_axis_added_later_reads_as_its_default(kzoo):
    line = "check ledger/cpu scale=1e-12,0.1,1e12 --db"
    kzoo.run(line, kzoo.db)
    whole = kzoo.sql("SELECT params FROM results")
    kzoo.sql("UPDATE point SET params = json_remove(params, '$.cursor', '$.offset')")
    assert kzoo.sql("SELECT params FROM results") != whole
    kzoo.run(line, kzoo.db)
    assert kzoo.sql("SELECT params FROM results ORDER BY result_id") == whole * 2


def other_program(kzoo):
    kzoo.sql("CREATE TABLE results (time)")
    kzoo.sql("PRAGMA user_version = 1")


def newer_kzoo(kzoo):
    store(kzoo)
    kzoo.sql("PRAGMA user_version = 999")


def truncated(kzoo):
    store(kzoo)
    os.truncate(kzoo.db, 5000)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda kzoo: kzoo.db.write_text("op,median_us\n" * 100), "is not a kzoo database"),
        (lambda kzoo: kzoo.db.write_text("x"), "is not a kzoo database"),
        (other_program, "is not a kzoo database"),
        (newer_kzoo, "is from a newer kzoo: its format version is 999"),
        (truncated, "is damaged"),
    ],
    ids=["text", "one byte", "other program", "newer kzoo", "truncated"],
)
def test_a_file_that_is_not_ours_is_refused_unharmed(kzoo, make, message):
    make(kzoo)
    before = kzoo.db.read_bytes()
    assert f"{kzoo.db} {message}" in store(kzoo, status=2).stderr
    assert kzoo.db.read_bytes() == before
    assert list(kzoo.folder.glob("*.db*")) == [kzoo.db]


@pytest.mark.parametrize(
    ("locked", "name", "message"),
    [
        ("host/x.db", "x.db", "x.db is not writable"),
        ("host", "x.db", "x.db: cannot write in its folder"),
        ("host", "new.db", "new.db: cannot write in its folder"),
    ],
)
def test_a_lack_of_permission_is_named_and_leaves_no_trace(shipped, locked, name, message):
    (shipped.folder / "host").mkdir()
    store(shipped, "host/x.db")
    line = f"check swiglu_fwd/cpu {SMALL} --db host/{name}"
    (shipped.folder / locked).chmod(0o555)
    assert f"{message}: Permission denied" in shipped.run_unprivileged(line, status=3).stderr
    assert os.listdir(shipped.folder / "host") == ["x.db"]
    (shipped.folder / locked).chmod(0o755)
    shipped.run_unprivileged(line)


@pytest.mark.parametrize("path", ["missing/folder/x.db", "/proc/x.db", "/dev/null", "."])
def test_an_unwritable_path_is_refused_before_anything_runs(kzoo, path):
    done = store(kzoo, path, status=3)
    assert f"kzoo: {path}" in done.stderr
    assert done.stdout == ""


def test_a_full_disk_keeps_what_was_finished(shipped):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    line = "check swiglu_fwd rows=1..500 cols=1 --json --db"
    done = shipped.run(line, shipped.db, status=3, preexec_fn=fill_up)
    assert f"kzoo: {shipped.db}: " in done.stderr
    assert shipped.sql("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert 0 < len(shipped.sql("SELECT * FROM results")) == len(done.stdout.splitlines()) < 500
    store(shipped)
