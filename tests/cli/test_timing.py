"""What `bench` measures."""

import statistics

import pytest

from harness import SMALL


def test_a_time_comes_with_its_samples_and_its_ceilings(kzoo):
    result = kzoo.one("bench swiglu_fwd rows=16 cols=1000")
    samples = [row["time_us"] for row in kzoo.sql("SELECT time_us FROM result_samples")]
    assert len(samples) == result["samples"] >= 6
    assert result["median_us"] == pytest.approx(statistics.median(samples), abs=0.002)
    assert min(samples) <= result["ci_low_us"] <= result["median_us"]
    assert result["median_us"] <= result["ci_high_us"] <= max(samples)
    assert (result["mode"], result["bytes"], result["workspace_bytes"]) == ("cold", 96000, 0)
    assert result["copy_us"] > 0 and result["fp32_gflops"] > 0
    assert 0.01 < result["copy_gbps"] < 5000


def test_a_known_duration_is_measured(kzoo):
    result = kzoo.one("bench ledger/sleepy sleepy.us=30000")
    assert 30000 <= result["ci_low_us"] < 60000
    assert result["workspace_bytes"] == 8


@pytest.mark.parametrize("mode", ["cold", "hot"])
def test_in_out_buffers_are_restored_between_samples(kzoo, mode):
    results = kzoo.json(f"bench ledger/cpu capacity=300000 batch=3,200000 --mode {mode}")
    assert [(r["status"], r["mode"]) for r in results] == [("pass", mode)] * 2


def test_an_empty_case_and_a_padded_one_can_be_timed(kzoo):
    results = kzoo.json("bench swiglu_bwd rows=0,5 cols=7 pad=1 layout=packed")
    assert [(r["status"], r["bytes"]) for r in results] == [("pass", 0), ("pass", 350)]


def test_bench_without_axes_runs_a_fixed_suite(shipped):
    results = shipped.json("bench swiglu_fwd")
    assert len(results) == 6
    assert {(r["seed"], r["label"], r["status"]) for r in results} == {(1, "default", "pass")}
    assert shipped.one(f"bench swiglu_fwd {SMALL}")["run_id"] != results[0]["run_id"]


@pytest.mark.parametrize("mode", ["cold", "hot"])
@pytest.mark.parametrize(
    ("cheat", "finding"),
    [
        ("cached_when_timed", "in a timed sample on new inputs, c["),
        ("memoised", "remembers its results: it takes "),
    ],
)
def test_no_work_is_free(kzoo, cheat, finding, mode):
    results = kzoo.by_variant(f"bench swiglu_fwd swiglu_fwd/{cheat} {SMALL} --mode {mode}", 1)
    assert (results[cheat]["status"], results[cheat]["median_us"]) == ("fail", None)
    assert results[cheat]["detail"].startswith(finding)
    assert f" bench swiglu_fwd/{cheat} " in results[cheat]["detail"]
    assert results["cpu"]["median_us"] > 0
