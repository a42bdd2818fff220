"""An op's edge cases, from its benchmark's. The harness adds sizes past 2^8 and 2^16."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .base import Axes
from .declaration import LARGEST_SIZE, DeclaredAxis
from .inputs import VALUES

Case = dict[str, Any]

ALONE = (1, 2, 33, 127)  # each size in turn, beside small ones
MULTIPLES = (2, 4, 8, 16, 32, 64, 128, 256)  # that a reference may insist on
ODD_ELEMENTS = 2**13  # the product of the odd sizes that get the hard values
TILE, SMALLEST_SIDE = 128, 8
MOST_BYTES = 4 << 20  # unless the fixed axes alone make a case heavy
# Of operators: fewer than the first may come from one operator's way with some shape.
LEAST_LOOP, QUICK_STEPS = 8, 2000
HARD = "values=" + ",".join(VALUES)


def row_of(case: Axes) -> str:
    return " ".join(f"{name}={value}" for name, value in case.items())


class Edges:
    def __init__(
        self, axes: Sequence[DeclaredAxis], default: Axes, weigh: Callable[[Axes], float]
    ) -> None:
        """A weight is in bytes, and infinite for a case that the op refuses."""
        self.axes, self.default, self.weigh_whole = axes, default, weigh
        self.sizes = [axis for axis in axes if axis.is_size]
        self.small = [3 + 2 * (i % 4) for i in range(len(self.sizes))]
        self.heaviest = math.inf

    def weigh(self, case: Case) -> float:
        return self.weigh_whole({**self.default, **case})

    def is_good(self, case: Case) -> bool:
        return self.weigh(case) < self.heaviest

    def lighten(self, side: int, sizes_at: Callable[[int], list[int]]) -> list[int]:
        """Many cases have these sizes, so they are halved until those are quick."""
        while side > SMALLEST_SIDE:
            case = self.near(sizes_at(side), {})
            if case is not None and self.weigh(case) * 8 <= self.heaviest:
                break
            side //= 2
        return sizes_at(side)

    def near(self, wishes: Sequence[int], others: Case) -> Case | None:
        """A case with these sizes; or, since a constraint may want them round or equal, with as
        many of them as it allows."""
        rounded = [[-(-size // m) * m for size in wishes] for m in MULTIPLES]
        equal = [[max(sizes, default=1)] * len(wishes) for sizes in (wishes, *rounded)]
        listed = [min(axis.values) for axis in self.sizes]
        candidates = [
            {**{a.name: a.nearest(size) for a, size in zip(self.sizes, sizes)}, **others}
            for sizes in (wishes, *(s for pair in zip(equal, rounded) for s in pair), listed)
        ]
        case = next(filter(self.is_good, candidates), None)
        if case is None or case is candidates[0]:
            return case
        for axis in 2 * self.sizes:  # one size may hold another up
            wish = candidates[0][axis.name]
            sizes = sorted({c[axis.name] for c in candidates}, key=lambda size: abs(size - wish))
            closer = [{**case, axis.name: size} for size in sizes[: sizes.index(case[axis.name])]]
            case = next(filter(self.is_good, closer), case)
        return case

    def alone(self, index: int, size: int) -> list[int]:
        return [size if i == index else small for i, small in enumerate(self.small)]

    def loop_limits(self, count_steps: Callable[[Axes], int]) -> dict[str, int]:
        """For each size that the reference loops over, the largest that is quick to try."""
        limits = {}
        for i, axis in enumerate(self.sizes):
            short, long = (self.near(self.alone(i, size), {}) for size in ALONE[-2:])
            if not short or not long or axis.record.max < LARGEST_SIZE:
                continue
            more = count_steps({**self.default, **long}) - count_steps({**self.default, **short})
            further = long[axis.name] - short[axis.name]
            if more >= LEAST_LOOP and further > 0:
                limits[axis.name] = max(
                    QUICK_STEPS * further // more, long[axis.name], *axis.values
                )
        return limits

    def rows(self) -> list[str]:
        count, small = len(self.sizes), self.small
        self.heaviest = max(MOST_BYTES, 16 * self.weigh(self.near([1] * count, {}) or {}))
        side = min(int(ODD_ELEMENTS ** (1 / max(count, 1))), 1021)
        odd = self.lighten(side, lambda side: [(side | 1) + 2 * (i % 2) for i in range(count)])
        tiled = self.lighten(TILE, lambda side: [side] * count)

        wishes: list[tuple[Sequence[int], Case, str]] = [([1] * count, {}, ""), (small, {}, "")]
        for i, axis in enumerate(self.sizes):
            wishes += [(self.alone(i, size), {}, "") for size in ALONE]
            real = self.alone(i, max(axis.values))
            wishes.append((real, {}, HARD if i == count - 1 else ""))
        wishes += [(odd, {}, HARD), (odd, {}, "offset=1,3"), (tiled, {}, HARD)]
        wishes.append((tiled, {}, "offset=1"))
        for axis in self.axes:
            for value in () if axis.is_size else axis.values:
                if value != self.default[axis.name]:
                    other = {axis.name: value}
                    wishes += [([1] * count, other, ""), (odd, other, HARD), (tiled, other, "")]
        cases = [(self.near(sizes, others), rest) for sizes, others, rest in wishes]
        rows = [f"{row_of(case)} {rest}".strip() for case, rest in cases if case is not None]
        return list(dict.fromkeys(rows))
