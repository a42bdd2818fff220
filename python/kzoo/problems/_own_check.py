"""The check that a problem's own harness would make, to set beside kzoo's."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch

from ..ops.base import Tensors

CHUNK = 1 << 24  # elements, so that the temporaries stay small


class OwnCheck(NamedTuple):
    rule: str  # "kernelbench", "sol" or "flashinfer"
    atol: float = 1e-2
    rtol: float = 1e-2
    matched_ratio: float = 1.0
    error_cap: float = math.inf
    allows_negative_infinity: bool = False

    def are_close(self, got: Any, want: Any) -> Any:
        if self.rule == "kernelbench":  # whose allclose scales by the solution's output
            return torch.isclose(want, got, self.rtol, self.atol)
        error, size = (got.float() - want.float()).abs(), want.float().abs()
        if self.rule == "flashinfer":
            return (error <= self.atol) | (error <= self.rtol * size)
        return error <= self.atol + self.rtol * size

    def compare(self, got: Any, want: Any) -> tuple[bool, float, float]:
        """Whether one output passes, and its largest absolute and relative errors."""
        count, close, absolute, relative, nonzero = 0, 0, 0.0, 0.0, [False, False]
        for x, y in zip(got.reshape(-1).split(CHUNK), want.reshape(-1).split(CHUNK)):
            if self.allows_negative_infinity:
                kept = (x.float() != -math.inf) | (y.float() != -math.inf)
                x, y = x.float()[kept], y.float()[kept]
            if not x.numel():
                continue
            count, close = count + x.numel(), close + int(self.are_close(x, y).sum())
            x, y = x.float(), y.float()
            error = (x - y).abs_()
            if self.rule == "kernelbench":  # whose allclose takes equal infinities as close
                error.masked_fill_(x == y, 0)
            error.nan_to_num_(math.inf, math.inf)
            floor = self.atol if self.rule == "sol" else 0
            scaled = error / y.abs().nan_to_num_(1, 1).clamp_(min=max(floor, 1e-8))
            absolute = max(absolute, float(error.max()))
            relative = max(relative, float(scaled.max()))
            nonzero = [nonzero[0] or bool(x.any()), nonzero[1] or bool(y.any())]
        passes = close >= self.matched_ratio * count and absolute <= self.error_cap
        is_blank = self.rule == "sol" and nonzero == [False, True]
        return passes and math.isfinite(absolute) and not is_blank, absolute, relative

    def figures(self, got: Tensors, want: Tensors) -> dict[str, float]:
        passes, absolute, relative = zip(*(self.compare(got[name], want[name]) for name in want))
        return {
            "own_check": float(all(passes)),
            "own_max_abs_error": max(absolute),
            "own_max_rel_error": max(relative),
        }
