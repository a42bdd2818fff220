"""The cases that the pages quote, and the times that kzoo did not measure."""

from __future__ import annotations

import json
from pathlib import Path

from .runs import Case, Record, Refusal

SWIGLU = Case("swiglu_fwd", dict(rows=8192, cols=14336, dtype="bf16", layout="split"))
QUANT = SWIGLU.but("swiglu_quant", group=128)
SVD = Case("svd", dict(m=4096, n=4096, k=64, spectrum="slow", iters="auto", dtype="f32", batch=1))
HIGGS = Case("tree_histogram", dict(rows=11_000_000))
HISTOGRAM = HIGGS.but(columns=28, values="q31", skew="uniform", nodes=1, layout="row")
EPSILON = HISTOGRAM.but(rows=500_000, columns=2000)
ROUND = Case("tree_round", dict(rows=11_000_000, columns=28, depth=6, signal="sum"))
PULSES = Case("hs_pulses", dict(x_size=512, d_size=512, batch=64, pulse="stochastic"))
UPDATE = PULSES.but("hs_update", half_select=1, noise=0.3, track=1, model="constant")
APPEND = Case("replay_append", dict(batch=65536, obs_size=235, action_size=12, capacity=1_000_000))

# What peers/separate/tree_xgboost.py printed, in a file for each card.
XGBOOST = Path("results/published/xgboost")

# aihwkit's times in microseconds, all on this card. They include making the trains.
SEPARATE_CARD = "H200"
SEPARATE = [
    (UPDATE.but(batch=1), "aihwkit", 55),
    (UPDATE, "aihwkit", 124),
    (UPDATE.but(batch=1024), "aihwkit", 1997),
    (UPDATE.but(x_size=4096, d_size=4096, batch=1), "aihwkit", 184),
]
SEPARATE_NOTE = "† Measured separately, on the same model of card, and not verified by kzoo."


def pulses_for(update: Case) -> Case:
    return PULSES.but(**{axis: update.params[axis] for axis in PULSES.params})


def xgboost_result(case: Case, device: str) -> Record:
    """Empty if there is none. XGBoost keeps the bins in a layout of its own."""
    wanted = {axis: value for axis, value in case.params.items() if axis != "layout"}
    for path in sorted(XGBOOST.glob("*.jsonl")):
        try:
            for result in map(json.loads, path.read_bytes().splitlines()):
                same_case = result["op"] == case.op and wanted.items() <= result["params"].items()
                if same_case and result["device"] == device:
                    return {**result, "median_us": round(result["median_us"])}
        except (ValueError, KeyError, TypeError) as error:
            raise Refusal(f"{path} is not what tree_xgboost.py prints: {error}") from error
    return {}


def separate_times(case: Case, device: str) -> dict[str, float]:
    """None but on the model of card that they were measured on."""
    if xgboost := xgboost_result(case, device):
        return {"XGBoost": xgboost["median_us"]}
    if SEPARATE_CARD not in device.split():
        return {}
    return {name: time for measured, name, time in SEPARATE if measured == case}
