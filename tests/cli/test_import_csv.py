"""`kzoo import` of CSV, as people and spreadsheets write it."""

import csv
import io
import os

import pytest
from stores import SAMPLES, contents, put, view

CLEAN = (SAMPLES / "history.csv").read_text()
HEADER = "started_at,device,op,variant,median_us\n"


def dressed(delimiter=",", change=lambda cell: cell, **options):
    out = io.StringIO()
    rows = [[change(cell) for cell in row] for row in csv.reader(io.StringIO(CLEAN))]
    csv.writer(out, delimiter=delimiter, **options).writerows(rows)
    return out.getvalue()


def spelled(changes):
    return lambda cell: changes.get(cell, cell)


GERMAN = {
    "1234.5": "1.234,5",
    "12.125": "12,125",
    "1301.25": "1 301,25",
    "1200": "1.200",
    "6291456": "6.291.456",
    "2025-01-02 03:00:00": "02.01.2025 03:00",
    "2025-01-14 15:30:00": "14.01.2025 15:30",
}
AMERICAN = {
    "1234.5": "1,234.50",
    "1200": "1,200",
    "6291456": "6.291456E+06",
    "2025-01-02 03:00:00": "1/2/2025 3:00 AM",
    "2025-01-14 15:30:00": "1/14/2025 3:30:00 PM",
}
HEAD, *ROWS = CLEAN.splitlines(keepends=True)
DRESSES = {
    "BOM and CRLF": dressed().encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "German": dressed(";", spelled(GERMAN)).encode("cp1252"),
    "American": dressed(",", spelled(AMERICAN)),
    "Unicode text": dressed("\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "sep": "sep=:\r\n" + dressed(":"),
    "all quoted": dressed(quoting=csv.QUOTE_ALL),
    "title": 'Our "best; times, 2025\n,,,\n\n' + CLEAN + ",,,,\n\n",
    "headings": HEAD.upper().replace("MEDIAN_US", " Median (µs) ").replace("D_A", "d a")
    + "".join(ROWS),
    "no-break spaces": CLEAN.replace(",gemm,", ",\xa0gemm \xa0,").replace('}",', '}"\xa0,'),
    "bare JSON": dressed("\t", quoting=csv.QUOTE_NONE, quotechar=None),
    "short rows": CLEAN.replace(",\n", "\n"),
    "wide rows": CLEAN.replace("\n", "," * 2000 + "\n"),
    "joined": HEAD + ROWS[0] + "\ufeff" + HEAD + "".join(ROWS[1:]),
    "other JSON": CLEAN.replace(
        '""n"":1024,""dtype"":""f16""', '""dtype"": ""f16"", ""n"": 1024.0'
    ),
}


def test_a_clean_file(kzoo):
    kzoo.run("import", SAMPLES / "history.csv")
    gemm = '{"dtype":"f16","n":1024}'
    assert view(kzoo, "started_at, commit_id, op, variant, params, median_us, samples") == [
        ("2025-01-02T03:00:00.000Z", "a1", "gemm", "tiled", gemm, 1234.5, 30),
        ("2025-01-02T03:00:00.000Z", "a1", "softmax", "café", '{"n":64}', 12.125, 1200),
        ("2025-01-14T15:30:00.000Z", "b2", "gemm", "tiled", gemm, 1301.25, 30),
    ]
    assert set(view(kzoo, "status, label, mode, knobs")) == {
        ("unverified", "default", "cold", "{}")
    }
    # Other databases hold such ids, so the way that they are made must not change.
    assert view(kzoo, "run_id")[0] == ("794a52da-1409-8425-a0e7-1550e85031e9",)


@pytest.mark.parametrize("dress", DRESSES)
def test_every_dress_gives_the_same_rows(kzoo, dress):
    kzoo.run("import", put(kzoo, DRESSES[dress]))
    kzoo.run("import --db clean.db", SAMPLES / "history.csv")
    assert contents(kzoo.db) == contents(kzoo.folder / "clean.db")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-32"])
def test_one_letter_beyond_ascii_keeps_its_meaning(kzoo, encoding):
    """Detectors that go by the frequencies of letters misread such files."""
    names = ["café", "µs", "Größe", "naïve", "João", "5\xd75", "25°C", "€5", "±3", "m²", "à", "Þór"]
    prose = "the time is the mean of the runs that the test made and then stored " * 9
    header = HEADER.replace("\n", ",detail\n")
    texts = [f"{header}2025-01-01,L4,a,{name},5,{prose}\n" for name in names]
    kzoo.run("import", *(put(kzoo, t.encode(encoding), f"f{n}") for n, t in enumerate(texts)))
    assert view(kzoo, "variant") == [(name,) for name in names]


def test_only_new_rows_are_added(kzoo):
    def added(*rows, options=""):
        return kzoo.one(f"import {options}", put(kzoo, HEAD + "".join(rows)))["results_added"]

    assert added(ROWS[1]) == 1
    assert added(*ROWS) == 2
    assert added(*reversed(ROWS)) == 0
    assert added(*ROWS, ROWS[0]) == 1
    assert added(*ROWS, ROWS[0]) == 0
    assert added(*ROWS, options="--label other") == 3
    assert len(contents(kzoo.db)) == 4
    assert (
        kzoo.one("import", put(kzoo, kzoo.run("export --format csv").stdout))["results_added"] == 0
    )


def test_rows_of_our_ops_gain_their_axes_once(kzoo):
    long = "x" * 300
    row = f'2025-01-01,L4,swiglu_fwd,v,1,"{{""a\\""b"":""{long}"",""rows"":7}}"\n'
    path = put(kzoo, HEADER.replace("\n", ",params\n") + row)
    assert [line["results_added"] for line in kzoo.json("import", path, path)] == [1, 0]
    ((params,),) = view(kzoo, "params")
    assert params.startswith(f'{{"a\\"b":"{long}","alpha":1,"cols":')
    assert '"offset":0,"pad":0,"plus_one":0,"rows":7' in params


def test_nothing_arrives_as_a_pass_and_no_failure_has_a_time(kzoo):
    statuses = ["pass", "PASS", "", "fail", "Skipped"]
    rows = "".join(f"2025-01-01,L4,a,v,5,{status},x\n" for status in statuses)
    done = kzoo.run("import", put(kzoo, HEADER.replace("\n", ",status,watts\n") + rows))
    assert "does not have: 'watts'" in done.stderr
    timed = [("unverified", 5)] * 3
    assert view(kzoo, "status, median_us") == [*timed, ("fail", None), ("skip", None)]


def test_dates(kzoo):
    dates = [
        "2025-03-14T15:09:00Z",
        "2025-03-14 20:39:00.0004+05:30",
        "2025-03-15T00:09:00+0900",
        "2025/3/14 10:09 EST",
        "20250314T150900Z",
        "14/03/2025 15:09",
        "3/14/25 3:09\u202fpm",
        "14.3.25 16:09 CET",
        "14-Mar-25 15:09",
        "Friday, March 14th, 2025 at 7:09 AM GMT-8",
        "Fri Mar 14 15:09:00 UTC 2025",
        "Frid 2025-Marc-14 3:09:00,0 p.m. Z",
        "20250314150900",
        "1741964940",
        "1741964940000",
    ]
    kzoo.run("import", put(kzoo, HEADER + "".join(f'"{date}",L4,a,v,5\n' for date in dates)))
    assert view(kzoo, "started_at") == [("2025-03-14T15:09:00.000Z",)] * len(dates)


def test_options_settle_what_is_ambiguous_and_supply_what_is_missing(kzoo):
    path = put(kzoo, HEADER.replace(",", ";") + "01/02/2025;L4;a;v;1.234\n")
    kzoo.run("import --date-order dmy --decimal comma", path)
    kzoo.run("import --date-order mdy --decimal point", path)
    brief = put(kzoo, "op,variant,median_us\na,v,2\n")
    kzoo.run("import --device T4 --started-at 2025-06-07 --commit e5", brief)
    assert view(kzoo, "date(started_at), median_us, device, commit_id") == [
        ("2025-02-01", 1234, "L4", None),
        ("2025-01-02", 1.234, "L4", None),
        ("2025-06-07", 2, "T4", "e5"),
    ]


GOOD = HEADER + '2025-01-01,L4,"two\nlines",v,5\n'
BAD = {
    "line 4: started_at '01/02/2025' is ambiguous: the date could be 2025-02-01 or 2025-01-02": GOOD
    + "01/02/2025,L4,a,v,5\n",
    "line 4: started_at '45658.5' is ambiguous": GOOD + "45658.5,L4,a,v,5\n",
    "line 4: started_at '2025-02-30' is not a date": GOOD + "2025-02-30,L4,a,v,5\n",
    "line 4: started_at '2025-01-01 10:00 CST' is not": GOOD + "2025-01-01 10:00 CST,L4,a,v,5\n",
    "line 4: started_at '2025-01-01 15:3' is not": GOOD + "2025-01-01 15:3,L4,a,v,5\n",
    "line 4: started_at '1 marraskuuta 2025' is not": GOOD + "1 marraskuuta 2025,L4,a,v,5\n",
    "line 4: started_at '41111' is ambiguous": GOOD + "41111,L4,a,v,5\n",
    "line 5: the text is truncated, or mixes": (GOOD + "2025-01-01,L4,é,v,5\n").encode()
    + "2025-01-01,L4,é,v,5\n".encode("cp1252"),
    "line 4: median_us '1,234' is ambiguous": GOOD + '2025-01-01,L4,a,v,"1,234"\n',
    "line 4: median_us 'fast' is not a finite number": GOOD + "2025-01-01,L4,a,v,fast\n",
    "line 4: median_us '1e999' is not a finite number": GOOD + "2025-01-01,L4,a,v,1e999\n",
    "line 4: median_us is -5": GOOD + "2025-01-01,L4,a,v,-5\n",
    "line 4: median_us is missing": GOOD + "2025-01-01,L4,a,v,NaN\n",
    "line 4: device is missing": GOOD + "2025-01-01,,a,v,5\n",
    "line 4: op has a control character": GOOD + "2025-01-01,L4,\x1b[2J,v,5\n",
    "line 4: the row has 6 cells, and the header 5": GOOD + "2025-01-01,L4,a,v,1,5\n",
    "line 4: the row has 3 of its 5 cells": GOOD + "2025-01-01,L4,a",
    "line 4: the row has 4 of its 5 cells, and so lacks median_us": GOOD + "2025-01-01,L4,a,5\n",
    "line 4: a quote is never closed": GOOD + '2025-01-01,"L4,a,v,5\n\n',
    "line 4: cell 2 goes on after its closing quote": GOOD + '2025-01-01,"L"4,a,v,5\n',
    "line 4: op is too long": GOOD + f"2025-01-01,L4,{'a' * 1001},v,5\n",
    "line 4: the row is too long": GOOD + "a" * 2**21,
    "line 4: a NUL byte": GOOD + "\0\0",
    "line 3: the text is truncated": GOOD.encode("utf-16")[:-1],
    "line 2: the header lacks device, median_us": "title\nstarted_at,op,variant\n",
    "line 1: the header has op twice": "OP," + HEADER,
    "line 1: the file holds no results": HEADER,
    "line 1: the file is empty": "",
    "line 1: this is neither JSON, nor CSV": "hello\n",
    "this is a workbook": b"PK\3\4\0\0",
    "use kzoo merge": b"SQLite format 3\0\0",
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_refused_whole(kzoo, message):
    assert message in kzoo.run("import", put(kzoo, BAD[message]), status=2).stderr
    assert not kzoo.db.exists()


def test_an_oversized_file_is_refused_unread(kzoo):
    path = put(kzoo, GOOD)
    os.truncate(path, 2**40)
    assert "the limit is 512 MiB" in kzoo.run("import", path, status=2).stderr
    assert "Is a directory" in kzoo.run("import .", status=2).stderr


def test_what_a_table_says_of_its_commits_is_kept(kzoo):
    table = (
        "started_at,device,op,variant,median_us,commit_id,Repository,Committed at,Commit subject\n"
        '01/02/2025,L4,a,b,1,c1,https://example.org/k,31/01/2025,"Tile, then ""fuse"""\n'
        "02/02/2025,L4,a,b,1,c2,kernels,n/a,\n"
    )
    kzoo.run("import", put(kzoo, table))
    assert view(kzoo, "date(started_at), repository, date(committed_at), commit_subject") == [
        ("2025-02-01", "https://example.org/k", "2025-01-31", 'Tile, then "fuse"'),
        ("2025-02-02", "kernels", None, None),
    ]
