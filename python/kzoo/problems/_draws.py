"""Running a problem's own generators: repeatably, off the GPU, and with hard values for its draws.

A hard input is the problem's own with other random numbers in it. So a triangular matrix stays
triangular, probabilities still sum to one, and labels stay in their range.
"""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .._variant import Unsupported
from ..ops.inputs import fill

NORMAL = ("randn", "randn_like")
UNIFORM = ("rand", "rand_like")


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class HardDraws(TorchFunctionMode):  # type: ignore[misc]
    """Gives stock values in place of what these functions draw. `dtype` is the one in which the
    inputs will be stored, if that is not the one that they are drawn in."""

    def __init__(self, kind: str, seed: int, functions: Collection[str], dtype: Any = None) -> None:
        super().__init__()
        self.kind, self.seed, self.functions, self.dtype = kind, seed, functions, dtype
        self.count = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        # A draw with no dimensions is a setting, such as a scale.
        if getattr(func, "__name__", "") in self.functions and result.dim() > 0:
            stored = result.detach().to(self.dtype or result.dtype)
            self.fill(stored)
            result.detach().copy_(stored)
        return result

    def fill(self, tensor: Any) -> None:
        self.count += 1
        fill(tensor, self.kind, self.seed, f"draw{self.count}")

    def require_some(self) -> None:
        if not self.count:
            raise Unsupported("these would be the problem's own inputs again")
