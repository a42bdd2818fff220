"""SwiGLU in eager PyTorch: a kernel for each operation, with the last writing the output.

What passes from one kernel to the next is rounded to the storage type.
"""

import kzoo

kzoo.optional("torch")

import torch
from torch.nn.functional import silu


@kzoo.variant("swiglu_fwd", name="eager", arrays="torch", role="peer", precision="storage")
def forward(t: kzoo.Trial) -> None:
    """PyTorch's silu and mul"""
    torch.mul(silu(t.a), t.b, out=t.c)


@kzoo.variant("swiglu_bwd", name="eager", arrays="torch", role="peer", precision="storage")
def backward(t: kzoo.Trial) -> None:
    """the kernels that autograd runs, and silu again"""
    # Both come before the outputs, which may lie over `a` and `b`.
    gate, gate_gradient = silu(t.a), t.dc * t.b
    torch.ops.aten.silu_backward.grad_input(gate_gradient, t.a, grad_input=t.da)
    torch.mul(t.dc, gate, out=t.db)
