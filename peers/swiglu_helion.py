"""swiglu_quant in Helion, with the settings that Helion's authors tuned for this op on an H100.

Its autotuner takes minutes for each shape, and so is not run. Their settings give a program 4
groups of one row for a few rows, and mostly 8 for many, on 4 warps. The knobs try others.
"""

import functools
import math
from collections.abc import Callable

import kzoo

kzoo.optional("torch", "triton", "helion")

import helion
import helion.language as hl
import torch

KNOBS = {
    "log_groups": kzoo.Knob(
        0, 0, 6, help="a program has 2 to this power groups; 0 goes by the rows"
    ),
    "log_warps": kzoo.Knob(2, 0, 5, help="a program has 2 to this power warps"),
}


def quantise(
    a: torch.Tensor, b: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor, most: float
) -> None:
    """All but the scales are [rows, groups, group]."""
    hl.specialize(a.size(2))
    for row, groups in hl.tile([a.size(0), a.size(1)], block_size=[1, None]):
        gate = a[row, groups, :].to(torch.float32)
        c = gate * torch.sigmoid(gate) * b[row, groups, :].to(torch.float32)
        largest = torch.amax(torch.where(c == c, torch.abs(c), 0.0), dim=-1)
        scale = (largest * (1 / 448)).clamp(max=most).clamp(min=1 / (448 * 512))
        scales[row, groups] = scale
        codes[row, groups, :] = (c / scale[:, :, None]).clamp(-448.0, 448.0).to(codes.dtype)


@functools.cache
def kernel_for(groups: int, warps: int) -> Callable[..., None]:
    config = helion.Config(
        block_sizes=[groups],
        loop_orders=[[1, 0]],
        load_eviction_policies=["first", "first"],
        num_warps=warps,
    )
    kernel: Callable[..., None] = helion.kernel(quantise, config=config, static_shapes=True)
    return kernel


def fits(t: kzoo.Trial) -> bool:
    if t.layout == "interleaved" or t.alpha != 1 or t.limit or t.plus_one or t.pow2:
        raise kzoo.Unsupported("does the plain form only, with no powers of two")
    if not t.group or t.cols % t.group or t.rows * t.cols == 0:
        raise kzoo.Unsupported("takes whole groups of 64 or 128 only")
    return True


@kzoo.variant(
    "swiglu_quant",
    name="helion",
    arrays="torch",
    device="gpu",
    role="peer",
    all_forms=True,
    supports=fits,
    knobs=KNOBS,
    min_capability=89,
)
def quant(t: kzoo.Trial) -> None:
    """Helion, with its authors' settings"""
    groups = 1 << t.log_groups if t.log_groups else 4 if t.rows <= 1024 else 8
    matrices = (matrix.unflatten(1, (-1, t.group)) for matrix in (t.a, t.b, t.codes))
    scales = t.scales.t() if t.transposed else t.scales
    kernel_for(groups, 1 << t.log_warps)(*matrices, scales, float(t.scale_limit or math.inf))
