"""Among equal values, topk, kthvalue, median and an unstable sort may point to any."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from ._tape import Call

_TURNS = 10  # the ordinary runs after the first two


def unordered(call: Call) -> Any:
    """The first run takes the lowest indices first and the second the highest, as most kernels do.
    The others rotate each group of equal values."""
    values, indices = call.run()
    x, dim = call["self"], call["dim"]
    if not call.noise or not x.dim() or not values.numel():
        return values, indices
    chosen = values if values.dim() == x.dim() else values.unsqueeze(dim)
    x, chosen = (_ordered(t.movedim(dim, -1)) for t in (x, chosen))
    ranked, order = _candidates(x, chosen)
    start = torch.searchsorted(ranked, chosen)
    size = torch.searchsorted(ranked, chosen, right=True) - start
    own, by = chosen.sort(stable=True)
    group = torch.searchsorted(own, chosen)
    nth = by.argsort() - group  # among the equal ones that are chosen
    if call.noise.run == 1:
        nth = size - 1 - nth
    elif call.noise.run:
        nth = (nth + _rotation(group, size, call.noise.run - 2)) % size
    call.step.memo["tied"] = call.step.memo.get("tied") or bool((size > 1).any())
    return values, order.gather(-1, start + nth).movedim(-1, dim).reshape(indices.shape)


def _rotation(group: Tensor, size: Tensor, turn: int) -> Tensor:
    """A whole round of turns puts each value in each place, which chance would not. Each round
    starts anywhere, so that a sum over many groups meets many combinations."""
    generator = torch.Generator(group.device).manual_seed(0)
    bits = torch.randint(1 << 62, group.shape, generator=generator, device=group.device)
    start = bits.gather(-1, group) >> 4 * (turn // size)
    return start + turn * size.clamp(min=_TURNS) // _TURNS


def _ordered(x: Tensor) -> Tensor:
    """As searchsorted needs it. A sort puts NaN last."""
    x = x.nan_to_num(math.inf, math.inf, -math.inf) if x.is_floating_point() else x.long()
    return x.contiguous()


def _candidates(x: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """In stable order, with their indices. A few of a long row are chosen, so few are sorted."""
    between = (x >= chosen.amin(-1, keepdim=True)) & (x <= chosen.amax(-1, keepdim=True))
    places = between.byte().topk(int(between.sum(-1).max())).indices.sort().values
    ranked, order = x.gather(-1, places).sort(stable=True)
    return ranked, places.gather(-1, order)
