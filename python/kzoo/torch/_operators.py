"""Registers operators with torch.library, and checks their arguments.

An operator checks every tensor itself, since anyone can call it as torch.ops.kzoo.NAME. The same
function checks the arguments and makes the outputs for the real kernel and for the fake one.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch

OPERATORS = torch.library.Library("kzoo", "DEF")
LEAST_FLOAT32 = 2.0**-149


def define(
    schema: str,
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    autograd: Callable[..., Any] | None = None,
    tags: tuple[Any, ...] = (),
) -> Any:
    """Without `autograd`, no gradient flows through the operator.

    torch.library.custom_op would add two more calls of Python, which cost more than a launch.
    """
    name = OPERATORS.define(schema, tags=(torch.Tag.pt2_compliant_tag, *tags))
    OPERATORS.impl(name, kernel, "CompositeExplicitAutograd")
    if autograd:
        OPERATORS.impl(name, autograd, "Autograd", with_keyset=True)
    else:
        OPERATORS.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"kzoo::{name}", fake, lib=OPERATORS)
    return getattr(torch.ops.kzoo, name).default


def check_is_tensor(name: str, value: object) -> None:
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")


def check_integer(name: str, value: Any, least: int, most: int = 2**63 - 1) -> None:
    kinds: Any = int, torch.SymInt, numbers.Integral
    if not isinstance(value, kinds):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if not least <= value <= most:
        bounds = f"at least {least}" if value < least else f"at most {most}"
        raise ValueError(f"{name} is {value}, and must be {bounds}")


def check_real(name: str, value: Any) -> None:
    """PyTorch lets a tensor of one element stand for a number."""
    kinds: Any = float, int, torch.SymFloat, torch.SymInt, torch.Tensor, numbers.Real
    if not isinstance(value, kinds):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    if isinstance(value, torch.Tensor) and (value.numel() != 1 or value.requires_grad):
        raise TypeError(f"{name} is a tensor, and so must be one number that needs no gradient")


def check_positive(name: str, value: Any) -> None:
    """For a setting that None leaves out. The library would read a zero as that."""
    check_real(name, value)
    if not (value > 0 and value >= LEAST_FLOAT32):  # a 16-bit tensor would round that to 0
        raise ValueError(f"{name} is {value}, and must be positive in float32, or None")


def check_tensor(
    name: str,
    tensor: torch.Tensor,
    dtypes: Collection[torch.dtype],
    shape: Sequence[int] | int | None = None,
    device: torch.device | None = None,
) -> None:
    """`shape` may be just the number of dimensions."""
    if tensor.dtype not in dtypes:
        raise TypeError(f"{name} is {tensor.dtype}, and must be {' or '.join(map(str, dtypes))}")
    if tensor.layout is not torch.strided:
        raise TypeError(f"{name} is {tensor.layout}, and must be dense")
    if isinstance(shape, int):
        if tensor.dim() != shape:
            raise ValueError(f"{name} has {tensor.dim()} dimensions, and must have {shape}")
    elif shape is not None and tensor.shape != shape:
        raise ValueError(f"{name} has the shape {list(tensor.shape)}, and must have {list(shape)}")
    if device is not None and tensor.device != device:
        raise ValueError(f"{name} is on {tensor.device}, and must be on {device}")


def check_state(
    name: str,
    tensor: torch.Tensor,
    dtypes: Collection[torch.dtype],
    shape: Sequence[int] | int | None,
    device: torch.device,
) -> None:
    """For what a class keeps between calls, and a kernel uses where it lies."""
    check_tensor(name, tensor, dtypes, shape, device)
    if not tensor.is_contiguous():
        raise ValueError(f"{name} is used in place, and so must be contiguous")


def autocast_dtype(tensor: torch.Tensor) -> torch.dtype | None:
    """None unless autocast is on for its device."""
    kind = "cuda" if tensor.is_cuda else "cpu"
    is_on = torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if is_on else None


def new_seed(seed: int | None) -> int:
    """By default it follows from torch.manual_seed."""
    if seed is None:
        return int(torch.randint(2**62, (), device="cpu"))
    check_integer("seed", seed, 0)
    return int(seed)
