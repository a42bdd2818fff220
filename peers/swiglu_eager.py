"""SwiGLU in eager PyTorch: a kernel for each operation, with the last writing the output.

What passes from one kernel to the next is rounded to the storage type.
"""

import kzoo

kzoo.optional("torch")

import torch
from torch.nn.functional import silu

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def holds_limit(t: kzoo.Trial) -> bool:
    limit = torch.tensor(t.limit, dtype=torch.float32)
    if limit.to(TYPES[t.dtype]).float() != limit:
        raise kzoo.Unsupported("would round the limit to the storage type")
    return True


def halves(t: kzoo.Trial, first: str, second: str, both: str) -> tuple[torch.Tensor, torch.Tensor]:
    if t.layout == "interleaved":
        return t.buffers[both][:, 0::2], t.buffers[both][:, 1::2]
    return t.buffers[first], t.buffers[second]


def clamped(t: kzoo.Trial, a: torch.Tensor, b: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    if t.limit:
        a, b = a.clamp(max=t.limit), b.clamp(-t.limit, t.limit)
    return a, b + 1 if t.plus_one else b


@kzoo.variant(
    "swiglu_fwd",
    name="eager",
    arrays="torch",
    role="peer",
    all_forms=True,
    precision="storage",
    supports=holds_limit,
)
def forward(t: kzoo.Trial) -> None:
    """PyTorch's silu and mul"""
    gate, linear = clamped(t, *halves(t, "a", "b", "ab"))
    torch.mul(silu(gate) if t.alpha == 1 else gate * torch.sigmoid(t.alpha * gate), linear, out=t.c)


@kzoo.variant(
    "swiglu_bwd",
    name="eager",
    arrays="torch",
    role="peer",
    all_forms=True,
    precision="storage",
    supports=holds_limit,
)
def backward(t: kzoo.Trial) -> None:
    """the kernels that autograd runs, and silu again"""
    (a, b), (da, db) = halves(t, "a", "b", "ab"), halves(t, "da", "db", "dab")
    # All of these come before the outputs, which may lie over `a` and `b`.
    gate, linear = clamped(t, a, b)
    z = gate if t.alpha == 1 else t.alpha * gate
    swished, swished_gradient = silu(z) if t.alpha == 1 else gate * torch.sigmoid(z), t.dc * linear
    masks = [(da, a > t.limit), (db, b.abs() > t.limit)] if t.limit else []
    torch.ops.aten.silu_backward.grad_input(swished_gradient, z, grad_input=da)
    torch.mul(t.dc, swished, out=db)
    for gradient, mask in masks:
        gradient.masked_fill_(mask, 0)
