"""The replay buffer: its edge cases, its bad input, and its four ops working together."""

import json
import math
import subprocess

import numpy as np
import pytest

from harness import BUILD, BUILDS

OPS = ["replay_append", "replay_sample", "replay_prioritize", "replay_sample_prioritized"]
TUNED = dict(zip(OPS, ["spans", "tiles", "delta", "descent"], strict=True))

PLACES = [
    *(pytest.param((folder, "cpu"), id=name) for name, folder in BUILDS.items()),
    pytest.param((BUILD, "gpu"), id="gpu", marks=pytest.mark.gpu),
]


def run_program(place, name):
    folder, device = place
    done = subprocess.run(
        [folder / "programs" / name, device],
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_cpu_variants_pass_the_edge_cases(kzoo):
    results = kzoo.json("check replay")
    assert {(r["op"], r["status"]) for r in results} == {(op, "pass") for op in OPS}


@pytest.mark.parametrize(
    ("variant", "buffer"),
    [
        ("replay_append/first_reward_wins", "ring_reward["),
        ("replay_append/never_wraps", "ring_"),
        ("replay_append/flags_as_words", "ring_terminated["),
        ("replay_append/keeps_head", "head[0]"),
        ("replay_sample/whole_ring", "slots["),
        ("replay_sample/short_actions", "action["),
        ("replay_prioritize/first_entry_wins", "priorities["),
        ("replay_prioritize/float_sums", "tree["),
        ("replay_sample_prioritized/closed_intervals", "slots["),
    ],
)
def test_the_edge_cases_catch_the_usual_faults(kzoo, variant, buffer):
    results = kzoo.json(f"check {variant}", status=1)
    assert {r["status"] for r in results} == {"pass", "fail"}
    assert any(r["detail"].startswith(buffer) for r in results if r["status"] == "fail")


def test_one_bit_far_from_the_batch_is_found_and_not_timed(kzoo):
    result = kzoo.one("bench replay_append/touches_far_slot capacity=100000 batch=4", status=1)
    assert result["detail"].startswith("ring_truncated[50000]")
    assert result["median_us"] is None


@pytest.mark.parametrize(
    ("line", "words"),
    [
        *((f"{op} capacity=0", "capacity") for op in OPS),
        ("replay_append capacity=10 cursor=10", "cursor is 10, and must be from 0 to 9"),
        ("replay_append cursor=-2", "cursor"),
        ("replay_append obs_type=f16", "obs_type"),
        ("replay_sample size=0", "size"),
        *((f"{op} capacity=10 size=11", "size is 11, above the capacity of 10") for op in OPS),
        ("replay_prioritize capacity=4g", "capacity"),
        ("replay_sample batch=2g", "batch"),
        ("replay_sample steps=0", "steps"),
        ("replay_sample steps=65537", "steps"),
        ("replay_sample envs=0", "envs"),
        ("replay_sample discount=1.01", "discount"),
        ("replay_sample_prioritized capacity=10 cursor=10", "cursor is 10"),
        ("replay_sample_prioritized beta=-0.1", "beta"),
        ("replay_append capacity=4g priority=largest", "capacity is 4294967296"),
    ],
)
def test_bad_axes_are_named(kzoo, line, words):
    assert words in kzoo.run(f"check {line}", status=2).stderr.split("(in ")[0]


def test_an_empty_batch_passes(kzoo):
    results = kzoo.json("check replay capacity=100 batch=0")
    assert sorted((r["op"], r["status"]) for r in results) == sorted((op, "pass") for op in OPS)


@pytest.mark.parametrize(
    "case",
    [
        "replay_sample head=device",
        "replay_sample_prioritized head=host",
        "replay_sample_prioritized head=device",
    ],
)
def test_an_empty_ring_gives_no_slots_and_rows_of_zeros(shipped, case):
    op, head = case.split()
    shipped.run(f"check {op}/cpu {head} capacity=50 batch=5 size=0 --dump out")
    folder = shipped.folder / "out" / op / "cpu"
    assert list(np.load(folder / "slots.npy")) == [-1] * 5
    for name in "obs", "next_obs", "action", "reward", "terminated", "truncated":
        assert not any(np.load(folder / f"{name}.npy").tobytes())


def supply(kzoo, **arrays):
    for name, array in arrays.items():
        np.save(kzoo.folder / f"{name}.npy", array)
    return " ".join(f"--input {name}={name}.npy" for name in arrays)


def dump_of(kzoo, op, line):
    kzoo.run(f"check {op}/cpu {line} --dump out")
    return {path.stem: np.load(path) for path in (kzoo.folder / "out" / op / "cpu").iterdir()}


@pytest.mark.parametrize("op", ["replay_sample", "replay_sample_prioritized values=largest"])
def test_a_return_stops_at_either_flag_and_at_the_newest_row(shipped, op):
    """The docs' example, but for a NaN and an infinity that must stay in their own returns."""
    op, *values = op.split()
    given = supply(
        shipped,
        ring_reward=np.float32([1, np.inf, 4, 8, 16, 32, np.nan, 128]),
        ring_terminated=np.uint8([0, 0, 0, 0, 0, 0, 0, 1]),
        ring_truncated=np.uint8([0, 0, 0, 0, 1, 0, 0, 0]),
    )
    axes = "batch=99 steps=3 envs=2 discount=0.5 cursor=2"
    out = dump_of(shipped, op, " ".join([axes, given, *values]))
    slots = out["slots"]
    assert set(slots) == set(range(8))
    last = np.array([0, 1, 4, 7, 4, 7, 0, 7])[slots]
    reward = np.array([1, np.inf, 12, 56, 16, 96, np.nan, 128])
    np.testing.assert_array_equal(out["reward"], reward[slots])
    assert list(out["discounts"]) == list(np.array([2, 2, 1, 0, 2, 0, 1, 0])[slots] / 4)
    for name in "obs", "action", "next_obs", "terminated", "truncated":
        rows = slots if name in ("obs", "action") else last
        assert out[name].tobytes() == out[f"ring_{name}"][rows].tobytes()


@pytest.mark.parametrize("op", ["replay_sample", "replay_sample_prioritized"])
def test_one_step_has_the_same_bits_whatever_its_other_axes(shipped, op):
    plain = dump_of(shipped, op, "capacity=999")
    other = dump_of(shipped, op, "capacity=999 steps=1 envs=7 discount=0.5 cursor=3 episode=2")
    assert "discounts" not in other and "weights" not in other
    assert all(other[name].tobytes() == array.tobytes() for name, array in plain.items())


def test_weights_are_the_usual_ones_over_the_batchs_largest(shipped):
    out = dump_of(shipped, "replay_sample_prioritized", "capacity=999 beta=0.4")
    usual = (999 * out["probabilities"].astype(float)) ** -0.4
    np.testing.assert_allclose(out["weights"], usual / usual.max(), rtol=1e-6)
    assert out["weights"].max() == 1 > 2 * out["weights"].min()


def test_a_probe_shows_the_low_bits_of_a_uniform_draw(shipped):
    case = "capacity=1m batch=32k obs_size=1 action_size=1 obs_type=u8"
    assert shipped.one(f"check replay_sample/forty_bits {case}")["status"] == "pass"
    result = shipped.one(f"check replay_sample/forty_bits {case} head=device", status=1)
    assert result["detail"].startswith("on a probe's inputs, slots[")


@pytest.mark.parametrize("variant", ["short_draws", "closed_intervals"])
def test_ties_show_the_low_bits_of_a_point(shipped, variant):
    line = f"check replay_sample_prioritized/{variant} capacity=5000 batch=2"
    assert shipped.one(line)["status"] == "pass"
    assert shipped.one(f"{line} values=ties", status=1)["detail"].startswith("slots[")


@pytest.mark.parametrize(
    ("case", "traffic"),
    [
        ("replay_sample size=1", 100 * (166 + 8) + 166),
        ("replay_sample size=1 steps=3", 100 * (166 + 8 + 4) + 166),
        ("replay_sample size=0 head=device", 100 * (166 + 8)),
        ("replay_sample_prioritized values=zero", 100 * (166 + 12)),
        # The slots, one update, and one priority and its parent each way.
        ("replay_prioritize size=1", 100 * 8 + 4 + 2 * (4 + 8)),
    ],
)
def test_a_slot_that_repeats_is_read_once(shipped, case, traffic):
    assert shipped.one(f"check {case} capacity=1000 batch=100")["bytes"] == traffic


def test_a_benchmark_counts_the_batch_and_not_the_ring(shipped):
    results = shipped.json("bench replay_append replay_sample capacity=1k,64k batch=16")
    transition = 4 * (2 * 17 + 6 + 1) + 2
    assert {(r["op"], r["bytes"], r["workspace_bytes"]) for r in results} == {
        ("replay_append", 16 * 2 * transition, 0),
        ("replay_sample", 16 * (2 * transition + 8), 0),
    }


@pytest.mark.parametrize("place", PLACES)
def test_thousands_of_mixed_calls_match_a_plain_model(place):
    rings = run_program(place, "replay_compose")
    assert len(rings) == 8
    assert {ring["filled"] == ring["capacity"] for ring in rings} == {True, False}
    for ring in rings:
        assert ring["calls"] == 2000
        assert ring["replays"] == (40 if ring["head"] and place[1] == "gpu" else 0)


def chi_square_score(counts, weights):
    """The statistic as a standard normal score, by Wilson and Hilferty's cube root."""
    scale = sum(counts) / sum(weights)
    cells = [(n, w * scale) for n, w in zip(counts, weights, strict=True) if w]
    statistic = sum((n - expected) ** 2 / expected for n, expected in cells)
    variance = 2 / (9 * (len(cells) - 1))
    return ((statistic / (len(cells) - 1)) ** (1 / 3) - 1 + variance) / math.sqrt(variance)


@pytest.mark.parametrize("place", PLACES)
def test_draws_follow_their_distribution(place):
    histograms = run_program(place, "replay_histograms")
    assert len(histograms) == 6
    for histogram in histograms:
        counts, weights = zip(*histogram["slots"], strict=True)
        assert [n > 0 for n in counts] == [w > 0 for w in weights]
        score = chi_square_score(counts, weights)
        # Strata make a batch more even than independent draws, which is their purpose.
        if histogram["prioritized"] and histogram["batch"] > 1:
            assert score < 0
        else:
            assert abs(score) < 3.5
        tilted = [w * (1.2 if slot % 2 else 0.8) for slot, w in enumerate(weights)]
        assert chi_square_score(counts, tilted) > 10, "the test cannot see a bias"


@pytest.mark.gpu
def test_the_gpu_variants_pass_the_edge_cases(gpu):
    results = gpu.json("check replay --require-gpu")
    for result in results:
        params = result["params"]
        declines = result["variant"] == "memcpy" and (
            params["head"] == "device" or params["priority"] == "largest"
        )
        assert result["status"] == ("skip" if declines else "pass"), result
    assert {(r["op"], r["variant"]) for r in results} == {
        *TUNED.items(),
        *((op, "naive") for op in OPS),
        ("replay_append", "memcpy"),
    }
    assert {r["workspace_bytes"] for r in results if r["status"] == "pass"} == {0}


@pytest.mark.gpu
def test_the_extreme_knobs_pass_them_too(gpu):
    knobs = "delta.pairs=0,8192 delta.blocks=1,1024 descent.warps=1,4096"
    results = gpu.json(f"check replay/delta replay/descent {knobs}")
    assert {r["status"] for r in results} == {"pass"}
