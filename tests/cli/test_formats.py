"""The files of every released format open whole. A kzoo of that format wrote those in formats/."""

import contextlib
import json
import os
import shutil
import sqlite3
from pathlib import Path
from typing import Any

import pytest
from histories import History
from sites import Site, needs_gnuplot
from stores import SAMPLES, put, view

from harness import ROOT, SMALL, Kzoo

FORMATS = ROOT / "tests/formats"
CURRENT = len(list((ROOT / "results/schema").glob("*.sql")))
Views = dict[str, list[dict[str, Any]]]


@pytest.fixture(params=sorted(os.listdir(FORMATS)))
def old(request: pytest.FixtureRequest) -> Path:
    return FORMATS / str(request.param)


def load(old: Path, path: Path) -> Path:
    path.parent.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript((old / "database.sql").read_text())
    return path


def views(kzoo: Kzoo, db: Path | None = None) -> Views:
    orders = {"results": "result_id", "runs": "run_id", "result_samples": "result_id, position"}
    return {
        name: kzoo.sql(f"SELECT * FROM {name} ORDER BY {order}", db=db)
        for name, order in orders.items()
    }


def assert_kept(before: Views, after: Views, tolerance: float = 0) -> None:
    """Each column keeps its place and its values. Only `params` may gain an axis."""
    for name, rows in before.items():
        assert rows and len(rows) == len(after[name])
        for was, now in zip(rows, after[name]):
            assert list(now)[: len(was)] == list(was)
            expected = dict.fromkeys(now) | was
            if "params" in was:
                assert json.loads(was["params"]).items() <= json.loads(now["params"]).items()
                expected["params"] = now["params"]
            for column in (column for column in was if isinstance(was[column], float)):
                expected[column] = pytest.approx(was[column], rel=tolerance, abs=0)
            assert now == expected


def added(kzoo: Kzoo, line: str, *files: Path) -> int:
    return sum(row["runs_added"] + row["results_added"] for row in kzoo.json(line, *files))


def test_writing_migrates_a_database_whole(kzoo: Kzoo, old: Path) -> None:
    before = views(kzoo, load(old, kzoo.db))
    new = kzoo.one(f"check swiglu_fwd/cpu {SMALL} --db", kzoo.db)
    assert kzoo.sql("PRAGMA user_version") == [{"user_version": CURRENT}]
    after = views(kzoo)
    for name in ("results", "runs"):
        after[name] = [row for row in after[name] if row["run_id"] != new["run_id"]]
    assert_kept(before, after)


def test_an_acceptance_is_revoked_in_the_file_itself(kzoo: Kzoo, old: Path) -> None:
    load(old, kzoo.db)
    assert "exact rounding" in kzoo.run("regressions --accepted").stdout
    kzoo.db.chmod(0o444)
    assert "is not writable" in kzoo.run_unprivileged("regressions --revoke", status=3).stderr
    kzoo.db.chmod(0o644)
    kzoo.run("regressions --revoke")
    assert kzoo.one("regressions", status=1)["op"] == "gemm"


@pytest.mark.parametrize("locked", [None, "host", "host/old.db"])
@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("regressions --accepted --db host/old.db", "exact rounding"),
        ("compare c0ffee18 c0ffee01 --db host/old.db", "1 faster"),
        ("export --db host/old.db", "still poisoned"),
        ("skips --db host/old.db", "0 cases passed before"),
        ("merge host/old.db", "added 26 runs"),
        ("sweep swiglu_fwd/cpu rows=1 cols=1 --budget 0.3s --failures host/old.db", "0 failed"),
        pytest.param("report --db host/old.db", "Report:", marks=needs_gnuplot),
    ],
    ids=lambda words: words.split()[0],
)
def test_reading_leaves_a_database_as_it_is(
    shipped: Kzoo, old: Path, line: str, says: str, locked: str | None
) -> None:
    path = load(old, shipped.folder / "host/old.db")
    before = path.read_bytes()
    if locked:
        (shipped.folder / locked).chmod(0o555)
    run = shipped.run_unprivileged if locked else shipped.run
    assert says in run(line).stdout
    assert path.read_bytes() == before and os.listdir(path.parent) == ["old.db"]


@needs_gnuplot
def test_the_report_draws_an_old_database(kzoo: Kzoo, old: Path) -> None:
    load(old, kzoo.db)
    site = Site(kzoo)
    assert site.verdict == "1 failing variant, no regressions"
    assert site.best()["swiglu_fwd", "AMD EPYC"].startswith("cpu ")


def test_old_and_new_files_merge_either_way(kzoo: Kzoo, old: Path) -> None:
    source, target = load(old, kzoo.folder / "source.db"), load(old, kzoo.folder / "target.db")
    before = views(kzoo, source)
    kzoo.run("merge", source)
    assert_kept(before, views(kzoo))
    assert added(kzoo, "merge", source) == added(kzoo, "merge --db target.db", kzoo.db) == 0
    assert_kept(before, views(kzoo, target))


def test_an_old_export_is_restored_whole(kzoo: Kzoo, old: Path) -> None:
    source = load(old, kzoo.folder / "source.db")
    kzoo.run("import", old / "export.jsonl")
    # SQLite may read the last bit of a number in the dump otherwise.
    assert_kept(views(kzoo, source), views(kzoo), tolerance=1e-15)
    assert added(kzoo, "merge", source) == 0


def test_what_was_imported_is_still_known(kzoo: Kzoo, old: Path) -> None:
    before = views(kzoo, load(old, kzoo.db))
    files = [old / name for name in ("export.jsonl", "export.csv", "bench.jsonl", "history.csv")]
    assert added(kzoo, "import", *files, SAMPLES / "google_benchmark.json") == 0
    assert added(kzoo, "import", shutil.copy(SAMPLES / "nvbench.json", kzoo.folder)) == 0
    assert_kept(before, views(kzoo))


def test_old_lines_of_bench_get_the_ids_that_they_got(kzoo: Kzoo, old: Path) -> None:
    source = load(old, kzoo.folder / "source.db")
    kzoo.run("import --label copied", old / "bench.jsonl")
    sql = "SELECT run_id, median_us, source_hash FROM results WHERE label = 'copied'"
    assert kzoo.sql(sql) == kzoo.sql(sql, db=source) != []


@pytest.mark.parametrize("way", ["merge", "jsonl", "csv", "lines"])
def test_precision_and_entropy_travel(kzoo: Kzoo, way: str) -> None:
    values = [("storage", 2**53 - 1), ("tf32", 0), ("f32", None), (None, None)]
    source = kzoo.folder / "source.db"
    with History(source) as history:
        for night, (precision, entropy) in enumerate(values):
            history.add(night, 100, precision=precision, entropy=entropy)
    if way == "merge":
        kzoo.run("merge", source)
    elif way == "lines":
        kzoo.run("import", put(kzoo, json.dumps(views(kzoo, source)["results"])))
    else:
        kzoo.run("import", put(kzoo, kzoo.run(f"export --format {way} --db", source).stdout))
    assert view(kzoo, "precision, entropy") == values


@pytest.mark.parametrize("way", ["merge", "jsonl", "csv", "lines"])
@pytest.mark.parametrize("copy_first", [False, True])
def test_the_commits_of_one_run_travel_and_are_known_again(
    shipped: Kzoo, way: str, copy_first: bool
) -> None:
    names = "commit_id, repository, committed_at, commit_subject, commit_depth, kzoo_commit_id"
    date = "2024-05-06T07:08:09.000Z"
    values = [
        ("a" * 40, "https://example.com/a.git", date, 'Quote "é", and \\ <b>', 0, "k"),
        ("b" * 40 + "-dirty", "kernels", date, "{}", None, "k"),
        ("unknown", None, None, None, None, "k"),
    ]
    source = shipped.folder / "source.db"
    with History(source) as history:
        run = history.run(0, commit_id="a" * 40, kzoo_commit_id="k")
        for number, row in enumerate(values):
            revision = history.revision(**dict(zip(names.split(", "), row[:-1])))
            history.result(run, 100, variant=f"v{number}", revision=revision)
    if way == "merge":
        copy = ("merge", source)
    elif way == "lines":
        copy = ("import", put(shipped, json.dumps(views(shipped, source)["results"])))
    else:
        copy = ("import", put(shipped, shipped.run(f"export --format {way} --db", source).stdout))
    for words in (copy, ("merge", source))[:: 1 if copy_first else -1]:
        shipped.run(*words)
        assert view(shipped, names) == values
    assert len(shipped.sql("SELECT * FROM runs")) == 1


def test_another_commit_drops_what_a_file_says_of_its_own(shipped: Kzoo) -> None:
    header = "started_at,device,op,variant,median_us,commit_id,commit_subject\n"
    shipped.run("import --commit new", put(shipped, header + "2025-01-01,A100,gemm,a,1,old,Tune\n"))
    assert view(shipped, "commit_id, commit_subject") == [("new", None)]


@pytest.mark.parametrize(
    ("was", "now", "says"),
    [
        (f'"version":{CURRENT}', '"version":1', "has no revisions"),
        ('"c","revision":1', '"c","revision":2', "revision 1 is due"),
        ('{"record":"revision","commit_id":"c","revision":1}', "", "revision is missing"),
    ],
)
def test_an_export_with_a_bad_revision_is_refused(
    kzoo: Kzoo, was: str, now: str, says: str
) -> None:
    with History(kzoo.db) as history:
        history.add(0, 100, revision=history.revision("c"))
    text = kzoo.run("export").stdout.replace(was, now)
    assert says in kzoo.run("import --db new.db", put(kzoo, text), status=2).stderr


@pytest.mark.parametrize("line", ["export --db", "merge"])
def test_a_file_that_has_lost_a_revision_is_damaged(kzoo: Kzoo, line: str) -> None:
    with History(kzoo.folder / "source.db") as history:
        history.add(0, 100, revision=7)
    assert "a result lacks its commit" in kzoo.run(f"{line} source.db", status=2).stderr


def test_another_tools_precision_and_entropy_are_left_out(kzoo: Kzoo) -> None:
    header = "started_at,device,op,variant,median_us,Precision,Entropy\n"
    rows = "2025-01-01,A100,gemm,a,1.250,fp16,1.000\n2025-01-01,A100,gemm,b,2.500,double,0.544\n"
    notices = kzoo.run("import", put(kzoo, header + rows)).stderr
    assert view(kzoo, "median_us, precision, entropy") == [(1.25, None, None), (2.5, None, None)]
    assert notices.count("left out") == 2 and "'fp16'" in notices
