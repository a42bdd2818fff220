"""topk(sorted=False) may give its results in any order, and so may what is computed from them.

The wanted values are in sorted order, and a kernel's outputs are brought into it to be judged.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from ._operators import name_of
from ._tape import Step, Tape

_REORDERS = ("sort", "topk", "scatter", "index_put", "index_add", "index_copy", "cum")


@dataclass
class FreeOrder:
    """The outputs that share one such order, along `dim`."""

    names: list[str]
    dim: int
    key: str  # the one that shows the order
    want: Tensor  # of the key
    among: Tensor | None  # what the key points to, if it holds the indices

    def _ranks(self, key: Tensor) -> Tensor:
        if self.among is None:
            return key.double().argsort(dim=self.dim, stable=True)
        indices = key.long().clamp(0, self.among.shape[self.dim] - 1)
        indices, order = indices.sort(self.dim)  # which settles the order of equal values
        values = self.among.gather(self.dim, indices)
        return order.gather(self.dim, values.argsort(dim=self.dim, stable=True))

    def restore(self, outputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        places = self._ranks(self.want).argsort(self.dim)
        order = self._ranks(outputs[self.key]).gather(self.dim, places)
        restored = dict(outputs)
        for name in self.names:
            output = outputs[name]
            index = order.view(*order.shape, *[1] * (output.dim() - order.dim()))
            restored[name] = output.gather(self.dim, index.expand(output.shape))
        return restored


def _followers(tape: Tape, topk: Step) -> list[str]:
    """The outputs that are computed from its results, and begin with their shape."""
    results = [view for view in topk.outputs if view]
    buffers, shape = {view.buffer for view in results}, results[0].shape
    for step in tape.steps:
        reorders = step.operator and name_of(step.operator).startswith(_REORDERS)
        if not reorders and any(view.buffer in buffers for view in step.reads()):
            buffers.update(view.buffer for view in step.outputs if view)
    return [
        name
        for name, view in tape.outputs.items()
        if view.buffer in buffers and view.shape[: len(shape)] == shape and view.dtype.itemsize > 1
    ]


def free_orders(
    tape: Tape, wants: Mapping[str, Tensor], among: Mapping[str, Tensor]
) -> list[FreeOrder]:
    """`among` has the values that each output of indices points to."""
    orders = []
    for topk in tape.unsorted:
        shape = topk.arguments["self"].shape
        names = _followers(tape, topk) if shape else []
        indices = [name for name in names if name in among and among[name].shape == shape]
        floats = [name for name in names if wants[name].is_floating_point()]
        for key in [name for name in indices + floats if wants[name].dim() == len(shape)][:1]:
            dim = topk.arguments["dim"] % len(shape)
            orders.append(FreeOrder(names, dim, key, wants[key], among.get(key)))
    return orders


def loosened(want: Tensor, error: Tensor, dim: int) -> Tensor:
    """An error that holds in any order, for a comparison of one element at a time."""
    reach = torch.maximum(want.amax(dim, True) - want, want - want.amin(dim, True))
    return (reach + 2 * error.amax(dim, True)).to(error.dtype).mul_(1.01).contiguous()
