"""The pictures."""

import re
import shutil
from xml.etree import ElementTree

import pytest

from harness import SMALL

needs_gnuplot = pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")


def pictures(kzoo, printed):
    return [kzoo.folder / path for path in re.findall(r"^  (.+\.(?:svg|png))$", printed, re.M)]


def words_in(picture):
    texts = ElementTree.parse(picture).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(text.itertext()).strip() for text in texts]


@needs_gnuplot
def test_bench_draws_what_it_measured(kzoo):
    line = "bench ledger/cpu ledger/sleepy sleepy.us=0 batch=10,1000 --report --png"
    done = kzoo.run(line)
    assert "warning" not in done.stderr.lower()
    ceiling, png, bandwidth, _ = pictures(kzoo, done.stdout)
    shares = kzoo.sql("SELECT printf('%.1f', 100 * copy_us / median_us) AS share FROM results")
    names = {"cpu", "sleepy us=0", "copy"}
    assert {"batch=10", "batch=1000", *names} <= set(words_in(ceiling))
    assert {row["share"] for row in shares} <= set(words_in(ceiling))
    assert {"GB/s", *names} <= set(words_in(bandwidth))
    assert png.read_bytes().startswith(b"\x89PNG")


@needs_gnuplot
def test_a_single_case_leaves_room_for_the_key(shipped):
    assert shipped.run(f"bench swiglu_fwd {SMALL} --device cpu --report --png").stderr == ""


@needs_gnuplot
def test_the_latest_run_of_the_label_is_drawn(shipped):
    shipped.run("bench swiglu_fwd rows=1,2 cols=9 --label nightly")
    shipped.run("bench swiglu_fwd rows=3,4 cols=9")
    assert "rows=3" in words_in(pictures(shipped, shipped.run("report").stdout)[0])
    assert "rows=1" in words_in(pictures(shipped, shipped.run("report --label nightly").stdout)[0])
    assert "no times to draw" in shipped.run("report --label other", status=3).stderr


@needs_gnuplot
def test_stored_text_stays_text(kzoo):
    odd = "`touch ran` <b>&'@x_{1} %s #"
    kzoo.run(f"bench swiglu_fwd {SMALL}")
    kzoo.sql("UPDATE run SET device = ?", f"../{odd}\"\nEOD\nsystem('touch ran')")
    kzoo.sql("UPDATE result SET variant = ?", odd)
    folder = 'it\'s `a` "folder"'
    drawn = pictures(kzoo, kzoo.run("report --out", folder).stdout)
    assert [picture.parent.name for picture in drawn] == [folder] * 2
    assert all(odd in words_in(picture) for picture in drawn)
    assert not list(kzoo.folder.rglob("ran"))


@needs_gnuplot
def test_a_missing_database_is_not_created(shipped):
    assert "No such file" in shipped.run("report", status=2).stderr
    assert not shipped.db.exists()


def test_without_gnuplot_results_are_stored_and_one_line_says_how_to_draw(shipped):
    shipped.env["PATH"] = str(shipped.folder)
    done = shipped.run(f"bench swiglu_fwd {SMALL} --device cpu --report")
    (line,) = done.stderr.splitlines()
    assert "gnuplot is not installed" in line and "kzoo report --db" in line
    assert len(shipped.sql("SELECT * FROM results")) == 1
    shipped.run("report", status=3)
