"""New inputs, made from the caller's.

Nothing says what a kernel may assume of its inputs, so each changes as far as the structure that is
found in it allows: that is the step MOVE. The later steps give up structure, and are taken only if
an output would otherwise stay as it is. The earlier ones are for inputs on which the reference
refuses MOVE. A set counts only if the reference takes it as it took the caller's.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch

from ..ops.base import Tensors
from .changes import (
    MOVE,
    REDRAW,
    RELABEL,
    SHRINK,
    SWAP,
    Draws,
    change_constant,
    change_labels,
    change_mask,
    change_measurements,
    change_offsets,
    change_sorted,
    choose_change,
    is_marker,
    is_within,
    keep,
    widened,
)
from .effects import has_same_bits
from .payload import Place

MOST_RELATED = 8  # the tensors whose order with each other is kept


# ---- One tensor ----


def without_repeats(view: Any) -> Any:
    """An expanded tensor has one element where it shows many."""
    return view[tuple(slice(0, 1) if stride == 0 else slice(None) for stride in view.stride())]


def grain_of(own: Any) -> Any:
    """A kernel may count on values that a narrower type holds."""
    if not own.is_floating_point() or own.itemsize <= 2:
        return own.dtype
    narrower = torch.bfloat16, torch.float16
    return next((t for t in narrower if torch.equal(own.to(t).to(own.dtype), own)), own.dtype)


def shows_narrow_type(own: Any) -> bool:
    if not own.is_floating_point() or grain_of(own).itemsize > 2:
        return False
    return bool(own.itemsize <= 2 or (own.isfinite() & (own != 0) & (own != 1)).any())


class Varied:
    def __init__(self, region: str, place: Place, inputs: Tensors, is_read: bool) -> None:
        self.region, self.place, self.is_read = region, place, is_read
        own = self.view(inputs)
        x = widened(own)
        markers = is_marker(x, own.dtype)
        self.change = choose_change(x.masked_fill(markers, 0), own.dtype)
        if self.change is change_constant:
            if markers.any():  # zeros and infinities are a mask that is added
                self.change = change_mask if not (markers.all() or x.isnan().any()) else keep
            elif not is_read or "mask" in place.name.lower():
                self.change = (
                    keep  # a kernel may count on a clean workspace, or a mask's two values
                )
        self.grain = grain_of(own)

    def view(self, inputs: Tensors) -> Any:
        return without_repeats(self.place.view(inputs[self.region]))

    def apply(self, own: Tensors, new: Tensors, step: int, draws: Draws) -> None:
        view = self.view(new)
        x = widened(self.view(own))
        if self.change is change_mask and is_marker(x, view.dtype).any():
            view.copy_(change_mask(x, step, draws))
            return
        if self.change is change_constant and x.numel() > 1:  # two of one size must differ
            draws = Draws(draws.seed + zlib.crc32(self.place.name.encode()), draws.device)
        markers = is_marker(x, view.dtype)
        changed = widened(self.change(x.masked_fill(markers, 0), step, draws).to(self.grain))
        if self.change is change_constant and self.place.is_parameter and not x.any():
            changed = torch.where(draws.uniform(x.shape) < 0.5, -changed, changed)  # a bias
        if self.change is not change_sorted or not has_more_ties(changed, x):
            view.copy_(torch.where(markers, x, changed))

    def is_same(self, own: Tensors, new: Tensors) -> bool:
        return has_same_bits(self.view(own).contiguous(), self.view(new).contiguous())


def has_more_ties(new: Any, old: Any) -> bool:
    return bool((new.diff() == 0).sum() > (old.diff() == 0).sum())


# ---- A set of inputs ----


def differs(new: Any, old: Any) -> bool:
    """By more than any tolerance would hide."""
    if not old.is_floating_point():
        return not torch.equal(new, old)
    least = min(max(64 * torch.finfo(old.dtype).eps, 1e-3), 0.05)
    new, old = (widened(t).nan_to_num(0, 0, 0) for t in (new, old))
    return bool(old.numel() and (new - old).abs().max() > least * old.abs().max())


def non_finite(x: Any) -> set[str]:
    x = widened(x)
    return set(map(str, x[~x.isfinite()].nan_to_num(0, 1, -1).unique().tolist()))


class Varier:
    """`own` is on the CPU. `evaluate` runs the reference, on inputs that are on the device.
    `unread` are the regions that the reference was not seen to use."""

    def __init__(
        self,
        own: Tensors,
        places: Sequence[tuple[str, Place]],
        unread: Collection[str],
        cotangents: Sequence[str],
        device: str,
        evaluate: Callable[[Tensors], Tensors],
        domains: Mapping[Place, tuple[float, float]],
    ) -> None:
        self.domains = domains
        self.own, self.cotangents, self.device, self.evaluate = own, cotangents, device, evaluate
        inputs = self.on_device()
        self.varied = [
            Varied(name, place, inputs, name not in unread)
            for name, place in places
            if all(place.shape)
        ]
        floats = [one for one in self.varied if inputs[one.region].is_floating_point()]
        # Ones and zeros fit every type, so only the other inputs can show a narrower one.
        given = (t for name, t in inputs.items() if name not in cotangents)
        if not any(shows_narrow_type(t) for t in given):
            for one in floats:
                if one.change is change_constant:
                    one.grain = inputs[one.region].dtype
        self.orders = [
            (a, b)
            for a, b in itertools.permutations(floats[:MOST_RELATED], 2)
            if a.view(inputs).shape == b.view(inputs).shape and is_below(a, b, inputs)
            if not (change_constant in (a.change, b.change) and is_below(b, a, inputs))
        ]
        outputs = evaluate(inputs)
        self.shapes = {name: output.shape for name, output in outputs.items()}
        self.infinities = {name: non_finite(output) for name, output in outputs.items()}
        self.guides = [one for one in self.varied if self.is_guide(one, inputs, outputs)]
        wanted = [name for name, output in outputs.items() if output.numel()]
        steps = (SHRINK, MOVE) if self.guides else (MOVE, SHRINK)
        for step in *steps, RELABEL, REDRAW:
            new, found = self.attempt(inputs, step, Draws(0, device))
            same = [k for k in wanted if k not in found or not differs(found[k], outputs[k])]
            if step == steps[0] or len(same) < len(self.same_outputs):
                self.step = step
                self.same_outputs: list[str] = same
                self.same_inputs = [one for one in self.varied if one.is_same(inputs, new)]
            if not same:
                break
        self.changes_outputs = len(self.same_outputs) < len(wanted) or not wanted

    def is_guide(self, one: Varied, own: Tensors, outputs: Tensors) -> bool:
        """Indices or a mask that only the kernel uses describe the other inputs, such as the order
        of their elements, and would no longer be true of them once they had moved."""
        if one.is_read or one.change not in (change_labels, change_offsets, change_mask):
            return False
        new = self.vary(own, {one: MOVE}, Draws(0, self.device))
        if one.is_same(own, new):
            return False
        found = self.admitted({**new, **{name: own[name] for name in self.cotangents}})
        return bool(found) and not any(differs(found[name], outputs[name]) for name in found)

    def on_device(self) -> dict[str, Any]:
        return {name: values.to(self.device) for name, values in self.own.items()}

    def admitted(self, inputs: Tensors) -> Tensors:
        """The reference's outputs, or none if these inputs are outside its domain."""
        if not all(is_below(a, b, inputs) for a, b in self.orders):
            return {}
        for one in self.varied:
            if one.place in self.domains and not is_within(
                one.view(inputs), self.domains[one.place]
            ):
                return {}
        try:
            outputs = self.evaluate(inputs)
        except (MemoryError, torch.cuda.OutOfMemoryError):
            raise
        except Exception:
            return {}
        same = all(output.shape == self.shapes[name] for name, output in outputs.items())
        is_as_finite = all(non_finite(t) <= self.infinities[k] for k, t in outputs.items())
        return outputs if same and is_as_finite else {}

    def bears(self, altered: Sequence[str], inputs: Tensors) -> bool:
        """Whether these regions may have other values than `draw` gave them."""
        for name in set(altered) - set(self.cotangents):
            changes = {one.change for one in self.varied if one.region == name}
            grains = {one.grain for one in self.varied if one.region == name}
            if changes != {change_measurements} or grains != {inputs[name].dtype}:
                return False
        return bool(self.admitted({name: t.to(self.device) for name, t in inputs.items()}))

    def vary(self, own: Tensors, steps: Mapping[Varied, int], draws: Draws) -> Tensors:
        new = {**own, **{name: own[name].clone() for name in {one.region for one in steps}}}
        for one, step in steps.items():
            one.apply(own, new, step, draws)
        factor = -draws.number(0.5, 1)
        return {**new, **{name: own[name] * factor for name in self.cotangents}}

    def attempt(self, own: Tensors, step: int, draws: Draws) -> tuple[Tensors, Tensors]:
        """If not all tensors can take the step, each goes as far as it can."""
        kept: dict[Varied, int] = {}
        inputs: Tensors = own
        outputs: Tensors = {}

        def take(steps: Mapping[Varied, int]) -> bool:
            nonlocal inputs, outputs
            tried = self.vary(own, {**kept, **steps}, draws)
            if found := self.admitted(tried):
                inputs, outputs = tried, found
                kept.update(steps)
            return bool(found)

        if take(dict.fromkeys(self.varied, step)):
            return inputs, outputs
        if step > SWAP:
            take(dict.fromkeys(self.varied, SWAP))
        for one in self.varied:
            if not take({one: step}) and step > SHRINK and one not in kept:
                take({one: SHRINK})
        return inputs, outputs

    def draw(self, seed: int) -> Tensors:
        """Changes all but `same_inputs`, which were found with the seed 0."""
        own = self.on_device()
        for each in seed, seed // 2, 0:
            new = self.attempt(own, self.step, Draws(each, self.device))[0]
            if not any(one.is_same(own, new) for one in self.varied if one not in self.same_inputs):
                break
        return new


def is_below(a: Varied, b: Varied, inputs: Tensors) -> bool:
    return bool((widened(a.view(inputs)) <= widened(b.view(inputs))).all())
