"""Derives a tolerance from a PyTorch reference. docs/tolerances.md explains the method.

expectation = derive(lambda t: {"y": t["x"].softmax(-1)}, {"x": x})
expectation.judge({"y": my_softmax(x)}).ratio  # above 1 fails
"""

from ._derive import derive, peak_bytes
from ._errors import CannotJudge, NotFinite
from ._expectation import Expectation, Judgement
from ._formulas import registered_rules, rule
from ._tape import Reference

__all__ = [
    "CannotJudge",
    "Expectation",
    "Judgement",
    "NotFinite",
    "Reference",
    "derive",
    "peak_bytes",
    "registered_rules",
    "rule",
]
