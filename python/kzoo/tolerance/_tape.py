"""A tape holds the operators that one call of a reference ran, so that they can be run again.

A tensor is a view of a buffer, as it is in PyTorch. So views need no steps, and a write through
one view is seen through all the others.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable

import torch
from torch import Tensor

from ._operators import invoke

if TYPE_CHECKING:
    from ._noise import Noise

Reference = Callable[[dict[str, Tensor]], Mapping[str, Tensor]]


@dataclass(eq=False)
class Buffer:
    dtype: torch.dtype  # never complex: such a buffer holds pairs
    device: torch.device
    size: int
    grain: torch.dtype  # the narrowest type that is known to hold its values
    initial: Tensor | None = None  # the flat values of an input, or of a tensor from outside
    varies: bool = False  # it may differ between two right kernels
    constant: bool = True  # it depends on no floating-point data
    choice: Choice | None = None


@dataclass(frozen=True)
class View:
    buffer: Buffer
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int
    conjugate: bool = False
    negated: bool = False

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def choice(self) -> Choice | None:
        """A view that shows an element twice cannot be turned back into the choice."""
        if self.buffer.choice is None:
            return None
        reach = 0
        for stride, size in sorted(zip(self.stride, self.shape)):
            if size > 1 and stride <= reach:
                return None
            reach += stride * (size - 1)
        return self.buffer.choice

    def of(self, flat: Tensor) -> Tensor:
        tensor = flat.as_strided(self.shape, self.stride, self.offset)
        tensor = tensor.conj() if self.conjugate else tensor
        return torch._neg_view(tensor) if self.negated else tensor


@dataclass(frozen=True)
class Choice:
    """Says that a buffer holds the indices that argmax, topk or the like chose."""

    among: View
    dim: int | None  # None if the indices count through all of `among`
    indices: View
    copies: tuple[tuple[View, View], ...] = ()  # from `indices` to this buffer: source and target


@dataclass(frozen=True)
class Rule:
    """How to compute an operator in float64, and which errors a right kernel adds to it."""

    evaluate: Callable[[Call], Any]
    rounds: bool = True  # its result is rounded to its type
    excess: float = 0.0  # a further relative error, in working roundoffs
    smooth: bool = True  # small disturbances tell what larger ones would do
    selects: bool = False  # it only picks and moves values, so rounding may as well come after it
    sums: bool = False  # it keeps a σ for each element of its result


@dataclass(eq=False)
class Step:
    operator: Any  # one that writes into none of its arguments
    rule: Rule | str  # or why there is none
    arguments: dict[str, Any]  # by their names in the schema, with a View for each tensor
    outputs: list[View | None]
    overwrites: bool = False  # the outputs are views of buffers that already exist
    exact: bool = False  # it is known to have rounded nothing
    stored: torch.dtype | None = None  # a narrower type, to which its result may be rounded
    tf32: bool = False
    as_float32: bool = False  # it is written in float64, which a kernel need not use
    disturbed: bool = False  # some argument varies
    narrow: bool = False  # every floating-point argument fits in 16 bits
    memo: dict[Any, Any] = field(default_factory=dict)  # what its rule keeps between runs

    def reads(self) -> Iterator[View]:
        for value in self.arguments.values():
            for item in value if isinstance(value, (list, tuple)) else (value,):
                if isinstance(item, View):
                    yield item

    @property
    def dtype(self) -> torch.dtype:
        """The type in which a kernel computes it."""
        return torch.float32 if self.as_float32 else next(v.dtype for v in self.outputs if v)


@dataclass
class Tape:
    steps: list[Step] = field(default_factory=list)
    outputs: dict[str, View] = field(default_factory=dict)
    leaks: bool = False  # a number that varies went into Python, so this tape fits one run only
    remarks: set[str] = field(default_factory=set)
    unsorted: list[Step] = field(default_factory=list)  # each topk whose order is free
    deciders: list[View] = field(default_factory=list)  # they vary, but set a shape or a branch
    chosen: dict[View, Tensor] = field(default_factory=dict)  # each choice's indices, as written


@dataclass
class Call:
    """A step in one run. Its arguments are in float64, and the clean run has no noise."""

    step: Step
    arguments: dict[str, Any]
    noise: Noise | None
    remarks: set[str]

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    def run(self, /, **changes: Any) -> Any:
        return invoke(self.step.operator, {**self.arguments, **changes})
