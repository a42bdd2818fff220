"""Slowdowns that are no clean step, noise that looks like one, and how `regressions` tells them."""

import random

import pytest
from histories import History, commit, simulate, stretches


def write(kzoo, *levels, noise=0.003, **columns):
    with History(kzoo.db) as history:
        history.series(stretches(random.Random(1), *levels, noise=noise, outliers=0), **columns)


def ramp(nights, start=100):
    return [(1, start * 1.003 ** (night + 1)) for night in range(nights)]


def kinds(kzoo):
    steps = kzoo.one("regressions", status=1)["steps"]
    return [(step["kind"], pytest.approx(step["ratio"], rel=0.015)) for step in steps]


@pytest.mark.parametrize(
    "scenario",
    [
        "one_commit",
        "one_commit_young",
        "two_speeds_step",
        "erratic",
        "erratic_noisy",
        "creep",
        "creep_late",
    ],
)
def test_a_slowdown_is_one_entry_of_the_right_kind_and_size(scenario):
    assert simulate(scenario, 2000)["described"] >= 0.98 * 2000


@pytest.mark.parametrize("scenario", ["two_speeds", "two_speeds_young"])
def test_two_speeds_are_no_change(scenario):
    assert simulate(scenario, 10000)["confirmed"] <= 20


@pytest.mark.parametrize("commit_id", ["abcd", None])
def test_a_gross_step_under_one_commit_is_confirmed_though_wild_runs_follow(kzoo, commit_id):
    times = [350, 310, 372, 420, 335, 361, 398, 1700, 1480, 1590, 1810, 9900, 1620, 7000, 8200]
    with History(kzoo.db) as history:
        for minute, time in enumerate(times):
            history.add(minute / 1440, time, commit_id=commit_id)
    assert kzoo.one("regressions", status=1)["ratio"] > 4


@pytest.mark.parametrize(("edited", "status"), [(False, 0), (True, 1)])
def test_a_changed_source_is_no_repeat(kzoo, edited, status):
    times = stretches(random.Random(2), (10, 100), (5, 106), noise=0.01, outliers=0)
    with History(kzoo.db) as history:
        for minute, time in enumerate(times):
            history.add(minute / 1440, time, source_hash=str(minute * edited))
    kzoo.run("regressions", status=status)


def test_a_drift_is_one_entry_with_its_total_and_its_commits(kzoo):
    for n in [1, 2]:
        write(kzoo, (20, 100), *ramp(60), (20, 119.7), params={"n": n})
    found = kzoo.one("regressions n=1", status=1)
    assert (found["kind"], len(found["steps"])) == ("drift", 1)
    assert found["ratio"] == pytest.approx(1.197, abs=0.005)
    assert found["commit_id"] in map(commit, range(18, 23))
    assert found["last_commit_id"] in map(commit, range(77, 82))
    text = kzoo.run("regressions", status=1).stdout
    assert text.count("REGRESSION  scale/vector  drift +19") == 1 and "first bad" not in text
    assert found["commit_id"][:10] in text and found["last_commit_id"][:10] in text


def test_a_drift_is_found_among_repeats(kzoo):
    times = stretches(random.Random(1), *[(3, t) for _, t in ramp(60)], noise=0.01, outliers=0)
    with History(kzoo.db) as history:
        for run, time in enumerate(times):
            history.add(run // 3 + run % 3 / 1440, time)
    assert kinds(kzoo) == [("drift", 1.003**59)]


def test_a_step_beside_a_drift_keeps_its_commit(kzoo):
    write(kzoo, (20, 100), *ramp(40), (15, 112.7), (15, 135.2))
    assert kinds(kzoo) == [("drift", 1.127), ("step", 1.2)]


@pytest.mark.parametrize(
    "levels",
    [
        [*ramp(60), (5, 100)],
        [*ramp(40), *reversed(ramp(40)), (10, 100)],
        [*reversed(ramp(60))],
        [(1, 200), (1, 100)] * 30,
        [(30, 100), *[(1, 200), (1, 100)] * 10, (15, 100)],
        [(6, 100), (1, 108)] * 8 + [(3, 108)],
    ],
)
def test_these_do_not_stand(kzoo, levels):
    write(kzoo, *levels)
    assert [row for row in kzoo.json("regressions") if row["confirmed"]] == []


def test_five_nights_of_repeats_that_rise_by_luck_are_no_drift(kzoo):
    times = [98.0, 98.2, 97.7, 97.9, 98.3, 98.5, 98.6, 99.5]
    times += [98.7, 100.0, 101.0, 100.5, 101.1, 101.0, 102.2]
    with History(kzoo.db) as history:
        for run, time in enumerate(times):
            history.add(run // 3 + run % 3 / 1440, time)
    kzoo.run("regressions")


def test_wide_noise_is_not_erratic(kzoo):
    times = [106.3, 104.1, 98.1, 97.3, 99.7, 86.6, 98.3, 100.6, 94.9, 91.3, 103.5, 107.7]
    times += [99.8, 96.3, 103.3, 96.3, 95.6, 105.0, 107.2, 92.4, 104.6, 91.3, 95.2, 88.7]
    times += [95.3, 112.5, 85.8, 84.2, 99.9, 89.9, 99.8, 106.3, 110.9, 104.6, 105.9, 89.5]
    times += [107.2, 138.1, 84.7, 105.3, 112.4, 98.0, 91.0, 107.4, 97.7, 106.7, 96.3]
    with History(kzoo.db) as history:
        history.series(times)
    kzoo.run("regressions")


def test_flipping_by_one_tick_is_not_erratic(kzoo):
    ticks = [9, 7, 6, 7, 7, 7, 6, 7, 7, 6, 6, 6, 6] + [7, 6] * 6
    with History(kzoo.db) as history:
        history.series([1.024 * count for count in ticks])
    kzoo.run("regressions")


def test_a_slowdown_that_comes_back_is_no_second_speed(kzoo):
    write(kzoo, *[(30, 100), (10, 108)] * 3, (20, 100), (3, 108))
    assert kinds(kzoo) == [("step", 1.08)]


def test_an_accepted_drift_is_reported_again_if_it_goes_on(kzoo):
    write(kzoo, *ramp(60))
    kzoo.run("regressions --accept")
    write(kzoo, *ramp(65)[60:], first_night=60)
    assert kzoo.json("regressions") == []
    write(kzoo, *ramp(90)[65:], first_night=65)
    found = kzoo.one("regressions", status=1)
    assert (found["commit_id"], kinds(kzoo)) == (commit(60), [("drift", 1.094)])
    kzoo.run("regressions --revoke")
    assert kinds(kzoo) == [("drift", 1.003**89)]


def test_erratic_runs_are_named_and_accepted_and_hide_no_step(kzoo):
    write(kzoo, (20, 100), *[(1, 200), (1, 100)] * 10)
    found = kzoo.one("regressions", status=1)
    assert (found["commit_id"], found["slow_share"]) == (commit(20), 0.5)
    assert kinds(kzoo) == [("erratic", 2)]
    assert "REGRESSION  scale/vector  erratic +" in kzoo.run("regressions", status=1).stdout
    kzoo.run("regressions --accept")
    assert kzoo.json("regressions") == []
    write(kzoo, *[(1, 220), (1, 110)] * 6, first_night=40)
    assert kinds(kzoo) == [("step", 1.1)]


def test_a_changed_tree_is_named_in_the_summary_of_its_own_series(kzoo):
    for op in ["scale", "other"]:
        write(kzoo, (20, 100), op=op)
    write(kzoo, (3, 300), first_night=20, commit_id="abcd-dirty")
    write(kzoo, (1, 100), first_night=30, op="other")
    text = kzoo.run("regressions").stdout
    assert text.startswith("NOT JUDGED") and "abcd-dirty" in text and "; 1 not judged" in text
    assert kzoo.run("regressions --markdown").stdout.startswith("**Not judged**")
    assert "judged" not in kzoo.run("regressions other").stdout
    write(kzoo, (1, 100), first_night=31)
    assert "judged" not in kzoo.run("regressions").stdout


def test_markdown_leads_with_the_verdict_and_fits_a_comment(kzoo):
    with History(kzoo.db) as history:
        history.series([100] * 9, op="steady")
        history.series([100] * 6 + [900] * 3, op="<b>|[x](y)")
        for number in range(600):
            history.series([100] * 6 + [200] * 3, op=f"op{number}")
    text = kzoo.run("regressions --markdown", status=1).stdout
    lines = text.splitlines()
    assert lines[0].startswith("**601 regressions**") and "steady" not in text
    assert r"\<b\>\|\[x\](y)/vector | +800.0%" in lines[4] and commit(6)[:10] in lines[4]
    assert len(text.encode()) <= 60000 and "more rows are left out" in lines[-1]
    quiet = kzoo.run("regressions steady --markdown").stdout
    assert quiet == "**No regressions**, 0 unconfirmed, 0 accepted in 1 series.\n"
    assert "--markdown" in kzoo.run("regressions --markdown --json", status=2).stderr
