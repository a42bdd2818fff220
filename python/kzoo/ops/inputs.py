"""The stock inputs. The harness makes them, so that ops in C and in Python get the same values."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

# As kz_stock_names. The first is the ordinary kind, and the others are the hard ones.
VALUES = ("signed", "large", "small", "offset", "tied", "negative")


class Distribution(NamedTuple):
    """Of mean + scale * x. With `levels`, x is one of that many integers, from 0. Without, it is
    bell-shaped, within ±3."""

    mean: float
    scale: float
    levels: float


def distribution(kind: str, dtype: Any) -> Distribution:
    """What `fill` draws floats from, for making the same kind of values on a device."""
    parameters, name = (ctypes.c_double * 3)(), str(dtype).removeprefix("torch.")
    if ctypes.CDLL(None).kz_describe_stock(name.encode(), VALUES.index(kind), parameters):
        raise ValueError(f"{name} is a type that kzoo lacks")
    return Distribution(*parameters)


def fill(tensor: Any, kind: str, seed: int, name: str) -> None:
    """Fills a tensor of any type with finite values, in a process that has opened the harness.

    An element depends on the kind, the seed, the name and its position alone.
    """
    if kind not in VALUES:
        raise ValueError(f"the kind of input is {kind!r}, and must be one of {', '.join(VALUES)}")
    is_dense = tensor.is_cpu and tensor.is_contiguous()
    dense = tensor if is_dense else tensor.new_empty(tensor.shape, device="cpu")
    dtype = str(tensor.dtype).removeprefix("torch.")
    refused = ctypes.CDLL(None).kz_fill_stock(
        name.encode(),
        dtype.encode(),
        ctypes.c_void_p(dense.data_ptr()),
        ctypes.c_int64(dense.numel()),
        VALUES.index(kind),
        ctypes.c_uint64(seed),
    )
    if refused:
        raise ValueError(f"`{name}` is of {dtype}, a type that kzoo lacks")
    if not is_dense:
        tensor.detach().copy_(dense)
