"""New weights for a call's modules, since the ones and zeros of a fresh layer hide their terms.

A kernel may rightly have packed or folded its weights. So none changes if it has a tensor that
could have been made from them, and the kernel is made anew for them, without what it has cached.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch

from ..ops.base import Tensors
from .changes import widened
from .effects import has_same_bits
from .hard import Probe
from .payload import WEIGHT, WEIGHTS, Call, Place, Shared
from .varying import Varier, without_repeats


def is_constant(tensor: Any) -> bool:
    """Of several floats; or of one, if it is 0 or 1."""
    if not tensor.is_floating_point() or not tensor.numel():
        return False
    low, high = map(float, widened(tensor).aminmax())
    return low == high and (tensor.numel() > 1 or low in (0, 1))


class NewWeights:
    """`values` are the regions', `kernels` the kernel's tensors, and `read` the regions that the
    reference computes with."""

    def __init__(
        self, call: Call, values: Sequence[Any], kernels: Collection[Place], read: Collection[int]
    ) -> None:
        self.call, self.values = call, values
        self.shared = [
            one
            for one in call.shared
            if one.place.region in read and self.may_change(one.place)
            if any(place in kernels for place in (one.place, *(c.place for c in one.copies)))
        ]
        changing = {one.place.region for one in self.shared}
        copies = {copy.place for one in self.shared for copy in one.copies}
        steady = [values[i] for i in read if i not in changing]
        self.unexplained = [
            place
            for place in kernels
            if self.shared and place.region not in read and place not in copies
            if self.may_be_derived(place, steady)
        ]
        if self.unexplained:
            self.shared = []

    def may_change(self, place: Place) -> bool:
        """A buffer that is not constant is a table, which a kernel may work out itself. A single
        number hides nothing unless it is 0 or 1, and a kernel may have taken it out."""
        own = place.view(self.values[place.region])
        if self.call.regions[place.region].role != WEIGHT or "mask" in place.name.lower():
            return False
        return is_constant(own) or (place.is_parameter and own.numel() > 1)

    def may_be_derived(self, place: Place, steady: Sequence[Any]) -> bool:
        own = self.values[place.region]
        is_counter = own.numel() == 1 and not own.is_floating_point()
        if place in self.call.overwritten or own.dtype == torch.bool:
            return False
        return (
            bool(own.numel())
            and not is_counter
            and not any(
                (own.dtype, own.shape) == (other.dtype, other.shape) and has_same_bits(own, other)
                for other in steady
            )
        )

    def name(self, place: Place) -> str:
        return self.call.regions[place.region].name

    def make(self, own: Tensors, evaluate: Callable[[Tensors], Tensors], seed: int) -> Probe | None:
        if not self.shared:
            return None
        own = {
            **own,
            **{self.name(one.place): self.values[one.place.region] for one in self.shared},
        }
        # A constant's new values follow from its name, so those that might be mixed up get none.
        places = [
            (self.name(one.place), one.place if one.is_sure else one.place._replace(name=""))
            for one in self.shared
        ]
        varier = Varier(own, places, (), (), self.call.device, evaluate, self.call.domains)
        new = varier.draw(seed)
        values: dict[str, Any] = {}
        for one in self.shared:
            name = self.name(one.place)
            if not has_same_bits(new[name].cpu(), own[name]):
                values[name] = new[name]
                self.pass_on(one, values)
        return Probe(WEIGHTS, values, {}, {}) if values else None

    def pass_on(self, one: Shared, values: dict[str, Any]) -> None:
        weight = one.place.view(values[self.name(one.place)])
        for place, is_transposed in one.copies:
            region = values.setdefault(self.name(place), self.values[place.region].clone())
            shaped = (weight.T if is_transposed else weight).reshape(place.shape)
            target = without_repeats(place.view(region))
            target.copy_(shaped[tuple(map(slice, target.shape))])
