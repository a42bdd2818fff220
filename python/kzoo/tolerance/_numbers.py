"""Facts about floating-point types, and a way through large tensors that needs little memory."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import torch
from torch import Tensor

U32 = 2.0**-24
HALVES = (torch.float16, torch.bfloat16)


def is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def is_quantised(dtype: torch.dtype) -> bool:
    """A cast to such a type is the purpose of a computation, and not one of its errors."""
    return not is_inexact(dtype) or dtype.itemsize == 1


def real_type(dtype: torch.dtype) -> torch.dtype:
    return dtype.to_real() if dtype.is_complex else dtype


def wide_type(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


@functools.cache
def roundoff(dtype: torch.dtype) -> float:
    """The largest relative error of one rounding. That of float64 is taken four times over,
    because the value that it is measured from has rounding errors of the same size."""
    return max(float(torch.finfo(dtype).eps) / 2, 2.0**-51) if is_inexact(dtype) else 0.0


def working_roundoff(dtype: torch.dtype) -> float:
    """The roundoff of the registers in which a kernel computes a result of this type."""
    return min(roundoff(dtype), U32)


@functools.cache
def underflow(dtype: torch.dtype) -> float:
    """The absolute error of a tiny result. Kernels may flush to zero what is subnormal in
    float32, but the narrower ranges are reached by a conversion, which rounds."""
    tiny = float(torch.finfo(dtype).tiny)
    return tiny * roundoff(dtype) if tiny > 1e-30 else tiny


def binade(x: Tensor) -> Tensor:
    """The power of two at or below the magnitude of each float64."""
    return (x.view(torch.int64) & 0x7FF0000000000000).view(torch.float64)


def half_ulp(x: Tensor, dtype: torch.dtype) -> Tensor:
    info = torch.finfo(dtype)
    return binade(x).clamp_(min=info.tiny).mul_(info.eps / 2)


def finite_part(x: Tensor) -> Tensor:
    """In float64, with zeros in place of infinities and NaN."""
    return x.to(torch.float64, copy=True).nan_to_num_(0, 0, 0)


def are_same(a: Tensor, b: Tensor) -> Tensor:
    return (a == b) | (a.isnan() & b.isnan())


def pieces(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Matching flat pieces of tensors of one shape. Those of a contiguous tensor are views."""
    flat = [tensor.reshape(-1) for tensor in tensors]
    count = flat[0].numel()
    length = min(max(count // 16, 1 << 17), 1 << 24)
    if count > length:
        yield from zip(*(tensor.split(length) for tensor in flat))
    elif count:
        yield tuple(flat)
