"""The disturbances of one run. Each is uniform, with a variance of one before it is scaled."""

from __future__ import annotations

import math
import random

import torch
from torch import Tensor

from ._numbers import pieces

_ONE = torch.ones((), dtype=torch.float64, device="cpu")
_UNIT = math.sqrt(3) / 2.0**63


class Noise:
    """The draw for an element is a hash of its value. Equal values then get equal errors, as they
    do from rounding, and a sum of tied values does not average its errors away."""

    amplitude = 1.0

    def __init__(self, seed: int, run: int) -> None:
        self._key, self.run = f"{seed} {run}", run
        self.random = random.Random(0)

    def begin(self, step: int) -> None:
        """A step's draws do not depend on which other steps are run."""
        self.random.seed(f"{self._key} {step}")

    def _bits(self, values: Tensor) -> Tensor:
        # The first product fills the low bits of values that came from a narrow type.
        bits = (values * self.random.uniform(1, 2)).view(torch.int64)
        return bits.add_(self.random.getrandbits(62)).mul_(self.random.getrandbits(63) | 1)

    def draw(self, values: Tensor) -> Tensor:
        return self._bits(values).double().mul_(_UNIT * self.amplitude)

    def sign(self) -> float:
        """One draw for a whole tensor."""
        return self.random.choice((-1, 1)) * self.amplitude

    def scale(self, values: Tensor, relative: float) -> Tensor:
        """Disturbs a contiguous tensor in place. Zeros and infinities stay as they are."""
        for (piece,) in pieces(values):
            piece.mul_(torch.add(_ONE, self._bits(piece), alpha=relative * _UNIT * self.amplitude))
        return values

    def shift(self, values: Tensor, sigma: Tensor) -> Tensor:
        for piece, size in pieces(values, sigma):
            piece.addcmul_(self.draw(piece), size)
        return values

    def underflow(self, values: Tensor, floor: float) -> None:
        for (piece,) in pieces(values):
            piece.addcmul_(self.draw(piece), piece.abs().clamp_(max=floor))


class FarNoise(Noise):
    """Draws by position, so that two runs with opposite amplitudes mirror each other. One of the
    two then crosses any threshold that lies near."""

    def __init__(self, seed: int, run: int, amplitude: float) -> None:
        super().__init__(seed, run)
        self.amplitude = amplitude

    def _bits(self, values: Tensor) -> Tensor:
        generator = torch.Generator(values.device).manual_seed(self.random.getrandbits(63))
        bits = torch.empty(values.shape, dtype=torch.int64, device=values.device)
        return bits.random_(-(2**63), None, generator=generator)
