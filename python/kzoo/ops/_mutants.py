"""The faults of kzoo.tolerance, as mutants of any op in Python."""

from __future__ import annotations

import functools
from collections.abc import Callable

from .._trial import Trial
from .._variant import Bound, Unsupported
from ..tolerance.faults import FAULTS, Fault
from .base import IN, OUT, Op

# These round to 11 bits, which is no fault in a result that has no more.
LOWER_PRECISIONS = ("float16", "tf32")


def bind(op: Op, name: str, fault: Fault, t: Trial) -> Callable[[object], object]:
    axes = op.typed_axes(t.axes)
    buffers = op.signature(axes).buffers
    if name in LOWER_PRECISIONS and not any(
        b.access & OUT and b.dtype in ("float32", "float64") for b in buffers
    ):
        raise Unsupported("no output is precise enough for this to be a fault")
    reference = op.reference(axes, t.device)

    def run(_: object) -> object:
        inputs = {b.name: t.buffers[b.name].clone() for b in buffers if b.access & IN}
        wrong = fault.plant(reference, inputs)
        if wrong is None:
            raise Unsupported("this fault changes no output")
        return dict(wrong(inputs))

    return run


def add_mutants(op: Op) -> None:
    for name, fault in FAULTS.items():
        run = Bound(functools.partial(bind, op, name, fault), bind)
        op.add_variant(
            f"fault_{name}", run, role="mutant", idea=fault.idea, blocks=True, excused=True
        )
