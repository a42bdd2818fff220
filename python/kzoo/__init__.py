"""Verifies and times kernels against a reference in PyTorch, with a tolerance that is derived.

kzoo.check(kernel, reference, x, w)
kzoo.bench(kernel, reference, x, w).median_us

`kzoo.op` and `kzoo.variant` declare what `kzoo bench --load FILE.py` verifies and times.
"""

from typing import TYPE_CHECKING, Any

from ._trial import Trial
from ._variant import Knob, Unsupported, optional, variant
from ._winners import winners
from .call.api import bench, check
from .call.result import Result, Unverified, Wrong
from .ops.declaration import Axis, Input
from .ops.function import op

if TYPE_CHECKING:
    from .tolerance import rule
else:

    def rule(operator: Any) -> Any:
        """Registers a function that computes `operator` with plain PyTorch operators.

        This stands for kzoo.tolerance.rule, which cannot be imported without PyTorch.
        """
        from . import tolerance

        return tolerance.rule(operator)


__all__ = [
    "Axis",
    "Input",
    "Knob",
    "Result",
    "Trial",
    "Unsupported",
    "Unverified",
    "Wrong",
    "bench",
    "check",
    "op",
    "optional",
    "rule",
    "variant",
    "winners",
]
