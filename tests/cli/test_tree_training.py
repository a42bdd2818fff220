"""The ops that train trees: what they refuse, their ordinary edges, and the script for XGBoost."""

import json
import subprocess
import sys

import pytest
from arrays import inputs, np, refusal

from harness import ROOT


def floats(*values):
    return np.array(values, np.float32)


REFUSED = [
    ("tree_round", {"labels": floats(0, 1, np.nan)}, "labels[2] is nan, but must be finite"),
    ("tree_round loss=squared", {"labels": floats(5, -np.inf)}, "labels[1] is -inf"),
    ("tree_round", {"labels": floats(1, -1)}, "labels[1] is -1, but must be from 0 to 1"),
    ("tree_round", {"weights": floats(0, 1, 1, -0.5)}, "weights[3] is -0.5"),
    ("tree_round", {"weights": floats(np.inf, 1)}, "weights[0] is inf"),
    ("tree_round", {"scores": floats(0, np.nan)}, "scores[1] is nan"),
    ("tree_bin", {"cuts": floats([1, 1, 2], [1, 3, 2])}, "cuts[1, 2] is 2, which is out of order"),
    ("tree_bin", {"cuts": floats([1, np.nan])}, "cuts[0, 1] is NaN"),
    ("tree_grow bin_count=4", {"bins": np.array([[0, 4]], "u1")}, "bins[0, 1] is 4"),
    (
        "tree_grow",
        {"bins": np.array([[0, 4]], "u1"), "packed": np.zeros((2, 16), "u1")},
        "packed[1, 0] is 0, which is not what tree_pack makes of bins",
    ),
    ("tree_split", {"exponents": np.array([0, 128], "i4")}, "exponents[1] is 128"),
    ("tree_split", {"histogram": np.full((1, 1, 3, 2), 2**62)}, "histogram[0, 0, 1, 0] brings"),
    ("tree_round depth=17", {}, "16"),
    ("tree_split lambda=-1", {}, "lambda"),
    ("tree_grow bin_count=1", {}, "bin_count"),
]


@pytest.mark.parametrize(("line", "arrays", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_bad_input_is_refused_with_its_position(kzoo, line, arrays, cause):
    assert cause in refusal(kzoo, f"check {line} {inputs(kzoo, **arrays)}")


@pytest.mark.parametrize(
    ("axes", "leaves"),
    [
        ("rows=20000 columns=14", 64),
        ("rows=500 depth=0", 1),
        ("rows=1 min_child_weight=0", 1),
        ("rows=500 skew=total", 1),
        ("rows=500 missing=1", 1),
        ("rows=500 gamma=1e9", 1),
        ("rows=500 bin_count=2 columns=1 missing=0.5", 2),
        ("rows=3001 loss=squared range=vast", 1),
    ],
)
def test_a_round_reports_its_leaves(kzoo, axes, leaves):
    assert kzoo.one(f"check tree_round {axes}")["metrics"] == {"leaves": leaves}


def buffers_of(kzoo, op, axes, **arrays):
    kzoo.run(f"check {op}/cpu {axes} --dump out {inputs(kzoo, **arrays)}")
    return {path.stem: np.load(path) for path in (kzoo.folder / "out" / op / "cpu").iterdir()}


def test_a_split_that_is_worked_out_by_hand(kzoo):
    """Both columns are the same, and so are thresholds 0 and 1. The last bin is the missing one."""
    column = [[-8, 4], [0, 0], [6, 2], [2, 2], [-4, 4]]
    histogram, exponents = np.array([[column, column]]), np.array([1, 2], "i4")
    got = buffers_of(kzoo, "tree_split", "", histogram=histogram, exponents=exponents)
    assert got["split_columns"] == [0] and got["masks"].tolist() == [[0b10001] + [0] * 7]
    assert got["child_sums"].tolist() == [[[-12, 8], [8, 4]]]
    assert got["gains"] == [6**2 / (2 + 1) + 4**2 / (1 + 1) - 2**2 / (3 + 1)]


def test_bins_are_those_of_a_sorted_search(kzoo):
    got = buffers_of(kzoo, "tree_bin", "rows=2000 columns=1 range=boundary missing=0.1")
    (values,), (cuts,) = got["features"], got["cuts"]
    want = np.where(np.isnan(values), 255, np.searchsorted(cuts, values, side="right"))
    assert (got["bins"][0] == want).all() and {254, 255} <= set(want)


def test_the_script_stores_xgboosts_time_for_the_same_tree_as_unverified(shipped):
    pytest.importorskip("xgboost")
    axes = ["rows=3000", "columns=6", "missing=0.1"]
    script = [sys.executable, ROOT / "peers/separate/tree_xgboost.py", "--kzoo", shipped.program]
    words = [*script, *axes, "--device", "cpu", "--depths", "7"]
    subprocess.run(words, env={**shipped.env, "OMP_NUM_THREADS": "1"}, check=True)
    ours = shipped.one("check tree_round depth=7", *axes)
    (row,) = shipped.sql("SELECT * FROM results WHERE variant = 'xgboost'")
    assert row["status"] == "unverified" and row["median_us"] > 0
    assert [json.loads(row[key]) for key in ("params", "metrics")] == [
        ours["params"],
        ours["metrics"],
    ]


@pytest.mark.gpu
@pytest.mark.parametrize(("rows", "columns", "depth"), [(1_000_000, 3, 6), (50_000, 100, 10)])
def test_a_rounds_workspace_is_24_bytes_a_row_and_two_levels(gpu, rows, columns, depth):
    histograms = (2 ** (depth - 1) + 2 ** (depth - 2)) * columns * 256 * 16
    for result in gpu.json(f"check tree_round rows={rows} columns={columns} depth={depth}"):
        assert 0 < result["workspace_bytes"] <= 24 * rows + histograms, result["variant"]


@pytest.mark.gpu
def test_the_tree_is_the_same_whichever_nodes_count_as_large(gpu):
    case = "rows=200001 columns=40 depth=11 bin_count=32 missing=0.1"
    results = gpu.json(f"check tree_round/fused {case} fused.large_from=1,300,65536")
    assert [result["status"] for result in results] == ["pass"] * 3
