"""New inputs, made from the caller's.

Nothing says what a kernel may assume of its inputs, so they change as little as will change every
output. Each step below does more than the one before. The first keeps signs, zeros, ties, order and
range, and leaves indices and masks alone. A set counts only if the reference takes it as it took
the caller's.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ..ops.base import Tensors
from .payload import Place

SHRINK, SHUFFLE, REORDER, RELABEL, REDRAW = STEPS = range(5)
MOST_RELATED = 8  # the tensors whose order with each other is kept


class Draws:
    """Each depends on the seed and its size alone, so related tensors move together."""

    def __init__(self, seed: int, device: str) -> None:
        self.seed, self.device = seed, device

    def generator(self, size: int) -> Any:
        return torch.Generator(self.device).manual_seed(self.seed + size)

    def number(self, low: float, high: float) -> float:
        return low + (high - low) * float(self.uniform(torch.Size([1])))

    def uniform(self, shape: Any) -> Any:
        generator = self.generator(shape.numel())
        return torch.rand(shape, generator=generator, dtype=torch.float32, device=self.device)

    def shuffled(self, x: Any, dim: int = 0) -> Any:
        """Never in the order that it had."""
        size = x.shape[dim]
        order = torch.randperm(size, generator=self.generator(size), device=self.device)
        return x.index_select(dim, order.roll(1) if is_sorted(order) else order)


def is_sorted(x: Any) -> bool:
    """Along its rows, either way."""
    if x.dim() == 0 or x.shape[-1] < 2:
        return False
    return bool((x[..., 1:] >= x[..., :-1]).all() or (x[..., 1:] <= x[..., :-1]).all())


def is_near(x: Any, value: float, dtype: Any) -> bool:
    return bool(((x - value).abs() <= max(1e-4, 4 * torch.finfo(dtype).eps)).all())


Change = Callable[[Any, int, Draws], Any]


# ---- Measurements ----


def shrink(x: Any, step: int, draws: Draws) -> Any:
    """Moves each magnitude towards the least, and the more the smaller it is."""
    size = x.abs()
    least, mean = size.masked_fill(size == 0, torch.inf).min(), size.mean()
    above = (size - least).clamp_(min=0)
    factor = (above / (above + mean)).mul_(draws.number(0.2, 0.3)).add_(draws.number(0.4, 0.6))
    return above.mul_(factor).add_(least).mul_(x.sign())


def change_measurements(x: Any, step: int, draws: Draws) -> Any:
    """Zeros stay where they are, as a mask or padding would have them."""
    new, live = shrink(x, step, draws), x != 0
    if step >= REDRAW:
        new[live] = (x[live].min() + (x[live].max() - x[live].min()) * draws.uniform(x.shape))[live]
    elif step >= SHUFFLE:
        new[live] = draws.shuffled(new[live])
    return new


def change_constant(x: Any, step: int, draws: Draws) -> Any:
    """A whole number may be a count or a mask."""
    first = RELABEL if bool((x == x.round()).all()) else SHUFFLE
    return x * draws.number(0.5, 0.9) if step >= first else x


def change_sorted(x: Any, step: int, draws: Draws) -> Any:
    """Each row keeps its ends until nothing else is left, as a distribution function must."""
    low, high = x.amin(-1, keepdim=True), x.amax(-1, keepdim=True)
    share = ((x - low) / (high - low)).nan_to_num_(0)
    new = low + (high - low) * (share - draws.number(0.3, 0.7) * share * (1 - share))
    new = torch.where((x == high) | (x == 0) | (new.sign() != x.sign()), x, new)
    if not is_sorted(new):
        new = x
    return shrink(new, step, draws) if step >= RELABEL else new


def change_matrix(x: Any, step: int, draws: Draws) -> Any:
    """Moves a symmetric or triangular one towards its diagonal, which keeps it definite."""
    new, diagonal = x * draws.number(0.5, 0.8), x.diagonal(0, -2, -1)
    is_unit = step < RELABEL and bool((diagonal == 1).all())
    new.diagonal(0, -2, -1).copy_(diagonal * (1 if is_unit else draws.number(0.8, 0.95)))
    return new


def change_of_normalised(x: Any, dtype: Any) -> Change | None:
    """For probabilities, their logarithms and unit vectors, along some dimension or over all."""
    is_positive, is_negative = bool(x.min() >= 0), bool(x.max() <= 0)
    is_small = bool(x.abs().max() <= 1)
    dims = [(d,) for d in reversed(range(x.dim())) if x.shape[d] > 1]
    for dim in [*dims, tuple(range(x.dim()))]:

        def logarithms(y: Any, step: int, draws: Draws, dim: Any = dim) -> Any:
            y = y * draws.number(0.4, 0.7) + (step >= SHUFFLE) * 2 * draws.uniform(y.shape)
            return y - y.logsumexp(dim, keepdim=True)

        if is_positive and is_small and is_near(x.sum(dim), 1, dtype):
            return lambda y, step, draws: logarithms(y.log(), step, draws).exp()
        if is_negative and is_near(x.logsumexp(dim), 0, dtype):
            return logarithms
        if is_small and is_near(x.square().sum(dim), 1, dtype):
            along = max(dim, key=lambda d: x.shape[d])
            return lambda y, step, draws: draws.shuffled(y, along) if step >= SHUFFLE else y
    return None


# ---- Indices, offsets, counts and masks ----


def change_offsets(x: Any, step: int, draws: Draws) -> Any:
    """Sorted rows keep their ends, and the gaps between their elements."""
    if step < REORDER:
        return x
    gaps = draws.shuffled(x.diff(), -1)
    new = torch.cat([x[..., :1], x[..., :1] + gaps.cumsum(-1)], -1)
    if step >= REDRAW and torch.equal(new, x):
        drawn = change_labels(x.reshape(-1), step, draws).view(x.shape)
        new = drawn.sort(-1, descending=bool((gaps <= 0).all())).values
        new[..., 0], new[..., -1] = x[..., 0], x[..., -1]
    return new


def change_labels(x: Any, step: int, draws: Draws) -> Any:
    """Only values that it holds appear in it, so indices stay valid. Rows first stay whole, and
    then still keep their repeats. A lone negative value marks padding, and is no label."""
    if step < REORDER or x.dim() == 0:
        return x
    x = draws.shuffled(x)
    labels, places = x.unique(return_inverse=True)
    first = int(len(labels) > 1 and labels[0] < 0 <= labels[1])
    if step < RELABEL or len(labels) - first < 2:
        return x
    rows = x.sort(-1).values
    if step >= REDRAW and (x.dim() == 1 or (rows[..., 1:] == rows[..., :-1]).any()):
        drawn = first + (draws.uniform(x.shape) * (len(labels) - first)).long()
        return labels[torch.where(places < first, places, drawn.clamp_(max=len(labels) - 1))]
    return torch.cat([labels[:first], draws.shuffled(labels[first:])])[places]


def change_mask(x: Any, step: int, draws: Draws) -> Any:
    """Of two values. Until the last step, each row is one that it had, or has the same counts."""
    if step >= REDRAW:
        return torch.where(draws.uniform(x.shape) < 0.3, x.max(), x)
    if step >= RELABEL:
        return draws.shuffled(x, -1)
    is_prefix = x.dim() == 1 and is_sorted(x)
    return draws.shuffled(x) if step >= REORDER and not is_prefix else x


# ---- One tensor ----


def widened(x: Any) -> Any:
    if x.is_floating_point():
        return x if x.dtype == torch.float64 else x.float()
    return x.long()


def is_marker(x: Any, dtype: Any) -> Any:
    """Infinities, NaNs and a wide type's extremes stand for something, and so stay."""
    if not dtype.is_floating_point:
        return torch.zeros_like(x, dtype=torch.bool)
    return ~(x.abs() <= torch.finfo(dtype).max / (2 if dtype.itemsize > 1 else 1))


def choose_change(x: Any, dtype: Any) -> Change:
    """`x` is widened, and has zeros in the place of markers."""
    low, high = x.min(), x.max()
    is_long_sorted = x.numel() > 2 and is_sorted(x)
    if dtype.is_floating_point and low == high:
        return change_constant
    if not dtype.is_floating_point or bool((x == x.round()).all()):
        if x.dim() and low != high and bool(((x == low) | (x == high)).all()):
            return change_mask
        return change_offsets if is_long_sorted else change_labels
    normalised = change_of_normalised(x, dtype)
    if normalised:
        return normalised
    if x.dim() > 1 and x.shape[-1] == x.shape[-2] > 1:
        is_symmetric = is_near((x - x.mT) / x.abs().max(), 0, dtype)
        if is_symmetric or not x.tril(-1).any() or not x.triu(1).any():
            return change_matrix
    return change_sorted if is_long_sorted and x.numel() > 4 else change_measurements


def without_repeats(view: Any) -> Any:
    """An expanded tensor has one element where it shows many."""
    return view[tuple(slice(0, 1) if stride == 0 else slice(None) for stride in view.stride())]


class Varied:
    def __init__(self, region: str, place: Place, inputs: Tensors) -> None:
        self.region, self.place = region, place
        own = self.view(inputs)
        x = widened(own)
        self.change = choose_change(x.masked_fill(is_marker(x, own.dtype), 0), own.dtype)
        # A kernel may count on values that a narrower type holds.
        narrower = [t for t in (torch.bfloat16, torch.float16) if own.is_floating_point()]
        narrower = narrower if own.itemsize > 2 else []
        self.grain = next((t for t in narrower if torch.equal(x.to(t).to(x.dtype), x)), own.dtype)

    def view(self, inputs: Tensors) -> Any:
        return without_repeats(self.place.view(inputs[self.region]))

    def apply(self, own: Tensors, new: Tensors, step: int, draws: Draws) -> None:
        view = self.view(new)
        x = widened(self.view(own))
        markers = is_marker(x, view.dtype)
        changed = widened(self.change(x.masked_fill(markers, 0), step, draws).to(self.grain))
        if self.change is not change_sorted or not has_more_ties(changed, x):
            view.copy_(torch.where(markers, x, changed))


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


def is_finite(x: Any) -> bool:
    return bool(widened(x).isfinite().all())


class Varier:
    """`own` is on the CPU. `evaluate` runs the reference, on inputs that are on the device."""

    def __init__(
        self,
        own: Tensors,
        places: Sequence[tuple[str, Place]],
        cotangents: Sequence[str],
        device: str,
        evaluate: Callable[[Tensors], Tensors],
    ) -> None:
        self.own, self.cotangents, self.device, self.evaluate = own, cotangents, device, evaluate
        inputs = self.on_device()
        self.varied = [Varied(name, place, inputs) for name, place in places if all(place.shape)]
        floats = [one for one in self.varied if inputs[one.region].is_floating_point()]
        self.orders = [
            (a, b)
            for a, b in itertools.permutations(floats[:MOST_RELATED], 2)
            if a.view(inputs).shape == b.view(inputs).shape and is_below(a, b, inputs)
        ]
        outputs = evaluate(inputs)
        self.shapes = {name: output.shape for name, output in outputs.items()}
        self.wanted = sum(output.numel() > 0 for output in outputs.values())
        self.step, self.changed = SHRINK, 0
        for step in STEPS if all(map(is_finite, outputs.values())) else ():
            found = self.attempt(inputs, step, Draws(0, device))[1]
            changed = sum(differs(found[name], outputs[name]) for name in found)
            if changed > self.changed:
                self.step, self.changed = step, changed
            if changed == self.wanted:
                break

    def on_device(self) -> dict[str, Any]:
        return {name: values.to(self.device) for name, values in self.own.items()}

    def changes_outputs(self) -> bool:
        return self.changed > 0 or self.wanted == 0

    def admitted(self, inputs: Tensors) -> Tensors:
        """The reference's outputs, or none if these inputs are outside its domain."""
        if not all(is_below(a, b, inputs) for a, b in self.orders):
            return {}
        try:
            outputs = self.evaluate(inputs)
        except (MemoryError, torch.cuda.OutOfMemoryError):
            raise
        except Exception:
            return {}
        same = all(output.shape == self.shapes[name] for name, output in outputs.items())
        return outputs if same and all(map(is_finite, outputs.values())) else {}

    def bears(self, altered: Sequence[str], inputs: Tensors) -> bool:
        """Whether these regions may have other values than `draw` gave them."""
        for name in set(altered) - set(self.cotangents):
            changes = {one.change for one in self.varied if one.region == name}
            grains = {one.grain for one in self.varied if one.region == name}
            if changes != {change_measurements} or grains != {inputs[name].dtype}:
                return False
        return bool(self.admitted({name: t.to(self.device) for name, t in inputs.items()}))

    def vary(self, own: Tensors, some: Sequence[Varied], step: int, draws: Draws) -> dict[str, Any]:
        new = {**own, **{name: own[name].clone() for name in {one.region for one in some}}}
        for one in some:
            one.apply(own, new, step, draws)
        return new

    def attempt(self, own: Tensors, step: int, draws: Draws) -> tuple[Tensors, Mapping[str, Any]]:
        """If not all tensors can change, as many as can."""
        inputs: Tensors = self.vary(own, self.varied, step, draws)
        outputs = self.admitted(inputs)
        if outputs:
            return inputs, outputs
        inputs, kept = own, list[Varied]()
        for one in self.varied if len(self.varied) > 1 else ():
            tried = self.vary(own, [*kept, one], step, draws)
            if found := self.admitted(tried):
                inputs, outputs, kept = tried, found, [*kept, one]
        return inputs, outputs

    def draw(self, seed: int) -> Tensors:
        own, draws = self.on_device(), Draws(seed, self.device)
        inputs = self.attempt(own, self.step, draws)[0]
        factor = -draws.number(0.5, 1)
        return {**inputs, **{name: own[name] * factor for name in self.cotangents}}


def is_below(a: Varied, b: Varied, inputs: Tensors) -> bool:
    return bool((widened(a.view(inputs)) <= widened(b.view(inputs))).all())
