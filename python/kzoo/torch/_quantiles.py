"""Cut points that part each column of features into bins of about equal weight."""

from __future__ import annotations

import torch
from torch import Tensor

from ._tree_operators import CUTS

SAMPLE = 2**18  # rows: a bin then holds about 1,000, so its share is right within about 3%
AT_ONCE = 2**24  # elements, which bounds the memory that sorting takes
LARGEST = torch.finfo(torch.float32).max


def find_cuts(features: Tensor, weights: Tensor | None, bins: int) -> Tensor:
    """[columns, CUTS], from features of [columns, rows]. The last of too few cuts is repeated."""
    rows = features.shape[1]
    weights = features.new_ones(rows) if weights is None else weights
    if rows > SAMPLE:
        # One row of each stretch, drawn on the CPU, so that every device finds the same cuts.
        generator = torch.Generator().manual_seed(0)
        draws = torch.rand(SAMPLE, generator=generator, dtype=torch.float64, device="cpu")
        stretches = torch.arange(SAMPLE, device=features.device) + draws.to(features.device)
        chosen = (stretches * (rows / SAMPLE)).long().clamp(max=rows - 1)
        features, weights = features[:, chosen], weights[chosen]
    parts = features.split(max(AT_ONCE // len(weights), 1))
    return torch.cat([cuts_of(part, weights, bins) for part in parts])


def cuts_of(features: Tensor, weights: Tensor, bins: int) -> Tensor:
    counted = features.clamp(-LARGEST, LARGEST).where(weights > 0, torch.nan)
    values, order = counted.nan_to_num(torch.inf).sort()
    present = values < torch.inf
    steps = torch.arange(1, CUTS + 1, device=values.device).clamp(max=bins - 1)
    # In integers, so that the sums are the same in any order.
    whole = (weights / weights.max() * 2**24).ceil().long()
    below = (whole[order] * present).cumsum(1)
    by_weight = torch.searchsorted(below, below[:, -1:] * steps // bins, right=True)
    # A column with few values gets a bin for each, however rare it is.
    ranks = ((values != values.roll(1, 1)) & present).cumsum(1)
    by_rank = torch.searchsorted(ranks, (steps + 1).repeat(len(values), 1))
    places = torch.where(ranks[:, -1:] <= bins, by_rank, by_weight)
    last = (present.sum(1, keepdim=True) - 1).clamp(min=0)
    return values.gather(1, places.minimum(last)).clamp(max=LARGEST)
