"""SwiGLU under torch.compile, which fuses it into one kernel that works in float32.

Each shape is compiled for itself, which gives the fastest code and takes seconds a case. The
outputs are returned, since compiled code allocates its own.
"""

import kzoo

kzoo.optional("torch")

import torch
import torch._dynamo

# A suite has more shapes than PyTorch would compile for.
torch._dynamo.config.cache_size_limit = torch._dynamo.config.accumulated_cache_size_limit = 1 << 20


@torch.compile(dynamic=False, fullgraph=True)
def fused_forward(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (torch.nn.functional.silu(a.float()) * b).to(a.dtype)


@torch.compile(dynamic=False, fullgraph=True)
def fused_backward(
    dc: torch.Tensor, a: torch.Tensor, b: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    gate, incoming = a.float(), dc.float()
    s = torch.sigmoid(gate)
    da = incoming * b * s * (1 + gate * (1 - s))
    return da.to(a.dtype), (incoming * (gate * s)).to(a.dtype)


@kzoo.variant("swiglu_fwd", name="compile", arrays="torch", role="peer")
def forward(t: kzoo.Trial) -> dict[str, torch.Tensor]:
    """torch.compile, for this very shape"""
    return {"c": fused_forward(t.a, t.b)}


@kzoo.variant("swiglu_bwd", name="compile", arrays="torch", role="peer")
def backward(t: kzoo.Trial) -> dict[str, torch.Tensor]:
    """torch.compile, for this very shape"""
    da, db = fused_backward(t.dc, t.a, t.b)
    return {"da": da, "db": db}
