"""The structures that a tensor may have, and for each a change of its values that keeps it."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import torch

# SHRINK changes only magnitudes, SWAP only places, and MOVE both.
SHRINK, SWAP, MOVE, RELABEL, REDRAW = range(5)
MOST_FIELDS, LEAST_RECORDS = 8, 16  # of a table whose columns may each have a meaning


class Draws:
    """Each depends on the seed and its size alone, so related tensors move together."""

    def __init__(self, seed: int, device: str) -> None:
        self.seed, self.device = seed, device

    def generator(self, size: int) -> Any:
        return torch.Generator(self.device).manual_seed((self.seed + size) % 2**64)

    def number(self, low: float, high: float) -> float:
        return low + (high - low) * float(self.uniform(torch.Size([1])))

    def uniform(self, shape: Any) -> Any:
        generator = self.generator(shape.numel())
        return torch.rand(shape, generator=generator, dtype=torch.float32, device=self.device)

    def cycle(self, size: int) -> Any:
        """A permutation with one cycle, which leaves only a constant as it was."""
        order = torch.randperm(size, generator=self.generator(size), device=self.device)
        return torch.empty_like(order).scatter_(0, order, order.roll(1))

    def shuffled(self, x: Any, dim: int = 0) -> Any:
        return x.index_select(dim, self.cycle(x.shape[dim]))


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


def has_order(x: Any, dim: int) -> bool:
    """It is sorted along `dim`, or one field is nowhere above another, as in a table of boxes."""
    size = x.shape[dim]
    if size <= MOST_FIELDS and x.numel() >= size * LEAST_RECORDS:
        pairs = itertools.permutations(x.unbind(dim), 2)
        return any((a <= b).all() and a.any() and not torch.equal(a, b) for a, b in pairs)
    return is_sorted(x.movedim(dim, -1)) and not torch.equal(x.select(dim, 0), x.select(dim, -1))


def repeats_along(x: Any, dim: int) -> tuple[int, int]:
    """The run and the period that `repeat_interleave` and `repeat` made, as in the tables of a
    rotary embedding. Without repeats they are 1 and the size."""
    size, others = x.shape[dim], [d for d in range(x.dim()) if d != dim]
    bits = x.abs().float().view(torch.int32)
    sums = bits.sum(others) if others else bits  # exact, so equal slices have equal sums
    is_first = sums == sums[0]
    run = int(is_first.byte().argmin())
    if not run or size % run or not (sums.view(-1, run) == sums[::run, None]).all():
        run = 1
    again = is_first.nonzero()[:, 0]
    periods = again[(again > run) & (again % run == 0) & (size % again.clamp(min=1) == 0)].tolist()
    return run, next((p for p in periods if torch.equal(sums[p:], sums[:-p])), size)


def order_along(x: Any, dim: int, draws: Draws) -> Any:
    run, period = repeats_along(x, dim)
    places = torch.arange(x.shape[dim], device=x.device).view(-1, period // run, run)
    return draws.shuffled(places, 1).view(-1)


def swapped(x: Any, draws: Draws) -> Any:
    """Along each dimension in turn, so that a row stays a row, and a diagonal a diagonal."""
    for dim in range(x.dim()):
        if x.shape[dim] > 1 and not has_order(x, dim):
            x = x.index_select(dim, order_along(x, dim, draws))
    return x


def swapped_around_zeros(x: Any, draws: Draws) -> Any:
    """Zeros stay where they are, as a mask or padding would have them."""
    new = swapped(x, draws)
    return torch.where((x == 0) | (new == 0), x, new)


def change_measurements(x: Any, step: int, draws: Draws) -> Any:
    new = x if step == SWAP else shrink(x, step, draws)
    if step <= MOVE:
        return new if step == SHRINK else swapped_around_zeros(new, draws)
    live = x != 0
    if step == REDRAW:
        new[live] = (x[live].min() + (x[live].max() - x[live].min()) * draws.uniform(x.shape))[live]
    else:
        new[live] = draws.shuffled(new[live])
    return new


def change_constant(x: Any, step: int, draws: Draws) -> Any:
    """Ones and zeros hide the terms that they are in. Zeros become positive, as a variance must be,
    and stay below the ones. Any other whole number on its own may be a count."""
    value = float(x.reshape(-1)[0])
    is_count = x.numel() == 1 and value.is_integer() and value not in (0, 1)
    if step < (RELABEL if is_count else MOVE):
        return x
    share = 0.4 * draws.uniform(x.shape).to(x.dtype)
    return x * (0.5 + share) if value else 0.05 + share


def keep(x: Any, step: int, draws: Draws) -> Any:
    return x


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
    if step >= MOVE and x.all():  # and so it is symmetric
        x = draws.shuffled(draws.shuffled(x, -1), -2)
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
            is_noisy = step >= RELABEL or bool(y.min() == y.max())
            if step >= SWAP:
                new = swapped(y, draws)
                y = torch.where(y.isinf() | new.isinf() | (y == 0) | (new == 0), y, new)
            y = y * draws.number(0.4, 0.7) + is_noisy * 2 * draws.uniform(y.shape)
            return y - y.logsumexp(dim, keepdim=True)

        if is_positive and is_small and is_near(x.sum(dim), 1, dtype):
            return lambda y, step, draws: logarithms(y.log(), step, draws).exp()
        if is_negative and is_near(x.logsumexp(dim), 0, dtype):
            return logarithms
        if is_small and is_near(x.square().sum(dim), 1, dtype):
            return lambda y, step, draws: swapped(y, draws) if step >= SWAP else y
    return None


# ---- Indices, offsets, counts and masks ----


def change_offsets(x: Any, step: int, draws: Draws) -> Any:
    """Sorted rows keep their ends, and the gaps between their elements."""
    if step < SWAP:
        return x
    gaps = draws.shuffled(x.diff(), -1)
    new = torch.cat([x[..., :1], x[..., :1] + gaps.cumsum(-1)], -1)
    if step >= REDRAW and torch.equal(new, x):
        drawn = change_labels(x.reshape(-1), step, draws).view(x.shape)
        new = drawn.sort(-1, descending=bool((gaps <= 0).all())).values
        new[..., 0], new[..., -1] = x[..., 0], x[..., -1]
    return new


def with_rows_moved(x: Any, dims: int, draws: Draws) -> Any:
    """Along the first dimension in which they differ, if that is among the first `dims`."""
    moved = (draws.shuffled(x, dim) for dim in range(dims))
    return next((new for new in moved if not torch.equal(new, x)), x)


def change_labels(x: Any, step: int, draws: Draws) -> Any:
    """Only values that it holds appear in it, so indices stay valid. Rows first stay whole, and
    then still keep their repeats. A lone negative value marks padding, and is no label."""
    if step < SWAP or x.dim() == 0:
        return x
    x = with_rows_moved(x, x.dim(), draws)
    if step < RELABEL:
        return x
    labels, places = x.unique(return_inverse=True)
    first = int(len(labels) > 1 and labels[0] < 0 <= labels[1])
    if len(labels) - first < 2:
        return x
    rows = x.sort(-1).values
    if step >= REDRAW and (x.dim() == 1 or (rows[..., 1:] == rows[..., :-1]).any()):
        drawn = first + (draws.uniform(x.shape) * (len(labels) - first)).long()
        return labels[torch.where(places < first, places, drawn.clamp_(max=len(labels) - 1))]
    return torch.cat([labels[:first], draws.shuffled(labels[first:])])[places]


def follows_position(mask: Any) -> bool:
    """Whether its matrices are such as a kernel works out itself: causal, banded or in blocks."""
    if mask.dim() < 2 or min(mask.shape[-2:]) < 2:
        return False
    is_triangular = mask.shape[-1] == mask.shape[-2] and any(
        not m.triu(1).any() or not m.tril(-1).any() for m in (mask, ~mask)
    )
    return (
        is_triangular
        or is_sorted(mask.mT)
        or torch.equal(mask, mask.mT)
        or torch.equal(mask[..., 1:, 1:], mask[..., :-1, :-1])
        or torch.equal(mask[..., ::2, :], mask[..., 1::2, :])
    )


def change_mask(x: Any, step: int, draws: Draws) -> Any:
    """Of two values. Until the last step, each row is one that it had, or has the same counts."""
    if step >= REDRAW:
        return torch.where(draws.uniform(x.shape) < 0.3, x.max(), x)
    if step >= RELABEL:
        return draws.shuffled(x, -1)
    if step < SWAP:
        return x
    mask = x == x.max()
    is_prefix = is_sorted(mask)
    return with_rows_moved(x, x.dim() - (2 if follows_position(mask) else is_prefix), draws)


# ---- Choosing ----


def widened(x: Any) -> Any:
    if x.is_floating_point():
        return x if x.dtype == torch.float64 else x.float()
    return x.long()


def is_marker(x: Any, dtype: Any) -> Any:
    """Infinities, NaNs and a wide type's extremes stand for something, and so stay."""
    if not dtype.is_floating_point:
        return torch.zeros_like(x, dtype=torch.bool)
    return ~(x.abs() <= torch.finfo(dtype).max / (2 if dtype.itemsize > 1 else 1))


def inside(tensor: Any, domain: tuple[float, float]) -> Any:
    """For each element. The ends are taken as the tensor's type holds them, and markers pass."""
    x = widened(tensor)
    ends = torch.tensor(domain, dtype=torch.float64)
    if tensor.is_floating_point():
        ends = torch.where(
            ends.abs() < torch.finfo(tensor.dtype).max, ends.to(tensor.dtype).double(), ends
        )
    low, high = ends.tolist()
    return ((x >= low) & (x <= high)) | is_marker(x, tensor.dtype)


def is_within(tensor: Any, domain: tuple[float, float]) -> bool:
    return bool(inside(tensor, domain).all())


def choose_change(x: Any, dtype: Any) -> Change:
    """`x` is widened, and has zeros in the place of markers."""
    low, high = x.min(), x.max()
    is_long_sorted = x.numel() > 2 and is_sorted(x)
    if dtype.is_floating_point and low == high:
        normalised = change_of_normalised(x, dtype) if x.numel() > 1 else None
        return normalised or change_constant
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
