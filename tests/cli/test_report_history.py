"""What the report says of commits, and how it draws a history."""

import itertools
import random
import re
from xml.etree import ElementTree

import pytest
from histories import CARDS, SCHEMA, History, commit, started_at, stretches
from sites import SVG, Site, having, label_boxes, needs_gnuplot, news, text

pytestmark = needs_gnuplot
H200 = "NVIDIA H200"
SUBJECT = 'Use <half2> & "drop" </q><script>alert(1)</script>'
PAGES = "https://github.com/me/kernels/commit/"
QUIET = {"noise": 0.002, "outliers": 0}
FASTER = "\N{MINUS SIGN}"


def revision(number):
    return {
        "commit_id": commit(number),
        "repository": "git@github.com:me/kernels.git",
        "committed_at": started_at(number - 0.5),
        "commit_subject": f"{SUBJECT} {number}",
        "commit_depth": number,
    }


def nights(history, *levels, **columns):
    for night, time in enumerate(stretches(random.Random(1), *levels, **QUIET)):
        history.add(night, time, **revision(night), **columns)


def commit_links(element):
    return [a.get("href") for a in element.iter("a") if "//" in a.get("href")]


def sparklines(site):
    (table,) = having(site.front, "trends")
    return {
        (text(row.find("th")), cell.get("data-card").split(", ")[1]): cell.find("a")
        for row in table.find("tbody")
        for cell in row.findall("td")
        if len(cell)
    }


def heights(sparkline):
    return [-float(p.split(",")[1]) for p in sparkline.find("svg/polyline").get("points").split()]


REMOTES = {
    "https://github.com/me/kernels": PAGES,
    "https://me:secret@github.com/me/kernels.git/": PAGES,
    "https://github.com/me/kernels.git?token=secret": PAGES,
    "git@github.com:me/kernels.git": PAGES,
    "github.com:me/kernels": PAGES,
    "git://github.com/me/kernels.git": PAGES,
    "ssh://git@ssh.github.com:443/me/kernels.git": PAGES,
    "ssh://git@gitlab.example.org:2222/a/b/c.git": "https://gitlab.example.org/a/b/c/-/commit/",
    "git@bitbucket.org:me/kernels.git": "https://bitbucket.org/me/kernels/commits/",
    "http://forge:3000/me/kernels.git": "http://forge:3000/me/kernels/commit/",
    "kernels": None,
    "/srv/git/kernels.git": None,
    "file:///srv/git/kernels.git": None,
    "work:me/kernels.git": None,
    "me@host.example.org:/srv/kernels.git": None,
    "git@ssh.dev.azure.com:v3/org/project/kernels": None,
    "javascript:alert(1)": None,
    "javascript://a.b/%0Aalert(1)": None,
    'https://github.com/me/k"onclick="x': None,
    "https://me:sec/ret@github.com/me/kernels": None,
    "https://github.com/": None,
    "https://": None,
}


def test_each_result_links_to_its_own_repository(kzoo):
    with History(kzoo.db) as history:
        run = history.run(0, commit_id=commit(99))
        for number, remote in enumerate(REMOTES):
            of = history.revision(commit(number), repository=remote, commit_subject=SUBJECT)
            history.result(run, 10, op=f"op{number}", revision=of)
    site = Site(kzoo)
    site.check()
    for number, (remote, pages) in enumerate(REMOTES.items()):
        page = site.page(f"op-op{number}.html")
        assert commit_links(page) == ([pages + commit(number)] if pages else []), remote
        assert f"{commit(number)[:10]} {SUBJECT}" in text(page)
    assert not [f for f in site.files("*") if re.search(f"secret|{commit(99)[:10]}", f.read_text())]


def test_only_a_hash_is_a_link(shipped):
    with History(shipped.db) as history:
        for op, name in [("changed", commit(0) + "-dirty"), ("tagged", "v1.2")]:
            history.add(0, 10, op=op, **revision(0) | {"commit_id": name})
        history.add(1, None, status="fail", command="sweep", **revision(1))
    site = Site(shipped)
    (link,) = site.page("op-changed.html").findall(".//code/a")
    assert (link.get("href"), link.text, link.tail) == (PAGES + commit(0), commit(0)[:10], "-dirty")
    assert not commit_links(site.page("op-tagged.html"))
    assert commit_links(having(site.front, "news")[0]) == [PAGES + commit(1)]
    assert commit_links(having(site.page("sweeps.html"), "grid")[0]) == [PAGES + commit(1)]


def test_timing_old_commits_changes_nothing_current(shipped):
    with History(shipped.db) as history:
        for number in range(30, 36):
            history.add(number, 10, **revision(number))
        history.add(35, None, variant="broken", status="fail", **revision(35))
        history.add(35, None, variant="mended", **revision(35))
        for number in range(6):
            history.add(60 + number, 5, **revision(number))
        history.add(65, 1, variant="removed", **revision(5))
        history.add(65, None, variant="broken", **revision(5))
        history.add(65, None, variant="mended", status="fail", **revision(5))
        history.add(50, 10, **revision(35))
    site = Site(shipped)
    assert site.best() == {("scale", H200): "vector 10.00 µs"}
    assert [told.split()[1] for told in news(site.front, "bad")] == ["scale/broken"]
    (chart,) = site.charts("op-scale.html", "history")
    shown = [lines[:2] for _, _, lines in sorted(site.tips(chart)) if "vector" in lines[2]]
    order = [*range(6), *range(30, 36), 35]
    assert shown == [[f"commit {commit(n)[:10]}", f"{SUBJECT} {n}"] for n in order]


def test_a_commit_is_one_entry_whatever_it_slowed(kzoo):
    with History(kzoo.db) as history:
        for device, card, *_ in CARDS:
            on = {"device": device, "device_uuid": card}
            nights(history, (20, 100), (10, 130), **on)
            nights(history, (30, 50), op="steady", **on)
            nights(history, (12, 100), (18, 60), op="tuned", **on)
        nights(history, (20, 100), (10, 110), op="sibling")
        nights(history, (15, 100), (15, 120), op="unrelated")
        nights(history, (12, 100), (12, 60), (6, 100), op="undone")
        for night in range(1, 30, 2):
            time = 125 if night > 20 else 100
            history.add(night, time, device="T4", device_uuid="GPU-4", **revision(night))
    site = Site(kzoo)
    site.check()
    entries = [e for e in having(site.front, "news") if "slow" in e.get("class")]
    (shared,) = [e for e in entries if "scale/vector" in text(e)]
    assert site.verdict == f"No failures, {len(entries)} regressions" and len(entries) <= 3
    assert "unrelated" not in text(shared) and "sibling/vector" in text(shared)
    assert "6 series on 5 cards" in text(shared) and f"{SUBJECT} 20" in text(shared)
    assert commit_links(shared) == [PAGES + commit(20), PAGES + commit(19)]
    (faster,) = news(site.front, "good")
    assert faster.startswith(f"{FASTER}40% tuned/vector") and "on 4 cards" in faster
    assert f"Since {commit(12)[:10]} {SUBJECT} 12" in faster

    lines = sparklines(site)
    for _, card, *_ in CARDS:
        slower, steady, tuned = (lines[op, card] for op in ("scale", "steady", "tuned"))
        assert [text(slower), text(steady), text(tuned)] == ["+30%", "", f"{FASTER}40%"]
        assert (
            heights(slower)[-1] - heights(slower)[0] > 15 < heights(tuned)[0] - heights(tuned)[-1]
        )
        assert max(heights(steady)) - min(heights(steady)) < 4


def test_a_case_is_one_chart_and_what_regressed_comes_first(shipped):
    with History(shipped.db) as history:
        for (device, card), n in itertools.product([("A10", "GPU-1"), ("L4", "GPU-2")], (1, 2, 3)):
            case = {"device": device, "device_uuid": card, "params": {"n": n}}
            nights(history, (40, 5000 * n), variant="naive", role="naive", **case)
            nights(
                history, (20, 100 * n), (20, 210 if (device, n) == ("L4", 2) else 100 * n), **case
            )
    site = Site(shipped)
    charts = site.charts("op-scale.html", "history")
    assert len(charts) == 6
    first = site.page("op-scale.html").find(".//img")
    assert first.get("alt") == "L4: scale n=2" and first.get("src") == charts[0].get("src")
    assert {"naive", "vector"} <= set(site.words(first.get("src")))
    naive, vector = site.tips(first)[:40], site.tips(first)[40:]
    assert [x for x, *_ in naive] == [x for x, *_ in vector]
    assert max(y for _, y, _ in naive) < min(y for _, y, _ in vector)
    assert vector[19][1] - vector[20][1] > 30, "5% shows beside a variant 50 times slower"
    (change,) = having(site.page("op-scale.html"), "change")
    assert commit_links(change) == [PAGES + commit(20)]


def test_a_drift_is_a_slope_and_an_erratic_series_is_called_so(kzoo):
    with History(kzoo.db) as history:
        for device, card, *_ in CARDS:
            drift = [(1, 100 * 1.003**night) for night in range(60)]
            nights(history, (20, 100), *drift, device=device, device_uuid=card)
        nights(history, (30, 100), *[(1, 200), (1, 100)] * 15, op="flaky")
    site = Site(kzoo)
    site.check()
    erratic, drifting = news(site.front, "slow")
    assert "Erratic: 50% of the runs are slow" in erratic
    assert "A drift" in drifting and "on 4 cards" in drifting and "First bad" not in drifting
    for picture in site.files("scale.*.history.svg"):
        (label,) = [word for word in site.words(picture.name) if "%" in word]
        assert re.fullmatch(r"drift \+(1[89]|20)%", label)
        assert "stroke-dasharray" not in picture.read_text()
    assert [word for word in site.words("flaky.*.history.svg") if word.startswith("erratic")]
    lines = sparklines(site)
    assert text(lines["scale", CARDS[0][1]]).startswith("drift")
    assert text(lines["flaky", CARDS[0][1]]).startswith("erratic")


@pytest.mark.parametrize("card", ["h100", "h200"])
def test_a_crowded_roofline_names_every_op_clear_of_the_rest(shipped, card):
    shipped.run("import", str(SCHEMA.parent / "published" / f"{card}.jsonl"))
    site = Site(shipped)
    (chart,) = site.charts("devices.html", "roofline")
    picture = site.folder / chart.get("src")
    boxes = [box for box in label_boxes(picture) if re.match(r"[a-z_]+/", box[4])]
    ops = {lines[0].split("/")[0] for _, _, lines in site.tips(chart)}
    assert sorted(box[4].split("/")[0] for box in boxes) == sorted(ops)
    paths = (
        path.get("d")
        for path in ElementTree.parse(picture).iter(SVG + "path")
        if path.get("stroke") == "rgb(101, 109, 118)"
    )
    points = [(x, y) for x, y, _ in site.tips(chart)]
    for ends in re.findall(r"M(\S+),(\S+) L(\S+),(\S+)", " ".join(paths)):
        x0, y0, x1, y1 = map(float, ends)
        points += [(x0 + (x1 - x0) * i / 99, y0 + (y1 - y0) * i / 99) for i in range(100)]
    assert len(points) > 700, "the roof and the leaders"
    for a in boxes:
        assert not [p for p in points if a[0] < p[0] < a[2] and a[1] < p[1] < a[3]], a
    for a, b in itertools.combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], (a, b)
