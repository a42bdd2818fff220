"""The pulsed update of a crossbar, as one operator. zoo/hs/hs.h has the contract."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ._library import CONSTANTS, Function, address
from ._operators import check_integer, check_state, check_tensor, define

PULSES, UPDATE = Function("hs_pulses"), Function("hs_update")
CELLS = ("step_up", "step_down", "w_min", "w_max", "slope_up", "slope_down")
CHOICES = {"pulse": ("stochastic", "stream"), "model": ("constant", "linear", "linear_additive")}
TRANSITIONS, MAX_BL = CONSTANTS["KZ_HS_TRANSITIONS"], CONSTANTS["KZ_HS_MAX_BL"]
FLOAT = (torch.float32,)


def choice(name: str, value: str) -> int:
    if value not in CHOICES[name]:
        raise ValueError(f"{name} is {value!r}, and must be one of {', '.join(CHOICES[name])}")
    return CONSTANTS[f"KZ_HS_{value.upper()}"]


def check_update(
    w: Tensor,
    w_read: Tensor | None,
    state: Tensor | None,
    counts: Tensor | None,
    samples: Tensor,
    cells: list[Tensor],
    x: Tensor,
    d: Tensor,
    *_: Any,
) -> None:
    check_state("weight", w, FLOAT, 2, w.device)
    if len(cells) not in (4, 6):
        raise ValueError(f"cells must be {', '.join(CELLS)}, or the first four of those")
    for name, tensor, dtypes, shape in (
        ("w_read", w_read, FLOAT, w.shape),
        ("state", state, (torch.uint8,), w.shape),
        ("counts", counts, (torch.int64,), (w.shape[0], TRANSITIONS)),
        ("samples", samples, (torch.int64,), ()),
        *((name, cell, FLOAT, w.shape) for name, cell in zip(CELLS, cells)),
    ):
        if tensor is not None:
            check_state(name, tensor, dtypes, shape, w.device)
    check_tensor("x", x, FLOAT, 2)
    check_tensor("x", x, FLOAT, (x.shape[0], w.shape[1]), w.device)
    check_tensor("d", d, FLOAT, (x.shape[0], w.shape[0]), w.device)


def update(
    w: Tensor,
    w_read: Tensor | None,
    state: Tensor | None,
    counts: Tensor | None,
    samples: Tensor,
    cells: list[Tensor],
    x: Tensor,
    d: Tensor,
    lr: float,
    seed: int,
    bl: int,
    dw_min: float,
    pulse: str,
    bl_management: bool,
    update_management: bool,
    model: str,
    decay: float,
    noise: float,
    write_noise: float,
) -> None:
    """A `state` turns half-select on. `samples` counts those so far, and picks the random draws."""
    check_update(w, w_read, state, counts, samples, cells, x, d)
    check_integer("bl", bl, 1, MAX_BL)
    x, d = x.contiguous(), d.contiguous()
    x_pulses, d_pulses = (
        w.new_empty((len(x), bl // 32 + 1, side.shape[1]), dtype=torch.int32) for side in (x, d)
    )
    shared = {
        "x_size": w.shape[1],
        "d_size": w.shape[0],
        "batch": len(x),
        "bl": bl,
        "seed": seed,
        "samples_before": samples.data_ptr(),
        "dw_min": dw_min,
        "x_pulses": x_pulses.data_ptr(),
        "d_pulses": d_pulses.data_ptr(),
    }
    PULSES(
        w.device,
        **shared,
        x=x.data_ptr(),
        d=d.data_ptr(),
        lr=lr,
        pulse=choice("pulse", pulse),
        bl_management=bl_management,
        update_management=update_management,
    )
    UPDATE(
        w.device,
        **shared,
        **{name: cell.data_ptr() for name, cell in zip(CELLS, cells)},
        w=w.data_ptr(),
        w_read=address(w_read),
        state=address(state),
        counts=address(counts),
        half_select=state is not None,
        track=counts is not None,
        model=choice("model", model),
        decay=decay,
        noise=noise,
        write_noise=write_noise,
    )
    samples += len(x)
    for written in (w,) if w_read is None else (w, w_read):  # a backward pass may have saved it
        torch.autograd.graph.increment_version(written)


UPDATE_OP = define(
    "pulsed_update(Tensor(a!) weight, Tensor(b!)? w_read, Tensor(c!)? state, Tensor(d!)? counts, "
    "Tensor(e!) samples, Tensor[] cells, Tensor x, Tensor d, float lr, int seed, int bl, "
    "float dw_min, str pulse, bool bl_management, bool update_management, str model, float decay, "
    "float noise, float write_noise) -> ()",
    update,
    check_update,
)
