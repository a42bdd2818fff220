"""SwiGLU in Triton, as an example to start from: one program for each tile of a row.

With TRITON_INTERPRET=1 it runs on the CPU instead, slowly, and wrongly in bf16, which the
interpreter does not convert as a GPU does. The same goes for FP8, so swiglu_quant needs a GPU.
"""

import math
import os
from typing import Any, Literal

import kzoo

kzoo.optional("torch", "triton")

import torch
import triton
import triton.language as tl

DEVICE: Literal["cpu", "gpu"] = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "gpu"
KNOBS = {
    "log_tile": kzoo.Knob(10, 5, 14, help="a tile has 2 to this power columns"),
    "log_warps": kzoo.Knob(2, 0, 5, help="a program has 2 to this power warps"),
}


@triton.jit
def place(cols: tl.tensor, TILE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """This program's row and first column. The grid is flat: its other sides end at 65,535."""
    program, tiles = tl.program_id(0), tl.cdiv(cols, TILE)
    return (program // tiles).to(tl.int64), (program % tiles) * TILE


@triton.jit
def load_halves(
    a: tl.tensor,
    b: tl.tensor,
    first: tl.tensor,
    cols: tl.tensor,
    TILE: tl.constexpr,
    INTERLEAVED: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """A tile of each, from the column `first` of their rows. Columns past the end are zeros."""
    if INTERLEAVED:
        at = 2 * first + tl.arange(0, 2 * TILE)
        gate, up = tl.split(tl.reshape(tl.load(a + at, at < 2 * cols, 0.0), (TILE, 2)))
    else:
        at = first + tl.arange(0, TILE)
        gate, up = tl.load(a + at, at < cols, 0.0), tl.load(b + at, at < cols, 0.0)
    return gate.to(tl.float32), up.to(tl.float32)


@triton.jit
def apply_form(
    gate: tl.tensor, up: tl.tensor, ALPHA: tl.constexpr, LIMIT: tl.constexpr, PLUS_ONE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Both halves after their clamps, and the sigmoid's argument."""
    if LIMIT > 0:
        gate = tl.where(gate > LIMIT, LIMIT, gate)
        up = tl.where(up > LIMIT, LIMIT, tl.where(up < -LIMIT, -LIMIT, up))
    if PLUS_ONE:
        up += 1
    return gate, up, gate if ALPHA == 1 else ALPHA * gate


@triton.jit
def forward_kernel(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    a_stride: tl.tensor,
    b_stride: tl.tensor,
    c_stride: tl.tensor,
    cols: tl.tensor,
    TILE: tl.constexpr,
    INTERLEAVED: tl.constexpr,
    ALPHA: tl.constexpr,
    LIMIT: tl.constexpr,
    PLUS_ONE: tl.constexpr,
) -> None:
    row, first = place(cols, TILE)
    gate, up = load_halves(a + row * a_stride, b + row * b_stride, first, cols, TILE, INTERLEAVED)
    gate, up, z = apply_form(gate, up, ALPHA, LIMIT, PLUS_ONE)
    column = first + tl.arange(0, TILE)
    tl.store(c + row * c_stride + column, gate * tl.sigmoid(z) * up, column < cols)


@triton.jit
def backward_kernel(
    dc: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    da: tl.tensor,
    db: tl.tensor,
    dc_stride: tl.tensor,
    a_stride: tl.tensor,
    b_stride: tl.tensor,
    da_stride: tl.tensor,
    db_stride: tl.tensor,
    cols: tl.tensor,
    TILE: tl.constexpr,
    INTERLEAVED: tl.constexpr,
    ALPHA: tl.constexpr,
    LIMIT: tl.constexpr,
    PLUS_ONE: tl.constexpr,
) -> None:
    row, first = place(cols, TILE)
    column = first + tl.arange(0, TILE)
    incoming = tl.load(dc + row * dc_stride + column, column < cols).to(tl.float32)
    gate, up = load_halves(a + row * a_stride, b + row * b_stride, first, cols, TILE, INTERLEAVED)
    held, linear, z = apply_form(gate, up, ALPHA, LIMIT, PLUS_ONE)
    s = tl.sigmoid(z)
    for_gate, for_up = incoming * linear * s * (1 + z * (1 - s)), incoming * (held * s)
    if LIMIT > 0:
        for_gate = tl.where(gate > LIMIT, 0.0, for_gate)
        for_up = tl.where(tl.abs(up) > LIMIT, 0.0, for_up)
    if INTERLEAVED:
        at = 2 * first + tl.arange(0, 2 * TILE)
        tl.store(da + row * da_stride + at, tl.interleave(for_gate, for_up), at < 2 * cols)
    else:
        tl.store(da + row * da_stride + column, for_gate, column < cols)
        tl.store(db + row * db_stride + column, for_up, column < cols)


@triton.jit
def quant_kernel(
    a: tl.tensor,
    b: tl.tensor,
    codes: tl.tensor,
    scales: tl.tensor,
    a_stride: tl.tensor,
    b_stride: tl.tensor,
    codes_stride: tl.tensor,
    scales_stride: tl.tensor,
    cols: tl.tensor,
    TILE: tl.constexpr,
    INTERLEAVED: tl.constexpr,
    ALPHA: tl.constexpr,
    LIMIT: tl.constexpr,
    PLUS_ONE: tl.constexpr,
    GROUP: tl.constexpr,
    TRANSPOSED: tl.constexpr,
    POW2: tl.constexpr,
    LEAST: tl.constexpr,
    MOST: tl.constexpr,
) -> None:
    row, first = place(cols, TILE)
    gate, up = load_halves(a + row * a_stride, b + row * b_stride, first, cols, TILE, INTERLEAVED)
    gate, up, z = apply_form(gate, up, ALPHA, LIMIT, PLUS_ONE)
    c = tl.reshape(gate * tl.sigmoid(z) * up, (TILE // GROUP, GROUP))
    scale = tl.max(tl.where(c == c, tl.abs(c), 0.0), axis=1) * (1 / 448)
    if POW2:
        bits = (scale.to(tl.int32, bitcast=True) + 0x7FFFFF) & 0x7F800000
        scale = bits.to(tl.float32, bitcast=True)
    scale = tl.maximum(tl.minimum(scale, MOST) if MOST > 0 else scale, LEAST)
    # The conversion to FP8 saturates.
    quotients = tl.reshape(c * (1 / scale)[:, None], (TILE,))
    column, group = first + tl.arange(0, TILE), first // GROUP + tl.arange(0, TILE // GROUP)
    tl.store(codes + row * codes_stride + column, quotients, column < cols)
    at = group.to(tl.int64) * scales_stride + row if TRANSPOSED else row * scales_stride + group
    tl.store(scales + at, scale, group * GROUP < cols)


def halves(t: kzoo.Trial, first: str, second: str, both: str) -> list[torch.Tensor]:
    return [
        t.buffers[name] for name in ((both, both) if t.layout == "interleaved" else (first, second))
    ]


def launch(
    kernel: triton.JITFunction, t: kzoo.Trial, matrices: list[torch.Tensor], **settings: Any
) -> None:
    settings = {"TILE": 1 << t.log_tile, "num_warps": 1 << t.log_warps, **settings}
    programs = t.rows * triton.cdiv(t.cols, settings["TILE"])
    if programs:
        strides = [matrix.stride(0) for matrix in matrices]
        form = {"ALPHA": float(t.alpha), "LIMIT": float(t.limit), "PLUS_ONE": bool(t.plus_one)}
        kernel[(programs,)](
            *matrices, *strides, t.cols, INTERLEAVED=t.layout == "interleaved", **form, **settings
        )


@kzoo.variant(
    "swiglu_fwd",
    name="triton",
    arrays="torch",
    device=DEVICE,
    role="peer",
    all_forms=True,
    knobs=KNOBS,
)
def forward(t: kzoo.Trial) -> None:
    """a Triton program for each tile of a row"""
    launch(forward_kernel, t, [*halves(t, "a", "b", "ab"), t.c])


@kzoo.variant(
    "swiglu_bwd",
    name="triton",
    arrays="torch",
    device=DEVICE,
    role="peer",
    all_forms=True,
    knobs=KNOBS,
)
def backward(t: kzoo.Trial) -> None:
    """a Triton program for each tile of a row"""
    launch(backward_kernel, t, [t.dc, *halves(t, "a", "b", "ab"), *halves(t, "da", "db", "dab")])


def fits_quant(t: kzoo.Trial) -> bool:
    if not t.group and not 1 <= t.cols <= 32768:
        raise kzoo.Unsupported("holds a row of 1 to 32,768 columns")
    return True


@kzoo.variant(
    "swiglu_quant",
    name="triton",
    arrays="torch",
    device="gpu",
    role="peer",
    all_forms=True,
    knobs=KNOBS,
    supports=fits_quant,
    min_capability=89,
)
def quant(t: kzoo.Trial) -> None:
    """a Triton program for each tile of a row, or for the whole row if that has one scale"""
    group = t.group or triton.next_power_of_2(t.cols)
    tile = max(1 << t.log_tile, group) if t.group else group
    least, most = 1 / (448 * 512), float(t.scale_limit)
    if t.pow2:
        least = 2.0 ** math.ceil(math.log2(least))
        most = most and 2.0 ** math.floor(math.log2(most))
    launch(
        quant_kernel,
        t,
        [*halves(t, "a", "b", "ab"), t.codes, t.scales],
        TILE=tile,
        num_warps=max(1 << t.log_warps, min(tile // 1024, 32)),
        GROUP=group,
        TRANSPOSED=bool(t.transposed),
        POW2=bool(t.pow2),
        LEAST=least,
        MOST=most,
    )
