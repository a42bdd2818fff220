"""The report: its folder, its charts, and text that must stay text."""

import json
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from histories import History, commit, stretches
from sites import Site, needs_gnuplot, text

from harness import SMALL

ODD = [
    "`touch ran` <b>&'@x_{1}^2 %s #",
    "\"');alert(1);//\\",
    "</script><img src=x onerror=alert(1)>",
    "../a/b\nEND\nsystem('touch ran')",
    "=1+1 &#xZZ; ]]> \\U+221E \\042",
]


def store(kzoo, *ops):
    kzoo.db.unlink(missing_ok=True)
    with History(kzoo.db) as history:
        for op in ops:
            history.series([10, 11], op=op, copy_us=5)


@needs_gnuplot
def test_bench_draws_what_it_measured(kzoo):
    site = Site(kzoo, "bench ledger/cpu batch=10,1000 --report --png")
    site.check()
    assert site.verdict == "No failures, no regressions"
    shares = [100 * r["copy_us"] / r["median_us"] for r in kzoo.sql("SELECT * FROM results")]
    shown = site.words("*.ceiling.svg")
    assert {f"{share:.2g}" if share < 1 else f"{share:.1f}" for share in shares} <= set(shown)
    assert [word for word in shown if "batch=1000" in word]
    assert {"GB/s", "cpu", "copy"} <= set(site.words("*.bandwidth.svg"))
    assert {"GFLOP/s"} <= set(site.words("*.roofline.svg"))
    for picture in site.files("*.svg"):
        assert picture.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@needs_gnuplot
def test_a_bench_that_only_fails_is_reported_too(kzoo):
    kzoo.run("bench ledger/cpu")
    assert Site(kzoo).verdict == "No failures, no regressions"
    line = "bench ledger/sleepy sleepy.us=1000000 --timeout 0.1 --report"
    site = Site(kzoo, line, status=1)
    assert site.verdict == "1 failing variant, no regressions"
    assert " ledger/sleepy " in text(site.front.find(".//code[@class='command']"))


@needs_gnuplot
def test_a_single_case_is_drawn_without_a_warning(shipped):
    shipped.env["LC_ALL"] = "C"  # as under cron
    assert shipped.run(f"bench swiglu_fwd {SMALL} --device cpu --report --png").stderr == ""


@needs_gnuplot
def test_a_label_draws_its_own_runs(shipped):
    with History(shipped.db) as history:
        history.add(0, 10, label="nightly")
        history.add(1, 20, label="trial")
        history.add(2, 30, label="compare:base")
    for line, time in [("", 20), ("--label nightly", 10), ("--label compare:base", 30)]:
        assert list(Site(shipped, f"report {line}").best().values()) == [f"vector {time}.00 µs"]
    assert "no results to draw" in shipped.run("report --label other", status=3).stderr


@needs_gnuplot
@pytest.mark.parametrize("odd", ODD, ids=range(len(ODD)))
def test_stored_text_stays_text(kzoo, odd):
    names = dict.fromkeys(["op", "variant", "device", "label", "host", "driver", "commit_id"], odd)
    names |= {"knobs": json.dumps({odd: odd}), "copy_gbps": 100, "fp32_gflops": 1000}
    metrics = json.dumps({"residual_ratio": 1.1})
    with History(kzoo.db) as history:
        for size, card in [(1, odd), (2, odd), (2, "other")]:
            case = {"params": {odd: size, "iters": odd}, "device_uuid": card, **names}
            times = stretches(random.Random(size), (100, 10), (20, 20))
            history.series(times, copy_us=5, bytes=size, flops=9, metrics=metrics, **case)
            history.add(0, 5, status="unverified", mode=odd, **case)
        failure = {"status": "fail", "detail": f"{odd}; repeat: {odd}", "sanitizer": odd}
        unstored = json.dumps({odd: {"pass": 1}})
        history.add(130, None, command="sweep", shard=odd, unstored=unstored, **failure, **names)
    folder = 'it\'s `a` "folder" @x'
    site = Site(kzoo, "report --png --out", folder)
    site.check()
    assert site.folder.name == folder
    assert sorted(path.name for path in kzoo.folder.iterdir()) == [folder, "results.db"]
    assert all(re.fullmatch(r"[a-z0-9_][a-z0-9_.-]+", file.name) for file in site.files("*"))
    assert not site.files("ran")
    kinds = {file.name.split(".")[-2] for file in site.files("*.svg")}
    assert kinds == {
        "variants",
        "ceiling",
        "bandwidth",
        "growth",
        "residual",
        "history",
        "roofline",
    }
    for page in site.files("*.html"):
        assert odd in "".join(site.page(page.name).itertext())
    (page,) = site.files("op-*.html")
    flat = odd.replace("\n", " ")
    tips = [tip for chart in site.charts(page.name, "history") for tip in site.tips(chart)]
    assert {lines[0] for _, _, lines in tips} == {f"commit {flat}"}
    assert flat in [word.replace("\u2060", "") for word in site.words("*.roofline.svg")]


@needs_gnuplot
def test_any_stored_values_give_a_sound_site(kzoo):
    rng = random.Random(8)
    texts = [
        *ODD,
        "",
        " ",
        "a",
        "A",
        "é" * 900,
        "W" * 5000,
        "\x01\x7f\ufffe",
        b"\xff\xc3(",
        "漢 字",
    ]
    numbers = [None, 0, -1, 1e-320, 1e-25, 0.001, 1, 3, 1000, 1e15, 1e25, 1e308, float("inf"), "x"]
    objects = ["{}", "[1]", "7", "{", '{"n":null}', '{"iters":{}}', '{"residual_ratio":1e19}']
    objects += ['{"residual_ratio":0.5}', '{"a":{"pass":1e99,"fail":-1}}', '{"a":[1],"b":"{"}']
    with History(kzoo.db) as history:
        for night in range(40):
            run = {name: rng.choice(texts) for name in ["commit_id", "shard", "sanitizer"]}
            run |= {name: rng.choice(numbers) for name in ["copy_gbps", "fp32_gflops"]}
            run |= {"device": rng.choice(texts[-6:]), "unstored": rng.choice(objects)}
            run |= {"command": rng.choice(["bench", "sweep"])}
            run |= {"started_at": rng.choice(texts)} if night % 5 == 0 else {}
            for _ in range(12):
                status = rng.choice(["pass", "pass", "unverified", "fail"])
                row = {name: rng.choice(numbers) for name in ["copy_us", "bytes", "flops"]}
                row |= {name: rng.choice(numbers) for name in ["ci_low_us", "ci_high_us"]}
                row |= {"median_us": None if status == "fail" else rng.choice(numbers)}
                row |= {
                    "op": rng.choice(["svd", "a", "A", "W" * 5000]),
                    "detail": rng.choice(texts),
                }
                row |= {"variant": rng.choice(texts[-3:]), "metrics": rng.choice(objects)}
                history.add(
                    night / 9, 1, params={"n": rng.choice([1, 9])}, status=status, **run, **row
                )
        history.sql.execute("UPDATE point SET params = '{' WHERE id = 1")
    Site(kzoo).check()


@needs_gnuplot
def test_names_that_look_alike_get_files_of_their_own(shipped):
    ops = ["a b", "a-b", "a/b", "A B", "index", "x" * 99 + "1", "x" * 99 + "2"]
    with History(shipped.db) as history:
        for op in ops:
            for device in ["GPU 1", "gpu-1"]:
                history.add(0, 10, op=op, device=device, copy_us=5)
    site = Site(shipped)
    assert {text(site.page(p.name).find(".//h1")) for p in site.files("op-*.html")} == set(ops)
    assert len(site.files("*.ceiling.svg")) == 2 * len(ops)


@needs_gnuplot
def test_redrawing_replaces_stale_pages_and_keeps_the_users_files(kzoo):
    store(kzoo, "old", "kept")
    site = Site(kzoo, "report --png")
    (site.folder / "notes").mkdir()
    own = ["op-mine.html", "old.mine.svg", "notes/op-old.html", ".hidden", "../outside"]
    for name in own:
        shutil.copy(site.folder / "op-old.html", site.folder / name)
    with (site.folder / "kzoo-files.txt").open("a") as listing:
        listing.write("../outside\nnotes\n")
    store(kzoo, "kept")
    Site(kzoo)
    assert all((site.folder / name).exists() for name in own)
    fresh = {file.name for file in Site(kzoo, "report --out fresh").files("*")}
    assert {file.name for file in site.files("*")} == fresh | {*own[:2], "notes", ".hidden"}


@needs_gnuplot
@pytest.mark.parametrize("name", ["index.html", "kzoo-files.txt"])
def test_a_users_file_in_the_way_is_refused(kzoo, name):
    store(kzoo, "scale")
    (kzoo.folder / "out").mkdir()
    (kzoo.folder / "out" / name).write_text("mine\n")
    assert f"out/{name} is not from `kzoo report`" in kzoo.run("report --out out", status=2).stderr
    assert [file.read_text() for file in (kzoo.folder / "out").iterdir()] == ["mine\n"]
    assert "Not a directory" in kzoo.run(f"report --out out/{name}", status=3).stderr


@needs_gnuplot
@pytest.mark.parametrize(
    ("ending", "cause"),
    [("exit 1", "could not draw"), ("truncate -s -99 ./*.svg", "is the disk full")],
)
def test_a_failure_to_draw_leaves_the_last_report(kzoo, ending, cause):
    store(kzoo, "old")
    site = Site(kzoo)
    before = {file: file.read_bytes() for file in site.files("*")}
    fake = kzoo.folder / "gnuplot"
    fake.write_text(
        f'#!/bin/sh\n{shutil.which("gnuplot")} "$@"\n[ "$2" = /dev/null ] || {ending}\n'
    )
    fake.chmod(0o755)
    kzoo.env["PATH"] = f"{kzoo.folder}:{kzoo.env['PATH']}"
    store(kzoo, "new")
    assert cause in kzoo.run("report", status=3).stderr
    assert {file: file.read_bytes() for file in site.files("*")} == before


@needs_gnuplot
def test_reports_into_one_folder_take_turns(shipped):
    store(shipped, *"abcdef")
    with ThreadPoolExecutor() as pool:
        list(pool.map(shipped.run, ["report"] * 3))
    Site(shipped).check()


@needs_gnuplot
def test_a_missing_database_is_not_created(shipped):
    assert "No such file" in shipped.run("report", status=2).stderr
    assert not list(shipped.folder.iterdir())


def test_without_gnuplot_results_are_stored_and_one_line_says_how_to_draw(shipped):
    shipped.env["PATH"] = str(shipped.folder)
    done = shipped.run(f"bench swiglu_fwd {SMALL} --device cpu --report")
    (line,) = done.stderr.splitlines()
    assert "gnuplot is not installed" in line and "kzoo report --db" in line
    assert len(shipped.sql("SELECT * FROM results")) == 1
    shipped.run("report", status=3)


# Points at the last run of a history, and then writes what the tip shows into the title.
POINT = """<script>addEventListener("load", () => {
  const image = document.querySelector(".case img"), frame = image.getBoundingClientRect();
  const at = { clientX: frame.left + %f, clientY: frame.top + %f, bubbles: true };
  image.dispatchEvent(new PointerEvent("pointermove", at));
  setTimeout(() => { document.title = document.getElementById("tip").innerText; }, 1000);
})</script>"""


@needs_gnuplot
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_the_commit_on_hover(shipped):
    with History(shipped.db) as history:
        history.series([10] * 200)
        history.add(200, 12, commit_id=ODD[2] + '"\\')
    site = Site(shipped)
    (chart,) = site.charts("op-scale.html", "history")
    x, y, _ = site.tips(chart)[-1]
    page = site.folder / "pointed.html"
    page.write_text((site.folder / "op-scale.html").read_text() + POINT % (x, y))
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    command = ["chromium", *options.split(), "--virtual-time-budget=5000", page.as_uri()]
    command.append(f"--user-data-dir={shipped.folder / 'profile'}")
    shown = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    (title,) = re.findall("<title>(.*)</title>", shown, re.S)
    assert title.startswith("commit " + ODD[2].replace("<", "&lt;").replace(">", "&gt;") + '"\\')
    assert "12.00" in title and commit(199)[:10] not in title
