"""What the report's pages say."""

import itertools
import json
import random
import re
from xml.etree import ElementTree

import pytest
from histories import History, commit, stretches, year
from sites import SVG, Site, having, label_boxes, needs_gnuplot, news, text

from harness import has_cuda

pytestmark = needs_gnuplot
H200 = "NVIDIA H200"
FAIL = {"status": "fail", "detail": "c[3] is wrong; repeat: kzoo check scale/vector n=1024"}
IMPORTED = {"status": "unverified", "role": None, "commit_id": None, "device_uuid": None}
IMPORTED |= {"ci_low_us": None, "ci_high_us": None, "command": "import"}


def test_a_case_that_is_bound_by_arithmetic_is_set_against_the_peak(kzoo):
    ceilings = {"copy_gbps": 4000, "fp32_gflops": 6e4, "bf16_gflops": 8e5, "fp8_gflops": 1.5e6}
    with History(kzoo.db) as history:
        history.add(
            0, 200, op="gemm", copy_us=16, arithmetic_us=150, flops=12e10, bytes=6e7, **ceilings
        )
    site = Site(kzoo)
    assert site.best()["gemm", H200].endswith("75.0% peak, 600 TFLOP/s")
    assert "75.0" in site.words("*.ceiling.svg")
    assert "BF16 800 TFLOP/s" in site.words("*.roofline.svg")


def test_the_best_variant_is_set_against_naive_the_peer_and_the_copy(kzoo):
    variants = [("naive", "naive", 300), ("vector", "tuned", 100), ("shared", "tuned", 120)]
    variants += [("cub", "peer", 80), ("wrong", "mutant", 1)]
    with History(kzoo.db) as history:
        for variant, role, time in variants:
            for n in (1, 8):
                case = {"variant": variant, "role": role, "params": {"n": n}, "bytes": n}
                history.series([n * time] * 2, copy_us=50 * n, **case)
                history.add(0, 200 * n, copy_us=200 * n, device="L4", device_uuid="GPU-4", **case)
        history.add(2, 1, params={"n": 8}, variant="shared", **IMPORTED)
    site = Site(kzoo)
    best = site.best()
    assert best["scale", H200] == "vector 800.0 µs 3.00\xd7 naive 0.80\xd7 peer 50.0% copy"
    assert best["scale", "L4"].endswith("ties peer 100% copy")
    assert not [file for file in site.files("*") if "wrong" in file.read_text()]


def test_a_lower_precision_follows_its_variants_name(kzoo):
    variants = [("naive", "naive", 300, "f32"), ("tensor", "tuned", 100, "tf32")]
    variants += [("tf32", "tuned", 150, "tf32"), ("eager", "peer", 200, "storage")]
    with History(kzoo.db) as history:
        for variant, role, time, precision in variants:
            history.add(0, time, variant=variant, role=role, precision=precision, copy_us=50)
        history.add(0, 400, variant="eager", role="peer", device="L4", device_uuid="GPU-4")
    site = Site(kzoo)
    site.check()
    best = "tensor (tf32) 100.0 µs 3.00\xd7 naive 2.00\xd7 peer (storage) 50.0% copy"
    assert site.best()["scale", H200] == best
    (table,) = having(site.page("op-scale.html"), "times")
    assert [text(row) for row in table.find("tbody")][1:] == [
        "naive 300.0 µs 16.7%",
        "tensor (tf32) 100.0 µs 50.0%",
        "tf32 150.0 µs 33.3%",
        "eager 400.0 µs 200.0 µs (storage) 25.0%",
    ]
    for chart in ("*.variants.svg", "*.ceiling.svg"):
        assert {"naive", "tensor (tf32)", "tf32", "eager (storage)"} <= set(site.words(chart))


@pytest.mark.parametrize("version", ["timer_version", "generator_version"])
def test_an_earlier_methods_time_is_marked_and_does_not_compete(shipped, version):
    with History(shipped.db) as history:
        history.add(0, 1, variant="stale")
        history.add(0, 5, device="L4", device_uuid="GPU-4")
        history.series([2, 2])
    assert "†" not in text(Site(shipped).front)
    with History(shipped.db) as history:
        history.series([3, 3], first_night=2, **{version: 2})
    site = Site(shipped)
    assert site.best() == {("scale", H200): "vector 3.000 µs", ("scale", "L4"): "vector 5.000 µs †"}
    assert "† Measured with an earlier version" in text(site.front)
    assert "stale 1.000 µs †" in text(site.page("op-scale.html"))
    assert "new method" in site.words("*.history.svg")


@pytest.mark.parametrize(("time", "stands"), [(None, True), (100, False)])
def test_only_a_timed_pass_settles_what_only_timing_showed(shipped, time, stands):
    detail = "it kept its answer; repeat: kzoo bench scale/vector n=1024 --seed 1 --device 0"
    with History(shipped.db) as history:
        history.add(0, 1)
        history.add(1, None, status="fail", detail=detail)
        history.add(2, time)
    site = Site(shipped)
    assert site.verdict.startswith("1 failing" if stands else "No failures")
    assert list(site.best().values()) == ([] if stands else ["vector 100.0 µs"])


def test_only_current_times_compete(shipped):
    with History(shipped.db) as history:
        history.add(0, 1, variant="removed")
        history.add(20, 2, variant="broken")
        history.add(21, None, variant="broken", **FAIL)
        history.add(20, 3, variant="weekly")
        history.add(27, 4, variant="nightly")
        history.add(0, 1, op="lost")
        history.add(1, None, op="lost", **FAIL)
    site = Site(shipped)
    assert site.best() == {("scale", H200): "weekly 3.000 µs"}
    assert "lost has failed since" in text(site.front)


@pytest.mark.parametrize(
    ("failure", "later", "stands"),
    [
        ({}, {}, False),
        ({}, {"device_uuid": "GPU-twin"}, False),
        ({}, {"sanitizer": "memcheck"}, False),
        ({"sanitizer": "memcheck"}, {"sanitizer": "memcheck"}, False),
        ({"role": "mutant"}, {"seed": 2}, False),
        ({"sanitizer": "memcheck"}, {}, True),
        ({}, {"seed": 2}, True),
        ({}, {"params": {"n": 1}}, True),
        ({}, {"variant": "naive"}, True),
        ({}, {"knobs": '{"block":64}'}, True),
        ({}, {"device": "L4"}, True),
        ({}, {"status": "skip"}, True),
        ({}, {"status": "unverified"}, True),
        ({}, {"label": "compare:base"}, True),
    ],
)
def test_a_failure_stands_until_its_case_passes(shipped, failure, later, stands):
    with History(shipped.db) as history:
        history.add(2, None, **later)
        history.add(1, None, **FAIL, **failure)
        history.add(0, None)
    site = Site(shipped)
    assert site.verdict == f"{'1 failing variant' if stands else 'No failures'}, no regressions"
    commands = [text(command) for command in having(site.front, "command")]
    assert commands == ["kzoo check scale/vector n=1024"] * stands


def test_the_shrunk_failure_speaks_for_its_variant(kzoo):
    with History(kzoo.db) as history:
        for n, lead in [(900, ""), (3, "shrunk: "), (800, "")]:
            history.add(0, None, params={"n": n}, status="crash", detail=f"{lead}x; repeat: n={n}")
    (shown,) = news(Site(kzoo).front, "bad")
    assert shown.startswith("crash scale/vector") and shown.endswith("shrunk: x n=3")
    with History(kzoo.db) as history:
        history.add(1, None, params={"n": 3})
    assert Site(kzoo).verdict == "No failures, no regressions"


def test_a_regression_is_told_and_marked(kzoo):
    rng = random.Random(1)
    with History(kzoo.db) as history:
        for card, level in [("GPU-aaaa", 100), ("GPU-bbbb", 103)]:
            times = stretches(rng, (30, level), (10, 1.2 * level), noise=0.002, outliers=0)
            history.series(times, device_uuid=card)
        history.series(stretches(rng, (39, 50), (1, 70), outliers=0), variant="jumpy")
    site = Site(kzoo)
    site.check()
    assert site.verdict == "No failures, 1 regression"
    (told,) = news(site.front, "slow")
    assert told.startswith(f"+20% scale/vector on {H200}") and "on 2 cards" in told
    assert re.search(f"First bad {commit(30)[:10]} .*last good {commit(29)[:10]}", told)
    assert "1 unconfirmed jump" in text(site.front)

    link = having(site.front, "slow")[1].find(".//a").get("href")
    page, anchor = link.split("#")
    assert site.page(page).find(f".//details[@id='{anchor}']").get("open") == ""
    assert {"+20%", "GPU-aaaa", "GPU-bbbb", "time, µs"} <= set(site.words("*.history.svg"))
    (chart,) = site.charts(page, "history")
    tips = [tip for tip in site.tips(chart) if tip[2][1].startswith("vector: ")]
    assert [lines[0] for *_, lines in tips] == [f"commit {commit(n)[:10]}" for n in range(40)] * 2
    assert tips[30][2][-1] == "a step of +20%" and tips[30][1] < tips[29][1]
    (picture,) = site.files("*.history.svg")
    assert len(list(ElementTree.parse(picture).iter(SVG + "polygon"))) >= 3, "a band for each line"


def test_tips_lie_on_their_marks(shipped):
    with History(shipped.db) as history:
        for n in range(1, 6):
            history.add(0, 3 * n * n, params={"n": n}, bytes=10**n)
    site = Site(shipped)
    (chart,) = site.charts("op-scale.html", "bandwidth")
    uses = ElementTree.parse(site.folder / chart.get("src")).iter(SVG + "use")
    places = [re.match(r"translate\((.+?),(.+?)\)", use.get("transform", "")) for use in uses]
    marks = [(float(place[1]), float(place[2])) for place in places if place]
    assert len(site.tips(chart)) == 5
    for x, y, _ in site.tips(chart):
        assert pytest.approx((x, y), abs=0.6) in marks


def test_six_variants_that_tie_stay_apart_on_a_card_with_a_long_name(shipped):
    with History(shipped.db) as history:
        for variant in "abcdef":
            history.add(0, 10, variant=variant, device="NVIDIA H100 80GB HBM3 (published)")
    site = Site(shipped)
    (chart,) = site.charts("op-scale.html", "variants")
    heights = sorted(y for _, y, lines in site.tips(chart) if "same traffic" not in lines[0])
    assert len(heights) == 6 and all(b - a >= 9 for a, b in itertools.pairwise(heights))
    assert "H100 80GB HBM3 (published)" in site.words("*.variants.svg")


def test_a_long_history_is_thinned_but_keeps_its_step_and_its_outlier(shipped):
    times = stretches(random.Random(2), (3001, 100), (2000, 110), noise=0.002, outliers=0)
    times[777] = 900
    with History(shipped.db) as history:
        history.series(times)
    site = Site(shipped)
    tips = site.tips(site.charts("op-scale.html", "history")[0])
    assert len(tips) < 700
    assert {f"commit {commit(n)[:10]}" for n in (777, 3000, 3001, 5000)} <= {t[2][0] for t in tips}
    assert max(int(word) for word in site.words("*.history.svg") if word.isdigit()) < 120


def test_a_changed_tree_is_current_but_has_a_history_only_on_request(shipped):
    with History(shipped.db) as history:
        history.series([10, 10, 12], commit_id=commit(0) + "-dirty")
    site = Site(shipped)
    assert site.best() == {("scale", H200): "vector 12.00 µs"}
    assert not site.files("*.history.svg")
    (chart,) = Site(shipped, "report --dirty").charts("op-scale.html", "history")
    assert site.tips(chart)[0][2][0] == f"commit {commit(0)[:10]}-dirty"


def test_imported_times_are_shown_as_unverified(kzoo):
    with History(kzoo.db) as history:
        for n in (1000, 8000):
            for variant in ("radix", "merge"):
                case = {"op": "sort", "params": {"elements": n}, "variant": variant, "mode": None}
                history.series([n] * 20 + [2 * n] * 5, **case, **IMPORTED)
    site = Site(kzoo)
    site.check()
    assert site.best() == {} and "Unverified times" in text(site.front)
    for told in news(site.front, "slow"):
        assert "(unverified)" in told and "First bad run 2025-01-21 02:00" in told
    assert site.verdict == "No failures, 2 regressions"
    assert not having(site.page("op-sort.html"), "best")
    for picture in site.files("*.svg"):
        assert "(unverified)" in picture.read_text()
    assert {"elements", "time"} <= set(site.words("*.growth.svg"))


def test_a_variant_has_one_colour_whatever_else_is_stored(shipped):
    def colours():
        found = {}
        site = Site(shipped)
        for page in site.files("*.html"):
            for name in having(site.page(page.name), "variant"):
                found.setdefault(text(name).split()[0], set()).add(name.get("style"))
        return found

    with History(shipped.db) as history:
        for op, variants in {"a": "cpu z", "b": "naive x y z", "c": "naive y"}.items():
            for variant in variants.split():
                history.add(0, 10, op=op, variant=variant, role=None)
        history.add(0, 9, op="b", variant="x", knobs='{"block":64}')
        history.add(0, 9, op="tree_copy", variant="vector")
    before = colours()
    assert [len(styles) for styles in before.values()] == [1] * 6
    assert len(set.union(*(before[name] for name in ("cpu", "naive", "x", "y", "z")))) == 5
    with History(shipped.db) as history:
        history.add(0, 10, op="tree_copy", variant="aaa")
    after = colours()
    own = ["cpu", "naive", "vector"] if has_cuda() else ["cpu", "naive"]
    assert all(after[name] == before[name] != after["aaa"] for name in own)


def test_a_case_is_named_by_its_sizes_and_what_is_not_default(shipped):
    params = {"cols": 14336, "dtype": "f32", "layout": "split", "offset": 0, "rows": 7}
    with History(shipped.db) as history:
        history.add(0, 1, op="swiglu_fwd", params=params | {"values": None, "input_hash": "ab"})
    assert "swiglu_fwd rows=7 cols=14336 dtype=f32 input_hash=ab vector" in text(
        Site(shipped).front
    )


def test_the_sweeps_grid_counts_each_night(kzoo):
    def sweep(shard, **more):
        unstored = json.dumps({"scale": {"pass": 100, "skip": 2}, "other": {"pass": 1500}})
        return {"command": "sweep", "sweep_seed": 7, "shard": shard, "unstored": unstored, **more}

    with History(kzoo.db) as history:
        history.add(0.9, None, **sweep("1/2"))
        history.add(0.95, None, **sweep("2/2"), **FAIL)
        shrunk = {"status": "fail", "detail": "shrunk: x; repeat: small", "params": {"n": 1}}
        history.add(0.95, None, **sweep("2/2"), **shrunk)
        history.add(1, None, **sweep(None, sanitizer="memcheck"))
        history.add(2, None, params={"n": 1}, **sweep("1/3", finished_at=None))
    site = Site(kzoo)
    site.check()
    page = site.page("sweeps.html")
    assert [text(row) for row in page.find(".//tbody")] == [
        f"2025-01-03 {commit(2)[:10]} {H200} 1.5k 101 1 of 1 cut short 2 shards missing",
        f"2025-01-01 {commit(0)[:10]} {H200} 3.0k ✕ 1",
        f"{H200} memcheck 1.5k 101",
    ]
    assert having(page, "bad")[0].get("data-tip") == "scale\t201 passed, 1 failed, 4 skipped"
    commands = [text(command) for command in having(page, "command")]
    assert commands == ["small", "kzoo check scale/vector n=1024"]
    assert all("has passed since" in told for told in news(page, "past"))
    assert "1,601 passed, 0 failed, 2 skipped; 1 run cut short; 2 shards missing" in text(
        site.front
    )


def test_a_fleets_charts_have_units_and_no_labels_that_overlap(shipped):
    year(shipped.db, nights=12)
    shipped.sql("DELETE FROM result WHERE point > 16 AND run < 45")
    site = Site(shipped)
    assert len(site.files("*.roofline.svg")) == 3, "one for each model"
    assert {"TF32 357 TFLOP/s", "FP32 59.5 TFLOP/s"} <= set(site.words("*h200.roofline.svg"))
    for picture in site.files("*.svg"):
        boxes = list(label_boxes(picture))
        _, _, width, height = map(int, ElementTree.parse(picture).getroot().get("viewBox").split())
        assert re.search(r"[µm]s\b|GB/s|% of", " ".join(box[4] for box in boxes))
        for i, a in enumerate(boxes):
            assert a[0] >= 0 and a[1] >= 0 and a[2] <= width and a[3] <= height, (picture, a)
            for b in boxes[:i]:
                assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], (picture, a, b)
