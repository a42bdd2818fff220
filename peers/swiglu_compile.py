"""SwiGLU under torch.compile, which fuses it into a kernel or two that work in float32.

Each shape is compiled for itself, which gives the fastest code and takes seconds a case. The
outputs are returned, since compiled code allocates its own.

Where Inductor declines a type, PyTorch runs all or part of a function eagerly, and at most warns.
That time would not be this peer's, so such a case is skipped.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import kzoo

kzoo.optional("torch")

import torch
import torch._dynamo

# A suite has more shapes than PyTorch would compile for.
torch._dynamo.config.cache_size_limit = torch._dynamo.config.accumulated_cache_size_limit = 1 << 20

Tensors = dict[str, torch.Tensor]
LEAST_SCALE = 1 / (448 * 512)


class Form(NamedTuple):
    alpha: float
    limit: float
    plus_one: bool


class Scaling(NamedTuple):
    group: int
    least: float
    most: float
    pow2: bool
    transposed: bool


def inductor_takes(t: kzoo.Trial, fp8: bool = False) -> bool:
    if t.device != "cpu":
        capability = torch.cuda.get_device_capability(t.device)
        if t.dtype == "bf16" and capability < (8, 0):
            raise kzoo.Unsupported("Inductor compiles bf16 only for sm_80 and newer")
        if fp8 and capability < (8, 9):
            raise kzoo.Unsupported("Inductor compiles e4m3 only for sm_89 and newer")
    return True


def compiled(function: Callable[..., Tensors]) -> Callable[..., Tensors]:
    """Skips the case if PyTorch falls back on the function as it is written, for any reason."""

    def guarded(*arguments: Any) -> Tensors:
        if not torch.compiler.is_compiling():
            raise kzoo.Unsupported("PyTorch did not compile it, and would run it eagerly")
        return function(*arguments)

    fused: Callable[..., Tensors] = torch.compile(guarded, dynamic=False, fullgraph=True)
    return fused


def inputs_of(t: kzoo.Trial) -> tuple[tuple[torch.Tensor, ...], Form]:
    matrices = (t.ab,) if t.layout == "interleaved" else (t.a, t.b)
    return matrices, Form(t.alpha, t.limit, bool(t.plus_one))


def halves(matrices: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, torch.Tensor]:
    a, b = matrices if len(matrices) == 2 else (matrices[0][:, 0::2], matrices[0][:, 1::2])
    return a.float(), b.float()


def clamped(a: torch.Tensor, b: torch.Tensor, form: Form) -> tuple[torch.Tensor, torch.Tensor]:
    if form.limit:
        a, b = a.clamp(max=form.limit), b.clamp(-form.limit, form.limit)
    return a, b + 1 if form.plus_one else b


def swiglu(matrices: tuple[torch.Tensor, ...], form: Form) -> torch.Tensor:
    gate, linear = clamped(*halves(matrices), form)
    if form.alpha == 1:
        return torch.nn.functional.silu(gate) * linear
    return gate * torch.sigmoid(form.alpha * gate) * linear


@compiled
def fused_forward(matrices: tuple[torch.Tensor, ...], form: Form) -> Tensors:
    return {"c": swiglu(matrices, form).to(matrices[0].dtype)}


@compiled
def fused_backward(dc: torch.Tensor, matrices: tuple[torch.Tensor, ...], form: Form) -> Tensors:
    a, b = halves(matrices)
    gate, linear = clamped(a, b, form)
    incoming, z = dc.float(), gate if form.alpha == 1 else form.alpha * gate
    s = torch.sigmoid(z)
    da, db = incoming * linear * s * (1 + z * (1 - s)), incoming * (gate * s)
    if form.limit:
        da, db = da.masked_fill(a > form.limit, 0), db.masked_fill(b.abs() > form.limit, 0)
    da, db = da.to(dc.dtype), db.to(dc.dtype)
    if len(matrices) == 1:
        return {"dab": torch.stack((da, db), dim=2).flatten(1)}
    return {"da": da, "db": db}


@compiled
def fused_quant(matrices: tuple[torch.Tensor, ...], form: Form, scaling: Scaling) -> Tensors:
    c = swiglu(matrices, form)
    rows, cols = c.shape
    group = scaling.group or cols
    if cols % group:
        c = torch.nn.functional.pad(c, (0, -cols % group))
    c = c.reshape(rows, -1, group)
    scales = c.abs().masked_fill(c.isnan(), 0).amax(dim=2) / 448
    if scaling.pow2:
        scales = ((scales.view(torch.int32) + 0x7FFFFF) & ~0x7FFFFF).view(torch.float32)
    scales = scales.clamp(max=scaling.most).clamp(min=scaling.least)
    quotients = (c / scales[:, :, None]).clamp(-448, 448).flatten(1)
    return {
        "codes": quotients.to(torch.float8_e4m3fn)[:, :cols],
        "scales": scales.t().contiguous() if scaling.transposed else scales,
    }


@kzoo.variant(
    "swiglu_fwd",
    name="compile",
    arrays="torch",
    role="peer",
    all_forms=True,
    supports=inductor_takes,
)
def forward(t: kzoo.Trial) -> Tensors:
    """torch.compile, for this very shape"""
    return fused_forward(*inputs_of(t))


@kzoo.variant(
    "swiglu_bwd",
    name="compile",
    arrays="torch",
    role="peer",
    all_forms=True,
    supports=inductor_takes,
)
def backward(t: kzoo.Trial) -> Tensors:
    """torch.compile, for this very shape"""
    return fused_backward(t.dc, *inputs_of(t))


def takes_quant(t: kzoo.Trial) -> bool:
    if t.rows == 0 or t.cols == 0:
        raise kzoo.Unsupported("cannot take the maximum of an empty matrix")
    return inductor_takes(t, fp8=True)


@kzoo.variant(
    "swiglu_quant",
    name="compile",
    arrays="torch",
    role="peer",
    all_forms=True,
    supports=takes_quant,
)
def quant(t: kzoo.Trial) -> Tensors:
    """torch.compile, for this very shape"""
    least, most = LEAST_SCALE, t.scale_limit or math.inf
    if t.pow2:
        least = 2.0 ** math.ceil(math.log2(least))
        most = 2.0 ** math.floor(math.log2(most)) if t.scale_limit else most
    scaling = Scaling(t.group, least, most, bool(t.pow2), bool(t.transposed))
    return fused_quant(*inputs_of(t), scaling)
