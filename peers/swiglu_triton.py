"""SwiGLU in Triton, as an example to start from: one program for each tile of a row.

With TRITON_INTERPRET=1 it runs on the CPU instead, slowly, and wrongly in bf16, which the
interpreter does not convert as a GPU does.
"""

import os
from typing import Literal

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
    """This program's row and columns. The grid is flat, since its other sides end at 65,535."""
    program, tiles = tl.program_id(0), tl.cdiv(cols, TILE)
    return (program // tiles).to(tl.int64), (program % tiles) * TILE + tl.arange(0, TILE)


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
) -> None:
    row, column = place(cols, TILE)
    inside = column < cols
    gate = tl.load(a + row * a_stride + column, inside).to(tl.float32)
    up = tl.load(b + row * b_stride + column, inside).to(tl.float32)
    tl.store(c + row * c_stride + column, gate * tl.sigmoid(gate) * up, inside)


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
) -> None:
    row, column = place(cols, TILE)
    inside = column < cols
    incoming = tl.load(dc + row * dc_stride + column, inside).to(tl.float32)
    gate = tl.load(a + row * a_stride + column, inside).to(tl.float32)
    up = tl.load(b + row * b_stride + column, inside).to(tl.float32)
    s = tl.sigmoid(gate)
    tl.store(da + row * da_stride + column, incoming * up * s * (1 + gate * (1 - s)), inside)
    tl.store(db + row * db_stride + column, incoming * (gate * s), inside)


def launch(kernel: triton.JITFunction, t: kzoo.Trial, *matrices: torch.Tensor) -> None:
    tile = 1 << t.log_tile
    programs = t.rows * triton.cdiv(t.cols, tile)
    if programs:
        strides = [matrix.stride(0) for matrix in matrices]
        kernel[(programs,)](*matrices, *strides, t.cols, TILE=tile, num_warps=1 << t.log_warps)


@kzoo.variant("swiglu_fwd", name="triton", arrays="torch", device=DEVICE, role="peer", knobs=KNOBS)
def forward(t: kzoo.Trial) -> None:
    """a Triton program for each tile of a row"""
    launch(forward_kernel, t, t.a, t.b, t.c)


@kzoo.variant("swiglu_bwd", name="triton", arrays="torch", device=DEVICE, role="peer", knobs=KNOBS)
def backward(t: kzoo.Trial) -> None:
    """a Triton program for each tile of a row"""
    launch(backward_kernel, t, t.dc, t.a, t.b, t.da, t.db)
