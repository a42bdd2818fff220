"""Variants for kzoo, written in Python. `kzoo bench --load FILE.py` verifies and times them.

@kzoo.variant("swiglu_fwd", arrays="torch", supports=lambda t: t.dtype == "f32")
def mine(t):
    torch.mul(torch.nn.functional.silu(t.a), t.b, out=t.c)
"""

from ._trial import Trial
from ._variant import Knob, Unsupported, optional, variant
from .ops.declaration import Axis, Input
from .ops.function import op

__all__ = ["Axis", "Input", "Knob", "Trial", "Unsupported", "op", "optional", "variant"]
