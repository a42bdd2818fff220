"""Runs a reference on inputs that may be outside its domain, so that at worst it raises."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ..ops._trace import tensors_in
from ..ops._traffic import GATHERS, SCATTERS
from ..ops.base import Function, Tensors
from .effects import Effects, Mode
from .traits import ASSERTING

TAKES_INDICES = {*GATHERS, *SCATTERS} - {"tril", "triu", "masked_select", "searchsorted"}


def on_cpu(tensor: Any) -> Any:
    is_narrow = tensor.is_floating_point() and tensor.itemsize < 4
    return tensor.to("cpu", torch.float32 if is_narrow else tensor.dtype, copy=True)


class Restraint(Mode):
    """Ends a loop that does not converge. If `rehearses`, an operator that asserts on a GPU first
    runs on the CPU, where it raises an exception instead."""

    def __init__(self, most_steps: int, rehearses: bool) -> None:
        super().__init__()
        self.steps_left, self.rehearses = most_steps, rehearses

    def handle(self, func: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise RuntimeError("the reference takes far more steps than on the caller's inputs")
        name = func.overloadpacket.__name__.removesuffix("_")
        asserts = self.rehearses and (name in ASSERTING or name in TAKES_INDICES)
        if asserts and any(tensor.is_cuda for tensor in tensors_in((args, kwargs))):
            copies, keywords = tree_map_only(torch.Tensor, on_cpu, (args, kwargs))
            with contextlib.suppress(NotImplementedError):
                func(*copies, **keywords)
        return func(*args, **kwargs)


def restrained(effects: Effects) -> Callable[[Function, dict[str, Any]], Tensors]:
    """A way to run the reference whose effects on the caller's inputs these are."""
    most_steps, rehearses = 10 * len(effects.steps) + 1000, effects.traits.may_assert
    if not (effects.follows_values or rehearses):
        return lambda reference, inputs: reference(inputs)
    return lambda reference, inputs: Restraint(most_steps, rehearses).run(reference, inputs)
