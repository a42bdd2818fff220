"""The truncated SVD. zoo/svd/svd.h has the contract."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ._library import CONSTANTS, TYPES, Function, address
from ._operators import check_integer, check_is_tensor, check_positive, check_tensor, define

SVD = Function("svd", needs_workspace=True)
BLOCK, MAX_ITERS = CONSTANTS["KZ_SVD_BLOCK"], CONSTANTS["KZ_SVD_MAX_ITERS"]


def new_outputs(a: Tensor, k: int, scales: Tensor | None, *_: Any) -> tuple[Tensor, ...]:
    check_tensor("a", a, TYPES)
    if a.dim() < 2:
        raise ValueError(f"a has {a.dim()} dimensions, and must have at least 2")
    *batch, m, n = a.shape
    if not (k >= 1 and k <= m and k <= n):
        raise ValueError(f"k is {k}, and must be from 1 to the shorter side of a, [{m}, {n}]")
    if scales is not None:
        blocks = [(side + BLOCK - 1) // BLOCK for side in (m, n)] if scales.dim() == a.dim() else []
        check_tensor("scales", scales, (torch.float32,), (*batch, *blocks), a.device)
    u, s, v, error = (
        a.new_empty((*batch, *shape), dtype=torch.float32) for shape in ((m, k), (k,), (n, k), ())
    )
    return u, s, v, a.new_empty(batch, dtype=torch.int32), error


def effort(count: int | None) -> int:
    return CONSTANTS["KZ_SVD_AUTO"] if count is None else count or CONSTANTS["KZ_SVD_NONE"]


def decompose(
    a: Tensor,
    k: int,
    scales: Tensor | None,
    tolerance: float,
    iters: int | None,
    extra: int | None,
    tf32: bool,
) -> tuple[Tensor, ...]:
    u, s, v, rounds, error = outputs = new_outputs(a, k, scales)
    if rounds.numel() == 0:
        return outputs
    m, n = a.shape[-2:]
    per_block = scales is not None and scales.dim() == a.dim()
    scales = None if scales is None else scales.contiguous()
    rows = a.reshape(-1, n)
    if rows.stride(1) != 1 or rows.stride(0) < n:
        rows = rows.clone(memory_format=torch.contiguous_format)
    SVD(
        a.device,
        m=m,
        n=n,
        k=k,
        batch=rounds.numel(),
        type=TYPES[a.dtype],
        a=rows.data_ptr(),
        a_stride=rows.stride(0),
        scales=address(scales),
        scaling=CONSTANTS["KZ_SVD_PER_BLOCK" if per_block else "KZ_SVD_PER_MATRIX"],
        tolerance=tolerance,
        iters=effort(iters),
        extra=effort(extra),
        precision=CONSTANTS["KZ_PRECISION_TF32" if tf32 else "KZ_PRECISION_F32"],
        u=u.data_ptr(),
        s=s.data_ptr(),
        v=v.data_ptr(),
        rounds=rounds.data_ptr(),
        error=error.data_ptr(),
    )
    return outputs


SVD_OP = define(
    "svd(Tensor a, SymInt k, Tensor? scales, float tolerance, int? iters, int? extra, bool tf32) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    decompose,
    new_outputs,
)


def svd(
    a: Tensor,
    k: int,
    *,
    scales: Tensor | None = None,
    tolerance: float | None = None,
    iters: int | None = None,
    extra: int | None = None,
    tf32: bool = False,
    details: bool = False,
) -> tuple[Tensor, ...]:
    """u [..., m, k], s [..., k] and v [..., n, k] in float32: `a` is close to u diag(s) v'.

    `scales` multiply `a`: one for each matrix, or for each 128 × 128 block. `details` adds each
    matrix's rounds, which are negative if it never met the tolerance, and its estimated error.
    Without `details`, a matrix that never met a `tolerance` of yours gets NaN in s.
    """
    check_is_tensor("a", a)
    check_integer("k", k, 1)
    if scales is not None:
        check_is_tensor("scales", scales)
    if iters is not None:
        check_integer("iters", iters, 0, MAX_ITERS)
    if extra is not None:
        check_integer("extra", extra, 0)
    if tolerance is not None:
        check_positive("tolerance", tolerance)
        if iters is not None:
            raise ValueError("tolerance and iters both say when to stop: give only one")
    u, s, v, rounds, error = SVD_OP(a, k, scales, tolerance or 0.0, iters, extra, tf32)
    if details:
        return u, s, v, rounds, error
    return u, s if tolerance is None else s.masked_fill(rounds[..., None] < 0, torch.nan), v
