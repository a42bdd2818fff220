"""`kzoo export`, and importing what it wrote."""

import csv
import io
import json
import os
import resource

import pytest
from stores import SAMPLES, contents, make_store, put, view

from harness import SMALL

NAMES = ["=1+1", "'=x", "''@x", "'plain", "+a", "-b", " =pad ", "\t=t", 'q"<b>`id`;,', "a\nb", "é"]


def test_json_lines_restore_every_bit(kzoo):
    make_store(kzoo.db, runs=3, results=100)
    kzoo.sql("UPDATE result SET error_ratio = 9e999, copy_us = 5e-324, detail = NULL WHERE id = 1")
    kzoo.sql("UPDATE series SET times_us = '[1.500, 2]' WHERE result = 2")
    kzoo.run("export --out all.jsonl")
    text = (kzoo.folder / "all.jsonl").read_text()
    assert len([json.loads(line) for line in text.splitlines()]) == 1 + 4 + 2 + 300 + 1
    added = kzoo.json("import all.jsonl all.jsonl --db new.db")
    assert [row["results_added"] for row in added] == [300, 0]
    assert contents(kzoo.folder / "new.db") == contents(kzoo.db)
    assert kzoo.run("export --db new.db").stdout == text


def test_a_real_run_is_compact_and_its_samples_can_follow(kzoo):
    kzoo.run(f"bench swiglu_fwd/cpu {SMALL}")
    brief = kzoo.run("export --no-samples").stdout
    assert "times_us" not in brief and len(brief.splitlines()[-2]) < 700
    with put(kzoo, brief).open() as piped:
        kzoo.run("import - --db new.db", stdin=piped)
    assert view(kzoo, "*", kzoo.folder / "new.db") == view(kzoo, "*")
    joined = put(kzoo, (brief + kzoo.run("export").stdout).replace("\n", "\r\n").encode("utf-16"))
    kzoo.run("import --db new.db", joined)
    assert contents(kzoo.folder / "new.db") == contents(kzoo.db)


def test_an_export_of_version_1_opens(kzoo):
    """The sample never changes: every release must read it."""
    kzoo.run("import", SAMPLES / "export-1.jsonl")
    zoned = (SAMPLES / "export-1.jsonl").read_text().replace("03:00:00.250Z", "08:30:00.25+05:30")
    kzoo.run("import --db zoned.db", put(kzoo, zoned))
    assert contents(kzoo.folder / "zoned.db") == contents(kzoo.db)
    assert view(kzoo, "status, params, median_us, copy_gbps, accepted_because, detail") == [
        ("pass", '{"n":8}', 10.5, 0.1 + 0.2, "safer", None),
        ("fail", '{"n":9}', None, 0.1 + 0.2, None, "c[3] is wrong"),
    ]
    assert [row["time_us"] for row in kzoo.sql("SELECT * FROM result_samples")] == [11, 10, 10.5]


@pytest.mark.parametrize(
    ("op", "params"),
    [
        ("swiglu_fwd", rb'{"n":"a\u0000b"}'),
        ("swiglu_fwd", rb'{"n":"a\ud800b"}'),
        ("theirs", rb'{"\u0000":1}'),
        ("theirs", b'{"n":"a\xed\xa0\x80b"}'),
    ],
)
def test_params_that_are_not_unicode_text_stay_as_they_are(kzoo, op, params):
    """Format 1 took such params from an import, and wrote them into its exports."""
    text = (SAMPLES / "export-1.jsonl").read_bytes().replace(b'{"n":8}', params)
    path = put(kzoo, text.replace(b'"op":"theirs"', f'"op":"{op}"'.encode()))
    kzoo.run("import", path)
    kzoo.run("merge --db merged.db", kzoo.db)
    reading, writing = os.pipe()
    os.write(writing, path.read_bytes())
    os.close(writing)
    with open(reading) as pipe:
        kzoo.run("import - --db piped.db", stdin=pipe)
    kzoo.run(f"check swiglu_fwd/cpu {SMALL} --db", kzoo.db)
    for name in (kzoo.db, "merged.db", "piped.db"):
        assert view(kzoo, "CAST(params AS BLOB)", kzoo.folder / name)[0] == (params,)
    assert "1 same" in kzoo.run("compare merged.db piped.db --markdown").stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '{"record":"end","runs":1,"results":2}\n',
            "",
            "line 4: the export's last line is missing",
        ),
        ('"results":2}\n', '"resu', "line 5: the line stops in the middle"),
        ('"results":2', '"results":3', "line 5: lines were lost"),
        ('{"record":"kzoo-export","version":1}\n', "", "line 1: this is part of an export"),
        ('"version":1', '"version":999', "line 1: the export is from a newer kzoo"),
        ('"seed":1,', '"seed":1', "line 3: the line is malformed"),
        ('"seed":1,', '"seed":"x",', "line 3: seed is not a number"),
        ('"seed":1,', '"joules":1,', "line 3: 'joules' is not a column"),
        ('"status":"fail"', '"status":"fail","median_us":1', "line 4: not a valid result"),
        ('{"n":9}', '"{"', "line 4: params is not a JSON object"),
        ("10.000", '"x"', "line 3: times_us is not an array of numbers"),
        ("safer", r"a\u0000b", "line 3: the line is malformed: a string holds a NUL"),
        ("\n", "\r", "line 1: an export must have one object on each line"),
        ("safer", "x" * 2**20, "line 3: the line is too long"),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_export_is_refused_whole(kzoo, old, new, message):
    path = put(kzoo, (SAMPLES / "export-1.jsonl").read_text().replace(old, new))
    assert f"{path}, {message}" in kzoo.run("import", path, status=2).stderr
    assert not kzoo.db.exists()


def test_filters_choose_whole_runs(kzoo):
    make_store(kzoo.db, runs=4, device_uuid="card")
    kzoo.sql("UPDATE run SET uuid = 'ab' || id, label = iif(id = 2, 'mine', label)")

    def runs(line):
        return [row["run_id"] for row in kzoo.json(f"export {line}") if row["record"] == "run"]

    assert runs("--label mine") == ["ab2"]
    assert runs("--run ab3 --run AB1") == ["ab1", "ab3"]
    assert runs("--since '2025-01-04 04:00+01:00'") == ["ab4", "ab5"]
    assert runs("--latest") == ["ab2", "ab4"]
    assert runs("--latest --label nightly") == ["ab4"]
    for line, message in {
        "--run ab": "more than one run",
        "--run zz": "no run whose id",
        "--label none": "passes the filters",
        "--since soon": "--since takes a date",
        "--db none.db": "No such file",
        "--out results.db": "would overwrite it",
    }.items():
        done = kzoo.run(f"export {line}", status=2)
        assert message in done.stderr and done.stdout == ""


def test_csv_keeps_formulas_text_and_names_whole(kzoo):
    kzoo.run(f"check swiglu_fwd/cpu rows=1..{len(NAMES)} cols=3 --db", kzoo.db)
    for number, name in enumerate(NAMES, 1):
        sql = "UPDATE result SET variant = ?1, detail = ?1, median_us = id / 3.0 WHERE id = ?2"
        kzoo.sql(sql, name, number)
    kzoo.run("export --out all.CSV")
    text = (kzoo.folder / "all.CSV").read_text()
    assert text == kzoo.run("export --format csv").stdout
    rows = list(csv.reader(io.StringIO(text)))
    assert rows[0] == list(kzoo.sql("SELECT * FROM results")[0])
    assert not any(cell.lstrip()[:1] in tuple("=+-@") for row in rows for cell in row)
    kzoo.run("import all.CSV --db new.db")
    same = ", ".join(name for name in rows[0] if name not in ("run_id", "status", "mode"))
    assert view(kzoo, same, kzoo.folder / "new.db") == view(kzoo, same)
    assert set(view(kzoo, "status", kzoo.folder / "new.db")) == {("unverified",)}


@pytest.mark.parametrize("form", ["export --format csv", "bench"])
def test_a_copy_and_its_original_are_not_both_kept(kzoo, form):
    printed = kzoo.run(f"bench swiglu_fwd/cpu swiglu_fwd/zeros {SMALL} --json", status=1).stdout
    copy = put(kzoo, printed if form == "bench" else kzoo.run(form).stdout)
    assert kzoo.one("import", copy)["results_added"] == 0
    kzoo.run("import --db new.db", copy)
    new = kzoo.folder / "new.db"
    assert sorted(view(kzoo, "status", new)) == [("fail",), ("unverified",)]
    kzoo.run("merge --db new.db", kzoo.db)
    assert contents(new) == contents(kzoo.db)


def test_a_failed_export_leaves_the_old_file(shipped):
    make_store(shipped.db, results=200)
    old = put(shipped, "precious", "out.jsonl")

    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    done = shipped.run("export --out out.jsonl", status=3, preexec_fn=fill_up)
    assert "cannot write out.jsonl" in done.stderr
    shipped.run("export --out new.csv --label none", status=2)
    shipped.run("export --out missing/x.csv", status=3)
    shipped.run("export --out /dev/full", status=3)
    assert old.read_text() == "precious"
    assert sorted(os.listdir(shipped.folder)) == ["out.jsonl", "results.db"]
