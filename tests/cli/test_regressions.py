"""`kzoo regressions`, on simulated histories."""

import json
import os
import random
import shlex
import subprocess

import pytest
from histories import History, commit, simulate, started_at, stretches, year

from harness import SMALL

STEP = [(20, 100), (10, 110)]


def calm(*levels):
    return stretches(random.Random(1), *levels, noise=0.003, outliers=0)


def write(kzoo, *levels, **columns):
    with History(kzoo.db) as history:
        history.series(calm(*levels), **columns)


@pytest.mark.parametrize("scenario", ["step_3", "step_3_early", "step_3_late"])
def test_small_steps_are_found_within_one_commit(scenario):
    assert simulate(scenario, 4000)["within_one"] >= 0.955 * 4000


def test_a_large_step_is_confirmed_by_its_third_run():
    assert simulate("step_10", 4000)["within_one"] >= 0.99 * 4000


@pytest.mark.parametrize("scenario", ["steady", "mixed_noise", "heavy_tails", "coarse_timer"])
def test_steady_series_give_at_most_one_red_night_in_30(scenario):
    counts = simulate(scenario, 2 * 1400)
    assert counts["red_when_young"] + counts["red_later"] <= counts["nights"] / 30


def test_a_step_to_a_noisier_level_begins_at_its_first_slow_run(kzoo):
    with History(kzoo.db) as history:
        history.series([*calm((20, 100)), 170, 240, 150, 280, 200, 205, 198, 202, 200, 199])
    found = kzoo.one("regressions", status=1)
    assert (found["good_commit_id"], found["commit_id"]) == (commit(19), commit(20))


def test_a_step_is_reported_with_its_commits_and_size(kzoo):
    write(kzoo, *STEP)
    found = kzoo.one("regressions", status=1)
    assert found["ratio"] == pytest.approx(1.1, abs=0.005)
    wanted = {"device": "NVIDIA H200", "op": "scale", "variant": "vector", "params": {"n": 1024}}
    wanted |= {"commit_id": commit(20), "confirmed": True, "cause": "unknown"}
    assert {key: found[key] for key in wanted} == wanted
    text = kzoo.run("regressions", status=1).stdout
    assert f"first bad  {commit(20)[:10]}" in text and f"last good  {commit(19)[:10]}" in text


@pytest.mark.parametrize(
    "levels",
    [
        [(1, 100)],
        [(30, 100)],
        [(20, 100), (10, 80)],
        [(20, 100), (10, 101)],
        [(20, 100), (10, 120), (10, 100)],
        [(20, 100), (10, 120), (1, 100)],
        [(20, 100), (10, 110), (10, 120), (10, 95)],
        [(20, 100), (2, 130), (1, 100)],
        [(20, 3.0), (10, 3.4)],
        [(1, 300), (10, 100)],
        [(1, 100), (2, 300), (1, 100)],
    ],
)
def test_these_are_no_regressions(kzoo, levels):
    write(kzoo, *levels)
    assert kzoo.json("regressions") == []


@pytest.mark.parametrize(
    ("levels", "first", "ratio"),
    [
        ([(20, 100), (3, 110)], 20, 1.1),
        ([(3, 100), (3, 200)], 3, 2),
        ([(1, 100), (3, 190)], 1, 1.9),
        ([(1, 100), (40, 300)], 1, 3),
        ([(20, 100), (1, 140), (2, 110)], 20, 1.1),
        ([(20, 100), (2, 110), (1, 140)], 20, 1.1),
        ([(20, 100), (1, 200), (1, 260), (1, 230), (1, 300)], 20, 2.3),
        ([(20, 100), (10, 130), (10, 110)], 20, 1.1),
        ([(20, 100), (10, 80), (10, 100)], 30, 1.25),
        ([(20, 100), (10, 120), (10, 100), (5, 110)], 40, 1.1),
        ([(20, 100), (10, 110), (10, 121)], 20, 1.21),
        ([(20, 100), (2, 110), (10, 121)], 20, 1.21),
        ([(20, 100), (10, 110), (1, 150)], 20, 1.1),
    ],
)
def test_these_stand(kzoo, levels, first, ratio):
    write(kzoo, *levels)
    found = kzoo.one("regressions", status=1)
    assert (found["commit_id"], found["confirmed"]) == (commit(first), True)
    assert found["ratio"] == pytest.approx(ratio, rel=0.01)


@pytest.mark.parametrize(
    "levels",
    [
        [(20, 100), (1, 110)],
        [(20, 100), (2, 200)],
        [(1, 100), (1, 150)],
        [(1, 100), (2, 300)],
        [(1, 100), (10, 130)],
        [(20, 100), (1, 110), (1, 145), (1, 128)],
        [(20, 100), (1, 150), (1, 250), (1, 400)],
    ],
)
def test_a_recent_jump_is_unconfirmed(kzoo, levels):
    write(kzoo, *levels)
    found = kzoo.one("regressions")
    assert (found["commit_id"], found["confirmed"]) == (commit(levels[0][0]), False)
    assert "unconfirmed  scale/vector" in kzoo.run("regressions").stdout


def test_an_edit_after_a_lone_first_run_confirms_a_smaller_step(kzoo):
    write(kzoo, (1, 100), source_hash="a")
    write(kzoo, (20, 130), first_night=1, source_hash="b")
    assert kzoo.one("regressions", status=1)["commit_id"] == commit(1)


def test_two_slowdowns_in_a_row_are_two_entries(kzoo):
    write(kzoo, *STEP, (10, 121))
    steps = kzoo.one("regressions", status=1)["steps"]
    assert [step["commit_id"] for step in steps] == [commit(20), commit(30)]
    assert kzoo.run("regressions", status=1).stdout.count("REGRESSION") == 2


def test_a_creep_is_reported_once_it_adds_up(kzoo):
    write(kzoo, *[(1, 100 * 1.001**night) for night in range(100)])
    assert 1.04 < kzoo.one("regressions", status=1)["ratio"] < 1.11


def test_time_orders_the_runs_and_not_their_arrival(kzoo):
    with History(kzoo.db) as history:
        for night, time in reversed(list(enumerate(calm(*STEP)))):
            history.add(night, time)
    assert kzoo.one("regressions", status=1)["commit_id"] == commit(20)


@pytest.mark.parametrize(("again", "status"), [(110, 1), (100, 0)])
def test_repeats_at_one_commit_settle_a_jump(kzoo, again, status):
    write(kzoo, (20, 100), (1, 110))
    with History(kzoo.db) as history:
        history.add(20.01, again)
        history.add(20.02, again)
    found = kzoo.json("regressions", status=status)
    assert [row["commit_id"] for row in found] == [commit(20)] * status


def test_one_tick_of_a_coarse_timer_is_no_step(kzoo):
    with History(kzoo.db) as history:
        history.series([4.096] * 20 + [5.12] * 5)
        history.series([4.0, 4.5] + [4.0] * 18 + [4.5] * 5, op="halves", status="unverified")
        history.series([4.096] * 20 + [7.168] * 5, op="slower")
    assert kzoo.one("regressions", status=1)["op"] == "slower"


@pytest.mark.parametrize("version", ["timer_version", "generator_version"])
def test_a_change_of_method_is_none_and_hides_none(kzoo, version):
    write(kzoo, (20, 100))
    write(kzoo, (10, 130), first_night=20, **{version: 2})
    assert kzoo.json("regressions") == []
    write(kzoo, (10, 143), first_night=30, **{version: 2})
    write(kzoo, (10, 180), first_night=40, **{version: 3})
    found = kzoo.one("regressions", status=1)
    assert (found["commit_id"], round(found["ratio"], 2)) == (commit(30), 1.1)


@pytest.mark.parametrize(
    "apart",
    [
        {"label": "experiment"},
        {"device_uuid": "GPU-bbbb1111"},
        {"knobs": '{"block":64}'},
        {"mode": "hot"},
        {"params": {"n": 2048}},
        {"variant": "naive"},
    ],
)
def test_series_are_kept_apart(kzoo, apart):
    write(kzoo, (20, 100))
    write(kzoo, (10, 150), first_night=20, **apart)
    assert "0 regressions, 0 unconfirmed, 0 accepted in 2 series" in kzoo.run("regressions").stdout


def test_dirty_trees_and_comparisons_stay_out_unless_asked_for(kzoo):
    write(kzoo, (20, 100))
    write(kzoo, (10, 150), first_night=20, commit_id="abcd-dirty")
    write(kzoo, *STEP, label="compare:new")
    quiet = kzoo.run("regressions --json")
    assert quiet.stdout == "" and "--dirty" in quiet.stderr
    assert len(kzoo.json("regressions --dirty", status=1)) == 2
    assert kzoo.one("regressions --label compare:new", status=1)["label"] == "compare:new"


def test_imported_times_count_with_what_little_they_have(kzoo):
    lacking = ["commit_id", "device_uuid", "mode", "ci_low_us", "ci_high_us", "timer_version"]
    op = "BM_<it's>/[8]"
    columns = dict.fromkeys(lacking) | {"status": "unverified", "op": op, "params": {}}
    write(kzoo, (20, 0.010), (10, 0.011), **columns)
    found = kzoo.one("regressions", op, status=1)
    assert (found["op"], found["commit_id"], found["started_at"]) == (op, None, started_at(20))
    assert started_at(20) in kzoo.run("regressions", status=1).stdout


def test_cases_and_cards_that_moved_together_are_one_entry(kzoo):
    for hour, card in enumerate(["GPU-aaaa0000", "GPU-bbbb1111"]):
        for n in range(5):
            write(kzoo, *STEP, first_night=hour / 24, params={"n": n}, device_uuid=card)
    write(kzoo, (19, 100), (11, 110), params={"n": 8})
    write(kzoo, (25, 100), (5, 110), params={"n": 9})
    text = kzoo.run("regressions", status=1).stdout
    assert text.count("REGRESSION") == 2 and text.count("NVIDIA H200 (2 cards)") == 1
    assert f"first bad  {commit(20)[:10]}" in text and f"first bad  {commit(25)[:10]}" in text
    assert len(kzoo.json("regressions", status=1)) == 12


BEFORE = {"source_hash": "a", "registers": 32, "spill_bytes": 0, "copy_us": 80, "disturbed": 0}
BEFORE |= {"precision": "storage"}
BEFORE |= {"sm_clock_mhz": 1980, "libraries": '{"cublas":"12.8","sqlite":"3.40"}'}
SAME_SOURCE = "the source is the same, and the environment changed"
UNSTEADY = "disturbed (the copy beside the variant was unsteady or slow)"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"source_hash": "b"}, "the variant's code changed"),
        (
            {"source_hash": "b", "registers": 48, "spill_bytes": 16},
            "the variant's code changed (registers 32 → 48, new spills 0 → 16 bytes)",
        ),
        ({"driver": "580.1"}, f"{SAME_SOURCE} (driver 570.86 → 580.1)"),
        ({"host": "node2"}, f"{SAME_SOURCE} (host node1 → node2)"),
        (
            {"toolkit": "CUDA 13.0", "registers": 40},
            f"{SAME_SOURCE} (toolkit CUDA 12.8 → CUDA 13.0, registers 32 → 40)",
        ),
        ({"libraries": '{"cublas":"13","sqlite":"3.50"}'}, f"{SAME_SOURCE} (cublas 12.8 → 13)"),
        (
            {"throttle": "thermal", "disturbed": 1, "sm_clock_mhz": 1700},
            "the GPU was throttled (thermal, 1980 → 1700 MHz)",
        ),
        ({"other_processes": 1, "disturbed": 1}, "the GPU was shared with another process"),
        ({"disturbed": 1}, f"the GPU was {UNSTEADY}"),
        ({"disturbed": 1, "status": "unverified"}, "the GPU was disturbed"),
        ({"disturbed": None}, "unknown"),
        ({"precision": "f32"}, "its precision changed (storage → f32)"),
        (
            {"precision": "f32", "source_hash": "b"},
            "the variant's code changed; its precision changed (storage → f32)",
        ),
        ({"precision": None}, "unknown"),
        ({"copy_us": 88}, "the copy ceiling moved too (+10.0%), so it is the machine"),
        ({"copy_us": 81, "source_hash": None}, "unknown"),
    ],
)
def test_causes(kzoo, change, cause):
    write(kzoo, (20, 100), **BEFORE)
    write(kzoo, (10, 110), first_night=20, **BEFORE | change)
    assert kzoo.one("regressions", status=1)["cause"] == cause


@pytest.mark.parametrize(("flagged", "cause"), [(10, f"the CPU was {UNSTEADY}"), (2, "unknown")])
def test_a_cpu_is_blamed_if_most_runs_were_flagged(kzoo, flagged, cause):
    write(kzoo, *STEP, device="EPYC", device_uuid="CPU-node1")
    kzoo.sql("UPDATE result SET disturbed = 1 WHERE id - 20 BETWEEN 1 AND ?", flagged)
    assert kzoo.one("regressions", status=1)["cause"] == cause


def test_a_later_methods_readings_explain_no_earlier_step(kzoo):
    write(kzoo, (20, 100), (4, 120))
    write(kzoo, (10, 120), first_night=24, timer_version=2, disturbed=1)
    assert kzoo.one("regressions", status=1)["cause"] == "unknown"


def test_a_long_cause_is_cut_between_characters(kzoo):
    write(kzoo, (20, 100))
    write(kzoo, (10, 110), first_night=20, host="→" * 200)
    assert kzoo.one("regressions", status=1)["cause"].endswith("→→→")


def test_accepting_is_selective_and_can_be_revoked(kzoo):
    for op in ["swiglu_fwd", "scale"]:
        for n in [1024, 2048]:
            write(kzoo, *STEP, op=op, params={"n": n})
    reason = 'it\'s "exact"; --'
    kzoo.run("regressions swiglu --accept --because", reason)
    kzoo.run("regressions scale/v* n=1k --accept")
    left = kzoo.one("regressions", status=1)
    assert (left["op"], left["params"]) == ("scale", {"n": 2048})
    assert reason in kzoo.run("regressions swiglu --accepted").stdout
    assert len(kzoo.sql("SELECT 1 FROM results WHERE accepted_because = ?", reason)) == 2
    kzoo.run("regressions swiglu_fwd --revoke")
    assert len(kzoo.json("regressions", status=1)) == 3


@pytest.mark.parametrize("runs", [3, 10])
def test_an_acceptance_lasts_and_hides_no_later_step(kzoo, runs):
    write(kzoo, (20, 100), (runs, 110))
    kzoo.run("regressions --accept")
    assert kzoo.json("regressions") == []
    write(kzoo, (5, 121), first_night=20 + runs)
    found = kzoo.one("regressions", status=1)
    assert (found["commit_id"], round(found["ratio"], 1)) == (commit(20 + runs), 1.1)


def test_one_of_two_steps_is_accepted_by_its_commit(kzoo):
    write(kzoo, *STEP, (10, 121))
    kzoo.run(f"regressions --accept --commit {commit(30)[:7]}")
    assert kzoo.one("regressions", status=1)["commit_id"] == commit(20)


def test_an_unconfirmed_jump_is_not_accepted(kzoo):
    write(kzoo, (20, 100), (1, 110))
    assert "no confirmed regression" in kzoo.run("regressions --accept").stderr
    assert kzoo.sql("SELECT 1 FROM results WHERE accepted_at IS NOT NULL") == []


def test_remeasuring_extends_the_very_series_that_jumped(kzoo):
    label = "--it's $(touch made) `x`"
    kzoo.run(f"bench swiglu_fwd/cpu {SMALL} --seed 7 --mode hot", f"--label={label}")
    names = "label, device, device_uuid, op, variant, params, knobs, mode, seed"
    (real,) = kzoo.sql(f"SELECT {names} FROM results")
    kzoo.sql("UPDATE run SET started_at = ?, commit_id = 'old'", started_at(-1))
    kzoo.sql("UPDATE result SET median_us = 100")
    jump = [(20, 100), (1, 150)]
    columns = real | {"params": json.loads(real["params"])}
    write(kzoo, *jump, **columns)
    write(kzoo, *jump, **columns | {"device_uuid": "GPU-elsewhere"})
    write(kzoo, *jump, **columns | {"variant": "retired"})
    write(kzoo, *jump, **columns | {"params": {"input_hash": "00ff"}})
    printed = kzoo.run("regressions --remeasure")
    assert "1 jump on devices" in printed.stderr and "2 jumps of" in printed.stderr
    (line,) = printed.stdout.splitlines()
    assert shlex.split(line)[:3] == [str(kzoo.program), "bench", "swiglu_fwd/cpu"]
    subprocess.run(["sh"], input=line, cwd=kzoo.folder, env=kzoo.env, text=True, check=True)
    assert kzoo.sql(f"SELECT {names} FROM results ORDER BY result_id DESC LIMIT 1") == [real]
    assert not (kzoo.folder / "made").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scael", "'scael' matches no"),
        ("--label nihgtly", "no run with the label nihgtly"),
        ("--device H20", "no series"),
        ("n=5", "no series"),
        ("--because why", "goes with --accept"),
        ("--accept --remeasure", "only one of"),
        ("--db missing.db", "missing.db"),
    ],
)
def test_a_slip_is_not_taken_for_health(kzoo, line, message):
    write(kzoo, *STEP)
    assert message in kzoo.run(f"regressions {line}", status=2).stderr


def test_wild_series_are_survived(kzoo):
    rng = random.Random(3)
    with History(kzoo.db) as history:
        for case in range(60):
            values = [
                rng.choice([0, 1e-300, 1e300, 1.024, 10 ** rng.uniform(-6, 9)]) for _ in "abc"
            ]
            for night in range(rng.choice([1, 2, 5, 40, 400])):
                time = rng.choice(values) if case % 2 else 10 ** (night % 50 / 9 + rng.random())
                history.add(night, time, params={"n": case}, timer_version=night // 17 % 2)
    process = kzoo.start("regressions --json")
    out, err = process.communicate()
    assert process.returncode in (0, 1), err
    found = [json.loads(line) for line in out.splitlines()]
    assert found and all(row["ratio"] > 1 for row in found)


def test_a_fleets_history_takes_little_time(shipped):
    year(shipped.db, nights=73)
    with open(shipped.folder / "found", "w+") as out:
        process = shipped.start("regressions --json", stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        out.seek(0)
        found = [row for row in map(json.loads, out) if row["confirmed"]]
    assert os.waitstatus_to_exitcode(status) == 1
    assert {(row["op"], row["variant"]) for row in found} == {
        ("op01", "vector"),
        ("op04", "shared"),
    }
    assert len(found) == 2 * 8 * 4
    assert usage.ru_utime < 5 / 5, "a fifth of a year, in a fifth of its five seconds"
