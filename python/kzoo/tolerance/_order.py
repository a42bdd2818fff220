"""topk(sorted=False) may give its results in any order, and so may what is computed from them.

The wanted values are in sorted order, and a kernel's outputs are brought into it to be judged.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from ._operators import name_of
from ._tape import Step, Tape, View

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


def _dependents(tape: Tape, topk: Step, stops: tuple[str, ...]) -> dict[str, View]:
    buffers = {view.buffer for view in topk.outputs if view}
    for step in tape.steps:
        is_stop = step.operator and name_of(step.operator).startswith(stops)
        if not is_stop and any(view.buffer in buffers for view in step.reads()):
            buffers.update(view.buffer for view in step.outputs if view)
    return {name: view for name, view in tape.outputs.items() if view.buffer in buffers}


def free_unsorted(tape: Tape) -> None:
    """The order is free only if every output that depends on it can be brought into another. A
    gradient cannot, since it pairs each place with a weight."""
    for step in tape.steps:
        if not step.operator or name_of(step.operator) != "topk" or step.arguments["sorted"]:
            continue
        shape = next(view.shape for view in step.outputs if view)
        outputs = _dependents(tape, step, _REORDERS)
        follow = all(
            view.shape[: len(shape)] == shape and view.dtype.itemsize > 1
            for view in outputs.values()
        )
        has_key = any(
            view.shape == shape and (view.dtype.is_floating_point or view.choice)
            for view in outputs.values()
        )
        if shape and follow and has_key and outputs == _dependents(tape, step, ()):
            step.arguments["sorted"] = True  # so that the runs agree
            tape.unsorted.append(step)


def free_orders(
    tape: Tape, wants: Mapping[str, Tensor], among: Mapping[str, Tensor]
) -> list[FreeOrder]:
    """`among` has the values that each output of indices points to."""
    orders = []
    for topk in tape.unsorted:
        shape = topk.arguments["self"].shape
        names = list(_dependents(tape, topk, ()))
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
