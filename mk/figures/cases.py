"""The cases that the pages quote, and the times that kzoo did not measure."""

from __future__ import annotations

from .runs import Case

SWIGLU = Case("swiglu_fwd", dict(rows=8192, cols=14336, dtype="bf16", layout="split"))
SVD = Case("svd", dict(m=4096, n=4096, k=64, spectrum="slow", iters="auto"))
HIGGS = Case("tree_histogram", dict(rows=11_000_000))
HISTOGRAM = HIGGS.but(columns=28, values="q31", skew="uniform", nodes=1, layout="row")
EPSILON = HISTOGRAM.but(rows=500_000, columns=2000)
PULSES = Case("hs_pulses", dict(x_size=512, d_size=512, batch=64, pulse="stochastic"))
UPDATE = PULSES.but("hs_update", half_select=1, noise=0.3, track=1, model="constant")
APPEND = Case("replay_append", dict(batch=65536, obs_size=235, action_size=12, capacity=1_000_000))

# Other projects' times in microseconds, all on this card. docs/tree.md and docs/hs.md say what
# they cover: aihwkit's include making the trains.
SEPARATE_CARD = "H200"
SEPARATE = [
    (HISTOGRAM, "XGBoost", 1072),
    (HISTOGRAM.but(layout="column"), "XGBoost", 1072),
    (EPSILON, "XGBoost", 3257),
    (EPSILON.but(layout="column"), "XGBoost", 3257),
    (UPDATE.but(batch=1), "aihwkit", 55),
    (UPDATE, "aihwkit", 124),
    (UPDATE.but(batch=1024), "aihwkit", 1997),
    (UPDATE.but(x_size=4096, d_size=4096, batch=1), "aihwkit", 184),
]
SEPARATE_NOTE = f"† Measured separately, on an {SEPARATE_CARD}, and not by kzoo."


def pulses_for(update: Case) -> Case:
    return PULSES.but(**{axis: update.params[axis] for axis in PULSES.params})


def separate_times(case: Case, device: str) -> dict[str, float]:
    """None but on the model of card that they were measured on."""
    if SEPARATE_CARD not in device.split():
        return {}
    return {name: time for measured, name, time in SEPARATE if measured == case}
