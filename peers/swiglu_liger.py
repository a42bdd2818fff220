"""Liger Kernel's SwiGLU, below autograd. It is skipped where it would have to copy first.

Its forward pass rounds silu(a) to the storage type. Its backward pass stays in float32.
"""

import kzoo

kzoo.optional("torch", "triton", "liger_kernel")

import torch
from liger_kernel.ops.swiglu import swiglu_backward, swiglu_forward


def fits(t: kzoo.Trial) -> bool:
    if t.alpha != 1 or t.limit or t.plus_one:
        raise kzoo.Unsupported("does the plain form only")
    if t.layout != "split" or t.pad or t.stagger:
        raise kzoo.Unsupported("takes contiguous matrices only")
    if t.rows == 0 or not 1 <= t.cols <= 65536:
        raise kzoo.Unsupported("takes rows of 1 to 65,536 columns")
    return True


def fits_backward(t: kzoo.Trial) -> bool:
    if not t.inplace:
        raise kzoo.Unsupported("works in place only")
    return fits(t)


@kzoo.variant(
    "swiglu_fwd",
    name="liger",
    arrays="torch",
    device="gpu",
    role="peer",
    all_forms=True,
    supports=fits,
    precision="storage",
)
def forward(t: kzoo.Trial) -> dict[str, torch.Tensor]:
    """Liger Kernel"""
    return {"c": swiglu_forward(t.a, t.b)[2]}


@kzoo.variant(
    "swiglu_bwd",
    name="liger",
    arrays="torch",
    device="gpu",
    role="peer",
    all_forms=True,
    supports=fits_backward,
)
def backward(t: kzoo.Trial) -> None:
    """Liger Kernel"""
    swiglu_backward(t.a, t.b, t.dc)
