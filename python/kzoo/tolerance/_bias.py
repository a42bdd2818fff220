"""Tests of the errors' signed mean, which find a bias that is too small to show in any element."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ._numbers import half_ulp, pieces, roundoff


def directed_rounding(
    got: Tensor, want: Tensor, sigma: Tensor, dtype: torch.dtype
) -> tuple[float, float]:
    """Whether results were rounded towards zero, or away from it, and not to the nearest. Gives a
    ratio to the limit, and the mean error in units of the last place.

    One rounded scale that many results share moves their mean as far, and is no fault. But its
    error is the same share of every result, whereas a last place is twice the share of 1.0 that it
    is of 1.99. So the errors must also rise with that share. Only those elements count whose last
    rounding is their main error, and has a nearest number to go to."""
    u, half = roundoff(dtype), half_ulp(want, dtype)
    nearest = want.to(dtype).double()
    distance = (nearest - want).abs()
    counts = (distance > 0) & (distance < half) & (sigma <= u / 2 * want.abs())
    counts &= want.abs() >= torch.finfo(dtype).tiny
    size = want[counts] * u
    if not size.numel():
        return 0.0, 0.0
    errors, places = (got - want)[counts] / size, half[counts] / size.abs()
    ties = nearest[counts].unique(return_counts=True)[1].double()  # they may share their errors
    centred = places - places.mean()
    figures = errors.mean(), places.mean(), (errors * centred).mean(), centred.square().mean()
    mean, place, covariance, variance, distinct = torch.stack(
        [*figures, ties.sum().square() / ties.square().sum()]
    ).tolist()
    if not variance:
        return 0.0, 0.0
    # Truncation gives a mean of 0.72 and a slope of 1. A right rounding's error has an RMS of 0.43.
    slope = covariance / variance * math.copysign(1, mean)
    of_slope = slope / max(0.5, 4 * 0.43 / math.sqrt(variance * distinct))
    of_mean = abs(mean) / (0.3 + 3 / math.sqrt(distinct))
    return max(0.0, min(of_mean, of_slope)), mean / place / 2


def excess_scale(got: Tensor, want: Tensor) -> Tensor:
    """By what share the integers are too large on the whole, and by what share they are off."""
    sums = torch.zeros(3, dtype=torch.float64, device=want.device)
    for piece, wanted in pieces(got, want):
        wanted = wanted.double()
        moved = (piece.double() - wanted).mul_(wanted)
        sums += torch.stack([moved.sum(), moved.abs().sum(), wanted.square().sum()])
    return sums[:2] / sums[2].clamp(min=1)


class ScaleLimits(NamedTuple):
    """Of `excess_scale`, for integers that were quantised from 16-bit intermediates. Each may be a
    step or two off, which would hide a scale of 128 in place of 127."""

    least: float
    most: float

    @staticmethod
    def of(runs: Sequence[Tensor], written: Tensor, want: Tensor) -> ScaleLimits:
        """There is room for the runs' scatter, for a rounded constant, which moves all elements
        as far as the runs move each, and for a few steps that no run took."""
        signed, unsigned = torch.stack(list(runs)).square().mean(0).sqrt().tolist()
        norm = math.sqrt(sum(float(x.double().square().sum()) for (x,) in pieces(want)))
        room = math.hypot(4 * signed, 1.1 * unsigned, 3 / max(norm, 1))
        own = float(excess_scale(written, want)[0])
        return ScaleLimits(min(own, 0) - room, max(own, 0) + room)
